//! Reads a batch's records. The program may have scribbled on them, so what makes no sense is skipped.

use std::ops::Range;

use asiago_abi::{self as abi, RecordHead, Sanitizer};

use crate::chance::Vanished;
use crate::{
    Batch, Call, Check, Comparison, Coverage, Hook, Margin, Mutant, Operands, Outcome, Predicate, Reading,
    Sources, Span, Suspect, Taint, TaintedCall, TaintedCheck, TaintedComparison, Trace,
};

/// What a batch logged beside its outcome, ordered by the input's place in the batch.
#[derive(Debug, Default)]
pub struct Records {
    /// With `Want::Comparisons`, from the trace variant.
    pub traces: Vec<Trace>,
    pub calls: Vec<Call>,
    /// The same from the taint variant. A run in which nothing was tainted has none.
    pub taints: Vec<Taint>,
    /// From the [`Sensors`](crate::Sensors). A run that crashes has them too.
    pub readings: Vec<Reading>,
    pub margins: Vec<Margin>,
    /// Of the inputs that end in `Injection::LIST`.
    pub allocations: Vec<asiago_batch::Allocation>,
    pub(crate) mutants: Vec<Mutant>,
    pub(crate) vanished: Vec<Vanished>,
}

/// Adds the records about the `inputs` of a part of the batch that starts at `base`.
pub fn records(
    mut words: &[u64],
    base: usize,
    inputs: Range<usize>,
    edges: u32,
    outcome: &mut Outcome,
    records: &mut Records,
) {
    while let Some((&head, rest)) = words.split_first() {
        let head = RecordHead::from_word(head);
        let Some((body, rest)) = rest.split_at_checked(head.body_words as usize) else { return };
        words = rest;
        if !inputs.contains(&head.index.into()) {
            continue;
        }
        let index = base + usize::from(head.index);
        match head.tag {
            abi::RECORD_COVERAGE => {
                let hits = body.iter().map(|&word| (word as u32, (word >> 32) as u32));
                let is_data = |&(counter, _): &(u32, u32)| (edges..abi::MAX_EDGES as u32).contains(&counter);
                let data = hits.clone().filter(is_data).collect();
                let hits = hits.filter(|&(edge, _)| edge < edges).collect();
                outcome.coverage.push(Coverage { index, hits, data, is_only_data: false });
            }
            abi::RECORD_SUSPECT => outcome.suspects.extend(recorded_suspect(body, index)),
            abi::RECORD_VANISHED => records.vanished.extend(
                recorded_suspect(body, index).map(|suspect| Vanished { suspect, was_stale: head.nth != 0 }),
            ),
            abi::RECORD_ALLOCATION => {
                if let &[site, size] = body {
                    records.allocations.push(asiago_batch::Allocation { site, size });
                }
            }
            abi::RECORD_MUTANT => records.mutants.extend(mutant(body).map(|bytes| (index, bytes))),
            abi::RECORD_CALL..=abi::RECORD_TAINTED_CHECK => _ = measurement(head, body, index, records),
            tag => {
                let Some(comparison) = comparison(tag, head.nth, body) else { continue };
                match records.traces.last_mut().filter(|trace| trace.index == index) {
                    Some(trace) => trace.comparisons.push(comparison),
                    None => records.traces.push(Trace { index, comparisons: vec![comparison] }),
                }
            }
        }
    }
}

fn recorded_suspect(body: &[u64], index: usize) -> Option<Suspect> {
    suspect(&abi::Suspect::from_words(body.try_into().ok()?), index)
}

pub fn suspect(suspect: &abi::Suspect, index: usize) -> Option<Suspect> {
    let kind: String = suspect
        .kind
        .iter()
        .take_while(|byte| byte.is_ascii_graphic())
        .map(|&byte| char::from(byte))
        .collect();
    let sanitizer = Sanitizer::from_wire(suspect.sanitizer).filter(|_| !kind.is_empty())?;
    let stack = suspect.stack.iter().copied().take_while(|&address| address != 0).collect();
    Some(Suspect {
        index,
        sanitizer,
        kind: kind.into(),
        site: suspect.site,
        fatal: suspect.fatal != 0,
        stack,
        ..Suspect::default()
    })
}

fn measurement(head: RecordHead, body: &[u64], index: usize, records: &mut Records) -> Option<()> {
    let (&first, mut rest) = body.split_first()?;
    let (low, high) = (first as u32, (first >> 32) as u32);
    let hook = Hook { block: low, nth: head.nth };
    match (head.tag, rest) {
        (abi::RECORD_CALL, []) => records.calls.push(Call { index, block: low, callee: high }),
        (abi::RECORD_READING, _) => {
            records.readings.push(Reading { index, operands: comparison(low as u8, 0, rest)?.operands });
        }
        (abi::RECORD_MARGIN, &[tag, to_low, to_high]) => {
            let (tag, check) = (abi::CheckTag(tag as u32), Check::from_wire(high)?);
            records.margins.push(Margin {
                index,
                hook,
                tag,
                check,
                low: to_low as i64,
                high: to_high as i64,
            });
        }
        (abi::RECORD_TAINTED_COMPARISON, _) => {
            let (left, right) = (sources(&mut rest)?, sources(&mut rest)?);
            let Comparison { block, nth, operands } = comparison(low as u8, head.nth, rest)?;
            let tainted =
                TaintedComparison { hook: Hook { block, nth }, occurrence: high, operands, left, right };
            taint_of(records, index).comparisons.push(tainted);
        }
        (abi::RECORD_TAINTED_CALL, _) => {
            let call = TaintedCall { block: low, callee: high, sources: sources(&mut rest)? };
            taint_of(records, index).calls.push(call);
        }
        (abi::RECORD_TAINTED_CHECK, _) => {
            let check = TaintedCheck { hook, check: Check::from_wire(high)?, sources: sources(&mut rest)? };
            taint_of(records, index).checks.push(check);
        }
        _ => return None,
    }
    Some(())
}

