//! Cutting text into records and cells.

use std::io::{BufRead, BufReader, Read};

use csv_core::{ReadRecordResult, ReaderBuilder};
use decilane_dtype::{Error, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// With these limits, a quote that is never closed cannot pull a whole file into memory.
const MAX_RECORD_BYTES: usize = 64 << 20;
const MAX_CELLS: usize = 1 << 20;

/// One record at a time.
pub(super) struct Records {
    name: String,
    input: BufReader<Box<dyn Read + Send>>,
    parser: csv_core::Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
    len: usize,
    /// Whether the parser has already counted the line after this record.
    ended_on_line_feed: bool,
}

impl Records {
    pub(super) fn new(input: impl Read + Send + 'static, name: &str, delimiter: u8) -> Self {
        // This drops a byte-order mark, and decodes UTF-16 if the mark says so. The line end
        // added after it completes a last record, unless a quote is still open.
        let text = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input)
            .chain(&b"\n"[..]);
        Self {
            name: name.to_owned(),
            input: BufReader::with_capacity(1 << 16, Box::new(text)),
            parser: ReaderBuilder::new().delimiter(delimiter).build(),
            text: vec![0; 1 << 10],
            ends: vec![0; 1 << 6],
            len: 0,
            ended_on_line_feed: false,
        }
    }

    /// Moves to the next record that is not blank. One with empty quotes is not: that is how a
    /// row of nulls is written.
    pub(super) fn advance(&mut self) -> Result<bool> {
        let (mut filled, mut has_quote) = (0, false);
        self.len = 0;
        loop {
            let input = self
                .input
                .fill_buf()
                .map_err(|cause| Error::io(format_args!("cannot read {}", self.name), cause))?;
            if input.is_empty() {
                if filled > 0 {
                    self.ended_on_line_feed = false;
                    bail!(
                        Parse,
                        "a quote in the record at {} is never closed",
                        self.place_after(filled)
                    );
                }
                return Ok(false);
            }
            let (result, read, written, cells) = self.parser.read_record(
                input,
                &mut self.text[filled..],
                &mut self.ends[self.len..],
            );
            (filled, self.len) = (filled + written, self.len + cells);
            let is_blank = self.text[..filled].iter().all(u8::is_ascii_whitespace);
            has_quote |= is_blank && input[..read].contains(&b'"');
            self.ended_on_line_feed =
                result == ReadRecordResult::Record && input[..read].ends_with(b"\n");
            self.input.consume(read);
            match result {
                ReadRecordResult::Record if is_blank && !has_quote => (filled, self.len) = (0, 0),
                ReadRecordResult::Record => return Ok(true),
                ReadRecordResult::OutputFull if filled < MAX_RECORD_BYTES => {
                    self.text.resize(2 * filled, 0)
                }
                ReadRecordResult::OutputEndsFull if self.len < MAX_CELLS => {
                    self.ends.resize(2 * self.len, 0)
                }
                ReadRecordResult::OutputFull | ReadRecordResult::OutputEndsFull => bail!(
                    InvalidData,
                    "the record at {} is over the limit of 64 MiB or {MAX_CELLS} cells; is a quote left open?",
                    self.place_after(filled)
                ),
                ReadRecordResult::InputEmpty | ReadRecordResult::End => {}
            }
        }
    }

    /// The number of cells in the record.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// A cell of the record, as it was written.
    #[inline]
    pub(super) fn cell(&self, index: usize) -> &[u8] {
        &self.text[if index == 0 { 0 } else { self.ends[index - 1] }..self.ends[index]]
    }

    /// The cells of the record, without the spaces around them.
    pub(super) fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len).map(|index| self.cell(index).trim_ascii())
    }

    /// The line on which the record starts, and the file's name.
    pub(super) fn place(&self) -> String {
        self.place_after(self.ends[self.len - 1])
    }

    fn place_after(&self, filled: usize) -> String {
        let inside = self.text[..filled].iter().filter(|&&byte| byte == b'\n').count() as u64;
        format!(
            "line {} of {}",
            self.parser.line() - inside - u64::from(self.ended_on_line_feed),
            self.name
        )
    }
}
