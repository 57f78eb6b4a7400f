//! How a hook tells the runtime where it stands: its block, and its place in that.

use asiago_abi::CheckTag;

use super::numbering::{Function, Numbering};
use crate::llvm::{Module, Value};

/// A function of at most so many blocks mostly trusts its callers, so its checks count for each caller apart.
const SMALL_FUNCTION: usize = 4;

/// Numbers one kind of hook in one function.
pub struct Sites<'a> {
    module: &'a Module,
    symbol: String,
    first_block: u32,
    /// For each node. Sites beyond the 256th share that number.
    used: Vec<u8>,
    names_callers: bool,
}

impl<'a> Sites<'a> {
    pub fn new(module: &'a Module, numbering: &Numbering, function: &Function) -> Self {
        let symbol = numbering.groups[function.group].blocks_symbol();
        let used = vec![0; function.nodes.len()];
        Self { module, symbol, first_block: function.first_block, used, names_callers: false }
    }

    /// Has the tags of a small function's checks name its caller.
    pub fn by_caller(self, is_wanted: bool) -> Self {
        Self { names_callers: is_wanted && self.used.len() <= SMALL_FUNCTION, ..self }
    }

    pub fn block(&self, node: u32) -> Value {
        self.module.address(&self.symbol, (self.first_block + node).into())
    }

    pub fn next(&mut self, node: u32) -> [Value; 2] {
        [self.block(node), self.module.int(32, self.take(node).into())]
    }

    /// The same for a check, with its [`CheckTag`], which may take code before the instruction.
    pub fn check(&mut self, node: u32, instruction: Value, writes: bool) -> [Value; 2] {
        let (module, line) = (self.module, instruction.source().map_or(0, |source| source.line));
        let mut tag = module.int(32, CheckTag::new(self.take(node), writes, line).0.into());
        if self.names_callers {
            let cursor = module.before(instruction);
            let pointer = module.null().kind();
            let slot = cursor.call("llvm.addressofreturnaddress.p0", Some(pointer), &[]);
            let caller = cursor.word(cursor.load(pointer, slot));
            tag = cursor.add(
                tag,
                cursor.multiply(cursor.resize(caller, 32), module.int(32, CheckTag::CALLER.into())),
            );
        }
        [self.block(node), tag]
    }

    fn take(&mut self, node: u32) -> u8 {
        let used = &mut self.used[node as usize];
        std::mem::replace(used, used.saturating_add(1))
    }
}
