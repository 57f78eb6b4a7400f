//! The checkpoint: the last place in a run that the input cannot have influenced.
//!
//! The server runs the program as far as that, and serves from there. What lies before it, the *prelude*, is then
//! part of the snapshot. Unlike set-up it still belongs to every run: its coverage and suspects are added to
//! each, and its blocks can leak.
//!
//! In a program with `main`, [`calls`] finds the place. In a harness the compiler has marked it, and has split the
//! prelude into *parts* where guards on the input or copies of it come between. Those are put off while the
//! checkpoint is sought, and each run makes them in their order and skips the parts.

mod calls;
mod parts;

use core::cell::Cell;
use core::ptr::NonNull;

use asiago_abi::{Reply, Suspect};

use crate::persistent::{Mode, PROCESS};
use crate::{arch, coverage, flavor, heap, layout, leak, run, sense, serve, sys, target};

/// How the trial tells the server that the checkpoint is worth taking.
const WORTH_TAKING: usize = 0xa6;
/// About 10 µs. Less is not worth a second process for the audit.
const LEAST_WORK: u64 = 4000;
/// Clearing so many bytes takes a unit of work.
const CLEARED_PER_WORK: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Phase {
    #[expect(dead_code, reason = "it is the zero that the state starts as")]
    None = 0,
    /// A child tries first, since the server could not go back.
    Trial,
    Seeking,
    Taken,
}

pub struct State {
    phase: Cell<Phase>,
    /// The stack pointer of a program that is paused in a call of ours.
    paused: Cell<usize>,
    /// The current input, and the harness's copy of it.
    input: Cell<(usize, usize)>,
    copy: Cell<usize>,
    /// Whether an input that a guard turns away leaks a block of an earlier part.
    leaks_at_guard: Cell<bool>,
    calls: calls::State,
    parts: parts::State,
}

fn state() -> &'static State {
    &PROCESS.flavor.checkpoint
}

#[inline(always)]
pub fn is_sought() -> bool {
    matches!(state().phase.get(), Phase::Trial | Phase::Seeking)
}

#[inline(always)]
pub fn is_taken() -> bool {
    state().phase.get() == Phase::Taken
}

/// Whether this run has the whole prelude behind it.
pub fn is_passed() -> bool {
    is_taken() && state().parts.are_all_skipped()
}

/// Whether a run may unmap memory that the leak check takes for a root.
pub fn has_mapped_roots() -> bool {
    state().calls.has_mapped_writable.get()
}

/// In the server, before set-up is frozen. It returns if there is no checkpoint, and otherwise serves from there.
pub fn take() -> Reply {
    header!(has_checkpoint).set(0);
    header!(checkpoint_work).set(0);
    let is_marked = || target::main().is_none() && optional!(__asiago_has_checkpoint: NonNull<u8>).is_some();
    // Taint has to follow the input from where the program is handed it. A server gets it with no system call.
    if flavor::IS_TAINT
        || !sys::single_threaded()
        || PROCESS.deferred.paused.get() != 0
        || crate::network::is_on()
        || (target::harness().is_some() && !is_marked())
    {
        return Reply::Done;
    }
    serve::tick();
    let child = sys::call(libc::SYS_fork, []);
    if child == 0 {
        serve::die_with_parent();
        PROCESS.identity.forks_runner.set(true);
        crate::identity::forked();
        seek(Phase::Trial);
    }
    let status = serve::wait_for(child);
    coverage::clear_all();
    if libc::WIFEXITED(status) && libc::WEXITSTATUS(status) as usize == WORTH_TAKING {
        seek(Phase::Seeking);
    }
    serve::tick();
    Reply::Done
}

fn seek(phase: Phase) -> ! {
    extern "C" fn call_program(_: usize, _: usize) {
        let Some(harness) = target::harness() else { run::call_main() };
        // SAFETY: it is an empty input.
        let result = unsafe { harness(NonNull::dangling().as_ptr(), 0) };
        if !is_taken() {
            give_up();
        }
        if !is_passed() {
            heap::disown_prelude();
        }
        let (input, len) = state().input.get();
        // SAFETY: `resume` had this slice. The call of `enter` that led here is over, and the run's own is not.
        unsafe {
            let input = core::slice::from_raw_parts(input as *const u8, len);
            run::end_harness(harness, state().copy.get(), input, result);
            arch::leave(PROCESS.resume.get())
        }
    }
    if target::harness().is_none() {
        serve::write_input_file(&[]);
    }
    state().phase.set(phase);
    // What set-up has printed is news again in a run.
    PROCESS.printed_sites.iter().for_each(|site| site.set(0));
    heap::freeze();
    flavor::fake_stack::freeze();
    PROCESS.work.set(0);
    PROCESS.running.set(true);
    calls::watch();
    // SAFETY: the stack is mapped at start-up, and nothing else is running on it.
    unsafe { arch::enter(0, 0, call_program, run::stack(), PROCESS.resume.as_ptr()) };
    give_up()
}

