//! Where a campaign lies on the server.

/// A set of the names of all campaigns.
pub const CAMPAIGNS: &str = "asiago:campaigns";

pub struct Keys {
    /// A random word, which changes when the server has lost some of its data.
    pub epoch: String,
    /// Two streams of inputs.
    pub inputs: String,
    pub findings: String,
    /// A stream of indirect calls, and the set of those in it. Block ids hold for one build only.
    pub calls: String,
    pub known_calls: String,
    /// The set of the SHA-1 of all in `inputs`.
    pub known: String,
    /// Hashes from a bug's id and from a node's to its row.
    pub bugs: String,
    pub nodes: String,
    /// Sorted sets of the nodes that hold a lease: by when it ends, and by id.
    pub leases: String,
    pub seats: String,
}

impl Keys {
    pub fn new(campaign: &str, build: &str) -> Self {
        let key = |name: &str| format!("asiago:{campaign}:{name}");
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
