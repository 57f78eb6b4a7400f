//! Describes a unit's functions, for the link to join into a `Program`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use asiago_program::{FileId, Location, Sanitizer};
use asiago_variant::Digest;
use asiago_variant::section::{Packed, Unit};
use serde::{Deserialize, Serialize};

use super::dependences::{self, Dependences};
use super::numbering::{self, Group};
use super::proofs::{self, Claim, Proofs};
use super::{comparisons, diff, registers};
use crate::llvm::{self, Linkage, Module, Source, Value};

#[derive(Default, Serialize, Deserialize)]
pub struct Description {
    pub groups: Vec<Group>,
    /// The locations' file ids are indices into this.
    pub files: Vec<String>,
    pub functions: Vec<Function>,
    /// The names by which other units can call its functions.
    pub exports: Vec<Export>,
    pub tokens: BTreeSet<Vec<u8>>,
    /// The file that was compiled, which may have no code.
    pub source: String,
    pub globals: Vec<Global>,
    pub poisons_memory: bool,
}

/// A global variable that the unit defines or uses.
#[derive(Serialize, Deserialize)]
pub struct Global {
    /// Its symbol, and whether that is local.
    pub key: (String, bool),
    pub name: String,
    pub is_defined: bool,
    /// Functions, their blocks and the lines.
    pub users: BTreeSet<(usize, usize, Location)>,
    /// The keys of the globals that hold its address.
    pub holders: Vec<(String, bool)>,
}

#[derive(Serialize, Deserialize)]
pub struct Export {
    pub symbol: String,
    pub function: usize,
    pub is_weak: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    pub group: usize,
    pub blocks: Vec<Block>,
    pub targets: Vec<Target>,
    /// One for each block.
    pub dependences: Vec<Dependences>,
}

/// It names other blocks by their index in the function, and its counter by its index in the group.
#[derive(Serialize, Deserialize)]
pub struct Block {
    pub successors: Vec<usize>,
    pub unwinds_to: Vec<usize>,
    pub calls: BTreeSet<Callee>,
    pub calls_indirectly: bool,
    pub dominator: Option<usize>,
    pub counter: Option<u32>,
    pub location: Option<Location>,
    pub lines: BTreeSet<Location>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Callee {
    /// An index into the unit's functions.
    Local(usize),
    Symbol(String),
}

#[derive(Serialize, Deserialize)]
pub struct Target {
    pub block: usize,
    pub location: Option<Location>,
    pub sanitizer: Sanitizer,
    pub score: u32,
    /// That it cannot fail.
    pub claim: Option<Claim>,
}

/// A call of a folded function: the calling node and place, and the names of all that the call stands for.
type FoldedCall = (u32, Option<Source>, Vec<String>);

/// Can be called once in a process.
pub fn describe(unit: &Packed<Unit>, sanitizers: &[Sanitizer]) -> Result<Description> {
    diff::set_options()?;
    let module = Module::parse(&unit.unpack()?)?;
    let numbering = numbering::number(&module, unit.digest)?;
    diff::tag(&module, &numbering);
    let in_registers = registers::copy(&module)?;
    let mut describer = Describer {
        proofs: &proofs::prove(&in_registers),
        indices: numbering.indices(),
        folded: &numbering.folded,
        file_ids: HashMap::new(),
        description: Description {
            groups: numbering.groups.clone(),
            source: without_dots(&module.main_file().unwrap_or_else(|| unit.about.source.clone())),
            poisons_memory: proofs::poisons_memory(&module),
            ..Description::default()
        },
    };
    let folded_calls: Vec<_> =
        numbering.functions.iter().map(|function| describer.add_function(function)).collect();
    describer.add_exports(&module);
    describer.add_data_flow(&in_registers, unit.digest, &numbering);

    for (sanitizer, diff) in diff::diffs(&module, &numbering, sanitizers)? {
        for (index, (function, folded_calls)) in numbering.functions.iter().zip(&folded_calls).enumerate() {
            describer.add_targets(index, sanitizer, &diff, &function.value.name(), folded_calls);
        }
    }
    Ok(describer.description)
}

struct Describer<'a> {
    proofs: &'a HashMap<String, Proofs>,
    indices: HashMap<Value, usize>,
    folded: &'a HashSet<Value>,
    file_ids: HashMap<String, FileId>,
    description: Description,
}

