//! Says in the terms of the source which checks have come closest to failing.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use anyhow::Result;
use asiago_engine::Closest;
use asiago_exec::{Check, Hook, Sources};
use asiago_program::{Location, Program, is_system_source};
use asiago_store::{CloseCheck, Finding, State, Store};

use super::LISTED;
use super::lines::base_name;
use super::taint::Follower;

/// What taint has said of the inputs that are listed: for each name, what each check's last execution depends on.
#[derive(Default)]
pub(super) struct Drivers(HashMap<String, HashMap<Hook, Sources>>);

impl Drivers {
    /// Lists the closest check of each line that has no finding, and stores its input.
    pub fn list(
        &mut self,
        model: &Program,
        mut closest: Vec<Closest>,
        findings: &[Finding],
        (follower, deadline): (&mut Follower, Instant),
        store: &Store,
    ) -> Result<Vec<CloseCheck>> {
        let open = findings.iter().filter(|finding| finding.state == State::Open);
        let failed: HashSet<_> = open
            .filter_map(|finding| finding.bug.frames.first())
            .map(|top| (base_name(&top.file), top.line))
            .collect();
        let (mut places, mut listed) = (HashSet::new(), Vec::new());
        closest.sort_by_key(Closest::order);
        for one in &closest {
            let block = &model.blocks[one.block.index()];
            let place = block.lines.iter().copied().find(|place| one.tag.is_on(place.line));
            let Some(Location { file, line }) = place.or(block.location) else { continue };
            let path = &model.files[file.index()];
            let is_wanted = !is_system_source(path) && !failed.contains(&(base_name(path), line));
            if listed.len() == LISTED || !is_wanted || !places.insert((file, line)) {
                continue;
            }
            let input = store.save_closest(&one.input)?;
            if !self.0.contains_key(&input) && Instant::now() < deadline {
                let checks = follower.follow(&one.input).unwrap_or_default().checks;
                self.0.insert(input.clone(), checks.into_iter().map(|one| (one.hook, one.sources)).collect());
            }
            let hook = Hook { block: one.block.0, nth: one.tag.nth() };
            let sources = self.0.get(&input).and_then(|checks| checks.get(&hook));
            listed.push(CloseCheck {
                function: model.functions[block.function.index()].name.clone(),
                file: file.index(),
                line,
                margin: one.margin as u64,
                what: what(one),
                bytes: sources.into_iter().flat_map(Sources::offsets).collect(),
                depends_on_length: sources.is_some_and(|sources| sources.length),
                input,
            });
        }
        self.0.retain(|name, _| listed.iter().any(|one| one.input == *name));
        Ok(listed)
    }
}

fn what(Closest { check, tag, is_low, margin, .. }: &Closest) -> String {
    let count = |noun: &str| format!("{margin} {noun}{}", if *margin == 1 { "" } else { "s" });
    let (access, end) =
        (if tag.writes() { "write" } else { "read" }, if *is_low { "least" } else { "greatest" });
    match (check, margin) {
        (Check::Access, 0) => format!("this {access} reached the last byte of its buffer"),
        (Check::Access, _) => format!("this {access} came within {} of its buffer's end", count("byte")),
        (Check::Index, 0) => "this index reached the end of its array".into(),
        (Check::Index, _) => format!("this index came within {} of its array's end", count("element")),
        (Check::Arithmetic, 0) => format!("this result reached the {end} value of its type"),
        (Check::Arithmetic, _) => format!("this result came within {margin} of the {end} value of its type"),
        (Check::Shift, _) => format!("this shift had {} to spare", count("bit")),
        (Check::Division, _) => format!("this divisor came within {} of zero", margin + 1),
        (Check::Allocation | Check::Heap, _) => {
            format!("this allocation came within {} of the memory limit", count("byte"))
        }
        (Check::Length, _) => format!("this length came within {margin} of the greatest int"),
        (Check::Stack, _) => format!("this recursion left {} of the stack", count("byte")),
        (Check::Lifetime, _) => "this line fetched a pointer to a block that was freed".into(),
    }
}
