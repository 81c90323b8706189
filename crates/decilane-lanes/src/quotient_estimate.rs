//! Exact division on vectors, for dividends of up to 99 bits: two float estimates and a correction.
//!
//! The first estimate of `n / d` takes six roundings, so it is off by less than `n / d * 2^-50`.
//! Its remainder is therefore below `2^49 + d / 2`, and wrapping 64-bit arithmetic gives it exactly,
//! although `n` itself does not fit. The estimate of that remainder's quotient is off by under one,
//! and the sign of the last remainder says whether it is one too large. No row needs another path,
//! so the speed does not depend on the values.

use decilane_dtype::{Rounding, i256};
use fearless_simd::prelude::*;

use crate::add::Conversions;
use crate::lane::Word;
use crate::lane_vec::Appender;
use crate::quotient_f64::PIVOT;
use crate::simd::with_simd;
use crate::vector::{lanes, sign_of};
use crate::{Block, Output};

/// The most significant bits of either operand.
pub(crate) const MAX_OPERAND_BITS: u32 = 62;

/// The most significant bits of the dividend once it is scaled.
pub(crate) const MAX_DIVIDEND_BITS: u32 = 99;

/// Rows per round of passes.
const TILE: usize = 128;

/// A quotient is held as two halves of this many bits, which floats convert exactly.
const HALF_BITS: u32 = 50;

/// Rounding is the addition of `(d - less) >> halved` to the dividend's magnitude, in the rows
/// where `(sign & by_sign) ^ always` is set.
#[derive(Clone, Copy)]
struct Bias {
    less: i64,
    halved: u32,
    by_sign: i64,
    always: i64,
    /// 1 if a tie that has gone up to an odd quotient is taken back.
    to_even: i64,
}

impl Bias {
    fn new(rounding: Rounding) -> Self {
        use Rounding::{Ceiling, Down, Floor, HalfDown, HalfEven, HalfUp};
        Self {
            less: (!matches!(rounding, HalfUp | HalfEven)).into(),
            halved: matches!(rounding, HalfUp | HalfDown | HalfEven).into(),
            by_sign: -i64::from(matches!(rounding, Ceiling | Floor)),
            always: -i64::from(!matches!(rounding, Down | Floor)),
            to_even: (rounding == HalfEven).into(),
        }
    }
}

