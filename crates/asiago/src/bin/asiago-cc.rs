//! As clang, and the result can be fuzzed. Called through its link `asiago-c++`, as clang++.
#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    asiago_alias::ensure();
    asiago_compiler::main()
}
