//! The layout of the shared memory. It is a sparse file, so only what is used takes up room.

use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::{Sensors, Suspect};

/// Set in the environment of a program that is to be a server.
pub const SERVER_VARIABLE: &core::ffi::CStr = c"ASIAGO_SERVER";
/// Set in the environment of a program that is only to print its built-in sanitizer options.
pub const DEFAULTS_VARIABLE: &core::ffi::CStr = c"ASIAGO_PRINT_DEFAULTS";
/// Names a file of inputs that a harness with no engine runs in order, in place of the files among its arguments.
/// It holds a count, and then for each input a length and the bytes. The numbers are little-endian `u64`s.
/// The runtime keeps the count at the number of inputs that it has begun.
pub const INPUTS_VARIABLE: &core::ffi::CStr = c"ASIAGO_INPUTS";
/// Set in the environment of a program that is to fill uninitialized memory with the second pattern.
pub const OTHER_FILL_VARIABLE: &core::ffi::CStr = c"ASIAGO_OTHER_FILL";
/// What such a program says after MSan's report, if it has seen the pattern that it does not use written.
pub const OTHER_FILL_SEEN: &core::ffi::CStr = c"asiago: the C++ library has written a fill pattern\n";
/// The most bytes, in decimal, that a stock variant with no engine may ask for in one allocation.
pub const MEMORY_LIMIT_VARIABLE: &core::ffi::CStr = c"ASIAGO_MEMORY_LIMIT";
/// Descriptors from here on are the runtime's. It leaves room below the usual limit of 1,024.
pub const CHANNEL_FD: i32 = 900;
pub const MEMORY_FD: i32 = 901;
/// As the sixth argument of a system call, it spares the call the way through the sandbox's supervisor.
/// Landlock still applies.
pub const UNSUPERVISED: u64 = 0xa51a_90d1_2ec7_ca11;
/// A real-time signal that programs are unlikely to use.
pub const INTERRUPT_SIGNAL: i32 = 61;

pub const MAX_BATCH: usize = 1 << 14;
pub const MAX_BATCH_BYTES: usize = 1 << 30;
pub const MAX_EDGES: usize = 1 << 24;
/// Counters are read in groups of so many. Those of the edges come first, and from the next group on those of data:
/// the slots of tables, and then libFuzzer's extra counters.
pub const COUNTER_GROUP: usize = 32;
/// Further extra counters share these.
pub const MAX_EXTRA_COUNTERS: usize = 1 << 16;
pub const MAX_TARGET_EDGES: usize = 32;
/// The most parts that the compiler splits the start of a harness into, before its checkpoint.
pub const MAX_PRELUDE_PARTS: usize = 8;
pub const MAX_PENDING: usize = 16;
pub const MUTED_SLOTS: usize = 1 << 14;
/// Twice what one input can write, so a batch may go on while half is free.
pub const RECORD_WORDS: usize = 4 * MAX_EDGES;

pub const MAX_CODE_PAGES: usize = 1 << 15;

#[repr(C)]
pub struct Shared {
    pub header: Header,
    /// Where each input ends in `inputs`.
    pub ends: [u32; MAX_BATCH],
    pub runs: [RunSlot; MAX_BATCH],
    pub muted: Muted,
    pub sensors: Sensors,
    /// Per edge, the buckets that it has been seen in.
    pub seen: Pages<[u8; MAX_EDGES]>,
    /// The same for the runs that pass a chosen target, which are measured against this one instead.
    pub seen_at_target: Pages<[u8; MAX_EDGES]>,
    /// Mapped over the program's own array. All zero between runs.
    pub counters: Pages<[u32; MAX_EDGES]>,
    /// Which pages of code a child of the fork server has used, as the kernel's page map has them.
    pub code_pages: [u64; MAX_CODE_PAGES],
    pub records: [u64; RECORD_WORDS],
    pub inputs: [u8; MAX_BATCH_BYTES],
}

#[repr(C, align(4096))]
pub struct Pages<T>(pub T);

