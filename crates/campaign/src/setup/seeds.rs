//! Reads inputs from files, folders, zip archives and AFL++'s output folders, within limits.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use asiago_store::{Input, list_inputs};
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use rawzip::{CompressionMethod, ZipArchive};

use super::text::read_up_to;

/// The most that the runtime takes.
const LARGEST_INPUT: u64 = 1 << 30;
/// All inputs are held in memory.
const LARGEST_TOTAL: u64 = 4 << 30;

/// Sizes are checked before anything is read.
pub(crate) fn read(path: &Path) -> Result<Vec<Input>> {
    if is_zip(path) {
        return read_zip(path).with_context(|| {
            format!("cannot unpack {} (to use it as one input, put it in a folder)", path.display())
        });
    }
    let files = files_in(path)?;
    check_sizes(path, &files)?;
    let read = |(path, _): (PathBuf, u64)| {
        let bytes =
            read_up_to(&path, LARGEST_INPUT).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Input { bytes: bytes.with_context(|| too_large(&path))?, path })
    };
    files.into_iter().map(read).collect()
}

/// The paths of the inputs that [`read`] gives.
pub(crate) fn names(path: &Path) -> Result<Vec<PathBuf>> {
    Ok(match is_zip(path) {
        true => read(path)?.into_iter().map(|input| input.path).collect(),
        false => files_in(path)?.into_iter().map(|(path, _)| path).collect(),
    })
}

fn is_zip(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
}

fn files_in(path: &Path) -> Result<Vec<(PathBuf, u64)>> {
    match afl_instances(path) {
        instances if instances.is_empty() => list_inputs(path),
        instances => afl_inputs(&instances),
    }
}

fn too_large(path: &Path) -> String {
    format!("{} is over the limit of {} GiB for one input", path.display(), LARGEST_INPUT >> 30)
}

fn check_sizes(whole: &Path, files: &[(PathBuf, u64)]) -> Result<()> {
    let mut total = 0;
    for (path, size) in files {
        ensure!(*size <= LARGEST_INPUT, too_large(path));
        total += size;
        ensure!(
            total <= LARGEST_TOTAL,
            "the inputs in {} are over the limit of {} GiB; name a part of them",
            whole.display(),
            LARGEST_TOTAL >> 30
        );
    }
    Ok(())
}

fn read_zip(path: &Path) -> Result<Vec<Input>> {
    let archive = ZipArchive::from_slice(read_up_to(path, LARGEST_INPUT)?.with_context(|| too_large(path))?)?;
    let (mut files, mut places, mut members) = (Vec::new(), Vec::new(), archive.entries());
    while let Some(member) = members.next_entry()? {
        let name = String::from_utf8_lossy(member.file_path().as_ref()).into_owned();
        // As in a folder; the other is where macOS puts each file's attributes.
        let is_hidden =
            |folder: &str| (folder.starts_with('.') && !folder.ends_with('.')) || folder == "__MACOSX";
        if !member.is_dir() && !name.rsplit('/').skip(1).any(is_hidden) {
            files.push((path.join(name.trim_start_matches('/')), member.uncompressed_size_hint()));
            places.push((member.wayfinder(), member.compression_method()));
        }
    }
    check_sizes(path, &files)?;
    let mut inputs = Vec::new();
    for ((place, method), (path, size)) in places.into_iter().zip(files) {
        let (member, mut bytes) = (archive.get_entry(place)?, Vec::new());
        let damaged = || format!("{} is damaged or encrypted", path.display());
        let unpacked = match method {
            CompressionMethod::STORE => member.data().to_vec(),
            CompressionMethod::DEFLATE => {
                decompress_to_vec_with_limit(member.data(), size as usize + 1).ok().with_context(damaged)?
            }
            _ => bail!("{} is not packed with deflate; unzip the archive first", path.display()),
        };
        member.verifying_reader(&unpacked[..]).read_to_end(&mut bytes).with_context(damaged)?;
        inputs.push(Input { path, bytes });
    }
    inputs.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(inputs)
}

/// The folder itself if one `afl-fuzz` wrote it, or else those in it that several did.
fn afl_instances(folder: &Path) -> Vec<PathBuf> {
    let is_instance = |folder: &PathBuf| {
        folder.join("queue").is_dir()
            && ["fuzzer_stats", "plot_data"].iter().any(|file| folder.join(file).is_file())
    };
    match is_instance(&folder.to_owned()) {
        true => vec![folder.to_owned()],
        false => list(folder).into_iter().filter(is_instance).collect(),
    }
}

/// A resumed `afl-fuzz` moves `crashes` and `hangs` to names that end in a date.
fn afl_inputs(instances: &[PathBuf]) -> Result<Vec<(PathBuf, u64)>> {
    let mut files = Vec::new();
    for instance in instances {
        let holds_inputs = |path: &Path| {
            let inside = path.strip_prefix(instance).unwrap_or(path).to_string_lossy();
            inside.split_once('/').is_some_and(|(folder, name)| {
                ["queue", "crashes", "hangs"].iter().any(|start| folder.starts_with(start))
                    && name != "README.txt"
            })
        };
        files.extend(list_inputs(instance)?.into_iter().filter(|(path, _)| holds_inputs(path)));
    }
    Ok(files)
}

/// A folder's entries in order; none if it cannot be read.
pub(crate) fn list(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
