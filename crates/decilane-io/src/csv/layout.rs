//! Finding a file's delimiter and header from its first records.

use std::cmp::Reverse;

use decilane_dtype::{Error, Result, error};

use super::records::Records;
use super::titles::{Record, title_count};

/// The records looked at.
const SAMPLE_LEN: usize = 50;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// How a file is laid out.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) delimiter: u8,
    pub(super) header_line: u64,
    pub(super) names: Vec<String>,
}

impl Layout {
    /// `open` starts on the file with a delimiter. The `usual` one wins a tie.
    pub(super) fn detect(
        usual: u8,
        header_line: Option<u64>,
        name: &str,
        open: impl Fn(u8) -> Records,
    ) -> Result<Self> {
        let (mut readings, mut usual_error) = (Vec::new(), None);
        for delimiter in
            std::iter::once(usual).chain(DELIMITERS.into_iter().filter(|&other| other != usual))
        {
            // An error in a row is met again, and reported, when the rows are read.
            let (mut sample, error) = sample(open(delimiter).skip_to(header_line.unwrap_or(1))?);
            sample.drain(..if header_line.is_some() { 0 } else { title_count(&sample) });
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
        let Some((_, delimiter, mut sample)) = best else {
            return Err(usual_error.unwrap_or_else(|| match header_line {
                Some(line) => error!(InvalidArgument, "{name} ends before line {line}"),
                None => {
                    error!(InvalidData, "{name} is empty; a CSV file needs a line of column names")
                }
            }));
        };
        // A delimiter at the end of every line makes no column.
        let width = sample.iter().map(|record| record.filled).fold(1, usize::max);
        let header = sample.swap_remove(0);
        let names = header.cells.into_iter().take(width).enumerate().map(|(index, cell)| {
            match String::from_utf8(cell) {
                Ok(text) if text.is_empty() => Ok(format!("column{}", index + 1)),
                Ok(text) if !text.contains('\0') => Ok(text),
                _ => Err(error!(
                    InvalidData,
                    "the header of {name} is not UTF-8 text; save the file as UTF-8"
                )),
            }
        });
        Ok(Self { delimiter, header_line: header.line, names: names.collect::<Result<_>>()? })
    }
}

/// The first records, and the error that ended them early.
fn sample(mut records: Records) -> (Vec<Record>, Option<Error>) {
    let mut sample = Vec::new();
    while sample.len() < SAMPLE_LEN {
        match records.advance() {
            Ok(true) => sample.push(Record::of(&records)),
            end => return (sample, end.err()),
        }
    }
    (sample, None)
}
