//! Hands a capture on through the files of a build that compiles in two steps: bitcode, and precompiled modules.
//!
//! Only the first step sees the source and its flags.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use asiago_variant::Digest;
use asiago_variant::section::{self, CODE_SECTION, Packed, Record, Unit};

use super::symbols::is_bitcode;
use crate::llvm::Module;

/// Does nothing if the first step wrote no such file, as with `-o -`.
pub fn add(output: &Path, unit: Packed<Unit>) -> Result<()> {
    let Some(made) = output.is_file().then(|| fs::read(output)).transpose()? else { return Ok(()) };
    let frame = section::write(&[Record::Unit(unit)])?;
    if is_bitcode(&made) {
        return add_to_bitcode(output, &made, &frame);
    }
    let path = beside(output);
    fs::write(&path, [&Digest::of_bytes(&made).0[..], &frame].concat())
        .with_context(|| format!("cannot write {}", path.display()))
}

/// As assembly, so that the section is in the object that any tool makes of the bitcode.
fn add_to_bitcode(output: &Path, bitcode: &[u8], frame: &[u8]) -> Result<()> {
    let module = Module::parse(bitcode)?;
    if !module.is_for_x86_64() {
        return Ok(());
    }
    let mut text = format!("{}\n.ascii \"", section_directive());
    frame.iter().try_for_each(|byte| write!(text, "\\{byte:03o}"))?;
    module.add_assembly(&(text + "\"\n.popsection\n"));
    module.write(output)
}

fn section_directive() -> String {
    format!(".pushsection {CODE_SECTION}, \"\", @progbits")
}

pub fn has_capture(bitcode: &[u8]) -> Result<bool> {
    Ok(Module::parse_symbols(bitcode)?.assembly().contains(&section_directive()))
}

/// A precompiled module has no room for a capture, which lies beside it, after the module's digest.
fn beside(module: &Path) -> PathBuf {
    module.with_added_extension("asiago")
}

pub fn unit_of(module: &Path) -> Result<Packed<Unit>> {
    let (path, digest) = (beside(module), Digest::of_bytes(&fs::read(module)?));
    let stored = fs::read(&path).unwrap_or_default();
    match stored.strip_prefix(&digest.0).map(section::read).transpose()?.and_then(|mut records| records.pop())
    {
        Some(Record::Unit(unit)) => Ok(unit),
        _ => bail!("precompile it with asiago-c++, which writes {} beside it", path.display()),
    }
}
