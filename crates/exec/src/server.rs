//! One executable as a server, started again whenever it has to be.

mod repair;

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use asiago_abi::{
    self as abi, Command, Interrupt, MAX_BATCH, MAX_BATCH_BYTES, MAX_EDGES, Reply, Sample, Sanitizer,
};

use self::repair::Killed;
use crate::loads::Loads;
use crate::memory::Memory;
use crate::process::{self, Heard, Process};
use crate::sensors::Sensors;
use crate::upkeep::{Home, Upkeep};
use crate::watch::{Ending, Watch};
use crate::{
    Batch, Choice, Config, History, Metadata, Outcome, Records, Reset, Run, Scratch, Status, Suspect, Usage,
    Want, decode, obstacle,
};

const START_UP: Duration = Duration::from_secs(120);
/// How often in a row a server may fail with no input to blame.
const MAX_STALLS: u32 = 6;
/// From this many on, it gets new memory, an empty folder and one input at a time.
const ODD_STALLS: u32 = 3;
/// No run does this much work, and sums of it stay in range.
const MOST_WORK: u64 = 1 << 40;
const NO_INPUT: u32 = u32::MAX;

/// What all servers of one executor have in common.
pub struct Setting {
    pub config: Config,
    /// Holds the input file. Its path is the same for all, since a program may take edges over it.
    home: Home,
}

impl Setting {
    pub fn new(config: Config) -> Result<Self> {
        Ok(Self { home: Home::new(Scratch::new(&config.sandbox, &config.args)?), config })
    }

    pub fn stopped(&self) -> bool {
        self.config.stop.load(Ordering::Relaxed)
    }
}

/// What outlasts any one server.
#[derive(Default)]
pub struct Knowledge {
    /// Per edge, the buckets that it has been seen in.
    pub seen: Vec<u8>,
    /// The same for the runs that take one of `target_edges`. Empty without those.
    pub seen_at_target: Vec<u8>,
    pub target_edges: Vec<u32>,
    pub muted: Vec<u64>,
    pub work_limit: Option<u64>,
    pub sensors: Sensors,
}

pub struct Server {
    setting: Arc<Setting>,
    pub executable: PathBuf,
    pub metadata: Metadata,
    pub reset: Choice<Reset>,
    pub warm_up: Batch,
    pub history: History,
    /// How many processes it has started.
    pub starts: u64,
    pub edges: u32,
    pub is_harness: bool,
    pub custom: crate::Custom,
    pub usage: Usage,
    memory: Memory,
    process: Option<Process>,
    upkeep: Upkeep,
    /// What the process had used at its last reply.
    used: abi::Usage,
    /// Whether the shared memory has the current `Knowledge::seen`, and how many of the muted sites.
    knows_seen: bool,
    knows_muted: usize,
    loads: Loads,
}

impl Server {
    pub fn start(
        setting: &Arc<Setting>,
        metadata: Metadata,
        reset: Choice<Reset>,
        warm_up: Batch,
    ) -> Result<Self> {
        let mut server = Self {
            setting: setting.clone(),
            executable: (setting.config.executables)(metadata)?,
            metadata,
            reset,
            warm_up,
            history: History::default(),
            starts: 0,
            edges: 0,
            is_harness: false,
            custom: crate::Custom::None,
            usage: Usage::default(),
            memory: Memory::new()?,
            process: None,
            upkeep: Upkeep::before_start(&setting.home),
            used: abi::Usage::default(),
            knows_seen: false,
            knows_muted: 0,
            loads: Loads::default(),
        };
        if let Err(error) = server.launch()
            && !(error.is::<Killed>() && server.relaunch()?)
        {
            return Err(error);
        }
        Ok(server)
    }

    pub fn fall_back(&mut self, reset: Reset, why: impl Into<String>) {
        self.reset = Choice { value: reset, why: why.into() };
    }

