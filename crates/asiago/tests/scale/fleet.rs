//! `--fleet`, against a server of the test's own on loopback.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use asiago_fleet::{Arrival, LONGEST_INPUT, Link, Member, Server};
use serde_json::Value;

use crate::common::{Workspace, run};
use crate::{Background, STEADY, harness, kinds, number, wait_for};

const ROOMS: &str = "scale/rooms.c";
const PASSWORD: &str = "pecorino/@%";

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// It saves nothing, so a restart loses all.
fn redis(space: &Workspace, options: &str) -> Background {
    let mut command = space.command("redis-server");
    command.args(["--bind", "127.0.0.1", "--save", ""]).args(options.split_whitespace());
    let mut server = Background::start(space, "redis", &mut command);
    server.wait_to_say("Ready to accept connections");
    server
}

#[test]
fn three_nodes_converge_through_a_server_restart_and_a_death() {
    let (space, port) = (harness(ROOMS), free_port());
    let url = format!("redis://127.0.0.1:{port}");
    // Each node alone knows the way to one bug or edge, and all can find the shallow bug.
    let node = |name: &str, word: &str, jobs: u32| {
        space.write(&format!("{name}-seeds/word"), word);
        let args = format!("fuzz program -i {name}-seeds -o {name} -j {jobs} --fleet {url} {STEADY}");
        Background::asiago(&space, name, &[("GENTLE", "1"), ("SHALLOW", "1")], &args)
    };
    let whole = || {
        let run = space.asiago(&format!("status --fleet {url} --json"));
        if run.code == Some(0) { run.json() } else { Value::Null }
    };
    let seats = |count: u64| {
        let whole = whole();
        let alive = whole["nodes"].as_array().into_iter().flatten().filter(|node| node["alive"] == true);
        let mut seats: Vec<_> = alive.map(|node| (number(&node["seat"]), number(&node["seats"]))).collect();
        seats.sort_unstable();
        seats == Vec::from_iter((0..count).map(|seat| (seat, count)))
    };
    let has = |out: &str, kind: &str| kinds(&space, out).contains(&kind.into());

    let mut a = node("a", "gouda", 2);
    a.wait_to_say("working alone");
    let server = redis(&space, &format!("--port {port}"));
    let mut b = node("b", "brie!", 1);
    b.wait_to_say("in touch with the fleet");
    wait_for("the first exchange", || has("a", "heap-use-after-free") && has("b", "heap-buffer-overflow"));
    wait_for("two leases", || seats(2));

    drop(server);
    b.wait_to_say("working alone");
    let _server = redis(&space, &format!("--port {port}"));
    wait_for("the server to fill again", || seats(2) && whole()["findings"].as_u64() >= Some(2));
    drop(b);
    let mut c = node("c", "feta?", 1);
    c.wait_to_say("in touch with the fleet");
    wait_for("the dead node's lease to end", || seats(2) && whole()["nodes"].as_array().unwrap().len() == 3);
    let b = node("b", "brie!", 1);
    wait_for("three leases", || seats(3));

    let all_kinds = ["abort", "heap-buffer-overflow", "heap-use-after-free"];
    let has_feta = |out: &str| {
        let inputs = space.list(&format!("{out}/corpus"));
        inputs
            .iter()
            .flat_map(|name| fs::read(space.path(out).join("corpus").join(name)))
            .any(|input| input.starts_with(b"feta?"))
    };
    wait_for("all to agree", || {
        let edges = &whole()["edges_covered"];
        ["a", "b", "c"].iter().all(|out| {
            let status = space.status(out);
            kinds(&space, out) == all_kinds
                && has_feta(out)
                && status["edges_covered"] == *edges
                && status["indirect_edges"] == 3
        })
    });
    for mut node in [a, b, c] {
        assert_eq!(node.stop(), Some(1));
    }
    let ids = |rows: &[Value]| {
        Vec::from_iter(std::collections::BTreeSet::from_iter(rows.iter().map(|row| row["id"].to_string())))
    };
    let whole = whole();
    assert_eq!((number(&whole["nodes_alive"]), number(&whole["findings"])), (0, 3));
    for out in ["a", "b", "c"] {
        assert_eq!(ids(&space.findings(out)), ids(whole["bugs"].as_array().unwrap()));
    }
    let text = space.asiago(&format!("status --fleet {url}")).exits(0).stdout;
    assert!(
        text.contains("0 alive") && text.contains("heap-use-after-free in LLVMFuzzerTestOneInput"),
        "{text}"
    );
}

