//! From a program and its settings to running executors.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use asiago_exec::{Config, Executor, Metadata, Reset, Sandbox, names_input_file};
use asiago_program::Sanitizer;
use asiago_store::Policy;
use asiago_triage::environment_names_suppressions;
use asiago_variant::section::Hook;
use asiago_variant::{Captured, Entry, Fact, Variant, compile, is_source};

use super::sanitizers::{Sanitizers, Wanted};
use super::{confinement, network, plugins};
use crate::event::{Event, Events};

/// How inputs are run, whichever command runs them.
#[derive(Clone, Debug)]
pub struct RunSettings {
    pub args: Vec<OsString>,
    pub sanitizers: Wanted,
    /// `None` lets the executor choose.
    pub metadata: Option<Metadata>,
    /// `None` lets the executor choose.
    pub reset: Option<Reset>,
    pub timeout: Duration,
    pub memory_limit: u64,
    pub sandbox: Sandbox,
    /// Whether allocations are made to fail.
    pub injects: bool,
}

/// Opens one executable, or compiles source files, with any objects and libraries, into one.
pub fn open_program(files: &[PathBuf], events: &mut Events) -> Result<Captured> {
    match files {
        _ if files.iter().any(|file| is_source(file)) => {
            events(Event::Compiling);
            compile(files)
        }
        [executable] => Captured::open(executable),
        [_, extra, ..] => bail!(
            "unexpected argument {}: name one program, or source files; seeds follow --seeds, \
             and the program's own arguments follow --",
            extra.display()
        ),
        [] => bail!("name a program"),
    }
}

#[derive(Clone)]
pub(crate) struct Launcher<'a> {
    pub program: &'a Captured,
    pub settings: &'a RunSettings,
    pub sanitizers: Sanitizers,
    pub sandbox: Sandbox,
    /// Whether runs may start at a checkpoint. Only the search does without runs from the start.
    pub has_checkpoints: bool,
    /// Ends a batch early, in every executor that is started from here.
    pub stop: Arc<AtomicBool>,
    /// Says so once any of them has loaded a plugin that the variants lack. That batch fails with these words.
    pub new_plugin: Arc<OnceLock<String>>,
}

impl<'a> Launcher<'a> {
    pub fn new(program: &'a Captured, settings: &'a RunSettings, events: &mut Events) -> Result<Self> {
        let mut launcher = Self::without_running(program, settings, events)?;
        launcher.sandbox.service = network::detect(&launcher, events)?;
        Ok(launcher)
    }

    /// For what needs no input to reach the program, and so need not know whether that is a network server.
    pub fn without_running(
        program: &'a Captured,
        settings: &'a RunSettings,
        events: &mut Events,
    ) -> Result<Self> {
        let sanitizers = settings.sanitizers.resolve(program, events)?;
        ensure!(
            settings.metadata != Some(Metadata::Tree) || sanitizers.has(Sanitizer::Address),
            "the tree holds the address sanitizer's redzones; add address to --sanitizers, or drop --metadata"
        );
        ensure!(
            program.entry() == Entry::Main || !names_input_file(&settings.args),
            "{} is a harness, which gets its input in memory; drop the @@",
            program.name()
        );
        ensure!(
            !settings.injects || ![Hook::AflInit, Hook::AflLoop].into_iter().any(|hook| program.calls(hook)),
            "--inject counts allocations from the start of a run, which __AFL_INIT and __AFL_LOOP move; \
             build {} without them",
            program.name()
        );
        let program = if settings.injects { program.injecting()? } else { program };
        let sandbox = confinement::fit(program, &settings.sandbox, events)?;
        for fact in program.facts() {
            let matters = match &fact {
                Fact::TestsMemorySanitizer { .. } => sanitizers.has(Sanitizer::Memory),
                // Nobody expects otherwise of the C++ library.
                fact => !fact.is_cxx_library(),
            };
            if matters {
                events(Event::Note(&fact.to_string()));
            }
        }
        Ok(Self {
            program,
            settings,
            sanitizers,
            sandbox,
            has_checkpoints: false,
            stop: Arc::default(),
            new_plugin: Arc::default(),
        })
    }

    /// An executor that chooses starts on min-shadow, and asks for another variant when it wants one.
    fn first_metadata(&self) -> Metadata {
        self.settings.metadata.unwrap_or(Metadata::MinShadow)
    }

    /// The variants that inputs are checked on.
    pub fn checking_variants(&self) -> Vec<Variant> {
        let metadata = self.first_metadata();
        let beside = self.sanitizers.beside_main(metadata).into_iter().map(|(_, variant)| variant);
        [self.sanitizers.main(metadata)].into_iter().chain(beside).collect()
    }

    /// The variants that confirm a suspect.
    pub fn stock_variants(&self) -> Vec<Variant> {
        self.sanitizers.stock().into_iter().chain(self.sanitizers.alone().map(Variant::StockAlone)).collect()
    }

    /// The variants that only the search needs. It can do without taint, and says so when it first misses that.
    pub fn derive_for_search(&self, wants_taint: bool, events: &mut Events) -> Result<()> {
        let mut derive = |variants: &[Variant]| {
            self.program.derive(variants, &mut |progress| events(Event::Deriving(progress)))
        };
        if wants_taint && derive(&[Variant::Trace, Variant::Taint]).is_ok() {
            return Ok(());
        }
        derive(&[Variant::Trace]).map(drop)
    }

