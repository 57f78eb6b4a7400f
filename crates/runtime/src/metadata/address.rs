//! ASan's view of memory, over either structure. Each granule of 8 bytes has a value: 0 if all of it is
//! addressable, 1 to 7 if that many bytes are, and otherwise a tag that says why none is.

use core::ops::Range;

use asiago_abi::{Sanitizer, mix};

pub use self::check_read as check_write;
use super::{Contents, first_bad, get, set};
use crate::report::{self, Stack};
use crate::{flavor, heap, target};

pub const GRANULE: usize = 8;
/// Compiled code finds a granule's value at `address / 8 + SHADOW_OFFSET`.
pub const SHADOW_OFFSET: usize = 0x7fff_8000;

pub mod tag {
    pub const HEAP_REDZONE: u8 = 0xfa;
    pub const FREED: u8 = 0xfd;
    pub const STACK_LEFT: u8 = 0xf1;
    pub const STACK_MIDDLE: u8 = 0xf2;
    pub const STACK_RIGHT: u8 = 0xf3;
    pub const RETURNED: u8 = 0xf5;
    pub const USER: u8 = 0xf7;
    pub const OUT_OF_SCOPE: u8 = 0xf8;
    pub const GLOBAL_REDZONE: u8 = 0xf9;
    pub const CONTAINER: u8 = 0xfc;
    pub const ARRAY_COOKIE: u8 = 0xac;
    pub const ALLOCA_LEFT: u8 = 0xca;
    pub const ALLOCA_RIGHT: u8 = 0xcb;
}

pub const fn granule_floor(address: usize) -> usize {
    address & !(GRANULE - 1)
}

pub const fn granule_ceil(address: usize) -> usize {
    granule_floor(address + GRANULE - 1)
}

/// Makes exactly `size` bytes from the aligned `start` addressable.
#[inline(always)]
pub fn open(start: usize, size: usize) {
    let whole = start + granule_floor(size);
    set(start..whole, 0);
    if !size.is_multiple_of(GRANULE) {
        set(whole..whole + GRANULE, (size % GRANULE) as u8);
    }
}

/// Reports the access to the byte at `address`, unless the options excuse it.
#[cold]
#[inline(never)]
pub fn bad_access(address: usize) {
    let mut value = get(address);
    if value < 0x80 {
        value = get(address + GRANULE);
    }
    let kind = match value {
        tag::HEAP_REDZONE | tag::ARRAY_COOKIE => "heap-buffer-overflow",
        tag::FREED => "heap-use-after-free",
        tag::STACK_LEFT => "stack-buffer-underflow",
        tag::STACK_MIDDLE | tag::STACK_RIGHT => "stack-buffer-overflow",
        tag::RETURNED => "stack-use-after-return",
        tag::USER => "use-after-poison",
        tag::OUT_OF_SCOPE => "stack-use-after-scope",
        tag::GLOBAL_REDZONE => "global-buffer-overflow",
        tag::CONTAINER if !flavor::options().detect_container_overflow => return,
        tag::CONTAINER => "container-overflow",
        tag::ALLOCA_LEFT | tag::ALLOCA_RIGHT => "dynamic-stack-buffer-overflow",
        _ => "unknown-crash",
    };
    let object = match value {
        tag::HEAP_REDZONE | tag::ARRAY_COOKIE | tag::FREED | tag::CONTAINER => heap::site_near(address),
        tag::GLOBAL_REDZONE => start_of_redzone(granule_ceil(address)),
        _ => 0,
    };
    // One access may overrun several objects, each through a bug of its own.
    let stack = Stack::here();
    report::fatal_at(Sanitizer::Address, kind.as_bytes(), mix(stack.place(), object as u64), &stack);
}

/// Tells one global from another by where its redzone starts.
fn start_of_redzone(mut granule: usize) -> usize {
    while get(granule - GRANULE) == tag::GLOBAL_REDZONE {
        granule -= GRANULE;
    }
    granule
}

#[inline(always)]
pub fn check_read(address: usize, len: usize) {
    if !target::has_address_checks() || super::surely_good(address, len) {
        return;
    }
    check_slowly(address, len);
}

#[inline(never)]
fn check_slowly(address: usize, len: usize) {
    let Some(end) = address.checked_add(len) else {
        report::fatal(Sanitizer::Address, "negative-size-param")
    };
    if let Some(bad) = first_bad(address..end) {
        bad_access(bad);
    }
}

#[inline(always)]
pub fn check_copy(to: usize, from: usize, len: usize) {
    check_read(from, len);
    check_read(to, len);
}

#[inline(always)]
pub fn vacant(range: Range<usize>) {
    if target::has_address_checks() {
        set(range.start..granule_ceil(range.end), tag::HEAP_REDZONE);
    }
}

#[inline(always)]
pub fn allocated(block: usize, size: usize, _: Contents) {
    if target::has_address_checks() {
        open(block, size);
    }
}

#[inline(always)]
pub fn freed(block: usize, size: usize) {
    if target::has_address_checks() {
        set(block..granule_ceil(block + size), tag::FREED);
    }
}

pub fn moved(_to: usize, _from: usize, _len: usize) {}

/// Poisons the pages around a large block, whose own metadata is still untouched.
pub fn guard(pages: Range<usize>, block: Range<usize>, _: Contents) {
    let whole = granule_floor(block.end);
    vacant(pages.start..block.start);
    vacant(whole..pages.end);
    allocated(whole, block.end - whole, Contents::Given);
}
