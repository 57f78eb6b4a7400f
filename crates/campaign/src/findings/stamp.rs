//! What a campaign writes on each finding about itself.

use std::path::PathBuf;

use asiago_store::{Finding, Invocation, Policy};

use crate::setup::Launcher;

const DEFAULT_SANITIZERS: &str = "address,leak,undefined";

pub(crate) struct Stamp {
    pub policy: Policy,
    /// Differs whenever the program's code does.
    pub build: String,
    invocation: Invocation,
}

impl Stamp {
    /// `files` is the program as the user named it.
    pub fn new(launcher: &Launcher, files: &[PathBuf], policy: Policy) -> Self {
        let absolute =
            |file: &PathBuf| std::path::absolute(file).unwrap_or(file.clone()).to_string_lossy().into();
        let sanitizers = Some(launcher.sanitizer_names().join(",")).filter(|list| !list.is_empty());
        let invocation = Invocation {
            program: files.iter().map(absolute).collect(),
            sanitizers: Some(sanitizers.unwrap_or("none".into())).filter(|list| list != DEFAULT_SANITIZERS),
            timeout_ms: launcher.settings.timeout.as_millis() as u64,
            memory_limit: launcher.settings.memory_limit,
            extension: launcher.sandbox.input_extension.clone(),
            sandbox: crate::setup::confinement::flags(&launcher.settings.sandbox),
            injects: launcher.settings.injects,
            args: launcher.settings.args.iter().map(|arg| arg.to_string_lossy().into()).collect(),
        };
        Self { policy, build: launcher.program.id().to_string(), invocation }
    }

    pub fn apply(&self, finding: &mut Finding) {
        finding.accepted = self.policy.accepts(&finding.bug);
        finding.build.clone_from(&self.build);
        finding.invocation = Some(self.invocation.clone());
    }
}
