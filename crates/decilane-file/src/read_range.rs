//! Reading some bytes of a file into a new buffer.

use std::fs::File;
use std::io;

/// The `len` bytes from `offset` on, or `UnexpectedEof` if the file ends before them.
pub fn read_range(file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    fill(&mut bytes, file, offset, len)?;
    Ok(bytes)
}

/// The buffer is not cleared first, since that would be a further pass over every byte that is read.
#[cfg(target_os = "linux")]
fn fill(bytes: &mut Vec<u8>, file: &File, offset: u64, len: usize) -> io::Result<()> {
    while bytes.len() < len {
        let position = offset + bytes.len() as u64;
        let read = || rustix::io::pread(file, rustix::buffer::spare_capacity(bytes), position);
        if rustix::io::retry_on_intr(read)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    bytes.truncate(len);
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn fill(bytes: &mut Vec<u8>, file: &File, offset: u64, len: usize) -> io::Result<()> {
    bytes.resize(len, 0);
    positioned_io::ReadAt::read_exact_at(file, offset, bytes)
}
