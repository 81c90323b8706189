//! Arrow's operands and results, as the bound kernels have them.

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, Datum};
use arrow_schema::DataType;
use decilane_array::{Array, ArrayRef, ConstantArray};
use decilane_dtype::{DecimalType, Error, Result};

use crate::types::storage_of;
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
            let value = view_arrow(array)?.scalar_at(0).map_err(Error::without_row)?;
            Ok(ConstantArray::new(value, other.get().0.len()).into_array())
        }
    };
    Ok([view(lhs, rhs)?, view(rhs, lhs)?])
}

pub(super) fn to_booleans(bools: &ArrayRef) -> Result<BooleanArray> {
    Ok(to_arrow(bools)?.as_boolean().clone())
}
