//! Measuring and searching memory and strings. A search reads up to its match, and no further.

use core::ffi::c_int;

use super::text::{self, Unit};
use super::{Address, load};
use crate::check;

/// The first `byte` in a string, or else its terminator.
#[inline]
unsafe fn find_or_end(string: Address, byte: c_int) -> Address {
    let found = real!(strchrnul: fn(Address, c_int) -> Address)(string, byte);
    text::read_start(string, found - string + 1);
    found
}

#[inline]
unsafe fn find(string: Address, byte: c_int) -> Address {
    let found = find_or_end(string, byte);
    if load::<u8>(found) == byte as u8 { found } else { 0 }
}

unsafe fn searched_substring(haystack: Address, needle: Address, found: Address) {
    let needle_length = text::read::<u8>(needle);
    let used = if found == 0 { u8::length(haystack) + 1 } else { found - haystack + needle_length };
    text::read_start(haystack, used);
}

unsafe fn spanned(string: Address, set: Address, length: usize) {
    text::read::<u8>(set);
    text::read_start(string, length + 1);
}

/// `string` is null when a call goes on in the string of the call before.
unsafe fn tokenized(string: Address, delimiters: Address, token: Address) {
    text::read::<u8>(delimiters);
    if string != 0 {
        check::read(string, 1);
    }
    text::read_optional(if token == 0 { string } else { token });
}

export! {
    fn strlen(string: Address) -> usize { text::read::<u8>(string) }
    fn strnlen(string: Address, limit: usize) -> usize { text::read_up_to::<u8>(string, limit) }
    fn strchr(string: Address, byte: c_int) -> Address { find(string, byte) }
    fn index(string: Address, byte: c_int) -> Address { find(string, byte) }
    fn strchrnul(string: Address, byte: c_int) -> Address { find_or_end(string, byte) }

    fn strsep(rest: Address, delimiters: Address) -> Address {
        super::read_value::<Address>(rest);
        let token = real!(strsep: fn(Address, Address) -> Address)(rest, delimiters);
        tokenized(0, delimiters, token);
        token
    }
}

wrap! {
    fn memchr(start: Address, byte: c_int, len: usize) -> Address,
        |found| check::read(start, if found == 0 { len } else { found - start + 1 });
    fn rawmemchr(start: Address, byte: c_int) -> Address, |found| check::read(start, found - start + 1);
    fn memrchr(start: Address, byte: c_int, len: usize) -> Address, |_| check::read(start, len);
    fn memmem(haystack: Address, len: usize, needle: Address, needle_len: usize) -> Address, |_| {
        check::read(haystack, len);
        check::read(needle, needle_len);
    };
    fn strrchr | rindex(string: Address, byte: c_int) -> Address, |_| text::read::<u8>(string);
    fn strstr | strcasestr(haystack: Address, needle: Address) -> Address,
        |found| searched_substring(haystack, needle, found);
    fn strspn | strcspn(string: Address, set: Address) -> usize, |length| spanned(string, set, length);
    fn strpbrk(string: Address, set: Address) -> Address,
        |found| spanned(string, set, if found == 0 { u8::length(string) } else { found - string });
    fn strtok(string: Address, delimiters: Address) -> Address, |token| tokenized(string, delimiters, token);
    fn strtok_r | __strtok_r(string: Address, delimiters: Address, rest: Address) -> Address, |token| {
        tokenized(string, delimiters, token);
        super::wrote::<Address>(rest);
    };
}
