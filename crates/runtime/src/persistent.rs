//! The state that outlasts a reset. It starts as zeros.

use core::cell::Cell;

use crate::layout;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Mode {
    /// Not started by the engine: suspects are printed.
    Standalone = 0,
    /// Started by the engine, and not running an input.
    Idle,
    Loop,
    Fork,
    Snapshot,
    /// A child that the program forked.
    ProgramChild,
}

/// A power of two.
const UNTOLD_WORK: u64 = 1 << 14;

#[repr(C)]
pub struct Persistent {
    /// Compiled code knows their address. All are open until a server closes some.
    pub gates: [Cell<u8>; asiago_abi::GATE_SLOTS],
    pub mode: Cell<Mode>,
    pub is_server: Cell<bool>,
    /// How many suspects were printed, and the sites of the latest.
    pub printed: Cell<usize>,
    pub printed_sites: [Cell<u64>; 64],
    /// Whether an input is running.
    pub running: Cell<bool>,
    /// The process is not to run another input.
    pub must_restart: Cell<bool>,
    pub detect_leaks: Cell<bool>,
    /// The control block of the thread that is reporting a fault, or 0.
    pub reporting_fault: core::sync::atomic::AtomicUsize,
    /// Work that the coverage counters do not show.
    pub work: Cell<u64>,
    /// Where `run::leave` goes back to.
    pub resume: Cell<usize>,
    /// The part of the process's first stack that runs may use, and the limit that it was made for.
    pub stack_bottom: Cell<usize>,
    pub stack_end: Cell<usize>,
    pub stack_limit: Cell<usize>,
    /// Where the stack of a run starts: below the frames of a `main` that is paused.
    pub stack_top: Cell<usize>,
    pub deferred: crate::deferred::State,
    pub only_ascii: Cell<bool>,
    /// The lowest frame of a run that did not return, or 0.
    pub abandoned_at: Cell<usize>,
    pub arguments: Cell<crate::target::Arguments>,
    pub sequence: Cell<crate::standalone::Sequence>,
    pub identity: crate::identity::State,
    pub injection: crate::inject::State,
    pub coverage: crate::coverage::State,
    pub flavor: crate::flavor::State,
}

impl Persistent {
    #[inline(always)]
    pub fn stack(&self) -> core::ops::Range<usize> {
        self.stack_bottom.get()..self.stack_end.get()
    }

    /// Now and then the watchdog is told, since a run may do little but allocate and copy.
    #[inline(always)]
    pub fn add_work(&self, work: u64) {
        let before = self.work.replace(self.work.get().wrapping_add(work));
        if (before ^ self.work.get()) >= UNTOLD_WORK && self.is_server.get() {
            header!(extra_work).set(self.work.get());
        }
    }
}

const _: () = assert!(size_of::<Persistent>() <= layout::PERSISTENT.end - layout::PERSISTENT.start);
const _: () =
    assert!(layout::PERSISTENT.start + core::mem::offset_of!(Persistent, gates) == asiago_abi::GATES);

/// The one [`Persistent`], which lies at a fixed address.
pub static PROCESS: Process = Process(());

pub struct Process(());

impl core::ops::Deref for Process {
    type Target = Persistent;

    #[inline(always)]
    fn deref(&self) -> &Persistent {
        // SAFETY: mapped before anything else runs, and all zeros is a valid value.
        unsafe { &*(layout::PERSISTENT.start as *const Persistent) }
    }
}
