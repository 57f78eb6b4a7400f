//! What seems wrong with a campaign.

mod early_exit;

use std::time::Duration;

use anyhow::Result;
use asiago_exec::{Batch, Config, Executor, Want};
use asiago_store::Status;
use asiago_variant::Entry;

pub(crate) use self::early_exit::quote;

pub(crate) const UNSTABLE: &str = "The same input takes different paths from run to run, which misleads the \
    search. Keep time, random numbers, threads and addresses from deciding branches.";
pub(crate) const SEEDS_REJECTED: &str = "Every seed takes the path that junk takes, so the program turns them \
    down early. Check their format, and the program's arguments.";
const DEAF_HARNESS: &str = "No input changes the program's path. The harness must pass its data on, and not \
    return early for want of a file or a setting; ASIAGO_SHOW_OUTPUT=1 shows what it prints.";
const DEAF: &str = "No input changes the program's path. It must read standard input, or be given `-- @@`; \
    ASIAGO_SHOW_OUTPUT=1 shows what it prints.";
const DEAF_SERVER: &str = "No input changes the server's path. It may turn its client away, need a peer of its \
    own, or serve on another --port; ASIAGO_SHOW_OUTPUT=1 shows what it prints.";
const STALLED: &str = "No new coverage for more than half of the campaign. `asiago report` shows the branches \
    in the way; seeds or a --dict can get past them.";

/// Before this, a campaign is given the benefit of the doubt.
const DEAF_AFTER: Duration = Duration::from_secs(5);
const STALLED_AFTER: Duration = Duration::from_secs(60);
/// A seed that does more work than this was not turned down early.
const EARLY_WORK: u64 = 5_000_000;

/// Knows how the program takes its input, and so why a campaign may get nowhere.
#[derive(Clone, Debug, Default)]
pub(crate) struct Adviser {
    is_harness: bool,
    is_server: bool,
    early_exit: Option<String>,
}

impl Adviser {
    /// Runs a program with `main` once, on a seed if there is one.
    pub fn new(config: &Config, entry: Entry, seed: Option<&[u8]>) -> Self {
        let (is_harness, is_server) = (entry == Entry::Harness, config.sandbox.service.is_some());
        let early_exit =
            (!is_harness && !is_server).then(|| early_exit::explain(config, seed.unwrap_or_default()));
        Self { is_harness, is_server, early_exit: early_exit.flatten() }
    }

    /// `warnings` are a survey's, and `elapsed` is of this call. A cause that is known replaces the guesses.
    pub fn advise(&self, status: &Status, warnings: &[&str], elapsed: Duration) -> Vec<String> {
        let mut advice = warnings.to_vec();
        advice.extend(on_progress(status, elapsed));
        let is_stuck = status.corpus <= 1 && status.findings == 0 && status.execs > 0;
        let mut causes = Vec::new();
        if is_stuck || advice.iter().any(|&it| it != UNSTABLE) {
            let denied = status.denied.iter().max_by_key(|denied| denied.count);
            causes.extend(
                denied.map(|it| format!("The sandbox denied {it}, which may be what stops the program.")),
            );
            causes.extend(self.early_exit.clone());
        }
        advice.retain(|it| causes.is_empty() || ![SEEDS_REJECTED, DEAF].contains(it));
        let fitted = advice.into_iter().map(|it| match it {
            DEAF if self.is_harness => DEAF_HARNESS,
            DEAF if self.is_server => DEAF_SERVER,
            _ => it,
        });
        causes.into_iter().chain(fitted.map(String::from)).collect()
    }
}

fn on_progress(status: &Status, elapsed: Duration) -> Option<&'static str> {
    if status.corpus <= 1 && status.findings == 0 && elapsed >= DEAF_AFTER {
        return Some(DEAF);
    }
    let stalled_s = status.elapsed_s - status.grown_at_s;
    let is_stalled = stalled_s > status.grown_at_s.max(STALLED_AFTER.as_secs_f64());
    (is_stalled && elapsed >= STALLED_AFTER && status.edges_covered < status.edges_total).then_some(STALLED)
}

/// Whether no seed gets further than the same bytes inverted.
pub(crate) fn are_rejected(executor: &mut Executor, seeds: &[Vec<u8>]) -> Result<bool> {
    let junk = |seed: &Vec<u8>| seed.iter().map(|byte| !byte).collect::<Vec<_>>();
    let batch: Batch = seeds.iter().flat_map(|seed| [seed.clone(), junk(seed)]).collect();
    executor.set_work_limit(Some(EARLY_WORK));
    let outcome = executor.run(&batch, Want::Digest);
    executor.set_work_limit(None);
    let runs = outcome?.runs;
    let is_rejected = |pair: &[asiago_exec::Run]| pair[0].path != 0 && pair[0].path == pair[1].path;
    Ok(!runs.is_empty() && runs.len() == batch.len() && runs.chunks(2).all(is_rejected))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_waits_until_it_is_warranted() {
        for (corpus, elapsed_s, grown_at_s, advice) in [
            (1, 2, 0.0, None),
            (1, 6, 0.0, Some(DEAF)),
            (9, 50, 1.0, None),
            (9, 70, 1.0, Some(STALLED)),
            (9, 700, 400.0, None),
        ] {
            let status = Status {
                corpus,
                elapsed_s: elapsed_s as f64,
                grown_at_s,
                edges_total: 1,
                ..Status::default()
            };
            let given = Adviser::default().advise(&status, &[], Duration::from_secs(elapsed_s));
            assert_eq!(given, advice.as_slice(), "{status:?}");
        }
    }
}
