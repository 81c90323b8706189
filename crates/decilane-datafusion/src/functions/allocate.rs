//! `allocate(total, weight, scale) over (…)`, which splits a total so that its parts add up.

use std::sync::Arc;

use datafusion::arrow::array as arrow;
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, WindowUDF, WindowUDFImpl};
use datafusion::prelude::Expr;
use decilane_array::{ArrayRef, CastOptions};
use decilane_dtype::internal::DecimalDTypeInternals;
use decilane_dtype::{DecimalDType, Error, MAX_PRECISION, Result, Scalar, bail, error, i256};
use num_bigint::{BigInt, Sign};
use num_integer::Integer;

use super::kernels::{ANY_ARGUMENTS, typed_null};
use crate::arrays::{export, import, to_big};
use crate::errors::{external, unplaced};
use crate::table::objections;
use crate::types::{arrow_decimal, digits_of, dtype_of, is_exact, scale_of};

const WRITTEN: &str = "allocate";
/// Its third argument is a null whose type has the scale, since a window function sees only types.
const SETTLED: &str = "decilane_allocate";

pub(super) fn functions() -> [Arc<WindowUDF>; 2] {
    [WRITTEN, SETTLED].map(|name| Arc::new(Allocate { name }.into()))
}

fn misused() -> Error {
    error!(
        InvalidArgument,
        "`allocate` is called as allocate(total, weight, scale) over (…), with the scale written out"
    )
}

/// Makes a call that is written one that can run, and returns whether it was such.
pub(crate) fn settle_scale(function: &mut Arc<WindowUDF>, args: &mut [Expr]) -> Outcome<bool> {
    if function.name() != WRITTEN {
        return Ok(false);
    }
    let [_, _, last] = args else {
        return Err(external(misused()));
    };
    let scale = match last {
        Expr::Literal(value, _) if value.data_type().is_integer() => value.to_string().parse().ok(),
        _ => None,
    };
    let digits = DecimalDType::try_new(MAX_PRECISION, scale.ok_or_else(|| external(misused()))?);
    *last = typed_null(&arrow_decimal(digits.map_err(external)?));
    *function = Arc::new(Allocate { name: SETTLED }.into());
    Ok(true)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Allocate {
    name: &'static str,
}

fn result_type(arguments: &[FieldRef]) -> Outcome<DataType> {
    let [total, weight, scale] = arguments else {
        return Err(external(misused()));
    };
    for field in [total, weight] {
        objections::refuse_text(field, true)?;
        let data_type = field.data_type();
        if !is_exact(data_type) && !data_type.is_null() {
            let problem = "`allocate` takes exact numbers; use cast(... as decimal(p,s))";
            return Err(external(error!(InvalidType, "{problem}")));
        }
    }
    let scale = i32::from(scale_of(scale.data_type()));
    let of_total = match total.data_type() {
        DataType::Null => 0,
        other => digits_of(other).unwrap_or_else(DecimalDType::widest_whole).digits_before_point(),
    };
    // Beside a negative weight, a part may be larger than the total.
    let before = of_total.max(i32::from(DECIMAL128_MAX_PRECISION) - scale);
    DecimalDType::for_digits(before, scale).map(arrow_decimal).map_err(external)
}

impl WindowUDFImpl for Allocate {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn field(&self, args: WindowUDFFieldArgs<'_>) -> Outcome<FieldRef> {
        Ok(Field::new(args.name(), result_type(args.input_fields())?, true).into())
    }

    fn partition_evaluator(
        &self,
        args: PartitionEvaluatorArgs<'_>,
    ) -> Outcome<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(Parts { data_type: result_type(args.input_fields())? }))
    }
}

#[derive(Debug)]
struct Parts {
    data_type: DataType,
}

impl PartitionEvaluator for Parts {
    fn evaluate_all(&mut self, values: &[arrow::ArrayRef], len: usize) -> Outcome<arrow::ArrayRef> {
        match self.of_partition(&values[0], &values[1]).map_err(unplaced)? {
            Some(parts) => Ok(parts),
            None => ScalarValue::try_new_null(&self.data_type)?.to_array_of_size(len),
        }
    }
}

