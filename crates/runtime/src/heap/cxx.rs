//! `operator new` and `operator delete`. The `nothrow` forms take one more argument, which is ignored.

use asiago_abi::Sanitizer;

use super::{Request, allocate, free};
use crate::arch::caller;
use crate::report;
use crate::tables::chunks::Family;

#[inline(always)]
fn try_new(size: usize, alignment: usize, family: Family, site: usize) -> usize {
    if alignment != 0 && !alignment.is_power_of_two() {
        return super::refuse("invalid-allocation-alignment");
    }
    allocate(Request { alignment, family: family.aligned(alignment), ..Request::malloc(size, site) })
}

/// Like stock ASan, it reports a failure instead of throwing.
#[inline(always)]
fn new(size: usize, alignment: usize, family: Family, site: usize) -> usize {
    match try_new(size, alignment, family, site) {
        0 => report::fatal(Sanitizer::Address, "out-of-memory"),
        block => block,
    }
}

export! {
    fn _Znwm(size: usize) -> usize { new(size, 0, Family::NEW, caller()) }
    fn _Znam(size: usize) -> usize { new(size, 0, Family::NEW_ARRAY, caller()) }
    fn _ZnwmSt11align_val_t(size: usize, alignment: usize) -> usize {
        new(size, alignment, Family::NEW, caller())
    }
    fn _ZnamSt11align_val_t(size: usize, alignment: usize) -> usize {
        new(size, alignment, Family::NEW_ARRAY, caller())
    }
    fn _ZnwmRKSt9nothrow_t(size: usize) -> usize { try_new(size, 0, Family::NEW, caller()) }
    fn _ZnamRKSt9nothrow_t(size: usize) -> usize { try_new(size, 0, Family::NEW_ARRAY, caller()) }
    fn _ZnwmSt11align_val_tRKSt9nothrow_t(size: usize, alignment: usize) -> usize {
        try_new(size, alignment, Family::NEW, caller())
    }
    fn _ZnamSt11align_val_tRKSt9nothrow_t(size: usize, alignment: usize) -> usize {
        try_new(size, alignment, Family::NEW_ARRAY, caller())
    }

    fn _ZdlPv(block: usize) { free(block, Family::NEW, None) }
    fn _ZdaPv(block: usize) { free(block, Family::NEW_ARRAY, None) }
    fn _ZdlPvm(block: usize, size: usize) { free(block, Family::NEW, Some(size)) }
    fn _ZdaPvm(block: usize, size: usize) { free(block, Family::NEW_ARRAY, Some(size)) }
    fn _ZdlPvSt11align_val_t(block: usize, alignment: usize) {
        free(block, Family::NEW.aligned(alignment), None)
    }
    fn _ZdaPvSt11align_val_t(block: usize, alignment: usize) {
        free(block, Family::NEW_ARRAY.aligned(alignment), None)
    }
    fn _ZdlPvmSt11align_val_t(block: usize, size: usize, alignment: usize) {
        free(block, Family::NEW.aligned(alignment), Some(size))
    }
    fn _ZdaPvmSt11align_val_t(block: usize, size: usize, alignment: usize) {
        free(block, Family::NEW_ARRAY.aligned(alignment), Some(size))
    }
}

alias!(_ZdlPvRKSt9nothrow_t => _ZdlPv);
alias!(_ZdaPvRKSt9nothrow_t => _ZdaPv);
alias!(_ZdlPvSt11align_val_tRKSt9nothrow_t => _ZdlPvSt11align_val_t);
alias!(_ZdaPvSt11align_val_tRKSt9nothrow_t => _ZdaPvSt11align_val_t);
