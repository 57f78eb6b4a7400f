//! What each stage has cost and found, and so which one has earned the next turn.

use crate::{StageId, StageStats, cost};

/// What a find with only a new hit count is worth beside one with a new edge.
const COUNT_FIND_WORTH: f64 = 0.05;

/// Yield is judged over roughly this last share of the campaign.
const MEMORY: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
struct Account {
    stats: StageStats,
    recent_work: f64,
    recent_worth: f64,
    /// Work, each part divided by the stage's share at the time. The stage with the least goes next.
    turn: f64,
    /// While new edges keep coming, and once they stall.
    base_shares: [f64; 2],
    share: f64,
    adapts: bool,
}

#[derive(Debug)]
pub struct Budget {
    accounts: Vec<Account>,
    work: u64,
    runs: u64,
    faded_at: u64,
    /// The work at the last new edge.
    edge_at: u64,
    /// A stage that goes out of turn keeps to a bound of its own, and owes the others nothing for it.
    pub urgent: Option<StageId>,
    /// The turn of the stage that was chosen last.
    turn: f64,
}

/// A stage's share of the work.
#[derive(Clone, Copy)]
pub enum Weight {
    /// For one that is not there to find anything.
    Fixed(f64),
    /// Its share when all yield alike.
    ByYield(f64),
    /// The same, without and with chosen targets. Steering pays where the user has chosen them: the sanitizers'
    /// own lie behind nearly every branch.
    Steering(f64, f64),
    /// The same while new edges keep coming, and once they stall or targets are chosen. Before that, plain havoc
    /// found more bugs for its time than pushing on margins did, on libtiff, zstd and the demangler.
    Pushing(f64, f64),
}

impl Budget {
    pub fn new(is_directed: bool) -> Self {
        let account = |&stage: &StageId| {
            let (base_shares, adapts) = match stage.weight() {
                Weight::Fixed(share) => ([share; 2], false),
                Weight::ByYield(share) => ([share; 2], true),
                Weight::Steering(usual, directed) => ([if is_directed { directed } else { usual }; 2], true),
                Weight::Pushing(early, late) => ([if is_directed { late } else { early }, late], true),
            };
            let stats = StageStats { stage, runs: 0, work: 0, finds: 0, edges: 0 };
            Account {
                stats,
                recent_work: 0.0,
                recent_worth: 0.0,
                turn: 0.0,
                base_shares,
                share: base_shares[0],
                adapts,
            }
        };
        Self {
            accounts: StageId::ALL.iter().map(account).collect(),
            work: 0,
            runs: 0,
            faded_at: 0,
            edge_at: 0,
            urgent: None,
            turn: 0.0,
        }
    }

    /// All work so far: the engine's clock.
    pub fn now(&self) -> u64 {
        self.work
    }

    pub fn runs(&self) -> u64 {
        self.runs
    }

    /// Whether no new edge has turned up for a while, by the measure of the campaign's age.
    pub fn is_stalled(&self) -> bool {
        self.work - self.edge_at > self.edge_at / 8 + 4 * cost::BATCH
    }

    pub fn work_of(&self, stage: StageId) -> u64 {
        self.accounts[stage as usize].stats.work
    }

    pub fn share_of(&self, stage: StageId) -> f64 {
        self.accounts[stage as usize].share
    }

    pub fn charge(&mut self, stage: StageId, runs: usize, work: u64) {
        let account = &mut self.accounts[stage as usize];
        account.stats.runs += runs as u64;
        account.stats.work += work;
        account.recent_work += work as f64;
        account.turn += if self.urgent == Some(stage) { 0.0 } else { work as f64 / account.share };
        self.runs += runs as u64;
        self.work += work;
    }

    pub fn reward(&mut self, stage: StageId, new_edges: usize) {
        self.edge_at = if new_edges > 0 { self.work } else { self.edge_at };
        let account = &mut self.accounts[stage as usize];
        account.stats.finds += 1;
        account.stats.edges += new_edges as u64;
        // How many edges lie behind one discovery is mostly luck.
        account.recent_worth += if new_edges > 0 { 1.0 } else { COUNT_FIND_WORTH };
    }

    /// A margin that shrinks is worth a new hit count, and one that goes below zero a new edge.
    pub fn reward_progress(&mut self, stage: StageId, has_failed: bool) {
        self.accounts[stage as usize].recent_worth += if has_failed { 1.0 } else { COUNT_FIND_WORTH };
    }

    /// Of the stages that have something to do, the one that is furthest behind its share.
    pub fn choose(&mut self, ready: impl IntoIterator<Item = StageId>) -> StageId {
        self.share_out();
        let turn = |stage: &StageId| self.accounts[*stage as usize].turn;
        let chosen = ready.into_iter().min_by(|a, b| turn(a).total_cmp(&turn(b))).unwrap_or(StageId::Havoc);
        self.turn = self.turn.max(turn(&chosen));
        // A stage with nothing to do saves up no turns.
        self.accounts.iter_mut().for_each(|account| account.turn = account.turn.max(self.turn));
        chosen
    }

    /// Scales each stage's share by its recent yield over the average, within bounds that keep it measured.
    fn share_out(&mut self) {
        let memory = (self.work as f64 * MEMORY).max(200.0 * cost::BATCH as f64);
        let fade = memory / (memory + (self.work - self.faded_at) as f64);
        self.faded_at = self.work;
        let is_stalled = self.is_stalled();
        let (mut work, mut worth) = (1.0, 1.0);
        for account in self.accounts.iter_mut().filter(|account| account.adapts) {
            account.recent_work *= fade;
            account.recent_worth *= fade;
            work += account.recent_work;
            worth += account.recent_worth;
        }
        for account in self.accounts.iter_mut().filter(|account| account.adapts) {
            // Two finds are granted to every stage, so that a few lucky ones move little.
            let lead = (account.recent_worth + 2.0) / (account.recent_work * worth / work + 2.0);
            account.share = account.base_shares[usize::from(is_stalled)] * (lead * lead).clamp(0.15, 4.0);
        }
    }

    pub fn stats(&self) -> Vec<StageStats> {
        self.accounts.iter().map(|account| account.stats).collect()
    }
}
