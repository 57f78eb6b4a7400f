//! Puts the files that a unit's assembly includes into its bitcode. A variant is derived in another folder,
//! and perhaps after they are gone.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::llvm::Module;

const DIRECTIVE: &str = ".incbin";

/// Rewrites the file of bitcode if its assembly has any `.incbin`.
pub fn embed(bitcode: &Path) -> Result<()> {
    let bytes = fs::read(bitcode)?;
    if !Module::parse_symbols(&bytes)?.assembly().contains(DIRECTIVE) {
        return Ok(());
    }
    let module = Module::parse(&bytes)?;
    let assembly = module.assembly();
    let mut parts = assembly.split(DIRECTIVE);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let Some((contents, rest)) = read(part) else {
            write!(text, "{DIRECTIVE}{part}")?;
            continue;
        };
        text += ".ascii \"";
        contents.iter().try_for_each(|byte| write!(text, "\\{byte:03o}"))?;
        write!(text, "\"{rest}")?;
    }
    module.set_assembly(&text);
    module.write(bitcode)
}

/// What `"file"[, skip[, count]]` stands for, and the text after it. None leaves it to the assembler.
fn read(operands: &str) -> Option<(Vec<u8>, &str)> {
    let (name, rest) = operands.trim_start().strip_prefix('"')?.split_once('"')?;
    let (range, rest) = rest.split_at(rest.find(['\n', ';', '#']).unwrap_or(rest.len()));
    let mut numbers = range.split(',').skip(1).map(|number| number.trim().parse().ok());
    let (skip, count) = (numbers.next().unwrap_or(Some(0))?, numbers.next().unwrap_or(Some(usize::MAX))?);
    Some((fs::read(name).ok()?.into_iter().skip(skip).take(count).collect(), rest))
}
