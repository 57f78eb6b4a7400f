//! Finds the other programs that asiago runs.

use std::env;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

/// The major versions of LLVM that work. Where several are installed, the earliest here is taken.
pub const LLVM_VERSIONS: [u32; 3] = [22, 23, 21];

/// An installed LLVM. Its bitcode, its passes and its sanitizer ABI are all relied on.
pub struct Llvm {
    /// It holds `bin` and `lib`.
    pub folder: PathBuf,
    pub version: u32,
}

impl Llvm {
    fn at(folder: PathBuf, version: u32) -> Option<Self> {
        Some(Self { folder, version }).filter(|llvm| llvm.resources().is_dir())
    }

    /// The folder with clang's own headers and runtimes.
    pub fn resources(&self) -> PathBuf {
        self.folder.join(format!("lib/clang/{}", self.version))
    }
}

pub fn clang() -> Result<PathBuf> {
    llvm_tool("clang", "clang")
}

pub fn clang_cxx() -> Result<PathBuf> {
    llvm_tool("clang++", "clang")
}

pub fn linker() -> Result<PathBuf> {
    llvm_tool("ld.lld", "lld")
}

pub fn symbolizer() -> Result<PathBuf> {
    llvm_tool("llvm-symbolizer", "llvm")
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

/// The one in `$ASIAGO_LLVM`, or else the best that is installed.
pub fn llvm() -> Result<Llvm> {
    let everything =
        install_advice(&format!("clang-{0} lld-{0} llvm-{0} libclang-rt-{0}-dev", LLVM_VERSIONS[0]));
    let (oldest, newest) = (LLVM_VERSIONS.iter().min(), LLVM_VERSIONS.iter().max());
    let needed = format!("LLVM {} to {}", oldest.unwrap_or(&0), newest.unwrap_or(&0));
    if let Some(folder) = variable("ASIAGO_LLVM") {
        let found = LLVM_VERSIONS.into_iter().find_map(|version| Llvm::at(folder.clone(), version));
        return found.with_context(|| {
            format!(
                "ASIAGO_LLVM is {}, which does not hold {needed}; unset it, or {everything}",
                folder.display()
            )
        });
    }
    match (LLVM_VERSIONS.into_iter().find_map(installed), on_path("clang").next()) {
        (Some(llvm), _) => Ok(llvm),
        (None, Some(other)) => {
            bail!("asiago needs {needed}, and {} is another version; {everything}", other.display())
        }
        (None, None) => bail!("asiago needs {needed}, which is not installed; {everything}"),
    }
}

fn installed(version: u32) -> Option<Llvm> {
    let folder_of = |clang: PathBuf| {
        // ccache puts links to itself on the `PATH` under clang's names.
        let real = fs::canonicalize(clang).ok().filter(|real| !real.ends_with("ccache"))?;
        Some(real.parent()?.parent()?.to_owned())
    };
    on_path(&format!("clang-{version}"))
        .chain([PathBuf::from(format!("/usr/lib/llvm-{version}/bin/clang"))])
        .chain(on_path("clang"))
        .filter_map(folder_of)
        .find_map(|folder| Llvm::at(folder, version))
}

fn llvm_tool(name: &str, package: &str) -> Result<PathBuf> {
    let Llvm { folder, version } = llvm()?;
    let own = folder.join("bin").join(name);
    if own.is_file() {
        return Ok(own);
    }
    if let (None, Some(path)) = (variable("ASIAGO_LLVM"), on_path(&format!("{name}-{version}")).next()) {
        return Ok(path);
    }
    bail!("{} is missing; {}", own.display(), install_advice(&format!("{package}-{version}")))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn on_path(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| path.is_file())
}
