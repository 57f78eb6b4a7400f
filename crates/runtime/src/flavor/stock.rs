//! Listens to clang's own sanitizer runtimes when they, not ours, check a server's runs.

use core::ffi::{CStr, c_char};
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use asiago_abi::{MEMORY_LIMIT_VARIABLE, Sanitizer, Status, Suspect, mix};

use crate::arch::stubs::Decision;
use crate::persistent::{Mode, PROCESS};
use crate::report::{self, Stack};
use crate::start::{self, Strings};
use crate::sys::{self, bytes_of};
use crate::{arch, run, vptr};

/// The hashes of the blocks that this run allocated, less those that it freed. LSan's check takes
/// milliseconds, so it is skipped when they are the same blocks.
static UNFREED: AtomicU64 = AtomicU64::new(0);

/// The most bytes that one allocation may have. As in libFuzzer, more is a bug even where `malloc` may fail.
static LARGEST: AtomicUsize = AtomicUsize::new(usize::MAX);

type Printf = unsafe extern "C" fn(*const c_char, ...);

/// Prints where the sanitizer's reports go.
fn printf() -> Option<Printf> {
    optional!(_ZN11__sanitizer6PrintfEPKcz: Printf)
}

pub fn limit_one_block(bytes: usize) {
    LARGEST.fetch_min(bytes, Ordering::Relaxed);
}

pub fn init(_: Strings) {
    extern "C" fn allocated(block: usize, size: usize) {
        // SAFETY: MSan has just made the block, and its shadow.
        unsafe { crate::fill::fill(block, size) }
    }
    extern "C" fn freed(_: usize) {}
    if crate::target::fills_memory() {
        install_heap_hooks(allocated, freed);
    }
}

/// For a program with no engine.
pub fn limit_allocations(environment: Strings) {
    if let Some(digits) = start::variable(environment, MEMORY_LIMIT_VARIABLE) {
        // SAFETY: a variable's value is a C string.
        let limit = core::str::from_utf8(unsafe { bytes_of(digits) }).ok().and_then(|it| it.parse().ok());
        watch_allocations(limit.unwrap_or_else(|| sys::die("ASIAGO_MEMORY_LIMIT must be a number of bytes")));
    }
}

fn watch_allocations(limit: usize) {
    extern "C" fn allocated(block: usize, size: usize) {
        if size > LARGEST.load(Ordering::Relaxed) {
            out_of_memory(size);
        }
        UNFREED.fetch_add(mix(0, block as u64), Ordering::Relaxed);
    }
    extern "C" fn freed(block: usize) {
        UNFREED.fetch_sub(mix(0, block as u64), Ordering::Relaxed);
    }
    limit_one_block(limit);
    install_heap_hooks(allocated, freed);
}

fn install_heap_hooks(allocated: extern "C" fn(usize, usize), freed: extern "C" fn(usize)) {
    type Install = unsafe extern "C" fn(extern "C" fn(usize, usize), extern "C" fn(usize)) -> i32;
    if let Some(install) = optional!(__sanitizer_install_malloc_and_free_hooks: Install) {
        // SAFETY: the hooks have the types that the interface asks for.
        unsafe { install(allocated, freed) };
    }
}

#[cold]
fn out_of_memory(size: usize) -> ! {
    let print_stack = optional!(__sanitizer_print_stack_trace: extern "C" fn());
    if let (Mode::Standalone, Some(printf), Some(print_stack)) = (PROCESS.mode.get(), printf(), print_stack) {
        let headline =
            c"==%d==ERROR: AddressSanitizer: requested allocation size 0x%zx exceeds the memory limit\n";
        // SAFETY: the arguments are those that each format names.
        unsafe {
            printf(headline.as_ptr(), sys::call(libc::SYS_getpid, []) as i32, size);
            print_stack();
            printf(c"SUMMARY: AddressSanitizer: out-of-memory\n".as_ptr());
        }
        die();
    }
    report::fatal(Sanitizer::Address, "out-of-memory")
}

