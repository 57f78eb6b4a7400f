//! Logs the operands of comparisons, and where indirect calls lead.

use core::cell::Cell;

use asiago_abi::{FUNCTION_MARK, RECORD_BYTES, RECORD_CALL, RECORD_INTEGERS, RECORD_SWITCH, mix};

use super::operands::{self, Bytes};
use super::{block_of, is_logging, may_be_armed, probe, serial};
use crate::serve::records;
use crate::{layout, lock};

/// One string comparison often walks a table of keywords, so it may log more than an integer one.
const INTEGERS_PER_BLOCK: u32 = 32;
const BYTES_PER_BLOCK: u32 = 256;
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

/// Logs a comparison unless this run has logged the same, or enough.
#[inline(always)]
fn log(block: u32, nth: u32, operands: u64, limit: u32, body: impl FnOnce()) {
    let _guard = lock::METADATA.hold();
    let (run, count) = &tables().per_block[block as u16 as usize];
    if run.get() != serial() as u32 {
        run.set(serial() as u32);
        count.set(0);
    }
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
    let prefix = callee.wrapping_sub(16);
    if site == 0 || !layout::executable().contains(&prefix) {
        return None;
    }
    // SAFETY: the executable's code is readable. If this is no code, the call is about to fault as well.
    let [mark, entry] = unsafe { (prefix as *const [u64; 2]).read_unaligned() };
    (mark == FUNCTION_MARK).then(|| u64::from(block_of(site)) | u64::from(block_of(entry as usize)) << 32)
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
            log_integers(block_of(site), left, right, info, nth);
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
            let (left, right) = read();
            if left.len + right.len > 0 {
                log(block, nth, left.with(&right, block).fold(0, mix), BYTES_PER_BLOCK, || {
                    records::append_at(RECORD_BYTES, nth, left.with(&right, block));
                });
            }
        } else if may_be_armed(site) {
            probe::bytes(site, nth, read);
        }
    }

    fn __asiago_call(site: usize, callee: usize) {
        if is_logging() {
            let _guard = lock::METADATA.hold();
            if let Some(edge) = call_edge(site, callee).filter(|&edge| is_news(u32::MAX, edge)) {
                records::append(RECORD_CALL, [edge]);
            }
        }
    }
}
