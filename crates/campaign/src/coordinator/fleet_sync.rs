//! The thread that keeps a campaign in touch with its fleet. The search never waits for it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_engine::Share;
use asiago_exec::Call;
use asiago_fleet::{Arrival, BEAT, BugRow, Figures, Link, Member, Refusal};
use asiago_store::{Finding, Folder, State, sha1};
use asiago_variant::Captured;

use crate::settings::Fleet;
use crate::shared::{News, Plan, Post, Shared, TICK, lock};

/// No more is fetched while so many inputs wait for the workers.
const MOST_WAITING: usize = 128;
/// The graph takes at most so many edges for each block from the fleet.
const CALLS_PER_BLOCK: usize = 8;
const NAMES_PER_OFFER: usize = 256;
const LONGEST_RETRY: Duration = Duration::from_secs(8);

fn member(fleet: &Fleet, program: &Captured) -> Member {
    Member::new(fleet.name.as_deref().unwrap_or(program.name()), &program.id().to_string())
}

/// Fails if the server turns us away. One that cannot be reached may yet come up.
pub(crate) fn check_fleet(fleet: &Fleet, program: &Captured) -> Result<()> {
    match Link::open(&fleet.server, &mut member(fleet, program)) {
        Err(error) if error.is::<Refusal>() => Err(error),
        _ => Ok(()),
    }
}

/// An indirect call: the calling block, and the callee's.
type Edge = (u32, u32);

struct FleetSync<'a> {
    shared: &'a Shared,
    folder: &'a Folder,
    news: &'a Receiver<News>,
    /// Set when the coordinator has nothing more to publish.
    is_closed: &'a AtomicBool,
    blocks: usize,
    /// The campaign's runs and time before this call.
    earlier: (u64, f64),
    calls: HashSet<Edge>,
    /// What the server has been told of each finding.
    told: HashMap<String, Option<BugRow>>,
    next_worker: usize,
}

pub fn run(
    fleet: &Fleet,
    plan: &Plan,
    shared: &Shared,
    folder: &Folder,
    news: &Receiver<News>,
    is_closed: &AtomicBool,
) {
    shared.control.started.wait();
    let status = lock(&shared.status).clone();
    let mut sync = FleetSync {
        shared,
        folder,
        news,
        is_closed,
        blocks: plan.model.blocks.len(),
        earlier: (status.execs, status.elapsed_s),
        calls: HashSet::new(),
        told: HashMap::new(),
        next_worker: 0,
    };
    let (server, mut member) = (&fleet.server, member(fleet, plan.launcher.program));
    let (mut wait, mut is_cut_off) = (TICK, false);
    loop {
        let began = Instant::now();
        let served = Link::open(server, &mut member).and_then(|link| {
            let again = if std::mem::take(&mut is_cut_off) { " again" } else { "" };
            shared.note(format!("in touch with the fleet at {server}{again}"));
            sync.serve(link)
        });
        let Err(error) = served else { return };
        if !std::mem::replace(&mut is_cut_off, true) {
            shared.note(format!("working alone until the fleet is back: {error:#}"));
        }
        *lock(&shared.lease) = Share::default();
        wait = if began.elapsed() > 2 * LONGEST_RETRY { TICK } else { LONGEST_RETRY.min(wait * 2) };
        let due = Instant::now() + wait;
        while Instant::now() < due && !sync.is_closed() {
            // The inputs are on disk, from where the next link takes them.
            sync.take_news();
            thread::sleep(TICK);
        }
        if sync.is_closed() {
            return;
        }
    }
}

