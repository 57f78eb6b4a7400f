//! More libc functions that fill what the caller passes. Clang's AddressSanitizer does not check them, so
//! they matter only here; `intercept` has the others.

use core::ffi::c_int;

use libc::{pthread_key_t, timespec, ucontext_t};

use crate::metadata::unpoison;

fn fills_bytes(at: usize, len: usize) {
    if at != 0 && len != 0 {
        unpoison(at, len);
    }
}

fn fills<T>(at: usize) {
    fills_bytes(at, size_of::<T>());
}

/// The size of what an `ioctl` answers. All but the oldest requests carry their direction and size.
fn answer_size(request: usize) -> usize {
    const READS: usize = 1 << 31;
    match request as u32 as libc::Ioctl {
        libc::FIONREAD | libc::TIOCOUTQ | libc::TIOCGPGRP => size_of::<c_int>(),
        libc::TIOCGWINSZ => size_of::<libc::winsize>(),
        _ if request & READS != 0 => request >> 16 & 0x3fff,
        _ => 0,
    }
}

before_call! {
    strtold | strtold_l | wcstol | wcstoll | wcstoul | wcstoull | wcstod | wcstof | __isoc23_wcstol
        | __isoc23_wcstoll | __isoc23_wcstoul | __isoc23_wcstoull(_, end): fills::<usize>(end);
    getcontext(out): fills::<ucontext_t>(out);
    nanosleep(_, left): fills::<timespec>(left);
    pthread_join | pthread_tryjoin_np | pthread_timedjoin_np(_, out): fills::<usize>(out);
    pthread_key_create(out): fills::<pthread_key_t>(out);
    dladdr(_, out): fills::<libc::Dl_info>(out);
    ioctl(_, request, out): fills_bytes(out, answer_size(request));
}
