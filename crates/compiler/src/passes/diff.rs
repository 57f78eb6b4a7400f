//! Finds a sanitizer's targets: the places where the program differs with and without it.
//!
//! This is the method of "ParmeSan: Sanitizer-guided Greybox Fuzzing". Every instruction is tagged, the
//! sanitizer's pass runs on a copy, and what has no tag there is its work. UBSan and LSan have no pass:
//! clang marks UBSan's checks, and LSan's work is in the allocator.

use std::collections::HashMap;

use anyhow::Result;
use asiago_program::Sanitizer;

use super::numbering::Numbering;
use super::object::OUTLINE_ADDRESS;
use super::sanitizers;
use crate::llvm::{self, Module, Source, Value};

/// What one sanitizer adds to one function.
#[derive(Default)]
pub struct Additions {
    pub sites: Vec<Site>,
    pub instructions: u32,
}

/// A check, or an update of metadata.
pub struct Site {
    pub node: u32,
    pub source: Option<Source>,
    /// If not, the source is that of the next instruction.
    pub has_own_source: bool,
    /// Whether it only marks a part of the stack for ASan.
    pub is_update: bool,
}

const STACK_UPDATES: [&str; 3] = ["__asan_set_shadow_", "__asan_stack_", "__asan_alloca"];

/// By the functions' names, which are the same in a copy of the module.
pub type Diff = HashMap<String, Additions>;

const ALLOCATORS: [&str; 13] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "aligned_alloc",
    "posix_memalign",
    "memalign",
    "valloc",
    "strdup",
    "strndup",
    "wcsdup",
    "asprintf",
    "vasprintf",
];

/// Makes each check a single call. It must come before any module is read.
pub fn set_options() -> Result<()> {
    let more = [
        "-asan-use-after-return=never",
        "-msan-instrumentation-with-call-threshold=0",
        "-msan-poison-stack-with-call",
    ];
    llvm::set_options(&[&OUTLINE_ADDRESS[..], &more].concat())
}

/// One diff for each sanitizer. The module must be tagged, and is of no further use.
pub fn diffs(module: &Module, numbering: &Numbering, wanted: &[Sanitizer]) -> Result<Vec<(Sanitizer, Diff)>> {
    let mut diffs = Vec::new();
    for &sanitizer in wanted {
        match sanitizer {
            Sanitizer::Undefined => {
                let is_guard = |name: &str| name == sanitizers::UNDEFINED_GUARD;
                diffs.push((sanitizer, read(module, |instruction| module.is_check(instruction), is_guard)));
            }
            Sanitizer::Leak => {
                let allocates = |instruction: Value| {
                    instruction.callee().is_some_and(|callee| is_allocator(&callee.name()))
                };
                diffs.push((sanitizer, read(module, allocates, is_allocator)));
            }
            _ => {}
        }
    }

    // Variables go to registers first, or every use of one would look like a check. More optimization
    // would lose the tags.
    sanitizers::drop_undefined(module)?;
    module.run("function(sroa<preserve-cfg>)")?;
    tag(module, numbering);
    for sanitizer in Sanitizer::all().filter(|one| wanted.contains(one)) {
        if let Some(pass) = sanitizer.row().pass {
            let copy = module.copy();
            copy.run(pass)?;
            let is_added = |instruction| copy.tag(instruction).is_none();
            // Leaving a function is no place for a bug.
            let is_site = |name: &str| match sanitizer {
                // This pass also makes the calls anew, so as to see exceptions leave.
                Sanitizer::Thread => ["read", "write", "unaligned", "mem", "vptr"]
                    .iter()
                    .any(|access| name.strip_prefix("__tsan_").is_some_and(|rest| rest.starts_with(access))),
                _ => !name.starts_with("llvm.") && !name.ends_with("_handle_no_return"),
            };
            diffs.push((sanitizer, read(&copy, is_added, is_site)));
        }
    }
    Ok(diffs)
}

/// Tags each instruction with the index of its node, or [`UNREACHED`].
pub fn tag(module: &Module, numbering: &Numbering) {
    for function in &numbering.functions {
        let node_of: HashMap<_, _> = function.blocks().map(|(node, block)| (block, node)).collect();
        for block in function.value.blocks() {
            let node = node_of.get(&block).copied().unwrap_or(UNREACHED);
            block.instructions().for_each(|instruction| module.set_tag(instruction, node));
        }
    }
    for function in &numbering.folded {
        function.instructions().into_iter().for_each(|instruction| module.set_tag(instruction, 0));
    }
}

pub const UNREACHED: u32 = u32::MAX;

fn read(module: &Module, is_added: impl Fn(Value) -> bool, is_site: impl Fn(&str) -> bool) -> Diff {
    let mut diff = Diff::new();
    for function in module.definitions() {
        let mut additions = Additions::default();
        // A check stands before what it guards, so an added instruction belongs with the next tagged one.
        let mut guarded = None;
        for instruction in function.instructions().into_iter().rev() {
            guarded = module.tag(instruction).map(|node| (node, instruction)).or(guarded);
            let Some((node, guarded)) = guarded.filter(|&(node, _)| node != UNREACHED) else { continue };
            if is_added(instruction) {
                additions.instructions += 1;
                if let Some(name) = instruction.callee().map(Value::name).filter(|name| is_site(name)) {
                    let source = instruction.source();
                    additions.sites.push(Site {
                        node,
                        has_own_source: source.is_some(),
                        source: source.or_else(|| guarded.source()),
                        is_update: STACK_UPDATES.iter().any(|start| name.starts_with(start)),
                    });
                }
            }
        }
        additions.sites.reverse();
        diff.insert(function.name(), additions);
    }
    diff
}

fn is_allocator(name: &str) -> bool {
    let is_new = (name.starts_with("_Znwm") || name.starts_with("_Znam")) && !name.ends_with("mPv");
    is_new || ALLOCATORS.contains(&name)
}
