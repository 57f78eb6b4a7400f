//! How a program takes its input, whichever compiler built the code that does.

use crate::section::{Capture, HARNESS, Hook, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// It defines `LLVMFuzzerTestOneInput`, and no `main`; or its `main` calls `LLVMFuzzerRunDriver`.
    Harness,
    Main,
}

impl Capture {
    pub fn entry(&self) -> Entry {
        if self.is_bare_harness() || self.calls(Hook::RunDriver) { Entry::Harness } else { Entry::Main }
    }

    /// Whether it has `LLVMFuzzerTestOneInput`, and at most a library's `main`, which is a fuzzing engine's.
    pub fn is_bare_harness(&self) -> bool {
        let (linked, lazy) = self.roles();
        let has_main = |roles: &[&Role]| roles.iter().any(|role| role.defines_main);
        let has_harness = |roles: &[&Role]| roles.iter().any(|role| role.defines_harness);
        // A stripped executable does not say which members of an archive it took.
        !has_main(&linked)
            && (has_harness(&linked)
                || self.link.has_symbol(HARNESS)
                || (has_harness(&lazy) && !has_main(&lazy)))
    }

    pub fn calls(&self, hook: Hook) -> bool {
        let (linked, lazy) = self.roles();
        let takes_lazy_main = !self.is_bare_harness() && !linked.iter().any(|role| role.defines_main);
        let lazy_main = lazy.into_iter().find(|role| takes_lazy_main && role.defines_main);
        let units = self.units.iter().map(|unit| &unit.about.role);
        units.chain(linked).chain(lazy_main).any(|role| role.hooks.contains(&hook))
    }

    /// Of the code that is there from the start: what is certainly linked, and the members of archives.
    fn roles(&self) -> (Vec<&Role>, Vec<&Role>) {
        let plugin = self.modules.iter().find(|module| module.is_plugin);
        let units = &self.units[..plugin.map_or(self.units.len(), |module| module.units.start)];
        let objects = &self.objects[..plugin.map_or(self.objects.len(), |module| module.objects.start)];
        let foreign = |lazy| objects.iter().filter(move |it| it.about.lazy == lazy).map(|it| &it.about.role);
        (units.iter().map(|unit| &unit.about.role).chain(foreign(false)).collect(), foreign(true).collect())
    }
}
