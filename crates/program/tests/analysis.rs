use asiago_program::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// One function, with a counter in every block.
fn program<S: AsRef<[u32]>>(successors: &[S], targets: &[u32]) -> Program {
    let block = |(id, successors): (u32, &S)| Block {
        function: FunctionId(0),
        successors: successors.as_ref().iter().copied().map(BlockId).collect(),
        unwinds_to: Vec::new(),
        calls: Vec::new(),
        calls_indirectly: false,
        dominator: None,
        counter: Some(EdgeId(id)),
        location: None,
        lines: Vec::new(),
    };
    let target =
        |&block| Target { block: BlockId(block), location: None, sanitizer: Sanitizer::Address, score: 1 };
    Program {
        functions: vec![Function { name: "f".into(), entry: BlockId(0) }],
        blocks: (0..).zip(successors).map(block).collect(),
        targets: targets.iter().map(target).collect(),
        edges: successors.len() as u32,
        ..Program::default()
    }
}

fn distances(program: &Program) -> Vec<Option<f32>> {
    let distances = Distances::new(&Graph::new(program), program.targets.iter().map(|target| target.block));
    (0..program.blocks.len() as u32).map(|block| distances.of(BlockId(block))).collect()
}

fn off_path(program: &Program) -> usize {
    blocks_off_path(&Graph::new(program), program.targets.iter().map(|target| target.block))
}

fn close(a: Option<f32>, b: Option<f32>) -> bool {
    a.is_some() == b.is_some() && (a.unwrap_or(0.0) - b.unwrap_or(0.0)).abs() < 1e-4
}

#[test]
fn the_harmonic_mean_plus_one() {
    let program = program::<&[u32]>(&[&[1, 2], &[2, 5], &[3, 5], &[4], &[], &[]], &[4]);
    let expected = [Some(2.0 / (1.0 / 2.0 + 1.0) + 1.0), Some(2.0), Some(1.0), Some(0.0), Some(0.0), None];
    assert!(distances(&program).into_iter().zip(expected).all(|(a, b)| close(a, b)));
    assert_eq!(off_path(&program), 1);
}

#[test]
fn going_round_a_loop_does_not_count() {
    let program = program::<&[u32]>(&[&[1, 2], &[0], &[3, 4], &[], &[]], &[3]);
    assert_eq!(distances(&program), [Some(2.0), Some(2.0), Some(1.0), Some(0.0), None]);
}

#[test]
fn calls_and_handlers_are_free() {
    let mut program = program::<&[u32]>(&[&[], &[2, 3], &[], &[], &[]], &[2]);
    program.functions.push(Function { name: "g".into(), entry: BlockId(1) });
    program.blocks[0].calls.push(FunctionId(1));
    program.blocks[4].unwinds_to.push(BlockId(2));
    assert_eq!(distances(&program), [Some(1.0), Some(1.0), Some(0.0), None, Some(0.0)]);
}

#[test]
fn a_cycle_of_300_000_conditionals() {
    const BLOCKS: u32 = 300_000;
    let successors: Vec<_> = (0..BLOCKS).map(|block| [(block + 1) % BLOCKS, block / 2]).collect();
    let farthest = distances(&program(&successors, &[BLOCKS - 1]))[0];
    assert!(close(farthest.map(|distance| distance / BLOCKS as f32), Some(1.0)));
}

#[test]
fn blocks_without_a_counter_are_inferred() {
    let mut program = program::<&[u32]>(&[&[1, 2], &[3], &[3], &[4], &[]], &[0, 2, 3, 3]);
    for (block, dominator) in [(1, 0), (2, 0), (3, 0), (4, 3)] {
        program.blocks[block].dominator = Some(BlockId(dominator));
    }
    (program.blocks[0].counter, program.blocks[3].counter) = (None, None);
    let mut reach = Reach::new(&program);
    assert_eq!(reach.cover(&program, EdgeId(1)), [1, 0, 3].map(BlockId));
    assert_eq!(reach.cover(&program, EdgeId(1)), []);
    assert_eq!(reach.targets_reached(), 3);
    assert!(reach.unreached_targets().eq([BlockId(2)]));
    assert!(reach.open_sides(&program, BlockId(0)).eq([BlockId(2)]));
}

