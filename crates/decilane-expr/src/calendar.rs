//! The functions of dates.

use std::str::FromStr;

use chrono::{Datelike, Days, NaiveDate};
use decilane_array::{Array, ArrayRef, PrimitiveArray, TemporalArray, Validity};
use decilane_dtype::{DType, Error, Nullability, PType, Result, TimeUnit, bail, error};
use decilane_lanes::{Block, LaneVec, RowMask};

use crate::execute::to_bitmap;
use crate::parse::SQL_HINT;
use crate::zone::Zone;

pub(crate) const DIGITS_HINT: &str = "for dates that a file writes as 20260131, give `--date-format %Y%m%d` (`date_format` in a program)";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum DateFunction {
    Year,
    Month,
    Day,
    /// `date_trunc`.
    StartOf(Period),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Period {
    Year,
    Quarter,
    Month,
    /// From Monday.
    Week,
    Day,
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "year" => Self::Year,
            "quarter" => Self::Quarter,
            "month" => Self::Month,
            "week" => Self::Week,
            "day" => Self::Day,
            _ => bail!(
                InvalidArgument,
                "`date_trunc` takes 'year', 'quarter', 'month', 'week' or 'day' and then a date; {SQL_HINT}"
            ),
        })
    }
}

impl DateFunction {
    pub(crate) fn result_type(self) -> DType {
        match self {
            Self::StartOf(_) => DType::Date(Nullability::NonNullable),
            _ => DType::Primitive(PType::I32, Nullability::NonNullable),
        }
    }

    fn of(self, date: NaiveDate) -> Option<i32> {
        let first_of = |month| NaiveDate::from_ymd_opt(date.year(), month, 1);
        let start = match self {
            Self::Year => return Some(date.year()),
            Self::Month => return Some(date.month() as i32),
            Self::Day => return Some(date.day() as i32),
            Self::StartOf(Period::Year) => first_of(1),
            Self::StartOf(Period::Quarter) => first_of(date.month0() / 3 * 3 + 1),
            Self::StartOf(Period::Month) => first_of(date.month()),
            Self::StartOf(Period::Week) => {
                date.checked_sub_days(Days::new(date.weekday().num_days_from_monday().into()))
            }
            Self::StartOf(Period::Day) => Some(date),
        };
        Some(start?.to_epoch_days())
    }
}

/// A function for one type of dates or timestamps.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calendar {
    function: DateFunction,
    /// A timestamp counts by the day that it is in its own zone.
    clock: Option<Clock>,
}

#[derive(Clone, Debug, PartialEq)]
struct Clock {
    unit: TimeUnit,
    zone: Zone,
}

impl Calendar {
    pub(crate) fn try_new(function: DateFunction, input: &DType) -> Result<Self> {
        let clock = match input {
            DType::Date(_) => None,
            DType::Timestamp(unit, zone, _) => {
                Some(Clock { unit: *unit, zone: Zone::named(zone.as_deref())? })
            }
            _ => bail!(InvalidType, "{input} is not a date; {DIGITS_HINT}"),
        };
        Ok(Self { function, clock })
    }

    fn day_of(&self, value: i64) -> Option<i32> {
        let Some(Clock { unit, zone }) = &self.clock else {
            return value.try_into().ok();
        };
        let second = value.div_euclid(unit.per_second());
        let shown = second.checked_add(zone.offset_at(second)?.into())?;
        shown.div_euclid(TimeUnit::Second.per_day()).try_into().ok()
    }

    pub(crate) fn run(&self, input: Block<'_>, valid: Option<&RowMask>) -> Result<ArrayRef> {
        let mut results = vec![0; input.len()];
        let mut scratch = LaneVec::default();
        for (row, &value) in input.to_slice::<i64>(&mut scratch).iter().enumerate() {
            if valid.is_none_or(|valid| valid.contains(row)) {
                let date = self.day_of(value).and_then(NaiveDate::from_epoch_days);
                let beyond = || error!(Overflow, "the date is beyond the calendar").at_row(row);
                results[row] = date.and_then(|date| self.function.of(date)).ok_or_else(beyond)?;
            }
        }
        let numbers = PrimitiveArray::try_new(results, validity(valid, input.len()))?.into_array();
        match self.function {
            DateFunction::StartOf(_) => {
                let dtype = DType::Date(numbers.dtype().nullability());
                TemporalArray::try_new(&dtype, numbers).map(Array::into_array)
            }
            _ => Ok(numbers),
        }
    }
}

pub(crate) fn days_between(dates: [Block<'_>; 2], valid: Option<&RowMask>) -> Result<ArrayRef> {
    let [mut first_scratch, mut second_scratch] = <[LaneVec; 2]>::default();
    let later = dates[0].to_slice::<i32>(&mut first_scratch);
    let earlier = dates[1].to_slice::<i32>(&mut second_scratch);
    let days = later.iter().zip(earlier).map(|(&to, &from)| i64::from(to) - i64::from(from));
    PrimitiveArray::try_new(Vec::from_iter(days), validity(valid, later.len()))
        .map(Array::into_array)
}

fn validity(valid: Option<&RowMask>, len: usize) -> Validity {
    valid.map_or(Validity::AllValid, |valid| to_bitmap(valid, len).into())
}
