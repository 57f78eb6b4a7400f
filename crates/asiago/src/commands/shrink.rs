//! `asiago minimize` and `asiago merge`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use asiago_campaign::{Event, MergeSettings, Minimized, open_program, with_plugins};

use super::Exit;
use crate::finding::headline;
use crate::reuse::{Purpose, prepare};
use crate::screen::Screen;
use crate::terminal::{out, out_json, tell};
use crate::triaging::{MergeArgs, MinimizeArgs};
use crate::units::{count, number};

/// How many of the inputs that were left out are named.
const NAMED: usize = 10;

pub fn minimize(args: MinimizeArgs) -> Result<Exit> {
    let (file, name) = (&args.out, args.out.display());
    let has_folder = file.parent().is_none_or(|folder| folder == Path::new("") || folder.is_dir());
    ensure!(has_folder && !file.is_dir(), "cannot write {name}; name a file in a folder that exists");
    let Minimized { bug, original_size, input } = {
        let mut screen = Screen::default();
        let mut events = |event: Event| screen.show(event);
        let program = open_program(&[args.program], &mut events)?;
        let inputs = std::slice::from_ref(&args.input);
        let prepared = prepare(&program, args.run, inputs, Purpose::Judge, &mut events)?;
        with_plugins(&program, &mut events, |program, events| {
            asiago_campaign::minimize(program, &prepared.run, &args.input, args.time, events)
        })?
    };
    fs::write(file, &input).with_context(|| format!("cannot write {name}"))?;
    out(&headline(&bug.id, &bug.kind, bug.frames.first()))?;
    tell(&format!("wrote {name}: {}, from {}", count(input.len(), "byte"), number(original_size as u64)));
    Ok(Exit::Success)
}

pub fn merge(args: MergeArgs) -> Result<Exit> {
    let merged = {
        let mut screen = Screen::default();
        let mut events = |event: Event| screen.show(event);
        let program = open_program(&[args.program], &mut events)?;
        let prepared = prepare(&program, args.run, &args.inputs, Purpose::Inputs, &mut events)?;
        let settings = MergeSettings {
            run: prepared.run.clone(),
            inputs: args.inputs,
            out: args.out.clone(),
            hit_counts: args.hit_counts,
        };
        with_plugins(&program, &mut events, |program, events| {
            asiago_campaign::merge(program, &settings, events)
        })?
    };
    if args.json {
        return out_json(&merged).map(|()| Exit::Success);
    }
    for left in merged.left_out.iter().take(NAMED) {
        tell(&format!("note: {} is left out: {}", left.input, left.kind));
    }
    if merged.left_out.len() > NAMED {
        tell(&format!("note: so are {} more, which --json lists", merged.left_out.len() - NAMED));
    }
    tell(&format!(
        "added {} of {} to {}, which now has {} and covers {}",
        number(merged.added as u64),
        count(merged.inputs, "input"),
        args.out.display(),
        number((merged.present + merged.added) as u64),
        count(merged.edges_covered, "edge"),
    ));
    Ok(Exit::Success)
}
