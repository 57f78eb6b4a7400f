//! Finds the loop behind a time-out, by stopping the stock variant at several moments.

use std::time::Duration;

use anyhow::Result;
use asiago_store::Frame;

use crate::confirm::{Case, get_past};
use crate::process::{End, Limits};
use crate::{Conclusion, Triage, group, kind};

/// When the stack is sampled, in thousandths of the time-out. Each sample costs a process of its own. The
/// latest comes first, as the likeliest to be inside the loop.
const SAMPLES: [u32; 5] = [90, 30, 40, 50, 60];
/// A longer time-out does not make the samples later than this one does.
const LONGEST_SAMPLED: Duration = Duration::from_secs(2);

impl Triage {
    /// The suspicion comes from a run that used up the whole time-out. The stock variant is slower, so
    /// it can only refute that, by coming to an end in time.
    pub(crate) fn confirm_hang(&mut self, case: &mut Case) -> Result<Conclusion> {
        let mut samples = Vec::new();
        let (timeout, start_up) = (self.config.timeout, self.config.start_up);
        let mut moments: Vec<_> = SAMPLES.map(|share| timeout.min(LONGEST_SAMPLED) * share / 1000).into();
        if !case.suspicion.repeated {
            // The run was not busy all the while: it waited, or a loaded machine made it wait.
            moments[0] = timeout;
        }

        let Some((stock, witness)) = self.first_stock() else {
            return Ok(self.conclude_hang(case, &samples));
        };
        for moment in moments {
            let cpu = start_up + moment + Duration::from_millis(10);
            let limits = Limits { cpu, wall: cpu.saturating_mul(3), ..self.ample_limits() };
            let run = loop {
                let run = self.observe(&stock, case.suspicion.input, Some(&case.options), limits)?;
                self.collect(case, &run, witness)?;
                if !get_past(case, &run) {
                    break run;
                }
            };
            if case.is_explained() {
                return Ok(Conclusion::Confirmed);
            }
            if run.end == End::ByItself {
                // If ours was busy that long twice, the two builds differ, and the user should know.
                return Ok(if case.suspicion.repeated { case.unconfirmed() } else { Conclusion::Undecided });
            }
            if let Some(stop) = run.errors.iter().rfind(|error| error.kind == kind::ABORT) {
                samples.push(self.frames(&stop.stack, &stock)?);
            }
        }
        Ok(self.conclude_hang(case, &samples))
    }

    fn conclude_hang(&self, case: &mut Case, samples: &[Vec<Frame>]) -> Conclusion {
        let message = format!("still running after {:?}", self.config.timeout);
        let explanation = "The stack is the part that all samples of the run had in common. \
            If the input is only slow, raise --timeout.";
        case.confirm_as(group::hang(samples), message, explanation)
    }
}
