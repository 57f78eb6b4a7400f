//! Clocks and calendars.

use core::ffi::c_int;
use core::mem::offset_of;

use libc::{time_t, timespec, timeval, tm};

use super::text::{self, Unit, Wide};
use super::{Address, read_value, touch, touch_value, wrote, wrote_unless_failed};
use crate::check;

unsafe fn formatted<U: Unit>(to: Address, room: usize, length: usize) {
    check::write(to, text::bytes::<U>(room.min(length + 1)));
}

wrap! {
    fn time(out: Address) -> time_t, |_| wrote::<time_t>(out);
    fn gettimeofday(out: Address, zone: Address) -> c_int, |status| {
        wrote_unless_failed::<timeval>(status, out);
        wrote_unless_failed::<[c_int; 2]>(status, zone);
    };
    fn clock_gettime | clock_getres(clock: c_int, out: Address) -> c_int,
        |status| wrote_unless_failed::<timespec>(status, out);
    fn timespec_get(out: Address, base: c_int) -> c_int, |_| wrote::<timespec>(out);
    fn times(out: Address) -> libc::clock_t, |_| wrote::<libc::tms>(out);

    fn localtime | gmtime(time: Address) -> Address, |_| read_value::<time_t>(time);
    fn localtime_r | gmtime_r(time: Address, out: Address) -> Address, |result| {
        read_value::<time_t>(time);
        wrote::<tm>(result);
    };
    fn mktime | timegm(fields: Address) -> time_t, |time| match time {
        -1 => touch(fields, offset_of!(tm, tm_isdst) + size_of::<c_int>()),
        _ => wrote::<tm>(fields),
    };
    fn ctime(time: Address) -> Address, |_| read_value::<time_t>(time);
    fn ctime_r(time: Address, to: Address) -> Address, |line| {
        read_value::<time_t>(time);
        text::wrote::<u8>(line);
    };
    fn asctime(fields: Address) -> Address, |_| touch_value::<tm>(fields);
    fn asctime_r(fields: Address, to: Address) -> Address, |line| {
        touch_value::<tm>(fields);
        text::wrote::<u8>(line);
    };
    fn strftime(to: Address, room: usize, format: Address, fields: Address) -> usize,
        |length| formatted::<u8>(to, room, length);
    fn wcsftime(to: Address, room: usize, format: Address, fields: Address) -> usize,
        |length| formatted::<Wide>(to, room, length);
    fn strptime(input: Address, format: Address, fields: Address) -> Address, |end| {
        text::read::<u8>(format);
        if end != 0 {
            text::read_start(input, end - input);
            wrote::<tm>(fields);
        }
    };
}
