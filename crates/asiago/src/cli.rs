//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use asiago_campaign::Wanted;
use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand};

use crate::project::member::Job;
use crate::running::{DEFAULT_SANITIZERS, RunArgs, SandboxArgs, parse_sanitizers};
use crate::scaling::{FleetArgs, StatusArgs, parse_jobs};
use crate::steering::{ChosenArgs, PartArg, SanitizeArg};
use crate::triaging::{FindingsArgs, MergeArgs, MinimizeArgs, PolicyArgs, ReportArgs, ReproduceArgs};
use crate::units::{parse_duration, parse_size};

/// Finds memory bugs and undefined behaviour in C and C++.
#[derive(Parser)]
#[command(
    name = "asiago",
    version,
    after_help = "\
Examples:
  asiago fuzz harness.c lib.c        Compile a harness and fuzz it
  CC=asiago-cc CXX=asiago-c++ make   Build a project for fuzzing
  asiago fuzz ./tool -i seeds -- @@  Fuzz a program that reads a file
  asiago fuzz build/fuzz --time 10m  Fuzz all harnesses in a folder
  asiago findings asiago-out         List what was found
  asiago report asiago-out           Write a page with findings and coverage
  asiago replay ./tool asiago-out    Check a fix, or guard it in CI"
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Search for bugs, or resume a search
    #[command(after_help = "\
Examples:
  asiago fuzz harness.c lib.c --time 10m
  asiago fuzz ./harness -i seeds --dict xml.dict --stop-on-finding
  asiago fuzz ./tool -i seeds -- --check @@
  asiago fuzz build/fuzz --time 10m -j auto

Exits with 0 for no confirmed finding, 1 for findings, 2 if it could not do its job.")]
    Fuzz(Box<FuzzArgs>),

    /// Run inputs and tell which of them fail
    #[command(after_help = "\
Examples:
  asiago replay ./harness asiago-out
  asiago replay build/fuzz asiago-out
  asiago replay ./harness asiago-out --fail-on high --accept known.txt
  asiago replay ./tool crash.bin --metadata stock -- @@

Exits with 0 if every input is clean, 1 if one is not, 2 if it could not do its job.")]
    Replay(ReplayArgs),

    /// List the sanitizer checks that a campaign steers to
    #[command(after_help = "Example:\n  asiago targets ./harness --sanitizers address --seeds seeds")]
    Targets(TargetsArgs),

    /// Show the figures of a campaign, running or not
    #[command(
        after_help = "Examples:\n  asiago status asiago-out --json\n  asiago status --fleet redis://server"
    )]
    Status(StatusArgs),

    /// List the findings of a campaign, running or not
    #[command(after_help = "Examples:\n  asiago findings asiago-out\n  asiago findings asiago-out 3fa9")]
    Findings(FindingsArgs),

    /// Write a campaign's findings and coverage as HTML, SARIF or lcov
    #[command(after_help = "\
Examples:
  asiago report asiago-out --html report.html
  asiago report asiago-out --sarif findings.sarif --lcov coverage.info")]
    Report(ReportArgs),

    /// Run one input under the stock sanitizer, or under gdb
    #[command(after_help = "\
Examples:
  asiago reproduce ./harness crash.bin
  asiago reproduce ./tool crash.bin --gdb -- @@

Exits with 1 if the sanitizer reports something, 0 if not, 2 if it could not do its job.")]
    Reproduce(ReproduceArgs),

    /// Make an input smaller while it shows the same bug
    #[command(after_help = "Example:\n  asiago minimize ./harness crash.bin -o small.bin")]
    Minimize(MinimizeArgs),

    /// Pick few inputs that cover all that many do
    #[command(after_help = "Example:\n  asiago merge ./harness asiago-out old-corpus -o corpus")]
    Merge(MergeArgs),

    /// Write a folder that runs without LLVM, as a libFuzzer program or under afl-fuzz
    #[command(after_help = "\
Examples:
  asiago bundle ./harness -o out && out/harness corpus -max_total_time=60
  asiago bundle ./tool -o out --afl && afl-fuzz -i seeds -o sync -- out/tool @@")]
    Bundle(crate::bundle::BundleArgs),

    /// Print a script that completes commands and options
    #[command(after_help = "\
