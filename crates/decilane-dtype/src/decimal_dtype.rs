//! `decimal(p,s)`.

use std::fmt;
use std::str::FromStr;

use crate::{DecimalType, Error, Result, bail, error, i256};

/// The most digits that always fit a signed 256-bit integer.
pub const MAX_PRECISION: u8 = 76;

/// The greatest unscaled value of each precision: `10^p - 1` at index `p`.
pub static MAX_BY_PRECISION: [i256; MAX_PRECISION as usize + 1] = {
    let mut table = [i256::ZERO; MAX_PRECISION as usize + 1];
    let mut precision = 1;
    while precision < table.len() {
        // 10x + 9, by additions, since multiplication is not `const`.
        let twice = table[precision - 1].wrapping_add(table[precision - 1]);
        let four_times = twice.wrapping_add(twice);
        let ten_times = four_times.wrapping_add(four_times).wrapping_add(twice);
        table[precision] = ten_times.wrapping_add(i256::from_i128(9));
        precision += 1;
    }
    table
};

/// The type of the values `n * 10^-scale`, where the integer `n` has at most `precision` digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DecimalDType {
    precision: u8,
    scale: i8,
}

impl DecimalDType {
    /// Creates a type. The precision is 1 to 76; the scale is at most the precision, and may be
    /// negative.
    pub fn try_new(precision: u8, scale: i8) -> Result<Self> {
        Self::checked(precision.into(), scale.into())
    }

    pub(crate) fn checked(precision: i64, scale: i64) -> Result<Self> {
        let problem = if !(1..=i64::from(MAX_PRECISION)).contains(&precision) {
            "the precision must be between 1 and 76"
        } else if scale > precision {
            "the scale may not exceed the precision"
        } else if scale < i64::from(i8::MIN) {
            "the scale may not be below -128"
        } else {
            return Ok(Self { precision: precision as u8, scale: scale as i8 });
        };
        bail!(InvalidType, "decimal({precision},{scale}) cannot exist: {problem}")
    }

    /// A result type: the precision is brought between `max(scale, 1)` and 76.
    pub(crate) fn clamped(precision: i32, scale: i32) -> Result<Self> {
        if !(i32::from(i8::MIN)..=i32::from(MAX_PRECISION)).contains(&scale) {
            bail!(
                InvalidType,
                "the result would have scale {scale}, and a scale lies between -128 and 76"
            );
        }
        Ok(Self {
            precision: precision.clamp(scale.max(1), MAX_PRECISION.into()) as u8,
            scale: scale as i8,
        })
    }

    /// The number of digits.
    #[inline]
    pub const fn precision(self) -> u8 {
        self.precision
    }

    /// The number of digits after the point. A negative scale counts zeros before it.
    #[inline]
    pub const fn scale(self) -> i8 {
        self.scale
    }

    pub(crate) fn integer_digits(self) -> i32 {
        i32::from(self.precision) - i32::from(self.scale)
    }

    /// The greatest unscaled value. The least is its negation.
    #[inline]
    pub fn max_unscaled(self) -> i256 {
        MAX_BY_PRECISION[usize::from(self.precision)]
    }

    /// Whether an unscaled value has at most `precision` digits.
    #[inline]
    pub fn fits_in_precision(self, unscaled: i256) -> bool {
        let max = self.max_unscaled();
        max.wrapping_neg() <= unscaled && unscaled <= max
    }

    /// The narrowest storage that holds every value of this type.
    #[inline]
    pub fn smallest_decimal_value_type(self) -> DecimalType {
        DecimalType::for_bits(self.max_unscaled().significant_bits())
    }

    /// The type of a sum: ten more digits, up to 76.
    pub fn sum_type(self) -> Self {
        Self { precision: (self.precision + 10).min(MAX_PRECISION), ..self }
    }

    /// The type of an average: up to four more digits after the point, so that it always fits.
    pub fn avg_type(self) -> Self {
        let extra = (MAX_PRECISION - self.precision).min(4);
        Self { precision: self.precision + extra, scale: self.scale + extra as i8 }
    }
}

#[easy_ext::ext(DecimalDTypeInternals)]
#[doc(hidden)]
pub impl DecimalDType {
    /// `decimal(76,0)`.
    fn widest_whole() -> DecimalDType {
        Self::try_new(MAX_PRECISION, 0).expect("a possible type")
    }

    /// The result type with these digits before and after the point, as far as 76 allow.
    fn for_digits(before: i32, scale: i32) -> Result<DecimalDType> {
        DecimalDType::clamped(before + scale, scale)
    }

    fn digits_before_point(self) -> i32 {
        self.integer_digits()
    }
}

impl fmt::Display for DecimalDType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "decimal({},{})", self.precision, self.scale)
    }
}

/// Reads `decimal(p,s)` or `decimal(p)`, in any letter case. `numeric` means the same.
impl FromStr for DecimalDType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let arguments = || {
            let (name, rest) = text.split_once('(')?;
            let name = name.trim().to_ascii_lowercase();
            let inner = rest.trim_end().strip_suffix(')')?;
            let (precision, scale) = inner.split_once(',').unwrap_or((inner, "0"));
            let parsed = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
            matches!(name.as_str(), "decimal" | "numeric").then_some(parsed)
        };
        let (precision, scale) = arguments().ok_or_else(|| {
            error!(InvalidType, "`{text}` is not a decimal type such as decimal(18,2)")
        })?;
        Self::checked(precision, scale)
    }
}
