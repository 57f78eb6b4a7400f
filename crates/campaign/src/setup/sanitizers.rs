//! Which sanitizers apply to a program, and which variants they take.

use anyhow::{Result, bail};
use asiago_exec::Metadata;
use asiago_program::Sanitizer;
use asiago_variant::{Captured, Checks, Fact, Variant};

use crate::event::{Event, Events};

/// The sanitizers that the user asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// Those that share a process, and `thread` if the program's own flags ask for it.
    Default,
    /// Each that can apply; the others are named in a note.
    All,
    /// One that cannot apply is an error.
    Named(Vec<Sanitizer>),
}

impl Wanted {
    pub(crate) fn resolve(&self, program: &Captured, events: &mut Events) -> Result<Sanitizers> {
        let mut chosen = match self {
            Self::Default => {
                let is_asked_for = |one| one == Sanitizer::Thread && program.asks_for(one);
                Sanitizer::all().filter(|&one| one.row().shares_process || is_asked_for(one)).collect()
            }
            Self::All => Sanitizer::all().collect(),
            Self::Named(named) => named.clone(),
        };
        chosen.sort();
        chosen.dedup();
        for sanitizer in chosen.clone() {
            let Some(why) = obstacle(sanitizer, program) else { continue };
            if *self != Self::All {
                bail!("cannot use the {sanitizer} sanitizer: {why}; leave it out");
            }
            events(Event::Note(&format!("the {sanitizer} sanitizer is left out: {why}")));
            chosen.retain(|other| *other != sanitizer);
        }
        Ok(Sanitizers(chosen))
    }
}

fn obstacle(sanitizer: Sanitizer, program: &Captured) -> Option<String> {
    let uninstrumented = |fact: Fact| match fact {
        _ if fact.is_cxx_library() && program.needs_fill() => None,
        Fact::UninstrumentedLibrary { name } | Fact::SharedLibrary { name } => Some(name),
        Fact::NotCaptured { source, .. } => Some(source),
        Fact::ForeignObjects { names } => names.into_iter().next(),
        _ => None,
    };
    match sanitizer {
        Sanitizer::Memory => program.facts().into_iter().find_map(uninstrumented).map(|code| {
            format!(
                "{} uses {code}, which is not instrumented, so what that writes would be falsely \
                 reported as uninitialized",
                program.name()
            )
        }),
        _ => None,
    }
}

/// The sanitizers in use, in order.
#[derive(Clone, Debug)]
pub(crate) struct Sanitizers(pub Vec<Sanitizer>);

impl Sanitizers {
    pub fn has(&self, sanitizer: Sanitizer) -> bool {
        self.0.contains(&sanitizer)
    }

    /// Whether any is in use that can share a process with others.
    fn has_shared(&self) -> bool {
        self.0.iter().any(|one| one.row().shares_process)
    }

    fn is_memory_main(&self) -> bool {
        self.has(Sanitizer::Memory) && !self.has_shared()
    }

    /// The variant that runs every input.
    pub fn main(&self, metadata: Metadata) -> Variant {
        let (address, undefined) = (self.has(Sanitizer::Address), self.has(Sanitizer::Undefined));
        match metadata {
            _ if self.is_memory_main() => variant_alone(Sanitizer::Memory, metadata),
            Metadata::Stock => Variant::Stock { address, leak: self.has(Sanitizer::Leak), undefined },
            Metadata::Tree => Variant::Checked { address, undefined, checks: Checks::Tree },
            Metadata::MinShadow => Variant::Checked { address, undefined, checks: Checks::MinShadow },
        }
    }

    /// Those that cannot share a process with others.
    pub fn alone(&self) -> impl Iterator<Item = Sanitizer> {
        self.0.iter().copied().filter(|one| !one.row().shares_process)
    }

    /// Each of those needs an executor of its own.
    pub fn beside_main(&self, metadata: Metadata) -> Vec<(Sanitizer, Variant)> {
        let variants = self.alone().map(|one| (one, variant_alone(one, metadata)));
        variants.filter(|&(_, variant)| variant != self.main(metadata)).collect()
    }

    /// Whether `--sanitize auto` has this one check only some inputs.
    pub fn is_lazy_by_default(&self, sanitizer: Sanitizer) -> bool {
        // A run under TSan costs several forks.
        (self.0.len() > 1 || sanitizer == Sanitizer::Thread)
            && self.beside_main(Metadata::MinShadow).iter().any(|&(one, _)| one == sanitizer)
    }

    pub fn stock(&self) -> Option<Variant> {
        self.has_shared().then(|| self.main(Metadata::Stock))
    }
}

/// On our runtime if that has a flavor for the sanitizer.
fn variant_alone(sanitizer: Sanitizer, metadata: Metadata) -> Variant {
    match sanitizer {
        Sanitizer::Memory if metadata != Metadata::Stock => Variant::Memory,
        _ => Variant::StockAlone(sanitizer),
    }
}
