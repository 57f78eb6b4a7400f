//! Asks the taint variant which bytes reach a conditional or a faulty line. It may always have no answer.

use asiago_exec::{Batch, Config, Reset, Taint, Want};
use asiago_program::Program;
use asiago_store::{Bytes, Frame};
use asiago_variant::Variant;

use super::lines::base_name;
use crate::setup::{Launcher, OnDemand};

/// Empty where the campaign has no taint variant, or once that has failed to run.
#[derive(Default)]
pub(super) struct Follower(Option<OnDemand>);

impl Follower {
    pub fn new(launcher: &Launcher) -> Self {
        Self(Some(OnDemand::new(Config { reset: Some(Reset::Fork), ..launcher.config(Variant::Taint) })))
    }

    pub(super) fn follow(&mut self, input: &[u8]) -> Option<Taint> {
        let result =
            self.0.as_mut()?.get().and_then(|executor| executor.record(&Batch::of(input), Want::Comparisons));
        result.inspect_err(|_| self.0 = None).ok()?.1.taints.pop()
    }

    /// The bytes that the addresses and sizes on a line are computed from.
    pub(super) fn bytes_at(&mut self, model: &Program, frame: &Frame, input: &[u8]) -> Bytes {
        let is_there = |block: u32| {
            let mut lines = model.blocks.get(block as usize).into_iter().flat_map(|block| &block.lines);
            lines.any(|place| {
                place.line == frame.line
                    && base_name(&model.files[place.file.index()]) == base_name(&frame.file)
            })
        };
        let checks = self.follow(input).unwrap_or_default().checks;
        // The access that faults is the last one that the run makes.
        let last = checks.iter().rfind(|check| is_there(check.hook.block));
        last.into_iter()
            .flat_map(|check| check.sources.offsets())
            .filter(|offset| *offset < input.len())
            .collect()
    }
}
