//! The values that an integer can have. All arithmetic wraps, whatever the language promises.

use asiago_abi::Predicate;
use asiago_program::Proof;

use crate::llvm::Operator;

/// The integers from `low` to `high`, modulo 2 to the `bits`. So it can be read with or without a sign.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    low: i128,
    high: i128,
    /// At most 64.
    pub bits: u32,
    /// The least obvious thing that it rests on.
    pub why: Proof,
}

type Ends = (i128, i128);

fn limits(bits: u32, is_signed: bool) -> Ends {
    let low = if is_signed { -(1 << (bits - 1)) } else { 0 };
    (low, low + (1 << bits) - 1)
}

impl Range {
    pub fn new((low, high): Ends, bits: u32, why: Proof) -> Self {
        let (least, most) = limits(bits, true);
        match high.checked_sub(low).filter(|&width| width < most - least) {
            Some(width) => {
                let low = (low.rem_euclid(1 << bits) - least) % (1 << bits) + least;
                Self { low, high: low + width, bits, why }
            }
            None => Self::any(bits),
        }
    }

    pub fn any(bits: u32) -> Self {
        let (low, high) = limits(bits, true);
        Self { low, high, bits, why: Proof::Type }
    }

    pub fn exactly(value: u64, bits: u32) -> Self {
        Self::new((value.into(), value.into()), bits, Proof::Constant)
    }

    pub fn of_truth(truth: Option<bool>, why: Proof) -> Self {
        truth.map_or(Self::any(1), |truth| Self { why, ..Self::exactly(truth.into(), 1) })
    }

    pub fn ends(self, is_signed: bool) -> Ends {
        let (least, most) = limits(self.bits, is_signed);
        let shift = if self.low < least { 1 << self.bits } else { 0 };
        if self.high + shift <= most { (self.low + shift, self.high + shift) } else { (least, most) }
    }

    pub fn constant(self) -> Option<u64> {
        (self.width() == 0).then(|| self.ends(false).0 as u64)
    }

    fn width(self) -> i128 {
        self.high - self.low
    }

    pub fn narrower(self, other: Self) -> Self {
        if other.width() < self.width() { other } else { self }
    }

    pub fn contains(self, other: Self) -> bool {
        self.width() == Self::any(self.bits).width()
            || (other.low - self.low).rem_euclid(1 << self.bits) + other.width() <= self.width()
    }

    pub fn join(self, other: Self) -> Self {
        let [signed, unsigned] = [true, false].map(|is_signed| {
            let (a, b) = (self.ends(is_signed), other.ends(is_signed));
            Self::new((a.0.min(b.0), a.1.max(b.1)), self.bits, self.why.max(other.why))
        });
        signed.narrower(unsigned)
    }

    /// A join that can grow only a few times, for the variables of loops.
    pub fn widen(self, other: Self) -> Self {
        let ((low, high), new, (least, most)) = (self.ends(true), other.ends(true), limits(self.bits, true));
        let low =
            if new.0 < low { [0, -1].into_iter().find(|&to| to <= new.0).unwrap_or(least) } else { low };
        Self::new((low, if new.1 > high { most } else { high }), self.bits, Proof::Comparison)
    }

    pub fn extend(self, bits: u32, is_signed: bool) -> Self {
        Self::new(self.ends(is_signed), bits, self.why)
    }

    pub fn truncate(self, bits: u32) -> Self {
        Self::new((self.low, self.high), bits, self.why)
    }

    pub fn apply(self, operator: Operator, other: Self) -> Self {
        let ends = match operator {
            Operator::Add | Operator::Subtract | Operator::Multiply => {
                exact(operator, (self.low, self.high), (other.low, other.high))
            }
            _ => self.bounded(operator, other),
        };
        let masks = matches!(operator, Operator::And | Operator::Remainder { .. });
        let why = self.why.max(other.why);
        let why = if masks && self.bits > 1 && why == Proof::Type { Proof::Mask } else { why };
        ends.map_or(Self::any(self.bits), |ends| Self::new(ends, self.bits, why))
    }

