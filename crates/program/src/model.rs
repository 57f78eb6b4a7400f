//! The program as the compiler describes it. Every id is the same in every variant.

pub use asiago_abi::Sanitizer;
use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

id!(
    /// An index into [`Program::blocks`].
    BlockId
);
id!(
    /// A global, a local variable, a field of a type, or a function's arguments or result.
    CellId
);
id!(
    /// An index into the coverage counters.
    EdgeId
);
id!(
    /// An index into [`Program::files`].
    FileId
);
id!(
    /// An index into [`Program::functions`].
    FunctionId
);
id!(
    /// An index into [`Program::targets`].
    TargetId
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: FileId,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub files: Vec<String>,
    pub functions: Vec<Function>,
    pub blocks: Vec<Block>,
    pub targets: Vec<Target>,
    /// The checks that cannot fail, and so are no targets.
    pub safe: Vec<(Target, Proof)>,
    /// How many coverage counters there are.
    pub edges: u32,
    /// The counters from `edges` up to here stand for the values of tables. Later ones are the harness's own.
    pub tables_end: u32,
    /// Short constant strings that the program compares its data with.
    pub tokens: Vec<Vec<u8>>,
    /// Each unit's own file. Unlike `files`, these need have no code.
    pub sources: Vec<String>,
    /// Whether code that `asiago-cc` did not compile is linked in, beside the system's.
    pub has_foreign_code: bool,
    pub globals: Vec<Global>,
    pub dependences: Dependences,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// Demangled.
    pub name: String,
    pub entry: BlockId,
}

/// A basic block of the unoptimized program. Critical edges are split, so an edge out of a conditional
/// is a block too. The branches of sanitizer checks are not part of the graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub function: FunctionId,
    /// Two or more make the block a conditional. A two-way branch lists its true side first; a switch
    /// lists its default first.
    pub successors: Vec<BlockId>,
    /// Where an exception thrown in this block lands.
    pub unwinds_to: Vec<BlockId>,
    /// The captured functions that it calls directly.
    pub calls: Vec<FunctionId>,
    pub calls_indirectly: bool,
    /// Its immediate dominator; none for an entry block.
    pub dominator: Option<BlockId>,
    /// A block without a counter has run if a block that it dominates has, or if it is the only
    /// successor of a block that has.
    pub counter: Option<EdgeId>,
    /// Of its last instruction that has one.
    pub location: Option<Location>,
    /// Every line that it has an instruction of, without repeats.
    pub lines: Vec<Location>,
}

/// A place where a sanitizer adds a check or updates its metadata.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub block: BlockId,
    pub location: Option<Location>,
    pub sanitizer: Sanitizer,
    /// How many instructions the sanitizer added to the enclosing function.
    pub score: u32,
}

/// Why a check cannot fail. Of several reasons the last in this order is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    /// It only updates metadata.
    NoCheck,
    /// The same bytes have just been checked.
    Repeated,
    /// From here on, the operands are within bounds and the variable, if there is one, is alive.
    Constant,
    Type,
    /// Or a remainder.
    Mask,
    Comparison,
}

/// A global variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Global {
    /// Demangled.
    pub name: String,
    /// Indices into [`Program::sources`], of the units that define it.
    pub sources: Vec<usize>,
    /// The code that names it.
    pub users: Vec<(Location, BlockId)>,
    /// Indices into [`Program::globals`], of those that hold its address.
    pub holders: Vec<usize>,
}

/// How data gets from block to block, as far as names and types tell. Each list is sorted by its first halves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dependences {
    /// A block, and one in its function whose value it uses.
    pub uses: Vec<(BlockId, BlockId)>,
    pub reads: Vec<(BlockId, CellId)>,
    pub writes: Vec<(CellId, BlockId)>,
}
