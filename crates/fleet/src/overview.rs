//! A whole campaign, as its server knows it.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail, ensure};
use redis::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::connection::Connection;
use crate::keys::{CAMPAIGNS, Keys};
use crate::link::now_ms;
use crate::message::{self, bytes, list};
use crate::{BugRow, Figures, NodeRow, Server};

const MOST_ROWS: usize = 200_000;

#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    pub name: String,
    /// Runs are summed over all nodes that ever were, and workers over the live ones. `corpus` counts the inputs
    /// on the server. Coverage is that of the node furthest on.
    #[serde(flatten)]
    pub figures: Figures,
    pub nodes_alive: usize,
    pub nodes: Vec<NodeRow>,
    pub bugs: Vec<BugRow>,
}

impl Overview {
    pub fn of(
        name: String,
        mut nodes: Vec<NodeRow>,
        mut bugs: Vec<BugRow>,
        inputs: u64,
        now_ms: u64,
    ) -> Self {
        nodes.iter_mut().for_each(|node| node.alive = node.lease_ends_ms > now_ms);
        let lesser: HashSet<_> = bugs.iter().flat_map(|bug| bug.also.clone()).collect();
        bugs.retain(|bug| !lesser.contains(&bug.id));
        let alive = || nodes.iter().filter(|node| node.alive);
        let furthest = nodes.iter().max_by_key(|node| (node.alive, node.figures.edges_covered));
        let figures = Figures {
            workers: alive().map(|node| node.figures.workers).fold(0, u64::saturating_add),
            execs: nodes.iter().map(|node| node.figures.execs).fold(0, u64::saturating_add),
            elapsed_s: nodes.iter().map(|node| node.figures.elapsed_s).fold(0.0, f64::max),
            corpus: inputs,
            findings: bugs.len() as u64,
            ..furthest.map(|node| node.figures.clone()).unwrap_or_default()
        };
        Self { name, figures, nodes_alive: alive().count(), nodes, bugs }
    }
}

/// `name` may be left out if the server has one campaign.
pub fn overview(server: &Server, name: Option<&str>) -> Result<Overview> {
    let mut connection = Connection::open(server)?;
    let names = connection.ask(("SMEMBERS", CAMPAIGNS))?;
    let mut names: Vec<_> = list(&names).iter().filter_map(bytes).map(String::from_utf8_lossy).collect();
    names.sort();
    let name = match (name, &names[..]) {
        (_, []) => bail!("no campaign has joined {server}"),
        (None, [only]) => only.to_string(),
        (Some(name), _) if names.iter().any(|known| known == name) => name.into(),
        _ => bail!("choose a campaign of {server} with --fleet-name: {:.2000}", names.join(", ")),
    };
    let keys = Keys::new(&name, "");
    let now = now_ms(&mut connection)?;
    let (nodes, bugs) = (rows(&mut connection, &keys.nodes)?, rows(&mut connection, &keys.bugs)?);
    let inputs = connection.ask(("SCARD", &keys.known))?;
    Ok(Overview::of(name, nodes, bugs, inputs, now))
}

/// In the order of their ids.
fn rows<T: DeserializeOwned>(connection: &mut Connection, hash: &str) -> Result<Vec<T>> {
    let (mut rows, mut cursor, mut read) = (BTreeMap::new(), 0, 0);
    loop {
        let (next, items): (u64, Value) = connection.ask(("HSCAN", hash, cursor, "COUNT", 1000))?;
        for [id, row] in list(&items).as_chunks().0 {
            rows.extend(bytes(id).filter(|id| id.len() <= 256).map(<[u8]>::to_vec).zip(message::row(row)));
        }
        read += 1 + list(&items).len() / 2;
        ensure!(read <= MOST_ROWS, "the server lists more than {MOST_ROWS} nodes or bugs");
        cursor = next;
        if cursor == 0 {
            return Ok(rows.into_values().collect());
        }
    }
}
