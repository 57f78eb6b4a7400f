//! The `printf` family: the format, the strings and counts among its arguments, and what was written.

use core::ffi::c_int;

use super::text::{self, Unit, Wide};
use super::{Address, load, wrote};
use crate::arch::variadic::Arguments;
use crate::format::printf::{Precision, Value, conversions};
use crate::{check, flavor, target};

type List = *mut Arguments;

unsafe fn check_arguments<U: Unit>(format: Address, list: List) {
    // Clang's MemorySanitizer leaves arguments alone too, but what `%n` stores must still be marked.
    let check_strings = !flavor::IS_MEMORY;
    if format == 0 || (check_strings && !(target::has_address_checks() && flavor::options().check_printf)) {
        return;
    }
    let mut arguments = *list;
    for conversion in conversions(text::as_units::<U>(format)) {
        if conversion.width_is_argument {
            arguments.word();
        }
        let limit = match conversion.precision {
            Precision::Absent => None,
            Precision::Fixed(limit) => Some(limit),
            Precision::Argument => usize::try_from(arguments.word() as c_int).ok(),
        };
        match conversion.value {
            Value::None => {}
            Value::Word => _ = arguments.word(),
            Value::Double => arguments.skip_double(),
            Value::LongDouble => arguments.skip_long_double(),
            Value::Count(size) => check::write(arguments.word(), size),
            Value::String | Value::WideString => match (arguments.word(), conversion.value, limit) {
                // libc prints "(null)".
                (0, ..) => {}
                _ if !check_strings => {}
                (string, Value::String, None) => _ = text::read::<u8>(string),
                (string, Value::String, Some(limit)) => _ = text::read_up_to::<u8>(string, limit),
                (string, _, None) => _ = text::read::<Wide>(string),
                (string, _, Some(limit)) if U::SIZE > 1 => _ = text::read_up_to::<Wide>(string, limit),
                // The precision counts bytes of output, which does not say how many units are read.
                (_, _, Some(_)) => {}
            },
        }
    }
}

unsafe extern "C" fn to_stream(stream: Address, format: Address, list: List) -> c_int {
    check_arguments::<u8>(format, list);
    real!(vfprintf: fn(Address, Address, List) -> c_int)(stream, format, list)
}

unsafe extern "C" fn to_stdout(format: Address, list: List) -> c_int {
    check_arguments::<u8>(format, list);
    real!(vprintf: fn(Address, List) -> c_int)(format, list)
}

unsafe extern "C" fn to_descriptor(descriptor: c_int, format: Address, list: List) -> c_int {
    check_arguments::<u8>(format, list);
    real!(vdprintf: fn(c_int, Address, List) -> c_int)(descriptor, format, list)
}

unsafe extern "C" fn to_buffer(to: Address, format: Address, list: List) -> c_int {
    check_arguments::<u8>(format, list);
    let length = real!(vsprintf: fn(Address, Address, List) -> c_int)(to, format, list);
    check::write(to, with_terminator(length));
    length
}

unsafe extern "C" fn to_bounded(to: Address, room: usize, format: Address, list: List) -> c_int {
    check_arguments::<u8>(format, list);
    let length = real!(vsnprintf: fn(Address, usize, Address, List) -> c_int)(to, room, format, list);
    check::write(to, room.min(with_terminator(length)));
    length
}

unsafe extern "C" fn to_new(out: Address, format: Address, list: List) -> c_int {
    check_arguments::<u8>(format, list);
    wrote::<Address>(out);
    let length = real!(vasprintf: fn(Address, Address, List) -> c_int)(out, format, list);
    if length >= 0 {
        check::write(load(out), with_terminator(length));
    }
    length
}

unsafe extern "C" fn to_wide(to: Address, room: usize, format: Address, list: List) -> c_int {
    check_arguments::<Wide>(format, list);
    let length = real!(vswprintf: fn(Address, usize, Address, List) -> c_int)(to, room, format, list);
    check::write(to, text::bytes::<Wide>(with_terminator(length)));
    length
}

unsafe extern "C" fn to_wide_stream(stream: Address, format: Address, list: List) -> c_int {
    check_arguments::<Wide>(format, list);
    real!(vfwprintf: fn(Address, Address, List) -> c_int)(stream, format, list)
}

unsafe extern "C" fn to_wide_stdout(format: Address, list: List) -> c_int {
    check_arguments::<Wide>(format, list);
    real!(vwprintf: fn(Address, List) -> c_int)(format, list)
}

