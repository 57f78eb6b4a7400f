//! Where the runtime keeps things. The addresses are fixed, so that pointers are the same in every run.
//!
//! They lie in the application range of both ASan's and MSan's default mapping. Areas that the program
//! has pointers into are far apart, so that a wild index faults instead of landing in another one.

use crate::persistent::PROCESS;
use crate::{arch, flavor};
use core::ops::Range;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

const fn after(before: Range<usize>, len: usize) -> Range<usize> {
    before.end..before.end + len
}

pub const ARENA: Range<usize> = 0x5800_0000_0000..0x5e00_0000_0000;

pub const SHARED: usize = ARENA.start;

/// The runtime's own tables, which end at [`TABLES_END`].
pub const PERSISTENT: Range<usize> = ARENA.start + 4 * GIB..ARENA.start + 4 * GIB + 64 * KIB;
pub const CHUNKS: Range<usize> = after(PERSISTENT, 8 * GIB);
pub const LARGE_CHUNKS: Range<usize> = after(CHUNKS, 256 * MIB);
pub const TREE_NODES: Range<usize> = after(LARGE_CHUNKS, 16 * GIB);
pub const SCRATCH: Range<usize> = after(TREE_NODES, 2 * GIB);
pub const MAPS_TEXT: Range<usize> = after(SCRATCH, 64 * MIB);
pub const TRACE_TABLES: Range<usize> = after(MAPS_TEXT, 2 * MIB);
pub const HOT_FLAGS: Range<usize> = after(TRACE_TABLES, MIB);
pub const HOT_GROUPS: Range<usize> = after(HOT_FLAGS, 2 * MIB);
pub const TOUCHED_GROUPS: Range<usize> = after(HOT_GROUPS, 2 * MIB);
pub const REGIONS: Range<usize> = after(TOUCHED_GROUPS, 8 * MIB);
pub const OPEN_FLAGS: Range<usize> = after(REGIONS, 8 * MIB);
pub const OPEN_PAGES: Range<usize> = after(OPEN_FLAGS, 256 * MIB);
pub const HOT_LINES: Range<usize> = after(OPEN_PAGES, 4 * GIB);
pub const PRELUDE_COUNTS: Range<usize> = after(HOT_LINES, GIB);
pub const PRELUDE_SUSPECTS: Range<usize> = after(PRELUDE_COUNTS, MIB);
pub const PRELUDE_SENSORS: Range<usize> = after(PRELUDE_SUSPECTS, 4 * MIB);
pub const PRELUDE_ROOTS: Range<usize> = after(PRELUDE_SENSORS, GIB);
pub const PRELUDE_SIGNAL_STACK: Range<usize> = after(PRELUDE_ROOTS, MIB);
pub const SNAPSHOT: Range<usize> = after(PRELUDE_SIGNAL_STACK, 8 * GIB);
pub const SENSORS: Range<usize> = after(SNAPSHOT, 3 * MIB);
pub const TAINT_STATE: Range<usize> = after(SENSORS, 9 * MIB);
pub const TAINT_SETS: Range<usize> = after(TAINT_STATE, 64 * MIB);
pub const TAINT_LEAVES: Range<usize> = after(TAINT_SETS, 256 * MIB);
pub const TAINT_DIRECTORY: Range<usize> = after(TAINT_LEAVES, 4 * GIB + MIB);
pub const THREADS: Range<usize> = after(TAINT_DIRECTORY, 64 * MIB);
pub const TRACER_STACK: Range<usize> = after(THREADS, MIB);
pub const TABLES_END: usize = TRACER_STACK.end;

/// The most that runs use of the process's first stack.
pub const MAX_STACK: usize = GIB;
/// The start of the fake stack follows within the same page table.
pub const SERVER_STACK: Range<usize> = ARENA.start + 256 * GIB..ARENA.start + 256 * GIB + MIB;
pub const SIGNAL_STACK: Range<usize> = SERVER_STACK.end + 64 * KIB..SERVER_STACK.end + 576 * KIB;
pub const FAKE_STACK: Range<usize> = after(SIGNAL_STACK, 32 * MIB);

pub const HEAP: Range<usize> = ARENA.start + 512 * GIB..ARENA.start + 1024 * GIB;
pub const LARGE_HEAP: Range<usize> = ARENA.start + 2048 * GIB..ARENA.end;

unsafe extern "C" {
    static __ehdr_start: u8;
    static __data_start: u8;
    static _end: u8;
    static __start_asiago_text: u8;
    static __stop_asiago_text: u8;
    static __start_asiago_data: u8;
    static __stop_asiago_data: u8;
}

/// The code and data of the executable.
pub fn executable() -> Range<usize> {
    &raw const __ehdr_start as usize..&raw const _end as usize
}

/// The variables of the executable.
pub fn executable_data() -> Range<usize> {
    &raw const __data_start as usize..&raw const _end as usize
}

/// The runtime's code, which `asiago-embed` gathers in one section.
pub fn runtime_code() -> Range<usize> {
    &raw const __start_asiago_text as usize..&raw const __stop_asiago_text as usize
}

/// The runtime's statics, gathered likewise.
pub fn runtime_data() -> Range<usize> {
    &raw const __start_asiago_data as usize..&raw const __stop_asiago_data as usize
}

/// The end of the readable memory that holds `address`, if we know of any.
pub fn readable_end(address: usize) -> Option<usize> {
    let thread = arch::thread_pointer();
    let areas = [PROCESS.stack(), SIGNAL_STACK.start..FAKE_STACK.end, executable()];
    if let Some(area) = areas.into_iter().find(|area| area.contains(&address)) {
        return Some(area.end);
    }
    if flavor::IS_OWN && ARENA.contains(&address) {
        return flavor::heap_end(address);
    }
    let on_this_threads_stack = (arch::frame()..thread).contains(&address) && thread - arch::frame() < GIB;
    on_this_threads_stack.then_some(thread)
}
