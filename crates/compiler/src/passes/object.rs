//! Makes a unit's object file.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use asiago_program::Sanitizer;
use asiago_variant::section::{Capture, Level, Packed, Unit};
use asiago_variant::{Checks, Variant, tools};
use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};

use super::check_numbers::check_numbers;
use super::numbering::{self, Group};
use super::unoptimized::{self, Uninitialized};
use super::{
    accesses, comparisons, counters, fill, gates, indirect, objects, operations, resolvers, resources,
    sanitizers, tables, taint, words,
};
use crate::elf;
use crate::llvm::{self, Linkage, Module};
use crate::process;

/// Where an object lists its groups for the link.
const GROUPS_SECTION: &str = ".asiago.groups";

/// An attribute of the functions of a unit that was built with `-fno-sanitize-address-use-after-scope`.
pub const NO_SCOPE_CHECKS: &str = "asiago-no-scope-checks";

/// With these, no access to shadow memory is inline.
pub const OUTLINE_ADDRESS: [&str; 2] =
    ["-asan-instrumentation-with-call-threshold=0", "-asan-max-inline-poisoning-size=0"];

/// What goes into a unit's code. Variants that differ only in their runtime share their objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flavor {
    Trace,
    Taint,
    Checked {
        address: Option<Checks>,
        undefined: bool,
    },
    Memory,
    /// For clang's own runtime of a sanitizer that shares no process.
    Alone(Sanitizer),
    /// MSan's checks beside the C++ library. Clang's own runtime is given origins.
    FilledMemory {
        origins: bool,
    },
}

impl Flavor {
    fn of(variant: Variant) -> Self {
        match variant {
            Variant::Fast => Self::Checked { address: None, undefined: false },
            Variant::Trace => Self::Trace,
            Variant::Taint => Self::Taint,
            Variant::Checked { address, undefined, checks } => {
                Self::Checked { address: address.then_some(checks), undefined }
            }
            Variant::Stock { address, undefined, .. } => {
                Self::Checked { address: address.then_some(Checks::MinShadow), undefined }
            }
            Variant::Memory => Self::Memory,
            Variant::StockAlone(sanitizer) => Self::Alone(sanitizer),
        }
    }

    /// What the units of this program get.
    pub fn in_program(variant: Variant, capture: &Capture) -> Self {
        match Self::of(variant) {
            flavor if flavor.has_memory() && capture.needs_fill() => {
                Self::FilledMemory { origins: variant.is_stock() }
            }
            flavor => flavor,
        }
    }

    pub fn has_fill(self) -> bool {
        matches!(self, Self::FilledMemory { .. })
    }

    pub fn has_address(self) -> bool {
        matches!(self, Self::Checked { address: Some(_), .. })
    }

    pub fn has_undefined(self) -> bool {
        matches!(self, Self::Checked { undefined: true, .. })
    }

    pub fn has_memory(self) -> bool {
        matches!(self, Self::Memory | Self::Alone(Sanitizer::Memory) | Self::FilledMemory { .. })
    }

    /// Whether it has the hooks that measure. Such code is optimized little, and so is quick to make.
    pub fn has_hooks(self) -> bool {
        matches!(self, Self::Trace | Self::Taint)
    }

    fn sanitizer_pass(self) -> Option<&'static str> {
        match self {
            Self::Checked { address: Some(_), .. } => Sanitizer::Address.row().pass,
            Self::Memory | Self::FilledMemory { origins: false } => Sanitizer::Memory.row().pass,
            Self::Alone(Sanitizer::Memory) | Self::FilledMemory { origins: true } => {
                Some("msan<eager-checks;track-origins=2>")
            }
            Self::Alone(sanitizer) => sanitizer.row().pass,
            Self::Trace | Self::Taint | Self::Checked { address: None, .. } => None,
        }
    }
}

/// Can be called once in a process.
pub fn compile(unit: &Packed<Unit>, flavor: Flavor, output: &Path) -> Result<()> {
    let is_tree = matches!(flavor, Flavor::Checked { address: Some(Checks::Tree), .. });
    llvm::set_options(if is_tree { &OUTLINE_ADDRESS } else { &[] })?;
    instrument(unit, flavor, output)
}

