//! The scratch folder and the sandbox. The program aborts if what its input asks for has worked.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use asiago_exec::{Sandbox, Scratch};
use tempfile::TempDir;

use crate::common::Workspace;
use crate::{STEADY, harness, kinds};

const UNRULY: &str = "scale/unruly.c";

/// Whether the program can do it, under our runtime and under the stock sanitizer alike.
fn can(space: &Workspace, order: &str, flags: &str) -> bool {
    space.write("order", order);
    let env = [("ASIAGO_FLEET_PASSWORD", "secret")];
    let codes = ["replay program order --timeout 20s", "reproduce program order"]
        .map(|command| space.asiago_with(&env, &format!("{command} {flags}")).code);
    assert!(codes == [Some(0); 2] || codes == [Some(1); 2], "{order} with {flags:?}: {codes:?}");
    codes[0] == Some(1)
}

#[test]
fn a_program_writes_in_its_scratch_folder_and_nowhere_else() {
    let space = harness(UNRULY);
    for order in ["write here", "temporary", "write /dev/null"] {
        assert!(can(&space, order, ""), "{order}");
    }
    assert!(!space.path("here").exists());
    assert!(!can(&space, "environment ASIAGO_FLEET_PASSWORD", "--no-sandbox"));
    assert!(can(&space, "write here", "--no-sandbox") && space.path("here").exists());
    space.write("precious/file", "kept");
    let file = space.path("precious/file").display().to_string();
    for order in [format!("write {file}"), format!("write {file}.new"), format!("remove {file}")] {
        assert!(!can(&space, &order, ""), "{order}");
    }
    assert!(!can(&space, &format!("chmod {file}"), ""));
    assert!(!can(&space, "write file", "--work-dir precious"));
    assert_eq!((space.list("precious").len(), fs::read(&file).unwrap()), (1, b"kept".to_vec()));

    assert!(can(&space, &format!("write {file}"), "--allow-write precious/file"));
    assert!(!can(&space, &format!("write {file}.new"), "--allow-write precious/file"));
    assert!(can(&space, "write new", "--work-dir precious --allow-write precious"));
    assert_eq!(space.list("precious"), ["file", "new"]);
    space.asiago("replay program order --allow-write missing").exits(2).says("missing does not exist");
}

#[test]
fn tcp_is_denied_unless_it_is_allowed() {
    let (space, listener) = (harness(UNRULY), TcpListener::bind("127.0.0.1:0").unwrap());
    let order = format!("connect {}", listener.local_addr().unwrap().port());
    assert!(can(&space, &order, "--allow-tcp"));
    assert!(!can(&space, &order, ""));
}

/// One of each kind, and the orders that reach them.
struct Listeners {
    udp: UdpSocket,
    streams: [UnixListener; 2],
    datagrams: [UnixDatagram; 2],
    orders: Vec<String>,
    folder: TempDir,
}

