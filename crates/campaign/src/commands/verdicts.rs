//! Which of the things that a replay has seen make it fail.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use asiago_store::{Bug, Case, Finding, Folder, Frame, Kind, Policy, Sanitizer, State};
use asiago_triage::{Conclusion, Doubt, explains, may_be_one_race, same_bug, same_line};
use serde::Serialize;

use crate::event::{Event, Events};
use crate::findings::{Judge, recheck};
use crate::setup::{Launcher, Sighted};

/// What this build makes of a stored finding.
#[derive(Clone, Debug, Serialize)]
pub struct ReplayedFinding {
    pub id: String,
    pub kind: Kind,
    pub frame: Option<Frame>,
    pub state: State,
    /// Whether it sets the exit code.
    pub fails: bool,
    /// Why this build could not tell whether it is fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unjudged: Option<String>,
}

/// What a suspect comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// A campaign would not take it for a bug.
    NoBug,
    Tolerated,
    Fails,
}

pub(super) struct Verdicts<'a> {
    policy: &'a Policy,
    judge: Judge,
    pub findings: Vec<ReplayedFinding>,
    /// The bugs of the findings that are still open, under their stored ids.
    open: Vec<Bug>,
    known: HashMap<(String, u64), Verdict>,
}

/// The confirmed findings of the output folders among these paths.
pub(super) fn stored_findings(paths: &[PathBuf]) -> Result<Vec<Finding>> {
    let mut stored = Vec::new();
    for path in paths.iter().filter(|path| Folder::is_ours(path)) {
        stored.extend(Folder::open(path)?.findings()?.0.into_iter().filter(|finding| finding.confirmed));
    }
    Ok(stored)
}

impl<'a> Verdicts<'a> {
    pub fn new(
        launcher: &Launcher,
        stored: Vec<Finding>,
        policy: &'a Policy,
        events: &mut Events,
    ) -> Result<Self> {
        launcher
            .program
            .derive(&launcher.stock_variants(), &mut |progress| events(Event::Deriving(progress)))?;
        let mut judge = Judge::start(launcher)?;
        let (mut findings, mut open) = (Vec::new(), Vec::new());
        for ((fate, _), mut finding) in
            recheck(launcher, &mut judge, &stored, events)?.fates.into_iter().zip(stored)
        {
            fate.apply(&mut finding);
            open.extend((finding.state == State::Open).then(|| finding.bug.clone()));
            let fails = policy.fails(&finding);
            let Finding { bug: Bug { id, kind, frames, .. }, state, unjudged, .. } = finding;
            findings.push(ReplayedFinding {
                id,
                kind,
                frame: frames.into_iter().next(),
                state,
                fails,
                unjudged,
            });
        }
        Ok(Self { policy, judge, findings, open, known: HashMap::new() })
    }

    /// The gravest bug of a sequence that fails.
    pub fn of_sequence(&mut self, case: &Case) -> Result<Option<Bug>> {
        let bugs = self.judge.examine_with_all(case)?.into_iter().map(|report| self.stored(report.bug));
        Ok(bugs.filter(|bug| self.policy.fails_bug(bug)).max_by_key(Bug::severity))
    }

    fn stored(&self, bug: Bug) -> Bug {
        let open = self.open.iter().find(|open| same_bug(open, &bug));
        open.map_or(bug.clone(), |open| Bug { id: open.id.clone(), alias: open.alias.clone(), ..bug })
    }

    /// A suspect is judged as the finding that it would become.
    pub fn of(&mut self, sighted: &Sighted) -> Result<Verdict> {
        let (suspect, presumed) = (&sighted.suspect, self.judge.presume(sighted)?);
        // With no stack to go by, two suspects may be two bugs, and so may two leaks from one wrapper of `malloc`.
        let key = (presumed.id.clone(), suspect.site);
        let is_telling = |verdict| verdict == Verdict::Fails || suspect.kind != Kind::Leak;
        if let Some(&verdict) =
            self.known.get(&key).filter(|&&known| !presumed.frames.is_empty() && is_telling(known))
        {
            return Ok(verdict);
        }
        let judgement = self.judge.confirm(sighted, false)?.context("stopped while confirming")?;
        let confirmed: Vec<_> =
            judgement.shown.into_iter().map(|shown| self.stored(shown.report.bug)).collect();
        let is_it = |bug: &&Bug| match () {
            () if presumed.frames.is_empty() || [Kind::Timeout, Kind::Leak].contains(&suspect.kind) => {
                bug.kind == suspect.kind
            }
            () if suspect.kind == Kind::DataRace => may_be_one_race(bug, &presumed),
            () if suspect.fatal => same_line(bug, &presumed) && !bug.is_survivable(),
            () => same_bug(bug, &presumed),
        };
        let mut bugs: Vec<_> = confirmed.iter().filter(is_it).cloned().collect();
        let is_shown = !bugs.is_empty();
        bugs.extend((!is_shown).then(|| self.stored(presumed.clone())));
        let is_excused = |bug: &Bug| {
            let mut gravers = confirmed.iter().chain(&self.open).filter(|graver| explains(graver, bug));
            !self.policy.fails_bug(bug) || gravers.any(|graver| self.policy.accepts(graver))
        };
        let verdict = match judgement.conclusion {
            Conclusion::Unjudged(Doubt::Suppressed | Doubt::CheckOff | Doubt::Denied(_) | Doubt::HeldUp)
                if !is_shown =>
            {
                Verdict::NoBug
            }
            // Of these our runtime knows less than the stock sanitizer.
            Conclusion::NotShown if suspect.kind == Kind::Leak || suspect.sanitizer == Sanitizer::Memory => {
                Verdict::NoBug
            }
            _ if bugs.iter().all(is_excused) => Verdict::Tolerated,
            _ => Verdict::Fails,
        };
        self.known.insert(key, verdict);
        Ok(verdict)
    }
}
