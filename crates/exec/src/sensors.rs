//! Tells the trace variant what to measure.

use asiago_abi::{self as abi, Sense};

use crate::{Bars, Probe};

#[derive(Default)]
pub enum Sensors {
    #[default]
    Off,
    Probe(Probe),
    /// The comparisons in the first [`MAX_ARMED`](crate::MAX_ARMED) of these blocks, as traces.
    Watch(Vec<u32>),
    /// Where indirect calls lead.
    Calls,
    Margins(Bars),
}

impl Sensors {
    pub(crate) fn share(&self, shared: &mut abi::Sensors) {
        match self {
            Self::Off if shared.sense == 0 => {}
            Self::Off => {
                shared.sense = 0;
                shared.arm(&[]);
            }
            Self::Probe(Probe { hook, occurrence }) => {
                shared.sense = Sense::Probe as u32;
                (shared.nth, shared.occurrence) = (hook.nth.into(), (*occurrence).into());
                shared.arm(&[hook.block]);
            }
            Self::Watch(blocks) => {
                shared.sense = Sense::Watch as u32;
                shared.arm(blocks);
            }
            Self::Calls => {
                shared.sense = Sense::Calls as u32;
                shared.arm(&[]);
            }
            Self::Margins(bars) => {
                shared.sense = Sense::Margins as u32;
                shared.arm(&[]);
                shared.set_bars(&bars.listed, bars.others);
            }
        }
    }
}
