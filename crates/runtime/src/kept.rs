//! The state that outlasts a reset. It starts as zeros.

use asiago_abi::{Header, Shared};

use crate::layout;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Mode {
    /// Not started by the engine: suspects are printed.
    Alone = 0,
    /// Started by the engine, and not running an input.
    Idle,
    Loop,
    Fork,
    #[cfg(own)]
    Snapshot,
    /// A child that the program forked.
    Stray,
}

#[repr(C)]
pub struct Kept {
    pub mode: Mode,
    pub is_server: bool,
    /// How many suspects were printed, and the sites of the latest.
    pub printed: usize,
    pub printed_sites: [u64; 64],
    /// Whether an input is running.
    pub running: bool,
    /// The process is not to run another input.
    pub spoilt: bool,
    pub detect_leaks: bool,
    /// The control block of the thread that is reporting a fault, or 0.
    #[cfg(own)]
    pub reporting_fault: core::sync::atomic::AtomicUsize,
    /// Work that the coverage counters do not show.
    pub work: u64,
    /// Where `run::leave` goes back to.
    pub resume: usize,
    /// The part of the process's first stack that runs may use, and the limit that it was made for.
    pub stack_bottom: usize,
    pub stack_end: usize,
    #[cfg(own)]
    pub stack_limit: usize,
    /// Where the stack of a run starts: below the frames of a `main` that is paused.
    pub stack_top: usize,
    pub deferred: crate::deferred::State,
    pub only_ascii: bool,
    /// The lowest frame of a run that did not return, or 0.
    pub abandoned_at: usize,
    pub arguments: crate::target::Arguments,
    pub sequence: crate::alone::Sequence,
    pub identity: crate::identity::State,
    pub coverage: crate::coverage::State,
    #[cfg(own)]
    pub heap: crate::heap::Extent,
    #[cfg(own)]
    pub memory: crate::reset::memory::State,
    #[cfg(own)]
    pub foreign: crate::reset::foreign::State,
    #[cfg(own)]
    pub code: crate::reset::code::State,
    #[cfg(own)]
    pub kernel: crate::reset::kernel::State,
}

impl Kept {
    #[inline(always)]
    pub fn stack(&self) -> core::ops::Range<usize> {
        self.stack_bottom..self.stack_end
    }
}

const _: () = assert!(size_of::<Kept>() <= layout::KEPT.end - layout::KEPT.start);

#[inline(always)]
pub fn get() -> &'static mut Kept {
    // SAFETY: mapped before anything else runs, and all zeros is a valid value. References are short-lived.
    unsafe { &mut *(layout::KEPT.start as *mut Kept) }
}

/// Only a server has it.
#[inline(always)]
pub fn shared() -> &'static mut Shared {
    // SAFETY: a server maps it at start-up, and any bits are a valid value.
    unsafe { &mut *(layout::SHARED as *mut Shared) }
}

#[inline(always)]
pub fn header() -> &'static mut Header {
    &mut shared().header
}
