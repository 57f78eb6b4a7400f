//! As clang, and the result can be fuzzed. Called through its link `asiago-c++`, as clang++.
#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    asiago_variant::tools::link_cxx_compiler();
    asiago_compiler::main()
}
