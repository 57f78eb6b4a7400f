//! Cargo cannot name an executable with a `+`, so `asiago-c++` is a link. This makes it in Cargo's build folder.

use std::path::Path;

fn main() {
    // It is PROFILE/build/PACKAGE/out.
    let out = std::env::var_os("OUT_DIR").unwrap_or_default();
    if let Some(build) = Path::new(&out).ancestors().nth(2).filter(|folder| folder.ends_with("build")) {
        let _ = std::os::unix::fs::symlink("asiago-cc", build.with_file_name("asiago-c++"));
    }
    println!("cargo::rerun-if-changed=build.rs");
}
