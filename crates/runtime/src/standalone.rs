//! Where the inputs come from when no engine has started the program.

use core::ffi::CStr;

use asiago_abi::INPUTS_VARIABLE;

use crate::persistent::PROCESS;
use crate::start::{self, Strings};
use crate::{flavor, inject, layout, run, sys, target};

/// The size of the count, and of each length.
const NUMBER: usize = size_of::<u64>();

/// The file that [`INPUTS_VARIABLE`] names. It is mapped, since the program may close any descriptor.
#[derive(Clone, Copy)]
pub struct Sequence {
    /// 0 if there is none.
    start: usize,
    len: usize,
    is_writable: bool,
}

/// Call it before the harness's set-up, which may change the working folder or start other programs.
pub fn open_sequence(environment: Strings) {
    let Some(path) = start::variable(environment, INPUTS_VARIABLE) else { return };
    let open = |flags: i32| {
        usize::try_from(sys::call_unsupervised(libc::SYS_open, [path as usize, flags as usize])).ok()
    };
    let writable = open(libc::O_RDWR);
    let Some(fd) = writable.or_else(|| open(libc::O_RDONLY)) else {
        sys::die("cannot open the file that ASIAGO_INPUTS names");
    };
    let len = sys::call(libc::SYS_lseek, [fd, 0, libc::SEEK_END as usize]).max(0) as usize;
    let protection = if writable.is_some() { sys::READ_WRITE } else { libc::PROT_READ };
    let start = sys::call(libc::SYS_mmap, [0, len, protection as usize, libc::MAP_SHARED as usize, fd, 0]);
    sys::close(fd);
    if start < 0 || len < NUMBER {
        sys::die("cannot map the file that ASIAGO_INPUTS names, or it lacks its count");
    }
    PROCESS.sequence.set(Sequence { start: start as usize, len, is_writable: writable.is_some() });
    // SAFETY: the name is a C string.
    unsafe { libc::unsetenv(INPUTS_VARIABLE.as_ptr()) };
}

pub fn run_inputs() {
    flavor::next_epoch();
    if target::harness().is_none() {
        run::input(&[]);
    }
    match PROCESS.sequence.get() {
        Sequence { start: 0, .. } => run_files(),
        sequence => run_sequence(sequence),
    }
}

fn run_sequence(Sequence { start, len, is_writable }: Sequence) {
    // SAFETY: the file is mapped for good, and only its count is written.
    let mut rest = unsafe { core::slice::from_raw_parts((start + NUMBER) as *const u8, len - NUMBER) };
    let mut begun = 0u64;
    while !rest.is_empty() {
        let record = rest
            .split_first_chunk::<NUMBER>()
            .and_then(|(len, bytes)| bytes.split_at_checked(usize::from_le_bytes(*len)));
        let Some((input, later)) = record else {
            sys::die("the file that ASIAGO_INPUTS names ends in the middle of an input");
        };
        (rest, begun) = (later, begun + 1);
        if is_writable {
            // SAFETY: the count is the first word of the mapping.
            unsafe { (start as *mut u64).write_volatile(begun.to_le()) };
        }
        run::input(inject::take(input));
    }
}

/// A harness runs the files among its arguments.
fn run_files() {
    for index in 1..PROCESS.arguments.get().count as usize {
        // SAFETY: `main` gets this many C strings.
        let path = unsafe { CStr::from_ptr(*PROCESS.arguments.get().values.add(index)) };
        if !path.to_bytes().starts_with(b"-") {
            let Some(fd) = sys::open(path, libc::O_RDONLY) else { sys::die("cannot open an input file") };
            // SAFETY: the area is mapped, and the leak check, which uses it too, comes after all runs.
            let buffer = unsafe {
                core::slice::from_raw_parts_mut(layout::SCRATCH.start as *mut u8, layout::SCRATCH.len())
            };
            let len = sys::read_all(fd, buffer);
            sys::close(fd);
            run::input(inject::take(&buffer[..len]));
        }
    }
}
