//! Tells why a fault vanished when the runtime repeated its run: either the reset had left something behind,
//! or the fault depends on chance. Only the second is a suspect.

use std::collections::HashMap;

use anyhow::Result;

use crate::server::{Feedback, Server};
use crate::{Batch, Outcome, Suspect, Want};

/// What one look at a site may cost. It is some tenths of a second.
const WORK: u64 = 50_000_000;
/// The same where stale memory is the likely cause, as it often is in a program with lazy set-up.
const STALE_WORK: u64 = 1_000_000;
/// What a run with a verified reset costs beyond its counted work.
const WORK_PER_RUN: u64 = 1_000;
const MOST_RUNS: usize = 1024;
const MOST_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct Vanished {
    pub suspect: Suspect,
    /// Whether the reset before its run may have left memory as an earlier input wrote it.
    pub was_stale: bool,
}

#[derive(Default)]
pub struct Chance {
    sites: HashMap<u64, Site>,
}

#[derive(Default)]
struct Site {
    /// Without stale memory, and with it.
    vanishings: [u64; 2],
    /// Whether its fault has come after a verified reset.
    is_real: bool,
}

impl Chance {
    /// Adds those of the vanished faults that depend on chance to the outcome's suspects.
    pub fn restore(
        &mut self,
        server: &mut Server,
        batch: &Batch,
        vanished: Vec<Vanished>,
        outcome: &mut Outcome,
        feedback: &Feedback,
    ) -> Result<()> {
        for Vanished { suspect, was_stale } in vanished {
            let site = self.sites.entry(suspect.site).or_default();
            let vanishings = &mut site.vanishings[usize::from(was_stale)];
            *vanishings += 1;
            if !site.is_real && vanishings.is_power_of_two() {
                let work = if was_stale { STALE_WORK } else { WORK };
                site.is_real = comes_again(server, batch.get(suspect.index), suspect.site, work, feedback)?;
            }
            if site.is_real {
                let place = outcome.suspects.partition_point(|other| other.index <= suspect.index);
                outcome.suspects.insert(place, suspect);
            }
        }
        Ok(())
    }
}

fn comes_again(
    server: &mut Server,
    input: &[u8],
    site: u64,
    most_work: u64,
    feedback: &Feedback,
) -> Result<bool> {
    let (mut work, mut runs) = (0, 1);
    while work < most_work {
        let outcome = server.run(&std::iter::repeat_n(input, runs).collect(), Want::Verified, feedback)?;
        if outcome.suspects.iter().any(|again| again.site == site) {
            return Ok(true);
        }
        // A run that has not come to its end has no counted work, and may have taken long.
        if outcome.runs.len() < runs || outcome.runs.iter().any(|run| run.work == 0) {
            break;
        }
        work += outcome.runs.iter().map(|run| run.work + WORK_PER_RUN).sum::<u64>();
        runs = (2 * runs).min(MOST_RUNS).min(MOST_BYTES / input.len().max(1)).max(1);
    }
    Ok(false)
}
