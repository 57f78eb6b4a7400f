//! The process's writable memory, as the kernel lists it.

use core::ops::Range;

use crate::{kept, layout, metadata, sys};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Backing {
    /// Zeros where no page is present.
    Anonymous,
    File,
}

pub struct Mapping {
    pub range: Range<usize>,
    pub backing: Backing,
}

fn parse(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.split(|&byte| byte == b' ').filter(|field| !field.is_empty());
    let (start, end) = core::str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    let [b'r', b'w', _, b'p'] = fields.next()? else { return None };
    Some(Mapping {
        range,
        backing: if let [b'0'] = fields.nth(2)? { Backing::Anonymous } else { Backing::File },
    })
}

/// Visits the private, writable mappings of the program: its data and that of its libraries, thread-local
/// storage, its arguments and environment, its large blocks, and what it has mapped itself.
pub fn each_data_mapping(visit: &mut dyn FnMut(Mapping)) {
    let Some(fd) = sys::open(c"/proc/self/maps", libc::O_RDONLY) else {
        sys::die("cannot read /proc/self/maps")
    };
    // SAFETY: the area is reserved for this text.
    let buffer = unsafe {
        core::slice::from_raw_parts_mut(layout::MAPS_TEXT.start as *mut u8, layout::MAPS_TEXT.len())
    };
    let len = sys::read_all(fd, buffer);
    sys::close(fd);
    let arguments = kept::get().arguments.start;
    for mut mapping in buffer[..len].split(|&byte| byte == b'\n').filter_map(parse) {
        let start = mapping.range.start;
        if mapping.range.contains(&arguments) {
            // Below them are the server's own frames.
            mapping.range.start = arguments & !63;
        }
        if !metadata::owns(start) && (!layout::ARENA.contains(&start) || layout::LARGE_HEAP.contains(&start))
        {
            visit(mapping);
        }
    }
}