/// With no engine, reports an error in a function as the sanitizer would, and ends the process.
pub fn report_standalone(kind: &CStr, message: &CStr, function: usize) {
    if let (Mode::Standalone, Some(printf)) = (PROCESS.mode.get(), printf()) {
        let format =
            c"==%d==ERROR: AddressSanitizer: %s: %s\n    #0 0x%zx\n\nSUMMARY: AddressSanitizer: %s\n";
        let (id, kind) = (sys::call(libc::SYS_getpid, []) as i32, kind.as_ptr());
        // SAFETY: the arguments are those that the format names.
        unsafe { printf(format.as_ptr(), id, kind, message.as_ptr(), function, kind) };
        die();
    }
}

/// As the sanitizer's options ask, so that a debugger stops here too.
fn die() -> ! {
    optional!(_ZN11__sanitizer3DieEv: extern "C" fn()).inspect(|die| die());
    sys::exit(1)
}

/// A new stack that is large enough for a report, or for any handler.
fn new_stack() -> Option<Range<usize>> {
    const SIZE: usize = 1 << 20;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let start = sys::call(libc::SYS_mmap, [0, SIZE, sys::READ_WRITE as usize, flags as usize, usize::MAX, 0]);
    usize::try_from(start).ok().map(|start| start..start + SIZE)
}

/// For a handler that was written to run on the thread's own stack. The sanitizer's signal stack is small.
pub fn enlarge_signal_stack() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.swap(true, Ordering::Relaxed) {
        new_stack().into_iter().for_each(sys::set_signal_stack);
    }
}

/// The program's signal stack may be too small for a report.
pub fn on_large_stack(mut work: &mut dyn FnMut()) {
    extern "C" fn call(work: &mut &mut dyn FnMut()) {
        work();
    }
    match new_stack() {
        // SAFETY: nothing else uses the stack.
        Some(stack) => unsafe { arch::call_on_stack(&mut work, stack.end, call) },
        None => work(),
    }
}

/// MSan alone waits for the first constructor.
pub fn start_sanitizer() {
    optional!(__msan_init: extern "C" fn()).inspect(|start| start());
}

pub fn begin_serving() {
    watch_allocations(header!(memory_limit).get() as usize);
}

/// The sanitizer applies its own options when it is asked to confirm.
pub fn odr_level() -> usize {
    2
}

pub fn copy_input(input: &[u8]) -> usize {
    UNFREED.store(0, Ordering::Relaxed);
    // SAFETY: the sanitizer's `malloc` ends the process when it fails.
    unsafe {
        let block = core::hint::black_box(libc::malloc(input.len()));
        libc::memcpy(block, input.as_ptr().cast(), input.len());
        sys::mark_initialized(block as usize, input.len());
        block as usize
    }
}

pub fn release_input(copy: usize) {
    // SAFETY: `copy_input` allocated it.
    unsafe { libc::free(copy as *mut libc::c_void) }
}

// It goes on to clang's handler, which takes its caller for the place of the bug.
stub!(cache_miss, |arguments| {
    let [check, object, hash, ..] = *arguments;
    let is_wrong = vptr::is_wrong(&*(check as *const vptr::Check), object, hash);
    Decision(if is_wrong { weak_address!("__ubsan_handle_dynamic_type_cache_miss") } else { 0 }, 0)
});
strong_alias!("__asiago_dynamic_type_cache_miss" => cache_miss);

pub fn check_leaks(frame: Option<usize>) {
    let check = optional!(__lsan_do_recoverable_leak_check: unsafe extern "C" fn() -> i32);
    if let Some(check) = check.filter(|_| frame.is_some() || UNFREED.load(Ordering::Relaxed) != 0) {
        // SAFETY: it may be called at any time. It would report the same leak after every later input.
        PROCESS.must_restart.update(|it| it | (unsafe { check() } != 0));
    }
}

fn asan_stack() -> Option<Stack> {
    type Get = unsafe extern "C" fn() -> usize;
    let (address, frame) = (optional!(__asan_get_report_pc: Get)?, optional!(__asan_get_report_bp: Get)?);
    // SAFETY: both may be called during a report, and give 0 for one that is not about an access.
    let (address, frame) = unsafe { (address(), frame()) };
    (address != 0).then(|| Stack::walk(address, frame))
}

