//! Dates and timestamps as ISO 8601 text.

use std::fmt;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat};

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

pub(crate) fn parse_date(text: &str) -> Result<i128> {
    let date: NaiveDate = text
        .trim()
        .parse()
        .map_err(|_| error!(Parse, "{text:?} is not a date such as 2026-01-31"))?;
    Ok((date.and_time(NaiveTime::MIN).and_utc().timestamp() / SECONDS_PER_DAY).into())
}

/// A time with an offset is moved to UTC, and a date alone means its midnight.
pub(crate) fn parse_timestamp(text: &str, unit: TimeUnit) -> Result<i128> {
    let iso = text.trim().replacen(' ', "T", 1);
    let moment = iso
        .parse::<NaiveDateTime>()
        .or_else(|_| DateTime::parse_from_rfc3339(&iso).map(|moment| moment.naive_utc()))
        .or_else(|_| iso.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN)))
        .map_err(|_| error!(Parse, "{text:?} is not a timestamp such as 2026-01-31 23:59:00"))?
        .and_utc();
    let nanos = i128::from(moment.timestamp()) * NANOS_PER_SECOND
        + i128::from(moment.timestamp_subsec_nanos());
    // chrono drops the digits after the ninth.
    let fraction =
        iso.split_once('.').map_or("", |(_, rest)| rest).bytes().take_while(u8::is_ascii_digit);
    if nanos % unit.nanos() != 0 || fraction.skip(9).any(|digit| digit != b'0') {
        bail!(Overflow, "{text:?} is finer than timestamp({unit})");
    }
    Ok(nanos / unit.nanos())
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
