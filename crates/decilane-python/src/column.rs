//! A column in Arrow's layout.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayIterator, ArrayRef, new_empty_array};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use arrow_select::concat::concat;
use arrow_select::take::take;
use decilane::{DType, Result, Scalar};
use decilane_dtype::error;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};
use pyo3_arrow::ffi::{to_schema_pycapsule, to_stream_pycapsule};

use crate::JOB_ROWS;
use crate::errors::{Outcome, invalid};
use crate::table::{Table, bytes_of};
use crate::values::{arrow_reader, columns_of, dtype_of, to_object, viewed_as};

/// The rows that `repr` shows.
const SHOWN_ROWS: usize = 6;

/// An immutable column. `pyarrow.chunked_array` and `polars.Series` take it without a copy.
#[pyclass(frozen, module = "decilane")]
#[derive(Clone)]
pub(crate) struct Column {
    field: FieldRef,
    dtype: DType,
    /// Each with the row after its last.
    chunks: Arc<[(usize, ArrayRef)]>,
}

impl Column {
    pub(crate) fn try_new(
        name: &str,
        stored: &Field,
        chunks: impl IntoIterator<Item = ArrayRef>,
    ) -> Result<Self> {
        let with_ends = chunks.into_iter().scan(0, |end, chunk| {
            *end += chunk.len();
            Some((*end, chunk))
        });
        let dtype = dtype_of(stored)?;
        let mut field = Field::new(name, stored.data_type().clone(), true);
        if matches!(dtype, DType::UInt256(_)) {
            field.set_metadata(stored.metadata().clone());
        }
        Ok(Self { field: field.into(), dtype, chunks: with_ends.collect() })
    }

    /// Takes any Arrow column, or a table that has only one, which is all that DuckDB can give.
    pub(crate) fn import(object: &Bound<'_, PyAny>) -> Outcome<Option<Self>> {
        let Some(mut reader) = arrow_reader(object)? else {
            return Ok(None);
        };
        let (field, mut chunks) = (reader.field().clone(), Vec::new());
        let only_column = match field.data_type() {
            DataType::Struct(fields) if fields.len() == 1 => Some(&fields[0]),
            DataType::Struct(fields) => {
                let count = fields.len();
                return Err(error!(
                    InvalidType,
                    "expected a column, not a table of {count} columns; choose one, or use `eval`"
                )
                .into());
            }
            _ => None,
        };
        while let Some(chunk) = object.py().detach(|| reader.next()) {
            let chunk = chunk.map_err(invalid)?;
            chunks.push(match only_column {
                Some(_) => columns_of(&chunk).map_err(invalid)?[0].clone(),
                None => chunk,
            });
            object.py().check_signals()?;
        }
        let field = only_column.unwrap_or(&field);
        Ok(Some(Self::try_new(field.name(), field, chunks)?))
    }

    pub(crate) fn name(&self) -> &str {
        self.field.name()
    }

    pub(crate) fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The end of the chunk that holds a row, or of the column.
    pub(crate) fn chunk_end(&self, row: usize) -> usize {
        let chunk = self.chunks.partition_point(|(end, _)| *end <= row);
        self.chunks.get(chunk).map_or(self.__len__(), |(end, _)| *end)
    }

