//! Beside a stock sanitizer there is no checkpoint, and every run starts at the beginning.

use asiago_abi::{Reply, Suspect};

pub fn take() -> Reply {
    header!(has_checkpoint).set(0);
    header!(checkpoint_work).set(0);
    Reply::Done
}

pub fn reach() {}
pub fn resume(_: &[u8]) {}
pub fn note_suspect(_: Suspect) {}
pub fn note_exit() {}

export! {
    fn __asiago_puts_off(_is_guard: u32) -> bool {
        false
    }

    fn __asiago_checkpoint() -> bool {
        false
    }

    fn __asiago_input_size() -> usize {
        0
    }

    fn __asiago_skips() -> bool {
        false
    }
}

alias!(__asiago_input_data => __asiago_input_size);
