//! Finding a file's delimiter and header from its first records.

use std::cmp::Reverse;

use decilane_dtype::{Error, Result, bail, error};

use super::records::Records;
use super::titles::{Record, title_count, value_in_header};
use crate::options::CsvOptions;
use crate::text::Text;

/// The records looked at.
const SAMPLE_LEN: usize = 50;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// How a file is laid out.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// That of the header or, if there is none, of the first row.
    pub(super) first_line: u64,
    /// Bytes that are not UTF-8 are replaced.
    pub(super) names: Vec<String>,
    /// The positions of such names.
    pub(super) garbled: Vec<usize>,
    /// A cell by which the header looks like a row of data.
    pub(super) value_in_header: Option<String>,
}

pub(super) fn records_of(text: &Text, delimiter: u8) -> Result<Records> {
    Ok(Records::new(text.reader()?.text, &text.name, delimiter))
}

impl Layout {
    /// The `usual` delimiter wins a tie.
    pub(super) fn detect(text: &Text, usual: u8, options: &CsvOptions) -> Result<Self> {
        let (name, header_line) = (&text.name, options.header_line);
        let usual = options.delimiter.unwrap_or(usual);
        let others =
            DELIMITERS.into_iter().filter(|&other| other != usual && options.delimiter.is_none());
        let finds_titles = header_line.is_none() && !options.has_no_header;
        let (mut readings, mut usual_error) = (Vec::new(), None);
        for delimiter in std::iter::once(usual).chain(others) {
            // An error in a row is met again, and reported, when the rows are read.
            let (mut sample, error) =
                sample(records_of(text, delimiter)?.skip_to(header_line.unwrap_or(1))?);
            sample.drain(..if finds_titles { title_count(&sample) } else { 0 });
            let Some((header, rows)) = sample.split_first() else {
                usual_error = usual_error.or(error.filter(|_| delimiter == usual));
                continue;
            };
            let width = header.cells.len();
            let misfits = rows.iter().filter(|row| row.cells.len() != width).count();
            // Between semicolons or tabs, commas are common in names and numbers.
            let is_undivided = |cell: &&Vec<u8>| cell.iter().any(|byte| b";\t".contains(byte));
            let cells = sample.iter().flat_map(|record| &record.cells);
            let undivided = cells.filter(is_undivided).count() > rows.len();
            let misfits = misfits + usize::from(error.is_some() && width > 1);
            // A wrong delimiter leaves the header in one cell, and so makes a title of it.
            let score = (width > 1, Reverse(misfits), !undivided, Reverse(header.line), width);
            readings.push((score, delimiter, sample));
        }
        let best = readings.into_iter().rev().max_by_key(|(score, ..)| *score);
        let best = best.filter(|((is_divided, ..), ..)| *is_divided || usual_error.is_none());
        let Some((_, delimiter, sample)) = best else {
            return Err(usual_error.unwrap_or_else(|| match header_line {
                Some(line) => error!(InvalidArgument, "{name} ends before line {line}"),
                None => {
                    error!(InvalidData, "{name} is empty; a CSV file needs a line of column names")
                }
            }));
        };
        // A delimiter at the end of every line makes no column.
        let width = sample.iter().map(|record| record.filled).fold(1, usize::max);
        let header = &sample[0];
        if header.cells.iter().flatten().any(|&byte| byte == 0) {
            bail!(
                InvalidData,
                "the header of {name} is not UTF-8 text; if the file is compressed or no CSV, give \
                 its `--format`, and else its `--encoding` (`format` and `encoding` in a program)"
            );
        }
        let cells: &[Vec<u8>] = match (options.has_no_header, options.has_short_rows) {
            (true, true) => &vec![Vec::new(); width],
            (true, false) => &vec![Vec::new(); width.min(header.cells.len())],
            (false, _) => &header.cells[..width.min(header.cells.len())],
        };
        let name_of = |(position, cell): (usize, &Vec<u8>)| match cell.is_empty() {
            true => format!("column{}", position + 1),
            false => String::from_utf8_lossy(cell).into_owned(),
        };
        let value = value_in_header(header, sample.get(1)).filter(|_| finds_titles);
        Ok(Self {
            delimiter,
            first_line: header.line,
            names: cells.iter().enumerate().map(name_of).collect(),
            garbled: (0..cells.len()).filter(|&at| str::from_utf8(&cells[at]).is_err()).collect(),
            value_in_header: value.map(|cell| String::from_utf8_lossy(cell).into_owned()),
        })
    }
}

/// The first records, and the error that ended them early.
pub(super) fn sample(mut records: Records) -> (Vec<Record>, Option<Error>) {
    let mut sample = Vec::new();
    while sample.len() < SAMPLE_LEN {
        match records.advance() {
            Ok(true) => sample.push(Record::of(&records)),
            end => return (sample, end.err()),
        }
    }
    (sample, None)
}
