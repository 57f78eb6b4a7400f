use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    // It is PROFILE/build/PACKAGE/out.
    if let Some(profile) =
        out.ancestors().nth(2).filter(|folder| folder.ends_with("build")).and_then(Path::parent)
    {
        link_in(profile);
    }
    let root = install_root();
    if let Some(bin) = root.as_ref().map(|root| root.join("bin")) {
        let _ = fs::create_dir_all(&bin);
        link_in(&bin);
    }
    // A file that does not exist has the script run every time: the next installation may go elsewhere.
    println!("cargo::rerun-if-changed={}", if root.is_some() { "always" } else { "build.rs" });
}

fn link_in(folder: &Path) {
    let _ = std::os::unix::fs::symlink("asiago-cc", folder.join("asiago-c++"));
}

/// Where the `cargo install` that runs this script will put the executables. Only its command line tells.
fn install_root() -> Option<PathBuf> {
    let cargo = PathBuf::from(format!("/proc/{}", parent_id()));
    let line = fs::read(cargo.join("cmdline")).ok()?;
    let words: Vec<_> = line.split(|&byte| byte == 0).skip_while(|&word| word != b"install").collect();
    words.first()?;
    let given = words.windows(2).find_map(|pair| match pair[0] {
        b"--root" => Some(pair[1]),
        word => word.strip_prefix(b"--root="),
    });
    let root = (given.map(|root| OsStr::from_bytes(root).to_owned()))
        .or_else(|| env::var_os("CARGO_INSTALL_ROOT"))
        .or_else(|| env::var_os("CARGO_HOME"))
        .or_else(|| Some(env::home_dir()?.join(".cargo").into()))?;
    let root = fs::read_link(cargo.join("cwd")).ok()?.join(root);
    // Cargo's configuration may name another folder, and then this one is not ours to write to.
    (given.is_some() || root.join(".crates.toml").exists()).then_some(root)
}
