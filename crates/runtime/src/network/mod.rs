//! The network of a program that is fuzzed as a server: sockets that exist only here, and one client, which
//! sends the messages of the input.
//!
//! libc's own functions are overwritten with jumps to the hooks in these modules. So the emulation lies below
//! every sanitizer's interceptors, whose checks stay as they are; stdio and libraries that are not instrumented
//! reach it too; and a program that is no server pays nothing.
//!
//! # Safety
//!
//! Every hook has the contract of the system call that it stands for, and gives that call's result or the
//! negated error number. It touches no memory that the kernel would not.
#![allow(unsafe_op_in_unsafe_fn)]

mod client;
mod descriptors;
mod events;
mod hooks;
mod idle;
pub mod process;
mod sockets;
mod transfer;
mod wait;

use core::cell::Cell;
use core::ffi::CStr;
use core::fmt::{self, Write};
use core::ops::Range;

use asiago_abi::{MEMORY_FD, NETWORK_VARIABLE, PROBE_IS_TOOL, PROBE_PREFIX, Service};

use crate::arch::patch::call_as_program;
use crate::cell::Global;
use crate::persistent::PROCESS;
use crate::start::{self, Strings};
use crate::{arch, sys};

type Arguments = [usize; 6];

/// With no engine, the input comes as standard input, which is moved here.
const INPUT_FD: usize = MEMORY_FD as usize;

/// It is a mapping of its own, which a reset rewinds and the leak check scans. It starts as zeros.
struct Network {
    /// The process that the client talks to. A child of `vfork` shares this memory, and must leave it alone.
    owner: Cell<isize>,
    client: client::Client,
    waits: wait::State,
    process: process::State,
    watches: events::Watches,
    sockets: sockets::Table,
}

static INSTALLED: Global<Cell<Option<(Service, &'static Network)>>> = Global::new(Cell::new(None));

#[inline(always)]
pub fn is_on() -> bool {
    INSTALLED.get().is_some()
}

/// Whether set-up goes on until the program first waits for a client.
pub fn defers_snapshot() -> bool {
    INSTALLED.get().is_some_and(|(service, _)| !service.runs_from_start)
}

fn service() -> Service {
    INSTALLED.get().map(|(service, _)| service).unwrap_or_default()
}

#[inline(always)]
fn network() -> &'static Network {
    INSTALLED.get().map_or_else(|| unreachable!(), |(_, network)| network)
}

fn memory() -> Range<usize> {
    let start = core::ptr::from_ref(network()) as usize;
    start..start + size_of::<Network>()
}

/// Before any constructor.
pub fn install(environment: Strings) {
    let Some(digits) = start::variable(environment, NETWORK_VARIABLE) else { return };
    // SAFETY: a variable's value is a C string.
    let word = core::str::from_utf8(unsafe { sys::bytes_of(digits) }).ok().and_then(|it| it.parse().ok());
    let service =
        Service::from_word(word.unwrap_or_else(|| sys::die("ASIAGO_NETWORK is for asiago's own use")));
    let (len, flags) = (size_of::<Network>(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let start = sys::call(libc::SYS_mmap, [0, len, sys::READ_WRITE as usize, flags as usize, usize::MAX, 0]);
    if start < 0 {
        sys::die("cannot map memory for the emulated network");
    }
    // SAFETY: it is mapped for good, and all zeros is a valid value.
    INSTALLED.set(Some((service, unsafe { &*(start as *const Network) })));
    begin_run(0, 0);
    if !PROCESS.is_server.get() {
        sys::call(libc::SYS_dup3, [0, INPUT_FD, libc::O_CLOEXEC as usize]);
    }
    descriptors::open_console();
    hooks::each(overwrite);
    crate::export::clear_error();
}

/// An older libc may lack the function, and then no program calls it.
fn overwrite(name: &CStr, hook: usize) {
    // SAFETY: the name is a C string.
    let function = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize;
    if function == 0 {
        return;
    }
    let (jump, code) = (arch::patch::jump_to(hook as u32), libc::PROT_READ | libc::PROT_EXEC);
    let pages = function & !(arch::PAGE - 1)..function + jump.len();
    if !sys::protect(pages.clone(), code | libc::PROT_WRITE) {
        sys::die("cannot emulate sockets, since this system does not let a process change its code");
    }
    // SAFETY: no function is shorter than the jump, and there is no other thread that could be in it.
    unsafe { arch::copy_bytes(function, jump.as_ptr() as usize, jump.len()) };
    sys::protect(pages, code);
}

/// The input must stay where it is until the run ends.
#[inline(always)]
pub fn begin_run(input: usize, len: usize) {
    if is_on() {
        network().owner.set(sys::call(libc::SYS_getpid, []));
        network().client.input.set((input, len));
    }
}

fn is_owner() -> bool {
    sys::call(libc::SYS_getpid, []) == network().owner.get()
}

/// Tells the engine what a probe has seen.
fn tell(word: &str, details: impl fmt::Display) {
    if service().is_probe && is_owner() {
        let _ = writeln!(sys::Stderr, "\n{PROBE_PREFIX}{word}{details}");
    }
}

/// Ends a probe of a program that does what no server would, unless the user has said that it is one.
fn rule_out() {
    if service().is_probe && service().port.is_none() && is_owner() {
        tell(PROBE_IS_TOOL, "");
        sys::exit(0);
    }
}

const fn error(number: i32) -> isize {
    -(number as isize)
}

unsafe fn load<T: Copy>(at: usize) -> T {
    (at as *const T).read_unaligned()
}

unsafe fn store<T>(at: usize, value: T) {
    (at as *mut T).write_unaligned(value);
}

/// Fills a buffer as far as the `socklen_t` at `size` allows, and puts the whole length there.
unsafe fn store_sized<T>(buffer: usize, size: usize, value: &T, len: usize) {
    if buffer != 0 && size != 0 {
        arch::copy_bytes(buffer, core::ptr::from_ref(value) as usize, len.min(load::<u32>(size) as usize));
        store(size, len as u32);
    }
}
