//! Finding a file's delimiter and header from its first records.

use std::cmp::Reverse;

use decilane_dtype::{Result, bail, error};

use super::notation::DecimalMark;
use super::reading;

use super::records::Records;

/// The records looked at.
const SAMPLE_LEN: usize = 50;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// How a file is laid out.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// The records before the first row: any titles, and the header.
    pub(super) preamble_len: usize,
    pub(super) names: Vec<String>,
    /// Whether some column plainly has them, in the first records.
    pub(super) has_decimal_commas: bool,
}

type Record = Vec<Vec<u8>>;

impl Layout {
    /// `open` starts on the file with a delimiter. The `usual` one wins a tie.
    pub(super) fn detect(
        usual: u8,
        name: &str,
        open: impl Fn(u8) -> Result<Records>,
    ) -> Result<Self> {
        let mut readings = Vec::new();
        for delimiter in
            std::iter::once(usual).chain(DELIMITERS.into_iter().filter(|&other| other != usual))
        {
            let (mut records, mut sample) = (open(delimiter)?, Vec::<Record>::new());
            // An error is met again, and reported, when the rows are read.
            while sample.len() < SAMPLE_LEN
                && records.advance().or_else(|error| {
                    if sample.is_empty() && delimiter == usual { Err(error) } else { Ok(false) }
                })?
            {
                sample.push(records.cells().map(<[u8]>::to_vec).collect());
            }
            let titles = title_count(&sample);
            let Some((header, rows)) = sample[titles..].split_first() else {
                continue;
            };
            let misfits = rows.iter().filter(|row| row.len() != header.len()).count();
            // Between semicolons or tabs, commas are common in names and numbers.
            let is_undivided = |cell: &&Vec<u8>| cell.iter().any(|byte| b";\t".contains(byte));
            let undivided =
                rows.iter().flatten().chain(header).filter(is_undivided).count() > rows.len();
            let score = (header.len() > 1, Reverse(misfits), !undivided, header.len());
            readings.push((score, delimiter, titles, sample));
        }
        let best = readings.into_iter().rev().max_by_key(|(score, ..)| *score);
        let Some((_, delimiter, titles, mut sample)) = best else {
            bail!(InvalidData, "{name} is empty; a CSV file needs a line of column names");
        };
        let (rows, mut header) = (sample.split_off(titles + 1), sample.swap_remove(titles));
        // A delimiter at the end of every line makes no column.
        header.truncate(
            rows.iter().chain([&header]).map(|record| filled(record)).fold(1, usize::max),
        );
        let has_decimal_commas = (0..header.len()).any(|index| {
            let is_comma_fraction =
                |cell: &[u8]| cell.contains(&b',') && !is_number_with(cell, DecimalMark::Point);
            column(&rows, index).all(|cell| is_number_with(cell, DecimalMark::Comma))
                && column(&rows, index).any(is_comma_fraction)
        });
        let names =
            header.into_iter().enumerate().map(|(index, cell)| match String::from_utf8(cell) {
                Ok(text) if text.is_empty() => Ok(format!("column{}", index + 1)),
                Ok(text) if !text.contains('\0') => Ok(text),
                _ => Err(error!(
                    InvalidData,
                    "the header of {name} is not UTF-8 text; save the file as UTF-8"
                )),
            });
        let names = names.collect::<Result<_>>()?;
        Ok(Self { delimiter, preamble_len: titles + 1, names, has_decimal_commas })
    }
}

/// The records above the header. They count as titles only if they are short of cells, and are
/// followed by a record of names that has numbers below it.
fn title_count(sample: &[Record]) -> usize {
    let Some(width) = sample.last().map(Vec::len) else {
        return 0;
    };
    let is_short =
        |record: &Record| filled(record) < width && (filled(record) == 1 || record.len() < width);
    let short = sample.iter().take_while(|record| is_short(record)).count();
    // Spreadsheets pad a title of several cells to the table's width, so that it looks like a
    // header with gaps. Only a full one above a column of nothing but numbers tells them apart.
    let padded = sample.iter().take_while(|record| filled(record) < width).count();
    let is_header =
        |record: &Record| record.len() == width && !record.iter().any(|cell| is_number(cell));
    let is_numeric =
        |rows, index| column(rows, index).next().is_some() && column(rows, index).all(is_number);
    if let [header, rows @ ..] = &sample[padded..]
        && is_header(header)
        && !header.iter().any(Vec::is_empty)
        && (0..width).any(|index| is_numeric(rows, index))
    {
        return padded;
    }
    match &sample[short..] {
        [header, rows @ ..]
            if is_header(header) && rows.iter().flatten().any(|cell| is_number(cell)) =>
        {
            short
        }
        _ => 0,
    }
}

/// The cells up to the last that is not empty.
fn filled(record: &[Vec<u8>]) -> usize {
    record.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The cells of a column that are not empty.
fn column(rows: &[Record], index: usize) -> impl Iterator<Item = &[u8]> {
    rows.iter().filter_map(move |row| Some(&row.get(index)?[..])).filter(|cell| !cell.is_empty())
}

fn is_number(cell: &[u8]) -> bool {
    DecimalMark::BOTH.into_iter().any(|mark| is_number_with(cell, mark))
}

fn is_number_with(cell: &[u8], mark: DecimalMark) -> bool {
    str::from_utf8(cell).is_ok_and(|text| reading::is_number(text, mark))
}
