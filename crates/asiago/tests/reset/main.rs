//! Each input starts clean, however the process is reset, and the executor chooses its modes well.

mod checkpoint;
#[path = "../common/mod.rs"]
mod common;
mod process;

use std::fs;

use common::Workspace;
use serde_json::Value;

/// The inputs of `state.c` that change something and come to their end.
const CHANGES: &[u8] = b"tghHFkplLiefmds";

fn write_inputs<T: AsRef<[u8]>>(space: &Workspace, folder: &str, inputs: impl IntoIterator<Item = T>) {
    for (index, input) in inputs.into_iter().enumerate() {
        space.write(&format!("{folder}/{index:06}"), input);
    }
}

fn column(replay: &Value, field: &str) -> Vec<Value> {
    replay["results"].as_array().unwrap().iter().map(|result| result[field].clone()).collect()
}

fn state_harness() -> Workspace {
    let space = Workspace::new();
    space.build("reset/state.c", "state", "-O2 -fsanitize=fuzzer -lm");
    space
}

/// Each change, and then a look at everything.
fn probed(changes: &[u8]) -> Vec<[u8; 2]> {
    changes.iter().flat_map(|&change| [[change, 3], [b'?', 3]]).collect()
}

#[test]
fn nothing_of_an_input_is_seen_by_the_next() {
    let space = state_harness();
    write_inputs(&space, "inputs", probed(&[CHANGES, CHANGES].concat()));
    let replay = |flags: &str| {
        let command = format!("replay state inputs --json --path-hashes --sanitizers address {flags}");
        space.asiago(&command).exits(0).json()
    };
    let (in_place, forked, tree) = (replay(""), replay("--reset fork"), replay("--metadata tree"));
    assert_eq!((&in_place["reset"], &tree["reset"]), (&"snapshot".into(), &"snapshot".into()), "{in_place}");
    assert_eq!(column(&in_place, "path_hash"), column(&forked, "path_hash"));
    assert_eq!(column(&in_place, "path_hash"), column(&tree, "path_hash"));
    // The harness does notice what is left behind.
    space.asiago("replay state inputs --sanitizers address --reset none").exits(1);
}

#[test]
fn rare_changes_among_many_quiet_inputs_are_undone_too() {
    let space = state_harness();
    let inputs = (0..6000usize).map(|index| {
        let slot = (index / 41) as u8;
        match index % 41 {
            20 if index % 3 == 0 => [CHANGES[index / 123 % CHANGES.len()], slot],
            20 => [b"tH"[index % 2], slot],
            _ => [b'.', slot],
        }
    });
    write_inputs(&space, "inputs", inputs);
    let replay =
        space.asiago("replay state inputs --json --sanitizers address,leak --repeat 2").exits(0).json();
    assert_eq!(replay["reset"], "snapshot", "{}", replay["reset_why"]);
}

#[test]
fn a_run_that_is_cut_short_leaves_nothing_either() {
    let space = state_harness();
    write_inputs(&space, "inputs", probed(b"qQrwxX"));
    let kinds = ["heap-buffer-overflow", "SEGV", "stack-overflow", "timeout", "exit", "exit"];
    let expected: Vec<_> = kinds.into_iter().flat_map(|kind| [kind.into(), Value::Null]).collect();
    for reset in ["snapshot", "fork"] {
        let command = format!("replay state inputs --json --sanitizers address --reset {reset}");
        let replay = space.asiago(&command).exits(1).json();
        assert_eq!((column(&replay, "kind"), &replay["reset"]), (expected.clone(), &reset.into()));
    }
}

#[test]
fn a_program_with_main_is_reset_in_place() {
    let space = Workspace::new();
    space.build("reset/state.c", "state", "-O2 -DWITH_MAIN -lm");
    write_inputs(&space, "inputs", probed(&[CHANGES, b"xXx"].concat()));
    let replay = |reset: &str| {
        let command = format!("replay state inputs --json --path-hashes --reset {reset} -- word");
        space.asiago(&command).exits(0).json()
    };
    let in_place = replay("auto");
    assert_eq!(in_place["reset"], "snapshot", "{}", in_place["reset_why"]);
    assert_eq!(column(&in_place, "path_hash"), column(&replay("fork"), "path_hash"));
}

