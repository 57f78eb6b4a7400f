//! Finds the few inputs, of all that a process has run, that a bug needs before its own.

use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_store::{Case, Kind};
use asiago_triage::{Conclusion, Shrinker};

use super::judge::{Judge, suspicion};
use crate::setup::Sighted;

/// Each try takes a process. Once either runs out, what has been gained so far is taken.
const MOST_TRIES: u32 = 400;
const MOST_TIME: Duration = Duration::from_secs(10);
/// The bytes of the earlier inputs are cut too if there are at most so many.
const FEW: usize = 8;
/// A run that does this much work stands for a hang, so that a try does not cost a time-out.
const HANG_WORK: u64 = 5_000_000;

struct Trials<'a> {
    judge: &'a mut Judge,
    sighted: &'a Sighted,
    /// Whether the stock sanitizer has to be asked, since our runtime does not see the bug.
    asks_stock: bool,
    left: u32,
    deadline: Instant,
}

/// `None` if the suspect does not come again, and again, after the inputs that ran before it.
pub(super) fn shortest(judge: &mut Judge, sighted: &Sighted) -> Result<Option<Case>> {
    let mut trials =
        Trials { judge, sighted, asks_stock: false, left: MOST_TRIES, deadline: Instant::now() + MOST_TIME };
    let mut earlier = sighted.suspect.earlier.inputs();
    if !trials.shows(&earlier)? {
        // LSan would blame the last input for what any of the others has leaked.
        trials.asks_stock = sighted.suspect.kind != Kind::Leak && !sighted.suspect.kind.is_limit();
        if !trials.asks_stock || !trials.shows(&earlier)? {
            return Ok(None);
        }
    }
    if !trials.shows(&earlier)? {
        return Ok(None);
    }
    // The cause mostly lies just before.
    let mut length = 1;
    while length < earlier.len() && trials.may_go_on() && !trials.shows(&earlier[earlier.len() - length..])? {
        length *= 4;
    }
    if trials.may_go_on() {
        earlier.drain(..earlier.len().saturating_sub(length));
    }
    earlier = trials.shrink(earlier, <[_]>::to_vec)?;
    for index in (0..earlier.len()).filter(|_| earlier.len() <= FEW).collect::<Vec<_>>() {
        let with = |bytes: &[u8]| [&earlier[..index], &[bytes.to_vec()], &earlier[index + 1..]].concat();
        earlier[index] = trials.shrink(earlier[index].clone(), with)?;
    }
    Ok(Some(Case { earlier, input: sighted.input.clone() }))
}

impl Trials<'_> {
    fn may_go_on(&self) -> bool {
        self.left > 0 && Instant::now() < self.deadline
    }

    /// `sequence` makes the earlier inputs from what is left of `parts`.
    fn shrink<T: Clone>(&mut self, parts: Vec<T>, sequence: impl Fn(&[T]) -> Vec<Vec<u8>>) -> Result<Vec<T>> {
        let mut shrinker = Shrinker::new(parts, false);
        while self.may_go_on()
            && let Some(candidate) = shrinker.candidates(1).pop()
        {
            shrinker.learn(&[self.shows(&sequence(&candidate))?]);
        }
        Ok(shrinker.best().to_vec())
    }

    fn shows(&mut self, earlier: &[Vec<u8>]) -> Result<bool> {
        let Sighted { input, suspect, executable } = self.sighted;
        let case = Case { earlier: earlier.to_vec(), input: input.clone() };
        self.left = self.left.saturating_sub(1);
        if self.asks_stock {
            let verdict = self.judge.triage()?.confirm(&suspicion(&case, suspect, executable, false))?;
            return Ok(verdict.conclusion == Conclusion::Shown);
        }
        let is_slow = suspect.kind.is_slow();
        let Some(seen) = self.judge.run(suspect.sanitizer, &case, is_slow.then_some(HANG_WORK))? else {
            return Ok(false);
        };
        Ok(seen.suspects.iter().any(|again| match is_slow {
            true => again.kind.is_slow(),
            // Sites differ from one variant to another.
            false => {
                again.kind == suspect.kind && (again.site == suspect.site || seen.executable != *executable)
            }
        }))
    }
}
