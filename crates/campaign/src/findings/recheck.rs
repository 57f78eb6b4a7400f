//! Which stored findings another build still has.

use std::collections::HashSet;

use anyhow::{Context, Result};
use asiago_exec::Suspect;
use asiago_store::{Bug, Case, Finding, Kind, Sanitizer, State};
use asiago_triage::{Conclusion, Doubt, Likeness, likeness};

use super::fix_search::FixSearch;
use super::flaky;
use super::judge::{Judge, Shown};
use crate::event::Events;
use crate::setup::{Launcher, Sighted};

/// How often a case is tried whose steadiness has not been measured.
const UNMEASURED_TRIES: u32 = 3;
/// Whether a race shows can depend on the machine's load, however steady it was when it was measured.
const LEAST_RACE_TRIES: u32 = 100;
/// Beyond this many fresh processes, a flaky case is tried in our runtime, which is far faster.
const MOST_STOCK_TRIES: u32 = 40;

/// What this build makes of a finding, or of one way to it.
#[derive(Clone)]
pub(crate) enum Fate {
    Open(Box<Shown>),
    Fixed,
    Unjudged(Doubt),
}

pub(crate) struct Rechecked {
    /// For each finding its fate, and that of each of its ways.
    pub fates: Vec<(Fate, Vec<Fate>)>,
    /// What else their cases show.
    pub others: Vec<Shown>,
}

/// The cases of a finding itself or of one way to it, and what they have shown.
struct Trial<'a> {
    bug: &'a Bug,
    cases: Vec<Case>,
    shown: Vec<Shown>,
}

/// `findings` are confirmed ones.
pub(crate) fn recheck(
    launcher: &Launcher,
    judge: &mut Judge,
    findings: &[Finding],
    events: &mut Events,
) -> Result<Rechecked> {
    let sanitizers = launcher.sanitizer_names();
    let lacks_injection = |finding: &Finding| {
        let mut bugs = finding.ways.iter().map(|way| &way.bug).chain([&finding.bug]);
        !launcher.settings.injects && bugs.any(|bug| !bug.failed_allocation.is_empty())
    };
    let run = |finding| match can_recheck(finding, &sanitizers) && !lacks_injection(finding) {
        true => run(judge, finding),
        false => Ok(Vec::new()),
    };
    let trials: Vec<_> = findings.iter().map(run).collect::<Result<_>>()?;
    let (ids, mut claimed) = claim(findings, &trials);

    let (mut fates, mut search) = (Vec::new(), None);
    for ((finding, trials), id) in findings.iter().zip(&trials).zip(ids) {
        let mut ways = trials
            .iter()
            .map(|trial| fate(judge, finding, trial, id.as_deref()))
            .collect::<Result<Vec<_>>>()?;
        let own = trials.iter().zip(&ways).filter(|(trial, _)| trial.bug.kind == finding.bug.kind);
        let mut fate =
            own.map(|(_, fate)| fate).rev().max_by_key(|fate| weight(fate)).cloned().unwrap_or_else(|| {
                Fate::Unjudged(Doubt::DidNotRun(match lacks_injection(finding) {
                    true => "it takes --inject malloc".into(),
                    false => format!("the {} sanitizer is not in use", finding.bug.sanitizer),
                }))
            });
        let severity = match &fate {
            Fate::Open(shown) => Some(shown.report.bug.severity()),
            Fate::Fixed => None,
            Fate::Unjudged(_) => Some(finding.severity),
        };
        if finding.state == State::Open && severity < Some(finding.severity) {
            let search = match &mut search {
                Some(search) => search,
                none => none.insert(FixSearch::new(launcher, events)?),
            };
            // While its line is there, a bug elsewhere in the function is another.
            let has_line = judge.triage()?.relocate(&finding.bug).is_some();
            let least = Some(if has_line { Likeness::Code } else { Likeness::Function });
            let is_anothers = |bug: &Bug| {
                (claimed.contains(&bug.id) && id.as_ref() != Some(&bug.id))
                    || findings
                        .iter()
                        .any(|other| other.bug.id != finding.bug.id && other.bug.key() == bug.id)
            };
            let is_wanted = |bug: &Bug| {
                likeness(&finding.bug, bug) >= least && Some(bug.severity()) > severity && !is_anothers(bug)
            };
            let cases: Vec<_> = trials.iter().flat_map(|trial| trial.cases.clone()).collect();
            if let Some(shown) = search.run(judge, &finding.bug, &cases, is_wanted)? {
                claimed.insert(shown.report.bug.id.clone());
                fate = Fate::Open(Box::new(shown));
            }
        }
        fates.push((fate, ways.split_off(ways.len().min(1))));
    }
    let shown = trials.into_iter().flatten().flat_map(|trial| trial.shown);
    Ok(Rechecked {
        fates,
        others: shown.filter(|shown| claimed.insert(shown.report.bug.id.clone())).collect(),
    })
}

/// Whether these sanitizers can tell that the finding is gone.
fn can_recheck(finding: &Finding, sanitizers: &[String]) -> bool {
    let then = finding.invocation.as_ref().and_then(|invocation| invocation.sanitizers.as_deref());
    let is_as_then = then.is_some_and(|then| {
        then.split(',').all(|name| name == "none" || sanitizers.iter().any(|now| now == name))
    });
    is_as_then || sanitizers.contains(&finding.bug.sanitizer.to_string())
}

