//! The work on one unit, each in a process of its own, since LLVM's options are global.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use asiago_program::Sanitizer;
use asiago_variant::cache::Cache;
use asiago_variant::section::{Packed, Unit};
use asiago_variant::{Digest, Progress};
use serde::{Deserialize, Serialize};

use crate::passes::{self, Flavor};
use crate::{llvm, process};

/// Followed by the file that holds the job.
pub const JOB_FLAG: &str = "--asiago-job";

#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    Compile(Flavor),
    Describe(Vec<Sanitizer>),
}

pub struct Job<'a> {
    unit: &'a Packed<Unit>,
    task: Task,
    /// Of its result in the cache.
    name: String,
    output: PathBuf,
}

impl<'a> Job<'a> {
    pub fn new(unit: &'a Packed<Unit>, task: Task, folder: &Path) -> Self {
        let has_checks = matches!(task, Task::Compile(flavor) if flavor.has_undefined());
        let dropped = if has_checks { &unit.about.dropped_checks[..] } else { &[] };
        let key = (env!("ASIAGO_PASSES"), unit.digest, unit.about.level, dropped, &task);
        let name = format!("unit-{}", Digest::of(&key));
        Self { unit, task, output: folder.join(&name), name }
    }

    pub fn output(&self) -> &Path {
        &self.output
    }

    pub fn run(&self, cache: &Cache) -> Result<()> {
        let file = self.output.with_extension("job");
        fs::write(&file, postcard::to_stdvec(&(self.unit, &self.task))?)
            .with_context(|| format!("cannot write {}", file.display()))?;
        // This name holds even if the executable is replaced meanwhile.
        let result = process::child("/proc/self/exe")
            .arg(JOB_FLAG)
            .arg(&file)
            .output()
            .context("cannot run asiago-cc")?;
        ensure!(
            result.status.success(),
            "cannot instrument {} ({}): {}",
            self.unit.about.source,
            result.status,
            String::from_utf8_lossy(&result.stderr).trim_end()
        );
        fs::remove_file(file)?;
        cache.store(&self.name, &self.output)
    }
}

/// The other end of [`Job::run`].
pub fn work(file: &Path) -> Result<()> {
    let (unit, task): (Packed<Unit>, Task) = postcard::from_bytes(&fs::read(file)?)?;
    let output = file.with_extension("");
    llvm::check_library()?;
    llvm::check_producer(&unit.unpack()?)?;
    match task {
        Task::Compile(flavor) => passes::compile(&unit, flavor, &output),
        Task::Describe(sanitizers) => {
            Ok(fs::write(output, postcard::to_stdvec(&passes::describe(&unit, &sanitizers)?)?)?)
        }
    }
}

/// Fetches what the cache has, and returns the other jobs: each once, the longest first.
pub fn missing<'a>(jobs: impl Iterator<Item = &'a Job<'a>>, cache: &Cache) -> Vec<&'a Job<'a>> {
    let mut seen = HashSet::new();
    let mut missing: Vec<_> =
        jobs.filter(|job| seen.insert(&job.name) && !cache.fetch(&job.name, &job.output)).collect();
    missing.sort_by_key(|job| {
        let is_quick = matches!(job.task, Task::Describe(_) | Task::Compile(Flavor::Trace | Flavor::Taint));
        Reverse(job.unit.packed_len() * if is_quick { 1 } else { 4 })
    });
    missing
}

/// Runs steps on all cores, and reports each.
pub struct Steps(Mutex<Progress>);

impl Steps {
    pub fn announce(total: usize) -> Result<Self> {
        let progress = Progress { done: 0, total };
        writeln!(io::stdout(), "{progress}")?;
        Ok(Self(Mutex::new(progress)))
    }

    /// Starts no further step after one fails, or when nobody reads the reports any more.
    pub fn run<T: Sync>(&self, items: &[T], step: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
                step(item)
                    .and_then(|()| self.report())
                    .inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
            }
            Ok(())
        };
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        thread::scope(|scope| {
            let threads: Vec<_> = (0..cores.min(items.len())).map(|_| scope.spawn(work)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a step does not panic"))
        })
    }

    fn report(&self) -> Result<()> {
        let mut progress = self.0.lock().expect("a step does not panic");
        progress.done += 1;
        Ok(writeln!(io::stdout(), "{progress}")?)
    }
}