    fn launch(&mut self) -> Result<()> {
        let (config, home) = (&self.setting.config, &self.setting.home);
        let input = home.scratch.input_file();
        self.upkeep = Upkeep::before_start(home);
        let header = &mut self.memory.get().header;
        (header.memory_limit, header.detect_leaks) = (config.memory_limit, config.detect_leaks.into());
        header.input_is_stdin = (!crate::names_input_file(&config.args)).into();
        header.keep_output = process::shows_output().into();
        (header.obstacle, header.input_path) = (0, [0; 256]);
        header.runner.store(0, Ordering::Relaxed);
        let path = input.as_os_str().as_bytes();
        ensure!(
            path.len() < header.input_path.len(),
            "the path of the temporary folder is too long; set TMPDIR"
        );
        header.input_path[..path.len()].copy_from_slice(path);

        let mut process =
            Process::spawn(&self.executable, self.metadata, config, &home.scratch, self.memory.fd())?;
        await_ready(&mut process, &self.executable, &self.setting)?;
        self.process = Some(process);
        let header = self.memory.header();
        (self.edges, self.is_harness) = (header.edges.min(MAX_EDGES as u32), header.is_harness != 0);
        self.custom = crate::Custom::from_wire(header.custom);
        self.knows_seen = false;
        if !self.warm_up.is_empty() {
            let warm_up = self.warm_up.clone();
            let count = self.upload(&warm_up, 0, MAX_BATCH)?;
            let done =
                matches!(self.exchange(Command::Loop, Want::Digest, None, 0), Ending::Reply(Reply::Done));
            let header = self.memory.header();
            if !done || header.committed as usize != count || header.has_threads != 0 {
                (self.warm_up, self.process) = (Batch::default(), None);
                return self.launch();
            }
        }
        self.process.iter().for_each(|process| self.upkeep.after_set_up(&self.setting.home, process));
        self.used = self.reported_usage();
        (self.history, self.starts) = (History::of(&self.warm_up), self.starts + 1);
        match self.reset.value {
            Reset::None if !self.is_harness => {
                self.fall_back(Reset::Fork, "a program with main can run only once without a reset")
            }
            Reset::Snapshot | Reset::Fork if self.is_harness && self.memory.header().has_threads != 0 => {
                self.fall_back(
                    Reset::None,
                    "the harness starts threads during set-up, and a child process would lack them",
                );
            }
            Reset::Snapshot if self.memory.header().has_threads != 0 => {
                self.fall_back(Reset::Fork, "the program starts threads before main")
            }
            Reset::Snapshot if self.metadata == Metadata::Stock => {
                self.fall_back(Reset::Fork, "a stock sanitizer's state cannot be put back in place")
            }
            _ => {}
        }
        Ok(())
    }

    /// The next batch starts a new process.
    pub fn end(&mut self) {
        self.process = None;
    }

    pub fn forget_seen(&mut self) {
        self.knows_seen = false;
    }

    pub fn mark_seen(&mut self, edge: u32, buckets: u8) {
        self.memory.get().seen.0[edge as usize] |= buckets;
    }

    pub fn take_sample(&mut self) -> Sample {
        std::mem::take(&mut self.memory.get().header.sample)
    }

    fn reported_usage(&self) -> abi::Usage {
        let [server, child] = self.memory.header().usage;
        abi::Usage {
            cpu_micros: server.cpu_micros.wrapping_add(child.cpu_micros),
            page_faults: server.page_faults.wrapping_add(child.page_faults),
        }
    }

    /// Copies as many inputs from `first` on as fit, and gives their number.
    fn upload(&mut self, batch: &Batch, first: usize, most: usize) -> Result<usize> {
        let shared = self.memory.get();
        let (bytes, ends) = batch.part(first, most, MAX_BATCH_BYTES);
        ensure!(ends.len() > 0, "an input of {} bytes is over the limit of 1 GiB", batch.get(first).len());
        shared.header.count = ends.len() as u32;
        shared.header.careful_until = 0;
        shared.inputs[..bytes.len()].copy_from_slice(bytes);
        shared.ends.iter_mut().zip(ends).for_each(|(slot, end)| *slot = end as u32);
        Ok(shared.header.count as usize)
    }

    fn exchange(&mut self, command: Command, want: Want, work_limit: Option<u64>, first: usize) -> Ending {
        let header = &mut self.memory.get().header;
        (header.want, header.work_limit) = (want as u32, work_limit.unwrap_or(u64::MAX));
        (header.current, header.committed, header.words, header.committed_words) =
            (NO_INPUT, first as u32, 0, 0);
        header.stop.store(0, Ordering::Relaxed);
        *header.serial.get_mut() = header.serial.get_mut().wrapping_add(1) & !1;
        let Some(process) = &mut self.process else { return Ending::Gone };
        Watch { config: &self.setting.config, memory: &self.memory, edges: self.edges as usize, work_limit }
            .run(process, command)
    }

    pub fn run(&mut self, batch: &Batch, want: Want, knowledge: &Knowledge) -> Result<Outcome> {
        Ok(self.record(batch, want, knowledge)?.0)
    }

