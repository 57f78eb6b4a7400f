//! Proves that checks of ASan and UBSan cannot fail, one function at a time.
//!
//! LLVM's optimizer would remove more of them, but it takes for granted that behaviour is defined.

mod order;
mod range;
mod scopes;
mod values;

use std::collections::{HashMap, HashSet};

use asiago_program::{Proof, Sanitizer};
use serde::{Deserialize, Serialize};

use self::order::Order;
use self::range::Range;
use self::scopes::{Position, Scopes};
use self::values::{Place, Values};
use super::diff::Site;
use super::registers::node_of;
use super::sanitizers::UNDEFINED_GUARD;
use crate::llvm::{Linkage, Module, Opcode, Value};

/// How many earlier accesses a later one is compared with.
const MOST_REMEMBERED: usize = 16;

/// A proof, and what only the link can tell about it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Claim {
    pub proof: Proof,
    /// It rests on the size of a global that, in a shared library, another module's may replace.
    pub needs_own_globals: bool,
}

impl Claim {
    fn of(proof: Proof) -> Self {
        Self { proof, needs_own_globals: false }
    }

    /// The claim for two checks together.
    pub fn both(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        let (one, other) = (one?, other?);
        let needs_own_globals = one.needs_own_globals || other.needs_own_globals;
        Some(Self { proof: one.proof.max(other.proof), needs_own_globals })
    }
}

/// Whether the unit poisons memory by itself, which may be that of any variable in the program.
pub fn poisons_memory(module: &Module) -> bool {
    let poisons = |name: String| {
        ["__asan_poison_", "__sanitizer_annotate_"].iter().any(|start| name.starts_with(start))
            && !name.ends_with("array_cookie")
    };
    module.functions().into_iter().map(Value::name).any(poisons)
}

/// What is proved in one function.
#[derive(Default)]
pub struct Proofs {
    /// For all checks of a sanitizer in a node and on a line.
    claims: HashMap<(Sanitizer, u32, u32), Option<Claim>>,
    /// The lines that hand a pointer to a function. ASan may check it there, and the line gets the blame.
    calling_lines: HashSet<u32>,
}

impl Proofs {
    pub fn of(&self, sanitizer: Sanitizer, site: &Site) -> Option<Claim> {
        let line = site.source.as_ref().map_or(0, |source| source.line);
        match sanitizer {
            Sanitizer::Address if self.calling_lines.contains(&line) => None,
            Sanitizer::Address if site.is_update => Some(Claim::of(Proof::NoCheck)),
            _ if !site.has_own_source => None,
            _ => *self.claims.get(&(sanitizer, site.node, line))?,
        }
    }

    fn add(&mut self, sanitizer: Sanitizer, node: u32, instruction: Value, claim: Option<Claim>) {
        let key = (sanitizer, node, instruction.line_number());
        self.claims.entry(key).and_modify(|others| *others = Claim::both(*others, claim)).or_insert(claim);
    }
}

/// By the functions' names. The module must come from [`registers::copy`](super::registers::copy).
pub fn prove(module: &Module) -> HashMap<String, Proofs> {
    let functions = module.definitions();
    let has_constructors =
        functions.iter().any(|function| function.name().starts_with("__cxx_global_var_init"));
    // After `longjmp`, and in a coroutine, control comes by ways that the blocks do not show.
    let jumps = module.functions().into_iter().filter(|function| {
        function.has_attribute("returns_twice") || function.name().starts_with("llvm.eh.sjlj.setjmp")
    });
    let jumping: HashSet<_> = jumps.flat_map(Value::calls).map(Value::function).collect();
    let is_plain =
        |function: &Value| !jumping.contains(function) && !function.has_attribute("presplitcoroutine");
    let prove = |function: Value| {
        let order = Order::new(function);
        let (values, scopes) = (Values::new(module, &order), Scopes::new(&order));
        let prover =
            Prover { module, order: &order, values, scopes, has_constructors, proofs: Proofs::default() };
        (function.name(), prover.run())
    };
    functions.into_iter().filter(is_plain).map(prove).collect()
}

/// The base, offset and size of an access that no optimizer removes while it keeps a later read of the same bytes.
type Checked = (Value, u64, u64);

struct Prover<'a> {
    module: &'a Module,
    order: &'a Order,
    values: Values<'a>,
    scopes: Scopes<'a>,
    /// ASan can poison the globals that they are yet to construct.
    has_constructors: bool,
    proofs: Proofs,
}

