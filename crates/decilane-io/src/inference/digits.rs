//! The type that holds some numbers.

use decilane_dtype::internal::DecimalText;
use decilane_dtype::{DType, DecimalDType, MAX_PRECISION, Nullability, PType, Result, error};

/// The lengths of whole numbers that only `uint256` holds.
const UINT256_DIGITS: [u64; 2] = [77, 78];

/// What some numbers need of their type.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Digits {
    pub(super) integer: u64,
    pub(super) fraction: u64,
    /// Whether a number has a decimal mark or an exponent.
    pub(super) has_fractions: bool,
    pub(super) exceeds_i64: bool,
}

impl Digits {
    /// `plain` is the text of the number.
    pub(crate) fn of(number: &DecimalText<'_>, plain: &str) -> Self {
        let has_fractions = plain.contains(['.', 'e', 'E']);
        Self {
            integer: number.integer_digits(),
            fraction: number.fraction_digits(),
            has_fractions,
            exceeds_i64: !has_fractions && plain.parse::<i64>().is_err(),
        }
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.integer = self.integer.max(other.integer);
        self.fraction = self.fraction.max(other.fraction);
        self.has_fractions |= other.has_fractions;
        self.exceeds_i64 |= other.exceeds_i64;
    }

    /// Takes on digits that make no difference to the type.
    pub(super) fn widen(&mut self, is_declared: bool) {
        if is_declared {
            let half = u64::from(MAX_PRECISION / 2);
            self.add(Self { integer: half, fraction: half, ..*self });
        } else if !self.has_fractions && !self.exceeds_i64 {
            self.integer = self.integer.max(i64::MAX.ilog10().into());
        }
    }

    fn need_uint256(self) -> bool {
        self.fraction == 0 && UINT256_DIGITS.contains(&self.integer)
    }

    pub(super) fn are_too_many(self) -> bool {
        self.integer + self.fraction > MAX_PRECISION.into() && !self.need_uint256()
    }

    /// The smallest type that holds every number.
    pub(crate) fn dtype(self) -> Result<DType> {
        if !self.has_fractions && !self.exceeds_i64 {
            return Ok(DType::Primitive(PType::I64, Nullability::Nullable));
        } else if self.need_uint256() {
            // The cast finds a value that is negative, or past 2^256 - 1.
            return Ok(DType::UInt256(Nullability::Nullable));
        } else if self.are_too_many() {
            return Err(error!(Overflow, "the column {}", self.excess()));
        }
        let precision = (self.integer + self.fraction).max(1) as u8;
        let decimal = DecimalDType::try_new(precision, self.fraction as i8)?;
        Ok(DType::Decimal(decimal, Nullability::Nullable))
    }

    pub(super) fn excess(self) -> String {
        // The parser stops counting in a huge exponent.
        let [before, after] = [self.integer, self.fraction].map(|count| {
            if count > 1_000_000 { "over a million".to_owned() } else { count.to_string() }
        });
        format!(
            "needs {before} digits before the point and {after} after it, and the limit is 76 in all, \
             or 78 for a uint256; \
             declare it as utf8 to keep it as text"
        )
    }
}
