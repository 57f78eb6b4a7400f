//! A place in an input that holds a value.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    Little,
    Big,
    /// Text in this radix, with leading zeros.
    Digits(u8),
}

/// An operand of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub at: usize,
    pub width: usize,
    pub coding: Coding,
}

impl Field {
    /// The ways in which these bytes can be a number.
    pub fn over(range: Range<usize>, input: &[u8]) -> impl Iterator<Item = Self> {
        let (at, width) = (range.start, range.len());
        let binary = [Coding::Little, Coding::Big].into_iter().take(if width > 8 { 0 } else { width });
        let bytes = input.get(range).unwrap_or_default();
        let text = [10, 16, 8].into_iter().filter_map(move |radix: u8| {
            let blanks = bytes.iter().take_while(|&&byte| byte == b' ').count();
            let digits = bytes[blanks..].iter().take_while(|&&byte| char::from(byte).is_digit(radix.into()));
            // A parser also looks at the byte that ends the number.
            let digits = Some(digits.count()).filter(|&digits| digits > 0 && blanks + digits + 2 >= width)?;
            Some(Self { at: at + blanks, width: digits, coding: Coding::Digits(radix) })
        });
        binary.map(move |coding| Self { at, width, coding }).chain(text)
    }

    pub fn end(self) -> usize {
        self.at + self.width
    }

    pub fn range(self) -> Range<usize> {
        self.at..self.end()
    }

    pub fn overlaps(self, range: &Range<usize>) -> bool {
        self.at < range.end && range.start < self.end()
    }

    fn radix(self) -> u64 {
        if let Coding::Digits(radix) = self.coding { radix.into() } else { 256 }
    }

    /// As many of the number's last digits as it has room for.
    pub fn truncate(self, number: u64) -> u64 {
        self.radix().checked_pow(self.width as u32).map_or(number, |limit| number % limit)
    }

    pub fn read(self, input: &[u8]) -> Option<u64> {
        let mut bytes = input.get(self.range())?.iter();
        let append = |number: u64, &byte: &u8| {
            let digit = match self.coding {
                Coding::Digits(radix) => char::from(byte).to_digit(radix.into())?,
                _ => byte.into(),
            };
            number.checked_mul(self.radix())?.checked_add(digit.into())
        };
        if self.coding == Coding::Little { bytes.try_rfold(0, append) } else { bytes.try_fold(0, append) }
    }

    pub fn holds(self, input: &[u8], value: Value) -> bool {
        match value {
            Value::Number(number) => self.read(input) == Some(number),
            Value::Bytes(bytes) => input.get(self.range()) == Some(bytes),
        }
    }

    /// Returns whether the value fits. If not, the input stays as it is.
    pub fn write(self, input: &mut [u8], value: Value) -> bool {
        let Some(bytes) = input.get_mut(self.range()) else { return false };
        match value {
            Value::Bytes(new) if new.len() == self.width => bytes.copy_from_slice(new),
            Value::Number(mut rest) if self.truncate(rest) == rest => {
                for byte in bytes.iter_mut() {
                    let digit = (rest % self.radix()) as u8;
                    rest /= self.radix();
                    *byte = if self.radix() == 256 { digit } else { b"0123456789ABCDEF"[usize::from(digit)] };
                }
                if self.coding != Coding::Little {
                    bytes.reverse();
                }
            }
            _ => return false,
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_coding_reads_what_it_wrote_and_refuses_what_does_not_fit() {
        let codings = [Coding::Little, Coding::Big, Coding::Digits(10), Coding::Digits(16)];
        for (coding, expected) in codings.into_iter().zip([b".\x2c\x01\0", b".\0\x01\x2c", b".300", b".12C"])
        {
            let (field, mut input) = (Field { at: 1, width: 3, coding }, *b"....");
            assert!(field.write(&mut input, Value::Number(300)));
            assert!(!field.write(&mut input, Value::Number(1 << 24)));
            assert_eq!((&input, field.read(&input)), (expected, Some(300)));
        }
    }
}
