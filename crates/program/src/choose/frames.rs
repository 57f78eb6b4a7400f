//! From a trace's frames to blocks.

use super::{Chooser, Frame, Role, Waypoint};
use crate::{BlockId, FunctionId, Location};

impl Chooser<'_> {
    /// The innermost frame that lies in the program is the target, and the others are the way to it.
    pub fn add_report(&mut self, stacks: &[Vec<Frame>]) -> Result<(), String> {
        let Some(first) = stacks.first() else {
            return Err("it holds no stack trace; give a sanitizer's report or gdb's backtrace".into());
        };
        let mut role = Role::Line;
        for stack in stacks {
            let mut callee = None;
            for frame in stack.iter().filter(|frame| !is_in_library(frame)) {
                let Some(waypoint) = self.frame(frame, role, callee) else { continue };
                callee = Some(self.program.blocks[waypoint.blocks[0].index()].function);
                self.push(waypoint);
                role = Role::Frame;
            }
            if role == Role::Line {
                return Err(self.no_frame(first));
            }
        }
        Ok(())
    }

    /// `callee` is the function of the next frame inwards.
    fn frame(&mut self, frame: &Frame, role: Role, callee: Option<FunctionId>) -> Option<Waypoint> {
        let program = self.program;
        let block = |id: &BlockId| &program.blocks[id.index()];
        let functions = frame.function.as_ref().map_or(Vec::new(), |name| self.index.functions(name));
        let mut waypoint = match self.frame_line(frame, &functions) {
            Some((location, blocks)) => Waypoint { role, blocks, location: Some(location) },
            None if functions.is_empty() => return None,
            None => {
                let waypoint =
                    self.whole(&functions, if role == Role::Frame { role } else { Role::Function });
                if let Some((file, line)) = &frame.place {
                    // A library's function may have the name of one of ours.
                    waypoint.location.filter(|ours| self.index.files(file).0.contains(&ours.file))?;
                    self.notes.push(format!(
                        "{file}:{line} is not in {}, so the trace may be of other sources; the function is used",
                        program.functions[functions[0].index()].name
                    ));
                }
                waypoint
            }
        };
        if let Some(callee) = callee {
            let is_direct = narrow(&mut waypoint.blocks, |id| block(id).calls.contains(&callee));
            if !is_direct && narrow(&mut waypoint.blocks, |id| block(id).calls_indirectly) {
                let entry = program.functions[callee.index()].entry;
                self.aim.calls.extend(waypoint.blocks.iter().map(|&caller| (caller, entry)));
            }
        } else if waypoint.role == Role::Line {
            let checks = program.targets.iter().filter(|target| target.location == waypoint.location);
            let checked: Vec<_> = checks.map(|target| target.block).collect();
            narrow(&mut waypoint.blocks, |id| checked.contains(id));
        }
        Some(waypoint)
    }

    /// The frame's line and its blocks, if it has code in one of these functions, or in any if none is given.
    fn frame_line(&self, frame: &Frame, functions: &[FunctionId]) -> Option<(Location, Vec<BlockId>)> {
        let (file, line) = frame.place.as_ref()?;
        let fits = |id: &BlockId| {
            functions.is_empty() || functions.contains(&self.program.blocks[id.index()].function)
        };
        self.index.files(file).0.into_iter().find_map(|file| {
            let location = Location { file, line: *line };
            let blocks: Vec<_> = self.index.blocks_at(location).iter().copied().filter(fits).collect();
            (!blocks.is_empty()).then_some((location, blocks))
        })
    }

    fn no_frame(&self, stack: &[Frame]) -> String {
        let places = || stack.iter().filter_map(|frame| frame.place.as_ref());
        let ours = |(file, line): &(String, u32)| {
            Some(self.no_code(Location { file: *self.index.files(file).0.first()?, line: *line }))
        };
        let why = places().find_map(ours).or_else(|| places().next().map(|(file, _)| self.no_file(file)));
        let why =
            why.or_else(|| Some(self.no_function(stack.iter().find_map(|frame| frame.function.as_ref())?)));
        let why =
            why.unwrap_or("it has only addresses; make it again with llvm-symbolizer on the PATH".into());
        format!("none of its frames lies in the program: {why}")
    }
}

/// Keeps only the blocks that pass the test, if there are any. Returns whether there are.
fn narrow(blocks: &mut Vec<BlockId>, test: impl Fn(&BlockId) -> bool) -> bool {
    let any = blocks.iter().any(&test);
    blocks.retain(|block| !any || test(block));
    any
}

/// Templates of the C++ library are part of the program, but all its code uses them, and the bug is the caller's.
fn is_in_library(frame: &Frame) -> bool {
    frame.place.as_ref().is_some_and(|(file, _)| file.contains("/include/c++/"))
}
