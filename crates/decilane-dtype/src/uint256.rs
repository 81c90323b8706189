//! Unsigned 256-bit integers, as token amounts are.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use ethnum::U256;

use crate::{DecimalText, Error, Result, hex, i256};

/// An unsigned 256-bit integer: a value of [`DType::UInt256`](crate::DType::UInt256).
///
/// It is read from digits or from hex, and shown in digits.
///
/// ```
/// use decilane_dtype::u256;
///
/// assert_eq!("0x0de0b6b3a7640000".parse::<u256>()?.to_string(), "1000000000000000000");
/// assert_eq!(u256::MAX.to_string().len(), 78);
/// assert!("-1".parse::<u256>().is_err());
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct u256(i256);

impl u256 {
    /// Zero.
    pub const ZERO: Self = Self(i256::ZERO);
    /// 2^256 - 1.
    pub const MAX: Self = Self::from_words([u64::MAX; 4]);

    /// From four words, least significant first.
    #[inline]
    pub const fn from_words(words: [u64; 4]) -> Self {
        Self(i256::from_words(words))
    }

    /// Its four words, least significant first.
    #[inline]
    pub const fn to_words(self) -> [u64; 4] {
        self.0.to_words()
    }

    /// From bytes, most significant first.
    #[inline]
    pub fn from_be_bytes(bytes: [u8; 32]) -> Self {
        Self::from_ethnum(U256::from_be_bytes(bytes))
    }

    /// Its bytes, most significant first.
    #[inline]
    pub fn to_be_bytes(self) -> [u8; 32] {
        self.to_ethnum().to_be_bytes()
    }

    /// The integer with the bits of a signed one.
    #[inline]
    pub const fn from_bits(bits: i256) -> Self {
        Self(bits)
    }

    /// The signed integer with the same bits, which is 2^256 less from 2^255 on.
    #[inline]
    pub const fn to_bits(self) -> i256 {
        self.0
    }

    /// The sum, unless it is past [`MAX`](Self::MAX).
    pub fn checked_add(self, rhs: Self) -> Option<Self> {
        self.to_ethnum().checked_add(rhs.to_ethnum()).map(Self::from_ethnum)
    }

    /// The product, unless it is past [`MAX`](Self::MAX).
    pub fn checked_mul(self, rhs: Self) -> Option<Self> {
        self.to_ethnum().checked_mul(rhs.to_ethnum()).map(Self::from_ethnum)
    }

    #[inline]
    fn from_ethnum(value: U256) -> Self {
        let (high, low) = value.into_words();
        Self(i256::from_parts(low, high.cast_signed()))
    }

    #[inline]
    fn to_ethnum(self) -> U256 {
        let (low, high) = self.0.to_parts();
        U256::from_words(high.cast_unsigned(), low)
    }
}

impl Ord for u256 {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.to_ethnum().cmp(&other.to_ethnum())
    }
}

impl PartialOrd for u256 {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<u128> for u256 {
    fn from(value: u128) -> Self {
        Self(value.into())
    }
}

impl fmt::Display for u256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_ethnum(), f)
    }
}

impl fmt::Debug for u256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Reads `0x` and up to 64 hex digits, or a whole number in any form that a decimal has.
impl FromStr for u256 {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match hex::digits_of(text.as_bytes()) {
            Some(digits) => hex::to_u256(digits),
            None => DecimalText::parse(text)?.to_u256(None),
        }
    }
}
