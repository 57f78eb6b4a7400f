//! A set of places in an input.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Ascending runs of offsets, each as its first and its last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bytes(pub Vec<(usize, usize)>);

impl Bytes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, offset: usize) -> bool {
        self.0.iter().any(|&(first, last)| (first..=last).contains(&offset))
    }
}

impl FromIterator<usize> for Bytes {
    fn from_iter<I: IntoIterator<Item = usize>>(offsets: I) -> Self {
        let mut offsets: Vec<_> = offsets.into_iter().collect();
        offsets.sort_unstable();
        let runs = offsets.chunk_by(|before, after| after - before <= 1);
        Self(runs.map(|run| (run[0], run[run.len() - 1])).collect())
    }
}

/// Such as `bytes 0-3, 8`.
impl fmt::Display for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 12;
        let run = |&(first, last): &(usize, usize)| match first == last {
            true => first.to_string(),
            false => format!("{first}-{last}"),
        };
        let runs = self.0.iter().take(SHOWN).map(run).collect::<Vec<_>>().join(", ");
        match self.0[..] {
            [] => write!(out, "no byte"),
            [(first, last)] if first == last => write!(out, "byte {first}"),
            _ if self.0.len() > SHOWN => write!(out, "bytes {runs} and more"),
            _ => write!(out, "bytes {runs}"),
        }
    }
}