Examples:
  source <(asiago completions bash)
  asiago completions fish > ~/.config/fish/completions/asiago.fish")]
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct FuzzArgs {
    /// Executables built with asiago-cc, a folder of them, or source files to compile
    #[arg(required = true)]
    pub program: Vec<PathBuf>,
    /// Inputs to start from; may be repeated
    #[arg(short = 'i', long, value_name = "DIR")]
    pub seeds: Vec<PathBuf>,
    /// The output folder; an existing one is resumed, with the program run as before
    #[arg(short, long, value_name = "DIR", default_value = "asiago-out")]
    pub out: PathBuf,
    /// Workers, or auto for one on each core that may be used
    #[arg(short, long, value_name = "N", default_value = "1", value_parser = parse_jobs)]
    pub jobs: usize,
    #[command(flatten)]
    pub fleet: FleetArgs,

    /// Stop after this long, such as 90s, 10m or 2h
    #[arg(long, help_heading = "When to stop", value_parser = parse_duration)]
    pub time: Option<Duration>,
    /// Stop after this many inputs
    #[arg(long, help_heading = "When to stop", value_name = "N")]
    pub runs: Option<u64>,
    /// Stop at the first new confirmed finding
    #[arg(long, help_heading = "When to stop")]
    pub stop_on_finding: bool,

    /// Makes the search repeatable [default: random]
    #[arg(long, help_heading = "Search", value_name = "N")]
    pub seed: Option<u64>,
    /// Tokens in the format of AFL and libFuzzer; may be repeated
    #[arg(long, help_heading = "Search", value_name = "FILE")]
    pub dict: Vec<PathBuf>,
    /// The longest input; longer seeds are cut [default: 1M, or the longest seed]
    #[arg(long, help_heading = "Search", value_name = "N", value_parser = parse_size)]
    pub max_len: Option<u64>,
    /// Whose checks to steer to [default: those of --sanitizers]
    #[arg(long, help_heading = "Search", value_name = "SANITIZERS", value_parser = parse_sanitizers)]
    pub guide_by: Option<Wanted>,
    /// Turn a part of the search off, to measure it
    #[arg(long, help_heading = "Search", value_name = "PARTS", value_delimiter = ',')]
    pub without: Vec<PartArg>,
    /// Whether the sanitizers check every input, or only those that do something new and a sample
    #[arg(long, help_heading = "Search", default_value = "auto")]
    pub sanitize: SanitizeArg,
    /// Do not run new corpus entries under the stock sanitizer as well
    #[arg(long, help_heading = "Search")]
    pub no_net: bool,
    /// Exchange inputs with the afl-fuzz instances that have this output folder
    #[arg(long, help_heading = "Search", value_name = "DIR")]
    pub afl_sync: Option<PathBuf>,
    /// Save an evenly spread sample of the mutated inputs in a new folder
    #[arg(long, help_heading = "Search", value_name = "DIR")]
    pub record: Option<PathBuf>,
    /// How many inputs --record saves
    #[arg(long, help_heading = "Search", value_name = "N", default_value_t = 5000, requires = "record")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub record_count: usize,

    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub run: RunArgs,
    #[command(flatten)]
    pub chosen: ChosenArgs,
    #[arg(long, hide = true, value_parser = Job::parse)]
    pub member: Option<Job>,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// An executable built with asiago-cc, a folder of them, or a source file to compile
    pub program: PathBuf,
    /// Files, or folders of them; an output folder means its corpus and its findings' inputs
    #[arg(required = true, value_name = "INPUT")]
    pub inputs: Vec<PathBuf>,
    /// Run every input this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    pub repeat: u64,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Give a hash of each input's coverage, to compare it between modes
    #[arg(long)]
    pub path_hashes: bool,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub run: RunArgs,
    #[arg(long, hide = true, value_parser = Job::parse)]
    pub member: Option<Job>,
}

#[derive(Args)]
pub struct TargetsArgs {
    /// An executable built with asiago-cc, or source files to compile
    #[arg(required = true)]
    pub program: Vec<PathBuf>,
    /// Whose checks to list: address, leak, undefined, memory, type, or all
    #[arg(long, value_name = "LIST", default_value = DEFAULT_SANITIZERS, value_parser = parse_sanitizers)]
    pub sanitizers: Wanted,
    /// Mark the checks that these inputs pass most often as pruned; may be repeated
    #[arg(short = 'i', long, value_name = "DIR")]
    pub seeds: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
    /// The program's arguments, for running the seeds
    #[arg(last = true)]
    pub args: Vec<OsString>,
    /// Print the targets that are not pruned as FILE:LINE, for --targets-file and AFLGo
    #[arg(long, conflicts_with = "json")]
    pub aflgo: bool,
    #[command(flatten)]
    pub chosen: ChosenArgs,
}
