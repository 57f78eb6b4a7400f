//! The cases of `tests/detection` get the verdict of a plain clang build, with every metadata structure
//! and every way of resetting.

mod common;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use common::{CC, Workspace, run, source};
use serde_json::Value;

const CLANG: &str = "clang-22";
const CLEAN: &str = "clean";
const RESETS: [&str; 4] = ["auto", "snapshot", "fork", "none"];

#[derive(Clone)]
struct Case {
    file: String,
    name: String,
    stock_kind: String,
    our_kind: String,
}

/// One folder of cases, built three times: `plain` by clang, and `harness` and `program` by asiago-cc.
struct Suite {
    folder: PathBuf,
    /// What `--sanitizers` is given.
    sanitizers: &'static str,
    cases: Vec<Case>,
}

static ADDRESS: LazyLock<Suite> = LazyLock::new(|| Suite::build("address", "address,leak", &[]));
static MEMORY: LazyLock<Suite> = LazyLock::new(|| Suite::build("memory", "memory", &[]));
static CONFIGURED: LazyLock<Suite> = LazyLock::new(|| {
    let list = format!("-fsanitize-ignorelist={}", source("detection/configured/ignored.txt"));
    Suite::build("configured", "address,leak", &[&list])
});

impl Suite {
    fn build(name: &str, sanitizers: &'static str, flags: &[&str]) -> Self {
        Self::build_with(name, sanitizers, flags, &[])
    }

    fn build_with(name: &str, sanitizers: &'static str, flags: &[&str], libraries: &[&str]) -> Self {
        // A static is never dropped, so the builds go where the next run replaces them.
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("detection").join(name).join(sanitizers);
        _ = fs::remove_dir_all(&folder);
        let files = fs::read_dir(source(&format!("detection/{name}"))).unwrap();
        let mut sources: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        sources.retain(|path| path.extension().is_some_and(|extension| extension != "txt"));
        sources.extend(["harness.c", "main.c"].map(|file| source(&format!("detection/{file}")).into()));
        sources.sort();
        let is_cxx = sources.iter().any(|path| path.extension().is_some_and(|extension| extension == "cc"));

        let workspace = Workspace::new();
        let sanitize = format!("-fsanitize={}", sanitizers.split(',').next().unwrap());
        let compile = |compiler: &str, objects: &str| {
            let objects = folder.join(objects);
            fs::create_dir_all(&objects).unwrap();
            let mut command = workspace.command(compiler);
            run(command
                .current_dir(&objects)
                .args(["-O2", "-c"])
                .args((compiler == CLANG).then_some("-gline-tables-only"))
                .arg(&sanitize)
                .args(flags)
                .args(&sources))
            .exits(0);
            sources
                .iter()
                .map(|path| objects.join(path.file_name().unwrap()).with_extension("o"))
                .collect::<Vec<_>>()
        };
        let link = |compiler: &str, objects: &[_], flag: Option<&str>, output: &str| {
            let mut command = workspace.command(compiler);
            command.args(is_cxx.then_some("--driver-mode=g++")).args(objects).arg(&sanitize).args(flag);
            run(command.args(libraries).arg("-o").arg(folder.join(output))).exits(0);
        };
        link(CLANG, &compile(CLANG, "plain-objects"), None, "plain");
        let mut objects = compile(CC, "objects");
        link(CC, &objects, None, "program");
        objects.retain(|object| !object.ends_with("main.o"));
        link(CC, &objects, Some("-fsanitize=fuzzer"), "harness");

        let listing = run(&mut workspace.command(folder.join("plain"))).exits(0).stdout;
        let case = |line: &str| {
            let [file, name, stock_kind, our_kind] =
                <[&str; 4]>::try_from(line.split(' ').collect::<Vec<_>>()).unwrap().map(String::from);
            Case { file, name, stock_kind, our_kind }
        };
        Self { folder, sanitizers, cases: listing.lines().map(case).collect() }
    }

    fn case(&self, name: &str) -> &Case {
        self.cases.iter().find(|case| case.name == name).unwrap_or_else(|| panic!("there is no case {name}"))
    }

    /// What clang's own runtime says about one case, in a process of its own.
    fn plain_verdict(&self, case: &Case, options: &str) -> String {
        self.plain_run(case, options).0
    }

