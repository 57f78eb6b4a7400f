//! Exchanges inputs, learned edges and findings among machines, through Redis or Valkey. Does not know the
//! engine, and trusts nothing that the server says.

#![forbid(unsafe_code)]

mod connection;
mod keys;
mod link;
pub mod message;
mod overview;
pub mod reply;
mod server;
mod tls;

pub use link::{BEAT, Lease, Link, Member};
pub use message::{Arrival, BugRow, Figures, LONGEST_INPUT, NodeRow};
pub use overview::{Overview, overview};
pub use server::{Refusal, Server};
