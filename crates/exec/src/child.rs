//! A process in a group of its own, which ends with all that it has started. It may be a server, or a
//! variant that runs by itself.

use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus};
use std::time::Duration;
use std::{fs, io};

use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, getpid, getppid, kill_process, kill_process_group,
    set_parent_process_death_signal, setrlimit, waitid,
};

/// The process dumps no core, and the kernel kills it when the thread that starts it ends, be it by `kill -9`.
pub fn tether(command: &mut Command) -> &mut Command {
    let parent = getpid();
    // SAFETY: between `fork` and `exec` this makes plain system calls.
    unsafe {
        command.pre_exec(move || {
            let _ = set_parent_process_death_signal(Some(Signal::KILL));
            // If we have died since the fork, no signal comes. It would wait for ever for the sandbox to let it
            // `exec`, with our lock on the output folder.
            if getppid() != Some(parent) {
                libc::_exit(1);
            }
            let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
            Ok(())
        })
    }
}

pub struct Child {
    process: process::Child,
    /// Until it is reaped, its id is ours to signal.
    status: Option<ExitStatus>,
}

impl Child {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { process: tether(command).process_group(0).spawn()?, status: None })
    }

    pub fn id(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// Does not reap it.
    pub fn has_ended(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(self.id()), peek), Ok(None))
    }

    /// Those that have ended and wait to be reaped included.
    pub fn children(&self) -> Vec<i32> {
        children_of(self.id().as_raw_pid())
    }

    pub fn signal_group(&self, signal: Signal) {
        if self.status.is_none() {
            let _ = kill_process_group(self.id(), signal);
        }
    }

    pub fn end(&mut self) -> ExitStatus {
        // Some may have left the group. All are listed first, since a death moves children to another parent.
        let mut descendants = if self.status.is_none() { self.children() } else { Vec::new() };
        let mut done = 0;
        while let Some(&pid) = descendants.get(done) {
            descendants.extend(children_of(pid));
            done += 1;
        }
        self.signal_group(Signal::KILL);
        // Each was its descendant a moment ago, and ids are not reused that fast.
        descendants.into_iter().filter_map(Pid::from_raw).for_each(|pid| _ = kill_process(pid, Signal::KILL));
        let _ = self.process.kill();
        *self.status.get_or_insert_with(|| self.process.wait().unwrap_or_default())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end();
    }
}

fn children_of(pid: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    lists.split_whitespace().flat_map(str::parse).filter(|&pid| pid > 1).collect()
}

/// What `/proc` tells of a process.
#[derive(Default)]
pub struct Stat {
    pub cpu: Duration,
    /// In bytes.
    pub resident: u64,
    pub is_runnable: bool,
}

pub fn stat(pid: Pid) -> Option<Stat> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // proc(5) numbers the fields from 1, and the second is a name in brackets that may hold anything.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    let cpu_ms = (field(14)? + field(15)?) * 1000 / rustix::param::clock_ticks_per_second();
    let resident = field(24)? * rustix::param::page_size() as u64;
    Some(Stat { cpu: Duration::from_millis(cpu_ms), resident, is_runnable: fields[0] == "R" })
}
