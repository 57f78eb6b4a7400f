//! Makes a suspect of a race that clang's TSan reports in a server's run.

use core::ffi::{c_char, c_int};

use asiago_abi::{MAX_FRAMES, OTHER_ACCESS, Sanitizer, Suspect, mix};

use crate::layout;
use crate::persistent::PROCESS;
use crate::report::{self, Stack};

/// How many frames of each access make the site. In C++ many may lie in the library's templates.
const SITE_FRAMES: usize = 16;

/// Call it during a report. False unless that is one of TSan's own, and so lets the run go on.
pub fn hear_report() -> bool {
    type Current = unsafe extern "C" fn() -> usize;
    // SAFETY: it may be called at any time.
    let report = optional!(__tsan_get_current_report: Current).map_or(0, |current| unsafe { current() });
    if report == 0 {
        return false;
    }
    if let Some((accesses, threads)) = accesses(report) {
        let own = |access: usize| {
            accesses[access].into_iter().filter(|&address| layout::executable().contains(&(address as usize)))
        };
        // Which of the two came first is chance.
        let place = own(0).fold(0, mix).wrapping_add(own(1).fold(0, mix));
        let is_race = threads[0] != threads[1];
        let kind: &[u8] = if is_race { b"data-race" } else { b"heap-use-after-free" };
        let other = [OTHER_ACCESS].into_iter().chain(own(1)).filter(|_| is_race);
        let frames = own(0).take(MAX_FRAMES / 2).chain(other);
        let mut stack = Stack::default();
        stack.0.iter_mut().zip(frames).for_each(|(slot, address)| *slot = address);
        report::record(Sanitizer::Thread, kind, Suspect::site_of(kind, place), false, &stack);
        // This process would report no other race at that address.
        PROCESS.must_restart.set(true);
    }
    true
}

/// Their return addresses, innermost first and padded with zeros, and their threads. `None` if the report is not
/// about two accesses.
fn accesses(report: usize) -> Option<([[u64; SITE_FRAMES]; 2], [c_int; 2])> {
    type Int = *mut c_int;
    type Counts =
        unsafe extern "C" fn(usize, *mut *const c_char, Int, Int, Int, Int, Int, Int, Int, usize, usize);
    type Access = unsafe extern "C" fn(usize, usize, Int, *mut usize, Int, Int, Int, *mut u64, usize);
    let (counts, access) =
        (optional!(__tsan_get_report_data: Counts)?, optional!(__tsan_get_report_mop: Access)?);
    let (mut name, mut count, mut unused, mut address) = (core::ptr::null(), 0, 0, 0);
    let (mut stacks, mut threads, any) = ([[0; SITE_FRAMES]; 2], [0; 2], &raw mut unused);
    // SAFETY: the arguments are those of `<sanitizer/tsan_interface.h>`, and the report has each access asked for.
    unsafe {
        counts(report, &raw mut name, any, any, &raw mut count, any, any, any, any, 0, 0);
        for (index, stack) in stacks.iter_mut().enumerate().take(count as usize) {
            access(
                report,
                index,
                &raw mut threads[index],
                &raw mut address,
                any,
                any,
                any,
                stack.as_mut_ptr(),
                SITE_FRAMES,
            );
        }
    }
    (count == 2).then_some((stacks, threads))
}
