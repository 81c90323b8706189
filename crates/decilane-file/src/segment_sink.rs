//! Appending segments to a file.

use std::io::Write;
use std::sync::Arc;

use decilane_dtype::{Error, Result, bail};
use decilane_serde::ArrayNode;
use decilane_serde::internal::ArrayNodeInternals;

use crate::checksums::checksum;
use crate::layout::{FLAT, Layout};
use crate::segments::Segment;

#[derive(Debug)]
pub(crate) struct SegmentSink<W> {
    pub(crate) target: W,
    pub(crate) position: u64,
    pub(crate) array_ids: Vec<Arc<str>>,
    pub(crate) segments: Vec<Segment>,
}

/// An array that has been written. Unlike a layout it allocates nothing, so thousands can be kept to
/// the end without splitting the heap's free space.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flat {
    segment: u32,
    rows: u64,
}

impl From<Flat> for Layout {
    fn from(Flat { segment, rows }: Flat) -> Self {
        Self { segments: vec![segment], ..Self::new(FLAT, rows, Vec::new()) }
    }
}

impl<W: Write> SegmentSink<W> {
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        self.target.write_all(bytes).map_err(cannot_write)
    }

    pub(crate) fn write_flat(&mut self, node: &ArrayNode, rows: usize) -> Result<Flat> {
        let blob = node.to_blob(&mut self.array_ids)?;
        let (Ok(len), Ok(index)) = (u32::try_from(blob.len()), u32::try_from(self.segments.len()))
        else {
            bail!(
                InvalidArgument,
                "a chunk of {} bytes is too large for a Vortex file",
                blob.len()
            );
        };
        let offset = self.position.next_multiple_of(ArrayNode::BLOB_ALIGNMENT as u64);
        self.write(&[0; ArrayNode::BLOB_ALIGNMENT][..(offset - self.position) as usize])?;
        self.write(&blob)?;
        self.segments.push(Segment { offset, len, checksum: Some(checksum(&blob)) });
        Ok(Flat { segment: index, rows: rows as u64 })
    }
}

pub(crate) fn cannot_write(cause: std::io::Error) -> Error {
    Error::io("cannot write the Vortex file", cause)
}
