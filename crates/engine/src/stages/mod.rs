//! The ways of making inputs. A new one is a file here and a row in the table.

mod calls;
mod champions;
mod compare;
mod custom;
mod data;
mod dwell;
mod exploit;
mod extremes;
mod guided;
mod inject;
mod margins;
mod messages;
mod random;
mod records;
mod solve;
mod structure;
mod taint;
mod text;
mod trim;

use anyhow::Result;
use asiago_mutate::Style;

use crate::budget::Weight;
use crate::{Event, Runner, Search};

pub trait Stage {
    fn readiness(&self, search: &Search, runner: &dyn Runner) -> Readiness;

    /// Fills or orders the stage's own queue. Every stage gets every event, between steps.
    fn notice(&mut self, _: &mut Search, _: &Event) {}

    /// Works for about one batch. What it runs through `search` is charged to it, and what that finds is stored.
    fn step(&mut self, search: &mut Search, runner: &mut dyn Runner) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readiness {
    Idle,
    Ready,
    /// It goes next, whatever its share of the work.
    Urgent,
}

impl Readiness {
    fn when(has_work: bool) -> Self {
        if has_work { Self::Ready } else { Self::Idle }
    }
}

macro_rules! stages {
    ($($id:ident, $name:literal, $weight:expr, $new:expr;)*) => {
        /// What work is charged to: a stage, or one of the engine's own three jobs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum StageId {
            /// Seeds, and a resumed corpus.
            Load,
            /// Known inputs run again to measure them.
            Measure,
            /// Keeping the graph, the distances and pruning up to date.
            Graph,
            $($id),*
        }

        impl StageId {
            pub const ALL: &[Self] = &[Self::Load, Self::Measure, Self::Graph, $(Self::$id),*];

            pub fn name(self) -> &'static str {
                ["load", "measure", "graph", $($name),*][self as usize]
            }

            pub(crate) fn weight(self) -> Weight {
                [Weight::Fixed(1.0), Weight::Fixed(1.0), Weight::Fixed(1.0), $($weight),*][self as usize]
            }
        }

        pub fn all() -> Vec<(StageId, Box<dyn Stage>)> {
            vec![$((StageId::$id, Box::new($new))),*]
        }
    };
}

// The id, the name in the status, the share of the work, and the stage. Among equals the earlier row goes first.
stages! {
    Custom,    "custom",    Weight::ByYield(1.0),        custom::CustomMutators::default();
    Fresh,     "fresh",     Weight::Fixed(1.0),          compare::Fresh::default();
    Compare,   "compare",   Weight::ByYield(3.0),        compare::Compare::default();
    Trim,      "trim",      Weight::Fixed(0.5),          trim::Trim::new();
    Havoc,     "havoc",     Weight::ByYield(1.0),        random::Random(Style::Havoc);
    Overwrite, "overwrite", Weight::ByYield(1.0),        random::Random(Style::Overwrite);
    Splice,    "splice",    Weight::ByYield(1.0),        random::Random(Style::Splice);
    Guided,    "guided",    Weight::Steering(0.3, 1.8),  guided::Guided::default();
    Taint,     "taint",     Weight::Fixed(0.4),          taint::Tainting::new();
    Solve,     "solve",     Weight::Steering(0.3, 0.9),  solve::Solve::default();
    Text,      "text",      Weight::ByYield(0.7),        text::Text::default();
    Data,      "data",      Weight::ByYield(0.7),        data::Data::default();
    Approach,  "approach",  Weight::Fixed(1.5),          compare::Approach::new();
    Calls,     "calls",     Weight::Fixed(1.0),          calls::Calls::new();
    Inject,    "inject",    Weight::Fixed(1.0),          inject::Inject::default();
    Exploit,   "exploit",   Weight::Pushing(0.15, 1.0),  exploit::Exploit::default();
    Margins,   "margins",   Weight::Pushing(0.1, 0.3),   margins::Measuring::default();
    Champions, "champions", Weight::Pushing(0.6, 1.2),   champions::Champions::default();
    Grow,      "grow",      Weight::ByYield(0.2),        random::Random(Style::Grow);
    Dwell,     "dwell",     Weight::Steering(1.0, 2.0),  dwell::Dwell;
    Messages,  "messages",  Weight::ByYield(2.0),        messages::Messages;
    Extremes,  "extremes",  Weight::ByYield(2.0),        extremes::Extremes::default();
    Structure, "structure", Weight::Fixed(1.0),          structure::Structure::default();
    Records,   "records",   Weight::ByYield(1.0),        records::Records::default();
}
