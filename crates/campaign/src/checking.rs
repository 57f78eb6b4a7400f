//! Which variants run an input, and in what order.

use anyhow::Result;
use asiago_engine::Sensor;
use asiago_exec::{Batch, Coverage, Outcome, Want};
use asiago_program::Sanitizer;

use crate::sanitizer_name;
use crate::suspects::Source;
use crate::worker::Worker;

impl Worker<'_> {
    /// Only the search for new coverage can be lazy. The other runs are few, and shape the corpus.
    pub(crate) fn search(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        // Seeds come without a work limit, and each of them is checked.
        let may_be_lazy = want == Want::Novel && self.state.work_limit.is_some();
        let Some(scout) = self.scout.as_mut().filter(|_| may_be_lazy) else {
            let outcome = self.check(batch, want)?;
            if want == Want::Novel && self.trial.as_mut().is_some_and(|trial| trial.watch(batch, &outcome)) {
                self.end_trial();
            }
            return Ok(outcome);
        };
        let outcome = scout.executor.run(batch, want)?;
        let picks = scout.pick(batch, &outcome);
        let checked = self.check_picks(batch, &picks)?;
        self.scout.iter_mut().for_each(|scout| scout.learn(batch, &outcome, &picks, &checked));
        Ok(merge(outcome, &picks, checked))
    }

    pub(crate) fn measure(&mut self, batch: &Batch, sensor: Sensor) -> Result<Outcome> {
        self.tracer.set_work_limit(self.state.work_limit);
        let outcome = match sensor {
            Sensor::Probe(probe) => self.tracer.probe(batch, Want::Novel, probe),
            Sensor::Margins(blocks) => self.tracer.measure(batch, Want::Digest, blocks),
        };
        self.tracer.set_work_limit(None);
        let outcome = outcome?;
        let picks = match sensor {
            Sensor::Probe(_) => self.state.relay.complete(&outcome, Vec::new()),
            Sensor::Margins(_) => (0..outcome.runs.len()).collect(),
        };
        let checked = self.check_picks(batch, &picks)?;
        Ok(merge(outcome, &picks, checked))
    }

    fn check_picks(&mut self, batch: &Batch, picks: &[usize]) -> Result<Outcome> {
        if picks.is_empty() {
            return Ok(Outcome::default());
        }
        self.check(&picks.iter().map(|&index| batch.get(index)).collect(), Want::Novel)
    }

    fn check(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        let outcome = self.main.run(batch, want)?;
        self.suspects.admit(Source::Main, &mut self.main, batch, &outcome.suspects);
        for coverage in outcome.coverage.iter().filter(|_| want == Want::Novel) {
            self.tracer.mark_seen(&coverage.hits);
            self.scout.iter_mut().for_each(|scout| scout.executor.mark_seen(&coverage.hits));
        }
        Ok(outcome)
    }

    fn end_trial(&mut self) {
        let Some(trial) = self.trial.take() else { return };
        let status = &mut self.ledger.status;
        match trial.decide(&self.state.warm_up) {
            Ok((scout, why)) => (self.scout, status.sanitize_why) = (scout, why),
            Err(error) => status.sanitize_why = format!("there is no variant for lazy checks: {error:#}"),
        }
        if self.scout.is_some() {
            let undefined = sanitizer_name(Sanitizer::Undefined);
            status.sanitize_always.retain(|name| name != undefined);
            status.sanitize_lazy.insert(0, undefined.into());
        }
    }
}

/// Where an input ran twice, the checked run counts. Only that gives coverage, so new coverage is always checked.
fn merge(mut first: Outcome, picks: &[usize], checked: Outcome) -> Outcome {
    picks.iter().zip(checked.runs).for_each(|(&index, run)| first.runs[index] = run);
    let moved = |coverage: Coverage| Coverage { index: picks[coverage.index], ..coverage };
    Outcome { coverage: checked.coverage.into_iter().map(moved).collect(), suspects: Vec::new(), ..first }
}
