//! A column in Arrow's layout.

mod methods;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt64Array, new_empty_array};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use arrow_select::concat::concat;
use arrow_select::take::take;
use decilane::{DType, Result, Scalar};
use decilane_dtype::error;
use pyo3::prelude::*;

pub(crate) use self::methods::in_python;
use crate::errors::{Outcome, invalid};
use crate::labels::Labels;
use crate::table::Table;
use crate::values::{arrow_reader, columns_of, dtype_of, viewed_as};

/// The rows that `repr` shows.
const SHOWN_ROWS: usize = 6;

/// An immutable column. It has the arithmetic and comparison operators, indexing and iteration, and
/// goes back to its tool through `to_polars`, `to_pandas` or `to_arrow`.
#[pyclass(frozen, sequence, module = "decilane", from_py_object)]
#[derive(Clone)]
pub(crate) struct Column {
    field: FieldRef,
    dtype: DType,
    /// Each with the row after its last.
    chunks: Arc<[(usize, ArrayRef)]>,
    pub(crate) labels: Labels,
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
        Ok(Self {
            field: field.into(),
            dtype,
            chunks: with_ends.collect(),
            labels: Labels::default(),
        })
    }

    /// Takes any Arrow column. An operand may be a table that has only one, which is all that DuckDB
    /// can give.
    fn from_arrow(object: &Bound<'_, PyAny>, is_operand: bool) -> Outcome<Option<Self>> {
        let Some(mut reader) = arrow_reader(object)? else {
            return Ok(None);
        };
        let (field, mut chunks) = (reader.field().clone(), Vec::new());
        let only_column = match field.data_type() {
            _ if !is_operand => None,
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

    pub(crate) fn with_labels(self, labels: Labels) -> Self {
        Self { labels, ..self }
    }

    pub(crate) fn field(&self) -> &FieldRef {
        &self.field
    }

    pub(crate) fn chunks(&self) -> impl Iterator<Item = &ArrayRef> {
        self.chunks.iter().map(|(_, chunk)| chunk)
    }

    /// The end of the chunk that holds a row, or of the column.
    pub(crate) fn chunk_end(&self, row: usize) -> usize {
        let chunk = self.chunks.partition_point(|(end, _)| *end <= row);
        self.chunks.get(chunk).map_or(self.__len__(), |(end, _)| *end)
    }

    /// The parts of the chunks that hold some rows.
    fn pieces(&self, rows: Range<usize>) -> Vec<ArrayRef> {
        let first = self.chunks.partition_point(|(end, _)| *end <= rows.start);
        let chunks = self.chunks[first..].iter().map(|(end, chunk)| (end - chunk.len(), chunk));
        let pieces = chunks.take_while(|(start, _)| *start < rows.end).map(|(start, chunk)| {
            let (from, to) = (rows.start.max(start), rows.end.min(start + chunk.len()));
            chunk.slice(from - start, to - from)
        });
        pieces.filter(|piece| !piece.is_empty()).collect()
    }

    /// Any rows, in one piece for each run of them that lies in one chunk.
    fn taken(&self, rows: &[usize]) -> Result<Vec<ArrayRef>> {
        let chunk_of = |row: usize| self.chunks.partition_point(|(end, _)| *end <= row);
        let pieces = rows.chunk_by(|&a, &b| chunk_of(a) == chunk_of(b)).map(|run| {
            let (end, chunk) = &self.chunks[chunk_of(run[0])];
            let in_chunk = run.iter().map(|row| (row + chunk.len() - end) as u64);
            take(chunk, &UInt64Array::from_iter_values(in_chunk), None).map_err(invalid)
        });
        pieces.collect()
    }

    /// Some rows. They are copied only if they lie in several chunks.
    pub(crate) fn rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        match &self.pieces(rows)[..] {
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
        let table = Table::of_columns(vec![field.into()], &[self])?;
        Ok(Table { labels: self.labels.clone(), ..table })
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

#[pyfunction]
pub(crate) fn column_of_arrow(
    object: &Bound<'_, PyAny>,
    is_operand: bool,
) -> Outcome<Option<Column>> {
    Column::from_arrow(object, is_operand)
}
