//! Reading Parquet: row groups side by side, and the columns of each too.

use std::fs::File;
use std::sync::Arc;

use decilane_array::{ArrayRef, Batch, Condition, Schema};
use decilane_arrow::{from_arrow_schema, from_record_batch};
use decilane_dtype::{DType, Result, bail};
use decilane_threads::{JobQueue, side_by_side};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::parquet_chunk::{BYTES_PER_VALUE, Chunk, Place};
use super::parquet_schema::Columns;
use super::row_groups::{RowGroup, row_groups};
use super::{column_names, guarded, is_text, unreadable_type};
use crate::progress::{Extent, Progress};
use crate::source::{Source, Wanted, positions_of};
use crate::{BATCH_BYTES, BATCH_ROWS, Scan};

/// A job stops once it has decoded this much, and another goes on with its row group.
const JOB_BYTES: usize = 12 << 20;
/// However many columns there are, a batch of short values has this many rows.
const LEAST_ROWS: usize = 1024;

pub(super) struct ParquetFile {
    /// The file's name and format.
    pub(super) title: String,
    file: Place,
    pub(super) metadata: ParquetMetaData,
    pub(super) columns: Columns,
}

pub(crate) fn open_parquet(file: File, name: String) -> Result<Box<dyn Source>> {
    let title = format!("{name} as Parquet");
    let file = guarded(&title, || Place::start_of(file))?;
    let metadata = guarded(&title, || ParquetMetaDataReader::new().parse_and_finish(&file))?;
    let columns = guarded(&title, || Columns::of(metadata.file_metadata()))?;
    Ok(Box::new(Arc::new(ParquetFile { title, file, metadata, columns })))
}

impl Source for Arc<ParquetFile> {
    fn column_names(&self) -> Vec<String> {
        column_names(&self.columns.schema)
    }

    fn stores_text(&self, position: usize) -> bool {
        is_text(self.columns.schema.field(position).data_type())
    }

    fn unreadable_type(&self, position: usize) -> Option<String> {
        unreadable_type(&self.columns.schema, position)
    }

    fn scan(
        &mut self,
        columns: &[Wanted],
        condition: Condition,
        progress: Progress,
    ) -> Result<Scan> {
        let rows = self.metadata.file_metadata().num_rows().unsigned_abs();
        let positions = positions_of(columns);
        let schema = guarded(&self.title, || self.columns.schema.project(&positions))?;
        let schema = from_arrow_schema(&schema)?;
        let groups = row_groups(self, &condition, &positions)?;
        let shared = Arc::new(Shared { source: self.clone(), positions, schema: schema.clone() });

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
        scan.skips_rows = true;
        Ok(scan)
    }
}

struct Shared {
    source: Arc<ParquetFile>,
    positions: Vec<usize>,
    schema: Schema,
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
    /// One for each column. It lives from the group's first batch to its last.
    readers: Vec<Option<ParquetRecordBatchReader>>,
}

impl Decoder {
    fn new(shared: Arc<Shared>, group: RowGroup) -> Self {
        let readers = shared.positions.iter().map(|_| None).collect();
        Self { shared, group, batch_rows: None, readers }
    }

    /// The batches of a job, and the pages that its readers hold.
    fn bytes(&self) -> usize {
        2 * self.group.bytes.min(JOB_BYTES)
    }

    fn decode(mut self) -> (Vec<Result<Batch>>, Option<Self>) {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while !self.group.rows.is_empty() && bytes < JOB_BYTES {
            let start = self.group.rows.start;
            match self.next_batch() {
                Ok(batch) => {
                    bytes += batch.nbytes() + batch.len();
                    self.group.rows.start += batch.len() as u64;
                    batches.push(Ok(batch.starting_at(start)));
                }
                Err(error) => {
                    batches.push(Err(error.offset_row(start)));
                    return (batches, None);
                }
            }
        }
        (batches, Some(self).filter(|decoder| !decoder.group.rows.is_empty()))
    }

    fn next_batch(&mut self) -> Result<Batch> {
        let (shared, group) = (&*self.shared, self.group.index);
        let title = &shared.source.title;
        let settle = || guarded(title, || Ok::<_, ParquetError>(shared.batch_rows(group)));
        let batch_rows = self.batch_rows.map_or_else(settle, Ok)?;
        self.batch_rows = Some(batch_rows);
        let rows_left = self.group.rows.end - self.group.rows.start;
        let len = rows_left.min(batch_rows as u64) as usize;

        let columns = self.readers.iter_mut().zip(&shared.positions).zip(shared.schema.fields());
        let columns = side_by_side(columns, |((slot, &position), field)| {
            let read = guarded(title, || {
                let open = || shared.chunk(group, position).reader(len);
                let mut reader = slot.take().map_or_else(open, Ok)?;
                let batch = reader.next().transpose()?;
                *slot = Some(reader).filter(|_| (len as u64) < rows_left);
                Ok::<_, ParquetError>(batch)
            });
            let place = format_args!("the damage is in row group {}", group + 1);
            match read.map_err(|error| error.in_column(field.name()).with_hint(place))? {
                Some(batch) if batch.num_rows() == len => {
                    with_nullability(&from_record_batch(&batch)?.columns()[0], field.dtype())
                }
                _ => bail!(
                    InvalidData,
                    "cannot read {title}: a column is not as long as its row group"
                ),
            }
        });
        Batch::try_new(shared.schema.clone(), columns.into_iter().collect::<Result<_>>()?, len)
    }
}

/// A dictionary comes as nullable, whatever its column is.
fn with_nullability(column: &ArrayRef, dtype: &DType) -> Result<ArrayRef> {
    let required = |part: &ArrayRef| {
        decilane_array::cast(
            part,
            &part.dtype().with_nullability(dtype.nullability()),
            Default::default(),
        )
    };
    match column.downcast::<decilane_array::DictArray>().filter(|_| !dtype.is_nullable()) {
        Some(dict) => {
            decilane_array::DictArray::try_new(required(dict.codes())?, required(dict.values())?)
                .map(Into::into)
        }
        None => Ok(column.clone()),
    }
}
