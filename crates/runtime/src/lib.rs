//! The part of asiago that is linked into the fuzzed program. It may depend on libc and on nothing else:
//! not on Rust's `std`, not on an allocator, and not on how inputs are scheduled.
//!
//! `asiago-embed` compiles it once per flavor. `shadow`, `tree` and `memory` are our own sanitizer runtimes
//! (`cfg(own)`), and `taint` is the same with labels for metadata; `stock` is only the server, to go with
//! clang's runtimes. With no flavor, only the parts that touch no process state are compiled, for their tests.
//!
//! State is of two kinds. An ordinary static is rewound with the program's own data after each input.
//! What must outlast a reset lies in [`persistent`].
#![cfg_attr(not(test), no_std)]
#![cfg_attr(flavor = "stock", allow(dead_code, unused_macros))]

pub mod format;
pub mod options;
pub mod tables;

#[cfg(any(own, flavor = "stock"))]
#[macro_use]
#[path = "."]
mod common {
    #[macro_use]
    pub mod arch;
    #[macro_use]
    pub mod export;
    #[macro_use]
    pub mod shared;

    pub mod cell;
    #[cfg_attr(own, path = "checkpoint/mod.rs")]
    #[cfg_attr(not(own), path = "checkpoint/none.rs")]
    pub mod checkpoint;
    pub mod coverage;
    pub mod custom;
    pub mod defaults;
    pub mod deferred;
    pub mod fill;
    pub mod flags;
    pub mod flavor;
    pub mod handlers;
    pub mod identity;
    pub mod inject;
    pub mod interpose;
    pub mod layout;
    pub mod modules;
    pub mod network;
    pub mod odr;
    pub mod persistent;
    pub mod report;
    pub mod run;
    pub mod serve;
    pub mod signals;
    pub mod standalone;
    pub mod start;
    pub mod sys;
    pub mod target;
    pub mod vptr;

    #[panic_handler]
    fn panic(_: &core::panic::PanicInfo) -> ! {
        sys::die("the runtime's own state is damaged")
    }
}

#[cfg(own)]
#[path = "."]
mod own {
    pub mod check;
    pub mod faults;
    pub mod heap;
    pub mod intercept;
    pub mod leak;
    pub mod lock;
    pub mod metadata;
    pub mod raw;
    pub mod reset;
    pub mod sense;
    pub mod stack;
    pub mod threads;
    pub mod ubsan;
}

#[cfg(asan)]
mod asan;
#[cfg(flavor = "memory")]
mod msan;
#[cfg(flavor = "taint")]
mod taint;
#[cfg(flavor = "stock")]
mod tsan;

#[cfg(any(own, flavor = "stock"))]
use common::*;
#[cfg(own)]
use own::*;
