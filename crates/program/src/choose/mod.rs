//! Targets that the user chooses: lines, functions, a patch, or a stack trace to reproduce.

mod changes;
mod comments;
mod explain;
mod frames;
mod generator;
mod index;
mod list;
mod patch;
mod stack;
mod text;

use std::cell::OnceCell;
use std::collections::BTreeSet;

use self::index::Index;
pub use self::list::Place;
pub use self::patch::Change;
pub use self::stack::Frame;
use crate::{BlockId, FunctionId, Graph, Location, Program};

/// Where a run or the process starts.
const ENTRY_POINTS: [&str; 3] = ["main", "LLVMFuzzerTestOneInput", "LLVMFuzzerInitialize"];

/// How many misses of one list are explained.
const MOST_EXPLAINED: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A line at which a bug is looked for.
    Line,
    /// A function in which a bug is looked for.
    Function,
    /// A call on a trace's way to its bug.
    Frame,
}

/// A chosen place. An input passes it if it runs any of its blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waypoint {
    pub role: Role,
    /// Never empty.
    pub blocks: Vec<BlockId>,
    pub location: Option<Location>,
}

/// What the user has chosen, in terms of the program. Empty if nothing is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Aim {
    /// A trace's innermost frame comes first.
    pub waypoints: Vec<Waypoint>,
    /// Indirect calls that a trace shows: the calling block, and the callee's entry.
    pub calls: Vec<(BlockId, BlockId)>,
    /// Whether a patch also changes something that has no place in the code, such as a macro.
    pub is_partial: bool,
}

/// Gathers an [`Aim`]. An error is a sentence for the user.
pub struct Chooser<'a> {
    program: &'a Program,
    index: Index<'a>,
    /// Gives a source file's text if it is at hand.
    read_source: &'a dyn Fn(&str) -> Option<String>,
    /// The names of the files that the sources include, and whether all sources could be read.
    included: OnceCell<(BTreeSet<String>, bool)>,
    aim: Aim,
    known: BTreeSet<(Option<Location>, Vec<BlockId>)>,
    notes: Vec<String>,
}

impl<'a> Chooser<'a> {
    pub fn new(program: &'a Program, read_source: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self {
            program,
            index: Index::new(program),
            read_source,
            included: OnceCell::new(),
            aim: Aim::default(),
            known: BTreeSet::new(),
            notes: Vec::new(),
        }
    }

    /// A file name that fits several files is an error.
    pub fn add_place(&mut self, place: &Place) -> Result<(), String> {
        if let Some(ambiguity) = self.ambiguity(place) {
            return Err(format!("{ambiguity}; give more of its path"));
        }
        self.add(place)
    }

    /// As in AFLGo, a file name stands for all files that it fits, and a list may hold lines without code.
    pub fn add_list(&mut self, places: &[Place]) -> Result<(), String> {
        let ambiguities: BTreeSet<_> = places.iter().filter_map(|place| self.ambiguity(place)).collect();
        self.notes.extend(ambiguities.into_iter().map(|ambiguity| format!("{ambiguity}; all are used")));
        let mut misses: Vec<_> = places.iter().filter_map(|place| self.add(place).err()).collect();
        let missed = misses.len();
        misses.truncate(MOST_EXPLAINED);
        let misses = misses.join("\n  ");
        match missed {
            _ if places.is_empty() => return Err("it lists no target; write one FILE:LINE a line".into()),
            _ if missed == places.len() => return Err(format!("none of its targets matches:\n  {misses}")),
            0 => {}
            _ => self
                .notes
                .push(format!("{missed} of {} listed targets are left out:\n  {misses}", places.len())),
        }
        Ok(())
    }

    /// The aim, and what the user should know about it.
    pub fn finish(mut self) -> (Aim, Vec<String>) {
        let is_entry = |name: &str| ENTRY_POINTS.contains(&name);
        let entries = self.program.functions.iter().filter(|function| is_entry(&function.name));
        let mut graph = Graph::new(self.program);
        graph.add_calls(&self.aim.calls);
        let is_live = graph.reachable_from(entries.map(|function| function.entry));
        let is_dead = |waypoint: &&Waypoint| {
            waypoint.role != Role::Frame && !waypoint.blocks.iter().any(|at| is_live[at.index()])
        };
        let dead = self.aim.waypoints.iter().filter(is_dead);
        let dead: BTreeSet<_> =
            dead.map(|waypoint| self.program.blocks[waypoint.blocks[0].index()].function).collect();
        for function in dead.into_iter().take(MOST_EXPLAINED) {
            self.notes.push(format!(
                "no chain of direct calls leads to {}: it is dead code, unless it is called through a pointer",
                self.program.functions[function.index()].name
            ));
        }
        (self.aim, self.notes)
    }

    fn ambiguity(&self, place: &Place) -> Option<String> {
        let Place::Line { file, .. } = place else { return None };
        let (files, _) = self.index.files(file);
        (files.len() > 1).then(|| format!("{file} is ambiguous: it fits {}", self.show_files(&files)))
    }

    fn add(&mut self, place: &Place) -> Result<(), String> {
        match *place {
            Place::Line { ref file, line } => {
                let (files, _) = self.index.files(file);
                let &first = files.first().ok_or_else(|| self.no_file(file))?;
                let found = files.into_iter().filter(|&file| self.add_line(Location { file, line })).count();
                if found == 0 { Err(self.no_code(Location { file: first, line })) } else { Ok(()) }
            }
            Place::Function(ref name) => {
                let functions = self.index.functions(name);
                functions.iter().for_each(|&id| self.push(self.whole(&[id], Role::Function)));
                if functions.is_empty() { Err(self.no_function(name)) } else { Ok(()) }
            }
        }
    }

    fn add_line(&mut self, location: Location) -> bool {
        let blocks = self.index.blocks_at(location).to_vec();
        let has_code = !blocks.is_empty();
        if has_code {
            self.push(Waypoint { role: Role::Line, blocks, location: Some(location) });
        }
        has_code
    }

    fn push(&mut self, waypoint: Waypoint) {
        if self.known.insert((waypoint.location, waypoint.blocks.clone())) {
            self.aim.waypoints.push(waypoint);
        }
    }

    fn whole(&self, functions: &[FunctionId], role: Role) -> Waypoint {
        let blocks = (0..).map(BlockId).zip(&self.program.blocks);
        let blocks =
            blocks.filter(|(_, block)| functions.contains(&block.function)).map(|(id, _)| id).collect();
        Waypoint { role, blocks, location: self.first_line(functions[0]) }
    }

    fn first_line(&self, function: FunctionId) -> Option<Location> {
        self.program.blocks[self.program.functions[function.index()].entry.index()].lines.first().copied()
    }
}
