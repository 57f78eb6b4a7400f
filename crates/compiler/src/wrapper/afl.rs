//! The macros that a harness for AFL++ expects of its compiler.
//!
//! Each calls the runtime through a weak symbol. In the program that clang makes there is no runtime, so a
//! loop runs once, on standard input.

use std::ffi::OsString;

use super::arguments::{Invocation, Language, is_among};

const MACROS: [&str; 13] = [
    "__AFL_COMPILER=1",
    "__AFL_HAVE_MANUAL_CONTROL=1",
    "__AFL_INIT()=do { \
        extern void __asiago_init(void) __asm__(\"__asiago_afl_init\") __attribute__((weak)); \
        if (__asiago_init) __asiago_init(); \
    } while (0)",
    "__AFL_LOOP(count)=__extension__({ \
        extern int __asiago_loop(void) __asm__(\"__asiago_afl_loop\") __attribute__((weak)); \
        static int __asiago_passes; \
        (void)(count); \
        __asiago_loop ? __asiago_loop() : !__asiago_passes++; \
    })",
    // One byte more than the longest input, since harnesses like to terminate it.
    "__AFL_FUZZ_INIT()=static unsigned char __asiago_buffer[1048577] __attribute__((unused));",
    "__AFL_FUZZ_TESTCASE_BUF=(&__asiago_buffer[0])",
    "__AFL_FUZZ_TESTCASE_LEN=__extension__({ \
        extern long __asiago_input(void *, unsigned long) __asm__(\"__asiago_afl_input\") __attribute__((weak)); \
        extern long __asiago_read(int, void *, unsigned long) __asm__(\"read\"); \
        long __asiago_length = __asiago_input \
            ? __asiago_input(__asiago_buffer, 1048576) : __asiago_read(0, __asiago_buffer, 1048576); \
        (unsigned)(__asiago_length < 0 ? 0 : __asiago_length); \
    })",
    // Coverage cannot be switched off.
    "__AFL_COVERAGE()=",
    "__AFL_COVERAGE_START_OFF()=",
    "__AFL_COVERAGE_ON()=((void)0)",
    "__AFL_COVERAGE_OFF()=((void)0)",
    "__AFL_COVERAGE_DISCARD()=((void)0)",
    "__AFL_COVERAGE_SKIP()=((void)0)",
];

/// With these, clang would print the macros.
const REVEALING: &str = "-### -cc1 -dD -dM -dN";

/// What goes before the user's arguments, so that a `-U` among those wins.
pub fn definitions(invocation: &Invocation) -> Vec<OsString> {
    // A harness that serves both fuzzers has a `main` under AFL++, which would clash with libFuzzer's.
    let is_for_libfuzzer = |flag: &str| {
        flag.strip_prefix("-fsanitize=")
            .is_some_and(|list| list.split(',').any(|name| name.starts_with("fuzzer")))
    };
    if !invocation.sources().any(|source| source.language == Language::C)
        || invocation.flags().any(|flag| is_among(&flag.text(), REVEALING) || is_for_libfuzzer(&flag.text()))
    {
        return Vec::new();
    }
    let mut words = vec!["--start-no-unused-arguments".into()];
    words.extend(MACROS.map(|definition| OsString::from(format!("-D{definition}"))));
    words.push("--end-no-unused-arguments".into());
    words
}
