//! Runs a stock variant for a person, who wants the sanitizer's own report or a debugger.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use asiago_store::shell_word;

use crate::triage::with_file;
use crate::{Config, Entry, symbolize};

/// Ours come first, so that the user's win.
const OPTIONS: &str = "handle_abort=1:handle_sigill=1:handle_sigtrap=1:print_legend=0";
const UBSAN_OPTIONS: &str = "print_stacktrace=1:report_error_type=1";
/// LSan cannot work in a process that is being traced.
const UNDER_GDB: &str = "abort_on_error=1:detect_leaks=0:handle_abort=0";

impl Config {
    pub fn command_by_hand(&self, input: &Path, under_gdb: bool) -> Result<Command> {
        let executable = self.stock.as_ref().or(self.stock_memory.as_ref()).or(self.stock_type.as_ref());
        let executable =
            executable.context("there is no stock sanitizer to run; drop `--sanitizers none`")?;
        let input = std::path::absolute(input)?;
        let file = File::open(&input).with_context(|| format!("cannot read {}", input.display()))?;
        let mut args: Vec<_> = self.args.iter().map(|arg| with_file(arg, &input)).collect();
        let reads_stdin = self.entry == Entry::Main && args == self.args;
        args.extend((self.entry == Entry::Harness).then(|| input.clone().into()));

        let mut command = Command::new(if under_gdb { Path::new("gdb") } else { executable });
        if under_gdb {
            let mut run = vec!["run".into()];
            run.extend(args.iter().map(|arg| shell_word(&arg.to_string_lossy())));
            run.extend(reads_stdin.then(|| format!("< {}", shell_word(&input.to_string_lossy()))));
            command.args(["-q", "-ex", "set breakpoint pending on", "-ex", "break __ubsan_on_report"]);
            if self.stock_type.as_ref() == Some(executable) {
                command.args(["-ex", "break __sanitizer_on_print"]);
            }
            command.args(["-ex", &run.join(" ")]).arg(executable);
        } else {
            command.args(args);
            if reads_stdin {
                command.stdin(file);
            }
        }
        let limit = self.memory_limit.div_ceil(1 << 20);
        for (variable, own) in [
            ("ASAN_OPTIONS", OPTIONS),
            ("MSAN_OPTIONS", ""),
            ("TYSAN_OPTIONS", "print_stacktrace=1"),
            ("UBSAN_OPTIONS", UBSAN_OPTIONS),
        ] {
            let mut value = OsString::from(format!("{own}:max_allocation_size_mb={limit}:"));
            value.push(env::var_os(variable).unwrap_or_default());
            value.push(if under_gdb { format!(":{UNDER_GDB}") } else { String::new() });
            command.env(variable, value);
        }
        command.env("LLVM_SYMBOLIZER_OPTS", symbolize::QUICK_OPTIONS.join(" "));
        if let Some(symbolizer) = symbolize::locate() {
            command
                .envs(["ASAN", "MSAN", "UBSAN"].map(|tool| (format!("{tool}_SYMBOLIZER_PATH"), &symbolizer)));
        }
        Ok(command)
    }
}
