//! Measures what the corpus covers and what blocks the way to the rest, and stores that for reports.

mod blockers;
mod closest;
mod dependence;
mod lines;
mod roles;
mod taint;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_engine::Closest;
use asiago_exec::{Batch, Executor, Want};
use asiago_program::{BlockId, EdgeId, Program, Reach, is_system_source};
use asiago_store::{Bytes, Coverage, Finding, Frame, State, Store};
use asiago_variant::Variant;

use self::closest::Drivers;
use self::dependence::Dependence;
use self::roles::Roles;
use self::taint::Follower;
use crate::advice;
use crate::setup::{Launcher, OnDemand};

const BATCH_INPUTS: usize = 32;
const LISTED: usize = 50;
/// The blockers get this long even when the corpus has used up the time.
const LEAST_FOR_BYTES: Duration = Duration::from_millis(200);

/// A corpus input, by its length and its place in `Survey::names`; the shorter is the better example.
type Example = (usize, usize);

/// What is known of a block or an edge.
#[derive(Clone, Copy, Default)]
struct Visits {
    /// At least so many inputs have run it.
    inputs: u32,
    example: Option<Example>,
}

pub(crate) struct Survey {
    /// Some of the user's seeds, until they have been looked at.
    seeds: Vec<Vec<u8>>,
    /// Advice for the user.
    pub warnings: Vec<&'static str>,
    /// As the workers have them, for the next update.
    pub closest: Vec<Closest>,
    drivers: Drivers,
    follower: Follower,
    injects: bool,
    model: Arc<Program>,
    tracer: OnDemand,
    names: Vec<String>,
    /// A trimmed input takes the path of the one that it replaces, and must not count again.
    paths: HashSet<u64>,
    edges: Vec<Visits>,
    /// For each of the model's files, the name of its copy.
    sources: Vec<Option<String>>,
    dependences: HashMap<BlockId, Dependence>,
}

impl Survey {
    pub fn new(launcher: &Launcher, model: Arc<Program>, has_taint: bool, seeds: Vec<Vec<u8>>) -> Self {
        Self {
            seeds,
            warnings: Vec::new(),
            injects: launcher.settings.injects,
            closest: Vec::new(),
            drivers: Drivers::default(),
            follower: if has_taint { Follower::new(launcher) } else { Follower::default() },
            edges: vec![Visits::default(); model.edges as usize],
            model,
            tracer: OnDemand::new(launcher.config(Variant::Trace)),
            names: Vec::new(),
            paths: HashSet::new(),
            sources: Vec::new(),
            dependences: HashMap::new(),
        }
    }

    /// Runs what is new in the corpus until the deadline, and stores what is known by then.
    pub fn update(
        &mut self,
        executor: &mut Executor,
        deadline: Instant,
        most_for_bytes: Option<Duration>,
        store: &Store,
        findings: &[Finding],
        elapsed_s: f64,
    ) -> Result<()> {
        if advice::are_rejected(executor, &std::mem::take(&mut self.seeds))? {
            self.warnings.push(advice::SEEDS_REJECTED);
        }
        if self.sources.is_empty() {
            // Now, and not at the end, by when the user may be editing them.
            let copy = |path: &String| {
                let text =
                    (!is_system_source(path) && Path::new(path).is_file()).then(|| fs::read(path).ok());
                text.flatten().map(|text| store.save_source(&text)).transpose()
            };
            self.sources = self.model.files.iter().map(copy).collect::<Result<_>>()?;
        }
        let unmeasured = self.run_corpus(executor, deadline, store)?;
        // What a resumed campaign had is better than a part of what it has now.
        let had_more =
            || store.folder().coverage().ok().flatten().is_some_and(|old| old.inputs > self.paths.len());
        if unmeasured > 0 && had_more() {
            return Ok(());
        }
        let blocks = self.blocks(findings);
        let (mut ranked, mut uncalled) = blockers::rank(&self.model, &blocks);
        let blockers_total = ranked.len();
        ranked.truncate(LISTED);
        let examples = ranked.iter().filter_map(|&(block, _)| Some((block, blocks[block.index()].example?)));
        if let Some(most) = most_for_bytes {
            let for_bytes = deadline.saturating_duration_since(Instant::now()).min(most);
            self.find_bytes(examples, Instant::now() + for_bytes.max(LEAST_FOR_BYTES), store)?;
        }
        let describe = |(block, mut blocker)| {
            self.dependences.get(&block).inspect(|dependence| dependence.describe(&mut blocker));
            if !self.injects && blockers::tests_allocation(&self.model, block, &blocker) {
                blocker.role = Some(asiago_store::Role::Allocation);
            }
            blocker
        };
        let blockers = ranked.into_iter().map(describe).collect();
        uncalled.truncate(LISTED);
        let taint =
            (&mut self.follower, Instant::now() + most_for_bytes.map_or(Duration::ZERO, |_| LEAST_FOR_BYTES));
        let closest =
            self.drivers.list(&self.model, std::mem::take(&mut self.closest), findings, taint, store)?;
        store.save_coverage(&Coverage {
            closest,
            elapsed_s,
            inputs: self.paths.len(),
            unmeasured,
            files: lines::files(&self.model, &blocks, &self.sources),
            blockers,
            blockers_total,
            uncalled,
        })
    }

    /// For a bug whose reports do not tell which bytes drive it.
    pub fn bytes_at(&mut self, frame: &Frame, input: &[u8]) -> Bytes {
        self.follower.bytes_at(&self.model, frame, input)
    }

