//! The cells of a stretch of rows.
//!
//! Regular CSV is split where it lies, by vector code. Any other goes through [`Records`], whose
//! cells are copied into the same form.

use decilane_lanes::internal::{Span, SpanColumn, TEXT_PADDING, find_separators, mark_bytes};

use super::records::Records;
use super::totals::Row;

/// Its buffers are reused from stretch to stretch.
#[derive(Default)]
pub(super) struct Cells {
    text: Vec<u8>,
    /// Where in `text` the first row starts.
    start: usize,
    /// From there, where the byte before each cell is, and the one after the last.
    ends: Vec<u32>,
    /// The cells in each row, of which some may be past the last column.
    stride: usize,
    len: usize,
    /// Whether the cells still have their quotes, and the rows their carriage returns.
    is_raw: bool,
    has_escapes: bool,
    /// A bit for each quote. It is filled when it is first needed.
    quotes: Vec<u64>,
    /// Whether every row is one line.
    has_single_lines: bool,
    /// The lines above each row. For raw cells it is filled when it is first needed.
    lines_above: Vec<u32>,
    spans: Vec<Span>,
}

/// How much of a file a stretch covers.
#[derive(Clone, Copy)]
pub(super) struct Covered {
    pub(super) bytes: u64,
    pub(super) lines: u64,
}

impl Cells {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn lines_above(&mut self, row: usize) -> u64 {
        if self.has_single_lines {
            return row as u64;
        }
        if self.lines_above.is_empty() {
            let mut line_feeds = memchr::memchr_iter(b'\n', &self.text[self.start..]).enumerate();
            let lines_up_to = |&end: &u32| {
                line_feeds.find(|&(_, at)| at == end as usize).map(|(above, _)| above as u32 + 1)
            };
            let row_ends =
                self.ends[self.stride..self.len * self.stride].iter().step_by(self.stride);
            self.lines_above.push(0);
            self.lines_above.extend(row_ends.filter_map(lines_up_to));
        }
        self.lines_above[row].into()
    }

    /// As [`lines_above`](Self::lines_above) for the last row, without looking at the others.
    pub(super) fn lines_above_last(&mut self, covered: Covered) -> u64 {
        if !self.is_raw {
            return self.lines_above(self.len - 1);
        }
        let start = self.ends[(self.len - 1) * self.stride].wrapping_add(1) as usize;
        let row = &self.text[self.start..][start..covered.bytes as usize];
        covered.lines - memchr::memchr_iter(b'\n', row).count() as u64
    }

    /// Room for `len` bytes of a file. They are followed by a line feed if they `end_file`.
    pub(super) fn buffer(&mut self, len: usize, ends_file: bool) -> &mut [u8] {
        // Padding for the last cell, after that of the last vector.
        self.text.resize(len + 1 + 2 * TEXT_PADDING, 0);
        self.text[len..].fill(0);
        self.text[len] = if ends_file { b'\n' } else { 0 };
        &mut self.text[..len]
    }

    /// Splits the buffer's rows from `start`, up to the first that ends `least_len` bytes on or
    /// later. It declines unless they are regular, not blank, and of one length that suits `width`.
    pub(super) fn split_regular(
        &mut self,
        start: usize,
        least_len: usize,
        delimiter: u8,
        width: usize,
    ) -> Option<Covered> {
        let text = &self.text[start..self.text.len() - TEXT_PADDING];
        let found = find_separators(text, least_len, delimiter, &mut self.ends)?;
        let stride = found.cells / found.records;
        if stride < width || stride * found.records != found.cells {
            return None;
        }
        let is_blank = |byte: &u8| byte.is_ascii_whitespace() || *byte == delimiter;
        for ends in self.ends[..=found.cells].windows(stride + 1).step_by(stride) {
            let [first, last_filled, end] =
                [ends[0].wrapping_add(1), ends[width], ends[stride]].map(|at| at as usize);
            let is_odd = text[end] != b'\n'
                || (is_blank(&text[first]) && text[first..end].iter().all(is_blank))
                || (stride > width && width > 0 && !text[last_filled..end].iter().all(is_blank));
            if is_odd {
                return None;
            }
        }
        self.lines_above.clear();
        self.quotes.clear();
        self.has_single_lines = found.lines == found.records;
        self.start = start;
        self.stride = stride;
        self.len = found.records;
        self.is_raw = true;
        self.has_escapes = found.has_escapes;
        Some(Covered { bytes: u64::from(self.ends[found.cells]) + 1, lines: found.lines as u64 })
    }

