//! Mutable statics.

use core::cell::UnsafeCell;

/// A static that is rewound with the program's data. Its users hold a lock where threads
/// can meet, and keep no reference across a call that may reach the same static.
pub struct Global<T>(UnsafeCell<T>);

// SAFETY: see the type's rules.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub fn get(&self) -> &mut T {
        // SAFETY: see the type's rules.
        unsafe { &mut *self.0.get() }
    }
}
