//! Reading one column of one row group.
//!
//! The parquet crate builds a reader by a walk over the whole schema, which for each of many columns
//! would be quadratic. So each reader gets a schema of its one column.

use std::io::BufReader;

use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Fields};
use bytes::Bytes;
use decilane_dtype::DType;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{Encoding, Type};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{self, SchemaDescriptor};

use super::parquet_pages::PageDecoder;
use super::parquet_values::Plain;
use crate::shared_file::SharedFile;

/// What is allowed for a decoded value, beside its text.
pub(super) const BYTES_PER_VALUE: usize = 8;
/// The rows from which the length of text is guessed, where the footer does not tell it.
const SAMPLED_ROWS: usize = 64;

/// The least that a row is then taken to have.
const CAUTIOUS_ROW_BYTES: usize = 4096;

const DICTIONARY_ENCODINGS: [Encoding; 2] = [Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY];

/// Enough for most headers of pages.
const HEADER_BYTES: usize = 512;

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.at(position)))
    }

    fn get_bytes(&self, position: u64, len: usize) -> Result<Bytes> {
        if len as u64 > self.size().saturating_sub(position) {
            return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
        }
        Ok(self.at(position).read_vec(len)?.into())
    }
}

pub(super) struct Chunk<'a> {
    pub(super) file: &'a SharedFile,
    pub(super) metadata: &'a ParquetMetaData,
    pub(super) group: &'a RowGroupMetaData,
    pub(super) stored: &'a ColumnChunkMetaData,
    pub(super) field: &'a Field,
}

impl Chunk<'_> {
    /// Gives the column in the form nearest to the stored one: 64-bit decimals as such, and text
    /// with its dictionary.
    pub(super) fn reader(&self, batch_rows: usize) -> Result<ParquetRecordBatchReader> {
        let data_type = match (self.field.data_type(), self.stored.column_type()) {
            (&DataType::Decimal128(precision @ ..=18, scale), Type::INT64) => {
                DataType::Decimal64(precision, scale)
            }
            (own, _) if self.has_byte_rows() => {
                let rows =
                    if own.is_string() { DataType::LargeUtf8 } else { DataType::LargeBinary };
                match self.is_text_in_dictionary() {
                    true => DataType::Dictionary(DataType::Int32.into(), rows.into()),
                    false => rows,
                }
            }
            (other, _) => other.clone(),
        };
        let hint = Fields::from(vec![self.field.clone().with_data_type(data_type)]);
        let column = self.stored.column_descr().self_type_ptr();
        let root = types::Type::group_type_builder("").with_fields(vec![column]).build()?;
        let schema = SchemaDescriptor::new(root.into());
        let levels = parquet_to_arrow_field_levels(&schema, ProjectionMask::all(), Some(&hint))?;
        ParquetRecordBatchReader::try_new_with_row_groups(&levels, self, batch_rows, None)
    }

    /// Whether it is text, or bytes of any length.
    fn has_byte_rows(&self) -> bool {
        self.stored.column_type() == Type::BYTE_ARRAY && !self.field.data_type().is_decimal()
    }

    fn has_dictionary(&self) -> bool {
        self.stored.encodings().any(|encoding| DICTIONARY_ENCODINGS.contains(&encoding))
    }

    /// A writer that counts no pages does not mix their encodings. If it does, the reader still
    /// gives the right text.
    fn is_text_in_dictionary(&self) -> bool {
        let pages = self.stored.page_encoding_stats_mask();
        self.has_byte_rows()
            && self.has_dictionary()
            && pages.is_none_or(|pages| DICTIONARY_ENCODINGS.iter().any(|&one| pages.is_only(one)))
    }

    pub(super) fn row_count(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn pages(&self) -> Result<Box<dyn PageReader>> {
        Ok(Box::new(SerializedPageReader::new(
            self.file.clone().into(),
            self.stored,
            self.row_count(),
            None,
        )?))
    }

    #[expect(deprecated, reason = "old writers list it for levels that they never store")]
    fn has_usual_pages(&self) -> bool {
        let others = [Encoding::PLAIN, Encoding::RLE, Encoding::BIT_PACKED];
        self.stored
            .encodings()
            .all(|encoding| DICTIONARY_ENCODINGS.contains(&encoding) || others.contains(&encoding))
    }

    /// `None` if only the Arrow [`reader`](Self::reader) can read the chunk.
    pub(super) fn page_decoder(&self, dtype: &DType) -> Option<PageDecoder> {
        let column = self.stored.column_descr();
        let plain =
            Plain::of(column, self.field.data_type(), dtype).filter(|_| self.has_usual_pages())?;
        let dtype = dtype.with_nullability((column.max_def_level() > 0).into());
        Some(PageDecoder::new(self.pages().ok()?, plain, dtype))
    }

    /// About how much text a row has, as it is read.
    pub(super) fn text_per_row(&self) -> usize {
        match self.has_byte_rows() && self.has_usual_pages() {
            true => self.stored.uncompressed_size().max(0) as usize / self.row_count().max(1),
            false => self.expanded_text_per_row(),
        }
    }

    /// About how much text a row has, as the Arrow [`reader`](Self::reader) gives it.
    pub(super) fn expanded_text_per_row(&self) -> usize {
        if let DataType::FixedSizeBinary(width) = self.field.data_type() {
            return width.unsigned_abs() as usize;
        } else if !self.has_byte_rows() {
            return 0;
        }
        let per_row = |bytes: i64| bytes.max(0) as usize / self.num_rows().max(1);
        let stored = per_row(self.stored.uncompressed_size());
        let may_repeat = self.has_dictionary()
            || self.stored.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY);
        if self.is_text_in_dictionary() || !may_repeat {
            return stored;
        }
        let recorded = self.stored.unencoded_byte_array_data_bytes().map(per_row);
        // Later rows may be far longer than the first, though none is longer than the whole chunk.
        let cautious = (self.stored.uncompressed_size().max(0) as usize).min(CAUTIOUS_ROW_BYTES);
        let guessed = || self.sampled_text_per_row().unwrap_or(0).max(cautious);
        recorded.unwrap_or_else(guessed).max(stored)
    }

    /// An error here is met again, and reported, when the rows are read.
    fn sampled_text_per_row(&self) -> Option<usize> {
        let sample = self.reader(SAMPLED_ROWS).ok()?.next()?.ok()?;
        let text = sample.column(0).as_string_opt::<i64>()?.value_data();
        text.len().checked_div(sample.num_rows())
    }
}

impl RowGroups for Chunk<'_> {
    fn num_rows(&self) -> usize {
        self.row_count()
    }

    fn column_chunks(&self, _only: usize) -> Result<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(Some(self.pages()?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
