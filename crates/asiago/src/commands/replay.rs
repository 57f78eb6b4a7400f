//! `asiago replay`.

use anyhow::Result;
use asiago_campaign::{Event, Events, Replay, ReplaySettings, open_program, with_plugins};
use asiago_store::{Kind, State};
use asiago_variant::Captured;

use super::Exit;
use crate::cli::ReplayArgs;
use crate::finding::headline;
use crate::project;
use crate::reuse::{Purpose, prepare};
use crate::screen::Screen;
use crate::terminal::{out, out_json, tell};
use crate::units::count;

pub fn replay(mut args: ReplayArgs) -> Result<Exit> {
    if let Some(job) = args.member.take() {
        return Ok(project::member::replay(args, job));
    } else if project::is_project_replay(&args) {
        return project::replay(args);
    }
    let json = args.json;
    let replay = {
        let mut screen = Screen::default();
        let mut events = |event: Event| screen.show(event);
        run_replay(&open_program(std::slice::from_ref(&args.program), &mut events)?, args, &mut events)?
    };
    let failed = replay.results.iter().filter(|result| result.fails).count();
    let tolerated = replay.results.iter().filter(|result| result.kind.is_some()).count() - failed;

    if json {
        out_json(&replay)?;
    } else {
        for result in &replay.results {
            match (&result.kind, &result.path_hash) {
                (kind, Some(hash)) => {
                    out(&format!("{}: {} {hash}", result.input, kind.as_ref().map_or("clean", Kind::word)))?
                }
                (Some(kind), None) if result.fails => out(&format!("{}: {kind}", result.input))?,
                (_, None) => {}
            }
        }
        for finding in &replay.findings {
            let state = replayed_state(finding.state, finding.unjudged.is_some(), finding.fails);
            out(&format!("{state}: {}", headline(&finding.id, &finding.kind, finding.frame.as_ref())))?;
            finding.unjudged.iter().try_for_each(|why| out(&format!("    {why}")))?;
        }
        if tolerated > 0 {
            tell(&format!(
                "note: what {} showed is tolerated; --fail-on and --accept say what fails",
                count(tolerated, "input")
            ));
        }
        tell(&format!(
            "{failed} of {} failed; {} in {:.3}s of CPU; metadata {}; reset {}",
            count(replay.results.len(), "input"),
            count(replay.execs as usize, "run"),
            replay.cpu_s,
            replay.metadata,
            replay.reset,
        ));
    }
    Ok(if failed > 0 || replay.findings.iter().any(|finding| finding.fails) {
        Exit::Findings
    } else {
        Exit::Success
    })
}

pub fn run_replay(program: &Captured, args: ReplayArgs, events: &mut Events) -> Result<Replay> {
    let policy = args.policy.read()?;
    let prepared = prepare(program, args.run, &args.inputs, Purpose::Judge, events)?;
    let settings = ReplaySettings {
        run: prepared.run.clone(),
        inputs: args.inputs,
        repeat: args.repeat,
        path_hashes: args.path_hashes,
        policy,
    };
    with_plugins(program, events, |program, events| asiago_campaign::replay(program, &settings, events))
}

pub fn replayed_state(state: State, is_unjudged: bool, fails: bool) -> &'static str {
    match state {
        State::Open if is_unjudged => "could not be judged",
        State::Fixed => "fixed",
        State::Open if fails => "still open",
        State::Open => "still open, tolerated",
    }
}
