//! Who the program is told that it is: the executable that the user built, and the process that did its set-up.
//!
//! Inputs run in a variant, and in a child of the server. If set-up has asked for the process's id, that child
//! goes by the same one, and the id is translated wherever the program hands it back to libc.

use core::cell::Cell;
use core::fmt::Write;

use crate::cell::Global;
use crate::interpose::Call;
use crate::persistent::{Mode, PROCESS};
use crate::start::Strings;
use crate::sys::{self, PATH_MAX, Path};

pub struct State {
    /// The ids of the server and of its parent, once set-up has asked for either.
    shown: Cell<isize>,
    parent: Cell<isize>,
    /// The true id of the child that goes by `shown`, or 0.
    runner: Cell<isize>,
    /// Whether the next child is one that runs inputs.
    pub forks_runner: Cell<bool>,
    /// Empty if `argv[0]` names no file.
    executable: Global<Path>,
}

/// Whoever starts a variant passes the user's executable as `argv[0]`.
pub fn init(values: Strings, environment: Strings) {
    // SAFETY: the kernel put `argv` there, and it ends in a null pointer.
    let program = unsafe { *values } as usize;
    let Ok(fd) = usize::try_from(sys::call_unsupervised(libc::SYS_open, [program, libc::O_PATH as usize]))
    else {
        return;
    };
    // SAFETY: nothing reads it before start-up is over.
    let (mut link, executable) = (Path::EMPTY, unsafe { PROCESS.identity.executable.get_mut() });
    let _ = write!(link, "/proc/self/fd/{fd}");
    let to = executable.bytes.as_mut_ptr() as usize;
    executable.len =
        sys::call_unsupervised(libc::SYS_readlink, [link.address(), to, PATH_MAX - 1]).max(0) as usize;
    sys::close(fd);
    // SAFETY: the auxiliary vector follows the environment's null pointer, and ends with a type of 0.
    unsafe {
        let variables = (0..).take_while(|&index| !(*environment.add(index)).is_null()).count();
        let mut entry = environment.add(variables + 1).cast::<[usize; 2]>();
        while (*entry)[0] != 0 {
            if (*entry)[0] == libc::AT_EXECFN as usize {
                (*entry)[1] = program;
            }
            entry = entry.add(1);
        }
    }
}

/// Call it first in each new child.
pub fn forked() {
    let state = &PROCESS.identity;
    if state.forks_runner.take() && state.shown.get() != 0 {
        state.runner.set(sys::call(libc::SYS_getpid, []));
    }
}

/// Makes one of the system calls that give an id.
fn ask(number: i64) -> isize {
    let state = &PROCESS.identity;
    if state.shown.get() == 0 && matches!(PROCESS.mode.get(), Mode::Idle | Mode::Loop) {
        state.shown.set(sys::call(libc::SYS_getpid, []));
        state.parent.set(sys::call(libc::SYS_getppid, []));
    }
    match sys::call(number, []) {
        id if state.runner.get() == 0 => id,
        id if id == state.runner.get() => state.shown.get(),
        id if id == state.shown.get() => state.parent.get(),
        id => id,
    }
}

pub fn process_id(_: Call) -> Option<isize> {
    Some(ask(libc::SYS_getpid))
}

pub fn thread_id(_: Call) -> Option<isize> {
    Some(ask(libc::SYS_gettid))
}

pub fn parent_id(_: Call) -> Option<isize> {
    Some(ask(libc::SYS_getppid))
}

pub fn make_real(id: &mut usize) {
    let state = &PROCESS.identity;
    if state.runner.get() != 0 && *id as i32 as isize == state.shown.get() {
        *id = state.runner.get() as usize;
    }
}

/// For a function whose first arguments are ids.
pub fn takes_ids<const COUNT: usize>(call: Call) -> Option<isize> {
    call.arguments[..COUNT].iter_mut().for_each(make_real);
    None
}

/// What follows `/proc/`, if the C string starts with that.
#[inline(always)]
fn within_proc(path: usize) -> Option<&'static [u8]> {
    const PROC: &[u8] = b"/proc/";
    // SAFETY: the program passed a C string, and nothing after its end is read.
    unsafe {
        let is_at = |(at, &byte): (usize, &u8)| ((path + at) as *const u8).read_volatile() == byte;
        (path != 0 && PROC.iter().enumerate().all(is_at)).then(|| sys::bytes_of((path + PROC.len()) as _))
    }
}

fn number(part: &[u8]) -> Option<usize> {
    core::str::from_utf8(part).ok()?.parse().ok()
}

fn names_executable(within: &[u8]) -> bool {
    let [process @ .., b'/', b'e', b'x', b'e'] = within else { return false };
    let is_own = match number(process) {
        Some(mut id) => {
            make_real(&mut id);
            id as isize == sys::call(libc::SYS_getpid, [])
        }
        None => [&b"self"[..], b"thread-self"].iter().any(|name| name.iter().eq(process)),
    };
    is_own && PROCESS.identity.executable.len != 0
}

/// Makes the call with the true ids in `/proc/ID` and `/proc/…/task/ID`.
#[cold]
#[inline(never)]
fn with_real_ids(call: Call, index: usize, within: &[u8]) -> Option<isize> {
    if PROCESS.identity.runner.get() == 0 {
        return None;
    }
    let (mut path, mut may_be_id) = (Path::EMPTY, true);
    path.push(b"/proc").ok()?;
    for (depth, part) in within.split(|&byte| byte == b'/').enumerate() {
        match number(part).filter(|_| may_be_id) {
            Some(mut id) => {
                make_real(&mut id);
                write!(path, "/{id}").ok()?;
            }
            None => path.push(b"/").and_then(|()| path.push(part)).ok()?,
        }
        may_be_id = depth == 1 && matches!(part, [b't', b'a', b's', b'k']);
    }
    call.arguments[index] = path.address();
    Some(call.make())
}

/// For a function that follows the path in one of its arguments.
pub fn takes_path<const INDEX: usize>(call: Call) -> Option<isize> {
    let within = within_proc(call.arguments[INDEX])?;
    if !names_executable(within) {
        return with_real_ids(call, INDEX, within);
    }
    call.arguments[INDEX] = PROCESS.identity.executable.address();
    None
}

/// For `readlink`, whose path is followed by a buffer and its size.
pub fn reads_link<const INDEX: usize>(call: Call) -> Option<isize> {
    let within = within_proc(call.arguments[INDEX])?;
    let (to, room) = (call.arguments[INDEX + 1], call.arguments[INDEX + 2]);
    if !names_executable(within) || room == 0 {
        return with_real_ids(call, INDEX, within);
    }
    let executable = &PROCESS.identity.executable;
    let len = executable.len.min(room);
    // SAFETY: the program passed a buffer of this size, which `memcpy`'s interceptor checks.
    unsafe { libc::memcpy(to as _, executable.address() as _, len) };
    Some(len as isize)
}
