//! Division in 64-bit lanes, by float estimates and remainders that wrap.
//!
//! An estimate of `n / d` takes under eight roundings, so it is off by less than `n / d * 2^-50`.
//! That finds the boundary of a quotient below 2^49. For a larger one, the first estimate's
//! remainder is below `n * 2^-50 + d`, so wrapping arithmetic gives it exactly although `n` does
//! not fit, and its own quotient is small. Only AVX-512 converts and multiplies such lanes quickly.

use fearless_simd::prelude::*;

use super::float::{PIVOT, Peak, bits_of, inverse, unpivot};
use super::rule::Rule;
use super::{Attempt, Fraction, small};
use crate::lane::{Lane, Word};
use crate::vector::{Rows, Splat, extended, has_avx512, lanes};
use crate::{LaneVec, Output, RowMask};

/// The most significant bits of an operand or a quotient. Twice a remainder must fit a lane.
pub(super) const MAX_BITS: u32 = 61;
const MAX_PRODUCT_BITS: u32 = 111;
const ONE_ESTIMATE_BITS: u32 = 49;

/// Up to these, the first remainder is one that [`small`] can divide.
const SHORT_PRODUCT_BITS: u32 = 99;
const SHORT_DIVISOR_BITS: u32 = 49;

/// Rows per round of passes. In one loop, a row's chain of dependent steps is so long that the
/// processor cannot overlap it with the next, and runs at under half the speed.
const TILE: usize = 128;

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
    let widest = a.bits().max(factor.bits()).max(divisor.bits());
    let is_short = divisor.as_constant().is_some()
        && divisor.bits() <= SHORT_DIVISOR_BITS
        && fraction.product_bits() <= SHORT_PRODUCT_BITS
        && fraction.quotient_bits() <= 62;
    let twice = expected > ONE_ESTIMATE_BITS;
    let is_too_wide =
        expected > MAX_BITS + 1 || twice && fraction.product_bits() > MAX_PRODUCT_BITS;
    if const { !has_avx512::<S>() } || widest > MAX_BITS || is_too_wide && !is_short {
        return None;
    }
    let (len, a) = (a.len(), a.to_vectors::<i64>(a_scratch));
    let job = Job { simd, len, a, rule };
    macro_rules! run {
        ($method:ident::<$flag:ident>($($argument:expr),+)) => {
            match ($flag, out.is_column_of(i128::TYPE)) {
                (false, false) => job.$method::<i64, false>($($argument),+, out),
                (false, true) => job.$method::<i128, false>($($argument),+, out),
                (true, false) => job.$method::<i64, true>($($argument),+, out),
                (true, true) => job.$method::<i128, true>($($argument),+, out),
            }
        };
    }
    let (to_even, constant_divisor) = (rule.to_even, Splat::<i64>::of(divisor));
    if let Some(divisor) = constant_divisor.filter(|_| is_short) {
        match Splat::<i64>::of(factor) {
            Some(Splat(1)) => run!(short::<to_even>(One, divisor)),
            Some(factor) => run!(short::<to_even>(factor, divisor)),
            None => run!(short::<to_even>(factor.to_vectors::<i64>(scratch), divisor)),
        }
        return Some(Attempt::Wrote(fraction.quotient_bits() + 1));
    }
    let bits = match constant_divisor {
        Some(divisor) => run!(estimated::<twice>(factor.to_vectors::<i64>(scratch), divisor, rows)),
        None => {
            let factor = Splat::<i64>::of(factor).expect("a constant");
            run!(estimated::<twice>(factor, divisor.to_vectors::<i64>(scratch), rows))
        }
    };
    let room = if twice { MAX_BITS + 1 } else { ONE_ESTIMATE_BITS };
    Some(if bits <= room { Attempt::Wrote(bits) } else { Attempt::Needs(bits) })
}

/// A factor that the compiler can see through.
#[derive(Clone, Copy)]
struct One;

impl Rows for One {
    #[inline(always)]
    fn load<S: Simd>(self, simd: S, row: usize) -> crate::vector::Limbs<S> {
        Splat(1i64).load(simd, row)
    }

    #[inline(always)]
    fn window(self, _start: usize, _len: usize) -> Self {
        self
    }

