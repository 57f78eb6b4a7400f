//! More libc functions that fill what the caller passes. Their results have fixed sizes, so they matter
//! only here; `intercept` has those that can overflow a buffer.

use core::ffi::{c_char, c_int};

use libc::{addrinfo, group, passwd, pthread_key_t, sigset_t, stack_t, timespec, ucontext_t};

use crate::metadata::unpoison;

type Arguments = [usize; 6];

/// Defines functions that mark the objects behind some of their integer arguments, given by position, and
/// then go on to libc's with every register and the stack as they came. That suits any signature, even with
/// `long double`, and functions that return twice.
macro_rules! fills {
    ($($($name:ident)|+: $results:expr;)*) => {$($(
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            extern "C" fn prepare(arguments: &Arguments) -> unsafe extern "C" fn() {
                let results: fn(&Arguments) -> _ = $results;
                for (at, size) in results(arguments).into_iter().filter(|&(at, _)| at != 0) {
                    unpoison(at, size);
                }
                real!($name: fn())
            }
            core::arch::naked_asm!(
                "push r9", "push r8", "push rcx", "push rdx", "push rsi", "push rdi",
                "mov rdi, rsp",
                "sub rsp, 24",
                "movsd [rsp], xmm0",
                "movsd [rsp + 8], xmm1",
                "mov [rsp + 16], rax",
                "call {}",
                "mov r11, rax",
                "movsd xmm0, [rsp]",
                "movsd xmm1, [rsp + 8]",
                "mov rax, [rsp + 16]",
                "add rsp, 24",
                "pop rdi", "pop rsi", "pop rdx", "pop rcx", "pop r8", "pop r9",
                "jmp r11",
                sym prepare,
            )
        }
        alias!($name => $name);
    )+)*};
}

const fn one<T>(at: usize) -> (usize, usize) {
    (at, size_of::<T>())
}

type Pointer = *const c_char;
type LongDouble = [u8; 16];

fills! {
    strtold | strtold_l | wcstol | wcstoll | wcstoul | wcstoull | wcstod | wcstof: |a| [one::<Pointer>(a[1])];
    frexpl | remquo | remquof | remquol | lgamma_r | lgammaf_r: |a| [one::<c_int>(a[0])];
    modfl: |a| [one::<LongDouble>(a[0])];
    sincos: |a| [one::<f64>(a[0]), one::<f64>(a[1])];
    sincosf: |a| [one::<f32>(a[0]), one::<f32>(a[1])];
    random_r: |a| [one::<i32>(a[1])];

    sigprocmask | pthread_sigmask: |a| [one::<sigset_t>(a[2])];
    sigaltstack: |a| [one::<stack_t>(a[1])];
    getcontext: |a| [one::<ucontext_t>(a[0])];
    nanosleep: |a| [one::<timespec>(a[1])];
    sched_getaffinity: |a| [(a[2], a[1])];
    pthread_join: |a| [one::<Pointer>(a[1])];
    pthread_key_create: |a| [one::<pthread_key_t>(a[0])];
    pthread_attr_getstacksize: |a| [one::<usize>(a[1])];
    pthread_attr_getstack: |a| [one::<Pointer>(a[1]), one::<usize>(a[2])];

    backtrace: |a| [(a[0], (a[1] as c_int).max(0) as usize * size_of::<Pointer>())];
    dladdr: |a| [one::<libc::Dl_info>(a[1])];
    scandir | scandir64: |a| [one::<Pointer>(a[1])];
    getaddrinfo: |a| [one::<*const addrinfo>(a[3])];
    getpwnam_r | getpwuid_r: |a| [one::<passwd>(a[1]), (a[2], a[3]), one::<Pointer>(a[4])];
    getgrnam_r | getgrgid_r: |a| [one::<group>(a[1]), (a[2], a[3]), one::<Pointer>(a[4])];
    getservbyname_r | getservbyport_r: |a| [one::<libc::servent>(a[2]), (a[3], a[4]), one::<Pointer>(a[5])];
    getprotobyname_r | getprotobynumber_r:
        |a| [one::<libc::protoent>(a[1]), (a[2], a[3]), one::<Pointer>(a[4])];
}

unsafe extern "C" {
    fn cbrt(value: f64) -> f64;
}

/// Without a use of libm, the linker would drop it from a program that calls only the functions above.
#[used]
static NEEDS_LIBM: unsafe extern "C" fn(f64) -> f64 = cbrt;