/// If this is no trial, the engine starts the server again and asks for no checkpoint.
fn give_up() -> ! {
    sys::exit(1)
}

/// Ends the prelude, with the program's frames from `lowest` up. It is called on the server's stack.
fn serve_from(lowest: usize) -> ! {
    let state = state();
    calls::stop_watching();
    PROCESS.running.set(false);
    let work = state.parts.end_one() + PROCESS.work.get();
    let pays = work >= LEAST_WORK + state.parts.cost();
    if work >= LEAST_WORK {
        header!(checkpoint_work).set(work);
    }
    // The program's own child process, or a coroutine, may have got here.
    let is_sound = PROCESS.mode.get() == Mode::Idle
        && sys::single_threaded()
        && PROCESS.stack().contains(&lowest)
        && !state.leaks_at_guard.get();
    if !is_sound || !pays {
        give_up();
    }
    if state.phase.replace(Phase::Taken) == Phase::Trial {
        sys::exit(WORTH_TAKING);
    }
    PROCESS.stack_top.set(lowest & !127);
    sense::prelude::end();
    header!(has_checkpoint).set(1);
    serve::tick();
    serve::answer_commands(Reply::Done)
}

/// Takes the checkpoint here if it is being sought, and then returns once for each run.
#[inline(never)]
pub fn reach() {
    extern "C" fn paused(_: usize, _: usize) {
        serve_from(state().paused.get())
    }
    if is_sought() {
        // SAFETY: the server's frames on that stack are never returned to.
        unsafe { arch::enter(0, 0, paused, layout::SERVER_STACK.end, state().paused.as_ptr()) };
    }
}

/// Goes on from the checkpoint. It returns only if there is none.
#[inline(always)]
pub fn resume(input: &[u8]) {
    if !is_taken() {
        return;
    }
    let state = state();
    if target::harness().is_some() {
        state.input.set((input.as_ptr() as usize, input.len()));
        state.copy.set(flavor::copy_input(input));
        crate::flags::apply(state.copy.get(), input.len());
    }
    state.parts.skip_first();
    // SAFETY: the run has not started, so the paused frames are as they were.
    unsafe {
        match state.paused.get() {
            0 => calls::resume(),
            paused => arch::leave(paused),
        }
    }
}

/// For one that the engine cannot be told of now.
pub fn note_suspect(suspect: Suspect) {
    if is_sought() {
        state().parts.note(suspect);
    }
}

/// A run is about to clear a large block of the prelude. From the start, that would have touched no page.
pub fn note_clearing(len: usize) {
    if len as u64 / CLEARED_PER_WORK > header!(checkpoint_work).get() {
        crate::reset::kernel::give_up(libc::SYS_madvise as u32);
    }
}

/// The program is exiting.
pub fn note_exit() {
    if is_sought() {
        give_up();
    }
}

/// The program's `main` may call a function that has the harness's name.
fn is_sought_in_harness() -> bool {
    is_sought() && target::main().is_none()
}

export! {
    /// Ends a part. It tells whether to pass over what comes before the next.
    fn __asiago_puts_off(is_guard: u32) -> bool {
        if is_sought_in_harness() {
            state().parts.end_one();
            if is_guard != 0 && state().phase.get() == Phase::Trial && PROCESS.detect_leaks.get() && leak::is_any() {
                state().leaks_at_guard.set(true);
            }
        }
        is_sought_in_harness()
    }

    /// Ends the last part. It tells whether a run goes on from here, and so has to fetch its input.
    fn __asiago_checkpoint() -> bool {
        let is_sought = is_sought_in_harness();
        if is_sought {
            reach();
        }
        is_sought
    }

    fn __asiago_input_data() -> usize {
        state().copy.get()
    }

    fn __asiago_input_size() -> usize {
        state().input.get().1
    }

    /// Starts a part other than the first. It tells whether that has run already.
    fn __asiago_skips() -> bool {
        is_taken() && state().parts.skip_next()
    }
}
