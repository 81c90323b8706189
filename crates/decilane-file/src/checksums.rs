//! The checksums of a file, kept as user metadata, which other Vortex readers pass over.
//!
//! The segment is little-endian: its own offset in 64 bits; then a CRC-32 for each of the type, the
//! layout, the statistics, the footer and the footer's segments; then one of all those bytes.

use decilane_dtype::{Result, bail};

/// The key in the postscript. Another form needs another key.
pub(crate) const KEY: &str = "decilane.checksums.v1";

pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}

pub(crate) struct Checksums {
    pub(crate) dtype: u32,
    pub(crate) layout: u32,
    pub(crate) statistics: u32,
    pub(crate) footer: u32,
    pub(crate) segments: Vec<u32>,
}

impl Checksums {
    pub(crate) fn to_bytes(&self, offset: u64) -> Vec<u8> {
        let parts = [self.dtype, self.layout, self.statistics, self.footer];
        let mut bytes = offset.to_le_bytes().to_vec();
        bytes.extend(parts.iter().chain(&self.segments).flat_map(|sum| sum.to_le_bytes()));
        bytes.extend(checksum(&bytes).to_le_bytes());
        bytes
    }

    /// `None` if they were written at another offset: a tool has copied them from another file.
    pub(crate) fn from_bytes(bytes: &[u8], offset: u64) -> Result<Option<Self>> {
        let sound =
            bytes.split_last_chunk().filter(|(body, own)| checksum(body).to_le_bytes() == **own);
        let Some((written_at, sums)) = sound.and_then(|(body, _)| body.split_first_chunk()) else {
            bail!(InvalidData, "the file's checksums are damaged");
        };
        let sums = Vec::from_iter(sums.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let [dtype, layout, statistics, footer, ref segments @ ..] = sums[..] else {
            bail!(InvalidData, "the file has too few checksums");
        };
        let checksums = Self { dtype, layout, statistics, footer, segments: segments.to_vec() };
        Ok((u64::from_le_bytes(*written_at) == offset).then_some(checksums))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_copied_from_another_file_are_passed_over() {
        let sums = Checksums { dtype: 1, layout: 2, statistics: 3, footer: 4, segments: vec![5] };
        let bytes = sums.to_bytes(640);
        assert_eq!(Checksums::from_bytes(&bytes, 640).unwrap().unwrap().segments, [5]);
        assert!(Checksums::from_bytes(&bytes, 648).unwrap().is_none());
    }
}