#[test]
fn hot_targets_are_pruned_and_a_high_score_protects() {
    let mut program = program::<&[u32]>(&[&[][..]; 4], &[0, 1, 2, 3]);
    program.targets[2].score = 50;
    assert_eq!(pruned(&program, &[1000, 8, 9, 0]), [true, true, false, false]);
    assert_eq!(pruned(&program, &[]), [false; 4]);
}

const BLOCKS: u32 = 12;

fn graphs() -> impl Strategy<Value = (Vec<Vec<u32>>, Vec<u32>)> {
    (vec(vec(0..BLOCKS, 0..4), BLOCKS as usize), vec(0..BLOCKS, 0..3))
}

/// The definition, which ends on a graph without cycles.
fn by_recursion(successors: &[Vec<u32>], targets: &[u32], block: u32) -> Option<f32> {
    let sides = &successors[block as usize];
    let near: Vec<f32> = sides.iter().filter_map(|&side| by_recursion(successors, targets, side)).collect();
    match near.as_slice() {
        _ if targets.contains(&block) => Some(0.0),
        [] => None,
        &[only] if sides.len() == 1 => Some(only),
        _ if near.contains(&0.0) => Some(1.0),
        _ => Some(near.len() as f32 / near.iter().map(|distance| distance.recip()).sum::<f32>() + 1.0),
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn without_cycles_it_is_the_definition((mut successors, targets) in graphs()) {
        for (block, sides) in (0..).zip(&mut successors) {
            sides.retain(|&side| side > block);
            sides.sort_unstable();
            sides.dedup();
        }
        for (block, distance) in (0..).zip(distances(&program(&successors, &targets))) {
            prop_assert!(close(distance, by_recursion(&successors, &targets, block)));
        }
    }

    #[test]
    fn exactly_the_blocks_with_a_path_have_a_distance((successors, targets) in graphs()) {
        let mut has_path: Vec<bool> = (0..BLOCKS).map(|block| targets.contains(&block)).collect();
        for block in (0..successors.len()).cycle().take(successors.len().pow(2)) {
            has_path[block] |= successors[block].iter().any(|&side| has_path[side as usize]);
        }
        let program = program(&successors, &targets);
        prop_assert_eq!(off_path(&program), has_path.iter().filter(|&&has| !has).count());
        prop_assert!(distances(&program).iter().map(Option::is_some).eq(has_path));
    }

    #[test]
    fn updating_gives_what_recomputing_does(
        (mut successors, targets) in graphs(),
        most_sides in 1..4_usize,
        rounds in vec(vec((0..BLOCKS, 0..BLOCKS), 0..3), 1..8),
    ) {
        successors.iter_mut().step_by(2).for_each(|sides| sides.truncate(most_sides - 1));
        let mut program = program(&successors, &targets);
        let function = |entry| Function { name: String::new(), entry: BlockId(entry) };
        program.functions = (0..BLOCKS).map(function).collect();
        let targets = || targets.iter().copied().map(BlockId);
        let mut graph = Graph::new(&program);
        let mut distances = Distances::new(&graph, targets());
        for calls in rounds {
            calls.iter().for_each(|&(from, to)| program.blocks[from as usize].calls.push(FunctionId(to)));
            let calls: Vec<_> = calls.into_iter().map(|(from, to)| (BlockId(from), BlockId(to))).collect();
            let growth = graph.add_calls(&calls);
            distances.update(&graph, &growth);
            prop_assert_eq!(&distances, &Distances::new(&Graph::new(&program), targets()));
        }
    }

    #[test]
    fn the_order_of_the_blocks_does_not_matter((successors, targets) in graphs()) {
        let mirror = |blocks: &Vec<u32>| blocks.iter().map(|block| BLOCKS - 1 - block).collect::<Vec<_>>();
        let mirrored = program(&successors.iter().rev().map(mirror).collect::<Vec<_>>(), &mirror(&targets));
        let mut pairs = distances(&program(&successors, &targets)).into_iter().zip(distances(&mirrored).into_iter().rev());
        prop_assert!(pairs.all(|(a, b)| close(a, b)));
    }
}
