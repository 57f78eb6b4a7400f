//! Lazy set-up would be repeated for every input after a reset. Running a few inputs before the snapshot is
//! taken pays for it once, at the price of a state that those inputs have touched. So a warm-up is taken only
//! if it saves much, changes no verdict, and leaves a state that does not depend on the order of its inputs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::server::{Common, Feedback, Server};
use crate::{Batch, Choice, Metadata, Outcome, Reset, Suspect, Want};

/// What a run costs beyond its counted work.
const WORK_PER_RUN: u64 = 100;
/// Set-up that sleeps, or that a library does, shows only on the clock. A saving this large is far from
/// any noise, which keeps campaigns repeatable.
const CLEAR_SAVING: Duration = Duration::from_millis(2);

struct Measurement {
    outcome: Outcome,
    work: u64,
    time: Duration,
}

impl Measurement {
    fn verdicts(&self) -> impl Iterator<Item = (usize, &str)> {
        self.outcome.suspects.iter().map(|suspect| (suspect.index, suspect.kind.word()))
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.outcome.runs.iter().map(|run| run.status).eq(other.outcome.runs.iter().map(|run| run.status))
            && self.verdicts().eq(other.verdicts())
    }

    fn saves_much_over(&self, other: &Self) -> bool {
        self.work < other.work / 5 * 4
            || (self.time + CLEAR_SAVING * self.outcome.runs.len() as u32 <= other.time
                && self.time < other.time / 4)
    }
}

/// Always tries in place if it can, so that fork and snapshot come to the same choice.
fn measure(
    common: &Arc<Common>,
    metadata: Metadata,
    warm_up: &Batch,
    inputs: &Batch,
) -> Result<Option<Measurement>> {
    let reset = Choice { value: Reset::Snapshot, why: String::new() };
    let mut server = Server::start(common, metadata, reset, warm_up.clone())?;
    let feedback = Feedback::default();
    server.run(&Batch::of(inputs.get(0)), Want::Digest, &feedback)?;
    let started = Instant::now();
    let outcome = server.run(inputs, Want::Digest, &feedback)?;
    let work =
        outcome.runs.iter().map(|run| run.work.saturating_add(WORK_PER_RUN)).fold(0, u64::saturating_add);
    let whole = server.warm_up.len() == warm_up.len() && outcome.runs.len() == inputs.len();
    Ok(whole.then(|| Measurement { outcome, work, time: started.elapsed() }))
}

/// A better warm-up than `current` for inputs like these, if there is one.
pub fn improve(
    common: &Arc<Common>,
    metadata: Metadata,
    current: &Batch,
    inputs: &Batch,
) -> Result<Option<Batch>> {
    let with = |more: &[&[u8]]| current.iter().chain(more.iter().copied()).collect::<Batch>();
    let all: Vec<_> = inputs.iter().collect();
    let Some(before) = measure(common, metadata, current, inputs)? else { return Ok(None) };
    let is_better = |tried: &Measurement| tried.agrees_with(&before) && tried.saves_much_over(&before);
    let Some(best) = measure(common, metadata, &with(&all), inputs)?.filter(is_better) else {
        return Ok(None);
    };
    // The less a warm-up does, the less it can leave behind.
    for fewer in [&[b"".as_slice()], &all[..1]] {
        let tried = measure(common, metadata, &with(fewer), inputs)?;
        if tried.is_some_and(|tried| {
            is_better(&tried)
                && !best.saves_much_over(&tried)
                && tried.outcome.paths() == best.outcome.paths()
        }) {
            return Ok(Some(with(fewer)));
        }
    }
    let there_and_back: Vec<_> = all.iter().chain(all.iter().rev()).copied().collect();
    let again = measure(common, metadata, &with(&there_and_back), inputs)?;
    Ok(again
        .filter(|again| again.agrees_with(&best) && again.outcome.paths() == best.outcome.paths())
        .map(|_| with(&all)))
}

pub enum State {
    Cold,
    Warm,
}

/// Whether some suspect comes again after the warm-up, and does not come without it. Each site is tried once.
pub fn misleads(
    suspects: &[Suspect],
    checked: &mut HashSet<u64>,
    mut run: impl FnMut(usize, State) -> Result<Outcome>,
) -> Result<bool> {
    for suspect in suspects.iter().filter(|suspect| !suspect.kind.is_slow() && checked.insert(suspect.site)) {
        let shows = |outcome: Outcome| outcome.suspects.iter().any(|other| other.kind == suspect.kind);
        if !shows(run(suspect.index, State::Cold)?) && shows(run(suspect.index, State::Warm)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use asiago_abi::Kind;

    use super::*;

    #[test]
    fn a_warm_up_is_dropped_only_for_a_suspect_that_it_alone_brings() {
        for (kind, cold, warm, expected) in [
            (Kind::Segv, false, true, (true, 2)),
            (Kind::Segv, true, true, (false, 1)),
            (Kind::Segv, false, false, (false, 2)),
            (Kind::Timeout, false, true, (false, 0)),
        ] {
            let (twice, mut runs) = (vec![Suspect { kind, ..Suspect::default() }; 2], 0);
            let run = |_, state| {
                runs += 1;
                let shows = if matches!(state, State::Cold) { cold } else { warm };
                Ok(Outcome { suspects: if shows { twice.clone() } else { Vec::new() }, ..Outcome::default() })
            };
            assert_eq!((misleads(&twice, &mut HashSet::new(), run).unwrap(), runs), expected);
        }
    }
}
