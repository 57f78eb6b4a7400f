//! Executors that check some of the inputs a second time: the stock sanitizer, and MSan and TySan beside the main one.

use std::collections::VecDeque;
use std::env;
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_exec::{Batch, Config, Metadata, Outcome, Reset, Status, Want};
use asiago_program::Sanitizer;
use asiago_variant::Entry;

use super::picker::Picker;
use super::suspects::{Source, Suspects};
use crate::settings::Sanitize;
use crate::setup::{Launcher, OnDemand};
use crate::shared::Shared;

/// New corpus entries wait at least this long, so that many share one process.
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const WAIT_OVER_COST: u32 = 30;
/// So many run at a time, so that a slow program's thousands do not hold up a young search.
const SLICE: usize = 256;
/// Under `auto`, a sanitizer's picks among the other inputs may take one part in this many of the time.
const SAMPLE_SHARE: u32 = 6;
/// How many times longer than ours a stock sanitizer may take.
const STOCK_SLOWDOWN: u32 = 4;
/// TSan loses some programs' signals, and they then wait for ever. After so many time-outs, its runs get only this
/// many times as long as the longest that ended, and at least so long.
const MOST_HANGS: u32 = 2;
const PATIENCE: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_millis(200);

/// Runs every new corpus entry once.
pub(super) struct CrossCheck {
    source: Source,
    executor: OnDemand,
    broken: bool,
    waiting: VecDeque<Vec<u8>>,
    /// When those are to run, in the time of this call.
    pub due: Duration,
    spent_on_samples: Duration,
    /// Which of the other inputs MSan or TySan gets.
    sanitize: Sanitize,
    picker: Option<Picker>,
    hangs: u32,
    longest_run: Duration,
}

impl CrossCheck {
    /// On the stock sanitizer, for what our runtime misses. `None` if there is nothing for it to catch.
    pub fn stock(launcher: &Launcher) -> Option<Self> {
        let settings = launcher.settings;
        let variant = *launcher.stock_variants().first()?;
        if launcher.checking_variants().contains(&variant) {
            return None;
        }
        // Our runtime sees every mismatched free. Stock would die of it, and miss the rest of the run.
        let mut options = env::var_os("ASAN_OPTIONS").unwrap_or_default();
        options.push(":alloc_dealloc_mismatch=0");
        let config = Config {
            env: vec![("ASAN_OPTIONS".into(), options)],
            // A fork of a stock process costs about 4 ms.
            reset: Some(if launcher.program.entry() == Entry::Harness { Reset::None } else { Reset::Fork }),
            timeout: settings.timeout.saturating_mul(STOCK_SLOWDOWN),
            ..launcher.config(variant)
        };
        Some(Self::new(Source::Stock, config))
    }

    /// On the sanitizers that share no process, which also get other inputs.
    pub fn beside_main(launcher: &Launcher, sanitize: Sanitize) -> Result<Vec<Self>> {
        let check = |(sanitizer, mut config): (Sanitizer, Config)| {
            let is_stock = config.metadata == Some(Metadata::Stock) && sanitizer.row().goes_on;
            let source = if is_stock { Source::StockAlone(sanitizer) } else { Source::Alone };
            if is_stock {
                config.timeout = config.timeout.saturating_mul(STOCK_SLOWDOWN);
                // Its state cannot be put back, and a fork would cost more than the run. But TSan reports
                // only one race at an address in each process.
                let is_harness = launcher.program.entry() == Entry::Harness;
                config.reset =
                    config.reset.or((is_harness && sanitizer != Sanitizer::Thread).then_some(Reset::None));
            }
            let is_eager = sanitize == Sanitize::Auto && !launcher.sanitizers.is_lazy_by_default(sanitizer);
            let sanitize = if is_eager { Sanitize::Always } else { sanitize };
            // The user asked for this one, so it is an error if it does not start.
            let mut executor = OnDemand::new(config.clone());
            executor.started = Some(launcher.start(config.clone())?);
            let picker = (sanitize != Sanitize::Always).then(Picker::new);
            Ok(Self { executor, sanitize, picker, ..Self::new(source, config) })
        };
        launcher.side_configs().into_iter().map(check).collect()
    }

    fn new(source: Source, config: Config) -> Self {
        let (due, spent_on_samples) = (SHORTEST_WAIT, Duration::ZERO);
        Self {
            source,
            executor: OnDemand::new(config),
            broken: false,
            waiting: VecDeque::new(),
            due,
            spent_on_samples,
            sanitize: Sanitize::Auto,
            picker: None,
            hangs: 0,
            longest_run: Duration::ZERO,
        }
    }

    /// Whether it has nothing to find in a program that starts no thread.
    pub fn needs_threads(&self) -> bool {
        self.source == Source::StockAlone(Sanitizer::Thread)
    }

    pub fn offer(&mut self, entry: &[u8]) {
        if !self.broken {
            self.waiting.push_back(entry.to_vec());
        }
    }

    /// A shorter entry has taken this one's place.
    pub fn withdraw(&mut self, entry: &[u8]) {
        self.waiting.retain(|other| other != entry);
    }

