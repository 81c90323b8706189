//! Which rows are null.

use std::ops::Range;

use decilane_dtype::{Nullability, Result, bail};
use decilane_lanes::{RowMask, block_ranges};

use crate::{Bitmap, BitmapBuilder, Indices};

/// Which rows of an array have a value. What lies under the others is arbitrary.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Validity {
    /// Every row has a value, and the type admits no null.
    NonNullable,
    /// Every row has a value.
    AllValid,
    /// No row has a value.
    AllNull,
    /// The rows whose bit is set have a value.
    Bitmap(Bitmap),
}

impl Validity {
    /// Whether the array's type admits nulls.
    pub fn nullability(&self) -> Nullability {
        (!matches!(self, Self::NonNullable)).into()
    }

    /// Whether a row has a value.
    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        match self {
            Self::Bitmap(bits) => bits.get(row),
            other => !matches!(other, Self::AllNull),
        }
    }

    /// The number of rows with a value, in an array of `len`.
    pub fn valid_count(&self, len: usize) -> usize {
        match self {
            Self::NonNullable | Self::AllValid => len,
            Self::AllNull => 0,
            Self::Bitmap(bits) => bits.count_ones(),
        }
    }

    /// Whether no row has a value. It stops at the first block with one.
    pub(crate) fn is_all_null(&self) -> bool {
        match self {
            Self::Bitmap(bits) => block_ranges(bits.len()).all(|rows| bits.block(rows).is_empty()),
            other => matches!(other, Self::AllNull),
        }
    }

    /// The valid rows among up to a block of them, or `None` if all are.
    #[inline]
    pub fn block(&self, rows: Range<usize>) -> Option<RowMask> {
        match self {
            Self::NonNullable | Self::AllValid => None,
            Self::AllNull => Some(RowMask::NONE),
            Self::Bitmap(bits) => {
                Some(bits.block(rows.clone())).filter(|mask| *mask != RowMask::first(rows.len()))
            }
        }
    }

    /// One bit for each of `len` rows.
    pub fn to_bitmap(&self, len: usize) -> Bitmap {
        match self {
            Self::Bitmap(bits) => bits.clone(),
            other => Bitmap::repeat(other.is_valid(0), len),
        }
    }

    /// The validity of some rows. Panics if they are out of bounds.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        match self {
            Self::Bitmap(bits) => Self::Bitmap(bits.slice(rows)),
            other => other.clone(),
        }
    }

    /// The validity of the rows at `indices`. A null index gives a null.
    #[must_use]
    pub fn take(&self, indices: &Indices) -> Self {
        match self {
            Self::Bitmap(bits) => Self::Bitmap(bits.take(indices.rows())).and(indices.validity()),
            other => other.and(indices.validity()),
        }
    }

    /// Valid where both are, and nullable if either is. The arrays must be equally long.
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::AllNull, _) | (_, Self::AllNull) => Self::AllNull,
            (Self::Bitmap(lhs), Self::Bitmap(rhs)) => Self::Bitmap(lhs.and(rhs)),
            (Self::NonNullable, only)
            | (only, Self::NonNullable)
            | (Self::AllValid, only)
            | (only, Self::AllValid) => only.clone(),
        }
    }

    /// The size of the bitmap in bytes, if there is one.
    pub fn nbytes(&self) -> usize {
        match self {
            Self::Bitmap(bits) => bits.len().div_ceil(8),
            _ => 0,
        }
    }

    /// Checks that a bitmap has one bit for each of `len` rows.
    pub fn check_len(&self, len: usize) -> Result<()> {
        match self {
            Self::Bitmap(bits) if bits.len() != len => {
                bail!(
                    InvalidArgument,
                    "unequal lengths: {len} values and {} validity bits",
                    bits.len()
                )
            }
            _ => Ok(()),
        }
    }

    /// The same rows in a type of another nullability, or an error that names the first null.
    pub fn with_nullability(&self, nullability: Nullability, len: usize) -> Result<Self> {
        if nullability == Nullability::Nullable {
            return Ok(self.and(&Self::AllValid));
        }
        if self.valid_count(len) < len {
            let row = (0..len).take_while(|&row| self.is_valid(row)).count();
            return Err(decilane_dtype::error!(
                InvalidType,
                "a null does not fit a non-nullable type"
            )
            .at_row(row));
        }
        Ok(Self::NonNullable)
    }

    /// Joins the validity of arrays, each given with its length.
    pub(crate) fn concat(parts: &[(Self, usize)], nullability: Nullability) -> Self {
        if parts.iter().all(|(part, _)| matches!(part, Self::NonNullable | Self::AllValid)) {
            return nullability.into();
        }
        if parts.iter().all(|(part, _)| matches!(part, Self::AllNull)) {
            return Self::AllNull;
        }
        let mut joined = BitmapBuilder::with_capacity(parts.iter().map(|(_, len)| len).sum());
        parts.iter().for_each(|(part, len)| joined.extend(&part.to_bitmap(*len)));
        Self::Bitmap(joined.finish())
    }
}

/// No row is null.
impl From<Nullability> for Validity {
    fn from(nullability: Nullability) -> Self {
        if nullability == Nullability::Nullable { Self::AllValid } else { Self::NonNullable }
    }
}

/// The rows whose bit is set are valid. The bitmap is dropped if all are.
impl From<Bitmap> for Validity {
    fn from(bits: Bitmap) -> Self {
        let is_full = block_ranges(bits.len())
            .all(|rows| bits.block(rows.clone()) == RowMask::first(rows.len()));
        if is_full { Self::AllValid } else { Self::Bitmap(bits) }
    }
}

impl FromIterator<bool> for Validity {
    fn from_iter<I: IntoIterator<Item = bool>>(is_valid: I) -> Self {
        Bitmap::from_iter(is_valid).into()
    }
}
