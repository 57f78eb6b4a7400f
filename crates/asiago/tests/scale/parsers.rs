//! Our own parsers, fed with our own mutations of sound input. None may panic, and nor may what uses its result.
//!
//! `ASIAGO_PARSER_EFFORT=100` makes that many times the runs, and `ASIAGO_PARSER_SEED` makes other ones.

use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::LazyLock;

use asiago_engine::Dictionary;
use asiago_fleet::{BugRow, NodeRow, Overview, Server, message, reply};
use asiago_mutate::{Material, Mutation, Rng, Style};
use asiago_program::{Change, Chooser, Frame, Place, Program, Sanitizer};
use asiago_store::{Policy, Store};
use asiago_variant::cache::Cache;
use asiago_variant::section::{self, Capture, Link, LinkInput, Object, Packed, Record, Unit};
use asiago_variant::{Captured, Digest};

use crate::common::{Workspace, source};
use crate::{STEADY, count_from, harness};

const TOKENS: &str = "0 -1 4294967295 4294967296 9223372036854775807 18446744073709551615 1e308 -1e308 null [] {} \"\" \
    é 𝄞 \u{feff} \u{202e} \u{1b}[ \r\n \n \\x \\u0000 ../ / : , @@ # % ( <";

struct Pool(Vec<Vec<u8>>, Vec<&'static str>);

impl Material for Pool {
    fn other(&self, rng: &mut Rng) -> Option<&[u8]> {
        rng.pick(&self.0).map(Vec::as_slice)
    }

    fn token(&self, rng: &mut Rng) -> Option<&[u8]> {
        rng.pick(&self.1).map(|token| token.as_bytes())
    }

    fn symbol(&self, rng: &mut Rng) -> Option<u8> {
        let other = self.other(rng)?;
        rng.pick(other).copied()
    }

    fn operands(&self, _: &mut Rng) -> Option<(&[u8], &[u8])> {
        None
    }
}

/// `parse` tells whether it made something of the input. Such inputs are mutated further.
fn mutate(name: &str, runs: u64, seeds: &[impl AsRef<[u8]>], mut parse: impl FnMut(&[u8]) -> bool) {
    let mut pool =
        Pool(seeds.iter().map(|seed| seed.as_ref().to_vec()).collect(), TOKENS.split(' ').collect());
    assert!(pool.0.iter().all(|seed| parse(seed)), "a seed of {name} is not sound");
    let mut buffer = vec![0; 2 * pool.0.iter().map(Vec::len).max().unwrap() + 256];
    let mut rng = Rng::new(count_from("ASIAGO_PARSER_SEED", 1));
    let (runs, mut accepted) = (runs * count_from("ASIAGO_PARSER_EFFORT", 1), 0);
    for _ in 0..runs {
        let parents = if rng.one_in(2) { &pool.0[..seeds.len()] } else { &pool.0 };
        let parent = rng.pick(parents).unwrap();
        buffer[..parent.len()].copy_from_slice(parent);
        let (style, is_stacked) =
            (*rng.pick(&[Style::Havoc, Style::Overwrite, Style::Splice]).unwrap(), rng.one_in(3));
        let mut mutation = Mutation::new(&mut buffer, parent.len(), &mut rng, &pool);
        if is_stacked {
            mutation.stack(style)
        } else {
            mutation.once(style)
        };
        let input = mutation.bytes().to_vec();
        let Ok(is_accepted) = panic::catch_unwind(AssertUnwindSafe(|| parse(&input))) else {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("panic-{name}"));
            fs::write(&path, input).unwrap();
            panic!("the input is in {}", path.display());
        };
        if is_accepted {
            accepted += 1;
            pool.0.push(input);
            if pool.0.len() > 256 {
                pool.0.swap_remove(seeds.len() + rng.below(200));
            }
        }
    }
    println!("{name}: {runs} inputs, {accepted} accepted");
    assert!(accepted > runs / 50, "only {accepted} of {runs} inputs got anywhere in {name}");
}

/// Writing over a file would wait for the disk.
fn replace(path: &Path, bytes: &[u8]) {
    let _ = fs::remove_file(path);
    fs::write(path, bytes).unwrap();
}

