//! Reading only some columns of a table that a Python program holds.

use std::io;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{ArrowError, DataType};
use decilane::{Error, Result};
use decilane_dtype::error;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::errors::Outcome;
use crate::table::Table;
use crate::values::{arrow_reader, columns_of};

pub(crate) type Stream = Box<dyn RecordBatchReader + Send>;

/// Some columns of a table.
pub(crate) struct Chosen {
    pub(crate) stream: Stream,
    /// Of all its columns.
    #[cfg_attr(not(feature = "sql"), expect(dead_code))]
    pub(crate) names: Vec<String>,
}

/// As `decilane._frames.Pieces`.
#[derive(FromPyObject)]
struct Pieces {
    empty: Table,
    rest: Py<PyIterator>,
}

/// `choose` gives the positions of the wanted columns among all names.
pub(crate) fn read_columns(
    source: &Bound<'_, PyAny>,
    choose: impl FnOnce(&[String]) -> Result<Vec<usize>>,
) -> Outcome<Chosen> {
    let frame = source.py().import("decilane._frames")?.call_method1("frame_of", (source,))?;
    if frame.is_none() {
        let whole = arrow_stream(source)?;
        let names =
            Vec::from_iter(whole.schema().fields().iter().map(|field| field.name().clone()));
        let positions = choose(&names)?;
        let schema = whole.schema().project(&positions).map_err(unreadable)?.into();
        let batches = whole.map(move |batch| batch?.project(&positions));
        return Ok(Chosen { stream: Box::new(RecordBatchIterator::new(batches, schema)), names });
    }
    let names: Vec<String> = frame.getattr("names")?.extract()?;
    let rows = frame.call_method1("read", (choose(&names)?,))?;
    let is_whole = rows.hasattr("__arrow_c_stream__")?;
    let stream = if is_whole { arrow_stream(&rows)? } else { stream_of(rows.extract()?) };
    Ok(Chosen { stream, names })
}

fn stream_of(Pieces { empty, rest }: Pieces) -> Stream {
    let next_table = move || {
        Python::attach(|py| {
            let next = rest.bind(py).clone().next()?;
            Some(next.and_then(|table| Ok(table.extract::<Table>()?)))
        })
    };
    let batches = std::iter::from_fn(next_table).flat_map(|table| match table {
        Ok(table) => Vec::from_iter(table.batches.iter().cloned().map(Ok)),
        Err(exception) => vec![Err(ArrowError::ExternalError(Box::new(exception)))],
    });
    Box::new(RecordBatchIterator::new(batches, empty.schema))
}

fn arrow_stream(source: &Bound<'_, PyAny>) -> Outcome<Stream> {
    let reader = arrow_reader(source)?;
    let Some((DataType::Struct(fields), reader)) =
        reader.map(|reader| (reader.field().data_type().clone(), reader))
    else {
        let class = source.get_type().fully_qualified_name()?;
        return Err(error!(InvalidType, "expected a path or an Arrow table, not {class}").into());
    };
    let schema = Arc::new(arrow_schema::Schema::new(fields));
    let shared = schema.clone();
    let batches = reader.map(move |rows| {
        let rows = rows?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        RecordBatch::try_new_with_options(shared.clone(), columns_of(&rows)?.to_vec(), &options)
    });
    Ok(Box::new(RecordBatchIterator::new(batches, schema)))
}

/// An exception of Python's travels as the source of the error, and is raised again as it was.
pub(crate) fn unreadable(cause: ArrowError) -> Error {
    match cause {
        ArrowError::ExternalError(cause) if cause.is::<PyErr>() => {
            Error::io("cannot read the table", io::Error::other(cause))
        }
        cause => error!(InvalidData, "cannot read the Arrow stream: {cause}"),
    }
}
