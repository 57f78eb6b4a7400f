//! `asiago fuzz`.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use asiago_campaign::{Ending, Event, FuzzSettings, Recording, Summary, open_program};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::Exit;
use crate::cli::FuzzArgs;
use crate::reuse::{Purpose, prepare};
use crate::screen::{Screen, next_step};
use crate::terminal::tell;
use crate::units::{clock, count, number};

pub fn fuzz(args: FuzzArgs) -> Result<Exit> {
    let (policy, fleet) = (args.policy.read()?, args.fleet.read()?);
    let mut screen = Screen::default();
    let program = open_program(&args.program, &mut |event| screen.show(event))?;
    let out = std::slice::from_ref(&args.out);
    let mut prepared = prepare(&program, args.run, out, Purpose::Resume, &mut |event| screen.show(event))?;
    prepared.take_extension(&args.seeds, &mut |event| screen.show(event))?;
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
        // Short, since it is printed for people to type.
        seed: args.seed.unwrap_or_else(|| RandomState::new().hash_one(()) % 1_000_000_000),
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
        screen.show(event);
    })?;
    recorded?;
    summarize(&summary, &settings.out);
    if let ([first, ..], 0) = (&summary.unjudged[..], summary.status.findings_failing) {
        bail!(
            "finding {} could be neither confirmed nor refuted, since {}; mend that and resume",
            first.bug.id,
            first.unjudged.as_deref().unwrap_or_default()
        );
    }
    Ok(if summary.status.findings_failing > 0 { Exit::Findings } else { Exit::Success })
}

/// A second Ctrl-C does not wait. A second SIGTERM does, since `timeout` always sends two.
fn catch_signals(interrupt: &Arc<AtomicBool>) {
    let caught = flag::register_conditional_default(SIGINT, Arc::clone(interrupt))
        .and_then(|_| flag::register(SIGINT, Arc::clone(interrupt)))
        .and_then(|_| flag::register(SIGTERM, Arc::clone(interrupt)));
    caught.expect("these signals can be caught");
}

fn summarize(Summary { ending, status, .. }: &Summary, out: &Path) {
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
