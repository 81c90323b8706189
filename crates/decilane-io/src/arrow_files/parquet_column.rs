//! Reading ranges of rows from one column of one row group.

use std::ops::Range;

use arrow_array::RecordBatch;
use decilane_array::{Array, ArrayRef, ChunkedArray, DictArray, Field, cast};
use decilane_arrow::from_record_batch;
use decilane_dtype::{DType, Error, Result, bail};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::guarded;
use super::parquet_chunk::Chunk;
use super::parquet_pages::PageDecoder;
use crate::{BATCH_BYTES, BATCH_ROWS};

/// It opens its chunk when it is first asked for rows.
#[derive(Default)]
pub(super) struct ColumnReader {
    decoder: Option<Decoder>,
    /// The rows of the group that the decoder has passed.
    position: usize,
}

enum Decoder {
    Pages(Box<PageDecoder>),
    /// With what is left of its latest batch.
    Arrow(ParquetRecordBatchReader, Option<RecordBatch>),
}

/// The column that is read.
pub(super) struct Target<'a> {
    pub(super) chunk: Chunk<'a>,
    pub(super) field: &'a Field,
    /// The file's name and format.
    pub(super) title: &'a str,
    pub(super) group: usize,
}

impl ColumnReader {
    /// Reads rows of the group that lie after all those read before. The row in an error counts from
    /// the first of them.
    pub(super) fn read(&mut self, target: &Target<'_>, rows: Range<usize>) -> Result<ArrayRef> {
        let mut pieces = Vec::new();
        let mut start = rows.start;
        while start < rows.end {
            let piece = match self.read_pages(target, start..rows.end) {
                Some(piece) => piece,
                None => self
                    .read_arrow(target, start..rows.end)
                    .map_err(|error| error.offset_row((start - rows.start) as u64))?,
            };
            start += piece.len();
            self.position = start;
            pieces.push(piece);
        }
        if rows.end == target.chunk.row_count() {
            self.decoder = None;
        }
        match &pieces[..] {
            [only] => Ok(only.clone()),
            _ => ChunkedArray::try_new(target.field.dtype().clone(), pieces).map(Array::into_array),
        }
    }

    fn read_pages(&mut self, target: &Target<'_>, rows: Range<usize>) -> Option<ArrayRef> {
        let read = || {
            if self.decoder.is_none() {
                self.decoder = Some(Decoder::Pages(Box::new(
                    target.chunk.page_decoder(target.field.dtype())?,
                )));
            }
            let Some(Decoder::Pages(decoder)) = &mut self.decoder else {
                return None;
            };
            decoder.skip(rows.start - self.position)?;
            decoder.read(rows.len())
        };
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)).ok()?
    }

    fn read_arrow(&mut self, target: &Target<'_>, rows: Range<usize>) -> Result<ArrayRef> {
        let Target { chunk, field, title, group } = target;
        let batch = guarded(title, || {
            let (mut reader, mut rest) = match self.decoder.take() {
                Some(Decoder::Arrow(reader, rest)) => (reader, rest),
                _ => {
                    self.position = 0;
                    let fitting = (BATCH_BYTES / chunk.expanded_text_per_row().max(1)).max(1);
                    (chunk.reader(rows.len().min(fitting).max(fitting.min(BATCH_ROWS / 16)))?, None)
                }
            };
            while let Some(batch) = rest.take().map(Ok).or_else(|| reader.next()).transpose()? {
                let skipped = (rows.start - self.position).min(batch.num_rows());
                let len = rows.len().min(batch.num_rows() - skipped);
                self.position += skipped;
                if len > 0 {
                    let rest = batch.slice(skipped + len, batch.num_rows() - skipped - len);
                    self.decoder = Some(Decoder::Arrow(reader, Some(rest)));
                    return Ok(Some(batch.slice(skipped, len)));
                }
            }
            Ok::<_, parquet::errors::ParquetError>(None)
        });
        let place = format_args!("the damage is in row group {}", group + 1);
        let explain = |error: Error| {
            chunk
                .file
                .shrinking(title)
                .unwrap_or_else(|| error.in_column(field.name()).with_hint(place))
        };
        match batch.map_err(explain)? {
            Some(batch) => in_own_type(&from_record_batch(&batch)?.columns()[0], field.dtype()),
            None => {
                bail!(InvalidData, "cannot read {title}: a column is not as long as its row group")
            }
        }
    }
}

/// Arrow's dictionary comes as nullable, whatever its column is, and a `uint256` may come as bytes.
fn in_own_type(column: &ArrayRef, dtype: &DType) -> Result<ArrayRef> {
    if matches!(dtype, DType::UInt256(_)) {
        return cast(column, dtype, Default::default());
    }
    let required = |part: &ArrayRef| {
        cast(part, &part.dtype().with_nullability(dtype.nullability()), Default::default())
    };
    match column.downcast::<DictArray>().filter(|_| !dtype.is_nullable()) {
        Some(dict) => {
            DictArray::try_new(required(dict.codes())?, required(dict.values())?).map(Into::into)
        }
        None => Ok(column.clone()),
    }
}
