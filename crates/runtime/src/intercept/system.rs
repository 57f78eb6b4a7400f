//! Files, the process, regular expressions and obstacks: functions that fill what the caller passes.

use core::ffi::{c_int, c_uint};

use libc::{regex_t, regmatch_t, rusage, sigset_t};

use super::{Address, load, moved, text, touch_value, wrote, wrote_unless_failed};
use crate::check;

unsafe fn described<T>(path: Address, status: c_int, out: Address) {
    text::read_optional(path);
    wrote_unless_failed::<T>(status, out);
}

pub unsafe fn read_link(path: Address, to: Address, done: isize) {
    text::read_optional(path);
    check::write(to, moved(done));
}

/// glibc's `struct obstack`, whose second word points to the current chunk.
type Obstack = [usize; 11];

/// libc fills in an obstack and the head of its chunk, moves the growing object there, and leaves the rest
/// to macros in the program.
pub unsafe fn grew_obstack(obstack: Address) {
    wrote::<Obstack>(obstack);
    let [_, chunk, _, next_free, ..] = load::<Obstack>(obstack);
    check::write(chunk, next_free - chunk);
}

// It frees what the structure points to, so the check cannot wait.
before_call! {
    regfree(regex): touch_value::<regex_t>(regex);
}

wrap! {
    fn stat | stat64 | lstat | lstat64(path: Address, out: Address) -> c_int,
        |status| described::<libc::stat>(path, status, out);
    fn fstat | fstat64(descriptor: c_int, out: Address) -> c_int,
        |status| wrote_unless_failed::<libc::stat>(status, out);
    fn fstatat | fstatat64(folder: c_int, path: Address, out: Address, flags: c_int) -> c_int,
        |status| described::<libc::stat>(path, status, out);
    fn statfs | statfs64(path: Address, out: Address) -> c_int,
        |status| described::<libc::statfs>(path, status, out);
    fn statvfs | statvfs64(path: Address, out: Address) -> c_int,
        |status| described::<libc::statvfs>(path, status, out);
    fn opendir(path: Address) -> Address, |_| text::read::<u8>(path);
    fn getcwd(to: Address, room: usize) -> Address, |path| text::wrote::<u8>(path);
    fn realpath(path: Address, to: Address) -> Address, |resolved| {
        text::read_optional(path);
        text::wrote::<u8>(resolved);
    };
    fn readlink(path: Address, to: Address, room: usize) -> isize, |done| read_link(path, to, done);
    fn readlinkat(folder: c_int, path: Address, to: Address, room: usize) -> isize,
        |done| read_link(path, to, done);
    fn glob | glob64(pattern: Address, flags: c_int, on_error: Address, out: Address) -> c_int, |_| {
        text::read_optional(pattern);
        wrote::<libc::glob_t>(out);
    };

    fn strerror_r(error: c_int, to: Address, room: usize) -> Address, |message| if message == to && room > 0 {
        text::wrote::<u8>(to);
    };
    fn __xpg_strerror_r(error: c_int, to: Address, room: usize) -> c_int, |_| if room > 0 {
        text::wrote::<u8>(to);
    };
    fn setlocale(category: c_int, name: Address) -> Address, |_| text::read_optional(name);
    fn uname(out: Address) -> c_int, |status| wrote_unless_failed::<libc::utsname>(status, out);
    fn gethostname(to: Address, room: usize) -> c_int, |status| if status == 0 {
        text::wrote::<u8>(to);
    };
    fn getrandom(to: Address, room: usize, flags: c_uint) -> isize, |done| check::write(to, moved(done));
    fn getentropy(to: Address, len: usize) -> c_int, |status| if status == 0 {
        check::write(to, len);
    };
    fn getrlimit | getrlimit64(resource: c_int, out: Address) -> c_int,
        |status| wrote_unless_failed::<libc::rlimit>(status, out);
    fn getrusage(who: c_int, out: Address) -> c_int, |status| wrote_unless_failed::<rusage>(status, out);
    fn sysinfo(out: Address) -> c_int, |status| wrote_unless_failed::<libc::sysinfo>(status, out);
    fn tcgetattr(descriptor: c_int, out: Address) -> c_int,
        |status| wrote_unless_failed::<libc::termios>(status, out);
    fn wait(out: Address) -> c_int, |child| wrote_unless_failed::<c_int>(child, out);
    fn waitpid(which: c_int, out: Address, flags: c_int) -> c_int,
        |child| wrote_unless_failed::<c_int>(child, out);
    fn sigemptyset | sigfillset(set: Address) -> c_int, |status| wrote_unless_failed::<sigset_t>(status, set);

    fn regcomp(out: Address, pattern: Address, flags: c_int) -> c_int, |_| {
        text::read::<u8>(pattern);
        wrote::<regex_t>(out);
    };
    fn regexec(regex: Address, input: Address, count: usize, out: Address, flags: c_int) -> c_int, |status| {
        touch_value::<regex_t>(regex);
        if flags & libc::REG_STARTEND == 0 {
            text::read::<u8>(input);
        }
        if status == 0 && out != 0 {
            check::write(out, count * size_of::<regmatch_t>());
        }
    };
    fn regerror(error: c_int, regex: Address, to: Address, room: usize) -> usize, |len| {
        touch_value::<regex_t>(regex);
        check::write(to, room.min(len));
    };

    // gnulib has these too, with wider integers than glibc.
    fn _obstack_begin(obstack: Address, size: usize, align: usize, allocate: Address, free: Address) -> c_int,
        |_| grew_obstack(obstack);
    fn _obstack_begin_1(
        obstack: Address, size: usize, align: usize, allocate: Address, free: Address, context: Address
    ) -> c_int, |_| grew_obstack(obstack);
    fn _obstack_newchunk(obstack: Address, len: usize) -> (), |()| grew_obstack(obstack);
}
