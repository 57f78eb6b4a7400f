//! Suspects: what went wrong and where, left for the engine or, with no engine, printed.

use core::fmt::Write;

use asiago_abi::{MAX_FRAMES, MAX_PENDING, Sanitizer, Status, Suspect, mix};

use crate::persistent::{Mode, PROCESS};
use crate::{arch, layout, run, shared, sys};

/// How many of the program's frames tell one site from another. More would have one bug confirmed once
/// per caller; fewer would let a bug in a shared helper hide the next one.
const SITE_FRAMES: usize = 3;

/// Code addresses, innermost first, without the runtime's own.
#[derive(Clone, Copy, Default)]
pub struct Stack(pub [u64; MAX_FRAMES]);

impl Stack {
    /// Follows frame pointers from a function that is at `address` and has `frame`.
    pub fn walk(mut address: usize, mut frame: usize) -> Self {
        let mut stack = Self::default();
        let end = layout::readable_end(frame).unwrap_or_else(|| Self::end_of_first_stack(frame));
        let mut slots = stack.0.iter_mut();
        loop {
            if address != 0 && !layout::runtime_code().contains(&address) {
                let Some(slot) = slots.next() else { break };
                *slot = address as u64;
            }
            if !frame.is_multiple_of(8) || frame.saturating_add(16) > end {
                break;
            }
            // SAFETY: frames only move up, within memory that is readable up to `end`.
            let [outer, returns_to] = unsafe { *(frame as *const [usize; 2]) };
            (address, frame) = (returns_to, if outer > frame { outer } else { end });
        }
        stack
    }

    fn end_of_first_stack(frame: usize) -> usize {
        let (here, end) = (arch::frame(), PROCESS.arguments.get().start);
        if here <= frame && end.wrapping_sub(here) < layout::MAX_STACK { end } else { 0 }
    }

    #[inline(always)]
    pub fn here() -> Self {
        Self::walk(0, arch::frame())
    }

    /// Libraries move from one process to the next, so only the executable's frames count.
    fn own_frames(&self) -> impl Iterator<Item = u64> {
        self.0.into_iter().filter(|&address| layout::executable().contains(&(address as usize)))
    }

    pub fn place(&self) -> u64 {
        self.own_frames().take(SITE_FRAMES).fold(0, mix)
    }

    /// The same wherever in its cycle a recursion ran out of stack.
    pub fn place_of_recursion(&self) -> u64 {
        self.own_frames().skip(MAX_FRAMES / 4).min().unwrap_or(0)
    }
}

fn is_heard() -> bool {
    PROCESS.is_server.get() && PROCESS.mode.get() != Mode::Idle
}

/// Whether a suspect at this site would tell nothing new.
pub fn is_known(site: u64) -> bool {
    if is_heard() {
        shared::muted().contains(site) || shared::pending().any(|suspect| suspect.get().site == site)
    } else {
        PROCESS.printed_sites.iter().any(|printed| printed.get() == site)
    }
}

pub fn record(sanitizer: Sanitizer, kind: &[u8], site: u64, fatal: bool, stack: &Stack) {
    if is_known(site) || crate::inject::excuses(kind) {
        return;
    }
    let suspect = Suspect { stack: stack.0, ..Suspect::new(sanitizer, kind, site, fatal) };
    if !is_heard() {
        crate::checkpoint::note_suspect(suspect);
        return print(sanitizer, kind, site, stack);
    }
    keep(suspect);
}

/// Leaves a suspect of this run for the engine.
pub fn keep(suspect: Suspect) {
    let count = header!(pending_count).get() as usize;
    // The last slot is kept for what ends the run. The others come again with a later input.
    if let Some(slot) = header!(pending)
        .as_array_of_cells()
        .get(count)
        .filter(|_| suspect.fatal != 0 || count < MAX_PENDING - 1)
    {
        slot.set(suspect);
        header!(pending_count).update(|it| it + 1);
    }
}

fn print(sanitizer: Sanitizer, kind: &[u8], site: u64, stack: &Stack) {
    PROCESS.printed_sites[PROCESS.printed.get() % PROCESS.printed_sites.len()].set(site);
    PROCESS.printed.update(|it| it + 1);
    let kind = core::str::from_utf8(kind).unwrap_or_default();
    let _ = writeln!(sys::Stderr, "==asiago== ERROR: {}: {kind}", sanitizer.name());
    print_stack(stack);
}

pub fn print_stack(stack: &Stack) {
    for (depth, address) in stack.0.iter().take_while(|&&address| address != 0).enumerate() {
        let _ = writeln!(sys::Stderr, "    #{depth} {address:#x}");
    }
}

/// Reports what the run goes on after.
#[cold]
#[inline(never)]
pub fn survivable(sanitizer: Sanitizer, kind: &str) {
    let stack = Stack::here();
    record(sanitizer, kind.as_bytes(), Suspect::site_of(kind.as_bytes(), stack.place()), false, &stack);
}

/// Reports what ends the run.
#[cold]
#[inline(never)]
pub fn fatal(sanitizer: Sanitizer, kind: &str) -> ! {
    let stack = Stack::here();
    fatal_at(sanitizer, kind.as_bytes(), stack.place(), &stack)
}

pub fn fatal_at(sanitizer: Sanitizer, kind: &[u8], place: u64, stack: &Stack) -> ! {
    record(sanitizer, kind, Suspect::site_of(kind, place), true, stack);
    run::abandon(Status::Fault)
}