impl Describer<'_> {
    fn add_function(&mut self, function: &numbering::Function) -> Vec<FoldedCall> {
        let (mut blocks, mut folded_calls) = (Vec::new(), Vec::new());
        for ((index, node), counter) in (0..).zip(&function.nodes).zip(function.counters()) {
            let instructions: Vec<_> = node.blocks.iter().flat_map(|block| block.instructions()).collect();
            let mut block = Block {
                successors: node.successors.clone(),
                unwinds_to: node.unwinds_to.clone(),
                calls: BTreeSet::new(),
                calls_indirectly: false,
                dominator: node.dominator,
                counter,
                location: self.locate(instructions.iter().rev().find_map(|instruction| instruction.source())),
                lines: instructions.iter().filter_map(|one| self.locate(one.source())).collect(),
            };
            for call in instructions.into_iter().filter(|instruction| instruction.is_call()) {
                let mut folded = Vec::new();
                self.add_call(call, &mut block, &mut folded);
                if !folded.is_empty() {
                    folded_calls.push((index, call.source(), folded.into_iter().map(Value::name).collect()));
                }
            }
            blocks.push(block);
        }
        let name = llvm::demangle(&symbol(function.value));
        self.description.functions.push(Function {
            name,
            group: function.group,
            blocks,
            targets: Vec::new(),
            dependences: Vec::new(),
        });
        folded_calls
    }

    fn add_call(&mut self, call: Value, block: &mut Block, folded: &mut Vec<Value>) {
        block.calls_indirectly |= call.is_indirect_call();
        let Some(callee) = call.callee() else { return };
        self.description.tokens.extend(comparisons::tokens(call));
        if self.folded.contains(&callee) {
            if !folded.contains(&callee) {
                folded.push(callee);
                for inner in callee.instructions().into_iter().filter(|instruction| instruction.is_call()) {
                    self.add_call(inner, block, folded);
                }
            }
        } else if callee.linkage() == Linkage::Local {
            block.calls.extend(self.indices.get(&callee).map(|&index| Callee::Local(index)));
        } else {
            let name = symbol(callee);
            if !["llvm.", "__ubsan_"].iter().any(|prefix| name.starts_with(prefix)) {
                block.calls.insert(Callee::Symbol(name));
            }
        }
    }

    fn add_exports(&mut self, module: &Module) {
        for global in module.definitions().into_iter().chain(module.aliases()) {
            let function = global.as_function().and_then(|function| self.indices.get(&function));
            if let Some(&function) = function.filter(|_| global.linkage() != Linkage::Local) {
                let is_weak = global.linkage() == Linkage::Weak;
                self.description.exports.push(Export { symbol: symbol(global), function, is_weak });
            }
        }
    }

    fn add_targets(
        &mut self,
        index: usize,
        sanitizer: Sanitizer,
        diff: &diff::Diff,
        name: &str,
        calls: &[FoldedCall],
    ) {
        let Some(own) = diff.get(name) else { return };
        let claim = |name: &str, site| self.proofs.get(name)?.of(sanitizer, site);
        let mut sites: Vec<_> =
            own.sites.iter().map(|site| (site.node, &site.source, claim(name, site))).collect();
        let mut score = own.instructions;
        for (node, source, names) in calls {
            for (name, folded) in names.iter().filter_map(|name| diff.get_key_value(name)) {
                if let Some(claim) = folded.sites.iter().map(|site| claim(name, site)).reduce(Claim::both) {
                    sites.push((*node, source, claim));
                    score += folded.instructions;
                }
            }
        }
        let mut places = HashMap::new();
        for (node, source, claim) in sites {
            let block = node as usize;
            let location =
                self.locate(source.clone()).or(self.description.functions[index].blocks[block].location);
            let targets = &mut self.description.functions[index].targets;
            let at = *places.entry((block, location)).or_insert_with(|| {
                targets.push(Target { block, location, sanitizer, score, claim });
                targets.len() - 1
            });
            targets[at].claim = Claim::both(targets[at].claim, claim);
        }
    }

    /// `module` is the copy with its variables in registers.
    fn add_data_flow(&mut self, module: &Module, unit: Digest, numbering: &numbering::Numbering) {
        let by_name: HashMap<_, _> =
            numbering.functions.iter().map(|one| one.value.name()).zip(0..).collect();
        let mut indices = HashMap::new();
        for function in module.definitions() {
            let Some(&index) = by_name.get(&function.name()) else { continue };
            indices.insert(function, index);
            let described: &mut Function = &mut self.description.functions[index];
            described.dependences = dependences::of(module, unit, function, described.blocks.len());
        }
        let key = |global: Value| (symbol(global), global.linkage() == Linkage::Local);
        // The others are the compiler's, such as string literals.
        let is_named = |global: &Value| {
            let name = global.name();
            !name.is_empty() && ![".", "llvm.", "__asiago_"].iter().any(|start| name.starts_with(start))
        };
        for variable in module.variables().into_iter().filter(is_named) {
            let (instructions, holders): (Vec<_>, Vec<_>) =
                dependences::users_of(variable).into_iter().partition(|user| user.is_instruction());
            let place = |user: Value| {
                let node = registers::node_of(module, user.block())?;
                Some((*indices.get(&user.function())?, node as usize, self.locate(user.source())?))
            };
            let users = instructions.into_iter().filter_map(place).collect();
            self.description.globals.push(Global {
                key: key(variable),
                name: llvm::demangle(&symbol(variable)),
                is_defined: !variable.is_declaration(),
                users,
                holders: holders.into_iter().filter(is_named).map(key).collect(),
            });
        }
    }

    fn locate(&mut self, source: Option<Source>) -> Option<Location> {
        let Source { file, line } = source?;
        let file = *self.file_ids.entry(file).or_insert_with_key(|file| {
            self.description.files.push(without_dots(file));
            FileId(self.description.files.len() as u32 - 1)
        });
        Some(Location { file, line })
    }
}

/// A name given with `asm("…")` starts with a byte that is not part of it.
fn symbol(global: Value) -> String {
    global.name().trim_start_matches('\u{1}').to_owned()
}

/// So that a header has one name, however each unit reached it.
fn without_dots(file: &str) -> String {
    let mut path = PathBuf::new();
    for component in Path::new(file).components() {
        if !(component == Component::ParentDir && path.file_name().is_some() && path.pop()) {
            path.push(component);
        }
    }
    path.to_string_lossy().into_owned()
}
