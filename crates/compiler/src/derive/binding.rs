//! Decides which definition each module's symbols mean, as the dynamic loader would.
//!
//! In a variant all modules share one name space. A definition keeps its name if it is the executable's,
//! or the one that the whole program sees. Any other gets the suffix of its module.

use std::collections::{HashMap, HashSet};

use asiago_variant::section::Module;

/// It starts a suffix.
pub const MARK: &str = ".asiago.";

/// The names that the runtimes know. All modules share them.
const SHARED_PREFIXES: &str =
    "__asiago __asan ___asan __lsan __msan __tsan __tysan __ubsan __sanitizer __sancov";

/// ASan gives each global variable a byte of this name, by which it tells that the variable is defined twice.
const INDICATOR: &str = "__odr_asan_gen_";

/// The functions that the runtime stands in for.
const REPLACED: [&str; 4] = ["dlopen", "dlclose", "dlvsym", "dlinfo"];

#[derive(Clone, Copy, Default)]
pub struct Definition {
    pub is_function: bool,
    pub is_thread_local: bool,
    /// Whether its visibility keeps other modules from replacing it.
    pub is_bound: bool,
}

pub struct Binding<'a> {
    pub modules: &'a [Module],
    /// For each module.
    pub definitions: Vec<HashMap<String, Definition>>,
}

pub fn suffixed(name: &str, module: usize) -> String {
    format!("{}{MARK}{module}", name.replace('@', "."))
}

/// Without the version in `name@VERSION`.
fn plain(name: &str) -> &str {
    name.split_once('@').map_or(name, |(name, _)| name)
}

pub fn is_shared(name: &str) -> bool {
    SHARED_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix))
}

impl Binding<'_> {
    pub fn exports(&self, module: usize, name: &str) -> bool {
        self.definitions[module].contains_key(name)
            && self.modules[module].exports.binary_search_by(|export| export.as_str().cmp(plain(name))).is_ok()
            // Stock ASan would stop before `main` if two modules shared one. See `duplicates`.
            && !name.starts_with(INDICATOR)
    }

    /// The variables that a module defines although the loader gives it another module's, as ASan would see
    /// them: for each, what the variant calls that module's indicator and this one's.
    pub fn duplicates(&self, module: usize) -> Vec<[String; 2]> {
        let duplicate = |indicator: &String| {
            let owner =
                self.owner(module, indicator.strip_prefix(INDICATOR)?).filter(|&owner| owner != module)?;
            let shows_it = |index: usize| {
                let Module { hides_unnamed, exports, .. } = &self.modules[index];
                self.definitions[index].contains_key(indicator)
                    && (!hides_unnamed || exports.contains(indicator))
            };
            let both = [owner, module];
            both.into_iter().all(shows_it).then(|| both.map(|index| self.definition_name(index, indicator)))
        };
        let mut duplicates: Vec<_> = self.definitions[module].keys().filter_map(duplicate).collect();
        duplicates.sort();
        duplicates
    }

    /// The module whose definition the whole program sees.
    pub fn global_owner(&self, name: &str) -> Option<usize> {
        (0..self.modules.len()).find(|&module| !self.modules[module].is_plugin && self.exports(module, name))
    }

    /// The module whose definition `user` gets. None for a symbol of the system.
    pub fn owner(&self, user: usize, name: &str) -> Option<usize> {
        let module = &self.modules[user];
        if let Some(own) = self.definitions[user].get(name) {
            let keeps =
                own.is_bound || if own.is_function { module.keeps_functions } else { module.keeps_data };
            let is_replaceable = !keeps && self.exports(user, name);
            return self.global_owner(name).filter(|_| is_replaceable).or(Some(user));
        }
        self.global_owner(name)
            .or_else(|| self.plugin_scope(user).into_iter().find(|&other| self.exports(other, name)))
    }

    /// What a plugin needs, the nearest first, and then the others, which may be loaded for all to see.
    fn plugin_scope(&self, plugin: usize) -> Vec<usize> {
        if !self.modules[plugin].is_plugin {
            return Vec::new();
        }
        let (mut scope, mut seen, mut next) = (vec![plugin], HashSet::from([plugin]), 0);
        while let Some(&module) = scope.get(next) {
            scope.extend(self.modules[module].needs.iter().filter(|&&needed| seen.insert(needed)));
            next += 1;
        }
        scope.extend((0..self.modules.len()).filter(|module| !seen.contains(module)));
        scope
    }

    /// What the variant calls a module's definition.
    pub fn definition_name(&self, module: usize, name: &str) -> String {
        let is_global = || self.global_owner(name) == Some(module) && !self.definitions[0].contains_key(name);
        if module == 0 || is_shared(name) || (is_global() && plain(name) == name) {
            name.into()
        } else {
            suffixed(name, module)
        }
    }

    /// What the variant calls the symbol that `user` means by this name.
    pub fn reference_name(&self, user: usize, name: &str) -> String {
        match self.owner(user, name) {
            Some(owner) => self.definition_name(owner, name),
            // A version that has no definition of its own is the default one.
            None if plain(name) != name
                && self.owner(user, plain(name)).is_some_and(|owner| owner != user) =>
            {
                self.reference_name(user, plain(name))
            }
            None if REPLACED.contains(&name) => format!("__asiago_{name}"),
            // The module table defines these for each module.
            None if name == "dlsym" => suffixed(name, user),
            None if user > 0 && ["__dso_handle", "atexit"].contains(&name) => suffixed(name, user),
            None => name.into(),
        }
    }
}
