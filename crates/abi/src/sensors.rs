//! What the engine asks the trace variant to measure, and what the compiler tells its hooks.

/// How many blocks can have their comparisons watched at a time.
pub const MAX_ARMED: usize = 16;
const FILTER_SLOTS: usize = 1 << 12;

/// As the `nth` of a comparison, it says that the comparison is only logged, and cannot be probed.
pub const UNNUMBERED: u8 = u8::MAX;

/// [`Sense::Calls`] lists so many calls of a block in their order, and of the later ones each callee once.
pub const ORDERED_CALLS: u32 = 8;

/// As the occurrence of a probe, it asks for a reading of each execution, up to a limit.
pub const EVERY_OCCURRENCE: u32 = u32::MAX;

/// The address of a byte for each site, modulo their number. Compiled code calls a hook only if its bit is clear there.
pub const GATES: usize = 0x5801_0000_0000;
pub const GATE_SLOTS: usize = 1 << 10;

#[derive(Clone, Copy)]
pub enum Gate {
    Comparisons = 1,
    Checks = 2,
    /// Of functions, which the margin of the stack needs everywhere.
    Entries = 4,
}

/// Written by the engine for each batch.
#[repr(C)]
pub struct Sensors {
    /// A [`Sense`], or 0.
    pub sense: u32,
    /// Of a probe: which comparison of its block, and which execution of that.
    pub nth: u32,
    pub occurrence: u64,
    count: u32,
    blocks: [u32; MAX_ARMED],
    /// Lets the hooks of nearly all other blocks return after one load.
    filter: [u8; FILTER_SLOTS],
    /// Changes with the bars, and is not 0 once there are any.
    pub version: u64,
    /// The bar at both ends of a check that is not listed.
    others: i64,
    listed: usize,
    bars: [Bar; MAX_BARS],
}

impl Sensors {
    pub fn arm(&mut self, blocks: &[u32]) {
        let blocks = &blocks[..blocks.len().min(MAX_ARMED)];
        self.filter.fill(0);
        blocks.iter().for_each(|&block| self.filter[block as usize % FILTER_SLOTS] = 1);
        self.blocks[..blocks.len()].copy_from_slice(blocks);
        self.count = blocks.len() as u32;
    }

    #[inline(always)]
    pub fn may_be_armed(&self, block: u32) -> bool {
        self.filter[block as usize % FILTER_SLOTS] != 0
    }

    pub fn armed(&self) -> impl Iterator<Item = u32> {
        self.blocks.iter().take(self.count as usize).copied()
    }

    /// The block's place among the armed ones.
    pub fn place_of(&self, block: u32) -> Option<usize> {
        self.armed().position(|armed| armed == block)
    }

    /// The blocks of the listed checks, if no other block's have a bar that can be passed.
    pub fn only_checks(&self) -> Option<impl Iterator<Item = u32>> {
        let keys = self.bars[..self.listed.min(MAX_BARS)].iter().map(|bar| bar.key);
        let is_narrow = self.others == Bar::CLOSED && keys.clone().all(|key| key != CheckTag::HEAP.key(0));
        is_narrow.then(|| keys.map(|key| (key >> 32) as u32))
    }

    /// `bars` are in the order of their keys.
    pub fn set_bars(&mut self, bars: &[Bar], others: i64) {
        self.listed = bars.len().min(MAX_BARS);
        self.bars[..self.listed].copy_from_slice(&bars[..self.listed]);
        (self.version, self.others) = (self.version.wrapping_add(1), others);
    }

    pub fn bar(&self, key: u64) -> Bar {
        let bars = &self.bars[..self.listed.min(MAX_BARS)];
        let unlisted = Bar { key, low: self.others, high: self.others };
        bars.binary_search_by_key(&key, |bar| bar.key).map_or(unlisted, |index| bars[index])
    }
}

/// How many checks can have a bar at a time.
pub const MAX_BARS: usize = 1 << 16;

/// A run reports a check only if its margin at one end is less than this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Bar {
    /// From [`CheckTag::key`].
    pub key: u64,
    pub low: i64,
    pub high: i64,
}

impl Bar {
    pub const OPEN: i64 = i64::MAX;
    pub const CLOSED: i64 = i64::MIN;
}

