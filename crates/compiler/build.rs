use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Cached objects are keyed by the code that makes them, so that they outlast changes to the rest of asiago.
fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in ["src/llvm", "src/passes"] {
        println!("cargo::rerun-if-changed={folder}");
        let mut files =
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
        files.sort();
        for file in files {
            fs::read(file)?.hash(&mut hasher);
        }
    }
    println!("cargo::rustc-env=ASIAGO_PASSES={:016x}", hasher.finish());
    Ok(())
}
