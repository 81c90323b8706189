//! Dates as people write them, such as `31/01/2026`, `2026.01.31` or `Jan 31, 2026 9:30 AM`.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Datelike, Month, NaiveDate, Timelike, Weekday};

use crate::temporal::days_since_1970;
use crate::written_time::{Cursor, Digits, NANOS_PER_SECOND, WrittenTime};
use crate::{Error, Result, TimeUnit, bail};

/// Which of the three numbers of a date comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// Then the month and the year.
    Day,
    /// Then the day and the year.
    Month,
    /// Then the month and the day.
    Year,
}

impl DateOrder {
    /// Each at the position of its discriminant.
    pub const ALL: [Self; 3] = [Self::Day, Self::Month, Self::Year];

    /// The name of the part that comes first.
    pub fn first_part(self) -> &'static str {
        ["day", "month", "year"][self as usize]
    }
}

/// A day, and perhaps a time on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// Since 1970.
    pub days: i32,
    /// The time of day.
    pub time: Option<WrittenTime>,
}

impl Moment {
    /// Since 1970, and in UTC if it has an offset.
    pub fn nanos(self) -> i128 {
        let time = self.time.unwrap_or_default();
        let seconds =
            i64::from(self.days) * TimeUnit::Second.per_day() - i64::from(time.offset.unwrap_or(0));
        i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(time.nanos)
    }
}

/// What all dates of a column have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateSpelling {
    /// Three numbers with this byte between them, of which the first has four digits.
    YearFirst(u8),
    /// The last has four digits.
    YearLast(u8),
    /// None has.
    ShortYear(u8),
    /// The month has a name.
    MonthName,
    /// That of a format that the user gave.
    Given,
}

/// A date whose order may be open.
#[derive(Clone, Copy, Debug)]
pub struct WrittenDate {
    /// How it is written.
    pub spelling: DateSpelling,
    /// The day that it is in each [`DateOrder`], if any.
    pub days: [Option<i32>; 3],
    /// The time after it.
    pub time: Option<WrittenTime>,
}

#[derive(Clone, Copy)]
enum Part {
    Number(Digits),
    Month(u32),
}

impl WrittenDate {
    /// Reads text without spaces around it. It is a date in at least one order.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut rest = Cursor(text);
        let date = Self::take(&mut rest)?;
        let time = if rest.0.is_empty() { None } else { Some(WrittenTime::parse(rest)?) };
        Some(Self { time, ..date })
    }

    /// Whether some text starts with a date, or with a month's name and a number, whatever follows.
    pub fn is_start_of(text: &[u8]) -> bool {
        let mut rest = Cursor(text);
        if Self::take(&mut rest).is_some() {
            return rest.0.first().is_none_or(|next| b" ,T".contains(next));
        }
        let mut rest = Cursor(text);
        skip_weekday(&mut rest);
        let has_month = matches!(part(&mut rest), Some(Part::Month(_)));
        separator(&mut rest);
        has_month && rest.digits(1).is_some()
    }

    #[inline]
    fn take(text: &mut Cursor<'_>) -> Option<Self> {
        let (spelling, days) = match padded_numbers(text) {
            Some((numbers, gap)) => of_numbers(numbers, gap)?,
            None => take_any(text)?,
        };
        if matches!(
            spelling,
            DateSpelling::YearFirst(b'.')
                | DateSpelling::YearLast(b'.')
                | DateSpelling::ShortYear(b'.')
        ) {
            text.take(".");
        }
        days.iter().any(Option::is_some).then_some(Self { spelling, days, time: None })
    }

    /// What it is in one order.
    pub fn moment(&self, order: DateOrder) -> Option<Moment> {
        self.days[order as usize].map(|days| Moment { days, time: self.time })
    }

    fn in_format(text: &[u8], format: &str) -> Option<Self> {
        let mut parsed = Parsed::new();
        let text = str::from_utf8(text).ok()?;
        let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(format)).ok()?;
        if parsed.to_naive_date().is_err() && parsed.day().is_none() {
            // A month stands for its first day.
            parsed.set_day(1).ok()?;
        }
        // `%Y` would take `26` for a year of antiquity.
        let date = parsed.to_naive_date().ok().filter(|date| date.year() >= 100)?;
        let time = match (parsed.hour_mod_12(), rest) {
            (None, "") => None,
            (None, rest) => Some(WrittenTime::parse(Cursor(rest.as_bytes()))?),
            (Some(_), "") => {
                let time = parsed.to_naive_time().ok()?;
                let seconds = i64::from(time.num_seconds_from_midnight());
                let nanos = seconds * NANOS_PER_SECOND + i64::from(time.nanosecond());
                Some(WrittenTime { nanos, offset: parsed.offset(), is_iso: false })
            }
            (Some(_), _) => return None,
        };
        Some(Self { spelling: DateSpelling::Given, days: [Some(date.to_epoch_days()); 3], time })
    }
}

