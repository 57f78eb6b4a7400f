//! The shared libraries that are linked into a variant: running their constructors and destructors when
//! the dynamic loader would.

mod dl;
mod loaders;

use core::ffi::c_char;
use core::num::NonZeroUsize;

use asiago_abi::Module;

use crate::arch;
use crate::persistent::PROCESS;
use crate::sys::mark_initialized;

/// The module that finished loading last.
static mut LAST: usize = 0;

/// A module's address, which is also its handle for `dlsym` and for `__cxa_atexit`.
#[derive(Clone, Copy, PartialEq)]
struct Handle(usize);

fn all() -> impl Iterator<Item = Handle> {
    let address = |symbol: Option<NonZeroUsize>| symbol.map_or(0, NonZeroUsize::get);
    let (first, end) =
        (optional!(__asiago_modules: NonZeroUsize), optional!(__asiago_modules_end: NonZeroUsize));
    (address(first)..address(end)).step_by(size_of::<Module>()).map(Handle)
}

/// The entries of one of a module's lists.
fn list<const N: usize>(start: usize) -> impl DoubleEndedIterator<Item = [usize; N]> {
    // SAFETY: the link made the list, and ended it with a zero.
    let entry = move |index: usize| unsafe { (start as *const [usize; N]).add(index).read() };
    (0..(0..).take_while(|&index| entry(index)[0] != 0).count()).map(entry)
}

fn functions(
    arrays: usize,
) -> impl DoubleEndedIterator<Item = extern "C" fn(i32, *mut *mut c_char, *mut *mut c_char)> {
    let slots =
        list(arrays).flat_map(|[start, end]| (0..(end - start) / 8).map(move |index| start + 8 * index));
    // SAFETY: the slots are those of `.init_array` or `.fini_array` sections.
    slots.map(|slot| unsafe { (slot as *const extern "C" fn(_, _, _)).read() })
}

/// Variables lie between redzones, which `memcpy` would report.
fn copy(to: usize, from: usize, len: usize) {
    // SAFETY: the callers pass a module's variables and the room that the link made for their copy.
    unsafe { arch::copy_bytes(to, from, len) };
    mark_initialized(to, len);
}

impl Handle {
    fn get(self) -> Module {
        // SAFETY: a handle is an entry of the table, and the callers hold the lock or are the only thread.
        unsafe { (self.0 as *const Module).read() }
    }

    fn update(self, change: impl FnOnce(&mut Module)) {
        let mut module = self.get();
        change(&mut module);
        // SAFETY: as for `get`.
        unsafe { (self.0 as *mut Module).write(module) };
    }

    fn needs(self) -> impl DoubleEndedIterator<Item = Self> {
        list(self.get().needs).map(|[module]| Self(module))
    }

    fn load(self) {
        self.update(|it| it.users += 1);
        if self.get().users > 1 {
            return;
        }
        self.needs().rev().for_each(Self::load);
        crate::odr::check();
        list(self.get().variables).for_each(|[start, end, room]| copy(room, start, end - start));
        // SAFETY: as for `get`.
        self.update(|module| unsafe { (module.previous, LAST) = (LAST, self.0) });
        let arguments = PROCESS.arguments.get();
        functions(self.get().constructors)
            .for_each(|run| run(arguments.count, arguments.values, arguments.environment));
    }

    fn unload(self) {
        if self.get().users > 1 || (self.get().users == 1 && self.get().stays == 0) {
            self.update(|it| it.users -= 1);
            if self.get().users == 0 {
                self.destroy();
                list(self.get().variables).for_each(|[start, end, room]| copy(start, room, end - start));
                self.update(|it| it.is_global = 0);
                self.needs().for_each(Self::unload);
            }
        }
    }

    fn destroy(self) {
        unsafe extern "C" {
            fn __cxa_finalize(handle: usize);
        }
        let mut link = &raw mut LAST;
        // SAFETY: the links are `LAST` and fields of the table, and a loaded module is on their chain.
        unsafe {
            while *link != self.0 {
                link = &raw mut (*(*link as *mut Module)).previous;
            }
            *link = self.get().previous;
        }
        functions(self.get().destructors)
            .rev()
            .for_each(|run| run(0, core::ptr::null_mut(), core::ptr::null_mut()));
        // SAFETY: it runs what was registered with this handle.
        unsafe { __cxa_finalize(self.0) };
    }
}

extern "C" fn destroy_all() {
    all().for_each(|module| module.update(|it| it.stays = 1));
    all().take(1).for_each(Handle::destroy);
    // SAFETY: as for `Handle::get`.
    while let last @ 1.. = unsafe { LAST } {
        Handle(last).destroy();
    }
}

export! {
    /// Runs before the executable's own constructors.
    fn __asiago_load_modules() {
        loaders::redirect();
        all().take(1).for_each(Handle::load);
        // As the loader's handler does, it comes after the executable's static objects and before the libraries'.
        libc::atexit(destroy_all);
    }
}
