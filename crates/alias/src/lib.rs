//! Cargo cannot build or install an executable with a `+` in its name, so `asiago-c++` is a symbolic link
//! to `asiago-cc`. This crate's build script makes it for `cargo build` and for `cargo install`.
#![forbid(unsafe_code)]

/// Makes the link beside the running executable, for an installation that the build script did not see.
pub fn ensure() {
    if let Some(own) = std::env::current_exe().ok().filter(|own| own.with_file_name("asiago-cc").is_file()) {
        // It fails if the link is there, or if the folder is not ours to change.
        let _ = std::os::unix::fs::symlink("asiago-cc", own.with_file_name("asiago-c++"));
    }
}
