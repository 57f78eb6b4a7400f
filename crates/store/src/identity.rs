//! Tells a program that was rebuilt, patched, renamed or moved from another program.
//!
//! Two harnesses of one library share nearly all their code, so only the code around the entry counts:
//! the source file of `LLVMFuzzerTestOneInput` or `main`, and the functions that this file calls.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{FileCoverage, Finding, Folder};

pub const HARNESS: &str = "LLVMFuzzerTestOneInput";

/// Shorter runs of tokens are common to unrelated code, and a small patch changes too many longer ones.
const RUN_OF_TOKENS: usize = 4;
/// This many hashes estimate the share of common code to within a few percent.
const MOST_HASHES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub name: String,
    /// Differs whenever the program's code does.
    pub build: String,
    /// The source file of the entry. Empty if it is not known.
    pub file: String,
    pub code: Sketch,
    /// The functions of that file that the entry itself calls.
    pub helpers: BTreeSet<String>,
    /// The functions of the program's other files that this one calls.
    pub calls: BTreeSet<String>,
    /// The names of the files that define those, and their code.
    pub called_files: BTreeSet<String>,
    pub called_code: Sketch,
    /// Whether `calls` was read from the source, for lack of a call graph.
    #[serde(skip)]
    pub is_inferred: bool,
}

impl Identity {
    /// Why `other` is another program, if it is. The less their names agree, the more their code must.
    pub fn difference(&self, other: &Self) -> Option<String> {
        if self.file.is_empty() || other.file.is_empty() {
            let is_known = !self.name.is_empty() && !self.build.is_empty();
            return (is_known && self.name != other.name).then(|| "it has another name".into());
        }
        let (code, called_code) =
            (self.code.likeness(&other.code), self.called_code.likeness(&other.called_code));
        let is_below = |likeness: Option<f64>, least| likeness.is_some_and(|likeness| likeness < least);
        let calls = likeness(&self.calls, &other.calls);
        let (is_same_name, is_same_path) = (self.name == other.name, self.file == other.file);
        // One driver in front of several harnesses calls the same names, which are other code in other files.
        let calls_other_code =
            self.called_files.is_disjoint(&other.called_files) && is_below(called_code, 0.4);

        if base_name(&self.file) != base_name(&other.file) {
            let is_alike = match code {
                Some(code) => code >= 0.5,
                None => is_same_name || calls.is_some(),
            };
            let is_renamed = is_alike
                && !is_below(calls, 0.9)
                && !is_exchanged(&self.helpers, &other.helpers)
                && !calls_other_code;
            return (!is_renamed).then(|| format!("its entry is in {}, not in {}", other.file, self.file));
        }
        let has_other_calls = is_exchanged(&self.calls, &other.calls)
            && match is_same_name && is_same_path {
                // A patch may well replace a call, but not all of them and what they do.
                true => self.calls.is_disjoint(&other.calls) && called_code.is_none_or(|code| code < 0.5),
                false => is_below(calls, 0.9),
            };
        if has_other_calls {
            let only = |one: &Self, two: &Self| one.calls.difference(&two.calls).next().cloned();
            return Some(format!("its entry calls {}, not {}", only(other, self)?, only(self, other)?));
        }
        let least = match (is_same_path, is_same_name) {
            (true, _) if !self.calls.is_disjoint(&other.calls) => 0.0,
            (true, true) => 0.1,
            (true, false) => 0.2,
            (false, _) => 0.4,
        };
        if is_below(code, least) {
            return Some(format!("its entry, in {}, is other code", other.file));
        }
        let file = other.called_files.first().filter(|_| calls_other_code)?;
        Some(format!("its entry leads to other code, in {file}"))
    }

    /// Sets `calls` to those of `functions` that the code names.
    pub fn infer_calls<'a>(&mut self, code: &str, functions: impl Iterator<Item = &'a str>) {
        let words: BTreeSet<_> = tokens(code).collect();
        let names = functions.filter_map(|name| plain_name(name).rsplit("::").next());
        self.calls = names.filter(|name| words.contains(name)).map(Into::into).collect();
        self.is_inferred = true;
    }
}

