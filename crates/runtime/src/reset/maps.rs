//! The process's memory, as the kernel lists it.

use core::ffi::CStr;
use core::ops::Range;

use crate::persistent::PROCESS;
use crate::{layout, metadata, sys};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backing {
    /// Zeros where no page is present.
    Anonymous,
    File,
}

pub struct Mapping {
    pub range: Range<usize>,
    pub backing: Backing,
    pub protection: i32,
}

fn parse(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.split(|&byte| byte == b' ').filter(|field| !field.is_empty());
    let (start, end) = core::str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    let [b'r', write, execute, b'p'] = *fields.next()? else { return None };
    let allows = |flag, protection| if flag == b'-' { 0 } else { protection };
    let protection = libc::PROT_READ | allows(write, libc::PROT_WRITE) | allows(execute, libc::PROT_EXEC);
    let backing = if let [b'0'] = fields.nth(2)? { Backing::Anonymous } else { Backing::File };
    Some(Mapping { range, backing, protection })
}

fn lines(path: &CStr) -> impl Iterator<Item = &'static [u8]> {
    let Some(fd) = sys::open(path, libc::O_RDONLY) else { sys::die("cannot read /proc/self/maps") };
    // SAFETY: the area is reserved for this text, and no two callers overlap.
    let buffer = unsafe {
        core::slice::from_raw_parts_mut(layout::MAPS_TEXT.start as *mut u8, layout::MAPS_TEXT.len())
    };
    let len = sys::read_all(fd, buffer);
    sys::close(fd);
    buffer[..len].split(|&byte| byte == b'\n')
}

/// The private mappings that can be read.
pub fn mappings() -> impl Iterator<Item = Mapping> {
    // `/proc/self` lists none once the first thread has ended.
    lines(c"/proc/thread-self/maps").filter_map(parse)
}

/// Visits each of those with each of its flags, which the kernel names by two letters.
pub fn each_flag(visit: &mut dyn FnMut(Range<usize>, &[u8])) {
    let mut current = None;
    for line in lines(c"/proc/self/smaps") {
        match line {
            [b'V', b'm', b'F', b'l', b'a', b'g', b's', b':', flags @ ..] => {
                if let Some(Mapping { range, .. }) = current.take() {
                    flags.split(|&byte| byte == b' ').for_each(|flag| visit(range.clone(), flag));
                }
            }
            [b'A'..=b'Z', ..] => {}
            _ => current = parse(line),
        }
    }
}

/// Visits the private, writable mappings of the program: its data and that of its libraries, thread-local
/// storage, its arguments and environment, its large blocks, and what it has mapped itself.
pub fn each_data_mapping(visit: &mut dyn FnMut(Mapping)) {
    let arguments = PROCESS.arguments.get().start;
    for mut mapping in mappings().filter(|mapping| mapping.protection & libc::PROT_WRITE != 0) {
        let start = mapping.range.start;
        if mapping.range.contains(&arguments) {
            // Below them is the stack.
            mapping.range.start = arguments & !63;
        }
        if !metadata::owns(start) && (!layout::ARENA.contains(&start) || layout::LARGE_HEAP.contains(&start))
        {
            visit(mapping);
        }
    }
}
