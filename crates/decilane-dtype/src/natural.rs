//! Unsigned integers wide enough for every intermediate of decimal arithmetic.

use std::cmp::Ordering;

use crate::internal::RoundingInternals;
use crate::{MAX_PRECISION, Rounding, i256};

/// The widest intermediate is a 510-bit product times 10^153, which has 1,019 bits. A product and
/// a long division each write one limb beyond their result.
const CAPACITY: usize = 18;

/// A number of 64-bit limbs, least significant first. Limbs from `len` on are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Natural {
    limbs: [u64; CAPACITY],
    len: usize,
}

impl Natural {
    const ZERO: Self = Self { limbs: [0; CAPACITY], len: 0 };

    pub(crate) fn magnitude_of(value: i256) -> Self {
        let mut natural = Self::ZERO;
        natural.limbs[..4].copy_from_slice(&value.wrapping_abs().to_words());
        natural.trim(4);
        natural
    }

    pub(crate) fn pow10(exponent: u32) -> Self {
        Self::magnitude_of(i256::ONE).times_pow10(exponent)
    }

    /// The value with this magnitude and sign, if the magnitude is below 2^255.
    pub(crate) fn to_signed(self, is_negative: bool) -> Option<i256> {
        let magnitude = i256::from_words(std::array::from_fn(|index| self.limbs[index]));
        let fits = self.len <= 4 && !magnitude.is_negative();
        fits.then(|| if is_negative { magnitude.wrapping_neg() } else { magnitude })
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.len == 0
    }

    fn limbs(&self) -> &[u64] {
        &self.limbs[..self.len]
    }

    /// Sets the length, given that it is at most `len`.
    fn trim(&mut self, len: usize) {
        self.len = self.limbs[..len].iter().rposition(|&limb| limb != 0).map_or(0, |top| top + 1);
    }

    pub(crate) fn plus(mut self, other: &Self) -> Self {
        let len = self.len.max(other.len) + 1;
        add_assign(&mut self.limbs[..len], &other.limbs[..len]);
        self.trim(len);
        self
    }

    /// `other` must not be the greater.
    pub(crate) fn minus(mut self, other: &Self) -> Self {
        let len = self.len;
        sub_multiple(&mut self.limbs[..len], &other.limbs[..len], 1);
        self.trim(len);
        self
    }

    pub(crate) fn times(&self, other: &Self) -> Self {
        let mut product = Self::ZERO;
        for (offset, &factor) in other.limbs().iter().enumerate() {
            let mut carry = 0;
            for (slot, &limb) in product.limbs[offset..].iter_mut().zip(self.limbs()) {
                (*slot, carry) = limb.carrying_mul_add(factor, *slot, carry);
            }
            product.limbs[offset + self.len] = carry;
        }
        product.trim(self.len + other.len);
        product
    }

    pub(crate) fn times_pow10(mut self, mut exponent: u32) -> Self {
        while exponent > 0 {
            let step = exponent.min(MAX_PRECISION.into());
            let factor = i256::pow10(step).expect("10^76 fits");
            self = self.times(&Self::magnitude_of(factor));
            exponent -= step;
        }
        self
    }

    /// Long division: Knuth, The Art of Computer Programming, 4.3.1, algorithm D.
    /// The divisor must not be zero.
    pub(crate) fn div_rem(mut self, divisor: &Self) -> (Self, Self) {
        let mut quotient = Self::ZERO;
        let width = divisor.len;
        if self.len < width {
            return (quotient, self);
        }
        let shift = divisor.limbs[width - 1].leading_zeros();
        let mut divisor = *divisor;
        shift_left(&mut divisor.limbs[..width], shift);
        shift_left(&mut self.limbs[..=self.len], shift);
        let (divisor, top) = (&divisor.limbs[..=width], divisor.limbs[width - 1]);

        for place in (0..=self.len - width).rev() {
            let window = &mut self.limbs[place..=place + width];
            let leading = u128::from(window[width]) << 64 | u128::from(window[width - 1]);
            // With the divisor's top bit set, this is never too small and at most 2 too large.
            let mut digit = u64::try_from(leading / u128::from(top)).unwrap_or(u64::MAX);
            let mut went_negative = sub_multiple(window, divisor, digit);
            while went_negative {
                digit -= 1;
                went_negative = !add_assign(window, divisor);
            }
            quotient.limbs[place] = digit;
        }
        quotient.trim(self.len - width + 1);
        shift_right(&mut self.limbs[..width], shift);
        self.trim(width);
        (quotient, self)
    }

