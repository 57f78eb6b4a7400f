//! How a hook tells the runtime where it stands: its block, and its place in that.

use super::numbering::{Function, Numbering};
use crate::llvm::{Module, Value};

/// Numbers one kind of hook in one function.
pub struct Sites<'a> {
    module: &'a Module,
    symbol: String,
    first_block: u32,
    /// For each node. Sites beyond the 256th share that number.
    used: Vec<u8>,
}

impl<'a> Sites<'a> {
    pub fn new(module: &'a Module, numbering: &Numbering, function: &Function) -> Self {
        let symbol = numbering.groups[function.group].blocks_symbol();
        Self { module, symbol, first_block: function.first_block, used: vec![0; function.nodes.len()] }
    }

    pub fn block(&self, node: u32) -> Value {
        self.module.address(&self.symbol, (self.first_block + node).into())
    }

    pub fn next(&mut self, node: u32) -> [Value; 2] {
        let used = &mut self.used[node as usize];
        let nth = std::mem::replace(used, used.saturating_add(1));
        [self.block(node), self.module.int(32, nth.into())]
    }
}
