//! Gradient descent on the bytes that a number in the program depends on.
//!
//! Each round measures the slope of every field, then tries in one batch the steps that would end the search
//! if the number were linear in them, and shorter ones in case it is not, or a branch stands in the way.

use anyhow::Result;
use asiago_batch::{Batch, Sources};
use asiago_mutate::Rng;

use super::field::{Field, Sign};

/// How many fields get a line search of their own in one round, and how many shorter steps each tries.
const SEARCHED_FIELDS: usize = 6;
const RUNGS: u32 = 8;

/// From how many random points a new start is chosen.
const RESTART_POINTS: usize = 16;

/// What the number is to become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Zero, in an integer of so many bits.
    Zero(u32),
    NonZero,
    Negative,
}

impl Condition {
    /// By how much the number must change.
    fn gap(self, value: i128) -> i128 {
        match self {
            Self::Zero(_) => -value,
            Self::NonZero => (value == 0).into(),
            Self::Negative => (-1 - value).min(0),
        }
    }
}

/// Runs inputs and gives the number for each, or `None` where it was not computed. Once the effort is used up,
/// it gives fewer answers than there are inputs.
pub type Measure<'a> = dyn FnMut(&Batch) -> Result<Vec<Option<i128>>> + 'a;

pub struct Descent<'a> {
    condition: Condition,
    measure: &'a mut Measure<'a>,
    point: Vec<u8>,
    value: i128,
    is_over: bool,
}

impl<'a> Descent<'a> {
    /// `value` is the number that `start` gives.
    pub fn new(condition: Condition, start: &[u8], value: i128, measure: &'a mut Measure<'a>) -> Self {
        Self { condition, measure, point: start.to_vec(), value, is_over: condition.gap(value) == 0 }
    }

    /// Goes on until the condition holds, the effort is used up, or it has been stuck `restarts` times and once more.
    /// `bytes` come from [`Field::of`]. Returns whether it holds.
    pub fn run(
        mut self,
        bytes: &[Field],
        sources: &[&Sources],
        restarts: u32,
        rng: &mut Rng,
    ) -> Result<bool> {
        for restart in 0..=restarts {
            let slopes = self.slopes(bytes)?.0;
            let fields = Field::join(&slopes, sources);
            let mut longest = vec![i128::MAX; fields.len()];
            while !self.is_over && self.round(&fields, &mut longest)? {}
            if self.is_over || bytes.is_empty() || restart == restarts {
                break;
            }
            self.restart(&fields, rng)?;
        }
        Ok(self.condition.gap(self.value) == 0)
    }

    /// Returns whether it came closer. `longest` bounds each field's steps by what has last worked for it.
    fn round(&mut self, fields: &[Field], longest: &mut [i128]) -> Result<bool> {
        let (slopes, neighbour) = self.slopes(fields)?;
        let mut sloped: Vec<_> =
            slopes.into_iter().enumerate().filter(|(_, (_, slope))| *slope != 0).collect();
        sloped.sort_by_key(|(_, (_, slope))| std::cmp::Reverse(slope.abs()));
        let mut tries = Batch::default();
        for sign in [Sign::Unsigned, Sign::Signed] {
            self.offer(&mut tries, |point| {
                self.step_together(point, sloped.iter().map(|(_, pair)| *pair), sign)
            });
        }
        let gap = self.condition.gap(self.value);
        // A field that is steeper than the gap is wide can only overshoot.
        let fitting = sloped.iter().position(|(_, (_, slope))| slope.abs() <= gap.abs()).unwrap_or(0);
        sloped.rotate_left(fitting);
        for &(index, (field, slope)) in sloped.iter().take(SEARCHED_FIELDS) {
            self.search_line(&mut tries, field, slope, longest[index]);
        }
        let best = self
            .best_of(&tries)?
            .into_iter()
            .chain(neighbour)
            .min_by_key(|(_, value)| self.condition.gap(*value).abs());
        let Some((point, value)) = best.filter(|(_, value)| self.condition.gap(*value).abs() < gap.abs())
        else {
            return Ok(false);
        };
        for (field, longest) in fields.iter().zip(longest) {
            let step = (field.get(&point, Sign::Unsigned) - field.get(&self.point, Sign::Unsigned)).abs();
            *longest = if step > 0 { 16 * step } else { *longest };
        }
        (self.point, self.value) = (point, value);
        Ok(true)
    }

