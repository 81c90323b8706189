//! The text of a file, which may be compressed or in another encoding than UTF-8.

mod compression;
mod window;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use compression::{Compressed, Compression};
use decilane_dtype::{Error, Result};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
pub(crate) use window::Window;

use crate::progress::Extent;
use crate::shared_file::{Counted, SharedFile};

pub(crate) const ENCODING_HINT: &str = "the file is not in UTF-8, so name its encoding, as in \
    `--encoding windows-1252` (`encoding` in a program)";

#[derive(Clone)]
pub(crate) struct Text {
    pub(crate) name: Arc<str>,
    origin: Origin,
    size: u64,
    compression: Compression,
    /// `None` is UTF-8. A byte-order mark outranks it.
    encoding: Option<&'static Encoding>,
    /// Where the text starts, if the file has it as it is.
    plain_start: Option<u64>,
}

#[derive(Clone)]
enum Origin {
    Open(SharedFile),
    /// It is opened for each pass.
    Closed(PathBuf),
}

/// The text from its start, and how far that has come in the file.
pub(crate) struct TextReader {
    pub(crate) text: Box<dyn Read + Send>,
    pub(crate) extent: Extent,
}

impl Text {
    pub(crate) fn open(
        file: File,
        name: &str,
        compression: Compression,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        let file = SharedFile::start_of(file).map_err(|cause| cannot_read(name, cause))?;
        let mut head = Vec::new();
        file.at(0).take(3).read_to_end(&mut head).map_err(|cause| cannot_read(name, cause))?;
        let (own_encoding, mark_len) =
            Encoding::for_bom(&head).unwrap_or((encoding.unwrap_or(UTF_8), 0));
        let is_plain = own_encoding == UTF_8 && compression == Compression::None;
        Ok(Self {
            name: name.into(),
            size: file.size(),
            origin: Origin::Open(file),
            compression,
            // Its decoder would replace the bytes that are none of it.
            encoding: encoding.filter(|&encoding| encoding != UTF_8),
            plain_start: is_plain.then_some(mark_len as u64),
        })
    }

    /// The bytes of the file, which may be compressed.
    pub(crate) fn stored_len(&self) -> u64 {
        self.size
    }

    /// Gives up the handle, of which a process has only so many.
    pub(crate) fn close(&mut self, path: &Path) {
        self.origin = Origin::Closed(path.to_owned());
    }

    fn file(&self) -> io::Result<SharedFile> {
        match &self.origin {
            Origin::Open(file) => Ok(file.clone()),
            Origin::Closed(path) => Ok(SharedFile::of_size(File::open(path)?, self.size)),
        }
    }

    pub(crate) fn reader(&self) -> Result<TextReader> {
        let position = Arc::<AtomicU64>::default();
        let open = || -> io::Result<Box<dyn Read + Send>> {
            let file = self.file()?.at(self.plain_start.unwrap_or(0));
            let counted = Counted { file, position: position.clone() };
            if self.plain_start.is_some() {
                return Ok(Box::new(counted));
            }
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.encoding(self.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
            Ok(Box::new(decoder.build(self.compression.decompressed(counted)?)))
        };
        let text = open().map_err(|cause| cannot_read(&self.name, cause))?;
        Ok(TextReader { text, extent: Extent::Position(position, self.size) })
    }

    pub(crate) fn window(&self) -> Result<Window> {
        let Some(start) = self.plain_start else {
            return self.reader().map(Window::on_stream);
        };
        let file = self.file().map_err(|cause| cannot_read(&self.name, cause))?;
        Ok(Window::on_file(file, start))
    }
}

pub(crate) fn cannot_read(name: &str, cause: io::Error) -> Error {
    match cause.kind() == io::ErrorKind::InvalidData {
        true => decilane_dtype::error!(InvalidData, "cannot read {name}: {cause}"),
        false => Error::io(format_args!("cannot read {name}"), cause),
    }
}
