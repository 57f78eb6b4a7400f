//! Tells a bug that is gone from one that a run could not have shown.

use anyhow::Result;
use asiago_store::{Bug, Case, Kind, Witness};

use crate::confirm::{ERRORS_PER_RUN, GO_ON, NO_STALE_POINTERS};
use crate::frames::bare_name;
use crate::observe::Observation;
use crate::options::Options;
use crate::{Conclusion, Doubt, Entry, Likeness, Triage, group, likeness, suppress};

impl Triage {
    /// For a known bug that its case has not shown under the user's own settings. It runs the case with every
    /// check on, and past every error that a sanitizer can go on after. The conclusion is never `Shown`.
    pub fn explain_absence(&mut self, bug: &Bug, case: &Case) -> Result<Conclusion> {
        let stock = self.stock_alone(bug.sanitizer).or_else(|| self.first_stock()).map(|(stock, _)| stock);
        let Some(stock) = stock else { return Ok(Conclusion::NotShown) };
        let mut options = Options {
            look_for_leaks: bug.kind == Kind::Leak,
            all_checks: true,
            unsuppressed: true,
            asan: vec![GO_ON],
            lsan: Vec::from_iter((self.config.entry == Entry::Harness).then_some(NO_STALE_POINTERS)),
            ..Options::default()
        };
        let run = self.observe(&stock, case, Some(&options), self.ample_limits())?;
        let seen = self.bugs_of(&run)?;
        let is_it = |other: &Bug| likeness(bug, other) >= Some(Likeness::Code);
        let is_fatal = |other: &Bug| !other.is_survivable();
        let covers = |pattern: &String| {
            let mut names = bug.frames.iter().flat_map(|frame| [&frame.function, &frame.file]);
            names.any(|name| suppress::matches(pattern, name))
        };
        let doubt = match seen.iter().position(is_it) {
            Some(at) if seen[..at].iter().any(is_fatal) => Doubt::OtherBug,
            Some(at) if bug.kind == Kind::DataRace => self.why_race_hides(&seen[at], case, &stock)?,
            Some(at) if self.type_suppressions.cover(&seen[at]) => Doubt::Suppressed,
            Some(_) => {
                options.unsuppressed = false;
                let run = self.observe(&stock, case, Some(&options), self.ample_limits())?;
                if self.bugs_of(&run)?.iter().any(is_it) { Doubt::CheckOff } else { Doubt::Suppressed }
            }
            None if bug.kind == Kind::Leak && run.suppressions_used.iter().any(covers) => Doubt::Suppressed,
            // The stock build is slower and larger, and a limit is not its to judge.
            None if bug.kind.is_limit() && run.end != crate::process::End::ByItself => {
                return Ok(Conclusion::NotShown);
            }
            None => match (run.doubt, seen.last()) {
                (Some(doubt), _) => doubt,
                (None, Some(last)) if last.kind.ends_process() && self.may_hide(last, bug) => Doubt::OtherBug,
                _ => return Ok(Conclusion::NotShown),
            },
        };
        Ok(Conclusion::Unjudged(doubt))
    }

    /// Whether a run that died of `other` may have died short of a line that nobody has touched.
    fn may_hide(&mut self, other: &Bug, bug: &Bug) -> bool {
        let Some(faulty) = group::culprit(&bug.kind, &bug.frames) else { return true };
        // A check that a fix has added may well abort.
        let is_inside = |function: &str| bare_name(function) == bare_name(&faulty.function);
        let is_new_check =
            other.kind == Kind::Abort && other.frames.iter().any(|frame| is_inside(&frame.function));
        !is_new_check && self.sources.is_unedited(&faulty.file, &bug.source)
    }

    pub(crate) fn bugs_of(&mut self, run: &Observation) -> Result<Vec<Bug>> {
        let mut bugs = Vec::new();
        for error in run.own_errors().take(ERRORS_PER_RUN) {
            let mut bug = self.report(error, run, Witness::Stock)?.bug;
            self.complete(&mut bug);
            bugs.push(bug);
        }
        Ok(bugs)
    }
}
