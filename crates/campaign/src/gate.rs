//! Which of the things that a replay has seen make it fail.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use asiago_exec::Suspect;
use asiago_store::{Bug, Finding, Folder, Frame, Policy, State};
use asiago_triage::{Conclusion, Suspicion, explains, kind, same_bug, same_line};
use serde::Serialize;

use crate::lab::Lab;
use crate::launch::Launcher;
use crate::recheck::{can_recheck, recheck};
use crate::{Event, Events};

/// What this build makes of a stored finding.
#[derive(Clone, Debug, Serialize)]
pub struct ReplayedFinding {
    pub id: String,
    pub kind: String,
    pub frame: Option<Frame>,
    pub state: State,
    /// Whether it sets the exit code.
    pub fails: bool,
}

pub(crate) struct Gate<'a> {
    policy: &'a Policy,
    lab: Lab,
    pub findings: Vec<ReplayedFinding>,
    /// The bugs of the findings that are still open, under their stored ids.
    open: Vec<Bug>,
    verdicts: HashMap<String, bool>,
}

impl<'a> Gate<'a> {
    /// `None` if there is nothing to decide: no output folder with findings, and every bug fails.
    pub fn new(
        launcher: &Launcher,
        paths: &[PathBuf],
        policy: &'a Policy,
        events: &mut Events,
    ) -> Result<Option<Self>> {
        let mut stored = Vec::new();
        for path in paths.iter().filter(|path| Folder::is_ours(path)) {
            stored.extend(Folder::open(path)?.findings()?.0);
        }
        let sanitizers = launcher.sanitizer_names();
        stored.retain(|finding| can_recheck(finding, &sanitizers));
        if stored.is_empty() && policy.fails_everything() {
            return Ok(None);
        }
        launcher
            .program
            .derive(&launcher.stock_variants(), &mut |progress| events(Event::Deriving(progress)))?;
        let mut lab = Lab::start(launcher)?;
        let (mut findings, mut open) = (Vec::new(), Vec::new());
        for (shown, mut finding) in recheck(&mut lab, &stored)?.findings.into_iter().zip(stored) {
            finding.state = if shown.is_some() { State::Open } else { State::Fixed };
            if let Some((report, _)) = shown {
                finding.bug = Bug { id: finding.bug.id, alias: Some(report.bug.id.clone()), ..report.bug };
                open.push(finding.bug.clone());
            }
            let fails = policy.fails(&finding);
            let Finding { bug: Bug { id, kind, frames, .. }, state, .. } = finding;
            findings.push(ReplayedFinding { id, kind, frame: frames.into_iter().next(), state, fails });
        }
        Ok(Some(Self { policy, lab, findings, open, verdicts: HashMap::new() }))
    }

    /// A suspect is judged as the finding that it would become.
    pub fn fails(&mut self, suspect: &Suspect, input: &[u8], executable: &Path) -> Result<bool> {
        if self.policy.fails_everything() {
            return Ok(true);
        }
        let Suspect { sanitizer, kind, stack, .. } = suspect;
        let suspicion = Suspicion { input, sanitizer, kind, executable, stack, repeated: true };
        let presumed = self.lab.triage()?.presume(&suspicion)?;
        // With no stack to go by, two suspects may be two bugs.
        if let Some(&fails) = self.verdicts.get(&presumed.id).filter(|_| !presumed.frames.is_empty()) {
            return Ok(fails);
        }
        let verdict = self.lab.triage()?.confirm(&suspicion)?;
        let stored = |bug: Bug| self.open.iter().find(|open| same_bug(open, &bug)).cloned().unwrap_or(bug);
        let confirmed: Vec<_> = verdict.confirmed.into_iter().map(|report| stored(report.bug)).collect();
        let is_it = |bug: &&Bug| match () {
            () if presumed.frames.is_empty() || kind == kind::TIMEOUT => bug.kind == *kind,
            () if suspect.fatal => {
                same_line(bug, &presumed) && !kind::is_survivable(&bug.sanitizer, &bug.kind)
            }
            () => same_bug(bug, &presumed),
        };
        let mut bugs: Vec<_> = confirmed.iter().filter(is_it).cloned().collect();
        if bugs.is_empty() {
            bugs.push(stored(presumed.clone()));
        }
        let is_excused = |bug: &Bug| {
            let mut gravers = confirmed.iter().chain(&self.open).filter(|graver| explains(graver, bug));
            !self.policy.fails_bug(bug) || gravers.any(|graver| self.policy.accepts(graver))
        };
        let fails = !matches!(verdict.conclusion, Conclusion::Silenced) && !bugs.iter().all(is_excused);
        self.verdicts.insert(presumed.id, fails);
        Ok(fails)
    }
}
