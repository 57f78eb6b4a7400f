//! Copying and filling with no checks, for memory that the runtime owns or has checked already.

use core::cell::Cell;
use core::mem::transmute;

use crate::cell::Global;

type Move = unsafe extern "C" fn(usize, usize, usize) -> usize;
type Fill = unsafe extern "C" fn(usize, i32, usize) -> usize;

static LIBC: Global<Cell<[*mut libc::c_void; 2]>> = Global::new(Cell::new([core::ptr::null_mut(); 2]));

pub fn resolve() {
    // SAFETY: the names are C strings.
    LIBC.set([c"memmove", c"memset"].map(|name| unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }));
}

/// As `memmove`.
///
/// # Safety
/// Both ranges must be mapped.
#[inline(always)]
pub unsafe fn copy(to: usize, from: usize, len: usize) {
    // SAFETY: `resolve` runs before anything else; the ranges are the caller's care.
    unsafe { transmute::<*mut libc::c_void, Move>(LIBC.get()[0])(to, from, len) };
}

/// As `memset`. Most shadow ranges are a few bytes long, and those take no call.
///
/// # Safety
/// The range must be mapped.
#[inline(always)]
pub unsafe fn fill(to: usize, byte: u8, len: usize) {
    let word = u64::from(byte) * 0x0101_0101_0101_0101;
    // SAFETY: every store lies within the range, and `resolve` runs before anything else.
    unsafe {
        if len > 16 {
            transmute::<*mut libc::c_void, Fill>(LIBC.get()[1])(to, byte.into(), len);
        } else if len >= 8 {
            (to as *mut u64).write_unaligned(word);
            ((to + len - 8) as *mut u64).write_unaligned(word);
        } else if len >= 4 {
            (to as *mut u32).write_unaligned(word as u32);
            ((to + len - 4) as *mut u32).write_unaligned(word as u32);
        } else if len > 0 {
            *(to as *mut u8) = byte;
            *((to + len / 2) as *mut u8) = byte;
            *((to + len - 1) as *mut u8) = byte;
        }
    }
}