    /// Starts on rows that are given one by one, and of which `width` cells are kept.
    pub(super) fn start_copying(&mut self, width: usize) {
        let Self { mut text, mut ends, spans, .. } = std::mem::take(self);
        text.clear();
        ends.clear();
        ends.push(u32::MAX);
        *self = Self { text, ends, spans, stride: width, ..Self::default() };
    }

    pub(super) fn copy_row(&mut self, record: &Records, lines_above: u64) {
        for index in 0..self.stride {
            if index < record.len() {
                self.text.extend_from_slice(record.cell(index));
            }
            self.ends.push(self.text.len() as u32);
            self.text.push(b',');
        }
        self.lines_above.push(lines_above.try_into().unwrap_or(u32::MAX));
        self.len += 1;
    }

    pub(super) fn finish_copying(&mut self) {
        self.text.extend([0; TEXT_PADDING]);
    }

    /// It must be asked for before any [`column`](Self::column).
    pub(super) fn row(&self, row: usize, width: usize) -> Row {
        let text = &self.text[self.start..];
        let cell = |position| self.span(text, row * self.stride + position).of(text).trim_ascii();
        (0..width).map(|position| cell(position).to_vec()).collect()
    }

    fn span(&self, text: &[u8], index: usize) -> Span {
        let start = self.ends[index].wrapping_add(1);
        let span = Span { start, len: self.ends[index + 1] - start };
        if self.is_raw { unquoted(text, span) } else { span }
    }

    /// The cells of one column, which can be asked for only once.
    pub(super) fn column(&mut self, position: usize, keeps_spaces: bool) -> SpanColumn<'_> {
        let mut spans = std::mem::take(&mut self.spans);
        let text = &self.text[self.start..];
        spans.resize(self.len, Span::default());
        let ends = self.ends.get(position..).unwrap_or_default();
        let least_edge = find_spans(text, ends, self.stride, &mut spans);

        // Quotes and all spaces come before this.
        let mut may_have_spaces = least_edge < b'#';
        if may_have_spaces && self.is_raw {
            may_have_spaces = false;
            for span in &mut spans {
                *span = unquoted(text, *span);
                let last = text[(span.start + span.len).saturating_sub(1) as usize];
                may_have_spaces |= (text[span.start as usize].min(last) <= b' ') & (span.len > 0);
            }
            if self.has_escapes {
                self.undouble_quotes(&mut spans);
            }
        }
        let text = &self.text[self.start..];
        if may_have_spaces && !keeps_spaces {
            for span in &mut spans {
                let after_spaces = span.of(text).trim_ascii_start();
                let start = span.start + span.len - after_spaces.len() as u32;
                *span = Span { start, len: after_spaces.trim_ascii_end().len() as u32 };
            }
        }
        self.spans = spans;
        SpanColumn { text, spans: &self.spans }
    }

    fn undouble_quotes(&mut self, spans: &mut [Span]) {
        let text = &mut self.text[self.start..];
        if self.quotes.is_empty() {
            self.quotes = mark_bytes(text, [b'"']);
        }
        for span in spans.iter_mut().filter(|span| span.has_marks(&self.quotes)) {
            span.len = undouble_quotes(&mut text[span.start as usize..][..span.len as usize]);
        }
    }
}

/// Finds a cell in every `stride`, and returns the least byte with which any starts or ends. An empty
/// one shows the separators around it.
#[inline(never)]
fn find_spans(text: &[u8], ends: &[u32], stride: usize, spans: &mut [Span]) -> u8 {
    let mut least_edge = u8::MAX;
    for (row, span) in spans.iter_mut().enumerate() {
        let (start, end) = (ends[row * stride].wrapping_add(1), ends[row * stride + 1]);
        let (first, last) = (text[start as usize], text[end.saturating_sub(1) as usize]);
        least_edge = least_edge.min(first.min(last));
        *span = Span { start, len: end - start };
    }
    least_edge
}

/// A raw cell's text. Whether it has quotes is no branch, since that is hard to predict.
#[inline(always)]
fn unquoted(text: &[u8], Span { start, len }: Span) -> Span {
    let quotes = u32::from(text[start as usize] == b'"');
    let carriage_returns = u32::from(text[(start + len).saturating_sub(1) as usize] == b'\r');
    Span { start: start + quotes, len: len - 2 * quotes - carriage_returns }
}

/// Moves the text to the start of its place, and returns its new length.
fn undouble_quotes(cell: &mut [u8]) -> u32 {
    let (mut read, mut written) = (0, 0);
    while let Some(&byte) = cell.get(read) {
        cell[written] = byte;
        written += 1;
        read += 1 + usize::from(byte == b'"');
    }
    // A line feed that was left behind would be counted twice.
    cell[written..].fill(0);
    written as u32
}
