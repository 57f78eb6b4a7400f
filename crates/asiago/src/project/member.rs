//! The process of one program in a project. It has the project's command line and a [`Job`], and exchanges lines of
//! JSON with the project's process.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{process, thread};

use anyhow::Result;
use asiago_campaign::{Ending, Event, NotAimed, Turn, TurnNews, Turns, open_program};
use asiago_store::{Finding, State, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::companions::Companions;
use super::folder::ProjectFolder;
use crate::cli::{FuzzArgs, ReplayArgs};
use crate::commands::{run_campaign, run_replay, why_unjudged};
use crate::terminal::{Exit, write_out};

/// What differs from the project's command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub name: String,
    pub program: PathBuf,
    pub jobs: usize,
    pub seed: u64,
    /// Seeds, or what is to be replayed.
    pub inputs: Vec<PathBuf>,
    pub patches: Vec<PathBuf>,
}

impl Job {
    pub fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_str(text).map_err(|error| error.to_string())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Turn(Turn),
    End(Ending),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Deriving {
        done: usize,
        total: usize,
    },
    Note(String),
    Started {
        status: Box<Status>,
        seeds: usize,
    },
    Status(Box<Status>),
    /// `was` is given for one that was checked again in a new build.
    Finding {
        finding: Box<Finding>,
        was: Option<State>,
    },
    Turns(TurnNews),
    /// This and the three below are last words.
    Ended {
        unjudged: Option<String>,
    },
    Replayed {
        replay: Value,
        failing: Vec<bool>,
    },
    NotAimed(NotAimed),
    Failed(String),
}

/// A program's part of what the user named: `PATH/NAME` if there is one, or else all of it.
pub fn own_inputs(paths: &[PathBuf], name: &str, names: &[&str]) -> Vec<PathBuf> {
    let own = |path: &PathBuf| {
        let has_part = |name: &str| path.join(name).is_dir();
        match ProjectFolder::is_one(path) || names.iter().any(|name| has_part(name)) {
            true => has_part(name).then(|| path.join(name)),
            false => Some(path.clone()),
        }
    };
    paths.iter().filter_map(own).collect()
}

pub fn fuzz(mut args: FuzzArgs, job: Job) -> Exit {
    let campaign = || {
        let companions = read_companions(&job.program)?;
        companions.apply(&mut args.run)?;
        (args.program, args.out) = (vec![job.program], args.out.join(&job.name));
        (args.jobs, args.seed, args.chosen.diff) = (job.jobs, Some(job.seed), job.patches);
        (args.time, args.runs, args.stop_on_finding) = (None, None, false);
        args.seeds = [job.inputs, companions.seeds].concat();
        args.dict.extend(companions.dictionary);
        args.max_len = args.max_len.or(companions.max_len);

        let turns = Arc::new(Turns::new(|news| send(&Message::Turns(news))));
        let mut unheard = Some(Arc::clone(&turns));
        run_campaign(args, Some(turns), &mut |event| {
            // Not earlier, since the environment can only be set while there is one thread.
            if let Some(turns) = unheard.take_if(|_| matches!(event, Event::Started { .. })) {
                thread::spawn(move || obey(&turns));
            }
            forward(event);
        })
    };
    conclude(campaign().map(|summary| Message::Ended { unjudged: why_unjudged(&summary) }))
}

pub fn replay(mut args: ReplayArgs, job: Job) -> Exit {
    let replay = || {
        read_companions(&job.program)?.apply(&mut args.run)?;
        let program = open_program(&[job.program], &mut forward)?;
        args.inputs = job.inputs;
        let replay = run_replay(&program, args, &mut forward)?;
        let failing = replay.results.iter().map(|result| result.fails).collect();
        Ok(Message::Replayed { replay: serde_json::to_value(replay)?, failing })
    };
    conclude(replay())
}

fn read_companions(program: &Path) -> Result<Companions> {
    let companions = Companions::read(program)?;
    companions.notes.iter().for_each(|note| forward(Event::Note(note)));
    Ok(companions)
}

fn conclude(result: Result<Message>) -> Exit {
    send(&result.unwrap_or_else(|error| match error.downcast_ref::<NotAimed>() {
        Some(why) => Message::NotAimed(why.clone()),
        None => Message::Failed(format!("{error:#}")),
    }));
    Exit::Success
}

fn obey(turns: &Turns) {
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        match serde_json::from_str(&line) {
            Ok(Order::Turn(turn)) => turns.grant(turn),
            Ok(Order::End(why)) => turns.end(why),
            Err(_) => break,
        }
    }
    // The project's process was killed. The folder bears that, and a resume must not find it locked.
    process::exit(Exit::Failure as i32);
}

fn forward(event: Event) {
    let finding = |finding: &Finding, was| Message::Finding { finding: Box::new(finding.clone()), was };
    send(&match event {
        Event::Compiling => return,
        Event::Deriving(progress) => Message::Deriving { done: progress.done, total: progress.total },
        Event::Note(text) => Message::Note(text.into()),
        Event::Started { status, seeds } => Message::Started { status: Box::new(status.clone()), seeds },
        Event::Loaded(status) | Event::Status(status) | Event::Stopped(status) => {
            Message::Status(Box::new(status.clone()))
        }
        Event::Finding(new) => finding(new, None),
        Event::Rechecked { finding: old, was } => finding(old, Some(was)),
    });
}

/// What is lost here is on disk, and the project's process takes a member that ends in silence for failed.
fn send(message: &Message) {
    let _ = serde_json::to_string(message).map(|line| write_out(&line));
}
