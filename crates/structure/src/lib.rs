//! Finds the checksums, lengths and offsets of an input by experiment, and keeps them right through edits.
//!
//! The program always runs as it is: no comparison is ever forced. Whoever runs it says what counts as the same
//! behaviour, so the search and minimizing share all of this.
#![forbid(unsafe_code)]

mod algorithm;
mod checksums;
mod clues;
mod draft;
mod field;
mod layout;
mod lengths;
mod records;

use anyhow::Result;
use asiago_batch::{Batch, Comparison, Taint};

pub use checksums::{Checksums, Scope};
pub use clues::{Clues, Role};
pub use draft::Draft;
pub use layout::Layout;
pub use records::{Piece, Record};

use self::lengths::Lengths;

/// Runs inputs on the variant that logs comparisons. Once it is told to stop, it answers for fewer inputs.
pub trait Watch {
    /// What each input compares in these blocks, in order.
    fn watch(&mut self, batch: &Batch, blocks: &[u32]) -> Result<Vec<Vec<Comparison>>>;
}

/// The program, with one input under study.
pub trait Subject: Watch {
    /// How much of that input's behaviour each of these lacks, in any unit.
    fn losses(&mut self, batch: &Batch) -> Result<Vec<usize>>;
}

/// What has been learnt of one program, by the places in its code that check a checksum or use a length.
#[derive(Default)]
pub struct Format {
    pub checksums: Checksums,
    lengths: Lengths,
}

impl Format {
    /// Whether any input can have a layout.
    pub fn is_known(&self) -> bool {
        self.checksums.sites() > 0 || self.has_lengths()
    }

    pub fn has_lengths(&self) -> bool {
        self.lengths.has_any()
    }

    /// Leaves out the comparisons that have often turned out not to be checksums.
    pub fn clues(&mut self, taint: &Taint, input: &[u8]) -> Clues {
        let mut clues = Clues::new(taint, input);
        self.checksums.thin(&mut clues);
        clues
    }

    /// Adds to the draft's layout, and repairs its checksums. Finding lengths takes about `most_runs` at most.
    pub fn study(
        &mut self,
        subject: &mut dyn Subject,
        draft: &mut Draft,
        clues: &Clues,
        most_runs: usize,
    ) -> Result<()> {
        self.checksums.study(subject, draft, clues)?;
        self.lengths.study(subject, &self.checksums, draft, &clues.lengths, most_runs)
    }
}
