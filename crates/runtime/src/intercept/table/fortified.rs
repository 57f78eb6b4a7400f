//! Fortified functions that read a line or a path. libc itself holds them to the destination's size.

use super::*;
use crate::intercept::text::Wide;

table! {
    __gets_chk | __getwd_chk(_) => found(line): wrote_string(line);
    fgetws | fgetws_unlocked | __fgetws_chk | __fgetws_unlocked_chk(_)
        => found(line): text::wrote::<Wide>(line);
    __readlinkat_chk(_, path, to): string(path) => size(len): wrote_bytes(to, len);
}
