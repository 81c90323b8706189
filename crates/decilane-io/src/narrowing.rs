//! Giving numbers a type of fewer digits, for a tool that has no wider one.

use decilane_array::{ArrayRef, Batch, CastOptions, Field, Schema, cast};
use decilane_dtype::internal::{ErrorInternals, NoteInternals};
use decilane_dtype::{
    DType, DecimalDType, Error, ErrorKind, MAX_PRECISION, Note, NoteKind, Result,
};

use crate::scan::all_or_earliest;

/// The most digits of a decimal in DuckDB, Polars and Spark.
pub const USUAL_PRECISION: u8 = 38;

/// The decimal type of at most `precision` digits that keeps the most places of a decimal or a
/// `uint256`. Its scale is not negative. Any other type stays as it is. Panics if `precision` is 0.
pub fn narrowed_type(dtype: &DType, precision: u8) -> DType {
    let (digits, scale) = match dtype {
        DType::Decimal(own, _) => (digits_written(*own), own.scale().max(0)),
        DType::UInt256(_) => (MAX_PRECISION.into(), 0),
        _ => return dtype.clone(),
    };
    let precision = digits.min(precision.into()) as u8;
    let narrow = DecimalDType::try_new(precision, scale.min(precision as i8));
    DType::Decimal(narrow.expect("the caller has checked the precision"), dtype.nullability())
}

/// With the zeros that a negative scale stands for.
fn digits_written(dtype: DecimalDType) -> i32 {
    i32::from(dtype.precision()) - i32::from(dtype.scale().min(0))
}

pub(crate) fn narrowed_schema(schema: &Schema, precision: u8) -> Schema {
    let narrowed =
        |field: &Field| Field::new(field.name(), narrowed_type(field.dtype(), precision));
    schema.fields().iter().map(narrowed).collect()
}

/// Casts a batch to the types of `schema`. A value that would change is an error.
pub(crate) fn cast_exactly(batch: &Batch, schema: &Schema) -> Result<Batch> {
    let convert = |(column, field): (&ArrayRef, &Field)| match column
        .dtype()
        .eq_ignore_nullability(field.dtype())
    {
        true => Ok(column.clone()),
        false => cast(column, field.dtype(), CastOptions::new().exact())
            .map_err(|error| of_narrowing(error).in_column(field.name())),
    };
    let columns = all_or_earliest(batch.columns().iter().zip(schema.fields()).map(convert))?;
    Batch::try_new(schema.clone(), columns, batch.len())
}

/// The usual advice is a wider type, which is not to be had here.
pub fn of_narrowing(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Overflow => {
            error.with_other_hint("round it to fewer places first, or cast it to text")
        }
        _ => error,
    }
}

/// `None` if other tools read every decimal of such a Parquet file.
pub(crate) fn note_on_parquet(schema: &Schema) -> Option<Note> {
    let is_wide = |field: &&Field| {
        field.dtype().as_decimal().is_some_and(|own| digits_written(own) > USUAL_PRECISION.into())
    };
    let mut wide = schema.fields().iter().filter(is_wide);
    let first = wide.next()?;
    let subject = match wide.count() {
        0 => format!("`{}` has", first.name()),
        others => format!("`{}` and {others} more have", first.name()),
    };
    let message = format!(
        "{subject} a type of more than {USUAL_PRECISION} digits, which DuckDB reads from Parquet as \
         floats and Polars not at all; pass `--max-precision {USUAL_PRECISION}` (`max_precision` in a \
         program) to narrow it exactly"
    );
    Some(Note::on(NoteKind::WideParquet, &message))
}
