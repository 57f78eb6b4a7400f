//! `dlopen` and its kin for the program: a module is there already, and any other file is the system's to load.
//!
//! Strings are read byte by byte, since the sanitizers would check libc's functions against memory that they
//! have not seen written.

use core::cell::Cell;
use core::ffi::{c_char, c_void};

use super::{Handle, all, list};
use crate::persistent::PROCESS;
use crate::sys::{self, PATH_MAX, mark_initialized};

/// Constructors may load other modules, so it is recursive.
static mut LOCK: libc::pthread_mutex_t = libc::PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

fn locked<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the mutex is initialized, and stays in its place.
    unsafe { libc::pthread_mutex_lock(&raw mut LOCK) };
    let result = work();
    // SAFETY: this thread holds it.
    unsafe { libc::pthread_mutex_unlock(&raw mut LOCK) };
    result
}

pub(super) fn bytes(string: usize) -> impl Iterator<Item = u8> + Clone {
    // SAFETY: it is a C string, and nothing after its end is read.
    (string..).map(|at| unsafe { (at as *const u8).read_volatile() }).take_while(|&byte| byte != 0)
}

/// Makes a C string of the bytes, if they fit.
fn collect(bytes: impl Iterator<Item = u8>, buffer: &mut [u8; PATH_MAX]) -> Option<usize> {
    for (at, byte) in bytes.chain([0]).enumerate() {
        *buffer.get_mut(at)? = byte;
    }
    mark_initialized(buffer.as_ptr() as usize, PATH_MAX);
    Some(buffer.as_ptr() as usize)
}

/// The loader would take `$ORIGIN` for the variant's folder, and not the program's.
fn with_origin(name: usize, buffer: &mut [u8; PATH_MAX]) -> Option<usize> {
    let starts = |word: &&str| bytes(name).take(word.len()).eq(word.bytes());
    let word = ["$ORIGIN", "${ORIGIN}"].into_iter().find(starts)?;
    // SAFETY: the kernel put `argv` there.
    let program = unsafe { *(PROCESS.arguments.get().start as *const usize) };
    let folder = bytes(program).enumerate().filter(|&(_, byte)| byte == b'/').last()?.0;
    collect(bytes(program).take(folder).chain(bytes(name + word.len())), buffer)
}

/// The device and the inode.
fn identity(path: usize) -> Option<(u64, u64)> {
    let mut status = [0u64; size_of::<libc::stat>() / 8];
    (sys::call(libc::SYS_stat, [path, status.as_mut_ptr() as usize]) == 0).then_some((status[0], status[1]))
}

fn has_folder(name: usize) -> bool {
    bytes(name).any(|byte| byte == b'/')
}

fn find(name: usize) -> Option<Handle> {
    if has_folder(name) {
        let file = identity(name)?;
        all().skip(1).find(|module| identity(module.get().path) == Some(file))
    } else {
        all().find(|module| list(module.get().names).any(|[own]| bytes(own).eq(bytes(name))))
    }
}

/// Tells the engine of a file that is no module.
fn note(path: usize) {
    if !PROCESS.is_server.get() {
        return;
    }
    let mut folder = [0u8; PATH_MAX];
    if bytes(path).next() != Some(b'/') {
        let len = sys::call(libc::SYS_getcwd, [folder.as_mut_ptr() as usize, PATH_MAX - 1]);
        let Some(end) = usize::try_from(len - 1).ok().and_then(|end| folder.get_mut(end)) else { return };
        *end = b'/';
    }
    let whole = bytes(folder.as_ptr() as usize).chain(bytes(path));
    let Some((known, free)) =
        header!(loaded).as_array_of_cells().split_at_checked(header!(loaded_len).get() as usize)
    else {
        return;
    };
    let len = whole.clone().count() + 1;
    if len <= free.len()
        && !known.split(|byte| byte.get() == 0).any(|old| old.iter().map(Cell::get).eq(whole.clone()))
    {
        free.iter().zip(whole.chain([0])).for_each(|(slot, byte)| slot.set(byte));
        header!(loaded_len).update(|it| it + len as u32);
    }
}

