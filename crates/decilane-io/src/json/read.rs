//! Reading JSON lines: one pass for the keys and their types, and one for the values.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use decilane_array::{Array, Batch, BitmapBuilder, Schema, Utf8Array};
use decilane_dtype::{DType, Error, Result, error};
use decilane_threads::in_order;

use super::lines::{Chunk, Entry, chunks, unquoted};
use super::shapes::{Keys, Shape, Shapes};
use crate::inference::{Findings, Notation, Verdict};
use crate::progress::Progress;
use crate::row_filter::RowFilter;
use crate::source::{Source, TextForm, Wanted, examine_stored};
use crate::text::{Text, TextReader};
use crate::{BATCH_BYTES, BATCH_ROWS, Scan, ScanOptions};

const NESTED: &str = "nested JSON";

pub(crate) struct JsonSource {
    text: Text,
    keys: Arc<Keys>,
    shapes: Vec<Shape>,
}

impl JsonSource {
    /// `table_keys` are those of all files of its table, which are null where it lacks them.
    pub(crate) fn open(text: Text, table_keys: &[String], progress: &Progress) -> Result<Self> {
        let TextReader { text: input, extent } = text.reader()?;
        let jobs = chunks(input, text.name.clone(), usize::MAX)
            .map(|chunk| (chunk.as_ref().map_or(0, Chunk::bytes), move || Shapes::of(&chunk?)));
        let mut all = Shapes::default();
        let mut add = |key: &str, likely, shape| {
            let added = all.add(key, likely, shape);
            added.map_err(|error| {
                Error::new(error.kind(), format!("{} {}", text.name, error.message()))
            })
        };
        for (position, key) in table_keys.iter().enumerate() {
            add(key, position, Shape::default())?;
        }
        for shapes in in_order(jobs) {
            let Shapes { keys, each } = shapes?;
            for (position, (key, shape)) in keys.names.iter().zip(each).enumerate() {
                add(key, position, shape)?;
            }
            progress.report(&extent, 0)?;
        }
        Ok(Self { text, keys: all.keys.into(), shapes: all.each })
    }
}

impl Source for JsonSource {
    fn column_names(&self) -> Vec<String> {
        self.keys.names.clone()
    }

    fn text_form(&self, position: usize) -> Option<TextForm> {
        let shape = self.shapes[position];
        shape.is_text().then_some(TextForm::Json { has_numbers: shape.numbers.is_some() })
    }

    fn unreadable_type(&self, position: usize) -> Option<String> {
        self.shapes[position].is_nested.then(|| NESTED.to_owned())
    }

    fn close(&mut self, path: &Path) -> bool {
        self.text.close(path);
        true
    }

    fn examine(
        &mut self,
        columns: &[Wanted],
        options: &ScanOptions,
        progress: &mut Progress,
    ) -> Result<Findings> {
        let verdict_on = |column: &Wanted| {
            let dtype = match (&column.declared, self.shapes[column.position]) {
                (Some(dtype), _) => Ok(dtype.clone()),
                (_, shape) if shape.is_nested => Err(error!(
                    Unsupported,
                    "{NESTED} is not supported; declare it as utf8 to keep its text"
                )),
                (_, shape) if shape.is_text() => Ok(DType::Utf8(true.into())),
                (_, shape) => shape.dtype(),
            };
            // A marker may be a number, such as -999.
            let notation = if options.conventions.nulls.is_empty() {
                Notation::AsCast
            } else {
                Notation::Untidy
            };
            dtype
                .map(|dtype| Verdict { notation, ..Verdict::of_type(dtype) })
                .map_err(|error| error.in_column(&column.name))
        };
        let verdicts = columns.iter().map(verdict_on).collect::<Result<Vec<_>>>()?;
        let mut findings = examine_stored(self, columns, options, progress)?;
        for (finding, verdict) in findings.columns.iter_mut().zip(verdicts) {
            finding.verdict = Some(verdict);
        }
        Ok(findings)
    }

    /// The rows come as text, which the scan casts.
    fn scan(&mut self, columns: &[Wanted], _: RowFilter, progress: Progress) -> Result<Scan> {
        let mut slots = vec![None; self.shapes.len()];
        for (slot, column) in columns.iter().enumerate() {
            slots[column.position] = Some(slot);
        }
        let schema = Schema::from_iter(columns.iter().map(Wanted::as_text));
        let projection =
            Arc::new(Projection { keys: self.keys.clone(), slots, schema: schema.clone() });
        // A short line still has a cell in every column.
        let row_bytes = size_of::<i64>() * columns.len().max(1);
        let most_rows = BATCH_ROWS.min(BATCH_BYTES / row_bytes);
        let TextReader { text, extent } = self.text.reader()?;
        let jobs = chunks(text, self.text.name.clone(), most_rows).map(move |chunk| {
            let bytes = 2 * chunk.as_ref().map_or(0, Chunk::bytes) + most_rows * row_bytes;
            let projection = projection.clone();
            (bytes, move || projection.batch_of(&chunk?))
        });
        let batches = in_order(jobs).filter(|batch| !batch.as_ref().is_ok_and(Batch::is_empty));
        Ok(Scan::new(schema, batches, (progress, extent)))
    }
}

/// The keys that are wanted.
struct Projection {
    keys: Arc<Keys>,
    /// For each key, its place in the schema.
    slots: Vec<Option<usize>>,
    schema: Schema,
}

impl Projection {
    fn batch_of(&self, chunk: &Chunk) -> Result<Batch> {
        let mut columns = Vec::from_iter(self.schema.fields().iter().map(|_| Cells::new()));
        let mut rows = 0;
        chunk.for_each_object(|entries| {
            for (index, Entry { key, value }) in entries.iter().enumerate() {
                let slot =
                    self.keys.position_of(key, index).and_then(|position| self.slots[position]);
                if let Some(cells) =
                    slot.map(|slot| &mut columns[slot]).filter(|_| *value != "null")
                {
                    cells.text.push_str(&text_of(value)?);
                    cells.has_value = true;
                }
            }
            columns.iter_mut().for_each(Cells::end_row);
            rows += 1;
            Ok(())
        })?;
        let arrays = columns.into_iter().map(|Cells { text, offsets, valid, .. }| {
            Utf8Array::try_new(offsets.into(), text.into(), valid.finish().into())
                .map(Array::into_array)
        });
        Batch::try_new(self.schema.clone(), arrays.collect::<Result<_>>()?, rows)
    }
}

fn text_of(value: &str) -> Result<Cow<'_, str>> {
    match value.starts_with('"') {
        true => unquoted(value).map_err(|cause| error!(Parse, "has a bad string: {cause}")),
        false => Ok(value.into()),
    }
}

struct Cells {
    text: String,
    offsets: Vec<i64>,
    valid: BitmapBuilder,
    /// In the row that is being read.
    has_value: bool,
}

impl Cells {
    fn new() -> Self {
        Self {
            text: String::new(),
            offsets: vec![0],
            valid: BitmapBuilder::with_capacity(0),
            has_value: false,
        }
    }

    fn end_row(&mut self) {
        self.offsets.push(self.text.len() as i64);
        self.valid.push(std::mem::take(&mut self.has_value));
    }
}
