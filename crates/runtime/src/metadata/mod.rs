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

#[cfg(any(flavor = "shadow", flavor = "tree"))]
mod address;
#[cfg(flavor = "memory")]
mod memory;
#[cfg(flavor = "shadow")]
mod shadow;
#[cfg(flavor = "taint")]
mod taint;
#[cfg(flavor = "tree")]
mod tree;

#[cfg(any(flavor = "shadow", flavor = "tree"))]
pub use address::*;
#[cfg(flavor = "memory")]
pub use memory::*;
#[cfg(flavor = "shadow")]
pub use shadow::*;
#[cfg(flavor = "taint")]
pub use taint::*;
#[cfg(flavor = "tree")]
pub use tree::*;

/// What a new block holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Whatever `malloc` leaves there.
    Undefined,
    Zeros,
    /// The caller fills it.
    Given,
}
