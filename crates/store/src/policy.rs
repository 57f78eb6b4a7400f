//! Which bugs make a command fail.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::inputs::cannot_read;
use crate::{Bug, Finding, ID_DIGITS, Kind, Sanitizer, Severity, State, decode_text};

/// A set of bugs, named by one word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class {
    All,
    None,
    AtLeast(Severity),
    Sanitizer(Sanitizer),
    Kind(Kind),
}

impl Class {
    pub fn parse(word: &str) -> Result<Self> {
        if let Some(sanitizer) = Sanitizer::parse(word) {
            return Ok(Self::Sanitizer(sanitizer));
        }
        Ok(match Severity::ALL.into_iter().find(|severity| severity.name() == word) {
            Some(severity) => Self::AtLeast(severity),
            None if word == "all" => Self::All,
            None if word == "none" => Self::None,
            // A misspelt kind would let every bug pass.
            None if Kind::from(word).is_known() => Self::Kind(word.into()),
            None => bail!(
                "{word:?} is not a severity (low, medium, high, critical), a sanitizer, \
                 a kind such as heap-buffer-overflow, all or none"
            ),
        })
    }

    fn has(&self, bug: &Bug) -> bool {
        match self {
            Self::All => true,
            Self::None => false,
            Self::AtLeast(severity) => bug.severity() >= *severity,
            Self::Sanitizer(name) => bug.sanitizer == *name,
            Self::Kind(name) => bug.kind == *name,
        }
    }
}

/// A line of the file of accepted findings.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Acceptance {
    Id(String),
    /// With a function, a file or a folder that the faulty line is in.
    Class(Class, Option<String>),
}

impl Acceptance {
    fn parse(line: &str) -> Result<Option<Self>> {
        let words: Vec<_> = line.split('#').next().unwrap_or_default().split_whitespace().collect();
        Ok(Some(match words[..] {
            [] => return Ok(None),
            // Whatever follows an id is a remark.
            [id, ..] if id.len() == ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                Self::Id(id.to_ascii_lowercase())
            }
            [word, ref place @ ..] => {
                let class = Class::parse(word).context("expected the id of a finding, or a kind")?;
                ensure!(!matches!(class, Class::AtLeast(_)), "to go by severity, use --fail-on");
                Self::Class(class, (!place.is_empty()).then(|| place.join(" ")))
            }
        }))
    }

    fn has(&self, bug: &Bug) -> bool {
        match self {
            Self::Id(id) => bug.id == *id || bug.key() == id,
            Self::Class(class, place) => {
                class.has(bug) && place.as_ref().is_none_or(|place| is_in(bug, place))
            }
        }
    }
}

fn is_in(bug: &Bug, place: &str) -> bool {
    bug.frames.first().is_some_and(|top| {
        top.function.split('(').next() == Some(place)
            || format!("/{}/", top.file).contains(&format!("/{}/", place.trim_matches('/')))
    })
}

/// By default every bug fails.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Empty means all.
    fail_on: Vec<Class>,
    accepted: Vec<Acceptance>,
    tolerates_leaks: bool,
}

impl Policy {
    pub fn read(fail_on: Vec<Class>, accepted: Option<&Path>) -> Result<Self> {
        let mut policy = Self { fail_on, ..Self::default() };
        if let Some(path) = accepted {
            let text = decode_text(&fs::read(path).with_context(|| cannot_read(path))?);
            for (number, line) in (1..).zip(String::from_utf8_lossy(&text).lines()) {
                let acceptance = Acceptance::parse(line);
                policy.accepted.extend(acceptance.with_context(|| format!("{}:{number}", path.display()))?);
            }
        }
        Ok(policy)
    }

    /// For a program whose leaks end with each input. They are accepted, unless the user has said what fails.
    pub fn for_tool(self) -> Self {
        Self { tolerates_leaks: self.fail_on.is_empty(), ..self }
    }

    pub fn tolerates_leaks(&self) -> bool {
        self.tolerates_leaks
    }

    /// Leaks aside, if it [tolerates them](Self::tolerates_leaks).
    pub fn fails_everything(&self) -> bool {
        self.fail_on.is_empty() && self.accepted.is_empty()
    }

    pub fn accepts(&self, bug: &Bug) -> bool {
        (self.tolerates_leaks && bug.kind == Kind::Leak)
            || self.accepted.iter().any(|acceptance| acceptance.has(bug))
    }

    pub fn fails_bug(&self, bug: &Bug) -> bool {
        !self.accepts(bug) && self.selects(bug)
    }

    /// Any sanitizer's name for a bug selects it. Only the gravest accepts it, so that accepted undefined
    /// behaviour fails again once it is seen to corrupt memory.
    pub fn fails(&self, finding: &Finding) -> bool {
        let selected =
            self.selects(&finding.bug) || finding.also.iter().any(|also| self.selects(&also.bug()));
        let is_live = finding.confirmed && finding.state == State::Open && !finding.suppressed;
        is_live && selected && !self.accepts(&finding.bug)
    }

    fn selects(&self, bug: &Bug) -> bool {
        self.fail_on.is_empty() || self.fail_on.iter().any(|class| class.has(bug))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Frame;

    fn bug(sanitizer: &str, kind: &str, message: &str) -> Bug {
        Bug {
            id: "0123456789ab".into(),
            sanitizer: Sanitizer::parse(sanitizer).unwrap(),
            kind: kind.into(),
            message: message.into(),
            frames: vec![Frame { function: "hash(int)".into(), file: "/src/vendor/md5.c".into(), line: 3 }],
            ..Bug::default()
        }
    }

    #[test]
    fn a_line_accepts_by_id_or_by_kind_and_place() {
        let overflow = bug("undefined", "signed-integer-overflow", "");
        for (line, accepts) in [
            ("0123456789AB it wraps on purpose", true),
            ("0123456789ac", false),
            ("undefined # for now", true),
            ("signed-integer-overflow hash", true),
            ("signed-integer-overflow md5.c", true),
            ("signed-integer-overflow d5.c", false),
            ("all vendor/", true),
            ("memory-leak vendor/", false),
        ] {
            assert_eq!(Acceptance::parse(line).unwrap().unwrap().has(&overflow), accepts, "{line}");
        }
        assert_eq!(Acceptance::parse("  # a remark").unwrap(), None);
        for bad in ["0123", "signed-overflow", "low"] {
            assert!(Acceptance::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_severity_selects_itself_and_what_is_worse() {
        let policy = Policy::read(vec![Class::parse("high").unwrap()], None).unwrap();
        for (bug, severity) in [
            (bug("address", "heap-buffer-overflow", "WRITE of size 1"), Severity::Critical),
            (bug("address", "heap-buffer-overflow", "READ of size 1"), Severity::High),
            (bug("address", "SEGV", "WRITE through a null pointer"), Severity::Medium),
            (bug("leak", "memory-leak", ""), Severity::Low),
        ] {
            assert_eq!((bug.severity(), policy.fails_bug(&bug)), (severity, severity >= Severity::High));
        }
    }
}
