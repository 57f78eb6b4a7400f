//! Fuzzing: a campaign in a temporary folder, of which the corpus and the artifacts are kept.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use asiago_campaign::{Chosen, Event, FuzzSettings, Sanitize};
use asiago_store::{Finding, Policy, Status};
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

use super::corpus::Corpus;
use super::failure::{self, Failure};
use super::flags::Flags;
use super::{Call, progress, read, tell_notes, write};
use crate::scaling::MOST_JOBS;
use crate::terminal::tell;

const INTERRUPTED_CODE: u8 = 72;

pub fn run(call: &Call) -> Result<u8> {
    let flags = &call.flags;
    let seed =
        flags.positive("seed").unwrap_or_else(|| RandomState::new().hash_one(()) % u64::from(u32::MAX));
    tell(&format!("INFO: Running with asiago {}.", env!("CARGO_PKG_VERSION")));
    tell(&format!("INFO: Seed: {seed}"));
    let edges = call.program.program(&[])?.edges;
    tell(&format!("INFO: Loaded 1 modules   ({edges} inline 8-bit counters): {edges} [0x0, {edges:#x}), "));
    tell(&format!("INFO: Loaded 1 PC tables ({edges} PCs): {edges} [0x0,{edges:#x}), "));
    let corpus = Corpus::read(call)?;

    let scratch =
        tempfile::TempDir::with_prefix("asiago-").context("cannot make a temporary folder; set TMPDIR")?;
    let settings = settings(call, &corpus, scratch.path().join("out"), seed);
    let interrupted = catch_signals(flags, &settings.interrupt)?;
    let mut log = Log {
        flags,
        corpus,
        out: &settings.out,
        stop: &settings.interrupt,
        is_loaded: false,
        pulse_due: 0,
        failures: [0; 3],
        code: None,
    };
    let mut trouble = None;
    let summary = asiago_campaign::fuzz(call.program, &settings, &mut |event| {
        if let Err(error) = log.follow(event) {
            trouble.get_or_insert(error);
            settings.interrupt.store(true, Ordering::Relaxed);
        }
    });
    if let Some(error) = trouble {
        return Err(error);
    }
    log.finish(&summary?.status, interrupted.load(Ordering::Relaxed))
}

fn settings(call: &Call, corpus: &Corpus, out: PathBuf, seed: u64) -> FuzzSettings {
    let flags = &call.flags;
    let focus = flags.text("focus_function").filter(|name| *name != "auto");
    FuzzSettings {
        run: call.run.clone(),
        program_files: vec![call.program.path().into()],
        policy: Policy::default(),
        seeds: corpus.seeds.clone(),
        out,
        jobs: workers(flags).min(MOST_JOBS),
        fleet: None,
        time: flags.positive("max_total_time").map(Duration::from_secs),
        runs: u64::try_from(flags.number("runs")).ok().map(|runs| runs.max(corpus.first_runs())),
        stop_on_finding: flags.positive("fork").or(flags.positive("jobs")).is_none(),
        interrupt: Arc::default(),
        seed,
        dictionaries: flags.text("dict").map(PathBuf::from).into_iter().collect(),
        max_len: Some(corpus.max_len),
        guide_by: None,
        chosen: Chosen {
            targets: focus.iter().map(|name| name.to_string_lossy().into()).collect(),
            ..Chosen::default()
        },
        without: Vec::new(),
        sanitize: Sanitize::Auto,
        cross_check: true,
        recording: None,
        afl_sync: None,
        explains: false,
        turns: None,
    }
}

fn workers(flags: &Flags) -> usize {
    let half_the_cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u64 / 2;
    let of_jobs = |jobs: u64| flags.positive("workers").unwrap_or(half_the_cores).clamp(1, jobs);
    flags.positive("fork").or(flags.positive("jobs").map(of_jobs)).unwrap_or(1) as usize
}

/// Each of them sets `stop`. The result is set by those that make the run count as interrupted.
fn catch_signals(flags: &Flags, stop: &Arc<AtomicBool>) -> Result<Arc<AtomicBool>> {
    let interrupted = Arc::default();
    for (signal, flag) in [(SIGINT, "handle_int"), (SIGTERM, "handle_term")] {
        if flags.is_on(flag) {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
            signal_hook::flag::register(signal, Arc::clone(stop))?;
        }
    }
    for signal in [SIGUSR1, SIGUSR2] {
        signal_hook::flag::register(signal, Arc::clone(stop))?;
    }
    Ok(interrupted)
}

