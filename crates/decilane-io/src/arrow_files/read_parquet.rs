//! Reading Parquet: row groups side by side, and the columns of each too.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_schema::DataType;
use decilane_array::{ArrayRef, Batch, Field, Schema};
use decilane_arrow::from_arrow_schema;
use decilane_dtype::{DType, Result};
use decilane_threads::{JobQueue, side_by_side};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::early_filter::EarlyFilter;
use super::parquet_chunk::{BYTES_PER_VALUE, Chunk};
use super::parquet_column::{ColumnReader, Target};
use super::parquet_schema::Columns;
use super::row_groups::{RowGroup, row_groups};
use super::{column_names, guarded, is_text, unreadable_type};
use crate::progress::{Extent, Progress};
use crate::row_filter::RowFilter;
use crate::shared_file::SharedFile;
use crate::source::{Source, TextForm, Wanted, positions_of};
use crate::{BATCH_BYTES, BATCH_ROWS, Scan};

/// After a batch in which the early filter spared nothing, it rests for so many.
const BATCHES_OF_REST: u32 = 7;

/// A job stops once it has decoded this much, and another goes on with its row group.
const JOB_BYTES: usize = 4 << 20;
/// However many columns there are, a batch of short values has this many rows.
const LEAST_ROWS: usize = 1024;

pub(super) struct ParquetFile {
    /// The file's name and format.
    pub(super) title: String,
    pub(super) file: SharedFile,
    pub(super) metadata: ParquetMetaData,
    pub(super) columns: Columns,
}

pub(crate) fn open_parquet(file: File, name: String) -> Result<Box<dyn Source>> {
    let title = format!("{name} as Parquet");
    let file = guarded(&title, || SharedFile::start_of(file))?;
    let metadata = guarded(&title, || ParquetMetaDataReader::new().parse_and_finish(&file))?;
    let columns = guarded(&title, || Columns::of(metadata.file_metadata()))?;
    Ok(Box::new(Arc::new(ParquetFile { title, file, metadata, columns })))
}

impl Source for Arc<ParquetFile> {
    fn column_names(&self) -> Vec<String> {
        column_names(&self.columns.schema)
    }

    fn text_form(&self, position: usize) -> Option<TextForm> {
        is_text(self.columns.schema.field(position).data_type()).then_some(TextForm::Stored)
    }

    fn unreadable_type(&self, position: usize) -> Option<String> {
        unreadable_type(&self.columns.schema, position)
    }

    fn scan(&mut self, columns: &[Wanted], filter: RowFilter, progress: Progress) -> Result<Scan> {
        let rows = self.metadata.file_metadata().num_rows().unsigned_abs();
        let positions = positions_of(columns);
        let schema = guarded(&self.title, || self.columns.schema.project(&positions))?;
        let schema = as_declared(&schema, columns)?;
        let groups = row_groups(self, &filter.pruner, &positions)?;
        let early_filter = filter.early_filter(&schema);
        let shared = Arc::new(Shared {
            source: self.clone(),
            positions,
            schema: schema.clone(),
            early_filter,
            is_filter_idle: AtomicBool::new(false),
        });

        let (mut groups, mut queue, mut ready) =
            (groups.into_iter(), JobQueue::default(), Vec::new().into_iter());
        let batches = std::iter::from_fn(move || {
            loop {
                if let Some(batch) = ready.next() {
                    return Some(batch);
                }
                while !queue.is_full()
                    && let Some(group) = groups.next()
                {
                    let decoder = Decoder::new(shared.clone(), group);
                    queue.push(decoder.bytes(), move || decoder.decode());
                }
                let (batches, unfinished) = queue.pop()?;
                if let Some(decoder) = unfinished {
                    queue.push_front(decoder.bytes(), move || decoder.decode());
                }
                ready = batches.into_iter();
            }
        });
        let mut scan = Scan::new(schema, batches, (progress, Extent::Rows(rows)));
        scan.knows_rows = true;
        Ok(scan)
    }
}

