//! Marks the place in a harness up to which the runtime can run it once, for all inputs.
//!
//! The harness's start is cut into steps. Those that the input can influence must be *pure*: they touch only the
//! input, their own variables and new blocks, as a guard on the length or a copy does. The others share no
//! variable with them, so the two sorts can run in either order. Hooks between them let the runtime make all
//! the others first. Unless it asks for that, the harness runs as it was written.

mod purity;
mod steps;

use std::collections::HashSet;

use asiago_abi::MAX_PRELUDE_PARTS;
use asiago_variant::section::HARNESS;

use self::purity::Purity;
use self::steps::{Effects, Step};
use super::numbering::{Function, Numbering};
use crate::llvm::{Linkage, Module, Opcode, Value};

/// A function that is handed the input, and the variables that it keeps the address and the size in.
#[derive(Clone, Copy)]
struct Taker {
    function: Value,
    input: [Value; 2],
}

/// Some steps in a row that the input can influence, as the instructions that start them and that follow them.
struct PutOff {
    start: Value,
    end: Value,
    may_return: bool,
}

/// Call it before anything else changes the numbered blocks.
pub fn mark(module: &Module, numbering: &mut Numbering) -> Option<()> {
    let harness = module.definitions().into_iter().find(|function| function.name() == HARNESS)?;
    let mut purity = Purity::new(module);
    let [data, size] = harness.parameters()[..] else { return None };
    let mut taker = Taker::new(harness, [data, size]).filter(|_| harness.users().next().is_none())?;
    let mut has_prelude = false;
    while let Some((helper, calls_before)) = taker.helper(&mut purity) {
        (taker, has_prelude) = (helper, has_prelude || calls_before);
    }
    let steps = steps::cut(taker.function, taker.input, &mut purity)?;
    let dependent = (0..steps.len()).map_while(|len| dependent_steps(&steps[..len], taker.input)).last()?;
    let is_worth_skipping = |index: &usize| !dependent[*index] && steps[*index].body.calls_impure;
    let len =
        (0..dependent.len()).rfind(is_worth_skipping).map(|last| last + 1).or(has_prelude.then_some(0))?;

    let mut put_off: Vec<PutOff> = Vec::new();
    for index in (0..len).filter(|&index| dependent[index]) {
        let (start, end, may_return) = (steps[index].start, steps[index + 1].start, steps[index].may_return);
        match put_off.last_mut().filter(|last| last.end == start) {
            Some(last) => (last.end, last.may_return) = (end, last.may_return || may_return),
            None => put_off.push(PutOff { start, end, may_return }),
        }
    }
    let checkpoint = put_off.get(MAX_PRELUDE_PARTS - 1).map_or(steps[len].start, |first| first.start);
    put_off.truncate(MAX_PRELUDE_PARTS - 1);
    let function = numbering.functions.iter_mut().find(|function| function.value == taker.function)?;
    add_hooks(module, function, taker.input, &put_off, checkpoint);
    module.add_assembly(
        ".pushsection .rodata\n.weak __asiago_has_checkpoint\n__asiago_has_checkpoint: .byte 1\n.popsection\n",
    );
    Some(())
}

impl Taker {
    fn new(function: Value, [data, size]: [Value; 2]) -> Option<Self> {
        let variable = |parameter: Value| {
            let [store] = parameter.users().collect::<Vec<_>>()[..] else { return None };
            (store.opcode() == Opcode::Store && store.operand(1).opcode() == Opcode::Alloca)
                .then(|| store.operand(1))
        };
        let input = [variable(data)?, variable(size)?];
        (data.kind().is_pointer() && size.kind().bits() == Some(64)).then_some(Self { function, input })
    }

    /// The function that this one only passes the input on to, and whether it makes calls before that.
    fn helper(&self, purity: &mut Purity) -> Option<(Self, bool)> {
        // A variable's uses are its first store, and the load that the call takes.
        let only_use = |variable: Value| {
            let uses: Vec<_> = variable.users().collect();
            let load = *uses.iter().find(|user| user.opcode() == Opcode::Load).filter(|_| uses.len() == 2)?;
            let [call] = load.users().collect::<Vec<_>>()[..] else { return None };
            let helper =
                call.callee().filter(|it| it.linkage() == Linkage::Local && it.users().count() == 1)?;
            let place = call.arguments().iter().position(|&argument| argument == load)?;
            Some((call, helper, *helper.parameters().get(place)?))
        };
        let [(call, helper, data), (same_call, _, size)] =
            [only_use(self.input[0])?, only_use(self.input[1])?];
        // What follows would see the helper's prelude even if a guard of the helper's had turned the input away.
        let later = steps::after(call);
        let is_last = !later.contains(&call) && later.iter().all(|&it| purity.of(it));
        let mut earlier =
            self.function.instructions().into_iter().filter(|it| *it != call && !later.contains(it));
        let calls_before = earlier.any(|it| it.is_call() && !purity.of(it));
        // Through another parameter, pure code could reach what the prelude writes.
        let is_plain = call == same_call && helper.parameters().len() == 2;
        Self::new(helper, [data, size]).filter(|_| is_plain && is_last).map(|it| (it, calls_before))
    }
}

/// Which of the steps the input can influence, if they all can be put off.
fn dependent_steps(steps: &[Step], input: [Value; 2]) -> Option<Vec<bool>> {
    let (mut variables, mut dependent) = (HashSet::from(input), vec![false; steps.len()]);
    while let Some(index) = (0..steps.len())
        .find(|&index| !dependent[index] && !steps[index].body.variables.is_disjoint(&variables))
    {
        dependent[index] = true;
        // Another step's way out is never taken, or there is no checkpoint.
        for Effects { variables: more, is_impure, .. } in [&steps[index].body, &steps[index].way_out] {
            if *is_impure {
                return None;
            }
            variables.extend(more);
        }
    }
    Some(dependent)
}

fn add_hooks(
    module: &Module,
    function: &mut Function,
    input: [Value; 2],
    put_off: &[PutOff],
    checkpoint: Value,
) {
    let mut split = |at: Value| {
        let (tail, branch) = (at.block(), module.split_before(at));
        for blocks in function.nodes.iter_mut().map(|node| &mut node.blocks) {
            blocks
                .iter()
                .position(|&block| block == tail)
                .into_iter()
                .for_each(|at| blocks.insert(at, branch.block()));
        }
        branch
    };
    let branches: Vec<_> = put_off.iter().map(|steps| [split(steps.start), split(steps.end)]).collect();
    let last_branch = split(checkpoint);

    let divert = |branch: Value, hook: &str, arguments: &[Value], to| {
        let cursor = module.before(branch);
        cursor.branch(
            cursor.call(hook, Some(module.int_type(1)), arguments),
            to,
            branch.block().successors()[0],
        );
        branch.erase();
    };
    let starts: Vec<_> =
        put_off.iter().map(|steps| steps.start).chain([checkpoint]).map(Value::block).collect();
    for (index, (steps, [before, after])) in put_off.iter().zip(branches).enumerate() {
        divert(before, "__asiago_puts_off", &[module.int(32, steps.may_return.into())], steps.end.block());
        divert(after, "__asiago_skips", &[], starts[index + 1]);
    }
    let fetch = module.block_leading_to(starts[0], last_branch);
    let cursor = module.before(fetch.terminator());
    for (variable, hook) in input.into_iter().zip(["__asiago_input_data", "__asiago_input_size"]) {
        cursor.store(cursor.call(hook, Some(variable.allocated()), &[]), variable);
    }
    divert(last_branch, "__asiago_checkpoint", &[], fetch);
}
