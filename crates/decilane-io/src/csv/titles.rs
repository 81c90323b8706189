//! Telling the title lines above a header from a table's rows.
//!
//! A missed title ends in an error about a column or a line, while a row that is taken for a title is
//! lost. So lines that may be data are never titles.

use std::cell::LazyCell;

use decilane_dtype::internal::WrittenDate;

use super::records::Records;
use crate::inference::{self, DecimalMark};

/// One of a file's first records.
#[derive(Clone)]
pub(super) struct Record {
    pub(super) line: u64,
    /// Without the spaces around them.
    pub(super) cells: Vec<Vec<u8>>,
    /// The cells up to the last that is not empty.
    pub(super) filled: usize,
    follows_blank: bool,
    /// Whether a space follows each delimiter, as it does a comma in a sentence.
    is_prose: bool,
}

impl Record {
    pub(super) fn of(records: &Records) -> Self {
        let cells =
            Vec::from_iter((0..records.len()).map(|at| records.cell(at).trim_ascii().to_vec()));
        let filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let is_prose = filled > 1 && (1..filled).all(|at| records.cell(at).starts_with(b" "));
        Self {
            line: records.first_line,
            cells,
            filled,
            follows_blank: records.follows_blank,
            is_prose,
        }
    }

    fn cut_to(&self, width: usize) -> Self {
        Self { cells: self.cells[..width].to_vec(), ..*self }
    }

    /// An amount with a unit counts, but not a name such as `INV1001`.
    fn has_number(&self) -> bool {
        let is_amount =
            |cell: &[u8]| !cell.iter().all(u8::is_ascii_alphanumeric) && inference::has_value(cell);
        self.cells.iter().any(|cell| is_number(cell) || is_amount(cell))
    }

    /// The only numbers among names are years that follow each other. `(1,5)` is not two names.
    fn is_names(&self) -> bool {
        let numbers = self.cells.iter().filter(|cell| is_number(cell));
        let years = numbers.map(|cell| as_year(cell)).collect::<Option<Vec<_>>>();
        let are_in_order = |years: Vec<u16>| {
            years.len() != 1 && years.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1)
        };
        years.is_some_and(are_in_order) && !is_number(&self.cells.join(&b','))
    }
}

/// The records above the header.
pub(super) fn title_count(sample: &[Record]) -> usize {
    match count_titles(sample) {
        0 => count_titles_of_uneven_table(sample).unwrap_or(0),
        count => count,
    }
}

fn count_titles(sample: &[Record]) -> usize {
    (1..sample.len().saturating_sub(1)).rfind(|&at| is_header(sample, at)).unwrap_or(0)
}

fn is_header(sample: &[Record], at: usize) -> bool {
    let (above, header, rows) = (&sample[..at], &sample[at], &sample[at + 1..]);
    // Some programs put a blank line after every record.
    let is_set_off = header.follows_blank && !rows[0].follows_blank;
    looks_titled(above, header, rows, is_set_off) && !may_be_data(above, header, is_set_off)
}

/// Looks again, without lines of empty quotes, delimiters that end a row, and the last few rows if
/// they have another width. Only lines that are too narrow for the rows may be titles here.
fn count_titles_of_uneven_table(sample: &[Record]) -> Option<usize> {
    (1..sample.len()).rfind(|&at| {
        let (above, header, rows) = (&sample[..at], &sample[at], &sample[at + 1..]);
        let width = header.filled;
        let fits = |row: &&Record| row.filled <= width && row.cells.len() >= width;
        let is_narrow = |title: &Record| title.filled <= 1 || title.cells.len() < width;
        if width < 2 || !above.iter().all(is_narrow) {
            return false;
        }
        let mut even = Vec::from_iter(above.iter().filter(|title| title.filled > 0).cloned());
        let titles = even.len();
        let follows_blank = header.follows_blank || above[at - 1].filled == 0;
        even.push(Record { follows_blank, ..header.cut_to(width) });
        even.extend(rows.iter().take_while(fits).map(|row| row.cut_to(width)));
        titles > 0 && even.len() > titles + 1 && is_header(&even, titles)
    })
}