impl Listeners {
    fn open() -> Self {
        let (folder, udp) = (TempDir::new_in("/tmp").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        udp.set_nonblocking(true).unwrap();
        let mut orders = vec![format!("udp {}", udp.local_addr().unwrap().port())];
        let mut addresses = |word: &str| {
            let path = folder.path().join(word).display().to_string();
            orders.extend([format!("{word} {path}"), format!("{word} @{path}")]);
            [SocketAddr::from_pathname(&path), SocketAddr::from_abstract_name(&path)].map(Result::unwrap)
        };
        let streams = addresses("stream").map(|address| UnixListener::bind_addr(&address).unwrap());
        let datagrams = addresses("datagram").map(|address| UnixDatagram::bind_addr(&address).unwrap());
        streams.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
        datagrams.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
        Self { udp, streams, datagrams, orders, folder }
    }

    fn reached(&self) -> usize {
        usize::from(self.udp.recv(&mut [0]).is_ok())
            + self.streams.iter().filter(|socket| socket.accept().is_ok()).count()
            + self.datagrams.iter().filter(|socket| socket.recv(&mut [0]).is_ok()).count()
    }
}

#[test]
fn udp_and_the_machines_unix_sockets_are_denied_unless_they_are_allowed() {
    let (space, listeners) = (harness(UNRULY), Listeners::open());
    let orders = || listeners.orders.iter().map(String::as_str).chain(["netlink"]);
    orders().for_each(|order| assert!(!can(&space, order, ""), "{order}"));
    assert!(!can(&space, &listeners.orders[0], "--allow-tcp"));
    assert_eq!(listeners.reached(), 0);
    for order in ["pair", "own socket", &format!("own @{}", listeners.folder.path().display())] {
        assert!(can(&space, order, ""), "{order}");
    }
    orders().for_each(|order| assert!(can(&space, order, "--allow-network"), "{order}"));
    assert_eq!(listeners.reached(), listeners.orders.len());
}

/// Runs the program as it was built. Gives whether it aborted, and what it was denied.
fn confined(space: &Workspace, scratch: &Scratch, order: &str) -> (bool, Vec<String>) {
    fs::write(scratch.input_file(), order).unwrap();
    let mut command = space.command(space.path("program"));
    scratch.confine(&mut command).unwrap();
    let output = command.stdin(fs::File::open(scratch.input_file()).unwrap()).output().unwrap();
    (output.status.signal().is_some(), scratch.denials().iter().map(ToString::to_string).collect())
}

#[test]
fn a_denied_call_is_named_and_a_feigned_one_seems_to_work_and_reaches_nothing() {
    let (space, listeners) = (Workspace::new(), Listeners::open());
    space.build(UNRULY, "program", "-O1 -DMAIN");
    space.write("precious/file", "kept");
    let (precious, tcp) = (space.path("precious"), TcpListener::bind("127.0.0.1:0").unwrap());
    let folder = precious.canonicalize().unwrap().display().to_string();
    let on_files = ["write /file", "write /new", "remove /file", "chmod /file"];
    let cases = (on_files.iter())
        .map(|order| (order.replace('/', &format!("{folder}/")), format!("--allow-write {folder}")))
        .chain([(format!("connect {}", tcp.local_addr().unwrap().port()), "--allow-tcp".into())])
        .chain(listeners.orders.iter().map(|order| (order.clone(), "--allow-network".into())));
    for (order, flag) in cases {
        for feigns in [false, true] {
            let sandbox = Sandbox { feigns, work_dir: Some(precious.clone()), ..Sandbox::default() };
            let (has_worked, denials) = confined(&space, &Scratch::new(&sandbox, &[]).unwrap(), &order);
            assert_eq!(has_worked, feigns, "{order}");
            assert!(
                denials.len() == 1 && denials[0].ends_with(&format!("({flag} allows it)")),
                "{denials:?}"
            );
        }
    }
    tcp.set_nonblocking(true).unwrap();
    assert!(tcp.accept().is_err() && listeners.reached() == 0);
    assert_eq!(
        (space.list("precious").len(), fs::read(precious.join("file")).unwrap()),
        (1, b"kept".to_vec())
    );

    // These fail without a sandbox too.
    let scratch = Scratch::new(&Sandbox::default(), &[]).unwrap();
    for order in ["write /missing/file", "remove /missing", "stream /missing"] {
        let order = order.replacen('/', &format!("{folder}/"), 1);
        assert_eq!(confined(&space, &scratch, &order), (false, Vec::new()), "{order}");
    }
}

#[test]
fn landlock_stops_a_write_that_the_supervisor_does_not_see() {
    let space = Workspace::new();
    space.build(UNRULY, "program", "-O1 -DMAIN");
    let scratch = Scratch::new(&Sandbox::default(), &[]).unwrap();
    for (file, works) in [(scratch.path().join("file"), true), (space.path("file"), false)] {
        let order = format!("unsupervised {:x}{}", asiago_abi::UNSUPERVISED, file.display());
        assert_eq!(
            confined(&space, &scratch, &order),
            (works, Vec::new()),
            "does this kernel lack Landlock?"
        );
    }
}

#[test]
fn temporary_files_work_and_leave_nothing_behind() {
    let space = harness("scale/temporary.c");
    let name = format!("asiago-test{}", space.path("").file_name().unwrap().display());
    for (way, folder) in [
        ("files", "/tmp"),
        ("files", "/var/tmp"),
        ("files", "/dev/shm"),
        ("processes", "/tmp"),
        ("sockets", "/tmp"),
    ] {
        space.write("order", format!("{way} {folder} {name}"));
        let reproduced = space.asiago("reproduce program order").exits(1).stderr;
        assert!(!reproduced.contains("failed") && !reproduced.contains("denied"), "{reproduced}");
        space.asiago("replay program order --timeout 20s").exits(1);
    }
    for entry in ["/tmp", "/var/tmp", "/dev/shm"].iter().flat_map(fs::read_dir).flatten().flatten() {
        assert!(!entry.file_name().to_string_lossy().contains(&name), "{entry:?}");
    }
}

#[test]
fn files_that_are_in_a_temporary_folder_already_can_be_read_and_are_not_changed() {
    let (space, folder) = (harness("scale/temporary.c"), TempDir::new_in("/var/tmp").unwrap());
    let files = ["a", "b", "c", "d"].map(|name| folder.path().join(name));
    files.iter().for_each(|file| fs::write(file, "old").unwrap());
    let order = format!("existing /var/tmp {}", folder.path().file_name().unwrap().display());
    assert!(can(&space, &order, ""));
    assert!(!can(&space, &order, &format!("--work-dir {}", folder.path().display())));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), files.len());
    for file in files {
        assert!(fs::read(&file).unwrap() == b"old" && !fs::metadata(&file).unwrap().permissions().readonly());
    }
}

