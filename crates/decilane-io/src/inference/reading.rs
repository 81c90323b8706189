//! What a column's cells are if they are numbers with one decimal mark.

use decilane_dtype::internal::{DecimalText, hex_digits, parse_iso_date};
use decilane_dtype::{DType, Error, Result, error};
use decilane_lanes::internal::DigitLimits;

use super::Conventions;
use super::digits::Digits;
use super::fault::{Fault, NULL_HINT, Place};
use super::notation::{DecimalMark, Spelling, is_number, number_in, to_plain};
use super::units::{LedgerSide, Leniency, Units, without_currency};
use crate::text::ENCODING_HINT;

const UNITS_HINT: &str = "to read the numbers all the same, as when grouping by currency, pass \
     `--ignore-units` (`ignore_units` in a program)";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reading {
    pub(super) mark: DecimalMark,
    leniency: Leniency,
    /// Whether a cell would be no number without it.
    pub(super) needs_leniency: bool,
    /// Whether a cell is in more than the plain form.
    pub(super) is_decorated: bool,
    /// Whether a cell has a separator that can only stand between thousands.
    pub(super) proves_groups: bool,
    pub(super) has_marks: bool,
    pub(super) first_not_a_number: Option<Fault>,
    /// The first cell whose one separator would be a decimal mark in the other reading.
    pub(super) first_doubt: Option<Fault>,
    /// Empty until a cell has one.
    pub(super) currency: String,
    /// Whether a number that is not zero has neither a percent sign nor a side.
    pub(super) has_bare: bool,
    /// The first cell beside which such a number has two readings.
    pub(super) first_at_odds_with_bare: Option<Fault>,
    /// Whether a number has `DR` or `CR`.
    pub(super) has_sides: bool,
    pub(super) digits: Digits,
    first_leading_zero: Option<Fault>,
    first_code: Option<Fault>,
    pub(super) rules_out_codes: bool,
    first_too_wide: Option<Fault>,
    scratch: String,
}

impl Reading {
    pub(super) fn new(mark: DecimalMark, leniency: Leniency, currency: String) -> Self {
        Self {
            mark,
            leniency,
            needs_leniency: false,
            is_decorated: false,
            proves_groups: false,
            has_marks: false,
            first_not_a_number: None,
            first_doubt: None,
            currency,
            // Without leniency it is of no interest.
            has_bare: leniency == Leniency::None,
            first_at_odds_with_bare: None,
            has_sides: false,
            digits: Digits::default(),
            first_leading_zero: None,
            first_code: None,
            rules_out_codes: false,
            first_too_wide: None,
            scratch: String::new(),
        }
    }

    /// Takes in a cell that is not empty, and returns whether it is a number.
    #[inline]
    pub(super) fn observe(
        &mut self,
        cell: &[u8],
        conventions: &Conventions,
        place: Place<'_>,
    ) -> bool {
        if self.is_nothing_new(cell) {
            self.rules_out_codes = true;
            self.has_bare = self.has_bare || is_nonzero(cell);
            return true;
        } else if self.without_known_unit(cell).is_some_and(|number| self.is_nothing_new(number)) {
            return true;
        } else if self.first_not_a_number.is_some() && parse_iso_date(cell).is_some() {
            return false;
        }
        let mut plain = std::mem::take(&mut self.scratch);
        let is_number =
            self.observe_spelt(&String::from_utf8_lossy(cell), &mut plain, conventions, place);
        plain.clear();
        self.scratch = plain;
        is_number
    }

