//! What it takes to feed a network server, whose sockets the runtime emulates.

use core::fmt;

/// Set, to [`Service::to_word`] in decimal, in the environment of a network server.
pub const NETWORK_VARIABLE: &core::ffi::CStr = c"ASIAGO_NETWORK";
/// What stands between two messages of an input.
pub const MESSAGE_SEPARATOR: &[u8; 8] = b"<<next>>";

/// A probe prints this before each of the following words, which may have details after them.
pub const PROBE_PREFIX: &str = "==asiago== network: ";
/// It has bound this socket, on which a client could reach it.
pub const PROBE_LISTENS: &str = "listens ";
/// It waits for a client on this socket.
pub const PROBE_WAITS: &str = "waits ";
pub const PROBE_HAS_THREADS: &str = "threads";
/// It goes on as the child of the fork with this number.
pub const PROBE_FORKS: &str = "forks ";
/// It was not allowed this.
pub const PROBE_DENIED: &str = "denied ";
/// It reads standard input, or is its own client.
pub const PROBE_IS_TOOL: &str = "tool";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Tcp = 1,
    Udp = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    /// Never 0.
    pub number: u16,
    /// `None` for either.
    pub transport: Option<Transport>,
}

impl core::str::FromStr for Port {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const WRONG: &str = "give a number from 1 to 65535, which /tcp or /udp may follow, as in 53/udp";
        let (number, transport) = match text.split_once('/') {
            None => (text, None),
            Some((number, "tcp")) => (number, Some(Transport::Tcp)),
            Some((number, "udp")) => (number, Some(Transport::Udp)),
            Some(_) => return Err(WRONG),
        };
        number
            .parse()
            .ok()
            .filter(|&number| number != 0)
            .map(|number| Self { number, transport })
            .ok_or(WRONG)
    }
}

impl fmt::Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.number, ["", "/tcp", "/udp"][self.transport.map_or(0, |it| it as usize)])
    }
}

/// How a network server is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Service {
    /// Without one, the input goes to the socket that was bound first, of those that it waits on.
    pub port: Option<Port>,
    /// A bit for each fork of set-up that starts a helper. After any other it goes on as the child.
    pub real_forks: u16,
    /// It has threads by the time that it waits for a client, and a snapshot would lack them.
    pub runs_from_start: bool,
    /// Whether a sandbox stands in for the privileges that it would give up.
    pub is_confined: bool,
    /// It is only to tell what it does, and end when it first waits for a client.
    pub is_probe: bool,
}

impl Service {
    pub fn to_word(self) -> u64 {
        let transport = self.port.and_then(|port| port.transport).map_or(0, |it| it as u64);
        self.port.map_or(0, |port| u64::from(port.number))
            | u64::from(self.real_forks) << 16
            | transport << 32
            | u64::from(self.runs_from_start) << 34
            | u64::from(self.is_confined) << 35
            | u64::from(self.is_probe) << 36
    }

    pub fn from_word(word: u64) -> Self {
        let transport = [None, Some(Transport::Tcp), Some(Transport::Udp), None][(word >> 32 & 3) as usize];
        Self {
            port: Some(Port { number: word as u16, transport }).filter(|port| port.number != 0),
            real_forks: (word >> 16) as u16,
            runs_from_start: word >> 34 & 1 != 0,
            is_confined: word >> 35 & 1 != 0,
            is_probe: word >> 36 & 1 != 0,
        }
    }
}

/// The length of the first message. If that is not all of the input, a separator follows it.
pub fn first_message_len(input: &[u8]) -> usize {
    // As numbers, since in the runtime a comparison of slices would call the program's `memcmp`.
    let separator = Some(u64::from_ne_bytes(*MESSAGE_SEPARATOR));
    let is_separator = |bytes: &[u8]| bytes.try_into().ok().map(u64::from_ne_bytes) == separator;
    input.windows(MESSAGE_SEPARATOR.len()).position(is_separator).unwrap_or(input.len())
}
