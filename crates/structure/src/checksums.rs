//! Finds the comparisons that check a checksum, and repairs an input by asking the program what it expects there.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use anyhow::Result;
use asiago_batch::{Comparison, Hook, MAX_ARMED};

use crate::algorithm::Algorithm;
use crate::clues::{Equality, Side};
use crate::field::{Coding, Field, Value};
use crate::layout::{Kind, LONGEST_HEADER, Link};
use crate::{Clues, Draft, Layout, Watch};

/// So many inputs put a comparison to the test, and after that ever fewer do.
const EAGER_TESTS: u32 = 3;
/// A test changes so many bytes, one at a time, and the checksum must follow so many of them.
const CHANGES: usize = 16;
const FEWEST_FOLLOWED: usize = 3;
/// How far from its field the other end of a checksum's range is looked for.
const REACH: usize = 128;

/// A comparison that checks a checksum.
struct Site {
    hook: Hook,
    stored: Side,
    width: usize,
    coding: Coding,
    algorithm: Option<Algorithm>,
    /// Of the recent mutants that had changed what it sums, the share that got here and needed a repair.
    need: f64,
}

/// Where a repair may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The fields of the layout.
    Known,
    /// Also where the input holds the value that the program has read.
    Anywhere,
}

#[derive(Default)]
pub struct Checksums {
    sites: Vec<Site>,
    /// How many inputs have suggested each other comparison.
    suggested: HashMap<Hook, u32>,
}

impl Checksums {
    pub fn sites(&self) -> usize {
        self.sites.len()
    }

    fn site_at(&self, hook: Hook) -> Option<u8> {
        self.sites.iter().position(|site| site.hook == hook).map(|site| site as u8)
    }

    fn blocks(&self) -> Vec<u32> {
        self.sites.iter().map(|site| site.hook.block).collect()
    }

    /// A site whose checksum may be wrong in this input, and that only the program can compute.
    pub fn stale_site(layout: &Layout, input: &[u8]) -> Option<u8> {
        layout.links[layout.lengths()..].iter().find(|link| link.is_stale(input))?.site()
    }

    /// How likely an input that is stale at this site is to need a repair.
    pub fn need(&self, site: u8) -> f64 {
        self.sites[usize::from(site)].need
    }

    pub fn note_need(&mut self, site: u8, was_repaired: bool) {
        let need = &mut self.sites[usize::from(site)].need;
        *need += (f64::from(was_repaired) - *need) / 256.0;
    }

    /// Repairs the checksums that the program rejects, nested ones too, and returns which drafts had any.
    ///
    /// The program mostly stops at the first, so each round of runs repairs one more.
    pub fn mend(&self, program: &mut dyn Watch, drafts: &mut [Draft], scope: Scope) -> Result<Vec<bool>> {
        let (blocks, mut were_repaired) = (self.blocks(), vec![false; drafts.len()]);
        let mut pending: Vec<usize> = (0..drafts.len()).filter(|_| !blocks.is_empty()).collect();
        let mut rounds = 0;
        while !pending.is_empty() {
            let seen = program.watch(&pending.iter().map(|&index| &drafts[index]).collect(), &blocks)?;
            rounds += 1;
            for (index, comparisons) in std::mem::take(&mut pending).into_iter().zip(seen) {
                let draft = &mut drafts[index];
                let Some(is_done) = self.patch(draft, &comparisons, scope) else { continue };
                were_repaired[index] = true;
                // An outer one is repaired again after each that it holds.
                pending.extend((!is_done && rounds < 4 + 3 * draft.layout.checksums()).then_some(index));
            }
        }
        Ok(were_repaired)
    }

    /// Writes what one run has expected. `None` if that is nothing, or else whether no other run is needed.
    fn patch(&self, draft: &mut Draft, comparisons: &[Comparison], scope: Scope) -> Option<bool> {
        let (mut patches, mut is_surprised) = (Vec::new(), false);
        let mut cursors = [0; MAX_ARMED];
        for Comparison { block, nth, operands } in comparisons {
            let Some(site) = self.site_at(Hook { block: *block, nth: *nth }) else { continue };
            let Some((stored, computed)) = self.sites[usize::from(site)].stored.of(operands) else {
                continue;
            };
            let cursor = &mut cursors[usize::from(site)];
            let holds =
                |link: &&mut Link| link.site() == Some(site) && link.field.holds(&draft.bytes, stored);
            let known = draft.layout.links.iter_mut().filter(holds);
            let field = match known.min_by_key(|link| (link.field.at < *cursor, link.field.at)) {
                Some(link) if stored == computed => {
                    link.seal(&draft.bytes);
                    link.field
                }
                Some(link) if matches!(link.kind, Kind::Opaque { .. }) => link.field,
                // What we computed was of the wrong range.
                Some(link) => {
                    (*link, is_surprised) = (Link::opaque(link.field, 0..draft.bytes.len(), site), true);
                    link.field
                }
                None if scope == Scope::Known => continue,
                None => {
                    let Some(field) = self.find(site, stored, &draft.bytes, *cursor) else { continue };
                    let mut link = Link::opaque(field, 0..draft.bytes.len(), site);
                    link.seal(&draft.bytes);
                    draft.layout.add(link);
                    is_surprised = true;
                    field
                }
            };
            *cursor = field.end();
            patches.extend((stored != computed).then_some((field, computed)));
        }
        patches.retain(|&(field, computed)| field.write(&mut draft.bytes, computed));
        // Of several, one may have changed what another sums.
        if let [(field, _)] = patches[..] {
            draft
                .layout
                .links
                .iter_mut()
                .filter(|link| link.field == field)
                .for_each(|link| link.seal(&draft.bytes));
        } else if patches.is_empty() {
            return None;
        }
        draft.layout.repair_checksums(&mut draft.bytes);
        Some(patches.len() == 1 && !is_surprised && Self::stale_site(&draft.layout, &draft.bytes).is_none())
    }

