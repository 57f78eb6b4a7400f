//! Batches under a snapshot.
//!
//! After each input only the hot lines of memory are put back, and only the hot counters are read. Every so
//! often, and before any result that matters, all the rest is verified. If something else did change, it
//! becomes hot, and the inputs since the last verification run again. So the results are those of a full
//! reset, at a cost that follows what runs really write.

use asiago_abi::{Command, RECORD_VANISHED, Reply, Status, Suspect, Want};

use crate::persistent::{Mode, PROCESS};
use crate::serve::records::{self, Verdict};
use crate::serve::{self, begin, receive, send, tick};
use crate::{coverage, reset, run, shared, sys};

/// Runs may take this many times the work of a verification between two of them.
const WORK_PER_VERIFICATION: u64 = 48;
/// What a run costs beyond its counted work.
const WORK_PER_RUN: u64 = 40;

/// How the child tells the server why it exits. Any other exit is a death.
const RETIRED: usize = 0xa5;

/// Has a child serve batches until one dies or meets an obstacle. The server itself stays pristine.
pub fn supervise() -> Reply {
    loop {
        if header!(obstacle).get() != 0 {
            return Reply::Obstacle;
        }
        // libc's `fork` would change its own data, which the snapshot was taken of.
        let pid = sys::call(libc::SYS_fork, []);
        if pid == 0 {
            work();
        }
        let status = serve::wait_for(pid);
        coverage::clear_all();
        if header!(obstacle).get() == 0 {
            return if libc::WIFEXITED(status) && libc::WEXITSTATUS(status) as usize == RETIRED {
                Reply::Done
            } else {
                Reply::Died
            };
        }
    }
}

fn work() -> ! {
    serve::die_with_parent();
    PROCESS.identity.forks_runner.set(true);
    crate::identity::forked();
    reset::arm();
    PROCESS.mode.set(Mode::Snapshot);
    let mut window = 1;
    loop {
        run_batch(&mut window);
        if PROCESS.must_restart.get() {
            sys::exit(RETIRED);
        }
        header!(usage).as_array_of_cells()[1].set(sys::usage(libc::RUSAGE_SELF));
        send(Reply::Done);
        if receive() != Command::Snapshot {
            sys::exit(RETIRED);
        }
    }
}

/// `window` is how many inputs may go unverified. It doubles while nothing new is written.
fn run_batch(window: &mut u32) {
    let mut index = header!(committed).get();
    let mut unverified_work = 0;
    // The input whose fault is being checked by a second run, and whether stale memory can explain it.
    let mut doubted: Option<(u32, Suspect, bool)> = None;
    while index < header!(count).get() {
        run::input(begin(index));
        tick();
        reset::rewind();
        let mut verdict = Verdict::of_run();
        unverified_work += verdict.work() + WORK_PER_RUN;
        if let Some((at, suspect, was_stale)) = &doubted
            && *at == index
            && header!(ending).get() != Status::Fault as u32
        {
            records::append_at(RECORD_VANISHED, (*was_stale).into(), suspect.to_words());
        }
        index += 1;
        let unverified = index - header!(committed).get();
        let last = index == header!(count).get() || records::must_pause() || PROCESS.must_restart.get();
        if !(last
            || verdict.matters()
            || unverified >= *window
            || index <= header!(careful_until).get()
            || header!(want).get() == Want::Comparisons as u32
            || header!(want).get() == Want::Verified as u32
            || unverified_work
                > WORK_PER_VERIFICATION * (reset::memory::verification_work() + coverage::groups() as u64))
        {
            verdict.write();
            continue;
        }
        let new_lines = reset::memory::verify(unverified, core::mem::take(&mut unverified_work));
        let new_groups = coverage::adopt_cold();
        // The wipe after a fault goes deep, and so can remove what an earlier input left to cause it.
        let is_in_doubt = unverified > 1
            && header!(ending).get() == Status::Fault as u32
            && header!(pending_count).get() != 0;
        if !new_lines && !new_groups && !is_in_doubt {
            *window = window.saturating_mul(2).min(unverified.saturating_mul(2).max(*window));
            // The next run takes the prelude's objects apart, and the one after it would fault on them.
            if crate::checkpoint::is_taken() && reset::memory::has_forgotten() {
                *window = 1;
            }
        } else if unverified > 1 {
            if let Some(suspect) = shared::pending().map(|slot| slot.get()).find(|it| it.fatal != 0) {
                doubted = Some((index - 1, suspect, new_lines));
            }
            coverage::clear_all();
            index = header!(committed).get();
            header!(words).set(header!(committed_words).get());
            *window = (unverified / 4).max(1);
            continue;
        } else if new_groups {
            verdict = Verdict::of_run();
        }
        verdict.write();
        records::commit();
        if last || PROCESS.must_restart.get() {
            return;
        }
    }
}