    /// Many blockers share their example, so each input is run for all of them at once. Taint goes first, as it
    /// takes one run where changing bytes takes a thousand.
    fn find_bytes(
        &mut self,
        examples: impl Iterator<Item = (BlockId, Example)>,
        deadline: Instant,
        store: &Store,
    ) -> Result<()> {
        let mut groups: Vec<(&String, Vec<BlockId>)> = Vec::new();
        for (block, name) in examples.map(|(block, (_, index))| (block, &self.names[index])) {
            if self.dependences.get(&block).is_none_or(|known| known.input != *name) {
                match groups.iter_mut().find(|group| group.0 == name) {
                    Some(group) => group.1.push(block),
                    None => groups.push((name, vec![block])),
                }
            }
        }
        let mut unlabelled = Vec::new();
        for (name, mut blocks) in groups.into_iter().take_while(|_| Instant::now() < deadline) {
            let Some(input) = store.folder().corpus_input(name) else { continue };
            let taint = self.follower.follow(&input).unwrap_or_default();
            let roles = Roles::new(&self.model, &taint, &input);
            blocks.retain(|&block| {
                let Some(dependence) = dependence::by_taint(&taint, &roles, block, &input) else {
                    return true;
                };
                self.dependences.insert(block, dependence);
                false
            });
            unlabelled.extend((!blocks.is_empty()).then_some((input, blocks)));
        }
        for (input, blocks) in unlabelled.into_iter().take_while(|_| Instant::now() < deadline) {
            let found = dependence::by_changes(self.tracer.get()?, &blocks, &input, deadline)?;
            self.dependences.extend(blocks.into_iter().zip(found));
        }
        Ok(())
    }

    /// Returns how many inputs are left.
    fn run_corpus(&mut self, executor: &mut Executor, deadline: Instant, store: &Store) -> Result<usize> {
        let folder = store.folder().clone();
        let known: HashSet<_> = self.names.iter().collect();
        let mut fresh = folder.corpus_names()?;
        fresh.retain(|name| !known.contains(name));
        for (number, names) in fresh.chunks(BATCH_INPUTS).enumerate() {
            if number > 0 && Instant::now() >= deadline {
                return Ok(fresh.len() - number * BATCH_INPUTS);
            }
            let batch: Batch =
                names.iter().map(|name| folder.corpus_input(name).unwrap_or_default()).collect();
            let outcome = executor.run(&batch, Want::Coverage)?;
            for coverage in &outcome.coverage {
                let is_new = self.paths.insert(outcome.runs[coverage.index].path);
                let example = (batch.get(coverage.index).len(), self.names.len() + coverage.index);
                for &(edge, _) in &coverage.hits {
                    if let Some(visits) = self.edges.get_mut(edge as usize) {
                        visits.inputs += u32::from(is_new);
                        visits.example = Some(visits.example.map_or(example, |other| other.min(example)));
                    }
                }
            }
            self.names.extend_from_slice(&names[..outcome.runs.len()]);
            if outcome.runs.len() < batch.len() {
                return Ok(fresh.len() - number * BATCH_INPUTS);
            }
            if number == 0 && !self.warnings.contains(&advice::UNSTABLE) {
                let again = executor.run(&batch, Want::Digest)?.runs;
                let differs =
                    |(a, b): (&asiago_exec::Run, &asiago_exec::Run)| a.status == b.status && a.path != b.path;
                self.warnings
                    .extend(outcome.runs.iter().zip(&again).any(differs).then_some(advice::UNSTABLE));
            }
        }
        Ok(0)
    }

    /// A block without a counter takes its figures from the most visited edge that implies it.
    fn blocks(&self, findings: &[Finding]) -> Vec<Visits> {
        let model = &*self.model;
        let mut edges: Vec<_> =
            (0..).map(EdgeId).zip(&self.edges).filter(|(_, visits)| visits.inputs > 0).collect();
        let (mut blocks, mut reach) = (vec![Visits::default(); model.blocks.len()], Reach::new(model));
        edges.sort_by_key(|(_, visits)| std::cmp::Reverse(visits.inputs));
        for (edge, visits) in &edges {
            reach.cover(model, *edge).iter().for_each(|block| blocks[block.index()].inputs = visits.inputs);
        }
        reach = Reach::new(model);
        edges.sort_by_key(|(_, visits)| visits.example);
        for (edge, visits) in &edges {
            reach.cover(model, *edge).iter().for_each(|block| blocks[block.index()].example = visits.example);
        }

        // A run that fails leaves no coverage, but its stack shows where it got to.
        let open = findings.iter().filter(|finding| finding.state == State::Open);
        let frames: HashSet<_> = open
            .flat_map(|finding| &finding.bug.frames)
            .map(|frame| (lines::base_name(&frame.file), frame.line))
            .collect();
        let names: Vec<_> = model.files.iter().map(|file| lines::base_name(file)).collect();
        for (id, block) in (0..).map(BlockId).zip(&model.blocks).filter(|_| !frames.is_empty()) {
            if block.lines.iter().any(|place| frames.contains(&(names[place.file.index()], place.line))) {
                for run in std::iter::successors(Some(id), |id| model.blocks[id.index()].dominator) {
                    blocks[run.index()].inputs = blocks[run.index()].inputs.max(1);
                }
            }
        }
        blocks
    }
}
