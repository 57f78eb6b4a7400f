#![allow(unused)]
use crate::*;
use anyhow::Result;

pub struct Executor;

impl Executor {
    /// Starts the program and waits until its set-up is done. An error quotes what the program printed.
    pub fn start(config: Config) -> Result<Self> { todo!() }
    /// Runs every input, whatever happens to the process on the way.
    pub fn run(&mut self, batch: &Batch, want: Want) -> Result<Outcome> { todo!() }
    /// Runs one input in a process that has seen no other, warm-up included.
    pub fn run_cold(&mut self, input: &[u8], want: Want) -> Result<Outcome> { todo!() }
    /// Offers inputs that run clean for a warm-up, which is taken if it saves much work and changes no
    /// verdict. Returns whether the warm-up changed, and with it the path and work of known inputs.
    pub fn consider_warm_up(&mut self, inputs: &Batch) -> Result<bool> { todo!() }
    /// Whether inputs run after a warm-up, so that `run_cold` can tell something new.
    pub fn is_warm(&self) -> bool { todo!() }
    /// Runs over this much work get the status `Slow`. Without a limit only the time-out applies.
    pub fn set_work_limit(&mut self, limit: Option<u64>) { todo!() }
    /// Suspects at this site are no longer listed. A fatal one still gives the status `Fault`.
    pub fn mute(&mut self, site: u64) { todo!() }
    /// Counts these hits as seen, for coverage that another executor found.
    pub fn mark_seen(&mut self, hits: &[(u32, u32)]) { todo!() }
    /// Starts the next batch in a new process; of use under `Reset::None`.
    pub fn restart(&mut self) { todo!() }
    pub fn edges(&self) -> u32 { todo!() }
    /// The executable that `Suspect::stack` refers to.
    pub fn executable(&self) -> &std::path::Path { todo!() }
    pub fn reset(&self) -> Choice<Reset> { todo!() }
    pub fn metadata(&self) -> Choice<Metadata> { todo!() }
    pub fn usage(&self) -> Usage { todo!() }
}
