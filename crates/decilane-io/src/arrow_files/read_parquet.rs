//! Reading Parquet: row groups side by side, and the columns of each too.

use std::fs::File;
use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use decilane_array::{ArrayRef, Batch, Condition, Schema};
use decilane_arrow::{from_arrow_schema, from_record_batch};
use decilane_dtype::{DType, Result, bail};
use decilane_threads::{JobQueue, side_by_side};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::file::reader::{ChunkReader, Length};
use positioned_io::ReadAt;

use super::row_groups::{RowGroup, is_all_dictionary, leaf_of, row_groups};
use super::{column_names, guarded, unreadable_type};
use crate::progress::Extent;
use crate::reader::Source;
use crate::{BATCH_ROWS, Scan, ScanOptions};

/// A job stops once it has decoded this much, and another goes on with its row group.
const JOB_BYTES: usize = 12 << 20;

/// A place in a file. Unlike the clones of a `File`, those of this do not move each other's.
#[derive(Clone)]
struct Place {
    file: Arc<File>,
    len: u64,
    position: u64,
}

impl Read for Place {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.file.read_at(self.position, buffer).inspect(|&count| self.position += count as u64)
    }
}

impl Length for Place {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Place {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, position: u64, len: usize) -> parquet::errors::Result<Bytes> {
        if len as u64 > self.len.saturating_sub(position) {
            return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; len];
        self.file.read_exact_at(position, &mut bytes)?;
        Ok(bytes.into())
    }
}

struct ParquetSource {
    /// The file's name and format.
    title: String,
    file: Place,
    metadata: ArrowReaderMetadata,
    condition: Condition,
}

pub(crate) fn open_parquet(file: File, name: String) -> Result<Box<dyn Source>> {
    let title = format!("{name} as Parquet");
    let len = guarded(&title, || file.metadata())?.len();
    let file = Place { file: file.into(), len, position: 0 };
    let metadata = guarded(&title, || ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()))?;
    let metadata =
        retyped(&title, &metadata, |data_type, physical, _| match (data_type, physical) {
            // The reader can rebuild few of the dictionaries that writers ask for.
            (DataType::Dictionary(_, values), _) => (**values).clone(),
            // In nanoseconds, a day such as 9999-12-31 would wrap.
            (DataType::Timestamp(_, zone), Type::INT96) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            (other, _) => other.clone(),
        })?;
    Ok(Box::new(ParquetSource { title, file, metadata, condition: Condition::default() }))
}

/// Asks for the columns that are not nested in other types, chosen by their own, their stored type
/// and their leaf.
fn retyped(
    title: &str,
    metadata: &ArrowReaderMetadata,
    choose: impl Fn(&DataType, Type, usize) -> DataType,
) -> Result<ArrowReaderMetadata> {
    let fields = metadata.schema().fields().iter().enumerate().map(|(position, field)| {
        let Some(leaf) = leaf_of(metadata, position) else {
            return field.as_ref().clone();
        };
        let physical = metadata.parquet_schema().column(leaf).physical_type();
        field.as_ref().clone().with_data_type(choose(field.data_type(), physical, leaf))
    });
    let schema = arrow_schema::Schema::new(Vec::from_iter(fields));
    if schema.fields() == metadata.schema().fields() {
        return Ok(metadata.clone());
    }
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    guarded(title, || ArrowReaderMetadata::try_new(metadata.metadata().clone(), options))
}

impl ParquetSource {
    /// Asks for each column in the form nearest to the stored one: 64-bit decimals as such, and text
    /// with its dictionary.
    fn as_stored(&self) -> Result<ArrowReaderMetadata> {
        retyped(&self.title, &self.metadata, |data_type, physical, leaf| {
            match (data_type, physical) {
                (&DataType::Decimal128(precision @ ..=18, scale), Type::INT64) => {
                    DataType::Decimal64(precision, scale)
                }
                (DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View, _) => {
                    match is_all_dictionary(self.metadata.metadata(), leaf) {
                        true => {
                            DataType::Dictionary(DataType::Int32.into(), DataType::LargeUtf8.into())
                        }
                        false => DataType::LargeUtf8,
                    }
                }
                (other, _) => other.clone(),
            }
        })
    }
}

impl Source for ParquetSource {
    fn column_names(&self) -> Vec<String> {
        column_names(self.metadata.schema())
    }

    fn unreadable_type(&self, position: usize) -> Option<String> {
        unreadable_type(self.metadata.schema(), position)
    }

    fn prune(&mut self, condition: Condition) {
        self.condition = condition;
    }

    fn scan(
        mut self: Box<Self>,
        columns: &[(usize, Option<DType>)],
        options: &ScanOptions,
    ) -> Result<Scan> {
        let rows = self.metadata.metadata().file_metadata().num_rows().unsigned_abs();
        let progress = (options.progress.clone(), Extent::Rows(rows));
        let positions = Vec::from_iter(columns.iter().map(|(position, _)| *position));
        let schema = from_arrow_schema(&guarded(&self.title, || {
            self.metadata.schema().project(&positions)
        })?)?;
        let groups = row_groups(&self.title, &self.metadata, &self.condition, &positions)?;
        self.metadata = self.as_stored().unwrap_or(self.metadata);
        let shared = Arc::new(Shared { source: *self, positions, schema: schema.clone() });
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
                    let decoder = Decoder { shared: shared.clone(), group, readers: Vec::new() };
                    queue.push(decoder.bytes(), move || decoder.decode());
                }
                let (batches, unfinished) = queue.pop()?;
                if let Some(decoder) = unfinished {
                    queue.push_front(decoder.bytes(), move || decoder.decode());
                }
                ready = batches.into_iter();
            }
        });
        let mut scan = Scan::new(schema, batches, progress);
        scan.skips_rows = true;
        Ok(scan)
    }
}

struct Shared {
    source: ParquetSource,
    positions: Vec<usize>,
    schema: Schema,
}

/// What is left of a row group.
struct Decoder {
    shared: Arc<Shared>,
    group: RowGroup,
    /// One for each column, once the first job has run.
    readers: Vec<ParquetRecordBatchReader>,
}

impl Decoder {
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
        let Shared { source: ParquetSource { title, file, metadata, .. }, positions, schema } =
            &*self.shared;
        for &position in &positions[self.readers.len()..] {
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
                    .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [position]))
                    .with_row_groups(vec![self.group.index])
                    .with_batch_size(BATCH_ROWS);
            self.readers.push(guarded(title, || builder.build())?);
        }
        let len = (self.group.rows.end - self.group.rows.start).min(BATCH_ROWS as u64) as usize;
        let columns =
            side_by_side(self.readers.iter_mut().zip(schema.fields()), |(reader, field)| {
                let read = guarded(title, || reader.next().transpose());
                let place = format_args!("the damage is in row group {}", self.group.index + 1);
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
        Batch::try_new(schema.clone(), columns.into_iter().collect::<Result<_>>()?, len)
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
