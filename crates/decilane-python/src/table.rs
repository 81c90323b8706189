//! A table in Arrow's layout.

use std::sync::Arc;

use arrow_array::{ArrayIterator, ArrayRef, RecordBatch, StructArray};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Field, FieldRef, SchemaRef};
use decilane::arrow::{from_arrow_schema, from_record_batch, to_arrow_schema, to_record_batch};
use decilane::{Batch, Result, Schema};
use decilane_array::internal::{BatchInternals, Growth};
use decilane_threads::in_order;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use pyo3_arrow::ffi::{to_schema_pycapsule, to_stream_pycapsule};

use crate::JOB_ROWS;
use crate::column::Column;
use crate::errors::{Outcome, invalid};

/// An immutable table. `pyarrow.table`, `polars.DataFrame` and DuckDB take it without a copy, and
/// `table[name]` is a column.
#[pyclass(frozen, mapping, module = "decilane", from_py_object)]
#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Arc<[RecordBatch]>,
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
        let pieces = batches.into_iter().flat_map(|batch| match batch {
            Ok(batch) => Vec::from_iter(
                (0..batch.len())
                    .step_by(JOB_ROWS)
                    .map(|start| batch.slice(start..batch.len().min(start + JOB_ROWS))),
            ),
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
        })
    }

    pub(crate) fn of_batch(batch: Batch) -> Result<Self> {
        Self::collect(&batch.schema().clone(), [Ok(batch)])
    }

    pub(crate) fn of_column(
        field: FieldRef,
        chunks: impl Iterator<Item = ArrayRef>,
    ) -> Result<Self> {
        let schema = Arc::new(arrow_schema::Schema::new([field]));
        let batches =
            chunks.map(|chunk| RecordBatch::try_new(schema.clone(), vec![chunk]).map_err(invalid));
        Ok(Self { batches: batches.collect::<Result<_>>()?, schema })
    }

    pub(crate) fn own_schema(&self) -> Result<Schema> {
        from_arrow_schema(&self.schema)
    }

    pub(crate) fn own_batches(&self) -> impl Iterator<Item = Result<Batch>> {
        self.batches.iter().map(from_record_batch)
    }

    pub(crate) fn column(&self, position: usize, name: &str) -> Result<Column> {
        let (field, batches) = (self.schema.field(position), self.batches.iter());
        Column::try_new(name, field, batches.map(|batch| batch.column(position).clone()))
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

    /// A requested schema is ignored, as for a column.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let as_struct =
            |batch: &RecordBatch| Ok(Arc::new(StructArray::from(batch.clone())) as ArrayRef);
        let field = Field::new_struct("", self.schema.fields().clone(), false);
        let reader =
            ArrayIterator::new(Vec::from_iter(self.batches.iter().map(as_struct)), field.into());
        Ok(to_stream_pycapsule(py, Box::new(reader), None)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Outcome<(Bound<'py, PyAny>, (Vec<u8>,))> {
        let bytes = py.detach(|| self.to_ipc()).map_err(invalid)?;
        Ok((py.get_type::<Self>().getattr("_from_ipc")?, (bytes,)))
    }

    #[classmethod]
    fn _from_ipc(class: &Bound<'_, pyo3::types::PyType>, bytes: &[u8]) -> Outcome<Self> {
        let read = || {
            let reader = StreamReader::try_new(bytes, None)?;
            Ok(Self {
                schema: reader.schema(),
                batches: reader.collect::<Result<_, ArrowError>>()?,
            })
        };
        Ok(class.py().detach(read).map_err(invalid)?)
    }
}
