//! The sanitizers that the build's own `-fsanitize=` asks for.

use asiago_program::Sanitizer;

use crate::section::Unit;

/// UBSan's checks that every capture has, each with the groups of clang that hold it.
const CHECKS: [(&str, &str); 20] = [
    ("alignment", "undefined"),
    ("array-bounds", "undefined"),
    ("bool", "undefined"),
    ("builtin", "undefined"),
    ("enum", "undefined"),
    ("float-cast-overflow", "undefined"),
    ("function", "undefined"),
    ("integer-divide-by-zero", "undefined integer"),
    ("nonnull-attribute", "undefined"),
    ("null", "undefined"),
    ("object-size", "undefined"),
    ("pointer-overflow", "undefined"),
    ("return", "undefined"),
    ("returns-nonnull-attribute", "undefined"),
    ("shift-base", "undefined integer shift"),
    ("shift-exponent", "undefined integer shift"),
    ("signed-integer-overflow", "undefined integer"),
    ("unreachable", "undefined"),
    ("vla-bound", "undefined"),
    ("vptr", ""),
];
/// How the names start of those that a capture has only if it asks.
const OPTIONAL: [&str; 4] = ["float-divide-by-zero", "implicit-", "nullability", "unsigned-"];

impl Unit {
    pub(crate) fn asks_for(&self, sanitizer: Sanitizer) -> bool {
        let names = |name: &str| self.sanitizers.iter().any(|own| own == name);
        match sanitizer {
            Sanitizer::Undefined => {
                let is_optional = |name: &String| OPTIONAL.iter().any(|start| name.starts_with(start));
                self.checks_not_asked_for().len() < CHECKS.len() || self.sanitizers.iter().any(is_optional)
            }
            // Clang's ASan looks for leaks too.
            Sanitizer::Leak => names("leak") || names("address"),
            other => names(other.name()),
        }
    }

    pub(crate) fn checks_not_asked_for(&self) -> Vec<String> {
        let is_asked_for = |check: &str, groups: &str| {
            self.sanitizers.iter().any(|name| name == check || groups.split_whitespace().any(|it| it == name))
        };
        let others = CHECKS.iter().filter(|(check, groups)| !is_asked_for(check, groups));
        others.map(|(check, _)| (*check).into()).collect()
    }
}
