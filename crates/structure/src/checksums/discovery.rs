//! Tests which of the comparisons that taint suggests do check a checksum.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use asiago_batch::{Comparison, Hook, MAX_ARMED};

use super::recognition::identify;
use super::{Checksums, Scope, Site, Test, residue};
use crate::clues::{Equality, Residue};
use crate::field::{Coding, Field, Value};
use crate::layout::{Kind, Link};
use crate::{Clues, Draft, Watch};

/// So many inputs put a comparison to the test, and after that ever fewer do.
const EAGER_TESTS: u32 = 3;
/// How many comparisons with a constant one input may put to the test, and in how many ways each.
const MOST_RESIDUES: usize = 4;
const MOST_WAYS: usize = 4;
/// A test changes so many bytes, one at a time, and the checksum must follow so many of them.
const CHANGES: usize = 16;
const FEWEST_FOLLOWED: usize = 4;

impl Checksums {
    /// Drops the clues that are of no use: about no known site, and not due for a test.
    pub(crate) fn thin(&mut self, clues: &mut Clues) {
        let (mut counted, mut residues) = (BTreeSet::new(), 0);
        clues.equalities.retain_mut(|equality| {
            let is_known = self.site_at(equality.hook).is_some();
            equality.is_likely &= !is_known && counted.insert(equality.hook) && self.is_due(equality.hook);
            is_known || equality.is_likely
        });
        clues.residues.retain(|&Residue { hook, .. }| {
            let is_known = self.site_at(hook).is_some();
            let is_due = !is_known && residues < MOST_RESIDUES && counted.insert(hook) && self.is_due(hook);
            residues += usize::from(is_due);
            is_known || is_due
        });
    }

    fn is_due(&mut self, hook: Hook) -> bool {
        let count = self.suggested.entry(hook).or_default();
        *count += 1;
        *count <= EAGER_TESTS || count.is_power_of_two()
    }

    fn is_open(&self, hook: Hook) -> bool {
        self.site_at(hook).is_none() && self.sites.len() < MAX_ARMED
    }

    pub(crate) fn study(&mut self, program: &mut dyn Watch, draft: &mut Draft, clues: &Clues) -> Result<()> {
        self.annotate(program, draft, clues)?;
        for equality in clues.equalities.iter().filter(|equality| equality.is_likely) {
            let Equality { hook, stored, summed, is_bytes, .. } = equality;
            for &field in &equality.fields {
                let site = Site::new(*hook, Test::Equal(*stored), field);
                if self.confirm(program, draft, site, field, summed.clone(), *is_bytes)? {
                    self.annotate(program, draft, clues)?;
                }
            }
        }
        for residue in &clues.residues {
            if !self.is_open(residue.hook) {
                continue;
            }
            for (site, field) in self.ways_to_fold(program, draft, residue)?.into_iter().take(MOST_WAYS) {
                if self.confirm(program, draft, site, field, Some(residue.summed.clone()), false)? {
                    self.annotate(program, draft, clues)?;
                }
            }
        }
        Ok(())
    }

    /// Takes the exact places from taint, where the values alone may not tell them.
    fn annotate(&self, program: &mut dyn Watch, draft: &mut Draft, clues: &Clues) -> Result<()> {
        let site_of = |hook| self.site_at(hook).map(|index| (index, &self.sites[usize::from(index)]));
        let equalities =
            clues.equalities.iter().filter_map(|Equality { hook, stored, fields, summed, .. }| {
                let (index, site) = site_of(*hook).filter(|(_, site)| site.test == Test::Equal(*stored))?;
                let field =
                    Field { coding: site.coding, ..*fields.iter().find(|field| field.width == site.width)? };
                Some(Link::opaque(field, summed.clone().unwrap_or(0..draft.bytes.len()), index))
            });
        let residues = clues.residues.iter().filter_map(|residue| {
            let (index, site) = site_of(residue.hook)?;
            let Test::Residue(_, place) = site.test else { return None };
            let usual = place.field(&residue.summed, site.width, site.coding)?;
            Some(Link::opaque(residue.unused_like(usual).unwrap_or(usual), residue.summed.clone(), index))
        });
        for link in equalities.chain(residues).collect::<Vec<_>>() {
            let is_exact = |old: &Link| old.field == link.field && matches!(old.kind, Kind::Computed { .. });
            if !draft.layout.links.iter().any(is_exact) {
                let has_moved =
                    |old: &Link| old.site() == link.site() && old.field.overlaps(&(link.start..link.end));
                let is_residue = link
                    .site()
                    .is_some_and(|site| matches!(self.sites[usize::from(site)].test, Test::Residue(..)));
                draft.layout.links.retain(|old| !(is_residue && has_moved(old)));
                draft.layout.add(link);
            }
        }
        if let Some(Some(repaired)) = self.observe(program, std::slice::from_mut(draft))?.pop() {
            *draft = repaired;
        }
        Ok(())
    }

