//! One node's part in a campaign: its lease, and what it offers and receives.
//!
//! A thing is added to its stream before it is marked as known, so a death between the two repeats it and
//! cannot lose it.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::connection::Connection;
use crate::keys::{CAMPAIGNS, Keys};
use crate::message::{self, pack_call};
use crate::resp::Value;
use crate::{Arrival, BugRow, Figures, LONGEST_INPUT, NodeRow, Server};

/// How often a lease is to be renewed.
pub const BEAT: Duration = Duration::from_secs(1);
const LEASE_MS: u64 = 5000;
/// How long `receive` waits for something to arrive, and how many entries it takes of each stream.
const WAIT_MS: &[u8] = b"500";
const ENTRIES: &[u8] = b"16";
const CALLS_PER_ENTRY: usize = 1024;

/// What a node keeps from one link to the next.
pub struct Member {
    campaign: String,
    build: String,
    id: String,
    epoch: Value,
    /// The last entry that was read of the inputs, the findings and the calls.
    cursors: [Vec<u8>; 3],
}

impl Member {
    pub fn new(campaign: &str, build: &str) -> Self {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Self {
            campaign: campaign.into(),
            build: build.into(),
            id: format!("{}-{:08x}", host.trim(), random() as u32),
            epoch: Value::Nil,
            cursors: [b"0"; 3].map(Vec::from),
        }
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// The live nodes are numbered, and each steers to its own part of the targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    pub seat: u32,
    pub seats: u32,
    /// The server has none of what this node has told it, or is being heard for the first time.
    pub is_server_new: bool,
}

/// After an error it is of no more use.
pub struct Link<'a> {
    connection: Connection,
    keys: Keys,
    member: &'a mut Member,
}

impl<'a> Link<'a> {
    pub fn open(server: &Server, member: &'a mut Member) -> Result<Self> {
        let (mut connection, keys) = (Connection::open(server)?, Keys::new(&member.campaign, &member.build));
        // An old server, or a user without our keys, is better found out now.
        connection.ask(&[b"SMISMEMBER", &keys.known, b""])?;
        Ok(Self { connection, keys, member })
    }

    /// Also ends the leases that have run out, and shows the node's figures.
    pub fn renew(&mut self, figures: Figures) -> Result<Lease> {
        let Self { connection, keys, member } = self;
        let (now, id) = (now_ms(connection)?, member.id.as_bytes());
        let ends = now.saturating_add(LEASE_MS);
        let [.., epoch, expired] = connection.ask_all([
            &[b"SADD", CAMPAIGNS, member.campaign.as_bytes()],
            &[b"ZADD", &keys.leases, ends.to_string().as_bytes(), id],
            &[b"SET", &keys.epoch, random().to_string().as_bytes(), b"NX"],
            &[b"GET", &keys.epoch],
            &[b"ZRANGEBYSCORE", &keys.leases, b"-inf", now.to_string().as_bytes(), b"LIMIT", b"0", b"256"],
        ])?;
        release(connection, keys, &expired.list().iter().filter_map(Value::bytes).collect::<Vec<_>>())?;
        let [_, seat, seats] = connection.ask_all([
            &[b"ZADD", &keys.seats, b"0", id],
            &[b"ZRANK", &keys.seats, id],
            &[b"ZCARD", &keys.seats],
        ])?;
        let small = |value: Value| u32::try_from(value.number()?).ok();
        let (seat, seats) =
            small(seat).zip(small(seats)).filter(|(seat, seats)| seat < seats).unwrap_or((0, 1));
        let is_server_new = member.epoch != epoch;
        if is_server_new {
            (member.epoch, member.cursors) = (epoch, [b"0"; 3].map(Vec::from));
        }
        self.show(NodeRow { lease_ends_ms: ends, seat, seats, figures, ..NodeRow::default() })?;
        Ok(Lease { seat, seats, is_server_new })
    }

    /// Gives up the lease at once.
    pub fn leave(mut self, figures: Figures) -> Result<()> {
        release(&mut self.connection, &self.keys, &[self.member.id.as_bytes()])?;
        self.show(NodeRow { figures, ..NodeRow::default() })
    }

    fn show(&mut self, row: NodeRow) -> Result<()> {
        let row = NodeRow { id: self.member.id.clone(), build: self.member.build.clone(), ..row };
        self.connection
            .ask(&[b"HSET", &self.keys.nodes, row.id.as_bytes(), &serde_json::to_vec(&row)?])
            .map(drop)
    }

