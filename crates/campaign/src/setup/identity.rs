//! Describes the code around a program's entry, by which an output folder knows it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::Result;
use asiago_program::{FileId, FunctionId, Program};
use asiago_store::Identity;
use asiago_store::identity::{HARNESS, Sketch, base_name, code_on, plain_name};
use asiago_variant::{Captured, Entry};

use super::Wanted;
use crate::event::{Event, Events};

/// The graph with the targets of `guides` is used, so that a campaign need not derive a second one.
/// `to_match` is what the result will be compared with.
pub fn identify(
    program: &Captured,
    guides: &Wanted,
    to_match: Option<&Identity>,
    events: &mut Events,
) -> Result<Identity> {
    let guides = guides.resolve(program, &mut |_| {})?;
    let (_, model) = program.prepare(&[], &guides.0, &mut |progress| events(Event::Deriving(progress)))?;
    let mut identity =
        Identity { name: program.name().into(), build: program.id().to_string(), ..Identity::default() };
    let outline = Outline(&model);
    let Some((entry, home)) = outline.entry(program.entry()).and_then(|id| Some((id, outline.file(id)?)))
    else {
        return Ok(identity);
    };
    let (own, others): (BTreeSet<_>, BTreeSet<_>) = (0..model.functions.len() as u32)
        .map(FunctionId)
        .filter(|&id| outline.file(id).is_some())
        .partition(|&id| outline.file(id) == Some(home));
    let code = outline.code(&own);
    identity.file = model.files[home.index()].trim_start_matches("./").into();
    identity.code = Sketch::of(&code);
    if let Some(inferred) = to_match.filter(|identity| identity.is_inferred) {
        // Like is compared with like, and where either source is missing, the calls say nothing.
        if [&inferred.code, &identity.code].contains(&&Sketch::default()) {
            identity.calls.clone_from(&inferred.calls);
        } else {
            identity.infer_calls(&code, others.iter().map(|id| model.functions[id.index()].name.as_str()));
        }
        return Ok(identity);
    }
    let called = &outline.callees(&own) & &others;
    identity.helpers = outline.names(&(&outline.callees(&[entry].into()) & &own));
    identity.calls = outline.names(&called);
    identity.called_code = Sketch::of(&outline.code(&called));
    let files = called.iter().filter_map(|&id| outline.file(id));
    identity.called_files = files.map(|file| base_name(&model.files[file.index()]).into()).collect();
    Ok(identity)
}

type Functions = BTreeSet<FunctionId>;

struct Outline<'a>(&'a Program);

impl Outline<'_> {
    /// A `main` that only feeds a harness is the same for every harness, so the harness is the entry then.
    fn entry(&self, kind: Entry) -> Option<FunctionId> {
        let named = |name| {
            let index = self.0.functions.iter().position(|function| function.name == name);
            index.map(|index| FunctionId(index as u32))
        };
        match (kind, named(HARNESS), named("main")) {
            (Entry::Main, Some(harness), Some(main)) => {
                let is_called = self.0.blocks.iter().any(|block| block.calls.contains(&harness));
                Some(if is_called { harness } else { main })
            }
            (_, harness, main) => harness.or(main),
        }
    }

    /// `None` for the inline code of the system's headers, which differs from one machine to the next.
    fn file(&self, function: FunctionId) -> Option<FileId> {
        let file = self.0.blocks[self.0.functions[function.index()].entry.index()].location?.file;
        let path = &self.0.files[file.index()];
        let is_system =
            ["/usr/include/", "/include/c++/", "/lib/clang/"].iter().any(|part| path.contains(part));
        (!is_system).then_some(file)
    }

    fn callees(&self, callers: &Functions) -> Functions {
        let blocks = self.0.blocks.iter().filter(|block| callers.contains(&block.function));
        blocks.flat_map(|block| &block.calls).copied().collect()
    }

    fn names(&self, functions: &Functions) -> BTreeSet<String> {
        functions.iter().map(|id| plain_name(&self.0.functions[id.index()].name).into()).collect()
    }

    /// As far as the sources can be read.
    fn code(&self, functions: &Functions) -> String {
        let mut lines = BTreeMap::<FileId, BTreeSet<u32>>::new();
        let blocks = self.0.blocks.iter().filter(|block| functions.contains(&block.function));
        for place in blocks.flat_map(|block| &block.lines) {
            lines.entry(place.file).or_default().insert(place.line);
        }
        let read = |path: &String| fs::metadata(path).ok()?.is_file().then(|| fs::read(path).ok())?;
        let code = |(file, lines): (&FileId, _)| Some(code_on(&read(&self.0.files[file.index()])?, lines));
        lines.iter().filter_map(code).collect()
    }
}
