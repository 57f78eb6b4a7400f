//! A checksum that is folded into its sum, so that the program compares the result with a constant.

use std::ops::Range;

use anyhow::Result;
use asiago_batch::{Comparison, Operands, Predicate};

use super::{Checksums, Scope, Site, Test};
use crate::clues::Residue;
use crate::field::{Coding, Field, Value};
use crate::{Draft, Watch};

/// How the field enters the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fold {
    Add,
    Subtract,
    Xor,
}

impl Fold {
    /// What the field holds, and what it should for the two operands to agree.
    pub fn values(
        self,
        field: Field,
        input: &[u8],
        operands: &Operands,
    ) -> Option<(Value<'static>, Value<'static>)> {
        let ((result, wanted), stored) = (sides(operands)?, field.read(input)?);
        let excess = result.wrapping_sub(wanted);
        let right = match self {
            Self::Add => stored.wrapping_sub(excess),
            Self::Subtract => stored.wrapping_add(excess),
            Self::Xor => stored ^ result ^ wanted,
        };
        Some((Value::Number(stored), Value::Number(field.truncate(right))))
    }
}

/// The result and the constant.
pub(super) fn sides(operands: &Operands) -> Option<(u64, u64)> {
    use Predicate::{Equal, NotEqual};
    match *operands {
        Operands::Integers { predicate: Equal | NotEqual, left, right, constant: true, .. } => {
            Some((left, right))
        }
        _ => None,
    }
}

/// Where the field lies among the bytes that are summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Last,
    FromStart(usize),
}

impl Place {
    pub fn field(self, summed: &Range<usize>, width: usize, coding: Coding) -> Option<Field> {
        let at = match self {
            Self::Last => summed.end.checked_sub(width)?,
            Self::FromStart(distance) => summed.start + distance,
        };
        Some(Field { at, width, coding }).filter(|field| at >= summed.start && field.end() <= summed.end)
    }
}

impl Checksums {
    /// The sites that would make the comparison hold after a change of what it sums, the likeliest first.
    pub(super) fn ways_to_fold(
        &self,
        program: &mut dyn Watch,
        draft: &Draft,
        residue: &Residue,
    ) -> Result<Vec<(Site, Field)>> {
        let Residue { hook, summed, .. } = residue;
        let mut run = |mut drafts: Vec<Draft>| -> Result<Vec<Option<(Draft, Operands)>>> {
            drafts.iter_mut().for_each(Draft::repair);
            if drafts.iter().any(|draft| Self::stale_site(&draft.layout, &draft.bytes).is_some()) {
                self.mend(program, &mut drafts, Scope::Known)?;
            }
            let own = |seen: Vec<Comparison>| {
                seen.into_iter().filter(|one| one.nth == hook.nth).nth(residue.occurrence)
            };
            let seen = program.watch(&drafts.iter().collect(), &[hook.block])?;
            Ok(drafts.into_iter().zip(seen).map(|(draft, seen)| Some((draft, own(seen)?.operands))).collect())
        };
        let changed = |fifth: usize| {
            let mut changed = draft.clone();
            // Only a field as wide as the sum's words can balance a change of several bytes.
            let bytes = &mut changed.bytes[summed.start + fifth * summed.len() / 5..summed.end];
            bytes.iter_mut().zip([3, 13, 29, 53]).for_each(|(byte, bits)| *byte ^= bits * fifth as u8);
            changed
        };
        // Most such values have merely passed through a buffer of bits, and do not follow all these bytes.
        let mut seen: Vec<_> = run((1..5).map(changed).collect())?.into_iter().flatten().collect();
        seen.dedup_by(|a, b| a.1 == b.1);
        let [_, .., (broken, operands), _] = &seen[..] else { return Ok(Vec::new()) };

        let mut ways: Vec<(Site, Field, Fold, bool)> = Vec::new();
        for (width, coding) in [8, 4, 2]
            .into_iter()
            .flat_map(|width| [(width, Coding::Little), (width, Coding::Big)])
            .chain([(1, Coding::Little)])
        {
            let is_unused = |field: &Field| residue.is_unused(*field);
            let inner = (0..summed.len()).step_by(width).rev().map(Place::FromStart);
            let mut inner =
                inner.filter(|place| place.field(summed, width, coding).as_ref().is_some_and(is_unused));
            for place in [Place::Last, Place::FromStart(0)].into_iter().chain(inner.next()) {
                let is_new = |field: &Field| ways.iter().all(|(_, other, _, _)| other != field);
                let Some(field) = place.field(summed, width, coding).filter(is_new) else { continue };
                for fold in [Fold::Add, Fold::Subtract, Fold::Xor] {
                    let site = Site::new(*hook, Test::Residue(fold, place), field);
                    ways.push((site, field, fold, is_unused(&field)));
                }
            }
        }
        // Any byte can balance a plain sum, so it had best be one that means nothing else.
        ways.sort_by_key(|&(_, field, _, is_unused)| (!is_unused, field.width));
        let patched = |&(_, field, fold, _): &(Site, Field, Fold, bool)| {
            let mut patched = broken.clone();
            fold.values(field, &broken.bytes, operands)
                .inspect(|&(_, right)| _ = field.write(&mut patched.bytes, right));
            patched
        };
        let seen = run(ways.iter().map(patched).collect())?;
        let holds = |seen: Option<(Draft, Operands)>| {
            seen.and_then(|seen| sides(&seen.1)).is_some_and(|(a, b)| a == b)
        };
        Ok(ways
            .into_iter()
            .zip(seen)
            .filter_map(|((site, field, ..), seen)| holds(seen).then_some((site, field)))
            .collect())
    }
}
