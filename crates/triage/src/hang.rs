//! Finds the loop behind a time-out, by stopping the program at several moments.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use asiago_store::{Frame, Kind, Witness};

use crate::confirm::{Inquiry, get_past};
use crate::process::{End, Limits};
use crate::{Conclusion, Doubt, Triage, group};

/// When the stack is sampled, in thousandths of the time-out. Each sample costs a process of its own. The
/// latest comes first, as the likeliest to be inside the loop. With five samples, NanoSVG's endless loop was
/// named after its busiest callee in two campaigns of four.
const SAMPLES: [u32; 10] = [90, 40, 30, 20, 20, 20, 10, 10, 10, 10];
/// A longer time-out does not make the samples later than this one does.
const LONGEST_SAMPLED: Duration = Duration::from_secs(2);
/// The kernel counts CPU time in steps of this.
const CLOCK_STEP: Duration = Duration::from_millis(10);

impl Triage {
    /// The suspicion comes from a run that used up the whole time-out. The stock variant has the better
    /// stacks, but it is slower: it can refute that by coming to an end, and never prove it.
    pub(crate) fn confirm_hang(&mut self, inquiry: &mut Inquiry) -> Result<Conclusion> {
        let (suspected, timeout) = (inquiry.suspicion.executable, self.config.timeout);
        // The run was not busy all the while: it was asleep, or a loaded machine kept it waiting.
        if !inquiry.suspicion.repeated && self.sample(inquiry, suspected, timeout)?.is_none() {
            return Ok(inquiry.conclude(Conclusion::Unjudged(Doubt::HeldUp)));
        }
        let sampled = self.first_stock().map_or(suspected.to_owned(), |(stock, _)| stock);
        let mut samples = Vec::new();
        for share in SAMPLES {
            match self.sample(inquiry, &sampled, timeout.min(LONGEST_SAMPLED) * share / 1000)? {
                Some(frames) => samples.push(frames),
                None => return Ok(inquiry.conclude(Conclusion::NotShown)),
            }
        }
        let explanation = "The stack is the part that all samples of the run had in common. \
            If the input is only slow, raise --timeout.";
        Ok(inquiry.confirm_as(group::hang(&samples), format!("still running after {timeout:?}"), explanation))
    }

    /// Where the program is at this moment; `None` if it has ended by then.
    fn sample(
        &mut self,
        inquiry: &mut Inquiry,
        executable: &Path,
        moment: Duration,
    ) -> Result<Option<Vec<Frame>>> {
        let limits = Limits { time: self.config.start_up + moment + CLOCK_STEP, ..self.ample_limits() };
        let witness = self.first_stock().map_or(Witness::Stock, |(_, witness)| witness);
        let run = loop {
            if self.is_ours(executable) {
                break self.observe(executable, inquiry.suspicion.case, None, limits)?;
            }
            let run = self.observe(executable, inquiry.suspicion.case, Some(&inquiry.options), limits)?;
            self.collect(inquiry, &run, witness)?;
            if !get_past(inquiry, &run) {
                break run;
            }
        };
        if run.end == End::ByItself {
            inquiry.doubt = inquiry.doubt.take().or(run.doubt);
            return Ok(None);
        }
        let stop = run.errors.iter().rfind(|error| error.kind == Kind::Abort);
        Ok(Some(self.frames(stop.map_or(&[], |stop| &stop.stack), executable)))
    }
}
