//! The hooks of the trace variant, which log the operands of comparisons.

use core::sync::atomic::Ordering;

use asiago_abi::{MAX_OPERAND_BYTES, RECORD_BYTES, RECORD_INTEGERS, RECORD_SWITCH, Want, mix};

use crate::serve::records;
use crate::{kept, layout, lock, sys};

/// One string comparison often walks a table of keywords, so it may log more than an integer one.
const INTEGERS_PER_SITE: u32 = 32;
const BYTES_PER_SITE: u32 = 256;
/// One input's share of the records.
const MAX_WORDS: u32 = 1 << 19;
const MAX_CASES: usize = 512;

const STRINGS: u32 = 1;
const UNTRUSTED: u32 = 2;

/// Two direct-mapped tables whose entries hold the run's serial, so neither is ever cleared. A collision
/// only lets a comparison be logged again.
#[repr(C)]
struct Tables {
    logged: [u64; 1 << 16],
    per_site: [(u32, u32); 1 << 16],
    serial: u64,
    first_word: u32,
}

fn block_of(site: usize) -> u64 {
    unsafe extern "C" {
        static __asiago_blocks: u8;
    }
    (site - &raw const __asiago_blocks as usize) as u64
}

/// Logs a comparison unless this run has logged the same, or enough. `body` hears if it is the site's first.
#[inline(always)]
fn log(block: u64, operands: u64, limit: u32, body: impl FnOnce(bool)) {
    let _guard = lock::METADATA.hold();
    // SAFETY: the area is reserved for these tables.
    let (tables, header) = (unsafe { &mut *(layout::TRACE_TABLES.start as *mut Tables) }, kept::header());
    let serial = header.serial.load(Ordering::Relaxed);
    if tables.serial != serial {
        (tables.serial, tables.first_word) = (serial, header.words);
    }
    let (run, count) = &mut tables.per_site[block as u16 as usize];
    if *run != serial as u32 {
        (*run, *count) = (serial as u32, 0);
    }
    let key = mix(mix(block, 0), operands);
    let slot = &mut tables.logged[key as u16 as usize];
    if *count < limit && *slot != key ^ serial && header.words - tables.first_word < MAX_WORDS {
        *slot = key ^ serial;
        *count += 1;
        body(*count == 1);
    }
}

#[inline(always)]
fn is_wanted() -> bool {
    kept::get().is_server && kept::get().running && kept::header().want == Want::Comparisons as u32
}

/// The start of an operand as words, and its length in bytes.
unsafe fn operand(address: usize, limit: usize, flags: u32) -> ([u64; MAX_OPERAND_BYTES / 8], usize) {
    // Even a true `memcmp` or `strncmp` need not read all that its limit allows.
    let unknown_end =
        if flags & UNTRUSTED != 0 || address < sys::PAGE { address } else { (address | (sys::PAGE - 1)) + 1 };
    let room = layout::readable_end(address).unwrap_or(unknown_end) - address;
    let (mut words, mut len) = ([0; MAX_OPERAND_BYTES / 8], 0);
    while len < limit.min(room).min(MAX_OPERAND_BYTES) {
        // SAFETY: it is within readable memory, or in the page that the program is about to read.
        let byte = unsafe { ((address + len) as *const u8).read_volatile() };
        if byte == 0 && flags & STRINGS != 0 {
            break;
        }
        words[len / 8] |= u64::from(byte) << (len % 8 * 8);
        len += 1;
    }
    (words, len)
}

export! {
    fn __asiago_compare(site: usize, left: u64, right: u64, info: u32) {
        if is_wanted() {
            let head = block_of(site) | u64::from(info) << 32;
            log(block_of(site), mix(mix(left, info.into()), right), INTEGERS_PER_SITE, |_| {
                records::append(RECORD_INTEGERS, [head, left, right]);
            });
        }
    }

    fn __asiago_switch(site: usize, value: u64, width: u32, cases: *const u64, count: u32) {
        if is_wanted() {
            log(block_of(site), value, INTEGERS_PER_SITE, |first| {
                let cases = (0..if first { MAX_CASES.min(count as usize) } else { 0 }).map(|case| *cases.add(case));
                records::append(RECORD_SWITCH, [block_of(site) | u64::from(width) << 32, value].into_iter().chain(cases));
            });
        }
    }

    fn __asiago_compare_bytes(site: usize, left: usize, right: usize, limit: usize, flags: u32) {
        if !is_wanted() || limit == 0 {
            return;
        }
        let ((left, left_len), (right, right_len)) = (operand(left, limit, flags), operand(right, limit, flags));
        let head = block_of(site) | (left_len as u64) << 32 | (right_len as u64) << 48;
        let body = || [head].into_iter().chain(left.into_iter().take(left_len.div_ceil(8))).chain(right.into_iter().take(right_len.div_ceil(8)));
        if left_len + right_len > 0 {
            log(block_of(site), body().fold(0, mix), BYTES_PER_SITE, |_| records::append(RECORD_BYTES, body()));
        }
    }
}
