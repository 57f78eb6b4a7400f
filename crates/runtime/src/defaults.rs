//! Tells asiago which options and suppressions the program has built in, before any of the program runs.

use core::ffi::c_char;

use crate::{flavor, sys};

type Hook = unsafe extern "C" fn() -> *const c_char;

/// Prints the name and the text of each hook, each followed by a NUL. In a stock variant the sanitizer
/// has started by now, so getting here also shows that it accepts its options.
pub fn print_and_exit() -> ! {
    flavor::start_sanitizer();
    macro_rules! hooks {
        ($($name:ident)*) => { [$((concat!(stringify!($name), "\0"), optional!($name: Hook))),*] };
    }
    for (name, hook) in hooks!(
        __asan_default_options __lsan_default_options __ubsan_default_options __msan_default_options
        __tysan_default_options __tsan_default_options __lsan_default_suppressions
    ) {
        // SAFETY: the sanitizers call these functions as early.
        let Some(text) = hook.map(|hook| unsafe { hook() }).filter(|text| !text.is_null()) else { continue };
        // SAFETY: it is a C string. libc's string functions may not work yet.
        let text = unsafe { sys::bytes_of(text) };
        [name.as_bytes(), text, b"\0"].into_iter().for_each(|part| _ = sys::write_all(1, part));
    }
    sys::exit(0)
}