    /// The places of the items that a set lacks.
    fn missing(&mut self, set: &[u8], items: &[&[u8]]) -> Result<Vec<usize>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let reply = self.connection.ask(&[&[b"SMISMEMBER", set], items].concat())?;
        Ok((0..items.len()).filter(|&index| reply.list().get(index) == Some(&Value::Number(0))).collect())
    }

    /// Sends those that the server lacks. `read` gives the input that has the name at some index.
    pub fn offer_inputs(&mut self, names: &[String], read: impl Fn(usize) -> Option<Vec<u8>>) -> Result<()> {
        let names: Vec<_> = names.iter().map(String::as_bytes).collect();
        for indexes in self.missing(&self.keys.known.clone(), &names)?.chunks(16) {
            let inputs = indexes.iter().filter_map(|&index| Some((names[index], read(index)?)));
            let inputs: Vec<_> = inputs.filter(|(_, input)| input.len() <= LONGEST_INPUT).collect();
            let (keys, id) = (&self.keys, self.member.id.as_bytes());
            let adds: Vec<[&[u8]; 7]> = inputs
                .iter()
                .map(|(_, input)| [b"XADD", &keys.inputs[..], b"*", b"from", id, b"input", input])
                .collect();
            self.connection.ask_many(&adds)?;
            let marks: Vec<[&[u8]; 3]> =
                inputs.iter().map(|(name, _)| [b"SADD", &keys.known[..], name]).collect();
            self.connection.ask_many(&marks)?;
        }
        Ok(())
    }

    pub fn offer_calls(&mut self, calls: &[(u32, u32)]) -> Result<()> {
        for calls in calls.chunks(CALLS_PER_ENTRY) {
            let packed: Vec<_> = calls.iter().copied().map(pack_call).collect();
            let packed: Vec<&[u8]> = packed.iter().map(|call| &call[..]).collect();
            let missing = self.missing(&self.keys.known_calls.clone(), &packed)?;
            let new: Vec<_> = missing.into_iter().map(|index| packed[index]).collect();
            if !new.is_empty() {
                let (keys, id) = (&self.keys, self.member.id.as_bytes());
                self.connection.ask(&[b"XADD", &keys.calls, b"*", b"from", id, b"calls", &new.concat()])?;
                self.connection.ask(&[&[&b"SADD"[..], &keys.known_calls], &new[..]].concat())?;
            }
        }
        Ok(())
    }

    /// Of each bug, one input is sent.
    pub fn offer_finding(&mut self, row: &BugRow, input: &[u8]) -> Result<()> {
        let Self { connection, keys, member } = self;
        let known = message::row::<BugRow>(&connection.ask(&[b"HGET", &keys.bugs, row.id.as_bytes()])?);
        if known.is_none() && input.len() <= LONGEST_INPUT {
            connection.ask(&[
                b"XADD",
                &keys.findings,
                b"*",
                b"from",
                member.id.as_bytes(),
                b"finding",
                input,
            ])?;
        }
        let mut row = row.clone();
        row.place.truncate(row.place.floor_char_boundary(1024));
        row.also.extend(known.into_iter().flat_map(|known| known.also).take(64));
        row.also.sort();
        row.also.dedup();
        connection.ask(&[b"HSET", &keys.bugs, row.id.as_bytes(), &serde_json::to_vec(&row)?]).map(drop)
    }

    /// For a bug that is fixed.
    pub fn retract_finding(&mut self, id: &str) -> Result<()> {
        self.connection.ask(&[b"HDEL", &self.keys.bugs, id.as_bytes()]).map(drop)
    }

    /// What other nodes have sent since the last call. If that is nothing, it waits half a second for more.
    pub fn receive(&mut self) -> Result<Vec<Arrival>> {
        let Self { connection, keys, member } = self;
        let (streams, cursors) = ([&keys.inputs[..], &keys.findings, &keys.calls], member.cursors.each_ref());
        let head: [&[u8]; 6] = [b"XREAD", b"COUNT", ENTRIES, b"BLOCK", WAIT_MS, b"STREAMS"];
        let reply = connection.ask(&[&head[..], &streams, &cursors.map(Vec::as_slice)].concat())?;
        let mut arrivals = Vec::new();
        for entry in message::entries(&reply, &member.id) {
            if let Some(index) = streams.iter().position(|&stream| stream == entry.stream) {
                member.cursors[index] = entry.id.to_vec();
                arrivals.extend(entry.arrival);
            }
        }
        Ok(arrivals)
    }
}

/// The seat goes first: only a lease that is still listed can expire.
fn release(connection: &mut Connection, keys: &Keys, nodes: &[&[u8]]) -> Result<()> {
    if !nodes.is_empty() {
        let remove = |key| [&[&b"ZREM"[..], key], nodes].concat();
        connection.ask_all([&remove(&keys.seats), &remove(&keys.leases)])?;
    }
    Ok(())
}

/// The server's clock is the only one, so the nodes' need not agree.
pub(crate) fn now_ms(connection: &mut Connection) -> Result<u64> {
    let time = connection.ask(&[b"TIME"])?;
    let part =
        |index: usize| time.list().get(index).and_then(Value::number).context("the server gave no time");
    Ok(part(0)?.saturating_mul(1000).saturating_add(part(1)? / 1000))
}