    pub fn sanitizer_names(&self) -> Vec<String> {
        self.sanitizers.0.iter().map(|sanitizer| sanitizer.name().into()).collect()
    }

    /// A tool often leaves its memory for the end of the process to free, and which of those leaks a campaign
    /// meets is chance. Whoever narrows the sanitizers and keeps `leak` is after leaks, though.
    pub fn fit_policy(&self, policy: &Policy) -> Policy {
        let runs_once = self.program.entry() == Entry::Main
            && !self.program.calls(Hook::AflLoop)
            && self.sandbox.service.is_none();
        let is_narrowed =
            !self.sanitizers.has(Sanitizer::Address) || !self.sanitizers.has(Sanitizer::Undefined);
        if runs_once && !is_narrowed { policy.clone().for_tool() } else { policy.clone() }
    }

    /// Whether the environment or the program itself may name any.
    pub fn has_suppressions(&self) -> bool {
        let program = std::fs::read(self.program.path()).unwrap_or_default();
        let has = |text: &str| memchr::memmem::find(&program, text.as_bytes()).is_some();
        environment_names_suppressions() || has("suppressions=") || has("san_default_suppressions")
    }

    /// Whether MSan goes by a fill pattern, so that only triage can tell a use from a chance match.
    pub fn fills_memory(&self) -> bool {
        self.sanitizers.has(Sanitizer::Memory) && self.program.needs_fill()
    }

    pub fn triage_config(&self, start_up: Duration) -> Result<asiago_triage::Config> {
        let path = |variant| executable(self.program, variant);
        let alone = self.sanitizers.alone().map(|one| Ok((one, path(Variant::StockAlone(one))?)));
        Ok(asiago_triage::Config {
            entry: match self.program.entry() {
                Entry::Harness => asiago_triage::Entry::Harness,
                Entry::Main => asiago_triage::Entry::Main,
            },
            invoked_as: self.program.invoked_as().into(),
            args: self.settings.args.clone(),
            stock: self.sanitizers.stock().map(path).transpose()?,
            stock_alone: alone.collect::<Result<_>>()?,
            fills_memory: self.fills_memory(),
            may_suppress_races: self.sanitizers.has(Sanitizer::Thread) && self.has_suppressions(),
            timeout: self.settings.timeout,
            start_up,
            memory_limit: self.settings.memory_limit,
            sandbox: self.sandbox.clone(),
            injects: self.settings.injects,
        })
    }

    pub fn start_main(&self) -> Result<Executor> {
        let (program, sanitizers) = (self.program.clone(), self.sanitizers.clone());
        let mut config = self.steady_config();
        if sanitizers.has(Sanitizer::Address) {
            config.metadata = self.settings.metadata;
            config.executables = Arc::new(move |metadata| executable(&program, sanitizers.main(metadata)));
        }
        self.start(config)
    }

    /// Like the main executor's, but it never switches its metadata.
    pub fn steady_config(&self) -> Config {
        let detect_leaks = self.sanitizers.has(Sanitizer::Leak);
        Config { detect_leaks, ..self.config(self.sanitizers.main(self.first_metadata())) }
    }

    /// For the sanitizers that need an executor of their own.
    pub fn side_configs(&self) -> Vec<(Sanitizer, Config)> {
        let sides = self.sanitizers.beside_main(self.first_metadata()).into_iter();
        sides.map(|(sanitizer, variant)| (sanitizer, self.config(variant))).collect()
    }

    pub fn start(&self, config: Config) -> Result<Executor> {
        Executor::start(config).with_context(|| format!("cannot start {}", self.program.name()))
    }

    /// For an executor that stays on one variant.
    pub fn config(&self, variant: Variant) -> Config {
        let program = self.program.clone();
        Config {
            executables: Arc::new(move |_| executable(&program, variant)),
            origin: plugins::origin(self.program, &self.new_plugin),
            args: self.settings.args.clone(),
            env: Vec::new(),
            metadata: Some(if variant.is_stock() { Metadata::Stock } else { Metadata::MinShadow }),
            reset: self.settings.reset,
            checkpoint: self.has_checkpoints,
            timeout: self.settings.timeout,
            memory_limit: self.settings.memory_limit,
            detect_leaks: false,
            sandbox: self.sandbox.clone(),
            stop: Arc::clone(&self.stop),
        }
    }
}

pub(crate) fn executable(program: &Captured, variant: Variant) -> Result<PathBuf> {
    Ok(program.derive(&[variant], &mut |_| {})?.remove(0))
}

pub(crate) fn reset_name(reset: Reset) -> &'static str {
    match reset {
        Reset::Snapshot => "snapshot",
        Reset::Fork => "fork",
        Reset::None => "none",
    }
}

pub(crate) fn metadata_name(metadata: Metadata) -> &'static str {
    match metadata {
        Metadata::Tree => "tree",
        Metadata::MinShadow => "min-shadow",
        Metadata::Stock => "stock",
    }
}