    /// Where the input holds a stored value, if that is plain. `cursor` is the end of the site's previous field.
    fn find(&self, site: u8, stored: Value, input: &[u8], cursor: usize) -> Option<Field> {
        let Site { width, coding, .. } = self.sites[usize::from(site)];
        let fields = (cursor..input.len()).chain(0..cursor).map(|at| Field { at, width, coding });
        let mut fields = fields.filter(|field| field.holds(input, stored));
        let first = fields.next()?;
        let is_telling = input[first.range()].iter().collect::<BTreeSet<_>>().len() >= 4;
        (is_telling || (cursor > 0 && first.at == cursor) || fields.next().is_none()).then_some(first)
    }

    /// Brings the layouts in line with what the program checks. Returns which drafts needed a repair.
    pub fn observe(&self, program: &mut dyn Watch, drafts: &mut [Draft]) -> Result<Vec<bool>> {
        for link in drafts.iter_mut().flat_map(|draft| &mut draft.layout.links) {
            if let Kind::Opaque { seal, .. } = &mut link.kind {
                *seal = None;
            }
        }
        let were_repaired = self.mend(program, drafts, Scope::Anywhere)?;
        for Draft { bytes, layout } in drafts {
            layout.links.retain(|link| !link.is_stale(bytes));
            let links: Vec<_> = layout.links.iter().map(|link| self.recognize(link, layout, bytes)).collect();
            layout.links.clear();
            layout.extend(links);
        }
        Ok(were_repaired)
    }

    /// The link with its algorithm and its exact range, if those can be found.
    fn recognize(&self, link: &Link, layout: &Layout, input: &[u8]) -> Link {
        let Kind::Opaque { site, .. } = link.kind else { return *link };
        let Some(algorithm) = self.sites[usize::from(site)].algorithm else { return *link };
        // Among many ranges, one would fit a narrow field by chance.
        let most = if link.field.truncate(u64::MAX) < 0x1000 { 1 } else { usize::MAX };
        let sample = [zeroed(link.field, input)];
        let range = ranges(link, layout, input.len())
            .take(most)
            .find(|range| fits(algorithm, link.field, range, &sample));
        let kind = Kind::Computed { site, algorithm };
        range.map_or(*link, |Range { start, end }| Link { start, end, kind, ..*link })
    }

    /// Drops the clues that are of no use: about no known site, and not due for a test.
    pub(crate) fn thin(&mut self, clues: &mut Clues) {
        let mut counted = BTreeSet::new();
        clues.equalities.retain_mut(|equality| {
            if self.site_at(equality.hook).is_some() {
                equality.is_likely = false;
                return true;
            }
            if equality.is_likely && counted.insert((equality.hook, equality.stored == Side::Left)) {
                let count = self.suggested.entry(equality.hook).or_default();
                *count += 1;
                return *count <= EAGER_TESTS || count.is_power_of_two();
            }
            false
        });
    }

    pub(crate) fn study(&mut self, program: &mut dyn Watch, draft: &mut Draft, clues: &Clues) -> Result<()> {
        let original = draft.bytes.clone();
        self.annotate(program, draft, clues)?;
        for equality in clues.equalities.iter().filter(|equality| equality.is_likely) {
            for &field in &equality.fields {
                let is_new = self.site_at(equality.hook).is_none() && self.sites.len() < MAX_ARMED;
                let is_intact = draft.bytes[field.range()] == original[field.range()];
                if is_new && is_intact && self.confirm(program, draft, equality, field)? {
                    self.annotate(program, draft, clues)?;
                }
            }
        }
        Ok(())
    }

