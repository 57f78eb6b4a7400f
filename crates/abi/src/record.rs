//! The records that a batch leaves in `Shared::records`: a head word, then a body of 64-bit words.

use crate::{Sanitizer, mix};

pub const MAX_FRAMES: usize = 16;
/// In the stack of a race, it parts the frames of one access from those of the other.
pub const OTHER_ACCESS: u64 = u64::MAX;
pub const MAX_OPERAND_BYTES: usize = 64;

/// Body: one word per edge, the edge in the low half and its count in the high half.
pub const RECORD_COVERAGE: u8 = 1;
/// Body: [`Suspect::to_words`].
pub const RECORD_SUSPECT: u8 = 2;
/// Body: the block in the low half and the hook's `info` in the high half, then left and right.
pub const RECORD_INTEGERS: u8 = 3;
/// Body: the block in the low half and the width in the high half, the value, then any cases.
pub const RECORD_SWITCH: u8 = 4;
/// Body: the block in the low half and two 16-bit lengths above it, then each side padded to words.
pub const RECORD_BYTES: u8 = 5;
/// Body: the calling block in the low half and the callee's entry block in the high half.
pub const RECORD_CALL: u8 = 6;
/// Body: the tag of a comparison's record, then the body of that.
pub const RECORD_READING: u8 = 7;
/// Body: the block in the low half and the `Check` in the high half, the `CheckTag`, then the low and the high margin.
pub const RECORD_MARGIN: u8 = 8;
/// Body: the tag of a comparison's record in the low half and the occurrence in the high half, the sources of
/// each side, then the body of that record. Sources are a number of [`Span`]s in the low half and a flag
/// for the input's length in the high half, then the spans.
pub const RECORD_TAINTED_COMPARISON: u8 = 9;
/// Body: as [`RECORD_CALL`], then sources.
pub const RECORD_TAINTED_CALL: u8 = 10;
/// Body: the first word of [`RECORD_MARGIN`], then sources.
pub const RECORD_TAINTED_CHECK: u8 = 11;
/// Body: as [`RECORD_SUSPECT`]. It ended an unverified run, and did not come when that was made again.
/// `nth` is 1 if the verification found memory that had not been put back.
pub const RECORD_VANISHED: u8 = 12;

/// Some bytes of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub len: u32,
    /// Whether the program loaded these 2, 4 or 8 bytes as one number. Otherwise they are single bytes
    /// that happen to be neighbours.
    pub whole: bool,
}

impl Span {
    pub const fn end(self) -> u32 {
        self.start + self.len
    }

    pub const fn to_word(self) -> u64 {
        self.start as u64 | (self.len as u64) << 32 | (self.whole as u64) << 63
    }

    /// Whatever the word is, the span's end does not overflow.
    pub const fn from_word(word: u64) -> Self {
        Self { start: word as u32 & (u32::MAX >> 1), len: (word << 1 >> 33) as u32, whole: word >> 63 != 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordHead {
    pub tag: u8,
    /// Which of its block's comparisons or checks the record is about.
    pub nth: u8,
    /// The input's place in the batch.
    pub index: u16,
    pub body_words: u32,
}

impl RecordHead {
    pub const fn to_word(self) -> u64 {
        self.tag as u64 | (self.nth as u64) << 8 | (self.index as u64) << 16 | (self.body_words as u64) << 32
    }

    pub const fn from_word(word: u64) -> Self {
        Self {
            tag: word as u8,
            nth: (word >> 8) as u8,
            index: (word >> 16) as u16,
            body_words: (word >> 32) as u32,
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Suspect {
    pub site: u64,
    pub sanitizer: u32,
    pub fatal: u32,
    /// Padded with NULs.
    pub kind: [u8; 48],
    /// Return addresses, padded with zeros.
    pub stack: [u64; MAX_FRAMES],
}

impl Suspect {
    pub const WORDS: usize = size_of::<Self>() / 8;

    /// Tells bugs apart: `place` stands for where it happened.
    pub fn site_of(kind: &[u8], place: u64) -> u64 {
        kind.iter().fold(place, |hash, &byte| mix(hash, byte.into())).max(1)
    }

    pub fn new(sanitizer: Sanitizer, kind: &[u8], site: u64, fatal: bool) -> Self {
        let mut suspect = Self {
            site,
            sanitizer: sanitizer as u32,
            fatal: fatal.into(),
            kind: [0; 48],
            stack: [0; MAX_FRAMES],
        };
        suspect.kind.iter_mut().zip(kind).for_each(|(to, from)| *to = *from);
        suspect
    }

    pub fn to_words(self) -> [u64; Self::WORDS] {
        // SAFETY: the fields are integers and leave no padding, as the equal sizes show.
        unsafe { core::mem::transmute(self) }
    }

    pub fn from_words(words: [u64; Self::WORDS]) -> Self {
        // SAFETY: any bits make valid integers.
        unsafe { core::mem::transmute(words) }
    }
}
