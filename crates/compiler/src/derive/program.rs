//! Joins the units' descriptions into the program's.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::Result;
use asiago_program::{
    Block, BlockId, EdgeId, FileId, Function, FunctionId, Location, Program, Proof, Sanitizer, Target,
};
use asiago_variant::section::{Capture, LinkInput};

use super::data_flow::DataFlow;
use super::layout::Layout;
use crate::passes::{Callee, Description};

pub fn join(files: &[&Path], capture: &Capture) -> Result<Program> {
    let units: Vec<Description> =
        files.iter().map(|file| Ok(postcard::from_bytes(&fs::read(file)?)?)).collect::<Result<_>>()?;

    // Each function that is the first of its copies, in the order of its blocks' ids.
    let mut kept = Vec::new();
    let mut layout = Layout::default();
    let mut first_of_group = HashMap::new();
    let mut ids = Vec::new();
    for (index, unit) in units.iter().enumerate() {
        let mut members = vec![Vec::new(); unit.groups.len()];
        unit.functions.iter().enumerate().for_each(|(at, function)| members[function.group].push(at));
        let mut unit_ids = vec![FunctionId(0); unit.functions.len()];
        for (group, members) in unit.groups.iter().zip(members) {
            let first = *first_of_group.entry(group.key).or_insert(kept.len() as u32);
            (first..).zip(&members).for_each(|(id, &at)| unit_ids[at] = FunctionId(id));
            if let Some(place) = layout.place(group) {
                kept.extend(members.iter().map(|&at| (index, at, place.counter)));
            }
        }
        ids.push(unit_ids);
    }

    // The first strong definition, or else the first weak one: in the caller's module, or else in any.
    let module_of = |unit: usize| capture.modules.iter().position(|module| module.units.contains(&unit));
    let mut symbols = HashMap::new();
    for is_weak in [false, true] {
        for (index, (unit, ids)) in units.iter().zip(&ids).enumerate() {
            for export in unit.exports.iter().filter(|export| export.is_weak == is_weak) {
                for scope in [module_of(index), None] {
                    symbols.entry((scope, &export.symbol)).or_insert(ids[export.function]);
                }
            }
        }
    }

    let tokens: BTreeSet<_> = units.iter().flat_map(|unit| &unit.tokens).cloned().collect();
    let mut program = Program {
        edges: layout.counters,
        tables_end: layout.slots().end,
        tokens: tokens.into_iter().collect(),
        ..Program::default()
    };
    let mut file_ids = HashMap::new();
    let mut data_flow = DataFlow::new(&units);
    let may_be_poisoned = units.iter().any(|unit| unit.poisons_memory);
    for (id, (unit, at, first_counter)) in (0..).map(FunctionId).zip(kept) {
        let (entry, function) = (program.blocks.len(), &units[unit].functions[at]);
        data_flow.add(unit, at, BlockId(entry as u32));
        let block_id = |index: usize| BlockId((entry + index) as u32);
        let mut locate = |location: Option<Location>| {
            let Location { file, line } = location?;
            let file = *file_ids.entry(&units[unit].files[file.index()]).or_insert_with_key(|&name| {
                program.files.push(name.clone());
                FileId(program.files.len() as u32 - 1)
            });
            Some(Location { file, line })
        };
        let resolve = |callee: &Callee| match callee {
            Callee::Local(index) => Some(ids[unit][*index]),
            Callee::Symbol(symbol) => {
                symbols.get(&(module_of(unit), symbol)).or(symbols.get(&(None, symbol))).copied()
            }
        };
        program.functions.push(Function { name: function.name.clone(), entry: block_id(0) });
        program.blocks.extend(function.blocks.iter().map(|block| Block {
            function: id,
            successors: block.successors.iter().copied().map(block_id).collect(),
            unwinds_to: block.unwinds_to.iter().copied().map(block_id).collect(),
            calls: block.calls.iter().filter_map(resolve).collect::<BTreeSet<_>>().into_iter().collect(),
            calls_indirectly: block.calls_indirectly,
            dominator: block.dominator.map(block_id),
            counter: block.counter.map(|counter| EdgeId(first_counter + counter)),
            location: locate(block.location),
            lines: block.lines.iter().filter_map(|&line| locate(Some(line))).collect(),
        }));
        let is_in_library = module_of(unit).is_some_and(|module| module > 0);
        for own in &function.targets {
            let (sanitizer, score) = (own.sanitizer, own.score);
            let target =
                Target { block: block_id(own.block), location: locate(own.location), sanitizer, score };
            let claim = own.claim.filter(|claim| {
                let is_about_variable = sanitizer == Sanitizer::Address && claim.proof >= Proof::Constant;
                !(is_about_variable && (may_be_poisoned || (is_in_library && claim.needs_own_globals)))
            });
            match claim {
                Some(claim) => program.safe.push((target, claim.proof)),
                None => program.targets.push(target),
            }
        }
    }
    program.globals = data_flow.globals(&file_ids);
    program.dependences = data_flow.dependences();
    program.sources = units.iter().map(|unit| unit.source.clone()).collect();
    program.has_foreign_code = !capture.objects.is_empty() || capture.link.inputs.iter().any(is_foreign);
    Ok(program)
}

/// A library that another compiler built, and that is not the system's.
fn is_foreign(input: &LinkInput) -> bool {
    let is_system = |path: &Path| ["/usr", "/lib", "/lib64"].iter().any(|folder| path.starts_with(folder));
    matches!(input, LinkInput::File { path, captured: false } if !is_system(path))
}
