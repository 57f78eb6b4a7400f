//! Which bytes of an input a conditional depends on.

use std::time::Instant;

use anyhow::Result;
use asiago_exec::{Batch, Executor, Operands, Predicate, Taint, Want};
use asiago_program::BlockId;
use asiago_store::{Blocker, Bytes, sha1};

/// How many bytes from the start are changed.
const VARIED: usize = 512;
/// The low bit is the least likely to turn the run aside earlier; all bits get past a mask or a shift.
const FLIPS: [u8; 2] = [0x01, 0xff];
const BATCH_INPUTS: usize = 64;

pub(super) struct Dependence {
    /// Its name in the corpus.
    pub input: String,
    /// `None` if the conditional logs no comparison.
    bytes: Option<Bytes>,
    length: bool,
    comparison: String,
}

impl Dependence {
    pub fn describe(&self, blocker: &mut Blocker) {
        blocker.input = Some(self.input.clone());
        blocker.bytes.clone_from(&self.bytes);
        blocker.depends_on_length = self.length;
        blocker.comparison.clone_from(&self.comparison);
    }
}

/// `None` if no label reaches the block's comparisons.
pub(super) fn by_taint(taint: &Taint, block: BlockId, input: &[u8]) -> Option<Dependence> {
    let own: Vec<_> =
        taint.comparisons.iter().filter(|comparison| comparison.site.block == block.0).collect();
    let sources = || own.iter().flat_map(|comparison| [&comparison.left, &comparison.right]);
    (!own.is_empty()).then(|| Dependence {
        input: sha1(input),
        bytes: Some(
            sources().flat_map(|sources| sources.offsets()).filter(|offset| *offset < input.len()).collect(),
        ),
        length: sources().any(|sources| sources.length),
        comparison: telling(own.iter().map(|comparison| &comparison.operands)),
    })
}

/// The bytes whose change gives the block other operands, which also sees what passes through a branch.
/// `None` if the time ran out.
pub(super) fn by_changes(
    tracer: &mut Executor,
    block: BlockId,
    input: &[u8],
    deadline: Instant,
) -> Result<Option<Dependence>> {
    let longer = [input, &[0]].concat();
    let [first, second, lengthened] =
        &operands(tracer, block, &[input, input, &longer].into_iter().collect())?[..]
    else {
        return Ok(None);
    };
    let comparison = telling(first.iter());
    let mut dependence = Dependence { input: sha1(input), bytes: None, length: false, comparison };
    // Operands that differ from run to run, such as addresses, would seem to depend on every byte.
    if first.is_empty() || first != second {
        return Ok(Some(dependence));
    }
    let has_news = |seen: &Vec<Operands>| seen.iter().any(|operands| !first.contains(operands));
    dependence.length = has_news(lengthened);

    let changes: Vec<_> =
        (0..input.len().min(VARIED)).flat_map(|offset| FLIPS.map(|bits| (offset, bits))).collect();
    let mut offsets = Vec::new();
    for changes in changes.chunks(BATCH_INPUTS) {
        let changed = |&(offset, bits): &(usize, u8)| {
            [&input[..offset], &[input[offset] ^ bits], &input[offset + 1..]].concat()
        };
        let seen = operands(tracer, block, &changes.iter().map(changed).collect())?;
        if seen.len() < changes.len() || Instant::now() >= deadline {
            return Ok(None);
        }
        offsets.extend(
            changes.iter().zip(&seen).filter(|(_, seen)| has_news(seen)).map(|((offset, _), _)| offset),
        );
    }
    Ok(Some(Dependence { bytes: Some(offsets.into_iter().collect()), ..dependence }))
}

/// What the block compared, for each input that ran.
fn operands(tracer: &mut Executor, block: BlockId, batch: &Batch) -> Result<Vec<Vec<Operands>>> {
    let outcome = tracer.run(batch, Want::Comparisons)?;
    let mut seen = vec![Vec::new(); outcome.runs.len()];
    for trace in outcome.traces {
        for mut comparison in trace.comparisons.into_iter().filter(|comparison| comparison.block == block.0) {
            if let Operands::Switch { cases, .. } = &mut comparison.operands {
                cases.clear();
            }
            seen[trace.index].push(comparison.operands);
        }
    }
    Ok(seen)
}

/// The last comparison, in words. That of two strings tells more than the test of its result.
fn telling<'a>(seen: impl Iterator<Item = &'a Operands>) -> String {
    seen.max_by_key(|operands| matches!(operands, Operands::Bytes { .. })).map(in_words).unwrap_or_default()
}

fn in_words(operands: &Operands) -> String {
    let number = |value: &u64| if *value < 10 { value.to_string() } else { format!("{value:#x}") };
    match operands {
        Operands::Integers { predicate, left, right, .. } => {
            let sign = match predicate {
                Predicate::Equal => "==",
                Predicate::NotEqual => "!=",
                Predicate::UnsignedGreater | Predicate::SignedGreater => ">",
                Predicate::UnsignedGreaterOrEqual | Predicate::SignedGreaterOrEqual => ">=",
                Predicate::UnsignedLess | Predicate::SignedLess => "<",
                Predicate::UnsignedLessOrEqual | Predicate::SignedLessOrEqual => "<=",
            };
            format!("{} {sign} {}", number(left), number(right))
        }
        Operands::Switch { value, .. } => format!("switch ({})", number(value)),
        Operands::Bytes { left, right } => {
            format!("\"{}\" against \"{}\"", left.escape_ascii(), right.escape_ascii())
        }
    }
}
