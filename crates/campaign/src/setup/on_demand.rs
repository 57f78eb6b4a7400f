//! An executor that starts when it is first needed, which a campaign that stops at a shallow bug never comes to.

use std::time::Duration;

use anyhow::Result;
use asiago_exec::{Config, Executor};

pub(crate) struct OnDemand {
    config: Config,
    pub started: Option<Executor>,
}

impl OnDemand {
    pub fn new(config: Config) -> Self {
        Self { config, started: None }
    }

    pub fn restart_with_timeout(&mut self, timeout: Duration) {
        (self.config.timeout, self.started) = (timeout, None);
    }

    pub fn get(&mut self) -> Result<&mut Executor> {
        Ok(match &mut self.started {
            Some(executor) => executor,
            none => none.insert(Executor::start(self.config.clone())?),
        })
    }
}
