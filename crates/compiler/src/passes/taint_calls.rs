//! Passes labels into and out of functions, through the runtime's [`CallLabels`].

use std::mem::offset_of;

use asiago_abi::{CallLabels, LABELLED_ARGUMENTS};

use super::flow;
use super::labels::{LABEL_BITS, Labels};
use super::models::{self, Model};
use crate::llvm::{Cursor, Module, Opcode, Value};

const CALLEE: usize = offset_of!(CallLabels, callee);
const RETURNER: usize = offset_of!(CallLabels, returner);
const RESULT: usize = offset_of!(CallLabels, result);
const VARIADIC: usize = offset_of!(CallLabels, variadic);
const VARIADIC_BYTES: usize = offset_of!(CallLabels, variadic_bytes);

/// The trace variant's hooks, and the arguments whose labels the taint variant's take as well.
const HOOKS: [(&str, &[usize]); 7] = [
    ("compare", &[1, 2]),
    ("switch", &[1]),
    ("compare_bytes", &[]),
    ("call", &[1]),
    ("access", &[3, 4]),
    ("access_string", &[3, 5]),
    ("operation", &[2, 3]),
];

/// The label of a function's variadic arguments, and how many bytes of them are on the stack.
pub type Variadic = Option<[Value; 2]>;

fn field(module: &Module, offset: usize) -> Value {
    module.address("__asiago_call_labels", offset as u64)
}

fn argument(module: &Module, index: usize) -> Value {
    field(module, offset_of!(CallLabels, arguments) + index * size_of::<u64>())
}

/// Whether a field names this function.
fn names(module: &Module, cursor: &Cursor, offset: usize, function: Value) -> Value {
    cursor.equal(cursor.load(function.kind(), field(module, offset)), function)
}

/// Gives each invoke with a result a block of its own to take that result's label in.
pub fn split_invoke_edges(module: &Module, function: Value) {
    let (order, predecessors) = flow::walk(function);
    for from in order {
        if from.terminator().opcode() == Opcode::Invoke && from.terminator().kind().is_data() {
            let to = from.successors()[0];
            if predecessors[&to].len() > 1 || !to.phis().is_empty() {
                flow::split_edge(module, from, to);
            }
        }
    }
}

/// Takes the labels of the parameters.
pub fn enter(labels: &mut Labels, function: Value) -> Variadic {
    let (module, instructions, parameters) = (labels.module, function.instructions(), function.parameters());
    let is_variadic = instructions.iter().any(|&call| starts_list(call));
    if parameters.is_empty() && !is_variadic {
        return None;
    }
    let cursor = module.before(instructions[0]);
    let is_meant = names(module, &cursor, CALLEE, function);
    // A caller with no labels to pass then need not say so.
    cursor.store(module.null(), field(module, CALLEE));
    let take = |address: Value, none: Value| cursor.select(is_meant, cursor.load(none.kind(), address), none);
    for (index, parameter) in parameters.into_iter().enumerate().take(LABELLED_ARGUMENTS) {
        if let Some(kind) = function.passed_by_value(index) {
            let original = take(argument(module, index), module.null());
            cursor.call("__asiago_taint_copy", None, &[parameter, original, module.accessed_bytes(kind)]);
        } else if parameter.users().next().is_some() {
            labels.set(parameter, Some(take(argument(module, index), labels.none())));
        }
    }
    is_variadic.then(|| [VARIADIC, VARIADIC_BYTES].map(|offset| take(field(module, offset), labels.none())))
}

pub fn leave(labels: &Labels, function: Value, exit: Value) {
    if let [result] = exit.operands()[..] {
        let cursor = labels.module.before(exit);
        cursor.store(function, field(labels.module, RETURNER));
        cursor.store(labels.or_none(result), field(labels.module, RESULT));
    }
}

fn starts_list(call: Value) -> bool {
    call.callee().is_some_and(|callee| callee.name().starts_with("llvm.va_start"))
}

