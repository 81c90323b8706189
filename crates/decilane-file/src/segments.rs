//! Reading ranges of a file.

use std::fmt::Debug;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use decilane_dtype::{Error, Result, bail};

use crate::checksums::checksum;
use crate::read_range::read_range;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    pub(crate) offset: u64,
    pub(crate) len: u32,
    /// `None` in a file without checksums.
    pub(crate) checksum: Option<u32>,
}

impl Segment {
    pub(crate) fn unchecked(offset: u64, len: u32) -> Self {
        Self { offset, len, checksum: None }
    }
}

#[derive(Debug)]
enum Backing {
    File(File),
    Memory(Bytes),
}

#[derive(Debug)]
pub(crate) struct Source {
    backing: Backing,
    len: u64,
    bytes_read: AtomicU64,
}

impl Source {
    pub(crate) fn of_file(file: File) -> Result<Self> {
        let len = file.metadata().map_err(cannot_read)?.len();
        Ok(Self { backing: Backing::File(file), len, bytes_read: 0.into() })
    }

    pub(crate) fn of_bytes(bytes: Bytes) -> Self {
        Self { len: bytes.len() as u64, backing: Backing::Memory(bytes), bytes_read: 0.into() }
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(crate) fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self, segment: Segment) -> Result<()> {
        if segment.offset.checked_add(segment.len.into()).is_none_or(|end| end > self.len) {
            bail!(InvalidData, "a segment lies outside the file's {} bytes", self.len);
        }
        Ok(())
    }

    pub(crate) fn read(&self, segment: Segment) -> Result<Bytes> {
        self.check(segment)?;
        self.bytes_read.fetch_add(segment.len.into(), Ordering::Relaxed);
        let (start, len) = (segment.offset as usize, segment.len as usize);
        let bytes = match &self.backing {
            Backing::Memory(bytes) => bytes.slice(start..start + len),
            Backing::File(file) => read_at(file, segment).map_err(cannot_read)?,
        };
        if segment.checksum.is_some_and(|recorded| recorded != checksum(&bytes)) {
            bail!(
                InvalidData,
                "the file is damaged: the {len} bytes from {start} on fail their checksum"
            );
        }
        Ok(bytes)
    }
}

fn read_at(file: &File, segment: Segment) -> io::Result<Bytes> {
    match read_range(file, segment.offset, segment.len as usize) {
        // The segment lay within the file when that was opened.
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
            Err(io::Error::new(cause.kind(), "it has shrunk while it was read"))
        }
        read => read.map(Bytes::from),
    }
}

fn cannot_read(cause: io::Error) -> Error {
    Error::io("cannot read the Vortex file", cause)
}
