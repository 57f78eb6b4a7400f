//! Mutable statics.

use core::cell::{Cell, UnsafeCell};
use core::ops::Deref;

/// A static that is rewound with the program's data. Its users hold a lock where threads can meet.
pub struct Global<T>(UnsafeCell<T>);

// SAFETY: see the type's rule.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// # Safety
    /// No other reference to the value may be used for as long as this one is.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn get_mut(&self) -> &mut T {
        // SAFETY: the caller's care.
        unsafe { &mut *self.0.get() }
    }
}

impl<T> Deref for Global<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: whoever calls `get_mut` rules out a conflict.
        unsafe { &*self.0.get() }
    }
}

/// A list at a fixed address, which grows behind a shared reference. All zeros is an empty one.
pub struct List<T, const START: usize, const END: usize>(Cell<usize>, core::marker::PhantomData<T>);

impl<T: Copy, const START: usize, const END: usize> List<T, START, END> {
    /// It drops the item if there is no room.
    #[inline(always)]
    pub fn push(&self, item: T) {
        if self.len() < (END - START) / size_of::<T>() {
            // SAFETY: lists are fields of the persistent state, each with an area that is reserved for it.
            unsafe { (START as *mut T).add(self.0.replace(self.len() + 1)).write(item) };
        }
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = T> {
        // SAFETY: these items were pushed.
        (0..self.len()).map(|index| unsafe { (START as *const T).add(index).read() })
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: these items were pushed. No list is cleared while a slice of it is in use.
        unsafe { core::slice::from_raw_parts(START as *const T, self.len()) }
    }

    pub fn len(&self) -> usize {
        self.0.get()
    }

    pub fn clear(&self) {
        self.0.set(0);
    }
}
