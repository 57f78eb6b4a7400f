//! The part of asiago that is linked into the fuzzed program. It may depend on libc and on nothing else:
//! not on Rust's `std`, not on an allocator, and not on how inputs are scheduled.
//!
//! `asiago-embed` compiles it once per flavor. `shadow`, `tree` and `memory` are our own sanitizer runtimes
//! (`cfg(own)`), and `taint` is the same with labels for metadata; `stock` is only the server, to go with
//! clang's runtimes. With no flavor, only the parts that touch no process state are compiled, for their tests.
//!
//! State is of two kinds. An ordinary static is rewound with the program's own data after each input.
//! What must outlast a reset lies in [`kept`].
#![cfg_attr(not(test), no_std)]

pub mod books;
pub mod format;
pub mod options;

#[cfg(any(own, flavor = "stock"))]
#[macro_use]
#[cfg_attr(not(own), allow(unused_macros))]
mod export;

#[cfg(any(own, flavor = "stock"))]
mod alone;
#[cfg(any(own, flavor = "stock"))]
mod cell;
#[cfg(any(own, flavor = "stock"))]
mod coverage;
#[cfg(any(own, flavor = "stock"))]
mod custom;
#[cfg(any(own, flavor = "stock"))]
mod defaults;
#[cfg(any(own, flavor = "stock"))]
mod deferred;
#[cfg(any(own, flavor = "stock"))]
mod flags;
#[cfg(any(own, flavor = "stock"))]
mod handlers;
#[cfg(any(own, flavor = "stock"))]
mod identity;
#[cfg(any(own, flavor = "stock"))]
mod interpose;
#[cfg(any(own, flavor = "stock"))]
mod kept;
#[cfg(any(own, flavor = "stock"))]
mod layout;
#[cfg(any(own, flavor = "stock"))]
mod modules;
#[cfg(any(own, flavor = "stock"))]
mod odr;
#[cfg(any(own, flavor = "stock"))]
mod report;
#[cfg(any(own, flavor = "stock"))]
mod run;
#[cfg(any(own, flavor = "stock"))]
mod serve;
#[cfg(any(own, flavor = "stock"))]
mod signals;
#[cfg(any(own, flavor = "stock"))]
mod start;
#[cfg(any(own, flavor = "stock"))]
mod sys;
#[cfg(any(own, flavor = "stock"))]
mod target;
#[cfg(any(own, flavor = "stock"))]
mod vptr;

#[cfg(own)]
mod check;
#[cfg(own)]
mod heap;
#[cfg(own)]
mod intercept;
#[cfg(own)]
mod leak;
#[cfg(own)]
mod lock;
#[cfg(own)]
mod metadata;
#[cfg(own)]
mod raw;
#[cfg(own)]
mod reset;
#[cfg(own)]
mod sense;
#[cfg(own)]
mod stack;
#[cfg(own)]
mod threads;
#[cfg(own)]
mod ubsan;

#[cfg(any(flavor = "shadow", flavor = "tree"))]
mod asan;

#[cfg(flavor = "memory")]
mod msan;

#[cfg(flavor = "taint")]
mod taint;

#[cfg(flavor = "stock")]
mod stock;

#[cfg(any(own, flavor = "stock"))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::die("the runtime's own state is damaged")
}
