//! The arguments that steer a search.

use std::path::PathBuf;

use asiago_campaign::{Chosen, Part, Sanitize};
use clap::{Args, ValueEnum};

#[derive(Args)]
#[command(next_help_heading = "Chosen targets (each may be repeated)")]
pub struct ChosenArgs {
    /// Steer to this line or function
    #[arg(long, value_name = "FILE:LINE|FUNCTION")]
    target: Vec<String>,
    /// Steer to the lines in this file, one FILE:LINE each, as for AFLGo
    #[arg(long, value_name = "FILE")]
    targets_file: Vec<PathBuf>,
    /// Steer to the lines that this patch changed, in the programs that have them; they are built with it
    #[arg(long, value_name = "PATCH")]
    pub diff: Vec<PathBuf>,
    /// Reproduce this sanitizer report or gdb backtrace
    #[arg(long, value_name = "REPORT")]
    stack: Vec<PathBuf>,
}

impl From<ChosenArgs> for Chosen {
    fn from(args: ChosenArgs) -> Self {
        Self { targets: args.target, lists: args.targets_file, patches: args.diff, reports: args.stack }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum PartArg {
    Guidance,
    Pruning,
    DynamicCfg,
    Taint,
    Margin,
    Checkpoint,
    Structure,
    DataCoverage,
}

impl From<PartArg> for Part {
    fn from(part: PartArg) -> Self {
        match part {
            PartArg::Guidance => Self::Guidance,
            PartArg::Pruning => Self::Pruning,
            PartArg::DynamicCfg => Self::DynamicCfg,
            PartArg::Taint => Self::Taint,
            PartArg::Margin => Self::Margin,
            PartArg::Checkpoint => Self::Checkpoint,
            PartArg::Structure => Self::Structure,
            PartArg::DataCoverage => Self::DataCoverage,
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SanitizeArg {
    Auto,
    Always,
    Lazy,
}

impl From<SanitizeArg> for Sanitize {
    fn from(sanitize: SanitizeArg) -> Self {
        match sanitize {
            SanitizeArg::Auto => Self::Auto,
            SanitizeArg::Always => Self::Always,
            SanitizeArg::Lazy => Self::Lazy,
        }
    }
}
