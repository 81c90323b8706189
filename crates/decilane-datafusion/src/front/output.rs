//! DataFusion's batches as ours.

use std::collections::HashSet;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::{can_cast_types, cast};
use datafusion::arrow::datatypes::{self as arrow, DataType};
use datafusion::common::DFSchema;
use decilane_array::{Batch, Field, Schema};
use decilane_arrow::from_arrow;
use decilane_dtype::{DType, Nullability, Result, bail, error};

use super::names::Names;
use crate::arrays::{import, invalid};
use crate::types::{dtype_of, is_uint256};

pub(super) struct Output {
    pub(super) schema: Schema,
}

impl Output {
    /// `columns` tell which table each is from, and `types` are those of the batches.
    pub(super) fn try_new(
        columns: &DFSchema,
        types: &arrow::Schema,
        names: &Names,
    ) -> Result<Self> {
        if columns.fields().is_empty() {
            bail!(InvalidArgument, "the query has no columns; start it with `select *`");
        }
        let mut taken = HashSet::new();
        let fields = columns.iter().zip(types.fields()).map(|((table, column), field)| {
            let mut name = names.spelling_of(column.name()).to_owned();
            if let Some(table) = table.filter(|_| taken.contains(&name)) {
                name = format!("{}.{name}", names.spelling_of(table.table()));
            }
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            let dtype = shown_as(field.data_type()).map_err(|error| error.in_column(&name))?;
            Ok(Field::new(name, dtype))
        });
        Ok(Self { schema: fields.collect::<Result<_>>()? })
    }

    pub(super) fn batch_of(&self, batch: &RecordBatch) -> Result<Batch> {
        let columns = batch.columns().iter().zip(self.schema.fields()).map(|(column, field)| {
            imported(column).map_err(|error| error.without_row().in_column(field.name()))
        });
        Batch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())
    }
}

/// What Decilane has no type for, such as an interval, is text.
fn shown_as(data_type: &DataType) -> Result<DType> {
    dtype_of(data_type).or_else(|_| match can_cast_types(data_type, &DataType::LargeUtf8) {
        true => Ok(DType::Utf8(Nullability::Nullable)),
        false => {
            Err(error!(InvalidType, "Arrow's {data_type} cannot be an output; select its parts"))
        }
    })
}

fn imported(column: &ArrayRef) -> Result<decilane_array::ArrayRef> {
    match column.data_type() {
        data_type if is_uint256(data_type) => import(column),
        data_type if dtype_of(data_type).is_ok() => from_arrow(column),
        _ => from_arrow(&cast(column, &DataType::LargeUtf8).map_err(invalid)?),
    }
}
