//! Redis's wire format, version 2. Client libraries read whatever a server sends; this bounds it first.

use std::io::{self, BufRead, ErrorKind, Read};

use crate::LONGEST_INPUT;

const LONGEST_LINE: u64 = 4096;
const DEEPEST: u32 = 6;
/// What one reply may take in memory, each value counted as `VALUE_BYTES` and its content.
const REPLY_BYTES: usize = 256 << 20;
const VALUE_BYTES: usize = 64;
/// The longest string that a server stores.
const LONGEST_STRING: i64 = 512 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Nil,
    Number(i64),
    Bytes(Vec<u8>),
    /// A string that was skipped, being longer than any that a node sends.
    TooLong,
    Error(String),
    List(Vec<Value>),
}

impl Value {
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn list(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// Some commands give their numbers as strings.
    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Number(number) => u64::try_from(*number).ok(),
            other => str::from_utf8(other.bytes()?).ok()?.parse().ok(),
        }
    }
}

pub fn write(command: &[&[u8]], out: &mut Vec<u8>) {
    out.extend(format!("*{}\r\n", command.len()).bytes());
    for word in command {
        out.extend(format!("${}\r\n", word.len()).bytes());
        out.extend_from_slice(word);
        out.extend(b"\r\n");
    }
}

/// Reads one reply.
pub fn read(stream: &mut impl BufRead) -> io::Result<Value> {
    value(stream, 0, &mut { REPLY_BYTES })
}

fn value(stream: &mut impl BufRead, depth: u32, room: &mut usize) -> io::Result<Value> {
    let mut line = Vec::new();
    if stream.take(LONGEST_LINE).read_until(b'\n', &mut line)? == 0 {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection"));
    }
    let (&tag, rest) = line.strip_suffix(b"\r\n").and_then(<[u8]>::split_first).ok_or_else(nonsense)?;
    let mut spend = |bytes: usize| room.checked_sub(bytes).map(|left| *room = left).ok_or_else(nonsense);
    spend(VALUE_BYTES + rest.len())?;
    let number = str::from_utf8(rest).ok().and_then(|text| text.parse::<i64>().ok());
    Ok(match (tag, number) {
        (b'+', _) => Value::Bytes(rest.to_vec()),
        (b'-', _) => Value::Error(String::from_utf8_lossy(rest).into_owned()),
        (b':', Some(number)) => Value::Number(number),
        (b'$' | b'*', Some(-1)) => Value::Nil,
        (b'$', Some(len @ 0..=LONGEST_STRING)) => {
            let (mut body, mut bytes) = (stream.take(len as u64), Vec::new());
            let is_kept = len as usize <= LONGEST_INPUT;
            if is_kept {
                spend(len as usize)?;
                body.read_to_end(&mut bytes)?;
            } else {
                io::copy(&mut body, &mut io::sink())?;
            }
            let mut end = [0; 2];
            stream.read_exact(&mut end)?;
            match (&end, is_kept) {
                (b"\r\n", true) => Value::Bytes(bytes),
                (b"\r\n", false) => Value::TooLong,
                _ => return Err(nonsense()),
            }
        }
        (b'*', Some(count @ 0..)) if depth < DEEPEST => {
            Value::List((0..count).map(|_| value(stream, depth + 1, room)).collect::<io::Result<_>>()?)
        }
        _ => return Err(nonsense()),
    })
}

fn nonsense() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "its answer is not one that Redis gives")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_reads_back_as_a_list() {
        let mut wire = Vec::new();
        write(&[b"SET", b"", b"a\r\nb"], &mut wire);
        let words = [&b"SET"[..], b"", b"a\r\nb"].map(|word| Value::Bytes(word.to_vec()));
        assert_eq!(read(&mut &wire[..]).unwrap(), Value::List(words.to_vec()));
    }

    #[test]
    fn an_overlong_string_is_skipped_and_the_rest_is_read() {
        let mut wire = Vec::new();
        write(&[&vec![7; LONGEST_INPUT + 1], b"next"], &mut wire);
        assert_eq!(read(&mut &wire[..]).unwrap().list(), [Value::TooLong, Value::Bytes(b"next".to_vec())]);
    }

    #[test]
    fn claims_of_size_and_depth_are_not_believed() {
        let deep = "*1\r\n".repeat(100_000);
        for wire in
            ["$9223372036854775807\r\n", "*9223372036854775807\r\n:1\r\n", "$-2\r\n", "$1\r\nab\r\n", &deep]
        {
            assert!(read(&mut wire.as_bytes()).is_err(), "{:.30}", wire);
        }
    }
}
