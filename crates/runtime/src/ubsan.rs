//! UBSan's handlers. Each notes its check as a suspect, and the run goes on.

use asiago_abi::{Sanitizer, Suspect};

use crate::report::{self, Stack};

#[repr(C)]
pub struct Location {
    file: usize,
    line: u32,
    column: u32,
}

#[repr(C)]
pub struct Type {
    kind: u16,
    /// For an integer, the logarithm of its width, and then whether it is signed.
    info: u16,
    name: [u8; 6],
}

/// What the compiler says about a check. Those that have types list them first.
#[repr(C)]
pub struct Check {
    location: Location,
    types: [*const Type; 2],
}

const INTEGER: u16 = 0;

impl Type {
    fn is_signed(&self) -> bool {
        self.info & 1 != 0
    }

    fn bits(&self) -> u32 {
        1 << (self.info >> 1)
    }

    /// An integer operand, which comes in a register if it fits.
    fn value(&self, operand: usize) -> i128 {
        match self.bits() {
            // SAFETY: a wider operand is passed by its address.
            65.. => unsafe { (operand as *const i128).read_unaligned() },
            bits if self.is_signed() => (operand as i128) << (128 - bits) >> (128 - bits),
            _ => operand as i128,
        }
    }
}

/// A check in a hot loop may fail millions of times, so a known one costs only a look-up.
#[inline(always)]
pub fn failed(check: *const Check, kind: &'static str) {
    let site = Suspect::site_of(&[], asiago_abi::mix(check as u64, kind.as_ptr() as u64));
    if !report::is_known(site) {
        report::record(Sanitizer::Undefined, kind.as_bytes(), site, false, &Stack::here());
    }
}

macro_rules! plain {
    ($($name:ident $kind:literal)*) => { export! { $(fn $name(check: *const Check) { failed(check, $kind) })* } };
}

plain! {
    __ubsan_handle_out_of_bounds "out-of-bounds-index"
    __ubsan_handle_vla_bound_not_positive "non-positive-vla-index"
    __ubsan_handle_float_cast_overflow "float-cast-overflow"
    __ubsan_handle_invalid_builtin "invalid-builtin-use"
    __ubsan_handle_nonnull_arg "invalid-null-argument"
    __ubsan_handle_nonnull_return_v1 "invalid-null-return"
    __ubsan_handle_nullability_arg "invalid-null-argument"
    __ubsan_handle_nullability_return_v1 "invalid-null-return"
    __ubsan_handle_alignment_assumption "alignment-assumption"
    __ubsan_handle_function_type_mismatch "function-type-mismatch"
}

export! {
    fn __ubsan_handle_add_overflow(check: *const Check) {
        let signed = (*(*check).types[0]).is_signed();
        failed(check, if signed { "signed-integer-overflow" } else { "unsigned-integer-overflow" });
    }

    fn __ubsan_handle_divrem_overflow(check: *const Check, _left: usize, divisor: usize) {
        let kind = match &*(*check).types[0] {
            operands if operands.kind != INTEGER => "float-divide-by-zero",
            operands if operands.value(divisor) == 0 => "integer-divide-by-zero",
            _ => "signed-integer-overflow",
        };
        failed(check, kind);
    }

    fn __ubsan_handle_shift_out_of_bounds(check: *const Check, _left: usize, exponent: usize) {
        let fits = (0..(*(*check).types[0]).bits().into()).contains(&(*(*check).types[1]).value(exponent));
        failed(check, if fits { "invalid-shift-base" } else { "invalid-shift-exponent" });
    }

    fn __ubsan_handle_type_mismatch_v1(check: *const Check, pointer: usize) {
        let alignment = 1usize << *(&raw const (*check).types[1]).cast::<u8>();
        let kind = match pointer {
            0 => "null-pointer-use",
            _ if !pointer.is_multiple_of(alignment) => "misaligned-pointer-use",
            _ => "insufficient-object-size",
        };
        failed(check, kind);
    }

    fn __ubsan_handle_load_invalid_value(check: *const Check) {
        let is_bool = matches!((*(*check).types[0]).name, [b'\'', b'b', b'o', b'o', b'l', b'\''] | [b'\'', b'_', b'B', b'o', b'o', b'l']);
        failed(check, if is_bool { "invalid-bool-load" } else { "invalid-enum-load" });
    }

    fn __ubsan_handle_pointer_overflow(check: *const Check, base: usize, result: usize) {
        let kind = match (base, result) {
            (0, 0) => "nullptr-with-offset",
            (0, _) => "nullptr-with-nonzero-offset",
            (_, 0) => "nullptr-after-nonzero-offset",
            _ => "pointer-overflow",
        };
        failed(check, kind);
    }

    fn __ubsan_handle_implicit_conversion(check: *const Check) {
        let kind = match *check.add(1).cast::<u8>() {
            1 => "implicit-unsigned-integer-truncation",
            3 => "implicit-integer-sign-change",
            4 => "implicit-signed-integer-truncation-or-sign-change",
            _ => "implicit-signed-integer-truncation",
        };
        failed(check, kind);
    }

    fn __ubsan_handle_builtin_unreachable() {
        report::fatal(Sanitizer::Undefined, "unreachable-call")
    }

    fn __ubsan_handle_missing_return() {
        report::fatal(Sanitizer::Undefined, "missing-return")
    }
}

alias!(
    __ubsan_handle_sub_overflow __ubsan_handle_mul_overflow __ubsan_handle_negate_overflow
    => __ubsan_handle_add_overflow
);