    /// With `Want::Novel` the shared memory goes ahead of `knowledge.seen` by the coverage in the outcome.
    pub fn record(&mut self, batch: &Batch, want: Want, knowledge: &Knowledge) -> Result<(Outcome, Records)> {
        let mut records = Records::default();
        let mut outcome = Outcome { runs: Vec::with_capacity(batch.len()), ..Outcome::default() };
        let (mut part, mut stalls, mut most) = (0..0, 0, MAX_BATCH);
        while outcome.runs.len() < batch.len() && !self.setting.stopped() {
            let next = outcome.runs.len();
            if next == part.end {
                self.process.take_if(|_| self.reset.value == Reset::None && self.history.is_full());
                self.tidy();
            }
            if self.process.is_none() {
                if !self.relaunch()? {
                    break;
                }
                part.end = next;
            }
            if next == part.end {
                part = next..next + self.upload(batch, next, most.min(self.setting.home.longest_batch()))?;
            }
            self.share(knowledge, want, &outcome);
            let command = match self.reset.value {
                Reset::Snapshot => Command::Snapshot,
                Reset::Fork => Command::Fork,
                Reset::None => Command::Loop,
            };
            let ending = self.exchange(command, want, knowledge.work_limit, next - part.start);
            if matches!(ending, Ending::Scribbled) || !self.holds(batch, &part) {
                // The results go, and the inputs run one at a time to find which of them did it.
                self.start_afresh()?;
                if part.len() == 1 {
                    outcome
                        .suspects
                        .extend(self.fatal("SEGV", next).filter(|it| !knowledge.muted.contains(&it.site)));
                    outcome.runs.push(Run { status: Status::Fault, work: 0, path: 0 });
                }
                most = 1;
                continue;
            }
            let status = match ending {
                Ending::Reply(Reply::Done | Reply::Died | Reply::Obstacle) => {
                    ExitStatus::from_raw(self.memory.header().wait_status)
                }
                _ => self.process.take().map(|mut process| process.end()).unwrap_or_default(),
            };
            let Setting { config, home, .. } = &*self.setting;
            self.loads.report(&mut self.memory.get().header, &config.origin, &home.scratch)?;
            self.collect(&part, &mut outcome, &mut records);
            if !matches!(ending, Ending::Reply(Reply::Done | Reply::Spent) | Ending::Stopped)
                && outcome.runs.len() < part.end
            {
                self.recover(ending, status, part.start, &mut outcome);
            }
            if want != Want::Mutants {
                self.remember(batch, next, &mut outcome);
            }
            stalls = if outcome.runs.len() > next { 0 } else { stalls + 1 };
            if stalls >= ODD_STALLS {
                self.start_afresh()?;
                self.setting.home.clear();
                most = 1;
            }
            if stalls > MAX_STALLS && !self.setting.stopped() {
                bail!(
                    "{} keeps ending between inputs ({status}). Check that {} has room and that processes can be started; ASIAGO_SHOW_OUTPUT=1 shows what it prints",
                    self.executable.display(),
                    self.setting.home.scratch.path().display()
                );
            }
        }
        decode::confine(&mut records.taints, batch);
        Ok((outcome, records))
    }

    /// Adds the runs from `first` on to the history, and gives each of their suspects its part of that.
    fn remember(&mut self, batch: &Batch, first: usize, outcome: &mut Outcome) {
        let (end, keeps_state) = (outcome.runs.len(), self.reset.value == Reset::None);
        if keeps_state {
            self.history.extend((first..end).map(|index| batch.get(index)));
        }
        for suspect in outcome.suspects.iter_mut().rev().take_while(|suspect| suspect.index >= first) {
            suspect.earlier = self.history.before(if keeps_state { end - suspect.index } else { 0 });
        }
    }

    fn share(&mut self, knowledge: &Knowledge, want: Want, so_far: &Outcome) {
        let shared = self.memory.get();
        knowledge.muted.iter().skip(self.knows_muted).for_each(|&site| shared.muted.insert(site));
        knowledge.sensors.share(&mut shared.sensors);
        self.knows_muted = self.knows_muted.max(knowledge.muted.len());
        if want == Want::Novel && !std::mem::replace(&mut self.knows_seen, true) {
            shared.seen.0[..knowledge.seen.len()].copy_from_slice(&knowledge.seen);
            shared.seen_at_target.0[..knowledge.seen_at_target.len()]
                .copy_from_slice(&knowledge.seen_at_target);
            shared.header.target_edges[..knowledge.target_edges.len()]
                .copy_from_slice(&knowledge.target_edges);
            shared.header.target_edge_count = knowledge.target_edges.len() as u32;
            for &(edge, count) in so_far.coverage.iter().flat_map(|coverage| &coverage.hits) {
                shared.seen.0[edge as usize] |= abi::bucket(count);
            }
        }
    }

    /// Takes the results that were committed.
    fn collect(&mut self, part: &std::ops::Range<usize>, outcome: &mut Outcome, records: &mut Records) {
        let now = self.reported_usage();
        let before = std::mem::replace(&mut self.used, now);
        self.usage.cpu +=
            Duration::from_micros(now.cpu_micros.saturating_sub(before.cpu_micros).min(u32::MAX.into()));
        self.usage.page_faults += now.page_faults.saturating_sub(before.page_faults).min(u32::MAX.into());
        let shared = self.memory.get();
        let first = outcome.runs.len() - part.start;
        let inputs = first..(shared.header.committed as usize).clamp(first, part.len());
        outcome.runs.extend(shared.runs[inputs.clone()].iter().map(|slot| Run {
            status: Status::from_wire(slot.status).unwrap_or(Status::Fault),
            work: slot.work.min(MOST_WORK),
            path: slot.path,
        }));
        let words = shared.records.get(..shared.header.committed_words as usize).unwrap_or_default();
        decode::records(words, part.start, inputs, self.edges, outcome, records);
    }

