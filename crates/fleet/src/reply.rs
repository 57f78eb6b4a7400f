//! Bounds a reply before `redis` parses it. That crate's own connection holds whatever a server sends.

use std::io::{self, BufRead, ErrorKind, Read};

use redis::Value;

use crate::LONGEST_INPUT;

const LONGEST_LINE: u64 = 4096;
/// What one reply may cost, each value counted as `VALUE_BYTES` and its content.
const REPLY_BYTES: usize = 256 << 20;
/// A list of one item takes about so much.
const VALUE_BYTES: usize = 256;
/// The longest string that a server stores.
const LONGEST_STRING: u64 = 512 << 20;

/// A string longer than any that a node sends is skipped, and reads as nil.
pub fn read(stream: &mut impl BufRead) -> io::Result<Value> {
    let (mut wire, mut values, mut promised) = (Vec::new(), 0, 1_usize);
    while values < promised {
        let start = wire.len();
        if stream.take(LONGEST_LINE).read_until(b'\n', &mut wire)? == 0 {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection"));
        }
        let line = wire[start..].strip_suffix(b"\r\n").and_then(<[u8]>::split_first).ok_or_else(nonsense)?;
        match (line, str::from_utf8(line.1).ok().and_then(|text| text.parse::<u64>().ok())) {
            ((b'+' | b'-' | b':', _) | (b'$' | b'*', b"-1"), _) => {}
            ((b'*', _), Some(count)) => promised = promised.saturating_add(count as usize),
            ((b'$', _), Some(len)) if len <= LONGEST_INPUT as u64 => {
                stream.take(len + 2).read_to_end(&mut wire)?;
            }
            ((b'$', _), Some(len @ ..=LONGEST_STRING)) => {
                io::copy(&mut stream.take(len + 2), &mut io::sink())?;
                wire.splice(start.., *b"$-1\r\n");
            }
            _ => return Err(nonsense()),
        }
        values += 1;
        if promised.saturating_mul(VALUE_BYTES).saturating_add(wire.len()) > REPLY_BYTES {
            return Err(nonsense());
        }
    }
    redis::parse_redis_value(&wire).map_err(|_| nonsense())
}

pub(crate) fn nonsense() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "its answer is not one that Redis gives")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn echo(words: &[&[u8]]) -> Value {
        read(&mut &redis::Cmd::new().arg(words).get_packed_command()[..]).unwrap()
    }

    #[test]
    fn a_command_reads_back_as_a_list() {
        let words = [&b"SET"[..], b"", b"a\r\nb"];
        assert_eq!(echo(&words), Value::Array(words.map(|word| Value::BulkString(word.to_vec())).to_vec()));
    }

    #[test]
    fn an_overlong_string_is_skipped_and_the_rest_is_read() {
        let reply = echo(&[&vec![7; LONGEST_INPUT + 1], b"next"]);
        assert_eq!(reply, Value::Array(vec![Value::Nil, Value::BulkString(b"next".to_vec())]));
    }

    #[test]
    fn claims_of_size_and_depth_are_not_believed() {
        let deep = "*1\r\n".repeat(100_000) + ":1\r\n";
        for wire in
            ["$9223372036854775807\r\n", "*9223372036854775807\r\n:1\r\n", "$-2\r\n", "$1\r\nab\r\n", &deep]
        {
            assert!(read(&mut wire.as_bytes()).is_err(), "{:.30}", wire);
        }
    }
}
