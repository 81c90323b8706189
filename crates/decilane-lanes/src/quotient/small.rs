//! Division of integers that floats hold exactly, by one multiplication.
//!
//! Let `|n|, |d| <= 2^50`. A [`Rule`] becomes an addend for `n` that moves the boundaries to the
//! halves, and moves every quotient at least `1 / 4d` off them. Multiplying by an inverse errs by
//! under `1.5 * 2^50 / d * 1.2 * 2^-53`, which is less, so the nearest integer is the result.

use fearless_simd::Simd;

use super::Fraction;
use super::float::{PIVOT, small_to_floats, truncate_small, unpivot};
use super::rule::{Rule, TRUNCATES, match_shape};
use crate::bundle::{Floats, Ints};
use crate::lane::{Lane, Word};
use crate::vector::{Rows, Splat};
use crate::{LaneVec, Output};

/// The most significant bits of a product and of a divisor.
pub(super) const MAX_BITS: u32 = 50;

/// To truncate, it is enough to make the inverse this much too large. A quotient then comes out
/// too large in magnitude, by `1.8 * 2^-53` to `6.2 * 2^-53` of itself, which is less than `1 / d`.
const EXCESS: f64 = 1.0 + 2.0 * f64::EPSILON;

/// Returns whether any divisor, valid or not, may be zero.
pub(super) fn divide<S: Simd>(
    simd: S,
    Fraction { a, factor, divisor }: Fraction<'_>,
    rule: Rule,
    [a_scratch, scratch, _]: &mut [LaneVec; 3],
    out: &mut Output,
) -> bool {
    let (len, a) = (a.len(), a.to_vectors::<i64>(a_scratch));
    macro_rules! run {
        ($factor:expr, $divisor:expr) => {
            match_shape!(rule, out.is_column_of(i128::TYPE), |O, SHAPE| {
                each::<S, O, SHAPE>(simd, len, a, $factor, $divisor, rule, out)
            })
        };
    }
    match (Splat::<i64>::of(factor), Splat::<i64>::of(divisor)) {
        (Some(factor), Some(divisor)) => run!(factor, divisor),
        (Some(factor), None) => run!(factor, divisor.to_vectors::<i64>(scratch)),
        (None, divisor) => run!(factor.to_vectors::<i64>(scratch), divisor.expect("a constant")),
    }
}

fn each<S: Simd, O: Word, const SHAPE: u8>(
    simd: S,
    len: usize,
    a: &[i64],
    factor: impl Rows,
    divisor: impl Rows,
    rule: Rule,
    out: &mut Output,
) -> bool {
    let target = out.appender::<O>(len);
    simd.vectorize(
        #[inline(always)]
        move || {
            let (mut inverses, zeros) = (Floats::splat(simd, 0.0), Ints::splat(simd, 0));
            target.bundles(
                #[inline(always)]
                |row| {
                    let divisors = small_to_floats(Ints::load(simd, divisor, row)[0]);
                    let inverse = divisors.inverse(if SHAPE == TRUNCATES { EXCESS } else { 1.0 });
                    inverses = if divisor.is_constant() { inverses } else { inverses + inverse };
                    let dividend = small_to_floats(Ints::load(simd, a, row)[0])
                        * small_to_floats(Ints::load(simd, factor, row)[0]);
                    if SHAPE == TRUNCATES {
                        return truncate_small(dividend * inverse).extended();
                    }
                    let parts = (zeros, dividend, dividend.bits());
                    if SHAPE == super::rule::TO_EVEN {
                        rounded::<S, true>(rule, parts, [divisors, inverse]).extended()
                    } else {
                        rounded::<S, false>(rule, parts, [divisors, inverse]).extended()
                    }
                },
            );
            !inverses.are_finite()
        },
    )
}

/// Rounds `whole + rest / divisor`, whose dividend in all has the sign of `signed`.
#[inline(always)]
pub(super) fn rounded<S: Simd, const TO_EVEN: bool>(
    rule: Rule,
    (whole, rest, signed): (Ints<S>, Floats<S>, Ints<S>),
    [divisor, inverse]: [Floats<S>; 2],
) -> Ints<S> {
    if TO_EVEN {
        // These differ only at a tie, which makes their sum odd.
        let (above, below) =
            ((rest + 0.25).mul_plus(inverse, PIVOT), (rest - 0.25).mul_plus(inverse, PIVOT));
        let sum = above.bits() + below.bits();
        let lower = whole + unpivot(sum.shift_down(1).as_floats());
        return lower + (lower & sum & 1);
    }
    let addend = divisor.abs() * (0.5 - rule.offset) + if rule.ties_up { 0.25 } else { -0.25 };
    let addend = addend.bits() ^ divisor.bits() & (rule.mirror ^ i64::MIN) ^ signed & rule.mirror;
    whole + unpivot((rest + addend.as_floats()).mul_plus(inverse, PIVOT))
}