    /// The verdict, and the offsets in the program of the report's first stack.
    fn plain_run(&self, case: &Case, options: &str) -> (String, Vec<String>) {
        let workspace = Workspace::new();
        workspace.write("input", &case.name);
        let mut command = workspace.command(self.folder.join("plain"));
        let options = format!("symbolize=0:{options}");
        let ended = run(command.arg("input").env("ASAN_OPTIONS", &options).env("MSAN_OPTIONS", &options));
        let summary = ended.stderr.lines().find_map(|line| line.strip_prefix("SUMMARY: "));
        let verdict = match (summary, ended.code) {
            (Some(summary), _) if summary.contains("leaked in") => "memory-leak",
            (Some(summary), _) => summary.split(' ').nth(1).unwrap(),
            (None, Some(0)) => CLEAN,
            (None, None) => "abort",
            (None, Some(_)) => panic!("{}", ended.transcript()),
        };
        let frames =
            ended.stderr.lines().skip_while(|line| !line.contains("#0 ")).take_while(|line| !line.is_empty());
        let offsets = frames.filter_map(|line| Some(line.split_once("/plain+")?.1.split_once(')')?.0.into()));
        (verdict.into(), offsets.collect())
    }

    /// The verdicts of one `asiago replay`, by case, and the reset that it says it used.
    fn replay(
        &self,
        program: &str,
        cases: &[&Case],
        flags: &str,
        options: &str,
    ) -> (BTreeMap<String, String>, String) {
        let workspace = Workspace::new();
        for case in cases {
            workspace.write(&format!("inputs/{}", case.name), &case.name);
        }
        let mut command = workspace.command(common::ASIAGO);
        command.arg("replay").arg(self.folder.join(program)).env("ASAN_OPTIONS", options);
        command.args(["inputs", "--json", "--timeout", "30s", "--sanitizers", self.sanitizers]);
        command.args(flags.split_whitespace()).args(if program == "program" {
            &["--", "@@"][..]
        } else {
            &[]
        });
        let output = run(&mut command).json();
        let verdict = |result: &Value| {
            let name = result["input"].as_str().unwrap().rsplit('/').next().unwrap();
            (name.into(), result["kind"].as_str().unwrap_or(CLEAN).into())
        };
        (
            output["results"].as_array().unwrap().iter().map(verdict).collect(),
            output["reset"].as_str().unwrap().into(),
        )
    }

    /// Returns each case that a check has stopped, with its stack.
    fn check_plain(&self) -> Vec<(&Case, Vec<String>)> {
        let runs: Vec<_> = self.cases.iter().map(|case| (case, self.plain_run(case, ""))).collect();
        let wrong = runs.iter().filter(|(case, (verdict, _))| *verdict != case.stock_kind);
        let wrong =
            wrong.map(|(case, (verdict, _))| format!("{}: {verdict}, not {}", case.name, case.stock_kind));
        assert_none(wrong.collect());
        let is_checked =
            |case: &Case| ![CLEAN, "memory-leak", "stack-overflow", "abort"].contains(&&*case.stock_kind);
        runs.into_iter()
            .filter(|(case, _)| is_checked(case))
            .map(|(case, (_, stack))| (case, stack))
            .collect()
    }

    /// The innermost line of the suite's own in each stack, as `FILE:LINE`.
    fn faulty_lines<'a>(&self, failures: &[(&'a Case, Vec<String>)]) -> Vec<(&'a Case, String)> {
        let mut command = Workspace::new().command(asiago_variant::tools::symbolizer().unwrap());
        command.current_dir(&self.folder).args(["--obj=plain", "--output-style=JSON"]);
        let symbols = run(command.args(failures.iter().flat_map(|(_, stack)| stack))).exits(0).json();
        let mut symbols = symbols.as_array().unwrap().iter();
        let line = |(case, stack): &(&'a Case, Vec<String>)| {
            let own: Vec<_> = symbols.by_ref().take(stack.len()).collect();
            let mut frames = own.into_iter().flat_map(|symbol| symbol["Symbol"].as_array().unwrap());
            let frame = frames.find(|frame| frame["FileName"].as_str().unwrap().contains("/detection/"))?;
            Some((*case, place(&frame["FileName"], &frame["Line"])))
        };
        failures.iter().filter_map(line).collect()
    }

    /// Replays every case under each of `resets`, and lists all wrong verdicts at once.
    fn check(&self, program: &str, metadata: &str, resets: &[&str]) {
        let (untracked, tracked): (Vec<_>, Vec<_>) =
            self.cases.iter().partition(|case| case.file.starts_with("untracked"));
        let mut wrong = Vec::new();
        for reset in resets {
            let flags = format!("--metadata {metadata} --reset {reset}");
            for cases in [&tracked, &untracked].into_iter().filter(|cases| !cases.is_empty()) {
                let (verdicts, used) = self.replay(program, cases, &flags, "");
                if *reset == "snapshot"
                    && metadata != "stock"
                    && std::ptr::eq(cases, &tracked)
                    && used != *reset
                {
                    wrong.push(format!("{flags}: fell back to {used}"));
                }
                for case in cases {
                    let expected = if metadata == "stock" { &case.stock_kind } else { &case.our_kind };
                    if verdicts[&case.name] != *expected {
                        wrong.push(format!(
                            "{flags}: {}: {}, not {expected}",
                            case.name, verdicts[&case.name]
                        ));
                    }
                }
            }
        }
        assert_none(wrong);
    }
}