    /// Lets each field, the steepest first, close as much of the gap as it can.
    fn step_together(&self, point: &mut Vec<u8>, slopes: impl Iterator<Item = (Field, i128)>, sign: Sign) {
        let mut gap = self.condition.gap(self.value);
        for (field, slope) in slopes {
            gap -= slope * field.shift(point, gap / slope, sign);
        }
    }

    fn search_line(&self, tries: &mut Batch, field: Field, slope: i128, longest: i128) {
        let gap = self.condition.gap(self.value);
        let direction = gap.signum() * slope.signum();
        let whole = gap / slope + if gap % slope == 0 { 0 } else { direction };
        for sign in [Sign::Unsigned, Sign::Signed] {
            self.offer(tries, |point| _ = field.shift(point, whole, sign));
        }
        self.offer(tries, |point| field.wrap(point, whole));
        if let (Condition::Zero(bits), Field::Number { .. }) = (self.condition, field) {
            self.offer(tries, |point| field.wrap(point, divide_wrapping(gap, slope, bits)));
        }
        let top = whole.abs().min(longest).min(field.range(Sign::Unsigned).1).max(1);
        let stride = (top.ilog2() + 1).div_ceil(RUNGS);
        for step in (1..=RUNGS).map(|rung| top >> (rung * stride)).filter(|&step| step > 1) {
            self.offer(tries, |point| field.wrap(point, direction * step));
        }
    }

    /// Each field's slope, and the best of the neighbours that were tried for it.
    fn slopes(&mut self, fields: &[Field]) -> Result<(Vec<Slope>, Option<Point>)> {
        let mut batch = Batch::default();
        for (field, step) in fields.iter().flat_map(|field| [(field, 1), (field, -1)]) {
            let mut point = self.point.clone();
            field.wrap(&mut point, step);
            batch.push(&point);
        }
        let values = self.measure(&batch)?;
        let slope = |(&field, pair): (&Field, &[Option<i128>])| {
            let sides = [pair[0].map(|up| up - self.value), pair[1].map(|down| self.value - down)];
            // Where the two differ, the steeper one has wrapped around.
            (
                field,
                sides
                    .into_iter()
                    .flatten()
                    .filter(|&slope| slope != 0)
                    .min_by_key(|slope| slope.abs())
                    .unwrap_or(0),
            )
        };
        Ok((fields.iter().zip(values.chunks(2)).map(slope).collect(), self.best(&batch, &values)))
    }

    fn restart(&mut self, fields: &[Field], rng: &mut Rng) -> Result<()> {
        let mut tries = Batch::default();
        for _ in 0..RESTART_POINTS {
            let changes = rng.magnitude(2 * fields.len());
            self.offer(&mut tries, |point| {
                (0..changes).for_each(|_| fields[rng.below(fields.len())].scramble(point, rng));
            });
        }
        if let Some((point, value)) = self.best_of(&tries)?.filter(|_| !self.is_over) {
            (self.point, self.value) = (point, value);
        }
        Ok(())
    }

    fn offer(&self, tries: &mut Batch, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut point = self.point.clone();
        edit(&mut point);
        if point != self.point && tries.iter().all(|tried| tried != point) {
            tries.push(&point);
        }
    }

    fn best_of(&mut self, batch: &Batch) -> Result<Option<Point>> {
        let values = self.measure(batch)?;
        Ok(self.best(batch, &values))
    }

    fn best(&self, batch: &Batch, values: &[Option<i128>]) -> Option<Point> {
        let measured = batch.iter().zip(values).filter_map(|(input, value)| Some((input, (*value)?)));
        measured
            .min_by_key(|&(_, value)| self.condition.gap(value).abs())
            .map(|(input, value)| (input.to_vec(), value))
    }

    /// One answer per input. Ends the descent if one meets the condition.
    fn measure(&mut self, batch: &Batch) -> Result<Vec<Option<i128>>> {
        let mut values = if self.is_over || batch.is_empty() { Vec::new() } else { (self.measure)(batch)? };
        self.is_over |= values.len() < batch.len();
        if let Some(&value) = values.iter().flatten().find(|&&value| self.condition.gap(value) == 0) {
            (self.value, self.is_over) = (value, true);
        }
        values.resize(batch.len(), None);
        Ok(values)
    }
}

