//! Numbers as people write them, such as `(1.234,50 €)`, turned into the plain form that casts read.

use std::str::FromStr;

use decilane_array::{Array, ArrayRef, BitmapBuilder, Utf8Array};
use decilane_dtype::internal::DecimalText;
use decilane_dtype::{DecimalScalar, Error, Result, bail};

use super::Conventions;
use super::units::{LedgerSide, Units, without_currency};

const MINUS_SIGNS: [char; 3] = ['-', '\u{2212}', '\u{2013}'];
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\u{2009}'];
const APOSTROPHES: [char; 2] = ['\'', '\u{2019}'];

/// What stands between a number's whole part and its fraction in text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DecimalMark {
    /// As in `1,234.50`.
    Point,
    /// As in `1.234,50`.
    Comma,
}

impl DecimalMark {
    pub(crate) const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    pub(super) fn sign(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    pub(super) fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// Reads `point` or `.`, and `comma` or `,`.
impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.trim().to_ascii_lowercase().as_str() {
            "point" | "." => Self::Point,
            "comma" | "," => Self::Comma,
            _ => bail!(InvalidArgument, "a decimal mark is `point` or `comma`, not {name:?}"),
        })
    }
}

/// How one number was written.
#[derive(Clone, Copy, Default)]
pub(super) struct Spelling<'a> {
    pub(super) units: Units<'a>,
    /// The character between the groups of digits, and how often it stands.
    pub(super) separators: Option<(char, usize)>,
    /// Whether it is written as phone numbers and network addresses are, such as `612 345 678`.
    pub(super) may_be_code: bool,
}

/// Appends a cell's number in plain form. Whether what follows its whole part is well formed is
/// left to the parser.
pub(super) fn to_plain<'a>(
    cell: &'a str,
    mark: DecimalMark,
    negative: LedgerSide,
    plain: &mut String,
) -> Option<Spelling<'a>> {
    let (sign, units, body) = undecorated(cell);
    let currency = units.currency;
    // Spreadsheets show an amount of zero as `$ -`.
    if body.is_empty() && sign == Some('-') && !currency.is_empty() {
        plain.push('0');
        return Some(Spelling { units, ..Spelling::default() });
    }
    if !body.starts_with(|first: char| first.is_ascii_digit() || first == mark.sign()) {
        return None;
    }
    let (whole, rest) = body.split_at(body.find([mark.sign(), 'e', 'E']).unwrap_or(body.len()));
    let separators = match whole.chars().find(|character| !character.is_ascii_digit()) {
        Some(separator) => Some((separator, separator_count(whole, separator, mark)?)),
        None => None,
    };
    if mark == DecimalMark::Comma && (rest.contains('.') || rest == ",") {
        return None;
    }
    let is_negative = match (sign, units.side.map(|side| side == negative)) {
        (Some('-'), Some(false)) | (Some('+'), Some(true)) => return None,
        (_, by_side) => by_side.unwrap_or(sign == Some('-')),
    };
    if units.is_percent() && (!currency.is_empty() || rest.contains(['e', 'E'])) {
        return None;
    }
    plain.extend(is_negative.then_some('-'));
    plain.extend(whole.chars().filter(char::is_ascii_digit));
    plain.extend(
        rest.chars().map(|character| if character == mark.sign() { '.' } else { character }),
    );
    if units.is_percent() {
        plain.push_str("e-2");
    }

    let has_full_groups =
        |count| count > 1 && whole.bytes().take(3).all(|byte| byte.is_ascii_digit());
    let may_be_code = rest.is_empty()
        && units.unit().is_empty()
        && sign != Some('-')
        && separators.is_some_and(|(separator, count)| {
            (separator == '.' || SPACES.contains(&separator))
                && (sign.is_some() || has_full_groups(count))
        });
    Some(Spelling { units, separators, may_be_code })
}

