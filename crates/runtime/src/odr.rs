//! Variables that two modules define, which breaks the one-definition rule.
//!
//! Stock ASan stops at one before `main`, so that no input would ever run. In a variant the link has found
//! them, and they are reported as part of a run, which goes on.

use core::ptr::NonNull;

use asiago_abi::{Module, Sanitizer, Suspect};

use crate::flavor;
use crate::persistent::{Mode, PROCESS};
use crate::report::{self, Stack};

const KIND: &[u8] = b"odr-violation";

/// An entry of the list that the link made, which ends with a null module.
#[repr(C)]
struct Duplicate {
    /// The one whose definition the loader passes over.
    module: *const Module,
    /// The addresses of the two definitions' indicators.
    first: usize,
    second: usize,
}

/// ASan's descriptor of a variable, as the compiler lays it out.
#[repr(C)]
pub struct Descriptor {
    pub start: usize,
    pub size: usize,
    pub size_with_redzone: usize,
    names_and_more: [usize; 4],
    indicator: usize,
}

/// Reports the duplicates in the modules that are loaded, if a run is under way.
#[inline(always)]
pub fn check() {
    let Some(mut next) = optional!(__asiago_duplicates: NonNull<Duplicate>) else { return };
    // SAFETY: the list ends with a null module, and the others point into the table of modules.
    unsafe {
        while let Some(module) = next.as_ref().module.as_ref() {
            if module.users != 0 && PROCESS.running.get() {
                report(next.as_ref());
            }
            next = next.add(1);
        }
    }
}

#[cold]
fn report(duplicate: &Duplicate) {
    if !flavor::IS_OWN && PROCESS.mode.get() == Mode::Standalone {
        return show_to_stock(duplicate);
    }
    let site = Suspect::site_of(KIND, 0);
    if !report::is_known(site) && is_wanted(duplicate) {
        report::record(Sanitizer::Address, KIND, site, false, &Stack::default());
    }
}

fn is_wanted(duplicate: &Duplicate) -> bool {
    // SAFETY: a descriptor lasts as long as the process.
    let size = |indicator| find(indicator).map(|global| unsafe { (*global).size });
    match flavor::odr_level() {
        0 => false,
        1 => size(duplicate.first) != size(duplicate.second),
        _ => true,
    }
}

/// Registers the second definition again, with the indicator that the loader would have given it.
fn show_to_stock(duplicate: &Duplicate) {
    let register = optional!(__asan_register_globals: unsafe extern "C" fn(*mut Descriptor, usize));
    if let (Some(register), Some(global)) = (register, find(duplicate.second)) {
        // SAFETY: descriptors are writable, and last as long as the process.
        unsafe {
            (*global).indicator = duplicate.first;
            register(global, 1);
        }
    }
}

fn find(indicator: usize) -> Option<*mut Descriptor> {
    let start = optional!(__start_asan_globals: NonNull<Descriptor>)?.as_ptr();
    let end = optional!(__stop_asan_globals: NonNull<Descriptor>)?.as_ptr();
    // SAFETY: the linker makes an array of the section's descriptors.
    unsafe {
        let mut all = (0..end.offset_from_unsigned(start)).map(|index| start.add(index));
        all.find(|&global| (*global).indicator == indicator)
    }
}
