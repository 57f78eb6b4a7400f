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

/// Gives a function of ours more C names.
macro_rules! alias {
    ($($name:ident)+ => $function:path) => {$(
        core::arch::global_asm!(
            concat!(".weak ", stringify!($name)),
            concat!(".type ", stringify!($name), ", @function"),
            concat!(".set ", stringify!($name), ", {}"),
            sym $function,
        );
    )+};
}

/// The address of a symbol that the program need not define, as an `Option` of the given type.
macro_rules! optional {
    ($name:ident: $type:ty) => {{
        let address: usize;
        #[allow(unused_unsafe)]
        // SAFETY: reads a slot of the global offset table, which holds the symbol's address or 0.
        unsafe {
            core::arch::asm!(
                concat!(".weak ", stringify!($name)),
                concat!("mov {}, [rip + ", stringify!($name), "@GOTPCREL]"),
                out(reg) address,
                options(pure, nomem, nostack, preserves_flags),
            );
            core::mem::transmute::<usize, Option<$type>>(address)
        }
    }};
}

/// The function that ours of the same name hides. Calling one that libc lacks ends the program.
#[cfg(own)]
macro_rules! real {
    ($name:ident: fn($($argument:ty),* $(,)?) $(-> $result:ty)?) => {{
        #[unsafe(link_section = "asiago_real")]
        static mut SLOT: $crate::export::Real = $crate::export::Real {
            address: $crate::export::missing as *const (),
            name: concat!(stringify!($name), "\0").as_ptr(),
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

#[cfg(own)]
#[repr(C)]
pub struct Real {
    pub address: *const (),
    pub name: *const u8,
}

#[cfg(own)]
pub extern "C" fn missing() -> ! {
    crate::sys::die("the program called a function that this C library lacks")
}

/// Fills in every [`real!`] slot. Nothing that is intercepted may be called before.
#[cfg(own)]
pub fn resolve() {
    unsafe extern "C" {
        static mut __start_asiago_real: Real;
        static mut __stop_asiago_real: Real;
    }
    // A failed look-up allocates its message, and the heap needs these.
    crate::raw::resolve();
    let mut slot = core::hint::black_box(&raw mut __start_asiago_real);
    while slot < &raw mut __stop_asiago_real {
        // SAFETY: the linker makes an array of the section's slots, and each name ends in a NUL.
        unsafe {
            let address = libc::dlsym(libc::RTLD_NEXT, (*slot).name.cast());
            if !address.is_null() {
                (*slot).address = address.cast();
            }
            slot = slot.add(1);
        }
    }
    // SAFETY: the first call hands out the message of a failed look-up, and the second frees it.
    unsafe {
        libc::dlerror();
        libc::dlerror();
    }
}
