//! Functions of libc that we stand in front of in every flavor, so that the program sees the process that it
//! would see by itself, and cannot hide a fault.
//!
//! Each has a hook that may change the arguments or answer the call. Otherwise the call goes on with no frame
//! of ours. In the stock flavor the hook comes before the sanitizer's interceptor, through the symbols that
//! clang's runtimes offer for that. In ours it comes after the checks, in the function's `real!` slot.

use core::sync::atomic::{AtomicUsize, Ordering};

use crate::arch::stubs::Decision;
use crate::export::{self, missing};
use crate::{flavor, handlers, identity, sys};

/// A call of the program, with its integer arguments.
pub struct Call<'a> {
    pub arguments: &'a mut [usize; 6],
    next: usize,
}

impl Call<'_> {
    /// Calls the function that the program meant.
    pub fn make(&self) -> isize {
        type Function = unsafe extern "C" fn(usize, ...) -> isize;
        let [a, b, c, d, e, f] = *self.arguments;
        // SAFETY: these are the program's own arguments, or what a hook has put in their place.
        unsafe { core::mem::transmute::<usize, Function>(self.next)(a, b, c, d, e, f) }
    }
}

struct Entry {
    /// It ends in a NUL.
    name: &'static str,
    next: AtomicUsize,
    /// The stock sanitizer's interceptor, or 0.
    interceptor: fn() -> usize,
    stub: unsafe extern "C" fn(),
    is_exported: bool,
}

impl Entry {
    #[inline(always)]
    fn next(&self) -> usize {
        match self.next.load(Ordering::Relaxed) {
            0 => self.resolve(),
            next => next,
        }
    }

    #[cold]
    fn resolve(&self) -> usize {
        let next = match (self.interceptor)() {
            // SAFETY: the name is a C string.
            0 => unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr().cast()) as usize },
            interceptor => interceptor,
        };
        let next = if next == 0 { missing as *const () as usize } else { next };
        self.next.store(next, Ordering::Relaxed);
        next
    }
}

/// Each row gives the flavors of ours in which no other part of the runtime exports the names:
/// `all()` for each flavor, and `any()` for none.
macro_rules! interpose {
    ($($exported:meta, $hook:expr => $($name:ident)+;)*) => {
        $($(#[allow(non_snake_case)]
        mod $name {
            use super::*;

            pub(super) static ENTRY: Entry = Entry {
                name: concat!(stringify!($name), "\0"),
                next: AtomicUsize::new(0),
                // SAFETY: only the address is taken.
                interceptor: || unsafe { weak_address!(concat!("___interceptor_", stringify!($name))) },
                stub,
                is_exported: cfg!($exported),
            };

            stub!(stub, |arguments| {
                let next = ENTRY.next();
                $hook(Call { arguments, next }).map_or(Decision(next, 0), |result| Decision(0, result))
            });

            #[cfg(any(not(own), $exported))]
            alias!($name => stub);
            #[cfg(not(own))]
            strong_alias!(concat!("__interceptor_", stringify!($name)) => stub);
        })+)*

        static ENTRIES: &[&Entry] = &[$($(&$name::ENTRY,)+)*];
    };
}

interpose! {
    all(), identity::process_id => getpid;
    all(), identity::thread_id => gettid;
    all(), identity::parent_id => getppid;
    all(), kill_hook => kill;
    all(), identity::takes_ids::<1> => sigqueue;
    all(), identity::takes_ids::<2> => tgkill;
    any(), identity::takes_ids::<1> => process_vm_readv process_vm_writev prlimit prlimit64 sched_getaffinity;
    all(), identity::takes_path::<0> => open open64 __open_2 __open64_2;
    all(), identity::takes_path::<1> => openat openat64;
    any(), identity::takes_path::<0> =>
        fopen fopen64 freopen freopen64 opendir access stat stat64 realpath __realpath_chk canonicalize_file_name;
    any(), identity::takes_path::<1> => fstatat fstatat64 statx faccessat;
    any(), identity::reads_link::<0> => readlink __readlink_chk;
    any(), identity::reads_link::<1> => readlinkat;
    all(), syscall_hook => syscall;
    all(), crate::network::process::fork => fork;

    not(flavor = "memory"), handlers::sigaction => sigaction;
    all(), handlers::signal::<{ libc::SA_RESTART }> => signal;
    all(), handlers::signal::<{ libc::SA_RESETHAND | libc::SA_NODEFER }> => __sysv_signal;
    all(), handlers::exits => _exit _Exit quick_exit;
    any(), handlers::exits => exit;
    all(), handlers::jumps => setcontext swapcontext;
    any(flavor = "memory", flavor = "taint"), handlers::jumps => longjmp _longjmp siglongjmp __longjmp_chk;
}

fn kill_hook(call: Call) -> Option<isize> {
    if call.arguments[1] as i32 == libc::SIGKILL {
        handlers::report_unhandled_fault();
    }
    identity::takes_ids::<1>(call)
}

/// `syscall`, whose first argument is the number.
#[allow(non_upper_case_globals)]
fn syscall_hook(call: Call) -> Option<isize> {
    use libc::*;
    let ids = match call.arguments[0] as i64 {
        SYS_getpid => return identity::process_id(call),
        SYS_gettid => return identity::thread_id(call),
        SYS_getppid => return identity::parent_id(call),
        SYS_open => return identity::takes_path::<1>(call),
        SYS_openat => return identity::takes_path::<2>(call),
        SYS_readlink => return identity::reads_link::<1>(call),
        SYS_readlinkat => return identity::reads_link::<2>(call),
        SYS_exit_group => return handlers::exits(call),
        SYS_rseq if flavor::IS_OWN && call.arguments[3] as i32 == 0 && sys::single_threaded() => {
            let [_, start, len, ..] = *call.arguments;
            let registered = |&result: &isize| {
                if result == 0 {
                    flavor::note_rseq(start, len as u32 as usize);
                }
            };
            return Some(call.make()).inspect(registered);
        }
        SYS_kill | SYS_tkill | SYS_rt_sigqueueinfo | SYS_pidfd_open | SYS_process_vm_readv => 1,
        SYS_tgkill | SYS_rt_tgsigqueueinfo => 2,
        _ => 0,
    };
    call.arguments[1..=ids].iter_mut().for_each(identity::make_real);
    None
}

/// A look-up on first use would be made again for each input, and could come in a signal handler.
pub fn init() {
    ENTRIES.iter().for_each(|entry| _ = entry.next());
    flavor::each_real_slot(|slot| {
        // SAFETY: the slot's name ends in a NUL, as the entry's does.
        let is_at = |(at, byte)| unsafe { slot.name.add(at).read_volatile() } == byte;
        let is_named = |entry: &&&Entry| entry.name.bytes().enumerate().all(is_at);
        if let Some(entry) = ENTRIES.iter().filter(|entry| !entry.is_exported).find(is_named) {
            slot.address.set(entry.stub as *const ());
        }
    });
    export::clear_error();
}
