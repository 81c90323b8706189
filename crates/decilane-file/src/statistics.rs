//! The zone map and the totals of a column that is being written. Readers trust both, so they are
//! exact, or are left out.

use decilane_array::{
    Accumulator, Aggregate, Array, ArrayRef, Bitmap, BoolArray, ChunkedArray, Validity, count,
};
use decilane_dtype::{DType, Result, Scalar, ScalarValue};
use decilane_serde::internal::StructNodeInternals;
use decilane_serde::{ArrayNode, scalar_to_bytes};

use crate::layout::STATS;
use crate::zone_map::{COUNT, MAX_TEXT_BOUND, ZONE_LEN, has_bounds};

/// The zones whose statistics are kept as scalars before they become arrays, which are smaller.
const LOOSE_ZONES: usize = 512;

/// A whole column's statistics, with the bounds as stored scalars.
#[derive(Debug)]
pub(crate) struct ColumnTotals {
    pub(crate) min: Option<Vec<u8>>,
    pub(crate) max: Option<Vec<u8>>,
    pub(crate) null_count: u64,
}

/// The extremes and nulls of some rows.
#[derive(Debug)]
struct Tally {
    extremes: [Accumulator; 2],
    null_count: u64,
    len: usize,
}

impl Tally {
    fn try_new(dtype: &DType) -> Result<Self> {
        let extremes = [
            Accumulator::try_new(Aggregate::Min, dtype)?,
            Accumulator::try_new(Aggregate::Max, dtype)?,
        ];
        Ok(Self { extremes, null_count: 0, len: 0 })
    }
}

#[derive(Debug)]
pub(crate) struct Statistics {
    dtype: DType,
    zone: Tally,
    total: Tally,
    /// The minimum, the maximum and the null count of the latest zones.
    loose: [Vec<Scalar>; 3],
    /// Those of the zones before them.
    packed: [Vec<ArrayRef>; 3],
}

impl Statistics {
    pub(crate) fn try_new(dtype: &DType) -> Result<Self> {
        let (zone, total, (loose, packed)) =
            (Tally::try_new(dtype)?, Tally::try_new(dtype)?, Default::default());
        Ok(Self { dtype: dtype.as_nullable(), zone, total, loose, packed })
    }

    pub(crate) fn update(&mut self, array: &ArrayRef) -> Result<()> {
        let mut start = 0;
        while start < array.len() {
            let piece = array.slice(start..array.len().min(start + ZONE_LEN - self.zone.len))?;
            if has_bounds(&self.dtype) {
                self.zone.extremes.iter_mut().try_for_each(|extreme| extreme.update(&piece))?;
            }
            self.zone.null_count += (piece.len() - count(&piece)?) as u64;
            self.zone.len += piece.len();
            start += piece.len();
            if self.zone.len == ZONE_LEN {
                self.close_zone()?;
            }
        }
        Ok(())
    }

    fn close_zone(&mut self) -> Result<()> {
        let zone = std::mem::replace(&mut self.zone, Tally::try_new(&self.dtype)?);
        for (index, shorten) in [bound_below, bound_above].into_iter().enumerate() {
            self.total.extremes[index].merge(&zone.extremes[index])?;
            let extreme = zone.extremes[index].finish()?;
            self.loose[index].push(
                match extreme.as_str().filter(|text| text.len() > MAX_TEXT_BOUND) {
                    Some(text) => Scalar::try_new(
                        self.dtype.clone(),
                        shorten(text).map(|text| ScalarValue::Utf8(text.into())),
                    )?,
                    None => extreme,
                },
            );
        }
        self.total.null_count += zone.null_count;
        self.loose[2].push(zone.null_count.into());
        if self.loose[2].len() == LOOSE_ZONES { self.pack() } else { Ok(()) }
    }

    fn pack(&mut self) -> Result<()> {
        for (index, dtype) in [&self.dtype, &self.dtype, &COUNT].into_iter().enumerate() {
            self.packed[index]
                .push(ArrayRef::from_scalars(dtype, &std::mem::take(&mut self.loose[index]))?);
        }
        Ok(())
    }

    /// The zone table for a layout of this id, with its length, and the totals.
    pub(crate) fn finish(
        mut self,
        id: &str,
        store: impl Fn(&ArrayRef) -> Result<ArrayNode>,
    ) -> Result<(ArrayNode, usize, ColumnTotals)> {
        if self.zone.len > 0 {
            self.close_zone()?;
        }
        self.pack()?;
        let [mins, maxes, null_counts] = self.packed;
        let joined = |dtype: &DType, pieces| {
            ChunkedArray::try_new(dtype.clone(), pieces).map(Array::into_array)
        };
        let (mins, maxes) = (joined(&self.dtype, mins)?, joined(&self.dtype, maxes)?);
        let flags = |bits| store(&BoolArray::try_new(bits, Validity::NonNullable)?.into());
        let is_text = matches!(self.dtype, DType::Utf8(_));
        let mut fields = if !has_bounds(&self.dtype) {
            Vec::new()
        } else if id == STATS {
            // A bound that is said to be shortened is still a bound.
            let is_shortened = || flags(Bitmap::repeat(is_text, mins.len()));
            vec![store(&maxes)?, is_shortened()?, store(&mins)?, is_shortened()?]
        } else if is_text {
            let [has_values, has_bound] =
                [mins.validity()?, maxes.validity()?].map(|valid| valid.to_bitmap(mins.len()));
            let is_unknown = has_values
                .iter()
                .zip(has_bound.iter())
                .map(|(values, bound)| values && !bound)
                .collect();
            vec![
                ArrayNode::of_fields(
                    Some(flags(has_values)?),
                    [store(&maxes)?, flags(is_unknown)?],
                ),
                store(&mins)?,
            ]
        } else {
            vec![store(&maxes)?, store(&mins)?]
        };
        fields.push(store(&joined(&COUNT, null_counts)?)?);

        let stored = |extreme: &Accumulator| {
            let is_usable = |value: &Scalar| {
                !value.is_null() && value.as_str().is_none_or(|text| text.len() <= MAX_TEXT_BOUND)
            };
            Result::<_>::Ok(
                Some(extreme.finish()?).filter(is_usable).map(|value| scalar_to_bytes(&value)),
            )
        };
        let Tally { extremes: [min, max], null_count, .. } = &self.total;
        let totals = ColumnTotals { min: stored(min)?, max: stored(max)?, null_count: *null_count };
        Ok((ArrayNode::of_fields(None, fields), mins.len(), totals))
    }
}

fn bound_below(text: &str) -> Option<String> {
    Some(text[..text.floor_char_boundary(MAX_TEXT_BOUND)].into())
}

/// A prefix with its last character raised, which may make that a byte longer.
fn bound_above(text: &str) -> Option<String> {
    let mut prefix = text[..text.floor_char_boundary(MAX_TEXT_BOUND - 1)].to_owned();
    let raised = std::iter::from_fn(|| prefix.pop()).find_map(|last| (last..=char::MAX).nth(1))?;
    prefix.push(raised);
    Some(prefix)
}
