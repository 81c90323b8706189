//! Encodings of text. Each is sliced as it is, and decodes to do anything else.

mod fsst;
mod onpair;
mod views;
mod zstd;

use decilane_array::{ArrayRef, Buffer};
use decilane_dtype::{Result, bail};
pub use fsst::{FsstArray, FsstArrayInternals};
pub(crate) use onpair::OnPairArray;
pub(crate) use views::ViewArray;
pub(crate) use zstd::Frame;
pub use zstd::ZstdArray;

use crate::integers::places;

/// Decodes offsets that cut up something of `len` items.
fn offsets_within(offsets: &ArrayRef, len: usize) -> Result<Buffer<u64>> {
    let offsets = places(offsets, "offsets")?;
    if !offsets.is_sorted() || offsets.last().is_none_or(|&end| end > len as u64) {
        bail!(InvalidData, "offsets must ascend within {len} items");
    }
    Ok(offsets)
}
