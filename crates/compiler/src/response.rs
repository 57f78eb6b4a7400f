//! Expands `@file` arguments as clang does.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// An argument stays as it is if its file cannot be read or includes itself. Clang will say so.
pub fn expand(args: Vec<OsString>) -> Vec<OsString> {
    let mut expanded = Vec::new();
    expand_into(args, &mut Vec::new(), &mut expanded);
    expanded
}

fn expand_into(args: Vec<OsString>, open: &mut Vec<PathBuf>, expanded: &mut Vec<OsString>) {
    for arg in args {
        let path = arg.as_bytes().strip_prefix(b"@").map(|name| Path::new(OsStr::from_bytes(name)));
        // Reading a pipe would take its contents from clang.
        let file = path.filter(|path| path.is_file()).and_then(|path| fs::canonicalize(path).ok());
        match file.filter(|file| !open.contains(file)).and_then(|file| Some((fs::read(&file).ok()?, file))) {
            Some((text, file)) => {
                open.push(file);
                expand_into(split(&text), open, expanded);
                open.pop();
            }
            None => expanded.push(arg),
        }
    }
}

fn split(text: &[u8]) -> Vec<OsString> {
    let mut bytes = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).iter().copied();
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => word.get_or_insert_default().push(bytes.next().unwrap_or(byte)),
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            b' ' | b'\t' | b'\r' | b'\n' if quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The text of a response file that holds these arguments.
pub fn join(args: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for arg in args {
        text.push(b'"');
        for &byte in arg.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            text.push(byte);
        }
        text.extend(b"\"\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn quotes_and_escapes() {
        let words = split(b"-DA='x y'  \"b\\\"c\"\r\nd\\ e '' f'\"'");
        assert_eq!(words, ["-DA=x y", "b\"c", "d e", "", "f\""]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn splitting_undoes_joining(words in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..12), 0..8)) {
            let args: Vec<_> = words.into_iter().map(OsString::from_vec).collect();
            prop_assert_eq!(split(&join(&args)), args);
        }
    }
}
