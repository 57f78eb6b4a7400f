//! The checksums that can be computed without running the program.

use crc::Crc;

macro_rules! crc {
    ($word:ty, $parameters:expr) => {
        |bytes| {
            static CRC: Crc<$word> = Crc::<$word>::new(&$parameters);
            CRC.checksum(bytes).into()
        }
    };
}

const TABLE: &[fn(&[u8]) -> u64] = &[
    |bytes| crc32fast::hash(bytes).into(),
    |bytes| (!crc32fast::hash(bytes)).into(),
    |bytes| adler2::adler32_slice(bytes).into(),
    sum,
    |bytes| sum(bytes).wrapping_neg(),
    |bytes| !sum(bytes),
    |bytes| bytes.iter().fold(0, |all, byte| all ^ byte).into(),
    |bytes| internet(bytes).into(),
    |bytes| internet(bytes).swap_bytes().into(),
    crc!(u32, crc::CRC_32_ISCSI),
    crc!(u32, crc::CRC_32_BZIP2),
    crc!(u32, crc::CRC_32_MPEG_2),
    crc!(u32, crc::Algorithm { xorout: 0, ..crc::CRC_32_CKSUM }),
    crc!(u16, crc::CRC_16_ARC),
    crc!(u16, crc::CRC_16_MODBUS),
    crc!(u16, crc::CRC_16_XMODEM),
    crc!(u16, crc::CRC_16_IBM_3740),
    crc!(u16, crc::CRC_16_IBM_SDLC),
    crc!(u16, crc::CRC_16_KERMIT),
    crc!(u16, crc::CRC_16_UMTS),
    crc!(u8, crc::CRC_8_SMBUS),
    crc!(u8, crc::CRC_8_MAXIM_DOW),
];

fn sum(bytes: &[u8]) -> u64 {
    bytes.iter().map(|&byte| u64::from(byte)).sum()
}

/// That of IP, TCP and UDP.
fn internet(bytes: &[u8]) -> u16 {
    let word = |pair: &[u8]| u16::from_be_bytes([pair[0], *pair.get(1).unwrap_or(&0)]);
    let add = |sum: u16, word| sum.checked_add(word).unwrap_or_else(|| sum.wrapping_add(word) + 1);
    !bytes.chunks(2).map(word).fold(0, add)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Algorithm(u8);

impl Algorithm {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..TABLE.len() as u8).map(Self)
    }

    pub fn of(self, bytes: &[u8]) -> u64 {
        TABLE[usize::from(self.0)](bytes)
    }
}
