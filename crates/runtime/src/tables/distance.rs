//! How far an access is from its object's ends, and an operation from being undefined.

use asiago_abi::Operation;

/// The distances to the least and to the greatest value that pass a check. A negative one fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Margin {
    pub low: i64,
    pub high: i64,
}

impl Margin {
    fn new(low: i128, high: i128) -> Self {
        let clamp = |wide: i128| wide.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Self { low: clamp(low), high: clamp(high) }
    }

    pub fn of_access(address: usize, len: usize, object: core::ops::Range<usize>) -> Self {
        Self::new(address as i128 - object.start as i128, object.end as i128 - address as i128 - len as i128)
    }

    pub fn of_size(count: u64, each: u64, limit: usize) -> Self {
        Self::new(i128::MAX, limit as i128 - i128::from(count.saturating_mul(each)))
    }

    /// `bits` is the width of the left operand's type, from 1 to 64.
    pub fn of_operation(operation: Operation, bits: u32, left: i64, right: i64) -> Self {
        let used_bits = i128::from(i64::BITS - left.leading_zeros());
        let (left, right, bits) = (i128::from(left), i128::from(right), i128::from(bits));
        let limit = 1 << (bits - 1);
        let within_type = |result: i128| Self::new(result + limit, limit - 1 - result);
        let shifted_within = |room: i128| {
            let longest = if left > 0 { room - used_bits } else { bits - 1 };
            Self::new(left.min(right), longest - right)
        };
        match operation {
            Operation::Add => within_type(left + right),
            Operation::Subtract => within_type(left - right),
            Operation::Multiply => within_type(left * right),
            Operation::Divide => Self::new(i128::MAX, right.abs() - 1),
            Operation::Shift => Self::new(right, bits - 1 - right),
            Operation::ShiftBelowSign => shifted_within(bits - 1),
            Operation::ShiftIntoSign => shifted_within(bits),
            Operation::Index => Self::new(left, right - 1 - left),
            Operation::IndexOrEnd => Self::new(left, right - left),
            Operation::Allocate | Operation::Copy => {
                Self::of_size(left as u64, right as u64, i32::MAX as usize)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn passes(operation: Operation, bits: u32, left: i64, right: i64) -> bool {
        let margin = Margin::of_operation(operation, bits, left, right);
        margin.low >= 0 && margin.high >= 0
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_margin_is_negative_exactly_where_the_operation_fails(left: i64, right: i64, scale in 0..64u32) {
            let (left, right) = (left >> scale, right >> (63 - scale));
            prop_assert_eq!(passes(Operation::Multiply, 64, left, right), left.checked_mul(right).is_some());
            let (a, b) = (left as i32, right as i32);
            prop_assert_eq!(passes(Operation::Add, 32, a.into(), b.into()), a.checked_add(b).is_some());
            prop_assert_eq!(passes(Operation::Subtract, 32, a.into(), b.into()), a.checked_sub(b).is_some());
            let fits = a >= 0 && scale < 32 && i64::from(a) << scale <= i32::MAX.into();
            prop_assert_eq!(passes(Operation::ShiftBelowSign, 32, a.into(), scale.into()), fits);
        }
    }
}
