//! The example's recipe, held to what OSS-Fuzz's `test_all.py` and `bad_build_check` ask of a build.
//!
//! The real libFuzzer, built with the same flags, must pass the same checks and give the same verdicts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use crate::common::{Run, Workspace, run, source};
use crate::{path_with_asiago, secret};

const TARGET: &str = "checks_fuzzer";
const SIDES: [&str; 2] = ["peer", "ours"];
const UBSAN_CHECKS: &str = "array-bounds,bool,builtin,enum,function,integer-divide-by-zero,null,object-size,return,\
    returns-nonnull-attribute,shift,signed-integer-overflow,unreachable,vla-bound,vptr";
/// Of the image that runs the fuzzers.
const OPTIONS: [(&str, &str); 2] = [
    (
        "ASAN_OPTIONS",
        "alloc_dealloc_mismatch=0:allocator_may_return_null=1:allocator_release_to_os_interval_ms=500:\
         check_malloc_usable_size=0:detect_container_overflow=1:detect_odr_violation=0:detect_leaks=1:\
         detect_stack_use_after_return=1:fast_unwind_on_fatal=0:handle_abort=1:handle_segv=1:handle_sigill=1:\
         max_uar_stack_size_log=16:print_scariness=1:quarantine_size_mb=10:strict_memcmp=1:\
         strip_path_prefix=/workspace/:symbolize=1:use_sigaltstack=1:dedup_token_length=3",
    ),
    ("UBSAN_OPTIONS", "print_stacktrace=1:print_summary=1:silence_unsigned_overflow=1:symbolize=1"),
];

static ADDRESS: LazyLock<Workspace> =
    LazyLock::new(|| build("address", "-fsanitize=address -fsanitize-address-use-after-scope"));
static UNDEFINED: LazyLock<Workspace> = LazyLock::new(|| {
    let flags =
        format!("-fsanitize={UBSAN_CHECKS},unsigned-integer-overflow -fno-sanitize-recover={UBSAN_CHECKS}");
    build("undefined", &flags)
});

/// Each side ends in a folder of its name, since the check moves a build before it runs it.
fn build(sanitizer: &str, flags: &str) -> Workspace {
    let space = Workspace::new();
    let flags = format!(
        "-O1 -fno-omit-frame-pointer -gline-tables-only -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION {flags} \
         -fsanitize=fuzzer-no-link -stdlib=libc++ -fdebug-compilation-dir=."
    );
    for (side, script) in SIDES.into_iter().zip(["interop/build-project.sh", "../examples/oss-fuzz/build.sh"])
    {
        fs::create_dir(space.path("out")).unwrap();
        let mut command = space.command("bash");
        command.arg(source(script)).env("PATH", path_with_asiago()).env("SRC", source("interop"));
        command.env("OUT", space.path("out")).env("WORK", space.path("."));
        command.envs([("FUZZING_ENGINE", "libfuzzer"), ("ARCHITECTURE", "x86_64"), ("SANITIZER", sanitizer)]);
        // Debian's libFuzzer was built for libstdc++.
        command.envs([("CXX", "clang++-22"), ("LIB_FUZZING_ENGINE", "-fsanitize=fuzzer -l:libstdc++.so.6")]);
        run(command.env("CXXFLAGS", &flags)).exits(0);
        fs::rename(space.path("out"), space.path(side)).unwrap();
    }
    space
}

fn run_target(built: &Workspace, side: &str, space: &Workspace, line: &str) -> Run {
    let mut command = space.command(built.path(side).join(TARGET));
    let absent = ["PATH", "ASIAGO_LLVM", "ASIAGO_CC", "ASIAGO_CACHE"];
    command.envs(absent.map(|variable| (variable, "/dev/null/absent"))).envs(OPTIONS);
    run(command.args(["-rss_limit_mb=2560", "-timeout=25"]).args(line.split_whitespace()))
}

fn names_a_harness(path: &Path) -> bool {
    run(std::process::Command::new("grep").args(["-q", "LLVMFuzzerTestOneInput"]).arg(path)).code == Some(0)
}

/// The direct calls of functions whose names start with `__asan`, `__dfsan`, `__msan` and `__ubsan`.
fn sanitizer_calls(built: &Workspace, executable: &str) -> [usize; 4] {
    let listing = run(built.command("objdump").args(["-dC", executable])).exits(0);
    let callee = |line: &str| {
        let mut words = line.split_whitespace().skip_while(|word| !["call", "callq"].contains(word)).skip(1);
        u64::from_str_radix(words.next()?, 16).ok().and(words.next()).map(str::to_owned)
    };
    let callees: Vec<_> = listing.stdout.lines().filter_map(callee).collect();
    ["<__asan", "<__dfsan", "<__msan", "<__ubsan"]
        .map(|prefix| callees.iter().filter(|name| name.starts_with(prefix)).count())
}