impl FleetSync<'_> {
    fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    fn serve(&mut self, mut link: Link) -> Result<()> {
        // The server may have lost any part of what it was told. These are the names yet to offer.
        let (mut unoffered, mut is_new_link, mut beat_due) = (Vec::new(), true, Instant::now());
        loop {
            let is_closed = self.is_closed();
            if Instant::now() >= beat_due {
                beat_due = Instant::now() + BEAT;
                let lease = link.renew(self.figures())?;
                *lock(&self.shared.lease) = Share { seat: lease.seat, seats: lease.seats };
                if std::mem::take(&mut is_new_link) || lease.is_server_new {
                    self.take_news();
                    unoffered = self.folder.corpus_names()?;
                    link.offer_calls(&Vec::from_iter(self.calls.iter().copied()))?;
                    self.told.clear();
                }
            }
            self.tell_findings(&mut link)?;
            let (inputs, calls) = self.take_news();
            link.offer_calls(&calls)?;
            for inputs in inputs.chunks(NAMES_PER_OFFER) {
                let names: Vec<_> = inputs.iter().map(|input| sha1(input)).collect();
                link.offer_inputs(&names, |index| Some(inputs[index].to_vec()))?;
            }
            if !unoffered.is_empty() {
                let names = unoffered.split_off(unoffered.len().saturating_sub(NAMES_PER_OFFER));
                link.offer_inputs(&names, |index| self.folder.corpus_input(&names[index]))?;
            } else if is_closed {
                return link.leave(self.figures());
            } else if self.shared.control.ending().is_some()
                || self.shared.from_fleet.load(Ordering::Relaxed) > MOST_WAITING
            {
                thread::sleep(TICK);
            } else {
                link.receive()?.into_iter().for_each(|arrival| self.pass_on(arrival));
            }
        }
    }

    fn take_news(&mut self) -> (Vec<Arc<[u8]>>, Vec<Edge>) {
        let (mut inputs, mut calls) = (Vec::new(), Vec::new());
        for news in self.news.try_iter() {
            match news {
                News::Input(input) => inputs.push(input),
                News::Calls(new) => {
                    let pairs = new.iter().map(|call| (call.block, call.callee));
                    calls.extend(pairs.filter(|&pair| self.calls.insert(pair)));
                }
            }
        }
        (inputs, calls)
    }

    /// An input goes to one worker, which tells the others only if it covers something new.
    fn pass_on(&mut self, arrival: Arrival) {
        let post = match arrival {
            Arrival::Input(input) => Post::FleetInput(input),
            Arrival::Finding(input) => Post::FleetFinding(input),
            Arrival::Calls(mut pairs) => {
                pairs.retain(|&(block, callee)| {
                    (block.max(callee) as usize) < self.blocks
                        && self.calls.len() < CALLS_PER_BLOCK * self.blocks
                        && self.calls.insert((block, callee))
                });
                let calls = pairs.into_iter().map(|(block, callee)| Call { index: 0, block, callee });
                return self.shared.post_to_all(None, &Post::Calls(calls.collect()));
            }
        };
        self.shared.from_fleet.fetch_add(1, Ordering::Relaxed);
        self.next_worker = (self.next_worker + 1) % self.shared.workers();
        self.shared.post(self.next_worker, post);
    }

    fn tell_findings(&mut self, link: &mut Link) -> Result<()> {
        let findings = self.shared.registry().findings().to_vec();
        for finding in findings.iter().filter(|finding| finding.confirmed) {
            let (id, row) = (finding.bug.key(), (finding.state == State::Open).then(|| row(finding)));
            if self.told.get(id) == Some(&row) {
                continue;
            }
            match (&row, fs::read(&finding.input)) {
                (None, _) => link.retract_finding(id)?,
                (Some(row), Ok(input)) => link.offer_finding(row, &input)?,
                // A graver finding has just taken its place.
                (Some(_), Err(_)) => continue,
            }
            self.told.insert(id.into(), row);
        }
        Ok(())
    }

    fn figures(&self) -> Figures {
        let status = lock(&self.shared.status);
        Figures {
            workers: status.workers as u64,
            execs: status.execs - self.earlier.0,
            elapsed_s: status.elapsed_s - self.earlier.1,
            corpus: status.corpus as u64,
            edges_covered: status.edges_covered as u64,
            edges_total: status.edges_total as u64,
            targets_reached: status.targets_reached as u64,
            targets_total: status.targets_total as u64,
            indirect_edges: status.indirect_edges as u64,
            findings: (status.findings_confirmed - status.findings_fixed) as u64,
            reset: status.reset.clone(),
            metadata: status.metadata.clone(),
        }
    }
}

fn row(finding: &Finding) -> BugRow {
    BugRow {
        id: finding.bug.key().into(),
        kind: finding.bug.kind.to_string(),
        place: finding.bug.frames.first().map(ToString::to_string).unwrap_or_default(),
        also: finding.also.iter().map(|also| also.id.clone()).collect(),
    }
}
