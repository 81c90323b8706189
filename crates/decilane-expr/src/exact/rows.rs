//! The value of a formula, one row at a time. This is its definition.

use std::cmp::Ordering;

use decilane_array::{Array, ArrayRef, PrimitiveArray, Validity};
use decilane_dtype::internal::{DecimalOverflowInternals, OnFailure, RoundingInternals};
use decilane_dtype::{Error, ErrorKind, MAX_PRECISION, PType, Result, Rounding, error, i256, u256};
use decilane_lanes::internal::Output;
use decilane_lanes::{Block, Lanes, RowMask};
use num_bigint::{BigInt, Sign};
use num_traits::{One, ToPrimitive, Zero};

use super::number::Number;
use super::ratio::{Ratio, Truncated, to_i256};
use super::{Ending, Inputs, Kind, Operation, Target, Tree, total};

/// More bits than any float has, and some to tell a tie.
const FLOAT_BITS: u64 = 64;

/// The least normal `f64` is two to this power.
const LEAST_EXPONENT: i64 = f64::MIN_EXP as i64 - 1;

impl Inputs<'_, '_> {
    pub(super) fn integer(&self, position: usize, row: usize) -> Option<i256> {
        let input = self.get(position);
        input.valid.is_none_or(|valid| valid.contains(row)).then(|| input.block().get(row))
    }
}

impl Tree {
    /// An operator fails wherever its own operands are not null.
    fn value(&self, inputs: &Inputs<'_, '_>, row: usize) -> Result<Option<Number>> {
        let operation = match &self.kind {
            Kind::Apply(operation) => *operation,
            Kind::Constant(ratio) => return Ok(Some(Number::Rational(ratio.clone()))),
            Kind::Total(total) => return Ok(total.value(inputs, row)),
            &Kind::Input { position, scale } => {
                let decimal = |unscaled| Number::Rational(Ratio::decimal(unscaled, scale.into()));
                return Ok(inputs.integer(position, row).map(decimal));
            }
            &Kind::Unsigned(position) => {
                let whole = |bits| Number::Rational(Ratio::unsigned(u256::from_bits(bits)));
                return Ok(inputs.integer(position, row).map(whole));
            }
            Kind::Choice(guards) => {
                let chosen =
                    guards.iter().position(|&guard| inputs.get(guard).bits().contains(row));
                return self.operands[chosen.unwrap_or(guards.len() - 1)].value(inputs, row);
            }
        };
        let first = self.operands[0].value(inputs, row)?;
        let outcome = match self.operands.get(1) {
            None => first.map(|first| operation.on_one(first)),
            Some(second) => {
                first.zip(second.value(inputs, row)?).map(|(a, b)| operation.on_two(a, b))
            }
        };
        outcome.transpose().map_err(|error| self.place.mark(error))
    }
}

impl Operation {
    fn on_one(self, value: Number) -> Result<Number> {
        match self {
            Self::Sqrt => value.root(),
            Self::Abs if value.sign()? != Sign::Minus => Ok(value),
            _ => Ok(value.negated()),
        }
    }

    fn on_two(self, a: Number, b: Number) -> Result<Number> {
        match self {
            Self::Add => a.plus(b),
            Self::Sub => a.plus(b.negated()),
            Self::Mul => a.times(b),
            Self::Div => a.over(b)?,
            Self::Remainder => {
                let times = a.clone().over(b.clone())?.truncated()?;
                let sign = if times.is_negative { Sign::Plus } else { Sign::Minus };
                a.plus(b.times(Number::whole(BigInt::from_biguint(sign, times.magnitude))))
            }
            _ => a.power(&b)?,
        }
        .unless_too_large()
    }
}

/// The value of an operation on constants, if it has one that is a fraction.
pub(crate) fn fold(operation: Operation, operands: Vec<Ratio>) -> Option<Ratio> {
    let mut operands = operands.into_iter().map(Number::Rational);
    let outcome = match (operands.next()?, operands.next()) {
        (only, None) => operation.on_one(only),
        (a, Some(b)) => operation.on_two(a, b),
    };
    match outcome.ok()? {
        Number::Rational(ratio) => Some(ratio),
        Number::Enclosed(_) => None,
    }
}

/// The unscaled value at a scale. It is exact if nothing was dropped.
fn rounded(value: Number, scale: i32, rounding: Rounding) -> Result<Truncated> {
    let halves = value.times(Number::Rational(Ratio::scaled(2, -scale))).truncated()?;
    let dropped = match (halves.magnitude.bit(0), halves.is_exact) {
        (false, true) => None,
        (false, false) => Some(Ordering::Less),
        (true, true) => Some(Ordering::Equal),
        (true, false) => Some(Ordering::Greater),
    };
    let (kept, is_negative) = (halves.magnitude >> 1u32, halves.is_negative);
    let is_away = dropped.is_some_and(|part| rounding.rounds_away(is_negative, kept.bit(0), part));
    let magnitude = if is_away { kept + 1u32 } else { kept };
    Ok(Truncated { magnitude, is_negative, is_exact: dropped.is_none() })
}

