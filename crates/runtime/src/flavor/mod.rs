//! Chooses what each flavor is made of. Code elsewhere asks here; only lists of modules and symbols use `cfg`.
//!
//! `own.rs` and `stock.rs` offer the same functions, so a flavor that lacks one does not compile.

pub const IS_OWN: bool = cfg!(own);
pub const IS_ADDRESS: bool = cfg!(asan);
pub const IS_TREE: bool = cfg!(flavor = "tree");
pub const IS_MEMORY: bool = cfg!(flavor = "memory");
pub const IS_TAINT: bool = cfg!(flavor = "taint");

#[cfg_attr(own, path = "own.rs")]
#[cfg_attr(not(own), path = "stock.rs")]
mod runtime;

pub use self::runtime::*;
#[cfg(asan)]
pub use crate::asan::fake_stack;
#[cfg(flavor = "taint")]
pub(crate) use crate::taint;

#[cfg(not(asan))]
pub mod fake_stack {
    use core::ops::Range;

    pub fn enable(_: bool) {}
    pub fn rewind() {}
    pub fn each_live_frame(_: impl FnMut(Range<usize>)) {}
    pub fn freeze() -> Range<usize> {
        0..0
    }
    pub fn raise_floor() -> Range<usize> {
        0..0
    }
    pub fn frozen() -> Range<usize> {
        0..0
    }
}

#[cfg(not(flavor = "taint"))]
pub mod taint {
    pub fn begin_run(_: usize) {}
    pub fn label_arguments(_: usize, _: usize, _: usize) {}

    pub mod sources {
        pub fn from_descriptor(_: i32, _: usize, _: usize, _: Option<i64>) {}
        pub fn from_stream(_: usize, _: usize, _: usize) {}
        pub fn from_client(_: usize, _: usize, _: usize) {}
        pub fn forget_deliveries() {}
        pub fn received() {}
        pub fn opened_memory(_: usize, _: usize, _: usize) {}
    }
}
