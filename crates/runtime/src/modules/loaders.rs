//! System libraries that load plugins for the program. Their calls of `dlopen` are bent to ours, since the
//! file that the system would load has no checks.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::slice;

use super::dl::{__asiago_dlclose, __asiago_dlopen, __asiago_dlsym, bytes};
use crate::arch::PAGE;
use crate::sys;

const LOADERS: [&str; 2] = ["/libltdl.so", "/libgmodule-2.0.so"];

// Tags of the dynamic section: the two tables of names, and the start and size of each table of relocations.
const STRINGS: usize = 5;
const SYMBOLS: usize = 6;
const RELOCATIONS: [(usize, usize); 2] = [(7, 8), (23, 2)];

pub fn redirect() {
    unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader describes a file.
        let file = unsafe { &*file };
        let path = file.dlpi_name as usize;
        let is_at = |at, name: &str| bytes(path + at).take(name.len()).eq(name.bytes());
        if (0..bytes(path).count()).any(|at| LOADERS.iter().any(|name| is_at(at, name))) {
            // SAFETY: it is loaded and relocated, and no other thread runs yet.
            unsafe { redirect_in(file) };
        }
        0
    }
    // SAFETY: `visit` takes no data.
    unsafe { libc::dl_iterate_phdr(Some(visit), core::ptr::null_mut()) };
}

unsafe fn redirect_in(file: &libc::dl_phdr_info) {
    unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void {
        // SAFETY: the caller keeps the contract of `dlsym`. It asks for the executable, which is module 0.
        unsafe { __asiago_dlsym(handle, name, 0) }
    }
    let ours: [(&CStr, *const ()); 3] =
        [(c"dlopen", __asiago_dlopen as _), (c"dlsym", dlsym as _), (c"dlclose", __asiago_dlclose as _)];
    let base = file.dlpi_addr as usize;
    // SAFETY: these are the file's ELF tables, whose addresses the loader has made absolute.
    unsafe {
        let segments = slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into());
        let Some(dynamic) = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC) else {
            return;
        };
        let entries = (base + dynamic.p_vaddr as usize) as *const [usize; 2];
        let entries = slice::from_raw_parts(entries, dynamic.p_memsz as usize / 16);
        let value = |tag| entries.iter().find(|entry| entry[0] == tag).map_or(0, |entry| entry[1]);
        for (start, size) in RELOCATIONS {
            for at in (value(start)..value(start) + value(size)).step_by(24) {
                let [offset, info] = (at as *const [usize; 2]).read();
                let symbol = (value(SYMBOLS) as *const libc::Elf64_Sym).add(info >> 32).read();
                let name = bytes(value(STRINGS) + symbol.st_name as usize);
                if let Some((_, function)) =
                    ours.iter().find(|(own, _)| name.clone().eq(own.to_bytes().iter().copied()))
                {
                    let slot = base + offset;
                    sys::call(libc::SYS_mprotect, [slot & !(PAGE - 1), PAGE, sys::READ_WRITE as usize]);
                    (slot as *mut *const ()).write(*function);
                }
            }
        }
    }
}
