//! Exact kernels on arrow-rs arrays: `Decimal32`, `Decimal64`, `Decimal128` and `Decimal256`.
//!
//! [`add`], [`sub`], [`mul`], [`div`], [`rem`] and the six comparisons stand in for those of
//! `arrow::compute::kernels`, with the same signatures and result types. They differ only where
//! arrow-rs is wrong: a value beyond its precision is an error, and a result that fits never fails.
//! Operands that are not decimals of one width go to arrow-rs itself.
//!
//! [`binary`], [`compare`], [`round`], [`cast`] and [`sum`] have Decilane's options, and its errors,
//! which name the row. The Arrow type of every result depends on types and options alone.
//!
//! ```
//! use arrow_array::Decimal128Array;
//! use decilane_arrow::kernels;
//! use decilane_dtype::{NumericOp, NumericOptions, Rounding};
//!
//! let amounts = Decimal128Array::from(vec![1999, 500]).with_precision_and_scale(15, 2)?;
//! let rates = Decimal128Array::from(vec![825, 2000]).with_precision_and_scale(5, 4)?;
//! assert_eq!(*kernels::mul(&amounts, &rates)?, *arrow_arith::numeric::mul(&amounts, &rates)?);
//!
//! let cents = NumericOptions::new().scale(2).rounding(Rounding::HalfEven);
//! let taxes = kernels::binary(&amounts, &rates, NumericOp::Mul, cents)?;
//! assert_eq!(kernels::sum(&taxes)?.to_string(), "2.65");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod operands;
mod stand_ins;

use arrow_array::{Array, ArrayRef, BooleanArray, Datum};
use arrow_schema::DataType;
use decilane_array::{BoundCast, BoundCompare, CastOptions, binary_numeric};
use decilane_dtype::internal::NumericOptionsInternals;
use decilane_dtype::{
    CompareOp, DecimalType, Nullability, NumericOp, NumericOptions, Result, ResultStorage,
    Rounding, Scalar,
};

use self::operands::{to_booleans, view_both, width_of};
pub use self::stand_ins::{add, div, eq, gt, gt_eq, lt, lt_eq, mul, neq, rem, sub};
use crate::types::dtype_of;
use crate::{invalid, to_arrow, view_arrow};

/// Arrow has no narrower decimal.
const NARROWEST: DecimalType = DecimalType::I32;

/// Computes `lhs op rhs` as [`binary_numeric`] does, on decimals of any widths and on integers.
///
/// A decimal result has the width of the wider operand, or the first that holds its precision.
/// [`ResultStorage::AtLeast`] takes the place of the operands' widths, and any other storage is
/// ignored.
pub fn binary(
    lhs: &dyn Datum,
    rhs: &dyn Datum,
    op: NumericOp,
    options: NumericOptions,
) -> Result<ArrayRef> {
    let least = match options.result_storage() {
        ResultStorage::AtLeast(least) => Some(least),
        _ => width_of(lhs.get().0.data_type()).max(width_of(rhs.get().0.data_type())),
    };
    let [lhs, rhs] = view_both(lhs, rhs)?;
    to_arrow(&binary_numeric(&lhs, &rhs, op, options.storage(at_least(least)))?)
}

/// Compares by exact value, as a [`BoundCompare`] does. The operands may differ in width, precision
/// and scale.
pub fn compare(lhs: &dyn Datum, rhs: &dyn Datum, op: CompareOp) -> Result<BooleanArray> {
    let [lhs, rhs] = view_both(lhs, rhs)?;
    to_booleans(&BoundCompare::try_new(op, lhs.dtype(), rhs.dtype())?.run(&lhs, &rhs)?)
}

/// Rounds decimals or integers as [`round`](decilane_array::round) does. The result has the width of
/// the array, or the first that holds its precision.
pub fn round(array: &dyn Array, scale: i8, rounding: Rounding) -> Result<ArrayRef> {
    let options =
        CastOptions::new().rounding(rounding).storage(at_least(width_of(array.data_type())));
    let array = view_arrow(array)?;
    to_arrow(&BoundCast::round(array.dtype(), scale, options)?.run(&array)?)
}

/// Converts an array as [`cast`](decilane_array::cast) does. The result has exactly the type `to`,
/// so the storage in the `options` is ignored.
pub fn cast(array: &dyn Array, to: &DataType, options: CastOptions) -> Result<ArrayRef> {
    let dtype = dtype_of(to, Nullability::Nullable)?;
    if *to == DataType::Float16 {
        decilane_dtype::bail!(
            InvalidType,
            "nothing converts to a 16-bit float; use one of 32 bits"
        );
    }
    let options = options.storage(at_least(width_of(to)));
    let converted = to_arrow(&decilane_array::cast(&view_arrow(array)?, &dtype, options)?)?;
    if converted.data_type() == to {
        return Ok(converted);
    }
    // What is left is a change of layout, such as to views or a dictionary.
    let checked = arrow_cast::CastOptions { safe: false, ..Default::default() };
    arrow_cast::cast_with_options(&converted, to, &checked).map_err(invalid)
}

/// The exact total of decimals or integers, as [`sum`](decilane_array::sum) gives it. It is null if
/// the array has no value.
pub fn sum(array: &dyn Array) -> Result<Scalar> {
    decilane_array::sum(&view_arrow(array)?)
}

fn at_least(width: Option<DecimalType>) -> ResultStorage {
    ResultStorage::AtLeast(width.unwrap_or(NARROWEST).max(NARROWEST))
}
