//! Cutting any text into records and cells, a byte at a time. This defines how CSV is read.
//!
//! The `csv` crates take a quote after a space as text, and join whatever follows a closing quote
//! to the cell, so that one stray quote swallows rows without an error.

use std::io::{BufRead, BufReader, Read};

use decilane_dtype::{Error, Result, bail, error};

use crate::text::cannot_read;

/// With these limits, a quote that is never closed cannot pull a whole file into memory.
const MAX_RECORD_BYTES: usize = 64 << 20;
const MAX_CELLS: usize = 1 << 20;

/// One record at a time.
pub(super) struct Records {
    name: String,
    input: BufReader<Box<dyn Read + Send>>,
    delimiter: u8,
    /// The record's cells, one after the other.
    text: Vec<u8>,
    ends: Vec<usize>,
    /// The line on which the record starts, and the one being read, from 1.
    pub(super) first_line: u64,
    pub(super) line: u64,
    pub(super) bytes_read: u64,
    pub(super) follows_blank: bool,
}

fn ends_line(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

impl Records {
    pub(super) fn new(input: impl Read + Send + 'static, name: &str, delimiter: u8) -> Self {
        Self {
            name: name.to_owned(),
            input: BufReader::with_capacity(1 << 16, Box::new(input)),
            bytes_read: 0,
            delimiter,
            text: Vec::new(),
            ends: Vec::new(),
            first_line: 1,
            line: 1,
            follows_blank: false,
        }
    }

    /// Passes over the lines above one, whatever they hold.
    pub(super) fn skip_to(mut self, line: u64) -> Result<Self> {
        while self.line < line
            && let Some(end) = self.copy_until(ends_line)?
        {
            self.end_line(end)?;
            self.text.clear();
        }
        Ok(self)
    }

    /// Moves to the next record that is not blank. One with empty quotes is not: that is how a
    /// row of nulls is written.
    pub(super) fn advance(&mut self) -> Result<bool> {
        self.follows_blank = false;
        loop {
            self.text.clear();
            self.ends.clear();
            self.first_line = self.line;
            let (delimiter, mut has_quote) = (self.delimiter, false);
            let end = loop {
                let start = self.text.len();
                let mut end =
                    self.copy_until(|byte| byte == delimiter || byte == b'"' || ends_line(byte))?;
                if end == Some(b'"') {
                    (end, has_quote) = (self.finish_cell_with_quote(start)?, true);
                }
                self.ends.push(self.text.len());
                if end != Some(delimiter) {
                    break end;
                }
            };
            end.map(|end| self.end_line(end)).transpose()?;
            if has_quote || !self.text.iter().all(u8::is_ascii_whitespace) {
                return Ok(true);
            } else if end.is_none() {
                return Ok(false);
            }
            self.follows_blank = true;
        }
    }

    /// Reads on from the first quote of the cell at `start`, and returns what ends the cell.
    fn finish_cell_with_quote(&mut self, start: usize) -> Result<Option<u8>> {
        let (delimiter, opening_line) = (self.delimiter, self.line);
        let ends_cell = move |byte| byte == delimiter || ends_line(byte);
        if !self.text[start..].trim_ascii().is_empty() {
            self.text.push(b'"');
            return self.copy_until(ends_cell);
        }
        self.text.truncate(start);
        loop {
            match self.copy_until(|byte| byte == b'"' || ends_line(byte))? {
                None => bail!(Parse, "a quote in the record at {} is never closed", self.place()),
                Some(b'"') if self.take(b'"')? => self.text.push(b'"'),
                Some(b'"') => break,
                Some(end) => {
                    let has_line_feed = self.end_line(end)?;
                    self.text.extend([end].into_iter().chain(has_line_feed.then_some(b'\n')));
                }
            }
        }
        let closed = self.text.len();
        let end = self.copy_until(ends_cell)?;
        if self.text[closed..].trim_ascii().is_empty() {
            self.text.truncate(closed);
        } else if self.line == opening_line {
            // The quotes are part of the text, as in `"Bob" Smith`.
            self.text.insert(closed, b'"');
            self.text.insert(start, b'"');
        } else {
            bail!(
                Parse,
                "a quote in the record at {} is left open, since text follows the next one, on line {}",
                self.place(),
                self.line
            );
        }
        Ok(end)
    }

    /// Appends the text before the next byte that passes a test, and takes that byte.
    #[inline]
    fn copy_until(&mut self, stops: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        loop {
            self.refill()?;
            let input = self.input.buffer();
            let len = input.iter().position(|&byte| stops(byte)).unwrap_or(input.len());
            let stop = input.get(len).copied();
            self.text.extend_from_slice(&input[..len]);
            self.consume(len + usize::from(stop.is_some()));
            if self.text.len() > MAX_RECORD_BYTES || self.ends.len() >= MAX_CELLS {
                return Err(self.too_long());
            } else if stop.is_some() || len == 0 {
                return Ok(stop);
            }
        }
    }

    /// Counts a line that ends with this byte, and returns whether a line feed went with it.
    fn end_line(&mut self, end: u8) -> Result<bool> {
        self.line += 1;
        Ok(end == b'\r' && self.take(b'\n')?)
    }

    /// Takes a byte if it comes next.
    fn take(&mut self, byte: u8) -> Result<bool> {
        self.refill()?;
        let is_next = self.input.buffer().first() == Some(&byte);
        self.consume(is_next.into());
        Ok(is_next)
    }

    #[inline]
    fn consume(&mut self, len: usize) {
        self.input.consume(len);
        self.bytes_read += len as u64;
    }

    #[inline]
    fn refill(&mut self) -> Result<()> {
        self.input.fill_buf().map(|_| ()).map_err(|cause| cannot_read(&self.name, cause))
    }

    #[cold]
    fn too_long(&self) -> Error {
        error!(
            InvalidData,
            "the record at {} is over the limit of 64 MiB or {MAX_CELLS} cells; is a quote left open?",
            self.place()
        )
    }

    /// The number of cells in the record.
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell of the record, with the spaces around it.
    #[inline]
    pub(super) fn cell(&self, index: usize) -> &[u8] {
        &self.text[if index == 0 { 0 } else { self.ends[index - 1] }..self.ends[index]]
    }

    /// The line on which the record starts, and the file's name.
    pub(super) fn place(&self) -> String {
        place_of(self.first_line, &self.name)
    }
}

pub(super) fn place_of(line: u64, name: &str) -> String {
    format!("line {line} of {name}")
}
