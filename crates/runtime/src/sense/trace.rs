//! Logs the operands of comparisons, and where indirect calls lead.

use core::cell::Cell;

use asiago_abi::{
    FUNCTION_MARK, ORDERED_CALLS, Predicate, RECORD_BYTES, RECORD_CALL, RECORD_INTEGERS, RECORD_SWITCH,
    Sense, mix,
};

use super::operands::{self, Bytes, STRINGS, UNTRUSTED};
use super::{block_of, is_logging, may_be_armed, probe, serial};
use crate::persistent::PROCESS;
use crate::serve::records;
use crate::{layout, lock, shared};

/// One string comparison often walks a table of keywords, so it may log more than an integer one.
const INTEGERS_PER_BLOCK: u32 = 32;
const BYTES_PER_BLOCK: u32 = 256;
/// Most comparisons of order are a loop's own, and any one of a block's says as much as the next.
const ORDERS_PER_BLOCK: u32 = 12;
const UNNUMBERED: u32 = asiago_abi::UNNUMBERED as u32;
/// One input's share of the records.
const MAX_WORDS: u32 = 1 << 19;

/// Two direct-mapped tables whose entries hold the run's serial, so neither is ever cleared. A collision
/// only lets something be logged again.
#[repr(C)]
struct Tables {
    logged: [Cell<u64>; 1 << 16],
    per_block: [(Cell<u32>, Cell<u32>); 1 << 16],
    serial: Cell<u64>,
    first_word: Cell<u32>,
    /// The site that last called a function without blocks of its own.
    caller: Cell<usize>,
}

fn tables() -> &'static Tables {
    // SAFETY: the area is reserved for these tables.
    unsafe { &*(layout::TRACE_TABLES.start as *const Tables) }
}

/// Whether this run has room for another record, and has not logged one with this key. Now it has.
#[inline(always)]
pub fn is_news(block: u32, key: u64) -> bool {
    let (tables, words, serial) = (tables(), header!(words).get(), serial());
    if tables.serial.get() != serial {
        tables.serial.set(serial);
        tables.first_word.set(words);
    }
    let key = mix(mix(block.into(), 0), key);
    words - tables.first_word.get() < MAX_WORDS
        && tables.logged[key as u16 as usize].replace(key ^ serial) != key ^ serial
}

/// How many records the block has in this run.
#[inline(always)]
fn count_of(block: u32) -> &'static Cell<u32> {
    let (run, count) = &tables().per_block[block as u16 as usize];
    if run.get() != serial() as u32 {
        run.set(serial() as u32);
        count.set(0);
    }
    count
}

/// Lets a long loop pass its hooks without reading or hashing their operands.
#[inline(always)]
fn is_full(block: u32, limit: u32) -> bool {
    let (run, count) = &tables().per_block[block as u16 as usize];
    run.get() == serial() as u32 && count.get() >= limit
}

/// Logs a comparison unless this run has logged the same, or enough.
#[inline(always)]
fn log(block: u32, nth: u32, operands: u64, limit: u32, body: impl FnOnce()) {
    let _guard = lock::METADATA.hold();
    let count = count_of(block);
    if count.get() < limit && is_news(block, operands ^ u64::from(nth) << 56) {
        count.update(|it| it + 1);
        body();
    }
}

/// Whether a switch has yet to log its cases in this run.
pub fn owes_cases(block: u32, cases: *const u64) -> bool {
    is_news(block, !(cases as u64))
}

/// The calling block and the callee's entry block, as one word, if the callee is a captured function.
///
/// A function with no blocks of its own passes no site. Its caller has passed one before, with no callee.
pub fn call_edge(site: usize, callee: usize) -> Option<u64> {
    if callee == 0 {
        tables().caller.set(site);
    }
    let site = if site == 0 { tables().caller.get() } else { site };
    let entry = entry_of(callee).filter(|_| site != 0)?;
    Some(u64::from(block_of(site)) | u64::from(entry) << 32)
}

/// The entry block of a captured function.
fn entry_of(callee: usize) -> Option<u32> {
    let prefix = callee.wrapping_sub(16);
    if !layout::executable().contains(&prefix) {
        return None;
    }
    // SAFETY: the executable's code is readable. If this is no code, the call is about to fault as well.
    let [mark, entry] = unsafe { (prefix as *const [u64; 2]).read_unaligned() };
    (mark == FUNCTION_MARK).then(|| block_of(entry as usize))
}

