//! Lazy sanitizing: a cheaper variant runs every input first, and the checked one only those that matter.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use asiago_exec::{Batch, Config, Executor, Outcome, Status};
use asiago_program::{Program, Sanitizer, checks_run};
use asiago_variant::{Checks, Variant};

use super::picker::Picker;
use crate::settings::Sanitize;
use crate::setup::Launcher;
use crate::stats::Checking;

/// How a campaign starts out.
pub(super) fn first_checks(launcher: &Launcher, sanitize: Sanitize) -> Checking {
    let (lazy, always): (Vec<_>, _) = launcher.sanitizers.0.iter().partition(|&&sanitizer| match sanitize {
        Sanitize::Auto => launcher.sanitizers.is_lazy_by_default(sanitizer),
        _ => sanitize == Sanitize::Lazy,
    });
    let why = match sanitize {
        Sanitize::Auto if lazy.is_empty() => "they share one run",
        Sanitize::Auto => "each lazy one takes a run of its own",
        _ => "asked for",
    };
    Checking { always, lazy, why: why.into() }
}

/// Whether the variant without checks runs every input first.
pub(crate) fn starts_lazy(launcher: &Launcher, sanitize: Sanitize) -> bool {
    sanitize == Sanitize::Lazy && !launcher.sanitizers.0.is_empty()
}

/// The first so many suspects at a site are passed on to the checked variant, and ever fewer after that.
const EAGER_SUSPECTS: u64 = 16;

/// Tells which runs of an unchecked variant show that the checked one must run the input too.
#[derive(Default)]
pub(super) struct Escalation {
    suspects: HashMap<u64, u64>,
}

impl Escalation {
    /// Adds those with new coverage or a suspect to `picks`, and puts them in order.
    pub fn complete(&mut self, outcome: &Outcome, mut picks: Vec<usize>) -> Vec<usize> {
        picks.extend(outcome.coverage.iter().map(|coverage| coverage.index));
        for suspect in &outcome.suspects {
            let count = self.suspects.entry(suspect.site).or_default();
            *count += 1;
            picks.extend((*count <= EAGER_SUSPECTS || count.is_power_of_two()).then_some(suspect.index));
        }
        picks.retain(|&index| index < outcome.runs.len());
        picks.sort_unstable();
        picks.dedup();
        picks
    }
}

/// The cheaper variant.
pub(super) struct FirstPass {
    pub executor: Executor,
    picker: Picker,
    escalation: Escalation,
}

impl FirstPass {
    pub fn new(executor: Executor) -> Self {
        Self { executor, picker: Picker::new(), escalation: Escalation::default() }
    }

    pub fn pick(&mut self, batch: &Batch, outcome: &Outcome) -> Vec<usize> {
        self.escalation.complete(outcome, self.picker.pick(batch, outcome))
    }

    /// Learns from the checked runs of the picks.
    pub fn learn(&mut self, batch: &Batch, own: &Outcome, picks: &[usize], checked: &Outcome) {
        checked
            .suspects
            .iter()
            .filter_map(|suspect| picks.get(suspect.index))
            .for_each(|&index| self.picker.note_suspect(index));
        // Coverage comes only from clean runs, so the path's may still be owed to the corpus.
        for (&index, _) in picks.iter().zip(&checked.runs).filter(|(_, run)| run.status == Status::Fault) {
            self.picker.forget(own.runs[index].path, batch.get(index));
        }
    }
}

/// How much work `auto` watches before it decides.
const WATCHED_WORK: u64 = 500_000_000;

/// What a line's undefined-behaviour checks are taken to cost in work. It is an estimate, not a measurement.
const WORK_PER_CHECK: f64 = 0.25;

/// Lazy checks miss some overflows on old paths, so they must make the search this many times as fast.
const LEAST_GAIN: f64 = 1.5;

/// Counts what the undefined-behaviour checks cost, and how many inputs they would check if lazy.
pub(super) struct CostEstimate {
    model: Arc<Program>,
    /// For a first pass with the address sanitizer alone.
    config: Config,
    picker: Picker,
    work: u64,
    picked_work: u64,
    /// Hits of each counter and work, both over the runs with new coverage.
    profile: Vec<u64>,
    profile_work: u64,
}

impl CostEstimate {
    /// `None` if there is nothing to decide.
    pub fn new(launcher: &Launcher, model: &Arc<Program>) -> Option<Self> {
        let has = |sanitizer| launcher.sanitizers.has(sanitizer);
        let variant = Variant::Checked {
            address: has(Sanitizer::Address),
            undefined: false,
            checks: Checks::MinShadow,
        };
        // With `--guide-by`, the model may lack the checks to count.
        let can_count = model.targets.iter().any(|target| target.sanitizer == Sanitizer::Undefined);
        (has(Sanitizer::Undefined) && can_count && launcher.settings.metadata.is_none()).then(|| Self {
            model: model.clone(),
            config: Config { detect_leaks: has(Sanitizer::Leak), ..launcher.config(variant) },
            picker: Picker::new(),
            work: 0,
            picked_work: 0,
            profile: vec![0; model.edges as usize],
            profile_work: 0,
        })
    }

    /// Returns whether it has seen enough.
    pub fn watch(&mut self, batch: &Batch, outcome: &Outcome) -> bool {
        self.work += outcome.runs.iter().map(|run| run.work).sum::<u64>();
        self.picked_work +=
            self.picker.pick(batch, outcome).iter().map(|&index| outcome.runs[index].work).sum::<u64>();
        for coverage in &outcome.coverage {
            // The hits include those before a checkpoint, which the work does not.
            let hits = coverage.hits.iter().map(|&(_, count)| u64::from(count)).sum();
            self.profile_work += outcome.runs[coverage.index].work.max(hits);
            for &(edge, count) in &coverage.hits {
                self.profile.get_mut(edge as usize).into_iter().for_each(|hits| *hits += u64::from(count));
            }
        }
        self.work >= WATCHED_WORK
    }

    /// A first pass if lazy checks pay, and the reason either way.
    pub fn decide(self, warm_up: &Batch) -> Result<(Option<FirstPass>, String)> {
        let checks = checks_run(&self.model, &self.profile, Sanitizer::Undefined);
        let overhead = WORK_PER_CHECK * checks as f64 / self.profile_work.max(1) as f64;
        let picked = self.picked_work as f64 / self.work as f64;
        let why = format!(
            "by count, the undefined sanitizer adds {:.0}% to a run, and lazy checks repeat {:.0}% of the work",
            100.0 * overhead,
            100.0 * picked
        );
        let pays = (1.0 + overhead) / (1.0 + picked * (1.0 + overhead)) >= LEAST_GAIN;
        let mut first_pass = pays.then(|| Executor::start(self.config).map(FirstPass::new)).transpose()?;
        first_pass.as_mut().map(|first_pass| first_pass.executor.consider_warm_up(warm_up)).transpose()?;
        Ok((first_pass, why))
    }
}
