//! The findings of a campaign, in memory and in the output folder alike.

use std::fs;

use anyhow::{Context, Result};
use asiago_store::{Bug, Case, Finding, ID_DIGITS, Sighting, State, Store, Way, sha1};
use asiago_triage::{Doubt, Report, explains, same_bug};

use super::judge::Shown;
use super::recheck::Fate;
use super::stamp::Stamp;
use crate::disk;

/// A helper with hundreds of callers would otherwise fill the folder. A graver way is taken all the same.
pub(crate) const MOST_WAYS: usize = 16;

/// Campaign time and runs.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub seconds: f64,
    pub runs: u64,
}

pub(crate) struct Registry {
    store: Store,
    findings: Vec<Finding>,
    pub stamp: Stamp,
    /// How many findings have come to set the exit code in this call.
    pub newly_failing: usize,
    /// The ids of this call's unconfirmed findings that no witness was able to judge.
    unjudged: Vec<String>,
}

impl Registry {
    pub fn new(store: Store, findings: Vec<Finding>, stamp: Stamp) -> Self {
        Self { store, findings, stamp, newly_failing: 0, unjudged: Vec::new() }
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Those that are confirmed and not fixed.
    pub fn open(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| is_open(finding))
    }

    /// The suspects of this call that could be neither confirmed nor refuted, and would fail if they are bugs.
    pub fn unjudged(&self) -> impl Iterator<Item = &Finding> {
        let would_fail = |finding: &&Finding| !finding.confirmed && self.stamp.policy.fails_bug(&finding.bug);
        self.findings.iter().filter(would_fail).filter(|finding| self.unjudged.contains(&finding.bug.id))
    }

    /// Records the bugs of one run, with one that two sanitizers saw under its graver name at once. Returns the
    /// findings that are news.
    pub fn record_all(&mut self, shown: Vec<Shown>, now: Moment) -> Result<Vec<Finding>> {
        let bugs: Vec<_> = shown.iter().map(|shown| shown.report.bug.clone()).collect();
        let (lesser, own): (Vec<_>, Vec<_>) =
            shown.into_iter().partition(|shown| bugs.iter().any(|bug| explains(bug, &shown.report.bug)));
        own.into_iter().chain(lesser).filter_map(|shown| self.record(shown, None, now).transpose()).collect()
    }

    /// Stores a bug unless it is known as well or better. Returns the finding if it is new, confirmed at last,
    /// open again or graver than it was. `doubt` is why an unconfirmed one could not be judged.
    pub fn record(&mut self, shown: Shown, doubt: Option<&Doubt>, now: Moment) -> Result<Option<Finding>> {
        let input = shown.case.input.clone();
        self.place(shown, doubt, now).map_err(|error| disk::rescue(error, &input))
    }

    fn place(&mut self, shown: Shown, doubt: Option<&Doubt>, now: Moment) -> Result<Option<Finding>> {
        let bug = &shown.report.bug;
        let is_confirmed = bug.confirmed_by.is_some();
        let open = |is_it: &dyn Fn(&Bug) -> bool| {
            self.findings.iter().position(|known| is_open(known) && is_it(&known.bug))
        };
        if let Some(index) =
            open(&|known| same_bug(known, bug)).or_else(|| open(&|known| explains(known, bug)))
        {
            return if is_confirmed { self.join(index, shown) } else { Ok(None) };
        }
        let mut finding = match self.findings.iter().position(|known| same_bug(&known.bug, bug)) {
            Some(_) if !is_confirmed => return Ok(None),
            Some(index) => {
                let Finding { bug, ways, .. } = self.findings.remove(index);
                Finding { bug, ways, ..Finding::default() }
            }
            None => {
                Finding { bug: Bug { id: self.unused_id(&bug.id), ..Bug::default() }, ..Finding::default() }
            }
        };
        let is_lesser =
            |known: &mut Finding| is_confirmed && known.state == State::Open && explains(bug, &known.bug);
        let lesser: Vec<_> = self.findings.extract_if(.., is_lesser).collect();
        (finding.found_at_s, finding.found_at_exec) = (now.seconds, now.runs);
        finding.unjudged = doubt.map(Doubt::to_string);
        finding.also = lesser.iter().map(|known| Sighting::of(known.bug.clone())).collect();
        self.unjudged.extend(matches!(doubt, Some(Doubt::DidNotRun(_))).then(|| finding.bug.id.clone()));
        self.lead_with(&mut finding, &shown)?;
        for known in &lesser {
            let stored = stored(known)?;
            if known.confirmed && stored.case != shown.case {
                self.add_way(&mut finding, &stored)?;
            }
        }
        self.store.update_finding(&mut finding)?;
        lesser.iter().try_for_each(|known| self.store.remove_finding(&known.bug.id))?;
        self.newly_failing += usize::from(self.stamp.policy.fails(&finding));
        self.findings.push(finding.clone());
        Ok(Some(finding))
    }

