//! What the format strings of `printf` and `scanf` say about their arguments. No memory is touched here.

pub mod printf;
pub mod scanf;

/// The size of `wchar_t`.
pub const WIDE: usize = 4;

/// A length modifier, such as the `ll` of `%lld`.
#[derive(Clone, Copy, PartialEq)]
enum Length {
    Char,
    Short,
    Default,
    /// `l`, and `j`, `z` and `t`, whose types are `long` here.
    Long,
    /// `ll`, `L` and `q`, which glibc takes for one another.
    LongLong,
}

impl Length {
    fn integer_size(self) -> usize {
        match self {
            Self::Char => 1,
            Self::Short => 2,
            Self::Default => 4,
            Self::Long | Self::LongLong => 8,
        }
    }

    fn is_long(self) -> bool {
        matches!(self, Self::Long | Self::LongLong)
    }
}

/// The part of a format that is still to be read.
struct Cursor<'a, U = u8>(&'a [U]);

impl<U: Copy + TryInto<u8>> Cursor<'_, U> {
    /// A wide character beyond a byte becomes one that means nothing in a format.
    fn peek(&self) -> Option<u8> {
        self.0.first().map(|&unit| unit.try_into().unwrap_or(u8::MAX))
    }

    fn take(&mut self) -> Option<u8> {
        let first = self.peek()?;
        self.0 = &self.0[1..];
        Some(first)
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.take().is_some()
    }

    fn skip_while(&mut self, skipped: impl Fn(u8) -> bool) {
        while self.peek().is_some_and(&skipped) {
            self.take();
        }
    }

    /// Moves past the next `byte`, if there is one.
    fn skip_past(&mut self, byte: u8) -> Option<()> {
        while self.take()? != byte {}
        Some(())
    }

    /// A decimal number, or 0 if there is none. libc holds it in an `int`, and so it is capped.
    fn number(&mut self) -> usize {
        let mut number = 0;
        while let Some(digit @ b'0'..=b'9') = self.peek() {
            number = (number * 10 + usize::from(digit - b'0')).min(i32::MAX as usize);
            self.take();
        }
        number
    }

    fn length(&mut self) -> Length {
        if self.eat(b'h') {
            if self.eat(b'h') { Length::Char } else { Length::Short }
        } else if self.eat(b'l') {
            if self.eat(b'l') { Length::LongLong } else { Length::Long }
        } else if self.eat(b'L') || self.eat(b'q') {
            Length::LongLong
        } else if self.eat(b'j') || self.eat(b'z') || self.eat(b'Z') || self.eat(b't') {
            Length::Long
        } else {
            Length::Default
        }
    }
}