fn log_bytes(block: u32, nth: u32, left: &Bytes, right: &Bytes) {
    if left.len + right.len > 0 {
        log(block, nth, left.with(right, block).fold(0, mix), BYTES_PER_BLOCK, || {
            records::append_at(RECORD_BYTES, nth, left.with(right, block));
        });
    }
}

/// Logs the rest of a constant word beside what stands in its place, of which only one character may be known.
#[inline(never)]
fn log_word(block: u32, word_at: usize, other: u8, other_at: usize) {
    // A longer string is more likely a set of characters, or a table.
    const LONGEST: usize = 32;
    if !(layout::executable().start..layout::executable_data().start).contains(&word_at) {
        return;
    }
    // SAFETY: the flags distrust the addresses.
    let read = |address, limit, flags| unsafe { Bytes::read(address, limit, flags | UNTRUSTED) };
    let word = read(word_at, LONGEST + 1, STRINGS);
    if (2..=LONGEST).contains(&word.len) {
        let held = Some(read(other_at, word.len, 0)).filter(|held| held.len > 0);
        log_bytes(block, UNNUMBERED, &held.unwrap_or(Bytes::of(other)), &word);
    }
}

#[inline(never)]
fn log_integers(block: u32, left: u64, right: u64, info: u32, nth: u32) {
    log(block, nth, mix(mix(left, info.into()), right), INTEGERS_PER_BLOCK, || {
        records::append_at(RECORD_INTEGERS, nth, operands::integers(block, left, right, info));
    });
}

export! {
    fn __asiago_compare(site: usize, left: u64, right: u64, info: u32, nth: u32) {
        if is_logging() {
            let is_order = info >> 16 > Predicate::NotEqual as u32;
            if !is_full(block_of(site), if is_order { ORDERS_PER_BLOCK } else { INTEGERS_PER_BLOCK }) {
                log_integers(block_of(site), left, right, info, nth);
            }
        } else if may_be_armed(site) {
            probe::integers(site, left, right, info, nth);
        }
    }

    fn __asiago_switch(site: usize, value: u64, width: u32, cases: *const u64, count: u32, nth: u32) {
        let block = block_of(site);
        if is_logging() {
            log(block, nth, value, INTEGERS_PER_BLOCK, || {
                let count = if owes_cases(block, cases) { count } else { 0 };
                records::append_at(RECORD_SWITCH, nth, operands::switch(block, value, width, cases, count));
            });
        } else if may_be_armed(site) {
            probe::switch(site, value, width, nth);
        }
    }

    fn __asiago_compare_bytes(site: usize, left: usize, right: usize, limit: usize, flags: u32, nth: u32) {
        let (block, read) = (block_of(site), || (Bytes::read(left, limit, flags), Bytes::read(right, limit, flags)));
        if is_logging() {
            if !is_full(block, BYTES_PER_BLOCK) {
                let (left, right) = read();
                log_bytes(block, nth, &left, &right);
            }
        } else if may_be_armed(site) {
            probe::bytes(site, nth, read);
        }
    }

    fn __asiago_compare_characters(site: usize, left: u64, right: u64, left_at: usize, right_at: usize) {
        if is_logging() && left as u8 != right as u8 && !is_full(block_of(site), BYTES_PER_BLOCK) {
            log_word(block_of(site), right_at, left as u8, left_at);
            log_word(block_of(site), left_at, right as u8, right_at);
        }
    }

    fn __asiago_compare_through(site: usize, callee: usize, left: usize, right: usize, limit: usize) {
        // A captured function logs its own comparisons.
        if is_logging() && entry_of(callee).is_none() {
            let site = if site == 0 { tables().caller.get() } else { site };
            let flags = if limit == usize::MAX { STRINGS | UNTRUSTED } else { UNTRUSTED };
            log_bytes(block_of(site), UNNUMBERED, &Bytes::read(left, limit, flags), &Bytes::read(right, limit, flags));
        }
    }

    fn __asiago_call(site: usize, callee: usize) {
        let is_sensed = || PROCESS.is_server.get() && shared::sensors().sense == Sense::Calls as u32 && PROCESS.running.get();
        if is_logging() || is_sensed() {
            let _guard = lock::METADATA.hold();
            let Some(edge) = call_edge(site, callee) else { return };
            let next_place = |count: &Cell<u32>| count.replace(ORDERED_CALLS.min(count.get() + 1));
            let place = if is_logging() { 0 } else { next_place(count_of(edge as u32)) };
            if is_news(!place, edge) {
                records::append(RECORD_CALL, [edge]);
            }
        }
    }
}
