//! The places that a campaign would steer to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use asiago_exec::Want;
use asiago_program::{
    BlockId, Graph, Location, Program, Proof, Role, Sanitizer, Target, Waypoint, blocks_off_path, pruned,
};
use asiago_variant::{Captured, Variant};
use serde::Serialize;

use crate::event::{Event, Events};
use crate::setup::{Chosen, Launcher, RunSettings, inputs};

#[derive(Clone, Debug, Serialize)]
pub struct TargetList {
    /// By file and line; chosen ones as they were given.
    pub targets: Vec<TargetRow>,
    /// The checks that are proved never to fail, by file and line. With chosen places, only those there.
    pub safe: Vec<SafeRow>,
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
    /// `None` for a frame, and for a chosen place without a check.
    pub sanitizer: Option<Sanitizer>,
    pub score: u32,
    pub pruned: bool,
    /// `check`, or what the user has chosen: `target`, or a trace's `frame`.
    pub role: &'static str,
}

#[derive(Clone, Debug, Serialize)]
pub struct SafeRow {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub sanitizer: Sanitizer,
    pub proof: Proof,
}

/// Checks that the seeds pass most often are marked as pruned.
pub fn targets(
    program: &Captured,
    run: &RunSettings,
    seeds: &[PathBuf],
    chosen: &Chosen,
    events: &mut Events,
) -> Result<TargetList> {
    let launcher = Launcher::without_running(program, run, events)?;
    let seeds = inputs::collect(seeds)?;
    let variants: &[Variant] = if seeds.is_empty() { &[] } else { &[Variant::Trace] };
    let (_, model) = program
        .prepare(variants, &launcher.sanitizers.0, &mut |progress| events(Event::Deriving(progress)))?;

    let aim = chosen.resolve(&model, events)?;
    let mut graph = Graph::new(&model);
    graph.add_calls(&aim.calls);

    let mut profile = vec![0_u64; model.edges as usize];
    if !seeds.is_empty() {
        let mut executor = launcher.start(launcher.config(Variant::Trace))?;
        let mut calls = BTreeSet::new();
        for batch in inputs::batches(seeds.iter().map(|seed| seed.bytes.as_slice())) {
            for (edge, count) in
                executor.run(&batch, Want::Coverage)?.coverage.into_iter().flat_map(|c| c.hits)
            {
                if let Some(hits) = profile.get_mut(edge as usize) {
                    *hits += u64::from(count);
                }
            }
            let seen = executor.record(&batch, Want::Comparisons)?.1.calls;
            calls.extend(seen.into_iter().map(|call| (BlockId(call.block), BlockId(call.callee))));
        }
        calls.retain(|&(caller, callee)| caller.max(callee).index() < model.blocks.len());
        graph.add_calls(&Vec::from_iter(calls));
    }

    let is_listed =
        |check: &Target| aim.waypoints.is_empty() || aim.waypoints.iter().any(|at| is_at(check, at));
    let safe_row = |(check, proof): &(Target, Proof)| {
        let TargetRow { function, file, line, .. } = check_row(&model, check, "check");
        SafeRow { function, file, line, sanitizer: check.sanitizer, proof: *proof }
    };
    let mut safe: Vec<_> = model.safe.iter().filter(|(check, _)| is_listed(check)).map(safe_row).collect();
    safe.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));

    let (targets, blocks): (Vec<_>, Vec<_>) = if aim.waypoints.is_empty() {
        let row = |(target, pruned)| TargetRow { pruned, ..check_row(&model, target, "check") };
        let mut rows: Vec<_> = model.targets.iter().zip(pruned(&model, &profile)).map(row).collect();
        rows.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        (rows, model.targets.iter().map(|target| target.block).collect())
    } else {
        let rows = aim.waypoints.iter().flat_map(|waypoint| waypoint_rows(&model, waypoint)).collect();
        (rows, aim.waypoints.into_iter().flat_map(|waypoint| waypoint.blocks).collect())
    };
    Ok(TargetList {
        targets,
        safe,
        blocks_total: model.blocks.len(),
        blocks_off_path: blocks_off_path(&graph, blocks),
    })
}

fn is_at(check: &Target, waypoint: &Waypoint) -> bool {
    match waypoint.role {
        Role::Line => check.location == waypoint.location && waypoint.blocks.contains(&check.block),
        Role::Function => waypoint.blocks.binary_search(&check.block).is_ok(),
        Role::Frame => false,
    }
}

/// The checks at a chosen place, or else the place itself. Neither is ever pruned.
fn waypoint_rows(model: &Program, waypoint: &Waypoint) -> Vec<TargetRow> {
    let checks = model.targets.iter().filter(|target| is_at(target, waypoint));
    let mut rows: Vec<_> = checks.map(|target| check_row(model, target, "target")).collect();
    rows.sort_by_key(|row| row.line);
    if rows.is_empty() {
        rows.push(row(
            model,
            waypoint.blocks[0],
            waypoint.location,
            if waypoint.role == Role::Frame { "frame" } else { "target" },
        ));
    }
    rows
}

fn check_row(model: &Program, target: &Target, role: &'static str) -> TargetRow {
    TargetRow {
        sanitizer: Some(target.sanitizer),
        score: target.score,
        ..row(model, target.block, target.location, role)
    }
}

fn row(model: &Program, block: BlockId, location: Option<Location>, role: &'static str) -> TargetRow {
    TargetRow {
        function: model.functions[model.blocks[block.index()].function.index()].name.clone(),
        file: location.map(|place| model.files[place.file.index()].clone()).unwrap_or_default(),
        line: location.map_or(0, |place| place.line),
        sanitizer: None,
        score: 0,
        pruned: false,
        role,
    }
}
