//! The types of a Parquet file's columns.
//!
//! The Parquet schema says what the bytes mean. An embedded Arrow schema may have been copied from
//! another file, so it only fills in what Parquet leaves unsaid.

use arrow_schema::{DataType, Schema, TimeUnit};
use decilane_arrow::UINT256_EXTENSION;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, Type};
use parquet::errors::Result;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;

pub(super) struct Columns {
    pub(super) schema: Schema,
    /// For each field, its stored column, unless it is nested.
    pub(super) leaves: Vec<Option<usize>>,
}

impl Columns {
    pub(super) fn of(file: &FileMetaData) -> Result<Self> {
        let stored = file.schema_descr();
        let own = parquet_to_arrow_schema(stored, None)?;
        // Polars embeds types that Arrow lacks, such as Int128.
        let embedded = parquet_to_arrow_schema(stored, file.key_value_metadata()).ok();
        let embedded = embedded.as_ref().unwrap_or(&own);

        // A group without columns has no field.
        let mut first_leaves = Vec::from_iter(0..stored.num_columns());
        first_leaves.dedup_by_key(|leaf| stored.get_column_root_idx(*leaf));

        let (mut fields, mut leaves) = (Vec::new(), Vec::new());
        for ((field, hint), leaf) in own.fields().iter().zip(embedded.fields()).zip(first_leaves) {
            let is_flat = !field.data_type().is_nested();
            let data_type = match is_flat {
                true => refined(field.data_type(), hint.data_type(), &stored.column(leaf)),
                false => field.data_type().clone(),
            };
            let field = field.as_ref().clone().with_data_type(data_type);
            fields.push(match hint.extension_type_name() {
                Some(UINT256_EXTENSION) => field.with_metadata(hint.metadata().clone()),
                _ => field,
            });
            leaves.push(is_flat.then_some(leaf));
        }
        Ok(Self { schema: Schema::new(fields), leaves })
    }
}

fn refined(own: &DataType, hint: &DataType, column: &ColumnDescriptor) -> DataType {
    let is_annotated =
        column.logical_type_ref().is_some() || column.converted_type() != ConvertedType::NONE;
    match (own, hint) {
        (_, DataType::Dictionary(_, values)) => refined(own, values, column),
        // In nanoseconds, a day such as 9999-12-31 would wrap.
        (_, DataType::Timestamp(_, zone)) if column.physical_type() == Type::INT96 => {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        // Parquet knows that there is a zone, but not its name.
        (DataType::Timestamp(unit, Some(_)), DataType::Timestamp(_, zone @ Some(_))) => {
            DataType::Timestamp(*unit, zone.clone())
        }
        // Such as timestamps in seconds, which Parquet has no name for.
        (DataType::Int32 | DataType::Int64 | DataType::Binary, _) if !is_annotated => hint.clone(),
        _ => own.clone(),
    }
}
