//! Formats with checksums, lengths and offsets: the search gets past them, minimizing repairs them, and the
//! report names them.

use super::*;

const FORMATS: &str = "puzzles/formats.c";
const FLAGS: &str = "--sanitizers address --timeout 20s";

/// The program of `formats.c`, set to one of its formats.
struct Format {
    space: Workspace,
    name: &'static str,
}

impl Format {
    fn new(name: &'static str, seeds: &[Vec<u8>]) -> Self {
        let space = Workspace::new();
        space.build(FORMATS, "formats", "-fsanitize=fuzzer -O1");
        seeds.iter().enumerate().for_each(|(index, seed)| space.write(&format!("seeds/{index}"), seed));
        Self { space, name }
    }

    fn asiago(&self, args: &str) -> Run {
        self.space.asiago_with(&[("FORMAT", self.name)], &format!("{args} {FLAGS}"))
    }

    fn fuzz(&self, out: &str, runs: u64, flags: &str) -> Run {
        self.asiago(&format!("fuzz formats -i seeds -o {out} --seed 1 --runs {runs} {flags}"))
    }

    #[track_caller]
    fn is_solved(&self, runs: u64) {
        self.fuzz("on", runs, "--stop-on-finding").exits(1);
        let finding = &self.space.findings("on")[0];
        assert_eq!(finding["confirmed"], true);
        assert_eq!(finding["frames"][0]["line"], line_of(FORMATS, &format!("// BUG {}", self.name)));
        // What is stored covers, in the program as it is, all that the search has counted.
        let replayed = self.asiago("replay formats on/corpus --json").exits(0).json();
        assert_eq!(replayed["edges_covered"], self.space.status("on")["edges_covered"]);
    }

    #[track_caller]
    fn needs_structure(&self, runs: u64) {
        self.is_solved(runs);
        self.fuzz("off", runs, "--without structure").exits(0);
    }

    /// The heading of the blocker on a marked line, once only the seed has run.
    fn heading(&self, marker: &str) -> String {
        self.fuzz("out", 2, "").exits(0);
        self.space.asiago("report out").exits(0);
        let page = fs::read_to_string(self.space.path("out/report.html")).unwrap();
        let place = format!("formats.c:{} in", line_of(FORMATS, marker));
        let cards = page.split("class=\"card blocker\"").skip(1);
        let mut headings = cards.filter_map(|card| card.split("</summary>").next());
        headings
            .find(|heading| heading.contains(&place))
            .unwrap_or_else(|| panic!("{place} in {page}"))
            .into()
    }
}

fn record(tag: u8, content: &[&[u8]]) -> Vec<u8> {
    let content = content.concat();
    [&[tag][..], &(content.len() as u16).to_be_bytes(), &content].concat()
}

/// A name within three lists, each of which also has the padding.
fn nested(name: &[u8], padding: &[u8]) -> Vec<u8> {
    let inner = record(b'L', &[&record(b'N', &[name]), padding]);
    record(b'L', &[padding, &record(b'L', &[padding, &inner, padding]), &record(b'E', &[])])
}

fn with_crc(bytes: &[u8]) -> Vec<u8> {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    let crc = bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift));
    [bytes, &(!crc).to_le_bytes()].concat()
}

fn sealed(body: &[u8]) -> Vec<u8> {
    let mix = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x2545_f491) ^ (hash >> 13);
    with_crc(&[&body.iter().fold(77, mix).to_le_bytes(), body].concat())
}

#[test]
fn a_hash_within_a_crc_and_no_valid_seed() {
    Format::new("sums", &[vec![0; 32]]).needs_structure(100_000);
}

#[test]
fn checksums_that_are_compared_with_a_constant() {
    Format::new("folded", &[vec![0; 40]]).needs_structure(200_000);
}

#[test]
fn four_nested_lengths_grow_together() {
    Format::new("lengths", &[nested(b"name", &record(b'N', &[b"pad"]))]).needs_structure(200_000);
}

#[test]
fn offsets_move_with_what_they_point_to() {
    let offsets = [17u32, 25, 33].map(u32::to_le_bytes).concat();
    Format::new("offsets", &[[&offsets[..], b"name\0first...second..third..."].concat()])
        .needs_structure(100_000);
}

#[test]
fn records_move_between_entries() {
    let file = |keys: &[&[u8; 8]]| {
        let keys: Vec<u8> = keys.iter().flat_map(|key| record(b'K', &[*key])).collect();
        record(b'L', &[&record(b'L', &[&keys]), &record(b'E', &[])])
    };
    let seeds = [file(&[b"second..", b"first..."]), file(&[b"third..."])];
    Format::new("records", &seeds).needs_structure(400_000);
}

#[test]
fn a_wrong_length_is_still_tried_under_a_checksum() {
    Format::new("trusting", &[with_crc(b"\x09\x08abcdefgh")]).is_solved(100_000);
}

#[test]
fn minimizing_repairs_lengths_and_checksums() {
    let format = Format::new("sealed", &[]);
    let padding = [record(b'N', &[b"padding"]), record(b'K', &[b"0123456789"])].concat();
    let name = [b'n'; 60];
    let inner = record(b'L', &[&record(b'N', &[&name])]);
    let body = record(b'L', &[&padding, &record(b'L', &[&padding, &inner, &padding]), &record(b'E', &[])]);
    format.space.write("crash", sealed(&body));
    format.asiago("minimize formats crash -o small").exits(0);
    assert_eq!(fs::read(format.space.path("small")).unwrap(), sealed(&nested(&name[..25], &[])));
}

#[test]
fn a_blocker_says_what_it_is_and_what_to_do() {
    let checksum = Format::new("sums", &[vec![1; 32]]).heading("the CRC");
    assert!(checksum.contains("A checksum: add a seed"), "{checksum}");
    let length = Format::new("lengths", &[b"L\x01\x00...".into()]).heading("the length");
    assert!(length.contains("A length: add a seed"), "{length}");
    let value = Format::new("sums", &[sealed(&[1; 24])]).heading("the letters");
    assert!(
        value.contains("A value: add a seed") && value.contains("under the checksum at formats.c:"),
        "{value}"
    );
}
