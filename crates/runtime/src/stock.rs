//! Listens to clang's own sanitizer runtimes when they, not ours, check a server's runs.

use core::ffi::c_char;
use core::sync::atomic::{AtomicU64, Ordering};

use asiago_abi::{Sanitizer, Status, Suspect, mix};

use crate::kept::{self, Mode};
use crate::report::{self, Stack};
use crate::run;

/// The hashes of the blocks that this run allocated, less those that it freed. LSan's check takes
/// milliseconds, so it is skipped when they are the same blocks.
static UNFREED: AtomicU64 = AtomicU64::new(0);

pub fn watch_allocations() {
    extern "C" fn allocated(block: usize, size: usize) {
        if size as u64 > kept::header().memory_limit {
            report::fatal(Sanitizer::Address, "out-of-memory");
        }
        UNFREED.fetch_add(mix(0, block as u64), Ordering::Relaxed);
    }
    extern "C" fn freed(block: usize) {
        UNFREED.fetch_sub(mix(0, block as u64), Ordering::Relaxed);
    }
    type Install = unsafe extern "C" fn(extern "C" fn(usize, usize), extern "C" fn(usize)) -> i32;
    if let Some(install) = optional!(__sanitizer_install_malloc_and_free_hooks: Install) {
        // SAFETY: the hooks have the types that the interface asks for.
        unsafe { install(allocated, freed) };
    }
}

pub fn begin_run() {
    UNFREED.store(0, Ordering::Relaxed);
}

pub fn mark_initialized(address: usize, len: usize) {
    if let Some(unpoison) = optional!(__msan_unpoison: unsafe extern "C" fn(usize, usize)) {
        // SAFETY: the range is a block of the heap.
        unsafe { unpoison(address, len) };
    }
}

pub fn check_leaks(exiting: bool) {
    let check = optional!(__lsan_do_recoverable_leak_check: unsafe extern "C" fn() -> i32);
    if let Some(check) = check.filter(|_| exiting || UNFREED.load(Ordering::Relaxed) != 0) {
        // SAFETY: it may be called at any time. It would report the same leak after every later input.
        kept::get().spoilt |= unsafe { check() } != 0;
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
    if matches!(kept::get().mode, Mode::Alone | Mode::Idle) {
        return;
    }
    // SAFETY: the sanitizers pass a C string.
    let mut words = unsafe { bytes_of(text) }.split(|&byte| byte == b' ').skip(1);
    if !matches!(words.next(), Some([b'T', b'y', b'p', b'e', b'S', ..])) {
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

/// libc's string functions are intercepted, and are not to be entered during a report.
unsafe fn bytes_of<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller passes a C string.
    unsafe {
        let len = (0..).take_while(|&at| text.add(at).read_volatile() != 0).count();
        core::slice::from_raw_parts(text.cast(), len)
    }
}

/// Every other sanitizer ends a report with this call. The line is `SUMMARY: XSanitizer: KIND PLACE`.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_report_error_summary(summary: *const c_char) {
    // SAFETY: the sanitizers pass a C string.
    let line = unsafe { bytes_of(summary) };
    // As the function that this one replaces does, so that the line follows its report to `log_path`.
    if let Some(printf) = optional!(_ZN11__sanitizer6PrintfEPKcz: unsafe extern "C" fn(*const c_char, ...)) {
        // SAFETY: the format takes one C string.
        unsafe { printf(c"%s\n".as_ptr(), summary) };
    }
    if matches!(kept::get().mode, Mode::Alone | Mode::Idle) {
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
