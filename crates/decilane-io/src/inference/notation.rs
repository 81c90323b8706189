//! Numbers as people write them, such as `(1.234,50 €)`, turned into the plain form that casts read.

use std::str::FromStr;

use decilane_array::{Array, ArrayRef, BitmapBuilder, Utf8Array};
use decilane_dtype::{Error, Result, bail};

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
    pub(super) currency: &'a str,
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
    plain: &mut String,
) -> Option<Spelling<'a>> {
    let (sign, currency, body) = undecorated(cell);
    // Spreadsheets show an amount of zero as `$ -`.
    if body.is_empty() && sign == Some('-') && !currency.is_empty() {
        plain.push('0');
        return Some(Spelling { currency, ..Spelling::default() });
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
    plain.extend(sign.filter(|&sign| sign == '-'));
    plain.extend(whole.chars().filter(char::is_ascii_digit));
    plain.extend(
        rest.chars().map(|character| if character == mark.sign() { '.' } else { character }),
    );

    let has_full_groups =
        |count| count > 1 && whole.bytes().take(3).all(|byte| byte.is_ascii_digit());
    let may_be_code = rest.is_empty()
        && currency.is_empty()
        && sign != Some('-')
        && separators.is_some_and(|(separator, count)| {
            (separator == '.' || SPACES.contains(&separator))
                && (sign.is_some() || has_full_groups(count))
        });
    Some(Spelling { currency, separators, may_be_code })
}

/// The sign, the currency and what is left. Parentheses are a minus.
fn undecorated(cell: &str) -> (Option<char>, &str, &str) {
    let (mut sign, mut currency, mut rest) = (None, "", cell.trim());
    loop {
        let negated = (rest.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')))
            .or(rest.strip_prefix(MINUS_SIGNS))
            .or(rest.strip_suffix(MINUS_SIGNS));
        let signed =
            negated.map(|inner| ('-', inner)).or(rest.strip_prefix('+').map(|inner| ('+', inner)));
        if let Some((found, inner)) = signed.filter(|_| sign.is_none()) {
            (sign, rest) = (Some(found), inner.trim());
        } else if let Some((found, inner)) = split_currency(rest).filter(|_| currency.is_empty()) {
            (currency, rest) = (found, inner.trim());
        } else {
            return (sign, currency, rest);
        }
    }
}

/// Takes a sign such as `€` from either end, or one such as `R$` from the start.
fn split_currency(text: &str) -> Option<(&str, &str)> {
    let is_currency = |character| matches!(character, '$' | '¢'..='¥' | '֏' | '৳' | '฿' | '៛' | '₠'..='⃀' | '﷼' | '＄' | '￡' | '￥' | '￦');
    let letters = text.bytes().take(2).take_while(u8::is_ascii_uppercase).count();
    let after =
        text[letters..].strip_prefix(|first| is_currency(first) && (letters == 0 || first == '$'));
    match after {
        Some(rest) => Some((&text[..text.len() - rest.len()], rest)),
        None => text.strip_suffix(is_currency).map(|rest| (&text[rest.len()..], rest)),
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

/// A column of cells in plain form, in which a blank one is null. One that is no number stays as it
/// is, for the cast to refuse.
pub(crate) fn to_plain_column(cells: &ArrayRef, mark: DecimalMark) -> Result<ArrayRef> {
    let cells = cells.execute::<Utf8Array>()?;
    let (mut offsets, mut text) = (vec![0], String::with_capacity(cells.text().len()));
    let mut valid = BitmapBuilder::with_capacity(cells.len());
    for row in 0..cells.len() {
        let cell = cells.value(row).unwrap_or_default().trim_ascii();
        if to_plain(cell, mark, &mut text).is_none() {
            text.push_str(cell);
        }
        offsets.push(text.len() as i64);
        valid.push(!cell.is_empty());
    }
    Utf8Array::try_new(offsets.into(), text.into(), valid.finish().into()).map(Array::into_array)
}