    /// Keeps the site if repairing the field satisfies it, and the field then follows other bytes.
    fn confirm(
        &mut self,
        program: &mut dyn Watch,
        draft: &Draft,
        site: Site,
        field: Field,
        summed: Option<Range<usize>>,
        is_bytes: bool,
    ) -> Result<bool> {
        let (hook, test, len) = (site.hook, site.test, draft.bytes.len());
        let is_taken = |link: &Link| link.site().is_some() && link.field.overlaps(&field.range());
        if !self.is_open(hook) || draft.layout.links.iter().any(is_taken) {
            return Ok(false);
        }
        let link = Link::opaque(field, summed.clone().unwrap_or(0..len), self.sites.len() as u8);
        let mut base = draft.clone();
        base.layout.add(link);
        if let Test::Residue(..) = test {
            // On a field that holds 0, the ways to fold are all alike.
            field.write(&mut base.bytes, Value::Number(field.truncate(0x1f2e_3d4c_1b2a_1936)));
        }
        let near = field.at.saturating_sub(CHANGES)..len.min(field.end() + CHANGES);
        let places: Vec<_> =
            summed.unwrap_or(near).filter(|&at| !base.layout.has_field_in(&(at..at + 1))).collect();
        let changes: Vec<_> =
            (0..CHANGES).filter_map(|nth| places.get(nth * places.len() / CHANGES)).collect();
        let change = |(nth, &&at): (usize, &&usize)| {
            let mut changed = base.clone();
            changed.bytes[at] ^= 1 << (nth % 7);
            changed.repair();
            changed
        };
        let mut drafts: Vec<Draft> = changes.iter().enumerate().map(change).collect();

        self.sites.push(site);
        let mended = self.mend(program, &mut drafts, Scope::Known);
        let mut site = self.sites.pop().expect("it was just pushed");
        mended?;
        let seen = program.watch(&drafts.iter().collect(), &[hook.block])?;
        let (mut samples, mut followed, mut values) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for ((Draft { bytes, .. }, comparisons), &at) in drafts.iter().zip(seen).zip(changes) {
            let is_satisfied = |Comparison { operands, .. }: &Comparison| match test {
                Test::Equal(stored) => {
                    stored.of(operands).is_some_and(|(a, b)| a == b && field.holds(bytes, a))
                }
                Test::Residue(..) => residue::sides(operands).is_some_and(|(a, b)| a == b),
            };
            if comparisons.iter().filter(|one| one.nth == hook.nth).any(is_satisfied) {
                followed.extend(values.insert(&bytes[field.range()]).then_some(at));
                samples.push(&bytes[..]);
            }
        }
        if followed.len() < FEWEST_FOLLOWED {
            return Ok(false);
        }
        // Bytes that are compared as such may be a number in either order.
        let identified =
            [field.coding].into_iter().chain(is_bytes.then_some(Coding::Big)).find_map(|coding| {
                let link = Link { field: Field { coding, ..field }, ..link };
                Some((identify(&link, &draft.layout, &samples)?, coding))
            });
        if let Some((algorithm, coding)) = identified {
            (site.algorithm, site.coding) = (Some(algorithm), coding);
        }
        self.sites.push(site);
        Ok(true)
    }
}
