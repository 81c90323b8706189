//! Finding a file's delimiter and header from its first records.

use decilane_dtype::{DecimalText, Result, bail, error};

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
            let score = (header.len() > 1, std::cmp::Reverse(misfits), header.len());
            readings.push((score, delimiter, titles, header.clone()));
        }
        let best = readings.into_iter().rev().max_by_key(|(score, ..)| *score);
        let Some((_, delimiter, titles, header)) = best else {
            bail!(InvalidData, "{name} is empty; a CSV file needs a line of column names");
        };
        let names =
            header.into_iter().enumerate().map(|(index, cell)| match String::from_utf8(cell) {
                Ok(text) if text.is_empty() => Ok(format!("column{}", index + 1)),
                Ok(text) if !text.contains('\0') => Ok(text),
                _ => Err(error!(
                    InvalidData,
                    "the header of {name} is not UTF-8 text; save the file as UTF-8"
                )),
            });
        Ok(Self { delimiter, preamble_len: titles + 1, names: names.collect::<Result<_>>()? })
    }
}

/// The records above the header. They count as titles only if they are short of cells, and are
/// followed by a full record of names with rows below it that are as long.
fn title_count(sample: &[Record]) -> usize {
    let filled = |record: &Record| {
        record.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    };
    let is_number =
        |cell: &Vec<u8>| str::from_utf8(cell).is_ok_and(|text| DecimalText::parse(text).is_ok());
    let Some(width) = sample.last().map(Vec::len) else {
        return 0;
    };
    let is_title =
        |record: &&Record| filled(record) < width && (filled(record) == 1 || record.len() < width);
    let titles = sample.iter().take_while(is_title).count();
    match &sample[titles..] {
        [header, rows @ ..]
            if header.len() == width
                && !header.iter().any(is_number)
                && rows.iter().flatten().any(is_number) =>
        {
            titles
        }
        _ => 0,
    }
}
