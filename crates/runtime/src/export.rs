//! Symbols that cross into C: those we define, libc's own behind them, and those that may be absent.

/// Defines C functions. They are weak, so a program that has its own `strdup` or `malloc` still links.
macro_rules! export {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$attribute])*
        #[allow(non_snake_case, unused_unsafe, clippy::too_many_arguments)]
        pub unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: the caller keeps the contract of the C function of this name.
            unsafe { $body }
        }
        alias!($name => $name);
    )*};
}

/// The address of a symbol that the program need not define, as an `Option` of the given type.
macro_rules! optional {
    ($name:ident: $type:ty) => {{
        #[allow(unused_unsafe)]
        // SAFETY: the user names the symbol's type, for which 0 is `None`.
        unsafe {
            core::mem::transmute::<usize, Option<$type>>(weak_address!(stringify!($name)))
        }
    }};
}

/// The function that ours of the same name hides. Calling one that libc lacks ends the program.
macro_rules! real {
    ($name:ident: fn($($argument:ty),* $(,)?) $(-> $result:ty)?) => {{
        #[unsafe(link_section = "asiago_real")]
        static mut SLOT: $crate::export::Real = $crate::export::Real {
            address: core::cell::Cell::new($crate::export::missing as *const ()),
            name: concat!(stringify!($name), "\0").as_ptr(),
            version: $crate::export::version(stringify!($name)),
        };
        #[allow(unused_unsafe)]
        // SAFETY: the slot is written once, before any thread exists, with a function of this type. The
        // read is volatile because the compiler cannot see that write.
        unsafe {
            core::mem::transmute::<*const (), unsafe extern "C" fn($($argument),*) $(-> $result)?>(
                (&raw const SLOT).cast::<$crate::export::Real>().cast::<*const ()>().read_volatile(),
            )
        }
    }};
}

/// The same for a function of a library that few programs have, which is looked up only when it is called.
macro_rules! late {
    ($name:ident in $library:expr) => {{
        static SLOT: core::sync::atomic::AtomicUsize = core::sync::atomic::AtomicUsize::new(0);
        $crate::export::find_late(&SLOT, concat!(stringify!($name), "\0"), $library)
    }};
}

/// Defines functions that run checks on their integer arguments, and then go on to libc's with every register
/// and the stack as they came. That suits any signature, even with `long double`, and functions that return
/// twice.
macro_rules! before_call {
    ($($($name:ident)|+ ($($parameter:pat),*): $($check:expr),+;)*) => {
        $(before_call!(@each [$($name)+] |&[$($parameter,)* ..]| { $($check;)+ });)*
    };
    (@each [$($name:ident)+] $checks:expr) => {$(
        stub!($name, |arguments| {
            let checks: fn(&[usize; 6]) = $checks;
            checks(arguments);
            $crate::arch::stubs::Decision(real!($name: fn()) as usize, 0)
        });
        alias!($name => $name);
    )+};
}

#[repr(C)]
pub struct Real {
    pub address: core::cell::Cell<*const ()>,
    pub name: *const u8,
    /// Null, unless the version has to be asked for.
    pub version: *const core::ffi::c_char,
}

/// Before 2.36, glibc's `dlsym` finds the first edition of these functions, which behaves differently.
pub const fn version(name: &str) -> *const core::ffi::c_char {
    match name.as_bytes() {
        b"realpath" => c"GLIBC_2.3".as_ptr(),
        b"timer_create" | b"timer_gettime" | b"timer_settime" => c"GLIBC_2.3.3".as_ptr(),
        b"regexec" => c"GLIBC_2.3.4".as_ptr(),
        b"posix_spawn" | b"posix_spawnp" => c"GLIBC_2.15".as_ptr(),
        b"fmemopen" => c"GLIBC_2.22".as_ptr(),
        b"glob" | b"glob64" => c"GLIBC_2.27".as_ptr(),
        _ => core::ptr::null(),
    }
}

pub extern "C" fn missing() -> ! {
    crate::sys::die("the program called a function that this C library lacks")
}

/// Fills in the slot of a [`late!`] function. `name` ends in a NUL.
#[inline(never)]
pub fn find_late(
    slot: &core::sync::atomic::AtomicUsize,
    name: &str,
    library: &core::ffi::CStr,
) -> unsafe extern "C" fn() {
    use core::sync::atomic::Ordering::Relaxed;
    // SAFETY: both names are C strings, and the slot holds the address of a function or 0.
    unsafe {
        if slot.load(Relaxed) == 0 {
            let mut address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast());
            if address.is_null() {
                // The linker drops a library if the runtime defines all that the program calls in it.
                let handle = libc::dlopen(library.as_ptr(), libc::RTLD_NOW);
                if !handle.is_null() {
                    address = libc::dlsym(handle, name.as_ptr().cast());
                }
            }
            slot.store(address as usize, Relaxed);
        }
        core::mem::transmute::<usize, Option<unsafe extern "C" fn()>>(slot.load(Relaxed))
            .unwrap_or_else(|| missing())
    }
}

/// Forgets a failed look-up.
pub fn clear_error() {
    // SAFETY: the first call hands out the message, and the second frees it.
    unsafe {
        libc::dlerror();
        libc::dlerror();
    }
}

pub fn each_real_slot(visit: impl FnMut(&Real)) {
    unsafe extern "C" {
        static __start_asiago_real: Real;
        static __stop_asiago_real: Real;
    }
    let (start, end) = (core::hint::black_box(&raw const __start_asiago_real), &raw const __stop_asiago_real);
    // SAFETY: the linker makes an array of the section's slots.
    unsafe { core::slice::from_raw_parts(start, end.offset_from_unsigned(start)) }.iter().for_each(visit);
}

/// Fills in every [`real!`] slot. Nothing that is intercepted may be called before.
///
/// A look-up on first use would be made again in each forked run, and could come in a signal handler.
pub fn resolve() {
    each_real_slot(|Real { address, name, version }| {
        // SAFETY: each name ends in a NUL.
        let found = unsafe {
            if version.is_null() {
                libc::dlsym(libc::RTLD_NEXT, name.cast())
            } else {
                libc::dlvsym(libc::RTLD_NEXT, name.cast(), *version)
            }
        };
        if !found.is_null() {
            address.set(found.cast());
        }
    });
    clear_error();
}
