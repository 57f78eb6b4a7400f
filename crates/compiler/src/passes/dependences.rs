//! What each block takes from others, for a directed search to tell which code a target depends on.
//!
//! Pointers are not followed. Memory is divided into *cells*: one for each global, each local variable, and each
//! field of a type, in whichever object. What a pointer in a cell points to counts as that cell.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use asiago_variant::Digest;
use serde::{Deserialize, Serialize};

use super::registers::node_of;
use crate::llvm::{Linkage, Module, Opcode, Operator, Value};

/// How many offsets and loads an address is followed through.
const MOST_STEPS: usize = 8;

/// A cell is known by a hash that is the same in every unit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Dependences {
    /// The nodes whose values it uses.
    pub uses: BTreeSet<u32>,
    pub reads: BTreeSet<u64>,
    pub writes: BTreeSet<u64>,
}

/// A symbol, with its unit if it is local.
type Name = (String, Option<Digest>);

#[derive(Hash)]
enum Cell<'a> {
    Global(Name),
    /// Its function, and its number there.
    Local(Name, usize),
    Field(&'a str, u64),
    Arguments(Name),
    Result(Name),
}

impl Cell<'_> {
    fn key(self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

/// One for each of so many nodes. The module must come from [`registers::copy`](super::registers::copy).
pub fn of(module: &Module, unit: Digest, function: Value, nodes: usize) -> Vec<Dependences> {
    let node_of: HashMap<_, _> =
        function.blocks().filter_map(|block| Some((block, node_of(module, block)?))).collect();
    let (mut all, mut cells) =
        (vec![Dependences::default(); nodes], Cells { unit, function, locals: HashMap::new() });
    let (arguments, result) =
        (Cell::Arguments(cells.name(function)).key(), Cell::Result(cells.name(function)).key());
    for block in function.blocks() {
        let Some(&node) = node_of.get(&block) else { continue };
        let own = &mut all[node as usize];
        for instruction in block.instructions().filter(|&instruction| !module.is_check(instruction)) {
            for operand in instruction.operands() {
                if operand.is_parameter() {
                    own.reads.insert(arguments);
                } else if operand.is_instruction() && operand.opcode() != Opcode::Alloca {
                    own.uses.extend(node_of.get(&operand.block()));
                }
            }
            match instruction.opcode() {
                Opcode::Load => own.reads.extend(cells.at(instruction.operand(0))),
                Opcode::Store if module.tag(instruction).is_some() => {
                    own.writes.extend(cells.at(instruction.operand(1)))
                }
                Opcode::Phi => {
                    own.uses.extend(instruction.incoming().iter().filter_map(|(_, from)| node_of.get(from)))
                }
                Opcode::Return => own.writes.extend(instruction.operands().first().map(|_| result)),
                Opcode::Call | Opcode::Invoke => cells.add_call(instruction, own),
                _ => {}
            }
        }
        own.uses.remove(&node);
    }
    all
}

struct Cells {
    unit: Digest,
    function: Value,
    locals: HashMap<Value, usize>,
}

impl Cells {
    fn name(&self, global: Value) -> Name {
        (global.name(), (global.linkage() == Linkage::Local).then_some(self.unit))
    }

    fn add_call(&mut self, call: Value, own: &mut Dependences) {
        let name = call.callee().map(Value::name).unwrap_or_default();
        let is_copy = name.starts_with("llvm.mem");
        if name.starts_with("llvm.") && !is_copy {
            return;
        }
        if let Some(callee) = call.callee().filter(|_| !is_copy) {
            own.writes.insert(Cell::Arguments(self.name(callee)).key());
            own.reads.extend(call.users().next().map(|_| Cell::Result(self.name(callee)).key()));
        }
        for (nth, argument) in call.arguments().into_iter().enumerate() {
            let Some(cell) = self.at(argument).filter(|_| argument.kind().is_pointer()) else { continue };
            own.reads.insert(cell);
            // A function that is given a variable's address is likely to set it.
            let writes =
                if is_copy { nth == 0 } else { argument.opcode() != Opcode::Load && !argument.is_constant() };
            own.writes.extend(writes.then_some(cell));
        }
    }

    fn at(&mut self, mut address: Value) -> Option<u64> {
        for _ in 0..MOST_STEPS {
            if address.is_global_variable() {
                return Some(Cell::Global(self.name(address)).key());
            }
            match (address.operator(), address.opcode()) {
                (Some(Operator::Offset), _) => {
                    let field = address.operands().get(2).and_then(|index| index.constant());
                    if let Some(field) = field.filter(|_| address.indexed().is_structure()) {
                        let name = address.indexed().structure_name()?;
                        // LLVM numbers the types of one name, differently in each unit.
                        let is_number = |end: &str| end.bytes().all(|byte| byte.is_ascii_digit());
                        let plain = name
                            .rsplit_once('.')
                            .filter(|(_, end)| is_number(end))
                            .map_or(&*name, |(plain, _)| plain);
                        return Some(Cell::Field(plain, field).key());
                    }
                }
                (_, Opcode::Alloca) => {
                    let next = self.locals.len();
                    return Some(
                        Cell::Local(self.name(self.function), *self.locals.entry(address).or_insert(next))
                            .key(),
                    );
                }
                (_, Opcode::Load | Opcode::Phi) => {}
                _ => return None,
            }
            address = *address.operands().first()?;
        }
        None
    }
}

/// The instructions that name a global variable, and the other globals that hold its address.
pub fn users_of(global: Value) -> Vec<Value> {
    let (mut users, mut seen, mut waiting) = (Vec::new(), HashSet::new(), vec![global]);
    while let Some(used) = waiting.pop() {
        for user in used.users().filter(|&user| seen.insert(user)) {
            if user.is_instruction() || user.is_global_variable() { &mut users } else { &mut waiting }
                .push(user);
        }
    }
    users
}
