//! The C library's allocation functions.

use asiago_abi::Sanitizer;

use super::{HEAP, Request, allocate, reallocate, refuse};
use crate::arch::{PAGE, caller};
use crate::metadata::Contents;
use crate::tables::chunks::Family;
use crate::{check, lock, report};

fn aligned(size: usize, alignment: usize, site: usize) -> usize {
    allocate(Request { alignment, ..Request::malloc(size, site) })
}

fn live_size(block: usize) -> Option<usize> {
    let _guard = lock::HEAP.hold();
    HEAP.holding(block).filter(|chunk| chunk.block == block && chunk.is_live()).map(|chunk| chunk.size)
}

export! {
    fn malloc(size: usize) -> usize {
        allocate(Request::malloc(size, caller()))
    }

    fn calloc(count: usize, size: usize) -> usize {
        match count.checked_mul(size) {
            Some(size) => allocate(Request { contents: Contents::Zeros, ..Request::malloc(size, caller()) }),
            None => refuse("calloc-overflow"),
        }
    }

    fn realloc(block: usize, size: usize) -> usize {
        reallocate(block, size, caller())
    }

    fn reallocarray(block: usize, count: usize, size: usize) -> usize {
        match count.checked_mul(size) {
            Some(size) => reallocate(block, size, caller()),
            None => refuse("reallocarray-overflow"),
        }
    }

    fn free(block: usize) {
        super::free(block, Family::MALLOC, None);
    }

    fn memalign(alignment: usize, size: usize) -> usize {
        if alignment != 0 && !alignment.is_power_of_two() {
            return refuse("invalid-allocation-alignment");
        }
        aligned(size, alignment, caller())
    }

    fn aligned_alloc(alignment: usize, size: usize) -> usize {
        if !alignment.is_power_of_two() || !size.is_multiple_of(alignment) {
            return refuse("invalid-aligned-alloc-alignment");
        }
        aligned(size, alignment, caller())
    }

    fn posix_memalign(result: *mut usize, alignment: usize, size: usize) -> i32 {
        if !alignment.is_power_of_two() || alignment < size_of::<usize>() {
            refuse("invalid-posix-memalign-alignment");
            return libc::EINVAL;
        }
        match aligned(size, alignment, caller()) {
            0 => libc::ENOMEM,
            block => {
                check::write(result as usize, size_of::<usize>());
                *result = block;
                0
            }
        }
    }

    fn valloc(size: usize) -> usize {
        aligned(size, PAGE, caller())
    }

    fn pvalloc(size: usize) -> usize {
        match size.max(1).checked_next_multiple_of(PAGE) {
            Some(size) => aligned(size, PAGE, caller()),
            None => refuse("pvalloc-overflow"),
        }
    }

    fn malloc_usable_size(block: usize) -> usize {
        match live_size(block) {
            Some(size) => size,
            None if block == 0 => 0,
            None => report::fatal(Sanitizer::Address, "bad-malloc_usable_size"),
        }
    }

    fn __sanitizer_get_allocated_size(block: usize) -> usize {
        live_size(block).unwrap_or(0)
    }

    fn __sanitizer_get_ownership(block: usize) -> i32 {
        live_size(block).is_some().into()
    }

    fn __sanitizer_get_current_allocated_bytes() -> usize {
        HEAP.live_bytes
    }
}

alias!(cfree free_sized free_aligned_sized => free);
