//! A file that several threads read at once.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use decilane_dtype::Error;
use decilane_file::internal::read_range;
use positioned_io::ReadAt;

/// A place in a file. Unlike the clones of a `File`, those of this do not move each other's.
///
/// It ends where the file did when it was opened. If that has shrunk since, reading is an error.
#[derive(Clone)]
pub(crate) struct SharedFile {
    file: Arc<File>,
    len: u64,
    position: u64,
}

impl SharedFile {
    pub(crate) fn start_of(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self::of_size(file, len))
    }

    /// For a file that is opened again, and had this size before.
    pub(crate) fn of_size(file: File, len: u64) -> Self {
        Self { len, file: file.into(), position: 0 }
    }

    pub(crate) fn size(&self) -> u64 {
        self.len
    }

    /// The error for a reader that has failed, if the file has shrunk. That reader would call it damaged.
    pub(crate) fn shrinking(&self, title: &str) -> Option<Error> {
        let has_shrunk = self.file.metadata().is_ok_and(|metadata| metadata.len() < self.len);
        has_shrunk.then(|| Error::io(format_args!("cannot read {title}"), shrunk()))
    }

    pub(crate) fn at(&self, position: u64) -> Self {
        Self { position, ..self.clone() }
    }

    /// The next `len` bytes, which lie within the file.
    pub(crate) fn read_vec(self, len: usize) -> io::Result<Vec<u8>> {
        read_range(&self.file, self.position, len).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => shrunk(),
            _ => cause,
        })
    }
}

/// It is no `UnexpectedEof`, which between two batches arrow-rs takes for the end of a stream.
fn shrunk() -> io::Error {
    io::Error::other("the file has shrunk while it was read")
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        let count = self.file.read_at(self.position, &mut buffer[..wanted])?;
        if count == 0 && wanted > 0 {
            return Err(shrunk());
        }
        self.position += count as u64;
        Ok(count)
    }
}

/// A file that tells how many bytes have been read from it.
pub(crate) struct Counted {
    pub(crate) file: SharedFile,
    pub(crate) position: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.position.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

impl Seek for Counted {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        let position = match place {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.file.len.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.file.position.checked_add_signed(offset),
        };
        self.file.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.file.position)
    }
}
