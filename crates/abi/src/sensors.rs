//! What the engine asks the trace variant to measure, and what the compiler tells its hooks.

/// How many blocks can have their margins measured at a time.
pub const MAX_ARMED: usize = 16;
const FILTER_SLOTS: usize = 1 << 12;

/// As the `nth` of a comparison, it says that the comparison is only logged, and cannot be probed.
pub const UNNUMBERED: u8 = u8::MAX;

/// As the occurrence of a probe, it asks for a reading of each execution, up to a limit.
pub const EVERY_OCCURRENCE: u32 = u32::MAX;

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

    /// The block's place among the armed ones.
    pub fn place_of(&self, block: u32) -> Option<usize> {
        self.blocks.iter().take(self.count as usize).position(|&armed| armed == block)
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
    }
}

wire_enum! {
    /// What one of UBSan's checks guards.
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
    }
}

impl Operation {
    pub const fn check(self) -> Check {
        match self {
            Self::Add | Self::Subtract | Self::Multiply => Check::Arithmetic,
            Self::Divide => Check::Division,
            Self::Shift | Self::ShiftBelowSign | Self::ShiftIntoSign => Check::Shift,
            Self::Index | Self::IndexOrEnd => Check::Index,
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