/// A spelling, and the day in each order.
type Readings = (DateSpelling, [Option<i32>; 3]);

/// Takes a date such as `31/01/2026` or `2026-01-31`, whose parts are at known places.
#[inline]
fn padded_numbers(text: &mut Cursor<'_>) -> Option<([Digits; 3], u8)> {
    let (date, rest) = text.0.split_first_chunk::<10>()?;
    let (first, second) = if date[4].is_ascii_digit() { (2, 5) } else { (4, 7) };
    let number = |digits: &[u8]| {
        let value = digits
            .iter()
            .try_fold(0, |value, &digit| Some(10 * value + char::from(digit).to_digit(10)?));
        Some(Digits { value: value?, len: digits.len() })
    };
    let gap = Some(date[first])
        .filter(|&gap| gap == date[second] && matches!(gap, b'/' | b'.' | b'-'))?;
    let numbers =
        [number(&date[..first])?, number(&date[first + 1..second])?, number(&date[second + 1..])?];
    text.0 = Some(rest).filter(|rest| !rest.first().is_some_and(u8::is_ascii_digit))?;
    Some((numbers, gap))
}

fn take_any(text: &mut Cursor<'_>) -> Option<Readings> {
    skip_weekday(text);
    let (first, gap) = (part(text)?, separator(text));
    let (second, second_gap) = (part(text)?, separator(text));
    match [first, second, part(text)?] {
        [Part::Number(a), Part::Number(b), Part::Number(c)] => {
            of_numbers([a, b, c], gap.filter(|_| gap == second_gap)?)
        }
        parts => Some((DateSpelling::MonthName, [with_month_name(parts); 3])),
    }
}

fn word<'a>(text: &mut Cursor<'a>) -> &'a str {
    str::from_utf8(text.take_while(u8::is_ascii_alphabetic)).unwrap_or_default()
}

fn skip_weekday(text: &mut Cursor<'_>) {
    let mut rest = *text;
    if text.0.first().is_some_and(u8::is_ascii_alphabetic)
        && word(&mut rest).parse::<Weekday>().is_ok()
    {
        separator(&mut rest);
        *text = rest;
    }
}

fn part(text: &mut Cursor<'_>) -> Option<Part> {
    let Some(digits) = text.digits(4) else {
        let name = word(text);
        let name = if name.eq_ignore_ascii_case("sept") { "sep" } else { name };
        return Some(Part::Month(name.parse::<Month>().ok()?.number_from_month()));
    };
    if text.0.first().is_some_and(u8::is_ascii_lowercase) {
        let _is_ordinal = ["st", "nd", "rd", "th"].into_iter().any(|ending| text.take(ending));
    }
    Some(Part::Number(digits))
}

/// Takes what stands between two parts, and returns it if it may stand between numbers.
fn separator(text: &mut Cursor<'_>) -> Option<u8> {
    match text.take_while(|byte| b"/.-, ".contains(byte)) {
        &[sign @ (b'/' | b'.' | b'-')] | &[sign @ b'.', b' '] => Some(sign),
        _ => None,
    }
}

