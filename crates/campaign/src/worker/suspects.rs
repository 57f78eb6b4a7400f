//! Thins suspects by site, and has the rest confirmed when their turn comes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_exec::{Batch, Executor, Suspect};
use asiago_store::{Bug, Case, Kind, Sanitizer};
use asiago_triage::{Conclusion, Doubt};

use super::background::Chore;
use super::backlog::{Backlog, Lane};
use crate::findings::{Judge, Judgement, MOST_WAYS, Shown};
use crate::settings::Ending;
use crate::setup::Sighted;
use crate::shared::Shared;

/// A site that has not confirmed is tried again at its 2nd, 3rd, 4th, 8th, 16th... suspect, up to this one.
const LAST_TRY: u64 = 1024;
/// How many sites on the line of one finding are looked at for other ways to it. Many differ only further out.
const MOST_SITES: usize = 4 * MOST_WAYS;
/// An input is unusually long from this many bytes, and this many times the mean length.
const LONG: u64 = 1 << 14;
const LONG_OVER_MEAN: u64 = 16;
/// How long suspects that waited for their turn are still confirmed once the search is over.
const GRACE: Duration = Duration::from_secs(10);

/// Which variant saw a suspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Main,
    /// A sanitizer that shares no process, with a reset between inputs.
    Alone,
    /// One that runs inputs in a row on clang's runtime.
    StockAlone(Sanitizer),
    /// The cross-check.
    Stock,
}

#[derive(Default)]
struct SiteRecord {
    suspects: u64,
    /// Its bug is a finding, or the user has silenced it.
    settled: bool,
    /// The id of the unconfirmed finding that it gave.
    unconfirmed: Option<String>,
}

struct Candidate {
    source: Source,
    sighted: Sighted,
}

pub(super) struct Suspects {
    sites: HashMap<(Source, u64), SiteRecord>,
    /// By the id of a finding.
    sites_of_findings: HashMap<String, usize>,
    backlog: Backlog<Candidate>,
    muted_leak: Option<Suspect>,
    /// Takes the slow ones, unless these are its own.
    background: Option<Sender<Chore>>,
    /// Of the inputs so far. `None` before the first has run.
    pub mean_length: Option<u64>,
}

impl Suspects {
    pub fn new(timeout: Duration, background: Option<Sender<Chore>>) -> Self {
        Self {
            sites: HashMap::new(),
            sites_of_findings: HashMap::new(),
            backlog: Backlog::new(timeout),
            muted_leak: None,
            background,
            mean_length: None,
        }
    }

    /// Queues the suspects of a batch that are worth a look, and mutes the sites that no longer are.
    pub fn admit(&mut self, source: Source, executor: &mut Executor, batch: &Batch, suspects: &[Suspect]) {
        suspects
            .iter()
            .for_each(|suspect| self.admit_one(source, executor, batch.get(suspect.index), suspect));
    }

    pub fn admit_one(&mut self, source: Source, executor: &mut Executor, input: &[u8], suspect: &Suspect) {
        // Other variants are slower and larger, and the limits are not meant for them. TySan's runtime handles
        // no signal, and the main executor has run the same input.
        if (source != Source::Main && suspect.kind.is_limit())
            || matches!(source, Source::StockAlone(own) if suspect.sanitizer != own)
        {
            return;
        }
        let site = self.sites.entry((source, suspect.site)).or_default();
        if !suspect.kind.is_slow() && (site.settled || site.suspects >= LAST_TRY) {
            executor.mute(suspect.site);
            if !site.settled && suspect.kind == Kind::Leak {
                self.muted_leak =
                    Some(Suspect { stack: Vec::new(), earlier: Default::default(), ..suspect.clone() });
            }
        } else {
            let (input, executable) = (input.to_vec(), executor.executable().into());
            self.queue(source, Sighted { input, suspect: suspect.clone(), executable });
        }
    }

    pub fn queue(&mut self, source: Source, sighted: Sighted) {
        if let Some(background) = self.background.as_ref().filter(|_| sighted.suspect.kind.is_slow()) {
            // If that thread has failed, its error ends the campaign.
            let _ = background.send(Chore::Slow(sighted, self.mean_length));
        } else if let Some(lane) = self.lane(source, sighted.input.len() as u64, &sighted.suspect) {
            self.backlog.push(lane, Candidate { source, sighted });
        }
    }

    /// Counts a suspect, and says where it waits if it is worth a look.
    fn lane(&mut self, source: Source, len: u64, suspect: &Suspect) -> Option<Lane> {
        let site = self.sites.entry((source, suspect.site)).or_default();
        let is_slow = suspect.kind.is_slow();
        let is_long = self.mean_length.is_some_and(|mean| len >= LONG.max(LONG_OVER_MEAN * mean));
        // A long one does not use up the turn of the site's first slow run.
        let is_long_slow = is_long && suspect.kind == Kind::Slow;
        site.suspects += u64::from(!is_long_slow);
        Some(match site.suspects {
            _ if is_slow && site.settled => Lane::KnownLoop,
            _ if is_long_slow => Lane::LongSlow,
            1 if is_slow => Lane::FirstSlow,
            _ if is_slow => Lane::Slow,
            1 if suspect.kind == Kind::Leak || matches!(source, Source::StockAlone(_)) => Lane::Leak,
            1 => Lane::First,
            count if count == 3 || count.is_power_of_two() => Lane::Retry,
            _ => return None,
        })
    }

    /// A leak site that is muted may be a wrapper of `malloc`, behind which new code has new leaks. So once
    /// there is such a site, stock LSan looks at new corpus entries as time allows.
    pub fn offer_entry(&mut self, entry: &[u8]) {
        if let Some(leak) = &self.muted_leak {
            let sighted =
                Sighted { input: entry.to_vec(), suspect: leak.clone(), executable: PathBuf::new() };
            self.backlog.push(Lane::Entry, Candidate { source: Source::Stock, sighted });
        }
    }

