//! What the user's `-fsanitize=` and `-fno-sanitize=` mean for the capture.

use super::arguments::{Flag, Invocation, is_among};

/// UBSan's checks that are not part of `undefined`. A unit has them if its own flags ask.
const OPTIONAL_CHECKS: &str = "float-divide-by-zero implicit-bitfield-conversion implicit-conversion
    implicit-integer-arithmetic-value-change implicit-integer-conversion implicit-integer-sign-change
    implicit-integer-truncation implicit-signed-integer-truncation implicit-unsigned-integer-truncation integer
    nullability nullability-arg nullability-assign nullability-return unsigned-integer-overflow unsigned-shift-base";

/// What clang offers on x86-64 and no variant has. The parts of `cfi` count too.
const MISSING: &str = "alloc-token cfi dataflow hwaddress kcfi kernel-address kernel-hwaddress kernel-memory
    local-bounds numerical pointer-compare pointer-subtract realtime safe-stack scudo shadow-call-stack";

/// The flags that add to the capture's own checks, and take from them.
pub fn flags(invocation: &Invocation) -> Vec<String> {
    let mut on = asked_for(invocation);
    on.retain(|name| is_among(name, OPTIONAL_CHECKS));
    let about_rtti = |flag: &&Flag| is_among(&flag.text(), "-frtti -fno-rtti");
    if invocation.flags().rfind(about_rtti).is_none_or(|flag| flag.word == "-frtti") {
        on.push("vptr".into());
    }
    let on = on.into_iter().map(|name| format!("-fsanitize={name}"));
    on.chain(switched_off(invocation).into_iter().map(|name| format!("-fno-sanitize={name}"))).collect()
}

pub fn is_off(invocation: &Invocation, sanitizer: &str) -> bool {
    switched_off(invocation).iter().any(|name| name == sanitizer)
}

/// The sanitizers that the flags ask for and no variant has, sorted.
pub fn missing(invocation: &Invocation) -> Vec<String> {
    let mut names = asked_for(invocation);
    names.retain(|name| is_among(name, MISSING) || name.starts_with("cfi-"));
    names.sort();
    names.dedup();
    names
}

/// Each name in the flags, in order, and whether it is switched on there.
fn switches(invocation: &Invocation) -> Vec<(String, bool)> {
    let mut switches = Vec::new();
    for text in invocation.flags().map(Flag::text) {
        for (prefix, is_on) in [("-fsanitize=", true), ("-fno-sanitize=", false)] {
            for name in text.strip_prefix(prefix).into_iter().flat_map(|names| names.split(',')) {
                let parts = if name == "bounds" { &["array-bounds", "local-bounds"][..] } else { &[name] };
                switches.extend(parts.iter().map(|&part| (part.into(), is_on)));
            }
        }
    }
    switches
}

/// What `-fsanitize=` names, and no later `-fno-sanitize=` does.
pub fn asked_for(invocation: &Invocation) -> Vec<String> {
    let mut on = Vec::new();
    for (name, is_on) in switches(invocation) {
        match is_on {
            true => on.push(name),
            false => on.retain(|other| *other != name && name != "all"),
        }
    }
    on
}

/// What `-fno-sanitize=` names, and no later `-fsanitize=` does. We count `vptr` as a part of `undefined`.
fn switched_off(invocation: &Invocation) -> Vec<String> {
    let mut off: Vec<String> = Vec::new();
    for (name, is_on) in switches(invocation) {
        match (name.as_str(), is_on) {
            ("all", false) => {
                off.extend(["address", "memory", "thread", "type", "undefined", "vptr"].map(String::from))
            }
            ("undefined", false) => off.extend([name, "vptr".into()]),
            (_, false) => off.push(name),
            (_, true) => off.retain(|other| *other != name),
        }
    }
    off
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::parse(line.split_whitespace().map(Into::into).collect())
    }

    #[test]
    fn only_what_stays_on_is_missing() {
        assert_eq!(
            missing(&parse("-fsanitize=fuzzer,realtime,undefined -fsanitize=bounds")),
            ["local-bounds", "realtime"]
        );
        assert_eq!(missing(&parse("-fsanitize=realtime,cfi-icall -fno-sanitize=realtime")), ["cfi-icall"]);
        assert!(missing(&parse("-fsanitize=realtime -fno-sanitize=all -fsanitize=address")).is_empty());
    }

    #[test]
    fn vptr_needs_rtti_and_goes_with_undefined() {
        assert_eq!(flags(&parse("-fno-rtti -frtti")), ["-fsanitize=vptr"]);
        assert!(flags(&parse("-fno-rtti")).is_empty());
        assert!(is_off(&parse("-fno-sanitize=undefined"), "vptr"));
        assert!(!is_off(&parse("-fno-sanitize=undefined -fsanitize=vptr"), "vptr"));
    }
}
