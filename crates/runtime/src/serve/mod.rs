//! The server: answers the engine's commands by running batches.

pub mod records;

use core::ffi::CStr;
use core::sync::atomic::Ordering;

use asiago_abi::{CHANNEL_FD, Command, MAX_EDGES, MEMORY_FD, Reply, Shared, Usage};

use self::records::Verdict;
use crate::persistent::{Mode, PROCESS};
use crate::{arch, coverage, flavor, run, shared, signals, sys, target};

/// Puts the counters where the engine sees them, before any code of the program runs.
pub fn attach() {
    let counters = target::tables_end() + asiago_abi::MAX_EXTRA_COUNTERS;
    if counters > MAX_EDGES {
        sys::die("the program has more than 16 million edges");
    }
    let (len, flags) = ((counters * 4).next_multiple_of(arch::PAGE), libc::MAP_SHARED | libc::MAP_FIXED);
    let offset = core::mem::offset_of!(Shared, counters);
    sys::call(
        libc::SYS_mmap,
        [target::counters(), len, sys::READ_WRITE as usize, flags as usize, MEMORY_FD as usize, offset],
    );
    sys::close(MEMORY_FD as usize);
    sys::call(libc::SYS_fcntl, [CHANNEL_FD as usize, libc::F_SETFD as usize, libc::FD_CLOEXEC as usize]);
}

pub fn receive() -> Command {
    let mut byte = [0];
    sys::read_all(CHANNEL_FD as usize, &mut byte);
    let command = Command::from_wire(byte[0].into()).unwrap_or_else(|| sys::exit(0));
    flavor::set_gates(command);
    command
}

pub fn send(reply: Reply) {
    if !sys::write_all(CHANNEL_FD as usize, &[reply as u8]) {
        sys::exit(0);
    }
}

/// Replies from the server itself, which then has no live child.
fn answer(reply: Reply) {
    let (own, children) = (sys::usage(libc::RUSAGE_SELF), sys::usage(libc::RUSAGE_CHILDREN));
    let total = Usage {
        cpu_micros: own.cpu_micros + children.cpu_micros,
        page_faults: own.page_faults + children.page_faults,
    };
    header!(usage).set([total, Usage::default()]);
    header!(has_threads).set((!sys::single_threaded()).into());
    send(reply);
}

pub fn serve() -> ! {
    let (top, mut unused) = (if flavor::IS_OWN { crate::layout::SERVER_STACK.end } else { 0 }, 0);
    // SAFETY: the stack is mapped at start-up, and no frame that is on it now will be returned to.
    unsafe { arch::enter(0, 0, serve_here, top, &raw mut unused) };
    sys::exit(0)
}

extern "C" fn serve_here(_: usize, _: usize) {
    header!(edges).set(target::edges() as u32);
    header!(is_harness).set(target::harness().is_some().into());
    header!(custom).set(if target::harness().is_some() { crate::custom::defined() } else { 0 });
    signals::listen_to_engine();
    coverage::init();
    flavor::begin_serving();
    if header!(keep_output).get() == 0 {
        // Until now, what the program printed went to the engine, in case it did not get this far.
        for fd in [1, 2] {
            sys::open(c"/dev/null", libc::O_WRONLY).inspect(|&null| sys::move_fd(null, fd, 0));
        }
    }
    answer_commands(Reply::Ready)
}

pub fn answer_commands(mut reply: Reply) -> ! {
    let (mut frozen, mut has_snapshot) = (false, false);
    loop {
        answer(reply);
        if reply == Reply::Spent {
            sys::exit(0);
        }
        let command = receive();
        if matches!(command, Command::Fork | Command::Snapshot) && !core::mem::replace(&mut frozen, true) {
            flavor::freeze();
        }
        // A server that is started during an audit is asked for a fork first.
        if command == Command::Snapshot && !core::mem::replace(&mut has_snapshot, true) {
            flavor::take_snapshot();
        }
        reply = match command {
            Command::Loop => each_input(in_this_process),
            Command::Checkpoint => crate::checkpoint::take(),
            Command::Snapshot if flavor::IS_OWN => flavor::supervise(),
            _ => each_input(in_a_child),
        };
    }
}

