//! Tells the trace variant what to measure.

use asiago_abi::{self as abi, Sense};

use crate::{Pick, Probe};

#[derive(Default)]
pub enum Sensors {
    #[default]
    Off,
    Probe(Probe),
    Margins(Vec<u32>),
}

impl Sensors {
    pub fn share(&self, shared: &mut abi::Sensors) {
        match self {
            Self::Off if shared.sense == 0 => {}
            Self::Off => {
                shared.sense = 0;
                shared.arm(&[]);
            }
            Self::Probe(Probe { site, pick }) => {
                let (sense, goal) = match *pick {
                    Pick::Occurrence(number) => (Sense::Occurrence, number.into()),
                    Pick::ClosestTo(truth) => (Sense::Closest, truth.into()),
                    Pick::ClosestToCase(case) => (Sense::Closest, case),
                };
                (shared.sense, shared.nth, shared.goal) = (sense as u32, site.nth.into(), goal);
                shared.arm(&[site.block]);
            }
            Self::Margins(blocks) => {
                shared.sense = Sense::Margins as u32;
                shared.arm(blocks);
            }
        }
    }
}
