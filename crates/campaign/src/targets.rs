//! The places that a campaign would steer to.

use std::path::PathBuf;

use anyhow::Result;
use asiago_exec::Want;
use asiago_program::{Graph, Sanitizer, Target, blocks_off_path, pruned};
use asiago_variant::{Captured, Variant};
use serde::Serialize;

use crate::launch::Launcher;
use crate::{Event, Events, RunSettings, inputs};

#[derive(Clone, Debug, Serialize)]
pub struct TargetList {
    /// By file and line.
    pub targets: Vec<TargetRow>,
    pub blocks_total: usize,
    /// Blocks from which no target can be reached.
    pub blocks_off_path: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct TargetRow {
    pub function: String,
    /// Empty, with line 0, for code that has no place in the source.
    pub file: String,
    pub line: u32,
    pub sanitizer: Sanitizer,
    pub score: u32,
    pub pruned: bool,
}

/// Checks that the seeds pass most often are marked as pruned.
pub fn targets(
    program: &Captured,
    run: &RunSettings,
    seeds: &[PathBuf],
    events: &mut Events,
) -> Result<TargetList> {
    let launcher = Launcher::new(program, run, events)?;
    let seeds = inputs::collect(seeds)?;
    let variants: &[Variant] = if seeds.is_empty() { &[] } else { &[Variant::Fast] };
    let (_, model) = program
        .prepare(variants, &launcher.sanitizers.0, &mut |progress| events(Event::Deriving(progress)))?;

    let mut profile = vec![0_u64; model.edges as usize];
    if !seeds.is_empty() {
        let mut executor = launcher.start(launcher.config(Variant::Fast))?;
        for batch in inputs::batches(seeds.iter().map(|seed| seed.bytes.as_slice())) {
            for (edge, count) in
                executor.run(&batch, Want::Coverage)?.coverage.into_iter().flat_map(|c| c.hits)
            {
                if let Some(hits) = profile.get_mut(edge as usize) {
                    *hits += u64::from(count);
                }
            }
        }
    }

    let row = |(target, pruned): (&Target, bool)| TargetRow {
        function: model.functions[model.blocks[target.block.index()].function.index()].name.clone(),
        file: target.location.map(|place| model.files[place.file.index()].clone()).unwrap_or_default(),
        line: target.location.map_or(0, |place| place.line),
        sanitizer: target.sanitizer,
        score: target.score,
        pruned,
    };
    let mut targets: Vec<_> = model.targets.iter().zip(pruned(&model, &profile)).map(row).collect();
    targets.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    Ok(TargetList { targets, blocks_total: model.blocks.len(), blocks_off_path: blocks_off_path(&Graph::new(&model), model.targets.iter().map(|target| target.block)) })
}
