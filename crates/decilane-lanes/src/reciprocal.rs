//! Multiplication by a constant fraction `n / d`, which rescales and divides by a constant.
//!
//! The fraction becomes a fixed-point multiplier, rounded up to `K` bits after the point. For
//! `|a| <= 2^A`, `d < 2^D` and `K >= A + D + 1`, the product `|a| * multiplier` exceeds the true
//! value by less than `u = 2^-(D+1)`, which is less than `1 / 2d`. The true value is a multiple of
//! `1 / d`, so the excess never carries it across an integer or a tie. Rounding is then the
//! addition of a bias before the fraction is dropped.

use std::cmp::Ordering;

use decilane_dtype::{Rounding, i256};

use crate::lane::Word;
use crate::limbs::{div_by_two_limbs, join, mul_add};
use crate::simd::{limb_by_limb, stay_scalar};
use crate::{Block, LaneVec, Output};

/// Six limbs after the point, for a 256-bit value and a 128-bit divisor, and two before it.
const MAX_LIMBS: usize = 8;

/// A fraction prepared for blocks of one size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reciprocal {
    key: Key,
    multiplier: [u64; MAX_LIMBS],
    /// The top 128 bits of the bias, for a positive and for a negative result.
    bias: [u128; 2],
    /// In half-even rounding, a biased fraction below this was a tie. Otherwise zero.
    tie_below: u128,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Key {
    numerator: u128,
    denominator: i128,
    rounding: Rounding,
    fraction_limbs: usize,
}

/// The limbs of the lanes that hold `bits` significant bits.
fn limbs_for(bits: u32) -> usize {
    (bits as usize / 64 + 1).next_power_of_two()
}

impl Reciprocal {
    /// Writes `block * numerator / denominator`, rounded, and returns its bound. Returns `None`,
    /// having written nothing, if the fraction or the result is too large for this method.
    pub(crate) fn apply(
        cache: &mut Option<Self>,
        block: Block<'_>,
        (numerator, denominator): (i256, i256),
        rounding: Rounding,
        scratch: &mut LaneVec,
        out: &mut Output,
    ) -> Option<u32> {
        let (numerator, denominator) =
            (u128::try_from(numerator.to_i128()?).ok()?, denominator.to_i128()?);
        let divisor_bits = denominator.checked_abs()?.checked_ilog2()? + 1;
        let value_limbs = limbs_for(block.bits());
        let fraction_limbs =
            ((block.bits() + divisor_bits + 1).div_ceil(64) as usize).max(value_limbs);

        let key = Key { numerator, denominator, rounding, fraction_limbs };
        let reciprocal = cache
            .take()
            .filter(|cached| cached.key == key)
            .unwrap_or_else(|| Self::new(key, divisor_bits));
        let reciprocal = cache.insert(reciprocal);
        let (whole, 0) =
            (reciprocal.multiplier[fraction_limbs], reciprocal.multiplier[fraction_limbs + 1])
        else {
            return None;
        };
        // The fraction is below 2^growth, and rounding may reach the next power of two.
        let growth = (128 - numerator.leading_zeros()) as i32 - divisor_bits as i32 + 1;
        let bits = block.bits().saturating_add_signed(growth) + 1;
        if bits > 255 || limbs_for(bits) > 2 * value_limbs {
            return None;
        }

        macro_rules! run {
            ($W:ty, $Wider:ty, $($limbs:literal),+) => {
                match (fraction_limbs, limbs_for(bits) > value_limbs, whole) {$(
                    ($limbs, true, _) => reciprocal.run::<$W, $Wider, $limbs, 1>(block, scratch, out),
                    ($limbs, false, 0) => reciprocal.run::<$W, $W, $limbs, 0>(block, scratch, out),
                    ($limbs, false, _) => reciprocal.run::<$W, $W, $limbs, 1>(block, scratch, out),)+
                    _ => return None,
                }
            };
        }
        match value_limbs {
            1 => run!(i64, i128, 1, 2, 3),
            2 => run!(i128, i256, 2, 3, 4),
            _ => run!(i256, i256, 4, 5, 6),
        }
        Some(bits)
    }

    fn new(key: Key, divisor_bits: u32) -> Self {
        let mut multiplier = [0; MAX_LIMBS];
        multiplier[key.fraction_limbs] = key.numerator as u64;
        multiplier[key.fraction_limbs + 1] = (key.numerator >> 64) as u64;
        if div_by_two_limbs(
            &mut multiplier[..key.fraction_limbs + 2],
            key.denominator.unsigned_abs(),
        ) != 0
        {
            multiplier =
                crate::limbs::add(multiplier, std::array::from_fn(|limb| u64::from(limb == 0)));
        }

        const HALF: u128 = 1 << 127;
        let unit = HALF >> divisor_bits;
        // An odd tie is the one that half-even rounding moves; `run` takes back the even ones.
        let bias = [false, true].map(|is_negative| {
            let moves = |dropped| key.rounding.rounds_away(is_negative, true, dropped);
            match [Ordering::Less, Ordering::Equal, Ordering::Greater].map(moves) {
                [true, ..] => unit.wrapping_neg(),
                [_, true, _] => HALF,
                [.., true] => HALF - unit,
                _ => 0,
            }
        });
        Self {
            key,
            multiplier,
            bias,
            tie_below: if key.rounding == Rounding::HalfEven { unit } else { 0 },
        }
    }

    /// `FRACTION` and `WHOLE` count the multiplier's limbs after and before the point.
    fn run<W: Word, O: Word, const FRACTION: usize, const WHOLE: usize>(
        &self,
        block: Block<'_>,
        scratch: &mut LaneVec,
        out: &mut Output,
    ) {
        let (values, target) = (block.to_slice::<W>(scratch), out.appender(block.len()));
        let Self { multiplier, bias, tie_below, key } = *self;
        let divisor_sign = key.denominator.sign();
        limb_by_limb(
            #[inline(always)]
            move || {
                target.map(
                    values,
                    #[inline(always)]
                    |value| {
                        stay_scalar();
                        let sign = value.sign() ^ divisor_sign;
                        let bias = bias[(sign & 1) as usize];
                        let mut product = [0; MAX_LIMBS + 2];
                        product[FRACTION - 1] = (bias >> 64) as u64;
                        if FRACTION > 1 {
                            product[FRACTION - 2] = bias as u64;
                        }
                        let magnitude = value.magnitude();
                        mul_add(
                            &mut product[..FRACTION + O::LIMBS],
                            &magnitude[..W::LIMBS],
                            &multiplier[..FRACTION + WHOLE],
                        );
                        let fraction = join(
                            product[FRACTION - 1],
                            if FRACTION > 1 { product[FRACTION - 2] } else { 0 },
                        );
                        product[FRACTION] &= !u64::from(fraction < tie_below);
                        let whole = [
                            product[FRACTION],
                            product[FRACTION + 1],
                            product[FRACTION + 2],
                            product[FRACTION + 3],
                        ];
                        O::from_limbs(whole).with_sign(sign)
                    },
                )
            },
        );
    }
}
