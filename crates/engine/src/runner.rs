//! What the engine asks of the world outside it.

use anyhow::Result;
use asiago_exec::{Batch, Outcome, Want};

/// Runs inputs and keeps the corpus for an [`Engine`](crate::Engine).
///
/// It deals with suspects itself. Once the campaign is over it may answer with fewer runs than inputs, or
/// with none. Every coverage that it answers with under [`Want::Novel`] still leads to [`Runner::store`].
pub trait Runner {
    /// Runs the batch with the sanitizers' checks.
    fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome>;

    /// Runs the batch on the variant that logs comparisons. Only [`Outcome::traces`] is read, and the inputs
    /// have already run clean.
    fn trace(&mut self, batch: &Batch) -> Result<Outcome>;

    /// Later runs over this much work are to end with the status `Slow`. Called often.
    fn set_work_limit(&mut self, limit: Option<u64>);

    /// The input enters the corpus. A seed enters too, if it covers something new.
    fn store(&mut self, input: &[u8]) -> Result<()>;

    /// The input leaves the corpus, since a shorter one that takes the same path has just been stored.
    fn discard(&mut self, input: &[u8]) -> Result<()>;
}
