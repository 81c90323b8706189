//! The signed 256-bit integer.

use std::cmp::Ordering;
use std::fmt;

use bytemuck::{Pod, Zeroable};
use ethnum::I256;

/// A signed 256-bit integer, laid out as in Arrow's `Decimal256`.
///
/// It has no operators: each operation says whether it is checked or wraps.
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct i256 {
    low: u128,
    high: i128,
}

impl i256 {
    /// Zero.
    pub const ZERO: Self = Self::from_i128(0);
    /// One.
    pub const ONE: Self = Self::from_i128(1);
    /// -2^255.
    pub const MIN: Self = Self::from_parts(0, i128::MIN);
    /// 2^255 - 1.
    pub const MAX: Self = Self::from_parts(u128::MAX, i128::MAX);

    /// The value `high * 2^128 + low`.
    #[inline(always)]
    pub const fn from_parts(low: u128, high: i128) -> Self {
        Self { low, high }
    }

    /// The low and the high half.
    #[inline(always)]
    pub const fn to_parts(self) -> (u128, i128) {
        (self.low, self.high)
    }

    /// Sign-extends an `i128`.
    #[inline(always)]
    pub const fn from_i128(value: i128) -> Self {
        Self::from_parts(value as u128, value >> 127)
    }

    /// The value as an `i128`, if it fits.
    #[inline]
    pub const fn to_i128(self) -> Option<i128> {
        let low = self.low as i128;
        if self.high == low >> 127 { Some(low) } else { None }
    }

    /// The value of four two's-complement words, least significant first.
    #[inline(always)]
    pub const fn from_words(words: [u64; 4]) -> Self {
        let low = (words[1] as u128) << 64 | words[0] as u128;
        let high = (words[3] as u128) << 64 | words[2] as u128;
        Self::from_parts(low, high as i128)
    }

    /// The four two's-complement words, least significant first.
    #[inline(always)]
    pub const fn to_words(self) -> [u64; 4] {
        [self.low as u64, (self.low >> 64) as u64, self.high as u64, (self.high >> 64) as u64]
    }

    /// The value of 32 two's-complement bytes, least significant first.
    pub fn from_le_bytes(bytes: [u8; 32]) -> Self {
        Self::from_ethnum(I256::from_le_bytes(bytes))
    }

    /// The 32 two's-complement bytes, least significant first.
    pub fn to_le_bytes(self) -> [u8; 32] {
        self.to_ethnum().to_le_bytes()
    }

    /// Whether the value is below zero.
    #[inline(always)]
    pub const fn is_negative(self) -> bool {
        self.high < 0
    }

    /// The least `n` such that `-2^n <= self < 2^n`.
    #[inline]
    pub const fn significant_bits(self) -> u32 {
        let sign = (self.high >> 127) as u128;
        match self.high as u128 ^ sign {
            0 => 128 - (self.low ^ sign).leading_zeros(),
            high => 256 - high.leading_zeros(),
        }
    }

    /// The sum, modulo 2^256.
    #[inline(always)]
    pub const fn wrapping_add(self, rhs: Self) -> Self {
        let (low, carry) = self.low.overflowing_add(rhs.low);
        Self::from_parts(low, self.high.wrapping_add(rhs.high).wrapping_add(carry as i128))
    }

    /// The difference, modulo 2^256.
    #[inline(always)]
    pub const fn wrapping_sub(self, rhs: Self) -> Self {
        let (low, borrow) = self.low.overflowing_sub(rhs.low);
        Self::from_parts(low, self.high.wrapping_sub(rhs.high).wrapping_sub(borrow as i128))
    }

    /// The product, modulo 2^256.
    #[inline(always)]
    pub fn wrapping_mul(self, rhs: Self) -> Self {
        Self::from_ethnum(self.to_ethnum().wrapping_mul(rhs.to_ethnum()))
    }

    /// The negation, modulo 2^256.
    #[inline(always)]
    pub const fn wrapping_neg(self) -> Self {
        Self::ZERO.wrapping_sub(self)
    }

    /// The absolute value, modulo 2^256.
    #[inline(always)]
    pub const fn wrapping_abs(self) -> Self {
        if self.is_negative() { self.wrapping_neg() } else { self }
    }

    /// The sum, if it fits.
    pub fn checked_add(self, rhs: Self) -> Option<Self> {
        self.to_ethnum().checked_add(rhs.to_ethnum()).map(Self::from_ethnum)
    }

    /// The difference, if it fits.
    pub fn checked_sub(self, rhs: Self) -> Option<Self> {
        self.to_ethnum().checked_sub(rhs.to_ethnum()).map(Self::from_ethnum)
    }

    /// The product, if it fits.
    pub fn checked_mul(self, rhs: Self) -> Option<Self> {
        self.to_ethnum().checked_mul(rhs.to_ethnum()).map(Self::from_ethnum)
    }

    /// The quotient truncated toward zero, if `rhs` is not zero and the quotient fits.
    pub fn checked_div(self, rhs: Self) -> Option<Self> {
        self.to_ethnum().checked_div(rhs.to_ethnum()).map(Self::from_ethnum)
    }

    /// The remainder of [`checked_div`](Self::checked_div), with the sign of `self`.
    pub fn checked_rem(self, rhs: Self) -> Option<Self> {
        self.to_ethnum().checked_rem(rhs.to_ethnum()).map(Self::from_ethnum)
    }

    /// Ten to the power of `exponent`, if it fits: up to 10^76.
    #[inline]
    pub fn pow10(exponent: u32) -> Option<Self> {
        let all_nines = crate::MAX_BY_PRECISION.get(exponent as usize)?;
        Some(all_nines.wrapping_add(Self::ONE))
    }

    #[inline(always)]
    fn to_ethnum(self) -> I256 {
        I256::from_words(self.high, self.low as i128)
    }

    #[inline(always)]
    fn from_ethnum(value: I256) -> Self {
        let (high, low) = value.into_words();
        Self::from_parts(low as u128, high)
    }
}

impl Ord for i256 {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (self.high, self.low).cmp(&(other.high, other.low))
    }
}

impl PartialOrd for i256 {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    // Free of branches, for the comparison loops.
    #[inline(always)]
    fn lt(&self, other: &Self) -> bool {
        (self.high < other.high) | ((self.high == other.high) & (self.low < other.low))
    }
}

macro_rules! from_integers {
    ($($integer:ty),+) => {$(
        impl From<$integer> for i256 {
            #[inline(always)]
            fn from(value: $integer) -> Self {
                Self::from_i128(i128::from(value))
            }
        }
    )+};
}
from_integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

impl From<u128> for i256 {
    #[inline(always)]
    fn from(value: u128) -> Self {
        Self::from_parts(value, 0)
    }
}

impl fmt::Display for i256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_ethnum(), f)
    }
}

impl fmt::Debug for i256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::str::FromStr for i256 {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        I256::from_str_radix(text, 10)
            .map(Self::from_ethnum)
            .map_err(|cause| crate::error!(Parse, "{text:?} is not a 256-bit integer: {cause}"))
    }
}