#[test]
fn tls_and_an_acl_password_work_and_the_password_shows_nowhere() {
    let (space, port) = (harness(ROOMS), free_port());
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=other -keyout other.key -out other.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        run(space.command("openssl").args(make.split(' ')).args(rest.split_whitespace())).exits(0);
    }
    let _server = redis(
        &space,
        &format!(
            "--port 0 --tls-port {port} --tls-cert-file server.pem --tls-key-file server.key --tls-auth-clients no \
             --user default off --user node on >{PASSWORD} ~asiago:* +@all -@dangerous"
        ),
    );
    let asiago = |trusted: &str, password: &str, args: String| {
        let env = [("SSL_CERT_FILE", trusted), ("SSL_CERT_DIR", "none"), ("ASIAGO_FLEET_PASSWORD", password)];
        let run = space.asiago_with(&env, &args);
        assert!(!(run.stdout.clone() + &run.stderr).contains("pecorino"), "{}", run.transcript());
        run
    };
    let fuzz = |login: &str| {
        format!("fuzz program -i seeds --runs 300 {STEADY} --fleet rediss://{login}127.0.0.1:{port}")
    };
    space.write("seeds/a", "gouda");
    asiago("ca.pem", "pecorino", fuzz("node@")).exits(2).says("wrong password");
    asiago("ca.pem", "", fuzz("node:pecorino@")).exits(2).says("wrong password");
    asiago("ca.pem", "", fuzz("")).exits(2).says("wants a password");
    asiago("other.pem", PASSWORD, fuzz("node@")).exits(2).says("SSL_CERT_FILE");
    asiago("ca.pem", "", fuzz("node:pecorino@") + "x").exits(2).says("the port is not a number");
    assert!(!space.path("asiago-out").exists());

    asiago("ca.pem", PASSWORD, fuzz("node@")).exits(1);
    asiago("ca.pem", "", fuzz("node:pecorino%2f%40%25@") + " --fleet-name second").exits(1);
    let status = format!("status --fleet rediss://node@127.0.0.1:{port}");
    asiago("ca.pem", PASSWORD, status.clone()).exits(2).says("--fleet-name: program, second");
    let whole = asiago("ca.pem", PASSWORD, status + " --fleet-name program --json").exits(0).json();
    assert_eq!((number(&whole["execs"]), number(&whole["findings"])), (300, 1));
    run(Command::new("grep").args(["-r", "pecorino"]).arg(space.path("asiago-out"))).exits(1);
}

#[test]
fn what_arrives_is_checked_and_run_again() {
    let (space, port) = (harness(ROOMS), free_port());
    let (_server, url) = (redis(&space, &format!("--port {port}")), format!("redis://127.0.0.1:{port}"));
    let mut connection = redis::Client::open(url.as_str()).unwrap().get_connection().unwrap();
    let overlong = [&b"brie!"[..], &vec![0; LONGEST_INPUT]].concat();
    for (stream, field, value) in [
        ("inputs", "input", &overlong[..]),
        ("inputs", "../../escaped", b"brie!"),
        ("inputs", "calls", &[0xff; 21]),
        ("findings", "finding", b"this shows no bug"),
        ("inputs", "input", b"gouda"),
    ] {
        let key = format!("asiago:program:{stream}");
        redis::cmd("XADD").arg((key, "*", field, value)).exec(&mut connection).unwrap();
    }
    let row = br#"{"id": "../x", "kind": "\u001b[2J"}"#;
    redis::cmd("HSET").arg(("asiago:program:bugs", "../x", row, "junk", "{")).exec(&mut connection).unwrap();

    let mut node = Background::asiago(
        &space,
        "node",
        &[("GENTLE", "1")],
        &format!("fuzz program -o out --fleet {url} {STEADY}"),
    );
    node.wait_to_say("confirmed by");
    assert_eq!(node.stop(), Some(1));
    assert_eq!(kinds(&space, "out"), ["heap-buffer-overflow"]);
    assert_eq!(space.findings("out").len(), 1);
    assert!(!space.asiago(&format!("status --fleet {url}")).exits(0).stdout.contains('\x1b'));
}

#[test]
fn a_learned_edge_reaches_the_nodes_of_the_same_build_once() {
    let (space, port) = (Workspace::new(), free_port());
    let _server = redis(&space, &format!("--port {port}"));
    let server = Server::parse(&format!("redis://127.0.0.1:{port}/3"), None).unwrap();
    let mut members = ["1", "1", "2"].map(|build| Member::new("program", build));
    let [mut first, mut second, mut rebuilt] =
        members.each_mut().map(|member| Link::open(&server, member).unwrap());
    first.offer_calls(&[(1, 2)]).unwrap();
    first.offer_calls(&[(1, 2), (3, 4)]).unwrap();
    first.offer_inputs(&["name".into()], |_| Some(b"input".to_vec())).unwrap();
    second.offer_inputs(&["name".into()], |_| panic!("the server has it")).unwrap();
    let input = Arrival::Input(b"input".to_vec());
    assert_eq!(first.receive().unwrap(), []);
    assert_eq!(
        second.receive().unwrap(),
        [input.clone(), Arrival::Calls(vec![(1, 2)]), Arrival::Calls(vec![(3, 4)])]
    );
    assert_eq!(rebuilt.receive().unwrap(), [input]);
}
