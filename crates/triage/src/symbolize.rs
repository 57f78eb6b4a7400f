//! Turns addresses into source lines through one long-lived `llvm-symbolizer`.
//!
//! A stock report took 136 ms when the sanitizer started a symbolizer of its own, and 11 ms without.

use std::collections::HashMap;
use std::env;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::dwarf::Modules;

/// libc's separate debug information, where it is installed, is slow to load and of no use to us.
pub(crate) const QUICK_OPTIONS: [&str; 2] = ["--debug-file-directory=/dev/null", "--no-debuginfod"];

/// One call at an address; inlining puts several there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(crate) struct Symbol {
    pub function_name: String,
    pub file_name: String,
    pub line: u32,
    pub column: u32,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(rename = "Symbol", default)]
    symbols: Vec<Symbol>,
}

pub(crate) struct Symbolizer {
    /// `None` where it is not installed. Then `modules` stands in.
    llvm: Option<(PathBuf, Process)>,
    modules: Modules,
    known: HashMap<(PathBuf, u64), Vec<Symbol>>,
}

impl Symbolizer {
    pub fn start() -> Result<Self> {
        let llvm = locate().map(|path| Process::start(&path).map(|process| (path, process))).transpose()?;
        Ok(Self { llvm, modules: Modules::default(), known: HashMap::new() })
    }

    pub fn path(&self) -> Option<&Path> {
        self.llvm.as_ref().map(|(path, _)| path.as_path())
    }

    /// Innermost first, and never empty: an unknown address has one symbol without a name.
    pub fn symbols(&mut self, module: &Path, offset: u64) -> Result<Vec<Symbol>> {
        let key = (module.to_owned(), offset);
        if let Some(symbols) = self.known.get(&key) {
            return Ok(symbols.clone());
        }
        let mut symbols = match &mut self.llvm {
            Some((_, process)) => process.ask(module, offset).unwrap_or_default(),
            None => self.modules.symbols(module, offset),
        };
        if let Some((path, process)) = self.llvm.as_mut().filter(|_| symbols.is_empty())
            && !matches!(process.child.try_wait(), Ok(None))
        {
            *process = Process::start(path)?;
            symbols = process.ask(module, offset).unwrap_or_default();
        }
        symbols.resize(symbols.len().max(1), Symbol::default());
        self.known.insert(key, symbols.clone());
        Ok(symbols)
    }
}

pub(crate) fn locate() -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let on_path = |name: &'static str| env::split_paths(&folders).map(move |folder| folder.join(name));
    let chosen = env::var_os("ASAN_SYMBOLIZER_PATH").map(PathBuf::from);
    // To the sanitizers, an empty path means none.
    if chosen.as_ref().is_some_and(|path| path.as_os_str().is_empty()) {
        return None;
    }
    (chosen.into_iter())
        .chain(on_path("llvm-symbolizer-22"))
        .chain([PathBuf::from("/usr/lib/llvm-22/bin/llvm-symbolizer")])
        .chain(on_path("llvm-symbolizer"))
        .find(|path| path.is_file())
}

struct Process {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Process {
    fn start(path: &Path) -> Result<Self> {
        // In a group of its own it outlives Ctrl-C, after which findings are still symbolized. It ends
        // by itself when its input closes.
        let mut child = Command::new(path)
            .arg("--output-style=JSON")
            .args(QUICK_OPTIONS)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}", path.display()))?;
        let questions = child.stdin.take().expect("stdin is piped");
        let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Ok(Self { child, questions, answers })
    }

    fn ask(&mut self, module: &Path, offset: u64) -> Option<Vec<Symbol>> {
        let module = module.to_str().filter(|name| !name.contains(['\n', '\r']))?;
        let quote = if module.contains('"') { '\'' } else { '"' };
        self.questions.write_all(format!("{quote}{module}{quote} {offset:#x}\n").as_bytes()).ok()?;
        let mut line = Vec::new();
        self.answers.read_until(b'\n', &mut line).ok()?;
        serde_json::from_slice(&line).ok().map(|answer: Answer| answer.symbols)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