/// A name that is a date or an amount, as the cell below it is. Years, and numbers that count the
/// columns, are names.
pub(super) fn value_in_header<'a>(header: &'a Record, below: Option<&Record>) -> Option<&'a [u8]> {
    let is_date = |cell: &[u8]| WrittenDate::parse(cell).is_some();
    let numbers = header.cells.iter().filter(|cell| is_number(cell));
    let wholes = numbers.map(|cell| str::from_utf8(cell).ok()?.parse::<u32>().ok());
    let counts_columns = wholes.collect::<Option<Vec<_>>>().is_some_and(|wholes| {
        wholes.len() > 1 && wholes.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]))
    });
    let is_value = |(position, cell): &(usize, &Vec<u8>)| {
        let is_alike = |test: &dyn Fn(&[u8]) -> bool| {
            test(cell)
                && below.and_then(|row| row.cells.get(*position)).is_none_or(|cell| test(cell))
        };
        is_alike(&is_date) || (!counts_columns && as_year(cell).is_none() && is_alike(&is_number))
    };
    header.cells.iter().enumerate().find(is_value).map(|(_, cell)| &cell[..])
}

fn looks_titled(above: &[Record], header: &Record, rows: &[Record], is_set_off: bool) -> bool {
    let width = rows[rows.len() - 1].cells.len();
    let has_column_of_numbers = LazyCell::new(|| {
        (0..width).any(|index| {
            let cells = rows.iter().filter_map(|row| row.cells.get(index));
            let mut cells = cells.filter(|cell| !cell.is_empty()).peekable();
            cells.peek().is_some() && cells.all(|cell| is_number(cell))
        })
    });
    let is_title = |title: &Record| match title.filled {
        filled if filled < header.filled && (filled <= 1 || title.cells.len() < width) => true,
        // Spreadsheets pad a title of several cells, so that it looks like a header with gaps.
        filled if filled < width => {
            !header.cells.iter().any(Vec::is_empty) && *has_column_of_numbers
        }
        filled => {
            is_set_off
                && (filled == 1 || title.is_prose && !header.is_prose)
                && *has_column_of_numbers
        }
    };
    // With no number below it, it could be the first of a column of names such as `Smith, John`.
    let heads_text = || {
        !header.is_prose
            && (is_set_off || width > 2)
            && rows.iter().all(|row| row.cells.len() == width && row.filled > 1)
    };
    header.cells.len() == width
        && above.iter().all(is_title)
        && header.is_names()
        && (rows.iter().any(Record::has_number) || heads_text())
}

/// Whether the lines above a header may be a table of their own, as where two files were joined.
fn may_be_data(above: &[Record], header: &Record, is_set_off: bool) -> bool {
    let is_values = |record: &Record| {
        record.cells[..record.filled].iter().all(|cell| is_number(cell) && as_year(cell).is_none())
    };
    let is_earlier_header = |record: &Record| {
        record.filled > 1 && header.cells.starts_with(&record.cells[..record.filled])
    };
    let is_row = |record: &&Record| record.filled > 1 && !record.cells[0].ends_with(b":");
    above[1..].iter().any(is_values)
        || above[..above.len() - 1].iter().any(is_earlier_header)
        || !is_set_off && above.iter().filter(is_row).count() > 1
}

fn as_year(cell: &[u8]) -> Option<u16> {
    str::from_utf8(cell).ok()?.parse().ok().filter(|year| (1900..2200).contains(year))
}

fn is_number(cell: &[u8]) -> bool {
    let is_number_with =
        |mark| str::from_utf8(cell).is_ok_and(|text| inference::is_number(text, mark));
    DecimalMark::BOTH.into_iter().any(is_number_with)
}
