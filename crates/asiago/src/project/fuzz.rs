//! `asiago fuzz` on a project.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use asiago_campaign::{Ending, NotAimed, room_for_workers};
use asiago_report::lines_run;
use asiago_store::{Folder, sha1};
use tempfile::NamedTempFile;

use super::folder::ProjectFolder;
use super::member::{Job, own_inputs};
use super::programs::{self, Program};
use super::scheduler::Budget;
use super::session::{Outcome, Session};
use super::{findings, group, table};
use crate::cli::FuzzArgs;
use crate::commands::{catch_signals, random_seed, tell_ending};
use crate::screen::next_step;
use crate::terminal::{self, Exit, tell};
use crate::units::{count, share};

/// Without a limit, groups follow each other after this much for each program.
const STAY: Duration = Duration::from_secs(600);
/// More than a patch may have, so that its reader is the one to refuse it.
const MOST_COPIED: u64 = 32 << 20;

pub fn fuzz(args: FuzzArgs) -> Result<Exit> {
    ensure!(
        args.fleet.read()?.is_none() && args.afl_sync.is_none() && args.record.is_none(),
        "--fleet, --afl-sync and --record are for one program; name that one, with -o OUT/NAME"
    );
    let policy = args.policy.read()?;
    let programs = programs::find(&args.program, &ProjectFolder::names(&args.out))?;
    for path in args.seeds.iter().chain(&args.dict) {
        fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    }
    let (patches, _copies) = rereadable(&args.chosen.diff)?;

    let mut folder = ProjectFolder::take(&args.out)?;
    let mut errors = folder.check_absent(&programs, &args.program, &policy)?;
    let record = &mut folder.record;
    (record.starts, record.workers) = (record.starts + 1, args.jobs);
    record.seed = args.seed.unwrap_or_else(random_seed);
    for Program { name, path } in &programs {
        record.programs.entry(name.clone()).or_default().path = std::path::absolute(path)?;
    }
    folder.save()?;

    let names: Vec<_> = programs.iter().map(|program| program.name.as_str()).collect();
    let job = |Program { name, path }: &Program| Job {
        name: name.clone(),
        program: path.clone(),
        jobs: 1,
        // Harnesses of one library should not try the same inputs.
        seed: u64::from_str_radix(&sha1(format!("{} {name}", folder.record.seed).as_bytes())[..7], 16)
            .expect("a hash is hexadecimal"),
        inputs: own_inputs(&args.seeds, name, &names),
        patches: patches.clone(),
    };
    let jobs = programs.iter().map(job).collect();
    let mut session = Session::new(folder, jobs, policy, args.stop_on_finding);
    catch_signals(&session.interrupt);
    let ending = run(&mut session, args.jobs, Budget { time: args.time, runs: args.runs });
    session.close_screen();
    let ending = ending?;
    session.folder.save()?;

    let failing = summarize(&session, ending)?;
    errors.extend(failures(&session, ending));
    errors.iter().for_each(|error| terminal::error(&anyhow::anyhow!("{error}")));
    Ok(Exit::of(failing > 0, !errors.is_empty()))
}

/// Every member reads the patch, which a pipe such as `<(git diff)` allows only once.
fn rereadable(patches: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<NamedTempFile>)> {
    let (mut paths, mut copies) = (Vec::new(), Vec::new());
    for path in patches {
        if path.is_file() && !path.starts_with("/dev") {
            paths.push(path.clone());
            continue;
        }
        let mut copy = NamedTempFile::new().context("cannot make a temporary file")?;
        File::open(path)
            .and_then(|file| io::copy(&mut file.take(MOST_COPIED), &mut copy))
            .with_context(|| format!("--diff: cannot read {}", path.display()))?;
        paths.push(copy.path().into());
        copies.push(copy);
    }
    Ok((paths, copies))
}

