//! Writing a table as a stream of chunks.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use decilane_array::{ArrayRef, Batch, Field, Schema};
use decilane_compress::{Compressor, Scheme};
use decilane_dtype::internal::NoteInternals;
use decilane_dtype::{Note, NoteKind, Result, bail};
use decilane_serde::internal::WireType;
use decilane_serde::{Edition, Session};
use decilane_threads::{JobQueue, side_by_side};

use crate::column_writer::{Chunk, ColumnWriter, Encoder, STEP_ROWS};
use crate::layout::{CHUNKED, Layout, STATS, STRUCT, ZONED};
use crate::segment_sink::{SegmentSink, cannot_write};
use crate::statistics::Statistics;
use crate::trailer::{MAGIC, Trailer};
use crate::zone_map;

/// With this much held back over all columns, every chunk ends at once.
const MAX_HELD_BYTES: usize = 48 << 20;

/// How a Vortex file is written.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct VortexOptions {
    pub(crate) edition: Edition,
    is_compact: bool,
    pub(crate) keeps_encodings: bool,
}

impl VortexOptions {
    /// The default edition, and compression that is quick to read.
    pub fn new() -> Self {
        Self::default()
    }

    /// The ids that the file may use. Decimals beyond 64 bits compress only under
    /// `preview2026.11.0`.
    pub fn edition(self, edition: Edition) -> Self {
        Self { edition, ..self }
    }

    /// Whether to make the file smaller, and several times slower to write and read.
    pub fn compact(self, is_compact: bool) -> Self {
        Self { is_compact, ..self }
    }

    /// Whether arrays are written in the encodings that they have, and not compressed afresh. One
    /// that the edition does not permit is then an error. The file gets all that their buffers hold:
    /// values under nulls, and the text around a slice.
    pub fn keep_encodings(self, keeps_encodings: bool) -> Self {
        Self { keeps_encodings, ..self }
    }
}

/// A Vortex file being written. It holds a few chunks at a time, and compresses them on the current
/// rayon pool. It is not a file until [`finish`](Self::finish) has succeeded.
///
/// # Errors
///
/// `Io` if the target fails. Two columns of one name, a batch of other types, and an array that the
/// edition forbids are errors too. [`VortexFile`](crate::VortexFile) has an example.
#[derive(Debug)]
pub struct VortexWriter<W> {
    schema: Schema,
    columns: Vec<ColumnWriter>,
    encoder: Arc<Encoder>,
    /// The chunks being compressed, each with the position of its column.
    pending: JobQueue<(usize, Result<Chunk>)>,
    sink: SegmentSink<W>,
    row_count: u64,
    /// After an error the columns may be out of step.
    has_failed: bool,
}

/// A finished file.
#[derive(Debug)]
pub struct Written<W> {
    target: W,
    wide_columns: Vec<String>,
    edition: Edition,
}

impl<W> Written<W> {
    /// The columns of wide decimals that stayed uncompressed because the edition has no form for
    /// their parts.
    pub fn uncompressed_wide_columns(&self) -> &[String] {
        &self.wide_columns
    }

    /// What there is to say about how the file was stored.
    pub fn notes(&self) -> Vec<Note> {
        if self.wide_columns.is_empty() {
            return Vec::new();
        }
        let message = format!(
            "{} leaves decimals beyond 64 bits uncompressed, here in `{}`; \
             --edition preview2026.11.0 compresses them",
            self.edition,
            self.wide_columns.join("`, `")
        );
        vec![Note::on(NoteKind::UncompressedColumns, &message)]
    }

    /// What the file was written to.
    pub fn into_target(self) -> W {
        self.target
    }
}

impl<W: Write> VortexWriter<W> {
    /// Starts a file. Its columns need different names, by which Vortex tells them apart.
    pub fn try_new(
        target: W,
        schema: &Schema,
        session: &Session,
        options: VortexOptions,
    ) -> Result<Self> {
        let mut names = HashSet::new();
        if let Some(name) =
            schema.fields().iter().map(Field::name).find(|&name| !names.insert(name))
        {
            bail!(InvalidArgument, "a Vortex file cannot have two columns called `{name}`");
        }
        let column = |field: &Field| {
            let statistics = Statistics::try_new(field.dtype())?;
            Ok(ColumnWriter {
                field: field.clone(),
                held: Vec::new(),
                held_rows: 0,
                held_bytes: 0,
                chunks: Vec::new(),
                statistics,
                bytes: (0, 0),
            })
        };
        let compressor = Compressor::new(options.edition.clone()).compact(options.is_compact);
        let mut sink =
            SegmentSink { target, position: 0, array_ids: Vec::new(), segments: Vec::new() };
        sink.write(&MAGIC)?;
        Ok(Self {
            schema: schema.clone(),
            columns: schema.fields().iter().map(column).collect::<Result<_>>()?,
            encoder: Encoder { session: session.clone(), options, compressor }.into(),
            pending: JobQueue::default(),
            sink,
            row_count: 0,
            has_failed: false,
        })
    }

