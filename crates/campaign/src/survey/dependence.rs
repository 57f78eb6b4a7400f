//! Which bytes of an input a conditional depends on.

use std::time::Instant;

use anyhow::Result;
use asiago_exec::{Batch, Executor, Operands, Predicate, Taint, Want};
use asiago_program::BlockId;
use asiago_store::{Blocker, Bytes, Role, sha1};

use super::roles::Roles;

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
    role: Option<Role>,
    under_checksum: Option<String>,
}

impl Dependence {
    pub fn describe(&self, blocker: &mut Blocker) {
        blocker.input = Some(self.input.clone());
        blocker.bytes.clone_from(&self.bytes);
        blocker.depends_on_length = self.length;
        blocker.comparison.clone_from(&self.comparison);
        blocker.role = self.role;
        blocker.under_checksum.clone_from(&self.under_checksum);
    }
}

/// `None` if no label reaches the block's comparisons.
pub(super) fn by_taint(taint: &Taint, roles: &Roles, block: BlockId, input: &[u8]) -> Option<Dependence> {
    let own: Vec<_> =
        taint.comparisons.iter().filter(|comparison| comparison.hook.block == block.0).collect();
    let sources = || own.iter().flat_map(|comparison| [&comparison.left, &comparison.right]);
    (!own.is_empty()).then(|| Dependence {
        input: sha1(input),
        bytes: Some(
            sources().flat_map(|sources| sources.offsets()).filter(|offset| *offset < input.len()).collect(),
        ),
        length: sources().any(|sources| sources.length),
        comparison: telling(own.iter().map(|comparison| &comparison.operands)),
        role: roles.of(block),
        under_checksum: roles
            .checksum_over(&sources().flat_map(|sources| sources.offsets()).collect::<Vec<_>>()),
    })
}

/// For each block, the bytes whose change gives it other operands, which also sees what passes through a branch.
/// Empty if the time ran out.
pub(super) fn by_changes(
    tracer: &mut Executor,
    blocks: &[BlockId],
    input: &[u8],
    deadline: Instant,
) -> Result<Vec<Dependence>> {
    let longer = [input, &[0]].concat();
    let [first, second, lengthened] =
        &operands(tracer, blocks, &[input, input, &longer].into_iter().collect())?[..]
    else {
        return Ok(Vec::new());
    };
    let has_news = |seen: &[Vec<Operands>], nth: usize| seen[nth].iter().any(|one| !first[nth].contains(one));
    // Operands that differ from run to run, such as addresses, would seem to depend on every byte.
    let mut offsets: Vec<Option<Vec<usize>>> = first
        .iter()
        .zip(second)
        .map(|(one, other)| (!one.is_empty() && one == other).then(Vec::new))
        .collect();

    let varied = if offsets.iter().any(Option::is_some) { input.len().min(VARIED) } else { 0 };
    let changes: Vec<_> = (0..varied).flat_map(|offset| FLIPS.map(|bits| (offset, bits))).collect();
    for changes in changes.chunks(BATCH_INPUTS) {
        let changed = |&(offset, bits): &(usize, u8)| {
            [&input[..offset], &[input[offset] ^ bits], &input[offset + 1..]].concat()
        };
        let seen = operands(tracer, blocks, &changes.iter().map(changed).collect())?;
        if seen.len() < changes.len() || Instant::now() >= deadline {
            return Ok(Vec::new());
        }
        for (nth, offsets) in offsets.iter_mut().enumerate() {
            let Some(offsets) = offsets else { continue };
            let telling = changes.iter().zip(&seen).filter(|(_, seen)| has_news(seen, nth));
            offsets.extend(telling.map(|((offset, _), _)| offset));
        }
    }
    let dependence = |(nth, offsets): (usize, Option<Vec<usize>>)| Dependence {
        input: sha1(input),
        length: offsets.is_some() && has_news(lengthened, nth),
        bytes: offsets.map(Bytes::from_iter),
        comparison: telling(first[nth].iter()),
        role: None,
        under_checksum: None,
    };
    Ok(offsets.into_iter().enumerate().map(dependence).collect())
}

/// For each input that ran, what each block compared.
fn operands(tracer: &mut Executor, blocks: &[BlockId], batch: &Batch) -> Result<Vec<Vec<Vec<Operands>>>> {
    let (outcome, records) = tracer.record(batch, Want::Comparisons)?;
    let mut seen = vec![vec![Vec::new(); blocks.len()]; outcome.runs.len()];
    for trace in records.traces {
        for mut comparison in trace.comparisons {
            let Some(nth) = blocks.iter().position(|block| block.0 == comparison.block) else { continue };
            if let Operands::Switch { cases, .. } = &mut comparison.operands {
                cases.clear();
            }
            seen[trace.index][nth].push(comparison.operands);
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
