//! What the user has said of how values are written.

use decilane_dtype::internal::DateStyle;

use super::{DecimalMark, LedgerSide};

const USUAL_NULLS: [&str; 6] = ["N/A", "NA", "NULL", "\\N", "-", "--"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conventions {
    pub(crate) decimal_mark: Option<DecimalMark>,
    pub(crate) date_style: Option<DateStyle>,
    /// Markers of missing values, beside the usual ones.
    pub(crate) nulls: Vec<String>,
    pub(crate) ignores_units: bool,
    pub(crate) negative: Option<LedgerSide>,
}

impl Conventions {
    #[inline]
    pub(super) fn is_own_null(&self, cell: &[u8]) -> bool {
        self.nulls.iter().any(|marker| cell.eq_ignore_ascii_case(marker.as_bytes()))
    }

    /// Whether a cell has no value, in a column that is read as numbers or dates.
    #[inline]
    pub(crate) fn is_null(&self, cell: &[u8]) -> bool {
        cell.is_empty() || is_usual_null(cell) || self.is_own_null(cell)
    }

    /// MySQL writes a missing date with zeros.
    pub(super) fn is_null_date(&self, cell: &[u8]) -> bool {
        self.is_null(cell) || cell.starts_with(b"0000-00-00")
    }

    pub(super) fn negative_side(&self) -> LedgerSide {
        self.negative.unwrap_or(LedgerSide::Debit)
    }
}

#[inline]
pub(super) fn is_usual_null(cell: &[u8]) -> bool {
    cell.len() <= 4 && USUAL_NULLS.iter().any(|marker| cell.eq_ignore_ascii_case(marker.as_bytes()))
}
