//! What nodes tell each other, and reading it. What is malformed or too long is skipped.

use redis::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A longer input stays on its machine.
pub const LONGEST_INPUT: usize = 4 << 20;
const LONGEST_ROW: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrival {
    Input(Vec<u8>),
    /// An input that is said to show a bug.
    Finding(Vec<u8>),
    /// Indirect calls, each as the calling block and the callee's.
    Calls(Vec<(u32, u32)>),
}

/// A node's own figures. Runs and time are those of its present call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub workers: u64,
    pub execs: u64,
    pub elapsed_s: f64,
    pub corpus: u64,
    pub edges_covered: u64,
    pub edges_total: u64,
    pub targets_reached: u64,
    pub targets_total: u64,
    pub indirect_edges: u64,
    /// Confirmed and open.
    pub findings: u64,
    pub reset: String,
    pub metadata: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeRow {
    pub id: String,
    pub build: String,
    /// By the server's clock.
    pub lease_ends_ms: u64,
    /// Whether its lease still ran when the row was read.
    pub alive: bool,
    /// It steers to this part of the targets, of so many.
    pub seat: u32,
    pub seats: u32,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BugRow {
    pub id: String,
    pub kind: String,
    pub place: String,
    /// The ids that other sanitizers give the same bug.
    pub also: Vec<String>,
}

pub fn row<T: DeserializeOwned>(value: &Value) -> Option<T> {
    serde_json::from_slice(bytes(value).filter(|bytes| bytes.len() <= LONGEST_ROW)?).ok()
}

pub(crate) fn bytes(value: &Value) -> Option<&[u8]> {
    match value {
        Value::BulkString(bytes) => Some(bytes),
        _ => None,
    }
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_sequence().unwrap_or_default()
}

pub fn pack_call((block, callee): (u32, u32)) -> [u8; 8] {
    (u64::from(callee) << 32 | u64::from(block)).to_le_bytes()
}

/// An entry of a stream.
#[derive(Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub stream: &'a [u8],
    pub id: &'a [u8],
    /// `None` if it is the reader's own, or of no use.
    pub arrival: Option<Arrival>,
}

/// The entries in a reply to `XREAD`.
pub fn entries<'a>(reply: &'a Value, reader: &str) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for stream in list(reply) {
        let [Value::BulkString(stream), items] = list(stream) else { continue };
        for item in list(items) {
            if let [Value::BulkString(id), fields] = list(item)
                && id.len() <= 41
                && id.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-')
            {
                entries.push(Entry { stream, id, arrival: arrival(list(fields), reader) });
            }
        }
    }
    entries
}

fn arrival(fields: &[Value], reader: &str) -> Option<Arrival> {
    let field = |name: &str| {
        bytes(&fields.as_chunks().0.iter().find(|[key, _]| bytes(key) == Some(name.as_bytes()))?[1])
    };
    if field("from") == Some(reader.as_bytes()) {
        return None;
    }
    let call =
        |packed: &[u8; 8]| (u64::from_le_bytes(*packed) as u32, (u64::from_le_bytes(*packed) >> 32) as u32);
    (field("input").map(|input| Arrival::Input(input.to_vec())))
        .or_else(|| field("finding").map(|input| Arrival::Finding(input.to_vec())))
        .or_else(|| {
            field("calls").map(|calls| Arrival::Calls(calls.as_chunks().0.iter().map(call).collect()))
        })
}
