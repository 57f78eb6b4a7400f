//! Our own sanitizer runtimes, which have the heap and can reset the process.

use core::ffi::{CStr, c_char};

pub use crate::export::each_real_slot;
pub use crate::heap::{
    copy_input, is_exhausted, limit_one_block, next_epoch, prefault, readable_end as heap_end,
};
pub use crate::leak::check as check_leaks;
pub use crate::reset::batch::supervise;
pub use crate::reset::code::tell as before_child_exits;
pub use crate::reset::foreign::note_rseq;
pub use crate::reset::kernel::{note_action, note_mask};
pub use crate::reset::{freeze, take_snapshot};
pub use crate::sense::gates::set_gates;

use super::{IS_ADDRESS, IS_MEMORY, fake_stack};
use crate::cell::Global;
use crate::options::Options;
use crate::persistent::{Mode, PROCESS};
use crate::start::{Strings, variable};
use crate::tables::chunks::Family;
use crate::{export, faults, heap, lock, metadata, raw, reset, stack, target, vptr};

pub struct State {
    pub heap: heap::Extent,
    pub memory: reset::memory::State,
    pub foreign: reset::foreign::State,
    pub code: reset::code::State,
    pub kernel: reset::kernel::State,
    pub unmapped: reset::unmapped::State,
    pub checkpoint: crate::checkpoint::State,
}

static OPTIONS: Global<Options> = Global::new(Options::DEFAULT);

#[inline(always)]
pub fn options() -> &'static Options {
    &OPTIONS
}

pub fn odr_level() -> usize {
    OPTIONS.detect_odr_violation
}

pub fn init(environment: Strings) {
    metadata::init();
    heap::init();
    // A failed look-up allocates its message, and the heap needs these.
    raw::resolve();
    export::resolve();
    stack::init();
    reset::foreign::init();
    faults::catch();
    lock::guard_forks();

    type Hook = unsafe extern "C" fn() -> *const c_char;
    // SAFETY: the sanitizers call these functions as early.
    let call = |hook: Option<Hook>| hook.map(|hook| unsafe { hook() });
    let sources = if IS_MEMORY {
        [call(optional!(__msan_default_options: Hook)), None, variable(environment, c"MSAN_OPTIONS"), None]
    } else {
        [
            call(optional!(__asan_default_options: Hook)),
            call(optional!(__lsan_default_options: Hook)),
            variable(environment, c"ASAN_OPTIONS"),
            variable(environment, c"LSAN_OPTIONS"),
        ]
    };
    let mut options = Options::DEFAULT;
    for text in sources.into_iter().flatten().filter(|text| !text.is_null()) {
        // SAFETY: each is a C string.
        options.apply(unsafe { CStr::from_ptr(text) }.to_bytes());
    }
    // SAFETY: there is one thread, and it is in no other function of the runtime.
    *unsafe { OPTIONS.get_mut() } = options;
    let wants_leaks =
        if PROCESS.is_server.get() { PROCESS.detect_leaks.get() } else { target::has_address_checks() };
    PROCESS.detect_leaks.set(wants_leaks && options.detect_leaks && IS_ADDRESS);
    heap::configure(if PROCESS.is_server.get() { header!(memory_limit).get() as usize } else { usize::MAX });
    fake_stack::enable(options.detect_stack_use_after_return);
}

/// Has libc cache the locale's files, which `setlocale` would otherwise open and map for every input. The
/// program's locale stays as it is.
pub fn begin_serving() {
    if target::harness().is_none() {
        // SAFETY: the name is a C string. The result is never freed, so that the files stay.
        unsafe {
            libc::newlocale(libc::LC_CTYPE_MASK | libc::LC_MESSAGES_MASK, c"".as_ptr(), core::ptr::null_mut())
        };
        // SAFETY: every thread has an `errno`.
        unsafe { *libc::__errno_location() = 0 };
    }
}

#[inline(always)]
pub fn release_input(copy: usize) {
    if matches!(PROCESS.mode.get(), Mode::Standalone | Mode::Loop) {
        heap::free(copy, Family::MALLOC, None);
    }
}

#[inline(always)]
pub fn end_run() {
    metadata::end_run();
    header!(heap_grown).set(heap::grown() as u64);
}

pub fn after_child() {
    PROCESS.flavor.kernel.restore_offsets();
    reset::code::learn();
    heap::expect(header!(heap_grown).get() as usize);
}

pub fn on_large_stack(work: &mut dyn FnMut()) {
    work();
}

// Only a stock sanitizer needs these.
pub fn start_sanitizer() {}
pub fn limit_allocations(_: Strings) {}
pub fn enlarge_signal_stack() {}
pub fn report_standalone(_: &CStr, _: &CStr, _: usize) {}

// The hashes of a virtual table and a class that go together. The program looks here before it calls us.
core::arch::global_asm!(
    ".pushsection .bss.vptr_cache, \"aw\", @nobits",
    ".balign 8",
    ".weak __ubsan_vptr_type_cache",
    "__ubsan_vptr_type_cache: .zero {bytes}",
    ".popsection",
    bytes = const vptr::CACHE_SLOTS * size_of::<usize>(),
);

export! {
    fn __asiago_dynamic_type_cache_miss(check: *const vptr::Check, object: usize, hash: usize) {
        if vptr::is_wrong(&*check, object, hash) {
            crate::ubsan::failed(check.cast(), "dynamic-type-mismatch");
        }
    }
}
