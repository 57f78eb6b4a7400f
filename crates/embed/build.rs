//! Compiles each flavor of the runtime to one optimized object file, whatever the outer profile is.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    let runtime =
        PathBuf::from(env::var_os("DEP_ASIAGO_RUNTIME_ROOT").expect("asiago-runtime names its folder"));
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let sources = ["src", "Cargo.toml", "flavors.txt", "../abi/src", "../mutate/src"]
        .map(|source| runtime.join(source));
    for source in sources.into_iter().chain(["runtime.ld".into()]) {
        if source.exists() {
            println!("cargo::rerun-if-changed={}", source.display());
        }
    }
    let flavors =
        std::fs::read_to_string(runtime.join("flavors.txt")).expect("the runtime lists its flavors");
    for mut words in flavors.lines().map(str::split_whitespace) {
        let flavor = words.next().expect("no line is empty");
        let compiled = out.join(format!("{flavor}-compiled.o"));
        run(compile(&runtime, &out.join("target"), flavor, &compiled)
            .args(words.map(|name| format!("--cfg={name}"))));
        run(Command::new("ld")
            .args(["-r", "-T", "runtime.ld", "-o"])
            .arg(out.join(format!("{flavor}.o")))
            .arg(compiled));
    }
}

fn compile(runtime: &Path, target: &Path, flavor: &str, object: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"));
    for inherited in ["RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET", "CLIPPY_ARGS"] {
        cargo.env_remove(inherited);
    }
    cargo
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_BUILD_BUILD_DIR", target)
        .env("CARGO_ENCODED_RUSTFLAGS", "-Cforce-frame-pointers=yes\x1f-Crelocation-model=pie")
        .env("CARGO_PROFILE_RELEASE_PANIC", "abort")
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .args(["rustc", "--release", "--lib", "--crate-type=staticlib", "--manifest-path"])
        .arg(runtime.join("Cargo.toml"))
        .args([
            "--",
            &format!("--cfg=flavor=\"{flavor}\""),
            &format!("--emit=link,obj={}", object.display()),
        ]);
    cargo
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}
