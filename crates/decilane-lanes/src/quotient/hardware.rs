//! Long division of one row at a time on the processor's divider, for divisors of up to 127 bits.
//!
//! The magnitudes are divided limb by limb, which gives the truncated quotient and the exact
//! remainder. The remainder and what it lacks of the divisor then tell whether the dropped part is
//! zero, or below, at or above one half, and a [`RoundingTable`] says whether the quotient goes up.

use std::cmp::Ordering;

use decilane_dtype::internal::RoundingInternals;
use decilane_dtype::{Rounding, i256};

use crate::add::Conversions;
use crate::lane::{Lane, Word};
use crate::limbs::{div_by_limb, div_by_two_limbs, join};
use crate::simd::limb_by_limb;
use crate::{Block, Output};

/// The most significant bits of a divisor.
pub(super) const MAX_DIVISOR_BITS: u32 = 127;

/// What to keep of a division.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    Quotient(Rounding),
    Remainder,
}

/// One row's division, on magnitudes. A sign is all ones or zero.
struct Division {
    quotient: [u64; 4],
    remainder: u128,
    divisor: u128,
    dividend_sign: u64,
    quotient_sign: u64,
}

/// Divides blocks, where `a` has under 255 bits. The result has at most one bit more than `a`.
/// Returns whether any divisor, valid or not, is zero.
pub(super) fn divide(
    operands: [Block<'_>; 2],
    keep: Keep,
    scratch: &mut Conversions,
    out: &mut Output,
) -> bool {
    match (operands[0].bits() + 1, operands[1].bits()) {
        (..64, ..64) => divide_in::<i64, i64>(operands, keep, scratch, out),
        (..128, ..64) => divide_in::<i128, i64>(operands, keep, scratch, out),
        (..128, _) => divide_in::<i128, i128>(operands, keep, scratch, out),
        (_, ..64) => divide_in::<i256, i64>(operands, keep, scratch, out),
        _ => divide_in::<i256, i128>(operands, keep, scratch, out),
    }
}

fn divide_in<N: Word, D: Word>(
    operands: [Block<'_>; 2],
    keep: Keep,
    scratch: &mut Conversions,
    out: &mut Output,
) -> bool {
    match keep {
        Keep::Quotient(Rounding::Down) => each_row::<N, D>(
            operands,
            scratch,
            out,
            #[inline(always)]
            |row| N::from_limbs(row.quotient).with_sign(row.quotient_sign),
        ),
        Keep::Quotient(rounding) => {
            let table = RoundingTable::new(rounding);
            each_row::<N, D>(
                operands,
                scratch,
                out,
                #[inline(always)]
                move |row| {
                    N::from_limbs(row.quotient)
                        .add(table.step(&row).wrap())
                        .with_sign(row.quotient_sign)
                },
            )
        }
        Keep::Remainder => each_row::<N, D>(
            operands,
            scratch,
            out,
            #[inline(always)]
            |row| N::wrapping_from(row.remainder.into()).with_sign(row.dividend_sign),
        ),
    }
}

#[inline(always)]
fn each_row<N: Word, D: Word>(
    [a, b]: [Block<'_>; 2],
    [a_scratch, b_scratch]: &mut Conversions,
    out: &mut Output,
    finish: impl Fn(Division) -> N,
) -> bool {
    let (dividends, divisors) = (a.to_slice::<N>(a_scratch), b.to_slice::<D>(b_scratch));
    let target = out.appender(a.len());
    limb_by_limb(
        #[inline(always)]
        move || {
            let mut saw_zero = false;
            target.zip(
                dividends,
                divisors,
                #[inline(always)]
                |a, b| {
                    let [low, high, ..] = b.magnitude();
                    let is_zero = low | high == 0;
                    saw_zero |= is_zero;
                    let low = low | u64::from(is_zero);
                    let (mut quotient, divisor) = (a.magnitude(), join(high, low));
                    let remainder = if D::LIMBS == 1 {
                        div_by_limb(&mut quotient[..N::LIMBS], low).into()
                    } else {
                        div_by_two_limbs(&mut quotient[..N::LIMBS], divisor)
                    };
                    let (dividend_sign, quotient_sign) = (a.sign(), a.sign() ^ b.sign());
                    finish(Division { quotient, remainder, divisor, dividend_sign, quotient_sign })
                },
            );
            saw_zero
        },
    )
}

/// A rounding mode as one bit for each combination of sign, parity and remainder, so that the
/// loop has no branch to mispredict.
#[derive(Clone, Copy)]
struct RoundingTable(u32);

impl RoundingTable {
    fn new(rounding: Rounding) -> Self {
        let inexact = (4..16).filter(|index| {
            let dropped = [Ordering::Less, Ordering::Equal, Ordering::Greater][index / 4 - 1];
            rounding.rounds_away(index & 1 != 0, index & 2 != 0, dropped)
        });
        Self(inexact.map(|index| 1 << index).sum())
    }

    /// 1 if the quotient's magnitude goes up.
    #[inline(always)]
    fn step(self, row: &Division) -> u64 {
        let rest = row.divisor.wrapping_sub(row.remainder);
        let class = u64::from(row.remainder != 0)
            + u64::from(row.remainder >= rest)
            + u64::from(row.remainder > rest);
        u64::from(self.0) >> (class << 2 | (row.quotient[0] & 1) << 1 | row.quotient_sign & 1) & 1
    }
}