/// The sign, the units and what is left. Parentheses are a minus.
fn undecorated(cell: &str) -> (Option<char>, Units<'_>, &str) {
    let (mut sign, mut units, mut rest) = (None, Units::default(), cell.trim());
    loop {
        let negated = (rest.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')))
            .or(rest.strip_prefix(MINUS_SIGNS))
            .or(rest.strip_suffix(MINUS_SIGNS));
        let signed =
            negated.map(|inner| ('-', inner)).or(rest.strip_prefix('+').map(|inner| ('+', inner)));
        if let Some((found, inner)) = signed.filter(|_| sign.is_none()) {
            (sign, rest) = (Some(found), inner.trim());
        } else if let Some(inner) = units.take(rest) {
            rest = inner.trim();
        } else {
            return (sign, units, rest);
        }
    }
}

/// Groups have three digits or, as in India, two before the last.
fn separator_count(whole: &str, separator: char, mark: DecimalMark) -> Option<usize> {
    let is_separator = separator == mark.other().sign()
        || SPACES.contains(&separator)
        || APOSTROPHES.contains(&separator);
    let (first, rest) = whole.split_once(separator)?;
    let is_group =
        |group: &str, len| group.len() == len && group.bytes().all(|byte| byte.is_ascii_digit());
    let has_groups_of = |len| {
        let mut groups = rest.rsplit(separator);
        first.len() <= len
            && groups.next().is_some_and(|last| is_group(last, 3))
            && groups.all(|group| is_group(group, len))
    };
    (is_separator
        && !first.starts_with('0')
        && (has_groups_of(3) || separator == ',' && has_groups_of(2)))
    .then(|| whole.matches(separator).count())
}

/// The plain form of a cell that is a number, with any units.
pub(super) fn number_in(cell: &str, mark: DecimalMark) -> Option<String> {
    let mut plain = String::new();
    to_plain(cell, mark, LedgerSide::Debit, &mut plain)?;
    DecimalText::parse(&plain).is_ok().then_some(plain)
}

pub(crate) fn value_in(cell: &[u8], mark: DecimalMark) -> Option<DecimalScalar> {
    number_in(str::from_utf8(cell).ok()?, mark)?.parse().ok()
}

/// Whether a cell is a number with either mark, and any units.
pub(crate) fn has_value(cell: &[u8]) -> bool {
    DecimalMark::BOTH.into_iter().any(|mark| value_in(cell, mark).is_some())
}

/// Whether a cell is a number even in a column that is only carried.
pub(crate) fn is_number(cell: &str, mark: DecimalMark) -> bool {
    let mut plain = String::new();
    to_plain(cell, mark, LedgerSide::Debit, &mut plain)
        .is_some_and(|spelling| !spelling.units.need_leniency())
        && DecimalText::parse(&plain).is_ok()
}

/// Appends a number that has at most a minus, a decimal mark and a known currency, as most have.
#[inline]
fn push_simple(cell: &[u8], currency: &str, mark: DecimalMark, plain: &mut String) -> bool {
    let number = without_currency(cell, currency).unwrap_or(cell);
    let unsigned = number.strip_prefix(b"-").unwrap_or(number);
    let mark = mark.sign() as u8;
    let is_simple = unsigned.last().is_some_and(u8::is_ascii_digit)
        && unsigned.iter().all(|&byte| byte.is_ascii_digit() || byte == mark);
    if is_simple {
        plain.extend(number.iter().map(|&byte| if byte == mark { '.' } else { byte.into() }));
    }
    is_simple
}

/// A column of cells without their spaces, in which a blank one or a marker is null. With a `mark`,
/// numbers are in plain form. Any other cell stays as it is, for the cast to refuse.
pub(super) fn to_plain_column(
    cells: &Utf8Array,
    mark: Option<DecimalMark>,
    conventions: &Conventions,
) -> Result<ArrayRef> {
    let (mut offsets, mut text) = (vec![0], String::with_capacity(cells.text().len()));
    let mut valid = BitmapBuilder::with_capacity(cells.len());
    let negative = conventions.negative_side();
    let mut currency = "";
    for row in 0..cells.len() {
        let cell = cells.value(row).unwrap_or_default().trim_ascii();
        let is_valid = !conventions.is_null(cell.as_bytes());
        match mark {
            _ if !is_valid => {}
            None => text.push_str(cell),
            Some(mark) if push_simple(cell.as_bytes(), currency, mark, &mut text) => {}
            Some(mark) => match to_plain(cell, mark, negative, &mut text) {
                Some(spelling) => currency = spelling.units.unit(),
                None => text.push_str(cell),
            },
        }
        offsets.push(text.len() as i64);
        valid.push(is_valid);
    }
    Utf8Array::try_new(offsets.into(), text.into(), valid.finish().into()).map(Array::into_array)
}
