//! What taint suggests about an input: comparisons that may check a checksum, and fields that may be lengths.

use std::collections::BTreeMap;
use std::ops::Range;

use asiago_batch::{Check, Hook, Operands, Predicate, Sources, Taint, TaintedComparison};

use crate::field::{Coding, Field, Value};

/// A value that is made of fewer bytes is no checksum.
const FEWEST_SUMMED: usize = 4;
/// No number takes more bytes: in binary, and as text.
const WIDEST_BINARY: usize = 8;
const WIDEST_NUMBER: usize = 20;
/// A checksum in the midst of what it sums is in a header of at most so many bytes.
const LONGEST_SUMMED_HEADER: usize = 64;
/// How many bytes after a compared one may be a length that taint has not seen in use.
const UNSEEN_REACH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    fn first<T>(self, left: T, right: T) -> (T, T) {
        if self == Self::Left { (left, right) } else { (right, left) }
    }

    /// This side and the other of a test for equality between two variables.
    pub fn of(self, operands: &Operands) -> Option<(Value<'_>, Value<'_>)> {
        use Predicate::{Equal, NotEqual};
        match operands {
            &Operands::Integers { predicate: Equal | NotEqual, left, right, constant: false, .. } => {
                Some(self.first(Value::Number(left), Value::Number(right)))
            }
            Operands::Bytes { left, right } => Some(self.first(Value::Bytes(left), Value::Bytes(right))),
            _ => None,
        }
    }
}

/// One execution of a comparison between a field and a value that the program has computed.
pub(crate) struct Equality {
    pub hook: Hook,
    pub stored: Side,
    /// The ways in which the input holds that side. Only an experiment tells them apart.
    pub fields: Vec<Field>,
    /// Whether the two are compared as bytes, and not as numbers.
    pub is_bytes: bool,
    /// What the other side is computed from. It has no labels if an uninstrumented library computed it.
    pub summed: Option<Range<usize>>,
    /// Whether it looks enough like a checksum to be worth an experiment.
    pub is_likely: bool,
}

impl Equality {
    fn new(comparison: &TaintedComparison, stored: Side, input: &[u8]) -> Option<Self> {
        let (value, computed) = stored.of(&comparison.operands)?;
        let (own, other) = stored.first(&comparison.left, &comparison.right);
        let fields = fields_of(own, value, input);
        let hull = other.spans.first().zip(other.spans.last());
        let summed = hull.map(|(first, last)| first.start as usize..input.len().min(last.end() as usize));
        let count = other.spans.iter().map(|span| span.len as usize).sum::<usize>();
        let is_likely = match (count, computed) {
            _ if fields.is_empty() => return None,
            (0, Value::Number(number)) => number > 0xff && !other.length,
            (0, Value::Bytes(bytes)) => bytes.len() >= 4 && (!bytes.is_ascii() || bytes.len() >= 32),
            _ => {
                count >= FEWEST_SUMMED
                    && fields_of(other, computed, input).iter().all(|copy| copy.width < count)
            }
        };
        let summed = summed.filter(|range| range.start < range.end);
        Some(Self {
            hook: comparison.hook,
            stored,
            fields,
            is_bytes: matches!(value, Value::Bytes(_)),
            summed,
            is_likely,
        })
    }
}

/// One execution of a comparison between a constant and a value that is made of many neighbouring bytes.
pub(crate) struct Residue {
    pub hook: Hook,
    pub occurrence: usize,
    pub summed: Range<usize>,
    /// Some of those bytes that the program compares with nothing by themselves, ascending.
    pub unused: Vec<usize>,
}

impl Residue {
    pub fn is_unused(&self, field: Field) -> bool {
        field.range().all(|at| self.unused.binary_search(&at).is_ok())
    }

    /// The nearest field that weighs as much in a sum of bytes or words, and that means nothing else. The first
    /// choice of a field may turn out to mean something once the search gets further.
    pub fn unused_like(&self, field: Field) -> Option<Field> {
        let alike = self.unused.iter().filter(|at| at.abs_diff(field.at).is_multiple_of(field.width.max(2)));
        let alike = alike.map(|&at| Field { at, ..field }).filter(|&other| self.is_unused(other));
        alike.min_by_key(|other| other.at.abs_diff(field.at))
    }

