//! gzip and zstd, as streams.

use std::io::{self, Read, Write};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub(super) fn decompressed(
        self,
        input: impl Read + Send + 'static,
    ) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::None => Box::new(input),
            Self::Gzip => {
                Box::new(Decompressor { name: "gzip", inner: MultiGzDecoder::new(input) })
            }
            Self::Zstd => {
                Box::new(Decompressor { name: "zstd", inner: zstd::Decoder::new(input)? })
            }
        })
    }

    pub(crate) fn compressed<W: Write>(self, output: W) -> io::Result<Compressed<W>> {
        Ok(match self {
            Self::None => Compressed::Plain(output),
            Self::Gzip => Compressed::Gzip(GzEncoder::new(output, Default::default())),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Compressed::Zstd(encoder)
            }
        })
    }
}

/// It tells the faults of the data from those of the system.
struct Decompressor<R> {
    name: &'static str,
    inner: R,
}

impl<R: Read> Read for Decompressor<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|cause| match cause.raw_os_error() {
            Some(_) => cause,
            None => io::Error::new(
                io::ErrorKind::InvalidData,
                format!("it is cut short, damaged or not {} ({cause})", self.name),
            ),
        })
    }
}

pub(crate) enum Compressed<W: Write> {
    Plain(W),
    Gzip(GzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Compressed<W> {
    /// Plain text reaches its reader at once.
    pub(crate) fn write(&mut self, text: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(output) => output.write_all(text).and_then(|()| output.flush()),
            Self::Gzip(encoder) => encoder.write_all(text),
            Self::Zstd(encoder) => encoder.write_all(text),
        }
    }

    pub(crate) fn finish(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(output) => output.flush(),
            Self::Gzip(encoder) => encoder.try_finish().and_then(|()| encoder.get_mut().flush()),
            Self::Zstd(encoder) => encoder.do_finish().and_then(|()| encoder.get_mut().flush()),
        }
    }
}
