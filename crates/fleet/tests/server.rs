//! A node against a real server of the test's own, on loopback.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use asiago_fleet::{Arrival, BugRow, Figures, LONGEST_INPUT, Link, Member, Refusal, Server};

struct Redis {
    child: Child,
    port: u16,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Redis {
    /// `PORT` in the options stands for a free one.
    fn start(folder: &Path, options: &str) -> Self {
        let port = free_port();
        let child = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--save", ""])
            .args(options.replace("PORT", &port.to_string()).split_whitespace())
            .current_dir(folder)
            .stdout(Stdio::piped())
            .spawn();
        let mut redis = Self { child: child.unwrap(), port };
        let mut log = BufReader::new(redis.child.stdout.as_mut().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("Ready to accept connections")), "{options}");
        redis
    }

    fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    fn run(&self, words: &str) {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::Cmd::new().arg(Vec::from_iter(words.split(' '))).exec(&mut connection).unwrap();
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Why a campaign would not start. It is empty if the server takes the node.
fn refusal(url: &str) -> String {
    let server = Server::parse(url, None).unwrap();
    let error = Link::open(&server, &mut Member::new("program", "1")).err();
    error.map(|error| error.downcast::<Refusal>().unwrap().to_string()).unwrap_or_default()
}

#[test]
fn a_cluster_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let options = format!("--port PORT --cluster-enabled yes --cluster-port {}", free_port());
    let redis = Redis::start(folder.path(), &options);
    assert!(refusal(&redis.url()).contains("part of a cluster"));
    assert!(refusal(&(redis.url() + "/3")).contains("part of a cluster"));
    redis.run(&format!(
        "CLUSTER ADDSLOTS {}",
        Vec::from_iter((0..16384).map(|slot| slot.to_string())).join(" ")
    ));
    assert!(refusal(&redis.url()).contains("part of a cluster"));
}

#[test]
fn a_server_that_takes_no_writes_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let redis = Redis::start(folder.path(), "--port PORT --maxmemory 1");
    assert!(refusal(&redis.url()).contains("out of memory"));
    redis.run("CONFIG SET maxmemory 0");
    assert_eq!(refusal(&redis.url()), "");
    let replica = Redis::start(folder.path(), &format!("--port PORT --replicaof 127.0.0.1 {}", redis.port));
    assert!(refusal(&replica.url()).contains("read-only replica"));
}

#[test]
fn an_evicted_stream_is_refilled() {
    let folder = tempfile::tempdir().unwrap();
    let redis = Redis::start(folder.path(), "--port PORT");
    let server = Server::parse(&redis.url(), None).unwrap();
    let offer = |link: &mut Link, number: u8| {
        link.offer_inputs(&[number.to_string()], |_| Some(vec![number])).unwrap();
        link.offer_finding(&BugRow { id: number.to_string(), ..BugRow::default() }, &[number]).unwrap();
        link.offer_calls(&[(number.into(), 0)]).unwrap();
    };
    let is_told_to_offer = |link: &mut Link| link.renew(Figures::default()).unwrap().is_server_new;
    for stream in ["inputs", "findings", "calls:1"] {
        // Either a new entry has made the stream again, or no node that knew it is left.
        for is_made_again in [true, false] {
            redis.run("FLUSHALL");
            let mut members = ["1"; 4].map(|build| Member::new("program", build));
            let [mut finder, mut witness, mut newcomer, mut reader] =
                members.each_mut().map(|member| Link::open(&server, member).unwrap());
            assert!(is_told_to_offer(&mut finder) && is_told_to_offer(&mut witness));
            (1..=2).for_each(|number| offer(&mut finder, number));
            finder.offer_finding(&BugRow::default(), &vec![0; LONGEST_INPUT + 1]).unwrap();
            assert!(!is_told_to_offer(&mut witness));

            redis.run(&format!("DEL asiago:program:{stream}"));
            if is_made_again {
                offer(&mut finder, 3);
            }
            assert!(is_told_to_offer(if is_made_again { &mut witness } else { &mut newcomer }));
            assert!(is_told_to_offer(&mut finder));
            (1..=2).for_each(|number| offer(&mut finder, number));
            assert!(!is_told_to_offer(&mut finder));
            let arrivals = reader.receive().unwrap();
            for arrival in [Arrival::Input(vec![1]), Arrival::Finding(vec![1]), Arrival::Calls(vec![(1, 0)])]
            {
                assert!(arrivals.contains(&arrival), "{arrival:?} after the loss of {stream}");
            }
        }
    }
}

#[test]
fn a_self_signed_certificate_works_if_it_is_trusted_and_names_the_host() {
    // The trusted certificates come from the environment, so the test runs itself for each case.
    if let Ok(url) = std::env::var("FLEET_TEST_URL") {
        return println!("refusal: [{}]", refusal(&url));
    }
    let folder = tempfile::tempdir().unwrap();
    let openssl = |words: String| {
        let output = Command::new("openssl").args(words.split_whitespace()).current_dir(&folder).output();
        assert!(output.unwrap().status.success(), "{words}");
    };
    openssl("ecparam -genkey -name prime256v1 -out key".into());
    let host = "-addext subjectAltName=IP:127.0.0.1";
    let leaf = format!("{host} -addext basicConstraints=CA:FALSE");
    for (name, rest) in [("plain", host), ("leaf", &leaf), ("nameless", "")] {
        openssl(format!("req -x509 -key key -days 2 -subj /CN={name} -out {name} {rest}"));
    }
    openssl("x509 -in plain -signkey key -days -1 -out expired".into());
    for (own, trusted, expected) in [
        ("plain", "plain", "refusal: []"),
        ("leaf", "leaf", "refusal: []"),
        ("plain", "leaf", "set SSL_CERT_FILE"),
        ("nameless", "nameless", "subjectAltName"),
        ("expired", "expired", "Expired"),
    ] {
        let tls = "--port 0 --tls-port PORT --tls-auth-clients no --tls-key-file key --tls-cert-file";
        let redis = Redis::start(folder.path(), &format!("{tls} {own}"));
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["a_self_signed_certificate", "--nocapture"])
            .env("FLEET_TEST_URL", redis.url().replace("redis", "rediss"))
            .env("SSL_CERT_FILE", folder.path().join(trusted))
            .env_remove("SSL_CERT_DIR")
            .output();
        let said = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(said.contains(expected), "{own}, trusting {trusted}: {said}");
    }
}

#[test]
fn a_url_with_a_query_is_told_so() {
    let folder = tempfile::tempdir().unwrap();
    let redis = Redis::start(folder.path(), "--port PORT --requirepass se?cr#et");
    assert_eq!(refusal(&redis.url().replace("//", "//:se?cr#et@")), "");
    let urls = ["?password=secret", "/0?protocol=3", "/#insecure"].map(|end| redis.url() + end);
    for url in urls.iter().map(String::as_str).chain(["redis://host?db=1", "redis://host?password=secret@x"])
    {
        let error = Server::parse(url, None).unwrap_err().to_string();
        assert!(error.contains("a query or a fragment") && !error.contains("secret"), "{url}: {error}");
    }
}