#[test]
fn each_scratch_folder_has_temporary_files_of_its_own() {
    let space = Workspace::new();
    space.build(UNRULY, "program", "-O1 -DMAIN");
    let file = format!("/tmp/asiago-test{}", space.path("").file_name().unwrap().display());
    let [one, other] = [(); 2].map(|()| Scratch::new(&Sandbox::default(), &[]).unwrap());
    assert_eq!(confined(&space, &one, &format!("write {file}")), (true, Vec::new()));
    assert!(!Path::new(&file).exists());
    assert_eq!(confined(&space, &other, &format!("remove {file}")), (false, Vec::new()));
    assert_eq!(confined(&space, &one, &format!("remove {file}")), (true, Vec::new()));
}

#[test]
fn the_temporary_file_of_a_run_that_failed_hides_no_later_bug() {
    let space = harness("scale/locked.c");
    space.write("seeds/a", "first");
    space.write("seeds/b", "other");
    space.asiago(&format!("fuzz program -i seeds -o out --runs 5000 {STEADY}")).exits(1);
    assert_eq!(kinds(&space, "out"), ["abort", "heap-buffer-overflow"]);
}

#[test]
fn a_campaign_that_gets_nowhere_names_the_cause() {
    let space = Workspace::new();
    space.build("scale/needy.c", "program", "-O1");
    space.write("seeds/a", "a");
    let fuzz = |out: &str, env: &[(&str, &str)], rest: &str| {
        let run =
            space.asiago_with(env, &format!("fuzz program -i seeds -o {out} --runs 200 {STEADY} {rest}"));
        (run.stderr, space.status(out)["advice"].to_string())
    };
    let (_, advice) = fuzz("needs", &[("NEEDS", "tables.dat")], "");
    assert!(
        advice.contains("before it reads its input") && advice.contains("cannot open tables.dat"),
        "{advice}"
    );
    assert!(!advice.contains("@@") && !advice.contains("seed"), "{advice}");
    assert!(fuzz("unnamed", &[], "").1.contains("`-- @@`"));
    assert_eq!(fuzz("sound", &[], "-- @@").1, "[]");

    let log = space.path("log").display().to_string();
    for (out, jobs) in [("alone", 1), ("together", 2)] {
        let (said, advice) = fuzz(out, &[("LOGS", &log)], &format!("-j {jobs} -- @@"));
        assert_eq!(said.matches("the sandbox denied the program writing").count(), 1, "{said}");
        assert!(advice.contains("--allow-write") && !advice.contains("seed"), "{advice}");
        let denied = &space.status(out)["denied"][0];
        assert!(denied["what"].as_str().unwrap().ends_with("/log") && denied["count"].as_u64() >= Some(200));
    }
    let replayed = space.asiago_with(&[("LOGS", &log)], "replay program seeds --timeout 20s -- @@");
    replayed.says("the sandbox denied the program writing");
}

#[test]
fn confirming_has_the_same_sandbox_and_a_finding_names_its_flags() {
    let space = harness(UNRULY);
    fs::create_dir(space.path("open")).unwrap();
    space.write("seeds/a", format!("write {}", space.path("open/file").display()));
    let fuzz = format!("fuzz program -i seeds --runs 2 {STEADY}");
    space.asiago(&format!("{fuzz} -o denied")).exits(0);
    assert!(space.list("open").is_empty());
    space.asiago(&format!("{fuzz} -o allowed --allow-write open")).exits(1);
    let finding = &space.findings("allowed")[0];
    assert_eq!(finding["confirmed_by"], "stock");
    assert!(finding["reproduce"].as_str().unwrap().contains("--allow-write="), "{finding}");
}

#[test]
fn relative_paths_in_arguments_lead_where_they_did() {
    let space = Workspace::new();
    space.build(UNRULY, "program", "-O1 -DMAIN");
    for file in ["plain", "deep/er/file", "joined", "beside"] {
        space.write(file, "");
    }
    space.write("seeds/a", "temporary");
    let name = space.path("").file_name().unwrap().to_str().unwrap().to_owned();
    let args = format!("-- plain --config=./deep/er/file -Ijoined ../{name}/beside");
    space.asiago(&format!("fuzz program -i seeds -o out --runs 2 {STEADY} {args}")).exits(1);
    assert_eq!(kinds(&space, "out"), ["abort"]);
    assert_eq!(space.findings("out")[0]["confirmed_by"], "stock");
    space.asiago(&format!("replay program seeds --timeout 20s {args}")).exits(1);
    space.asiago(&format!("replay program seeds --timeout 20s {args} missing")).exits(0);
    assert!(space.path("deep/er/file").exists());
}

#[test]
fn relative_paths_in_constants_work_and_change_nothing_outside() {
    let space = harness("scale/own_files.c");
    for file in ["tables/0.txt", "tables/1.txt", "spool.tmp"] {
        space.write(file, "mine");
    }
    space.asiago(&format!("fuzz program -o out --runs 200 {STEADY}")).exits(0);
    assert_eq!(std::fs::read(space.path("spool.tmp")).unwrap(), b"mine");
}