    /// Some rows. They are copied only if they lie in several chunks.
    pub(crate) fn rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        let first = self.chunks.partition_point(|(end, _)| *end <= rows.start);
        let chunks = self.chunks[first..].iter().map(|(end, chunk)| (end - chunk.len(), chunk));
        let pieces = chunks.take_while(|(start, _)| *start < rows.end).map(|(start, chunk)| {
            let (from, to) = (rows.start.max(start), rows.end.min(start + chunk.len()));
            chunk.slice(from - start, to - from)
        });
        match &Vec::from_iter(pieces)[..] {
            [] => Ok(new_empty_array(self.field.data_type())),
            [only] => Ok(only.clone()),
            pieces => joined(pieces).map_err(invalid),
        }
    }

    fn scalars(&self, rows: Range<usize>) -> Result<Vec<Scalar>> {
        let start = rows.start as u64;
        let scalars = viewed_as(&self.rows(rows)?, &self.dtype).and_then(|rows| rows.to_scalars());
        scalars.map_err(|error| error.offset_row(start))
    }

    pub(crate) fn to_table(&self, name: &str) -> Result<Table> {
        let field = self.field.as_ref().clone().with_name(name);
        Table::of_column(field.into(), self.chunks.iter().map(|(_, chunk)| chunk.clone()))
    }

    /// The type and the first values.
    pub(crate) fn preview(&self) -> Result<String> {
        let first = self.scalars(0..self.__len__().min(SHOWN_ROWS))?;
        let show =
            |value: &Scalar| value.as_str().map_or(value.to_string(), |text| format!("{text:?}"));
        let more = (first.len() < self.__len__()).then(|| "…".to_owned());
        Ok(format!(
            "{} [{}]",
            self.dtype,
            Vec::from_iter(first.iter().map(show).chain(more)).join(", ")
        ))
    }
}

/// Dictionaries are decoded, since together they may have more values than their keys can number.
fn joined(pieces: &[ArrayRef]) -> Result<ArrayRef, ArrowError> {
    let decoded = pieces.iter().map(|piece| match piece.as_any_dictionary_opt() {
        Some(dictionary) => take(dictionary.values(), dictionary.keys(), None),
        None => Ok(piece.clone()),
    });
    let decoded = decoded.collect::<Result<Vec<_>, _>>()?;
    concat(&Vec::from_iter(decoded.iter().map(AsRef::as_ref)))
}

#[pymethods]
impl Column {
    /// The name of the type, such as `decimal(18,2)`.
    #[getter]
    fn r#type(&self) -> String {
        self.dtype.to_string()
    }

    /// The values as Python objects: `decimal.Decimal` for a decimal, and `None` for a null.
    pub(crate) fn to_pylist<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyList>> {
        let (list, len) = (PyList::empty(py), self.__len__());
        for start in (0..len).step_by(JOB_ROWS) {
            for scalar in self.scalars(start..len.min(start + JOB_ROWS))? {
                list.append(to_object(py, &scalar)?)?;
            }
            py.check_signals()?;
        }
        Ok(list)
    }

    pub(crate) fn __len__(&self) -> usize {
        self.chunks.last().map_or(0, |(end, _)| *end)
    }

    /// With the values, by which Dask decides what to spill and to move.
    fn __sizeof__(&self) -> usize {
        size_of::<Self>() + self.chunks.iter().map(|(_, chunk)| bytes_of(chunk)).sum::<usize>()
    }

    /// Otherwise `if equal(a, b)` would hold for any column with rows.
    fn __bool__(&self) -> Outcome<bool> {
        Err(error!(
            InvalidType,
            "a column is neither true nor false; use `len`, or `all` on its `to_pylist()`"
        )
        .into())
    }

    fn __repr__(&self) -> Outcome<String> {
        Ok(format!("<decilane.Column of {} rows: {}>", self.__len__(), self.preview()?))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        Ok(to_schema_pycapsule(py, &*self.field)?)
    }

    /// A requested schema is ignored, as the protocol allows: Arrow's cast to it could round, or
    /// turn an overflow into a null.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let chunks = Vec::from_iter(self.chunks.iter().map(|(_, chunk)| Ok(chunk.clone())));
        Ok(to_stream_pycapsule(py, Box::new(ArrayIterator::new(chunks, self.field.clone())), None)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Outcome<(Bound<'py, PyAny>, (Table, String))> {
        let table = self.to_table(self.name())?;
        Ok((py.import("operator")?.getattr("getitem")?, (table, self.name().to_owned())))
    }
}
