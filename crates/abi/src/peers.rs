//! What it takes to run programs that were written for libFuzzer or AFL++.

// The bits of `__asiago_hooks`, by which the link tells the runtime what the program calls.
pub const HOOK_RUN_DRIVER: u32 = 1;
pub const HOOK_AFL_INIT: u32 = 2;
pub const HOOK_AFL_LOOP: u32 = 4;
pub const HOOK_AFL_INPUT: u32 = 8;

// The bits of `Header::custom`.
pub const CUSTOM_MUTATOR: u32 = 1;
pub const CUSTOM_CROSS_OVER: u32 = 2;

/// Body: the length of an input that a custom mutator made, then its bytes padded to words.
pub const RECORD_MUTANT: u8 = 32;

/// What libFuzzer's `-only_ascii=1` makes of a byte.
pub const fn to_ascii(byte: u8) -> u8 {
    match byte & 0x7f {
        printable @ (b'\t'..=b'\r' | b' '..=b'~') => printable,
        _ => b' ',
    }
}

/// Asks the program's custom mutator for inputs. It is sent in place of an input, under `Want::Mutants`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order<'a> {
    pub seed: u32,
    pub count: u32,
    pub max_len: u32,
    pub parent: &'a [u8],
    /// For crossing over.
    pub other: &'a [u8],
    /// For `LLVMFuzzerMutate`: bytes that the program compared, and what with. A token is a pair whose
    /// first half is empty.
    pub hints: &'a [(&'a [u8], &'a [u8])],
}

impl<'a> Order<'a> {
    pub const MAX_HINTS: usize = 64;

    pub fn write(&self, out: &mut impl Extend<u8>) {
        out.extend([self.seed, self.count, self.max_len].into_iter().flat_map(u32::to_le_bytes));
        let hints = self.hints.iter().take(Self::MAX_HINTS).flat_map(|&(old, new)| [old, new]);
        for piece in [self.parent, self.other].into_iter().chain(hints) {
            out.extend((piece.len() as u32).to_le_bytes().into_iter().chain(piece.iter().copied()));
        }
    }

    /// `room` receives the hints.
    pub fn read(mut bytes: &'a [u8], room: &'a mut [(&'a [u8], &'a [u8])]) -> Option<Self> {
        fn number(bytes: &mut &[u8]) -> Option<u32> {
            bytes.split_off(..4)?.try_into().ok().map(u32::from_le_bytes)
        }
        fn piece<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
            let len = number(bytes)?;
            bytes.split_off(..len as usize)
        }
        let (seed, count, max_len) = (number(&mut bytes)?, number(&mut bytes)?, number(&mut bytes)?);
        let (parent, other) = (piece(&mut bytes)?, piece(&mut bytes)?);
        let pairs = core::iter::from_fn(|| Some((piece(&mut bytes)?, piece(&mut bytes)?)));
        let len = room.iter_mut().zip(pairs).map(|(slot, pair)| *slot = pair).count();
        Some(Self { seed, count, max_len, parent, other, hints: &room[..len] })
    }
}
