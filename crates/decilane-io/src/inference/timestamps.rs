//! Dates and times in a settled style, turned into the days or ticks of a type.

use decilane_array::{Array, ArrayRef, BitmapBuilder, PrimitiveArray, TemporalArray, Utf8Array};
use decilane_dtype::internal::{DateStyle, Moment, whole_ticks};
use decilane_dtype::{DType, Result, Scalar, TimeUnit, bail, error};
use decilane_expr::internal::Zone;

use super::Conventions;
use super::dates::not_a_date;

const NANOS_PER_SECOND: i128 = TimeUnit::Nanosecond.per_second() as i128;

pub(super) fn read_dates(
    cells: &Utf8Array,
    style: &DateStyle,
    dtype: &DType,
    conventions: &Conventions,
) -> Result<ArrayRef> {
    let zone = match dtype {
        DType::Timestamp(_, zone, _) => Zone::named(zone.as_deref())?,
        _ => Zone::UTC,
    };
    let value_of = |cell: &str| match (style.read(cell.as_bytes()), dtype) {
        (Some(moment), DType::Timestamp(unit, ..)) => ticks(moment, *unit, &zone, cell),
        (Some(moment), _) => days(moment, cell),
        // A cast knows some rare forms of ISO 8601, such as years with a sign.
        (None, _) => (Scalar::parse(cell, dtype).ok())
            .and_then(|scalar| scalar.as_integer()?.to_i128()?.try_into().ok())
            .ok_or_else(|| not_a_date(cell.as_bytes(), conventions.date_style.as_ref())),
    };
    let mut values = vec![0i64; cells.len()];
    let mut valid = BitmapBuilder::with_capacity(cells.len());
    for (row, value) in values.iter_mut().enumerate() {
        let cell = cells.value(row).unwrap_or_default().trim_ascii();
        let is_valid = !conventions.is_null_date(cell.as_bytes());
        if is_valid {
            *value = value_of(cell).map_err(|error| error.at_row(row))?;
        }
        valid.push(is_valid);
    }
    let validity = valid.finish().into();
    let storage = match dtype {
        DType::Date(_) => {
            PrimitiveArray::try_new(Vec::from_iter(values.iter().map(|&day| day as i32)), validity)
        }
        _ => PrimitiveArray::try_new(values, validity),
    };
    let storage = storage?.into_array();
    let dates =
        TemporalArray::try_new(&dtype.with_nullability(storage.dtype().nullability()), storage)?;
    match dtype.is_nullable() {
        true => Ok(dates.into_array()),
        false => decilane_array::cast(&dates.into_array(), dtype, Default::default()),
    }
}

fn days(moment: Moment, cell: &str) -> Result<i64> {
    if moment.time.is_some_and(|time| time.nanos != 0) {
        bail!(Parse, "{cell:?} has a time of day, which a date would lose; declare a timestamp");
    }
    Ok(moment.days.into())
}

/// A time without an offset is what the clocks of the zone show.
fn ticks(moment: Moment, unit: TimeUnit, zone: &Zone, cell: &str) -> Result<i64> {
    let mut nanos = moment.nanos();
    if *zone != Zone::UTC && moment.time.unwrap_or_default().offset.is_none() {
        let Some(offset) = zone.offset_when_showing(nanos.div_euclid(NANOS_PER_SECOND) as i64)
        else {
            bail!(
                Parse,
                "the clocks of the zone skip {cell:?}, or show it twice; declare a timestamp without \
                 a zone, or one with an offset such as +01:00"
            );
        };
        nanos -= i128::from(offset) * NANOS_PER_SECOND;
    }
    let ticks = whole_ticks(nanos, unit, cell)?;
    ticks.try_into().map_err(|_| error!(Overflow, "{cell:?} is beyond timestamp({unit})"))
}
