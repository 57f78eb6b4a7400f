//! Commands for people to paste into a shell.

use std::fmt::Write;
use std::path::Path;

use crate::{Finding, Invocation, Kind, Witness};

impl Invocation {
    /// The command that shows the bug, and the same under gdb.
    pub(crate) fn commands(&self, finding: &Finding) -> (String, String) {
        let Finding { bug, input, analysis, .. } = finding;
        let input = Path::new(if input.to_string_lossy().starts_with('-') { "." } else { "" }).join(input);
        // Whoever names the input from the current folder gets the program named so too.
        let here = std::env::current_dir().ok().filter(|_| input.is_relative());
        // The stored names have lost what is not UTF-8.
        let here = here.map(|here| here.to_string_lossy().into_owned());
        let near =
            |file: &String| match here.as_ref().and_then(|here| Path::new(file).strip_prefix(here).ok()) {
                Some(rest) => format!("./{}", rest.display()),
                None => file.clone(),
            };
        let sanitizers = match bug.confirmed_by {
            Some(Witness::StockAlone(sanitizer)) => Some(sanitizer.name()),
            _ => self.sanitizers.as_deref(),
        };
        let command = |environment: &[String], verb: &str, options: &[String]| {
            let mut words = Vec::new();
            if !environment.is_empty() {
                words.push("env".into());
                words.extend(environment.iter().cloned());
            }
            words.extend(["asiago".into(), verb.into()]);
            words.extend(self.program.iter().map(near).chain([input.to_string_lossy().into_owned()]));
            words.extend(sanitizers.map(|list| format!("--sanitizers={list}")));
            words.extend(self.injects.then(|| "--inject=malloc".into()));
            words.extend(self.extension.iter().map(|extension| format!("--extension={extension}")));
            words.extend(self.sandbox.iter().filter(|flag| flag.starts_with("--")).cloned());
            words.extend(options.iter().cloned().chain((!self.args.is_empty()).then(|| "--".into())));
            words.extend(self.args.iter().cloned());
            words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
        };
        // Anything else in this field would become a command of its own.
        let is_option = |setting: &&String| {
            setting.split_once("SAN_OPTIONS=").is_some_and(|(tool, _)| ["A", "L", "UB"].contains(&tool))
        };
        let environment: Vec<_> = bug.environment.iter().filter(is_option).cloned().collect();
        let limit = Vec::from_iter(
            (bug.kind == Kind::OutOfMemory).then(|| format!("--memory-limit={}", self.memory_limit)),
        );
        let plain = if bug.confirmed_by == Some(Witness::Asiago) && self.program.len() == 1 {
            let mut limits = vec![
                format!("--timeout={}ms", self.timeout_ms),
                format!("--memory-limit={}", self.memory_limit),
            ];
            let flaky = analysis.iter().filter(|analysis| analysis.is_flaky());
            limits.extend(flaky.map(|analysis| format!("--repeat={}", analysis.tries_to_be_sure())));
            command(&[], "replay", &limits)
        } else {
            command(&environment, "reproduce", &limit)
        };
        (plain, command(&environment, "reproduce", &[limit, vec!["--gdb".into()]].concat()))
    }
}

/// Quotes text as one word. Control characters take the `$'…'` form, so the word is safe to print too.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty()
        && text.chars().all(|letter| letter.is_alphanumeric() || "/._-+,:@%=".contains(letter))
    {
        return text.into();
    }
    if !text.chars().any(is_control) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let mut word = String::from("$'");
    for byte in text.bytes() {
        match byte {
            b'\'' | b'\\' | ..b' ' | 0x7f.. => write!(word, "\\{byte:03o}").expect("a string takes any text"),
            _ => word.push(byte.into()),
        }
    }
    word + "'"
}

/// Also the marks that change the direction of text.
pub fn is_control(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// With escapes in the place of control characters.
pub fn printable(line: &str) -> String {
    let mut text = String::new();
    for letter in line.chars() {
        match letter {
            '\t' => text.push_str("    "),
            _ if is_control(letter) => text.extend(letter.escape_default()),
            _ => text.push(letter),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_each_word_back() {
        for text in ["out/a-1", "", "it's $HOME", "a\nb\x1b[2J'\\1é", "`id`;*", "\u{202e}"] {
            let word = shell_word(text);
            assert!(!word.chars().any(is_control), "{word:?}");
            let echo = Command::new("bash").args(["-c", &format!("printf '[%s]' {word}")]).output().unwrap();
            assert_eq!(String::from_utf8(echo.stdout).unwrap(), format!("[{text}]"));
        }
    }

    #[test]
    fn control_characters_become_text() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}é\\"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é\");
    }
}
