//! A short search for a bug whose stored inputs no longer show it, in case a fix only turns those away.
//!
//! It starts from those inputs, aims at the faulty line, and is bounded by counted work, so it repeats.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use asiago_engine::{Engine, Options, Part, Runner};
use asiago_exec::Want;
use asiago_program::{Aim, Chooser, Place, Program};
use asiago_store::{Bug, Case, Kind};
use asiago_triage::shares_function;
use asiago_variant::Variant;

use super::judge::{Judge, Shown};
use crate::event::{Event, Events};
use crate::setup::{Launcher, SideRunner, Tainter};

/// It ends after a few tenths of a second of work or after so many runs, whichever comes first.
const WORK: u64 = 100_000_000;
const RUNS: u64 = 50_000;
/// A slow program gets more work, up to a bound, until it has made this many runs.
const LEAST_RUNS: u64 = 4_000;
const MOST_WORK: u64 = 20 * WORK;
/// For a program whose time goes where no work is counted, such as into sleeping.
const MOST_TIME: Duration = Duration::from_secs(15);
/// Unless a hang is sought, a mutant may take so many times as long as the stored input, and this much more.
const SLOWDOWN: u32 = 20;
const LEAST_TIMEOUT: Duration = Duration::from_millis(100);
/// Each takes several processes, or a whole time-out.
const MOST_CONFIRMED: usize = 24;
const MOST_CONFIRMED_HANGS: usize = 3;

pub(super) struct FixSearch<'a> {
    launcher: &'a Launcher<'a>,
    model: Arc<Program>,
    has_taint: bool,
}

impl<'a> FixSearch<'a> {
    pub fn new(launcher: &'a Launcher<'a>, events: &mut Events) -> Result<Self> {
        let mut derive = |variants: &[Variant]| {
            launcher
                .program
                .prepare(variants, &launcher.sanitizers.0, &mut |progress| events(Event::Deriving(progress)))
        };
        let with_taint = derive(&[Variant::Trace, Variant::Taint]);
        let has_taint = with_taint.is_ok();
        let (_, model) = with_taint.or_else(|_| derive(&[Variant::Trace]))?;
        Ok(Self { launcher, model: Arc::new(model), has_taint })
    }

    /// The first confirmed bug that `is_wanted` takes.
    pub fn run(
        &self,
        judge: &mut Judge,
        bug: &Bug,
        cases: &[Case],
        is_wanted: impl Fn(&Bug) -> bool,
    ) -> Result<Option<Shown>> {
        let launcher = self.launcher;
        let side = launcher.side_configs().into_iter().find(|(one, _)| *one == bug.sanitizer);
        let mut config = side.map_or_else(|| launcher.steady_config(), |(_, config)| config);
        let started = Instant::now();
        if !bug.kind.is_limit() {
            judge.run(bug.sanitizer, &cases[0], None)?;
            config.timeout = config.timeout.min(LEAST_TIMEOUT + SLOWDOWN * started.elapsed());
        }
        let sequences: Vec<_> = cases.iter().filter(|case| !case.earlier.is_empty()).collect();
        let mut runner = SideRunner::new(launcher, config, !sequences.is_empty(), judge.start_up());
        runner.tainter = (self.has_taint && sequences.is_empty()).then(|| Tainter::new(launcher));
        runner.checked.get()?;

        let without = Vec::from_iter(runner.tainter.is_none().then_some(Part::Taint));
        let options = Options { aim: self.aim(judge, bug)?, without, ..Options::default() };
        let mut engine = Engine::new(Arc::clone(&self.model), options);
        engine.load(&mut runner, cases.iter().flat_map(Case::inputs).map(<[u8]>::to_vec).collect())?;

        let (mut sites, mut confirmed, mut replayed) = (HashSet::new(), 0, 0);
        let most = if bug.kind == Kind::Timeout { MOST_CONFIRMED_HANGS } else { MOST_CONFIRMED };
        for step in 0_usize.. {
            for sighted in std::mem::take(&mut runner.sighted) {
                if !sites.insert(sighted.suspect.site) || confirmed == most {
                    runner.checked.get()?.mute(sighted.suspect.site);
                } else if may_be(bug, &judge.presume(&sighted)?) {
                    confirmed += 1;
                    let shown =
                        judge.confirm(&sighted, true)?.into_iter().flat_map(|judgement| judgement.shown);
                    if let Some(shown) = shown.into_iter().find(|shown| is_wanted(&shown.report.bug)) {
                        return Ok(Some(shown));
                    }
                }
            }
            let work = engine.work() + runner.overhead() + replayed;
            // A run under TSan takes milliseconds.
            let least_runs = if bug.kind == Kind::DataRace { 0 } else { LEAST_RUNS };
            let is_enough = runner.runs >= if work >= WORK { least_runs } else { RUNS };
            if is_enough || work >= MOST_WORK || started.elapsed() >= MOST_TIME {
                break;
            }
            // Now and then the mutants meet the very state that the bug needed.
            if let Some(case) = sequences.get(step % (4 * sequences.len()).max(1)) {
                runner.checked.get()?.restart();
                runner.set_work_limit(None);
                let runs = runner.run(&case.earlier.iter().collect(), Want::Digest)?.runs;
                replayed += runs.iter().map(|run| run.work).sum::<u64>();
            }
            engine.step(&mut runner)?;
            runner.novel.clear();
        }
        Ok(None)
    }

    /// At the line if its code is still there, or else at the innermost function that is.
    fn aim(&self, judge: &mut Judge, bug: &Bug) -> Result<Aim> {
        let line = judge.triage()?.relocate(bug).map(|(file, line)| Place::Line { file, line });
        let functions = bug.frames.iter().map(|frame| Place::Function(frame.function.clone()));
        let mut chooser = Chooser::new(&self.model, &|_| None);
        line.into_iter().chain(functions).find(|place| chooser.add_place(place).is_ok());
        Ok(chooser.finish().0)
    }
}

/// Our runtime may name a bad access otherwise than the stock sanitizer does.
fn may_be(bug: &Bug, presumed: &Bug) -> bool {
    let is_fatal = |bug: &Bug| !bug.is_survivable() && !bug.kind.is_limit();
    let is_akin = bug.kind == presumed.kind
        || (is_fatal(bug) && is_fatal(presumed))
        || (bug.kind.is_slow() && presumed.kind.is_slow());
    is_akin && (presumed.frames.is_empty() || bug.kind == Kind::Leak || shares_function(bug, presumed))
}