/// What a hook tells of its check beside the block: from the lowest bit up, its place in the block, whether it
/// writes, the low bits of its line, and in a small function the low bits of the return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CheckTag(pub u32);

impl CheckTag {
    /// With block 0, it stands for the heap as a whole.
    pub const HEAP: Self = Self(u32::MAX);
    /// The return address is multiplied by this. What is left of it does not depend on where code is loaded.
    pub const CALLER: u32 = 1 << 20;
    const LINES: u32 = 1 << 11;

    pub const fn new(nth: u8, writes: bool, line: u32) -> Self {
        Self(nth as u32 | (writes as u32) << 8 | (line % Self::LINES) << 9)
    }

    pub const fn nth(self) -> u8 {
        self.0 as u8
    }

    pub const fn writes(self) -> bool {
        self.0 >> 8 & 1 != 0
    }

    /// Tells its line from the others of its block.
    pub const fn is_on(self, line: u32) -> bool {
        (self.0 >> 9) % Self::LINES == line % Self::LINES
    }

    pub const fn caller(self) -> u32 {
        self.0 / Self::CALLER
    }

    pub const fn key(self, block: u32) -> u64 {
        (block as u64) << 32 | self.0 as u64
    }
}

wire_enum! {
    Sense {
        Margins = 1,
        Probe = 2,
        /// Every comparison in the armed blocks.
        Watch = 3,
        /// Where indirect calls lead.
        Calls = 4,
    }
}

wire_enum! {
    /// A check that has a margin.
    Check {
        /// A load, a store or a call of libc, against the ends of its object, in bytes.
        Access = 0,
        /// The exact result of signed arithmetic, against the range of its type.
        Arithmetic = 1,
        /// A shift's amount against the width, or the bits that a signed left shift has to spare.
        Shift = 2,
        /// An index against its array's bounds.
        Index = 3,
        /// A divisor against zero. Its margin is `high`.
        Division = 4,
        /// The size of one block against the memory limit. This and the following have only `high`.
        Allocation = 5,
        /// All live blocks together against the memory limit.
        Heap = 6,
        /// The length of a copy against the greatest `int`.
        Length = 7,
        /// The stack that is left to a function that recurses.
        Stack = 8,
        /// A pointer that is taken out of memory: 0 if its block is freed, and 1 if the block of the one that was
        /// last taken here is.
        Lifetime = 9,
    }
}

wire_enum! {
    /// What one of UBSan's checks guards, or a call with a size.
    Operation {
        Add = 0,
        Subtract = 1,
        Multiply = 2,
        Divide = 3,
        /// Only the amount can be wrong.
        Shift = 4,
        /// A signed left shift in C, which must not reach the sign bit.
        ShiftBelowSign = 5,
        /// The same in C++ before 2020, which may.
        ShiftIntoSign = 6,
        /// An index and the array's length.
        Index = 7,
        /// The same where only the address is taken, so that the index may equal the length.
        IndexOrEnd = 8,
        /// The size is the product of the operands, without signs.
        Allocate = 9,
        Copy = 10,
    }
}

impl Operation {
    pub const fn check(self) -> Check {
        match self {
            Self::Add | Self::Subtract | Self::Multiply => Check::Arithmetic,
            Self::Divide => Check::Division,
            Self::Shift | Self::ShiftBelowSign | Self::ShiftIntoSign => Check::Shift,
            Self::Index | Self::IndexOrEnd => Check::Index,
            Self::Allocate => Check::Allocation,
            Self::Copy => Check::Length,
        }
    }
}

/// The trace and taint variants put this word before each function, and then its entry block's site.
pub const FUNCTION_MARK: u64 = 0x6b63_6f6c_625f_e1a5;

/// The trace variant leaves this many bytes free after each array on the stack.
pub const STACK_PADDING: usize = 32;

/// Where the taint variant's functions pass each other labels. Each side names the function that it means,
/// so that what is left there misleads nobody when uninstrumented code comes between.
#[repr(C)]
pub struct CallLabels {
    pub callee: u64,
    pub returner: u64,
    pub result: u32,
    /// Of all the variadic arguments together, and how many bytes of them are on the stack.
    pub variadic: u32,
    pub variadic_bytes: u32,
    /// A label each; for a structure that is passed by value, the address of the original.
    pub arguments: [u64; LABELLED_ARGUMENTS],
}

pub const LABELLED_ARGUMENTS: usize = 32;
