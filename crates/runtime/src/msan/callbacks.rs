//! Where libc or the kernel calls the program with pointers into memory that they filled, and that may
//! still have the shadow of an earlier frame or thread.

use core::ffi::{c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering};

use libc::{sigaction as Action, siginfo_t, ucontext_t};

use crate::arch;
use crate::metadata::unpoison;

/// A function of the program, and the argument that it wants.
#[derive(Clone, Copy)]
struct Closure<F>(F, usize);

type Start = unsafe extern "C" fn(usize) -> usize;
type Visit = unsafe extern "C" fn(usize, usize, usize) -> c_int;
type Handler = unsafe extern "C" fn(c_int, usize, usize);

/// The program's handlers that take details, by signal.
static HANDLERS: [AtomicUsize; 65] = [const { AtomicUsize::new(0) }; 65];

unsafe extern "C" fn start_thread(closure: usize) -> usize {
    // libc uses stacks again, and keeps the thread-locals between the first frame and the control block.
    unpoison(arch::frame(), arch::thread_pointer() - arch::frame());
    // SAFETY: `pthread_create` allocated the closure for this call.
    unsafe {
        let Closure(start, argument) = *(closure as *const Closure<Start>);
        libc::free(closure as *mut c_void);
        start(argument)
    }
}

unsafe extern "C" fn visit_object(object: usize, size: usize, closure: usize) -> c_int {
    unpoison(object, size);
    // SAFETY: the closure lies in the frame of `dl_iterate_phdr`.
    unsafe {
        let Closure(visit, argument) = *(closure as *const Closure<Visit>);
        visit(object, size, argument)
    }
}

unsafe extern "C" fn handle_signal(signal: c_int, details: usize, context: usize) {
    unpoison(details, size_of::<siginfo_t>());
    // The kernel's context ends with one word of the mask; what follows in libc's type is not there.
    unpoison(context, core::mem::offset_of!(ucontext_t, uc_sigmask) + size_of::<u64>());
    // SAFETY: `sigaction` stored a handler before it installed this one.
    unsafe {
        core::mem::transmute::<usize, Handler>(HANDLERS[signal as usize].load(Ordering::Acquire))(
            signal, details, context,
        )
    }
}

export! {
    fn pthread_create(thread: usize, attributes: usize, start: Start, argument: usize) -> c_int {
        let closure = libc::malloc(size_of::<Closure<Start>>());
        if closure.is_null() {
            return libc::EAGAIN;
        }
        closure.cast::<Closure<Start>>().write(Closure(start, argument));
        unpoison(thread, size_of::<libc::pthread_t>());
        let create = real!(pthread_create: fn(usize, usize, Start, usize) -> c_int);
        let error = create(thread, attributes, start_thread, closure as usize);
        if error != 0 {
            libc::free(closure);
        }
        error
    }

    fn dl_iterate_phdr(visit: Visit, argument: usize) -> c_int {
        let closure = Closure(visit, argument);
        real!(dl_iterate_phdr: fn(Visit, usize) -> c_int)(visit_object, &raw const closure as usize)
    }

    fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int {
        let install = real!(sigaction: fn(c_int, *const Action, *mut Action) -> c_int);
        let Some(slot) = HANDLERS.get(signal as usize) else { return install(signal, new, old) };
        let (ours, previous) = (handle_signal as *const () as usize, slot.load(Ordering::Acquire));
        let mut new = new.as_ref().copied();
        let takes_details = |new: &&mut Action| {
            new.sa_flags & libc::SA_SIGINFO != 0 && new.sa_sigaction > libc::SIG_IGN
        };
        if let Some(new) = new.as_mut().filter(takes_details) {
            slot.store(core::mem::replace(&mut new.sa_sigaction, ours), Ordering::Release);
        }
        let status = install(signal, new.as_ref().map_or(core::ptr::null(), |new| new), old);
        if status == 0 && !old.is_null() {
            unpoison(old as usize, size_of::<Action>());
            if (*old).sa_sigaction == ours {
                (*old).sa_sigaction = previous;
            }
        }
        status
    }
}
