use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// All that shapes a unit's object or description. A published package lacks the other crates' folders,
/// and there the version stands for them.
const SOURCES: [&str; 7] = [
    "src/llvm",
    "src/passes",
    "src/elf.rs",
    "src/derive/jobs.rs",
    "../abi/src",
    "../program/src",
    "../variant/src/digest.rs",
];

/// Cached objects are keyed by the code that makes them, so that they outlast changes to the rest of asiago.
fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    for source in SOURCES.map(Path::new).into_iter().filter(|source| source.exists()) {
        println!("cargo::rerun-if-changed={}", source.display());
        hash(source, &mut hasher)?;
    }
    println!("cargo::rustc-env=ASIAGO_PASSES={:016x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|contents| contents.hash(hasher));
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash(entry, hasher))
}
