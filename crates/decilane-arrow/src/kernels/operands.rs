//! Arrow's operands and results, as the bound kernels have them.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type};
use arrow_array::{BooleanArray, Datum};
use arrow_schema::DataType;
use decilane_array::{Array, ArrayRef, ConstantArray};
use decilane_dtype::{DecimalType, Error, Nullability, Result, Scalar, i256};

use crate::types::{dtype_of, storage_of};
use crate::{to_arrow, view_arrow};

/// The width of a decimal type.
pub(super) fn width_of(data_type: &DataType) -> Option<DecimalType> {
    data_type.is_decimal().then(|| storage_of(data_type))
}

/// Both operands, with a scalar as long as the other.
pub(super) fn view_both(lhs: &dyn Datum, rhs: &dyn Datum) -> Result<[ArrayRef; 2]> {
    let view = |operand: &dyn Datum, other: &dyn Datum| match operand.get() {
        (array, false) => view_arrow(array),
        (array, true) => {
            let value = scalar_of(array).map_err(Error::without_row)?;
            Ok(ConstantArray::new(value, other.get().0.len()).into_array())
        }
    };
    Ok([view(lhs, rhs)?, view(rhs, lhs)?])
}

/// Going through an array would take as long as a kernel on a thousand rows.
fn scalar_of(array: &dyn arrow_array::Array) -> Result<Scalar> {
    let unscaled = match array.data_type() {
        DataType::Decimal32(..) => {
            array.as_primitive::<Decimal32Type>().iter().next().flatten().map(i256::from)
        }
        DataType::Decimal64(..) => {
            array.as_primitive::<Decimal64Type>().iter().next().flatten().map(i256::from)
        }
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().iter().next().flatten().map(i256::from)
        }
        DataType::Decimal256(..) => {
            let value = array.as_primitive::<Decimal256Type>().iter().next().flatten();
            value.map(|value| i256::from_le_bytes(value.to_le_bytes()))
        }
        _ => return view_arrow(array)?.scalar_at(0),
    };
    Scalar::try_new(dtype_of(array.data_type(), Nullability::Nullable)?, unscaled.map(Into::into))
}

pub(super) fn to_booleans(bools: &ArrayRef) -> Result<BooleanArray> {
    Ok(to_arrow(bools)?.as_boolean().clone())
}
