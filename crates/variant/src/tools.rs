//! Finds the other programs that asiago runs.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// The major version of LLVM. Its bitcode, its passes and its sanitizer ABI are all relied on.
pub const LLVM_VERSION: u32 = 22;

pub fn clang() -> Result<PathBuf> {
    llvm_tool("clang", "clang")
}

pub fn clang_cxx() -> Result<PathBuf> {
    llvm_tool("clang++", "clang")
}

pub fn linker() -> Result<PathBuf> {
    llvm_tool("ld.lld", "lld")
}

/// Makes the link `asiago-c++` beside the running executable, since `cargo install` cannot.
pub fn link_cxx_compiler() {
    if let Some(own) = env::current_exe().ok().filter(|own| own.with_file_name("asiago-cc").is_file()) {
        // It fails if the link is there, or if the folder is not ours to change.
        let _ = std::os::unix::fs::symlink("asiago-cc", own.with_file_name("asiago-c++"));
    }
}

/// `asiago-cc`: `$ASIAGO_CC`, or the one beside the running executable, or the one on the `PATH`.
pub fn compiler() -> Result<PathBuf> {
    if let Some(path) = variable("ASIAGO_CC") {
        ensure!(path.is_file(), "ASIAGO_CC is {}, which is not a file; unset it", path.display());
        return Ok(path);
    }
    let own = env::current_exe().unwrap_or_default();
    // Cargo puts test executables one folder below the others.
    let nearby = own.ancestors().skip(1).take(2).map(|folder| folder.join("asiago-cc"));
    nearby.chain(on_path("asiago-cc")).find(|path| path.is_file()).context(
        "asiago-cc is neither beside asiago nor on the PATH; \
         `cargo install --path crates/asiago` installs them together",
    )
}

/// The advice for a missing part of LLVM, given its Debian package without the version.
pub fn install_advice(package: &str) -> String {
    format!("install it with `sudo apt install {package}` (older releases need the apt.llvm.org repository)")
}

/// The folder that holds LLVM's `bin` and `lib`.
pub fn llvm_folder() -> Result<PathBuf> {
    let has_our_clang = |folder: &Path| folder.join(format!("lib/clang/{LLVM_VERSION}")).is_dir();
    let everything = install_advice(&format!("clang-{0} lld-{0} llvm-{0} libclang-rt-{0}-dev", LLVM_VERSION));
    if let Some(folder) = variable("ASIAGO_LLVM") {
        ensure!(
            has_our_clang(&folder),
            "ASIAGO_LLVM is {}, which does not hold LLVM {LLVM_VERSION}; unset it, or {everything}",
            folder.display()
        );
        return Ok(folder);
    }
    let folder_of = |clang: PathBuf| {
        // ccache puts links to itself on the `PATH` under clang's names.
        let real = fs::canonicalize(clang).ok().filter(|real| !real.ends_with("ccache"))?;
        Some(real.parent()?.parent()?.to_owned())
    };
    let versioned = format!("clang-{LLVM_VERSION}");
    let found = on_path(&versioned)
        .chain([PathBuf::from(format!("/usr/lib/llvm-{LLVM_VERSION}/bin/clang"))])
        .chain(on_path("clang"))
        .filter_map(folder_of)
        .find(|folder| has_our_clang(folder));
    match (found, on_path("clang").next()) {
        (Some(folder), _) => Ok(folder),
        (None, Some(other)) => {
            bail!(
                "asiago needs LLVM {LLVM_VERSION}, and {} is another version; {everything}",
                other.display()
            )
        }
        (None, None) => bail!("asiago needs LLVM {LLVM_VERSION}, which is not installed; {everything}"),
    }
}

fn llvm_tool(name: &str, package: &str) -> Result<PathBuf> {
    let installed = llvm_folder().map(|folder| folder.join("bin").join(name));
    if installed.as_ref().is_ok_and(|path| path.is_file()) {
        return installed;
    }
    if let (None, Some(path)) = (variable("ASIAGO_LLVM"), on_path(&format!("{name}-{LLVM_VERSION}")).next()) {
        return Ok(path);
    }
    bail!("{} is missing; {}", installed?.display(), install_advice(&format!("{package}-{LLVM_VERSION}")))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| path.is_file())
}
