//! `asiago targets`.

use anyhow::Result;
use asiago_campaign::{Event, RunSettings, open_program, sanitizer_name};

use super::Exit;
use crate::cli::{DEFAULT_MEMORY_LIMIT, DEFAULT_TIMEOUT, TargetsArgs};
use crate::screen::Screen;
use crate::terminal::{out, out_json, tell};
use crate::units::{count, number};

pub fn targets(args: TargetsArgs) -> Result<Exit> {
    let run = RunSettings {
        args: args.args,
        sanitizers: args.sanitizers,
        metadata: None,
        reset: None,
        timeout: DEFAULT_TIMEOUT,
        memory_limit: DEFAULT_MEMORY_LIMIT,
    };
    let list = {
        let mut screen = Screen::default();
        let mut events = |event: Event| screen.show(event);
        asiago_campaign::targets(&open_program(&args.program, &mut events)?, &run, &args.seeds, &mut events)?
    };

    if args.json {
        out_json(&list)?;
        return Ok(Exit::Success);
    }
    for target in &list.targets {
        let (sanitizer, mark) =
            (sanitizer_name(target.sanitizer), if target.pruned { ", pruned" } else { "" });
        out(&format!(
            "{}:{}: {sanitizer} in {}, score {}{mark}",
            target.file, target.line, target.function, target.score
        ))?;
    }
    tell(&format!(
        "{}, {} pruned; {} of {} are on no path to a target",
        count(list.targets.len(), "target"),
        number(list.targets.iter().filter(|target| target.pruned).count() as u64),
        number(list.blocks_off_path as u64),
        count(list.blocks_total, "block"),
    ));
    Ok(Exit::Success)
}
