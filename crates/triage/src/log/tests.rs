use std::fs;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each recorded log with its errors, as `sanitizer kind: message`.
const LOGS: &[(&str, &[&str])] = &[
    ("address-heap", &["address heap-buffer-overflow: WRITE of size 1, 0 bytes after 8-byte region"]),
    ("address-stack", &["address stack-buffer-overflow: WRITE of size 1"]),
    ("address-global", &["address global-buffer-overflow: WRITE of size 1"]),
    ("address-freed", &["address heap-use-after-free: READ of size 1, 0 bytes inside of 8-byte region"]),
    ("address-twice", &["address double-free: "]),
    ("address-wild", &["address SEGV: READ through a null pointer"]),
    ("address-assert", &["address abort: "]),
    ("address-recurse", &["address stack-overflow: "]),
    ("address-huge", &["address out-of-memory: an allocation of 3221225472 bytes"]),
    (
        "address-leak-drip",
        &[
            "leak memory-leak: Direct leak of 40 byte(s) in 1 object(s)",
            "leak memory-leak: Direct leak of 24 byte(s) in 1 object(s)",
        ],
    ),
    (
        "address-add-shift-mismatch-overlap-strcpy",
        &[
            "undefined signed-integer-overflow: signed integer overflow: 2147483646 + 3 cannot be \
             represented in type 'int'",
            "undefined invalid-shift-exponent: shift exponent 40 is too large for 32-bit type 'int'",
            "address alloc-dealloc-mismatch: operator new [] vs free",
            "address memcpy-param-overlap: ",
            "address heap-buffer-overflow: WRITE of size 7, 0 bytes after 2-byte region",
        ],
    ),
    ("memory-unset", &["memory use-of-uninitialized-value: "]),
    ("memory-wild", &["address SEGV: READ through a null pointer"]),
    ("undefined-wild", &["address SEGV: READ through a null pointer"]),
];

fn recorded(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/logs/{name}.log"))).unwrap()
}

#[test]
fn real_logs_give_their_errors() {
    for (name, expected) in LOGS {
        let errors = parse(&recorded(name));
        let lines: Vec<_> =
            errors.iter().map(|e| format!("{} {}: {}", e.sanitizer, e.kind, e.message)).collect();
        assert_eq!(lines, *expected, "{name}");
        for error in errors {
            assert!(
                error.stack.iter().any(|address| address.module.as_deref() == Some("/src/bugs")),
                "{name}"
            );
        }
    }
}

#[test]
fn ubsan_names_its_source_line() {
    let errors = parse(&recorded("address-add-shift-mismatch-overlap-strcpy"));
    assert!(matches!(&errors[0].source, Some((file, 1..)) if file == "bugs.cc"));
    assert_eq!(source("c:/a.c:7"), Some(("c:/a.c".into(), 7)));
    assert_eq!(source("<unknown>"), None);
}

#[test]
fn our_runtimes_report_ends_with_its_frames() {
    let errors =
        parse("no newline==asiago== ERROR: address: SEGV\n    #0 0x11\n    #1 0x21\nnoise\n#2 0x31\n");
    assert_eq!((errors.len(), errors[0].kind.word()), (1, "SEGV"));
    assert_eq!(errors[0].stack, [0x11, 0x21].map(Address::before_return));
}

#[test]
fn a_module_may_have_any_name() {
    let address = frame("    #3 0x7f00 (/a b/c+0x1 (d)/lib.so+0x2a) (BuildId: 12)").unwrap();
    assert_eq!(address, Address { module: Some("/a b/c+0x1 (d)/lib.so".into()), offset: 0x2a });
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_log_with_a_hole_still_parses(log in 0..LOGS.len(), start in 0..3000_usize, length in 0..3000_usize) {
        let (name, whole) = LOGS[log];
        let text = recorded(name);
        let start = start % text.len();
        let errors = parse(&format!("{}{}", &text[..start], &text[(start + length).min(text.len())..]));
        prop_assert!(errors.len() <= whole.len());
        prop_assert!(errors.iter().all(|error| !error.kind.word().is_empty()));
    }
}
