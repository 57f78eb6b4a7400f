//! Describes a unit's functions, for the link to join into a `Program`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use asiago_program::{FileId, Location, Sanitizer};
use asiago_variant::section::{Packed, Unit};
use serde::{Deserialize, Serialize};

use super::numbering::{self, Group};
use super::{comparisons, diff};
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

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub block: usize,
    pub location: Option<Location>,
    pub sanitizer: Sanitizer,
    pub score: u32,
}

/// A call of a folded function: the calling node and place, and the names of all that the call stands for.
type FoldedCall = (u32, Option<Source>, Vec<String>);

/// Can be called once in a process.
pub fn describe(unit: &Packed<Unit>, sanitizers: &[Sanitizer]) -> Result<Description> {
    diff::set_options()?;
    let module = Module::parse(&unit.unpack()?)?;
    let numbering = numbering::number(&module, unit.digest)?;
    let mut describer = Describer {
        indices: numbering.indices(),
        folded: &numbering.folded,
        file_ids: HashMap::new(),
        description: Description { groups: numbering.groups.clone(), ..Description::default() },
    };
    let folded_calls: Vec<_> =
        numbering.functions.iter().map(|function| describer.add_function(function)).collect();
    describer.add_exports(&module);

    for (sanitizer, diff) in diff::diffs(&module, &numbering, sanitizers)? {
        for (index, (function, folded_calls)) in numbering.functions.iter().zip(&folded_calls).enumerate() {
            describer.add_targets(index, sanitizer, &diff, &function.value.name(), folded_calls);
        }
    }
    Ok(describer.description)
}

struct Describer<'a> {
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
        let (mut sites, mut score) = (own.sites.clone(), own.instructions);
        for (node, source, names) in calls {
            for folded in
                names.iter().filter_map(|name| diff.get(name)).filter(|folded| !folded.sites.is_empty())
            {
                sites.push((*node, source.clone()));
                score += folded.instructions;
            }
        }
        let mut seen = HashSet::new();
        for (node, source) in sites {
            let block = node as usize;
            let location = self.locate(source).or(self.description.functions[index].blocks[block].location);
            let target = Target { block, location, sanitizer, score };
            if seen.insert(target) {
                self.description.functions[index].targets.push(target);
            }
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