/// Adds what takes the place of a hook or of an intrinsic that writes memory, if the call is one.
pub fn replace(labels: &Labels, call: Value) -> bool {
    let Some(name) = call.callee().map(Value::name) else { return false };
    let (module, arguments) = (labels.module, call.arguments());
    let cursor = module.before(call);
    if let Some((hook, operands)) =
        HOOKS.into_iter().find(|(hook, _)| name.strip_prefix("__asiago_") == Some(hook))
    {
        let more: Vec<_> = operands.iter().map(|&index| labels.or_none(arguments[index])).collect();
        // The others also depend on labels in memory, or tell the runtime who is calling.
        let needs_label = ["compare", "switch", "operation"].contains(&hook);
        if !needs_label || more.iter().any(|&label| label != labels.none()) {
            cursor.call(&format!("__asiago_taint_{hook}"), None, &[arguments, more].concat());
        }
        return true;
    }
    // The code generator might or might not call libc, whose interceptors move labels too.
    let pointer = Some(module.null().kind());
    match (name.strip_prefix("llvm.").and_then(|name| name.split('.').next()), &arguments[..]) {
        (Some("memcpy" | "memmove"), &[to, from, len, _])
            if module.is_address(to) && module.is_address(from) =>
        {
            cursor.call("__asan_memmove", pointer, &[to, from, cursor.word(len)]);
        }
        (Some("memset"), &[to, byte, len, _]) if module.is_address(to) => {
            cursor.call("__asan_memset", pointer, &[to, cursor.resize(byte, 32), cursor.word(len)]);
            if let Some(label) = labels.get(byte) {
                labels.store(&cursor, to, cursor.word(len), Some(label));
            }
        }
        _ => return false,
    }
    true
}

/// Passes the labels of the arguments, and gives that of the result.
pub fn call(labels: &Labels, call: Value, variadic: Variadic) -> Option<Value> {
    let (module, callee, arguments) = (labels.module, call.callee(), call.arguments());
    let is_used = call.kind().is_data() && call.users().next().is_some();
    let after = || module.before(call.next().unwrap_or_else(|| call.block().successors()[0].start()));
    if let Some([label, stack_bytes]) = variadic.filter(|_| starts_list(call)) {
        after().call("__asiago_taint_va_start", None, &[arguments[0], label, stack_bytes]);
        return None;
    }
    let name = callee.map(Value::name).unwrap_or_default();
    let is_assembly = callee.is_none() && !call.is_indirect_call();
    if is_assembly || name.starts_with("llvm.") || !module.is_address(call.called()) {
        return is_used.then(|| labels.union(&module.before(call), &arguments))?;
    }

    pass_arguments(labels, call, &arguments);
    if call.must_be_last() {
        return None;
    }
    let model = callee.filter(|callee| callee.is_declaration()).and_then(|_| models::find(&name, call));
    match model {
        Some(Model::Arguments) => is_used.then(|| labels.union(&after(), &arguments))?,
        Some(Model::Allocation { sizes }) => {
            let cursor = after();
            let size = labels.union(&cursor, &arguments[sizes])?;
            cursor.call("__asiago_taint_allocation", None, &[call, size]);
            None
        }
        Some(Model::Runtime { function, arguments: used }) => {
            let cursor = after();
            let words: Vec<_> =
                [&[call], &arguments[used]].concat().into_iter().map(|value| cursor.word(value)).collect();
            Some(labels.ask(&cursor, &format!("__asiago_taint_{function}"), &words))
        }
        None => is_used.then(|| {
            let cursor = after();
            let label = cursor.load(module.int_type(LABEL_BITS), field(module, RESULT));
            cursor.select(names(module, &cursor, RETURNER, call.called()), label, labels.none())
        }),
    }
}

fn pass_arguments(labels: &Labels, call: Value, arguments: &[Value]) {
    let (module, (fixed, extra)) = (labels.module, arguments.split_at(call.fixed_arguments()));
    let passed =
        |(index, &value): (usize, &Value)| call.passed_by_value(index).map(|_| value).or(labels.get(value));
    if extra.is_empty() && fixed.iter().enumerate().all(|argument| passed(argument).is_none()) {
        return;
    }
    let cursor = module.before(call);
    for (index, label) in fixed.iter().enumerate().map(passed).enumerate().take(LABELLED_ARGUMENTS) {
        cursor.store(label.unwrap_or(labels.none()), argument(module, index));
    }
    if !extra.is_empty() {
        cursor.store(labels.union(&cursor, extra).unwrap_or(labels.none()), field(module, VARIADIC));
        let bytes = stack_bytes(arguments) - stack_bytes(fixed);
        cursor.store(module.int(32, bytes as u64), field(module, VARIADIC_BYTES));
    }
    cursor.store(call.called(), field(module, CALLEE));
}

/// At least so many bytes of these arguments find no register.
fn stack_bytes(arguments: &[Value]) -> usize {
    const INTEGER_REGISTERS: usize = 6;
    const FLOAT_REGISTERS: usize = 8;
    let floats = arguments.iter().filter(|argument| argument.kind().is_float_or_vector()).count();
    8 * ((arguments.len() - floats).saturating_sub(INTEGER_REGISTERS)
        + floats.saturating_sub(FLOAT_REGISTERS))
}