static MODEL: LazyLock<Program> = LazyLock::new(|| {
    let space = harness("scale/rooms.c");
    let cache = Cache::at(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"), u64::MAX).unwrap();
    Captured::open(&space.path("program")).unwrap().with_cache(cache).program(&[Sanitizer::Address]).unwrap()
});

fn choose(add: impl FnOnce(&mut Chooser) -> Result<(), String>) -> bool {
    static SOURCE: LazyLock<String> = LazyLock::new(|| fs::read_to_string(source("scale/rooms.c")).unwrap());
    let read_source = |_: &str| Some(SOURCE.clone());
    let mut chooser = Chooser::new(&MODEL, &read_source);
    add(&mut chooser).is_ok() && !chooser.finish().0.waypoints.is_empty()
}

#[test]
fn dictionary() {
    let seeds = ["\u{feff}# words\r\nname@2=\"a\\x41\\\\\\\"\"\n\"\\n\\101\"\n\"\"\n bare\n"];
    mutate("dictionary", 20_000, &seeds, |text| {
        let Dictionary { tokens, warnings } = Dictionary::parse(text);
        assert!(
            tokens.concat().len() <= text.len()
                && warnings.iter().all(|warning| !warning.to_string().is_empty())
        );
        !tokens.is_empty()
    });
}

#[test]
fn patch() {
    let seeds = [
        "diff --git a/rooms.c b/rooms.c\n--- a/scale/rooms.c\n+++ b/scale/rooms.c\t2020\n@@ -10,3 +10,3 @@ f\n a\n-b\n+c\n d\n\
         @@ -17 +16,0 @@\n-gone\n\\ No newline\n--- a/old.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-all\n",
        "--- \"a/rooms.c\"\r\n+++ rooms.c\r\n@@ -1,1 +14,2 @@\r\n+x\r\n+y\r\n-z\r\n",
    ];
    mutate("patch", 5000, &seeds, |text| choose(|chooser| chooser.add_patch(&Change::parse_patch(text))));
}

#[test]
fn trace() {
    let seeds = [
        "==1==ERROR: AddressSanitizer: heap-use-after-free\n    #0 0x4d in __asan_memcpy (/f+0x4d) (BuildId: 19)\n    \
         #1 0x51 in dairy /src/rooms.c:14:3\n    #2 0x52 in ns::get<a>(char const*) const rooms.c:43\n\
         freed by thread T0 here:\n    #0 0x51 in LLVMFuzzerTestOneInput rooms.c:47\nSUMMARY: x rooms.c:14:3\n",
        "#0  loft (byte=0x1 \"a #3 (\") at rooms.c:17\n#1  0x55 in LLVMFuzzerTestOneInput (a=1,\n    b=2)\n    at rooms.c:43\n",
        "[job 12] \u{1b}[1mrooms.c:11:9: runtime error: shift\u{1b}[0m\r\n",
    ];
    mutate("trace", 5000, &seeds, |text| choose(|chooser| chooser.add_report(&Frame::parse_report(text))));
}

#[test]
fn list_of_targets() {
    let seeds = ["# places\nrooms.c:11\nscale/rooms.c:14:3\nloft\nns::parse(char const*)\n"];
    mutate("list", 2000, &seeds, |text| choose(|chooser| chooser.add_list(&Place::parse_list(text))));
}

#[test]
fn bitcode_section() {
    let code = b"BC code, code, code and more code";
    let records = [
        Record::Unit(Packed::new(Unit { source: "a.c".into(), ..Unit::default() }, code)),
        Record::Object(Packed::new(
            Object {
                name: "b.o".into(),
                lazy: true,
                capture_error: Some("why".into()),
                role: Default::default(),
            },
            code,
        )),
        Record::Link(Link {
            inputs: vec![LinkInput::Named("m".into())],
            symbols: vec![7],
            ..Link::default()
        }),
    ];
    let read = |bytes: &[u8]| {
        let Ok(records) = section::read(bytes) else { return false };
        for record in &records {
            match record {
                Record::Unit(unit) => assert!(unit.unpack().ok().is_none_or(|unpacked| unpacked == code)),
                Record::Object(object) => drop(object.unpack()),
                _ => {}
            }
        }
        drop(Capture::assemble(records.clone(), records));
        true
    };
    let frames = records.map(|record| section::write(&[record]).unwrap());
    mutate("section", 10_000, &[frames.concat()], |bytes| read(bytes) || bytes.starts_with(b"ASIAGO"));
    // Behind the checksum, which damage alone would never pass.
    let bodies = frames.each_ref().map(|frame| &frame[32..]);
    mutate("record", 10_000, &bodies, |body| {
        read(&[&frames[0][..8], &(body.len() as u64).to_le_bytes(), &Digest::of_bytes(body).0, body].concat())
    });
}

#[test]
fn stored_state() {
    let space = harness("scale/rooms.c");
    space.write("seeds/a", "brie!");
    space.asiago(&format!("fuzz program -i seeds -o out --runs 300 {STEADY}")).exits(1);
    let finding = format!("findings/{}/finding.json", space.list("out/findings")[0]);
    let out = space.path("out");
    for file in ["asiago.json", "status.json", "history.jsonl", "coverage.json", &finding] {
        let sound = fs::read(out.join(file)).unwrap();
        mutate(file.rsplit('/').next().unwrap(), 400, &[&sound], |bytes| {
            replace(&out.join(file), bytes);
            if let Ok(campaign) = asiago_report::Campaign::read(&out, Path::new("/")) {
                drop((
                    asiago_report::html(&campaign),
                    asiago_report::sarif(&campaign),
                    campaign.coverage.as_ref().map(asiago_report::lcov),
                ));
            }
            file == "history.jsonl" || serde_json::from_slice::<serde_json::Value>(bytes).is_ok()
        });
        fs::write(out.join(file), sound).unwrap();
    }
    let (sound, mut store) = (fs::read(out.join("status.json")).unwrap(), Store::open(&out).unwrap());
    mutate("resumed-status", 400, &[sound], |bytes| {
        replace(&out.join("status.json"), bytes);
        let status = store.load_status().unwrap();
        assert!(status.starts.checked_add(1).is_some() && status.elapsed_s.is_finite());
        store.take_damage().iter().map(|damage| fs::remove_file(&damage.path).unwrap()).count() == 0
    });
}

#[test]
fn accepted_findings() {
    let space = Workspace::new();
    mutate("accepted", 1000, &["# known\n0123456789ab\nmemory-leak src/a.c:12\nabort parse\n"], |text| {
        replace(&space.path("accepted"), text);
        Policy::read(Vec::new(), Some(&space.path("accepted"))).is_ok()
    });
}

#[test]
fn fleet_messages() {
    let replies = [
        "*2\r\n*2\r\n$1\r\ni\r\n*2\r\n*2\r\n$3\r\n1-0\r\n*4\r\n$4\r\nfrom\r\n$2\r\nme\r\n$5\r\ninput\r\n$1\r\nx\r\n\
         *2\r\n$3\r\n2-0\r\n*2\r\n$7\r\nfinding\r\n$0\r\n\r\n\
         *2\r\n$1\r\nc\r\n*1\r\n*2\r\n$3\r\n3-1\r\n*2\r\n$5\r\ncalls\r\n$11\r\n12345678123\r\n",
        "*4\r\n:12\r\n$-1\r\n-ERR no\r\n*-1\r\n",
    ];
    mutate("reply", 20_000, &replies, |mut wire| {
        let Ok(reply) = reply::read(&mut wire) else { return false };
        assert!(message::entries(&reply, "me").iter().all(|entry| entry.id.is_ascii()));
        reply.into_sequence().into_iter().flatten().for_each(|item| _ = redis::from_redis_value::<u64>(item));
        true
    });
    let rows = [
        r#"{"id":"a","lease_ends_ms":9,"seat":1,"seats":2,"workers":2,"execs":100,"elapsed_s":1.5,"edges_covered":3}"#,
        r#"{"id":"ab","kind":"abort","place":"f at a.c:1","also":["cd"]}"#,
    ];
    mutate("row", 10_000, &rows, |text| {
        let value = redis::Value::BulkString(text.to_vec());
        let (node, bug) = (message::row::<NodeRow>(&value), message::row::<BugRow>(&value));
        let nodes = [node.clone(), node.clone()].into_iter().flatten().collect();
        serde_json::to_string(&Overview::of("name".into(), nodes, bug.into_iter().collect(), 1, 5)).unwrap();
        node.is_some()
    });
    mutate("url", 10_000, &["rediss://me:p%40é@[::1]:7/2", "redis://host"], |url| {
        Server::parse(&String::from_utf8_lossy(url), None)
            .is_ok_and(|server| !server.to_string().contains('@'))
    });
}
