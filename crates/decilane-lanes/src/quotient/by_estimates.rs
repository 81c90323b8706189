//! Division of 64-bit lanes, by float estimates and exact remainders.
//!
//! Here `n = a * factor`, and each of `a`, `factor` and `d` has at most 61 bits.
//!
//! # One estimate, for quotients of up to 49 bits
//!
//! `estimate = a * factor * inverse(d)` in floats takes three conversions, an inverse and two
//! products. Together they err by under 8 units of 2^-53, so the estimate is off by less than
//! `n / d * 2^-50`. Below 2^49 that is under one half, which is what a [`Rule`] needs to find the
//! boundary. The boundary is less than 1 from the quotient, so twice the remainder there is an
//! integer below `2 * d`. It fits a lane, and so is exact although its products wrap.
//!
//! # Two estimates, for quotients of up to 98 bits and `|n| <= 2^111`
//!
//! ```text
//! whole  = the first estimate, as an integer
//! left   = n - whole * d                      in 64-bit integers that wrap
//! result = whole + (left / d, by one estimate)
//! ```
//!
//! `left` is below `n * 2^-50 + d`, which is at most 2^62, so it is exact too. Its quotient is below
//! `n / d * 2^-50 + 1`, which is within the 49 bits of one estimate. Beyond 62 bits, `whole` no
//! longer fits a lane, and its upper part comes from the estimate: see [`Whole`].
//!
//! # Without AVX-512
//!
//! Only AVX-512 converts and multiplies 64-bit lanes quickly. Other levels take one estimate, of
//! operands of up to 50 bits, and find the remainder in floats. A fused multiply-add splits `n`
//! exactly into the nearest float and a rest, which is below `d / 8` since `n / d` is below 2^49.
//! That float's remainder at the boundary is a multiple of one half below `2 * d`, so another fused
//! multiply-add gives it exactly. Its sum with the rest is exact for the same reason.
//!
//! # Knowing that the quotients were small enough
//!
//! The loop notes the greatest estimate among the valid rows. If that is too large for the method,
//! the results are thrown away, and the block is divided again by a method for that size.

use fearless_simd::Simd;

use super::float::{PIVOT, Peak, power_of_two, small_to_floats, unpivot};
use super::rule::{Rule, match_shape};
use super::{Attempt, Fraction};
use crate::bundle::{Floats, Ints};
use crate::lane::{Lane, Word};
use crate::vector::{Rows, Splat, has_avx512};
use crate::{LaneVec, Output, RowMask};

/// The most significant bits of an operand. Twice a remainder must fit a lane.
pub(super) const MAX_BITS: u32 = 61;

/// The most significant bits of a product, for two estimates.
pub(super) const MAX_PRODUCT_BITS: u32 = 111;

/// How many estimates are taken, and what the quotients are stored in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Estimates {
    One,
    Two,
    TwoInDoubleWords,
}

impl Estimates {
    pub(super) const ALL: [Self; 3] = [Self::One, Self::Two, Self::TwoInDoubleWords];

    pub(super) fn max_quotient_bits(self) -> u32 {
        match self {
            Self::One => 49,
            Self::Two => 62,
            Self::TwoInDoubleWords => 98,
        }
    }
}

pub(super) fn divide<S: Simd>(
    simd: S,
    Fraction { a, factor, divisor }: Fraction<'_>,
    estimates: Estimates,
    rule: Rule,
    rows: &RowMask,
    [a_scratch, scratch, _]: &mut [LaneVec; 3],
    out: &mut Output,
) -> Attempt {
    let is_wide = estimates == Estimates::TwoInDoubleWords || out.is_column_of(i128::TYPE);
    let (job, a) = (Job { simd, len: a.len(), rule }, a.to_vectors::<i64>(a_scratch));
    macro_rules! run {
        ($factor:expr, $divisor:expr) => {{
            let operands = words_of(simd, a, $factor, $divisor);
            match_shape!(rule, is_wide, |O, SHAPE| {
                const TRUNCATES: bool = SHAPE == super::rule::TRUNCATES;
                if const { !has_avx512::<S>() } || estimates == Estimates::One {
                    job.run::<O, false, false, TRUNCATES>(operands, rows, out)
                } else if estimates == Estimates::Two {
                    job.run::<O, true, false, TRUNCATES>(operands, rows, out)
                } else {
                    job.run::<i128, true, true, TRUNCATES>(operands, rows, out)
                }
            })
        }};
    }
    let bits = match (Splat::<i64>::of(factor), Splat::<i64>::of(divisor)) {
        (Some(factor), None) => run!(factor, divisor.to_vectors::<i64>(scratch)),
        (_, divisor) => run!(factor.to_vectors::<i64>(scratch), divisor.expect("a constant")),
    };
    if bits <= estimates.max_quotient_bits() { Attempt::Wrote(bits) } else { Attempt::Needs(bits) }
}

/// The dividend, the factor and the divisor of the bundle at a row.
trait Operands<S: Simd>: FnMut(usize) -> [Ints<S>; 3] {}
impl<S: Simd, F: FnMut(usize) -> [Ints<S>; 3]> Operands<S> for F {}

