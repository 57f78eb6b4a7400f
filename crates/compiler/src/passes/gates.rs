//! Lets the trace variant pass the hooks that a batch has no use for, with one test and no call.

use anyhow::Result;
use asiago_abi::{GATE_SLOTS, GATES, Gate};

use crate::llvm::{Module, Value};

/// The first argument of each is its site.
const HOOKS: [(&str, Gate); 8] = [
    ("__asiago_compare", Gate::Comparisons),
    ("__asiago_switch", Gate::Comparisons),
    ("__asiago_compare_characters", Gate::Comparisons),
    ("__asiago_compare_through", Gate::Comparisons),
    ("__asiago_access", Gate::Checks),
    ("__asiago_operation", Gate::Checks),
    ("__asiago_pointer", Gate::Checks),
    ("__asiago_enter", Gate::Entries),
];

/// Sends the calls of each hook through a function that is to be inlined.
pub fn insert(module: &Module) -> Result<()> {
    let mut text = String::new();
    for function in module.functions() {
        let name = function.name();
        if let Some(&(hook, gate)) = HOOKS.iter().find(|(hook, _)| *hook == name) {
            function.rename(&format!("{hook}.gated"));
            text += &wrapper(hook, gate, &function.parameters());
        }
    }
    module.link_text(&text)
}

fn wrapper(hook: &str, gate: Gate, parameters: &[Value]) -> String {
    let typed = parameters.iter().enumerate().map(|(index, parameter)| match parameter.kind().bits() {
        Some(bits) => format!("i{bits} %a{index}"),
        None => format!("ptr %a{index}"),
    });
    let (list, mask, bit) = (typed.collect::<Vec<_>>().join(", "), GATE_SLOTS - 1, gate as u8);
    format!(
        "declare void @{hook}({list}) nounwind
        define linkonce_odr void @{hook}.gated({list}) alwaysinline nounwind {{
          %site = ptrtoint ptr %a0 to i64
          %slot = and i64 %site, {mask}
          %address = getelementptr i8, ptr inttoptr (i64 {GATES} to ptr), i64 %slot
          %gates = load i8, ptr %address
          %gate = and i8 %gates, {bit}
          %is_open = icmp eq i8 %gate, 0
          br i1 %is_open, label %open, label %done
        open:
          call void @{hook}({list})
          br label %done
        done:
          ret void
        }}
        "
    )
}