fn taint_of(records: &mut Records, index: usize) -> &mut Taint {
    if records.taints.last().is_none_or(|taint| taint.index != index) {
        records.taints.push(Taint { index, ..Taint::default() });
    }
    records.taints.last_mut().expect("there is one now")
}

/// Takes one set of sources off the front of `words`.
fn sources(words: &mut &[u64]) -> Option<Sources> {
    let head = *words.split_off_first()?;
    let spans: Vec<_> =
        words.split_off(..head as u32 as usize)?.iter().map(|&word| Span::from_word(word)).collect();
    let is_sound = spans.is_sorted_by(|a, b| a.end() <= b.start) && spans.iter().all(|span| span.len > 0);
    is_sound.then_some(Sources { spans, length: head >> 32 != 0 })
}

/// Drops the sources that lie beyond their input, so that the engine may index it with any that remain.
pub fn confine(taints: &mut [Taint], batch: &Batch) {
    for Taint { index, comparisons, calls, checks } in taints {
        let sides =
            comparisons.iter_mut().flat_map(|comparison| [&mut comparison.left, &mut comparison.right]);
        let others = calls
            .iter_mut()
            .map(|call| &mut call.sources)
            .chain(checks.iter_mut().map(|check| &mut check.sources));
        for sources in sides.chain(others) {
            sources.spans.retain(|span| span.end() as usize <= batch.get(*index).len());
        }
    }
}

fn comparison(tag: u8, nth: u8, body: &[u64]) -> Option<Comparison> {
    let (&head, rest) = body.split_first()?;
    let (block, info) = (head as u32, (head >> 32) as u32);
    let width = Some(info as u8).filter(|width| (1..=8).contains(width));
    let operands = match (tag, rest) {
        (abi::RECORD_INTEGERS, &[left, right]) => Operands::Integers {
            width: width?,
            predicate: Predicate::from_wire(info >> 16)?,
            left,
            right,
            constant: info >> 8 & 1 != 0,
        },
        (abi::RECORD_SWITCH, [value, cases @ ..]) => {
            Operands::Switch { width: width?, value: *value, cases: cases.to_vec() }
        }
        (abi::RECORD_BYTES, _) => {
            let (left_len, right_len) = (usize::from(info as u16), info as usize >> 16);
            let (left, right) = rest.split_at_checked(left_len.div_ceil(8))?;
            let bytes =
                |words: &[u64], len| words.iter().flat_map(|word| word.to_le_bytes()).take(len).collect();
            Operands::Bytes { left: bytes(left, left_len), right: bytes(right, right_len) }
        }
        _ => return None,
    };
    Some(Comparison { block, nth, operands })
}

/// The body of a `RECORD_MUTANT`.
fn mutant(body: &[u64]) -> Option<Vec<u8>> {
    let (&len, words) = body.split_first()?;
    Some(words.iter().flat_map(|word| word.to_le_bytes()).take(len as usize).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn byte_operands_keep_their_lengths() {
        let head = RecordHead { tag: abi::RECORD_BYTES, nth: 2, index: 1, body_words: 3 }.to_word();
        let (mut outcome, mut logged) = Default::default();
        records(&[head, 7 | 2 << 32 | 3 << 48, 0x6261, 0x7a_0078], 10, 0..2, 0, &mut outcome, &mut logged);
        let operands = Operands::Bytes { left: b"ab".to_vec(), right: b"x\0z".to_vec() };
        assert_eq!(
            logged.traces,
            [Trace { index: 11, comparisons: vec![Comparison { block: 7, nth: 2, operands }] }]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn scribbled_records_stay_within_bounds(
            scribbles in prop::collection::vec((0..13u8, 0..6u16, prop::collection::vec(prop_oneof![any::<u64>(), 0..6u64], 0..30), 0..2u32), 0..8),
        ) {
            let words: Vec<u64> = scribbles.into_iter().flat_map(|(tag, index, body, lie)| {
                [vec![RecordHead { tag, nth: 0, index, body_words: body.len() as u32 + lie }.to_word()], body].concat()
            }).collect();
            let (mut outcome, mut logged) = Default::default();
            records(&words, 100, 1..4, 1 << 31, &mut outcome, &mut logged);
            prop_assert!(outcome.coverage.iter().all(|run| (101..104).contains(&run.index) && run.hits.iter().all(|hit| hit.0 < 1 << 31)));
            prop_assert!(logged.traces.iter().all(|trace| (101..104).contains(&trace.index)));
            prop_assert!(logged.taints.iter().all(|taint| (101..104).contains(&taint.index)));
        }
    }
}
