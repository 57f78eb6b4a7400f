//! A program with its variants in a plain folder, for a machine that cannot derive them.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use asiago_program::Sanitizer;
use object::{Object, ObjectSection};

use crate::bundle_files::{Bundle, present};
use crate::graft::graft;
use crate::request::{Product, Progress};
use crate::{Captured, Entry, Variant};

/// The libraries of glibc and GCC, which every machine has, and which must fit its dynamic linker.
const SYSTEM_LIBRARIES: &str = "linux-vdso ld-linux-x86-64 libc libm libmvec libdl librt libpthread libutil
    libresolv libgcc_s libstdc++";

impl Bundle {
    /// The program, whose variants are those in the bundle.
    pub fn open(&self) -> Result<Captured> {
        let mut program = Captured::open(&present(self.path("program"))?)?;
        (program.name, program.bundle) = (self.name.clone(), Some(self.clone()));
        Ok(program)
    }

    /// Adds a program with these variants and, if `guides` is given, its graph with their targets.
    pub fn fill(
        &self,
        program: &Captured,
        variants: &[Variant],
        guides: Option<&[Sanitizer]>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let mut products: Vec<_> =
            variants.iter().map(|variant| Product::Executable(variant.canonical())).collect();
        products.extend(guides.map(|guides| Product::Description(guides.to_vec())));
        let files = program.obtain(&products, progress)?;
        // Those of an earlier build would have other ids, and the taint variant is used if it is there.
        let _ = fs::remove_dir_all(self.variants());
        fs::create_dir_all(self.variants()).with_context(|| cannot_write(&self.variants()))?;
        let _ = fs::remove_dir_all(self.libraries());
        for (product, file) in products.iter().zip(&files) {
            let is_variant = matches!(product, Product::Executable(_));
            let libraries = if is_variant { needed_libraries(file)? } else { Vec::new() };
            copy(file, &self.place(product), &libraries)?;
            for library in &libraries {
                fs::create_dir_all(self.libraries()).with_context(|| cannot_write(&self.libraries()))?;
                copy(library.as_ref(), &self.libraries().join(base_name(library)), &libraries)?;
            }
        }
        let own = self.path("program");
        copy(program.path(), &own, &[])?;
        if program.entry() == Entry::Harness {
            fs::set_permissions(&own, Permissions::from_mode(0o644)).with_context(|| cannot_write(&own))?;
        }
        Ok(())
    }

    /// Adds one of the bundle's variants to its executable, as the code that a disassembler finds there.
    pub fn show_variant(&self, variant: Variant, executable: &File) -> Result<()> {
        let path = self.find(&Product::Executable(variant.canonical()))?;
        let code = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let stubs: &[_] = match variant {
            Variant::Stock { address: true, .. } => &[b"__msan_"],
            Variant::StockAlone(asiago_program::Sanitizer::Memory) => &[b"__asan_"],
            _ => &[b"__asan_", b"__msan_"],
        };
        Ok(graft(executable, code, stubs)?)
    }
}

/// A library without a soname is needed by its path. The copy needs each of `libraries` by its file name.
fn copy(from: &Path, to: &Path, libraries: &[String]) -> Result<()> {
    let mut bytes = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
    let table =
        object::File::parse(&*bytes).ok().and_then(|elf| elf.section_by_name(".dynstr")?.file_range());
    let names = table.and_then(|(start, len)| bytes.get_mut(start as usize..)?.get_mut(..len as usize));
    for name in names.unwrap_or_default().split_mut(|&byte| byte == 0) {
        if let Some(short) = libraries.iter().find(|path| path.as_bytes() == name).map(|path| base_name(path))
        {
            name.fill(0);
            name[..short.len()].copy_from_slice(short.as_bytes());
        }
    }
    // By way of a new file, since the old one may be running.
    let staged = to.with_extension("part.asiago");
    fs::write(&staged, bytes)
        .and_then(|()| fs::set_permissions(&staged, fs::metadata(from)?.permissions()))
        .and_then(|()| fs::rename(&staged, to))
        .with_context(|| cannot_write(to))
}

/// The path of each library that the dynamic linker would load. It runs none of the program.
fn needed_libraries(executable: &Path) -> Result<Vec<String>> {
    let output = Command::new(executable).env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot list the libraries of {}", executable.display()))?;
    let mut libraries = Vec::new();
    for line in String::from_utf8_lossy(&output.stdout).lines().map(str::trim) {
        if let Some(name) = line.strip_suffix(" => not found") {
            bail!("the program needs {name}, which is not found; set LD_LIBRARY_PATH");
        }
        let place = line.split_once(" => ").map_or(line, |(_, place)| place);
        let path = place.rsplit_once(" (0x").map_or(place, |(path, _)| path);
        if !SYSTEM_LIBRARIES.split_whitespace().any(|known| base_name(path).split('.').next() == Some(known))
        {
            libraries.push(path.into());
        }
    }
    Ok(libraries)
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
