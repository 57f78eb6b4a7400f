//! What a stock report says beyond the kind and the first stack.

use crate::Report;
use crate::log::{self, Address};

/// Headings of the stack that made the memory. MSan's is the origin of the uninitialized value.
pub(crate) const ALLOCATED: &[&str] = &["allocated by thread", "Uninitialized value was created"];
pub(crate) const FREED: &[&str] = &["freed by thread"];

pub(crate) fn stack_under(text: &str, headings: &[&str]) -> Vec<Address> {
    let lines = text.lines().skip_while(|line| !headings.iter().any(|heading| line.contains(heading)));
    lines.skip(1).map_while(log::frame).collect()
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