/// Writes `a * factor / b`, rounded. Returns its bound, and whether any divisor is zero.
pub(crate) fn divide(
    [a, b]: [Block<'_>; 2],
    factor: i128,
    rounding: Rounding,
    [a_scratch, b_scratch]: &mut Conversions,
    out: &mut Output,
) -> (u32, bool) {
    let (dividends, divisors, target) =
        (a.to_slice(a_scratch), b.to_slice(b_scratch), out.appender(a.len()));
    let bias = Bias::new(rounding);
    match rounding {
        Rounding::Down => with_simd!(|simd| each_vector::<_, false>(
            simd,
            [dividends, divisors],
            factor,
            bias,
            target
        )),
        _ => with_simd!(|simd| each_vector::<_, true>(
            simd,
            [dividends, divisors],
            factor,
            bias,
            target
        )),
    }
}

/// The integer nearest to a float below 2^51.
#[inline(always)]
fn nearest<S: Simd>(value: S::f64s) -> S::i64s {
    (value + PIVOT).bitcast::<S::i64s>() - PIVOT.to_bits() as i64
}

/// What the passes hand on, for a few rows. In one loop, a row's chain of dependent steps is so long
/// that the processor cannot overlap it with the next, and runs at under half the speed.
#[repr(align(64))]
struct Tile {
    dividend: [i64; TILE],
    divisor: [i64; TILE],
    sign: [i64; TILE],
    /// The bits of a float.
    inverse: [i64; TILE],
    correction: [i64; TILE],
    high: [i64; TILE],
    low: [i64; TILE],
}

#[inline(always)]
fn each_vector<S: Simd, const ROUNDS: bool>(
    simd: S,
    [a, b]: [&[i64]; 2],
    factor: i128,
    bias: Bias,
    mut target: Appender<'_, i128>,
) -> (u32, bool) {
    const HALF: f64 = (1u64 << HALF_BITS) as f64;
    let (zero, one) = (S::i64s::splat(simd, 0), S::f64s::splat(simd, 1.0));
    let (float_factor, low_factor) = (factor as f64, factor as i64);
    let (mut any_low, mut any_high, mut any_zero) = (zero, zero, zero);
    let blank = [0; TILE];
    let mut tile = Tile {
        dividend: blank,
        divisor: blank,
        sign: blank,
        inverse: blank,
        correction: blank,
        high: blank,
        low: blank,
    };

    /// One pass: loads the fields named first, and stores the values of the body in the others.
    macro_rules! pass {
        (|$($input:ident),*| -> ($($output:ident),+) $body:block) => {
            for row in (0..TILE / lanes::<S>()).map(|vector| vector * lanes::<S>()) {
                $(let $input = S::i64s::from_slice(simd, &tile.$input[row..][..lanes::<S>()]);)*
                let ($($output),+,): ($(pass!(@vector $output)),+,) = $body;
                $($output.store_slice(&mut tile.$output[row..][..lanes::<S>()]);)+
            }
        };
        (@vector $output:ident) => { S::i64s };
    }

    for (a, b) in a.chunks(TILE).zip(b.chunks(TILE)) {
        (tile.dividend, tile.divisor) = match (a.try_into(), b.try_into()) {
            (Ok(a), Ok(b)) => (a, b),
            _ => [a, b]
                .map(|short| std::array::from_fn(|row| short[row.min(short.len() - 1)]))
                .into(),
        };
        pass!(|dividend, divisor| -> (dividend, divisor, sign, inverse) {
            any_zero |= divisor.simd_eq(0).to_vector();
            // A zero divisor becomes one, so that null rows do not spoil the bound.
            let magnitude = divisor.abs() - divisor.simd_eq(0).to_vector();
            (
                dividend.abs(),
                magnitude,
                sign_of::<S>(dividend ^ divisor),
                (one / magnitude.to_float::<S::f64s>()).bitcast(),
            )
        });
        pass!(|dividend, inverse| -> (high, low) {
            let estimate =
                dividend.to_float::<S::f64s>() * float_factor * inverse.bitcast::<S::f64s>();
            let upper = (estimate * (1.0 / HALF)).floor();
            (nearest::<S>(upper), nearest::<S>(estimate - upper * HALF))
        });
        // From here on the dividend is what remains of it.
        pass!(|dividend, divisor, sign, high, low| -> (dividend) {
            let addend = ((divisor - bias.less).cast_unsigned() >> bias.halved).cast_signed()
                & (sign & bias.by_sign ^ bias.always);
            (dividend * low_factor - ((high << HALF_BITS) + low) * divisor
                + if ROUNDS { addend } else { zero },)
        });
        pass!(|dividend, inverse| -> (correction) {
            (nearest::<S>(dividend.to_float::<S::f64s>() * inverse.bitcast::<S::f64s>()),)
        });
        pass!(|dividend, divisor, correction, low| -> (low) {
            let remainder = dividend - correction * divisor;
            // With half of an even divisor added, a tie divides exactly.
            let odd_tie = if ROUNDS {
                remainder.simd_eq(0).to_vector() & !divisor & bias.to_even
            } else {
                zero
            };
            ((low + correction + sign_of::<S>(remainder)) & !odd_tie,)
        });
        pass!(|sign, high, low| -> (high, low) {
            let bottom = (high << HALF_BITS) + low;
            let top =
                ((high + (low >> HALF_BITS)).cast_unsigned() >> (64 - HALF_BITS)).cast_signed();
            (any_low, any_high) = (any_low | bottom, any_high | top);
            ((top ^ sign) - (sign & bottom.simd_eq(0).to_vector()), (bottom ^ sign) - sign)
        });
        target.next(a.len()).zip_vectors(
            simd,
            &tile.low,
            &tile.high,
            #[inline(always)]
            |low, high| [low[0], high[0], zero, zero],
        );
    }
    let any = |lanes: S::i64s| lanes.as_slice().iter().fold(0, |any, &lane| any | lane as u64);
    (i256::from_limbs([any(any_low), any(any_high), 0, 0]).significant_bits(), any(any_zero) != 0)
}
