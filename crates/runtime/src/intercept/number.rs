//! Parsing numbers, and the mathematical functions that return a second result through a pointer.

use core::ffi::{c_int, c_long};

use super::{Address, load, store, text, wrote};

/// Runs `parse` with a place for the number's end, checks the bytes up to and including the one that
/// ended it, and passes the end on.
#[inline]
unsafe fn parsed<T>(string: Address, end_out: Address, parse: impl FnOnce(*mut Address) -> T) -> T {
    // libc leaves this alone if the base is invalid, and then has read nothing.
    let mut end = 0;
    let value = parse(&mut end);
    if end == 0 {
        return value;
    }
    if end_out != 0 {
        wrote::<Address>(end_out);
        store(end_out, end);
    }
    if end == string {
        // There was no number, but libc looked past blanks and a sign to learn that.
        while matches!(load::<u8>(end), b' ' | b'\t'..=b'\r') {
            end += 1;
        }
        end += usize::from(matches!(load::<u8>(end), b'+' | b'-'));
    }
    text::read_start(string, end - string + 1);
    value
}

macro_rules! parsers {
    ($([$($name:ident)+] $parameters:tt -> $type:ty;)*) => {
        $($(parsers!(@one $name $parameters $type);)+)*
    };
    (@one $name:ident ($($parameter:ident: $parameter_type:ty),*) $type:ty) => {
        export! {
            fn $name(string: Address, end_out: Address $(, $parameter: $parameter_type)*) -> $type {
                let parse = real!($name: fn(Address, *mut Address $(, $parameter_type)*) -> $type);
                parsed(string, end_out, |end| parse(string, end $(, $parameter)*))
            }
        }
    };
}

// Signed or not, a result is the same 64 bits to pass on.
parsers! {
    [strtol strtoll strtoimax strtoul strtoull strtoumax] (base: c_int) -> c_long;
    [__isoc23_strtol __isoc23_strtoll __isoc23_strtoimax] (base: c_int) -> c_long;
    [__isoc23_strtoul __isoc23_strtoull __isoc23_strtoumax] (base: c_int) -> c_long;
    [strtol_l strtoll_l strtoul_l strtoull_l] (base: c_int, locale: Address) -> c_long;
    [__isoc23_strtol_l __isoc23_strtoll_l __isoc23_strtoul_l __isoc23_strtoull_l]
        (base: c_int, locale: Address) -> c_long;
    [strtod] () -> f64;
    [strtof] () -> f32;
    [strtod_l] (locale: Address) -> f64;
    [strtof_l] (locale: Address) -> f32;
}

unsafe fn decimal(string: Address) -> c_long {
    parsed(string, 0, |end| real!(strtol: fn(Address, *mut Address, c_int) -> c_long)(string, end, 10))
}

export! {
    fn atoi(string: Address) -> c_int { decimal(string) as c_int }
    fn atol(string: Address) -> c_long { decimal(string) }
    fn atoll(string: Address) -> c_long { decimal(string) }
}

wrap! {
    fn frexp(value: f64, exponent: Address) -> f64, |_| wrote::<c_int>(exponent);
    fn frexpf(value: f32, exponent: Address) -> f32, |_| wrote::<c_int>(exponent);
    fn modf(value: f64, whole: Address) -> f64, |_| wrote::<f64>(whole);
    fn modff(value: f32, whole: Address) -> f32, |_| wrote::<f32>(whole);
}
