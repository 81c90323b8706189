//! Exact division of small integers on the vector float unit.
//!
//! Let `n` and `d` be integers of magnitude at most 2^51. Unless `n / d` is a multiple of one half,
//! it is at least `1 / 2d` away from every such multiple, while the float division errs by at most
//! `n / d * 2^-53`, which is less. So the float lies on the same side of every integer and every
//! tie as the true quotient, and rounding it is exact.

use decilane_dtype::Rounding;

use crate::add::Conversions;
use crate::block::Operand;
use crate::simd::vectorized;
use crate::{Block, Output};

/// The most significant bits of a dividend, once it is scaled, and of a divisor.
pub(crate) const MAX_BITS: u32 = 50;

/// Floats from 2^52 to 2^53 are consecutive integers with consecutive bit patterns. Adding this
/// moves a small value there, which converts and rounds without the instructions that AVX2 lacks.
const PIVOT: f64 = (3u64 << 51) as f64;

#[inline(always)]
fn to_float(value: i64) -> f64 {
    f64::from_bits(PIVOT.to_bits().wrapping_add_signed(value)) - PIVOT
}

/// A rounding mode as a correction to the nearest even integer.
#[derive(Clone, Copy)]
struct Correction {
    /// Step up if the quotient exceeds that integer by more than this.
    above: f64,
    /// Step down if it falls short by more than this.
    below: f64,
    /// All ones if "up" means away from zero.
    mirror: i64,
}

impl Correction {
    fn new(rounding: Rounding) -> Self {
        const NEVER: f64 = 1.0;
        const AT_TIE: f64 = 0.5f64.next_down();
        let (above, below, mirror) = match rounding {
            Rounding::HalfUp => (AT_TIE, NEVER, -1),
            Rounding::HalfDown => (NEVER, AT_TIE, -1),
            Rounding::Up => (0.0, NEVER, -1),
            Rounding::Down => (NEVER, 0.0, -1),
            Rounding::Ceiling => (0.0, NEVER, 0),
            Rounding::Floor => (NEVER, 0.0, 0),
            _ => (NEVER, NEVER, 0),
        };
        Self { above, below: -below, mirror }
    }

    #[inline(always)]
    fn round(self, quotient: f64) -> i64 {
        let flip = quotient.to_bits() as i64 & self.mirror & i64::MIN;
        let mirrored = f64::from_bits(quotient.to_bits() ^ flip as u64);
        let moved = mirrored + PIVOT;
        let excess = mirrored - (moved - PIVOT);
        let nearest = moved.to_bits().wrapping_sub(PIVOT.to_bits()) as i64;
        let rounded = nearest
            .wrapping_add((excess > self.above).into())
            .wrapping_sub((excess < self.below).into());
        (rounded ^ flip >> 63).wrapping_sub(flip >> 63)
    }
}

/// Writes `a * factor / b`, rounded. Returns whether any divisor, valid or not, is zero.
pub(crate) fn divide(
    [a, b]: [Block<'_>; 2],
    factor: i64,
    rounding: Rounding,
    [a_scratch, b_scratch]: &mut Conversions,
    out: &mut Output,
) -> bool {
    let (correction, factor) = (Correction::new(rounding), factor as f64);
    let (dividends, target) = (a.to_slice::<i64>(a_scratch), out.appender(a.len()));
    match b.to_operand::<i64>(b_scratch) {
        Operand::Splat(divisor) => {
            let float = divisor as f64;
            vectorized(
                #[inline(always)]
                move || target.map(dividends, |a| correction.round(to_float(a) * factor / float)),
            );
            divisor == 0
        }
        Operand::Slice(divisors) => vectorized(
            #[inline(always)]
            move || {
                let mut zeros = 0i64;
                target.zip(dividends, divisors, |a, b| {
                    zeros |= -i64::from(b == 0);
                    correction.round(to_float(a) * factor / to_float(b))
                });
                zeros != 0
            },
        ),
    }
}