/// Words of 32 bytes that are declared as `uint256` are decoded as that, and need no cast.
fn as_declared(stored: &arrow_schema::Schema, columns: &[Wanted]) -> Result<Schema> {
    let own = from_arrow_schema(stored)?;
    let fields = own.fields().iter().zip(stored.fields()).zip(columns);
    let fields =
        fields.map(|((own, stored), column)| match (stored.data_type(), &column.declared) {
            (DataType::FixedSizeBinary(32), Some(DType::UInt256(_))) => {
                Field::new(own.name(), DType::UInt256(own.dtype().nullability()))
            }
            _ => own.clone(),
        });
    Ok(fields.collect())
}

struct Shared {
    source: Arc<ParquetFile>,
    positions: Vec<usize>,
    schema: Schema,
    early_filter: Option<Arc<EarlyFilter>>,
    /// Whether it spared nothing the last time, in any row group. No batch depends on this.
    is_filter_idle: AtomicBool,
}

impl Shared {
    fn chunk(&self, group: usize, position: usize) -> Chunk<'_> {
        let ParquetFile { file, metadata, columns, .. } = &*self.source;
        let leaf = columns.leaves[position].expect("a column that can be read is not nested");
        let (group, field) = (metadata.row_group(group), columns.schema.field(position));
        Chunk { file, metadata, group, stored: group.column(leaf), field }
    }

    fn batch_rows(&self, group: usize) -> usize {
        let text =
            self.positions.iter().map(|&position| self.chunk(group, position).text_per_row());
        let values = (BYTES_PER_VALUE * self.positions.len()).min(BATCH_BYTES / LEAST_ROWS);
        let fitting = BATCH_BYTES / text.fold(values.max(1), usize::saturating_add);
        (1 << fitting.max(1).ilog2()).min(BATCH_ROWS)
    }
}

/// What is left of a row group.
struct Decoder {
    shared: Arc<Shared>,
    group: RowGroup,
    /// It is settled by the first job.
    batch_rows: Option<usize>,
    readers: Vec<ColumnReader>,
    /// The batches that are still read without the early filter.
    rest: u32,
}

impl Decoder {
    fn new(shared: Arc<Shared>, group: RowGroup) -> Self {
        let readers = shared.positions.iter().map(|_| ColumnReader::default()).collect();
        Self { shared, group, batch_rows: None, readers, rest: 0 }
    }

    /// The batches of a job, and the pages that its readers hold.
    fn bytes(&self) -> usize {
        2 * self.group.bytes.min(JOB_BYTES)
    }

    fn decode(mut self) -> (Vec<Result<Batch>>, Option<Self>) {
        let mut batches = Vec::new();
        let mut bytes = 0;
        while !self.group.wanted.is_empty() && bytes < JOB_BYTES {
            match self.next_batches() {
                Ok(next) => {
                    bytes += next.iter().map(|batch| batch.nbytes() + batch.len()).sum::<usize>();
                    batches.extend(next.into_iter().map(Ok));
                }
                Err(error) => {
                    batches.push(Err(error));
                    return (batches, None);
                }
            }
        }
        (batches, Some(self).filter(|decoder| !decoder.group.wanted.is_empty()))
    }

    fn next_rows(&mut self) -> Result<Range<usize>> {
        let settle = || {
            guarded(&self.shared.source.title, || {
                Ok::<_, ParquetError>(self.shared.batch_rows(self.group.index))
            })
        };
        let batch_rows = self.batch_rows.map_or_else(settle, Ok)?;
        self.batch_rows = Some(batch_rows);
        let wanted = &mut self.group.wanted[0];
        let rows = wanted.start..wanted.end.min(wanted.start + batch_rows);
        wanted.start = rows.end;
        self.group.wanted.pop_front_if(|wanted| wanted.start == wanted.end);
        Ok(rows)
    }

