//! Links a variant.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use asiago_variant::section::{Capture, LinkInput};
use asiago_variant::{Checks, Variant, tools};
use object::{Object, ObjectSection, ReadCache};

use super::{fold, glue};
use crate::passes::{self, Flavor};
use crate::process;
use crate::response;

/// A variant lies below ASan's shadow, where there is room for 2 GB. So the large variables of the medium and
/// large code models go where a position-independent program would have them. `_end` stays with the rest.
const MOVE_LARGE_DATA: &str = "
    SECTIONS { .huge 0x555500000000 : AT(0x555500000000) { *(.lbss .lbss.*) } } INSERT AFTER .bss;
    _end = ADDR(.bss) + SIZEOF(.bss);";

/// Says what to install if the variant needs one of clang's sanitizer runtimes, and they are absent.
pub fn check_runtime(variant: Variant) -> Result<()> {
    let llvm = tools::llvm()?;
    let folder = llvm.resources().join("lib");
    ensure!(
        stock_sanitizers(variant).is_empty() || folder.is_dir(),
        "clang's sanitizer runtimes are missing from {}; {}",
        folder.display(),
        tools::install_advice(&format!("libclang-rt-{}-dev", llvm.version))
    );
    Ok(())
}

/// `objects` are those of the capture's units.
pub fn link(capture: &Capture, variant: Variant, objects: &[&Path], output: &Path) -> Result<()> {
    let folder = output.with_added_extension("parts");
    fs::create_dir(&folder)?;
    let write = |name: &str, contents: &[u8]| -> Result<PathBuf> {
        let path = folder.join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    };
    let mut groups = Vec::new();
    for object in objects {
        groups.extend(
            passes::read_groups(object).with_context(|| format!("cannot read {}", object.display()))?,
        );
    }

    let mut args = Arguments::default();
    args.add(["-w", "-no-pie", "-Wl,-z,now,--wrap=main,--no-demangle,--error-limit=0"]);
    args.add([format!("--ld-path={}", tools::linker()?.display())]);
    args.add(&capture.link.driver_flags);
    args.add(stock_sanitizers(variant).iter().map(|sanitizer| format!("-fsanitize={sanitizer}")));
    if matches!(variant, Variant::Stock { undefined: true, .. }) {
        // Stock UBSan notes in a check's descriptor that it was reported.
        args.add(["-Wl,-z,norelro", "-fsanitize=vptr"]);
    }
    let flavor = Flavor::in_program(variant, capture);
    if flavor.has_fill() && variant.is_stock() {
        args.add(["-Wl,--wrap=__msan_test_shadow"]);
    }
    // The runtime comes first, so that its weak definitions are the ones chosen.
    args.add([write("runtime.o", runtime(variant))?]);
    let mut units: Vec<_> = objects.iter().map(PathBuf::from).collect();
    let mut foreign = Vec::new();
    for (index, object) in capture.objects.iter().enumerate() {
        foreign.push(write(&format!("{index}.o"), &object.unpack()?)?);
    }
    let for_modules = fold::fold(capture, &mut units, &mut foreign, &folder)?;
    if has_huge_data(&units)? {
        args.add(["-T".into(), write("large.ld", MOVE_LARGE_DATA.as_bytes())?]);
    }
    args.add(units);
    // Before any archive, which might offer a `main`.
    args.add([write("hooks.s", super::hooks::assembly(capture).as_bytes())?]);
    for (object, path) in capture.objects.iter().zip(foreign) {
        match object.about.lazy {
            true => args.add([Path::new("-Wl,--start-lib"), &path, Path::new("-Wl,--end-lib")]),
            false => args.add([path]),
        }
    }
    args.add([write("glue.s", glue::assembly(flavor, &groups)?.as_bytes())?]);
    args.add(for_modules);
    let mut layouts = Vec::new();
    for (index, input) in capture.link.inputs.iter().enumerate() {
        match input {
            LinkInput::Named(name) => args.add([format!("-l{name}")]),
            LinkInput::File { path, .. } => {
                ensure!(path.exists(), "it needs {}, which is gone; restore it or rebuild", path.display());
                args.add([path]);
            }
            LinkInput::RunPath(folder) => args.add(["-Xlinker", &format!("-rpath={folder}")]),
            LinkInput::Flag(flag) => args.add(["-Xlinker", flag]),
            LinkInput::Script(text) => {
                // A script for a position-independent program starts at 0, where a variant cannot be loaded.
                let text = &text.replace(r#""text-segment", 0)"#, r#""text-segment", 0x200000)"#);
                let option = ["-T".into(), write(&format!("{index}.ld"), text.as_bytes())?];
                if replaces_layout(text) { layouts.extend(option) } else { args.add(option) }
            }
        }
    }
    // `-fsanitize=fuzzer` brings these along, and builds rely on it.
    args.add(["-Wl,--as-needed", "-lm", "-lpthread", "-ldl", "-lrt", "-o"]);
    args.add([output]);

    let is_cxx = capture.link.cxx || capture.units.iter().any(|unit| unit.about.uses_cxx_library);
    if !is_cxx && !capture.objects.is_empty() {
        args.add(["-lstdc++"]);
    }
    let clang = if is_cxx { tools::clang_cxx()? } else { tools::clang()? };
    let run = |args: &Arguments| -> Result<Option<String>> {
        // A large program's objects do not fit a command line.
        let mut file = OsString::from("@");
        file.push(write("arguments", &response::join(&args.0))?);
        let result = process::child(&clang)
            .arg(file)
            .output()
            .with_context(|| format!("cannot run {}", clang.display()))?;
        Ok((!result.status.success()).then(|| String::from_utf8_lossy(&result.stderr).into_owned()))
    };
    let mut failure = run(&args)?;
    // The usual layout suits the runtime best, so the user's is taken only for the symbols that it defines.
    if failure.is_some() && !layouts.is_empty() {
        args.add(layouts);
        failure = run(&args)?;
    }
    let Some(errors) = failure else { return fold::restore_names(&capture.modules, output) };

    let dead = dead_references(&errors, capture);
    if !dead.is_empty() {
        args.add([write("dead.s", glue::stand_ins(&dead)?.as_bytes())?]);
        if run(&args)?.is_none() {
            return fold::restore_names(&capture.modules, output);
        }
    }
    bail!("\n{}", errors.lines().take(30).collect::<Vec<_>>().join("\n"))
}

fn has_huge_data(objects: &[PathBuf]) -> Result<bool> {
    let mut size = 0;
    for path in objects {
        let data = ReadCache::new(fs::File::open(path)?);
        let file = object::File::parse(&data)?;
        let large = file.sections().filter(|it| it.name().is_ok_and(|name| name.starts_with(".lbss")));
        size += large.map(|section| section.size()).sum::<u64>();
    }
    Ok(size > 1 << 30)
}

/// Whether a linker script lays out the whole program, and does not just add to the usual layout.
fn replaces_layout(script: &str) -> bool {
    let has =
        |command| script.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == command);
    has("SECTIONS") && !has("INSERT")
}

