//! Division of integers that floats hold exactly, by one multiplication with the inverse.
//!
//! ```text
//! addend = d * (1/2 - offset) + (1/4 if ties go up, else -1/4)
//! result = the integer nearest to (n + addend) * inverse(d)
//! ```
//!
//! That is for a positive quotient and divisor; signs only flip the addend. The `offset` is that of
//! the mode's [boundary](super::rule). No remainder is computed.
//!
//! # Why it is exact for `|n|, |d| <= 2^50`
//!
//! 1. `n + addend` is a multiple of 1/4 below 2^51, so a float holds it exactly.
//! 2. `(n + addend) / d` is `n / d + 1/2 - offset`, moved by `1 / 4d`. Adding `1/2 - offset` takes
//!    the mode's boundaries to the halves, which are the boundaries of rounding to the nearest.
//! 3. Before the move, both that value and every half are multiples of `1 / 2d`. So afterwards the
//!    value is at least `1 / 4d` from any half, and a tie lies on the side that the mode wants.
//! 4. The inverse is off by less than `1.2 * 2^-53` of itself, and a fused multiply-add does not
//!    round the product. So the error is below `1.5 * 2^50 / d * 1.2 * 2^-53`, which is `0.225 / d`.
//!    That is less than `1 / 4d`, so no half is crossed.
//! 5. Adding [`PIVOT`] in the same multiply-add rounds to the nearest integer.
//!
//! Half-even takes both addends. Their results differ only at a tie, and the even one is kept.
//! Truncation has a shorter way, which [`EXCESS`] explains.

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

/// To truncate, it is enough to make the inverse this much too large. The excess is 4 units of 2^-53,
/// and the inverse and the product err by 1.2 and 1. So a quotient comes out too large in magnitude,
/// by 1.8 to 6.2 such units of itself. It never falls below an integer that it has reached. It gains
/// at most `6.2 * 2^-53 * 2^50 / d`, and one that is not whole lies at least `1 / d` below the next.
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
