//! Stands between `afl-fuzz` and an executor: to the one it is a fork server, and to the other an engine.
//!
//! So under `afl-fuzz` a program is reset in place, with the same fallbacks as in a campaign.

mod channel;
mod decoy;
mod segment;

use std::ffi::{CStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};

use self::channel::Channel;
use self::decoy::Decoy;
use self::segment::Segment;
use crate::watch::is_overdue;
use crate::{Batch, Config, Executor, Outcome, Status, Want};

const MAP_VARIABLE: &str = "__AFL_SHM_ID";
/// `afl-fuzz` takes an executable for instrumented if it holds this name. Older releases want the NUL too.
static MARK: &CStr = c"__AFL_SHM_ID";
const INPUT_VARIABLE: &str = "__AFL_SHM_FUZZ_ID";
/// The size of the map of a release that does not ask for ours.
const OLD_MAP_SIZE: usize = 1 << 16;
/// A run that fails has no coverage. It marks one of so many bytes, chosen by its site, so that `afl-fuzz`
/// keeps one input for each.
const SITE_SLOTS: usize = 4096;

/// Whether `afl-fuzz` or one of its tools started this process.
pub fn is_waiting() -> bool {
    std::hint::black_box(MARK);
    std::env::var_os(MAP_VARIABLE).is_some() && Channel::is_open()
}

/// Where the next input lies.
enum Source {
    Memory(Segment),
    File(OsString),
    /// If the program's arguments name the file, it reads that by itself, and this is empty.
    Stdin(File),
}

impl Source {
    fn read(&mut self) -> Result<Batch> {
        Ok(match self {
            Self::Memory(segment) => {
                let (len, bytes) = segment.bytes().split_first_chunk().context("the input has no length")?;
                Batch::of(&bytes[..bytes.len().min(u32::from_ne_bytes(*len) as usize)])
            }
            Self::File(path) => {
                Batch::of(&fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?)
            }
            Self::Stdin(file) => {
                let mut bytes = vec![0; file.metadata()?.len() as usize];
                file.read_exact_at(&mut bytes, 0).context("cannot read standard input")?;
                Batch::of(&bytes)
            }
        })
    }
}

/// Serves until `afl-fuzz` ends. `afl-fuzz` decides what a time-out is, so that of `config` should be long.
/// `has_buffer` if the program is a harness for AFL++ that takes its input from memory.
pub fn serve(mut config: Config, is_harness: bool, has_buffer: bool) -> Result<()> {
    let mut map = Segment::attach(MAP_VARIABLE)?.context("afl-fuzz has named no map")?;
    let is_file = |arg: &OsString| is_harness && !arg.as_encoded_bytes().starts_with(b"-");
    let file = config.args.extract_if(.., |arg| is_file(arg)).last();
    let shared = if is_harness || has_buffer { Segment::attach(INPUT_VARIABLE)? } else { None };
    let mut channel = Channel::open();
    let mut decoy = Decoy::start()?;

    let mut executor = Executor::start(config)?;
    // A later warm-up would change the coverage of inputs that `afl-fuzz` knows.
    let empty = Batch::of(b"");
    if is_harness && executor.run(&empty, Want::Digest)?.suspects.is_empty() {
        executor.consider_warm_up(&empty)?;
    }

    let wanted = 1 + SITE_SLOTS + executor.edges() as usize;
    let is_new = channel.greet(wanted as u32, shared.is_some())?;
    let size = if is_new { wanted } else { OLD_MAP_SIZE }.min(map.bytes().len());
    let mut source = match (shared.filter(|_| is_new), file) {
        (Some(segment), _) => Source::Memory(segment),
        (None, Some(file)) => Source::File(file),
        (None, None) => Source::Stdin(io::stdin().as_fd().try_clone_to_owned()?.into()),
    };
    while let Some(timed_out) = channel.next_request() {
        if timed_out || is_overdue() {
            decoy.replace()?;
        }
        if channel.send(decoy.id()).is_err() {
            break;
        }
        let outcome = executor.run(&source.read()?, Want::Coverage)?;
        mark(&outcome, &mut map.bytes()[..size]);
        if channel.send(wait_status(&outcome) as u32).is_err() {
            break;
        }
    }
    Ok(())
}

fn mark(outcome: &Outcome, map: &mut [u8]) {
    let mut set = |slot: usize, count: u32| map[slot % map.len()] = count.min(255) as u8;
    // An empty map would be taken for a program without instrumentation.
    set(0, 1);
    for suspect in &outcome.suspects {
        set(1 + suspect.site as usize % SITE_SLOTS, 1);
    }
    for coverage in outcome.coverage.iter().filter(|_| outcome.suspects.is_empty()) {
        coverage.hits.iter().for_each(|&(edge, count)| set(1 + SITE_SLOTS + edge as usize, count));
    }
}

/// To `afl-fuzz` a crash is a death by signal.
fn wait_status(outcome: &Outcome) -> i32 {
    let is_fault = outcome.runs.first().is_some_and(|run| run.status == Status::Fault);
    match outcome.suspects.last().map(|suspect| suspect.kind.word()) {
        None if !is_fault => 0,
        Some("timeout") => libc::SIGKILL,
        Some("SEGV" | "stack-overflow") => libc::SIGSEGV,
        Some("BUS") => libc::SIGBUS,
        Some("FPE") => libc::SIGFPE,
        Some("ILL") => libc::SIGILL,
        _ => libc::SIGABRT,
    }
}
