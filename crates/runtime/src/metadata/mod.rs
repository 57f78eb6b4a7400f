//! What the sanitizer knows about memory. Each flavor has one structure, behind these functions:
//!
//! - `init()`
//! - `check_read(address, len)`, `check_write(address, len)`, `check_copy(to, from, len)`: see `check`
//! - `vacant(range)`: heap addresses that hold no block; `allocated(block, size, contents)`; `freed(block, size)`
//! - `moved(to, from, len)`: `realloc` copied a block
//! - `guard(pages, block, contents)`: as `allocated`, for a large block within fresh pages of its own
//! - `forget(range)`: back to the state of memory that was never used
//! - `storage(range)`: where the metadata of `range` lies, and `restore()`: puts back what lies elsewhere
//! - `owns(address)`: whether a mapping is the structure's own
//! - `rewind_heap(range)`, `rewind(range)`: as `vacant` and `forget`, when a snapshot is put back
//! - `begin_runs()` after set-up, and `end_run()` in a server after each input
//!
//! ASan's two structures share `address`, and differ in `set`, `get` and `first_bad`.

#[cfg(asan)]
mod address;
#[cfg_attr(flavor = "shadow", path = "shadow.rs")]
#[cfg_attr(flavor = "tree", path = "tree.rs")]
#[cfg_attr(flavor = "memory", path = "memory.rs")]
#[cfg_attr(flavor = "taint", path = "taint.rs")]
mod structure;

#[cfg(asan)]
pub use address::*;
pub use structure::*;

/// What a new block holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Whatever `malloc` leaves there.
    Undefined,
    Zeros,
    /// The caller fills it.
    Given,
}
