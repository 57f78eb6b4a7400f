use asiago_engine::Dictionary;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[track_caller]
fn check(text: &str, tokens: &[&[u8]], bad_lines: &[usize]) {
    let dictionary = Dictionary::parse(text.as_bytes());
    assert_eq!(dictionary.tokens, tokens);
    assert_eq!(dictionary.warnings.iter().map(|warning| warning.line).collect::<Vec<_>>(), bad_lines);
}

#[test]
fn names_levels_and_comments() {
    check(
        "# \"no\"\n\n\"a\"\nname=\"b\"\n  name@2 = \"c\"  \n\"d\" # why\n\"#\"\n\"\"",
        &[b"a", b"b", b"c", b"d", b"#"],
        &[],
    );
}

#[test]
fn files_from_windows() {
    check("\u{feff}# first\r\n\"a\"\r\n\"b\"\r\n", &[b"a", b"b"], &[]);
}

#[test]
fn colour_codes_count_only_inside_the_quotes() {
    check("\x1b[32m# no\x1b[0m\n\x1b[1;32m a=\"\x1b[0m\" \x1b[m\x1b[K\n\x1b[0m", &[b"\x1b[0m"], &[]);
}

#[test]
fn escapes() {
    check(r#""\\\"\x00\xfF\n\r\t\0\101\1018""#, &[b"\\\"\0\xff\n\r\t\0AA8"], &[]);
    check(r#"a="x="y"""#, &[b"x=\"y\""], &[]);
    check(r#""\\""#, &[b"\\"], &[]);
}

#[test]
fn a_bad_line_costs_only_itself() {
    let lines = ["bare", "\"open", r#""\x4""#, "\"good\"", r#""\q""#, r#""\400""#, "\"a\" b", r#""\""#];
    check(&lines.join("\n"), &[b"good"], &[1, 2, 3, 5, 6, 7, 8]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_tokens_survive_escaping(tokens in vec(vec(any::<u8>(), 1..20), 0..8)) {
        let text: String = tokens.iter().map(|token| format!("name=\"{}\"\n", token.escape_ascii())).collect();
        prop_assert_eq!(Dictionary::parse(text.as_bytes()), Dictionary { tokens, warnings: Vec::new() });
    }

    #[test]
    fn a_line_gives_at_most_one_result(text in vec(prop::sample::select(b"\"\"\\\\x07a#= \n\xff".as_slice()), 0..40)) {
        let dictionary = Dictionary::parse(&text);
        prop_assert!(dictionary.tokens.len() + dictionary.warnings.len() <= text.split(|&byte| byte == b'\n').count());
    }
}
