//! The section's reader, against what linkers and damage do to it.

use asiago_variant::section::{self, Link, LinkInput, Object, Packed, Record, Unit};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn record() -> impl Strategy<Value = Record> {
    (0..3, any::<String>(), any::<bool>(), vec(any::<u8>(), 0..200)).prop_map(|(kind, name, flag, code)| {
        match kind {
            0 => Record::Unit(Packed::new(
                Unit { source: name, defines_malloc: flag, ..Unit::default() },
                &code,
            )),
            1 => Record::Object(Packed::new(Object { name, lazy: flag, ..Object::default() }, &code)),
            _ => Record::Link(Link { cxx: flag, inputs: vec![LinkInput::Named(name)], ..Link::default() }),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn joined_and_padded_sections_read_as_one(parts in vec((vec(record(), 0..3), 0..16usize), 0..4)) {
        let mut joined = Vec::new();
        for (records, padding) in &parts {
            joined.extend(section::write(records).unwrap());
            joined.extend(vec![0; *padding]);
        }
        let records: Vec<_> = parts.into_iter().flat_map(|(records, _)| records).collect();
        prop_assert_eq!(section::read(&joined).unwrap(), records);
    }

    #[test]
    fn code_comes_back(code in vec(any::<u8>(), 0..2000)) {
        prop_assert_eq!(Packed::new((), &code).unpack().unwrap(), code);
    }

    #[test]
    fn any_changed_byte_is_noticed(records in vec(record(), 1..3), at: prop::sample::Index, change in 1..=255u8) {
        let mut bytes = section::write(&records).unwrap();
        *at.get_mut(&mut bytes) ^= change;
        prop_assert!(section::read(&bytes).is_err());
    }

    #[test]
    fn a_cut_frame_is_noticed(record in record(), at: prop::sample::Index) {
        let bytes = section::write(&[record]).unwrap();
        prop_assert!(section::read(&bytes[..1 + at.index(bytes.len() - 1)]).is_err());
    }

    #[test]
    fn a_sound_frame_of_nonsense_is_read_or_refused(body in vec(0..6u8, 0..60)) {
        let length = (body.len() as u64).to_le_bytes();
        let frame = [&b"ASIAGO\x01\0"[..], &length, &asiago_variant::Digest::of_bytes(&body).0, &body].concat();
        if let Ok(records) = section::read(&frame) {
            prop_assert_eq!(records.len(), 1);
            prop_assert!(!matches!(&records[0], Record::Unit(unit) if unit.unpack().is_ok()));
        }
    }
}
