//! A server's process: how it is started, spoken to and ended.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use asiago_abi::{CHANNEL_FD, Command, MEMORY_FD, Reply, SERVER_VARIABLE, Sanitizer, SanitizerRow};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{SendFlags, send};
use rustix::process::{getpid, set_child_subreaper};

use crate::memory::anonymous_file;
use crate::{Child, Config, Metadata, Scratch, keeper, with_input_file};

/// How much of the start-up output an error quotes.
const QUOTED_BYTES: u64 = 4096;
/// Output is kept in memory, so beyond this it is dropped.
const KEPT_BYTES: u64 = 1 << 20;

/// Set it to see what the program prints.
pub fn shows_output() -> bool {
    std::env::var_os("ASIAGO_SHOW_OUTPUT").is_some()
}

/// Has clang's runtimes end each report in a way that the server hears of, and quickly.
fn set_stock_options(command: &mut process::Command, config: &Config) {
    let common = "symbolize=0:print_summary=1:log_path=stderr:color=never:handle_abort=1:handle_sigill=1:handle_sigtrap=1";
    let leaks = if config.detect_leaks { "" } else { ":detect_leaks=0" };
    for SanitizerRow { variable: name, for_batches, .. } in Sanitizer::all().map(Sanitizer::row) {
        let given = config.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        let mut options = given.or_else(|| std::env::var_os(name)).unwrap_or_default();
        options.push(format!(":{common}:{for_batches}{leaks}"));
        command.env(name, options);
    }
}

/// Runs between `fork` and `exec`.
fn prepare_child(channel: RawFd, memory: RawFd) -> io::Result<()> {
    // What a run leaves behind then stays among the server's descendants.
    let _ = set_child_subreaper(Some(getpid()));
    // SAFETY: these are plain system calls on descriptors that the parent holds open.
    unsafe {
        // Where this is refused, only the addresses of libraries vary.
        libc::personality(libc::ADDR_NO_RANDOMIZE as _);
        // What the engine was handed is not for the program.
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        if libc::dup2(channel, CHANNEL_FD) < 0 || libc::dup2(memory, MEMORY_FD) < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

pub enum Heard {
    Reply(Reply),
    Nothing,
    /// The server has ended, or talks nonsense.
    Gone,
}

/// Ends, with all that it has started, when dropped.
pub struct Process {
    pub child: Child,
    channel: UnixStream,
    output: File,
}

impl Process {
    pub fn spawn(
        executable: &Path,
        metadata: Metadata,
        config: &Config,
        scratch: &Scratch,
        memory: RawFd,
    ) -> Result<Self> {
        let (channel, far_end) = UnixStream::pair().context("cannot create a socket")?;
        let output = anonymous_file()?;
        let (mut command, input) =
            (process::Command::new(std::path::absolute(executable)?), &scratch.input_file());
        scratch.confine(&mut command)?;
        command
            .arg0(config.origin.path.as_deref().unwrap_or(executable))
            .args(with_input_file(&config.args, input))
            .envs(config.env.iter().cloned())
            .env(OsStr::from_bytes(SERVER_VARIABLE.to_bytes()), "1")
            // A symbol that is bound lazily would be bound again for each input.
            .env("LD_BIND_NOW", "1")
            .stdin(Stdio::null());
        if shows_output() {
            command.stdout(io::stderr());
        } else {
            command.stdout(output.try_clone()?).stderr(output.try_clone()?);
        }
        if metadata == Metadata::Stock {
            set_stock_options(&mut command, config);
        }
        let far_fd = far_end.as_raw_fd();
        // SAFETY: `prepare_child` neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || prepare_child(far_fd, memory)) };
        let child = Child::spawn(&mut command).with_context(|| {
            let hint =
                if keeper::has_enough_descriptors() { "" } else { " (`ulimit -n` must be 1024 or more)" };
            format!("cannot start {}{hint}", executable.display())
        })?;
        Ok(Self { child, channel, output })
    }

    /// If the server has ended, the next `listen` tells.
    pub fn send(&self, command: Command) {
        let _ = send(&self.channel, &[command as u8], SendFlags::NOSIGNAL);
    }

    pub fn listen(&mut self, patience: Duration) -> Heard {
        if poll(&mut [PollFd::new(&self.channel, PollFlags::IN)], patience.try_into().ok().as_ref()) != Ok(1)
        {
            // A child that the program forked may hold the socket open.
            return if self.child.has_ended() { Heard::Gone } else { Heard::Nothing };
        }
        let mut byte = [0];
        match self.channel.read(&mut byte) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Heard::Nothing,
            Ok(1) => Reply::from_wire(byte[0].into()).map_or(Heard::Gone, Heard::Reply),
            // The program may have closed the socket, and still finish the batch.
            _ => {
                let closed = Instant::now();
                while !self.child.has_ended() {
                    if closed.elapsed() >= patience {
                        return Heard::Nothing;
                    }
                    std::thread::sleep(Duration::from_micros(50).max(closed.elapsed() / 4));
                }
                Heard::Gone
            }
        }
    }

    pub fn forget_output(&self) {
        if self.output.metadata().is_ok_and(|metadata| metadata.len() > KEPT_BYTES) {
            let _ = self.output.set_len(0).and_then(|()| (&self.output).rewind());
        }
    }

    pub fn end(&mut self) -> ExitStatus {
        self.child.end()
    }

    /// The end of what it printed during set-up.
    pub fn output(&self) -> String {
        let len = self.output.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = vec![0; len.min(QUOTED_BYTES) as usize];
        let _ = self.output.read_exact_at(&mut bytes, len.saturating_sub(QUOTED_BYTES));
        String::from_utf8_lossy(&bytes).trim_end().to_owned()
    }
}
