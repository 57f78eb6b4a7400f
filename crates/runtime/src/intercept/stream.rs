//! Reading and writing through stdio.

use core::ffi::c_int;

use super::{Address, input, load, text, wrote, wrote_unless_failed};
use crate::{check, flavor};

unsafe fn got_line(line: Address, capacity: Address, stream: Address, length: isize) {
    if length > 0 {
        wrote::<Address>(line);
        wrote::<usize>(capacity);
        check::write(load(line), length as usize + 1);
        input::label_streamed(stream, load(line), length as usize);
    }
}

export! {
    fn puts(string: Address) -> c_int {
        text::read::<u8>(string);
        real!(puts: fn(Address) -> c_int)(string)
    }
}

wrap! {
    fn fputs | fputs_unlocked(string: Address, stream: Address) -> c_int, |_| text::read::<u8>(string);
    fn fgets | fgets_unlocked(to: Address, room: c_int, stream: Address) -> Address,
        |line| input::line(stream, line, room);
    fn fread | fread_unlocked(to: Address, size: usize, count: usize, stream: Address) -> usize,
        |done| input::streamed(stream, to, done * size);
    fn fwrite | fwrite_unlocked(from: Address, size: usize, count: usize, stream: Address) -> usize,
        |done| check::read(from, done * size);
    fn getline(line: Address, capacity: Address, stream: Address) -> isize,
        |length| got_line(line, capacity, stream, length);
    fn getdelim | __getdelim(line: Address, capacity: Address, last: c_int, stream: Address) -> isize,
        |length| got_line(line, capacity, stream, length);

    fn fopen | fopen64(path: Address, mode: Address) -> Address, |_| {
        text::read_optional(path);
        text::read::<u8>(mode);
    };
    fn fgetpos | fgetpos64(stream: Address, position: Address) -> c_int,
        |status| wrote_unless_failed::<libc::fpos_t>(status, position);

    // libc fills these later, at times that no call of ours sees.
    fn open_memstream | open_wmemstream(contents: Address, size: Address) -> Address, |_| {
        wrote::<Address>(contents);
        wrote::<usize>(size);
    };
    fn fmemopen(buffer: Address, size: usize, mode: Address) -> Address, |stream| {
        crate::flavor::taint::sources::opened_memory(stream, buffer, size);
        if flavor::IS_MEMORY && buffer != 0 {
            check::write(buffer, size);
        }
    };
    fn setvbuf(stream: Address, buffer: Address, mode: c_int, size: usize) -> c_int, |_| if buffer != 0 {
        check::write(buffer, size);
    };
}
