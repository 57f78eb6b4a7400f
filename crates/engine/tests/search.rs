//! One small subject for each ability of the search, solved within a fixed number of runs.

mod fake;

use asiago_engine::{Engine, Options, Part, StageId, StageStats};
use fake::{Fake, Probe, Subject};

fn options() -> Options {
    Options { seed: 1, ..Options::default() }
}

/// Fuzzes until the runs are used up or `done`, checking what must always hold.
fn fuzz_until(
    subject: Subject,
    options: Options,
    seeds: &[&[u8]],
    runs: usize,
    done: fn(&Fake) -> bool,
) -> (Engine, Fake) {
    let mut fake = Fake::new(subject, runs);
    let mut engine = Engine::new(fake::program(), options);
    engine.load(&mut fake, seeds.iter().map(|seed| seed.to_vec()).collect()).unwrap();
    while fake.runs_left > 0 && !done(&fake) {
        engine.step(&mut fake).unwrap();
        assert!(fake.owed.is_empty(), "new coverage was not stored");
        assert_eq!(engine.stats().corpus, fake.corpus.len());
        assert_eq!(engine.stats().corpus_bytes, fake.corpus.iter().map(Vec::len).sum());
    }
    (engine, fake)
}

fn fuzz(subject: Subject, options: Options, seeds: &[&[u8]], runs: usize) -> (Engine, Fake) {
    fuzz_until(subject, options, seeds, runs, |_| false)
}

#[track_caller]
fn assert_solved(subject: Subject, seeds: &[&[u8]], runs: usize) {
    for seed in 0..3 {
        let (engine, fake) =
            fuzz_until(subject, Options { seed, ..options() }, seeds, runs, |fake| fake.crashes > 0);
        assert!(fake.crashes > 0, "unsolved with seed {seed}: {:#?}", engine.stats());
    }
}

