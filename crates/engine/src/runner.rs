//! What the engine asks of the world outside it.

use anyhow::Result;
use asiago_batch::{
    Allocation, Bars, Batch, Call, Comparison, Custom, Margin, Mutant, Outcome, Probe, Reading, Taint, Want,
};

/// What one input compared, and what it called indirectly.
#[derive(Debug, Default)]
pub struct Traced {
    pub comparisons: Vec<Comparison>,
    pub calls: Vec<Call>,
}

/// Runs inputs and keeps the corpus for an [`Engine`](crate::Engine).
///
/// It deals with suspects itself. Once the campaign is over it may answer with fewer runs than inputs, or
/// with none. Every new feature that it answers with under [`Want::Novel`] still leads to [`Runner::store`].
pub trait Runner {
    /// Runs the batch with the sanitizers' checks.
    fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome>;

    /// Runs an input that has run clean on the variant that logs comparisons.
    fn trace(&mut self, input: &[u8]) -> Result<Traced>;

    /// Like [`Runner::run`] with [`Want::Novel`], and reads one comparison. Only the inputs that crash or cover
    /// something new need the sanitizers' checks.
    fn probe(&mut self, batch: &Batch, probe: Probe) -> Result<(Outcome, Vec<Reading>)>;

    /// Like [`Runner::probe`], and lists the indirect calls of each run.
    fn calls(&mut self, batch: &Batch) -> Result<(Outcome, Vec<Call>)> {
        Ok((self.run(batch, Want::Novel)?, Vec::new()))
    }

    /// Like [`Runner::run`] with [`Want::Novel`], and measures the checks.
    fn margins(&mut self, batch: &Batch, bars: Bars) -> Result<(Outcome, Vec<Margin>)>;

    /// Only measures the checks, for inputs that have run clean.
    fn trace_margins(&mut self, batch: &Batch, bars: Bars) -> Result<Vec<Margin>>;

    /// Runs the batch on the variant that logs comparisons, for what each input compares in these blocks.
    fn watch(&mut self, _batch: &Batch, _blocks: &[u32]) -> Result<(Outcome, Vec<Vec<Comparison>>)> {
        Ok(Default::default())
    }

    /// Where the bytes of an input that has run clean go. `None` once taint is lost for good.
    fn taint(&mut self, input: &[u8]) -> Result<Option<Taint>>;

    /// Whether an input may end in an injection.
    fn injects(&self) -> bool {
        false
    }

    /// If so, what an input that has run clean allocates.
    fn allocations(&mut self, _input: &[u8]) -> Result<Vec<Allocation>> {
        Ok(Vec::new())
    }

    /// Which mutators of its own the harness has.
    fn custom(&self) -> Custom {
        Custom::None
    }

    /// Has those serve a batch of orders.
    fn mutate(&mut self, _orders: &Batch) -> Result<(Outcome, Vec<Mutant>)> {
        Ok(Default::default())
    }

    /// Later runs over this much work are to end with the status `Slow`. Called often.
    fn set_work_limit(&mut self, limit: Option<u64>);

    /// Runs that take one of these edges are to be novel if no other such run has had their coverage.
    fn set_target_edges(&mut self, edges: &[u32]);

    /// The input enters the corpus. A seed enters too, if it covers something new.
    fn store(&mut self, input: &[u8]) -> Result<()>;

    /// The input leaves the corpus, since a shorter one that takes the same path has just been stored.
    fn discard(&mut self, input: &[u8]) -> Result<()>;
}
