//! The part of `ASAN_OPTIONS` and its kin that bears on what our runtime reports.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub alloc_dealloc_mismatch: bool,
    pub new_delete_type_mismatch: bool,
    pub allocator_may_return_null: bool,
    pub allow_user_poisoning: bool,
    pub check_printf: bool,
    pub detect_container_overflow: bool,
    pub detect_leaks: bool,
    /// 0 for never, 1 if the sizes differ, 2 for always.
    pub detect_odr_violation: usize,
    pub detect_stack_use_after_return: bool,
    pub malloc_fill_byte: u8,
    pub max_malloc_fill_size: usize,
    /// 0 for no limit.
    pub max_allocation_size_mb: usize,
    pub quarantine_size_mb: usize,
    pub strict_memcmp: bool,
    pub strict_string_checks: bool,
}

impl Options {
    /// Stock ASan's defaults on Linux.
    pub const DEFAULT: Self = Self {
        alloc_dealloc_mismatch: true,
        new_delete_type_mismatch: true,
        allocator_may_return_null: false,
        allow_user_poisoning: true,
        check_printf: true,
        detect_container_overflow: true,
        detect_leaks: true,
        detect_odr_violation: 2,
        detect_stack_use_after_return: true,
        malloc_fill_byte: 0xbe,
        max_malloc_fill_size: 4096,
        max_allocation_size_mb: 0,
        quarantine_size_mb: 256,
        strict_memcmp: true,
        strict_string_checks: false,
    };

    /// Applies `name=value` pairs. Unknown names and bad values are left to the stock sanitizer to judge.
    pub fn apply(&mut self, mut text: &[u8]) {
        let separates = |byte: &u8| b": ,\t\r\n".contains(byte);
        while let Some(equals) = text.iter().position(|&byte| byte == b'=') {
            let name = text[..equals].rsplit(separates).next().unwrap_or_default();
            text = &text[equals + 1..];
            let end = match text {
                [quote @ (b'"' | b'\''), rest @ ..] => {
                    text = rest;
                    text.iter().position(|byte| byte == quote)
                }
                _ => text.iter().position(separates),
            };
            let (value, rest) = text.split_at(end.unwrap_or(text.len()));
            self.set(name, value);
            text = rest;
        }
    }

    fn set(&mut self, name: &[u8], value: &[u8]) -> Option<()> {
        let flag = match value {
            b"1" | b"yes" | b"true" => Some(true),
            b"0" | b"no" | b"false" => Some(false),
            _ => None,
        };
        let number = core::str::from_utf8(value).ok().and_then(|digits| digits.parse::<usize>().ok());
        match name {
            b"alloc_dealloc_mismatch" => self.alloc_dealloc_mismatch = flag?,
            b"new_delete_type_mismatch" => self.new_delete_type_mismatch = flag?,
            b"allocator_may_return_null" => self.allocator_may_return_null = flag?,
            b"allow_user_poisoning" => self.allow_user_poisoning = flag?,
            b"check_printf" => self.check_printf = flag?,
            b"detect_container_overflow" => self.detect_container_overflow = flag?,
            b"detect_leaks" => self.detect_leaks = flag?,
            b"detect_odr_violation" => self.detect_odr_violation = number?,
            b"detect_stack_use_after_return" => self.detect_stack_use_after_return = flag?,
            b"malloc_fill_byte" => self.malloc_fill_byte = number? as u8,
            b"max_malloc_fill_size" => self.max_malloc_fill_size = number?,
            b"max_allocation_size_mb" => self.max_allocation_size_mb = number?,
            b"quarantine_size_mb" => self.quarantine_size_mb = number?,
            b"strict_memcmp" => self.strict_memcmp = flag?,
            b"strict_string_checks" => self.strict_string_checks = flag?,
            _ => {}
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Options {
        let mut options = Options::DEFAULT;
        options.apply(text.as_bytes());
        options
    }

    #[test]
    fn later_values_win_whatever_separates_them() {
        let options = parse("detect_leaks=0:quarantine_size_mb=1, quarantine_size_mb=7\ndetect_leaks=maybe");
        assert_eq!(options, Options { detect_leaks: false, quarantine_size_mb: 7, ..Options::DEFAULT });
    }

    #[test]
    fn a_quoted_value_hides_what_is_in_it() {
        let options = parse("log_path='a:detect_leaks=0':allocator_may_return_null=\"true\"");
        assert_eq!(options, Options { allocator_may_return_null: true, ..Options::DEFAULT });
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn unknown_options_change_nothing(noise in "[a-c=:, 0-9]{0,40}") {
            let options = parse(&format!("{noise}:detect_leaks=no"));
            prop_assert_eq!(options, Options { detect_leaks: false, ..Options::DEFAULT });
        }
    }
}
