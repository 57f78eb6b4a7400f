//! Starts a server's process, and takes it through set-up and warm-up.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Result, bail, ensure};
use asiago_abi::{self as abi, Command, MAX_BATCH, MAX_EDGES, Reply};

use super::{Checkpoint, Common, Server, decide};
use crate::cleanup::Cleanup;
use crate::loads::Loads;
use crate::memory::Memory;
use crate::process::{self, Heard, Process};
use crate::watch::Ending;
use crate::{Batch, Choice, History, Metadata, Reset, Usage, Want};

const START_UP: Duration = Duration::from_secs(120);

/// The program is seldom to blame for that, so even its first start is tried again.
#[derive(Debug)]
struct Killed;

impl fmt::Display for Killed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the program was killed during its set-up (SIGKILL); the machine may lack memory")
    }
}

impl Server {
    pub fn start(
        common: &Arc<Common>,
        metadata: Metadata,
        reset: Choice<Reset>,
        warm_up: Batch,
    ) -> Result<Self> {
        Self::start_with(common, metadata, reset, warm_up, Checkpoint::NONE)
    }

    pub fn start_with(
        common: &Arc<Common>,
        metadata: Metadata,
        reset: Choice<Reset>,
        warm_up: Batch,
        checkpoint: Checkpoint,
    ) -> Result<Self> {
        let mut server = Self {
            common: common.clone(),
            executable: (common.config.executables)(metadata)?,
            metadata,
            reset,
            warm_up,
            checkpoint,
            history: History::default(),
            starts: 0,
            edges: 0,
            is_harness: false,
            custom: crate::Custom::None,
            usage: Usage::default(),
            memory: Memory::new()?,
            process: None,
            cleanup: Cleanup::before_start(&common.folder),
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

    /// Returns false if told to stop.
    pub(super) fn relaunch(&mut self) -> Result<bool> {
        let common = self.common.clone();
        let launch = || {
            if common.folder.is_cluttered() {
                common.folder.clear();
            }
            self.launch()
        };
        decide::relaunch(launch, || common.stopped(), thread::sleep)
    }

    fn launch(&mut self) -> Result<()> {
        let (config, folder) = (&self.common.config, &self.common.folder);
        let input = folder.scratch.input_file();
        self.cleanup = Cleanup::before_start(folder);
        let header = &mut self.memory.get().header;
        (header.memory_limit, header.detect_leaks) = (config.memory_limit, config.detect_leaks.into());
        header.input_is_stdin = (!crate::names_input_file(&config.args)).into();
        header.keep_output = process::shows_output().into();
        (header.obstacle, header.skipped_counts, header.input_path) = (0, 0, [0; 256]);
        header.runner.store(0, Ordering::Relaxed);
        let path = input.as_os_str().as_bytes();
        ensure!(
            path.len() < header.input_path.len(),
            "the path of the temporary folder is too long; set TMPDIR"
        );
        header.input_path[..path.len()].copy_from_slice(path);

        let mut process =
            Process::spawn(&self.executable, self.metadata, config, &folder.scratch, self.memory.fd())?;
        await_ready(&mut process, &self.executable, &self.common)?;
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
        if !self.take_checkpoint() {
            self.process = None;
            return self.launch();
        }
        self.process.iter().for_each(|process| self.cleanup.after_set_up(&self.common.folder, process));
        self.used = self.reported_usage();
        (self.history, self.starts) = (History::of(&self.warm_up), self.starts + 1);
        let has_threads = self.memory.header().has_threads != 0;
        if let Some((reset, why)) =
            decide::after_set_up(self.reset.value, self.metadata, self.is_harness, has_threads)
        {
            self.fall_back(reset, why);
        }
        Ok(())
    }
}

fn await_ready(process: &mut Process, executable: &Path, common: &Common) -> Result<()> {
    let started = Instant::now();
    let fate = loop {
        match process.listen(Duration::from_millis(100)) {
            Heard::Reply(Reply::Ready) => return Ok(()),
            Heard::Nothing if common.stopped() && started.elapsed() > Duration::from_secs(2) => {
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
    let sandbox = match common.folder.scratch.denials().last() {
        Some(denial) => format!(", where the sandbox denied it {denial}"),
        None if common.config.sandbox.is_off => String::new(),
        None => ", and at whether it needs --work-dir".into(),
    };
    bail!(
        "the program {fate}. Look at its constructors and LLVMFuzzerInitialize{sandbox}; to try it alone, run {}. {quote}",
        executable.display()
    )
}
