//! Turning rows into lines of CSV: each column by itself, and then the lines from their cells.

use decilane_array::encoding::for_each_block;
use decilane_array::{Array, ArrayRef, Batch, CastOptions, DictArray, Schema, Utf8Array, cast};
use decilane_dtype::{DType, Nullability, Result, bail};
use decilane_lanes::LaneVec;
use decilane_lanes::internal::{
    Span, SpanColumn, TEXT_PADDING, format_decimals, join_lines, mark_bytes,
};

/// The characters with which a spreadsheet starts a formula.
const FORMULA_STARTS: &[u8] = b"=+-@\t\r";

/// The first cell of a row of nulls, which must not look like a blank line. Readers skip those.
const EMPTY_QUOTES: &[u8] = b"\"\"";

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub(crate) delimiter: u8,
    pub(crate) verbatim: bool,
    pub(crate) has_decimal_commas: bool,
    pub(crate) has_byte_order_mark: bool,
}

impl Style {
    /// Every usual delimiter is among them, since a reader may have to guess which is in use.
    fn needing_quotes(self) -> [u8; 8] {
        [b'"', b'\n', b'\r', b',', b';', b'\t', b'|', self.delimiter]
    }

    /// Whether a number or a time may hold the delimiter.
    fn may_split_values(self) -> bool {
        matches!(self.delimiter, b':' | b' ') || (self.has_decimal_commas && self.delimiter == b',')
    }

    pub(super) fn header(self, schema: &Schema) -> Vec<u8> {
        let mut line = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            let name = field.name().as_bytes();
            line.extend((index > 0).then_some(self.delimiter));
            self.push_text(
                name,
                name.iter().any(|byte| self.needing_quotes().contains(byte)),
                &mut line,
            );
        }
        if schema.fields().iter().all(|field| field.name().is_empty()) {
            line.splice(..0, EMPTY_QUOTES.iter().copied());
        }
        if self.has_byte_order_mark {
            line.splice(..0, "\u{feff}".bytes());
        }
        line.push(b'\n');
        line
    }

    fn push_text(self, text: &[u8], has_special_bytes: bool, line: &mut Vec<u8>) {
        // A reader may drop the spaces in front.
        let first = text.iter().find(|&&byte| byte != b' ');
        let is_formula =
            !self.verbatim && first.is_some_and(|first| FORMULA_STARTS.contains(first));
        let is_quoted = has_special_bytes || text.trim_ascii().len() < text.len();
        line.extend(is_quoted.then_some(b'"'));
        line.extend(is_formula.then_some(b'\''));
        let mut start = 0;
        for quote in memchr::memchr_iter(b'"', text) {
            line.extend_from_slice(&text[start..=quote]);
            start = quote;
        }
        line.extend_from_slice(&text[start..]);
        line.extend(is_quoted.then_some(b'"'));
    }
}

/// The lines of some rows, and the buffers in which they were made.
#[derive(Default)]
pub(super) struct Printer {
    columns: Vec<Printed>,
    lines: Vec<u8>,
    len: usize,
}

/// The cells of one column.
#[derive(Default)]
struct Printed {
    text: Vec<u8>,
    spans: Vec<Span>,
    offsets: Vec<i64>,
}

impl Printer {
    pub(super) fn lines(&self) -> &[u8] {
        &self.lines[..self.len]
    }

    pub(super) fn print(&mut self, batch: &Batch, style: Style) -> Result<()> {
        self.columns.resize_with(batch.columns().len().max(1), Printed::default);
        for (index, printed) in self.columns.iter_mut().enumerate() {
            printed.text.clear();
            printed.spans.clear();
            match batch.columns().get(index) {
                Some(column) => printed.print(column, style)?,
                None => printed.spans.resize(batch.len(), Span::default()),
            }
        }
        self.mark_empty_rows();
        for Printed { text, .. } in &mut self.columns {
            if u32::try_from(text.len()).is_err() {
                bail!(InvalidArgument, "the rows of a batch have over 4 GiB of text in one column");
            }
            text.extend([0; TEXT_PADDING]);
        }
        let columns = Vec::from_iter(
            self.columns.iter().map(|Printed { text, spans, .. }| SpanColumn { text, spans }),
        );
        self.len = join_lines(&columns, style.delimiter, &mut self.lines);
        Ok(())
    }