    fn summed(
        TaintedComparison { operands, left, .. }: &TaintedComparison,
        input: &[u8],
    ) -> Option<Range<usize>> {
        use Predicate::{Equal, NotEqual};
        let Operands::Integers { predicate: Equal | NotEqual, constant: true, .. } = operands else {
            return None;
        };
        let (run, _) = last_run(left)?;
        (run.len() > WIDEST_BINARY && run.end <= input.len()).then_some(run)
    }
}

/// The last run of neighbouring bytes, and whether there are no others.
fn last_run(sources: &Sources) -> Option<(Range<usize>, bool)> {
    let runs = sources.spans.chunk_by(|a, b| a.end() == b.start);
    let run = runs.clone().next_back()?;
    Some((run[0].start as usize..run[run.len() - 1].end() as usize, runs.count() == 1))
}

fn fields_of(sources: &Sources, value: Value, input: &[u8]) -> Vec<Field> {
    let Some((run, is_all)) = last_run(sources) else { return Vec::new() };
    let mut fields: Vec<_> = match value {
        // The label of a string includes its terminator.
        Value::Bytes(bytes) => vec![Field { at: run.start, width: bytes.len(), coding: Coding::Little }],
        Value::Number(_) if is_all && run.len() <= WIDEST_NUMBER => Field::over(run.clone(), input).collect(),
        Value::Number(_) => Vec::new(),
    };
    // A buffer of bits keeps the labels of all that has passed through it.
    if matches!(value, Value::Number(0x100..)) {
        let widths =
            [4, 2, 8].into_iter().filter(|&width| width <= run.len() && (width < run.len() || !is_all));
        fields.extend(widths.flat_map(|width| Field::over(run.end - width..run.end, input)));
    }
    fields.retain(|field| field.width > 0 && field.holds(input, value));
    fields
}

/// How the program uses a field, from the best sign of a length to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Use {
    /// It is compared with a variable.
    Alone,
    /// It is a part of what is compared with a variable.
    Part,
    Address,
    Limited,
    /// It lies so far behind a compared byte. A length that is only added to a pointer reaches no hook.
    Unseen(u8),
}

/// Bytes that may be a length or an offset.
pub(crate) struct Candidate {
    pub range: Range<usize>,
    pub site: (Use, Hook),
}

pub struct Clues {
    pub(crate) equalities: Vec<Equality>,
    pub(crate) residues: Vec<Residue>,
    /// In the order of the input.
    pub(crate) lengths: Vec<Candidate>,
}

impl Clues {
    pub(crate) fn new(taint: &Taint, input: &[u8]) -> Self {
        let sides = |comparison| [Side::Left, Side::Right].map(|side| Equality::new(comparison, side, input));
        let equalities = taint.comparisons.iter().flat_map(sides).flatten().collect();
        let compared = compared(taint, input);
        let residue = |comparison: &TaintedComparison| {
            let summed = Residue::summed(comparison, input)?;
            let ends = summed
                .clone()
                .take(LONGEST_SUMMED_HEADER)
                .chain(summed.clone().skip(LONGEST_SUMMED_HEADER.max(summed.len() - WIDEST_BINARY)));
            let unused = ends.filter(|&at| compared[at].is_none()).collect();
            Some(Residue {
                hook: comparison.hook,
                occurrence: comparison.occurrence as usize,
                summed,
                unused,
            })
        };
        let residues = taint.comparisons.iter().filter_map(residue).collect();
        Self { equalities, residues, lengths: candidates(taint, input, &compared) }
    }

    /// Whether a comparison that is not yet known as a checksum may be one.
    pub fn has_new_checksum(&self) -> bool {
        self.equalities.iter().any(|equality| equality.is_likely)
    }
}

