//! Inferring a column's type from every one of its cells.

use decilane_dtype::{
    DType, DecimalDType, DecimalText, Error, MAX_PRECISION, Nullability, PType, Result, Scalar,
    error,
};

const DATE: DType = DType::Date(Nullability::Nullable);

/// What the cells of a column have shown so far.
#[derive(Default)]
pub(super) struct Evidence {
    has_values: bool,
    rules_out_bools: bool,
    rules_out_dates: bool,
    /// Whether a number has a point or an exponent.
    has_fractions: bool,
    exceeds_i64: bool,
    integer_digits: u64,
    fraction_digits: u64,
    first_not_a_number: Option<Error>,
    first_leading_zero: Option<Error>,
    first_too_wide: Option<Error>,
}

/// A cell's row, and its place in the file for a message.
pub(super) struct Place<'a>(pub(super) usize, pub(super) &'a dyn Fn() -> String);

impl Place<'_> {
    fn of(&self, error: Error) -> Option<Error> {
        Some(error.with_hint(format_args!("see {}", self.1())).at_row(self.0))
    }
}

impl Evidence {
    /// Takes in a cell without the spaces around it.
    pub(super) fn observe(&mut self, cell: &[u8], place: Place<'_>) {
        if cell.is_empty() {
            return;
        }
        self.has_values = true;
        self.rules_out_bools = self.rules_out_bools
            || !(cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false"));
        self.rules_out_dates = self.rules_out_dates || !is_date(cell);
        if self.first_not_a_number.is_none() && !self.is_nothing_new(cell) {
            self.observe_number(&String::from_utf8_lossy(cell), place);
        }
    }

    /// Whether a cell is a plain number within the digits seen so far, as nearly all are.
    #[inline]
    fn is_nothing_new(&self, cell: &[u8]) -> bool {
        let unsigned = cell.strip_prefix(b"-").unwrap_or(cell);
        let (integer, rest) =
            unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let integer_digits = match integer {
            [b'0'] => 0,
            [] | [b'0', ..] => return false,
            digits => digits.len() as u64,
        };
        integer_digits <= self.integer_digits
            && match rest {
                [] => integer_digits < 19 || self.exceeds_i64,
                [b'.', fraction @ ..] => {
                    self.has_fractions
                        && fraction.len() as u64 <= self.fraction_digits
                        && fraction.iter().all(u8::is_ascii_digit)
                }
                _ => false,
            }
    }

    fn observe_number(&mut self, text: &str, place: Place<'_>) {
        let number = match DecimalText::parse(text) {
            Ok(number) => number,
            Err(error) => return self.first_not_a_number = place.of(error),
        };
        if text.contains(['.', 'e', 'E']) {
            self.has_fractions = true;
        } else {
            self.exceeds_i64 |= text.parse::<i64>().is_err();
            if self.first_leading_zero.is_none()
                && matches!(text.trim_start_matches(['+', '-']).as_bytes(), [b'0', _, ..])
            {
                let error = error!(
                    InvalidType,
                    "{number} has a leading zero, so the column is text; declare its type to read numbers"
                );
                self.first_leading_zero = place.of(error);
            }
        }
        self.integer_digits = self.integer_digits.max(number.integer_digits());
        self.fraction_digits = self.fraction_digits.max(number.fraction_digits());
        if self.first_too_wide.is_none() && self.precision() > MAX_PRECISION.into() {
            let (before, after) = (self.integer_digits, self.fraction_digits);
            self.first_too_wide = place.of(error!(
                Overflow,
                "with {number} the column needs {before} digits before the point and {after} after it, and the limit is 76 in all; \
                 declare it as utf8 to keep it as text"
            ));
        }
    }

    fn precision(&self) -> u64 {
        (self.integer_digits + self.fraction_digits).max(1)
    }

    /// The type and, if it is text, why it is not numbers.
    pub(super) fn conclude(self) -> Result<(DType, Option<Error>)> {
        let nullable = Nullability::Nullable;
        let precision = self.precision();
        let why_text =
            self.first_not_a_number.or(self.first_leading_zero.filter(|_| !self.has_fractions));
        let dtype = match () {
            () if !self.has_values => DType::Null,
            () if !self.rules_out_bools => DType::Bool(nullable),
            () if !self.rules_out_dates => DATE,
            () if why_text.is_some() => return Ok((DType::Utf8(nullable), why_text)),
            () if !self.has_fractions && !self.exceeds_i64 => {
                DType::Primitive(PType::I64, nullable)
            }
            () => match self.first_too_wide {
                Some(error) => return Err(error),
                None => DType::Decimal(
                    DecimalDType::try_new(precision as u8, self.fraction_digits as i8)?,
                    nullable,
                ),
            },
        };
        Ok((dtype, None))
    }
}

fn is_date(cell: &[u8]) -> bool {
    matches!(cell, [_, _, _, _, b'-', _, _, b'-', _, _])
        && str::from_utf8(cell).is_ok_and(|text| Scalar::parse(text, &DATE).is_ok())
}
