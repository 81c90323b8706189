//! The schemes for text and bytes.

use std::ops::Range;

use decilane_array::internal::BinaryArrayInternals;
use decilane_array::{ArrayRef, BinaryArray};
use decilane_dtype::Result;
use decilane_encodings::internal::FsstArrayInternals;
use decilane_encodings::{FsstArray, ZstdArray};

use crate::compressor::{Cascade, smallest, stored_size};
use crate::{Scheme, dictionary};

/// Less text does not pay for a table. More, if it compressed very well, would claim a size that a
/// reader does not believe.
const COMPRESSIBLE_BYTES: Range<usize> = 256..16 << 20;

pub(crate) fn compress(plain: &ArrayRef, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let array = BinaryArray::of(plain)?;
    let by_value = dictionary::try_repeats(plain, |row| array.row_bytes(row), cascade)?;
    let mut best = smallest(plain.clone(), by_value);
    // No table of symbols reaches this, and a dictionary is the quickest to filter and group by.
    if stored_size(&best) < plain.nbytes() / 8 && !cascade.is_compact() {
        return Ok(best);
    }
    if cascade.permits(Scheme::Fsst) && plain.nbytes() >= COMPRESSIBLE_BYTES.start {
        let (encoded, places) = (FsstArray::encode_rows(plain)?, cascade.for_places());
        let (lengths, offsets) =
            (places.compress(encoded.lengths())?, places.compress(encoded.offsets())?);
        best = smallest(best, [encoded.with_children(lengths, offsets)?.into()]);
    }
    if cascade.permits(Scheme::Zstd) && COMPRESSIBLE_BYTES.contains(&plain.nbytes()) {
        best = smallest(best, [ZstdArray::encode_rows(plain)?.into()]);
    }
    Ok(best)
}