/// Returns the calls in the bundle.
fn check_build(built: &Workspace) -> [usize; 4] {
    for side in SIDES {
        let is_target = |name: &String| {
            let path = built.path(side).join(name);
            path.is_file()
                && path.metadata().unwrap().permissions().mode() & 0o111 != 0
                && names_a_harness(&path)
        };
        assert_eq!(built.list(side).into_iter().filter(is_target).collect::<Vec<_>>(), [TARGET]);
        // ClusterFuzz looks in folders too, at files without an extension.
        let plain = run(built.command("find").args([side, "-type", "f", "!", "-name", "*.*"])).exits(0);
        assert_eq!(plain.stdout, format!("{side}/{TARGET}\n"));

        let kind = run(built.command("file").arg(format!("{side}/{TARGET}"))).exits(0).stdout;
        assert!(kind.contains("ELF") && kind.contains("x86-64"), "{kind}");
        let dictionary = built.path(side).join(format!("{TARGET}.dict"));
        let line = format!("-seed=1337 -runs=4 -dict={}", dictionary.display());
        let ran = run_target(built, side, &Workspace::new(), &line).exits(0);
        let log = ran.says("Done 4 runs").says("Dictionary: 2 entries\n").stderr;
        let edges = log
            .lines()
            .find_map(|line| line.strip_prefix("INFO: Loaded 1 module")?.split_once("counters): "));
        assert!(edges.unwrap().1.split(' ').next().unwrap().parse::<u32>().unwrap() > 0, "{log}");
    }
    sanitizer_calls(built, &format!("ours/{TARGET}"))
}

fn assert_verdicts(built: &Workspace, clean: &[&str], failing: &[(&str, &str)]) {
    for side in SIDES {
        let space = Workspace::new();
        clean.iter().for_each(|word| space.write(&format!("corpus/{word}"), secret(word)));
        let files: Vec<_> = clean.iter().map(|word| format!("corpus/{word}")).collect();
        for line in ["corpus -runs=0".into(), files.join(" ")] {
            let ran = run_target(built, side, &space, &line).exits(0);
            assert!(!ran.stderr.contains("runtime error"), "{}", ran.transcript());
            assert_eq!(space.list("."), ["corpus"], "{}", ran.transcript());
        }
        for (word, says) in failing {
            space.write("failing/input", secret(word));
            run_target(built, side, &space, "failing/input").exits(1).says(says);
            run_target(built, side, &space, "failing -runs=0").exits(1).says(says);
        }
    }
}

#[test]
fn an_address_build_passes_their_checks() {
    let calls @ [asan, dfsan, msan, ubsan] = check_build(&ADDRESS);
    assert!(asan >= 1000 && dfsan == 0 && msan <= 3 && ubsan <= 200, "{calls:?}");
    assert_verdicts(&ADDRESS, &["signed", "misaligned"], &[("overflow", "heap-buffer-overflow")]);
}

#[test]
fn an_undefined_build_passes_their_checks_and_has_their_list() {
    let calls @ [asan, dfsan, msan, ubsan] = check_build(&UNDEFINED);
    assert!(asan == 0 && dfsan == 0 && msan <= 3 && ubsan >= 170, "{calls:?}");
    let failing =
        [("signed", "signed integer overflow"), ("shift", "shift exponent"), ("null", "null pointer")];
    assert_verdicts(&UNDEFINED, &["misaligned", "float", "offset", "unsigned"], &failing);

    // A campaign on the same program still has every check.
    let space = Workspace::new();
    space.write("input", secret("misaligned"));
    let program = UNDEFINED.path("ours").join(format!("{TARGET}.program.asiago"));
    let replay = space.asiago(&format!("replay {} input --sanitizers undefined --json", program.display()));
    assert_eq!(replay.exits(1).json()["results"][0]["kind"], "misaligned-pointer-use");
}

#[test]
fn replaying_a_time_out_takes_one() {
    // ClusterFuzz reproduces with `-runs=100`.
    for (word, flags) in [("spin", "-runs=100"), ("sleep", "")] {
        let space = Workspace::new();
        space.write("input", secret(word));
        run_target(&ADDRESS, "ours", &space, &format!("input -timeout=3 {flags}"))
            .exits(70)
            .says("ERROR: libFuzzer: timeout after 3 seconds")
            .says(" in hang");
        assert_eq!(fs::read_to_string(space.path("hangs")).unwrap(), "hang\n", "{word}");
    }
}