fn ours(handle: *mut c_void) -> Option<Handle> {
    all().find(|module| module.0 == handle as usize)
}

fn exported(module: Handle, name: usize) -> Option<usize> {
    list(module.get().exports).find(|&[own, _]| bytes(own).eq(bytes(name))).map(|[_, address]| address)
}

/// In the module and in what it needs, the nearer ones first. `depth` ends a cycle.
fn look_up(module: Handle, name: usize) -> Option<usize> {
    fn at(depth: usize, module: Handle, name: usize) -> Option<usize> {
        match depth {
            0 => exported(module, name),
            _ => module.needs().find_map(|needed| at(depth - 1, needed, name)),
        }
    }
    (0..all().count().min(8)).find_map(|depth| at(depth, module, name))
}

/// A call that succeeds leaves no error behind.
fn succeed(result: usize) -> *mut c_void {
    // SAFETY: it may be called at any time.
    unsafe { libc::dlerror() };
    result as *mut c_void
}

export! {
    fn __asiago_dlopen(name: *const c_char, flags: i32) -> *mut c_void {
        if name.is_null() {
            return libc::dlopen(name, flags);
        }
        let mut buffer = [0; PATH_MAX];
        let name = with_origin(name as usize, &mut buffer).unwrap_or(name as usize);
        if let Some(module) = find(name) {
            return succeed(locked(|| {
                if flags & libc::RTLD_NOLOAD != 0 && module.get().users == 0 {
                    return 0;
                }
                module.update(|it| it.is_global |= usize::from(flags & libc::RTLD_GLOBAL != 0));
                module.update(|it| it.stays |= usize::from(flags & libc::RTLD_NODELETE != 0));
                module.load();
                module.0
            }));
        }
        // Before, if possible, since a constructor may end the run.
        if has_folder(name) {
            locked(|| note(name));
        }
        let handle = libc::dlopen(name as *const c_char, flags);
        if !handle.is_null() && !has_folder(name) {
            // A handle is a `link_map`, whose second field is the file's path.
            locked(|| note(*handle.cast::<usize>().add(1)));
        }
        handle
    }

    /// `caller` is the index of the module that asks.
    fn __asiago_dlsym(handle: *mut c_void, name: *const c_char, caller: usize) -> *mut c_void {
        let exported = |module| exported(module, name as usize);
        if let Some(module) = ours(handle) {
            return look_up(module, name as usize).map_or_else(|| libc::dlsym(libc::RTLD_NEXT, name), succeed);
        }
        if handle == libc::RTLD_NEXT {
            let found = all().skip(caller + 1).filter(|module| module.get().is_plugin == 0).find_map(exported);
            return found.map_or_else(|| libc::dlsym(handle, name), succeed);
        }
        let address = libc::dlsym(handle, name);
        // The executable's `link_map` has an empty path.
        if !address.is_null() || (!handle.is_null() && bytes(*handle.cast::<usize>().add(1)).next().is_some()) {
            return address;
        }
        let in_scope = all().enumerate().filter(|(index, module)| {
            module.get().is_plugin != 0 && (module.get().is_global != 0 || (handle.is_null() && *index == caller))
        });
        in_scope.map(|(_, module)| module).find_map(exported).map_or(address, succeed)
    }

    fn __asiago_dlvsym(handle: *mut c_void, name: *const c_char, version: *const c_char) -> *mut c_void {
        match ours(handle) {
            Some(_) => __asiago_dlsym(handle, name, 0),
            None => libc::dlvsym(handle, name, version),
        }
    }

    fn __asiago_dlinfo(handle: *mut c_void, request: i32, answer: *mut c_void) -> i32 {
        let handle = ours(handle).map_or(handle, |_| libc::dlopen(core::ptr::null(), libc::RTLD_LAZY));
        libc::dlinfo(handle, request, answer)
    }

    fn __asiago_dlclose(handle: *mut c_void) -> i32 {
        let Some(module) = ours(handle) else { return libc::dlclose(handle) };
        locked(|| module.unload());
        0
    }
}
