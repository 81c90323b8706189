//! Exact division of small integers on the vector float unit.
//!
//! Let `n` and `d` be integers of magnitude at most 2^50. Unless `n / d` is a multiple of one half,
//! it is at least `1 / 2d` away from every such multiple. The float division errs by at most
//! `n / d * 2^-53`, and adding one half by about as much again, which together is less. So the float
//! lies on the same side of every integer and every tie as the true quotient, and rounding it is exact.

use decilane_dtype::Rounding;

use crate::add::Conversions;
use crate::block::Operand;
use crate::simd::vectorized;
use crate::{Block, Output};

/// The most significant bits of a dividend, once it is scaled, and of a divisor.
pub(crate) const MAX_BITS: u32 = 50;

/// Floats from 2^52 to 2^53 are consecutive integers with consecutive bit patterns. Adding this
/// moves a small value there, which converts and rounds without the instructions that AVX2 lacks.
pub(crate) const PIVOT: f64 = (3u64 << 51) as f64;

#[inline(always)]
fn to_float(value: i64) -> f64 {
    f64::from_bits(PIVOT.to_bits().wrapping_add_signed(value)) - PIVOT
}

/// Rounds to the nearest integer, ties to even.
#[inline(always)]
fn to_integer(value: f64) -> i64 {
    (value + PIVOT).to_bits().wrapping_sub(PIVOT.to_bits()) as i64
}

/// Writes `a * factor / b`, rounded. Returns whether any divisor, valid or not, is zero.
pub(crate) fn divide(
    operands: [Block<'_>; 2],
    factor: i64,
    rounding: Rounding,
    scratch: &mut Conversions,
    out: &mut Output,
) -> bool {
    let factor = factor as f64;
    match rounding {
        Rounding::HalfEven => divide_with(operands, factor, scratch, out, |quotient| quotient),
        Rounding::Down => divide_with(operands, factor, scratch, out, f64::trunc),
        Rounding::HalfUp => divide_with(operands, factor, scratch, out, |quotient| {
            (quotient + 0.5f64.copysign(quotient)).trunc()
        }),
        // Each of the rest is a ceiling, once the quotient is shifted and perhaps mirrored.
        _ => {
            let shift = if rounding == Rounding::HalfDown { 0.5 } else { 0.0 };
            let by_sign = u64::from(matches!(rounding, Rounding::Up | Rounding::HalfDown)) << 63;
            let always = u64::from(rounding == Rounding::Floor) << 63;
            divide_with(operands, factor, scratch, out, move |quotient| {
                let mirror = |value: f64| {
                    f64::from_bits(value.to_bits() ^ (quotient.to_bits() & by_sign | always))
                };
                mirror((mirror(quotient) - shift).ceil())
            })
        }
    }
}

fn divide_with(
    [a, b]: [Block<'_>; 2],
    factor: f64,
    [a_scratch, b_scratch]: &mut Conversions,
    out: &mut Output,
    round: impl Fn(f64) -> f64,
) -> bool {
    let (dividends, target) = (a.to_slice::<i64>(a_scratch), out.appender(a.len()));
    match b.to_operand::<i64>(b_scratch) {
        Operand::Splat(divisor) => {
            let float = divisor as f64;
            vectorized(
                #[inline(always)]
                move || target.map(dividends, |a| to_integer(round(to_float(a) * factor / float))),
            );
            divisor == 0
        }
        Operand::Slice(divisors) => vectorized(
            #[inline(always)]
            move || {
                let mut zeros = 0i64;
                target.zip(dividends, divisors, |a, b| {
                    // Only zero turns negative when one is taken off.
                    zeros |= b.wrapping_sub(1) & !b;
                    to_integer(round(to_float(a) * factor / to_float(b)))
                });
                zeros < 0
            },
        ),
    }
}
