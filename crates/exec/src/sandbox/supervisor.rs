//! The thread that answers the calls at which the filter stops the programs of one scratch folder.
//!
//! This takes no privilege and no namespace, so it works for any user and inside containers.

use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, Shutdown, SocketFlags,
    SocketType,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::Sandbox;
use super::bridge::{self, Bridges};
use super::call::{self, Answer, Answered, Call, field};
use super::denial::{Denial, Denials};
use super::files::Files;
use super::filter::{self, Filter};
use super::sockets::{self, Network};
use super::state::{Sockets, State};
use super::view::View;

/// Once it is dropped, the calls that it would have answered fail.
pub struct Supervisor {
    state: Arc<Mutex<State>>,
    /// Each new process sends its filter's listener through this.
    door: Arc<OwnedFd>,
    thread: Option<JoinHandle<()>>,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Supervisor {
    pub fn start(sandbox: &Sandbox, scratch: &Path) -> Result<Self> {
        let (door, inside) =
            net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)
                .context("cannot create a socket")?;
        let state = Arc::new(Mutex::new(State {
            sandbox: sandbox.clone(),
            view: View::new(sandbox, scratch),
            bridges: Bridges::default(),
            sockets: Sockets::default(),
            denials: Denials { feigns: sandbox.feigns, counts: Vec::new() },
        }));
        let shared = state.clone();
        let thread = thread::Builder::new().name("supervisor".into()).spawn(move || serve(&inside, &shared));
        Ok(Self { state, door: door.into(), thread: Some(thread.context("cannot start a thread")?) })
    }

    /// Has the command start under the filter.
    pub fn adopt(&self, command: &mut Command) {
        let sandbox = &lock(&self.state).sandbox;
        let (filter, door, allows_network) =
            (Filter::new(sandbox), self.door.clone(), sandbox.allows_network);
        // SAFETY: between `fork` and `exec` this makes plain system calls, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || {
                let mut sets = capabilities(None)?;
                if !allows_network && sets.permitted.contains(CapabilitySet::NET_ADMIN) {
                    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
                        set.remove(CapabilitySet::NET_ADMIN);
                    }
                    set_capabilities(None, sets)?;
                }
                match filter.install() {
                    Ok(Some(listener)) => filter::send_listener(door.as_fd(), &listener),
                    Err(error) if filter::can_supervise() => Err(error),
                    _ => Ok(()),
                }
            })
        };
    }

    pub fn denials(&self) -> Vec<Denial> {
        lock(&self.state).denials.counts.iter().map(|(denial, _)| denial.clone()).collect()
    }

    /// Where a file is in truth that the program knows by this absolute path.
    pub fn actual(&self, path: &Path) -> Option<PathBuf> {
        let place = lock(&self.state).view.resolve(std::process::id(), path, true).ok();
        place.filter(|place| place.is_diverted).map(|place| place.actual)
    }

    pub fn private_files(&self) -> Vec<PathBuf> {
        lock(&self.state).view.private_files()
    }

    /// No call is answered while `empty` removes the private files.
    pub fn start_afresh(&self, empty: impl FnOnce()) {
        let mut state = lock(&self.state);
        empty();
        state.view.forget();
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let _ = net::shutdown(&*self.door, Shutdown::Both);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(door: &OwnedFd, state: &Mutex<State>) {
    let (mut listeners, mut sinks, mut patience) = (Vec::<OwnedFd>::new(), Vec::<OwnedFd>::new(), None);
    loop {
        let all = [door].into_iter().chain(&listeners).chain(&sinks);
        let mut polled: Vec<_> = all.map(|fd| PollFd::new(fd, PollFlags::IN | PollFlags::RDHUP)).collect();
        let _ = poll(&mut polled, patience.as_ref());
        let mut events = polled.iter().map(PollFd::revents).collect::<Vec<_>>().into_iter();
        let mut next = || events.next().unwrap_or(PollFlags::empty());
        let (at_door, mut state) = (next(), lock(state));
        listeners.retain(|listener| {
            let event = next();
            if let Some(call) = event.contains(PollFlags::IN).then(|| Call::receive(listener)).flatten() {
                call.answer(answer(&mut state, &call).unwrap_or_else(|early| early));
            }
            !event.contains(PollFlags::HUP)
        });
        sinks.retain(|sink| {
            let event = next();
            if event.contains(PollFlags::IN) {
                let _ = net::recv(sink, &mut [0; 1], RecvFlags::DONTWAIT);
            }
            !event.intersects(PollFlags::HUP | PollFlags::RDHUP)
        });
        sinks.append(&mut state.sockets.sinks);
        state.bridges.tidy(None);
        patience = Timespec::try_from(bridge::LIFETIME / 4).ok().filter(|_| !state.bridges.is_empty());
        if at_door.intersects(PollFlags::HUP | PollFlags::RDHUP) {
            return;
        } else if at_door.contains(PollFlags::IN) {
            listeners.extend(receive_listener(door).inspect(call::hasten));
        }
    }
}

fn receive_listener(door: &OwnedFd) -> Option<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(door, &mut [IoSliceMut::new(&mut [0])], &mut rights, RecvFlags::CMSG_CLOEXEC).ok()?;
    match rights.drain().next()? {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    }
}

fn answer(state: &mut State, call: &Call) -> Answered {
    state.bridges.tidy(Some(call.thread));
    if call.number == libc::SYS_kill {
        signal(state, call)
    } else if sockets::CALLS.contains(&call.number) || sockets::FEIGNED_CALLS.contains(&call.number) {
        Network { state, call }.answer()
    } else {
        Files { state, call }.answer()
    }
}

/// A process with no more filters than we have is none of the program's.
fn signal(state: &mut State, call: &Call) -> Answered {
    let filters = |pid: u32| field(format!("/proc/{pid}/status").into(), "Seccomp_filters:", 10);
    let target = call.args[0] as u32;
    match (filters(target), filters(std::process::id())) {
        (Some(targets), Some(ours)) if targets <= ours => {
            state.denials.deny("signalling a process that is not its own", "--no-sandbox", Errno::PERM)?;
            Ok(Answer::Value(0))
        }
        _ => Ok(Answer::Proceed),
    }
}
