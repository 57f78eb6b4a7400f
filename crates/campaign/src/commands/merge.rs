//! Picks few inputs that cover all that many do.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use asiago_exec::{Batch, Executor, Status, Want, bucket};
use asiago_store::{Folder, read_inputs, sha1};
use asiago_variant::Captured;
use serde::Serialize;

use crate::event::{Event, Events};
use crate::setup::{Launcher, RunSettings, inputs};

/// Each input's coverage comes back whole, so batches are small.
const BATCH_INPUTS: usize = 256;

#[derive(Clone, Debug)]
pub struct MergeSettings {
    pub run: RunSettings,
    pub inputs: Vec<PathBuf>,
    pub out: PathBuf,
    /// Whether an edge taken a different number of times is different coverage, and whether data counts.
    pub hit_counts: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Merged {
    pub inputs: usize,
    /// What the output folder held before. It stays.
    pub present: usize,
    pub added: usize,
    pub edges_covered: usize,
    /// What the added inputs cover beyond those that were present. A feature is an edge with a hit count.
    pub edges_added: usize,
    pub features_added: usize,
    pub left_out: Vec<LeftOut>,
}

/// An input that did not come to its end, and so has no coverage.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    pub input: String,
    pub kind: String,
}

pub fn merge(program: &Captured, settings: &MergeSettings, events: &mut Events) -> Result<Merged> {
    let launcher = Launcher::new(program, &settings.run, events)?;
    let (out, name) = (&settings.out, settings.out.display());
    ensure!(
        !Folder::is_ours(out),
        "{name} is a campaign's output folder; merge into a plain one, and pass that with --seeds"
    );
    ensure!(out.is_dir() || !out.exists(), "{name} is not a folder; choose another with --out");
    let mut offered = inputs::collect(&settings.inputs)?;
    ensure!(!offered.is_empty(), "there are no inputs in {}", settings.inputs[0].display());
    let present = if out.exists() { read_inputs(out)? } else { Vec::new() };
    let mut merged = Merged { inputs: offered.len(), present: present.len(), ..Merged::default() };
    // Of equally good inputs the earlier is taken, so the result does not depend on their names.
    offered.sort_by(|a, b| (a.bytes.len(), &a.bytes).cmp(&(b.bytes.len(), &b.bytes)));
    offered.dedup_by(|a, b| a.bytes == b.bytes);

    program.derive(&launcher.checking_variants()[..1], &mut |progress| events(Event::Deriving(progress)))?;
    let mut executor = launcher.start(launcher.steady_config())?;
    let all: Vec<_> = present.iter().chain(&offered).collect();
    let (mut features, mut paths) = (Vec::new(), HashSet::new());
    for chunk in all.chunks(BATCH_INPUTS) {
        for batch in inputs::batches(chunk.iter().map(|input| input.bytes.as_slice())) {
            for measured in measure(&mut executor, &batch, settings.hit_counts, &mut paths)? {
                let input = all[features.len()].path.to_string_lossy().into();
                features.push(measured.unwrap_or_else(|kind| {
                    merged.left_out.push(LeftOut { input, kind });
                    Vec::new()
                }));
            }
        }
    }
    let distinct = |sets: &[Vec<u32>], per: u32| {
        let of_edges = sets.iter().flatten().filter(|&feature| feature / 8 < executor.edges());
        of_edges.map(|feature| feature / per).collect::<HashSet<_>>().len()
    };
    merged.edges_covered = distinct(&features, 8);
    merged.edges_added = merged.edges_covered - distinct(&features[..present.len()], 8);
    merged.features_added = distinct(&features, 1) - distinct(&features[..present.len()], 1);

    fs::create_dir_all(out).with_context(|| format!("cannot write {name}"))?;
    for index in cover(&features, present.len()) {
        let path = out.join(sha1(&all[index].bytes));
        fs::write(&path, &all[index].bytes).with_context(|| format!("cannot write {}", path.display()))?;
        merged.added += 1;
    }
    Ok(merged)
}

/// Each input's features, or why it has none. An input on a known path is given none, to save memory.
fn measure(
    executor: &mut Executor,
    batch: &Batch,
    hit_counts: bool,
    paths: &mut HashSet<u64>,
) -> Result<Vec<Result<Vec<u32>, String>>> {
    let outcome = executor.run(batch, Want::Coverage)?;
    let mut measured: Vec<_> =
        (outcome.runs.iter())
            .map(|run| {
                if run.status == Status::Clean {
                    Ok(Vec::new())
                } else {
                    Err("rejected by the harness".into())
                }
            })
            .collect();
    for suspect in outcome.suspects {
        if let Err(kind) = &mut measured[suspect.index] {
            *kind = suspect.kind.into();
        }
    }
    let feature = |&(edge, count): &(u32, u32)| {
        edge * 8 + if hit_counts { bucket(count.max(1)).trailing_zeros() } else { 0 }
    };
    for coverage in &outcome.coverage {
        // The path says nothing of the data.
        let data = if hit_counts { &coverage.data[..] } else { &[] };
        if paths.insert(outcome.runs[coverage.index].path) || !data.is_empty() {
            measured[coverage.index] = Ok(coverage.hits.iter().chain(data).map(feature).collect());
        }
    }
    Ok(measured)
}

/// Which sets to add to the first `given` so that all features are covered: the one that adds most each
/// time, and then none that the others have made needless.
fn cover(sets: &[Vec<u32>], given: usize) -> Vec<usize> {
    let mut holders = vec![0_u32; sets.iter().flatten().max().map_or(0, |most| *most as usize + 1)];
    sets[..given].iter().flatten().for_each(|&feature| holders[feature as usize] += 1);
    let mut queue: BinaryHeap<_> =
        (given..sets.len()).map(|index| (sets[index].len(), Reverse(index))).collect();
    let mut chosen = Vec::new();
    while let Some((hoped @ 1.., Reverse(index))) = queue.pop() {
        let gain = sets[index].iter().filter(|&&feature| holders[feature as usize] == 0).count();
        if gain == hoped {
            sets[index].iter().for_each(|&feature| holders[feature as usize] += 1);
            chosen.push(index);
        } else {
            queue.push((gain, Reverse(index)));
        }
    }
    chosen.retain(|&index| {
        let is_needed = sets[index].iter().any(|&feature| holders[feature as usize] == 1);
        sets[index].iter().filter(|_| !is_needed).for_each(|&feature| holders[feature as usize] -= 1);
        is_needed
    });
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_chosen_set_is_needless() {
        let sets = [vec![1, 2, 3, 4], vec![1, 2, 5], vec![3, 4, 6], vec![5], vec![]];
        assert_eq!(cover(&sets, 0), [1, 2]);
        assert_eq!(cover(&sets, 2), [2]);
    }
}
