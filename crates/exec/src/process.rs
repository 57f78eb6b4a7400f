//! A server's process: how it is started, spoken to and ended.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use asiago_abi::{CHANNEL_FD, Command, MEMORY_FD, Reply, SERVER_VARIABLE};

use crate::memory::anonymous_file;
use crate::{Config, Metadata};

const PLACEHOLDER: &[u8] = b"@@";
/// How much of the start-up output an error quotes.
const QUOTED_BYTES: u64 = 4096;

/// Set it to see what the program prints.
pub fn shows_output() -> bool {
    std::env::var_os("ASIAGO_SHOW_OUTPUT").is_some()
}

pub fn names_input_file(args: &[OsString]) -> bool {
    args.iter().any(|arg| arg.as_bytes().windows(2).any(|pair| pair == PLACEHOLDER))
}

fn with_input_file(arg: &OsStr, input: &Path) -> OsString {
    let (mut rest, mut result) = (arg.as_bytes(), Vec::new());
    while let Some(at) = rest.windows(2).position(|pair| pair == PLACEHOLDER) {
        result.extend([&rest[..at], input.as_os_str().as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    OsString::from_vec([&result, rest].concat())
}

/// Has clang's runtimes end each report in a way that the server hears of, and quickly.
fn set_stock_options(command: &mut process::Command, config: &Config) {
    let common = "symbolize=0:print_summary=1:log_path=stderr:color=never:handle_abort=1:handle_sigill=1:handle_sigtrap=1";
    let leaks = if config.detect_leaks { "" } else { ":detect_leaks=0" };
    for (name, own) in [
        ("ASAN_OPTIONS", format!("print_legend=0:malloc_context_size=4{leaks}")),
        ("LSAN_OPTIONS", format!("leak_check_at_exit=1{leaks}")),
        ("MSAN_OPTIONS", "malloc_context_size=2".into()),
        ("TYSAN_OPTIONS", "print_stacktrace=0".into()),
        ("UBSAN_OPTIONS", "report_error_type=1:halt_on_error=0:print_stacktrace=0".into()),
    ] {
        let given = config.env.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        let mut options = given.or_else(|| std::env::var_os(name)).unwrap_or_default();
        options.push(format!(":{common}:{own}"));
        command.env(name, options);
    }
}

/// Runs between `fork` and `exec`.
fn prepare_child(channel: RawFd, memory: RawFd) -> io::Result<()> {
    // SAFETY: these are plain system calls on descriptors that the parent holds open.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        // Where this is refused, only the addresses of libraries vary.
        libc::personality(libc::ADDR_NO_RANDOMIZE as _);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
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
    child: Child,
    channel: UnixStream,
    output: File,
    status: Option<ExitStatus>,
}

impl Process {
    pub fn spawn(
        executable: &Path,
        metadata: Metadata,
        config: &Config,
        input: &Path,
        memory: RawFd,
    ) -> Result<Self> {
        let (channel, far_end) = UnixStream::pair().context("cannot create a socket")?;
        let output = anonymous_file()?;
        let mut command = process::Command::new(executable);
        command
            .args(config.args.iter().map(|arg| with_input_file(arg, input)))
            .envs(config.env.iter().cloned())
            .env(OsStr::from_bytes(SERVER_VARIABLE.to_bytes()), "1")
            // A symbol that is bound lazily would be bound again for each input.
            .env("LD_BIND_NOW", "1")
            .stdin(Stdio::null())
            .process_group(0);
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
        let child = command.spawn().with_context(|| {
            format!("cannot start {} (`ulimit -n` must be 1024 or more)", executable.display())
        })?;
        Ok(Self { child, channel, output, status: None })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// If the server has ended, the next `listen` tells.
    pub fn send(&self, command: Command) {
        // SAFETY: sends one byte of a live array.
        unsafe {
            libc::send(self.channel.as_raw_fd(), [command as u8].as_ptr().cast(), 1, libc::MSG_NOSIGNAL)
        };
    }

    pub fn listen(&mut self, patience: Duration) -> Heard {
        let mut wanted = libc::pollfd { fd: self.channel.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: polls one live entry.
        if unsafe { libc::poll(&mut wanted, 1, patience.as_millis() as i32) } <= 0 {
            // A child that the program forked may hold the socket open.
            return if self.has_ended() { Heard::Gone } else { Heard::Nothing };
        }
        let mut byte = [0];
        match self.channel.read(&mut byte) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Heard::Nothing,
            _ => Reply::from_wire(byte[0].into()).map_or(Heard::Gone, Heard::Reply),
        }
    }

    /// Does not reap it, so that its id stays ours to signal.
    fn has_ended(&self) -> bool {
        // SAFETY: all zeros is a valid `siginfo_t`, and `waitid` fills it in if the child has ended.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.id(), &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
            info.si_pid() != 0
        }
    }

    pub fn signal_group(&self, signal: i32) {
        if self.status.is_none() {
            // SAFETY: the group is the child's own, and the child is not reaped yet.
            unsafe { libc::killpg(self.id() as i32, signal) };
        }
    }

    pub fn end(&mut self) -> ExitStatus {
        self.signal_group(libc::SIGKILL);
        let _ = self.child.kill();
        *self.status.get_or_insert_with(|| self.child.wait().unwrap_or_default())
    }

    /// The end of what it printed during set-up.
    pub fn output(&self) -> String {
        let len = self.output.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = vec![0; len.min(QUOTED_BYTES) as usize];
        let _ = self.output.read_exact_at(&mut bytes, len.saturating_sub(QUOTED_BYTES));
        String::from_utf8_lossy(&bytes).trim_end().to_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_placeholder_names_the_input() {
        assert_eq!(with_input_file("--in=@@,@@@".as_ref(), "/x".as_ref()), "--in=/x,/x@");
    }
}