unsafe extern "C" fn to_log(priority: c_int, format: Address, list: List) {
    check_arguments::<u8>(format, list);
    real!(vsyslog: fn(c_int, Address, List))(priority, format, list);
}

unsafe extern "C" fn to_obstack(obstack: Address, format: Address, list: List) -> c_int {
    check_arguments::<u8>(format, list);
    let length = real!(obstack_vprintf: fn(Address, Address, List) -> c_int)(obstack, format, list);
    super::system::grew_obstack(obstack);
    length
}

/// The units written by a call that returned `length`: none that can be relied on if it failed.
fn with_terminator(length: c_int) -> usize {
    usize::try_from(length).map_or(0, |length| length + 1)
}

// The fortified forms drop their flag and the buffer's size, as in clang's runtime: an overflow is then
// reported as what it is, and not as an abort inside libc.

unsafe extern "C" fn fortified_stream(stream: Address, _: c_int, format: Address, list: List) -> c_int {
    to_stream(stream, format, list)
}

unsafe extern "C" fn fortified_stdout(_: c_int, format: Address, list: List) -> c_int {
    to_stdout(format, list)
}

unsafe extern "C" fn fortified_buffer(to: Address, _: c_int, _: usize, format: Address, list: List) -> c_int {
    to_buffer(to, format, list)
}

unsafe extern "C" fn fortified_bounded(
    to: Address,
    room: usize,
    _: c_int,
    _: usize,
    format: Address,
    list: List,
) -> c_int {
    to_bounded(to, room, format, list)
}

unsafe extern "C" fn fortified_new(out: Address, _: c_int, format: Address, list: List) -> c_int {
    to_new(out, format, list)
}

unsafe extern "C" fn fortified_descriptor(descriptor: c_int, _: c_int, format: Address, list: List) -> c_int {
    to_descriptor(descriptor, format, list)
}

unsafe extern "C" fn fortified_log(priority: c_int, _: c_int, format: Address, list: List) {
    to_log(priority, format, list);
}

unsafe extern "C" fn fortified_obstack(obstack: Address, _: c_int, format: Address, list: List) -> c_int {
    to_obstack(obstack, format, list)
}

unsafe extern "C" fn fortified_wide_stream(stream: Address, _: c_int, format: Address, list: List) -> c_int {
    to_wide_stream(stream, format, list)
}

unsafe extern "C" fn fortified_wide_stdout(_: c_int, format: Address, list: List) -> c_int {
    to_wide_stdout(format, list)
}

/// Clang's runtime leaves this one to libc, which ends a call that claims more room than there is.
unsafe extern "C" fn fortified_wide(
    to: Address,
    room: usize,
    _: c_int,
    size: usize,
    format: Address,
    list: List,
) -> c_int {
    to_wide(to, super::fortified::fitting(room, size), format, list)
}

variadic! {
    printf, vprintf (1) => to_stdout;
    fprintf, vfprintf (2) => to_stream;
    dprintf, vdprintf (2) => to_descriptor;
    sprintf, vsprintf (2) => to_buffer;
    snprintf, vsnprintf (3) => to_bounded;
    asprintf, vasprintf (2) => to_new;
    swprintf, vswprintf (3) => to_wide;
    wprintf, vwprintf (1) => to_wide_stdout;
    fwprintf, vfwprintf (2) => to_wide_stream;
    syslog, vsyslog (2) => to_log;
    obstack_printf, obstack_vprintf (2) => to_obstack;
    __printf_chk, __vprintf_chk (2) => fortified_stdout;
    __fprintf_chk, __vfprintf_chk (3) => fortified_stream;
    __sprintf_chk, __vsprintf_chk (4) => fortified_buffer;
    __snprintf_chk, __vsnprintf_chk (5) => fortified_bounded;
    __asprintf_chk, __vasprintf_chk (3) => fortified_new;
    __dprintf_chk, __vdprintf_chk (3) => fortified_descriptor;
    __syslog_chk, __vsyslog_chk (3) => fortified_log;
    __obstack_printf_chk, __obstack_vprintf_chk (3) => fortified_obstack;
    __swprintf_chk, __vswprintf_chk (5) => fortified_wide;
    __wprintf_chk, __vwprintf_chk (2) => fortified_wide_stdout;
    __fwprintf_chk, __vfwprintf_chk (3) => fortified_wide_stream;
}