    pub fn consider_warm_up(&mut self, inputs: &Batch) -> Result<()> {
        if let (Source::Alone, Some(executor)) = (self.source, &mut self.executor.started) {
            executor.consider_warm_up(inputs)?;
        }
        Ok(())
    }

    /// Checks some inputs of a batch that the main executor has run, and returns how long that took.
    pub fn sample(
        &mut self,
        batch: &Batch,
        outcome: &Outcome,
        is_exploit: bool,
        suspects: &mut Suspects,
        shared: &Shared,
    ) -> Result<Duration> {
        // No margin leads to a race.
        let (elapsed, is_exploit) = (shared.elapsed(), is_exploit && !self.needs_threads());
        let has_time = self.sanitize != Sanitize::Auto || self.spent_on_samples < elapsed / SAMPLE_SHARE;
        if !(has_time || is_exploit) {
            return Ok(Duration::ZERO);
        }
        let started = Instant::now();
        let picks = match self.picker.as_mut().filter(|_| !is_exploit) {
            Some(picker) => picker.pick(batch, outcome),
            None => {
                (0..outcome.runs.len()).filter(|&index| outcome.runs[index].status == Status::Clean).collect()
            }
        };
        let is_bounded = self.sanitize == Sanitize::Auto && !is_exploit;
        for picks in picks.chunks(self.stride()) {
            if is_bounded && self.spent_on_samples + started.elapsed() > shared.elapsed() / SAMPLE_SHARE {
                // Inputs like these are picked again when there is time.
                if let Some(picker) = &mut self.picker {
                    picks.iter().for_each(|&index| picker.forget(outcome.runs[index].path, batch.get(index)));
                }
                continue;
            }
            let checked =
                self.run(&picks.iter().map(|&index| batch.get(index)).collect(), suspects, shared)?;
            if let Some(picker) = self.picker.as_mut().filter(|_| !is_exploit) {
                let suspected = checked.suspects.iter().filter_map(|suspect| picks.get(suspect.index));
                suspected.for_each(|&index| picker.note_suspect(index));
            }
        }
        self.spent_on_samples += started.elapsed();
        Ok(started.elapsed())
    }

    /// Runs the entries that wait. Those that a stop cuts off go on waiting.
    pub fn flush(&mut self, suspects: &mut Suspects, shared: &Shared) -> Result<()> {
        self.run_oldest(usize::MAX, suspects, shared)
    }

    /// The same for some of them. If more wait, they are due at once.
    pub fn flush_slice(&mut self, suspects: &mut Suspects, shared: &Shared) -> Result<()> {
        self.run_oldest(SLICE, suspects, shared)
    }

    fn run_oldest(&mut self, most: usize, suspects: &mut Suspects, shared: &Shared) -> Result<()> {
        let (started, mut left) = (Instant::now(), most.min(self.waiting.len()));
        while left > 0 {
            let entries: Batch = self.waiting.iter().take(left.min(self.stride())).collect();
            let done = self.run(&entries, suspects, shared)?.runs.len();
            self.waiting.drain(..if self.broken { self.waiting.len() } else { done });
            left = if done < entries.len() { 0 } else { left - done };
        }
        if self.waiting.is_empty() {
            let wait = (started.elapsed() * WAIT_OVER_COST).clamp(SHORTEST_WAIT, LONGEST_WAIT);
            self.due = shared.elapsed() + wait;
        }
        Ok(())
    }

    /// How many inputs go in one batch. Each of TSan's takes a process, and may take a whole time-out.
    fn stride(&self) -> usize {
        if self.needs_threads() { 1 } else { usize::MAX }
    }

    fn note_thread_run(&mut self, outcome: &Outcome, took: Duration, shared: &Shared) {
        if !outcome.suspects.iter().any(|suspect| suspect.kind.is_slow()) {
            self.longest_run = self.longest_run.max(took);
            return;
        }
        self.hangs += 1;
        if self.hangs == MOST_HANGS {
            let patience = (PATIENCE * self.longest_run).max(LEAST_PATIENCE).min(took);
            self.executor.restart_with_timeout(patience);
            shared.note(format!(
                "some inputs never end under TSan, though they do without it; TSan now checks only the first \
                 {patience:.1?} of a run"
            ));
        }
    }

    fn run(&mut self, batch: &Batch, suspects: &mut Suspects, shared: &Shared) -> Result<Outcome> {
        if batch.is_empty() {
            return Ok(Outcome::default());
        }
        let executor = match self.executor.get() {
            Ok(executor) => executor,
            Err(error) => {
                shared.note(format!(
                    "new inputs are not cross-checked: the stock variant does not start: {error:#}"
                ));
                self.broken = true;
                return Ok(Outcome::default());
            }
        };
        let started = Instant::now();
        let outcome = executor.run(batch, Want::Digest)?;
        suspects.admit(self.source, executor, batch, &outcome.suspects);
        if self.source == Source::Stock {
            executor.restart();
        } else if self.needs_threads() {
            self.note_thread_run(&outcome, started.elapsed(), shared);
        }
        Ok(outcome)
    }
}
