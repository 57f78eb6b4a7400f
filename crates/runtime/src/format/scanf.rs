//! What a `scanf` format stores through its arguments.

use super::{Cursor, Length, WIDE};

/// What `%as` means.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// A string that libc allocates. The functions with the plain names speak this.
    Gnu,
    /// A float, and then the letter `s`.
    Iso,
}

/// A conversion that takes a pointer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    /// A field of this many bytes. A string with a width counts in full, as in clang's runtime: its
    /// buffer is too small even if this input happened to fit.
    Bytes(usize),
    String,
    WideString,
    /// `%n`, which is not counted in the result of `scanf`.
    Count(usize),
}

/// The stores that a call made if it returned `matched`, up to the first conversion that is unknown or
/// numbers its argument.
pub fn stores(format: &[u8], dialect: Dialect, mut matched: usize) -> impl Iterator<Item = Store> {
    let mut cursor = Cursor(format);
    core::iter::from_fn(move || {
        let store = next(&mut cursor, dialect)?;
        if !matches!(store, Store::Count(_)) {
            matched = matched.checked_sub(1)?;
        }
        Some(store)
    })
    .fuse()
}

fn next(cursor: &mut Cursor, dialect: Dialect) -> Option<Store> {
    loop {
        cursor.skip_past(b'%')?;
        if cursor.eat(b'%') {
            continue;
        }
        let suppressed = cursor.eat(b'*');
        let store = conversion(cursor, dialect)?;
        if !suppressed {
            return Some(store);
        }
    }
}

fn conversion(cursor: &mut Cursor, dialect: Dialect) -> Option<Store> {
    cursor.skip_while(|byte| matches!(byte, b'\'' | b'I'));
    let width = cursor.number();
    let gnu_allocates = dialect == Dialect::Gnu && matches!(cursor.0, [b'a', b's' | b'S' | b'[', ..]);
    let allocates = cursor.eat(if gnu_allocates { b'a' } else { b'm' });
    let length = cursor.length();
    let letter = cursor.take()?;
    if letter == b'[' {
        // A `]` that comes first is a member of the set.
        cursor.eat(b'^');
        cursor.eat(b']');
        cursor.skip_past(b']')?;
    }
    let unit = if length.is_long() || letter.is_ascii_uppercase() { WIDE } else { 1 };
    Some(match letter {
        b'c' | b'C' | b's' | b'S' | b'[' if allocates => Store::Bytes(size_of::<usize>()),
        b'c' | b'C' => Store::Bytes(width.max(1) * unit),
        b's' | b'S' | b'[' if width > 0 => Store::Bytes((width + 1) * unit),
        b's' | b'S' | b'[' if unit == WIDE => Store::WideString,
        b's' | b'[' => Store::String,
        b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' => Store::Bytes(length.integer_size()),
        b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => Store::Bytes(match length {
            Length::LongLong => 16,
            Length::Long => 8,
            _ => 4,
        }),
        b'p' => Store::Bytes(size_of::<usize>()),
        b'n' => Store::Count(length.integer_size()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::Store::*;
    use super::*;

    fn all(format: &str) -> Vec<Store> {
        stores(format.as_bytes(), Dialect::Iso, usize::MAX).collect()
    }

    #[test]
    fn sizes_of_fields() {
        assert_eq!(all("%hhd %hu %5x %ld %zu %p"), [1, 2, 4, 8, 8, 8].map(Bytes));
        assert_eq!(all("%f %lg %LE"), [4, 8, 16].map(Bytes));
        assert_eq!(all("%c %7c %2lc %7s %3ls %ms %9m[a]"), [1, 7, 8, 8, 16, 8, 8].map(Bytes));
        assert_eq!(all("%s %ls %S %[a-z]"), [String, WideString, WideString, String]);
    }

    #[test]
    fn sets_and_skipped_fields_take_no_argument() {
        assert_eq!(all("%[^]%d] %*d %%d %*[%s] %hd"), [String, Bytes(2)]);
    }

    #[test]
    fn only_matched_fields_are_stored() {
        let stored = |matched| stores(b"%n%d%hn%s%n", Dialect::Iso, matched).collect::<Vec<_>>();
        assert_eq!(stored(0), [Count(4)]);
        assert_eq!(stored(1), [Count(4), Bytes(4), Count(2)]);
        assert_eq!(stored(2), [Count(4), Bytes(4), Count(2), String, Count(4)]);
    }

    #[test]
    fn the_dialect_decides_what_a_means() {
        assert_eq!(all("%as"), [Bytes(4)]);
        assert_eq!(stores(b"%as %a", Dialect::Gnu, 2).collect::<Vec<_>>(), [Bytes(8), Bytes(4)]);
    }

    #[test]
    fn stops_at_what_it_does_not_know() {
        for format in ["%d %2$d %d", "%d %y %d", "%d %[abc", "%d %"] {
            assert_eq!(all(format), [Bytes(4)], "{format}");
        }
    }

    /// Formats can come from the input, so no string may make a parser panic or invent arguments.
    #[test]
    fn every_short_format_yields_at_most_one_item_per_percent_sign() {
        let alphabet = b"%*.9$lhma[]^sn";
        for mut index in 0..alphabet.len().pow(5) {
            let format = [(); 5].map(|()| {
                let byte = alphabet[index % alphabet.len()];
                index /= alphabet.len();
                byte
            });
            let signs = format.iter().filter(|&&byte| byte == b'%').count();
            assert!(stores(&format, Dialect::Gnu, usize::MAX).count() <= signs);
            assert!(crate::format::printf::conversions(&format).count() <= signs);
        }
    }
}