impl Parts {
    /// `None` if the total is null.
    fn of_partition(
        &self,
        totals: &arrow::ArrayRef,
        weights: &arrow::ArrayRef,
    ) -> Result<Option<arrow::ArrayRef>> {
        let totals = import(totals)?.to_scalars()?;
        let Some(total) = totals.first() else {
            return Ok(None);
        };
        if let Some(other) = totals.iter().find(|other| *other != total) {
            bail!(
                InvalidArgument,
                "`allocate` splits one total in each partition, and one has both {total} and {other}"
            );
        }
        let Some(units) = self.units_of(total)? else {
            return Ok(None);
        };
        let weights = Vec::from_iter(import(weights)?.to_scalars()?.iter().map(to_big));
        let Some(parts) = largest_remainder(&units, &weights) else {
            bail!(DivisionByZero, "the weights by which {total} is allocated add up to zero");
        };
        let dtype = dtype_of(&self.data_type)?;
        let parts = parts.iter().map(|part| {
            let unscaled = part.as_ref().map(to_i256).transpose()?;
            Scalar::try_new(dtype.clone(), unscaled.map(Into::into))
        });
        let parts = ArrayRef::from_scalars(&dtype, &parts.collect::<Result<Vec<_>>>()?)?;
        export(&parts, &self.data_type, CastOptions::new()).map(Some)
    }

    /// A total in units of the last place.
    fn units_of(&self, total: &Scalar) -> Result<Option<BigInt>> {
        let Some(digits) = to_big(total) else {
            return Ok(None);
        };
        let own_scale = total.dtype().as_exact_number().map_or(0, DecimalDType::scale);
        let scale = scale_of(&self.data_type);
        let factor = BigInt::from(10).pow(scale.abs_diff(own_scale).into());
        if scale >= own_scale {
            return Ok(Some(digits * factor));
        }
        if !digits.is_multiple_of(&factor) {
            bail!(
                InvalidArgument,
                "parts with {scale} places cannot add up to {total}; round the total first"
            );
        }
        Ok(Some(digits / factor))
    }
}

/// Each part is its share rounded down, and the units that are left go to the largest remainders. A
/// negative total is split as its opposite is. `None` if the weights cannot split it.
fn largest_remainder(total: &BigInt, weights: &[Option<BigInt>]) -> Option<Vec<Option<BigInt>>> {
    struct Share {
        row: usize,
        units: BigInt,
        remainder: BigInt,
    }
    let sum: BigInt = weights.iter().flatten().sum();
    if sum.sign() == Sign::NoSign {
        let zeros = weights.iter().map(|weight| weight.as_ref().map(|_| BigInt::ZERO));
        return (total.sign() == Sign::NoSign).then(|| zeros.collect());
    }
    let whole = BigInt::from(total.magnitude().clone());
    let shares = weights.iter().enumerate().filter_map(|(row, weight)| {
        let (units, remainder) = (&whole * weight.as_ref()?).div_mod_floor(&sum);
        Some(Share { row, units, remainder })
    });
    let mut shares = Vec::from_iter(shares);
    let left = &whole - shares.iter().map(|share| &share.units).sum::<BigInt>();
    let left = usize::try_from(left).expect("each row leaves less than one unit");
    // The sort is stable, so a tie goes to the earlier row.
    shares.sort_by(|a, b| b.remainder.magnitude().cmp(a.remainder.magnitude()));

    let mut parts = vec![None; weights.len()];
    for (rank, Share { row, units, .. }) in shares.into_iter().enumerate() {
        let part = units + u8::from(rank < left);
        parts[row] = Some(if total.sign() == Sign::Minus { -part } else { part });
    }
    Some(parts)
}

fn to_i256(number: &BigInt) -> Result<i256> {
    let mut bytes = [if number.sign() == Sign::Minus { u8::MAX } else { 0 }; 32];
    let own = number.to_signed_bytes_le();
    let Some(low) = bytes.get_mut(..own.len()) else {
        bail!(Overflow, "a part of an allocation has more than 76 digits");
    };
    low.copy_from_slice(&own);
    Ok(i256::from_le_bytes(bytes))
}