    /// A cell without the column's currency, if that is no news.
    fn without_known_unit<'a>(&self, cell: &'a [u8]) -> Option<&'a [u8]> {
        let is_code = self.currency.ends_with(|last: char| last.is_ascii_alphabetic());
        let is_known = self.is_decorated
            && self.rules_out_codes
            && self.has_bare
            && (self.needs_leniency || !is_code);
        is_known.then(|| without_currency(cell, &self.currency))?
    }

    /// The error is made only if it is the first.
    fn refuse(&mut self, place: Place<'_>, why: impl FnOnce(&Self) -> Error) {
        if self.first_not_a_number.is_none() {
            self.first_not_a_number = place.of(why(self));
        }
    }

    /// A count that grows whenever the reading learns something.
    pub(super) fn knowledge(&self) -> u64 {
        let faults = [
            &self.first_not_a_number,
            &self.first_doubt,
            &self.first_leading_zero,
            &self.first_code,
            &self.first_too_wide,
            &self.first_at_odds_with_bare,
        ];
        let flags = [
            self.is_decorated,
            self.proves_groups,
            self.needs_leniency,
            self.has_bare,
            self.has_sides,
            self.digits.has_fractions,
            self.has_marks,
            self.digits.exceeds_i64,
            self.rules_out_codes,
            !self.currency.is_empty(),
        ];
        let known = flags.into_iter().chain(faults.map(Option::is_some)).map(u64::from);
        known.sum::<u64>() + self.digits.integer + self.digits.fraction
    }

    /// The plain numbers from which it would learn nothing, if there are any.
    pub(super) fn known_limits(&self) -> Option<DigitLimits> {
        let integer = self.digits.integer.min(u8::MAX.into()) as u32;
        let knows_marks = self.has_marks && (self.is_decorated || self.mark == DecimalMark::Point);
        (self.rules_out_codes && self.has_bare).then_some(DigitLimits {
            whole: if self.digits.exceeds_i64 { integer } else { integer.min(18) },
            integer,
            fraction: if knows_marks { self.digits.fraction.min(u8::MAX.into()) as u32 } else { 0 },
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
        integer_digits <= self.digits.integer
            && match rest {
                [] => integer_digits < 19 || self.digits.exceeds_i64,
                [separator, group @ ..] if char::from(*separator) == self.mark.other().sign() => {
                    self.first_doubt.is_some()
                        && (4..=self.digits.integer.min(6)).contains(&(integer_digits + 3))
                        && group.len() == 3
                        && group.iter().all(u8::is_ascii_digit)
                }
                [mark, fraction @ ..] => {
                    char::from(*mark) == self.mark.sign()
                        && self.has_marks
                        && (self.is_decorated || self.mark == DecimalMark::Point)
                        && (1..=self.digits.fraction).contains(&(fraction.len() as u64))
                        && fraction.iter().all(u8::is_ascii_digit)
                }
            }
    }

    fn observe_spelt(
        &mut self,
        cell: &str,
        plain: &mut String,
        conventions: &Conventions,
        place: Place<'_>,
    ) -> bool {
        let spelling = to_plain(cell, self.mark, conventions.negative_side(), plain)
            .filter(|spelling| self.leniency != Leniency::None || !spelling.units.need_leniency());
        let Some((spelling, number)) =
            spelling.and_then(|spelling| Some((spelling, DecimalText::parse(plain).ok()?)))
        else {
            self.refuse(place, |reading| reading.why_no_number(cell));
            return false;
        };
        let Spelling { units, separators, may_be_code } = spelling;
        let digits = Digits::of(&number, plain);
        let is_whole = !digits.has_fractions;
        let may_be_code = may_be_code
            || (self.leniency == Leniency::Tentative && is_whole && units.may_name(cell));
        self.rules_out_codes |= !may_be_code;
        if !self.observe_units(cell, units, conventions, place) {
            self.refuse(place, |reading| reading.why_another_unit(cell));
            // It still shows that the column is meant as numbers.
            return self.leniency != Leniency::None;
        }
        self.has_bare |= !units.is_percent() && units.side.is_none() && is_nonzero(cell.as_bytes());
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
        self.has_marks |= plain.contains('.');

        let as_text = |why| {
            place.of(error!(
                InvalidType,
                "{cell:.100} {why}; declare the column's type to read numbers, and not text"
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
        self.digits.add(digits);
        if self.first_too_wide.is_none() && self.digits.are_too_many() {
            let excess = self.digits.excess();
            self.first_too_wide = place.of(error!(Overflow, "with {number} the column {excess}"));
        }
        true
    }

    /// Returns whether they go with those above.
    fn observe_units(
        &mut self,
        cell: &str,
        units: Units<'_>,
        conventions: &Conventions,
        place: Place<'_>,
    ) -> bool {
        let (unit, ignores_units) = (units.unit(), conventions.ignores_units);
        self.needs_leniency |= units.need_leniency();
        self.has_sides |= units.side.is_some();
        if self.currency.is_empty() {
            self.currency.push_str(unit);
        } else if !unit.is_empty() && unit != self.currency {
            if !ignores_units || self.leniency == Leniency::None {
                return false;
            }
            self.needs_leniency = true;
        }
        if self.first_at_odds_with_bare.is_some() {
            return true;
        } else if units.is_percent() && !ignores_units {
            self.first_at_odds_with_bare = place.of(error!(
                Parse,
                "{cell:.100} is a percentage, and other cells have no percent sign; {UNITS_HINT}"
            ));
        } else if units.side == Some(LedgerSide::Credit) && conventions.negative.is_none() {
            self.first_at_odds_with_bare = place.of(error!(
                Parse,
                "{cell:.100} is marked as a credit, and other amounts have no mark; say which side \
                 is negative with `--negative cr` or `--negative dr` (`negative` in a program)"
            ));
        }
        true
    }

    #[cold]
    fn why_another_unit(&self, cell: &str) -> Error {
        let earlier = &self.currency;
        error!(
            Parse,
            "{cell:.100} is in another currency or unit than the amounts in {earlier} above it; {UNITS_HINT}"
        )
    }

    #[cold]
    fn why_no_number(&self, cell: &str) -> Error {
        match DecimalText::parse(cell) {
            _ if hex_digits(cell.as_bytes()).is_some() => error!(
                Parse,
                "{cell:.100} is hex, which is not taken for a number, since addresses look the same; \
                 if it is one, declare the column as uint256 with `--type` (`types` in a program)"
            ),
            Err(error) if cell.contains(char::REPLACEMENT_CHARACTER) => {
                error.with_hint(ENCODING_HINT)
            }
            Err(error) if !is_number(cell, self.mark.other()) => {
                let may_be_marker = !cell.contains(|character: char| character.is_ascii_digit());
                if may_be_marker { error.with_hint(NULL_HINT) } else { error }
            }
            _ => {
                let mark = if self.mark == DecimalMark::Point { "point" } else { "comma" };
                error!(
                    Parse,
                    "\"{cell:.100}\" is not a number in a column whose decimal mark is the {mark}"
                )
            }
        }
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
    pub(super) fn dtype(&self) -> Result<DType> {
        self.digits
            .dtype()
            .map_err(|error| self.first_too_wide.as_ref().map_or(error, Fault::to_error))
    }
}

fn is_nonzero(cell: &[u8]) -> bool {
    cell.iter().any(|byte| (b'1'..=b'9').contains(byte))
}

#[cold]
fn doubt(cell: &str) -> Error {
    let [point, comma] = DecimalMark::BOTH.map(|mark| number_in(cell, mark).unwrap_or_default());
    error!(
        Parse,
        "{cell:.100} is ambiguous: {point:.100} with `--decimal-mark point`, and {comma:.100} with \
         `--decimal-mark comma` (`decimal_mark` in a program); choose one, or declare the column as utf8"
    )
}
