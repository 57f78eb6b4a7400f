//! Tells the runtime which of its hooks the program calls, since that decides where set-up ends.

use asiago_variant::section::{Capture, Hook};

pub fn assembly(capture: &Capture) -> String {
    let bit = |hook: &Hook| match hook {
        Hook::RunDriver => asiago_abi::HOOK_RUN_DRIVER,
        Hook::AflInit => asiago_abi::HOOK_AFL_INIT,
        Hook::AflLoop => asiago_abi::HOOK_AFL_LOOP,
        Hook::AflInput => asiago_abi::HOOK_AFL_INPUT,
    };
    let bits = capture.units.iter().flat_map(|unit| &unit.about.hooks).fold(0, |bits, hook| bits | bit(hook));
    format!(
        ".section .rodata\n.balign 4\n.globl __asiago_hooks\n__asiago_hooks: .long {bits}\n\
         .section .note.GNU-stack, \"\", @progbits\n"
    )
}
