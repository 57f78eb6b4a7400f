//! Programs whose set-up ends somewhere inside `main`: at `LLVMFuzzerRunDriver`, `__AFL_LOOP` or `__AFL_INIT`,
//! or where a network server first waits for a client.
//!
//! The server calls `main` at once, and serves from inside that call. The frames that are then open stay at
//! the top of the stack, as a part of the snapshot, and runs use the stack below them. A run of a driver calls
//! its callback. A run of an AFL++ harness returns from the macro, once more each time.

use core::cell::Cell;
use core::ffi::c_char;

use asiago_abi::{HOOK_AFL_INIT, HOOK_AFL_INPUT, HOOK_AFL_LOOP, HOOK_RUN_DRIVER, Status};

use crate::persistent::{Mode, PROCESS};
use crate::target::{self, Harness};
use crate::{arch, flavor, network, run, serve, sys};

/// More than the runtime's own frames above the place where `main` is paused.
const OWN_FRAMES: usize = 32;

pub struct State {
    /// What `LLVMFuzzerRunDriver` was given.
    pub callback: Cell<Option<Harness>>,
    /// Where `main` is paused, or 0.
    pub paused: Cell<usize>,
    /// A snapshot may put back a line late, which a return address cannot wait for.
    frames: [Cell<usize>; OWN_FRAMES],
    /// The current input of a server.
    input: Cell<(usize, usize)>,
}

/// How often this run has passed `__AFL_LOOP`.
static mut PASSES: u32 = 0;
/// The length of the input, once `__AFL_FUZZ_TESTCASE_LEN` has read it from a file.
static mut READ: Option<usize> = None;

/// Whether `main` is to be called at once. By itself, an AFL++ harness is an ordinary program.
pub fn is_wanted() -> bool {
    let hooks = HOOK_RUN_DRIVER | if PROCESS.is_server.get() { HOOK_AFL_INIT | HOOK_AFL_LOOP } else { 0 };
    (target::calls(hooks) || (PROCESS.is_server.get() && network::defers_snapshot()))
        && target::main().is_some()
}

/// Whether the program gets its input from us in memory, and so needs no file.
#[inline(always)]
pub fn copies_input() -> bool {
    // Taint follows the input from its file.
    network::is_on()
        || (target::calls(HOOK_AFL_INPUT) && PROCESS.deferred.paused.get() != 0 && !flavor::IS_TAINT)
}

pub fn set_up() -> ! {
    extern "C" fn call_main(_: usize, _: usize) {
        run::call_main()
    }
    if PROCESS.is_server.get() && !target::calls(HOOK_RUN_DRIVER) && !network::is_on() {
        // The program may open the file once, and read it again for each input.
        serve::write_input_file(&[]);
    }
    // SAFETY: the stack is mapped at start-up, and nothing else is running on it.
    unsafe { arch::enter(0, 0, call_main, run::stack(), PROCESS.resume.as_ptr()) };
    sys::exit(0)
}

/// The program is exiting before any input.
pub fn explain_early_exit() {
    if is_wanted() && PROCESS.deferred.paused.get() == 0 {
        let end = match () {
            _ if target::calls(HOOK_RUN_DRIVER) => "LLVMFuzzerRunDriver",
            _ if target::calls(HOOK_AFL_LOOP) => "__AFL_LOOP",
            _ if network::is_on() => "waiting for a client",
            _ => "__AFL_INIT",
        };
        for part in ["asiago: main did not get as far as ", end, "; check the program's arguments\n"] {
            sys::write_all(2, part.as_bytes());
        }
    }
}