#[inline(always)]
fn words_of<S: Simd>(
    simd: S,
    a: &[i64],
    factor: impl Rows,
    divisor: impl Rows,
) -> impl Operands<S> {
    #[inline(always)]
    move |row| {
        [
            Ints::load(simd, a, row)[0],
            Ints::load(simd, factor, row)[0],
            Ints::load(simd, divisor, row)[0],
        ]
    }
}

/// An integer near an estimate, as `upper * 2^62` and a rest within 2^61.
struct Whole<S: Simd> {
    upper: Ints<S>,
    /// The low word of the sum.
    word: Ints<S>,
}

impl<S: Simd> Whole<S> {
    #[inline(always)]
    fn near(simd: S, estimate: Floats<S>, is_wide: bool) -> Self {
        if !is_wide {
            return Self { upper: Ints::splat(simd, 0), word: estimate.to_ints() };
        }
        let pivot = PIVOT * power_of_two(62);
        let pivoted = estimate + pivot;
        let upper = pivoted.bits() - pivot.to_bits() as i64;
        Self { upper, word: (estimate - (pivoted - pivot)).to_ints() + (upper << 62) }
    }

    /// The limbs of a value near this one, given its low word.
    #[inline(always)]
    fn limbs(self, word: Ints<S>) -> [Ints<S>; 4] {
        let high = (self.upper + ((word - (self.upper << 62)) >> 62)) >> 2;
        [word, high, high, high]
    }
}

/// The estimates and the quotients' limbs, with no product of integers.
#[inline(always)]
fn in_floats<S: Simd, O: Word, const TRUNCATES: bool>(
    [a, factor, divisor]: [Ints<S>; 3],
    rule: Rule,
) -> (Floats<S>, [Ints<S>; 4]) {
    let a = small_to_floats(a.twisted_for::<O>());
    let factor = small_to_floats(factor.twisted_for::<O>());
    let divisor = small_to_floats(divisor.twisted_for::<O>());
    let (product, inverse) = (a * factor, divisor.inverse(1.0));
    let (rest, estimate) = (a.mul_add(factor, -product), product * inverse);
    let signed = estimate.bits();
    let word = if TRUNCATES {
        let pivoted = estimate + PIVOT;
        let remainder = (-(pivoted - PIVOT)).mul_add(divisor, product) + rest;
        Rule::truncate(signed, unpivot(pivoted), [remainder, inverse])
    } else {
        let offset = rule.offset(signed);
        let pivoted = estimate - offset + PIVOT;
        let remainder = (-(pivoted - PIVOT + offset)).mul_add(divisor, product) + rest;
        rule.settle(signed, unpivot(pivoted), [remainder, inverse])
    };
    let (low, sign) = (word.twisted_for::<O>(), word.extended()[1].twisted_for::<O>());
    (signed.twisted_for::<O>().as_floats(), [low, sign, sign, sign])
}

#[derive(Clone, Copy)]
struct Job<S> {
    simd: S,
    len: usize,
    rule: Rule,
}

impl<S: Simd> Job<S> {
    /// Returns the bound of the quotients in `rows`, which are right only if that is low enough.
    fn run<O: Word, const TWICE: bool, const BEYOND_WORDS: bool, const TRUNCATES: bool>(
        self,
        mut operands: impl Operands<S>,
        rows: &RowMask,
        out: &mut Output,
    ) -> u32 {
        let Self { simd, len, rule } = self;
        let target = out.appender::<O>(len);
        simd.vectorize(
            #[inline(always)]
            move || {
                let mut peak = Peak::new(simd);
                target.bundles(
                    #[inline(always)]
                    |row| {
                        let [a, factor, divisor] = operands(row);
                        if const { !has_avx512::<S>() } {
                            let (estimate, limbs) =
                                in_floats::<S, O, TRUNCATES>([a, factor, divisor], rule);
                            peak.see(simd, estimate, rows, row);
                            return limbs;
                        }
                        let inverse = divisor.to_floats().inverse(1.0);
                        let estimate = a.to_floats() * factor.to_floats() * inverse;
                        peak.see(simd, estimate, rows, row);

                        let (whole, signed) =
                            (Whole::near(simd, estimate, BEYOND_WORDS), estimate.bits());
                        let (left, estimate) = if TWICE {
                            let left = a * factor - whole.word * divisor;
                            (left, left.to_floats() * inverse)
                        } else {
                            (a * factor, estimate)
                        };
                        let base = if TWICE { whole.word } else { Ints::splat(simd, 0) };
                        let word = if TRUNCATES {
                            let nearest = unpivot(estimate + PIVOT);
                            let remainder = (left - nearest * divisor).to_floats();
                            Rule::truncate(signed, base + nearest, [remainder, inverse])
                        } else {
                            let offset = rule.offset(signed);
                            let pivoted = estimate - offset + PIVOT;
                            let halves = ((pivoted - PIVOT + offset) * 2.0).to_ints();
                            let remainder = (left + left - halves * divisor).to_floats();
                            rule.settle(signed, base + unpivot(pivoted), [remainder, inverse])
                        };
                        if BEYOND_WORDS { whole.limbs(word) } else { word.extended() }
                    },
                );
                peak.bits()
            },
        )
    }
}