#[inline]
fn day_of(year: Digits, month: u32, day: Digits) -> Option<i32> {
    let year = match (year.len, year.value) {
        (4, year) => year,
        // As in POSIX.
        (2, year @ 69..) => 1900 + year,
        (2, year) => 2000 + year,
        _ => return None,
    };
    days_since_1970(year, month, day.value).filter(|_| day.len <= 2)
}

#[inline]
fn of_numbers([a, b, c]: [Digits; 3], gap: u8) -> Option<Readings> {
    let day = |year, month: Digits, day| day_of(year, month.value, day).filter(|_| month.len <= 2);
    Some(match (a.len, c.len) {
        (4, _) => (DateSpelling::YearFirst(gap), [day(a, b, c); 3]),
        (_, 4) => (DateSpelling::YearLast(gap), [day(c, b, a), day(c, a, b), None]),
        // `1.2.10` is a version.
        _ if gap == b'.' && a.len.min(b.len) < 2 => return None,
        _ => (DateSpelling::ShortYear(gap), [day(c, b, a), day(c, a, b), day(a, b, c)]),
    })
}

fn with_month_name(parts: [Part; 3]) -> Option<i32> {
    use Part::{Month, Number};
    match parts {
        [Number(year), Month(month), Number(day)] if year.len == 4 => day_of(year, month, day),
        [Number(day), Month(month), Number(year)] | [Month(month), Number(day), Number(year)] => {
            day_of(year, month, day)
        }
        _ => None,
    }
}

/// What settles the order of dates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DateStyle {
    /// That order, in any spelling.
    Order(DateOrder),
    /// A format as `strftime` takes it.
    Format(Arc<str>),
    /// Nothing does, so only the spellings that have one order are read.
    Evident,
}

impl DateStyle {
    /// Reads a date in this style, or one whose order is plain from its spelling.
    #[inline]
    pub fn written(&self, text: &[u8]) -> Option<WrittenDate> {
        match self {
            Self::Order(order) => WrittenDate::parse(text).and_then(|date| {
                Some(WrittenDate { days: [Some(date.days[*order as usize]?); 3], ..date })
            }),
            Self::Format(format) => {
                WrittenDate::in_format(text, format).or_else(|| Self::Evident.written(text))
            }
            Self::Evident => WrittenDate::parse(text).filter(|date| {
                matches!(date.spelling, DateSpelling::YearFirst(_) | DateSpelling::MonthName)
            }),
        }
    }

    /// The moment that some text is in this style.
    #[inline]
    pub fn read(&self, text: &[u8]) -> Option<Moment> {
        self.written(text)?.moment(DateOrder::Day)
    }
}

impl fmt::Display for DateStyle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Order(order) => write!(f, "{}-first", order.first_part()),
            Self::Format(format) => f.write_str(format),
            Self::Evident => f.write_str("%Y-%m-%d"),
        }
    }
}

impl FromStr for DateStyle {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut orders = DateOrder::ALL.into_iter().map(Self::Order);
        if let Some(order) = orders.find(|order| order.to_string().eq_ignore_ascii_case(text)) {
            return Ok(order);
        }
        // A format is whole if it can read back what it has written.
        let sample = DateTime::from_timestamp(1_700_000_000, 0).expect("a moment of 2023");
        let mut written = String::new();
        let is_whole = !text.contains(char::is_control)
            && sample.format(text).write_to(&mut written).is_ok()
            && WrittenDate::in_format(written.as_bytes(), text)
                .and_then(|date| NaiveDate::from_epoch_days(date.days[0]?))
                .is_some_and(|date| date.with_day(1) == sample.date_naive().with_day(1));
        if !is_whole {
            bail!(
                InvalidArgument,
                "a date format is day-first, month-first, year-first, or has at least a month and a \
                 year, as in %d/%m/%Y; {text:?} is none"
            );
        }
        Ok(Self::Format(text.into()))
    }
}
