//! Division of 64-bit lanes by a constant that a float holds.
//!
//! A float estimate gives the top 51 bits of the quotient. It takes four roundings, so for
//! `|n| <= 2^100` its remainder is about 2^50 at most. Wrapping arithmetic gives that exactly,
//! although `n` does not fit, and it is one that [`small`] can divide.

use fearless_simd::Simd;

use super::float::{PIVOT, power_of_two, small_to_floats};
use super::rule::{Rule, match_shape};
use super::{Fraction, small};
use crate::bundle::{Floats, Ints};
use crate::lane::{Lane, Word};
use crate::vector::{One, Rows, Splat};
use crate::{LaneVec, Output};

const MAX_PRODUCT_BITS: u32 = 100;
const MAX_DIVISOR_BITS: u32 = 48;

/// Returns the quotients' bound, or `None` if this method is not for these operands.
pub(super) fn divide<S: Simd>(
    simd: S,
    fraction: Fraction<'_>,
    rule: Rule,
    [a_scratch, scratch, _]: &mut [LaneVec; 3],
    out: &mut Output,
) -> Option<u32> {
    let (Fraction { a, factor, divisor }, product_bits) = (fraction, fraction.product_bits());
    if a.bits().max(factor.bits()) > 63
        || product_bits > MAX_PRODUCT_BITS
        || divisor.bits() > MAX_DIVISOR_BITS
    {
        return None;
    }
    let Splat(divisor) = Splat::<i64>::of(divisor)?;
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
    Some(bits)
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
                        let word = small::rounded::<S, TO_EVEN>(rule, parts, floats);
                        let high = (units + ((word - whole) >> up)) >> down;
                        [word, high, high, high]
                    },
                );
            },
        );
    }
}
