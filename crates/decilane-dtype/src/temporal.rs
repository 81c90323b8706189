//! Dates and timestamps as ISO 8601 text.

use std::fmt;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat};

use crate::written_date::{DateOrder, DateSpelling, Moment, WrittenDate};
use crate::{Result, bail, error};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = TimeUnit::Second.per_day();

/// The tick of a timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeUnit {
    /// `timestamp(0)`.
    Second,
    /// `timestamp(3)`.
    Millisecond,
    /// `timestamp(6)`.
    Microsecond,
    /// `timestamp(9)`.
    Nanosecond,
}

impl TimeUnit {
    /// The number of ticks in a second.
    pub const fn per_second(self) -> i64 {
        1000i64.pow(self as u32)
    }

    /// The number of ticks in a day.
    pub const fn per_day(self) -> i64 {
        86_400 * self.per_second()
    }

    fn nanos(self) -> i128 {
        NANOS_PER_SECOND / i128::from(self.per_second())
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["s", "ms", "us", "ns"][*self as usize])
    }
}

/// The days since 1970 of a date that is written exactly as `2026-01-31`.
#[inline]
pub fn parse_iso_date(text: &[u8]) -> Option<i32> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else {
        return None;
    };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|byte| u32::from(byte.wrapping_sub(b'0')));
    if digits.iter().fold(false, |is_other, &digit| is_other | (digit > 9)) {
        return None;
    }
    let pair = |index: usize| 10 * digits[index] + digits[index + 1];
    days_since_1970(100 * pair(0) + pair(2), pair(4), pair(6))
}

/// chrono takes three times as long, in a call that is not inlined.
#[inline]
pub(crate) fn days_since_1970(year: u32, month: u32, day: u32) -> Option<i32> {
    const DAYS_BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    const YEAR_0_TO_1970: i32 = 719_528;
    let &[before, after] = DAYS_BEFORE.get((month as usize).checked_sub(1)?..)?.first_chunk()?;
    let is_leap = year.is_multiple_of(if year.is_multiple_of(100) { 400 } else { 4 });
    let month_len = after - before + u32::from(is_leap & (month == 2));
    let earlier_leap_years = year.div_ceil(4) - year.div_ceil(100) + year.div_ceil(400);
    let days = 365 * year + earlier_leap_years + before + u32::from(is_leap & (month > 2)) + day;
    (1..=month_len).contains(&day).then_some(days as i32 - 1 - YEAR_0_TO_1970)
}

/// The reverse of [`parse_iso_date`], for the years 0 to 9999.
#[inline]
pub fn format_iso_date(days: i32) -> Option<[u8; 10]> {
    let date = NaiveDate::from_epoch_days(days)?;
    let year = u32::try_from(date.year()).ok().filter(|&year| year <= 9999)?;
    let pair = |number: u32| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
    let ([y0, y1], [y2, y3]) = (pair(year / 100), pair(year % 100));
    let ([m0, m1], [d0, d1]) = (pair(date.month()), pair(date.day()));
    Some([y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1])
}

/// chrono would take `01-02-03` for a day of the year 1.
fn has_short_year(text: &str) -> bool {
    (1..=2).contains(&text.trim_start().bytes().take_while(u8::is_ascii_digit).count())
}

pub(crate) fn parse_date(text: &str) -> Result<i128> {
    let date = text.trim().parse::<NaiveDate>().ok().filter(|_| !has_short_year(text));
    let date = date.ok_or_else(|| error!(Parse, "{text:?} is not a date such as 2026-01-31"))?;
    Ok((date.and_time(NaiveTime::MIN).and_utc().timestamp() / SECONDS_PER_DAY).into())
}

/// Reads a date such as `2026-01-31`, and any time after it.
pub fn parse_iso_moment(text: &str) -> Option<Moment> {
    let date = WrittenDate::parse(text.trim().as_bytes())?;
    date.moment(DateOrder::Year).filter(|_| date.spelling == DateSpelling::YearFirst(b'-'))
}

/// The ticks in some nanoseconds, which were read from `text`.
pub fn whole_ticks(nanos: i128, unit: TimeUnit, text: &str) -> Result<i128> {
    if nanos % unit.nanos() != 0 {
        bail!(Overflow, "{text:?} is finer than timestamp({unit})");
    }
    Ok(nanos / unit.nanos())
}

/// A time with an offset is moved to UTC, and a date alone means its midnight.
pub(crate) fn parse_timestamp(text: &str, unit: TimeUnit) -> Result<i128> {
    if let Some(moment) = parse_iso_moment(text) {
        return whole_ticks(moment.nanos(), unit, text);
    }
    // chrono also knows leap seconds, and years with a sign.
    let iso = text.trim().replacen(' ', "T", 1);
    let moment = iso
        .parse::<NaiveDateTime>()
        .or_else(|_| DateTime::parse_from_rfc3339(&iso).map(|moment| moment.naive_utc()))
        .or_else(|_| iso.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN)))
        .ok()
        .filter(|_| !has_short_year(text))
        .ok_or_else(|| error!(Parse, "{text:?} is not a timestamp such as 2026-01-31 23:59:00"))?
        .and_utc();
    let nanos = i128::from(moment.timestamp()) * NANOS_PER_SECOND
        + i128::from(moment.timestamp_subsec_nanos());
    // chrono drops the digits after the ninth.
    let fraction =
        iso.split_once('.').map_or("", |(_, rest)| rest).bytes().take_while(u8::is_ascii_digit);
    if fraction.skip(9).any(|digit| digit != b'0') {
        bail!(Overflow, "{text:?} is finer than timestamp({unit})");
    }
    whole_ticks(nanos, unit, text)
}

/// A value beyond the calendar's 262,000 years is shown as its count.
pub(crate) fn format_date(days: i64, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match DateTime::from_timestamp(days * SECONDS_PER_DAY, 0) {
        Some(moment) => write!(f, "{}", moment.date_naive()),
        None => write!(f, "{days} days"),
    }
}

pub(crate) fn format_timestamp(
    ticks: i64,
    unit: TimeUnit,
    zoned: bool,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let nanos = i128::from(ticks.rem_euclid(unit.per_second())) * unit.nanos();
    match DateTime::from_timestamp(ticks.div_euclid(unit.per_second()), nanos as u32) {
        Some(moment) if zoned => f.write_str(&moment.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
        Some(moment) => write!(f, "{}T{}", moment.date_naive(), moment.time()),
        None => write!(f, "{ticks} {unit}"),
    }
}
