//! The labels of what libc's functions return. Compiled code calls one of these after the function, with
//! its result and the arguments that matter. What libc writes to memory, the interceptors see to.

use asiago_abi::MAX_OPERAND_BYTES;

use super::{of_range, shadow, sources, union};
use crate::tables::labels::Label;
use crate::{arch, layout};

/// What a string's length depends on: its terminator, and the input's length if that is where it ends.
pub fn of_length(string: usize, length: usize) -> Label {
    let ends_input = length > 0 && sources::is_last_byte(shadow::get(string + length - 1));
    union(shadow::get(string + length), if ends_input { Label::LENGTH } else { Label::NONE })
}

/// # Safety
/// The bytes up to a terminator, or up to `limit`, must be readable.
unsafe fn of_string(string: usize, limit: usize) -> Label {
    let limit = limit.min(MAX_OPERAND_BYTES);
    // A comparison may have stopped early, so only this page is sure to be there.
    let limit = limit.min(layout::readable_end(string).unwrap_or((string | (arch::PAGE - 1)) + 1) - string);
    // SAFETY: the caller's care.
    let length = unsafe { real!(strnlen: fn(usize, usize) -> usize)(string, limit) };
    of_range(string, limit.min(length + 1))
}

export! {
    fn __asiago_taint_memcmp(_result: usize, a: usize, b: usize, len: usize) -> Label {
        union(of_range(a, len.min(MAX_OPERAND_BYTES)), of_range(b, len.min(MAX_OPERAND_BYTES)))
    }

    fn __asiago_taint_strncmp(_result: usize, a: usize, b: usize, limit: usize) -> Label {
        union(of_string(a, limit), of_string(b, limit))
    }

    fn __asiago_taint_strcmp(result: usize, a: usize, b: usize) -> Label {
        __asiago_taint_strncmp(result, a, b, usize::MAX)
    }

    fn __asiago_taint_strlen(length: usize, string: usize) -> Label {
        of_length(string, length)
    }

    /// All that looks like part of a number in some base, or the byte that stands in place of one.
    fn __asiago_taint_number(_result: usize, string: usize) -> Label {
        let byte = |at: usize| ((string + at) as *const u8).read_volatile();
        let room = layout::readable_end(string).unwrap_or((string | (arch::PAGE - 1)) + 1) - string;
        let mut offsets = (0..room.min(MAX_OPERAND_BYTES)).skip_while(|&at| byte(at).is_ascii_whitespace()).peekable();
        let start = offsets.peek().copied().unwrap_or(0);
        let len = offsets.take_while(|&at| byte(at).is_ascii_hexdigit() || b"+-.xX".contains(&byte(at))).count();
        of_range(string + start, len.max(1))
    }

    /// The block's pointer stays without a label. Its size's is kept in the byte before it.
    fn __asiago_taint_allocation(block: usize, size: Label) {
        if layout::ARENA.contains(&block) {
            shadow::fill(block - 1, 1, size);
        }
    }
}
