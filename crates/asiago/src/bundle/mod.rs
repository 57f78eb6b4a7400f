//! `asiago bundle`, and the start of the executable that it writes.

mod manifest;
mod start;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use asiago_campaign::{Event, Filled, Peer, RunSettings, Wanted, fill_bundle, open_program};
use asiago_exec::Sandbox;
use asiago_store::Sanitizer;
use asiago_variant::{Bundle, Captured, is_source};
use clap::Args;

use self::manifest::Manifest;
pub use self::start::run_if_bundled;
use crate::running::{DEFAULT_MEMORY_LIMIT, DEFAULT_SANITIZERS, DEFAULT_TIMEOUT, parse_sanitizers};
use crate::screen::Screen;
use crate::terminal::{Exit, quoted, tell};

/// `afl-fuzz` gets no further than a crash, so it would stall at harmless undefined behaviour.
const AFL_SANITIZERS: &str = "address,leak";
/// What OSS-Fuzz keeps beside a target, after its name.
const COMPANIONS: [&str; 3] = [".dict", "_seed_corpus.zip", ".options"];

#[derive(Args)]
pub struct BundleArgs {
    /// An executable built with asiago-cc, or source files to compile
    #[arg(required = true)]
    program: Vec<PathBuf>,
    /// The folder to write to; it may be the program's own, and may hold other bundles
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    /// Write only what afl-fuzz needs to run the program on asiago's runtime
    #[arg(long)]
    afl: bool,
    /// Any of address, leak, undefined, memory and type [default: those of the build's -fsanitize=, or else the
    /// first three; with --afl, the first two]
    #[arg(long, value_name = "LIST", value_parser = parse_sanitizers)]
    sanitizers: Option<Wanted>,
    /// The program's arguments; @@ is the input file
    #[arg(last = true, conflicts_with = "afl")]
    args: Vec<String>,
}

pub fn write(args: BundleArgs) -> Result<Exit> {
    let (first, out) = (&args.program[0], &args.out);
    ensure!(out.is_dir() || !out.exists(), "{} is not a folder; choose another with --out", out.display());
    ensure!(
        Manifest::read(first).is_none(),
        "{} is a bundle already; the program that it was made from is {0}.program.asiago",
        first.display()
    );
    let name = if is_source(first) { first.file_stem() } else { first.file_name() };
    let name = name.and_then(|name| name.to_str()).context("the program's file name must be UTF-8")?;
    let executable = out.join(name);
    ensure!(!executable.is_dir(), "{} is a folder; choose another with --out", executable.display());

    let bundle = Bundle { folder: out.clone(), name: name.into() };
    let Filled { sanitizers, stock } = {
        let mut screen = Screen::default();
        let mut events = |event: Event| screen.show(event);
        let program = open_program(&args.program, &mut events)?.with_checks_as_built();
        let run = RunSettings {
            args: args.args.iter().map(Into::into).collect(),
            sanitizers: args.sanitizers.unwrap_or_else(|| default_sanitizers(&program, args.afl)),
            metadata: None,
            reset: None,
            injects: false,
            timeout: DEFAULT_TIMEOUT,
            memory_limit: DEFAULT_MEMORY_LIMIT,
            sandbox: no_sandbox(),
        };
        let peer = if args.afl { Peer::Afl } else { Peer::LibFuzzer };
        fill_bundle(&program, &run, &bundle, peer, &mut events)?
    };
    copy_companions(first, name, out)?;
    let names = if sanitizers.is_empty() { "none".into() } else { sanitizers.join(",") };
    Manifest { name: name.into(), sanitizers, args: args.args, only_for_afl: args.afl }
        .write_executable(&executable, |file| {
            stock.map_or(Ok(()), |stock| bundle.show_variant(stock, file))
        })?;
    tell(&format!("sanitizers: {names}"));
    tell(&match args.afl {
        true => format!("wrote a bundle; run it with: afl-fuzz -i SEEDS -o OUT -- {}", quoted(&executable)),
        false => format!("wrote a bundle; {} takes libFuzzer's flags", quoted(&executable)),
    });
    Ok(Exit::Success)
}

/// A bundle that stands in for a libFuzzer program must fail where that would, and nowhere else.
fn default_sanitizers(program: &Captured, for_afl: bool) -> Wanted {
    let as_built: Vec<_> = Sanitizer::all().filter(|&sanitizer| program.asks_for(sanitizer)).collect();
    if for_afl || as_built.is_empty() {
        let names = if for_afl { AFL_SANITIZERS } else { DEFAULT_SANITIZERS };
        return parse_sanitizers(names).expect("the defaults are valid");
    }
    Wanted::Named(as_built)
}

/// A bundle stands in for a program that has none, and its runner has no flag to widen one.
fn no_sandbox() -> Sandbox {
    Sandbox { is_off: true, ..Sandbox::default() }
}

fn copy_companions(program: &Path, name: &str, out: &Path) -> Result<()> {
    for file in COMPANIONS.map(|end| format!("{name}{end}")) {
        let (from, to) = (program.with_file_name(&file), out.join(&file));
        if from.is_file() && from.canonicalize().ok() != to.canonicalize().ok() {
            fs::copy(&from, &to).with_context(|| format!("cannot write {}", to.display()))?;
        }
    }
    Ok(())
}
