//! Repairs an input by asking the program what it expects at the comparisons that check a checksum.

mod discovery;
mod recognition;
mod residue;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use asiago_batch::{Comparison, Hook, MAX_ARMED};

use self::residue::{Fold, Place};
use crate::algorithm::Algorithm;
use crate::clues::Side;
use crate::field::{Coding, Field, Value};
use crate::layout::{Kind, Link};
use crate::{Draft, Layout, Watch};

/// A comparison that checks a checksum.
struct Site {
    hook: Hook,
    test: Test,
    width: usize,
    coding: Coding,
    algorithm: Option<Algorithm>,
    /// Of the recent mutants that had changed what it sums, the share that got here and needed a repair.
    need: f64,
}

impl Site {
    fn new(hook: Hook, test: Test, Field { width, coding, .. }: Field) -> Self {
        Self { hook, test, width, coding, algorithm: None, need: 1.0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    /// This side is the field, and the other is what it should be.
    Equal(Side),
    Residue(Fold, Place),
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
        let (mut patches, is_surprised) = self.locate(draft, comparisons, scope);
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

    /// Matches what one run has compared with the fields, and seals those that it has accepted. Returns what the
    /// others should hold, and whether the layout was wrong.
    fn locate<'a>(
        &self,
        draft: &mut Draft,
        comparisons: &'a [Comparison],
        scope: Scope,
    ) -> (Vec<(Field, Value<'a>)>, bool) {
        let (mut patches, mut is_surprised) = (Vec::new(), false);
        let mut cursors = [0; MAX_ARMED];
        for Comparison { block, nth, operands } in comparisons {
            let Some(site) = self.site_at(Hook { block: *block, nth: *nth }) else { continue };
            let cursor = &mut cursors[usize::from(site)];
            let values = match self.sites[usize::from(site)].test {
                Test::Equal(stored) => stored.of(operands),
                // Its operands do not tell which field it is about, so the fields go in order.
                Test::Residue(fold, _) => {
                    let fields = draft
                        .layout
                        .links
                        .iter()
                        .filter(|link| link.site() == Some(site))
                        .map(|link| link.field);
                    let next = fields.filter(|field| field.at >= *cursor).min_by_key(|field| field.at);
                    next.and_then(|field| fold.values(field, &draft.bytes, operands))
                }
            };
            let Some((stored, computed)) = values else { continue };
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
                    if stored == computed {
                        link.seal(&draft.bytes);
                    }
                    draft.layout.add(link);
                    is_surprised = true;
                    field
                }
            };
            *cursor = field.end();
            patches.extend((stored != computed).then_some((field, computed)));
        }
        (patches, is_surprised)
    }

    /// Where the input holds a stored value, if that is plain. `cursor` is the end of the site's previous field.
    fn find(&self, site: u8, stored: Value, input: &[u8], cursor: usize) -> Option<Field> {
        let Site { width, coding, .. } = self.sites[usize::from(site)];
        // Digits have two cases, but any other coding writes a value in one way.
        let mut written = vec![0; width];
        let is_plain = !matches!(coding, Coding::Digits(_))
            && Field { at: 0, width, coding }.write(&mut written, stored);
        let places = (cursor..input.len())
            .chain(0..cursor)
            .filter(|&at| !is_plain || written.first() == input.get(at));
        let fields = places.map(|at| Field { at, width, coding });
        let mut fields = fields.filter(|field| field.holds(input, stored));
        let first = fields.next()?;
        let is_telling = input[first.range()].iter().collect::<BTreeSet<_>>().len() >= 4;
        (is_telling || (cursor > 0 && first.at == cursor) || fields.next().is_none()).then_some(first)
    }

    /// Brings the layouts in line with what the program checks, and returns a repaired copy of each draft that fails.
    ///
    /// A checksum that a draft fails leaves its layout. So its mutants go on exploring the failure, and a comparison
    /// that only looks like a checksum closes neither of its sides.
    pub fn observe(&self, program: &mut dyn Watch, drafts: &mut [Draft]) -> Result<Vec<Option<Draft>>> {
        if self.sites.is_empty() {
            return Ok(vec![None; drafts.len()]);
        }
        let seen = program.watch(&drafts.iter().collect(), &self.blocks())?;
        let (mut failing, mut repaired) = (Vec::new(), Vec::new());
        for (index, (draft, comparisons)) in drafts.iter_mut().zip(seen).enumerate() {
            for link in &mut draft.layout.links {
                if let Kind::Opaque { seal, .. } = &mut link.kind {
                    *seal = None;
                }
            }
            if !self.locate(draft, &comparisons, Scope::Anywhere).0.is_empty() {
                failing.push(index);
                repaired.push(draft.clone());
            }
            self.tidy(draft);
        }
        self.mend(program, &mut repaired, Scope::Anywhere)?;
        let mut copies = vec![None; drafts.len()];
        for (index, mut draft) in failing.into_iter().zip(repaired) {
            self.tidy(&mut draft);
            copies[index] = Some(draft);
        }
        Ok(copies)
    }

    /// Keeps the checksums that are known to be right, with their algorithms if those can be found.
    fn tidy(&self, Draft { bytes, layout }: &mut Draft) {
        layout.links.retain(|link| !link.is_stale(bytes));
        let links: Vec<_> = layout.links.iter().map(|link| self.recognize(link, layout, bytes)).collect();
        layout.links.clear();
        layout.extend(links);
    }
}
