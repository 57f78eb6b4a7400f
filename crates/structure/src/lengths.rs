//! Finds lengths and offsets. A field is one if raising it loses behaviour, and inserting as many bytes at the end
//! of what it counts brings that back.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use asiago_batch::Hook;

use crate::clues::{Candidate, Use};
use crate::field::{Coding, Field, Value};
use crate::layout::{LONGEST_HEADER, Link};
use crate::{Checksums, Draft, Layout, Scope, Subject};

/// What is inserted. Its length keeps the usual alignments.
const FILLER: &[u8] = b"AAAA";

/// Where counting may start, from the field's end and from its start.
const AFTER: [usize; 8] = [0, 1, 2, 3, 4, 6, 8, 12];
const BEFORE: [usize; 4] = [0, 1, 2, 4];

/// A site's fields are tested until so many have failed, and so many more for each that has passed.
const PATIENCE: u32 = 4;
/// Once so many more of its fields have agreed than not, the others need no test.
const TRUSTED: u32 = 3;

/// Where counting starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Base {
    #[default]
    Input,
    FieldEnd(isize),
}

impl Base {
    fn of(link: &Link) -> Self {
        let gap = link.start.cast_signed() - link.field.end().cast_signed();
        if link.start == 0 { Self::Input } else { Self::FieldEnd(gap) }
    }

    fn start(self, field: Field) -> Option<usize> {
        if let Self::FieldEnd(gap) = self { field.end().checked_add_signed(gap) } else { Some(0) }
    }
}

/// How the fields that one place in the program uses have fared.
#[derive(Default)]
struct Site {
    passed: u32,
    failed: u32,
    /// How many were not tested.
    skipped: u32,
    base: Base,
    /// By how many the fields with that base outnumber the others.
    votes: u32,
    /// Of the last that was wider than a byte.
    coding: Option<Coding>,
}

impl Site {
    fn pass(&mut self, link: &Link) {
        self.passed += 1;
        self.coding = (link.field.width > 1).then_some(link.field.coding).or(self.coding);
        match self.votes {
            _ if self.base == Base::of(link) => self.votes += 1,
            0 | 1 => (self.base, self.votes) = (Base::of(link), 1),
            _ => self.votes -= 1,
        }
    }

    fn is_due(&mut self) -> bool {
        let is_patient = self.failed < PATIENCE * (1 + self.passed);
        self.skipped += u32::from(!is_patient);
        is_patient || (self.skipped >= 16 && self.skipped.is_power_of_two())
    }
}

#[derive(Default)]
pub struct Lengths {
    sites: HashMap<(Use, Hook), Site>,
    has_any: bool,
}

/// A field that is small enough to be a length.
#[derive(Clone, Copy)]
struct Guess {
    field: Field,
    value: usize,
    site: (Use, Hook),
    /// What raising it loses.
    loss: usize,
}

impl Guess {
    fn from(&self, start: usize) -> Link {
        Link::length(self.field, start, self.value)
    }

    /// As most lengths count.
    fn plain(&self) -> Link {
        self.from(self.field.end())
    }
}

struct Trials<'a> {
    subject: &'a mut dyn Subject,
    checksums: &'a Checksums,
    runs_left: usize,
}

