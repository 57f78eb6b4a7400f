//! Writes a run's results where the engine reads them.

use core::cell::Cell;
use core::sync::atomic::{Ordering, compiler_fence};

use asiago_abi::{
    Interrupt, RECORD_SUSPECT, RECORD_WORDS, RecordHead, RunSlot, Sanitizer, Status, Suspect, Want,
};

use crate::coverage::{self, Digest};
use crate::shared;

/// Adds a record about the current input.
pub fn append(tag: u8, body: impl IntoIterator<Item = u64>) {
    append_at(tag, 0, body);
}

/// The same about the `nth` site of a block. Gives the place of the body, or 0 if there is no room.
pub fn append_at(tag: u8, nth: u32, body: impl IntoIterator<Item = u64>) -> usize {
    let start = header!(words).get() as usize;
    let Some((head, room)) = shared!(records).as_array_of_cells().get(start..).and_then(<[_]>::split_first)
    else {
        return 0;
    };
    let body_words = room.iter().zip(body).map(|(slot, word)| slot.set(word)).count() as u32;
    head.set(RecordHead { tag, nth: nth as u8, index: header!(current).get() as u16, body_words }.to_word());
    // A signal may end the run between any two instructions.
    compiler_fence(Ordering::Release);
    header!(words).update(|it| it + 1 + body_words);
    start + 1
}

/// The body of one of this run's records.
pub fn body(place: usize, words: usize) -> &'static [Cell<u64>] {
    shared!(records).as_array_of_cells().get(place..place + words).filter(|_| place != 0).unwrap_or_default()
}

/// The verdict on a run that has ended in good order.
#[derive(Clone, Copy)]
pub struct Verdict {
    status: Status,
    digest: Digest,
}

impl Verdict {
    /// Scans the counters.
    #[inline(always)]
    pub fn of_run() -> Self {
        let mut digest = coverage::scan();
        digest.work = digest
            .work
            .saturating_sub(header!(skipped_counts).get())
            .saturating_add(header!(extra_work).get());
        // The limit decides, not whether the engine happened to interrupt in time.
        let slow =
            digest.work > header!(work_limit).get() || header!(interrupted).get() == Interrupt::Slow as u32;
        let status = if slow {
            Status::Slow
        } else {
            Status::from_wire(header!(ending).get()).unwrap_or(Status::Fault)
        };
        Self { status, digest }
    }

    pub fn work(&self) -> u64 {
        self.digest.work
    }

    #[inline(always)]
    fn reports_coverage(&self) -> bool {
        let want = header!(want).get();
        self.status == Status::Clean
            && (want == Want::Coverage as u32 || (want == Want::Novel as u32 && self.digest.novel))
    }

    /// What the runtime itself suspects, beyond what the run reported.
    #[inline(always)]
    fn overrun(&self) -> Option<&'static [u8]> {
        match Interrupt::from_wire(header!(interrupted).get()) {
            Some(Interrupt::Timeout) => Some(b"timeout"),
            Some(Interrupt::OutOfMemory) => Some(b"out-of-memory"),
            _ => (self.status == Status::Slow).then_some(b"slow"),
        }
    }

    /// Whether the engine will act on this run, so that it has to be beyond doubt.
    #[inline(always)]
    pub fn matters(&self) -> bool {
        header!(pending_count).get() != 0 || self.overrun().is_some() || self.reports_coverage()
    }

    /// Writes the results of the current input, and clears the counters.
    #[inline(always)]
    pub fn write(&self) {
        let Digest { work, path, .. } = self.digest;
        let (work, path) =
            if matches!(self.status, Status::Clean | Status::Rejected) { (work, path) } else { (0, 0) };
        let slot = RunSlot { work, path, status: self.status as u32 };
        shared!(runs).as_array_of_cells()[header!(current).get() as usize].set(slot);
        for suspect in shared::pending() {
            append(RECORD_SUSPECT, suspect.get().to_words());
        }
        if let Some(kind) = self.overrun() {
            let site = Suspect::site_of(kind, coverage::busiest_edge());
            if !shared::muted().contains(site) {
                append(RECORD_SUSPECT, Suspect::new(Sanitizer::Address, kind, site, true).to_words());
            }
        }
        if self.reports_coverage() {
            coverage::record();
            if header!(want).get() == Want::Novel as u32 {
                coverage::mark_seen();
            }
        }
        coverage::clear();
    }
}

/// Lets the results up to and with the current input stand.
pub fn commit() {
    header!(committed_words).set(header!(words).get());
    header!(committed).set(header!(current).get() + 1);
}

/// Whether the batch has to end here although inputs are left.
#[inline(always)]
pub fn must_pause() -> bool {
    shared::stop().load(Ordering::Relaxed) != 0 || header!(words).get() as usize > RECORD_WORDS / 4
}
