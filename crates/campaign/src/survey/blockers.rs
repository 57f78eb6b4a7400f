//! Which conditionals keep the corpus from which checks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use asiago_program::{BlockId, Program, Sanitizer, Target, is_system_source};
use asiago_store::{Blocker, Unreached};

use super::Visits;

/// How many lines are listed behind a blocker.
const LINES_BEHIND: usize = 8;

/// The blockers, and the functions whose checks lie behind none; both with the most checks first.
pub(super) fn rank(model: &Program, blocks: &[Visits]) -> (Vec<(BlockId, Blocker)>, Vec<Unreached>) {
    let ways = ways(model, blocks);
    let is_own: Vec<_> = model.files.iter().map(|path| !is_system_source(path)).collect();
    let (mut blocked, mut uncalled) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for target in model.targets.iter().filter(|target| blocks[target.block.index()].inputs == 0) {
        let function = model.blocks[target.block.index()].function;
        match ways[target.block.index()] {
            _ if !target.location.is_some_and(|place| is_own[place.file.index()]) => {}
            Some((blocker, _)) => blocked.entry(blocker).or_default().push(target),
            None if blocks[model.functions[function.index()].entry.index()].inputs == 0 => {
                uncalled.entry(function).or_default().push(target);
            }
            // Only an exception, or the return of a call that never returned, leads here.
            None => {}
        }
    }

    let blocker = |(id, mut targets): (BlockId, Vec<&Target>)| {
        let block = &model.blocks[id.index()];
        let place = block.location?;
        targets.sort_by_key(|target| (ways[target.block.index()].map(|(_, steps)| steps), target.location));
        let mut lines: Vec<Vec<&Target>> = Vec::new();
        for &target in &targets {
            match lines.iter().position(|line| line[0].location == target.location) {
                Some(index) => lines[index].push(target),
                None if lines.len() < LINES_BEHIND => lines.push(vec![target]),
                None => {}
            }
        }
        let blocker = Blocker {
            function: model.functions[block.function.index()].name.clone(),
            file: place.file.index(),
            line: place.line,
            checks: targets.len(),
            behind: lines.iter().filter_map(|line| unreached(model, line)).collect(),
            ..Blocker::default()
        };
        Some((id, blocker))
    };
    let mut blockers: Vec<_> = blocked.into_iter().filter_map(blocker).collect();
    blockers.sort_by_key(|(_, blocker)| Reverse(blocker.checks));
    let mut uncalled: Vec<_> = uncalled.values().filter_map(|targets| unreached(model, targets)).collect();
    uncalled.sort_by_key(|function| Reverse(function.checks));
    (blockers, uncalled)
}

/// Whether it allocates, and then branches on something other than the input.
pub(super) fn tests_allocation(model: &Program, id: BlockId, blocker: &Blocker) -> bool {
    let mut callees =
        model.blocks[id.index()].calls.iter().map(|callee| &model.functions[callee.index()].name);
    let is_allocation = |target: &Target| target.block == id && target.sanitizer == Sanitizer::Leak;
    blocker.bytes.as_ref().is_none_or(|bytes| bytes.is_empty())
        && !blocker.depends_on_length
        && (model.targets.iter().any(is_allocation)
            || callees.any(|name| name.to_lowercase().contains("alloc")))
}

/// For each block that has not run, the nearest conditional that has and could lead to it, and how many
/// blocks away that is.
fn ways(model: &Program, blocks: &[Visits]) -> Vec<Option<(BlockId, u32)>> {
    let mut ways = vec![None; blocks.len()];
    let mut queue = VecDeque::new();
    for (id, block) in (0..).map(BlockId).zip(&model.blocks) {
        let is_own =
            || block.location.is_some_and(|place| !is_system_source(&model.files[place.file.index()]));
        if blocks[id.index()].example.is_some() && block.is_conditional() && is_own() {
            queue.extend(block.successors.iter().map(|&side| (side, id, 0)));
        }
    }
    while let Some((id, blocker, steps)) = queue.pop_front() {
        if blocks[id.index()].inputs == 0 && ways[id.index()].is_none() {
            ways[id.index()] = Some((blocker, steps));
            let block = &model.blocks[id.index()];
            let callees = block.calls.iter().map(|callee| &model.functions[callee.index()].entry);
            queue.extend(block.successors.iter().chain(callees).map(|&next| (next, blocker, steps + 1)));
        }
    }
    ways
}

/// At the place of the first.
fn unreached(model: &Program, targets: &[&Target]) -> Option<Unreached> {
    let place = targets.first()?.location?;
    let mut sanitizers: Vec<_> = targets.iter().map(|target| target.sanitizer).collect();
    sanitizers.sort();
    sanitizers.dedup();
    Some(Unreached {
        function: model.functions[model.blocks[targets[0].block.index()].function.index()].name.clone(),
        file: place.file.index(),
        line: place.line,
        checks: targets.len(),
        sanitizers: sanitizers.into_iter().map(|sanitizer| sanitizer.name().into()).collect(),
    })
}