    /// The suspect for a run that left none of its own, unless that is muted.
    fn fatal(&mut self, kind: &str, index: usize) -> Option<Suspect> {
        let site = abi::Suspect::site_of(kind.as_bytes(), 0);
        let suspect = Suspect {
            index,
            sanitizer: Sanitizer::Address,
            kind: kind.into(),
            site,
            fatal: true,
            ..Suspect::default()
        };
        (!self.memory.get().muted.contains(site)).then_some(suspect)
    }

    /// Finds out why a batch broke off, and blames the input that was running if that is beyond doubt.
    fn recover(&mut self, ending: Ending, status: ExitStatus, base: usize, outcome: &mut Outcome) {
        self.knows_seen = false;
        let (index, header) = (outcome.runs.len(), &mut self.memory.get().header);
        let obstacle = std::mem::take(&mut header.obstacle);
        if header.current != NO_INPUT && base + header.current as usize > index {
            // Inputs before it were not verified, and may have left the cause behind.
            header.careful_until = header.current + 1;
            return;
        }
        let in_run = base + header.current as usize == index
            && (header.ending != 0
                || !header.serial.get_mut().is_multiple_of(2)
                || self.reset.value == Reset::Fork && matches!(ending, Ending::Reply(_)));
        if matches!(ending, Ending::Reply(Reply::Obstacle)) {
            return self.fall_back(Reset::Fork, obstacle::describe(obstacle));
        }
        if self.reset.value == Reset::Snapshot && status.signal() == Some(libc::SIGSYS) {
            return self.fall_back(Reset::Fork, "the program blocks SIGSYS, which a reset in place needs");
        }
        if !in_run {
            return;
        }
        let pending = header.pending.iter().take(header.pending_count as usize);
        let mut suspects: Vec<_> = pending.filter_map(|suspect| decode::suspect(suspect, index)).collect();
        let kind = match (ending, status.signal()) {
            (Ending::Stuck(Interrupt::Slow), _) => "slow",
            (Ending::Stuck(Interrupt::Timeout), _) => "timeout",
            (Ending::Stuck(Interrupt::OutOfMemory), _) | (_, Some(libc::SIGKILL)) => "out-of-memory",
            (_, Some(libc::SIGSEGV)) => "SEGV",
            (_, Some(libc::SIGBUS)) => "BUS",
            (_, Some(libc::SIGFPE)) => "FPE",
            (_, Some(libc::SIGILL)) => "ILL",
            (_, Some(libc::SIGTRAP)) => "TRAP",
            (_, Some(_)) => "abort",
            (_, None) => "exit",
        };
        if !suspects.iter().any(|suspect| suspect.fatal) {
            suspects.extend(self.fatal(kind, index));
        }
        outcome.suspects.extend(suspects);
        outcome.runs.push(Run {
            status: if kind == "slow" { Status::Slow } else { Status::Fault },
            work: 0,
            path: 0,
        });
    }
}

fn await_ready(process: &mut Process, executable: &Path, setting: &Setting) -> Result<()> {
    let started = Instant::now();
    let fate = loop {
        match process.listen(Duration::from_millis(100)) {
            Heard::Reply(Reply::Ready) => return Ok(()),
            Heard::Nothing if setting.stopped() && started.elapsed() > Duration::from_secs(2) => {
                break "was stopped during its set-up".into();
            }
            Heard::Nothing if started.elapsed() < START_UP => process.forget_output(),
            Heard::Nothing => break format!("did not finish its set-up in {} seconds", START_UP.as_secs()),
            Heard::Gone if process.end().signal() == Some(libc::SIGKILL) => bail!(Killed),
            _ => break format!("ended during its set-up, before any input ({})", process.end()),
        }
    };
    let output = process.output();
    let quote =
        if output.is_empty() { "It printed nothing.".into() } else { format!("It printed:\n{output}") };
    let sandbox = match setting.home.scratch.denials().last() {
        Some(denial) => format!(", where the sandbox denied it {denial}"),
        None if setting.config.sandbox.is_off => String::new(),
        None => ", and at whether it needs --work-dir".into(),
    };
    bail!(
        "the program {fate}. Look at its constructors and LLVMFuzzerInitialize{sandbox}; to try it alone, run {}. {quote}",
        executable.display()
    )
}
