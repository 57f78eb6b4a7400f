//! Runs a stock variant for a person, who wants the sanitizer's own report or a debugger.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use asiago_abi::{INPUTS_VARIABLE, MEMORY_LIMIT_VARIABLE, Sanitizer};
use asiago_exec::with_input_file;
use asiago_store::shell_word;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::observe::{pack, variable};
use crate::{Config, Entry, symbolize};

/// Ours come first, so that the user's win.
const SIGNALS: &str = "handle_abort=1:handle_sigill=1:handle_sigtrap=1";
/// LSan cannot work in a process that is being traced.
const UNDER_GDB: &str = "abort_on_error=1:detect_leaks=0:handle_abort=0";

impl Config {
    /// A harness runs all the files in one process. A program with `main` runs the last.
    pub fn command_by_hand(&self, files: &[PathBuf], under_gdb: bool) -> Result<Command> {
        let executable = self.stock.as_ref().or(self.stock_alone.values().next());
        let executable =
            executable.context("there is no stock sanitizer to run; drop `--sanitizers none`")?;
        let executable = &std::path::absolute(executable)?;
        let input = std::path::absolute(files.last().context("name an input")?)?;
        let cannot_read = |path: &Path| format!("cannot read {}", path.display());
        let file = File::open(&input).with_context(|| cannot_read(&input))?;
        let args = with_input_file(&self.args, &input);
        let reads_stdin = self.entry == Entry::Main && args == self.args;

        let mut command = Command::new(if under_gdb { Path::new("gdb") } else { executable });
        if under_gdb {
            let mut run = vec!["run".into()];
            run.extend(args.iter().map(|arg| shell_word(&arg.to_string_lossy())));
            run.extend(reads_stdin.then(|| format!("< {}", shell_word(&input.to_string_lossy()))));
            command.args(["-q", "-ex", "set breakpoint pending on", "-ex", "break __ubsan_on_report"]);
            if self.stock_alone.get(&Sanitizer::Type) == Some(executable) {
                command.args(["-ex", "break __sanitizer_on_print"]);
            }
            if self.stock_alone.get(&Sanitizer::Thread) == Some(executable) {
                command.args(["-ex", "break __tsan_on_report"]);
            }
            command.args(["-ex", &run.join(" ")]).arg(executable);
        } else {
            command.arg0(&self.invoked_as).args(args);
            if reads_stdin {
                command.stdin(file);
            }
        }
        if self.entry == Entry::Harness {
            let read = |path: &PathBuf| fs::read(path).with_context(|| cannot_read(path));
            let inputs = files.iter().map(read).collect::<Result<Vec<_>>>()?;
            // It stays open for the process to inherit, which gdb starts long after we are gone.
            let mut packed = File::from(memfd_create("inputs", MemfdFlags::empty())?);
            packed.write_all(&pack(inputs.iter().map(Vec::as_slice)))?;
            command.env(variable(INPUTS_VARIABLE), format!("/proc/self/fd/{}", packed.into_raw_fd()));
        }
        self.sandbox.emulate_network(&mut command);
        command.env(variable(MEMORY_LIMIT_VARIABLE), self.memory_limit.to_string());
        for (sanitizer, row) in
            Sanitizer::all().map(|one| (one, one.row())).filter(|(_, row)| !row.for_reports.is_empty())
        {
            let (name, signals) = (row.variable, if sanitizer == Sanitizer::Address { SIGNALS } else { "" });
            let mut value = OsString::from(format!("{signals}:{}:", row.for_reports));
            value.push(env::var_os(name).unwrap_or_default());
            value.push(if under_gdb { format!(":{UNDER_GDB}") } else { String::new() });
            command.env(name, value);
        }
        command.env("LLVM_SYMBOLIZER_OPTS", symbolize::QUICK_OPTIONS.join(" "));
        if let Some(symbolizer) = symbolize::locate() {
            command.envs(
                ["ASAN", "MSAN", "TSAN", "UBSAN"]
                    .map(|tool| (format!("{tool}_SYMBOLIZER_PATH"), &symbolizer)),
            );
        }
        Ok(command)
    }
}
