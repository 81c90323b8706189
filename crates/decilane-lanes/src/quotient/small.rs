//! Division of integers that floats hold exactly, by one multiplication.
//!
//! Let `|n|, |d| <= 2^50`. A [`Rule`] becomes an addend for `n` that moves the boundaries to the
//! halves, and moves every quotient at least `1 / 4d` off them. Multiplying by an inverse errs by
//! under `1.5 * 2^50 / d * 1.2 * 2^-53`, which is less, so the nearest integer is the result.

use fearless_simd::prelude::*;

use super::Fraction;
use super::float::{PIVOT, bits_of, inverse, small_to_float, unpivot};
use super::rule::Rule;
use crate::lane::{Lane, Word};
use crate::vector::{Rows, Splat, extended};
use crate::{LaneVec, Output};

/// The most significant bits of a product and of a divisor.
pub(super) const MAX_BITS: u32 = 50;

/// Returns whether any divisor, valid or not, is zero.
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
            match (rule.to_even, out.is_column_of(i128::TYPE)) {
                (false, false) => each::<S, i64, false>(simd, len, a, $factor, $divisor, rule, out),
                (false, true) => each::<S, i128, false>(simd, len, a, $factor, $divisor, rule, out),
                (true, false) => each::<S, i64, true>(simd, len, a, $factor, $divisor, rule, out),
                (true, true) => each::<S, i128, true>(simd, len, a, $factor, $divisor, rule, out),
            }
        };
    }
    match (Splat::<i64>::of(factor), Splat::<i64>::of(divisor)) {
        (Some(factor), Some(divisor)) => run!(factor, divisor),
        (Some(factor), None) => run!(factor, divisor.to_vectors::<i64>(scratch)),
        (None, divisor) => run!(factor.to_vectors::<i64>(scratch), divisor.expect("a constant")),
    }
}

fn each<S: Simd, O: Word, const TO_EVEN: bool>(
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
            let (factor, divisor) = (factor.window(0, a.len()), divisor.window(0, a.len()));
            let mut saw_zero = S::mask64s::splat(simd, false);
            target.vectors(
                simd,
                #[inline(always)]
                |row| {
                    let divisor = divisor.load(simd, row)[0];
                    saw_zero |= divisor.simd_eq(0);
                    let dividend = small_to_float::<S>(a.load(simd, row)[0])
                        * small_to_float::<S>(factor.load(simd, row)[0]);
                    let (whole, divisor) = (S::i64s::splat(simd, 0), small_to_float::<S>(divisor));
                    let parts = (whole, dividend, bits_of::<S>(dividend));
                    extended::<S>(rounded::<S, TO_EVEN>(simd, rule, parts, divisor))
                },
            );
            saw_zero.any_true()
        },
    )
}

/// Rounds `whole + rest / divisor`, whose dividend in all has the sign of `signed`.
#[inline(always)]
pub(super) fn rounded<S: Simd, const TO_EVEN: bool>(
    simd: S,
    rule: Rule,
    (whole, rest, signed): (S::i64s, S::f64s, S::i64s),
    divisor: S::f64s,
) -> S::i64s {
    let inverse = inverse::<S>(divisor);
    if TO_EVEN {
        // These differ only at a tie, and then one of them is even.
        let above = whole + unpivot::<S>((rest + 0.25).mul_add(inverse, PIVOT));
        let below = whole + unpivot::<S>((rest - 0.25).mul_add(inverse, PIVOT));
        return (above & 1).simd_eq(0).select(above, below);
    }
    let (share, nudge) = ((1 - rule.halves) as f64 / 2.0, if rule.ties_up { 0.25 } else { -0.25 });
    let addend = divisor.abs().mul_add(share, S::f64s::splat(simd, nudge));
    let (of_dividend, of_divisor) = if rule.mirrors { (i64::MIN, 0) } else { (0, i64::MIN) };
    let addend = bits_of::<S>(addend) ^ bits_of::<S>(divisor) & of_divisor ^ signed & of_dividend;
    whole + unpivot::<S>((rest + addend.bitcast::<S::f64s>()).mul_add(inverse, PIVOT))
}