/// An input, and the number that it gives.
type Point = (Vec<u8>, i128);

/// A field, and by how much the number changes with each step of it.
type Slope = (Field, i128);

/// The step that closes the gap in arithmetic that wraps at so many bits, if there is one.
fn divide_wrapping(gap: i128, slope: i128, bits: u32) -> i128 {
    let twos = slope.trailing_zeros().min(bits - 1);
    let odd = (slope >> twos) as u64;
    // Newton's iteration doubles the number of correct bits, from three.
    let inverse =
        (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(inverse))));
    (((gap >> twos) as u64).wrapping_mul(inverse) & (u64::MAX >> (64 - (bits - twos)))).into()
}

#[cfg(test)]
mod tests {
    use asiago_batch::Span;

    use super::*;

    /// How many runs it takes from 16 bytes of 1, if no more than 3,000.
    fn solve(
        condition: Condition,
        spans: &[(u32, u32, bool)],
        function: fn(&[u8]) -> Option<i128>,
    ) -> Option<usize> {
        let length = spans.is_empty();
        let spans = spans.iter().map(|&(start, len, whole)| Span { start, len, whole }).collect();
        let (sources, start, mut rng) = (&[&Sources { spans, length }], [1; 16], Rng::new(1));
        let bytes = Field::of(sources, &[], start.len(), 1 << 20, &mut rng);
        let mut runs = 0;
        let mut measure = |batch: &Batch| {
            runs += batch.len();
            Ok(batch.iter().filter(|_| runs <= 3000).map(function).collect())
        };
        let descent = Descent::new(condition, &start, function(&start).unwrap(), &mut measure);
        descent.run(&bytes, sources, 8, &mut rng).unwrap().then_some(runs)
    }

    fn le(input: &[u8], at: usize) -> u32 {
        u32::from_le_bytes(input[at..at + 4].try_into().unwrap())
    }

    #[test]
    fn width_order_and_sign_are_inferred() {
        let big = |input: &[u8]| Some(i128::from(le(input, 4).swap_bytes()) * 3 - 3 * 0x1234_5678);
        assert!(solve(Condition::Zero(64), &[(4, 4, false)], big).unwrap() < 40);
        assert!(solve(Condition::Zero(64), &[(4, 4, true)], big).unwrap() < 40);
        let signed = |input: &[u8]| Some(i128::from(le(input, 0) as i32) * 5 + 5 * 70_001);
        assert!(solve(Condition::Zero(64), &[(0, 4, true)], signed).unwrap() < 40);
    }

    #[test]
    fn products_that_wrap() {
        let hash = |input: &[u8]| Some(i128::from(le(input, 0).wrapping_mul(0x9e37_79b1)) - 0x0bad_cafe);
        assert!(solve(Condition::Zero(32), &[(0, 4, true)], hash).unwrap() < 40);
    }

    #[test]
    fn a_weighted_sum_of_bytes() {
        let sum = |input: &[u8]| {
            Some((1..).zip(input).map(|(n, &byte)| n * i128::from(byte)).sum::<i128>() - 20_011)
        };
        assert!(solve(Condition::Zero(32), &[(0, 16, false)], sum).unwrap() < 400);
    }

    #[test]
    fn up_to_the_edge_of_a_guard() {
        let product = |input: &[u8]| {
            let (width, height) =
                (le(input, 0).checked_sub(0x0101_0100)?, le(input, 8).checked_sub(0x0101_0100)?);
            (width < 46_345 && height < 46_345).then(|| i128::from(i32::MAX) - i128::from(width * height))
        };
        assert!(solve(Condition::Negative, &[(0, 4, true), (8, 4, true)], product).is_some());
    }

    #[test]
    fn the_length() {
        assert!(
            solve(Condition::Zero(64), &[], |input| Some(input.len() as i128 * 7 - 21_007)).unwrap() < 40
        );
    }

    #[test]
    fn what_cannot_be_solved_is_given_up() {
        assert_eq!(solve(Condition::Negative, &[(0, 2, false)], |input| Some(input[0].into())), None);
    }
}
