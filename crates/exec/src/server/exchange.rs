//! Hands a batch over through the shared memory, and takes the results out of it.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, ensure};
use asiago_abi::{self as abi, Command, MAX_BATCH_BYTES};

use super::{Feedback, NO_INPUT, Server};
use crate::watch::{Ending, Watch};
use crate::{Batch, Outcome, Records, Run, Status, Want, decode};

/// No run does this much work, and sums of it stay in range.
const MOST_WORK: u64 = 1 << 40;

impl Server {
    pub(super) fn reported_usage(&self) -> abi::Usage {
        let [server, child] = self.memory.header().usage;
        abi::Usage {
            cpu_micros: server.cpu_micros.wrapping_add(child.cpu_micros),
            page_faults: server.page_faults.wrapping_add(child.page_faults),
        }
    }

    /// Copies as many inputs from `first` on as fit, and gives their number.
    pub(super) fn upload(&mut self, batch: &Batch, first: usize, most: usize) -> Result<usize> {
        let shared = self.memory.get();
        let (bytes, ends) = batch.part(first, most, MAX_BATCH_BYTES);
        ensure!(ends.len() > 0, "an input of {} bytes is over the limit of 1 GiB", batch.get(first).len());
        shared.header.count = ends.len() as u32;
        shared.header.careful_until = 0;
        shared.inputs[..bytes.len()].copy_from_slice(bytes);
        shared.ends.iter_mut().zip(ends).for_each(|(slot, end)| *slot = end as u32);
        Ok(shared.header.count as usize)
    }

    pub(super) fn exchange(
        &mut self,
        command: Command,
        want: Want,
        work_limit: Option<u64>,
        first: usize,
    ) -> Ending {
        let header = &mut self.memory.get().header;
        (header.want, header.work_limit) = (want as u32, work_limit.unwrap_or(u64::MAX));
        (header.current, header.committed, header.words, header.committed_words) =
            (NO_INPUT, first as u32, 0, 0);
        header.stop.store(0, Ordering::Relaxed);
        *header.serial.get_mut() = header.serial.get_mut().wrapping_add(1) & !1;
        let Some(process) = &mut self.process else { return Ending::Gone };
        Watch { config: &self.common.config, memory: &self.memory, edges: self.edges as usize, work_limit }
            .run(process, command)
    }

    pub(super) fn share(&mut self, feedback: &Feedback, want: Want, so_far: &Outcome) {
        let shared = self.memory.get();
        feedback.muted.iter().skip(self.knows_muted).for_each(|&site| shared.muted.insert(site));
        feedback.sensors.share(&mut shared.sensors);
        self.knows_muted = self.knows_muted.max(feedback.muted.len());
        if want == Want::Novel && !std::mem::replace(&mut self.knows_seen, true) {
            shared.seen.0[..feedback.seen.len()].copy_from_slice(&feedback.seen);
            shared.seen_at_target.0[..feedback.seen_at_target.len()]
                .copy_from_slice(&feedback.seen_at_target);
            shared.header.target_edges[..feedback.target_edges.len()].copy_from_slice(&feedback.target_edges);
            shared.header.target_edge_count = feedback.target_edges.len() as u32;
            for &(edge, count) in so_far.coverage.iter().flat_map(|it| it.hits.iter().chain(&it.data)) {
                shared.seen.0[edge as usize] |= abi::bucket(count);
            }
        }
    }

    /// Takes the results that were committed.
    pub(super) fn collect(
        &mut self,
        part: &std::ops::Range<usize>,
        outcome: &mut Outcome,
        records: &mut Records,
    ) {
        let now = self.reported_usage();
        let before = std::mem::replace(&mut self.used, now);
        self.usage.cpu +=
            Duration::from_micros(now.cpu_micros.saturating_sub(before.cpu_micros).min(u32::MAX.into()));
        self.usage.page_faults += now.page_faults.saturating_sub(before.page_faults).min(u32::MAX.into());
        let shared = self.memory.get();
        let first = outcome.runs.len() - part.start;
        let inputs = first..(shared.header.committed as usize).clamp(first, part.len());
        outcome.runs.extend(shared.runs[inputs.clone()].iter().map(|slot| Run {
            status: Status::from_wire(slot.status).unwrap_or(Status::Fault),
            work: slot.work.min(MOST_WORK),
            path: slot.path,
        }));
        let words = shared.records.get(..shared.header.committed_words as usize).unwrap_or_default();
        decode::records(words, part.start, inputs, self.edges, outcome, records);
    }

    /// Whether results belong to the inputs that were uploaded. It looks only if some result is of note.
    pub(super) fn holds(&mut self, batch: &Batch, part: &std::ops::Range<usize>) -> bool {
        let shared = self.memory.get();
        let (bytes, ends) = batch.part(part.start, part.len(), MAX_BATCH_BYTES);
        shared.header.committed_words == 0
            || (shared.inputs.starts_with(bytes)
                && ends.zip(&shared.ends).all(|(end, &slot)| end == slot as usize))
    }
}
