//! Dictionaries in the format of AFL and libFuzzer: one `[name[@level]=]"value"` a line.

use std::fmt;

/// The usable tokens of a dictionary file, and what was wrong with the other lines.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dictionary {
    pub tokens: Vec<Vec<u8>>,
    pub warnings: Vec<Warning>,
}

/// A line that was skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warning {
    /// Counted from 1.
    pub line: usize,
    pub problem: &'static str,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} is skipped: {}", self.line, self.problem)
    }
}

impl Dictionary {
    /// Tokens of every level are taken. An empty one is dropped in silence.
    pub fn parse(text: &[u8]) -> Self {
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        let mut dictionary = Self::default();
        for (index, line) in text.split(|&byte| byte == b'\n').map(trim).enumerate() {
            if line.is_empty() || line.starts_with(b"#") {
                continue;
            }
            match parse_line(&line) {
                Ok(token) if token.is_empty() => {}
                Ok(token) => dictionary.tokens.push(token),
                Err(problem) => dictionary.warnings.push(Warning { line: index + 1, problem }),
            }
        }
        dictionary
    }
}

/// Without the white space and the colour codes at its ends. Those inside the quotes belong to the token.
fn trim(line: &[u8]) -> Vec<u8> {
    let plain = |end| console::strip_ansi_codes(&String::from_utf8_lossy(end)).as_bytes().to_vec();
    let open = line.iter().position(|&byte| byte == b'"').unwrap_or(0);
    let close = line.iter().rposition(|&byte| byte == b'"').unwrap_or(0);
    [&plain(&line[..open]), &line[open..close], &plain(&line[close..])].concat().trim_ascii().to_vec()
}

fn parse_line(line: &[u8]) -> Result<Vec<u8>, &'static str> {
    let is_quote = |&byte: &u8| byte == b'"';
    let open =
        line.iter().position(is_quote).ok_or("write the token in double quotes, as in name=\"value\"")?;
    let rest = &line[open + 1..];
    // Other fuzzers take everything up to the last quote, so real files leave inner quotes unescaped.
    let ends_token = |&at: &usize| rest[at] == b'"' && !is_escaped(rest, at);
    let is_comment = |&at: &usize| rest[at + 1..].trim_ascii_start().starts_with(b"#");
    let mut quotes = (0..rest.len()).filter(ends_token);
    let close = match quotes.clone().next_back() {
        None => return Err("the closing quote is missing"),
        Some(last) if last + 1 == rest.len() => last,
        Some(_) => quotes.find(is_comment).ok_or("there is text after the closing quote")?,
    };
    unescape(&rest[..close])
}

fn is_escaped(text: &[u8], at: usize) -> bool {
    text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

fn unescape(mut text: &[u8]) -> Result<Vec<u8>, &'static str> {
    let mut token = Vec::new();
    while let Some((&first, rest)) = text.split_first() {
        let (byte, used) = if first == b'\\' { escape(rest)? } else { (first, 0) };
        token.push(byte);
        text = &rest[used..];
    }
    Ok(token)
}

/// The byte that the text after a backslash stands for, and how much of the text that took.
fn escape(text: &[u8]) -> Result<(u8, usize), &'static str> {
    let byte = match text.first() {
        Some(b'x' | b'X') => {
            let (value, digits) = number(&text[1..], 16, 2);
            return if digits == 2 { Ok((value as u8, 3)) } else { Err("\\x needs two hexadecimal digits") };
        }
        Some(b'0'..=b'7') => {
            let (value, digits) = number(text, 8, 3);
            return u8::try_from(value).map(|byte| (byte, digits)).or(Err("an octal escape is above \\377"));
        }
        Some(&byte @ (b'\\' | b'"' | b'\'')) => byte,
        Some(b'a') => 0x07,
        Some(b'b') => 0x08,
        Some(b'f') => 0x0c,
        Some(b'n') => b'\n',
        Some(b'r') => b'\r',
        Some(b't') => b'\t',
        Some(b'v') => 0x0b,
        _ => return Err("unknown escape; write a backslash as \\\\ and any byte as \\xNN"),
    };
    Ok((byte, 1))
}

/// The value of up to `most` leading digits, and how many there were.
fn number(text: &[u8], radix: u32, most: usize) -> (u32, usize) {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1))
}
