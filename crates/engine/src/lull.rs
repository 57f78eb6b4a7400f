//! When a stage may run that sees more than coverage, on the slow variant, and seldom finds anything by it.

use crate::{Event, Readiness, Search, StageId, cost};

/// It always gets one part in so many of the work.
const STEADY_SHARE: u64 = 200;

/// What it may spend beyond that while no new edge turns up, and what each edge of its own adds. A second is
/// about a thousand batches, so a long campaign hardly notices.
const CREDIT: u64 = 400 * cost::BATCH;
const CREDIT_PER_FIND: u64 = 40 * cost::BATCH;

pub struct Lull {
    stage: StageId,
    credit: u64,
}

impl Lull {
    pub fn new(stage: StageId) -> Self {
        Self { stage, credit: CREDIT }
    }

    pub fn notice(&mut self, search: &Search, event: &Event) {
        if matches!(event, Event::Found { ticket, .. } if search.corpus[ticket.id].has_new_edge) {
            self.credit += if search.stage() == self.stage { CREDIT_PER_FIND } else { 0 };
        }
    }

    pub fn readiness(&self, search: &Search) -> Readiness {
        let credit = if search.budget.is_stalled() { self.credit } else { 0 };
        let allowed = search.budget.now() / STEADY_SHARE + credit;
        if search.budget.work_of(self.stage) < allowed { Readiness::Ready } else { Readiness::Idle }
    }
}
