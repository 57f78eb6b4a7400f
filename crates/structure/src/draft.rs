//! An input together with its layout.

use std::ops::Range;

use crate::Layout;
use crate::layout::Link;

#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub bytes: Vec<u8>,
    pub layout: Layout,
}

impl Draft {
    pub fn new(bytes: &[u8], layout: &Layout) -> Self {
        Self { bytes: bytes.to_vec(), layout: layout.clone() }
    }

    /// Some of the bytes of an input, with the links that lie wholly within them.
    pub fn part(bytes: &[u8], layout: &Layout, range: Range<usize>) -> Self {
        let is_within = |link: &&Link| {
            link.start.min(link.field.at) >= range.start && link.end.max(link.field.end()) <= range.end
        };
        let links = layout.links.iter().filter(is_within).map(|link| moved(link, range.start, 0)).collect();
        Self { bytes: bytes[range].to_vec(), layout: Layout { links } }
    }

    /// Repairs nothing yet.
    pub fn replace(&mut self, range: Range<usize>, bytes: &[u8]) {
        self.layout.follow(range.clone(), bytes.len());
        self.bytes.splice(range, bytes.iter().copied());
    }

    /// The same for parts, which bring their links.
    pub(crate) fn replace_by(&mut self, range: Range<usize>, parts: &[&Self]) {
        let mut at = range.start;
        self.replace(range, &parts.iter().flat_map(|part| &part.bytes).copied().collect::<Vec<_>>());
        for part in parts {
            self.layout.extend(part.layout.links.iter().map(|link| moved(link, 0, at)));
            at += part.bytes.len();
        }
    }

    /// Sets all that can be set without running the program.
    pub fn repair(&mut self) {
        self.layout.repair_lengths(&mut self.bytes);
        self.layout.repair_checksums(&mut self.bytes);
    }
}

impl AsRef<[u8]> for Draft {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn moved(link: &Link, from: usize, to: usize) -> Link {
    let mut link = *link;
    [link.field.at, link.start, link.end] = [link.field.at, link.start, link.end].map(|at| at - from + to);
    link
}
