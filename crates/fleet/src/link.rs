//! One node's part in a campaign: its lease, and what it offers and receives.
//!
//! A thing is added to its stream before it is marked as known, so a death between the two repeats it and
//! cannot lose it.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::Result;
use redis::{ToRedisArgs, Value};

use crate::connection::{Connection, command};
use crate::keys::{CAMPAIGNS, Keys};
use crate::message::{self, pack_call};
use crate::{Arrival, BugRow, Figures, LONGEST_INPUT, NodeRow, Server};

/// How often a lease is to be renewed.
pub const BEAT: Duration = Duration::from_secs(1);
const LEASE_MS: u64 = 5000;
/// How long `receive` waits for something to arrive, and how many entries it takes of each stream.
const WAIT_MS: u32 = 500;
const ENTRIES: u32 = 16;
const CALLS_PER_ENTRY: usize = 1024;
const LONGEST_REFILL_PAUSE: Duration = Duration::from_secs(600);

/// What a node keeps from one link to the next.
pub struct Member {
    campaign: String,
    build: String,
    id: String,
    epoch: Value,
    /// The last entry that was read of the inputs, the findings and the calls.
    cursors: [Vec<u8>; 3],
    /// The greatest length that each of those streams has had in this epoch.
    lengths: [usize; 3],
    /// The pause doubles, or a server that is too small would be filled without end.
    refilled: Instant,
    refill_pause: Duration,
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
            lengths: [0; 3],
            refilled: Instant::now(),
            refill_pause: Duration::ZERO,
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
    /// The server may lack some of what this node has told it, or is being heard for the first time.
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
        // These change nothing. They find out an old server or a user without our keys, a cluster, and a
        // server that takes no writes.
        connection.ask_all::<()>(&[
            command(("SMISMEMBER", &keys.known, "")),
            command(("EXISTS", CAMPAIGNS, &keys.inputs, &keys.findings)),
            command(("SET", format!("{}:absent", keys.epoch), "", "XX")),
        ])?;
        Ok(Self { connection, keys, member })
    }

    /// Also ends the leases that have run out, and shows the node's figures.
    pub fn renew(&mut self, figures: Figures) -> Result<Lease> {
        let is_server_new = self.follow_epoch()?;
        let Self { connection, keys, member } = self;
        let (now, id) = (now_ms(connection)?, &member.id);
        let ends = now.saturating_add(LEASE_MS);
        let ((), (), expired) = connection.ask_all(&[
            command(("SADD", CAMPAIGNS, &member.campaign)),
            command(("ZADD", &keys.leases, ends, id)),
            command(("ZRANGEBYSCORE", &keys.leases, "-inf", now, "LIMIT", 0, 256)),
        ])?;
        release(
            connection,
            keys,
            &Vec::from_iter(message::list(&expired).iter().filter_map(message::bytes)),
        )?;
        let ((), seat, seats): ((), Option<u32>, u32) = connection.ask_all(&[
            command(("ZADD", &keys.seats, 0, id)),
            command(("ZRANK", &keys.seats, id)),
            command(("ZCARD", &keys.seats)),
        ])?;
        let (seat, seats) = seat.filter(|&seat| seat < seats).map_or((0, 1), |seat| (seat, seats));
        self.show(NodeRow { lease_ends_ms: ends, seat, seats, figures, ..NodeRow::default() })?;
        Ok(Lease { seat, seats, is_server_new })
    }

    /// Tells whether the epoch is new. A stream that the server has evicted is shorter than it was, or than its
    /// index implies. Then the index goes too, and a new epoch has every node offer all that it has.
    fn follow_epoch(&mut self) -> Result<bool> {
        let Self { connection, keys, member } = self;
        // The indexes are read first, since they are written last.
        let (known, bugs, known_calls, inputs, findings, calls, (), epoch): (_, _, usize, _, _, _, _, Value) =
            connection.ask_all(&[
                command(("SCARD", &keys.known)),
                command(("HLEN", &keys.bugs)),
                command(("SCARD", &keys.known_calls)),
                command(("XLEN", &keys.inputs)),
                command(("XLEN", &keys.findings)),
                command(("XLEN", &keys.calls)),
                command(("SET", &keys.epoch, random(), "NX")),
                command(("GET", &keys.epoch)),
            ])?;
        let is_new = member.epoch != epoch;
        if is_new {
            (member.epoch, member.cursors, member.lengths) = (epoch, [b"0"; 3].map(Vec::from), [0; 3]);
        }
        let streams = [
            (&keys.known, known, inputs),
            (&keys.bugs, bugs, findings),
            (&keys.known_calls, known_calls.div_ceil(CALLS_PER_ENTRY), calls),
        ];
        let mut stale = Vec::new();
        for ((index, implied, length), greatest) in streams.into_iter().zip(&mut member.lengths) {
            *greatest = usize::max(*greatest, length);
            stale.extend((length < usize::max(*greatest, implied)).then_some(index));
        }
        if stale.is_empty() || member.refilled.elapsed() < member.refill_pause {
            return Ok(is_new);
        }
        connection.tell(("DEL", &keys.epoch, stale))?;
        member.refilled = Instant::now();
        member.refill_pause = (2 * member.refill_pause).clamp(BEAT, LONGEST_REFILL_PAUSE);
        Ok(self.follow_epoch()? || is_new)
    }

    /// Gives up the lease at once.
    pub fn leave(mut self, figures: Figures) -> Result<()> {
        release(&mut self.connection, &self.keys, &[self.member.id.as_bytes()])?;
        self.show(NodeRow { figures, ..NodeRow::default() })
    }

    fn show(&mut self, row: NodeRow) -> Result<()> {
        let row = NodeRow { id: self.member.id.clone(), build: self.member.build.clone(), ..row };
        self.connection.tell(("HSET", &self.keys.nodes, &row.id, serde_json::to_vec(&row)?))
    }

    /// Sends those that the server lacks. `read` gives the input that has the name at some index.
    pub fn offer_inputs(&mut self, names: &[String], read: impl Fn(usize) -> Option<Vec<u8>>) -> Result<()> {
        let Self { connection, keys, member } = self;
        for indexes in missing(connection, &keys.known, names)?.chunks(16) {
            let inputs = indexes.iter().filter_map(|&index| Some((&names[index], read(index)?)));
            let (adds, notes): (Vec<_>, Vec<_>) = inputs
                .filter(|(_, input)| input.len() <= LONGEST_INPUT)
                .map(|(name, input)| {
                    let add = command(("XADD", &keys.inputs, "*", "from", &member.id, "input", input));
                    (add, command(("SADD", &keys.known, name)))
                })
                .unzip();
            connection.ask_all::<()>(&adds)?;
            connection.ask_all::<()>(&notes)?;
        }
        Ok(())
    }

    pub fn offer_calls(&mut self, calls: &[(u32, u32)]) -> Result<()> {
        let Self { connection, keys, member } = self;
        for calls in calls.chunks(CALLS_PER_ENTRY) {
            let packed: Vec<_> = calls.iter().map(|&call| pack_call(call).to_vec()).collect();
            let missing = missing(connection, &keys.known_calls, &packed)?;
            let new: Vec<_> = missing.into_iter().map(|index| &packed[index][..]).collect();
            if !new.is_empty() {
                connection.tell(("XADD", &keys.calls, "*", "from", &member.id, "calls", new.concat()))?;
                connection.tell(("SADD", &keys.known_calls, new))?;
            }
        }
        Ok(())
    }

    /// Of each bug, one input is sent.
    pub fn offer_finding(&mut self, row: &BugRow, input: &[u8]) -> Result<()> {
        let Self { connection, keys, member } = self;
        let known = message::row::<BugRow>(&connection.ask(("HGET", &keys.bugs, &row.id))?);
        if known.is_none() {
            // Without an input it still has its entry, or the stream would seem evicted.
            let input = (input.len() <= LONGEST_INPUT).then_some(("finding", input));
            connection.tell(("XADD", &keys.findings, "*", "from", &member.id, input))?;
        }
        let mut row = row.clone();
        row.place.truncate(row.place.floor_char_boundary(1024));
        row.also.extend(known.into_iter().flat_map(|known| known.also).take(64));
        row.also.sort();
        row.also.dedup();
        connection.tell(("HSET", &keys.bugs, &row.id, serde_json::to_vec(&row)?))
    }

    /// For a bug that is fixed.
    pub fn retract_finding(&mut self, id: &str) -> Result<()> {
        self.connection.tell(("HDEL", &self.keys.bugs, id))
    }

    /// What other nodes have sent since the last call. If that is nothing, it waits half a second for more.
    pub fn receive(&mut self) -> Result<Vec<Arrival>> {
        let Self { connection, keys, member } = self;
        let streams = [&keys.inputs, &keys.findings, &keys.calls];
        let reply = connection.ask((
            "XREAD",
            "COUNT",
            ENTRIES,
            "BLOCK",
            WAIT_MS,
            "STREAMS",
            &streams,
            &member.cursors,
        ))?;
        let mut arrivals = Vec::new();
        for entry in message::entries(&reply, &member.id) {
            if let Some(index) = streams.iter().position(|&stream| stream.as_bytes() == entry.stream) {
                member.cursors[index] = entry.id.to_vec();
                arrivals.extend(entry.arrival);
            }
        }
        Ok(arrivals)
    }
}

/// The places of the items that a set lacks.
fn missing(connection: &mut Connection, set: &str, items: &[impl ToRedisArgs]) -> Result<Vec<usize>> {
    let has: Vec<bool> =
        if items.is_empty() { Vec::new() } else { connection.ask(("SMISMEMBER", set, items))? };
    Ok((0..items.len()).filter(|&index| has.get(index) == Some(&false)).collect())
}

/// The seat goes first: only a lease that is still listed can expire.
fn release(connection: &mut Connection, keys: &Keys, nodes: &[&[u8]]) -> Result<()> {
    if !nodes.is_empty() {
        connection.ask_all::<()>(&[&keys.seats, &keys.leases].map(|key| command(("ZREM", key, nodes))))?;
    }
    Ok(())
}

/// The server's clock is the only one, so the nodes' need not agree.
pub(crate) fn now_ms(connection: &mut Connection) -> Result<u64> {
    let (seconds, micros): (u64, u64) = connection.ask("TIME")?;
    Ok(seconds.saturating_mul(1000).saturating_add(micros / 1000))
}
