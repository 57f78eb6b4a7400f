//! Thins suspects by site, and takes the rest to triage.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;
use asiago_exec::{Batch, Config, Executor, Suspect, Want};
use asiago_triage::{Conclusion, Suspicion, Triage, kind};

use crate::backlog::{Backlog, Lane};
use crate::ledger::Ledger;

/// The executor's kind for a run over the work limit.
pub(crate) const SLOW: &str = "slow";
/// A site that has not confirmed is tried again at its 2nd, 3rd, 4th, 8th, 16th... suspect, up to this one.
const LAST_TRY: u64 = 1024;
/// An input is unusually long from this many bytes, and this many times the mean length.
const LONG: u64 = 1 << 14;
const LONG_OVER_MEAN: u64 = 16;

/// Which executor saw a suspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Main,
    Memory,
    Type,
    Net,
}

#[derive(Default)]
struct Site {
    suspects: u64,
    /// Its bug is a finding, or the user has silenced it.
    settled: bool,
    /// The id of the unconfirmed finding that it gave.
    unconfirmed: Option<String>,
}

struct Candidate {
    source: Source,
    input: Vec<u8>,
    suspect: Suspect,
    executable: PathBuf,
}

impl Candidate {
    fn suspicion(&self, repeated: bool) -> Suspicion<'_> {
        let Suspect { sanitizer, kind, stack, .. } = &self.suspect;
        Suspicion { input: &self.input, sanitizer, kind, executable: &self.executable, stack, repeated }
    }
}

pub(crate) struct Suspects {
    triage: Triage,
    /// Runs inputs again with no work limit. When it does depends on the clock, so it is not the search's
    /// executor, whose state would then depend on the clock too.
    examiner: Option<Executor>,
    config: Config,
    sites: HashMap<(Source, u64), Site>,
    backlog: Backlog<Candidate>,
    muted_leak: Option<Suspect>,
    /// Of the inputs so far. `None` before the first has run.
    pub mean_length: Option<u64>,
}

impl Suspects {
    /// `config` is for an executor like the main one.
    pub fn new(triage: Triage, config: Config) -> Self {
        Self {
            triage,
            examiner: None,
            muted_leak: None,
            mean_length: None,
            sites: HashMap::new(),
            backlog: Backlog::new(config.timeout),
            config,
        }
    }

    /// Queues the suspects of a batch that are worth a look, and mutes the sites that no longer are.
    pub fn admit(&mut self, source: Source, executor: &mut Executor, batch: &Batch, suspects: &[Suspect]) {
        for suspect in suspects {
            let is_limit = suspect.kind == SLOW || kind::needs_executor(&suspect.kind);
            if is_limit && source != Source::Main {
                // Other variants are slower and larger, and the limits are not meant for them.
                continue;
            }
            if source == Source::Type && suspect.sanitizer != "type" {
                // TySan's runtime handles no signal, and the main executor has run the same input.
                continue;
            }
            let site = self.sites.entry((source, suspect.site)).or_default();
            let (len, is_slow) = (batch.get(suspect.index).len() as u64, is_slow(suspect));
            let is_long = self.mean_length.is_some_and(|mean| len >= LONG.max(LONG_OVER_MEAN * mean));
            // A long one does not use up the turn of the site's first slow run.
            let is_long_slow = is_long && suspect.kind == SLOW;
            site.suspects += u64::from(!is_long_slow);
            let count = site.suspects;
            if !is_slow && (site.settled || count > LAST_TRY) {
                executor.mute(suspect.site);
                if !site.settled && suspect.kind == kind::LEAK {
                    self.muted_leak = Some(suspect.clone());
                }
                continue;
            }
            if !is_slow && count > 3 && !count.is_power_of_two() {
                continue;
            }
            let candidate = Candidate {
                source,
                input: batch.get(suspect.index).to_vec(),
                suspect: suspect.clone(),
                executable: executor.executable().to_owned(),
            };
            let lane = match count {
                _ if is_slow && site.settled => Lane::KnownLoop,
                _ if is_long_slow => Lane::LongSlow,
                1 if is_slow => Lane::FirstSlow,
                _ if is_slow => Lane::Slow,
                1 if suspect.kind == kind::LEAK || source == Source::Type => Lane::Leak,
                1 => Lane::First,
                _ => Lane::Retry,
            };
            self.backlog.push(lane, candidate);
        }
    }

    /// A leak site that is muted may be a wrapper of `malloc`, behind which new code has new leaks. So once
    /// there is such a site, stock LSan looks at new corpus entries as time allows.
    pub fn offer_entry(&mut self, entry: &[u8]) {
        if let Some(leak) = &self.muted_leak {
            let suspect = Suspect { stack: Vec::new(), ..leak.clone() };
            let candidate =
                Candidate { source: Source::Net, input: entry.to_vec(), suspect, executable: PathBuf::new() };
            self.backlog.push(Lane::Entry, candidate);
        }
    }

