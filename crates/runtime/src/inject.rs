//! Makes one allocation of a run fail. The link sends the program's allocating calls here only under `--inject`.

use core::cell::Cell;
use core::fmt::Write;

use asiago_abi::{INJECTION_HEADING, INJECTION_VARIABLE, Injection, RECORD_ALLOCATION};

use crate::arch::stubs::{Decision, return_address};
use crate::persistent::PROCESS;
use crate::report::Stack;
use crate::serve::records;
use crate::start::{self, Strings};
use crate::{layout, sys};

/// A run lists no more allocations.
const MOST_LISTED: u64 = 1 << 16;

#[repr(C)]
pub struct State {
    is_listing: Cell<bool>,
    has_failed: Cell<bool>,
    size: Cell<u64>,
    /// Allocations of that size up to the one that fails, or those that may still be listed.
    left: Cell<u64>,
}

/// Readies the next run, and gives the bytes that the program gets.
#[inline(always)]
pub fn take(case: &[u8]) -> &[u8] {
    // SAFETY: only the address is read.
    if unsafe { weak_address!("__asiago_injects") } == 0 {
        return case;
    }
    let (input, injection) = Injection::split(case);
    arm(injection);
    input
}

/// For a program with `main` and no engine.
pub fn read_variable(environment: Strings) {
    let Some(value) = start::variable(environment, INJECTION_VARIABLE) else { return };
    // SAFETY: a variable's value is a C string.
    let words = unsafe { sys::bytes_of(value) }.split(|&byte| byte == b':');
    let mut numbers = words.map(|digits| core::str::from_utf8(digits).ok()?.parse().ok());
    let (Some(Some(number)), Some(Some(size))) = (numbers.next(), numbers.next()) else {
        sys::die("ASIAGO_FAIL_ALLOCATION must be NUMBER:SIZE");
    };
    arm(Some(Injection { number, size }));
}

fn arm(injection: Option<Injection>) {
    let (state, Injection { number, size }) = (&PROCESS.injection, injection.unwrap_or_default());
    state.is_listing.set(injection == Some(Injection::LIST) && PROCESS.is_server.get());
    state.has_failed.set(false);
    state.size.set(size);
    state.left.set(if state.is_listing.get() { MOST_LISTED } else { number });
}

/// To abort or to exit is a way to handle a failed allocation, and so is an exception that nobody catches.
pub fn excuses(kind: &[u8]) -> bool {
    PROCESS.injection.has_failed.get()
        && matches!(kind, [b'a', b'b', b'o', b'r', b't'] | [b'e', b'x', b'i', b't'])
}

fn fails(arguments: &[usize; 6], size: impl FnOnce() -> usize) -> bool {
    let state = &PROCESS.injection;
    // SAFETY: a stub has passed them.
    let caller = unsafe { return_address(arguments) };
    if state.left.get() == 0 || !PROCESS.running.get() || layout::runtime_code().contains(&caller) {
        return false;
    }
    let size = size() as u64;
    if state.is_listing.get() {
        state.left.update(|it| it.saturating_sub(1));
        records::append(RECORD_ALLOCATION, [Stack::here().place(), size]);
        return false;
    }
    state.left.update(|it| it.saturating_sub((size == state.size.get()).into()));
    if state.left.get() > 0 {
        return false;
    }
    state.has_failed.set(true);
    if !PROCESS.is_server.get() {
        tell(size);
    }
    // SAFETY: every thread has an `errno`.
    unsafe { *libc::__errno_location() = libc::ENOMEM };
    true
}

/// Where the sanitizer's reports go.
#[cold]
fn tell(size: u64) {
    type Printf = unsafe extern "C" fn(*const core::ffi::c_char, ...);
    let printf = optional!(_ZN11__sanitizer6PrintfEPKcz: Printf).filter(|_| !crate::flavor::IS_OWN);
    match (printf, optional!(__sanitizer_print_stack_trace: extern "C" fn())) {
        (Some(printf), Some(print_stack)) => {
            let (heading, len) = (INJECTION_HEADING.as_ptr(), INJECTION_HEADING.len() as i32);
            // SAFETY: the arguments are those that the format names.
            unsafe { printf(c"%.*s (%zu bytes):\n".as_ptr(), len, heading, size as usize) };
            print_stack();
        }
        _ => {
            let _ = writeln!(sys::Stderr, "{INJECTION_HEADING} ({size} bytes):");
            crate::report::print_stack(&Stack::here());
        }
    }
}

/// Of a copy of the string, which ends after `most` characters.
unsafe fn string_size(string: usize, most: usize) -> usize {
    // SAFETY: the real function is about to read the same. Volatile reads do not become a call.
    (0..most).take_while(|&at| unsafe { (string as *const u8).add(at).read_volatile() } != 0).count() + 1
}

/// For each function: its arguments, the size that they ask for, and how it fails.
macro_rules! allocators {
    ($($name:ident |$arguments:ident| $size:expr => $failure:expr;)*) => {$(
        #[allow(non_snake_case)]
        mod $name {
            use super::*;
            stub!(wrapper, |$arguments| match fails($arguments, || $size) {
                true => $failure,
                false => Decision(weak_address!(concat!("__real_", stringify!($name))), 0),
            });
            weak_alias!(concat!("__wrap_", stringify!($name)) => wrapper);
        }
    )*};
}

const NULL: Decision = Decision(0, 0);

/// A program that has `new` but not this function has a C++ library that cannot throw.
unsafe fn throw() -> Decision {
    // SAFETY: only the address is read.
    match unsafe { weak_address!("_ZSt17__throw_bad_allocv") } {
        0 => Decision(libc::abort as *const () as usize, 0),
        function => Decision(function, 0),
    }
}

allocators! {
    malloc |it| it[0] => NULL;
    calloc |it| it[0].saturating_mul(it[1]) => NULL;
    realloc |it| it[1] => NULL;
    reallocarray |it| it[1].saturating_mul(it[2]) => NULL;
    aligned_alloc |it| it[1] => NULL;
    memalign |it| it[1] => NULL;
    posix_memalign |it| it[2] => Decision(0, libc::ENOMEM as isize);
    strdup |it| string_size(it[0], usize::MAX) => NULL;
    strndup |it| string_size(it[0], it[1]) => NULL;
    _Znwm |it| it[0] => throw();
    _Znam |it| it[0] => throw();
    _ZnwmSt11align_val_t |it| it[0] => throw();
    _ZnamSt11align_val_t |it| it[0] => throw();
    _ZnwmRKSt9nothrow_t |it| it[0] => NULL;
    _ZnamRKSt9nothrow_t |it| it[0] => NULL;
    _ZnwmSt11align_val_tRKSt9nothrow_t |it| it[0] => NULL;
    _ZnamSt11align_val_tRKSt9nothrow_t |it| it[0] => NULL;
}