/// Makes `index` the current input, and gives its bytes.
#[inline(always)]
pub fn begin(index: u32) -> &'static [u8] {
    header!(current).set(index);
    header!(ending).set(0);
    header!(extra_work).set(0);
    header!(interrupted).set(0);
    header!(pending_count).set(0);
    let start = index.checked_sub(1).map_or(0, |before| shared::ends()[before as usize]);
    let input = &shared::inputs()[start as usize..shared::ends()[index as usize] as usize];
    let input = crate::inject::take(input);
    if target::harness().is_none() && !crate::deferred::copies_input() {
        write_input_file(input);
    }
    tick();
    input
}

/// Tells the engine's watch that a run has started or ended.
#[inline(always)]
pub fn tick() {
    let serial = shared::serial();
    serial.store(serial.load(Ordering::Relaxed) + 1, Ordering::Release);
}

/// The file is opened anew each time, as the program may have changed, moved or removed it.
pub fn write_input_file(input: &[u8]) {
    let path = CStr::from_bytes_until_nul(shared::input_path()).unwrap_or_default();
    let open = || sys::open(path, libc::O_RDWR | libc::O_CREAT);
    let file = open().or_else(|| {
        sys::call(libc::SYS_unlink, [path.as_ptr() as usize]);
        open()
    });
    // Truncating last keeps the file's pages.
    let Some(fd) = file
        .filter(|&fd| sys::write_all(fd, input) && sys::call(libc::SYS_ftruncate, [fd, input.len()]) == 0)
    else {
        sys::die("cannot write the input file");
    };
    if header!(input_is_stdin).get() != 0 {
        sys::call(libc::SYS_lseek, [fd, 0, libc::SEEK_SET as usize]);
        sys::move_fd(fd, 0, 0);
    } else {
        sys::close(fd);
    }
}

/// Runs the rest of the batch, committing each result at once. `run` gives a reply to end the batch with.
fn each_input(run: fn(&[u8]) -> Option<Reply>) -> Reply {
    while header!(committed).get() < header!(count).get() && !records::must_pause() {
        let failure = run(begin(header!(committed).get()));
        tick();
        if let Some(reply) = failure {
            coverage::clear_all();
            return reply;
        }
        conclude();
        if PROCESS.must_restart.get() {
            return Reply::Spent;
        }
    }
    Reply::Done
}

fn conclude() {
    coverage::adopt_cold();
    Verdict::of_run().write();
    records::commit();
}

/// With no reset, a run that fails takes the server with it.
pub fn conclude_and_exit() -> ! {
    tick();
    conclude();
    answer(Reply::Spent);
    sys::exit(0)
}

fn in_this_process(input: &[u8]) -> Option<Reply> {
    flavor::next_epoch();
    PROCESS.mode.set(Mode::Loop);
    run::input(input);
    PROCESS.mode.set(Mode::Idle);
    if flavor::is_exhausted() {
        PROCESS.must_restart.set(true);
    }
    None
}

fn in_a_child(input: &[u8]) -> Option<Reply> {
    PROCESS.identity.forks_runner.set(true);
    // SAFETY: the server has one thread.
    let pid = unsafe { libc::fork() };
    PROCESS.identity.forks_runner.set(false);
    if pid == 0 {
        die_with_parent();
        PROCESS.mode.set(Mode::Fork);
        coverage::prefault();
        flavor::prefault();
        run::input(input);
        run::end_child();
    }
    let status = wait_for(pid as isize);
    flavor::after_child();
    if header!(ending).get() == 0
        && libc::WIFEXITED(status)
        && target::harness().is_none()
        && header!(pending_count).get() == 0
    {
        // It left through `_exit`.
        header!(ending).set(asiago_abi::Status::Clean as u32);
    }
    (header!(ending).get() == 0).then_some(Reply::Died)
}

pub fn die_with_parent() {
    sys::call(libc::SYS_prctl, [libc::PR_SET_PDEATHSIG as usize, libc::SIGKILL as usize]);
}

pub fn wait_for(child: isize) -> i32 {
    if child < 0 {
        sys::die("cannot fork");
    }
    shared::runner().store(child as u32, Ordering::Relaxed);
    let mut status = 0i32;
    sys::retry(libc::SYS_wait4, [child as usize, &raw mut status as usize, 0, 0]);
    header!(wait_status).set(status);
    status
}