impl Folder {
    pub(crate) fn infer_identity(&self, name: String, findings: &[Finding]) -> Identity {
        let build = findings.last().map(|finding| finding.build.clone()).unwrap_or_default();
        let mut identity = Identity { name, build, is_inferred: true, ..Identity::default() };
        let files = self.coverage().ok().flatten().unwrap_or_default().files;
        let defines = |file: &FileCoverage, name: &str| file.functions.iter().any(|one| one.name == name);
        let Some(file) =
            [HARNESS, "main"].iter().find_map(|name| files.iter().find(|file| defines(file, name)))
        else {
            let frames = || findings.iter().flat_map(|finding| &finding.bug.frames);
            let entry =
                [HARNESS, "main"].iter().find_map(|name| frames().find(|frame| frame.function == *name));
            identity.file = entry.map(|frame| frame.file.trim_start_matches("./").into()).unwrap_or_default();
            return identity;
        };
        identity.file.clone_from(&file.path);
        let source = file.source.as_ref().and_then(|sha1| self.source(sha1)).unwrap_or_default();
        let code = code_on(&source, &file.lines.iter().map(|line| line.line).collect());
        identity.code = Sketch::of(&code);
        let others = files.iter().filter(|other| other.path != file.path).flat_map(|other| &other.functions);
        identity.infer_calls(&code, others.map(|function| function.name.as_str()));
        identity
    }
}

/// The smallest hashes of the runs of tokens in some code. Empty if its source could not be read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sketch(BTreeSet<u32>);

impl Sketch {
    pub fn of(code: &str) -> Self {
        let tokens: Vec<_> = tokens(code).filter(|token| !["{", "}"].contains(token)).collect();
        let hash = |run: &[&str]| {
            let [a, b, c, d, ..] = sha1_smol::Sha1::from(run.join(" ")).digest().bytes();
            u32::from_le_bytes([a, b, c, d])
        };
        let hashes: BTreeSet<_> = tokens.windows(RUN_OF_TOKENS).map(hash).collect();
        Self(hashes.into_iter().take(MOST_HASHES).collect())
    }

    fn likeness(&self, other: &Self) -> Option<f64> {
        // Above the last hash of a full sketch, nothing is known of its code.
        let end = |sketch: &Self| sketch.0.iter().nth(MOST_HASHES - 1).copied().unwrap_or(u32::MAX);
        let known = |sketch: &Self| sketch.0.range(..=end(self).min(end(other))).copied().collect();
        (!self.0.is_empty() && !other.0.is_empty()).then(|| likeness::<u32>(&known(self), &known(other)))?
    }
}

/// These lines of a source file, without what every entry has.
pub fn code_on(source: &[u8], lines: &BTreeSet<u32>) -> String {
    let (source, mut code) = (String::from_utf8_lossy(source), String::new());
    for (_, line) in (1..).zip(source.lines()).filter(|(number, _)| lines.contains(number)) {
        let mut line = line.split("//").next().unwrap_or_default();
        if tokens(line).any(|token| token == HARNESS || token == "main") {
            line = line.split_once('{').map_or("", |(_, body)| body);
        }
        code.push_str(&line.replace("return 0;", ""));
        code.push('\n');
    }
    code
}

/// Without parameters, which a patch may change.
pub fn plain_name(function: &str) -> &str {
    let start = function.rsplit("(anonymous namespace)::").next().unwrap_or(function);
    start.split('(').next().unwrap_or(start)
}

pub fn base_name(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or(file)
}

/// Words, and every other sign by itself.
fn tokens(code: &str) -> impl Iterator<Item = &str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut rest = code;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let first = rest.chars().next()?;
        let end = rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()).max(first.len_utf8());
        let token;
        (token, rest) = rest.split_at(end);
        Some(token)
    })
}

/// From 0 for nothing in common to 1 for equal sets; `None` if both are empty.
fn likeness<T: Ord>(one: &BTreeSet<T>, two: &BTreeSet<T>) -> Option<f64> {
    let total = one.len() + two.len();
    (total > 0).then(|| 2.0 * one.intersection(two).count() as f64 / total as f64)
}

/// Whether each has something that the other lacks.
fn is_exchanged(one: &BTreeSet<String>, two: &BTreeSet<String>) -> bool {
    !one.is_subset(two) && !two.is_subset(one)
}
