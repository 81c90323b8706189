//! What a column's cells are if they are numbers with one decimal mark.

use decilane_dtype::internal::DecimalText;
use decilane_dtype::{
    DType, DecimalDType, Error, ErrorKind, MAX_PRECISION, Nullability, PType, Result, error,
};

use decilane_lanes::internal::DigitLimits;

use super::notation::{DecimalMark, Spelling, to_plain};

/// Where a cell is, for a message.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) row: usize,
    /// Names its line, in a file that has lines.
    pub(crate) line: Option<&'a dyn Fn() -> String>,
}

impl Place<'_> {
    pub(super) fn of(&self, error: Error) -> Option<Fault> {
        let error = match self.line {
            Some(line) => error.with_hint(format_args!("see {}", line())),
            None => error,
        };
        Some(Fault {
            kind: error.kind(),
            message: error.message().to_owned(),
            column: None,
            row: self.row,
        })
    }
}

/// What is wrong with a cell. It becomes an error if the column turns out to be needed as numbers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    kind: ErrorKind,
    pub(super) message: String,
    pub(super) column: Option<String>,
    pub(super) row: usize,
}

impl Fault {
    pub(super) fn to_error(&self) -> Error {
        let error = Error::new(self.kind, &self.message).at_row(self.row);
        self.column.iter().fold(error, |error, column| error.in_column(column))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reading {
    pub(super) mark: DecimalMark,
    /// Whether a cell is in more than the plain form.
    pub(super) is_decorated: bool,
    /// Whether a cell has a separator that can only stand between thousands.
    pub(super) proves_groups: bool,
    /// Whether a number has a decimal mark or an exponent.
    has_fractions: bool,
    pub(super) has_marks: bool,
    pub(super) first_not_a_number: Option<Fault>,
    /// The first cell whose one separator would be a decimal mark in the other reading.
    pub(super) first_doubt: Option<Fault>,
    /// Empty until a cell has one.
    pub(super) currency: String,
    exceeds_i64: bool,
    integer_digits: u64,
    fraction_digits: u64,
    first_leading_zero: Option<Fault>,
    first_code: Option<Fault>,
    rules_out_codes: bool,
    first_too_wide: Option<Fault>,
    scratch: String,
}

impl Reading {
    pub(super) fn new(mark: DecimalMark, currency: String) -> Self {
        Self {
            mark,
            is_decorated: false,
            proves_groups: false,
            has_fractions: false,
            has_marks: false,
            first_not_a_number: None,
            first_doubt: None,
            currency,
            exceeds_i64: false,
            integer_digits: 0,
            fraction_digits: 0,
            first_leading_zero: None,
            first_code: None,
            rules_out_codes: false,
            first_too_wide: None,
            scratch: String::new(),
        }
    }

    /// Takes in a cell that is not empty, and returns whether it is a number.
    #[inline]
    pub(super) fn observe(&mut self, cell: &[u8], place: Place<'_>) -> bool {
        if self.is_nothing_new(cell) {
            self.rules_out_codes = true;
            return true;
        }
        let mut plain = std::mem::take(&mut self.scratch);
        let outcome = self.observe_spelt(&String::from_utf8_lossy(cell), &mut plain, place);
        plain.clear();
        self.scratch = plain;
        let is_number = outcome.is_ok();
        if let (Err(error), None) = (outcome, &self.first_not_a_number) {
            self.first_not_a_number = place.of(error);
        }
        is_number
    }

    /// A count that grows whenever the reading learns something.
    pub(super) fn knowledge(&self) -> u64 {
        let faults = [
            &self.first_not_a_number,
            &self.first_doubt,
            &self.first_leading_zero,
            &self.first_code,
            &self.first_too_wide,
        ];
        let flags = [
            self.is_decorated,
            self.proves_groups,
            self.has_fractions,
            self.has_marks,
            self.exceeds_i64,
            self.rules_out_codes,
            !self.currency.is_empty(),
        ];
        let known = flags.into_iter().chain(faults.map(Option::is_some)).map(u64::from);
        known.sum::<u64>() + self.integer_digits + self.fraction_digits
    }

    /// The plain numbers from which it would learn nothing, if there are any.
    pub(super) fn known_limits(&self) -> Option<DigitLimits> {
        let integer = self.integer_digits.min(u8::MAX.into()) as u32;
        let knows_marks = self.has_marks && (self.is_decorated || self.mark == DecimalMark::Point);
        self.rules_out_codes.then_some(DigitLimits {
            whole: if self.exceeds_i64 { integer } else { integer.min(18) },
            integer,
            fraction: if knows_marks { self.fraction_digits.min(u8::MAX.into()) as u32 } else { 0 },
            mark: self.mark.sign() as u8,
        })
    }

    /// Whether a cell is a simple number within the digits seen so far, as nearly all are.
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
                [separator, group @ ..] if char::from(*separator) == self.mark.other().sign() => {
                    self.first_doubt.is_some()
                        && (4..=self.integer_digits.min(6)).contains(&(integer_digits + 3))
                        && group.len() == 3
                        && group.iter().all(u8::is_ascii_digit)
                }
                [mark, fraction @ ..] => {
                    char::from(*mark) == self.mark.sign()
                        && self.has_marks
                        && (self.is_decorated || self.mark == DecimalMark::Point)
                        && (1..=self.fraction_digits).contains(&(fraction.len() as u64))
                        && fraction.iter().all(u8::is_ascii_digit)
                }
            }
    }

