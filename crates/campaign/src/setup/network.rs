//! Finds out whether a program is a network server, by running it until it waits for a client.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use asiago_abi::{
    PROBE_DENIED, PROBE_FORKS, PROBE_HAS_THREADS, PROBE_IS_TOOL, PROBE_LISTENS, PROBE_PREFIX, PROBE_WAITS,
    Service,
};
use asiago_exec::{Sandbox, Scratch, names_input_file};
use asiago_triage::process::{self, End, Limits, Stdout};
use asiago_variant::Entry;
use asiago_variant::section::Hook;

use super::Launcher;
use crate::advice::quote;
use crate::event::{Event, Events};

/// A program that calls none of these is tried only with `--port`. All but the first are libraries' ways to bind.
const BINDERS: &str = "bind evconnlistener_new_bind evhttp_bind_socket evhttp_bind_socket_with_handle uv_listen \
    uv_udp_bind MHD_start_daemon modbus_tcp_listen modbus_tcp_pi_listen BIO_new_accept BIO_listen zmq_bind";
/// How long a server's set-up may take, unless the time-out is longer.
const SET_UP: Duration = Duration::from_secs(10);
/// How many of set-up's forks may turn out to start a helper.
const MOST_HELPERS: usize = 4;

/// How to run the program, if it is a server.
pub(super) fn detect(launcher: &Launcher, events: &mut Events) -> Result<Option<Service>> {
    let Launcher { program, settings, sandbox, .. } = launcher;
    let takes_file = program.entry() == Entry::Harness
        || [Hook::AflInit, Hook::AflLoop, Hook::AflInput].into_iter().any(|hook| program.calls(hook))
        || names_input_file(&settings.args);
    ensure!(
        !takes_file || sandbox.port.is_none(),
        "--port is for a network server, and {} gets its input as a harness or through @@; drop one of the two",
        program.name()
    );
    let may_listen = sandbox.port.is_some() || BINDERS.split(' ').any(|name| program.has_symbol(name));
    if takes_file || !may_listen {
        return Ok(None);
    }
    let mut service = Service { port: sandbox.port, is_confined: !sandbox.is_off, ..Service::default() };
    let first = Probe::run(launcher, service, events)?;
    let mut latest = first.clone();
    for _ in 0..MOST_HELPERS {
        let fork = latest.told(PROBE_FORKS).last().and_then(|number| number.parse::<u8>().ok());
        let Some(fork) = fork.filter(|&fork| u32::from(fork) < u16::BITS) else { break };
        if latest.has_told(PROBE_WAITS) || latest.has_told(PROBE_IS_TOOL) {
            break;
        }
        service.real_forks |= 1 << fork;
        latest = Probe::run(launcher, service, events)?;
    }
    if let Some(socket) = latest.told(PROBE_WAITS).next() {
        // A confirming run counts allocations from the start of `main`, so every run must.
        service.runs_from_start = latest.has_told(PROBE_HAS_THREADS) || settings.injects;
        events(Event::Note(&announcement(program.name(), socket, &latest, service)));
        return Ok(Some(service));
    }
    if sandbox.port.is_some() {
        bail!("{}", first.explain(program.name(), service));
    } else if !latest.has_told(PROBE_IS_TOOL)
        && [PROBE_LISTENS, PROBE_DENIED].iter().any(|it| first.has_told(it))
    {
        events(Event::Note(&format!(
            "{}; it is run as a tool instead",
            first.explain(program.name(), service)
        )));
    }
    Ok(None)
}

fn announcement(name: &str, socket: &str, probe: &Probe, service: Service) -> String {
    let mut text = format!("{name} is a network server, and gets each input as messages on {socket}");
    let others: Vec<_> = probe.sockets().into_iter().filter(|&it| it != socket).collect();
    if service.port.is_none() && others.iter().any(|it| it.starts_with("port")) {
        text += &format!("; it also listens on {}, which --port can choose", others.join(" and "));
    }
    if probe.has_told(PROBE_HAS_THREADS) {
        text += "; it has threads by then, so each input repeats its set-up";
    }
    text
}

/// What one run showed.
#[derive(Clone)]
struct Probe {
    /// The runtime's lines, without their prefix.
    lines: Vec<String>,
    /// What the program itself printed.
    output: String,
    fate: String,
}

impl Probe {
    fn run(launcher: &Launcher, service: Service, events: &mut Events) -> Result<Self> {
        let Launcher { program, settings, .. } = launcher;
        let variant = &launcher.checking_variants()[..1];
        let executable =
            program.derive(variant, &mut |progress| events(Event::Deriving(progress)))?.remove(0);
        let sandbox =
            Sandbox { service: Some(Service { is_probe: true, ..service }), ..launcher.sandbox.clone() };
        let scratch = Scratch::new(&sandbox, &settings.args)?;
        let mut command = Command::new(std::path::absolute(executable)?);
        scratch.confine(&mut command)?;
        command.arg0(program.invoked_as()).args(&settings.args).stdin(Stdio::null());
        let limits = Limits { time: SET_UP.max(settings.timeout), memory: settings.memory_limit };
        let finished = process::run(&mut command, limits, Stdout::Kept)?;
        let mut fate = match finished.end {
            End::ByItself => format!("ended ({})", finished.status),
            End::OutOfTime => format!("was given up after {} seconds", limits.time.as_secs()),
            End::OutOfMemory => "went over --memory-limit".into(),
        };
        if let Some(denial) = scratch.denials().last() {
            fate += &format!(" after the sandbox denied it {denial}");
        }
        let (ours, own): (Vec<_>, Vec<_>) =
            finished.stderr.lines().partition(|line| line.starts_with(PROBE_PREFIX));
        let lines = ours.into_iter().map(|line| line[PROBE_PREFIX.len()..].into()).collect();
        Ok(Self { lines, output: own.join("\n"), fate })
    }

    /// The details of each line that starts with the word.
    fn told<'a>(&'a self, word: &'a str) -> impl Iterator<Item = &'a str> {
        self.lines.iter().filter_map(move |line| line.strip_prefix(word))
    }

    fn has_told(&self, word: &str) -> bool {
        self.told(word).next().is_some()
    }

    /// Each once, though it may be bound for several hosts.
    fn sockets(&self) -> Vec<&str> {
        let mut sockets: Vec<_> = self.told(PROBE_LISTENS).collect();
        sockets.sort_unstable();
        sockets.dedup();
        sockets
    }

    fn explain(&self, name: &str, service: Service) -> String {
        let place = service.port.map_or(String::new(), |port| format!(" on port {port}"));
        let sockets = Some(self.sockets().join(" and ")).filter(|it| !it.is_empty());
        let denied = self.told(PROBE_DENIED).last().map(|what| format!(", was refused {what},"));
        format!(
            "{name} does not come to wait for a client{place}: it listens on {}{} and {}, printing {}",
            sockets.as_deref().unwrap_or("nothing"),
            denied.unwrap_or_default(),
            self.fate,
            quote(&self.output)
        )
    }
}