/// Ends set-up. It returns once for each run of an AFL++ harness.
#[inline(never)]
fn pause() {
    extern "C" fn paused(_: usize, _: usize) {
        if flavor::IS_OWN {
            PROCESS.stack_top.set(PROCESS.deferred.paused.get() & !127);
            for (slot, word) in PROCESS.deferred.frames.iter().zip(own_frames()) {
                // SAFETY: the word is on the stack.
                slot.set(unsafe { word.read_volatile() });
            }
        }
        serve::serve()
    }
    if flavor::IS_OWN && !PROCESS.stack().contains(&arch::frame()) {
        sys::die("set-up must end on the first thread, and on the stack of main");
    }
    if target::calls(HOOK_AFL_INPUT) && header!(input_is_stdin).get() == 0 {
        sys::die("this harness gets its input in memory, as __AFL_FUZZ_TESTCASE_BUF; drop the @@");
    }
    // The frames of `main` must stay as they are.
    let top = if flavor::IS_OWN { crate::layout::SERVER_STACK.end } else { 0 };
    // SAFETY: nothing has used that stack yet.
    unsafe { arch::enter(0, 0, paused, top, PROCESS.deferred.paused.as_ptr()) };
}

fn own_frames() -> impl Iterator<Item = *mut usize> {
    (PROCESS.deferred.paused.get()..PROCESS.stack_end.get()).step_by(8).map(|at| at as *mut usize)
}

/// Runs an AFL++ harness from where its set-up ended. It returns only if this is none.
#[inline(always)]
pub fn resume(input: usize, len: usize) {
    let state = &PROCESS.deferred;
    if state.paused.get() == 0 {
        return;
    }
    state.input.set((input, len));
    // SAFETY: the run has not started, so the paused frames are as they were and nobody uses the statics.
    // The writes are volatile so as not to become a call.
    unsafe {
        (PASSES, READ) = (0, None);
        if flavor::IS_OWN {
            own_frames().zip(&state.frames).for_each(|(word, saved)| word.write_volatile(saved.get()));
        }
        arch::leave(state.paused.get())
    }
}

fn is_setting_up() -> bool {
    PROCESS.mode.get() == Mode::Idle && PROCESS.deferred.paused.get() == 0 && is_wanted()
}

/// For a network server. If set-up was still going on, it returns once for each run.
pub fn end_set_up() {
    if is_setting_up() {
        pause();
    }
}

export! {
    fn LLVMFuzzerRunDriver(count: *mut i32, values: *mut *mut *mut c_char, callback: Harness) -> i32 {
        let mut arguments = target::Arguments { count: *count, values: *values, ..PROCESS.arguments.get() };
        target::initialize_harness(&mut arguments);
        (*count, *values) = (arguments.count, arguments.values);
        PROCESS.arguments.set(arguments);
        PROCESS.deferred.callback.set(Some(callback));
        crate::flags::read();
        if PROCESS.is_server.get() {
            pause();
        }
        // The runs go on below this frame.
        PROCESS.stack_top.set((arch::frame() - arch::PAGE) & !127);
        crate::standalone::run_inputs();
        libc::exit(0)
    }

    /// What lies between it and a loop cannot depend on the input, so that is set-up too.
    fn __asiago_afl_init() {
        if is_setting_up() && !target::calls(HOOK_AFL_LOOP) {
            pause();
        }
    }

    fn __asiago_afl_loop() -> i32 {
        if is_setting_up() {
            pause();
        }
        PASSES += 1;
        if PASSES > 1 && !matches!(PROCESS.mode.get(), Mode::Standalone | Mode::ProgramChild) {
            run::check_leaks_from_here();
            run::abandon(Status::Clean);
        }
        (PASSES == 1).into()
    }

    /// Fills the buffer with the input, and gives its length.
    fn __asiago_afl_input(buffer: *mut u8, size: usize) -> isize {
        if let Some(len) = READ {
            return len as isize;
        }
        let mut len = 0;
        if copies_input() {
            let (input, whole) = PROCESS.deferred.input.get();
            len = whole.min(size);
            libc::memcpy(buffer.cast(), input as *const _, len);
        } else {
            while let read @ 1.. = libc::read(0, buffer.add(len).cast(), size - len) {
                len += read as usize;
            }
        }
        READ = Some(len);
        len as isize
    }
}
