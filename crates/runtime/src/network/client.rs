//! The one client. It takes its next step only when the server has nothing else to do.

use core::cell::Cell;
use core::ops::Range;

use asiago_abi::{MESSAGE_SEPARATOR, PROBE_HAS_THREADS, PROBE_WAITS, first_message_len};
use libc::{POLLIN, POLLOUT, POLLRDHUP, SIG_DFL, SIGCHLD, SOCK_STREAM, c_short};

use super::sockets::{Endpoint, Role, Socket};
use super::{INPUT_FD, service, tell, wait};
use crate::persistent::PROCESS;
use crate::signals::{self, Action};
use crate::{deferred, flavor, layout, sys};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Phase {
    /// The server has not waited for it yet.
    Unmet = 0,
    /// It has no connection, or no datagram under way.
    Away,
    /// Its connection or its datagram waits at the listener.
    Knocking,
    Connected,
    HungUp,
}

pub struct Client {
    /// Its address and length.
    pub input: Cell<(usize, usize)>,
    phase: Cell<Phase>,
    /// The listener that gets the input. While the client is unmet, it is the best so far, if there is one.
    target: Cell<Socket>,
    /// Where the next message starts in the input. It lies beyond the end once there is none.
    next: Cell<usize>,
    /// What the server has not read of the current message.
    unread: Cell<(usize, usize)>,
    /// How many descriptors the server has for the connection.
    descriptors: Cell<isize>,
}

impl Client {
    pub fn is_met(&self) -> bool {
        self.phase.get() != Phase::Unmet
    }

    /// A listener that is closed and opened again is still the one.
    fn is_target(&self, endpoint: Endpoint) -> bool {
        self.is_met() && self.target.get().endpoint == endpoint
    }

    /// The server waits to read from this socket. Tells whether the client might end that wait.
    pub fn is_awaited_on(&self, socket: Socket) -> bool {
        match socket.role {
            Role::Connection => true,
            Role::Listener if self.is_met() => self.is_target(socket.endpoint),
            Role::Listener => {
                let is_wanted = service().port.is_none_or(|wanted| {
                    socket.endpoint.port().is_some_and(|port| {
                        port.number == wanted.number
                            && wanted.transport.is_none_or(|it| Some(it) == port.transport)
                    })
                });
                let best = self.target.get();
                if is_wanted && (best.role == Role::Real || socket.rank < best.rank) {
                    self.target.set(socket);
                }
                is_wanted
            }
            _ => false,
        }
    }

    /// As `poll` has them.
    pub fn events(&self, socket: Socket) -> c_short {
        match (socket.role, self.phase.get()) {
            (Role::Connection, Phase::HungUp) => POLLOUT | POLLIN | POLLRDHUP,
            (Role::Connection, _) if !self.unread_on(socket).is_empty() => POLLOUT | POLLIN,
            (Role::Connection, _) => POLLOUT,
            (role, phase) => {
                let has_news =
                    role == Role::Listener && phase == Phase::Knocking && self.is_target(socket.endpoint);
                let can_send = role != Role::Listener || !socket.endpoint.has_connections();
                (if has_news { POLLIN } else { 0 }) | if can_send { POLLOUT } else { 0 }
            }
        }
    }

    /// Offsets in the input.
    pub fn unread_on(&self, socket: Socket) -> Range<usize> {
        let (start, end) = self.unread.get();
        let has_any = socket.role == Role::Connection
            || (socket.role == Role::Listener && self.is_target(socket.endpoint));
        if has_any { start..end } else { 0..0 }
    }

    /// The server has read so many bytes. Of anything but a stream, the rest of the message is lost.
    pub fn consume(&self, socket: Socket, len: usize) {
        let (start, end) = self.unread.get();
        self.unread.set((if socket.endpoint.kind == SOCK_STREAM { start + len } else { end }, end));
        if socket.role == Role::Listener {
            self.phase.set(Phase::Away);
        }
        if len > 0 {
            wait::note_progress();
        }
    }

    pub fn accepted(&self) {
        self.phase.set(Phase::Connected);
        self.descriptors.set(1);
        self.send();
    }

    pub fn hang_up(&self) {
        self.phase.set(Phase::HungUp);
        self.unread.set((0, 0));
        wait::wake_all();
    }

    pub fn count_descriptors(&self, more: isize) {
        self.descriptors.update(|it| it + more);
        if self.descriptors.get() == 0 {
            self.hang_up();
            self.phase.set(Phase::Away);
        }
    }

    fn has_message(&self) -> bool {
        self.next.get() <= self.input.get().1
    }

    fn send(&self) {
        let (start, (input, len)) = (self.next.get(), self.input.get());
        // SAFETY: the input stays for the whole run, and the caller knows that it has another message.
        let rest = unsafe { core::slice::from_raw_parts((input + start) as *const u8, len - start) };
        let end = start + first_message_len(rest);
        self.unread.set((start, end));
        self.next.set(end + MESSAGE_SEPARATOR.len());
        PROCESS.work.update(|it| it + (end - start) as u64 / 4);
    }

    /// Connects, sends or hangs up. False if it has nothing left to do that the server would notice.
    pub fn step(&self) -> bool {
        if !self.is_met() && self.target.get().role == Role::Listener {
            self.meet();
        }
        let (start, end) = self.unread.get();
        match self.phase.get() {
            Phase::Away if self.has_message() => {
                self.phase.set(Phase::Knocking);
                if !self.target.get().endpoint.has_connections() {
                    self.send();
                }
            }
            Phase::Connected if start == end && self.has_message() => self.send(),
            Phase::Connected if start == end => self.hang_up(),
            _ => return false,
        }
        wait::note_progress();
        wait::wake_all();
        true
    }

    /// Ends set-up. Under an engine it returns once for each run.
    #[cold]
    fn meet(&self) {
        if service().is_probe {
            if !sys::single_threaded() {
                tell(PROBE_HAS_THREADS, "");
            }
            tell(PROBE_WAITS, self.target.get().endpoint);
            sys::exit(0);
        } else if PROCESS.is_server.get() {
            // The ends of the processes that run inputs are for the runtime to hear of.
            let on_child = signals::action(SIGCHLD);
            signals::set_action(SIGCHLD, &Action::default());
            deferred::end_set_up();
            if on_child.handler != SIG_DFL || on_child.flags != 0 {
                signals::set_action(SIGCHLD, &on_child);
            }
        } else {
            // SAFETY: the area is mapped, and the leak check, which uses it too, comes after the run.
            let buffer = unsafe {
                core::slice::from_raw_parts_mut(layout::SCRATCH.start as *mut u8, layout::SCRATCH.len())
            };
            self.input.set((layout::SCRATCH.start, sys::read_all(INPUT_FD, buffer)));
        }
        self.phase.set(Phase::Away);
    }

    /// Copies bytes of the input as the kernel would, with no check.
    pub unsafe fn deliver(&self, to: usize, offset: usize, len: usize) {
        crate::arch::copy_bytes(to, self.input.get().0 + offset, len);
        flavor::taint::sources::from_client(to, offset, len);
    }
}
