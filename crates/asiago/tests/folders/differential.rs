//! Programs that combine habits, with a planted bug or none, get plain clang's verdict from `fuzz` and `replay`.
//!
//! `ASIAGO_TEST_PROGRAMS` says how many to try, and `ASIAGO_TEST_FIRST_PROGRAM` with which number to start.

use std::env;
use std::fs::File;

use asiago_mutate::Rng;

use super::*;

const BUGS: [&str; 10] =
    ["HEAP", "FREED", "TWICE", "STACK", "GLOBAL", "STRING", "ADD", "LEAK", "WILD", "STALE"];
const HABITS: [&str; 6] = ["STATE", "THREAD", "BACKGROUND", "HANDLERS", "JUMP", "ARGUMENT"];
const TEMPORARY_FILES: [&str; 4] =
    ["TMPFILE", "TEMPORARY_IN=\"/tmp\"", "TEMPORARY_IN=\"/var/tmp\"", "TEMPORARY_IN=\"/dev/shm\""];
const OPTIONS: [(&str, &str); 6] = [
    ("ASAN_OPTIONS", "detect_leaks=0"),
    ("ASAN_OPTIONS", "allocator_may_return_null=1:strict_string_checks=1"),
    ("ASAN_OPTIONS", "include=more.options"),
    ("LSAN_OPTIONS", "suppressions=leak.supp"),
    ("UBSAN_OPTIONS", "suppressions=undefined.supp"),
    ("UBSAN_OPTIONS", "halt_on_error=1"),
];

#[derive(Debug)]
struct Program {
    entry: &'static str,
    bug: Option<&'static str>,
    /// For the compiler, without the bug.
    flags: String,
    args: Vec<&'static str>,
    env: Vec<(&'static str, &'static str)>,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.below(choices.len())]
}

impl Program {
    fn generate(number: u64) -> Self {
        let rng = &mut Rng::new(number);
        let entry = pick(rng, &["HARNESS", "HARNESS", "FILE_ARGUMENT", "STANDARD_INPUT"]);
        let bug = (rng.below(4) > 0).then(|| pick(rng, &BUGS));
        let mut habits: Vec<_> = HABITS.into_iter().filter(|_| rng.below(3) == 0).collect();
        habits.extend((rng.below(3) == 0).then(|| pick(rng, &TEMPORARY_FILES)));
        let level = pick(rng, &["-O0", "-O1", "-O2", "-O3", "-Os"]);
        let defines: Vec<_> = habits.iter().map(|habit| format!("-D{habit}")).collect();
        let args = habits.contains(&"ARGUMENT").then_some("--deep").into_iter();
        Self {
            entry,
            bug,
            flags: format!("-w -g -pthread {level} -D{entry} {}", defines.join(" ")),
            args: args.chain((entry == "FILE_ARGUMENT").then_some("@@")).collect(),
            env: (rng.below(2) == 0).then(|| pick(rng, &OPTIONS)).into_iter().collect(),
        }
    }

    fn flags(&self, bug: Option<&str>) -> String {
        let fuzzer = if self.entry == "HARNESS" { "-fsanitize=fuzzer" } else { "" };
        format!("{} {fuzzer} -DBUG_{}", self.flags, bug.unwrap_or("NONE"))
    }

    /// The kind of the first report, in asiago's words.
    fn clangs_verdict(&self, space: &Workspace) -> Option<String> {
        let mut clang = space.command("clang-22");
        clang.args(self.flags(self.bug).split_whitespace()).arg(source("folders/habits.c"));
        run(clang.args(["-fsanitize=address,undefined", "-o", "stock"])).exits(0);
        let mut stock = space.command(space.path("stock"));
        stock.envs(self.env.iter().copied()).args(self.args.iter().filter(|arg| **arg != "@@"));
        match self.entry {
            "HARNESS" => stock.args(["seeds/fine", "seeds/bug", "seeds/bug"]),
            "FILE_ARGUMENT" => stock.arg("seeds/bug"),
            _ => stock.stdin(File::open(space.path("seeds/bug")).unwrap()),
        };
        let ended = run(&mut stock);
        let summary = ended.stderr.lines().find_map(|line| line.strip_prefix("SUMMARY: "));
        match summary.and_then(|line| line.split(' ').nth(1)) {
            Some("undefined-behavior") => Some("signed-integer-overflow".into()),
            Some(bytes) if bytes.parse::<u64>().is_ok() => Some("memory-leak".into()),
            Some("deadly") => Some("abort".into()),
            Some(kind) => Some(kind.into()),
            None if ended.code.is_none() => Some("abort".into()),
            None => {
                ended.exits(0);
                None
            }
        }
    }

    fn check(&self) -> Result<(), String> {
        let space = Workspace::new();
        space.write("seeds/fine", "fine");
        space.write("seeds/bug", "Bug");
        space.write("more.options", "detect_leaks=0\nredzone=32\n");
        space.write("leak.supp", "leak:planted\n");
        space.write("undefined.supp", "signed-integer-overflow:planted\n");
        let verdict = self.clangs_verdict(&space);
        let expect = |run: Run, code: bool| match run.code == Some(code.into()) {
            true => Ok(()),
            false => Err(format!(
                "clang says {verdict:?}, but this exits with {:?}: {}",
                run.code,
                run.transcript()
            )),
        };

        space.build("folders/habits.c", "program", &self.flags(self.bug));
        let runs = if self.bug == Some("STALE") && verdict.is_some() { 50_000 } else { 200 };
        let limits = format!("--seed 1 --runs {runs} --stop-on-finding --timeout 20s --fail-on all");
        let fuzz = format!("fuzz program -i seeds -o out {limits} -- {}", self.args.join(" "));
        expect(space.asiago_with(&self.env, &fuzz), verdict.is_some())?;
        let findings = space.findings("out");
        // Behind the program's own handler, clang sees only the abort that follows the fault.
        let agrees =
            |kind: &str| verdict.as_deref().is_some_and(|it| it == kind || (it, kind) == ("abort", "SEGV"));
        if !findings
            .iter()
            .all(|finding| finding["confirmed"] == true && agrees(finding["kind"].as_str().unwrap()))
        {
            return Err(format!("clang says {verdict:?}, but the findings are {findings:#?}"));
        }

        // The folder supplies the arguments and the options.
        expect(space.asiago("replay program out seeds --fail-on all"), verdict.is_some())?;
        if verdict.is_some() {
            space.build("folders/habits.c", "program", &self.flags(None));
            expect(space.asiago("replay program out seeds"), false)?;
        }
        Ok(())
    }
}

#[test]
fn fuzz_and_replay_give_plain_clangs_verdict() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (first, count) = (number("ASIAGO_TEST_FIRST_PROGRAM", 0), number("ASIAGO_TEST_PROGRAMS", 4));
    let fails = |&number: &u64| {
        let program = Program::generate(number);
        program.check().inspect_err(|why| eprintln!("program {number}, {program:?}: {why}")).is_err()
    };
    let failed: Vec<_> = (first..first + count).filter(fails).collect();
    assert!(failed.is_empty(), "the verdict differs from clang's on the programs {failed:?}");
}
