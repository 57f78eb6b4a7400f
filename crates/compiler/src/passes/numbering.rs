//! Gives a unit's blocks and counters their places.
//!
//! A unit does not know what it is linked with, so it numbers them within *groups*, and refers to each
//! group by a symbol that the link defines. Its own functions are one group. An inline function or a
//! template is a group by itself, named for what it is, so that its copies in all units count together.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use asiago_variant::Digest;
use serde::{Deserialize, Serialize};

use super::flow::{self, Node};
use super::tables::{self, StateLoad};
use super::{prepare, traced};
use crate::llvm::{Block, Linkage, Module, Value};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Group {
    pub key: Digest,
    pub blocks: u32,
    pub counters: u32,
    /// For the values of tables. Only a unit's own group has any.
    pub slots: u32,
}

impl Group {
    pub fn blocks_symbol(&self) -> String {
        format!("__asiago_blocks.{}", self.key)
    }

    pub fn slots_symbol(&self) -> String {
        format!("__asiago_slots.{}", self.key)
    }

    pub fn counters_symbol(&self) -> String {
        format!("__asiago_counters.{}", self.key)
    }
}

pub struct Function {
    pub value: Value,
    pub nodes: Vec<Node>,
    /// An index into [`Numbering::groups`].
    pub group: usize,
    /// Within the group.
    pub first_block: u32,
    pub first_counter: u32,
}

impl Function {
    /// Each node's counter, within the group.
    pub fn counters(&self) -> impl Iterator<Item = Option<u32>> {
        let mut next = self.first_counter..;
        self.nodes.iter().map(move |node| node.is_counted.then(|| next.next()).flatten())
    }

    /// Each of LLVM's blocks, with the index of its node.
    pub fn blocks(&self) -> impl Iterator<Item = (u32, Block)> {
        (0..).zip(&self.nodes).flat_map(|(index, node)| node.blocks.iter().map(move |&block| (index, block)))
    }
}

pub struct Numbering {
    pub groups: Vec<Group>,
    pub functions: Vec<Function>,
    /// Functions that count as part of their callers, and have no blocks of their own.
    pub folded: HashSet<Value>,
    pub state_loads: Vec<StateLoad>,
}

/// `unit` tells this unit from all others.
pub fn number(module: &Module, unit: Digest) -> Result<Numbering> {
    let copies = prepare::prepare(module)?;
    let (state_loads, slots) = tables::find(module);
    let own = Group { key: unit, blocks: 0, counters: 0, slots };
    let mut numbering =
        Numbering { groups: vec![own], functions: Vec::new(), folded: HashSet::new(), state_loads };
    let mut folded_in_order = Vec::new();
    for value in module.definitions().into_iter().filter(|function| !function.has_attribute("naked")) {
        let nodes = flow::analyze(module, value);
        if is_library_glue(module, value, &nodes) {
            folded_in_order.push(value);
            continue;
        }
        let name = value.name();
        let mut group = 0;
        if value.linkage() == Linkage::Weak || copies.contains(&name) {
            // Copies can differ, through macros or flags. Those of another shape count apart.
            let shape: Vec<_> =
                nodes.iter().map(|node| (&node.successors, &node.unwinds_to, node.is_counted)).collect();
            group = numbering.groups.len();
            numbering.groups.push(Group {
                key: Digest::of(&(name, shape)),
                blocks: 0,
                counters: 0,
                slots: 0,
            });
        }
        let Group { blocks, counters, .. } = &mut numbering.groups[group];
        let (first_block, first_counter) = (*blocks, *counters);
        *blocks += nodes.len() as u32;
        *counters += nodes.iter().filter(|node| node.is_counted).count() as u32;
        numbering.functions.push(Function { value, nodes, group, first_block, first_counter });
    }
    for function in folded_in_order {
        // The linker might otherwise choose another unit's copy, which has a counter.
        function.make_local();
        numbering.folded.insert(function);
    }
    Ok(numbering)
}

/// `std::move`, `vector::size` and their like: most functions of a C++ unit, and they decide nothing.
fn is_library_glue(module: &Module, function: Value, nodes: &[Node]) -> bool {
    matches!(nodes, [only] if only.successors.is_empty())
        && (function.is_inline() || function.linkage() == Linkage::Local)
        && function.source().is_some_and(|source| is_system_header(&source.file))
        && function.is_only_called()
        && !function.instructions().into_iter().any(|instruction| traced::is_traced(module, instruction))
}

fn is_system_header(file: &str) -> bool {
    file.starts_with("/usr/include/") || asiago_program::is_system_source(file)
}

impl Numbering {
    /// The index of each numbered function.
    pub fn indices(&self) -> HashMap<Value, usize> {
        self.functions.iter().enumerate().map(|(index, function)| (function.value, index)).collect()
    }
}
