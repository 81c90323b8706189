//! `a * factor / divisor`, rounded once. That is division, rescaling, and multiplication to a scale.
//!
//! The first method that can take a block does:
//!
//! | Method | Takes |
//! |---|---|
//! | [`small`] | A product and a divisor of up to 50 bits |
//! | [`short`] | Factors of up to 63 bits, a product of up to 100, and a constant divisor of up to 48 |
//! | [`word`] | Operands of up to 61 bits and quotients of up to 98; without AVX-512, 50 and 49 |
//! | [`long`] | Anything but two factors beyond 192 bits |
//! | [`by_row`] | A product of up to 254 bits and a divisor of up to 127, on a CPU without FMA |

mod by_row;
mod digits;
mod float;
mod long;
mod rule;
mod short;
mod small;
pub(crate) mod word;

use decilane_dtype::{CompareOp, Rounding, i256};

use self::by_row::{Keep, MAX_DIVISOR_BITS};
use self::rule::Rule;
use crate::add::Conversions;
use crate::arithmetic::{MAX_BITS, Step};
use crate::compare::compare_aligned;
use crate::multiply::multiply;
use crate::row_mask::valid_rows;
use crate::simd::with_fma;
use crate::{Block, LaneVec, Output, RowMask, with_default_floats};

/// The operands. Of the factor and the divisor, at least one is a constant.
#[derive(Clone, Copy)]
pub(crate) struct Fraction<'a> {
    pub(crate) a: Block<'a>,
    pub(crate) factor: Block<'a>,
    pub(crate) divisor: Block<'a>,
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
}

/// Ranks the cost of dividing a product of `bits` bits.
pub(crate) fn rank(bits: u32) -> u32 {
    if bits <= small::MAX_BITS { 0 } else { digits::count(bits) + u32::from(bits > word::MAX_BITS) }
}

/// Scratch space for division.
#[derive(Debug, Default)]
pub(crate) struct Divider {
    operands: [LaneVec; 3],
    conversions: Conversions,
    planes: long::Planes,
    product: Output,
    /// The bound of the last block's quotients. Operands' bounds allow far larger quotients than
    /// most data has, so a block is first tried in the lanes that the last one needed.
    last_bits: u32,
}

impl Divider {
    pub(crate) fn quotient(
        &mut self,
        fraction: Fraction<'_>,
        rounding: Rounding,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        let step = match fraction.divisor.as_constant() {
            Some(i256::ZERO) => None,
            _ => with_default_floats(|| {
                with_fma!(|simd| self.on_vectors(simd, fraction, Rule::of(rounding), valid, out))
            }),
        };
        step.unwrap_or_else(|| self.by_row(fraction, rounding, valid, out))
    }

    fn on_vectors<S: fearless_simd::Simd>(
        &mut self,
        simd: S,
        fraction: Fraction<'_>,
        rule: Rule,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        let bound = fraction.quotient_bits() + 1;
        if fraction.product_bits().max(fraction.divisor.bits()) <= small::MAX_BITS {
            let saw_zero = small::divide(simd, fraction, rule, &mut self.operands, out);
            return self.unless_zero(saw_zero, fraction.divisor, valid, bound);
        }
        if let Some(bits) = short::divide(simd, fraction, rule, &mut self.operands, out) {
            return Step::Wrote(bits);
        }
        let rows = valid_rows(valid, fraction.a.len());
        let is_bound_tight = fraction.divisor.as_constant().is_some() && bound <= MAX_BITS;
        let mut expected = if is_bound_tight { bound } else { self.last_bits.min(bound) };
        loop {
            let operands = &mut self.operands;
            let attempt = match word::divide(simd, fraction, expected, rule, &rows, operands, out) {
                Some(attempt) => attempt,
                None if fraction.a.bits().min(fraction.factor.bits()) > long::MAX_FACTOR_BITS => {
                    return Step::TooWide;
                }
                None => {
                    let space = (operands, &mut self.planes);
                    long::divide(simd, fraction, expected, rule, &rows, space, out)
                }
            };
            match attempt {
                Attempt::Wrote(bits) => {
                    self.last_bits = bits.max(self.last_bits.saturating_sub(1));
                    return Step::Wrote(bits.min(bound));
                }
                // A zero divisor, or a quotient beyond 76 digits.
                Attempt::Needs(256..) => return Step::Failed,
                Attempt::Needs(bits) => expected = bits,
            }
            out.discard();
        }
    }

    fn by_row(
        &mut self,
        fraction: Fraction<'_>,
        rounding: Rounding,
        valid: Option<&RowMask>,
        out: &mut Output,
    ) -> Step {
        let Fraction { mut a, factor, divisor } = fraction;
        let bits = fraction.product_bits() + 1;
        if bits > MAX_BITS || divisor.bits() > MAX_DIVISOR_BITS {
            return Step::TooWide;
        }
        if fraction.has_factor() {
            multiply([a, factor], bits, &mut self.conversions, &mut self.product);
            a = self.product.written(bits);
        }
        let keep = Keep::Quotient(rounding);
        let saw_zero = by_row::divide([a, divisor], keep, &mut self.conversions, out);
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
        let saw_zero = by_row::divide([a, b], Keep::Remainder, &mut self.conversions, out);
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
