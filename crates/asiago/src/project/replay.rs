//! `asiago replay` on a project.

use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::{Result, anyhow, ensure};
use asiago_campaign::Event;
use asiago_store::{Bug, Finding, Frame, Kind, State};
use asiago_variant::Progress;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::folder::ProjectFolder;
use super::member::{Job, Message, own_inputs};
use super::process::Process;
use super::{findings, programs};
use crate::cli::ReplayArgs;
use crate::commands::replayed_state;
use crate::finding::headline;
use crate::screen::Screen;
use crate::terminal::{self, Exit, out, out_json, tell};
use crate::units::count;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Replayed {
    results: Vec<Input>,
    findings: Vec<Verdict>,
    execs: u64,
    cpu_s: f64,
    /// The rest of what each program's replay says.
    programs: Vec<Value>,
    errors: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Input {
    #[serde(default)]
    program: String,
    input: String,
    sanitizer: Option<String>,
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    path_hash: Option<String>,
    #[serde(skip)]
    fails: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Verdict {
    id: String,
    kind: Kind,
    frame: Option<Frame>,
    state: State,
    fails: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unjudged: Option<String>,
    #[serde(default)]
    programs: Vec<String>,
}

pub fn is_project_replay(args: &ReplayArgs) -> bool {
    args.program.is_dir() || args.inputs.iter().any(|path| ProjectFolder::is_one(path))
}

pub fn replay(args: ReplayArgs) -> Result<Exit> {
    let policy = args.policy.read()?;
    // What stands before a project's folder is its programs; without one, only the first path is.
    let paths: Vec<PathBuf> = [args.program].into_iter().chain(args.inputs).collect();
    let project = paths.iter().skip(1).position(|path| ProjectFolder::is_one(path)).map(|index| index + 1);
    let (named, inputs) = paths.split_at(project.unwrap_or(1));
    let folder = project.map(|index| ProjectFolder::open(&paths[index])).transpose()?;
    let programs = programs::find(named, &ProjectFolder::names(&inputs[0]))?;
    let names: Vec<_> = programs.iter().map(|program| program.name.as_str()).collect();

    let mut all = Replayed::default();
    if let Some(folder) = &folder {
        all.errors = folder.check_absent(&programs, named, &policy)?;
    }
    for program in &programs {
        let (name, inputs) = (program.name.clone(), own_inputs(inputs, &program.name, &names));
        if inputs.is_empty() {
            tell(&format!("note: {name} has no inputs there, and is left out"));
            continue;
        }
        let job = Job { name, program: program.path.clone(), inputs, ..Job::default() };
        if let Err(error) = run(&job, &mut all) {
            all.errors.push(format!("{}: {error:#}", job.name));
        }
    }
    // A project that no patch has touched yet has nothing to replay, and nothing is wrong with that.
    let is_fresh = project.is_some() && ProjectFolder::names(&inputs[0]).is_empty();
    ensure!(
        is_fresh || !all.programs.is_empty() || !all.errors.is_empty(),
        "{} has inputs for none of these programs",
        inputs[0].display()
    );
    all.findings = merge(all.findings, folder.as_ref());

    let failed = all.results.iter().filter(|result| result.fails).count();
    if args.json {
        out_json(&all)?
    } else {
        print(&all, failed)?
    }
    all.errors.iter().for_each(|error| terminal::error(&anyhow!("{error}")));
    Ok(Exit::of(failed > 0 || all.findings.iter().any(|finding| finding.fails), !all.errors.is_empty()))
}

fn run(job: &Job, all: &mut Replayed) -> Result<()> {
    let (sender, posts) = mpsc::channel();
    let (process, mut screen, mut last) = (Process::start(job, 0, &sender)?, Screen::default(), None);
    for message in posts.iter().map_while(|(_, message)| message) {
        match message {
            Message::Deriving { done, total } => screen.show(Event::Deriving(Progress { done, total })),
            Message::Note(text) => screen.show(Event::Note(&format!("{}: {text}", job.name))),
            Message::Replayed { replay, failing } => last = Some(Ok((replay, failing))),
            Message::Failed(why) => last = Some(Err(why)),
            _ => {}
        }
    }
    let silence = process.reap();
    let (mut replay, failing) = last.unwrap_or(Err(silence)).map_err(|why| anyhow!(why))?;
    let Replayed { results, findings, execs, cpu_s, .. } = Replayed::deserialize(&replay)?;
    let name = || job.name.clone();
    all.results.extend(results.into_iter().zip(failing).map(|(it, fails)| Input {
        program: name(),
        fails,
        ..it
    }));
    all.findings.extend(findings.into_iter().map(|finding| Verdict { programs: vec![name()], ..finding }));
    (all.execs, all.cpu_s) = (all.execs + execs, all.cpu_s + cpu_s);
    if let Some(rest) = replay.as_object_mut() {
        rest.retain(|key, _| key != "results" && key != "findings");
        rest.insert("program".into(), name().into());
    }
    all.programs.push(replay);
    Ok(())
}

/// By the rule that `asiago findings` goes by, with the states of this build.
fn merge(verdicts: Vec<Verdict>, folder: Option<&ProjectFolder>) -> Vec<Verdict> {
    let as_finding = |(index, verdict): (usize, &Verdict)| {
        let stored = folder.and_then(|folder| folder.findings_of(&verdict.programs[0]).ok());
        let stored = stored.and_then(|(all, _)| all.into_iter().find(|stored| stored.bug.id == verdict.id));
        let finding = stored.unwrap_or_else(|| {
            let (id, kind, frames) =
                (verdict.id.clone(), verdict.kind.clone(), Vec::from_iter(verdict.frame.clone()));
            Finding { bug: Bug { id, kind, frames, ..Bug::default() }, ..Finding::default() }
        });
        let (state, programs) = (verdict.state, verdict.programs.clone());
        (index, Finding { state, programs, accepted: !verdict.fails, suppressed: false, ..finding })
    };
    let all: Vec<_> = verdicts.iter().enumerate().map(as_finding).collect();
    let merged = findings::merge(all.iter().map(|(_, finding)| finding.clone()).collect());
    let verdict = |finding: Finding| {
        let (index, _) = all.iter().find(|(_, one)| {
            (&one.bug.id, &one.input, one.state, one.accepted)
                == (&finding.bug.id, &finding.input, finding.state, finding.accepted)
        })?;
        Some(Verdict { programs: finding.programs, ..verdicts[*index].clone() })
    };
    merged.into_iter().filter_map(verdict).collect()
}

fn print(all: &Replayed, failed: usize) -> Result<()> {
    for Input { program, input, kind, path_hash, fails, .. } in &all.results {
        match (kind.as_deref(), path_hash) {
            (kind, Some(hash)) => out(&format!("{program}: {input}: {} {hash}", kind.unwrap_or("clean")))?,
            (Some(kind), None) if *fails => out(&format!("{program}: {input}: {kind}"))?,
            (_, None) => {}
        }
    }
    for finding in &all.findings {
        let state = replayed_state(finding.state, finding.unjudged.is_some(), finding.fails);
        let headline = headline(&finding.id, &finding.kind, finding.frame.as_ref());
        out(&format!("{state}: {headline} ({})", finding.programs.join(", ")))?;
        finding.unjudged.iter().try_for_each(|why| out(&format!("    {why}")))?;
    }
    let tolerated = all.results.iter().filter(|result| result.kind.is_some()).count() - failed;
    if tolerated > 0 {
        tell(&format!(
            "note: what {} showed is tolerated; --fail-on and --accept say what fails",
            count(tolerated, "input")
        ));
    }
    let (inputs, programs) = (count(all.results.len(), "input"), count(all.programs.len(), "program"));
    tell(&format!("{failed} of {inputs} failed, in {programs}"));
    Ok(())
}
