//! Which variants run an input, and in what order.

use anyhow::Result;
use asiago_exec::{Batch, Coverage, Outcome, Records, Sensors, Status, Want};
use asiago_program::Sanitizer;

use super::runner::MainRunner;
use super::suspects::Source;

impl MainRunner<'_> {
    /// Only the search for new coverage can be lazy. The other runs are few, and shape the corpus.
    pub(super) fn search(&mut self, batch: &Batch, want: Want) -> Result<Outcome> {
        // Seeds come without a work limit, and each of them is checked.
        let may_be_lazy = want == Want::Novel && self.work_limit.is_some();
        let Some(first_pass) = self.first_pass.as_mut().filter(|_| may_be_lazy) else {
            let outcome = self.check(batch, want)?;
            if want == Want::Novel
                && self.estimate.as_mut().is_some_and(|estimate| estimate.watch(batch, &outcome))
            {
                self.decide();
            }
            return Ok(outcome);
        };
        let outcome = first_pass.executor.run(batch, want)?;
        let picks = first_pass.pick(batch, &outcome);
        let checked = self.check_picks(batch, &picks)?;
        if let Some(first_pass) = &mut self.first_pass {
            first_pass.learn(batch, &outcome, &picks, &checked);
            // A fault that depends on chance does not come in the checked run.
            for suspect in outcome.suspects.iter().filter(|suspect| suspect.fatal && !suspect.kind.is_limit())
            {
                let again = picks.binary_search(&suspect.index).ok().and_then(|pick| checked.runs.get(pick));
                if again.is_some_and(|run| run.status == Status::Clean) {
                    self.suspects.admit_one(
                        Source::Main,
                        &mut first_pass.executor,
                        batch.get(suspect.index),
                        suspect,
                    );
                }
            }
        }
        Ok(merge(outcome, &picks, checked))
    }

    pub(super) fn measure(&mut self, batch: &Batch, sensors: Sensors) -> Result<(Outcome, Records)> {
        let is_probe = matches!(sensors, Sensors::Probe(_) | Sensors::Calls);
        let (limit, tracer) = (self.work_limit, self.tracer()?);
        tracer.set_work_limit(limit);
        let sensed = tracer.sense(batch, if is_probe { Want::Novel } else { Want::Digest }, sensors);
        tracer.set_work_limit(None);
        let (outcome, records) = sensed?;
        let picks = if is_probe {
            self.escalation.complete(&outcome, Vec::new())
        } else {
            (0..outcome.runs.len()).collect()
        };
        let checked = self.check_picks(batch, &picks)?;
        Ok((merge(outcome, &picks, checked), records))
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
            let first_pass = self.first_pass.as_mut().map(|first_pass| &mut first_pass.executor);
            for executor in first_pass.into_iter().chain(&mut self.tracer.started) {
                executor.mark_seen(&coverage.hits);
                executor.mark_data_seen(&coverage.data);
            }
        }
        Ok(outcome)
    }

    fn decide(&mut self) {
        let Some(estimate) = self.estimate.take() else { return };
        let checking = &mut self.checking;
        match estimate.decide(&self.warm_up) {
            Ok((first_pass, why)) => (self.first_pass, checking.why) = (first_pass, why),
            Err(error) => checking.why = format!("there is no variant for lazy checks: {error:#}"),
        }
        if self.first_pass.is_some() {
            checking.always.retain(|&sanitizer| sanitizer != Sanitizer::Undefined);
            checking.lazy.insert(0, Sanitizer::Undefined);
        }
    }
}

/// Where an input ran twice, the checked run counts. Only that gives coverage, so new coverage is always checked.
fn merge(mut first: Outcome, picks: &[usize], checked: Outcome) -> Outcome {
    picks.iter().zip(checked.runs).for_each(|(&index, run)| first.runs[index] = run);
    let moved = |coverage: Coverage| Coverage { index: picks[coverage.index], ..coverage };
    Outcome { coverage: checked.coverage.into_iter().map(moved).collect(), suspects: Vec::new(), ..first }
}