/// A finding is as open as its gravest way, and fixed only if nothing speaks against that.
fn weight(fate: &Fate) -> impl Ord + use<> {
    match fate {
        Fate::Open(shown) => (3, Some(shown.report.bug.severity())),
        Fate::Unjudged(Doubt::Suppressed) => (1, None),
        Fate::Unjudged(_) => (2, None),
        Fate::Fixed => (0, None),
    }
}

/// The id that each finding's bug has in this build, and all those ids. One id goes to one finding, the most
/// alike first: a case may show several bugs, and a fixed one must not pass for its neighbour.
fn claim(findings: &[Finding], trials: &[Vec<Trial>]) -> (Vec<Option<String>>, HashSet<String>) {
    let (mut ids, mut claimed) = (vec![None; findings.len()], HashSet::new());
    for wanted in [Likeness::Id, Likeness::Code, Likeness::Function] {
        for ((finding, trials), id) in findings.iter().zip(trials).zip(&mut ids) {
            // Long after a fix, a bug elsewhere in the function is a new one.
            if id.is_none() && (finding.state == State::Open || wanted > Likeness::Function) {
                let bugs = trials.iter().flat_map(|trial| &trial.shown).map(|shown| &shown.report.bug);
                let mut alike = bugs.filter(|bug| likeness(&finding.bug, bug) == Some(wanted));
                *id = alike.find(|bug| claimed.insert(bug.id.clone())).map(|bug| bug.id.clone());
            }
        }
    }
    (ids, claimed)
}

fn fate(judge: &mut Judge, finding: &Finding, trial: &Trial, id: Option<&str>) -> Result<Fate> {
    let is_it = |shown: &&Shown| match trial.bug.kind == finding.bug.kind {
        true => Some(shown.report.bug.id.as_str()) == id,
        false => likeness(trial.bug, &shown.report.bug).is_some(),
    };
    if let Some(shown) = trial.shown.iter().find(is_it) {
        return Ok(Fate::Open(Box::new(shown.clone())));
    }
    for case in trial.cases.iter().filter(|_| finding.state == State::Open) {
        if let Conclusion::Unjudged(doubt) = judge.triage()?.explain_absence(trial.bug, case)? {
            return Ok(Fate::Unjudged(doubt));
        }
    }
    Ok(Fate::Fixed)
}

/// The finding's own trial comes first. It has the original input too, since a fix may cover only the
/// minimized one.
fn run<'a>(judge: &mut Judge, finding: &'a Finding) -> Result<Vec<Trial<'a>>> {
    let own = (&finding.bug, [&finding.input].into_iter().chain(&finding.original).collect::<Vec<_>>());
    let ways = finding.ways.iter().map(|way| (&way.bug, vec![&way.input]));
    let tries = finding.analysis.as_ref().map_or(UNMEASURED_TRIES, |analysis| analysis.tries_to_be_sure());
    let tries = if finding.bug.kind == Kind::DataRace { tries.max(LEAST_RACE_TRIES) } else { tries };
    let trial = |(bug, paths): (&'a Bug, Vec<&std::path::PathBuf>)| {
        let cases = paths.into_iter().map(|path| Case::read(path)).collect::<Result<Vec<_>>>()?;
        Ok(Trial { bug, shown: try_cases(judge, bug, &cases, tries)?, cases })
    };
    [own].into_iter().chain(ways).map(trial).collect()
}

fn try_cases(judge: &mut Judge, bug: &Bug, cases: &[Case], tries: u32) -> Result<Vec<Shown>> {
    let (mut shown, is_race) = (Vec::new(), bug.kind == Kind::DataRace);
    // TSan runs a batch far faster than it starts.
    let stock_tries = if is_race { UNMEASURED_TRIES } else { MOST_STOCK_TRIES };
    for case in cases {
        let mut closest = None;
        for _ in 0..tries.min(stock_tries) {
            let reports = judge.look_for(bug, case)?.context("stopped while checking the findings")?;
            closest = reports.iter().filter_map(|report| likeness(bug, &report.bug)).max();
            // Another race between the same functions says nothing of this one.
            closest.take_if(|closest| is_race && *closest != Likeness::Id);
            shown.extend(reports.into_iter().map(|report| Shown::new(report, case)));
            if closest.is_some() {
                break;
            }
        }
        if closest == Some(Likeness::Id) {
            break;
        }
        if closest.is_none() && tries > stock_tries && !bug.kind.is_limit() {
            let sanitizer = judge.sanitizers().into_iter().find(|name| *name == bug.sanitizer);
            let suspect = Suspect {
                sanitizer: sanitizer.unwrap_or(Sanitizer::Address),
                kind: bug.kind.clone(),
                ..Suspect::default()
            };
            let sighted = Sighted { input: case.input.clone(), suspect, executable: Default::default() };
            shown.extend(flaky::insist(judge, &sighted, Some(bug), tries)?);
        }
    }
    Ok(shown)
}