fn stage(engine: &Engine, stage: StageId) -> StageStats {
    engine.stats().stages.into_iter().find(|stats| stats.stage == stage).unwrap()
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn magic(p: &mut Probe, input: &[u8]) -> bool {
    p.greater(0, input.len() as u64, 19)
        && p.equal(1, big_endian(&input[..4]), 0xdead_beef)
        && p.equal(2, big_endian(&input[4..12]).swap_bytes(), 0x0123_4567_89ab_cdef)
        && p.switch(3, big_endian(&input[12..16]), &[7, 0x1000, 0x6865_6164])
        && p.greater(4, big_endian(&input[16..20]), 0x7654_3210)
        && !p.greater(5, big_endian(&input[16..20]), 0x7654_3211)
}

/// Never crashes, and has targets that stay out of reach.
fn letters(p: &mut Probe, input: &[u8]) -> bool {
    for &byte in input {
        _ = p.branch(0, byte.is_ascii_alphabetic())
            && p.equal(1, byte.into(), b'q'.into())
            && p.branch(2, false);
    }
    false
}

#[test]
fn integers_of_any_width_and_order_from_no_seeds() {
    assert_solved(magic, &[], 60_000);
}

#[test]
fn strings_of_other_lengths_and_at_the_end() {
    let subject: Subject = |p, input| {
        let words: [&[u8]; 3] = [b"a rather long keyword", b"no", b"terminal"];
        let fields: Vec<_> = input.split(|&byte| byte == b',').collect();
        p.branch(0, fields.len() == 3) && (0..3).all(|n| p.same(n as u32 + 1, fields[n], words[n]))
    };
    assert_solved(subject, &[b"x,something,"], 30_000);
    assert_solved(subject, &[b",,"], 30_000);
}

#[test]
fn a_number_in_decimal() {
    let subject: Subject = |p, input| {
        let number = input.strip_prefix(b"n=").and_then(|text| str::from_utf8(text).ok()?.parse().ok());
        p.branch(0, number.is_some()) && p.equal(1, number.unwrap(), 73_914_652)
    };
    assert_solved(subject, &[b"n=15"], 10_000);
}

#[test]
fn a_field_among_many_zeros() {
    let subject: Subject = |p, input| {
        p.branch(0, input.len() == 4000) && p.equal(1, big_endian(&input[2900..2904]), 0xfeed_f00d)
    };
    assert_solved(subject, &[&[0; 4000]], 10_000);
}

#[test]
fn a_length_that_is_compared() {
    assert_solved(|p, input| p.equal(0, input.len() as u64, 31_337), &[], 20_000);
}

#[test]
fn coverage_alone_leads_byte_by_byte() {
    let subject: Subject =
        |p, input| (0..).zip(b"cheese").all(|(n, byte)| p.branch(n, input.get(n as usize) == Some(byte)));
    assert_solved(subject, &[], 500_000);
}

#[test]
fn a_long_run_that_no_coverage_leads_to() {
    let subject: Subject = |p, input| {
        p.branch(0, input.starts_with(b"id=") && input.get(3).is_some_and(u8::is_ascii_digit))
            && input[3..].iter().take_while(|byte| byte.is_ascii_digit()).count() > 2000
    };
    assert_solved(subject, &[b"id=1;"], 100_000);
}

#[test]
fn a_dictionary_solves_what_logs_no_comparison() {
    let subject: Subject = |p, input| p.branch(0, input.starts_with(b"open sesame"));
    let dictionary = vec![b"decoy".to_vec(), b"open sesame".to_vec()];
    assert!(fuzz(subject, Options { dictionary, ..options() }, &[], 20_000).1.crashes > 0);
    assert_eq!(fuzz(subject, options(), &[], 20_000).1.crashes, 0);
}

#[test]
fn the_same_seed_gives_the_same_corpus() {
    let corpus = |seed, seeds: &[&[u8]]| fuzz(letters, Options { seed, ..options() }, seeds, 30_000).1.corpus;
    assert_eq!(corpus(5, &[b"ab", b"12"]), corpus(5, &[b"12", b"ab"]));
    assert_ne!(corpus(5, &[b"ab", b"12"]), corpus(6, &[b"ab", b"12"]));
}

#[test]
fn the_length_limit_grows_but_not_past_the_maximum() {
    let (engine, fake) =
        fuzz(letters, Options { max_len: Some(90), ..options() }, &[&[b'a'; 500], b"", b"1"], 100_000);
    assert_eq!((engine.stats().length_limit, fake.longest), (90, 90));
}

#[test]
fn an_entry_is_trimmed_to_what_its_path_needs() {
    let subject: Subject = |p, input| {
        p.branch(0, input.windows(6).any(|window| window == b"needle"));
        false
    };
    let seed = [&[b'.'; 700][..], b"needle", &[b'.'; 300]].concat();
    let (_, fake) = fuzz(subject, options(), &[&seed], 20_000);
    assert_eq!(fake.corpus, [b"".to_vec(), b"needle".to_vec()].into());
}

#[test]
fn seeds_that_all_crash_are_still_mutated() {
    let subject: Subject =
        |p, input| !p.branch(0, input.starts_with(b"a long header")) || input.ends_with(b"!");
    let (_, fake) = fuzz(subject, options(), &[b"a long header, then!"], 5_000);
    assert!(fake.corpus.first().is_some_and(|input| input.starts_with(b"a long header")));
}

#[test]
fn a_seed_of_16_mib_is_kept_whole() {
    let subject: Subject = |p, input| {
        p.greater(0, input.len() as u64, (16 << 20) - 1);
        false
    };
    let (_, fake) = fuzz(subject, options(), &[&vec![7; 16 << 20]], 20_000);
    assert_eq!(fake.corpus.iter().map(Vec::len).max(), Some(16 << 20));
}

#[test]
fn slow_inputs_get_few_runs_and_endless_ones_are_stopped() {
    const SLOW: u64 = 200_000;
    let subject: Subject = |p, input| {
        if p.branch(0, input.len() >= 5000) {
            p.work += if input.len() > 5000 { u64::MAX / 2 } else { SLOW };
        }
        false
    };
    let (engine, fake) = fuzz(subject, options(), &[&[0; 5000], b"fast"], 200_000);
    let work_per_run = engine.stats().stages.iter().map(|stage| stage.work).sum::<u64>() / 200_000;
    assert!(fake.slow_runs > 0 && work_per_run < SLOW / 50, "{:?}", engine.stats());
}

#[test]
fn the_campaign_may_end_at_any_run() {
    for runs in (0..40).chain((40..4000).step_by(97)) {
        let (mut engine, mut fake) = fuzz(magic, options(), &[&[0; 100], b"seed"], runs);
        let corpus = fake.corpus.len();
        (0..50).for_each(|_| _ = engine.step(&mut fake).unwrap());
        engine.remeasure(&mut fake).unwrap();
        assert_eq!(fake.corpus.len(), corpus);
        assert_eq!(engine.stats().stages.iter().map(|stage| stage.runs).sum::<u64>(), runs as u64);
    }
}

#[test]
fn guidance_runs_only_while_a_target_lies_ahead() {
    let guided_runs = |subject, guidance: bool| {
        let without = if guidance { Vec::new() } else { vec![Part::Guidance] };
        stage(&fuzz(subject, Options { without, ..options() }, &[], 30_000).0, StageId::Guided).runs
    };
    assert!(guided_runs(letters, true) > 0);
    assert_eq!(guided_runs(letters, false), 0);
    assert_eq!(guided_runs(|p, _| !(0..fake::CONDITIONALS).all(|n| p.branch(n, true)), true), 0);
}

#[test]
fn warm_up_and_cold_coverage() {
    let (mut engine, mut fake) = fuzz(letters, options(), &[b"q"], 2);
    assert_eq!(engine.warm_up_offer().map(|inputs| inputs.get(0).to_vec()), Some(b"q".to_vec()));
    assert!(engine.warm_up_offer().is_none());
    assert_eq!((engine.stats().edges_covered, engine.stats().targets_reached), (3, 2));

    fake.subject = |p, _| p.branch(0, false);
    fake.runs_left = 10;
    engine.remeasure(&mut fake).unwrap();
    assert_eq!(engine.stats().edges_covered, 4);

    engine.credit(&[(4, 1), (u32::MAX, 1)]);
    assert_eq!((engine.stats().edges_covered, engine.stats().targets_reached), (5, 3));
}

#[test]
fn an_input_is_solved_from_by_one_engine_of_a_team() {
    use asiago_engine::{Claims, Finder, Share, Team};

    fn door(p: &mut Probe, input: &[u8]) -> bool {
        p.branch(0, input.len() >= 16) && p.equal(1, big_endian(&input[..8]), 0x0123_4567_89ab_cdef)
    }
    let seed = || vec![b"a seed that is long enough".to_vec()];
    // Whether it patches the seed, and whether it trims it.
    let efforts = |team: Option<Team>, finder: Option<(Finder, Share)>| {
        let (mut fake, mut engine) =
            (Fake::new(door, 5000), Engine::new(fake::program(), Options { team, ..options() }));
        engine.load(&mut fake, if finder.is_some() { Vec::new() } else { seed() }).unwrap();
        if let Some((finder, lease)) = finder {
            engine.set_lease(lease);
            engine.adopt(&mut fake, seed(), finder).unwrap();
        }
        while fake.runs_left > 0 {
            engine.step(&mut fake).unwrap();
        }
        [StageId::Compare, StageId::Trim].map(|which| stage(&engine, which).runs > 0)
    };
    let halves = [0, 1].map(|seat| Share { seat, seats: 2 });
    let claims = std::sync::Arc::new(Claims::new(&fake::program()));
    let mut of_seed = halves.map(|seeds| efforts(Some(Team { claims: claims.clone(), seeds }), None));
    let mut of_fleet = halves.map(|lease| efforts(None, Some((Finder::OtherMachine, lease))));
    of_seed.sort_unstable();
    of_fleet.sort_unstable();
    assert_eq!(of_seed, [[false, false], [true, true]]);
    assert_eq!(of_fleet, [[false, false], [true, false]]);
    assert_eq!(efforts(None, Some((Finder::Teammate, Share::default()))), [false, false]);
}
