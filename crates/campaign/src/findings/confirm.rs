//! Confirms a suspect: with its input alone, then after the inputs that ran before it, then by many tries.

use anyhow::Result;
use asiago_store::{Case, Kind};
use asiago_triage::{Conclusion, Doubt, Verdict};

use super::judge::{Judge, Shown, suspicion};
use super::{flaky, sequence};
use crate::setup::Sighted;

/// A slow run that does less than this by itself was slow for the state that it met.
const QUICK_WORK: u64 = 100_000;

/// How often an error that was seen only once is tried, in case it depends on chance.
const FIRST_TRIES: u32 = 1 << 12;

pub(crate) struct Judgement {
    pub conclusion: Conclusion,
    /// Every bug that was confirmed on the way, whether suspected or not.
    pub shown: Vec<Shown>,
    /// What a slow run came to once it had no limit on its work. It is yet to be confirmed.
    pub behind: Vec<Sighted>,
    /// Of the input by itself, if a limit was in question.
    work: u64,
}

impl Judge {
    /// `is_recurring` if its site has been seen before. `None` if the campaign was stopped first.
    pub fn confirm(&mut self, sighted: &Sighted, is_recurring: bool) -> Result<Option<Judgement>> {
        let suspect = &sighted.suspect;
        let Some(mut judgement) = self.attempt(sighted, &Case::of(&sighted.input))? else { return Ok(None) };
        let is_open =
            matches!(judgement.conclusion, Conclusion::NotShown | Conclusion::Unjudged(Doubt::OtherBug));
        if is_open
            && !suspect.earlier.is_empty()
            && (suspect.kind != Kind::Slow || judgement.work < QUICK_WORK)
            && let Some(case) = sequence::shortest(self, sighted)?
        {
            let Some(mut later) = self.attempt(sighted, &case)? else { return Ok(None) };
            // The other bugs of its inputs need no sequence, and are found without one.
            later.shown.retain(|Shown { report, .. }| {
                let bug = &report.bug;
                bug.kind == suspect.kind || !bug.is_survivable()
            });
            judgement.shown.extend(later.shown);
            judgement.conclusion = later.conclusion;
        }
        if judgement.conclusion == Conclusion::NotShown
            && (suspect.fatal || suspect.kind == Kind::DataRace)
            && !suspect.kind.is_limit()
            && !self.triage()?.may_mistake(suspect.sanitizer)
            && let Some(shown) = flaky::insist(
                self,
                sighted,
                None,
                if is_recurring { flaky::MOST_TRIES } else { FIRST_TRIES },
            )?
        {
            judgement.shown.push(shown);
            judgement.conclusion = Conclusion::Shown;
        }
        Ok(Some(judgement))
    }

    fn attempt(&mut self, sighted: &Sighted, case: &Case) -> Result<Option<Judgement>> {
        let mut judgement =
            Judgement { conclusion: Conclusion::NotShown, shown: Vec::new(), behind: Vec::new(), work: 0 };
        let (mut sighted, mut repeated) = (sighted.clone(), false);
        if sighted.suspect.kind.is_limit() {
            let Some(seen) = self.run(sighted.suspect.sanitizer, case, None)? else { return Ok(None) };
            judgement.work = seen.work;
            repeated = seen.suspects.iter().any(|again| again.kind == sighted.suspect.kind);
            // Only a run without the work limit tells a hang from a slow input, or shows the bug behind it.
            if sighted.suspect.kind.is_slow() {
                let again =
                    |suspect| Sighted { suspect, executable: seen.executable.clone(), ..sighted.clone() };
                let (mut hangs, behind): (Vec<_>, _) =
                    seen.suspects.into_iter().map(again).partition(|one| one.suspect.kind.is_slow());
                judgement.behind = behind;
                let Some(hang) = hangs.pop() else { return Ok(Some(judgement)) };
                (sighted, repeated) = (hang, seen.was_busy);
            }
        }
        let Verdict { confirmed, conclusion } =
            self.triage()?.confirm(&suspicion(case, &sighted.suspect, &sighted.executable, repeated))?;
        let shown = confirmed.into_iter().map(|report| Shown::new(report, case)).collect();
        Ok(Some(Judgement { conclusion, shown, ..judgement }))
    }
}
