use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

fn main() -> std::io::Result<()> {
    link_cxx_name();
    hash_passes()
}

/// Cargo cannot build an executable with a `+` in its name, so `asiago-c++` is a link to `asiago-cc`.
fn link_cxx_name() {
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    // It is PROFILE/build/PACKAGE/out. Should that change, `asiago-cc` makes the link when it first runs.
    if let Some(build) = out.ancestors().nth(2).filter(|folder| folder.ends_with("build")) {
        let _ = std::os::unix::fs::symlink("asiago-cc", build.with_file_name("asiago-c++"));
    }
}

/// Cached objects are keyed by the code that makes them, so that they outlast changes to the rest of asiago.
fn hash_passes() -> std::io::Result<()> {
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