fn place(file: &Value, line: &Value) -> String {
    format!("{}:{line}", file.as_str().unwrap().rsplit('/').next().unwrap())
}

/// The lines whose checks are all proved safe.
fn safe_lines(program: &[PathBuf], flags: &str) -> BTreeSet<String> {
    let workspace = Workspace::new();
    let mut command = workspace.command(common::ASIAGO);
    command.arg("targets").args(program).args(["--sanitizers", "address", "--json"]).env("CFLAGS", flags);
    let listing = run(&mut command).exits(0).json();
    let lines = |key: &str| -> BTreeSet<_> {
        listing[key].as_array().unwrap().iter().map(|row| place(&row["file"], &row["line"])).collect()
    };
    &lines("safe") - &lines("targets")
}

#[track_caller]
fn assert_none(wrong: Vec<String>) {
    assert!(wrong.is_empty(), "{} wrong verdicts:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn the_labels_are_plain_clangs_verdicts_and_no_safe_check_fails() {
    let count = |wanted: fn(&&Case) -> bool| ADDRESS.cases.iter().filter(wanted).count();
    assert!(count(|case| case.stock_kind != CLEAN) >= 150 && count(|case| case.our_kind == CLEAN) >= 50);
    let faulty = ADDRESS.faulty_lines(&ADDRESS.check_plain());
    assert!(faulty.len() >= 120);

    let safe = safe_lines(&[ADDRESS.folder.join("harness")], "");
    // Some cases poison memory, which voids the proofs about variables. So those are also tried without that.
    let files = ["harness.c", "address/heap.c", "address/lifetime.c", "address/stack.c"];
    let files = files.map(|file| PathBuf::from(source(&format!("detection/{file}"))));
    let unpoisoned =
        safe_lines(&files, "-fsanitize=address -D__asan_poison_memory_region=__asan_unpoison_memory_region");
    assert!(!safe.is_empty() && !unpoisoned.is_subset(&safe));
    let is_wrong = |(case, line): &&(&Case, String)| {
        safe.contains(line) || (unpoisoned.contains(line) && case.stock_kind != "use-after-poison")
    };
    assert_none(
        faulty
            .iter()
            .filter(is_wrong)
            .map(|(case, line)| format!("{}: {line} is called safe", case.name))
            .collect(),
    );
}

#[test]
fn min_shadow() {
    ADDRESS.check("harness", "min-shadow", &RESETS);
}

#[test]
fn tree() {
    ADDRESS.check("harness", "tree", &RESETS);
}

#[test]
fn switching() {
    ADDRESS.check("harness", "auto", &RESETS);
}

#[test]
fn stock_metadata() {
    ADDRESS.check("harness", "stock", &RESETS);
}

#[test]
fn a_program_with_main() {
    for metadata in ["min-shadow", "tree"] {
        ADDRESS.check("program", metadata, &["snapshot", "fork"]);
    }
}

#[test]
fn asan_options_change_verdicts_as_they_do_for_plain_clang() {
    let changes = [
        ("alloc_dealloc_mismatch=0", "new_then_free"),
        ("new_delete_type_mismatch=0", "delete_through_plain_base"),
        ("detect_leaks=0", "leak_dropped_pointer"),
        ("allocator_may_return_null=1", "heap_calloc_overflows"),
        ("detect_container_overflow=0", "container_past_size"),
        ("allow_user_poisoning=0", "poisoned_global_arena"),
        ("detect_stack_use_after_return=0", "returned_read"),
        ("strict_memcmp=0:detect_leaks=0", "memcmp_past_first_difference"),
        ("strict_string_checks=1", "searches_stop_at_the_match"),
        ("check_printf=0:detect_leaks=0", "printf_precision_too_large"),
    ];
    let control = ADDRESS.case("heap_write_one_past");
    for (options, name) in changes {
        let case = ADDRESS.case(name);
        let expected = ADDRESS.plain_verdict(case, options);
        assert_ne!(expected, case.stock_kind, "{options} must matter to {name}");
        let (verdicts, _) = ADDRESS.replay("harness", &[case, control], "--metadata min-shadow", options);
        assert_eq!(verdicts[name], expected, "{name} with {options}");
        assert_eq!(verdicts[&control.name], control.our_kind, "with {options}");
    }
}

#[test]
fn default_options_and_ignore_lists() {
    CONFIGURED.check_plain();
    for metadata in ["min-shadow", "tree", "stock"] {
        CONFIGURED.check("harness", metadata, &["auto"]);
    }
    let case = CONFIGURED.case("mismatch_allowed_by_default_options");
    let (verdicts, _) = CONFIGURED.replay("harness", &[case], "", "alloc_dealloc_mismatch=1");
    assert_eq!(verdicts[&case.name], "alloc-dealloc-mismatch", "the environment has the last word");
}

#[test]
fn libc_calls_at_the_edge_of_a_buffer() {
    let workspace = Workspace::new();
    let newer = workspace.path("libnewer.so");
    let mut command = workspace.command(CLANG);
    run(command.args(["-shared", "-fPIC", &source("detection/newer_libc.c"), "-o"]).arg(&newer)).exits(0);
    // The runtime defines all that is called in libm and libresolv, so the linker sees no need for them.
    let libraries = [newer.to_str().unwrap(), "-l:libtirpc.so.3", "-Wl,--as-needed", "-lm", "-lresolv"];
    let suite = Suite::build_with("libc", "address,leak", &[], &libraries);
    assert!(suite.cases.len() >= 70);
    suite.check_plain();
    suite.check("harness", "min-shadow", &["auto"]);
}

#[test]
fn libc_is_checked_on_inputs_without_new_coverage() {
    for (flags, marker) in [("-fno-builtin -lm", "of a sine"), ("-DSIGNALS", "of a set")] {
        let workspace = Workspace::new();
        workspace.build("detection/same_path.c", "harness", &format!("-fsanitize=fuzzer {flags}"));
        workspace.asiago("fuzz ./harness -o out --seed 1 --runs 100000 --stop-on-finding").exits(1);
        let [finding] = &workspace.findings("out")[..] else { panic!("there is not one finding") };
        assert_eq!(finding["kind"], "heap-buffer-overflow");
        assert_eq!(finding["frames"][0]["line"], common::line_of("detection/same_path.c", marker));
    }
}

#[test]
fn what_libc_writes_is_initialized() {
    let suite = Suite::build_with("libc", "memory", &["-DUNINITIALIZED_VALUES"], &["-lm"]);
    suite.check_plain();
    suite.check("harness", "min-shadow", &["auto"]);
}

#[test]
fn every_function_that_clang_intercepts_is_checked_or_has_a_reason() {
    let workspace = Workspace::new();
    let defined = |file: &str| -> BTreeSet<String> {
        let listing =
            run(workspace.command("nm").args(["--defined-only", "--extern-only", "-P", file])).exits(0);
        listing.stdout.lines().filter_map(|line| line.split(' ').next()).map(String::from).collect()
    };
    workspace.write("empty.c", "int main(void) {}");
    run(workspace.command(CLANG).args(["-fsanitize=address", "empty.c", "-o", "plain"])).exits(0);
    let stock = defined("plain");
    let stock: BTreeSet<_> = stock.iter().filter_map(|name| name.strip_prefix("___interceptor_")).collect();
    assert!(stock.len() > 400, "only {} interceptors were recognized", stock.len());

    let reasons = fs::read_to_string(source("detection/not_intercepted.txt")).unwrap();
    let excused: BTreeSet<_> =
        reasons.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect();
    for runtime in [asiago_embed::MIN_SHADOW, asiago_embed::TREE] {
        workspace.write("runtime.o", runtime);
        let ours = defined("runtime.o");
        let unchecked: Vec<_> = stock.difference(&excused).filter(|name| !ours.contains(**name)).collect();
        assert!(unchecked.is_empty(), "only clang's runtime checks {unchecked:?}");
    }
}

#[test]
fn uninitialized_values() {
    MEMORY.check_plain();
    MEMORY.check("harness", "min-shadow", &RESETS);
    MEMORY.check("program", "min-shadow", &["snapshot", "fork"]);
    MEMORY.check("harness", "stock", &["auto"]);
}
