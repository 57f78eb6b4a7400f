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
    /// The work at the last new edge.
    since: u64,
    credit: u64,
}

impl Lull {
    pub fn new(stage: StageId) -> Self {
        Self { stage, since: 0, credit: CREDIT }
    }

    pub fn notice(&mut self, search: &Search, event: &Event) {
        if matches!(event, Event::Found { ticket, .. } if search.corpus[ticket.id].has_new_edge) {
            self.since = search.budget.now();
            self.credit += if search.stage() == self.stage { CREDIT_PER_FIND } else { 0 };
        }
    }

    pub fn readiness(&self, search: &Search) -> Readiness {
        let now = search.budget.now();
        let is_lull = now - self.since > self.since / 8 + 4 * cost::BATCH;
        let allowed = now / STEADY_SHARE + if is_lull { self.credit } else { 0 };
        if search.budget.work_of(self.stage) < allowed { Readiness::Ready } else { Readiness::Idle }
    }
}
