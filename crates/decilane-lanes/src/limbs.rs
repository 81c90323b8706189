//! Unsigned arithmetic on 64-bit limbs, least significant first.
//!
//! Everything here is inlined into loops where the lengths are constants, and so is unrolled.

#[inline(always)]
fn add_carry(a: u64, b: u64, carry: bool) -> (u64, bool) {
    // The portable form loses the carry flag between limbs.
    #[cfg(target_arch = "x86_64")]
    {
        let mut sum = 0;
        let carry = std::arch::x86_64::_addcarry_u64(carry.into(), a, b, &mut sum);
        (sum, carry != 0)
    }
    #[cfg(not(target_arch = "x86_64"))]
    a.carrying_add(b, carry)
}

#[inline(always)]
fn sub_borrow(a: u64, b: u64, borrow: bool) -> (u64, bool) {
    #[cfg(target_arch = "x86_64")]
    {
        let mut difference = 0;
        let borrow = std::arch::x86_64::_subborrow_u64(borrow.into(), a, b, &mut difference);
        (difference, borrow != 0)
    }
    #[cfg(not(target_arch = "x86_64"))]
    a.borrowing_sub(b, borrow)
}

/// The wrapping sum.
#[inline(always)]
pub(crate) fn add<const N: usize>(mut a: [u64; N], b: [u64; N]) -> [u64; N] {
    let mut carry = false;
    for index in 0..N {
        (a[index], carry) = add_carry(a[index], b[index], carry);
    }
    a
}

/// The wrapping difference.
#[inline(always)]
pub(crate) fn sub<const N: usize>(mut a: [u64; N], b: [u64; N]) -> [u64; N] {
    let mut borrow = false;
    for index in 0..N {
        (a[index], borrow) = sub_borrow(a[index], b[index], borrow);
    }
    a
}

/// Adds `a * b` to `total`, dropping what does not fit. `total` must start with zeros from limb
/// `b.len()` on.
#[inline(always)]
pub(crate) fn mul_add(total: &mut [u64], a: &[u64], b: &[u64]) {
    for (offset, &factor) in a.iter().enumerate() {
        let mut carry = 0;
        for (index, &limb) in b.iter().enumerate() {
            if let Some(slot) = total.get_mut(offset + index) {
                (*slot, carry) = factor.carrying_mul_add(limb, *slot, carry);
            }
        }
        if let Some(slot) = total.get_mut(offset + b.len()) {
            *slot = carry;
        }
    }
}

