//! From the columns that a format gives to those of a scan.

use decilane_array::{
    Array, ArrayRef, Batch, CastOptions, ConstantArray, Field, Schema, cast, count,
};
use decilane_dtype::{DType, Result, ResultStorage, error};
use decilane_expr::internal::{original_of, twin_of};
use decilane_expr::{Plan, Query};

use crate::inference::{Verdict, plan_on_text, to_plain_column};
use crate::scan::all_or_earliest;

pub(crate) struct Conversion {
    stored: Schema,
    schema: Schema,
    /// One for each field of `schema`.
    origins: Vec<Origin>,
}

/// Where a column comes from.
#[derive(Clone)]
struct Origin {
    /// Its place among the format's columns.
    position: usize,
    /// What was found, if the format gives text that has been examined.
    verdict: Option<Verdict>,
}

/// How one of a format's columns is to be read.
pub(crate) struct Reading {
    pub(crate) declared: Option<DType>,
    pub(crate) verdict: Option<Verdict>,
    /// Whether text stays as it is, and the verdict is on a twin beside it.
    pub(crate) keeps_text: bool,
}

impl Reading {
    /// The type that takes the place of the stored one.
    pub(crate) fn new_type(&self) -> Option<&DType> {
        let inferred = self.verdict.as_ref().map(|verdict| &verdict.dtype);
        self.declared.as_ref().or(inferred.filter(|dtype| !matches!(dtype, DType::Utf8(_))))
    }
}

impl Conversion {
    pub(crate) fn none(stored: Schema) -> Self {
        let origins = (0..stored.fields().len()).map(|position| Origin { position, verdict: None });
        Self { origins: origins.collect(), schema: stored.clone(), stored }
    }

    /// Takes one reading for each stored column.
    pub(crate) fn new(stored: Schema, readings: Vec<Reading>) -> Self {
        let mut columns = Vec::new();
        let mut twins = Vec::new();
        for (position, (field, reading)) in stored.fields().iter().zip(readings).enumerate() {
            let new_type = reading.new_type().cloned();
            let origin = Origin { position, verdict: reading.verdict };
            match new_type {
                Some(dtype) if reading.keeps_text => {
                    columns.push((field.clone(), Origin { position, verdict: None }));
                    twins.push((Field::new(twin_of(field.name()), dtype), origin));
                }
                Some(dtype) => columns.push((Field::new(field.name(), dtype), origin)),
                None => columns.push((field.clone(), origin)),
            }
        }
        let (fields, origins): (Vec<_>, _) = columns.into_iter().chain(twins).unzip();
        Self { stored, schema: Schema::from_iter(fields), origins }
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(crate) fn changes_nothing(&self) -> bool {
        self.schema == self.stored
            && self.origins.iter().enumerate().all(|(at, origin)| origin.position == at)
    }

    /// See [`Scan::conform`](crate::Scan::conform).
    pub(crate) fn conformed(&self, schema: &Schema) -> Result<Self> {
        let origin_of = |field: &Field| {
            let name = original_of(field.name()).unwrap_or(field.name());
            // A column that is numbers here needs no twin.
            let index =
                self.schema.index_of(field.name()).or_else(|_| self.schema.index_of(name))?;
            let Origin { position, verdict } = &self.origins[index];
            let (own, wanted) = (self.schema.fields()[index].dtype(), field.dtype());
            let goes = own.eq_ignore_nullability(wanted)
                || *own == DType::Null
                || own.as_exact_number().and(wanted.as_exact_number()).is_some()
                || (own.is_float() && wanted.is_float())
                || (matches!(own, DType::Utf8(_)) && name != field.name())
                || (verdict.is_some() && matches!(wanted, DType::Utf8(_)));
            if !goes {
                return Err(error!(InvalidType, "expected {wanted}, found {own}").in_column(name));
            }
            // A column that is made text was asked for as such.
            Ok(Origin {
                position: *position,
                verdict: verdict.as_ref().map(Verdict::without_objections),
            })
        };
        let origins = schema.fields().iter().map(origin_of).collect::<Result<_>>()?;
        Ok(Self { stored: self.stored.clone(), schema: schema.clone(), origins })
    }

    pub(crate) fn plan(&self, query: &Query) -> Result<Plan> {
        let verdict_on =
            |name: &str| self.origins[self.schema.index_of(name).ok()?].verdict.as_ref();
        plan_on_text(query, &self.schema, &verdict_on)
    }

    /// Converts a batch that knows its first row.
    pub(crate) fn apply(&self, batch: &Batch) -> Result<Batch> {
        let start = batch.first_row().unwrap_or(0);
        let columns = self.schema.fields().iter().zip(&self.origins).map(|(field, origin)| {
            let name = original_of(field.name()).unwrap_or(field.name());
            let converted = origin.convert(&batch.columns()[origin.position], field.dtype());
            converted.map_err(|error| error.in_column(name).offset_row(start))
        });
        Ok(Batch::try_new(self.schema.clone(), all_or_earliest(columns)?, batch.len())?
            .starting_at(start))
    }
}

impl Origin {
    fn convert(&self, column: &ArrayRef, dtype: &DType) -> Result<ArrayRef> {
        if column.dtype().eq_ignore_nullability(dtype) {
            return Ok(column.clone());
        }
        let plain = match self.verdict.as_ref().and_then(|verdict| verdict.notation) {
            Some(mark) => &to_plain_column(column, mark)?,
            None => column,
        };
        if *dtype == DType::Null && count(plain)? == 0 {
            return Ok(ConstantArray::null(&DType::Null, column.len()).into_array());
        }
        cast(plain, dtype, CastOptions::new().exact().storage(ResultStorage::ByValue))
    }
}
