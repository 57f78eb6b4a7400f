//! `asiago targets`.

use anyhow::Result;
use asiago_campaign::{
    Event, Proof, RunSettings, SafeRow, SanitizerOptions, TargetRow, open_program, with_plugins,
};

use super::Exit;
use crate::cli::TargetsArgs;
use crate::running::{DEFAULT_MEMORY_LIMIT, DEFAULT_TIMEOUT};
use crate::screen::Screen;
use crate::terminal::{out, out_json, tell};
use crate::units::{count, number};

pub fn targets(args: TargetsArgs) -> Result<Exit> {
    let run = RunSettings {
        args: args.args,
        sanitizers: args.sanitizers,
        metadata: None,
        reset: None,
        injects: false,
        sandbox: args.sandbox.into(),
        timeout: DEFAULT_TIMEOUT,
        memory_limit: DEFAULT_MEMORY_LIMIT,
    };
    let list = {
        let mut screen = Screen::default();
        let mut events = |event: Event| screen.show(event);
        let (program, chosen) = (open_program(&args.program, &mut events)?, args.chosen.into());
        let runs_seeds = !args.seeds.is_empty();
        let _options =
            runs_seeds.then(|| SanitizerOptions::install(&program, &run, &[], &mut events)).transpose()?;
        with_plugins(&program, &mut events, |program, events| {
            asiago_campaign::targets(program, &run, &args.seeds, &chosen, events)
        })?
    };

    if args.json {
        out_json(&list)?;
        return Ok(Exit::Success);
    }
    if args.aflgo {
        let kept = list.targets.iter().filter(|target| !target.pruned && target.line > 0);
        let mut lines: Vec<_> = kept.map(|target| format!("{}:{}", target.file, target.line)).collect();
        lines.dedup();
        lines.iter().try_for_each(|line| out(line))?;
    } else {
        list.targets.iter().try_for_each(|target| out(&describe(target)))?;
        list.safe.iter().try_for_each(|check| out(&describe_safe(check)))?;
    }
    tell(&format!(
        "{}, {} pruned; {} proved safe; {} of {} ({}%) are on no path to a target",
        count(list.targets.len(), "target"),
        number(list.targets.iter().filter(|target| target.pruned).count() as u64),
        count(list.safe.len(), "check"),
        number(list.blocks_off_path as u64),
        count(list.blocks_total, "block"),
        100 * list.blocks_off_path / list.blocks_total.max(1),
    ));
    Ok(Exit::Success)
}

fn describe(TargetRow { function, file, line, sanitizer, score, pruned, role }: &TargetRow) -> String {
    let Some(sanitizer) = sanitizer else {
        return format!("{file}:{line}: {role} in {function}");
    };
    format!(
        "{file}:{line}: {sanitizer} in {function}, score {score}{}",
        if *pruned { ", pruned" } else { "" }
    )
}

fn describe_safe(SafeRow { function, file, line, sanitizer, proof }: &SafeRow) -> String {
    let why = match proof {
        Proof::NoCheck => "it only updates metadata",
        Proof::Repeated => "the same bytes have just been checked",
        Proof::Constant => "its operands are constant and within bounds",
        Proof::Type => "its operands are bounded by their types",
        Proof::Mask => "a mask bounds its operands",
        Proof::Comparison => "an earlier comparison bounds its operands",
    };
    format!("{file}:{line}: {sanitizer} in {function}, safe: {why}")
}
