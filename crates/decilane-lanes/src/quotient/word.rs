//! Division of 64-bit lanes, by float estimates and remainders that wrap.
//!
//! An estimate of `n / d` takes under eight roundings, so it is off by less than `n / d * 2^-50`.
//! That finds the boundary of a quotient below 2^49. For a larger one, the first estimate's
//! remainder is below `n * 2^-50 + d`, so wrapping arithmetic gives it exactly although `n` does
//! not fit, and its own quotient is small. Only AVX-512 converts and multiplies such lanes quickly.
//!
//! Other levels take one estimate, of operands that floats hold. FMA splits `n` into the nearest
//! float and a rest below `d / 8`. At the boundary, that float's remainder is then a multiple of
//! one half below `2 * d`, so it is exact, and so is its sum with the rest.

use decilane_dtype::Rounding;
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

/// The most significant bits of an operand at a level.
pub(crate) const fn max_bits<S: Simd>() -> u32 {
    if has_avx512::<S>() { MAX_BITS } else { super::small::MAX_BITS }
}

/// The most significant bits of a quotient by each method: one estimate, two, and two in `i128`.
const QUOTIENT_BITS: [u32; 3] = [49, 62, 98];

/// The limit for two estimates.
const MAX_PRODUCT_BITS: u32 = 111;

/// `None` if this method is not for these operands, or for quotients of `expected` bits.
pub(super) fn divide<S: Simd>(
    simd: S,
    fraction: Fraction<'_>,
    expected: u32,
    rule: Rule,
    rows: &RowMask,
    [a_scratch, scratch, _]: &mut [LaneVec; 3],
    out: &mut Output,
) -> Option<Attempt> {
    let Fraction { a, factor, divisor } = fraction;
    let method = QUOTIENT_BITS.iter().position(|&most| expected <= most)?;
    let (twice, widest) = (method > 0, a.bits().max(factor.bits()).max(divisor.bits()));
    if widest > max_bits::<S>()
        || twice && (!has_avx512::<S>() || fraction.product_bits() > MAX_PRODUCT_BITS)
    {
        return None;
    }
    let is_wide = method == 2 || out.is_column_of(i128::TYPE);
    let (job, a) = (Job { simd, len: a.len(), rule }, a.to_vectors::<i64>(a_scratch));
    macro_rules! run {
        ($factor:expr, $divisor:expr) => {{
            let operands = words_of(simd, a, $factor, $divisor);
            match_shape!(rule, is_wide, |O, SHAPE| {
                const TRUNCATES: bool = SHAPE == super::rule::TRUNCATES;
                if const { !has_avx512::<S>() } || method == 0 {
                    job.run::<O, 0, TRUNCATES>(operands, rows, out)
                } else if method == 1 {
                    job.run::<O, 1, TRUNCATES>(operands, rows, out)
                } else {
                    job.run::<i128, 2, TRUNCATES>(operands, rows, out)
                }
            })
        }};
    }
    let bits = match (Splat::<i64>::of(factor), Splat::<i64>::of(divisor)) {
        (Some(factor), None) => run!(factor, divisor.to_vectors::<i64>(scratch)),
        (_, divisor) => run!(factor.to_vectors::<i64>(scratch), divisor.expect("a constant")),
    };
    Some(if bits <= QUOTIENT_BITS[method] { Attempt::Wrote(bits) } else { Attempt::Needs(bits) })
}

/// The dividend, the factor and the divisor of the bundle at a row.
pub(crate) trait Operands<S: Simd>: FnMut(usize) -> [Ints<S>; 3] {}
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

/// Divides into `i128` lanes by one estimate, before the operands' bounds are known. Gives the
/// quotients' bound if that is enough. They are right only if the operands are within [`max_bits`].
pub(crate) fn divide_unbounded<S: Simd>(
    simd: S,
    (len, rows): (usize, &RowMask),
    operands: impl Operands<S>,
    rounding: Rounding,
    out: &mut Output,
) -> Option<u32> {
    let job = Job { simd, len, rule: Rule::of(rounding) };
    let bits = match job.rule.shape {
        super::rule::TRUNCATES => job.run::<i128, 0, true>(operands, rows, out),
        _ => job.run::<i128, 0, false>(operands, rows, out),
    };
    (bits <= QUOTIENT_BITS[0]).then_some(bits)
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
    fn run<O: Word, const METHOD: usize, const TRUNCATES: bool>(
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
                            (Whole::near(simd, estimate, METHOD == 2), estimate.bits());
                        let (left, estimate) = if METHOD > 0 {
                            let left = a * factor - whole.word * divisor;
                            (left, left.to_floats() * inverse)
                        } else {
                            (a * factor, estimate)
                        };
                        let base = if METHOD > 0 { whole.word } else { Ints::splat(simd, 0) };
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
                        if METHOD == 2 { whole.limbs(word) } else { word.extended() }
                    },
                );
                peak.bits()
            },
        )
    }
}
