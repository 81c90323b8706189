//! The schemes for text.

use std::ops::Range;

use decilane_array::{Array, ArrayRef, Utf8Array};
use decilane_dtype::Result;
use decilane_encodings::internal::FsstArrayInternals;
use decilane_encodings::{FsstArray, ZstdArray};

use crate::compressor::{Cascade, smallest, stored_size};
use crate::{Scheme, dictionary};

/// Less text does not pay for a table. More, if it compressed very well, would claim a size that a
/// reader does not believe.
const COMPRESSIBLE_BYTES: Range<usize> = 256..16 << 20;

pub(crate) fn compress(array: &Utf8Array, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let plain = array.clone().into_array();
    let by_value = dictionary::try_repeats(&plain, |row| array.row_bytes(row), cascade)?;
    let mut best = smallest(plain.clone(), by_value);
    // No table of symbols reaches this, and a dictionary is the quickest to filter and group by.
    if stored_size(&best) < plain.nbytes() / 8 && !cascade.is_compact() {
        return Ok(best);
    }
    if cascade.permits(Scheme::Fsst) && plain.nbytes() >= COMPRESSIBLE_BYTES.start {
        let (encoded, places) = (FsstArray::encode(array)?, cascade.for_places());
        let (lengths, offsets) =
            (places.compress(encoded.lengths())?, places.compress(encoded.offsets())?);
        best = smallest(best, [encoded.with_children(lengths, offsets)?.into()]);
    }
    if cascade.permits(Scheme::Zstd) && COMPRESSIBLE_BYTES.contains(&plain.nbytes()) {
        best = smallest(best, [ZstdArray::encode(array)?.into()]);
    }
    Ok(best)
}
