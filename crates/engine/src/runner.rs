//! What the engine asks of the world outside it.

use anyhow::Result;
use asiago_exec::{Batch, Custom, Outcome, Probe, Taint, Want};

/// What is measured while a batch runs.
#[derive(Clone, Copy, Debug)]
pub enum Sensor<'a> {
    /// One comparison, for [`Outcome::readings`].
    Probe(Probe),
    /// The checks in these blocks, for [`Outcome::margins`].
    Margins(&'a [u32]),
}

/// Runs inputs and keeps the corpus for an [`Engine`](crate::Engine).
///
/// It deals with suspects itself. Once the campaign is over it may answer with fewer runs than inputs, or
/// with none. Every coverage that it answers with under [`Want::Novel`] still leads to [`Runner::store`].
pub trait Runner {
    /// Runs the batch with the sanitizers' checks.
    fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome>;

    /// Runs the batch on the variant that logs comparisons. Only its traces and calls are read, and the inputs
    /// have already run clean.
    fn trace(&mut self, batch: &Batch) -> Result<Outcome>;

    /// Like [`Runner::run`] with [`Want::Novel`], and measures too. With a probe, only the inputs that crash or
    /// cover something new need the sanitizers' checks.
    fn sense(&mut self, batch: &Batch, sensor: Sensor) -> Result<Outcome>;

    /// Where the bytes of an input that has run clean go. `None` once taint is lost for good.
    fn taint(&mut self, input: &[u8]) -> Result<Option<Taint>>;

    /// Which mutators of its own the harness has.
    fn custom(&self) -> Custom {
        Custom::None
    }

    /// Has those serve a batch of orders, for [`Outcome::mutants`].
    fn mutate(&mut self, _orders: &Batch) -> Result<Outcome> {
        Ok(Outcome::default())
    }

    /// Later runs over this much work are to end with the status `Slow`. Called often.
    fn set_work_limit(&mut self, limit: Option<u64>);

    /// Runs that take one of these edges are to be novel if no other such run has had their coverage.
    fn set_gate(&mut self, edges: &[u32]);

    /// The input enters the corpus. A seed enters too, if it covers something new.
    fn store(&mut self, input: &[u8]) -> Result<()>;

    /// The input leaves the corpus, since a shorter one that takes the same path has just been stored.
    fn discard(&mut self, input: &[u8]) -> Result<()>;
}
