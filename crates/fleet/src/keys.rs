//! Where a campaign lies on the server.

/// A set of the names of all campaigns.
pub const CAMPAIGNS: &[u8] = b"asiago:campaigns";

#[derive(Clone)]
pub struct Keys {
    /// A random word, which changes when the server has lost its data.
    pub epoch: Vec<u8>,
    /// Two streams of inputs.
    pub inputs: Vec<u8>,
    pub findings: Vec<u8>,
    /// A stream of indirect calls, and the set of those in it. Block ids hold for one build only.
    pub calls: Vec<u8>,
    pub known_calls: Vec<u8>,
    /// The set of the SHA-1 of all in `inputs`.
    pub known: Vec<u8>,
    /// Hashes from a bug's id and from a node's to its row.
    pub bugs: Vec<u8>,
    pub nodes: Vec<u8>,
    /// Sorted sets of the nodes that hold a lease: by when it ends, and by id.
    pub leases: Vec<u8>,
    pub seats: Vec<u8>,
}

impl Keys {
    pub fn new(campaign: &str, build: &str) -> Self {
        let key = |name: &str| format!("asiago:{campaign}:{name}").into_bytes();
        Self {
            epoch: key("epoch"),
            inputs: key("inputs"),
            findings: key("findings"),
            calls: key(&format!("calls:{build}")),
            known_calls: key(&format!("known-calls:{build}")),
            known: key("known"),
            bugs: key("bugs"),
            nodes: key("nodes"),
            leases: key("leases"),
            seats: key("seats"),
        }
    }
}
