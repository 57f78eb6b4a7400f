//! What `_FORTIFY_SOURCE` turns calls into. `size` is the destination's as the compiler knew it. A call
//! that exceeds it ends as it would in libc; any other is checked like the plain function.

use core::ffi::c_int;

use super::copy::{self, NO_LIMIT, STRCAT, STRCPY, STRNCAT, STRNCPY, WCSCAT, WCSCPY, WCSNCAT, WCSNCPY};
use super::text::{self, Unit, Wide};
use super::{Address, input, memory, moved, system, wide};

unsafe extern "C" {
    safe fn __chk_fail() -> !;
}

#[inline]
pub fn fitting(len: usize, size: usize) -> usize {
    if len > size {
        __chk_fail();
    }
    len
}

export! {
    fn __memcpy_chk(to: Address, from: Address, len: usize, size: usize) -> Address {
        memory::copy_disjoint(to, from, fitting(len, size))
    }
    fn __mempcpy_chk(to: Address, from: Address, len: usize, size: usize) -> Address {
        memory::copy_disjoint(to, from, fitting(len, size)) + len
    }
    fn __memmove_chk(to: Address, from: Address, len: usize, size: usize) -> Address {
        memory::copy(to, from, fitting(len, size))
    }
    fn __memset_chk(to: Address, byte: c_int, len: usize, size: usize) -> Address {
        memory::fill(to, byte, fitting(len, size))
    }
    fn __explicit_bzero_chk(to: Address, len: usize, size: usize) {
        memory::fill(to, 0, fitting(len, size));
    }
}

/// The functions that copy strings of one kind of character.
macro_rules! strings {
    ($unit:ty: $cpy:ident $pcpy:ident $CPY:ident, $ncpy:ident $pncpy:ident $NCPY:ident,
     $cat:ident $CAT:ident, $ncat:ident $NCAT:ident) => {
        export! {
            fn $cpy(to: Address, from: Address, size: usize) -> Address {
                fitting(<$unit>::length(from) + 1, size);
                copy::copy::<$unit>($CPY, to, from);
                to
            }
            fn $pcpy(to: Address, from: Address, size: usize) -> Address {
                fitting(<$unit>::length(from) + 1, size);
                copy::copy::<$unit>($CPY, to, from)
            }
            fn $ncpy(to: Address, from: Address, room: usize, size: usize) -> Address {
                copy::copy_padded::<$unit>($NCPY, to, from, fitting(room, size));
                to
            }
            fn $pncpy(to: Address, from: Address, room: usize, size: usize) -> Address {
                copy::copy_padded::<$unit>($NCPY, to, from, fitting(room, size))
            }
            fn $cat(to: Address, from: Address, size: usize) -> Address {
                fitting(<$unit>::length(to) + <$unit>::length(from) + 1, size);
                copy::append::<$unit>($CAT, to, from, NO_LIMIT)
            }
            fn $ncat(to: Address, from: Address, limit: usize, size: usize) -> Address {
                fitting(<$unit>::length(to) + <$unit>::length_up_to(from, limit) + 1, size);
                copy::append::<$unit>($NCAT, to, from, limit)
            }
        }
    };
}

strings!(u8: __strcpy_chk __stpcpy_chk STRCPY, __strncpy_chk __stpncpy_chk STRNCPY,
    __strcat_chk STRCAT, __strncat_chk STRNCAT);
strings!(Wide: __wcscpy_chk __wcpcpy_chk WCSCPY, __wcsncpy_chk __wcpncpy_chk WCSNCPY,
    __wcscat_chk WCSCAT, __wcsncat_chk WCSNCAT);

alias!(__memset_explicit_chk => __memset_chk);

// For wide characters, `size` counts those.
export! {
    fn __wmemcpy_chk(to: Address, from: Address, count: usize, size: usize) -> Address {
        wide::wmemcpy(to, from, fitting(count, size))
    }
    fn __wmempcpy_chk(to: Address, from: Address, count: usize, size: usize) -> Address {
        wide::wmempcpy(to, from, fitting(count, size))
    }
    fn __wmemmove_chk(to: Address, from: Address, count: usize, size: usize) -> Address {
        wide::wmemmove(to, from, fitting(count, size))
    }
    fn __wmemset_chk(to: Address, unit: Wide, count: usize, size: usize) -> Address {
        wide::wmemset(to, unit, fitting(count, size))
    }

    fn __mbstowcs_chk(to: Address, from: Address, room: usize, size: usize) -> usize {
        wide::mbstowcs(to, from, fitting(room, size))
    }
    fn __wcstombs_chk(to: Address, from: Address, room: usize, size: usize) -> usize {
        wide::wcstombs(to, from, fitting(room, size))
    }
    fn __mbsrtowcs_chk(to: Address, source: Address, room: usize, state: Address, size: usize) -> usize {
        wide::mbsrtowcs(to, source, fitting(room, size), state)
    }
    fn __wcsrtombs_chk(to: Address, source: Address, room: usize, state: Address, size: usize) -> usize {
        wide::wcsrtombs(to, source, fitting(room, size), state)
    }
}

wrap! {
    // Clang's runtime does not see these, so only what libc really reads of the source may count.
    fn __mbsnrtowcs_chk(to: Address, source: Address, limit: usize, room: usize, state: Address, size: usize)
        -> usize, |count| wide::converted_from::<Wide>(to, count, source, state);
    fn __wcsnrtombs_chk(to: Address, source: Address, limit: usize, room: usize, state: Address, size: usize)
        -> usize, |count| wide::converted_from::<u8>(to, count, source, state);

    fn __fgets_chk | __fgets_unlocked_chk(to: Address, size: usize, room: c_int, stream: Address) -> Address,
        |line| input::line(stream, line, room);
    fn __fread_chk | __fread_unlocked_chk(
        to: Address, size: usize, item: usize, count: usize, stream: Address
    ) -> usize, |done| input::streamed(stream, to, done * item);
    fn __read_chk(descriptor: c_int, to: Address, room: usize, size: usize) -> isize,
        |done| input::read(descriptor, to, moved(done), None);
    fn __pread_chk | __pread64_chk(descriptor: c_int, to: Address, room: usize, offset: i64, size: usize)
        -> isize, |done| input::read(descriptor, to, moved(done), Some(offset));
    fn __recv_chk(socket: c_int, to: Address, room: usize, size: usize, flags: c_int) -> isize,
        |done| input::received(to, room.min(moved(done)));
    fn __readlink_chk(path: Address, to: Address, room: usize, size: usize) -> isize,
        |done| system::read_link(path, to, done);
    fn __getcwd_chk(to: Address, room: usize, size: usize) -> Address, |path| text::wrote::<u8>(path);
    fn __realpath_chk(path: Address, to: Address, size: usize) -> Address, |resolved| {
        text::read_optional(path);
        text::wrote::<u8>(resolved);
    };
}
