use std::process::Command;

use super::*;
use crate::frames::{bare_name, of_program};

/// What identifies a bug.
fn places(symbols: &[Symbol]) -> Vec<(String, String, u32)> {
    of_program(symbols)
        .into_iter()
        .map(|frame| (bare_name(&frame.function), frame.file, frame.line))
        .collect()
}

#[test]
fn the_frames_at_every_call_are_those_of_llvm() {
    let folder = tempfile::tempdir().unwrap();
    let shell = |script: &str| {
        let output = Command::new("sh")
            .args(["-ec", script])
            .env("SOURCE", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frames.cc"))
            .env("SYMBOLIZER", locate().unwrap())
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let split = "-g; objcopy --only-keep-debug a.so a.debug; objcopy -S --add-gnu-debuglink=a.debug a.so";
    for flags in
        ["-gline-tables-only -fdebug-info-for-profiling -gz=zlib", "-g -gz=zstd", "-gdwarf-4 -O0", split]
    {
        let answers = shell(&format!(
            r#"clang++-22 -std=c++20 -O2 -fsanitize=address -fuse-ld=lld -shared -fPIC "$SOURCE" -o a.so {flags}
            objdump -d a.so | awk '/\tcall/ {{ print "0x" $1 }}' | tr -d : | "$SYMBOLIZER" -e a.so --output-style=JSON"#
        ));
        let (mut symbolizer, mut deepest) = (Symbolizer::default(), 0);
        for answer in answers.lines() {
            let answer: serde_json::Value = serde_json::from_str(answer).unwrap();
            let offset = u64::from_str_radix(&answer["Address"].as_str().unwrap()[2..], 16).unwrap();
            let llvm = answer["Symbol"].as_array().unwrap().iter().map(|symbol| Symbol {
                // LLVM leaves the names of some lambdas mangled.
                function_name: demangle(symbol["FunctionName"].as_str().unwrap()),
                file_name: symbol["FileName"].as_str().unwrap().into(),
                line: symbol["Line"].as_u64().unwrap() as u32,
                column: 0,
            });
            let ours = places(&symbolizer.symbols(&folder.path().join("a.so"), offset));
            assert_eq!(ours, places(&Vec::from_iter(llvm)), "{flags} at {offset:#x}");
            deepest = deepest.max(ours.len());
        }
        assert!(deepest >= 2, "no inlined frame with {flags}");
    }
}