impl Trials<'_> {
    fn losses(&mut self, mut drafts: Vec<Draft>) -> Result<Vec<usize>> {
        self.runs_left = self.runs_left.saturating_sub(drafts.len());
        drafts.iter_mut().for_each(Draft::repair);
        if drafts.iter().any(|draft| Checksums::stale_site(&draft.layout, &draft.bytes).is_some()) {
            self.checksums.mend(self.subject, &mut drafts, Scope::Known)?;
        }
        let mut losses =
            if drafts.is_empty() { Vec::new() } else { self.subject.losses(&drafts.iter().collect())? };
        if losses.len() < drafts.len() {
            self.runs_left = 0;
        }
        losses.resize(drafts.len(), usize::MAX);
        Ok(losses)
    }

    /// The start that brings back most of what raising the field has lost, if one brings back half.
    fn best(&mut self, draft: &Draft, guess: &Guess, mut starts: Vec<usize>) -> Result<Option<Link>> {
        starts.sort_unstable();
        starts.dedup();
        let links = starts.into_iter().map(|start| guess.from(start));
        let links: Vec<_> = links.filter(|link| can_hold(draft, link)).collect();
        let losses = self.losses(links.iter().map(|link| grown(draft, &[*link])).collect())?;
        // Where the content is free, any place within it will do. Its end is the last of them.
        let rank = |&(link, loss): &(Link, usize)| {
            (loss, !boundaries(draft).any(|at| at == link.end), Reverse(link.end))
        };
        Ok(links
            .into_iter()
            .zip(losses)
            .filter(|&(_, loss)| loss <= guess.loss / 2)
            .min_by_key(rank)
            .map(|best| best.0))
    }

    /// Junk at the end of a list fails as a wrong length does. So such a length shows only in that growing
    /// something inside the list needs it too. Returns the guess and those that it needs, or nothing.
    fn with_outer(&mut self, draft: &Draft, guess: &Guess, failed: &[Guess]) -> Result<Vec<Link>> {
        let inner = guess.plain();
        let is_around =
            |outer: &Link| outer.start <= guess.field.at && inner.end <= outer.end && can_hold(draft, outer);
        let links: Vec<_> =
            [inner].into_iter().chain(failed.iter().map(Guess::plain).filter(is_around)).collect();
        if links.len() == 1 || !can_hold(draft, &inner) {
            return Ok(Vec::new());
        }
        let without = |index: usize| [&links[..index], &links[index + 1..]].concat();
        let sets: Vec<_> = [links.clone()].into_iter().chain((1..links.len()).map(without)).collect();
        let losses = self.losses(sets.iter().map(|set| grown(draft, set)).collect())?;
        let (best, &loss) = losses.iter().enumerate().min_by_key(|&(_, loss)| loss).expect("there are some");
        let is_needed = |&index: &usize| index == 0 || (index != best && losses[index] > loss);
        Ok((0..links.len())
            .filter(|_| loss <= guess.loss / 2)
            .filter(is_needed)
            .map(|index| links[index])
            .collect())
    }
}

impl Lengths {
    pub fn has_any(&self) -> bool {
        self.has_any
    }

    pub(crate) fn study(
        &mut self,
        subject: &mut dyn Subject,
        checksums: &Checksums,
        draft: &mut Draft,
        candidates: &[Candidate],
        most_runs: usize,
    ) -> Result<()> {
        let mut trials = Trials { subject, checksums, runs_left: most_runs };
        let mut guesses = Vec::new();
        for candidate in candidates {
            self.guess(draft, candidate, &mut guesses);
        }
        guesses.sort_by_key(|guess| guess.site.0);
        guesses.truncate(most_runs / 4);
        guesses.sort_by_key(|guess| guess.field.at);
        if guesses.is_empty() {
            return Ok(());
        }
        let raised = |guess: &Guess| {
            let mut raised = draft.clone();
            guess.field.write(&mut raised.bytes, Value::Number((guess.value + FILLER.len()) as u64));
            raised
        };
        let losses =
            trials.losses([draft.clone()].into_iter().chain(guesses.iter().map(raised)).collect())?;
        if losses[0] > 0 {
            return Ok(());
        }
        let mut failed = Vec::new();
        for (guess, &loss) in guesses.iter().zip(&losses[1..]) {
            let guess = Guess { loss, ..*guess };
            let site = self.sites.entry(guess.site).or_default();
            if draft.layout.has_field_in(&guess.field.range()) || trials.runs_left == 0 {
                continue;
            } else if loss == 0 {
                site.failed += 1;
                continue;
            }
            let usual = Vec::from_iter(site.base.start(guess.field).filter(|_| site.votes > 1));
            let mut found = Vec::from_iter(trials.best(draft, &guess, usual)?);
            if found.is_empty() {
                found = trials.with_outer(draft, &guess, &failed)?;
            }
            if found.len() < 2 && (found.is_empty() || site.votes <= 1) {
                found = Vec::from_iter(trials.best(draft, &guess, starts(draft, &guess))?);
            }
            failed.push(guess);
            found.into_iter().for_each(|link| self.accept(draft, link, &mut failed));
        }
        // An offset shows only once those that point further are known, and a size once its offset is.
        failed.sort_by_key(|guess| Reverse(guess.value));
        for is_size in [false, true] {
            for guess in failed.clone() {
                let offsets = offsets(&draft.layout);
                let starts = if is_size { offsets } else { Vec::from_iter(offsets.first().map(|_| 0)) };
                if trials.runs_left > 0
                    && let Some(link) = trials.best(draft, &guess, starts)?
                {
                    self.accept(draft, link, &mut failed);
                }
            }
        }
        failed.iter().for_each(|guess| self.sites.entry(guess.site).or_default().failed += 1);
        // This input may just have earned a site its trust.
        candidates.iter().for_each(|candidate| _ = self.adopt(draft, candidate));
        Ok(())
    }

