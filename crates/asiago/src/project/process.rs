//! A member, as the project's process sees it.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Sender;
use std::thread;

use anyhow::{Context, Result};

use super::member::{Job, Message, Order};

/// With the member's number. `None` comes when it has ended.
pub type Post = (usize, Option<Message>);

/// Dropping it kills it.
pub struct Process(Child);

impl Process {
    pub fn start(job: &Job, number: usize, posts: &Sender<Post>) -> Result<Self> {
        let mut words = env::args_os().skip(1);
        let mut command = Command::new(env::current_exe().context("cannot find asiago's own executable")?);
        command.args(words.next()).arg("--member").arg(serde_json::to_string(job)?).args(words);
        // Ctrl-C is for the project's process, which tells each member how to end.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let mut process =
            Self(command.spawn().with_context(|| format!("cannot start a process for {}", job.name))?);
        let (output, posts) = (process.0.stdout.take().expect("it is piped"), posts.clone());
        let listen = move || {
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                if let Ok(message) = serde_json::from_slice(&line) {
                    let _ = posts.send((number, Some(message)));
                }
            }
            let _ = posts.send((number, None));
        };
        thread::Builder::new().spawn(listen).context("cannot start a thread")?;
        Ok(process)
    }

    /// If it has ended, its last post says so.
    pub fn order(&mut self, order: &Order) {
        let line = serde_json::to_string(order).expect("an order is plain data") + "\n";
        let _ = self.0.stdin.as_mut().map(|input| input.write_all(line.as_bytes()));
    }

    /// After its last post. Returns the error to give if it had no last words.
    pub fn reap(mut self) -> String {
        let input = self.0.stdin.take();
        let status = self.0.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        drop(input);
        format!("its process ended unexpectedly ({status})")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
