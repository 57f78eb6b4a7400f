//! The `scanf` family: the format, the input string, and the fields that were stored.

use core::ffi::c_int;

use super::Address;
use super::text::{self, Unit, Wide};
use crate::arch::variadic::Arguments;
use crate::check;
use crate::format::scanf::{Dialect, Store, stores};

type List = *mut Arguments;

/// Runs `scan`, which uses up `list`, and checks what it stored.
unsafe fn scanned(format: Address, list: List, dialect: Dialect, scan: impl FnOnce() -> c_int) -> c_int {
    let (format, mut arguments) = (text::as_units(format), *list);
    let result = scan();
    let Ok(matched) = usize::try_from(result) else { return result };
    for store in stores(format, dialect, matched) {
        let to = arguments.word();
        match store {
            Store::Bytes(size) | Store::Count(size) => check::write(to, size),
            Store::String => text::wrote::<u8>(to),
            Store::WideString => text::wrote::<Wide>(to),
        }
    }
    result
}

/// glibc has the family once for each edition of C, and its headers choose the names.
macro_rules! edition {
    (
        $module:ident, $dialect:ident:
        $stdin:ident $vstdin:ident $stream:ident $vstream:ident $string:ident $vstring:ident
    ) => {
        mod $module {
            use super::*;

            unsafe extern "C" fn from_stdin(format: Address, list: List) -> c_int {
                let scan = real!($vstdin: fn(Address, List) -> c_int);
                scanned(format, list, Dialect::$dialect, || scan(format, list))
            }

            unsafe extern "C" fn from_stream(stream: Address, format: Address, list: List) -> c_int {
                let scan = real!($vstream: fn(Address, Address, List) -> c_int);
                scanned(format, list, Dialect::$dialect, || scan(stream, format, list))
            }

            unsafe extern "C" fn from_string(input: Address, format: Address, list: List) -> c_int {
                // glibc looks for the input's end, however little of it the format needs.
                super::super::touch(input, u8::length(input) + 1);
                let scan = real!($vstring: fn(Address, Address, List) -> c_int);
                scanned(format, list, Dialect::$dialect, || scan(input, format, list))
            }

            variadic! {
                $stdin, $vstdin (1) => from_stdin;
                $stream, $vstream (2) => from_stream;
                $string, $vstring (2) => from_string;
            }
        }
    };
}

edition!(c89, Gnu: scanf vscanf fscanf vfscanf sscanf vsscanf);
edition!(c99, Iso:
    __isoc99_scanf __isoc99_vscanf __isoc99_fscanf __isoc99_vfscanf __isoc99_sscanf __isoc99_vsscanf
);
edition!(c23, Iso:
    __isoc23_scanf __isoc23_vscanf __isoc23_fscanf __isoc23_vfscanf __isoc23_sscanf __isoc23_vsscanf
);
