//! Unmodified network servers, whose sockets are emulated.

use super::common::line_of;
use super::*;

const SERVER: &str = "network/server.c";
const HARMLESS: &str = "USER\n<<next>>DROP\n";
const FATAL: &str = "USER\n<<next>>DROP\n<<next>>SHOW\n";

fn server() -> Workspace {
    let space = Workspace::new();
    space.build(SERVER, "server", "-w -O1 -pthread");
    space
}

/// The kind of what each input shows, if anything; and the reset.
fn replay(space: &Workspace, inputs: &[&str], flags: &str) -> (Vec<String>, String) {
    inputs.iter().enumerate().for_each(|(index, input)| space.write(&format!("inputs/{index}"), input));
    let files: Vec<_> = (0..inputs.len()).map(|index| format!("inputs/{index}")).collect();
    let replay =
        space.asiago(&format!("replay server {} --json --timeout 20s {flags}", files.join(" "))).json();
    let kind = |file: &String| {
        let mut results = replay["results"].as_array().unwrap().iter();
        let result = results.find(|result| result["input"] == **file);
        result.and_then(|result| result["kind"].as_str()).unwrap_or_default().into()
    };
    (files.iter().map(kind).collect(), replay["reset"].as_str().unwrap().into())
}

#[test]
fn a_bug_that_takes_three_messages_is_found_minimized_and_replayed() {
    let space = server();
    space
        .asiago(&format!("fuzz server -o out --runs 300000 --stop-on-finding {STEADY} -- tcp poll"))
        .exits(1)
        .says("gets each input as messages on port 7001/tcp");
    let findings = space.findings("out");
    assert_eq!(kinds(&space, "out"), ["heap-use-after-free"]);
    assert_eq!(findings[0]["frames"][0]["line"], line_of(SERVER, "BUG third"));
    assert_eq!(space.status("out")["reset"], "snapshot");

    assert_eq!(space.asiago("replay server out --json").exits(1).json()["findings"][0]["state"], "open");
    space.write("long", format!("noise<<next>>{FATAL}<<next>>more"));
    space.asiago("minimize server long -o short -- tcp poll").exits(0);
    assert_eq!(fs::read_to_string(space.path("short")).unwrap(), FATAL.replace('\n', ""));
    space.asiago("reproduce server short -- tcp poll detaches").says("AddressSanitizer: heap-use-after-free");
}

#[test]
fn every_transport_way_of_waiting_and_habit_gets_its_messages() {
    let space = server();
    for (flags, reset) in [
        ("-- tcp block", "snapshot"),
        ("-- tcp stdio", "snapshot"),
        ("-- tcp spin", "snapshot"),
        ("-- udp block", "snapshot"),
        ("-- udp select", "snapshot"),
        ("-- unix epoll", "snapshot"),
        ("-- tcp select forks", "snapshot"),
        ("-- tcp block detaches", "snapshot"),
        ("-- tcp block helper", "snapshot"),
        ("--port 7001 -- tcp block two", "snapshot"),
        ("-- tcp poll threads", "fork"),
        ("-- tcp block pool", "fork"),
        ("--metadata stock -- udp epoll", "fork"),
    ] {
        // After the first, a live UDP server still holds its block.
        let seen = replay(&space, &["USER\n", HARMLESS, FATAL, ""], flags);
        assert_eq!(seen.0, ["", "", "heap-use-after-free", ""], "{flags}");
        assert_eq!(seen.1, reset, "{flags}");
    }
}

#[test]
fn buffers_are_checked_and_lost_blocks_are_leaks() {
    let space = server();
    let (fits, spills) = ("x".repeat(32), "x".repeat(33));
    assert_eq!(replay(&space, &[&fits, &spills], "-- tcp block spills").0, ["", "stack-buffer-overflow"]);
    assert_eq!(replay(&space, &["USER", "USER<<next>>USER"], "-- udp block leaks").0, ["", "memory-leak"]);
}

#[test]
fn the_threads_of_a_server_are_checked_for_races() {
    let space = server();
    assert_eq!(replay(&space, &[HARMLESS], "--sanitizers thread -- tcp poll threads").0, [""]);
    assert_eq!(replay(&space, &[HARMLESS], "--sanitizers thread -- tcp poll races").0, ["data-race"]);
}

#[test]
fn received_bytes_are_tainted() {
    let space = server();
    space.write("seeds/0", "ping<<next>>pong");
    let fuzz =
        format!("fuzz server -i seeds -o out --runs 50000 --fail-on none {STEADY} -- udp block hashes");
    space.asiago(&fuzz).exits(0);
    let is_it = |finding: &Value| finding["frames"][0]["line"] == line_of(SERVER, "BUG hash");
    assert!(space.findings("out").iter().any(is_it));
}

#[test]
fn a_failed_allocation_is_confirmed_in_a_server() {
    let space = server();
    space.write("seeds/0", HARMLESS);
    let fuzz = format!("fuzz server -i seeds -o out --runs 2000 --inject malloc {STEADY} -- tcp block");
    space.asiago(&fuzz).exits(1);
    let is_it =
        |it: &Value| it["frames"][0]["line"] == line_of(SERVER, "BUG unchecked") && it["confirmed"] == true;
    assert!(space.findings("out").iter().any(is_it));
}

#[test]
fn the_port_is_remembered_and_a_server_out_of_reach_is_told_why() {
    let space = server();
    space.write("seeds/0", FATAL);
    space
        .asiago("replay server seeds -- tcp block two")
        .exits(0)
        .says("port 7001/tcp, which --port can choose");
    space
        .asiago(&format!("fuzz server -i seeds -o out --runs 2 --port 7001 {STEADY} -- tcp block two"))
        .exits(1);
    space.asiago("replay server out --allow-tcp").exits(1).says("--port=7001");

    space.asiago("fuzz server --port 7001/udp -- tcp block").exits(2).says("it listens on port 7001/tcp");
    space.asiago("fuzz server --port 7001 -- tcp block jail").exits(2).says("refused chroot").says("no jail");
    space.asiago("fuzz server --port 7001 -- @@").exits(2).says("drop one of the two");
    space.asiago("fuzz server --port 0").exits(2).says("from 1 to 65535");
}

#[test]
fn a_tool_that_binds_a_socket_still_reads_standard_input() {
    let space = server();
    let kinds = replay(&space, &["USER\nDROP\nSHOW\n"], "-- unix block tool").0;
    assert_eq!(kinds, ["heap-use-after-free"]);
}
