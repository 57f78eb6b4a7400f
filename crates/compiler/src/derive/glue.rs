//! The assembly file that ties a variant's objects to the runtime.

use std::fmt::Write;

use anyhow::Result;

use super::layout::Layout;
use crate::passes::{Flavor, Group};

/// A function of `interface.s` that does nothing.
pub const NOTHING: &str = "__asiago_nothing";

/// The runtime maps shared memory over the counters, so they have pages of their own.
const PAGE: u32 = 4096;

/// `groups` are those of all units, in link order.
pub fn assembly(flavor: Flavor, groups: &[Group]) -> Result<String> {
    let mut text = String::new();
    let mut layout = Layout::default();
    let placed: Vec<_> = groups.iter().filter_map(|group| Some((group, layout.place(group)?))).collect();
    for (group, place) in placed {
        for (symbol, array, offset) in [
            (group.counters_symbol(), "__asiago_counters", place.counter * 4),
            (group.slots_symbol(), "__asiago_counters", (layout.slots().start + place.slot) * 4),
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
        | u32::from(flavor.has_memory()) << 2
        | u32::from(flavor.has_fill()) << 3;
    define(".rodata", "__asiago_variant", 4, format!(".long {variant}"))?;
    define(".rodata", "__asiago_edges", 4, format!(".long {}", layout.counters))?;
    define(".rodata", "__asiago_tables_end", 4, format!(".long {}", layout.slots().end))?;
    let counters = layout.slots().end + asiago_abi::MAX_EXTRA_COUNTERS as u32;
    define(".bss", "__asiago_counters", PAGE, format!(".zero {}", (counters * 4).next_multiple_of(PAGE)))?;
    // Only its addresses matter. Among the read-only data it is no part of a snapshot.
    define(".rodata", "__asiago_blocks", 1, format!(".zero {}", layout.blocks + 1))?;

    text += include_str!("interface.s");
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
