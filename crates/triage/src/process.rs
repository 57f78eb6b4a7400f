//! Runs one process within bounds on its time, memory and output.

use std::io::{self, PipeReader, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use asiago_exec::{Child, Stat, stat};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, Signal, kill_process, prlimit};

/// How much of the start, and of the end, of standard error is kept.
const KEPT_OUTPUT: usize = 256 << 10;
/// How long an aborted process may take to print its stack.
const LAST_WORDS: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// On the CPU, or asleep. Waiting for a CPU does not count, so it means the same on a loaded machine.
    pub time: Duration,
    /// Resident bytes.
    pub memory: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    ByItself,
    /// It got SIGABRT, so that a sanitizer prints where it was.
    OutOfTime,
    /// Likewise.
    OutOfMemory,
}

pub struct Finished {
    pub end: End,
    pub status: ExitStatus,
    pub stderr: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stdout {
    Dropped,
    /// As if it were standard error.
    Kept,
}

pub fn run(command: &mut Command, limits: Limits, stdout: Stdout) -> io::Result<Finished> {
    let (pipe, writer) = io::pipe()?;
    command.stdout(if stdout == Stdout::Kept { writer.try_clone()?.into() } else { Stdio::null() });
    let mut child = Child::spawn(command.stderr(writer))?;
    // Our copies of the pipe's other end would keep it open.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    // It binds the children too, and fails only if the process has ended.
    let seconds = Some((limits.time + 2 * LAST_WORDS).as_secs());
    let _ = prlimit(Some(child.id()), Resource::Cpu, Rlimit { current: seconds, maximum: seconds });

    let mut output = Output { pipe: Some(pipe), kept: Vec::new() };
    let end = watch(&child, &mut output, limits)?;
    let status = child.end();
    let deadline = Instant::now() + Duration::from_secs(1);
    while output.read_within(Duration::ZERO) && Instant::now() < deadline {}
    Ok(Finished { end, status, stderr: String::from_utf8_lossy(&output.kept).into_owned() })
}

fn watch(child: &Child, output: &mut Output, limits: Limits) -> io::Result<End> {
    let mut asleep = Duration::ZERO;
    let mut aborted: Option<(End, Instant)> = None;
    while !child.has_ended() {
        let before = Instant::now();
        output.read_within(TICK);
        let Stat { cpu, resident, is_runnable } = stat(child.id()).unwrap_or_default();
        if !is_runnable {
            // If we were kept waiting ourselves, we do not know what it did meanwhile.
            asleep += before.elapsed().min(4 * TICK);
        }
        let end = match aborted {
            Some((_, at)) if at.elapsed() > LAST_WORDS || resident / 2 > limits.memory => break,
            Some(_) => continue,
            None if resident > limits.memory => End::OutOfMemory,
            None if cpu.max(asleep) > limits.time => End::OutOfTime,
            None => continue,
        };
        kill_process(child.id(), Signal::ABORT)?;
        aborted = Some((end, Instant::now()));
    }
    Ok(aborted.map_or(End::ByItself, |(end, _)| end))
}

struct Output {
    /// `None` once it is closed.
    pipe: Option<PipeReader>,
    kept: Vec<u8>,
}

impl Output {
    /// Returns whether there was anything to read.
    fn read_within(&mut self, wait: Duration) -> bool {
        let Some(pipe) = &mut self.pipe else {
            std::thread::sleep(wait);
            return false;
        };
        let wait = Timespec { tv_sec: 0, tv_nsec: wait.subsec_nanos().into() };
        if poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&wait)) != Ok(1) {
            return false;
        }
        let mut buffer = [0; 1 << 16];
        let Ok(length @ 1..) = pipe.read(&mut buffer) else {
            self.pipe = None;
            return false;
        };
        self.kept.extend_from_slice(&buffer[..length]);
        if self.kept.len() > 3 * KEPT_OUTPUT {
            self.kept.drain(KEPT_OUTPUT..self.kept.len() - KEPT_OUTPUT);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AMPLE: Limits = Limits { time: Duration::from_secs(60), memory: 1 << 30 };

    fn shell(script: &str, limits: Limits) -> Finished {
        run(Command::new("sh").args(["-c", script]), limits, Stdout::Dropped).unwrap()
    }

    #[test]
    fn a_flood_keeps_its_start_and_its_end() {
        let finished = shell("(echo start; head -c 5000000 /dev/zero; echo end) >&2", AMPLE);
        assert_eq!(finished.end, End::ByItself);
        assert!(finished.stderr.starts_with("start\n") && finished.stderr.ends_with("end\n"));
        assert!(finished.stderr.len() <= 3 * KEPT_OUTPUT);
    }

    #[test]
    fn each_limit_ends_a_process() {
        let short = Duration::from_millis(20);
        assert_eq!(shell("while :; do :; done", Limits { time: short, ..AMPLE }).end, End::OutOfTime);
        assert_eq!(shell("exec sleep 600", Limits { time: short, ..AMPLE }).end, End::OutOfTime);
        assert_eq!(shell("exec sleep 600", Limits { memory: 4096, ..AMPLE }).end, End::OutOfMemory);
    }

    #[test]
    fn a_child_that_holds_the_pipe_is_not_waited_for() {
        assert_eq!(shell("sleep 600 & echo done >&2", AMPLE).stderr, "done\n");
    }
}