    fn observe_spelt(&mut self, cell: &str, plain: &mut String, place: Place<'_>) -> Result<()> {
        let spelling = to_plain(cell, self.mark, plain);
        let Some((spelling, number)) = spelling.zip(DecimalText::parse(plain).ok()) else {
            return Err(self.why_no_number(cell));
        };
        let Spelling { currency, separators, may_be_code } = spelling;
        if self.currency.is_empty() {
            self.currency.push_str(currency);
        } else if !currency.is_empty() && currency != self.currency {
            let earlier = &self.currency;
            return Err(error!(
                Parse,
                "{cell:.100} is in another currency than the amounts in {earlier} above it"
            ));
        }
        let is_whole = !plain.contains(['.', 'e', 'E']);
        self.is_decorated |= plain != cell.strip_prefix('+').unwrap_or(cell);
        if let Some((_, count)) =
            separators.filter(|&(separator, _)| separator == self.mark.other().sign())
        {
            if count > 1 || plain.contains('.') {
                self.proves_groups = true;
            } else if self.first_doubt.is_none() {
                self.first_doubt = place.of(doubt(cell));
            }
        }
        self.has_fractions |= !is_whole;
        self.has_marks |= plain.contains('.');
        self.exceeds_i64 |= is_whole && plain.parse::<i64>().is_err();
        self.rules_out_codes |= !may_be_code;

        let as_text = |why| {
            place.of(error!(
                InvalidType,
                "{cell:.100} {why}, so the column is text; declare its type to read numbers"
            ))
        };
        if self.first_leading_zero.is_none()
            && is_whole
            && matches!(plain.trim_start_matches('-').as_bytes(), [b'0', _, ..])
        {
            self.first_leading_zero = as_text("has a leading zero");
        }
        if self.first_code.is_none() && may_be_code {
            self.first_code = as_text("may be a phone number or another code");
        }
        self.integer_digits = self.integer_digits.max(number.integer_digits());
        self.fraction_digits = self.fraction_digits.max(number.fraction_digits());
        if self.first_too_wide.is_none() && self.precision() > MAX_PRECISION.into() {
            // The parser stops counting in a huge exponent.
            let [before, after] = [self.integer_digits, self.fraction_digits].map(|count| {
                if count > 1_000_000 { "over a million".to_owned() } else { count.to_string() }
            });
            self.first_too_wide = place.of(error!(
                Overflow,
                "with {number} the column needs {before} digits before the point and {after} after it, \
                 and the limit is 76 in all; declare it as utf8 to keep it as text"
            ));
        }
        Ok(())
    }

    #[cold]
    fn why_no_number(&self, cell: &str) -> Error {
        match DecimalText::parse(cell) {
            Err(error) if !is_number(cell, self.mark.other()) => error,
            _ => {
                let mark = if self.mark == DecimalMark::Point { "point" } else { "comma" };
                error!(
                    Parse,
                    "\"{cell:.100}\" is not a number in a column whose decimal mark is the {mark}"
                )
            }
        }
    }

    fn precision(&self) -> u64 {
        (self.integer_digits + self.fraction_digits).max(1)
    }

    /// Whether a column of nothing but digits is still text.
    pub(super) fn are_codes(&self) -> bool {
        (self.first_leading_zero.is_some() && !self.has_marks)
            || (self.first_code.is_some() && !self.rules_out_codes)
    }

    /// Why it is.
    pub(super) fn why_codes(&mut self) -> Option<Fault> {
        (self.first_leading_zero.take().filter(|_| !self.has_marks))
            .or(self.first_code.take().filter(|_| !self.rules_out_codes))
    }

    /// The smallest type that holds every number.
    pub(super) fn dtype(self) -> Result<DType> {
        if !self.has_fractions && !self.exceeds_i64 {
            return Ok(DType::Primitive(PType::I64, Nullability::Nullable));
        }
        let decimal = DecimalDType::try_new(self.precision() as u8, self.fraction_digits as i8);
        self.first_too_wide
            .map_or(decimal, |fault| Err(fault.to_error()))
            .map(|decimal| DType::Decimal(decimal, Nullability::Nullable))
    }
}

pub(crate) fn is_number(cell: &str, mark: DecimalMark) -> bool {
    plain_number(cell, mark).is_some()
}

#[cold]
fn doubt(cell: &str) -> Error {
    let [point, comma] = DecimalMark::BOTH.map(|mark| plain_number(cell, mark).unwrap_or_default());
    error!(
        Parse,
        "{cell:.100} is ambiguous: {point:.100} with `--decimal-mark point`, and {comma:.100} with \
         `--decimal-mark comma` (`decimal_mark` in a program); choose one, or declare the column as utf8"
    )
}

fn plain_number(cell: &str, mark: DecimalMark) -> Option<String> {
    let mut plain = String::new();
    to_plain(cell, mark, &mut plain)?;
    DecimalText::parse(&plain).is_ok().then_some(plain)
}
