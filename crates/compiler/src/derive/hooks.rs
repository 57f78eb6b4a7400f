//! Tells the runtime how the program takes its input. The hooks that it calls decide where set-up ends.

use asiago_variant::section::{Capture, HARNESS, Hook};

pub fn assembly(capture: &Capture) -> String {
    let hooks = [
        (Hook::RunDriver, asiago_abi::HOOK_RUN_DRIVER),
        (Hook::AflInit, asiago_abi::HOOK_AFL_INIT),
        (Hook::AflLoop, asiago_abi::HOOK_AFL_LOOP),
        (Hook::AflInput, asiago_abi::HOOK_AFL_INPUT),
    ];
    let bits =
        hooks.into_iter().filter(|&(hook, _)| capture.calls(hook)).fold(0, |bits, (_, bit)| bits | bit);
    // The runtime's reference to the harness is weak, and would not take it from a library. A null `main`
    // keeps a library's from being taken for the program's.
    let entry = match capture.is_bare_harness() {
        true => format!(".section .data.rel.ro, \"aw\"\n.quad {HARNESS}\n.weak main\n.set main, 0\n"),
        false => String::new(),
    };
    format!(
        "{entry}.section .rodata\n.balign 4\n.globl __asiago_hooks\n__asiago_hooks: .long {bits}\n\
         .section .note.GNU-stack, \"\", @progbits\n"
    )
}
