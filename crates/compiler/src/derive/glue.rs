//! The assembly file that ties a variant's objects to the runtime.

use std::fmt::Write;

use anyhow::Result;

use super::layout::Layout;
use crate::passes::{Flavor, Group};

/// A function that does nothing.
pub const NOTHING: &str = "__asiago_nothing";

/// The runtime maps shared memory over the counters, so they have pages of their own.
const PAGE: u32 = 4096;

/// What the program may call because `__has_feature(address_sanitizer)` is true. In a variant whose
/// runtime has no use for them, they do nothing and return zero.
const ADDRESS_INTERFACE: &str = "
    __asan_address_is_poisoned __asan_addr_is_in_fake_stack __asan_get_current_fake_stack
    __asan_handle_no_return __asan_poison_memory_region __asan_region_is_poisoned
    __asan_set_error_report_callback __asan_unpoison_memory_region
    __lsan_disable __lsan_do_leak_check __lsan_do_recoverable_leak_check __lsan_enable __lsan_ignore_object
    __lsan_register_root_region __lsan_unregister_root_region
    __sanitizer_annotate_contiguous_container __sanitizer_annotate_double_ended_contiguous_container
    __sanitizer_copy_contiguous_container_annotations
    __sanitizer_finish_switch_fiber __sanitizer_start_switch_fiber";

/// The same for a program that is built with `-fsanitize=memory`, and calls that interface without asking.
const MEMORY_INTERFACE: &str = "
    __msan_allocated_memory __msan_check_mem_is_initialized __msan_copy_shadow __msan_poison
    __msan_scoped_disable_interceptor_checks __msan_scoped_enable_interceptor_checks
    __msan_unpoison __msan_unpoison_param __msan_unpoison_string";

/// What a shared library or a foreign object calls if it was built for libFuzzer.
const LIBFUZZER_HOOKS: &str = "
    8bit_counters_init pcs_init trace_cmp1 trace_cmp2 trace_cmp4 trace_cmp8
    trace_const_cmp1 trace_const_cmp2 trace_const_cmp4 trace_const_cmp8
    trace_div4 trace_div8 trace_gep trace_pc_indir trace_switch";

/// `groups` are those of all units, in link order.
pub fn assembly(flavor: Flavor, groups: &[Group]) -> Result<String> {
    let mut text = String::new();
    let mut layout = Layout::default();
    for group in groups {
        let Some(place) = layout.place(group) else { continue };
        for (symbol, array, offset) in [
            (group.counters_symbol(), "__asiago_counters", place.counter * 4),
            (group.blocks_symbol(), "__asiago_blocks", place.block),
        ] {
            writeln!(text, ".globl {symbol}\n.hidden {symbol}\n.set {symbol}, {array} + {offset}")?;
        }
    }

    let mut define = |section: &str, symbol: &str, alignment: u32, contents: String| {
        writeln!(text, ".section {section}\n.balign {alignment}\n.globl {symbol}\n{symbol}: {contents}")
    };
    let variant = u32::from(flavor.has_address())
        | u32::from(flavor.has_undefined()) << 1
        | u32::from(flavor.has_memory()) << 2;
    define(".rodata", "__asiago_variant", 4, format!(".long {variant}"))?;
    define(".rodata", "__asiago_edges", 4, format!(".long {}", layout.counters))?;
    define(
        ".bss",
        "__asiago_counters",
        PAGE,
        format!(".zero {}", (layout.counters * 4).max(1).next_multiple_of(PAGE)),
    )?;
    // Only its addresses matter. Among the read-only data it is no part of a snapshot.
    define(".rodata", "__asiago_blocks", 1, format!(".zero {}", layout.blocks + 1))?;

    writeln!(text, ".text")?;
    let hooks = LIBFUZZER_HOOKS.split_whitespace().map(|hook| format!("__sanitizer_cov_{hook}"));
    let interfaces = [ADDRESS_INTERFACE, MEMORY_INTERFACE].into_iter().flat_map(str::split_whitespace);
    for symbol in interfaces.map(str::to_owned).chain(hooks) {
        writeln!(text, ".weak {symbol}\n.type {symbol}, @function\n{symbol}:")?;
    }
    writeln!(text, ".globl {NOTHING}\n{NOTHING}: xorl %eax, %eax\nret")?;
    // For this one, "nothing is poisoned" is -1.
    writeln!(text, ".weak __msan_test_shadow\n__msan_test_shadow: movq $-1, %rax\nret")?;
    let stack = "__sancov_lowest_stack";
    writeln!(
        text,
        ".section .tbss, \"awT\", @nobits\n.balign 8\n.weak {stack}\n.type {stack}, @tls_object\n{stack}: .zero 8"
    )?;
    writeln!(text, ".section .note.GNU-stack, \"\", @progbits")?;
    Ok(text)
}

/// Definitions for symbols that should never be reached. If one is after all, it says why it aborts.
pub fn stand_ins(symbols: &[&str]) -> Result<String> {
    let mut text = String::new();
    for symbol in symbols {
        // The `vptr` check names the description of a class, which code without RTTI does not define.
        if symbol.starts_with("_ZTI") {
            writeln!(text, ".globl \"{symbol}\"\n.set \"{symbol}\", 0")?;
            continue;
        }
        let message = format!(
            "asiago: {symbol} is not in the program, but is called when ASan is on; link it with -Wl,-u,{symbol}\\n"
        );
        writeln!(
            text,
            ".section .rodata\n1: .asciz \"{message}\"\n.text\n.globl \"{symbol}\"\n\"{symbol}\":"
        )?;
        writeln!(
            text,
            "pushq %rbp\nmovq %rsp, %rbp\nmovl $2, %edi\nleaq 1b(%rip), %rsi\nmovl ${}, %edx",
            message.len() - 1
        )?;
        writeln!(text, "call write\ncall abort")?;
    }
    writeln!(text, ".section .note.GNU-stack, \"\", @progbits")?;
    Ok(text)
}