fn instrument(unit: &Packed<Unit>, flavor: Flavor, output: &Path) -> Result<()> {
    let (module, level) = (Module::parse(&unit.unpack()?)?, unit.about.level);
    let mut numbering = numbering::number(&module, unit.digest)?;
    super::checkpoint::mark(&module, &mut numbering);

    if level == Level::O0 {
        unoptimized::protect(
            &module,
            if flavor.has_memory() { Uninitialized::Keep } else { Uninitialized::Zero },
        );
    }
    counters::mark(&module, &numbering);
    if !matches!(flavor, Flavor::Taint | Flavor::Alone(_)) {
        tables::mark(&module, &numbering);
    }
    if !flavor.has_address() {
        sanitizers::drop_address(&module);
    }
    if !flavor.has_memory() {
        sanitizers::drop_memory(&module);
    }
    if flavor != Flavor::Alone(Sanitizer::Thread) {
        sanitizers::drop_thread(&module);
    }
    if flavor != Flavor::Alone(Sanitizer::Type) {
        sanitizers::drop_type(&module, level != Level::O0);
    }
    let operations =
        flavor.has_hooks().then(|| operations::hook(&module, &numbering, flavor == Flavor::Trace));
    match flavor.has_undefined() {
        true => sanitizers::keep_undefined(&module, &check_numbers(&unit.about.dropped_checks)?),
        false => sanitizers::drop_undefined(&module)?,
    }
    for global in module.functions().into_iter().chain(module.variables()) {
        if !global.is_declaration() && matches!(global.linkage(), Linkage::Strong | Linkage::Weak) {
            global.mark_in_executable();
        }
    }
    if let Some(mut checks) = operations {
        module.run("function(sroa<preserve-cfg>)")?;
        if flavor == Flavor::Trace {
            words::hook(&module, &numbering);
        }
        comparisons::trace(&module, &numbering);
        accesses::hook(&module, &numbering, &mut checks);
        resources::hook_sizes(&module, &numbering, &mut checks);
        if flavor == Flavor::Trace {
            resources::hook_lifetimes(&module, &numbering, &mut checks);
        }
        indirect::hook(&module, &numbering);
        if flavor == Flavor::Trace {
            gates::insert(&module)?;
        }
    }
    let mut passes = pipeline(flavor, level);
    if module.definitions().into_iter().any(|function| function.has_string_attribute(NO_SCOPE_CHECKS)) {
        passes = passes.replace("<use-after-scope>", "");
    }
    match flavor.sanitizer_pass().filter(|_| flavor.has_fill()) {
        Some(pass) => {
            let (before, after) =
                passes.split_once(&format!(",{pass},")).context("MSan is not in the pipeline")?;
            module.run(before)?;
            fill::instrument(&module, pass)?;
            module.run(after)?;
        }
        // ASan's checks split the blocks.
        None if let Some(at) = passes.find(",asan").filter(|_| level != Level::O0) => {
            module.run(&passes[..at])?;
            counters::merge(&module);
            module.run(&passes[at + 1..])?;
        }
        None => module.run(&passes)?,
    }
    match flavor {
        Flavor::Trace => objects::list(&module),
        // The taint variant takes such a unit as it does an uninstrumented library. The result is cached, so
        // this is only for what would happen again, and never for an error.
        Flavor::Taint if !taint::instrument(&module) => {
            return instrument(unit, Flavor::of(Variant::Fast), output);
        }
        _ => {}
    }
    counters::lower(&module);
    tables::lower(&module);
    resolvers::defer(&module);

    emit(&module, flavor, output)?;
    elf::add_section(output, GROUPS_SECTION, &postcard::to_stdvec(&numbering.groups)?, elf::Linked::No)
}

/// The groups of an object that [`compile`] made.
pub fn read_groups(object: &Path) -> Result<Vec<Group>> {
    let bytes = fs::read(object)?;
    let file = object::File::parse(&*bytes)?;
    Ok(postcard::from_bytes(file.section_by_name(GROUPS_SECTION).context("it has no groups")?.data()?)?)
}

/// A sanitizer sees the code as the user's level leaves it, since a higher one may remove a faulty access.
fn pipeline(flavor: Flavor, level: Level) -> String {
    let is_optimized = level != Level::O0;
    let optimize = match level {
        Level::O1 => "default<O1>",
        // From LLVM 23 on, only the attributes of the functions ask for small code.
        Level::Os | Level::Oz if llvm::version() >= 23 => "default<O2>",
        Level::Os => "default<Os>",
        Level::Oz => "default<Oz>",
        // At `-O0` the accesses are protected by now.
        Level::O0 | Level::O2 => "default<O2>",
    };
    // Even `default<O0>` has work to do: it lowers coroutines, which must come before a sanitizer.
    match flavor.sanitizer_pass() {
        None if flavor.has_hooks() => "default<O0>,function(simplifycfg,early-cse),globaldce".into(),
        None => optimize.into(),
        // The clean-up after MSan is clang's.
        Some(pass) if is_optimized && flavor.has_memory() => {
            format!("{optimize},{pass},function(early-cse<memssa>,instcombine<no-verify-fixpoint>)")
        }
        Some(pass) if is_optimized => format!("{optimize},{pass}"),
        Some(pass) if flavor.has_memory() => format!("default<O0>,{pass},default<O2>"),
        // TSan keeps a stack of the callers, which inlining would now confuse.
        Some(pass) if flavor == Flavor::Alone(Sanitizer::Thread) => {
            format!("default<O0>,function(mem2reg),{pass}")
        }
        Some(pass) => format!("default<O0>,function(mem2reg),{pass},default<O2>"),
    }
}

/// Through clang, since the C API puts constructors in `.ctors`, which lld never runs.
fn emit(module: &Module, flavor: Flavor, output: &Path) -> Result<()> {
    let bitcode = output.with_added_extension("bc");
    module.write(&bitcode)?;
    // These variants run few of the inputs, so the quick code generator suits them.
    let level = if flavor.has_hooks() { "-O0" } else { "-O2" };
    let clang = tools::clang()?;
    let result = process::child(&clang)
        .args([level, "-w", "-fno-pic", "-fno-addrsig", "-Xclang", "-disable-llvm-passes", "-c"])
        .args(module.code_model().map(|model| format!("-mcmodel={model}")))
        .args(module.large_data_threshold().map(|bytes| format!("-mlarge-data-threshold={bytes}")))
        .args([&bitcode, Path::new("-o"), output])
        .output()
        .with_context(|| format!("cannot run {}", clang.display()))?;
    ensure!(result.status.success(), "clang failed:\n{}", String::from_utf8_lossy(&result.stderr).trim_end());
    Ok(fs::remove_file(bitcode)?)
}
