//! Dates to and from text, without a scalar for each row.

use decilane_dtype::internal::{OnFailure, format_iso_date, parse_iso_date};
use decilane_dtype::{DType, Nullability, Result, Scalar};
use decilane_lanes::{LaneVec, RowMask};

use crate::driver::{for_each_block, for_each_range};
use crate::{Array, ArrayRef, PrimitiveArray, TemporalArray, Utf8Array, Validity};

const DATE: DType = DType::Date(Nullability::Nullable);

pub(super) fn parse(
    texts: &Utf8Array,
    on_failure: OnFailure,
    validity: Validity,
) -> Result<ArrayRef> {
    let mut days = vec![0i32; texts.len()];
    let (text, offsets) = (&texts.text()[..], &texts.offsets()[..]);
    let validity = for_each_range(texts.len(), validity, on_failure, |rows, live| {
        let ends = offsets[rows.start..=rows.end].windows(2);
        let mut others = RowMask::NONE;
        for (row, (slot, ends)) in days[rows.clone()].iter_mut().zip(ends).enumerate() {
            match parse_iso_date(&text[ends[0] as usize..ends[1] as usize]) {
                Some(day) => *slot = day,
                None => others.words_mut()[row / 64] |= 1 << (row % 64),
            }
        }
        for row in (others & live.rows()).rows() {
            let parsed = Scalar::parse(texts.value(rows.start + row).unwrap_or_default(), &DATE);
            let day = live.settle(row, parsed)?.and_then(|date| date.as_integer()?.to_i128());
            days[rows.start + row] = day.unwrap_or_default() as i32;
        }
        Ok(())
    })?;
    let dtype = DType::Date(validity.nullability());
    TemporalArray::try_new(&dtype, PrimitiveArray::try_new(days, validity)?.into_array())
        .map(Array::into_array)
}

pub(super) fn format(dates: &ArrayRef, validity: Validity) -> Result<ArrayRef> {
    let mut text = Vec::with_capacity("2026-01-31".len() * dates.len());
    let mut offsets = Vec::with_capacity(dates.len() + 1);
    offsets.push(0);
    let mut scratch = LaneVec::default();
    for_each_block(dates, |block, valid| {
        for (row, &day) in block.to_slice::<i32>(&mut scratch).iter().enumerate() {
            match format_iso_date(day) {
                _ if valid.is_some_and(|valid| !valid.contains(row)) => {}
                Some(iso) => text.extend_from_slice(&iso),
                None => text.extend(
                    Scalar::try_new(DATE, Some(block.get(row).into()))?.to_string().bytes(),
                ),
            }
            offsets.push(text.len() as i64);
        }
        Ok(())
    })?;
    Ok(Utf8Array::trusted(offsets.into(), text.into(), validity).into_array())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A single scalar goes through chrono's parser and formatter.
    #[test]
    fn dates_are_those_of_scalars() {
        let days =
            (-800_000..3_000_000).step_by(97).chain(11_000..11_500).chain([i32::MIN, i32::MAX]);
        let days = PrimitiveArray::try_new(Vec::from_iter(days), Validity::AllValid).unwrap();
        let dates = TemporalArray::try_new(&DATE, days.into_array()).unwrap().into_array();
        let texts = format(&dates, Validity::AllValid).unwrap().execute::<Utf8Array>().unwrap();
        let shown = Vec::from_iter(dates.to_scalars().unwrap().iter().map(Scalar::to_string));
        assert!((0..texts.len()).all(|row| texts.value(row) == Some(&shown[row])));

        let odd = [
            "2026-02-29",
            "2024-02-29",
            "2026-13-01",
            "2026-00-10",
            "2026-1-5",
            " 2026-01-31",
            "202:-01-31",
            "1900-02-29",
            "2000-02-29",
            "2026-04-31",
            "2026-12-32",
            "2026-01-00",
        ];
        let texts = Vec::from_iter(shown.iter().map(String::as_str).chain(odd));
        let parsed = parse(
            &Utf8Array::from_iter(texts.iter().copied().map(Some)),
            OnFailure::Null,
            Validity::AllValid,
        );
        let expected =
            texts.iter().map(|text| Scalar::parse(text, &DATE).unwrap_or(Scalar::null(&DATE)));
        assert!(parsed.unwrap().to_scalars().unwrap().into_iter().eq(expected));
    }
}
