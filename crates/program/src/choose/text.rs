//! Text as it comes out of terminals, editors and logs.

/// The lines of a text, without a byte-order mark, colour codes and carriage returns.
pub fn lines(text: &[u8]) -> Vec<String> {
    let plain = |line: &str| console::strip_ansi_codes(line).replace(['\r', '\u{1b}'], "");
    String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines().map(plain).collect()
}

/// Splits `FILE:LINE` or `FILE:LINE:COLUMN`.
pub fn file_and_line(word: &str) -> Option<(&str, u32)> {
    fn number_at_end(text: &str) -> Option<(&str, u32)> {
        let (start, digits) = text.rsplit_once(':')?;
        let is_number = digits.bytes().all(|byte| byte.is_ascii_digit());
        Some((start, digits.parse().ok().filter(|_| is_number && !start.is_empty())?))
    }
    let (start, last) = number_at_end(word)?;
    Some(number_at_end(start).unwrap_or((start, last)))
}
