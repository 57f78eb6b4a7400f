//! What a stock report says beyond the kind and the first stack.

use asiago_store::{Bug, Frame};

use crate::frames::base_name;
use crate::log::{self, Address};
use crate::{Report, group};

/// Headings of the stack that made the memory. MSan's is the origin of the uninitialized value.
pub(crate) const ALLOCATED: &[&str] =
    &["allocated by thread", "Uninitialized value was created", "allocated by main thread"];
pub(crate) const FREED: &[&str] = &["freed by thread"];

pub(crate) fn stack_under(text: &str, headings: &[&str]) -> Vec<Address> {
    let lines = text.lines().skip_while(|line| !headings.iter().any(|heading| line.contains(heading)));
    lines.skip(1).map_while(log::frame).collect()
}

/// The heading of the one frame that holds a variable on the stack.
pub(crate) const HOLDER: &[&str] = &["is located in stack of thread"];

/// The object that a bad access missed, in words. `holder` is the function of a variable on the stack.
pub(crate) fn object(bug: &Bug, text: &str, holder: Option<&Frame>) -> Option<String> {
    let place = |frame: &Frame| format!("{} at {}:{}", frame.function, base_name(&frame.file), frame.line);
    let name = |line: &str| Some(line.split('\'').nth(1)?.to_owned());
    // Of neighbouring globals, the nearest is the likeliest to be meant.
    let located = text.lines().filter_map(|line| {
        let (distance, rest) = line.split_once(" is located ")?.1.split_once(" bytes ")?;
        Some((distance.parse::<u64>().ok()?, rest))
    });
    let located = located.min().map(|(_, rest)| rest);
    let end = |is_before: bool| if is_before { "the start" } else { "the end" };
    Some(match bug.kind.word() {
        "heap-use-after-free" => format!("the block that was freed in {}", place(bug.freed.first()?)),
        "heap-buffer-overflow" => {
            let end = end(located?.starts_with("before"));
            match group::allocation_site(bug) {
                Some(site) => format!("{end} of the block from {}", place(site)),
                None => format!("{end} of the input"),
            }
        }
        "global-buffer-overflow" => {
            format!("{} of the global {}", end(located?.starts_with("before")), name(located?)?)
        }
        "stack-buffer-overflow" | "stack-buffer-underflow" => {
            let line = text.lines().find(|line| line.contains("<== Memory access"))?;
            format!("{} of {} in {}", end(line.contains("underflows")), name(line)?, holder?.function)
        }
        _ => return None,
    })
}

impl Report {
    /// The size, place or operands of the faulty operation. Only a wild address can change by itself.
    pub fn access(&self) -> String {
        let after = |mark: &str| self.text.lines().find_map(|line| Some(line.split_once(mark)?.1));
        let address = after("unknown address 0x").and_then(|rest| rest.split(' ').next());
        let parts = [Some(self.bug.message.as_str()), after(" is located "), after("-param: "), address];
        let words = parts.into_iter().flatten().flat_map(str::split_whitespace);
        words.filter(|word| !word.contains("0x")).collect::<Vec<_>>().join(" ")
    }
}
