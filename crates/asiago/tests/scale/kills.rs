//! `kill -9` at random moments. `ASIAGO_KILLS=200` runs it at length.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use asiago_mutate::Rng;
use asiago_store::{Folder, sha1};

use crate::common::Workspace;
use crate::{Background, STEADY, count_from, harness, number, processes, wait_for};

/// A young campaign writes the most, so each folder takes only so many kills.
const KILLS_PER_FOLDER: u64 = 4;

/// How many edges and hit counts the inputs in `seen` have that the corpus lacks.
fn features_lost(space: &Workspace, seen: &str, out: &str) -> u64 {
    let _ = fs::remove_dir_all(space.path("merged"));
    for name in space.list(&format!("{out}/corpus")) {
        space
            .write(&format!("merged/{name}"), fs::read(space.path(&format!("{out}/corpus/{name}"))).unwrap());
    }
    let merge = format!("merge program {seen} -o merged --hit-counts --timeout 20s --json");
    number(&space.asiago(&merge).exits(0).json()["features_added"])
}

#[test]
fn a_kill_at_any_moment_loses_nothing_and_leaves_nothing() {
    let (space, env) = (harness("scale/rooms.c"), [("SHALLOW", "1")]);
    space.write("seeds/a", "gouda");
    space.write("seeds/b", "brie!");
    let fuzz = |out: &str, jobs: usize| format!("fuzz program -i seeds -o {out} -j {jobs} {STEADY}");
    space.asiago(&format!("{} --runs 1", fuzz("derived", 1)));
    // The kills are spread over the time that this machine takes to start, to confirm and to minimize.
    let started = Instant::now();
    space.asiago_with(&env, &format!("{} --runs 3000", fuzz("timed", 2))).exits(1);
    let (span, mut rng) = (started.elapsed().min(Duration::from_secs(2)), Rng::new(1));

    let (kills, mut with_inputs, mut with_findings) = (count_from("ASIAGO_KILLS", 8), 0, 0);
    for round in 0..kills.div_ceil(KILLS_PER_FOLDER) {
        let (out, seen) = (format!("out{round}"), format!("seen{round}"));
        let mut findings = BTreeSet::new();
        for _ in 0..KILLS_PER_FOLDER {
            let mut campaign = Background::asiago(&space, "fuzz", &env, &fuzz(&out, 1 + rng.below(3)));
            let due = Instant::now() + span.mul_f64(rng.fraction());
            // Whatever has once been in the folder, or been announced, must stay.
            while Instant::now() < due {
                for entry in fs::read_dir(space.path(&out).join("corpus")).into_iter().flatten().flatten() {
                    let name = entry.file_name().into_string().unwrap();
                    let copy = format!("{seen}/{name}");
                    if let Some(Ok(bytes)) = (!space.path(&copy).exists()).then(|| fs::read(entry.path())) {
                        assert_eq!(sha1(&bytes), name);
                        space.write(&copy, bytes);
                    }
                }
                std::thread::sleep(Duration::from_millis(20).min(due - Instant::now().min(due)));
            }
            campaign.child.kill().unwrap();
            assert_eq!(campaign.child.wait().unwrap().code(), None, "{}", campaign.output());
            wait_for("the end of all processes", || processes(&space).is_empty());

            let output = campaign.output();
            assert!(!output.contains("set aside"), "{output}");
            findings.extend(
                output.lines().filter_map(|line| Some(line.strip_prefix("finding ")?.get(..12)?.to_owned())),
            );
            let Ok(folder) = Folder::open(&space.path(&out)) else {
                assert!(findings.is_empty() && !space.path(&seen).exists());
                continue;
            };
            let (stored, damaged) = folder.findings().unwrap();
            assert_eq!(damaged, []);
            assert!(
                findings.iter().all(|id| stored.iter().any(|finding| finding.ids().any(|own| own == id)))
            );
            findings.extend(stored.iter().map(|finding| finding.bug.id.clone()));
            // An input may have made way for a shorter one.
            if space.path(&seen).exists() {
                assert_eq!(features_lost(&space, &seen, &out), 0, "in round {round}");
                with_inputs += 1;
            }
            with_findings += u64::from(!findings.is_empty());
        }
        let run = space.asiago_with(&env, &format!("{} --runs 300", fuzz(&out, 2))).exits(1);
        assert!(!run.stderr.contains("set aside"), "{}", run.transcript());
        assert!(number(&space.status(&out)["findings_confirmed"]) >= 2);
        for finding in space.findings(&out) {
            let input = finding["input"].as_str().unwrap();
            space.asiago_with(&env, &format!("replay program {input} --timeout 20s")).exits(1);
        }
    }
    println!("of {kills} kills, {with_inputs} came with inputs stored and {with_findings} with findings");
}
