use std::collections::HashSet;

use asiago_mutate::{MUTATORS, Material, Mutation, NoMaterial, Rng, Style};

const TEXTS: [&[u8]; 5] =
    [b"", b"7", b"f(a, [12], {b});\ng(99999999999999999999999);\n", b"\0\0\xff\x80<\0", b"(("];

struct Texts;

impl Material for Texts {
    fn other(&self, rng: &mut Rng) -> Option<&[u8]> {
        rng.pick(&TEXTS).copied()
    }

    fn token(&self, _: &mut Rng) -> Option<&[u8]> {
        Some(b"TOKEN")
    }

    fn symbol(&self, _: &mut Rng) -> Option<u8> {
        Some(b'$')
    }

    fn operands(&self, _: &mut Rng) -> Option<(&[u8], &[u8])> {
        Some((b"12", b"345"))
    }
}

fn mutant<T>(
    input: &[u8],
    room: usize,
    rng: &mut Rng,
    material: &dyn Material,
    edit: impl FnOnce(&mut Mutation) -> T,
) -> (Vec<u8>, T) {
    let mut buffer = [input, &vec![b'?'; room]].concat();
    let focus = rng.one_in(2).then(|| rng.below(100));
    let mut mutation = Mutation::new(&mut buffer, input.len(), rng, material);
    if let Some(place) = focus {
        mutation.focus_on(place);
    }
    let result = edit(&mut mutation);
    (mutation.bytes().to_vec(), result)
}

fn mutants(name: &str, input: &[u8], room: usize) -> HashSet<Vec<u8>> {
    let mutator = MUTATORS.iter().find(|mutator| mutator.name == name).unwrap();
    let mut rng = Rng::new(1);
    (0..20_000).map(|_| mutant(input, room, &mut rng, &Texts, mutator.apply).0).collect()
}

#[test]
fn every_mutator_changes_something_and_nothing_when_it_declines() {
    let mut rng = Rng::new(1);
    for mutator in MUTATORS {
        let mut changes = 0;
        for _ in 0..20_000 {
            let input = *rng.pick(&TEXTS).unwrap();
            let material: &dyn Material = if rng.one_in(4) { &NoMaterial } else { &Texts };
            let (bytes, applied) = mutant(input, rng.magnitude(200) - 1, &mut rng, material, mutator.apply);
            assert!(applied.is_some() || bytes == input, "{}", mutator.name);
            changes += usize::from(bytes != input);
        }
        assert!(changes > 200, "{} changed {changes} inputs", mutator.name);
    }
}

#[test]
fn overwriting_keeps_the_length_and_growing_adds_to_it() {
    let mut rng = Rng::new(1);
    let mut len = |style| mutant(TEXTS[2], 500, &mut rng, &Texts, |mutation| mutation.stack(style)).0.len();
    let same = (0..5000).filter(|_| len(Style::Overwrite) == TEXTS[2].len()).count();
    assert_eq!(same, 5000);
    assert!((0..5000).all(|_| len(Style::Grow) > TEXTS[2].len()));
}

#[test]
fn mutators_do_what_they_are_named_for() {
    let cases: [(&str, &[u8], &[u8]); 15] = [
        ("overwrite_varint", b"abcde", b"\xff\xff\xff\xff\x07"),
        ("replace_varint", b"<\x81\x01>", b"<\x88\x80\x80\x80\x00>"),
        ("replace_varint", b"a>....", b"\x88\x80\x80\x80\x00>"),
        ("add_to_integer", b"\x00\xff", b"\x01\x00"),
        ("add_to_integer", b"\xff\x00", b"\x00\x01"),
        ("interesting_integer", b"abcd", b"\x7f\xff\xff\xff"),
        ("change_number", b"x=21;", b"x=4294967295;"),
        ("change_number", b"x=0x7f;", b"x=0x80;"),
        ("change_number", b"x=21;", b"x=0x2a;"),
        ("repeat", b"<a>", b"<a><a><a>"),
        ("erase_record", b"a,bb,c", b"a,c"),
        ("replace_word", b"say hello;", b"say TOKEN;"),
        ("replace_operand", b"[12]", b"[345]"),
        ("splice_group", b"x[[0]]y", b"x[12]y"),
        ("insert_copy", b"a.b.", b"a.a.b.b."),
    ];
    for (name, input, expected) in cases {
        assert!(mutants(name, input, 20).contains(expected), "{name}");
    }
}

#[test]
fn dwelling_keeps_overwrites_near_its_places() {
    const PLACES: [usize; 2] = [700, 3000];
    let (mut rng, mut changed) = (Rng::new(0), Vec::new());
    for _ in 0..2000 {
        let mut buffer = [7; 4096];
        let mut mutation = Mutation::new(&mut buffer, 4096, &mut rng, &NoMaterial);
        mutation.dwell_on(&PLACES);
        mutation.stack(Style::Overwrite);
        changed.extend(buffer.iter().position(|&byte| byte != 7));
    }
    let near = PLACES.map(|place| changed.iter().filter(|at| at.abs_diff(place) <= 32).count());
    assert!(near[0] > 300 && near[1] > 300 && near[0] + near[1] > changed.len() * 9 / 10, "{near:?}");
}

#[test]
fn a_copy_holds_only_bytes_of_the_input() {
    assert!(mutants("insert_copy", b"ab.cd.e", 20).iter().all(|bytes| !bytes.contains(&b'?')));
}

#[test]
fn magnitudes_fill_their_range() {
    let mut rng = Rng::new(0);
    for most in 1..40 {
        assert_eq!((0..2000).map(|_| rng.magnitude(most)).collect::<HashSet<_>>(), (1..=most).collect());
    }
}