    fn bounded(self, operator: Operator, other: Self) -> Option<Ends> {
        let (a, b) = (self.ends(false), other.ends(false));
        let all_ones = (1 << (i128::BITS - a.1.max(b.1).leading_zeros())) - 1;
        let are_constants = a.0 == a.1 && b.0 == b.1;
        let is_shift = b.1 < self.bits.into();
        Some(match operator {
            Operator::And if are_constants => (a.0 & b.0, a.0 & b.0),
            Operator::Or if are_constants => (a.0 | b.0, a.0 | b.0),
            Operator::Xor if are_constants => (a.0 ^ b.0, a.0 ^ b.0),
            Operator::And => (0, a.1.min(b.1)),
            Operator::Or => (a.0.max(b.0), all_ones),
            Operator::Xor => (0, all_ones),
            Operator::ShiftLeft if is_shift => {
                exact(Operator::Multiply, (self.low, self.high), (1 << b.0, 1 << b.1))?
            }
            Operator::ShiftRight { is_signed } if is_shift => {
                corners(self.ends(is_signed), b, |value, amount| Some(value >> amount))?
            }
            Operator::Divide { is_signed } if other.ends(is_signed).0 > 0 => {
                corners(self.ends(is_signed), other.ends(is_signed), i128::checked_div)?
            }
            Operator::Remainder { is_signed } if other.ends(is_signed).0 > 0 => {
                let ((low, high), most) = (self.ends(is_signed), other.ends(is_signed).1 - 1);
                (low.clamp(-most, 0), high.clamp(0, most))
            }
            _ => return None,
        })
    }

    /// Whether a sum, a difference or a product is sure to fit.
    pub fn fits(self, operator: Operator, other: Self, is_signed: bool) -> bool {
        let (least, most) = limits(self.bits, is_signed);
        exact(operator, self.ends(is_signed), other.ends(is_signed))
            .is_some_and(|(low, high)| least <= low && high <= most)
    }

    /// The outcome of a comparison, if it is always the same.
    pub fn compare(self, relation: Relation, other: Self) -> Option<bool> {
        let is_impossible = |relation| self.restrict(relation, other).is_none();
        [(relation.negated(), true), (relation, false)]
            .into_iter()
            .find_map(|(relation, outcome)| is_impossible(relation).then_some(outcome))
    }

    /// Those of its values that can stand in this relation to the other's, and perhaps more. None if none can.
    pub fn restrict(self, relation: Relation, other: Self) -> Option<Self> {
        let Relation { less, equal, greater, is_signed } = relation;
        let within = |is_signed| {
            let ((mut low, mut high), bound) = (self.ends(is_signed), other.ends(is_signed));
            let step = i128::from(!equal);
            if !less {
                low = low.max(bound.0 + step);
            }
            if !greater {
                high = high.min(bound.1 - step);
            }
            if !equal && bound.0 == bound.1 {
                (low, high) = (low + i128::from(low == bound.0), high - i128::from(high == bound.0));
            }
            (low <= high).then(|| Self::new((low, high), self.bits, Proof::Comparison))
        };
        let narrowed = self.narrower(within(is_signed)?);
        // Equality holds with a sign and without.
        Some(if less == greater { narrowed.narrower(within(!is_signed)?) } else { narrowed })
    }
}

fn exact(operator: Operator, a: Ends, b: Ends) -> Option<Ends> {
    match operator {
        Operator::Add => corners(a, b, i128::checked_add),
        Operator::Subtract => corners(a, b, i128::checked_sub),
        Operator::Multiply => corners(a, b, i128::checked_mul),
        _ => None,
    }
}

/// For an operation that is monotonic in each operand.
fn corners(a: Ends, b: Ends, operation: impl Fn(i128, i128) -> Option<i128>) -> Option<Ends> {
    let all = [operation(a.0, b.0)?, operation(a.0, b.1)?, operation(a.1, b.0)?, operation(a.1, b.1)?];
    Some((all.into_iter().min()?, all.into_iter().max()?))
}