    /// The rounded magnitude of a quotient that has the given sign.
    pub(crate) fn div_rounded(self, divisor: &Self, is_negative: bool, rounding: Rounding) -> Self {
        let (quotient, remainder) = self.div_rem(divisor);
        if remainder.is_zero() {
            return quotient;
        }
        let dropped = remainder.plus(&remainder).cmp(divisor);
        if rounding.rounds_away(is_negative, quotient.limbs[0] % 2 == 1, dropped) {
            quotient.plus(&Self::pow10(0))
        } else {
            quotient
        }
    }
}

impl Ord for Natural {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_limbs = || self.limbs().iter().rev().cmp(other.limbs().iter().rev());
        self.len.cmp(&other.len).then_with(by_limbs)
    }
}

impl PartialOrd for Natural {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Returns the carry out.
fn add_assign(target: &mut [u64], addend: &[u64]) -> bool {
    let mut carry = false;
    for (slot, &limb) in target.iter_mut().zip(addend) {
        (*slot, carry) = slot.carrying_add(limb, carry);
    }
    carry
}

/// Subtracts `factor * limbs`, which must fit as many limbs. Returns the borrow out.
fn sub_multiple(target: &mut [u64], limbs: &[u64], factor: u64) -> bool {
    let (mut carry, mut borrow) = (0, false);
    for (slot, &limb) in target.iter_mut().zip(limbs) {
        let low;
        (low, carry) = limb.carrying_mul(factor, carry);
        (*slot, borrow) = slot.borrowing_sub(low, borrow);
    }
    borrow
}

fn shift_left(limbs: &mut [u64], shift: u32) {
    let mut carry = 0;
    for limb in limbs {
        let wide = u128::from(*limb) << shift;
        (*limb, carry) = (wide as u64 | carry, (wide >> 64) as u64);
    }
}

fn shift_right(limbs: &mut [u64], shift: u32) {
    let mut carry = 0;
    for limb in limbs.iter_mut().rev() {
        let wide = u128::from(*limb) << (64 - shift);
        (*limb, carry) = ((wide >> 64) as u64 | carry, wide as u64);
    }
}

#[cfg(test)]
mod tests {
    use num_bigint::BigUint;
    use rand::prelude::*;

    use super::*;

    fn big(natural: &Natural) -> BigUint {
        natural.limbs.iter().rev().fold(BigUint::ZERO, |high, &limb| (high << 64) + limb)
    }

    /// Limbs near 0, 2^63 and 2^64 are what make a digit estimate too large.
    fn awkward(rng: &mut SmallRng, max_len: usize) -> Natural {
        let mut natural = Natural::ZERO;
        for limb in &mut natural.limbs[..rng.random_range(1..=max_len)] {
            let choices = [0, 1, 1 << 63, (1 << 63) - 1, u64::MAX, u64::MAX - 1, rng.random()];
            *limb = *choices.choose(rng).unwrap();
        }
        natural.trim(max_len);
        natural
    }

    #[test]
    fn arithmetic_matches_big_integers() {
        let mut rng = SmallRng::seed_from_u64(1);
        for _ in 0..50_000 {
            let (a, b) = (awkward(&mut rng, 10), awkward(&mut rng, 6));
            assert_eq!(big(&a.times(&b)), big(&a) * big(&b));
            assert_eq!(big(&a.plus(&b)), big(&a) + big(&b));
            assert_eq!(a.cmp(&b), big(&a).cmp(&big(&b)));
            if a >= b {
                assert_eq!(big(&a.minus(&b)), big(&a) - big(&b));
            }
            if !b.is_zero() {
                let (quotient, remainder) = a.div_rem(&b);
                assert_eq!(big(&quotient), big(&a) / big(&b));
                assert_eq!(big(&remainder), big(&a) % big(&b));
            }
        }
    }
}