    /// Takes the exact places from taint, where the values alone may not tell them.
    fn annotate(&self, program: &mut dyn Watch, draft: &mut Draft, clues: &Clues) -> Result<()> {
        for Equality { hook, stored, fields, summed, .. } in &clues.equalities {
            let Some(index) = self.site_at(*hook) else { continue };
            let site = &self.sites[usize::from(index)];
            let Some(&field) = fields.iter().find(|field| field.width == site.width) else { continue };
            let field = Field { coding: site.coding, ..field };
            let is_exact = |link: &Link| link.field == field && matches!(link.kind, Kind::Computed { .. });
            if *stored == site.stored && !draft.layout.links.iter().any(is_exact) {
                draft.layout.add(Link::opaque(field, summed.clone().unwrap_or(0..draft.bytes.len()), index));
            }
        }
        self.observe(program, std::slice::from_mut(draft)).map(drop)
    }

    /// Keeps the comparison as a site if repairing the field satisfies it, and the field then follows other bytes.
    fn confirm(
        &mut self,
        program: &mut dyn Watch,
        draft: &Draft,
        equality: &Equality,
        field: Field,
    ) -> Result<bool> {
        let &Equality { hook, stored, .. } = equality;
        let link = Link::opaque(
            field,
            equality.summed.clone().unwrap_or(0..draft.bytes.len()),
            self.sites.len() as u8,
        );
        let mut base = draft.clone();
        base.layout.add(link);
        let near = field.at.saturating_sub(CHANGES)..draft.bytes.len().min(field.end() + CHANGES);
        let mut places: Vec<usize> = equality.summed.clone().unwrap_or(near).collect();
        places.retain(|&at| !base.layout.has_field_in(&(at..at + 1)));
        let changes: Vec<usize> =
            (0..CHANGES).filter_map(|nth| places.get(nth * places.len() / CHANGES)).copied().collect();
        let change = |(nth, &at): (usize, &usize)| {
            let mut changed = base.clone();
            changed.bytes[at] ^= 1 << (nth % 7);
            changed.repair();
            changed
        };
        let mut drafts: Vec<Draft> = changes.iter().enumerate().map(change).collect();

        self.sites.push(Site {
            hook,
            stored,
            width: field.width,
            coding: field.coding,
            algorithm: None,
            need: 1.0,
        });
        let seen = self
            .mend(program, &mut drafts, Scope::Known)
            .and_then(|_| program.watch(&drafts.iter().collect(), &[hook.block]));
        let mut site = self.sites.pop().expect("it was just pushed");
        let (mut samples, mut followed, mut values) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for ((Draft { bytes, .. }, comparisons), at) in drafts.iter().zip(seen?).zip(changes) {
            let mut operands = comparisons
                .iter()
                .filter(|one| one.nth == hook.nth)
                .filter_map(|one| stored.of(&one.operands));
            if operands.any(|(stored, computed)| stored == computed && field.holds(bytes, stored)) {
                followed.extend(values.insert(&bytes[field.range()]).then_some(at));
                samples.push(bytes);
            }
        }
        if followed.len() <= FEWEST_FOLLOWED {
            return Ok(false);
        }
        // Bytes that are compared as such may be a number in either order.
        for coding in [field.coding].into_iter().chain(equality.is_bytes.then_some(Coding::Big)) {
            let field = Field { coding, ..field };
            let samples: Vec<_> = samples.iter().map(|bytes| zeroed(field, bytes)).collect();
            let mut ranges = ranges(&link, &draft.layout, draft.bytes.len());
            let found =
                ranges.find_map(|range| Algorithm::all().find(|&one| fits(one, field, &range, &samples)));
            if found.is_some() {
                (site.algorithm, site.coding) = (found, coding);
                break;
            }
        }
        self.sites.push(site);
        Ok(true)
    }
}

/// What the field holds, and the input with 0 in its place.
fn zeroed(field: Field, input: &[u8]) -> (Option<u64>, Vec<u8>) {
    let mut bytes = input.to_vec();
    field.write(&mut bytes, Value::Number(0));
    (field.read(input), bytes)
}

fn fits(
    algorithm: Algorithm,
    field: Field,
    range: &Range<usize>,
    samples: &[(Option<u64>, Vec<u8>)],
) -> bool {
    samples.iter().all(|(stored, bytes)| {
        stored.is_some()
            && bytes.get(range.clone()).map(|bytes| field.truncate(algorithm.of(bytes))) == *stored
    })
}

/// What a checksum may be of, the likeliest first.
fn ranges(link: &Link, layout: &Layout, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let (at, end) = (link.field.at, link.field.end());
    let previous =
        layout.links.iter().map(|other| other.field.end()).filter(|&other| other <= at).max().unwrap_or(0);
    let starts = (previous..at.min(previous + LONGEST_HEADER)).chain((at.saturating_sub(REACH)..at).rev());
    let ends = end + 1..=len.min(end + REACH);
    let whole = [link.start..link.end, 0..at, end..len, 0..len].into_iter();
    whole.chain(starts.map(move |start| start..at)).chain(ends.map(move |far| end..far))
}