impl Target {
    fn unscaled(&self, value: Number) -> Result<i256> {
        let scale = self.dtype.scale().into();
        let Truncated { magnitude, is_negative, is_exact } = rounded(value, scale, self.rounding)?;
        if let (Some(watch), false) = (self.open_watch(), is_exact) {
            watch.raise();
        }
        let fitting =
            to_i256(&magnitude, is_negative).filter(|&value| self.dtype.fits_in_precision(value));
        fitting.ok_or_else(|| {
            let shown = Ratio::scaled(magnitude, scale);
            let error = self.dtype.overflow(if is_negative { shown.negated() } else { shown });
            match self.watch.is_some() && self.dtype.precision() < MAX_PRECISION {
                true => {
                    error.with_hint("`round(…, n)` gives a quotient all the digits that it needs")
                }
                false => error,
            }
        })
    }
}

/// Hands the value of each row that has one to `end`, and returns the rows in which that succeeds.
fn each_value(
    tree: &Tree,
    inputs: &Inputs<'_, '_>,
    on_overflow: OnFailure,
    mut end: impl FnMut(usize, Number) -> Result<()>,
) -> Result<RowMask> {
    let is_forgiven =
        |error: &Error| on_overflow == OnFailure::Null && error.kind() == ErrorKind::Overflow;
    #[cfg(test)]
    super::tests::BLOCKS_BY_ROW.with(|count| count.update(|count| count + 1));
    let mut valid = RowMask::NONE;
    for row in inputs.rows().rows() {
        let value = tree.value(inputs, row).map_err(|error| error.at_row(row))?;
        match value.map(|value| end(row, value)) {
            Some(Ok(())) => valid.words_mut()[row / 64] |= 1 << (row % 64),
            Some(Err(error)) if !is_forgiven(&error) => return Err(error.at_row(row)),
            _ => {}
        }
    }
    Ok(valid)
}

/// Writes a block to each output, and returns the valid rows.
pub(super) fn to_integers(
    tree: &Tree,
    ending: &Ending,
    inputs: &Inputs<'_, '_>,
    outputs: &mut [Output],
) -> Result<RowMask> {
    let mut columns = vec![vec![i256::ZERO; inputs.len]; outputs.len()];
    let on_overflow = match ending {
        Ending::Round(target) => target.on_overflow,
        _ => OnFailure::Error,
    };
    let valid = each_value(tree, inputs, on_overflow, |row, value| {
        match *ending {
            Ending::Round(ref target) => columns[0][row] = target.unscaled(value)?,
            Ending::Parts { scale, count } => {
                let whole = rounded(value, scale, Rounding::HalfEven)?;
                let parts = total::split(&whole.magnitude, whole.is_negative, count)?;
                columns.iter_mut().zip(parts).for_each(|(column, part)| column[row] = part);
            }
            _ => columns[0][row] = (value.sign()?.cmp(&Sign::NoSign) as i32).into(),
        }
        Ok(())
    })?;
    for (output, column) in outputs.iter_mut().zip(&columns) {
        output.push(Block::new(Lanes::I256(column)).measured(None), None)?;
    }
    Ok(valid)
}

pub(super) fn to_floats(
    tree: &Tree,
    inputs: &Inputs<'_, '_>,
    ptype: PType,
    on_overflow: OnFailure,
) -> Result<ArrayRef> {
    let mut floats = vec![0.0; inputs.len];
    let valid = each_value(tree, inputs, on_overflow, |row, value| {
        nearest_float(&value, ptype).map(|float| floats[row] = float)
    })?;
    let validity = Validity::from_iter((0..inputs.len).map(|row| valid.contains(row)));
    let array = match ptype {
        PType::F32 => {
            let narrow = Vec::from_iter(floats.iter().map(|&float| float as f32));
            PrimitiveArray::try_new(narrow, validity)
        }
        _ => PrimitiveArray::try_new(floats, validity),
    };
    array.map(Array::into_array)
}

/// A value that is not zero must be in the type's normal range.
fn nearest_float(value: &Number, ptype: PType) -> Result<f64> {
    let out_of_range = || error!(Overflow, "{value} is beyond the range of {ptype}");
    let mut places = FLOAT_BITS;
    let whole = loop {
        let whole = value.clone().times(Number::whole(BigInt::one() << places)).truncated()?;
        if whole.magnitude.is_zero() && whole.is_exact {
            return Ok(0.0);
        } else if whole.magnitude.bits() >= FLOAT_BITS {
            break whole;
        } else if places > FLOAT_BITS + LEAST_EXPONENT.unsigned_abs() {
            return Err(out_of_range());
        }
        places += FLOAT_BITS - whole.magnitude.bits();
    };
    // The last bit stands for all that follow, so that the conversion is the only rounding.
    let excess = whole.magnitude.bits() - FLOAT_BITS;
    let has_more = !whole.is_exact || whole.magnitude.trailing_zeros() < Some(excess);
    let leading =
        (whole.magnitude >> excess).to_u64().expect("it has 64 bits") | u64::from(has_more);
    let significand = if ptype == PType::F32 { f64::from(leading as f32) } else { leading as f64 };
    let exponent = (excess + FLOAT_BITS - 1).cast_signed() - places.cast_signed();
    if !(LEAST_EXPONENT..f64::MAX_EXP.into()).contains(&exponent) {
        return Err(out_of_range());
    }
    let power_of_two = f64::from_bits((exponent - LEAST_EXPONENT + 1).cast_unsigned() << 52);
    let magnitude = significand / (1u64 << (FLOAT_BITS - 1)) as f64 * power_of_two;
    let is_in_range =
        if ptype == PType::F32 { (magnitude as f32).is_normal() } else { magnitude.is_normal() };
    match (is_in_range, whole.is_negative) {
        (false, _) => Err(out_of_range()),
        (true, true) => Ok(-magnitude),
        (true, false) => Ok(magnitude),
    }
}
