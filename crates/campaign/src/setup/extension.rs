//! Many tools tell a file's format by its name, so the input file is named as the seeds are.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use asiago_store::Folder;

use super::seeds;
use crate::event::{Event, Events};

const LONGEST: usize = 16;

pub fn is_extension(text: &str) -> bool {
    let is_word = |part: &str| {
        !part.is_empty()
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "_+-".contains(letter))
    };
    text.len() <= LONGEST && text.split('.').all(is_word)
}

/// The one that most of the inputs have, of those that have any. An output folder gives its campaign's.
pub fn usual_extension(paths: &[PathBuf], events: &mut Events) -> Result<Option<String>> {
    let mut counts = BTreeMap::<String, usize>::new();
    for path in paths {
        let extensions: Vec<_> = match Folder::around(path) {
            Some((root, _)) => {
                let run = Folder::open(root)?.run().ok().flatten();
                run.and_then(|run| run.extension).filter(|it| is_extension(it)).into_iter().collect()
            }
            None => seeds::names(path)?.iter().filter_map(|name| extension_of(name)).collect(),
        };
        extensions.into_iter().for_each(|extension| *counts.entry(extension).or_default() += 1);
    }
    let usual = counts.iter().min_by_key(|&(_, count)| Reverse(count)).map(|(usual, _)| usual.clone());
    if let Some(usual) = usual.as_ref().filter(|_| counts.len() > 1) {
        events(Event::Note(&format!(
            "the inputs have several extensions, and the input file gets .{usual}; --extension chooses another"
        )));
    }
    Ok(usual)
}

fn extension_of(path: &Path) -> Option<String> {
    let (stem, extension) = (path.file_stem()?, path.extension()?.to_str()?);
    // A number after the dot mostly counts the seeds.
    let is_format = is_extension(extension) && !extension.bytes().all(|byte| byte.is_ascii_digit());
    let is_about_them = ["readme", "license"].iter().any(|name| stem.eq_ignore_ascii_case(name));
    let archive = if Path::new(stem).extension().is_some_and(|it| it == "tar") { "tar." } else { "" };
    (is_format && !is_about_them).then(|| format!("{archive}{extension}")).filter(|it| is_extension(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_format_is_an_extension() {
        for (name, extension) in [
            ("a.b/c.d.PNG", Some("PNG")),
            ("id:000001,orig:a.mp3", Some("mp3")),
            ("a.tar.gz", Some("tar.gz")),
            ("seed.12", None),
            ("README.md", None),
            (".keep", None),
            ("a.b c", None),
        ] {
            assert_eq!(extension_of(name.as_ref()).as_deref(), extension, "{name}");
        }
    }
}