#[repr(C)]
pub struct Header {
    // Written by the engine before the start.
    pub memory_limit: u64,
    pub detect_leaks: u32,
    pub input_is_stdin: u32,
    pub keep_output: u32,

    // Written by the runtime before `Ready`, and after a warm-up.
    pub edges: u32,
    pub is_harness: u32,
    pub has_threads: u32,
    /// The `CUSTOM_` bits of the mutators that the program defines.
    pub custom: u32,

    // Written by the runtime in answer to `Command::Checkpoint`.
    pub has_checkpoint: u32,
    /// The work before the checkpoint if that is much, whether or not it was taken.
    pub checkpoint_work: u64,

    // Written by the engine for each batch.
    pub count: u32,
    pub want: u32,
    pub work_limit: u64,
    /// A run passes a chosen target if it takes any of the first `target_edge_count` of these edges.
    pub target_edges: [u32; MAX_TARGET_EDGES],
    pub target_edge_count: u32,
    /// Up to this input, each result is committed before the next input starts.
    pub careful_until: u32,
    pub stop: AtomicU32,
    /// The `serial` of the run to end when `INTERRUPT_SIGNAL` comes, and an `Interrupt`.
    pub interrupt_serial: AtomicU64,
    pub interrupt: AtomicU32,

    // Progress. A death keeps the results up to `committed` and `committed_words`.
    pub current: u32,
    pub committed: u32,
    pub committed_words: u32,
    pub words: u32,
    /// Counts up when a run starts and when it ends, so it is odd during one.
    pub serial: AtomicU64,
    /// The process that runs the inputs.
    pub runner: AtomicU32,
    pub wait_status: i32,
    /// The number of a system call, or one of the `OBSTACLE_` values.
    pub obstacle: u32,
    /// Of the server with its dead children, and of its live child.
    pub usage: [Usage; 2],
    /// Summed over runs, by the tree only. The engine clears it.
    pub sample: Sample,

    // The run in progress.
    /// A `Status`, or 0 while the run has not ended in good order.
    pub ending: u32,
    pub interrupted: u32,
    /// Work that the counters do not show.
    pub extra_work: u64,
    /// The part of the counters' sum that comes from before the checkpoint, and so is no work.
    pub skipped_counts: u64,
    pub heap_grown: u64,
    pub pending_count: u32,
    pub pending: [Suspect; MAX_PENDING],

    /// For a program with `main`, the NUL-terminated path to write each input to.
    pub input_path: [u8; 256],

    /// The NUL-terminated paths of the files that runs gave to the system's `dlopen`. The engine clears it.
    pub loaded_len: u32,
    pub loaded: [u8; 8192],
}

pub const OBSTACLE_NO_DISPATCH: u32 = 10_001;
pub const OBSTACLE_TOO_LARGE: u32 = 10_002;
pub const OBSTACLE_DESCRIPTORS: u32 = 10_003;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RunSlot {
    pub work: u64,
    pub path: u64,
    pub status: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Usage {
    pub cpu_micros: u64,
    pub page_faults: u64,
}

/// What runs asked of the metadata.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Sample {
    pub inserts: u64,
    pub deletes: u64,
    pub searches: u64,
    pub heap_bytes: u64,
}

/// The sites whose suspects the engine has heard enough of: a hash set with 0 for a free slot.
#[repr(C)]
pub struct Muted([u64; MUTED_SLOTS]);

impl Muted {
    const PROBES: usize = 8;

    fn slots(site: u64) -> impl Iterator<Item = usize> {
        (0..Self::PROBES).map(move |step| (site as usize).wrapping_add(step) % MUTED_SLOTS)
    }

    pub fn contains(&self, site: u64) -> bool {
        Self::slots(site).map(|slot| self.0[slot]).take_while(|&held| held != 0).any(|held| held == site)
    }

    /// A site that finds no room stays audible, which costs time only.
    pub fn insert(&mut self, site: u64) {
        if let Some(slot) = Self::slots(site).find(|&slot| self.0[slot] == 0 || self.0[slot] == site) {
            self.0[slot] = site;
        }
    }
}
