//! A table in Arrow's layout.

use std::sync::Arc;

use arrow_array::{ArrayIterator, ArrayRef, RecordBatch, StructArray};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, FieldRef, SchemaRef};
use decilane::arrow::{from_arrow_schema, from_record_batch, to_arrow_schema, to_record_batch};
use decilane::files::TableReader;
use decilane::{Batch, Result, Schema};
use decilane_array::internal::{BatchInternals, Growth};
use decilane_dtype::error;
use decilane_io::internal::TableReaderInternals;
use decilane_threads::in_order;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyTuple, PyType};
use pyo3_arrow::ffi::{to_schema_pycapsule, to_stream_pycapsule};

use crate::JOB_ROWS;
use crate::column::{Column, in_python};
use crate::errors::{Outcome, invalid};
use crate::exchange::{as_requested, requested};
use crate::labels::Labels;
use crate::operands::{Object, job_rows};

/// An immutable table, in which `table[name]` is a column. It goes back to its tool through
/// `to_polars`, `to_pandas` or `to_arrow`, and DuckDB reads it as it is.
#[pyclass(frozen, mapping, module = "decilane", from_py_object)]
#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Arc<[RecordBatch]>,
    pub(crate) labels: Labels,
}

/// The size of an array's own rows, whatever the size of the buffers that it is a slice of.
pub(crate) fn bytes_of(array: &ArrayRef) -> usize {
    array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size())
}

impl Table {
    pub(crate) fn collect(
        schema: &Schema,
        batches: impl IntoIterator<Item = Result<Batch>>,
    ) -> Result<Self> {
        // Arrow holds at most 2 GiB of text in one piece.
        let pieces = batches.into_iter().map(|batch| batch?.cut_by_rows(JOB_ROWS));
        let pieces = pieces.flat_map(|pieces| match pieces {
            Ok(pieces) => Vec::from_iter(pieces.into_iter().map(Ok)),
            Err(error) => vec![Err(error)],
        });
        let exported = in_order(pieces.map(|piece| {
            let bytes = piece.as_ref().map_or(0, Batch::unfolded_bytes);
            (bytes, move || to_record_batch(&piece?))
        }));
        let mut growth = Growth::default();
        let exported = exported.map(|batch| {
            let batch = batch?;
            growth.add(batch.columns().iter().map(bytes_of).sum(), "the result").map(|()| batch)
        });
        Ok(Self {
            schema: to_arrow_schema(schema)?.into(),
            batches: exported.collect::<Result<_>>()?,
            labels: Labels::default(),
        })
    }

    pub(crate) fn of_batch(batch: Batch) -> Result<Self> {
        Self::collect(&batch.schema().clone(), [Ok(batch)])
    }

    /// Takes one field for each column. No row is copied.
    pub(crate) fn of_columns(fields: Vec<FieldRef>, columns: &[&Column]) -> Result<Self> {
        let schema = Arc::new(arrow_schema::Schema::new(fields));
        let batches =
            job_rows(columns, 1)?.into_iter().filter(|rows| !rows.is_empty()).map(|rows| {
                let arrays = columns.iter().map(|column| column.rows(rows.clone()));
                RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?)
                    .map_err(invalid)
            });
        Ok(Self { batches: batches.collect::<Result<_>>()?, schema, labels: Labels::default() })
    }

    /// In the types that a consumer has requested, as far as there are casts to them.
    fn as_requested(&self, py: Python<'_>, wanted: &Field) -> Outcome<Self> {
        let names = self.column_names();
        let wanted = match wanted.data_type() {
            DataType::Struct(fields) if fields.iter().map(|field| field.name()).eq(&names) => {
                fields
            }
            _ => {
                let problem =
                    error!(InvalidArgument, "a requested schema needs the columns {names:?}");
                return Err(problem.into());
            }
        };
        let answers = wanted.iter().enumerate().map(|(position, field)| {
            as_requested(py, &self.column(position, field.name())?, field)
        });
        let (fields, columns): (Vec<_>, Vec<_>) = answers.collect::<Outcome<_>>()?;
        Ok(Self::of_columns(fields, &Vec::from_iter(&columns))?)
    }

    pub(crate) fn into_reader(self) -> TableReader {
        let batches = (0..self.batches.len()).map(move |index| Ok(self.batches[index].clone()));
        TableReader::from_arrow(self.schema, batches)
    }

    pub(crate) fn own_schema(&self) -> Result<Schema> {
        from_arrow_schema(&self.schema)
    }

    pub(crate) fn own_batches(&self) -> impl Iterator<Item = Result<Batch>> {
        self.batches.iter().map(from_record_batch)
    }

    pub(crate) fn column(&self, position: usize, name: &str) -> Result<Column> {
        let (field, batches) = (self.schema.field(position), self.batches.iter());
        let column =
            Column::try_new(name, field, batches.map(|batch| batch.column(position).clone()))?;
        Ok(column.with_labels(self.labels.clone()))
    }

    fn column_in(&self, schema: &Schema, name: &str) -> Outcome<Column> {
        let missing = |error: decilane::Error| PyKeyError::new_err(error.message().to_owned());
        let position = schema.index_of(name).map_err(missing)?;
        Ok(self.column(position, self.schema.field(position).name())?)
    }

    fn to_ipc(&self) -> Result<Vec<u8>, ArrowError> {
        let mut writer = StreamWriter::try_new(Vec::new(), &self.schema)?;
        self.batches.iter().try_for_each(|batch| writer.write(batch))?;
        writer.into_inner()
    }
}

