//! Casts among types that are integers underneath.

use decilane_dtype::internal::RescalePlan;
use decilane_dtype::{
    CompareOp, DType, DecimalDType, DecimalScalar, MAX_PRECISION, NumericOp, NumericOptions,
    Result, ResultStorage, Rounding, error, i256,
};
use decilane_lanes::internal::{CompareKernel, Output, RescaleKernel};
use decilane_lanes::{Block, LaneVec, RowMask, block_ranges, extremes};

use super::CastOptions;
use crate::canonical::default_lane_type;
use crate::internal::CanonicalInternals;
use crate::numeric::{decimal_output, exact_type};
use crate::{Array, ArrayRef, Canonical, DecimalArray, Validity, numeric};

/// The destination of a cast to a decimal, an integer or a timestamp.
pub(super) struct Target<'a> {
    dtype: &'a DType,
    output: Output,
    staged: Output,
    scratch: LaneVec,
}

impl<'a> Target<'a> {
    pub(super) fn try_new(dtype: &'a DType, storage: ResultStorage, len: usize) -> Result<Self> {
        let output = match dtype.as_decimal() {
            Some(decimal) => decimal_output(decimal, storage, len)?,
            None => Output::fixed(default_lane_type(dtype), len)?,
        };
        Ok(Self { dtype, output, staged: Output::default(), scratch: LaneVec::default() })
    }

    /// Takes the block that `write` produces from some valid rows, which fits the decimal form of
    /// the type.
    pub(super) fn push(
        &mut self,
        valid: Option<&RowMask>,
        mut write: impl FnMut(Option<&RowMask>, &mut Output) -> Result<()>,
    ) -> Result<()> {
        let Err(mut error) = self.push_in_range(valid, |output| write(valid, output)) else {
            return Ok(());
        };
        // A cast makes several checks in turn, and an earlier row may fail a later one.
        while let Some(row) = error.row() {
            let before = RowMask::first(row as usize);
            let before = valid.map_or(before, |&valid| valid & before);
            match self.push_in_range(Some(&before), |output| write(Some(&before), output)) {
                Err(earlier) if earlier.row() < error.row() => error = earlier,
                _ => break,
            }
        }
        Err(error)
    }

    /// An integer's range is narrower than its decimal form, and is checked here.
    fn push_in_range(
        &mut self,
        valid: Option<&RowMask>,
        write: impl FnOnce(&mut Output) -> Result<()>,
    ) -> Result<()> {
        let Some(range) = self.dtype.storage_ptype().and_then(|ptype| ptype.integer_range()) else {
            return write(&mut self.output);
        };
        write(&mut self.staged)?;
        let block = self.staged.block();
        let fits = |value: i256| value.to_i128().is_some_and(|value| range.contains(&value));
        if extremes(block, valid, &mut self.scratch)
            .is_none_or(|(least, greatest)| fits(least) && fits(greatest))
        {
            return self.output.push(block, valid);
        }
        let row = (0..block.len())
            .take_while(|&row| {
                fits(block.get(row)) || valid.is_some_and(|valid| !valid.contains(row))
            })
            .count();
        Err(error!(
            Overflow,
            "{} does not fit {}; use a type that holds it",
            block.get(row),
            self.dtype
        )
        .at_row(row))
    }

    pub(super) fn finish(self, validity: Validity) -> Result<ArrayRef> {
        match self.dtype.as_decimal() {
            Some(decimal) => {
                Ok(DecimalArray::from_checked(self.output, decimal, validity).into_array())
            }
            None => {
                Canonical::from_output(self.dtype, self.output, validity).map(Canonical::into_array)
            }
        }
    }
}

/// The decimal type through which a value reaches `dtype`. For an integer it has room to spare, so
/// that the error for a value out of range names the integer type.
pub(super) fn decimal_form(dtype: &DType) -> Result<DecimalDType> {
    dtype.as_decimal().map_or_else(|| DecimalDType::try_new(MAX_PRECISION / 2, 0), Ok)
}

