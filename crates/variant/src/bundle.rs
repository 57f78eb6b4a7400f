//! A program with its variants in a plain folder, for a machine that cannot derive them.
//!
//! The files lie beside the bundle's executable, where a harness looks for its data. Their names end in
//! `.asiago`, so a runner that looks for fuzz targets passes over them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use asiago_program::Sanitizer;

use crate::request::{Product, Progress};
use crate::{Captured, Variant};

/// The libraries of glibc and GCC, which every machine has, and which must fit its dynamic linker.
const SYSTEM_LIBRARIES: &str = "libc libm libmvec libdl librt libpthread libutil libresolv libgcc_s libstdc++";

#[derive(Clone, Debug)]
pub struct Bundle {
    pub folder: PathBuf,
    /// The program's file name.
    pub name: String,
}

impl Bundle {
    /// The program, whose variants are those in the bundle.
    pub fn open(&self) -> Result<Captured> {
        let mut program = Captured::open(&self.present("program")?)?;
        (program.name, program.bundle) = (self.name.clone(), Some(self.clone()));
        Ok(program)
    }

    /// The folder of the shared libraries. A program that needs none has none.
    pub fn libraries(&self) -> PathBuf {
        self.path("libraries")
    }

    /// Adds a program with these variants and, if `guides` is given, its graph with their targets.
    pub fn fill(
        &self,
        program: &Captured,
        variants: &[Variant],
        guides: Option<&[Sanitizer]>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let mut products: Vec<_> = variants.iter().map(|variant| Product::Executable(variant.canonical())).collect();
        products.extend(guides.map(|guides| Product::Description(guides.to_vec())));
        let files = program.obtain(&products, progress)?;
        fs::create_dir_all(&self.folder).with_context(|| cannot_write(&self.folder))?;
        // One of an earlier build would have other ids. It is the only variant that is used if it is there.
        let _ = fs::remove_file(self.path(&Variant::Taint.to_string()));
        let _ = fs::remove_dir_all(self.libraries());
        for (product, file) in products.iter().zip(&files) {
            copy(file, &self.path(&part(product)))?;
        }
        for file in &files[..variants.len()] {
            for (name, library) in needed_libraries(file)? {
                fs::create_dir_all(self.libraries()).with_context(|| cannot_write(&self.libraries()))?;
                copy(&library, &self.libraries().join(name))?;
            }
        }
        copy(program.path(), &self.path("program"))
    }

    pub(crate) fn find(&self, product: &Product) -> Result<PathBuf> {
        self.present(&part(product))
    }

    fn present(&self, part: &str) -> Result<PathBuf> {
        let path = self.path(part);
        ensure!(path.is_file(), "{} is missing; copy the bundle's whole folder", path.display());
        Ok(path)
    }

    fn path(&self, part: &str) -> PathBuf {
        self.folder.join(format!("{}.{part}.asiago", self.name))
    }
}

fn part(product: &Product) -> String {
    match product {
        Product::Executable(variant) => variant.to_string(),
        Product::Description(_) => "graph".into(),
    }
}

/// By way of a new file, since the old one may be running.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let staged = to.with_extension("part.asiago");
    fs::copy(from, &staged).and_then(|_| fs::rename(&staged, to)).with_context(|| cannot_write(to))
}

/// The name and the file of each library that the dynamic linker would load. It runs none of the program.
fn needed_libraries(executable: &Path) -> Result<Vec<(String, PathBuf)>> {
    let output = Command::new(executable).env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot list the libraries of {}", executable.display()))?;
    let mut libraries = Vec::new();
    for (name, place) in String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.trim().split_once(" => ")) {
        ensure!(place != "not found", "the program needs {name}, which is not found; set LD_LIBRARY_PATH");
        if !SYSTEM_LIBRARIES.split(' ').any(|known| name.split('.').next() == Some(known)) {
            libraries.push((name.into(), place.rsplit_once(" (0x").map_or(place, |(path, _)| path).into()));
        }
    }
    Ok(libraries)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
