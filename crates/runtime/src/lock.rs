//! Locks that cost one load while the program has a single thread.

use core::sync::atomic::{AtomicUsize, Ordering};

use crate::{arch, sys};

/// A thread may take it again while it holds it, as it does when a signal handler interrupts it.
pub struct Lock(AtomicUsize);

pub struct Guard<'a>(Option<&'a Lock>);

/// In the order in which they nest.
pub static HEAP: Lock = Lock::new();
pub static FAKE_STACK: Lock = Lock::new();
pub static METADATA: Lock = Lock::new();

impl Lock {
    const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline(always)]
    pub fn hold(&self) -> Guard<'_> {
        if sys::single_threaded() { Guard(None) } else { self.wait() }
    }

    #[cold]
    fn wait(&self) -> Guard<'_> {
        let thread = arch::thread_pointer();
        loop {
            match self.0.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed) {
                Ok(_) => return Guard(Some(self)),
                Err(owner) if owner == thread => return Guard(None),
                Err(_) => sys::call(libc::SYS_sched_yield, []),
            };
        }
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(lock) = self.0 {
            lock.0.store(0, Ordering::Release);
        }
    }
}

/// Keeps a child of `fork` from inheriting a lock whose owner it lacks.
pub fn guard_forks() {
    extern "C" fn take() {
        for lock in [&HEAP, &FAKE_STACK, &METADATA] {
            core::mem::forget(lock.hold());
        }
    }
    extern "C" fn release() {
        if !sys::single_threaded() {
            for lock in [&HEAP, &FAKE_STACK, &METADATA] {
                lock.0.store(0, Ordering::Release);
            }
        }
    }
    // SAFETY: the handlers are plain functions.
    unsafe { libc::pthread_atfork(Some(take), Some(release), Some(release)) };
}