#[test]
fn what_cannot_be_undone_means_fork() {
    let space = state_harness();
    for (change, why) in [("T", "thread"), ("C", "child process")] {
        write_inputs(&space, change, probed(&[b"g", change.as_bytes(), b"g"].concat()));
        let command = format!("replay state {change} --json --sanitizers address --metadata min-shadow");
        let replay = space.asiago(&command).exits(0).json();
        assert_eq!(replay["reset"], "fork");
        assert!(replay["reset_why"].as_str().unwrap().contains(why), "{}", replay["reset_why"]);
    }
}

#[test]
fn one_input_may_allocate_and_free_ten_gigabytes() {
    let space = Workspace::new();
    space.build("reset/churn.c", "churn", "-O2 -fsanitize=fuzzer");
    write_inputs(&space, "inputs", [[17], [21], [28]]);
    let replay = space.asiago("replay churn inputs --json --timeout 2m --memory-limit 512M").exits(0).json();
    assert_eq!(replay["reset"], "snapshot");
}

#[test]
fn lazy_set_up_is_paid_for_once_unless_it_changes_a_verdict() {
    let space = Workspace::new();
    space.build("reset/lazy.c", "lazy", "-O2 -fsanitize=fuzzer");
    let log = space.path("log");
    let replay = |repeat: u32| {
        let command =
            format!("replay lazy inputs --sanitizers address --timeout 1m --repeat {repeat} --allow-write .");
        space.asiago_with(&[("SET_UP_LOG", log.to_str().unwrap())], &command).exits(0);
    };
    write_inputs(&space, "inputs", (0..64).map(|index| [b'A' + index]));
    replay(100);
    assert!(fs::read(&log).unwrap().len() < 100);
    // Not among the inputs that are offered for the warm-up.
    space.write("inputs/000001", "!");
    replay(2);
}

#[test]
fn clearing_a_huge_block_touches_few_of_its_pages() {
    let space = Workspace::new();
    space.build("reset/cleared.c", "cleared", "-O2 -fsanitize=fuzzer");
    write_inputs(&space, "inputs", ["a", "bc"]);
    let replay = space.asiago("replay cleared inputs --json --sanitizers address").exits(0).json();
    assert!(replay["page_faults"].as_u64().unwrap() < 1000, "{replay}");
}

#[test]
fn under_fork_the_metadata_follows_what_inputs_do() {
    let space = Workspace::new();
    space.build("reset/accesses.c", "accesses", "-O2 -fsanitize=fuzzer");
    write_inputs(&space, "few", (0..4096).map(|_| [0]));
    write_inputs(&space, "many", (0..4096).map(|_| [50]));
    let metadata = |inputs: &str| {
        let command = format!("replay accesses {inputs} --json --sanitizers address --reset fork");
        let replay = space.asiago(&command).exits(0).json();
        assert!(replay["metadata_why"].as_str().unwrap().contains("searches"), "{}", replay["metadata_why"]);
        replay["metadata"].clone()
    };
    assert_eq!(metadata("few"), "tree");
    assert_eq!(metadata("few many"), "min-shadow");
    assert_eq!(metadata("many few"), "tree");
    // No sample meets one of the dear inputs.
    write_inputs(&space, "uneven", (0..1024).map(|index| [if index % 4 == 3 { 200 } else { 0 }]));
    assert_eq!(metadata("uneven"), "min-shadow");
}

#[test]
fn a_thread_that_has_ended_neither_makes_nor_hides_a_leak() {
    let space = state_harness();
    write_inputs(&space, "inputs", ["T.", "U."]);
    let replay = space.asiago("replay state inputs --json --sanitizers address,leak --metadata min-shadow");
    assert_eq!(column(&replay.exits(1).json(), "kind"), [Value::Null, "memory-leak".into()]);
}