/// All programs are alive together if the memory holds them. Otherwise groups of them share the budget by size.
fn run(session: &mut Session, jobs: usize, mut left: Budget) -> Result<Ending> {
    let mut numbers: Vec<_> = (0..session.members.len()).collect();
    let group_size = numbers.len().div_ceil(numbers.len().div_ceil(room_for_workers().max(jobs)));
    if group_size < numbers.len() {
        session
            .note(&format!("the free memory holds {group_size} programs at a time, so they run in groups"));
        // Calls that are cut short must not all go to the first group.
        numbers.sort_by_cached_key(|&number| {
            let folder = Folder::open(&session.folder.root.join(&session.members[number].job.name));
            folder.and_then(|folder| folder.status()).map_or(0, |status| status.elapsed_s as u64)
        });
    }
    let is_endless = left.time.is_none() && left.runs.is_none() && group_size < numbers.len();
    loop {
        let (mut waiting, mut ending) = (numbers.len(), Ending::Runs);
        for group in numbers.chunks(group_size) {
            let part = group.len() as f64 / waiting as f64;
            let time = left.time.map(|time| time.mul_f64(part));
            let budget = Budget {
                time: time.or(is_endless.then(|| STAY * group.len() as u32 / jobs as u32)),
                runs: left.runs.map(|runs| (runs as f64 * part) as u64),
            };
            // Twice as many workers as cores leave the scheduler a choice. With a patch, one program may be all.
            let is_aimed = !session.members[group[0]].job.patches.is_empty();
            let most = (room_for_workers() / group.len()).max(jobs.div_ceil(group.len()));
            let workers = if is_aimed { jobs } else { (2 * jobs).div_ceil(group.len()) }.min(jobs).min(most);
            group.iter().for_each(|&number| session.members[number].job.jobs = workers);

            let ended = group::run(session, group, jobs, budget)?;
            if let Ending::Finding | Ending::Interrupt = ended.why {
                return Ok(ended.why);
            }
            left.time = left.time.map(|time| time.saturating_sub(ended.time));
            left.runs = left.runs.map(|runs| runs.saturating_sub(ended.runs));
            (waiting, ending) = (waiting - group.len(), ended.why);
        }
        numbers.retain(|&number| matches!(session.members[number].outcome, Outcome::Ran { .. }));
        if !is_endless || numbers.is_empty() {
            return Ok(ending);
        }
    }
}

/// Returns how many findings fail. Only the programs that have started in this call count.
fn summarize(session: &Session, ending: Ending) -> Result<usize> {
    let (folder, statuses) = (&session.folder, session.statuses());
    let is_untouched = |outcome: &Outcome| matches!(outcome, Outcome::NotAimed(NotAimed::Untouched));
    if session.members.iter().all(|member| is_untouched(&member.outcome)) {
        tell("note: the patch changes no code of any program, so there is nothing to fuzz");
    }
    if statuses.is_empty() {
        return Ok(0);
    }
    let mut all = Vec::new();
    for status in &statuses {
        all.extend(folder.findings_of(&status.program)?.0);
    }
    let failing =
        findings::merge(all.iter().filter(|it| findings::fails(&session.policy, it)).cloned().collect())
            .len();
    let mut total = folder.total(&statuses, &findings::merge(all));
    total.findings_failing = failing.min(total.findings_confirmed - total.findings_fixed);

    tell_ending(ending, &total);
    table::rows(&statuses).iter().for_each(|row| tell(row));
    if let Some((run, lines)) = folder.coverage()?.as_ref().map(lines_run) {
        let programs = count(ProjectFolder::names(&folder.root).len(), "program");
        tell(&format!("{} lines are covered by {programs} together", share(run, lines)));
    }
    tell(&next_step(&total, &folder.root));
    Ok(failing)
}

/// What keeps this call from passing, beside findings.
fn failures(session: &Session, ending: Ending) -> Vec<String> {
    let mut errors: Vec<(Vec<&str>, &str)> = Vec::new();
    let has_any_run = !session.statuses().is_empty();
    for member in &session.members {
        let why = match &member.outcome {
            Outcome::Failed(why) | Outcome::Ran { unjudged: Some(why) } => why,
            Outcome::NotAimed(NotAimed::Absent(why)) if !has_any_run => why,
            Outcome::NotRun if ending == Ending::Interrupt => "stopped before it could start",
            _ => continue,
        };
        match errors.iter_mut().find(|(_, known)| *known == why) {
            Some((names, _)) => names.push(&member.job.name),
            None => errors.push((vec![&member.job.name], why)),
        }
    }
    errors.into_iter().map(|(names, why)| format!("{}: {why}", names.join(", "))).collect()
}
