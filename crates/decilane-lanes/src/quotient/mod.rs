//! `a * factor / divisor`, rounded once. That is division, rescaling, and multiplication to a scale.
//!
//! [`choice`] picks a method from the sizes of a block's operands. Each method's module has its
//! proof, and all those on vectors rest on [`rule`], which is the place to start.
//!
//! | Method | Takes |
//! |---|---|
//! | [`by_inverse`] | A product and a divisor of up to 50 bits |
//! | [`estimate_then_inverse`] | Factors of up to 63 bits, a product of up to 100, and a constant divisor of up to 48 |
//! | [`by_estimates`] | Operands of up to 61 bits and quotients of up to 98; without AVX-512, 50 and 49 |
//! | [`long_division`] | Anything but two factors beyond 192 bits |
//! | [`hardware`] | A product of up to 253 bits and a divisor of up to 127, on a CPU without FMA |

mod by_estimates;
mod by_inverse;
mod choice;
mod digits;
mod estimate_then_inverse;
mod float;
mod hardware;
mod long_division;
mod rule;
#[cfg(test)]
mod tests;

use decilane_dtype::{CompareOp, Rounding, i256};

use self::choice::{Divisor, Method, Sizes, Vectors, choose};
use self::hardware::{Keep, MAX_DIVISOR_BITS};
use self::rule::Rule;
use crate::add::Conversions;
use crate::arithmetic::{MAX_BITS, Step};
use crate::compare::compare_aligned;
use crate::multiply::multiply;
use crate::row_mask::valid_rows;
use crate::simd::with_fma;
use crate::vector::has_avx512_at;
use crate::{Block, LaneVec, Output, RowMask, with_default_floats};

/// The divisors from which the size of the first quotients is guessed.
const SAMPLE_LEN: usize = 8;

/// The operands. Of the factor and the divisor, at least one is a constant.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Fraction<'a> {
    pub a: Block<'a>,
    pub factor: Block<'a>,
    pub divisor: Block<'a>,
}

impl Fraction<'_> {
    fn has_factor(&self) -> bool {
        self.factor.as_constant() != Some(i256::ONE)
    }

    /// The product's magnitude is at most two to this power.
    fn product_bits(&self) -> u32 {
        self.a.bits() + if self.has_factor() { self.factor.bits() } else { 0 }
    }

    /// As [`product_bits`](Self::product_bits), for the quotient, rounded or not.
    fn quotient_bits(&self) -> u32 {
        let least_divisor = self.divisor.as_constant().map_or(0, |_| self.divisor.bits());
        self.product_bits().saturating_sub(least_divisor.saturating_sub(1))
    }

    /// A guess at the quotients' bound, for the first block: the largest product over a small divisor.
    fn sampled_quotient_bits(&self) -> u32 {
        if self.product_bits() <= by_inverse::MAX_BITS {
            return self.product_bits();
        }
        let sample = (0..self.divisor.len().min(SAMPLE_LEN))
            .map(|row| self.divisor.get(row).significant_bits());
        let least_divisor = sample.filter(|&bits| bits > 0).min().unwrap_or(0);
        self.product_bits().saturating_sub(least_divisor).min(MAX_BITS)
    }

    /// The method for quotients of `expected_bits`, at the current level.
    fn method(&self, expected_bits: u32) -> Method {
        let sizes = Sizes {
            larger_factor: self.a.bits().max(self.factor.bits()),
            smaller_factor: self.a.bits().min(self.factor.bits()),
            product: self.product_bits(),
            divisor: self.divisor.bits(),
            quotient: expected_bits,
        };
        let divisor = match self.divisor.as_constant() {
            None => Divisor::Column,
            Some(i256::ZERO) => Divisor::Zero,
            Some(_) => Divisor::Constant,
        };
        let vectors = match with_fma!(|simd| has_avx512_at(simd)) {
            None => Vectors::WithoutFma,
            Some(false) => Vectors::WithFma,
            Some(true) => Vectors::Avx512,
        };
        choose(sizes, divisor, vectors)
    }
}

/// Ranks the cost of dividing a product of `bits` bits.
pub(crate) fn rank(bits: u32) -> u32 {
    if bits <= by_inverse::MAX_BITS {
        0
    } else {
        digits::count(bits) + u32::from(bits > by_estimates::MAX_BITS)
    }
}

/// Evaluates a method on floats, with `$simd` as the token of a level that has FMA.
macro_rules! on_vectors {
    (|$simd:ident| $body:expr) => {
        with_default_floats(|| with_fma!(|$simd| $body))
            .expect("the method was chosen for this level")
    };
}

