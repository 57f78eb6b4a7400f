//! The arguments that a `printf` format consumes.

use super::{Cursor, Length};

/// One conversion. Its arguments come in the order of these fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conversion {
    pub width_is_argument: bool,
    pub precision: Precision,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    Absent,
    Fixed(usize),
    Argument,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// `%%` and `%m`.
    None,
    /// An integer, a character or a pointer that is not followed.
    Word,
    Double,
    LongDouble,
    String,
    WideString,
    /// `%n`: a pointer to an integer of this size.
    Count(usize),
}

/// The conversions of `format`, up to the first that is unknown or numbers its argument (`%2$s`): from
/// there on, which argument is which would be a guess.
pub fn conversions<U: Copy + TryInto<u8>>(format: &[U]) -> impl Iterator<Item = Conversion> {
    let mut cursor = Cursor(format);
    core::iter::from_fn(move || next(&mut cursor)).fuse()
}

fn next<U: Copy + TryInto<u8>>(cursor: &mut Cursor<U>) -> Option<Conversion> {
    cursor.skip_past(b'%')?;
    cursor.skip_while(|byte| matches!(byte, b'-' | b'+' | b' ' | b'#' | b'0' | b'\'' | b'I'));
    let width_is_argument = cursor.eat(b'*');
    cursor.number();
    let precision = if !cursor.eat(b'.') {
        Precision::Absent
    } else if cursor.eat(b'*') {
        Precision::Argument
    } else {
        Precision::Fixed(cursor.number())
    };
    let length = cursor.length();
    let value = match cursor.take()? {
        b'%' | b'm' => Value::None,
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' | b'c' | b'C' | b'p' => Value::Word,
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => match length {
            Length::LongLong => Value::LongDouble,
            _ => Value::Double,
        },
        b's' if !length.is_long() => Value::String,
        b's' | b'S' => Value::WideString,
        b'n' => Value::Count(length.integer_size()),
        _ => return None,
    };
    Some(Conversion { width_is_argument, precision, value })
}

#[cfg(test)]
mod tests {
    use super::Value::*;
    use super::*;

    fn values(format: &str) -> Vec<Value> {
        conversions(format.as_bytes()).map(|conversion| conversion.value).collect()
    }

    #[test]
    fn each_conversion_names_its_argument() {
        assert_eq!(values("plain"), []);
        assert_eq!(values("%-08lld %#zx %c %p"), [Word; 4]);
        assert_eq!(values("%5.2f %lg %Le"), [Double, Double, LongDouble]);
        assert_eq!(values("%s%ls%S"), [String, WideString, WideString]);
        assert_eq!(values("%hhn%hn%n%tn"), [Count(1), Count(2), Count(4), Count(8)]);
        assert_eq!(values("100%%s %m"), [None, None]);
    }

    #[test]
    fn a_wide_character_is_not_taken_for_its_lowest_byte() {
        let format = "\u{125}s %ls".chars().map(|unit| unit as i32).collect::<Vec<_>>();
        assert_eq!(conversions(&format).map(|conversion| conversion.value).collect::<Vec<_>>(), [WideString]);
    }

    #[test]
    fn widths_and_precisions() {
        let parse =
            |format: &str| conversions(format.as_bytes()).map(|c| (c.width_is_argument, c.precision)).next();
        assert_eq!(parse("%12s"), Some((false, Precision::Absent)));
        assert_eq!(parse("%.s"), Some((false, Precision::Fixed(0))));
        assert_eq!(parse("%-*.17s"), Some((true, Precision::Fixed(17))));
        assert_eq!(parse("%3.*s"), Some((false, Precision::Argument)));
        assert_eq!(parse("%.99999999999999999999999s"), Some((false, Precision::Fixed(i32::MAX as usize))));
    }

    #[test]
    fn stops_where_the_order_of_arguments_is_unknown() {
        for format in ["%d %2$s %s", "%d %*1$s %s", "%d %.*3$s %s", "%d %Y %s", "%d %", "%d %l"] {
            assert_eq!(values(format), [Word], "{format}");
        }
    }
}
