//! The fortified functions that libc itself holds to the destination's size, and that have no row beside
//! their plain forms.

use super::*;
use crate::intercept::text::Wide;

table! {
    __gets_chk | __getwd_chk(_) => found(line): wrote_string(line);
    fgetws | fgetws_unlocked | __fgetws_chk | __fgetws_unlocked_chk(_) => found(line): text::wrote::<Wide>(line);
    __readlinkat_chk(_, path, to): string(path) => size(len): wrote_bytes(to, len);
}
