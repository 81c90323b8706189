//! From the columns that a format gives to those of a scan.

use std::sync::Arc;

use decilane_array::internal::BatchOrigin;
use decilane_array::{
    Array, ArrayRef, Batch, ChunkedArray, ConstantArray, DictArray, Field, Schema,
};
use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{DType, Result, Scalar, error};
use decilane_expr::internal::original_of;

use crate::inference::{Conventions, Notation, Verdict};
use crate::scan::all_or_earliest;

pub(crate) struct Conversion {
    stored: Schema,
    schema: Schema,
    /// One for each field of `schema`.
    origins: Vec<Origin>,
    conventions: Arc<Conventions>,
}

/// Where a column comes from.
#[derive(Clone)]
enum Origin {
    Stored {
        /// Its place among the format's columns.
        position: usize,
        /// How it is written, if the format gives text that has been examined.
        notation: Option<Notation>,
    },
    Constant(Scalar),
}

impl Origin {
    fn as_stored(position: usize) -> Self {
        Self::Stored { position, notation: None }
    }
}

/// How one of a format's columns is to be read.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(crate) declared: Option<DType>,
    pub(crate) verdict: Option<Verdict>,
}

impl Reading {
    /// The type that takes the place of the stored one, or stands beside it.
    pub(crate) fn new_type(&self) -> Option<&DType> {
        let inferred = self.verdict.as_ref().filter(|verdict| !verdict.is_text());
        self.declared.as_ref().or(inferred.map(|verdict| &verdict.dtype))
    }
}

impl Conversion {
    pub(crate) fn none(stored: Schema) -> Self {
        let origins = (0..stored.fields().len()).map(Origin::as_stored).collect();
        Self { origins, schema: stored.clone(), stored, conventions: Arc::default() }
    }

    /// Takes one reading for each stored column.
    pub(crate) fn new(stored: Schema, readings: &[Reading], conventions: Arc<Conventions>) -> Self {
        let mut columns = Vec::new();
        let mut twins = Vec::new();
        for (position, (field, reading)) in stored.fields().iter().zip(readings).enumerate() {
            let verdict = reading.verdict.as_ref();
            let origin =
                Origin::Stored { position, notation: verdict.map(|each| each.notation.clone()) };
            match (reading.new_type().cloned(), verdict.and_then(|verdict| verdict.twin.as_ref())) {
                (Some(dtype), Some(twin)) => {
                    columns.push((field.clone(), Origin::as_stored(position)));
                    twins.push((Field::new(twin.name_for(field.name()), dtype), origin));
                }
                (Some(dtype), None) => columns.push((Field::new(field.name(), dtype), origin)),
                (None, _) => columns.push((field.clone(), origin)),
            }
        }
        let (fields, origins): (Vec<_>, _) = columns.into_iter().chain(twins).unzip();
        Self { stored, schema: Schema::from_iter(fields), origins, conventions }
    }

    /// Adds columns that have the values of one row throughout.
    pub(crate) fn with_constants(mut self, row: &Batch) -> Result<Self> {
        for column in row.columns() {
            self.origins.push(Origin::Constant(column.scalar_at(0)?));
        }
        let fields = self.schema.fields().iter().chain(row.schema().fields());
        Ok(Self { schema: fields.cloned().collect(), ..self })
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(crate) fn changes_nothing(&self) -> bool {
        let is_in_place = |(at, origin): (usize, &Origin)| matches!(origin, Origin::Stored { position, .. } if *position == at);
        self.schema == self.stored && self.origins.iter().enumerate().all(is_in_place)
    }

    /// See [`Scan::conform`](crate::Scan::conform).
    pub(crate) fn conformed(&self, schema: &Schema) -> Result<Self> {
        let origin_of = |field: &Field| {
            let name = original_of(field.name()).unwrap_or(field.name());
            // A column that is numbers or dates here needs no twin.
            let index =
                self.schema.index_of(field.name()).or_else(|_| self.schema.index_of(name))?;
            let origin = &self.origins[index];
            let is_from_text = matches!(origin, Origin::Stored { notation: Some(_), .. });
            let (own, wanted) = (self.schema.fields()[index].dtype(), field.dtype());
            let is_twin = name != field.name();
            let goes = own.eq_ignore_nullability(wanted)
                || *own == DType::Null
                || (own.is_exact_number() && wanted.is_exact_number())
                || (own.is_float() && wanted.is_float())
                || (is_twin && (matches!(own, DType::Utf8(_)) || own.is_temporal()))
                || (is_from_text && matches!(wanted, DType::Utf8(_)));
            match goes {
                true => Ok(origin.clone()),
                false => Err(error!(InvalidType, "expected {wanted}, found {own}").in_column(name)),
            }
        };
        let origins = schema.fields().iter().map(origin_of).collect::<Result<_>>()?;
        let (stored, conventions) = (self.stored.clone(), self.conventions.clone());
        Ok(Self { stored, schema: schema.clone(), origins, conventions })
    }

    /// Converts a batch that knows its first row.
    pub(crate) fn apply(&self, batch: &Batch) -> Result<Batch> {
        let start = batch.first_row().unwrap_or(0);
        let columns = self.schema.fields().iter().zip(&self.origins).map(|(field, origin)| {
            let name = original_of(field.name()).unwrap_or(field.name());
            let converted = self.convert(batch, origin, field.dtype());
            converted.map_err(|error| batch.blame(error.in_column(name).offset_row(start)))
        });
        let converted =
            Batch::try_new(self.schema.clone(), all_or_earliest(columns)?, batch.len())?;
        Ok(converted.starting_at(start).with_file(batch.file()))
    }

    fn convert(&self, batch: &Batch, origin: &Origin, dtype: &DType) -> Result<ArrayRef> {
        let (column, notation) = match origin {
            Origin::Stored { position, notation } => {
                (batch.columns()[*position].clone(), notation.as_ref())
            }
            Origin::Constant(value) => {
                (ConstantArray::new(value.clone(), batch.len()).into_array(), None)
            }
        };
        if column.dtype().eq_ignore_nullability(dtype) {
            return Ok(column);
        }
        let notation = notation.unwrap_or(&Notation::AsCast);
        read_as_stored(&column, &|values| notation.read(values, dtype, &self.conventions))
    }
}

/// Reads chunks without joining them, and a dictionary's values without spreading them over its rows.
fn read_as_stored(
    column: &ArrayRef,
    read: &dyn Fn(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    if let Some(chunked) = column.downcast::<ChunkedArray>().filter(|_| !column.is_empty()) {
        let chunks = chunked.each_chunk(|chunk, _| read_as_stored(chunk, read))?;
        let is_nullable = chunks.iter().any(|chunk| chunk.dtype().is_nullable());
        let dtype = chunks[0].dtype().with_nullability(is_nullable.into());
        return ChunkedArray::try_new(dtype, chunks).map(Array::into_array);
    }
    // A value that fails may be in no row. If it is in one, the rows tell which.
    let dictionary = column.downcast::<DictArray>();
    let by_value = dictionary.and_then(|dict| dict.map_distinct(&mut |values| read(values).ok()));
    by_value.map_or_else(|| read(column), Ok)
}