    /// Examines one candidate whose turn has come. Returns whether there was one.
    pub fn examine_next(&mut self, ledger: &mut Ledger) -> Result<bool> {
        // While the flag is set the examiner runs nothing.
        if self.backlog.is_empty() || self.config.stop.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let Some((lane, candidate)) = self.backlog.pop_due(ledger.elapsed()) else { return Ok(false) };
        let (started, findings) = (Instant::now(), ledger.newly_confirmed);
        let was_slow = is_slow(&candidate.suspect);
        self.examine(lane, candidate, ledger)?;
        ledger.spent.confirming += started.elapsed();
        if lane == Lane::Leak || ledger.newly_confirmed == findings {
            // Once a hang is known, slow runs are mostly that hang again, and get half the share.
            let is_stale = was_slow && ledger.confirmed().any(|bug| bug.kind == kind::TIMEOUT);
            self.backlog.charge(lane, started.elapsed() * if is_stale { 2 } else { 1 });
        }
        Ok(true)
    }

    /// Examines one candidate of these lanes, due or not. Returns whether there was one.
    pub fn drain_next(&mut self, lanes: &[Lane], ledger: &mut Ledger) -> Result<bool> {
        let Some((lane, candidate)) = self.backlog.pop_from(lanes) else { return Ok(false) };
        self.examine(lane, candidate, ledger)?;
        Ok(true)
    }

    fn examine(&mut self, lane: Lane, candidate: Candidate, ledger: &mut Ledger) -> Result<()> {
        if is_slow(&candidate.suspect) {
            if lane != Lane::KnownLoop && self.site(&candidate).settled {
                self.backlog.push(Lane::KnownLoop, candidate);
                return Ok(());
            }
            return self.examine_slow(candidate, ledger);
        }
        if self.site(&candidate).settled {
            return Ok(());
        }
        let presumed = self.triage.presume(&candidate.suspicion(false))?;
        if !presumed.frames.is_empty() && ledger.confirmed().any(|bug| bug.key() == presumed.id) {
            self.site(&candidate).settled = true;
            return Ok(());
        }
        let mut repeated = false;
        if kind::needs_executor(&candidate.suspect.kind) {
            let mut examiner = self.take_examiner()?;
            let outcome = examiner.run_cold(&candidate.input, Want::Digest)?;
            self.examiner = Some(examiner);
            if outcome.runs.is_empty() {
                self.backlog.push(lane, candidate);
                return Ok(());
            }
            repeated = outcome.suspects.iter().any(|again| again.kind == candidate.suspect.kind);
        }
        self.confirm(&candidate, repeated, ledger)
    }

    /// Only a run without the work limit tells a hang from a slow input, or shows the bug behind the slow
    /// part.
    fn examine_slow(&mut self, mut candidate: Candidate, ledger: &mut Ledger) -> Result<()> {
        let mut examiner = self.take_examiner()?;
        let before = examiner.usage().cpu;
        let outcome = examiner.run_cold(&candidate.input, Want::Digest)?;
        let was_busy = examiner.usage().cpu.saturating_sub(before) >= self.config.timeout.mul_f32(0.8);
        candidate.executable = examiner.executable().to_owned();

        let (hangs, others): (Vec<_>, Vec<_>) = outcome.suspects.into_iter().partition(is_slow);
        self.admit(Source::Main, &mut examiner, &Batch::of(&candidate.input), &others);
        self.examiner = Some(examiner);
        let Some(hang) = hangs.into_iter().next() else { return Ok(()) };
        // The verdict is kept with the site that the search will meet again.
        candidate.suspect = Suspect { site: candidate.suspect.site, ..hang };
        self.confirm(&candidate, was_busy, ledger)
    }

    fn take_examiner(&mut self) -> Result<Executor> {
        self.examiner.take().map_or_else(|| Executor::start(self.config.clone()), Ok)
    }

    fn confirm(&mut self, candidate: &Candidate, repeated: bool, ledger: &mut Ledger) -> Result<()> {
        let verdict = self.triage.confirm(&candidate.suspicion(repeated))?;
        ledger.record_all(verdict.confirmed, &candidate.input)?;
        let site = self.site(candidate);
        match verdict.conclusion {
            Conclusion::Confirmed | Conclusion::Silenced => {
                site.settled = !may_share_site(&candidate.suspect);
                site.unconfirmed.take().map_or(Ok(()), |id| ledger.withdraw(&id))?;
            }
            // The net and TySan run inputs in a row, which is not how the campaign was asked to run them.
            Conclusion::Unconfirmed(report) if ![Source::Net, Source::Type].contains(&candidate.source) => {
                let id = report.bug.id.clone();
                if ledger.record(*report, &candidate.input)? {
                    site.unconfirmed = Some(id);
                }
            }
            Conclusion::Unconfirmed(_) | Conclusion::Undecided => {}
        }
        Ok(())
    }

    fn site(&mut self, candidate: &Candidate) -> &mut Site {
        self.sites.entry((candidate.source, candidate.suspect.site)).or_default()
    }
}

fn is_slow(suspect: &Suspect) -> bool {
    suspect.kind == SLOW || suspect.kind == kind::TIMEOUT
}

/// A leak's site is the caller of `malloc`, which may be a wrapper, and a process that just died has none.
fn may_share_site(suspect: &Suspect) -> bool {
    suspect.kind == kind::LEAK || (suspect.fatal && suspect.stack.is_empty() && !is_slow(suspect))
}
