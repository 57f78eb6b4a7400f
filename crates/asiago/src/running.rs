//! The arguments that say how the program is run.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use asiago_campaign::{RunSettings, Wanted, is_extension};
use asiago_exec::{Metadata, Port, Reset, Sandbox};
use asiago_store::Sanitizer;
use clap::{Args, ValueEnum};

use crate::units::{parse_duration, parse_size};

pub const DEFAULT_SANITIZERS: &str = "address,leak,undefined";
pub const NO_EXTENSION: &str = "none";
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
pub const DEFAULT_MEMORY_LIMIT: u64 = 2 << 30;

/// What is `None` or empty was not given, and may come from an output folder.
#[derive(Args, Clone, Default)]
pub struct RunArgs {
    /// Any of address, leak, undefined, memory, type and thread; or all; or none [default: address,leak,undefined]
    #[arg(long, help_heading = "Running", value_name = "LIST", value_parser = parse_sanitizers)]
    pub sanitizers: Option<Wanted>,
    /// How long one input may take [default: 1s]
    #[arg(long, help_heading = "Running", value_name = "TIME", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// How much memory one input may hold [default: 2G]
    #[arg(long, help_heading = "Running", value_name = "SIZE", value_parser = parse_memory_limit)]
    pub memory_limit: Option<u64>,
    /// Where the sanitizer keeps what it knows about memory [default: auto]
    #[arg(long, help_heading = "Running")]
    pub metadata: Option<MetadataArg>,
    /// How the process is made clean for the next input [default: auto]
    #[arg(long, help_heading = "Running")]
    pub reset: Option<ResetArg>,
    /// Make allocations fail on purpose [default: none]
    #[arg(long, help_heading = "Running", value_name = "WHAT")]
    pub inject: Option<InjectArg>,
    /// The extension of the file that @@ names, or none [default: that of most of the inputs]
    #[arg(long, help_heading = "Running", value_name = "EXT", value_parser = parse_extension)]
    pub extension: Option<String>,
    /// The port on which a network server gets its input, as in 80 or 53/udp [default: the first that it binds]
    #[arg(long, help_heading = "Running", value_name = "N")]
    pub port: Option<Port>,
    #[command(flatten)]
    pub sandbox: SandboxArgs,
    #[command(flatten)]
    pub reuse: ReuseArgs,
    /// The program's arguments; @@ is the input file, and without it a program reads standard input
    #[arg(last = true)]
    pub args: Vec<OsString>,
}

#[derive(Args, Clone, Copy, Default)]
pub struct ReuseArgs {
    /// Do not run the program as the output folder says it was run; a bare -- drops only the arguments
    #[arg(long, help_heading = "Output folders")]
    pub no_reuse: bool,
    /// Take the program for the output folder's own, however much it differs
    #[arg(long, help_heading = "Output folders")]
    pub same_program: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum MetadataArg {
    Auto,
    Tree,
    MinShadow,
    Stock,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ResetArg {
    Auto,
    Snapshot,
    Fork,
    None,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum InjectArg {
    Malloc,
    None,
}

impl RunArgs {
    /// A bare `--` says that there are none, which the parser does not pass on.
    pub fn has_args(&self) -> bool {
        !self.args.is_empty() || env::args_os().any(|word| word == "--")
    }
}

impl From<RunArgs> for RunSettings {
    fn from(run: RunArgs) -> Self {
        Self {
            args: run.args,
            sanitizers: run.sanitizers.unwrap_or(Wanted::Default),
            metadata: match run.metadata {
                None | Some(MetadataArg::Auto) => None,
                Some(MetadataArg::Tree) => Some(Metadata::Tree),
                Some(MetadataArg::MinShadow) => Some(Metadata::MinShadow),
                Some(MetadataArg::Stock) => Some(Metadata::Stock),
            },
            reset: match run.reset {
                None | Some(ResetArg::Auto) => None,
                Some(ResetArg::Snapshot) => Some(Reset::Snapshot),
                Some(ResetArg::Fork) => Some(Reset::Fork),
                Some(ResetArg::None) => Some(Reset::None),
            },
            sandbox: Sandbox {
                input_extension: run.extension.filter(|it| it != NO_EXTENSION),
                port: run.port,
                ..run.sandbox.into()
            },
            injects: run.inject == Some(InjectArg::Malloc),
            timeout: run.timeout.unwrap_or(DEFAULT_TIMEOUT),
            memory_limit: run.memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT),
        }
    }
}

#[derive(Args, Clone, Default, PartialEq)]
pub struct SandboxArgs {
    /// Let the program write to this file or folder too; may be repeated
    #[arg(long, help_heading = "Sandbox", value_name = "PATH")]
    pub allow_write: Vec<PathBuf>,
    /// Let the program use TCP
    #[arg(long, help_heading = "Sandbox")]
    allow_tcp: bool,
    /// Let the program use the whole network, TCP included, and the machine's Unix sockets
    #[arg(long, help_heading = "Sandbox")]
    allow_network: bool,
    /// Run the program in this folder [default: a scratch folder]
    #[arg(long, help_heading = "Sandbox", value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
    /// Run the program in the current folder, and deny it nothing
    #[arg(long, help_heading = "Sandbox", conflicts_with = "work_dir")]
    no_sandbox: bool,
}

impl From<SandboxArgs> for Sandbox {
    fn from(args: SandboxArgs) -> Self {
        Self {
            writable: args.allow_write,
            allows_tcp: args.allow_tcp,
            allows_network: args.allow_network,
            work_dir: args.work_dir,
            is_off: args.no_sandbox,
            ..Self::default()
        }
    }
}

pub fn parse_sanitizers(text: &str) -> Result<Wanted, String> {
    let one = |name| {
        Sanitizer::parse(name).ok_or(format!(
            "{name:?} is not a sanitizer; list any of address, leak, undefined, memory, type and thread, \
             or say all or none"
        ))
    };
    match text {
        "all" => Ok(Wanted::All),
        "none" => Ok(Wanted::Named(Vec::new())),
        list => list.split(',').map(one).collect::<Result<_, _>>().map(Wanted::Named),
    }
}

pub fn parse_extension(text: &str) -> Result<String, String> {
    let extension = text.strip_prefix('.').unwrap_or(text);
    is_extension(extension)
        .then(|| extension.into())
        .ok_or("give an extension such as png or tar.gz, or none".into())
}

pub fn parse_memory_limit(text: &str) -> Result<u64, String> {
    let limit = parse_size(text)?;
    (limit >= 1 << 20).then_some(limit).ok_or("that is less than 1M; add a unit, as in 512M or 2G".into())
}