/// Scratch space for division.
#[derive(Debug, Default)]
pub(crate) struct Divider {
    operands: [LaneVec; 3],
    conversions: Conversions,
    planes: long_division::Planes,
    product: Output,
    /// The bound of the last block's quotients. Operands' bounds allow far larger quotients than
    /// most data has, so a block is first tried in the lanes that the last one needed.
    last_bits: Option<u32>,
    #[cfg(test)]
    last_method: Option<Method>,
}

impl Divider {
    pub(crate) fn quotient(
        &mut self,
        fraction: Fraction<'_>,
        rounding: Rounding,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        let bound = fraction.quotient_bits() + 1;
        let is_bound_tight = fraction.divisor.as_constant().is_some() && bound <= MAX_BITS;
        let guess = || self.last_bits.unwrap_or_else(|| fraction.sampled_quotient_bits());
        let mut expected = if is_bound_tight { bound } else { guess().min(bound) };
        loop {
            let method = fraction.method(expected);
            #[cfg(test)]
            self.last_method.replace(method);
            let (rule, operands) = (Rule::of(rounding), &mut self.operands);
            let rows = || valid_rows(valid, fraction.a.len());
            let attempt = match method {
                Method::ByInverse => {
                    let saw_zero =
                        on_vectors!(|simd| by_inverse::divide(simd, fraction, rule, operands, out));
                    return self.unless_zero(saw_zero, fraction.divisor, valid, bound);
                }
                Method::EstimateThenInverse => {
                    on_vectors!(|simd| estimate_then_inverse::divide(
                        simd, fraction, rule, operands, out
                    ));
                    return Step::Wrote(bound);
                }
                Method::ByEstimates(count) => on_vectors!(|simd| {
                    by_estimates::divide(simd, fraction, count, rule, &rows(), operands, out)
                }),
                Method::LongDivision => on_vectors!(|simd| {
                    let space = (&mut *operands, &mut self.planes);
                    long_division::divide(simd, fraction, expected, rule, &rows(), space, out)
                }),
                Method::Hardware => return self.on_hardware(fraction, rounding, valid, out),
                Method::ByPlan => return Step::TooWide,
            };
            match attempt {
                Attempt::Wrote(bits) => {
                    self.last_bits = Some(bits.max(self.last_bits.unwrap_or(0).saturating_sub(1)));
                    return Step::Wrote(bits.min(bound));
                }
                // A zero divisor, or a quotient beyond 76 digits.
                Attempt::Needs(256..) => return Step::Failed,
                Attempt::Needs(bits) => expected = bits,
            }
            out.discard();
        }
    }

    fn on_hardware(
        &mut self,
        fraction: Fraction<'_>,
        rounding: Rounding,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        let Fraction { mut a, factor, divisor } = fraction;
        let bits = fraction.product_bits() + 1;
        if fraction.has_factor() {
            multiply([a, factor], bits, &mut self.conversions, &mut self.product);
            a = self.product.written(bits);
        }
        let keep = Keep::Quotient(rounding);
        let saw_zero = hardware::divide([a, divisor], keep, &mut self.conversions, out);
        self.unless_zero(saw_zero, divisor, valid, fraction.quotient_bits() + 1)
    }

    pub(crate) fn remainder(
        &mut self,
        [a, b]: [Block<'_>; 2],
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        if b.bits() > MAX_DIVISOR_BITS {
            return Step::TooWide;
        }
        let saw_zero = hardware::divide([a, b], Keep::Remainder, &mut self.conversions, out);
        self.unless_zero(saw_zero, b, valid, a.bits().min(b.bits()))
    }

    /// Zeros are common under nulls, so having seen one proves nothing yet.
    fn unless_zero(
        &mut self,
        saw_zero: bool,
        divisors: Block<'_>,
        valid: Option<&RowMask>,
        bits: u32,
    ) -> Step {
        if saw_zero {
            let operands = [divisors, Block::constant(i256::ZERO, divisors.len())];
            let zeros = compare_aligned(operands, CompareOp::Eq, &mut self.conversions);
            if !(zeros & valid_rows(valid, divisors.len())).is_empty() {
                return Step::Failed;
            }
        }
        Step::Wrote(bits)
    }
}

/// How a method ended that was prepared for quotients of some size.
enum Attempt {
    /// The quotients are in the output, with this bound.
    Wrote(u32),
    /// A quotient may have this many bits, which is too many. The output is to be discarded.
    Needs(u32),
}