pub(super) fn rescale(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let (from, to) = (exact_type(array.dtype())?, decimal_form(dtype)?);
    match options.rounding {
        Some(rounding) if dtype.as_decimal().is_some() => {
            numeric::rescale(array, RescalePlan::new(from, to, rounding), options.storage, validity)
                .map(Array::into_array)
        }
        _ => rescale_blocks(array, [from, to], dtype, options, validity),
    }
}

fn rescale_blocks(
    array: &ArrayRef,
    [from, to]: [DecimalDType; 2],
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let mut kernel =
        RescaleKernel::new(RescalePlan::new(from, to, options.rounding.unwrap_or(Rounding::Down)));
    let (mut blocks, mut target) =
        (array.blocks()?, Target::try_new(dtype, options.storage, array.len())?);
    let (mut truncated, mut differs) =
        (Output::default(), CompareKernel::for_types(CompareOp::NotEq, from, to));
    for rows in block_ranges(array.len()) {
        let (block, valid) = (blocks.read(rows.clone())?, validity.block(rows.clone()));
        let pushed = target.push(valid.as_ref(), |valid, output| {
            if options.rounding.is_some() || from.scale() <= to.scale() {
                return kernel.run(block, valid, output);
            }
            kernel.run(block, valid, &mut truncated)?;
            let lossy = differs.run(block, truncated.block(), valid)?
                & valid.copied().unwrap_or(RowMask::first(block.len()));
            match lossy.rows().next() {
                Some(row) => Err(lost_digits(block, row, from, dtype)?),
                None => output.push(truncated.block(), valid),
            }
        });
        pushed.map_err(|error| error.offset_row(rows.start as u64))?;
    }
    target.finish(validity)
}

fn lost_digits(
    block: Block<'_>,
    row: usize,
    from: DecimalDType,
    dtype: &DType,
) -> Result<decilane_dtype::Error> {
    if dtype.is_temporal() {
        return Ok(error!(Overflow, "the time is finer than {dtype} can hold").at_row(row));
    }
    let value = DecimalScalar::try_new(block.get(row), from)?;
    Ok(error!(Overflow, "{value} would lose digits in {dtype}; keep them, then use `round`")
        .at_row(row))
}

pub(super) fn to_date(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let DType::Timestamp(unit, ..) = array.dtype() else { unreachable!("chosen by the type") };
    let ticks = array.execute::<crate::TemporalArray>()?.storage().clone();
    let day = crate::ConstantArray::new(unit.per_day(), array.len());
    // A day has under 10^14 ticks, so at this scale any time of day leaves a fraction.
    let floor = NumericOptions::new().scale(14).rounding(Rounding::Floor);
    let exact_ticks =
        super::cast(&ticks, &DType::Decimal(decimal_form(dtype)?, true.into()), options)?;
    let days = numeric::binary_numeric(&exact_ticks, &day.into_array(), NumericOp::Div, floor)?;
    let options = CastOptions { rounding: options.rounding.and(Some(Rounding::Floor)), ..options };
    rescale(&days, dtype, options, validity)
}

/// Ticks are seconds at a scale of 0, 3, 6 or 9, so a change of unit is an exact rescale.
pub(super) fn to_timestamp(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let seconds = |dtype: &DType| {
        let scale =
            if let DType::Timestamp(unit, ..) = dtype { unit.per_second().ilog10() } else { 0 };
        DecimalDType::try_new(MAX_PRECISION / 2, scale as i8)
    };
    let ticks = match array.dtype() {
        DType::Date(_) => {
            let days = array.execute::<crate::TemporalArray>()?.storage().clone();
            let day = crate::ConstantArray::new(
                DecimalScalar::try_new(
                    decilane_dtype::TimeUnit::Second.per_day(),
                    seconds(array.dtype())?,
                )?,
                array.len(),
            );
            numeric::mul(&days, &day.into_array())?
        }
        _ => array.clone(),
    };
    rescale_blocks(
        &ticks,
        [seconds(array.dtype())?, seconds(dtype)?],
        dtype,
        options.exact(),
        validity,
    )
}