    /// Adds another way to an open finding, or another sanitizer's view of it.
    fn join(&mut self, index: usize, shown: Shown) -> Result<Option<Finding>> {
        let (mut finding, bug) = (self.findings[index].clone(), &shown.report.bug);
        let is_same = same_bug(&finding.bug, bug);
        let is_graver = is_same && bug.severity() > finding.severity;
        // It has just been shown, whatever an earlier run could or could not tell.
        let takes_lead = is_graver || (is_same && (finding.suppressed || finding.unjudged.is_some()));
        let is_new_view = !is_same && !finding.ids().any(|id| id == bug.id);
        let is_new_way = is_same
            && finding.bug.way != bug.way
            && finding.ways.len() < MOST_WAYS
            && !finding.ways.iter().any(|way| way.bug.way == bug.way && way.state == State::Open);
        if !(takes_lead || is_new_view || is_new_way) {
            return Ok(None);
        }
        finding.also.extend(is_new_view.then(|| Sighting::of(bug.clone())));
        if (is_same && finding.bug.way != bug.way) || (is_new_view && stored(&finding)?.case != shown.case) {
            self.add_way(&mut finding, &shown)?;
        }
        if takes_lead {
            (finding.suppressed, finding.unjudged) = (false, None);
            self.lead_with(&mut finding, &shown)?;
        }
        let has_come_to_fail = self.replace(index, finding)?;
        Ok((is_graver || has_come_to_fail).then(|| self.findings[index].clone()))
    }

    /// Makes this the finding's own bug, case and report.
    fn lead_with(&self, finding: &mut Finding, Shown { report, case, frequency }: &Shown) -> Result<()> {
        finding.bug = renamed(report.bug.clone(), &finding.bug.id);
        finding.analysis.clone_from(frequency);
        self.stamp.apply(finding);
        self.store.save_finding(finding, case, &report.text)
    }

    /// The finding's own way is listed with the first other one.
    fn add_way(&self, finding: &mut Finding, shown: &Shown) -> Result<()> {
        let has_own = finding.ways.iter().any(|way| way.bug.way == finding.bug.way);
        let own = (!has_own).then(|| stored(finding)).transpose()?;
        for Shown { report, case, .. } in own.iter().chain([shown]) {
            let mut bug = report.bug.clone();
            // A finding from before there were ways has no name for its own.
            if bug.way.is_empty() {
                bug.way = sha1(&case.input)[..ID_DIGITS].into();
            }
            self.store.save_way(&finding.bug.id, &bug.way, case, &report.text)?;
            finding.ways.retain(|way| way.bug.way != bug.way);
            finding.ways.push(Way { bug, ..Way::default() });
        }
        self.store.update_finding(finding)
    }

    /// Returns whether it has come to set the exit code.
    fn replace(&mut self, index: usize, mut finding: Finding) -> Result<bool> {
        self.store.update_finding(&mut finding)?;
        let policy = &self.stamp.policy;
        let has_come_to_fail = policy.fails(&finding) && !policy.fails(&self.findings[index]);
        self.newly_failing += usize::from(has_come_to_fail);
        self.findings[index] = finding;
        Ok(has_come_to_fail)
    }

    /// After an edit, a new bug can have the id that an older finding got from its line.
    fn unused_id(&self, wanted: &str) -> String {
        let mut id = wanted.to_owned();
        while self.findings.iter().any(|known| known.bug.id == id) {
            id = sha1(id.as_bytes())[..ID_DIGITS].into();
        }
        id
    }