    #[inline(always)]
    fn get(self, _row: usize) -> decilane_dtype::i256 {
        1.into()
    }
}

#[derive(Clone, Copy)]
struct Job<'a, S> {
    simd: S,
    len: usize,
    a: &'a [i64],
    rule: Rule,
}

impl<S: Simd> Job<'_, S> {
    fn short<O: Word, const TO_EVEN: bool>(
        self,
        factor: impl Rows,
        Splat(divisor): Splat<i64>,
        out: &mut Output,
    ) {
        let (Self { simd, len, a, rule }, float_divisor) = (self, divisor as f64);
        let target = out.appender::<O>(len);
        simd.vectorize(
            #[inline(always)]
            move || {
                let factor = factor.window(0, a.len());
                target.vectors(
                    simd,
                    #[inline(always)]
                    |row| {
                        let (a, factor) = (a.load(simd, row)[0], factor.load(simd, row)[0]);
                        let ratio = factor.to_float::<S::f64s>() * (1.0 / float_divisor);
                        let whole = (a.to_float::<S::f64s>() * ratio).to_int::<S::i64s>();
                        let rest = (a * factor - whole * divisor).to_float();
                        let (parts, divisor) =
                            ((whole, rest, a ^ factor), S::f64s::splat(simd, float_divisor));
                        extended::<S>(small::rounded::<S, TO_EVEN>(simd, rule, parts, divisor))
                    },
                );
            },
        );
    }

    /// Returns the bound of the quotients in `rows`, which are right only if that is low enough.
    fn estimated<O: Word, const TWICE: bool>(
        self,
        factor: impl Rows,
        divisor: impl Rows,
        rows: &RowMask,
        out: &mut Output,
    ) -> u32 {
        const VECTORS: usize = TILE / 8;
        let Self { simd, len, a, rule } = self;
        let mut target = out.appender::<O>(len);
        simd.vectorize(
            #[inline(always)]
            move || {
                let mut peak = Peak::new(simd);
                let [mut estimates, mut inverses] = [[S::f64s::splat(simd, 0.0); VECTORS]; 2];
                let [mut products, mut wholes] = [[S::i64s::splat(simd, 0); VECTORS]; 2];
                for start in (0..len).step_by(TILE) {
                    let count = (a.len() - start).min(TILE);
                    let (a, factor, divisor) = (
                        a.window(start, count),
                        factor.window(start, count),
                        divisor.window(start, count),
                    );
                    for (at, row) in (0..count / lanes::<S>()).map(|at| (at, at * lanes::<S>())) {
                        let (a, factor) = (a.load(simd, row)[0], factor.load(simd, row)[0]);
                        let inverse = inverse::<S>(divisor.load(simd, row)[0].to_float());
                        estimates[at] =
                            a.to_float::<S::f64s>() * factor.to_float::<S::f64s>() * inverse;
                        peak.see(simd, estimates[at], rows, start + row);
                        products[at] = a * factor;
                        if TWICE {
                            inverses[at] = inverse;
                        }
                    }
                    for at in 0..if TWICE { count / lanes::<S>() } else { 0 } {
                        wholes[at] = estimates[at].to_int();
                        products[at] -= wholes[at] * divisor.load(simd, at * lanes::<S>())[0];
                        inverses[at] *= products[at].to_float::<S::f64s>();
                    }
                    target.next((len - start).min(TILE)).vectors(
                        simd,
                        #[inline(always)]
                        |row| {
                            let (at, divisor) =
                                (row / lanes::<S>() % VECTORS, divisor.load(simd, row)[0]);
                            let mirrored = rule.mirrored::<S>(bits_of::<S>(estimates[at]));
                            let estimate = if TWICE { inverses[at] } else { estimates[at] };
                            let below =
                                unpivot::<S>(estimate - rule.offset(simd, mirrored) + PIVOT);
                            let boundary = below + below + rule.halves(simd, mirrored);
                            let signs = [products[at] + products[at] - boundary * divisor, divisor];
                            let below = if TWICE { below + wholes[at] } else { below };
                            extended::<S>(rule.settle(simd, mirrored, below, signs))
                        },
                    );
                }
                peak.bits()
            },
        )
    }
}
