//! Wide characters, and conversions between encodings. Wide strings are copied in `copy`.

use core::ffi::c_int;

use libc::mbstate_t;

use super::text::{self, Unit, Wide, bytes};
use super::{Address, load, memory, moved, read_value, touch, touch_value, wrote};
use crate::check;

const FAILED: usize = usize::MAX;

unsafe fn compare(a: Address, b: Address, limit: usize) -> c_int {
    let unit = |string: Address, at: usize| load::<Wide>(string + at * Wide::SIZE);
    let stop = (0..limit).find(|&at| unit(a, at) == 0 || unit(a, at) != unit(b, at));
    let used = bytes::<Wide>(stop.map_or(limit, |at| at + 1));
    check::read(a, used);
    check::read(b, used);
    stop.map_or(0, |at| unit(a, at).cmp(&unit(b, at)) as c_int)
}

/// Checks the result of converting a string: `count` units, and a terminator if the string ended.
unsafe fn converted<U: Unit>(to: Address, count: usize, ended: bool) {
    if to != 0 && count != FAILED {
        check::write(to, bytes::<U>(count + usize::from(ended)));
    }
}

/// The same for the restartable functions, which clear `*source` at the string's end.
pub unsafe fn converted_from<U: Unit>(to: Address, count: usize, source: Address, state: Address) {
    read_value::<Address>(source);
    wrote::<mbstate_t>(state);
    converted::<U>(to, count, load::<Address>(source) == 0);
}

/// Runs a conversion whose source has a limit. Clang's runtime asks for that many bytes, wherever the
/// string ends.
unsafe fn convert_up_to<U: Unit>(
    to: Address,
    source: Address,
    limit: usize,
    state: Address,
    convert: impl FnOnce() -> usize,
) -> usize {
    read_value::<Address>(source);
    touch(load(source), limit);
    let count = convert();
    converted_from::<U>(to, count, source, state);
    count
}

unsafe fn encoded(to: Address, len: isize) {
    if to != 0 {
        check::write(to, moved(len));
    }
}

export! {
    fn wcslen(string: Address) -> usize { text::read::<Wide>(string) }
    fn wcsnlen(string: Address, limit: usize) -> usize { text::read_up_to::<Wide>(string, limit) }
    fn wcscmp(a: Address, b: Address) -> c_int { compare(a, b, usize::MAX) }
    fn wcsncmp(a: Address, b: Address, limit: usize) -> c_int { compare(a, b, limit) }

    fn wmemcpy(to: Address, from: Address, count: usize) -> Address {
        memory::copy_disjoint(to, from, bytes::<Wide>(count))
    }
    fn wmempcpy(to: Address, from: Address, count: usize) -> Address {
        wmemcpy(to, from, count) + bytes::<Wide>(count)
    }
    fn wmemmove(to: Address, from: Address, count: usize) -> Address {
        memory::copy(to, from, bytes::<Wide>(count))
    }
    fn wmemset(to: Address, unit: Wide, count: usize) -> Address {
        check::write(to, bytes::<Wide>(count));
        real!(wmemset: fn(Address, Wide, usize) -> Address)(to, unit, count)
    }

    fn mbsnrtowcs(to: Address, source: Address, limit: usize, room: usize, state: Address) -> usize {
        let convert = real!(mbsnrtowcs: fn(Address, Address, usize, usize, Address) -> usize);
        convert_up_to::<Wide>(to, source, limit, state, || convert(to, source, limit, room, state))
    }
    fn wcsnrtombs(to: Address, source: Address, limit: usize, room: usize, state: Address) -> usize {
        let convert = real!(wcsnrtombs: fn(Address, Address, usize, usize, Address) -> usize);
        convert_up_to::<u8>(to, source, limit, state, || convert(to, source, limit, room, state))
    }

    fn iconv(converter: Address, from: Address, from_left: Address, to: Address, to_left: Address) -> usize {
        let position = |cursor: Address| if cursor == 0 { 0 } else { load::<Address>(cursor) };
        let (from_start, to_start) = (position(from), position(to));
        read_value::<usize>(from_left);
        read_value::<usize>(to_left);
        if from_start != 0 && from_left != 0 {
            touch(from_start, load(from_left));
        }
        let convert = real!(iconv: fn(Address, Address, Address, Address, Address) -> usize);
        let result = convert(converter, from, from_left, to, to_left);
        check::read(from_start, position(from) - from_start);
        check::write(to_start, position(to) - to_start);
        result
    }
}

wrap! {
    fn wmemcmp(a: Address, b: Address, count: usize) -> c_int, |_| {
        check::read(a, bytes::<Wide>(count));
        check::read(b, bytes::<Wide>(count));
    };
    fn wmemchr(start: Address, unit: Wide, count: usize) -> Address,
        |hit| check::read(start, if hit == 0 { bytes::<Wide>(count) } else { hit - start + Wide::SIZE });
    fn wcschr(string: Address, unit: Wide) -> Address, |found| match found {
        0 => _ = text::read::<Wide>(string),
        _ => check::read(string, found - string + Wide::SIZE),
    };
    fn wcsrchr(string: Address, unit: Wide) -> Address, |_| text::read::<Wide>(string);

    fn mbstowcs(to: Address, from: Address, room: usize) -> usize,
        |count| converted::<Wide>(to, count, count < room);
    fn wcstombs(to: Address, from: Address, room: usize) -> usize,
        |count| converted::<u8>(to, count, count < room);
    fn mbsrtowcs(to: Address, source: Address, room: usize, state: Address) -> usize,
        |count| converted_from::<Wide>(to, count, source, state);
    fn wcsrtombs(to: Address, source: Address, room: usize, state: Address) -> usize,
        |count| converted_from::<u8>(to, count, source, state);

    fn wcrtomb(to: Address, unit: Wide, state: Address) -> isize, |len| {
        touch_value::<mbstate_t>(state);
        encoded(to, len);
    };
    fn __wcrtomb_chk(to: Address, unit: Wide, state: Address, size: usize) -> isize, |len| {
        touch_value::<mbstate_t>(state);
        encoded(to, len);
    };
    fn __wctomb_chk(to: Address, unit: Wide, size: usize) -> c_int, |len| encoded(to, len as isize);
    fn wctomb(to: Address, unit: Wide) -> c_int, |len| encoded(to, len as isize);
    fn mbtowc(to: Address, from: Address, limit: usize) -> c_int, |len| if len >= 0 && from != 0 {
        wrote::<Wide>(to);
    };
    fn mbrtowc(to: Address, from: Address, limit: usize, state: Address) -> isize, |len| {
        if len >= 0 && from != 0 {
            wrote::<Wide>(to);
        }
    };
}
