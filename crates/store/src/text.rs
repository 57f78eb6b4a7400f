//! The encodings of the text files that users bring.

use encoding_rs::{Encoding, UTF_8};

/// As UTF-8 if a byte-order mark says that it is UTF-16, which is what PowerShell's `>` writes. Other bytes stay
/// as they are, since a dictionary may hold any.
pub fn decode_text(bytes: &[u8]) -> Vec<u8> {
    let text = match Encoding::for_bom(bytes) {
        Some((encoding, start)) if encoding == UTF_8 => bytes[start..].to_vec(),
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned().into_bytes(),
        None => bytes.to_vec(),
    };
    if text.contains(&b'\n') {
        return text;
    }
    // Its lines end in carriage returns alone.
    text.into_iter().map(|byte| if byte == b'\r' { b'\n' } else { byte }).collect()
}

#[test]
fn every_encoding_gives_the_same_text() {
    let units = || "\u{feff}é\n𝄞".encode_utf16();
    let (little, big) =
        (units().flat_map(u16::to_le_bytes).collect(), units().flat_map(u16::to_be_bytes).collect());
    for bytes in [little, big, Vec::from("\u{feff}é\n𝄞"), Vec::from("é\r𝄞")] {
        assert_eq!(decode_text(&bytes), "é\n𝄞".as_bytes());
    }
    assert_eq!(decode_text(b"\xef\xbb\xbf\xff"), b"\xff");
}