/// Turns the campaign's events into libFuzzer's lines and files.
struct Log<'a> {
    flags: &'a Flags,
    corpus: Corpus,
    out: &'a Path,
    stop: &'a AtomicBool,
    is_loaded: bool,
    /// The number of runs.
    pulse_due: u64,
    /// Out of memory, time-outs and others.
    failures: [u64; 3],
    /// Set by the finding that ends the run.
    code: Option<u8>,
}

impl Log<'_> {
    fn follow(&mut self, event: Event) -> Result<()> {
        match event {
            _ if self.code.is_some() => {}
            Event::Loaded(status) => self.catch_up(status)?,
            Event::Status(status) if status.execs > self.corpus.first_runs() => {
                self.catch_up(status)?;
                if self.flags.text("stop_file").is_some_and(|file| Path::new(file).exists()) {
                    self.stop.store(true, Ordering::Relaxed);
                }
                if status.execs >= self.pulse_due {
                    self.pulse_due = 2 * status.execs;
                    self.line("pulse", status, "");
                    self.fork_line(status);
                }
            }
            Event::Finding(finding) => self.finding(finding)?,
            other => tell_notes(other),
        }
        Ok(())
    }

    fn catch_up(&mut self, status: &Status) -> Result<()> {
        let lens = self.corpus.follow(self.out)?;
        if !std::mem::replace(&mut self.is_loaded, true) {
            self.line("INITED", status, "");
        }
        for len in lens {
            self.line("NEW", status, &format!(" L: {len}/{}", self.corpus.max_len));
        }
        Ok(())
    }

    /// Its input is still the one that was found, so a seed that fails keeps its name.
    fn finding(&mut self, finding: &Finding) -> Result<()> {
        let (flags, input) = (self.flags, self.corpus.as_run(read(&finding.input)?));
        if !finding.confirmed {
            let path = failure::prefixed(flags, "unconfirmed", &input);
            tell(&format!("INFO: no fresh process fails as {} did once; going on", path.display()));
            return write(&path, &input);
        }
        let failure = Failure::of(&finding.bug.kind);
        let code = failure::print(&finding.bug, &String::from_utf8_lossy(&read(&finding.report)?), flags);
        failure::save(flags, failure, &input)?;
        if !finding.earlier.is_empty() {
            let mut folder = failure::artifact_path(flags, failure.word(), &input).into_os_string();
            folder.push(".earlier");
            let folder = PathBuf::from(folder);
            std::fs::create_dir_all(&folder).with_context(|| format!("cannot write {}", folder.display()))?;
            for path in &finding.earlier {
                write(&folder.join(path.file_name().unwrap_or_default()), &self.corpus.as_run(read(path)?))?;
            }
            tell(&format!(
                "INFO: it fails only after the files in {}; name those before it",
                folder.display()
            ));
        }
        let (counter, ignoring) = match failure {
            Failure::OutOfMemory => (0, "ignore_ooms"),
            Failure::Timeout => (1, "ignore_timeouts"),
            _ => (2, "ignore_crashes"),
        };
        self.failures[counter] += 1;
        self.code = match (flags.positive("fork"), flags.positive("jobs")) {
            (Some(_), _) => (!flags.is_on(ignoring)).then_some(code),
            (None, Some(jobs)) => (self.failures.iter().sum::<u64>() >= jobs).then_some(1),
            (None, None) => Some(code),
        };
        self.stop.fetch_or(self.code.is_some(), Ordering::Relaxed);
        Ok(())
    }

    fn finish(mut self, status: &Status, is_interrupted: bool) -> Result<u8> {
        let is_fork = self.flags.positive("fork").is_some();
        let code = match self.code {
            Some(code) => self.corpus.follow(self.out).map(|_| code)?,
            None if is_interrupted => {
                self.catch_up(status)?;
                tell(&format!("=={}== libFuzzer: run interrupted; exiting", std::process::id()));
                INTERRUPTED_CODE
            }
            None => {
                self.catch_up(status)?;
                self.line("DONE", status, "");
                tell(&format!("Done {} runs in {} second(s)", status.execs, status.elapsed_s as u64));
                u8::from(!is_fork && self.failures != [0; 3])
            }
        };
        self.fork_line(status);
        if is_fork {
            tell(&format!("INFO: exiting: {code} time: {}s", status.elapsed_s as u64));
        }
        if self.flags.is_on("print_final_stats") {
            progress::final_stats(status, &self.corpus);
        }
        Ok(code)
    }

    fn line(&self, word: &str, status: &Status, more: &str) {
        if self.flags.is_on("verbosity") {
            progress::line(word, status, &self.corpus, more);
        }
    }

    fn fork_line(&self, status: &Status) {
        if self.flags.positive("fork").is_some() {
            progress::fork_line(status, &self.corpus, self.failures);
        }
    }
}
