//! Bookkeeping that touches no memory but its own tables, so that it can be tested in any process.

pub mod chunks;
pub mod distance;
pub mod labels;
pub mod redzones;
pub mod slab;
