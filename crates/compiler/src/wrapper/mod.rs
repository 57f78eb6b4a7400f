//! Runs clang with the user's arguments, and then adds a capture to the files that it made.
//!
//! The output, the messages and the exit code are clang's own, so a build cannot tell the difference.
//! The one exception is a note about sanitizers that asiago does not run.

mod afl;
mod arguments;
mod capture;
mod included;
mod link;
mod partial;
mod sanitizers;
mod script;
mod staged;
mod symbols;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::thread;

use anyhow::{Context, Result};
use arguments::{Invocation, Language, Mode, Source};
use asiago_variant::section::{self, CODE_SECTION, LINK_SECTION, Record};
use asiago_variant::{Fact, libraries, tools};
use capture::Capturer;
use object::elf::ET_REL;

use crate::elf::{self, Linked};
use crate::response;

/// Whether to be `clang` or `clang++`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    C,
    Cxx,
}

pub fn run(driver: Driver, args: Vec<OsString>) -> Result<ExitCode> {
    let clang = if driver == Driver::Cxx { tools::clang_cxx()? } else { tools::clang()? };
    let cannot_run = || format!("cannot run {}", clang.display());
    let mut native = Command::new(&clang);
    let expanded = response::expand(args.clone());
    let macros = afl::definitions(&Invocation::parse(expanded.clone()));
    native.args(&macros).args(&args);
    let invocation = Invocation::parse([macros, expanded].concat());
    if invocation.mode == Mode::Other {
        return Err(native.exec()).with_context(cannot_run);
    }
    crate::llvm::load()?;

    let scratch =
        tempfile::Builder::new().prefix("asiago-cc-").tempdir().context("cannot make a temporary folder")?;
    let stdin = scratch.path().join("stdin");
    if invocation.sources().any(Source::is_stdin) {
        io::copy(&mut io::stdin(), &mut File::create(&stdin)?).context("cannot read standard input")?;
        native.stdin(File::open(&stdin)?);
    }
    // Objects of bitcode cannot hold a section. The program behaves the same without LTO.
    if invocation.uses_lto() && invocation.mode != Mode::Stage {
        native.arg("-fno-lto").args(invocation.without_lto());
    }

    let capturer =
        Capturer { clang: &clang, invocation: &invocation, scratch: scratch.path(), stdin: &stdin };
    let sources: Vec<_> = invocation.sources().collect();
    let (status, units) = thread::scope(|scope| {
        let units = scope.spawn(|| sources.iter().map(|source| capturer.unit(source)).collect::<Vec<_>>());
        (native.status(), units.join().expect("capturing does not panic"))
    });
    let status = status.with_context(cannot_run)?;
    if !status.success() {
        // A shell's code for a death by signal.
        return Ok(ExitCode::from(
            status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
        ));
    }

    let names = sanitizers::missing(&invocation);
    if !names.is_empty() {
        eprintln!("asiago-cc: note: {}", Fact::MissingSanitizers { names });
    }

    let mut records = Vec::new();
    for (source, unit) in sources.into_iter().zip(units) {
        let output = invocation.output_of(source);
        if invocation.mode == Mode::Stage {
            // Without a capture, the later step takes the file for another compiler's.
            unit.map_or(Ok(()), |unit| staged::add(&output, unit))?;
            continue;
        }
        if elf::file_type(&output).is_none() {
            continue;
        }
        let record = || match unit {
            Ok(unit) => Ok(Record::Unit(unit)),
            Err(error) => {
                let made = (invocation.mode == Mode::Compile).then_some(output.as_path());
                capturer.object(
                    source,
                    made,
                    (source.language != Language::Assembly).then(|| format!("{error:#}")),
                )
            }
        };
        match invocation.mode {
            Mode::Compile => finish(&output, || Ok((CODE_SECTION, vec![record()?])))?,
            _ => records.push(record()),
        }
    }
    if invocation.mode == Mode::Link {
        let output = invocation.linked_output();
        finish(&output, || {
            linked_records(&invocation, driver, &output, records.into_iter().collect::<Result<_>>()?)
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Adds records to an output, unless it is no file for x86-64, as with `-o /dev/null`. If that fails
/// the output is removed, lest `make` take it for done.
fn finish(output: &Path, records: impl FnOnce() -> Result<(&'static str, Vec<Record>)>) -> Result<()> {
    if elf::file_type(output).is_none() {
        return Ok(());
    }
    records()
        .and_then(|(name, records)| match records.is_empty() {
            true => Ok(()),
            false => elf::add_section(output, name, &section::write(&records)?, Linked::Yes),
        })
        .inspect_err(|_| drop(fs::remove_file(output)))
}

/// `records` are those of the sources on the command line.
fn linked_records(
    invocation: &Invocation,
    driver: Driver,
    output: &Path,
    mut records: Vec<Record>,
) -> Result<(&'static str, Vec<Record>)> {
    let (link, mut foreign) = link::record(invocation, driver, output)?;
    if elf::file_type(output) == Some(ET_REL) {
        records.append(&mut foreign);
        return Ok((CODE_SECTION, records));
    }
    if !invocation.has("-shared") && !invocation.has("--shared") {
        foreign.extend(libraries::to_carry(output, &link)?);
    }
    records.insert(invocation.sources_before_objects().min(records.len()), Record::Link(link));
    records.append(&mut foreign);
    Ok((LINK_SECTION, records))
}

fn absolute(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().into())
}