    /// Sees to one candidate whose turn has come. Returns whether there was one.
    pub fn confirm_next(&mut self, judge: &mut Judge, shared: &Shared) -> Result<bool> {
        let Some((lane, candidate)) = self.backlog.pop_due(shared.elapsed(), shared.has_time_beside()) else {
            return Ok(false);
        };
        let (started, was_slow) = (Instant::now(), candidate.sighted.suspect.kind.is_slow());
        if !self.confirm(lane, candidate, judge, shared)? || lane == Lane::Leak {
            // Once a hang is known, slow runs are mostly that hang again, and get half the share.
            let is_stale = was_slow && shared.registry().open().any(|known| known.bug.kind == Kind::Timeout);
            self.backlog.charge(lane, started.elapsed() * if is_stale { 2 } else { 1 });
        }
        Ok(true)
    }

    /// Sees to those that may be new bugs, due or not. The first at a site is never dropped for lack of time.
    pub fn confirm_the_rest(&mut self, ending: Ending, judge: &mut Judge, shared: &Shared) -> Result<()> {
        let lanes: &[Lane] = match ending {
            Ending::Runs => {
                &[Lane::First, Lane::Leak, Lane::Way, Lane::Retry, Lane::FirstSlow, Lane::LongSlow]
            }
            Ending::Time => &[Lane::First, Lane::Leak, Lane::Way, Lane::Retry],
            Ending::Interrupt => &[Lane::First, Lane::Leak],
            Ending::Finding => &[],
        };
        let deadline = Instant::now() + GRACE;
        loop {
            let lanes = if Instant::now() < deadline { lanes } else { &lanes[..lanes.len().min(1)] };
            let Some((lane, candidate)) = self.backlog.pop_from(lanes) else { return Ok(()) };
            self.confirm(lane, candidate, judge, shared)?;
        }
    }

    /// Returns whether it gave a new finding.
    fn confirm(
        &mut self,
        lane: Lane,
        candidate: Candidate,
        judge: &mut Judge,
        shared: &Shared,
    ) -> Result<bool> {
        let key = (candidate.source, candidate.sighted.suspect.site);
        let SiteRecord { suspects, settled, .. } = *self.sites.entry(key).or_default();
        let is_slow = candidate.sighted.suspect.kind.is_slow();
        if settled && lane != Lane::KnownLoop {
            if is_slow {
                self.backlog.push(Lane::KnownLoop, candidate);
            }
            return Ok(false);
        }
        let presumed = judge.presume(&candidate.sighted)?;
        if !is_slow && lane != Lane::Way && is_known(&presumed, shared) {
            let sites = self.sites_of_findings.entry(presumed.id).or_default();
            *sites += 1;
            match *sites <= MOST_SITES && presumed.cycle.is_empty() && !presumed.kind.is_limit() {
                true => self.backlog.push(Lane::Way, candidate),
                false => self.sites.entry(key).or_default().settled = true,
            }
            return Ok(false);
        }
        let Some(Judgement { conclusion, shown, behind, .. }) =
            judge.confirm(&candidate.sighted, suspects > 1)?
        else {
            self.backlog.push(lane, candidate);
            return Ok(false);
        };
        behind.into_iter().for_each(|sighted| self.queue(Source::Main, sighted));
        let is_news = shared.record(shown)?;
        let (site, Candidate { source, sighted }) = (self.sites.entry(key).or_default(), candidate);
        let doubt = match &conclusion {
            Conclusion::Shown | Conclusion::Unjudged(Doubt::Suppressed | Doubt::CheckOff) => {
                site.settled = !may_share_site(&sighted.suspect) || lane == Lane::Way;
                site.unconfirmed.take().map_or(Ok(()), |id| shared.registry().withdraw(&id))?;
                return Ok(is_news);
            }
            Conclusion::Unjudged(Doubt::OtherBug | Doubt::HeldUp) => return Ok(is_news),
            Conclusion::Unjudged(doubt @ (Doubt::Denied(_) | Doubt::DidNotRun(_))) => Some(doubt),
            // A slow run that comes to its end is nothing to report.
            Conclusion::NotShown if is_slow => return Ok(is_news),
            Conclusion::NotShown if judge.triage()?.may_mistake(sighted.suspect.sanitizer) => {
                return Ok(is_news);
            }
            Conclusion::NotShown => None,
        };
        // A stock variant that runs inputs in a row blames some for what others did.
        if [Source::Main, Source::Alone, Source::StockAlone(Sanitizer::Thread)].contains(&source)
            && sighted.suspect.kind != Kind::Slow
        {
            let report = judge.triage()?.unconfirmed(presumed, doubt);
            let id = report.bug.id.clone();
            if shared.record_unconfirmed(Shown::new(report, &Case::of(&sighted.input)), doubt)? {
                site.unconfirmed = Some(id);
            }
        }
        Ok(is_news)
    }
}

/// Whether a finding has its line, and this build has been seen to show that.
fn is_known(presumed: &Bug, shared: &Shared) -> bool {
    let registry = shared.registry();
    let mut judged = registry.open().filter(|known| known.unjudged.is_none());
    !presumed.frames.is_empty() && judged.any(|known| known.bug.key() == presumed.id)
}

/// A leak's site is the caller of `malloc`, which may be a wrapper, and a process that just died has none.
fn may_share_site(suspect: &Suspect) -> bool {
    suspect.kind == Kind::Leak || (suspect.fatal && suspect.stack.is_empty() && !suspect.kind.is_slow())
}
