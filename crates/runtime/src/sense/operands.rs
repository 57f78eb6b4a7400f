//! The operands of a comparison, as the body of a record.

use asiago_abi::MAX_OPERAND_BYTES;

use crate::{arch, layout};

const MAX_CASES: usize = 512;

/// The flags of a comparison of bytes.
pub const STRINGS: u32 = 1;
pub const UNTRUSTED: u32 = 2;

pub fn integers(block: u32, left: u64, right: u64, info: u32) -> [u64; 3] {
    [u64::from(block) | u64::from(info) << 32, left, right]
}

/// # Safety
/// There must be `count` cases.
pub unsafe fn switch(
    block: u32,
    value: u64,
    width: u32,
    cases: *const u64,
    count: u32,
) -> impl Iterator<Item = u64> {
    // SAFETY: the caller's care.
    let cases = (0..MAX_CASES.min(count as usize)).map(move |case| unsafe { *cases.add(case) });
    [u64::from(block) | u64::from(width) << 32, value].into_iter().chain(cases)
}

/// The start of a buffer or a string.
pub struct Bytes {
    words: [u64; MAX_OPERAND_BYTES / 8],
    pub len: usize,
}

impl Bytes {
    pub fn of(byte: u8) -> Self {
        let mut words = [0; MAX_OPERAND_BYTES / 8];
        words[0] = byte.into();
        Self { words, len: 1 }
    }

    /// # Safety
    /// Unless the flags distrust it, the program must be about to read from `address`.
    pub unsafe fn read(address: usize, limit: usize, flags: u32) -> Self {
        // Even a true `memcmp` or `strncmp` need not read all that its limit allows.
        let unknown_end = if flags & UNTRUSTED != 0 || address < arch::PAGE {
            address
        } else {
            (address | (arch::PAGE - 1)) + 1
        };
        let room = layout::readable_end(address).unwrap_or(unknown_end) - address;
        let (mut words, mut len) = ([0; MAX_OPERAND_BYTES / 8], 0);
        while len < limit.min(room).min(MAX_OPERAND_BYTES) {
            // SAFETY: it is within readable memory, or in the page that the program is about to read.
            let byte = unsafe { ((address + len) as *const u8).read_volatile() };
            if byte == 0 && flags & STRINGS != 0 {
                break;
            }
            words[len / 8] |= u64::from(byte) << (len % 8 * 8);
            len += 1;
        }
        Self { words, len }
    }

    fn words(&self) -> impl Iterator<Item = u64> {
        self.words.iter().copied().take(self.len.div_ceil(8))
    }

    pub fn with(&self, right: &Self, block: u32) -> impl Iterator<Item = u64> {
        let head = u64::from(block) | (self.len as u64) << 32 | (right.len as u64) << 48;
        [head].into_iter().chain(self.words()).chain(right.words())
    }
}