fn runtime(variant: Variant) -> &'static [u8] {
    match variant {
        Variant::Checked { checks: Checks::Tree, .. } => asiago_embed::TREE,
        Variant::Fast | Variant::Trace | Variant::Checked { .. } => asiago_embed::MIN_SHADOW,
        Variant::Taint => asiago_embed::TAINT,
        Variant::Memory => asiago_embed::MEMORY,
        Variant::Stock { .. } | Variant::StockAlone(_) => asiago_embed::STOCK,
    }
}

fn stock_sanitizers(variant: Variant) -> Vec<&'static str> {
    match variant {
        Variant::Stock { address, leak, undefined } => {
            // Only ASan's runtime has both of the others. The code has no checks of ASan's all the same.
            let address = address || (leak && undefined);
            [(address, "address"), (leak, "leak"), (undefined, "undefined")]
                .into_iter()
                .filter_map(|(chosen, name)| chosen.then_some(name))
                .collect()
        }
        Variant::StockAlone(sanitizer) => vec![sanitizer.name()],
        _ => Vec::new(),
    }
}

/// The undefined symbols that the user's own link did without.
///
/// There, the optimizer or `--gc-sections` removed the code that names them. A variant that is optimized
/// less still has that code, and cannot run it either.
fn dead_references<'a>(errors: &'a str, capture: &Capture) -> Vec<&'a str> {
    let names = errors.lines().filter_map(|line| {
        line.split_once("undefined symbol: ").or_else(|| line.split_once("undefined hidden symbol: "))
    });
    let ours = [
        "__asiago",
        "__asan",
        "__lsan",
        "__msan",
        "__tsan",
        "__tysan",
        "__ubsan",
        "__sanitizer",
        "__wrap_main",
        "LLVMFuzzer",
    ];
    let is_ours = |name: &str| ours.iter().any(|prefix| name.starts_with(prefix));
    names.map(|(_, name)| name).filter(|name| !is_ours(name) && !capture.link.has_symbol(name)).collect()
}

#[derive(Default)]
struct Arguments(Vec<OsString>);

impl Arguments {
    fn add(&mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.0.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
    }
}