    fn accept(&mut self, draft: &mut Draft, link: Link, failed: &mut Vec<Guess>) {
        for guess in failed.extract_if(.., |guess| guess.field == link.field) {
            self.sites.entry(guess.site).or_default().pass(&link);
        }
        draft.layout.add(link);
        self.has_any = true;
    }

    /// Takes a field of a trusted site as it is. Returns whether the site is one.
    fn adopt(&self, draft: &mut Draft, Candidate { range, site: key }: &Candidate) -> bool {
        let is_trusted = |site: &&Site| site.votes >= TRUSTED && 4 * site.votes >= 3 * site.passed;
        let Some(site) = self.sites.get(key).filter(is_trusted).filter(|_| key.0 == Use::Alone) else {
            return false;
        };
        let coding = site.coding.unwrap_or(Coding::Little);
        let field = Field { at: range.start, width: range.len(), coding };
        let value = field.read(&draft.bytes).filter(|&value| value <= draft.bytes.len() as u64);
        let link = site
            .base
            .start(field)
            .zip(value)
            .map(|(start, value)| Link::length(field, start, value as usize));
        if let Some(link) = link.filter(|link| !draft.layout.has_field_in(range) && can_hold(draft, link)) {
            draft.layout.add(link);
        }
        true
    }

    fn guess(&mut self, draft: &mut Draft, candidate: &Candidate, guesses: &mut Vec<Guess>) {
        if draft.layout.has_field_in(&candidate.range) || self.adopt(draft, candidate) {
            return;
        }
        let site = self.sites.entry(candidate.site).or_default();
        // A digit that is tried as a byte too would double the cost on text.
        let fields = Field::over(candidate.range.clone(), &draft.bytes)
            .filter(|field| !matches!(field.coding, Coding::Digits(8 | 16)));
        let values = fields.filter_map(|field| Some((field, field.read(&draft.bytes)?)));
        let has_room = |field: Field, raised: u64| field.truncate(raised) == raised;
        let is_plausible = |&(field, value): &(Field, u64)| {
            (1..=draft.bytes.len() as u64).contains(&value) && has_room(field, value + FILLER.len() as u64)
        };
        if let Some((field, value)) = values.filter(is_plausible).min_by_key(|&(_, value)| value)
            && site.is_due()
        {
            guesses.push(Guess { field, value: value as usize, site: candidate.site, loss: 0 });
        }
    }
}

/// With the filler at the end of the first of these links.
fn grown(draft: &Draft, links: &[Link]) -> Draft {
    let mut grown = draft.clone();
    links.iter().for_each(|&link| grown.layout.add(link));
    grown.replace(links[0].end..links[0].end, FILLER);
    grown
}

/// Whether it ends within the input, in no field, and in no record that it does not hold.
fn can_hold(draft: &Draft, link: &Link) -> bool {
    let splits = |field: Field| field.at < link.end && link.end < field.end();
    let crosses = |a: &Link, b: &Link| a.field.at < b.field.at && b.field.at < a.end && a.end < b.end;
    let clashes = |other: &Link| {
        splits(other.field)
            || (link.heads_record() && other.heads_record() && link.start.min(other.start) > 0)
                && (crosses(link, other) || crosses(other, link))
    };
    link.end <= draft.bytes.len() && !splits(link.field) && !draft.layout.links.iter().any(clashes)
}

/// Where something is known to end.
fn boundaries(draft: &Draft) -> impl Iterator<Item = usize> {
    let end = |link: &Link| if link.site().is_some() { link.field.at } else { link.end };
    draft.layout.links.iter().map(end).chain([draft.bytes.len()])
}

/// The first few places that are pointed to.
fn offsets(layout: &Layout) -> Vec<usize> {
    layout.links[..layout.lengths()]
        .iter()
        .filter(|link| link.start == 0)
        .map(|link| link.end)
        .take(8)
        .collect()
}

fn starts(draft: &Draft, Guess { field, value, .. }: &Guess) -> Vec<usize> {
    let after = AFTER.into_iter().map(|gap| field.end() + gap);
    let before = BEFORE.into_iter().filter_map(|gap| field.at.checked_sub(gap));
    let fitting = boundaries(draft).filter_map(|end| end.checked_sub(*value));
    let fitting = fitting.filter(|start| start.abs_diff(field.at) <= 2 * LONGEST_HEADER);
    let lengths = draft.layout.links[..draft.layout.lengths()].iter();
    let outer =
        lengths.filter(|link| (link.start..link.end).contains(&field.at)).map(|link| link.start).max();
    after.chain(before).chain(fitting).chain(outer).chain([0]).collect()
}
