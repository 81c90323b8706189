//! The entry point, and what every level of the cascade shares.

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, ArrayRef, Canonical, ChunkedArray, ConstantArray, TemporalArray};
use decilane_dtype::{Result, Scalar};
use decilane_serde::Edition;

use crate::{Scheme, decimal, dictionary, integer_schemes, text, unsigned};

/// The most rows that are compressed together, which bounds the working memory.
const CHUNK_ROWS: usize = 1 << 19;

/// The most schemes stacked on each other. Each level costs a pass when the array is read.
const MAX_DEPTH: u8 = 4;

/// What one more array in the tree adds to a file, beside its buffers.
pub(crate) const NODE_BYTES: usize = 48;

/// Compresses arrays with the schemes that an edition permits.
#[derive(Clone, Debug, Default)]
pub struct Compressor {
    edition: Edition,
    is_compact: bool,
}

impl Compressor {
    /// A compressor whose results can be written under `edition`.
    pub fn new(edition: Edition) -> Self {
        Self { edition, is_compact: false }
    }

    /// Whether to add the schemes that are smaller, but several times slower to write and read.
    #[must_use]
    pub fn compact(self, is_compact: bool) -> Self {
        Self { is_compact, ..self }
    }

    /// The schemes that it chooses among.
    pub fn schemes(&self) -> impl Iterator<Item = Scheme> {
        Scheme::ALL.into_iter().filter(|&scheme| self.permits(scheme))
    }

    fn permits(&self, scheme: Scheme) -> bool {
        (self.is_compact || !scheme.is_compact())
            && scheme.wire_ids().iter().all(|id| self.edition.permits(id))
    }

    /// The same rows in small encodings, whatever ones they had. A long array comes back in chunks.
    pub fn compress(&self, array: &ArrayRef) -> Result<ArrayRef> {
        // Sizes are estimated in floats, and a file's bytes must not depend on the thread.
        decilane_lanes::internal::with_default_floats(|| self.compress_in_chunks(array))
    }

    fn compress_in_chunks(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let cascade = Cascade { compressor: self, depth: 0, above: 0, is_opaque: false };
        if array.len() <= CHUNK_ROWS || array.as_constant().is_some() {
            return cascade.compress(array);
        }
        let chunks = (0..array.len()).step_by(CHUNK_ROWS).map(|start| {
            let chunk = array.slice(start..array.len().min(start + CHUNK_ROWS))?;
            cascade.compress(&chunk).map_err(|error| error.offset_row(start as u64))
        });
        ChunkedArray::try_new(array.dtype().clone(), chunks.collect::<Result<Vec<_>>>()?)
            .map(Into::into)
    }
}

/// Where in the tree of encodings an array is being compressed.
#[derive(Clone, Copy)]
pub(crate) struct Cascade<'a> {
    compressor: &'a Compressor,
    depth: u8,
    /// A bit for each scheme that cannot gain anything here, since it was applied above.
    above: u32,
    /// Whether a reader has no reason to compare these integers. Vortex compares values, and the
    /// parts of decimals, as if a frame of reference never wrapped around: only here may one do so.
    pub(crate) is_opaque: bool,
}

impl Cascade<'_> {
    pub(crate) fn permits(self, scheme: Scheme) -> bool {
        let is_leaf = matches!(scheme, Scheme::Constant | Scheme::Sequence | Scheme::Pco);
        (self.depth < MAX_DEPTH || is_leaf)
            && self.above >> scheme as u32 & 1 == 0
            && self.compressor.permits(scheme)
    }

    pub(crate) fn is_compact(self) -> bool {
        self.permits(Scheme::Pco)
    }

    /// The cascade for a child of `scheme`.
    pub(crate) fn below(self, scheme: Scheme) -> Self {
        Self { depth: self.depth + 1, above: self.above | 1 << scheme as u32, ..self }
    }

    /// The cascade for a child that holds places in something, and not the parent's values.
    pub(crate) fn for_places(self) -> Self {
        Self {
            depth: self.depth + 1,
            above: 1 << Scheme::Dictionary as u32,
            is_opaque: false,
            ..self
        }
    }

    pub(crate) fn opaque(self) -> Self {
        Self { is_opaque: true, ..self }
    }

    pub(crate) fn compress(self, array: &ArrayRef) -> Result<ArrayRef> {
        if array.as_constant().is_some() && !array.is_empty() {
            return Ok(array.clone());
        }
        let canonical = array.execute::<Canonical>()?;
        let plain = canonical.clone().into_array();
        if plain.is_empty() {
            return Ok(plain);
        }
        if plain.is_constant()? {
            let scalar =
                Scalar::try_new(plain.dtype().clone(), plain.scalar_at(0)?.value().cloned())?;
            return Ok(ConstantArray::new(scalar, plain.len()).into_array());
        }
        let compressed = match canonical {
            // Left as it is, it would be stored as four whole parts, however narrow it is in memory.
            Canonical::UInt256(numbers) => return unsigned::compress(&numbers, self),
            Canonical::Decimal(decimals) => decimal::compress(&decimals, self),
            Canonical::Utf8(_) | Canonical::Binary(_) => text::compress(&plain, self),
            Canonical::Primitive(floats) if plain.dtype().is_float() => {
                let words = floats.to_words()?;
                let encoded = dictionary::try_repeats(&plain, |row| words[row], self)?;
                Ok(smallest(plain.clone(), encoded))
            }
            Canonical::Primitive(integers) => integer_schemes::compress(&integers, self),
            Canonical::Temporal(times) => {
                TemporalArray::try_new(times.dtype(), self.compress(times.storage())?)
                    .map(Into::into)
            }
            _ => return Ok(plain),
        }?;
        Ok(if compressed.nbytes() <= plain.nbytes() { compressed } else { plain })
    }
}

/// About the bytes that an array takes in a file.
pub(crate) fn stored_size(array: &ArrayRef) -> usize {
    let children = array.encoding().children();
    NODE_BYTES + array.encoding().buffer_bytes() + children.iter().map(stored_size).sum::<usize>()
}

/// `plain`, unless another is smaller.
pub(crate) fn smallest(plain: ArrayRef, others: impl IntoIterator<Item = ArrayRef>) -> ArrayRef {
    others.into_iter().fold(plain, |best, other| {
        if stored_size(&other) < stored_size(&best) { other } else { best }
    })
}
