//! Casts among types that are integers underneath.

use std::ops::Range;

use decilane_dtype::internal::RescalePlan;
use decilane_dtype::{
    CompareOp, DType, DecimalDType, DecimalScalar, Error, MAX_PRECISION, NumericOp, NumericOptions,
    Result, ResultStorage, Rounding, error, i256,
};
use decilane_lanes::internal::{CompareKernel, Interval, LiveRows, Output, RescaleKernel};
use decilane_lanes::{Block, LaneVec, RowMask};

use super::CastOptions;
use crate::canonical::default_lane_type;
use crate::driver::Driver;
use crate::elementwise::decimal_output;
use crate::internal::CanonicalInternals;
use crate::numeric::exact_type;
use crate::{Array, ArrayRef, Canonical, DecimalArray, Validity, numeric};

/// The type that a cast ends in: a decimal, an integer, a date or a timestamp.
#[derive(Debug)]
pub(super) struct Target {
    dtype: DType,
    staged: Output,
    scratch: [LaneVec; 2],
}

impl Target {
    pub(super) fn new(dtype: &DType) -> Self {
        Self { dtype: dtype.clone(), staged: Output::default(), scratch: Default::default() }
    }

    pub(super) fn output(&self, storage: ResultStorage, len: usize) -> Result<Output> {
        match self.dtype.as_decimal() {
            Some(decimal) => decimal_output(decimal, storage, len),
            None => Output::fixed(default_lane_type(&self.dtype), len),
        }
    }

    /// Takes the block that `write` produces, which fits the type's [`decimal_form`]. An integer's
    /// range is narrower than that, and is checked here.
    pub(super) fn push(
        &mut self,
        live: &mut LiveRows,
        output: &mut Output,
        write: impl FnOnce(&mut LiveRows, &mut Output) -> Result<()>,
    ) -> Result<()> {
        let Some(range) = self.dtype.storage_ptype().and_then(|ptype| ptype.integer_range()) else {
            return write(live, output);
        };
        write(live, &mut self.staged)?;
        let block = self.staged.block();
        let range = Interval::between(i256::from(*range.start()), i256::from(*range.end()));
        let outside = RowMask::first(block.len()).without(range.test(block, &mut self.scratch));
        live.reject(outside, |row| {
            error!(
                Overflow,
                "{} does not fit {}; use a type that holds it",
                block.get(row),
                self.dtype
            )
        })?;
        output.push(block, live.mask())
    }

    pub(super) fn finish(&self, output: Output, validity: Validity) -> Result<ArrayRef> {
        match self.dtype.as_decimal() {
            Some(decimal) => Ok(DecimalArray::from_checked(output, decimal, validity).into_array()),
            None => {
                Canonical::from_output(&self.dtype, output, validity).map(Canonical::into_array)
            }
        }
    }
}

/// The decimal type through which a value reaches `dtype`. For an integer it has room to spare, so
/// that the error for a value out of range names the integer type.
pub(super) fn decimal_form(dtype: &DType) -> Result<DecimalDType> {
    dtype.as_decimal().map_or_else(|| DecimalDType::try_new(MAX_PRECISION / 2, 0), Ok)
}

/// A change of scale, with its scratch space.
#[derive(Debug)]
pub(super) struct Rescaler {
    kernel: RescaleKernel,
    /// For an exact cast that drops places.
    loss_check: Option<Box<LossCheck>>,
    target: Target,
    driver: Driver<1>,
}

#[derive(Debug)]
struct LossCheck {
    from: DecimalDType,
    to: DType,
    truncated: Output,
    differs: CompareKernel,
}

impl LossCheck {
    fn run(
        &mut self,
        kernel: &mut RescaleKernel,
        block: Block<'_>,
        live: &mut LiveRows,
        output: &mut Output,
    ) -> Result<()> {
        kernel.run(block, live, &mut self.truncated)?;
        let lossy = self.differs.run(block, self.truncated.block(), live.mask())?;
        live.reject(lossy, |row| self.describe(block.get(row)))?;
        output.push(self.truncated.block(), live.mask())
    }

    fn describe(&self, unscaled: i256) -> Error {
        let to = &self.to;
        match DecimalScalar::try_new(unscaled, self.from) {
            _ if to.is_temporal() => error!(Overflow, "the time is finer than {to} can hold"),
            Ok(value) => {
                error!(Overflow, "{value} would lose digits in {to}; keep them, then use `round`")
            }
            Err(error) => error,
        }
    }
}

impl Rescaler {
    pub(super) fn try_new(from: &DType, to: &DType, options: CastOptions) -> Result<Self> {
        Ok(Self::between([exact_type(from)?, decimal_form(to)?], to, options))
    }

    /// Reads integers as decimals of `from`, and gives those of `to` as `dtype`.
    fn between([from, to]: [DecimalDType; 2], dtype: &DType, options: CastOptions) -> Self {
        let may_lose_digits = options.rounding.is_none() && from.scale() > to.scale();
        let loss_check = may_lose_digits.then(|| {
            let differs = CompareKernel::for_types(CompareOp::NotEq, from, to);
            Box::new(LossCheck { from, to: dtype.clone(), truncated: Output::default(), differs })
        });
        let plan = RescalePlan::new(from, to, options.rounding.unwrap_or(Rounding::Down));
        Self {
            kernel: RescaleKernel::new(plan),
            loss_check,
            target: Target::new(dtype),
            driver: Driver::new(options.on_failure),
        }
    }

    pub(super) fn run(
        &mut self,
        array: &ArrayRef,
        storage: ResultStorage,
        validity: Validity,
    ) -> Result<ArrayRef> {
        let mut output = self.target.output(storage, array.len())?;
        let validity = self.each_block(array, validity, &mut output, &mut |_, _| ())?;
        self.target.finish(output, validity)
    }

    /// Writes each block to `output`, and then calls `after` with its rows.
    pub(super) fn each_block(
        &mut self,
        array: &ArrayRef,
        validity: Validity,
        output: &mut Output,
        after: &mut dyn FnMut(Range<usize>, &mut Output),
    ) -> Result<Validity> {
        let Self { kernel, loss_check, target, driver } = self;

        driver.run([array.encoding()], array.len(), validity, |rows, [block], live| {
            target.push(live, output, |live, output| match loss_check {
                Some(check) => check.run(kernel, block, live, output),
                None => kernel.run(block, live, output),
            })?;
            after(rows, output);
            Ok(())
        })
    }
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
    Rescaler::try_new(days.dtype(), dtype, options)?.run(&days, options.storage, validity)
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
    let scales = [seconds(array.dtype())?, seconds(dtype)?];
    Rescaler::between(scales, dtype, options.exact()).run(&ticks, options.storage, validity)
}
