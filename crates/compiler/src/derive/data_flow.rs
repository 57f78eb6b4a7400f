//! Joins what the units say about their globals and about the dependences of their blocks.

use std::collections::HashMap;

use asiago_program::{BlockId, CellId, Dependences, FileId, Global, Location};

use crate::passes::Description;

pub struct DataFlow<'a> {
    units: &'a [Description],
    /// By unit and function, for the first of a function's copies.
    entries: HashMap<(usize, usize), BlockId>,
    cells: HashMap<u64, CellId>,
    dependences: Dependences,
}

impl<'a> DataFlow<'a> {
    pub fn new(units: &'a [Description]) -> Self {
        Self { units, entries: HashMap::new(), cells: HashMap::new(), dependences: Dependences::default() }
    }

    /// Functions must come in the order of their blocks.
    pub fn add(&mut self, unit: usize, function: usize, entry: BlockId) {
        self.entries.insert((unit, function), entry);
        let mut cell = |key: u64| {
            let next = CellId(self.cells.len() as u32);
            *self.cells.entry(key).or_insert(next)
        };
        for (block, own) in (entry.0..).map(BlockId).zip(&self.units[unit].functions[function].dependences) {
            self.dependences.uses.extend(own.uses.iter().map(|node| (block, BlockId(entry.0 + node))));
            self.dependences.reads.extend(own.reads.iter().map(|&key| (block, cell(key))));
            self.dependences.writes.extend(own.writes.iter().map(|&key| (cell(key), block)));
        }
    }

    pub fn dependences(mut self) -> Dependences {
        self.dependences.writes.sort_unstable();
        self.dependences
    }

    pub fn globals(&self, files: &HashMap<&String, FileId>) -> Vec<Global> {
        let (mut globals, mut indices) = (Vec::<Global>::new(), HashMap::new());
        let scoped = |unit: usize, (symbol, is_local): &'a (String, bool)| (symbol, is_local.then_some(unit));
        let all = || {
            self.units
                .iter()
                .enumerate()
                .flat_map(|(unit, own)| own.globals.iter().map(move |global| (unit, global)))
        };
        for (unit, own) in all() {
            let index = *indices.entry(scoped(unit, &own.key)).or_insert_with(|| {
                globals.push(Global { name: own.name.clone(), ..Global::default() });
                globals.len() - 1
            });
            let place = |&(function, node, Location { file, line }): &(usize, usize, Location)| {
                let block = BlockId(self.entries.get(&(unit, function))?.0 + node as u32);
                Some((Location { file: *files.get(&self.units[unit].files[file.index()])?, line }, block))
            };
            globals[index].users.extend(own.users.iter().filter_map(place));
            globals[index].sources.extend(own.is_defined.then_some(unit));
        }
        for (unit, own) in all() {
            let holders = own.holders.iter().filter_map(|key| indices.get(&scoped(unit, key)));
            globals[indices[&scoped(unit, &own.key)]].holders.extend(holders);
        }
        globals
    }
}