/// The orders of two integers under which a comparison holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub is_signed: bool,
}

impl Relation {
    pub fn of(predicate: Predicate) -> Self {
        use Predicate::*;
        let (less, equal, greater) = match predicate {
            Equal => (false, true, false),
            NotEqual => (true, false, true),
            UnsignedGreater | SignedGreater => (false, false, true),
            UnsignedGreaterOrEqual | SignedGreaterOrEqual => (false, true, true),
            UnsignedLess | SignedLess => (true, false, false),
            UnsignedLessOrEqual | SignedLessOrEqual => (true, true, false),
        };
        let is_signed =
            matches!(predicate, SignedGreater | SignedGreaterOrEqual | SignedLess | SignedLessOrEqual);
        Self { less, equal, greater, is_signed }
    }

    pub fn negated(self) -> Self {
        Self { less: !self.less, equal: !self.equal, greater: !self.greater, ..self }
    }

    pub fn mirrored(self) -> Self {
        Self { less: self.greater, greater: self.less, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BITS: u32 = 3;

    /// Every range of so few bits, with its members.
    fn all() -> Vec<(Range, Vec<i128>)> {
        let ends = (0..8).flat_map(|low| (low..low + 8).map(move |high| (low, high)));
        ends.map(|(low, high)| (Range::new((low, high), BITS, Proof::Type), (low..=high).collect())).collect()
    }

    fn read(value: i128, is_signed: bool) -> i128 {
        if is_signed { (value + 4) % 8 - 4 } else { value % 8 }
    }

    fn has(range: Range, value: i128) -> bool {
        (value - range.low).rem_euclid(1 << range.bits) <= range.width()
    }

    #[test]
    fn no_operation_loses_a_value() {
        use Operator::*;
        let all = all();
        for ((a, xs), (b, ys)) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            assert_eq!(a.contains(*b), ys.iter().all(|&y| has(*a, y)));
            assert!([a.join(*b), a.widen(*b)].iter().all(|both| both.contains(*a) && both.contains(*b)));
            for is_signed in [false, true] {
                let pairs = || {
                    xs.iter().flat_map(|&x| ys.iter().map(move |&y| (read(x, is_signed), read(y, is_signed))))
                };
                let check = |operator, result: fn(i128, i128) -> Option<i128>| {
                    let (range, fits) = (a.apply(operator, *b), a.fits(operator, *b, is_signed));
                    for result in pairs().filter_map(|(x, y)| result(x, y)) {
                        assert!(has(range, result), "{a:?} {operator:?} {b:?}");
                        assert!(!fits || read(result.rem_euclid(8), is_signed) == result);
                    }
                };
                check(Add, i128::checked_add);
                check(Subtract, i128::checked_sub);
                check(Multiply, i128::checked_mul);
                check(Divide { is_signed }, i128::checked_div);
                check(Remainder { is_signed }, i128::checked_rem);
                check(ShiftLeft, |x, y| Some(x << (y & 7)));
                check(ShiftRight { is_signed }, |x, y| Some(x >> (y & 7)));
                check(And, |x, y| Some(x & y));
                check(Or, |x, y| Some(x | y));
                check(Xor, |x, y| Some(x ^ y));
                assert!(pairs().all(|(x, _)| has(a.extend(5, is_signed), x) && has(a.truncate(2), x)));
                for orders in 1..7 {
                    let [less, equal, greater] = [1, 2, 4].map(|bit| orders & bit != 0);
                    let relation = Relation { less, equal, greater, is_signed };
                    let (left, outcome) = (a.restrict(relation, *b), a.compare(relation, *b));
                    for (x, y) in pairs() {
                        let holds = (less && x < y) || (equal && x == y) || (greater && x > y);
                        assert!(outcome != Some(!holds) && (!holds || left.is_some_and(|left| has(left, x))));
                    }
                }
            }
        }
    }
}
