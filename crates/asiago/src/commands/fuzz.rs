//! `asiago fuzz`.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use asiago_campaign::{
    Ending, Event, Events, FuzzSettings, NotAimed, Recording, Summary, Turns, open_program,
};
use asiago_store::{Status, Store};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::Exit;
use crate::cli::FuzzArgs;
use crate::project;
use crate::reuse::{Purpose, prepare};
use crate::screen::{Screen, next_step};
use crate::terminal::tell;
use crate::units::{clock, count, number};

pub fn fuzz(mut args: FuzzArgs) -> Result<Exit> {
    if let Some(job) = args.member.take() {
        return Ok(project::member::fuzz(args, job));
    } else if project::is_project(&args.program, &args.out) {
        return project::fuzz(args);
    }
    let (out, mut screen) = (args.out.clone(), Screen::default());
    let summary = match run_campaign(args, None, &mut |event| screen.show(event)) {
        Err(error) if matches!(error.downcast_ref(), Some(NotAimed::Untouched)) => {
            // The next step in CI reads the folder.
            Store::open(&out)?;
            screen.show(Event::Note("the patch changes no code of the program, so there is nothing to fuzz"));
            return Ok(Exit::Success);
        }
        summary => summary?,
    };
    summarize(&summary, &out);
    if let (Some(why), 0) = (why_unjudged(&summary), summary.status.findings_failing) {
        bail!(why);
    }
    Ok(Exit::of(summary.status.findings_failing > 0, false))
}

pub fn run_campaign(args: FuzzArgs, turns: Option<Arc<Turns>>, events: &mut Events) -> Result<Summary> {
    let (policy, fleet) = (args.policy.read()?, args.fleet.read()?);
    let program = open_program(&args.program, events)?;
    let out = std::slice::from_ref(&args.out);
    let mut prepared = prepare(&program, args.run, out, Purpose::Resume, events)?;
    prepared.take_extension(&args.seeds, events)?;
    let settings = FuzzSettings {
        run: prepared.run.clone(),
        program_files: args.program.clone(),
        policy,
        seeds: args.seeds,
        out: args.out,
        jobs: args.jobs,
        fleet,
        time: args.time,
        runs: args.runs,
        stop_on_finding: args.stop_on_finding,
        interrupt: Arc::default(),
        seed: args.seed.unwrap_or_else(random_seed),
        dictionaries: args.dict,
        max_len: args.max_len.map(usize::try_from).transpose()?,
        guide_by: args.guide_by,
        chosen: args.chosen.into(),
        without: args.without.into_iter().map(Into::into).collect(),
        sanitize: args.sanitize.into(),
        cross_check: !args.no_net,
        recording: args.record.map(|folder| Recording { folder, count: args.record_count }),
        afl_sync: args.afl_sync,
        explains: true,
        turns,
    };
    let mut recorded = Ok(());
    let summary = asiago_campaign::fuzz_with_plugins(&program, &settings, &mut |event| {
        if let Event::Started { .. } = event {
            // Only now is the folder ours, and the command known to be sound.
            let record = prepared.record(&program, settings.guide_by.as_ref());
            recorded = record.and_then(|record| record.save(&settings.out));
            settings.interrupt.fetch_or(recorded.is_err(), Ordering::Relaxed);
            // Until now there was nothing to save, and a signal could simply end the process.
            catch_signals(&settings.interrupt);
        }
        events(event);
    })?;
    recorded?;
    Ok(summary)
}

/// Short, since it is printed for people to type.
pub fn random_seed() -> u64 {
    RandomState::new().hash_one(()) % 1_000_000_000
}

pub fn why_unjudged(summary: &Summary) -> Option<String> {
    let first = summary.unjudged.first()?;
    Some(format!(
        "finding {} could be neither confirmed nor refuted, since {}; mend that and resume",
        first.bug.id,
        first.unjudged.as_deref().unwrap_or_default()
    ))
}

/// A second Ctrl-C does not wait. A second SIGTERM does, since `timeout` always sends two.
pub fn catch_signals(interrupt: &Arc<AtomicBool>) {
    let caught = flag::register_conditional_default(SIGINT, Arc::clone(interrupt))
        .and_then(|_| flag::register(SIGINT, Arc::clone(interrupt)))
        .and_then(|_| flag::register(SIGTERM, Arc::clone(interrupt)));
    caught.expect("these signals can be caught");
}

pub fn tell_ending(ending: Ending, status: &Status) {
    let why = match ending {
        Ending::Time => "at the time limit",
        Ending::Runs => "at the limit on runs",
        Ending::Finding => "at a finding",
        Ending::Interrupt => "on request",
    };
    tell(&format!(
        "stopped {why}, after {} and {} runs in all",
        clock(status.elapsed_s),
        number(status.execs)
    ));
}

fn summarize(Summary { ending, status, .. }: &Summary, out: &Path) {
    tell_ending(*ending, status);
    tell(&format!(
        "{} in the corpus, {} of {} edges, {} of {} {}s",
        count(status.corpus, "input"),
        number(status.edges_covered as u64),
        number(status.edges_total as u64),
        number(status.targets_reached as u64),
        number(status.targets_total as u64),
        crate::live::counted(status),
    ));
    tell(&next_step(status, out));
}