    fn mark_empty_rows(&mut self) {
        let (first, others) = self.columns.split_first_mut().expect("there is a column");
        let quotes = Span { start: first.text.len() as u32, len: EMPTY_QUOTES.len() as u32 };
        first.text.extend_from_slice(EMPTY_QUOTES);
        for (row, span) in first.spans.iter_mut().enumerate() {
            if span.len == 0 && others.iter().all(|other| other.spans[row].len == 0) {
                *span = quotes;
            }
        }
    }
}

impl Printed {
    fn print(&mut self, column: &ArrayRef, style: Style) -> Result<()> {
        let mut scratch = LaneVec::default();
        if let Some(dict) = column
            .downcast::<DictArray>()
            .filter(|dict| (1..=dict.len() / 2).contains(&dict.values().len()))
        {
            self.print(dict.values(), style)?;
            let by_value = std::mem::replace(&mut self.spans, Vec::with_capacity(dict.len()));
            for_each_block(dict.codes(), |codes, _| {
                let span_of =
                    |&code: &u32| by_value.get(code as usize).copied().unwrap_or_default();
                self.spans.extend(codes.to_slice::<u32>(&mut scratch).iter().map(span_of));
                Ok(())
            })?;
        } else if let Some(decimal) = column.dtype().as_exact_number() {
            self.offsets.clear();
            self.offsets.push(0);
            for_each_block(column, |block, valid| {
                format_decimals(
                    block,
                    decimal,
                    valid,
                    &mut scratch,
                    (&mut self.text, &mut self.offsets),
                );
                Ok(())
            })?;
            self.spans.extend(spans_between(&self.offsets));
            self.restyle(column.dtype(), style);
        } else {
            let texts = cast(column, &DType::Utf8(Nullability::Nullable), CastOptions::new())?
                .execute::<Utf8Array>()?;
            let offsets = texts.offsets();
            self.text.extend_from_slice(
                &texts.text()[offsets[0] as usize..offsets[texts.len()] as usize],
            );
            self.spans.extend(spans_between(offsets));
            if matches!(column.dtype(), DType::Utf8(_)) {
                self.protect(&texts, style);
            } else {
                self.restyle(column.dtype(), style);
            }
        }

        let validity = column.validity()?;
        if validity.valid_count(column.len()) < column.len() {
            self.spans
                .iter_mut()
                .enumerate()
                .for_each(|(row, span)| span.len *= u32::from(validity.is_valid(row)));
        }
        Ok(())
    }

    /// Gives numbers their decimal mark, and quotes to the values that hold the delimiter.
    fn restyle(&mut self, dtype: &DType, style: Style) {
        if style.has_decimal_commas && !dtype.is_temporal() {
            self.text.iter_mut().for_each(|byte| *byte = if *byte == b'.' { b',' } else { *byte });
        }
        for span in self.spans.iter_mut().filter(|_| style.may_split_values()) {
            if span.of(&self.text).contains(&style.delimiter) {
                let start = self.text.len() as u32;
                self.text.push(b'"');
                self.text.extend_from_within(span.start as usize..(span.start + span.len) as usize);
                self.text.push(b'"');
                *span = Span { start, len: span.len + 2 };
            }
        }
    }

    /// Writes the cells that need quotes or a `'` anew, after the others.
    fn protect(&mut self, texts: &Utf8Array, style: Style) {
        let text = &mut self.text;
        text.resize(text.len() + TEXT_PADDING, 0);
        let special = mark_bytes(text, style.needing_quotes());
        let plain = &texts.text()[texts.offsets()[0] as usize..];
        for span in self.spans.iter_mut().filter(|span| span.len > 0) {
            let (cell, has_special_bytes) = (span.of(plain), span.has_marks(&special));
            let (first, last) = (cell[0], cell[cell.len() - 1]);
            if has_special_bytes
                || first.min(last) <= b' '
                || matches!(first, b'=' | b'+' | b'-' | b'@')
            {
                let start = text.len();
                style.push_text(cell, has_special_bytes, text);
                *span = Span { start: start as u32, len: (text.len() - start) as u32 };
            }
        }
    }
}

fn spans_between(offsets: &[i64]) -> impl Iterator<Item = Span> {
    let first = offsets[0];
    offsets
        .windows(2)
        .map(move |ends| Span { start: (ends[0] - first) as u32, len: (ends[1] - ends[0]) as u32 })
}