    /// Appends rows, whose columns must have the table's types.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        let batch = Batch::try_new(self.schema.clone(), batch.columns().to_vec(), batch.len())?;
        self.check_usable()?;
        self.has_failed = true;
        let mut start = 0;
        while start < batch.len() {
            let room = STEP_ROWS - (self.row_count % STEP_ROWS as u64) as usize;
            let rows = start..batch.len().min(start + room);
            let (options, first_row) = (&self.encoder.options, self.row_count);
            let held =
                side_by_side(self.columns.iter_mut().zip(batch.columns()), |(column, array)| {
                    let held = column.hold(&array.slice(rows.clone())?, options);
                    held.map_err(|error| error.in_column(column.field.name()).offset_row(first_row))
                });
            held.into_iter().collect::<Result<()>>()?;
            (self.row_count, start) = (self.row_count + rows.len() as u64, rows.end);
            let held = self.columns.iter().map(|column| column.held_bytes).sum::<usize>();
            let flushes_all = held >= MAX_HELD_BYTES || self.encoder.options.keeps_encodings;
            self.flush(|column| flushes_all || rows.len() == room && column.is_full())?;
        }
        self.has_failed = false;
        Ok(())
    }

    fn check_usable(&self) -> Result<()> {
        if self.has_failed {
            bail!(InvalidArgument, "the file cannot be completed after an error");
        }
        Ok(())
    }

    /// Starts to compress the columns that are due. Chunks are written in the order in which they
    /// were started, so the file is the same for any number of threads.
    fn flush(&mut self, is_due: impl Fn(&ColumnWriter) -> bool) -> Result<()> {
        for index in 0..self.columns.len() {
            if self.columns[index].held_rows > 0 && is_due(&self.columns[index]) {
                let (bytes, job) = self.columns[index].start_chunk(&self.encoder);
                self.pending.push(bytes, move || (index, job()));
                // A caller's own encodings may be refused, which it should learn at once.
                while (self.pending.is_full() || self.encoder.options.keeps_encodings)
                    && self.write_chunk()?
                {}
            }
        }
        Ok(())
    }

    /// Returns whether there was one left.
    fn write_chunk(&mut self) -> Result<bool> {
        let Some((index, chunk)) = self.pending.pop() else {
            return Ok(false);
        };
        let (Chunk { node, len, bytes: (all, wide) }, column) = (chunk?, &mut self.columns[index]);
        column.bytes = (column.bytes.0 + all, column.bytes.1 + wide);
        let flat = self.sink.write_flat(&node, len);
        column.chunks.push(flat.map_err(|error| error.in_column(column.field.name()))?);
        Ok(true)
    }

    /// Writes the last rows, the zone maps and the trailer.
    pub fn finish(mut self) -> Result<Written<W>> {
        self.check_usable()?;
        self.flush(|_| true)?;
        while self.write_chunk()? {}
        let Self { schema, columns, encoder, mut sink, row_count: rows, .. } = self;
        let zoned_id = if encoder.options.edition.permits(ZONED) { ZONED } else { STATS };
        let could_split = encoder.compressor.schemes().any(|scheme| scheme == Scheme::WideDecimal);
        let (mut layouts, mut totals, mut wide_columns) = (Vec::new(), Vec::new(), Vec::new());
        for ColumnWriter { field, chunks, statistics, bytes: (all, wide), .. } in columns {
            if 2 * wide > all && !could_split && !encoder.options.keeps_encodings {
                wide_columns.push(field.name().to_owned());
            }
            let data = match chunks[..] {
                [only] => only.into(),
                _ => Layout::new(CHUNKED, rows, chunks.into_iter().map(Layout::from).collect()),
            };
            let store = |array: &ArrayRef| encoder.serialize(&encoder.compressor.compress(array)?);
            let (table, zone_count, column_totals) = statistics.finish(zoned_id, store)?;
            totals.push(column_totals);
            layouts.push(if rows == 0 {
                data
            } else {
                let children = vec![data, sink.write_flat(&table, zone_count)?.into()];
                Layout {
                    metadata: zone_map::metadata(zoned_id, field.dtype()),
                    ..Layout::new(zoned_id, rows, children)
                }
            });
        }
        let (array_ids, segments) =
            (std::mem::take(&mut sink.array_ids), std::mem::take(&mut sink.segments));
        let layout = Layout::new(STRUCT, rows, layouts);
        let trailer = Trailer { stored: WireType::from(&schema), layout, array_ids, segments };
        sink.write(&trailer.to_bytes(&totals, sink.position)?)?;
        sink.target.flush().map_err(cannot_write)?;
        Ok(Written { target: sink.target, wide_columns, edition: encoder.options.edition.clone() })
    }
}