#[inline(always)]
pub(crate) fn join(high: u64, low: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// Divides `high * 2^64 + low`. Panics unless `high < divisor`; callers make that evident, so
/// the test is compiled away or always predicted.
#[inline(always)]
fn div_two_by_one(high: u64, low: u64, divisor: u64) -> (u64, u64) {
    assert!(high < divisor);
    #[cfg(target_arch = "x86_64")]
    {
        let (quotient, remainder);
        // SAFETY: `div` faults only if the quotient exceeds 64 bits, which the assertion rules
        // out. Rust's own `u128` division is a library call, several times slower.
        unsafe {
            std::arch::asm!(
                "div {divisor}",
                divisor = in(reg) divisor,
                inout("rax") low => quotient,
                inout("rdx") high => remainder,
                options(pure, nomem, nostack),
            );
        }
        (quotient, remainder)
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let quotient = (join(high, low) / u128::from(divisor)) as u64;
        (quotient, low.wrapping_sub(quotient.wrapping_mul(divisor)))
    }
}

/// Replaces `limbs` by their quotient and returns the remainder. The divisor must not be zero.
#[inline(always)]
pub(crate) fn div_by_limb(limbs: &mut [u64], divisor: u64) -> u64 {
    let mut remainder = 0;
    let last = limbs.len() - 1;
    for (steps, limb) in limbs.iter_mut().rev().enumerate() {
        (*limb, remainder) = if steps < last && remainder == 0 && *limb < divisor {
            (0, *limb)
        } else {
            div_two_by_one(remainder, *limb, divisor)
        };
    }
    remainder
}

/// As [`div_by_limb`], by multiplications, for a divisor below 2^63. Möller and Granlund, Improved
/// division by invariant integers, algorithm 4.
#[inline(always)]
pub(crate) fn div_by_constant<const DIVISOR: u64>(limbs: &mut [u64]) -> u64 {
    let shift = DIVISOR.leading_zeros();
    let divisor = DIVISOR << shift;
    let inverse = (u128::MAX / u128::from(divisor)) as u64;
    let Some((top, lower)) = limbs.split_last_mut() else {
        return 0;
    };
    let mut remainder = *top % DIVISOR;
    *top /= DIVISOR;
    for limb in lower.iter_mut().rev() {
        let dividend = join(remainder, *limb) << shift;
        let estimate = (u128::from(inverse) * (dividend >> 64)).wrapping_add(dividend);
        let mut digit = ((estimate >> 64) as u64).wrapping_add(1);
        let mut rest = (dividend as u64).wrapping_sub(digit.wrapping_mul(divisor));
        let is_over = rest > estimate as u64;
        digit = digit.wrapping_sub(is_over.into());
        rest = std::hint::select_unpredictable(is_over, rest.wrapping_add(divisor), rest);
        if rest >= divisor {
            (digit, rest) = (digit + 1, rest - divisor);
        }
        (*limb, remainder) = (digit, rest >> shift);
    }
    remainder
}

/// As [`div_by_limb`], for a divisor of up to two limbs and at least two `limbs`.
/// Knuth, The Art of Computer Programming, 4.3.1, algorithm D.
#[inline(always)]
pub(crate) fn div_by_two_limbs(limbs: &mut [u64], divisor: u128) -> u128 {
    let high = (divisor >> 64) as u64;
    if high == 0 {
        return div_by_limb(limbs, divisor as u64).into();
    }
    let shift = high.leading_zeros() % 64;
    let shifted = |high: u64, low: u64| (join(high, low) << shift >> 64) as u64;
    let divisor = divisor << shift;

    let top = limbs.len() - 1;
    let mut remainder = u128::from(limbs[top]) << shift | u128::from(shifted(0, limbs[top - 1]));
    limbs[top] = 0;
    for index in (0..top).rev() {
        let next = shifted(limbs[index], if index == 0 { 0 } else { limbs[index - 1] });
        (limbs[index], remainder) = if index > 0 && remainder < divisor >> 64 {
            (0, remainder << 64 | u128::from(next))
        } else {
            div_three_by_two(remainder, next, divisor)
        };
    }
    remainder >> shift
}

/// Divides `high * 2^64 + low`, where `high < divisor` and the divisor's top bit is set.
#[inline(always)]
fn div_three_by_two(high: u128, low: u64, divisor: u128) -> (u64, u128) {
    let (divisor_high, divisor_low) = ((divisor >> 64) as u64, divisor as u64);
    // Never too small, and at most 2 too large.
    let (mut digit, partial) = if ((high >> 64) as u64) < divisor_high {
        let (digit, partial) = div_two_by_one((high >> 64) as u64, high as u64, divisor_high);
        (digit, u128::from(partial))
    } else {
        (u64::MAX, u128::from(high as u64) + u128::from(divisor_high))
    };
    let product = u128::from(digit) * u128::from(divisor_low);
    let (mut remainder, borrowed) = join(partial as u64, low).overflowing_sub(product);
    let mut is_negative = borrowed && partial >> 64 == 0;
    while is_negative {
        let carried;
        (remainder, carried) = remainder.overflowing_add(divisor);
        digit -= 1;
        is_negative = !carried;
    }
    (digit, remainder)
}

#[cfg(test)]
mod tests {
    use num_bigint::BigUint;
    use rand::prelude::*;

    use super::*;

    fn big(limbs: &[u64]) -> BigUint {
        limbs.iter().rev().fold(BigUint::ZERO, |high, &limb| (high << 64) + limb)
    }

    /// Limbs near 0, 2^63 and 2^64 are what make a digit estimate too large.
    fn awkward(rng: &mut SmallRng) -> u64 {
        let random = rng.random::<u64>();
        let choices = [
            0,
            0,
            1,
            1 << 63,
            (1 << 63) - 1,
            u64::MAX,
            u64::MAX - 1,
            random,
            random >> (random % 64),
        ];
        *choices.choose(rng).unwrap()
    }

    #[test]
    fn division_matches_big_integers() {
        let mut rng = SmallRng::seed_from_u64(2);
        for _ in 0..200_000 {
            let dividend: Vec<u64> =
                (0..rng.random_range(2..=5)).map(|_| awkward(&mut rng)).collect();
            let divisor = join(awkward(&mut rng), awkward(&mut rng)).max(1);
            let mut quotient = dividend.clone();
            let remainder = div_by_two_limbs(&mut quotient, divisor);
            assert_eq!(big(&quotient), big(&dividend) / divisor, "{dividend:?} / {divisor}");
            assert_eq!(BigUint::from(remainder), big(&dividend) % divisor);

            const CONSTANT: u64 = 10u64.pow(16);
            quotient.copy_from_slice(&dividend);
            let remainder = div_by_constant::<CONSTANT>(&mut quotient);
            assert_eq!(big(&quotient) * CONSTANT + remainder, big(&dividend));
            assert!(remainder < CONSTANT);
        }
    }
}