/// TySan alone ends its reports with no summary, so it is heard by their first line:
/// `ERROR: TypeSanitizer: type-aliasing-violation on address 0x… (pc 0x… bp 0x… sp 0x… tid …)`.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_on_print(text: *const c_char) {
    const KIND: &[u8] = b"type-aliasing-violation";
    // SAFETY: the sanitizers pass a C string.
    let mut words = unsafe { bytes_of(text) }.split(|&byte| byte == b' ').skip(1);
    // A sanitizer may print other lines before our state is mapped.
    if !matches!(words.next(), Some([b'T', b'y', b'p', b'e', b'S', ..]))
        || matches!(PROCESS.mode.get(), Mode::Standalone | Mode::Idle)
    {
        return;
    }
    let mut numbers = words.filter_map(|word| match word {
        [b'0', b'x', digits @ ..] => usize::from_str_radix(core::str::from_utf8(digits).ok()?, 16).ok(),
        _ => None,
    });
    if let (Some(address), Some(frame)) = (numbers.nth(1), numbers.next()) {
        let site = Suspect::site_of(KIND, address as u64);
        report::record(Sanitizer::Type, KIND, site, false, &Stack::walk(address, frame));
    }
}

/// Every other sanitizer ends a report with this call. The line is `SUMMARY: XSanitizer: KIND PLACE`.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_report_error_summary(summary: *const c_char) {
    // SAFETY: the sanitizers pass a C string.
    let line = unsafe { bytes_of(summary) };
    // As the function that this one replaces does, so that the line follows its report to `log_path`.
    if let Some(printf) = printf() {
        // SAFETY: the format takes one C string.
        unsafe { printf(c"%s\n".as_ptr(), summary) };
        if crate::fill::has_seen_other_pattern() {
            // SAFETY: the format takes nothing.
            unsafe { printf(asiago_abi::OTHER_FILL_SEEN.as_ptr()) };
        }
    }
    if matches!(PROCESS.mode.get(), Mode::Standalone | Mode::Idle) {
        return;
    }
    if crate::tsan::hear_report() {
        return;
    }
    let mut words = line.split(|&byte| byte == b' ').skip(1);
    let (tool, kind) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let (sanitizer, kind): (_, &[u8]) = match (tool.first(), kind) {
        (_, [b'0'..=b'9', ..]) => (Sanitizer::Leak, b"memory-leak"),
        (_, [b'A', b'B', b'R', b'T']) => (Sanitizer::Address, b"abort"),
        // Signals are named in capitals, and count as `address` whichever tool caught them.
        (_, [b'A'..=b'Z', ..] | [b's', b't', b'a', b'c', b'k', b'-', ..]) => (Sanitizer::Address, kind),
        (Some(b'U'), _) => (Sanitizer::Undefined, kind),
        (Some(b'M'), [b'u', ..]) => (Sanitizer::Memory, kind),
        _ => (Sanitizer::Address, kind),
    };
    let fatal = !matches!(sanitizer, Sanitizer::Leak | Sanitizer::Undefined);
    let stack = if fatal { asan_stack().unwrap_or_default() } else { Stack::default() };
    let place = line.iter().fold(stack.place(), |hash, &byte| mix(hash, byte.into()));
    report::record(sanitizer, kind, Suspect::site_of(kind, place), fatal, &stack);
    if fatal {
        run::abandon(Status::Fault);
    }
}

// The heap, the interceptors and the faults are the sanitizer's, and there is no reset.
pub struct State;
pub fn each_real_slot(_: impl FnMut(&crate::export::Real)) {}
pub fn set_gates(_: asiago_abi::Command) {}
pub fn next_epoch() {}
pub fn end_run() {}
pub fn freeze() {}
pub fn take_snapshot() {}
pub fn prefault() {}
pub fn before_child_exits() {}
pub fn after_child() {}
pub fn note_action(_: i32, _: &mut crate::signals::Action) {}
pub fn note_mask() {}
pub fn note_rseq(_: usize, _: usize) {}

pub fn heap_end(_: usize) -> Option<usize> {
    None
}

pub fn is_exhausted() -> bool {
    false
}

pub fn supervise() -> asiago_abi::Reply {
    unreachable!()
}
