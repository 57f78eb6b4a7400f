//! The arguments for what follows a search: judging, shrinking, reproducing and reporting.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use asiago_campaign::Wanted;
use asiago_store::{Class, Policy};
use clap::Args;

use crate::running::{
    InjectArg, ReuseArgs, RunArgs, SandboxArgs, parse_extension, parse_memory_limit, parse_sanitizers,
};
use crate::units::parse_duration;

#[derive(Args)]
pub struct PolicyArgs {
    /// Which bugs set the exit code: kinds, sanitizers, a least severity (low, medium, high, critical), or
    /// none [default: all but the leaks of a program with main]
    #[arg(long, help_heading = "What fails", value_name = "LIST", value_delimiter = ',')]
    #[arg(value_parser = |word: &str| Class::parse(word).map_err(|error| error.to_string()))]
    fail_on: Vec<Class>,
    /// Known findings that do not set the exit code: an id, or a kind and perhaps a place, on each line
    #[arg(long, help_heading = "What fails", value_name = "FILE")]
    accept: Option<PathBuf>,
}

impl PolicyArgs {
    pub fn read(&self) -> Result<Policy> {
        Policy::read(self.fail_on.clone(), self.accept.as_deref())
    }
}

#[derive(Args)]
pub struct FolderArgs {
    /// The campaign's output folder
    #[arg(default_value = "asiago-out")]
    pub out: PathBuf,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct FindingsArgs {
    #[command(flatten)]
    pub folder: FolderArgs,
    /// Show this finding in full; the start of its id will do
    pub id: Option<String>,
}

#[derive(Args)]
pub struct ReportArgs {
    /// The campaign's output folder
    #[arg(default_value = "asiago-out")]
    pub out: PathBuf,
    /// One page with findings, coverage and the checks never reached [default: OUT/report.html]
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// The findings as SARIF 2.1.0, with paths relative to the current folder
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// The coverage as an lcov tracefile
    #[arg(long, value_name = "FILE")]
    pub lcov: Option<PathBuf>,
}

#[derive(Args)]
pub struct MinimizeArgs {
    /// An executable built with asiago-cc, or a source file to compile
    pub program: PathBuf,
    /// An input that shows a bug
    pub input: PathBuf,
    /// Where to write the smaller input
    #[arg(short, long, value_name = "FILE")]
    pub out: PathBuf,
    /// Take the smallest input so far after this long
    #[arg(long, default_value = "60s", value_parser = parse_duration)]
    pub time: Duration,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct MergeArgs {
    /// An executable built with asiago-cc, or a source file to compile
    pub program: PathBuf,
    /// Folders of inputs, files, or output folders
    #[arg(required = true, value_name = "DIR")]
    pub inputs: Vec<PathBuf>,
    /// The folder to add the chosen inputs to; what it holds stays
    #[arg(short, long, value_name = "DIR")]
    pub out: PathBuf,
    /// Also keep inputs that take an edge a different number of times, as a campaign does
    #[arg(long)]
    pub hit_counts: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct ReproduceArgs {
    /// An executable built with asiago-cc, or source files to compile; then the input
    #[arg(required = true, num_args = 2.., value_names = ["PROGRAM", "INPUT"])]
    pub files: Vec<PathBuf>,
    /// Run it under gdb, which stops at each report
    #[arg(long)]
    pub gdb: bool,
    /// Any of address, leak and undefined; or memory; or type [default: address,leak,undefined]
    #[arg(long, value_name = "LIST", value_parser = parse_sanitizers)]
    sanitizers: Option<Wanted>,
    /// The largest allocation [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = parse_memory_limit)]
    memory_limit: Option<u64>,
    /// Let the allocation that the input names fail [default: none]
    #[arg(long, value_name = "WHAT")]
    inject: Option<InjectArg>,
    /// The extension of the file that @@ names [default: the input's]
    #[arg(long, value_name = "EXT", value_parser = parse_extension)]
    extension: Option<String>,
    #[command(flatten)]
    sandbox: SandboxArgs,
    #[command(flatten)]
    reuse: ReuseArgs,
    /// The program's arguments; @@ is the input file, and without it a program reads standard input
    #[arg(last = true)]
    args: Vec<OsString>,
}

impl ReproduceArgs {
    pub fn run(&self) -> RunArgs {
        RunArgs {
            args: self.args.clone(),
            sanitizers: self.sanitizers.clone(),
            sandbox: self.sandbox.clone(),
            reuse: self.reuse,
            memory_limit: self.memory_limit,
            extension: self.extension.clone(),
            inject: self.inject,
            ..RunArgs::default()
        }
    }
}