    /// The next rows, without the stretches that the early filter rules out.
    fn next_batches(&mut self) -> Result<Vec<Batch>> {
        let is_first = self.batch_rows.is_none();
        let (rows, shared) = (self.next_rows()?, self.shared.clone());
        let Some(filter) = shared.early_filter.as_ref().filter(|_| self.rest == 0) else {
            self.rest = self.rest.saturating_sub(1);
            let columns = self.read(rows.clone(), |_| true)?;
            return Ok(vec![self.batch(columns, rows)?]);
        };
        if is_first && shared.is_filter_idle.load(Ordering::Relaxed) {
            if let Some(columns) = self.read_if_all_needed(filter, rows.clone()) {
                return Ok(vec![self.batch(columns, rows)?]);
            }
            // New readers leave no trace of the attempt, so they meet the same pages as without it.
            self.readers.fill_with(ColumnReader::default);
        }
        let tested = self.read(rows.clone(), |column| filter.tests(column))?;
        let needed = filter.needed_rows(&tested, rows.len());
        self.rests_after(&needed, rows.len());
        let complete = |stretch: Range<usize>| {
            let in_group = rows.start + stretch.start..rows.start + stretch.end;
            let mut others =
                self.read(in_group.clone(), |column| !filter.tests(column))?.into_iter();
            let mut tested = tested.iter().map(|column| column.slice(stretch.clone()));
            let columns = (0..shared.positions.len()).filter_map(|column| {
                if filter.tests(column) { tested.next() } else { others.next().map(Ok) }
            });
            self.batch(columns.collect::<Result<_>>()?, in_group)
        };
        needed.into_iter().map(complete).collect()
    }

    /// Reads all columns side by side, so that no thread waits for the filter's. It gives nothing if
    /// that fails, or if the filter would have spared some rows.
    fn read_if_all_needed(
        &mut self,
        filter: &EarlyFilter,
        rows: Range<usize>,
    ) -> Option<Vec<ArrayRef>> {
        let columns = self.read(rows.clone(), |_| true).ok()?;
        let tested = columns.iter().enumerate().filter(|&(column, _)| filter.tests(column));
        let tested = Vec::from_iter(tested.map(|(_, array)| array.clone()));
        let needed = filter.needed_rows(&tested, rows.len());
        self.rests_after(&needed, rows.len()).then_some(columns)
    }

    /// Lets the early filter rest if all `len` rows were needed, and says whether they were.
    fn rests_after(&mut self, needed: &[Range<usize>], len: usize) -> bool {
        let is_idle = needed.first() == Some(&(0..len));
        self.shared.is_filter_idle.store(is_idle, Ordering::Relaxed);
        self.rest = if is_idle { BATCHES_OF_REST } else { 0 };
        is_idle
    }

    fn read(
        &mut self,
        rows: Range<usize>,
        is_chosen: impl Fn(usize) -> bool,
    ) -> Result<Vec<ArrayRef>> {
        let (shared, group) = (&*self.shared, self.group.index);
        let readers = self.readers.iter_mut().enumerate().filter(|&(column, _)| is_chosen(column));
        let columns = side_by_side(readers, |(column, reader)| {
            let (chunk, field) =
                (shared.chunk(group, shared.positions[column]), &shared.schema.fields()[column]);
            reader.read(&Target { chunk, field, title: &shared.source.title, group }, rows.clone())
        });
        let first_row = self.group.first_row + rows.start as u64;
        columns.into_iter().collect::<Result<_>>().map_err(|error| error.offset_row(first_row))
    }

    fn batch(&self, columns: Vec<ArrayRef>, rows: Range<usize>) -> Result<Batch> {
        let batch = Batch::try_new(self.shared.schema.clone(), columns, rows.len())?;
        Ok(batch.starting_at(self.group.first_row + rows.start as u64))
    }
}
