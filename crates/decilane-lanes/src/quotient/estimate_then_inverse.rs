//! Division of 64-bit lanes by a constant that a float holds: an estimate takes off most of the
//! quotient, and [`by_inverse`] divides what is left.
//!
//! ```text
//! whole  = a * factor / d in floats, rounded to a multiple of 2^unit
//! rest   = a * factor - whole * d             in 64-bit integers that wrap
//! result = whole + (rest / d, rounded by the mode)
//! ```
//!
//! # Why it is exact for `|n| <= 2^100` and `|d| <= 2^48`, where `n = a * factor`
//!
//! 1. The estimate takes four roundings: of `a`, of `factor`, of the inverse, and of their first
//!    product. So it is off by at most `2^-51` of `n / d`, which adds at most 2^49 to `rest`.
//! 2. `unit` is the least for which the estimate is below 2^51 units, but at least 1. Rounding to
//!    it is off by half a unit, which adds at most `d * 2^(unit - 1)`, or again 2^49, to `rest`.
//! 3. So `rest` is about 2^50 at most, and fits a lane. Its low 64 bits are right although both of
//!    its products wrap, and so it is exact.
//! 4. `n / d = whole + rest / d`. Adding an integer moves no boundary, and `whole` is even, so it
//!    does not change which neighbour is even. A mirrored mode takes the sign of `n`, not of `rest`.

use fearless_simd::Simd;

use super::float::{PIVOT, power_of_two, small_to_floats};
use super::rule::{Rule, match_shape};
use super::{Fraction, by_inverse};
use crate::bundle::{Floats, Ints};
use crate::lane::{Lane, Word};
use crate::vector::{One, Rows, Splat};
use crate::{LaneVec, Output};

pub(super) const MAX_FACTOR_BITS: u32 = 63;
pub(super) const MAX_PRODUCT_BITS: u32 = 100;
pub(super) const MAX_DIVISOR_BITS: u32 = 48;

pub(super) fn divide<S: Simd>(
    simd: S,
    fraction: Fraction<'_>,
    rule: Rule,
    [a_scratch, scratch, _]: &mut [LaneVec; 3],
    out: &mut Output,
) {
    let (Fraction { a, factor, divisor }, product_bits) = (fraction, fraction.product_bits());
    let Splat(divisor) = Splat::<i64>::of(divisor).expect("a constant");
    // The divisor is above two to this power, so an estimate is below 2^51 of its units.
    let below = (2 * divisor.unsigned_abs() - 1).ilog2() as i32 - 1;
    let unit = (product_bits as i32 - below - 51).max(1) as u32;
    let bits = fraction.quotient_bits() + 1;
    let job = Job { simd, len: a.len(), a: a.to_vectors(a_scratch), divisor, unit, rule };
    match_shape!(rule, bits > 63 || out.is_column_of(i128::TYPE), |O, SHAPE| {
        const TO_EVEN: bool = SHAPE == super::rule::TO_EVEN;
        match Splat::<i64>::of(factor) {
            Some(Splat(1)) => job.run::<O, TO_EVEN>(One, out),
            Some(factor) => job.run::<O, TO_EVEN>(factor, out),
            None => job.run::<O, TO_EVEN>(factor.to_vectors::<i64>(scratch), out),
        }
    });
}

#[derive(Clone, Copy)]
struct Job<'a, S> {
    simd: S,
    len: usize,
    a: &'a [i64],
    divisor: i64,
    /// The estimate is a multiple of two to this power.
    unit: u32,
    rule: Rule,
}

impl<S: Simd> Job<'_, S> {
    fn run<O: Word, const TO_EVEN: bool>(self, factor: impl Rows, out: &mut Output) {
        let Self { simd, len, a, divisor, unit, rule } = self;
        let (inverse, pivot) = (1.0 / divisor as f64, PIVOT * power_of_two(unit));
        let target = out.appender::<O>(len);
        simd.vectorize(
            #[inline(always)]
            move || {
                let floats = [Floats::splat(simd, divisor as f64), Floats::splat(simd, inverse)];
                let (up, down) =
                    (Ints::splat(simd, unit.into()), Ints::splat(simd, 64 - i64::from(unit)));
                target.bundles(
                    #[inline(always)]
                    |row| {
                        let (a, factor) =
                            (Ints::load(simd, a, row)[0], Ints::load(simd, factor, row)[0]);
                        let pivoted = a.to_floats().mul_plus(factor.to_floats() * inverse, pivot);
                        let units = pivoted.bits() - pivot.to_bits() as i64;
                        let whole = units << up;
                        let parts =
                            (whole, small_to_floats(a * factor - whole * divisor), a ^ factor);
                        let word = by_inverse::rounded::<S, TO_EVEN>(rule, parts, floats);
                        let high = (units + ((word - whole) >> up)) >> down;
                        [word, high, high, high]
                    },
                );
            },
        );
    }
}