impl Prover<'_> {
    fn run(mut self) -> Proofs {
        let (module, order) = (self.module, self.order);
        // For each node, what has been checked on the one way to it since the last call.
        let mut checked: HashMap<u32, Vec<Checked>> = HashMap::new();
        for (number, &block) in order.blocks.iter().enumerate() {
            let Some(node) = node_of(module, block) else { continue };
            let inherited = || match order.predecessors[number][..] {
                // A call that throws may stand in the middle of its node.
                [only] if order.blocks[only].terminator().opcode() != Opcode::Invoke => {
                    checked.get(&node_of(module, order.blocks[only])?).cloned()
                }
                _ => None,
            };
            let mut earlier = checked.get(&node).cloned().or_else(inherited).unwrap_or_default();
            for (nth, instruction) in block.instructions().enumerate() {
                match instruction.opcode() {
                    Opcode::Call | Opcode::Invoke => {
                        self.call(instruction, node, (number, nth), &mut earlier)
                    }
                    Opcode::Load | Opcode::Store
                        if !module.is_check(instruction) && module.tag(instruction).is_some() =>
                    {
                        let claim = self.access(instruction, node, (number, nth), &mut earlier);
                        self.proofs.add(Sanitizer::Address, node, instruction, claim);
                    }
                    Opcode::Atomic => {
                        earlier.clear();
                        self.proofs.add(Sanitizer::Address, node, instruction, None);
                    }
                    _ => {}
                }
            }
            checked.insert(node, earlier);
        }
        self.proofs
    }

    fn call(&mut self, call: Value, node: u32, at: Position, earlier: &mut Vec<Checked>) {
        let name = call.callee().map(Value::name).unwrap_or_default();
        if name == UNDEFINED_GUARD {
            let claim = self.undefined(at.0);
            return self.proofs.add(Sanitizer::Undefined, node, call, claim);
        }
        if self.module.is_check(call) {
            return;
        }
        let takes_pointer = call.arguments().iter().any(|argument| argument.kind().is_pointer());
        let intrinsic = name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next());
        if takes_pointer || intrinsic.is_none() {
            earlier.clear();
        }
        match intrinsic {
            Some("lifetime") => {}
            Some(kind @ ("memset" | "memcpy" | "memmove")) => {
                let claim = self.bulk(call, kind, at);
                self.proofs.add(Sanitizer::Address, node, call, claim);
            }
            _ if takes_pointer || name.is_empty() => {
                self.proofs.calling_lines.insert(call.line_number());
            }
            _ => {}
        }
    }

    /// The check at the end of a block passes if it takes its first side.
    fn undefined(&mut self, block: usize) -> Option<Claim> {
        let (branch, sides) = (self.order.blocks[block].terminator(), self.order.blocks[block].successors());
        if branch.opcode() != Opcode::Branch || sides.len() != 2 || !self.module.is_check(branch) {
            return None;
        }
        let passes = self.values.at(branch.operand(0), block)?;
        (passes.constant() == Some(1)).then_some(Claim::of(passes.why))
    }

    fn access(
        &mut self,
        access: Value,
        node: u32,
        at: Position,
        earlier: &mut Vec<Checked>,
    ) -> Option<Claim> {
        let writes = access.opcode() == Opcode::Store;
        let (address, value) =
            if writes { (access.operand(1), access.operand(0)) } else { (access.operand(0), access) };
        let (place, size) =
            (self.values.place(address, at.0), self.module.accessed_bytes(value.kind()).constant()?);
        if let Some(claim) = self.inside(place, Range::exactly(size, 64), writes, at) {
            return Some(claim);
        }
        let bytes = (place.base, place.offset.constant()?, size);
        // A write is never a repeat: it may fault where a read did not, and it makes an earlier write needless.
        if !writes && earlier.contains(&bytes) {
            return Some(Claim::of(Proof::Repeated));
        }
        if writes || self.decides(access, node, 4) {
            earlier.drain(..earlier.len().saturating_sub(MOST_REMEMBERED));
            earlier.push(bytes);
        }
        None
    }

    /// Whether the branch at the end of the node depends on the value, through at most so many operations.
    fn decides(&self, value: Value, node: u32, steps: u32) -> bool {
        let mut users =
            value.users().filter(|&user| self.module.tag(user) == Some(node) && !self.module.is_check(user));
        users.any(|user| match user.opcode() {
            Opcode::Branch | Opcode::Switch => true,
            opcode => {
                steps > 0
                    && (opcode == Opcode::Compare || user.operator().is_some())
                    && self.decides(user, node, steps - 1)
            }
        })
    }

    fn bulk(&mut self, call: Value, kind: &str, at: Position) -> Option<Claim> {
        let (to, bytes) = (self.values.place(call.operand(0), at.0), self.values.at(call.operand(2), at.0)?);
        let written = self.inside(to, bytes, true, at);
        if kind == "memset" {
            return written;
        }
        let from = self.values.place(call.operand(1), at.0);
        let may_overlap = kind == "memcpy" && from.base == to.base;
        Claim::both(written, self.inside(from, bytes, false, at)).filter(|_| !may_overlap)
    }

    /// That the bytes lie within a variable that is alive.
    fn inside(&mut self, place: Place, bytes: Range, writes: bool, at: Position) -> Option<Claim> {
        let (proof, base) = (self.values.holds(place, bytes)?, place.base);
        if base.opcode() == Opcode::Alloca {
            return self.scopes.is_alive(base, at).then_some(Claim::of(proof));
        }
        let may_fail = if base.is_read_only() { writes } else { self.has_constructors };
        (!may_fail).then(|| Claim { proof, needs_own_globals: base.linkage() != Linkage::Local })
    }
}
