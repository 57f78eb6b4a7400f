//! A growable array in memory that is reserved already.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut, Range};

/// All zeros is an empty slab with no room.
#[repr(C)]
pub struct Slab<T> {
    base: usize,
    capacity: usize,
    len: usize,
    items: PhantomData<T>,
}

impl<T> Slab<T> {
    /// # Safety
    /// The range must be aligned for `T`, and writable and otherwise unused whenever the slab is used.
    pub const unsafe fn new(room: Range<usize>) -> Self {
        Self {
            base: room.start,
            capacity: (room.end - room.start) / size_of::<T>(),
            len: 0,
            items: PhantomData,
        }
    }

    /// Gives the new item's index, or nothing when there is no room.
    #[inline(always)]
    pub fn push(&mut self, item: T) -> Option<usize> {
        let index = self.len;
        if index == self.capacity {
            return None;
        }
        // SAFETY: the index is within the room.
        unsafe { (self.base as *mut T).add(index).write(item) };
        self.len += 1;
        Some(index)
    }

    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the item was pushed, and is no longer counted.
        Some(unsafe { (self.base as *const T).add(self.len).read() })
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// The addresses of the items.
    pub fn span(&self) -> Range<usize> {
        self.base..self.base + self.len * size_of::<T>()
    }
}

impl<T> Deref for Slab<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items were pushed. Slabs are given their room before they are read.
        unsafe { core::slice::from_raw_parts(self.base as *const T, self.len) }
    }
}

impl<T> DerefMut for Slab<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { core::slice::from_raw_parts_mut(self.base as *mut T, self.len) }
    }
}

/// Room for the tests' slabs.
#[cfg(test)]
pub fn room(memory: &mut [u64]) -> Range<usize> {
    let range = memory.as_mut_ptr_range();
    range.start as usize..range.end as usize
}