    /// Notes what this build makes of a stored finding and of each way to it, and returns the finding.
    pub fn restate(&mut self, id: &str, fate: Fate, ways: Vec<Fate>) -> Result<Finding> {
        let index =
            self.findings.iter().position(|known| known.bug.id == id).context("a finding has gone")?;
        let mut finding = self.findings[index].clone();
        for (way, fate) in finding.ways.iter_mut().zip(ways) {
            match fate {
                Fate::Open(shown) => {
                    self.store.save_way(id, &way.bug.way, &shown.case, &shown.report.text)?;
                    (way.bug, way.state) =
                        (Bug { way: way.bug.way.clone(), ..shown.report.bug }, State::Open);
                }
                Fate::Fixed => way.state = State::Fixed,
                Fate::Unjudged(_) => {}
            }
        }
        fate.apply(&mut finding);
        match fate {
            Fate::Open(shown) if stored(&finding)?.case == shown.case => {
                self.store.replace_report(id, &shown.report.text)?;
                self.stamp.apply(&mut finding);
            }
            Fate::Open(shown) => self.lead_with(&mut finding, &shown)?,
            Fate::Fixed => self.stamp.apply(&mut finding),
            // Its state is still that of the earlier build, so the next resume asks again.
            Fate::Unjudged(_) => {}
        }
        self.replace(index, finding)?;
        Ok(self.findings[index].clone())
    }

    /// Gives a finding a smaller last input, and the report on that.
    pub fn shrink(&mut self, id: &str, Report { bug, text }: Report, input: &[u8]) -> Result<()> {
        self.store.replace_input(id, input)?;
        self.store.replace_report(id, &text)?;
        self.change(id, |finding| finding.bug = renamed(bug, id))
    }

    pub fn change(&mut self, id: &str, change: impl FnOnce(&mut Finding)) -> Result<()> {
        let Some(finding) = self.findings.iter_mut().find(|known| known.bug.id == id) else { return Ok(()) };
        change(finding);
        self.store.update_finding(finding)
    }

    /// Marks the stored findings as accepted or not.
    pub fn apply_policy(&mut self) -> Result<()> {
        for finding in &mut self.findings {
            if finding.accepted != self.stamp.policy.accepts(&finding.bug) {
                finding.accepted = !finding.accepted;
                self.store.update_finding(finding)?;
            }
        }
        Ok(())
    }

    /// Drops an unconfirmed finding whose site has since been confirmed under another name.
    pub fn withdraw(&mut self, id: &str) -> Result<()> {
        if let Some(index) = self.findings.iter().position(|old| old.bug.key() == id && !old.confirmed) {
            self.store.remove_finding(&self.findings.remove(index).bug.id)?;
        }
        Ok(())
    }
}

impl Fate {
    /// Changes the finding in memory.
    pub fn apply(&self, finding: &mut Finding) {
        (finding.suppressed, finding.unjudged) = (false, None);
        match self {
            Self::Open(shown) => {
                finding.bug = renamed(shown.report.bug.clone(), &finding.bug.id);
                finding.state = State::Open;
            }
            Self::Fixed => (finding.state, finding.also) = (State::Fixed, Vec::new()),
            Self::Unjudged(Doubt::Suppressed) => finding.suppressed = true,
            Self::Unjudged(doubt) => {
                finding.unjudged = (finding.state == State::Open).then(|| doubt.to_string())
            }
        }
    }
}

fn is_open(finding: &Finding) -> bool {
    finding.confirmed && finding.state == State::Open
}

/// The finding's own bug, case and report.
fn stored(finding: &Finding) -> Result<Shown> {
    let text = String::from_utf8_lossy(&fs::read(&finding.report).unwrap_or_default()).into_owned();
    Ok(Shown::new(Report { bug: finding.bug.clone(), text }, &Case::read(&finding.input)?))
}

/// A finding keeps its id for good, and remembers the one that this build gives its bug.
fn renamed(bug: Bug, id: &str) -> Bug {
    Bug { alias: Some(bug.id.clone()).filter(|fresh| fresh != id), id: id.into(), ..bug }
}
