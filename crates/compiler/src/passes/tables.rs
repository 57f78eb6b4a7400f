//! Data coverage: finds the loads that give an automaton its next state, and counts the values that they load.
//!
//! Such a load reads a constant table, and its value goes into an index of a constant table. That leaves out the
//! tables that are merely tested, copied or hashed with, which would cost every run and tell nothing. The value
//! counts and not the index, since an automaton has many transitions for each state.

use std::collections::{HashMap, HashSet};

use super::numbering::Numbering;
use crate::llvm::{Module, Opcode, Type, Value};

/// Until the optimizer and the sanitizer are done, it stands for the store, as a counter's marker does.
const MARKER: &str = "llvm.annotation.i64.p0";
const SLOT_BYTES: u64 = 4;

/// Of a table, which shares its slots among larger values. A table of unknown size has the usual number.
const MOST_SLOTS: u64 = 4096;
const USUAL_SLOTS: u64 = 256;

/// A load whose values count, and its table's slots within the unit's. Their number is a power of two.
pub struct StateLoad {
    load: Value,
    first_slot: u32,
    slots: u32,
}

/// Memory as far as the flow of values tells it apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Variable(Value),
    /// That field of any structure of the type.
    Field(Type, Value),
    /// What a pointer variable points to.
    Behind(Value),
}

/// The state loads of a unit that is not optimized yet, and how many slots they have together.
pub fn find(module: &Module) -> (Vec<StateLoad>, u32) {
    let instructions: Vec<_> = module.definitions().into_iter().flat_map(Value::instructions).collect();
    let mut stored: HashMap<Place, Vec<Value>> = HashMap::new();
    for store in instructions.iter().filter(|store| store.opcode() == Opcode::Store) {
        stored.entry(place(store.operand(1))).or_default().push(store.operand(0));
    }
    let look_ups: HashMap<_, _> =
        instructions.iter().filter_map(|&load| Some((load, look_up(load, &stored)?))).collect();
    let indices = look_ups.values().flat_map(|(_, indices)| indices).copied().collect();
    let sources = sources_of(module, indices, stored);

    let (mut loads, mut tables, mut total) = (Vec::new(), HashMap::new(), 0);
    for &load in instructions.iter().filter(|load| sources.contains(load)) {
        let (Some(&(table, _)), Some(bits @ 8..=32)) = (look_ups.get(&load), load.kind().bits()) else {
            continue;
        };
        let (first_slot, slots) = *tables.entry(table).or_insert_with(|| {
            let size = table.initializer().map(|contents| module.size_of(contents.kind()));
            let elements = size.map_or(USUAL_SLOTS, |size| size / module.size_of(load.kind()));
            let slots = elements.next_power_of_two().min(MOST_SLOTS).min(1 << bits) as u32;
            total += slots;
            (total - slots, slots)
        });
        loads.push(StateLoad { load, first_slot, slots });
    }
    (loads, total)
}

fn place(address: Value) -> Place {
    match (address.opcode(), address.opcode() == Opcode::Offset && address.indexed().is_structure()) {
        (Opcode::Load, _) => Place::Behind(address.operand(0)),
        (_, true) => match address.operands()[..] {
            [_, _, field] => Place::Field(address.indexed(), field),
            _ => Place::Variable(address),
        },
        _ => Place::Variable(address),
    }
}

/// The table that a load reads, and its variable indices, if it has any.
fn look_up(load: Value, stored: &HashMap<Place, Vec<Value>>) -> Option<(Value, Vec<Value>)> {
    /// Pointer variables may be set from each other in a circle.
    const MOST_STEPS: usize = 8;
    let mut address = (load.opcode() == Opcode::Load).then(|| load.operand(0))?;
    let mut indices = Vec::new();
    for _ in 0..MOST_STEPS {
        match address.opcode() {
            Opcode::Offset => {
                indices.extend(address.operands()[1..].iter().filter(|index| !index.is_constant()));
                address = address.operand(0);
            }
            // A row of the table, in a pointer that is set once.
            Opcode::Load => match stored.get(&place(address.operand(0)))?[..] {
                [only] => address = only,
                _ => return None,
            },
            _ => return (address.is_table() && !indices.is_empty()).then_some((address, indices)),
        }
    }
    None
}

/// All that the values may have been computed from within the unit, other than by hashing or comparing.
fn sources_of(
    module: &Module,
    mut pending: Vec<Value>,
    mut stored: HashMap<Place, Vec<Value>>,
) -> HashSet<Value> {
    let parameters_of = |function: Value| {
        function
            .parameters()
            .into_iter()
            .enumerate()
            .map(move |(nth, parameter)| (parameter, (function, nth)))
    };
    let parameters: HashMap<_, _> = module.definitions().into_iter().flat_map(parameters_of).collect();
    let mut sources = HashSet::new();
    while let Some(value) = pending.pop() {
        if value.is_constant() || !sources.insert(value) {
            continue;
        }
        if let Some(&(function, nth)) = parameters.get(&value) {
            pending
                .extend(function.calls().into_iter().filter_map(|call| call.arguments().get(nth).copied()));
            continue;
        }
        match (value.opcode(), value.callee()) {
            (Opcode::Load, _) => pending.extend(stored.remove(&place(value.operand(0))).unwrap_or_default()),
            // UBSan's arithmetic.
            (_, Some(callee)) if callee.name().starts_with("llvm.") => pending.extend(value.arguments()),
            (_, Some(callee)) if sources.insert(callee) => {
                let ends = callee.blocks().map(|block| block.terminator());
                pending.extend(ends.filter(|end| end.opcode() == Opcode::Return).flat_map(Value::operands));
            }
            (Opcode::ExclusiveOr | Opcode::Compare | Opcode::Call | Opcode::Invoke, _) => {}
            _ if value.is_instruction() => pending.extend(value.operands()),
            _ => {}
        }
    }
    sources
}

pub fn mark(module: &Module, numbering: &Numbering) {
    let symbol = numbering.groups[0].slots_symbol();
    for &StateLoad { load, first_slot, slots } in &numbering.state_loads {
        let cursor = module.before(load.next().expect("a block does not end with a load"));
        let first = module.address(&symbol, u64::from(first_slot) * SLOT_BYTES);
        let arguments = [cursor.word(load), first, module.null(), module.int(32, u64::from(slots) - 1)];
        cursor.call(MARKER, Some(module.int_type(64)), &arguments);
    }
}

pub fn lower(module: &Module) {
    for marker in module.calls_to(MARKER) {
        let (cursor, value, one) = (module.before(marker), marker.operand(0), module.int(32, 1));
        let slot = cursor.masked(value, cursor.word(marker.operand(3)));
        cursor.store(one, cursor.element(one.kind(), marker.operand(1), slot));
        marker.replace_with(value);
    }
}
