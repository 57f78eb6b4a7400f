//! Tells a tool that may write a program's sources from code that has nothing to do with the program.

use super::comments;

/// What hardly any code but a generator has in its strings.
const PIECES_OF_SOURCE: [&str; 6] = ["};", "[] =", "#define", "#include", "static const", "extern "];

/// Whether the text of a C or C++ source looks like that of a tool which prints declarations, or the rows of a table.
pub fn may_generate_sources(text: &str) -> bool {
    let code = comments::strip(text.lines(), false).0.join("\n");
    let plain = code.replace("\\\\", "").replace("\\\"", "").replace("'\"'", "");
    // A tool that writes a harness has its name only in a string.
    if plain.split('"').step_by(2).any(|outside| has_word(outside, "LLVMFuzzerTestOneInput")) {
        return false;
    }
    let strings = || plain.split('"').skip(1).step_by(2);
    let ends_like_code = |string: &str| string.trim_end_matches("\\n").trim_end().ends_with([',', ';', '{']);
    strings().any(|string| PIECES_OF_SOURCE.iter().any(|piece| string.contains(piece)))
        || (has_word(&code, "main") && (strings().any(ends_like_code) || plain.contains("','")))
}

fn has_word(text: &str, wanted: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == wanted)
}

#[cfg(test)]
mod tests {
    use super::may_generate_sources;

    #[test]
    fn generators_are_told_from_tests_libraries_and_harnesses() {
        for generator in [
            r#"void header(FILE *out) { fputs("static const int sizes[] = {\n", out); }"#,
            r#"int main(void) { for (int i = 0; i < 4; i++) printf("%d,\n", i); }"#,
            r#"int main() { for (int i : rows) std::cout << i << ", "; }"#,
            r#"int main() { puts("int LLVMFuzzerTestOneInput(const char *data, size_t size) {"); }"#,
            r#"int main() { putchar('"'); puts("\"a\\"); puts("int room = 4;"); }"#,
            r#"int main() { for (int i : rows) std::cout << i << ','; }"#,
        ] {
            assert!(may_generate_sources(generator), "{generator}");
        }
        for other in [
            "#include \"a.h\"\nint main(void) { int rows[] = {1, 2}; puts(\"all good\\n\"); }",
            r#"void show(int row) { printf("%d, ", row); }"#,
            r##"int main(void) { return 0; } // "#define""##,
            r#"int LLVMFuzzerTestOneInput(const char *data, size_t size) { return parse("};"); }"#,
        ] {
            assert!(!may_generate_sources(other), "{other}");
        }
    }
}