#[pyfunction]
pub(crate) fn table_of(columns: Vec<(String, Column)>) -> Outcome<Table> {
    let fields =
        columns.iter().map(|(name, column)| column.field().as_ref().clone().with_name(name));
    let fields = fields.map(Arc::new).collect();
    Ok(Table::of_columns(fields, &Vec::from_iter(columns.iter().map(|(_, column)| column)))?)
}

#[pymethods]
impl Table {
    /// The names of the columns, in order.
    #[getter]
    fn column_names(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// Each column's name with its `to_pylist()`.
    fn to_pydict<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyDict>> {
        let columns = PyDict::new(py);
        let schema = self.own_schema()?;
        for name in self.column_names() {
            columns.set_item(&name, self.column_in(&schema, &name)?.to_pylist(py)?)?;
        }
        Ok(columns)
    }

    /// A Polars data frame, whose columns are narrowed as by `Column.to_polars`.
    fn to_polars<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "to_polars", (this,))
    }

    /// A pandas data frame. If it was computed row by row from one, its rows have their index.
    fn to_pandas<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "to_pandas", (this,))
    }

    /// A pyarrow table, without a copy.
    fn to_arrow<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "to_arrow", (this,))
    }

    /// In order. Several may have the same name.
    fn _columns(&self) -> Outcome<Vec<Column>> {
        let names = self.column_names().into_iter().enumerate();
        Ok(names.map(|(position, name)| self.column(position, &name)).collect::<Result<_>>()?)
    }

    #[getter]
    fn _labels(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        self.labels.to_object(py)
    }

    fn _labelled(&self, labels: Option<Py<PyAny>>) -> Self {
        Self { labels: Labels::of(labels), ..self.clone() }
    }

    fn __getitem__(&self, name: &str) -> Outcome<Column> {
        self.column_in(&self.own_schema()?, name)
    }

    /// With the values, by which Dask decides what to spill and to move.
    fn __sizeof__(&self) -> usize {
        let chunks = self.batches.iter().flat_map(RecordBatch::columns);
        size_of::<Self>() + chunks.map(bytes_of).sum::<usize>()
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    fn __repr__(&self) -> Outcome<String> {
        let mut text = format!("<decilane.Table of {} rows", self.__len__());
        for (position, name) in self.column_names().into_iter().enumerate() {
            text += &format!("\n  {name}: {}", self.column(position, &name)?.preview()?);
        }
        Ok(text + ">")
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        Ok(to_schema_pycapsule(py, &*self.schema)?)
    }

    /// Each column answers its part of a requested schema, as it would alone.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyCapsule>>,
    ) -> Outcome<Bound<'py, PyCapsule>> {
        let Self { schema, batches, .. } = match requested_schema {
            Some(capsule) => self.as_requested(py, &*requested(&capsule)?)?,
            None => self.clone(),
        };
        let as_struct =
            |batch: &RecordBatch| Ok(Arc::new(StructArray::from(batch.clone())) as ArrayRef);
        let field = Field::new_struct("", schema.fields().clone(), false);
        let reader =
            ArrayIterator::new(Vec::from_iter(batches.iter().map(as_struct)), field.into());
        Ok(to_stream_pycapsule(py, Box::new(reader), None).map_err(PyErr::from)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Outcome<(Object<'py>, Bound<'py, PyTuple>)> {
        let bytes = py.detach(|| self.to_ipc()).map_err(invalid)?;
        let arguments = (bytes, self.labels.to_object(py)).into_pyobject(py)?;
        Ok((py.get_type::<Self>().getattr("_from_ipc")?, arguments))
    }

    #[classmethod]
    #[pyo3(signature = (bytes, labels=None))]
    fn _from_ipc(
        class: &Bound<'_, PyType>,
        bytes: &[u8],
        labels: Option<Py<PyAny>>,
    ) -> Outcome<Self> {
        let read = || {
            let reader = StreamReader::try_new(bytes, None)?;
            Ok(Self {
                schema: reader.schema(),
                batches: reader.collect::<Result<_, ArrowError>>()?,
                labels: Labels::of(labels),
            })
        };
        Ok(class.py().detach(read).map_err(invalid)?)
    }
}
