//! Gathering a column's rows into chunks, and encoding those.

use std::sync::Arc;

use decilane_array::internal::BinaryArrayInternals;
use decilane_array::{
    Array, ArrayRef, BinaryArray, Canonical, ChunkedArray, ConstantArray, DecimalArray, Field,
    PrimitiveArray,
};
use decilane_compress::Compressor;
use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{DType, DecimalType, Result};
use decilane_serde::internal::SessionReaderInternals;
use decilane_serde::{ArrayNode, Session};

use crate::VortexOptions;
use crate::segment_sink::Flat;
use crate::statistics::Statistics;

/// Chunks end at multiples of this, so that those of different columns end together.
pub(crate) const STEP_ROWS: usize = 1 << 17;

/// A chunk ends once it has this many bytes or rows. Narrow columns so get longer chunks, on which
/// the description of each weighs less.
const FULL_BYTES: usize = 1 << 20;
const FULL_ROWS: usize = 3 * STEP_ROWS + 1;

/// Compressing a chunk takes about this many times its bytes.
const COMPRESSION_OVERHEAD: usize = 3;

#[derive(Debug)]
pub(crate) struct ColumnWriter {
    pub(crate) field: Field,
    pub(crate) held: Vec<ArrayRef>,
    pub(crate) held_rows: usize,
    pub(crate) held_bytes: usize,
    pub(crate) chunks: Vec<Flat>,
    pub(crate) statistics: Statistics,
    /// The bytes of all chunks, and of the wide decimals in them that were left as they are.
    pub(crate) bytes: (usize, usize),
}

pub(crate) struct Chunk {
    pub(crate) node: ArrayNode,
    pub(crate) len: usize,
    /// As in [`ColumnWriter`].
    pub(crate) bytes: (usize, usize),
}

#[derive(Debug)]
pub(crate) struct Encoder {
    pub(crate) session: Session,
    pub(crate) options: VortexOptions,
    pub(crate) compressor: Compressor,
}

impl ColumnWriter {
    /// Keeps rows for the next chunk.
    pub(crate) fn hold(&mut self, piece: &ArrayRef, options: &VortexOptions) -> Result<()> {
        let plain = match without_hidden_values(piece.execute()?)? {
            Canonical::Decimal(decimals) => decimals.narrowed_decimal()?.into_array(),
            other => other.into_array(),
        };
        self.statistics.update(&plain)?;
        self.held_rows += plain.len();
        self.held_bytes += plain.nbytes();
        self.held.push(if options.keeps_encodings { piece.clone() } else { plain });
        Ok(())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.held_bytes >= FULL_BYTES || self.held_rows >= FULL_ROWS
    }

    /// The job that makes a chunk of the rows that are held, and the bytes that it needs.
    pub(crate) fn start_chunk(
        &mut self,
        encoder: &Arc<Encoder>,
    ) -> (usize, impl FnOnce() -> Result<Chunk> + use<>) {
        let (held, field, encoder) =
            (std::mem::take(&mut self.held), self.field.clone(), encoder.clone());
        self.held_rows = 0;
        let job = move || {
            encoder.encode(field.dtype(), held).map_err(|error| error.in_column(field.name()))
        };
        (std::mem::take(&mut self.held_bytes) * COMPRESSION_OVERHEAD, job)
    }
}

/// What lies under a null may be what its owner masked, so it stays out of the file.
fn without_hidden_values(plain: Canonical) -> Result<Canonical> {
    let (validity, len) = (plain.as_array().validity()?, plain.as_array().len());
    if validity.valid_count(len) == len {
        return Ok(plain);
    }
    if plain.as_array().dtype().has_byte_rows() {
        let plain = plain.into_array();
        let rows = BinaryArray::of(&plain)?;
        return BinaryArray::from_row_bytes(len, validity, |row| Ok(rows.row_bytes(row)))?
            .typed_as(plain.dtype());
    }
    let valid = validity.to_bitmap(len);
    let Some(mut shown) = valid.ones().next() else {
        return ConstantArray::null(plain.as_array().dtype(), len).into_array().execute();
    };
    // A repeat of the row above costs the least in every encoding.
    let rows = valid.iter().enumerate().map(|(row, is_valid)| {
        shown = if is_valid { row } else { shown };
        shown as u64
    });
    plain
        .into_array()
        .take(&PrimitiveArray::from(Vec::from_iter(rows)).into_array())?
        .mask(&valid)?
        .execute()
}

fn wide_bytes(array: &ArrayRef) -> usize {
    match array.downcast::<DecimalArray>() {
        Some(plain) if plain.storage() > DecimalType::I64 => array.nbytes(),
        _ => array.encoding().children().iter().map(wide_bytes).sum(),
    }
}

impl Encoder {
    pub(crate) fn encode(&self, dtype: &DType, held: Vec<ArrayRef>) -> Result<Chunk> {
        let chunk = match &held[..] {
            [only] if self.options.keeps_encodings => only.clone(),
            _ => self
                .compressor
                .compress(&ChunkedArray::try_new(dtype.clone(), held)?.into_array())?,
        };
        let bytes = (chunk.nbytes(), wide_bytes(&chunk));
        let node = self.serialize(&chunk)?;
        if self.options.keeps_encodings {
            self.session.check_readable(&node, &chunk)?;
        }
        Ok(Chunk { node, len: chunk.len(), bytes })
    }

    pub(crate) fn serialize(&self, array: &ArrayRef) -> Result<ArrayNode> {
        self.session.serialize(array, &self.options.edition)
    }
}