/// For each byte, the first comparison of a field that holds it.
fn compared(taint: &Taint, input: &[u8]) -> Vec<Option<Hook>> {
    let mut compared = vec![None; input.len()];
    for TaintedComparison { hook, left, right, operands, .. } in &taint.comparisons {
        let widest = if matches!(operands, Operands::Bytes { .. }) { WIDEST_NUMBER } else { WIDEST_BINARY };
        for side in [left, right] {
            if let [span] = side.spans[..]
                && span.len as usize <= widest
                && let Some(bytes) = compared.get_mut(span.start as usize..span.end() as usize)
            {
                bytes.iter_mut().for_each(|by| _ = by.get_or_insert(*hook));
            }
        }
    }
    compared
}

fn candidates(taint: &Taint, input: &[u8], compared: &[Option<Hook>]) -> Vec<Candidate> {
    let mut uses: BTreeMap<(usize, usize), (Use, Hook)> = BTreeMap::new();
    let mut note = |range: Range<usize>, how: Use, hook: Hook| {
        if range.len() <= WIDEST_BINARY && range.end <= input.len() {
            let best = uses.entry((range.start, range.end)).or_insert((how, hook));
            *best = if how < best.0 { (how, hook) } else { *best };
        }
    };
    let spans = |sources: &Sources| -> Vec<_> {
        sources.spans.iter().map(|span| span.start as usize..span.end() as usize).collect()
    };
    for TaintedComparison { hook, operands, left, right, .. } in &taint.comparisons {
        for side in [left, right] {
            let is_alone = side.spans.len() == 1;
            let how = match *operands {
                Operands::Integers { constant: false, .. } => {
                    Some(if is_alone { Use::Alone } else { Use::Part })
                }
                Operands::Integers {
                    predicate: Predicate::Equal | Predicate::NotEqual, right: 1.., ..
                } => None,
                Operands::Integers { .. } => Some(Use::Limited),
                _ => None,
            };
            if let Some(how) = how {
                spans(side).into_iter().for_each(|range| note(range, how, *hook));
            }
        }
    }
    for check in taint.checks.iter().filter(|check| check.check == Check::Access) {
        spans(&check.sources).into_iter().for_each(|range| note(range, Use::Address, check.hook));
    }
    for (at, hook) in compared.iter().enumerate().filter_map(|(at, by)| Some((at, (*by)?))) {
        let unseen = compared[at + 1..].iter().take(UNSEEN_REACH).take_while(|by| by.is_none()).count();
        (1..=unseen).for_each(|step| note(at + step..at + step + 1, Use::Unseen(step as u8), hook));
    }
    // Of bytes that overlap, the better use counts.
    let mut all: Vec<_> =
        uses.into_iter().map(|((start, end), site)| Candidate { range: start..end, site }).collect();
    all.sort_by_key(|candidate| (candidate.site.0, candidate.range.len()));
    let mut is_taken = vec![false; input.len()];
    all.retain(|Candidate { range, .. }| {
        let is_free = !is_taken[range.clone()].contains(&true);
        if is_free {
            is_taken[range.clone()].fill(true);
        }
        is_free
    });
    all.sort_by_key(|candidate| candidate.range.start);
    all
}

/// What a comparison looks like, going by taint alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// It checks a field against a value that is computed from these bytes.
    Checksum(Range<usize>),
    /// It checks a field against what is left of the input.
    Length,
}

impl Role {
    pub fn of(comparison: &TaintedComparison, input: &[u8]) -> Option<Self> {
        let sides = [Side::Left, Side::Right];
        let TaintedComparison { left, right, operands, .. } = comparison;
        let equalities = sides.into_iter().filter_map(|side| Equality::new(comparison, side, input));
        let summed = equalities.filter(|equality| equality.is_likely).find_map(|equality| equality.summed);
        let has_field = [left, right].iter().flat_map(|side| &side.spans).any(|span| span.len <= 8);
        let is_length = matches!(operands, Operands::Integers { constant: false, .. })
            && has_field
            && (left.length || right.length);
        // A checksum over the rest of the input depends on its length too, but on every byte of that.
        let is_dense = |range: &Range<usize>| {
            let count = |side: &Sources| side.offsets().filter(|at| range.contains(at)).count();
            2 * count(left).max(count(right)) > range.len()
        };
        match summed.filter(is_dense) {
            Some(range) if !is_length || range.len() > 8 => Some(Self::Checksum(range)),
            _ => is_length.then_some(Self::Length),
        }
    }
}
