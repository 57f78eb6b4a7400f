//! The program's own mutators. They run in a process of their own that is never reset, and so keep their state.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::server::{Common, Feedback, Server};
use crate::{Batch, Choice, Metadata, Mutant, Outcome, Reset, Want};

/// How many orders in a row may give nothing before the search is given up.
const MOST_FAILURES: u32 = 100;

pub(crate) struct Mutator {
    server: Server,
    failures: u32,
}

impl Mutator {
    pub fn start(common: &Arc<Common>, metadata: Metadata) -> Result<Self> {
        let reset = Choice { value: Reset::None, why: String::new() };
        Ok(Self { server: Server::start(common, metadata, reset, Batch::default())?, failures: 0 })
    }

    pub fn serve(&mut self, orders: &Batch) -> Result<(Outcome, Vec<Mutant>)> {
        let (outcome, records) = self.server.record(orders, Want::Mutants, &Feedback::default())?;
        let fault = outcome.suspects.iter().find(|suspect| suspect.fatal);
        self.failures = if fault.is_some() && records.mutants.is_empty() { self.failures + 1 } else { 0 };
        ensure!(
            self.failures < MOST_FAILURES,
            "the harness's custom mutator fails on every input ({}); the program runs by itself under \
             libFuzzer, which shows where",
            fault.map_or("", |fault| fault.kind.word())
        );
        Ok((outcome, records.mutants))
    }
}
