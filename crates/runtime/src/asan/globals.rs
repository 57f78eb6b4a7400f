//! The redzones of global variables.

use crate::metadata::{self, granule_ceil, granule_floor, tag};
use crate::odr::Descriptor;

export! {
    fn __asan_register_globals(descriptors: *const Descriptor, count: usize) {
        for index in 0..count {
            let global = &*descriptors.add(index);
            let (end, whole) = (global.start + global.size, granule_floor(global.start + global.size));
            metadata::open(whole, end - whole);
            metadata::set(granule_ceil(end)..global.start + global.size_with_redzone, tag::GLOBAL_REDZONE);
        }
    }

    fn __asan_register_elf_globals(done: *mut usize, start: *const Descriptor, end: *const Descriptor) {
        if *done == 0 && !start.is_null() {
            __asan_register_globals(start, end.offset_from_unsigned(start));
            *done = 1;
        }
    }
}
