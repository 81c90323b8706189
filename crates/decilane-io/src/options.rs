//! How a table is opened and read.

use std::sync::Arc;

use decilane_dtype::{DType, Result, bail};
use decilane_serde::Session;
use encoding_rs::Encoding;

use crate::format::{Format, delimiter_byte};
use crate::inference::{Conventions, Evidence, Habits};
use crate::progress::Progress;
use crate::source::Wanted;
use crate::{DecimalMark, LedgerSide};

/// What a file's name and first lines do not tell. In a table of several files, it holds for each.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    pub(crate) format: Option<Format>,
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) csv: CsvOptions,
    pub(crate) session: Option<Session>,
    /// Those of all JSON files of the table.
    pub(crate) json_keys: Arc<[String]>,
    /// It hears of the pass with which a JSON file is opened.
    pub(crate) progress: Progress,
    /// Whether a format ignores the options that it has no use for.
    pub(crate) is_for_several_formats: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CsvOptions {
    pub(crate) delimiter: Option<u8>,
    pub(crate) header_line: Option<u64>,
    pub(crate) has_no_header: bool,
    pub(crate) has_short_rows: bool,
    pub(crate) footer_rows: Option<u64>,
}

impl CsvOptions {
    /// For a file of another format.
    pub(crate) fn check_unused(self) -> Result<()> {
        let features = [
            (self.header_line.is_some() || self.has_no_header, "a header line"),
            (self.footer_rows.is_some(), "footer rows"),
            (self.delimiter.is_some(), "a delimiter"),
            (self.has_short_rows, "short rows"),
        ];
        match features.into_iter().find(|&(is_given, _)| is_given) {
            Some((_, feature)) => bail!(InvalidArgument, "only a CSV file has {feature}"),
            None => Ok(()),
        }
    }
}

impl OpenOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the format by an extension, such as `parquet` or `csv.gz`, whatever the file's name.
    pub fn format(self, name: &str) -> Result<Self> {
        Ok(Self { format: Some(Format::named(name)?), ..self })
    }

    /// Sets the encoding of CSV or JSON by a label of the WHATWG Encoding Standard, such as
    /// `windows-1252` or `shift_jis`. The default is UTF-8, and a byte-order mark outranks either.
    pub fn encoding(self, label: &str) -> Result<Self> {
        let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
            bail!(
                InvalidArgument,
                "there is no encoding {label:?}; the labels are those of the WHATWG Encoding \
                 Standard, such as windows-1252, iso-8859-2, shift_jis, gbk and utf-16le"
            );
        };
        Ok(Self { encoding: Some(encoding), ..self })
    }

    /// What stands between the cells of CSV. By default its first lines decide among `,`, `;`, a tab
    /// and `|`.
    pub fn delimiter(mut self, delimiter: char) -> Result<Self> {
        self.csv.delimiter = Some(delimiter_byte(delimiter)?);
        Ok(self)
    }

    /// As [`TableReader::header_line`](crate::TableReader::header_line). With no header, the rows start
    /// in this line.
    pub fn header_line(mut self, line: u64) -> Result<Self> {
        if line == 0 {
            bail!(InvalidArgument, "lines are counted from 1");
        }
        self.csv.header_line = Some(line);
        Ok(self)
    }

    /// Whether the first line of CSV is data. The columns are then `column1`, `column2` and so on.
    pub fn no_header(mut self, has_no_header: bool) -> Self {
        self.csv.has_no_header = has_no_header;
        self
    }

    /// Whether a row of CSV may lack its last cells, which are then null. By default that is an error.
    pub fn short_rows(mut self, has_short_rows: bool) -> Self {
        self.csv.has_short_rows = has_short_rows;
        self
    }

    /// As [`TableReader::footer_rows`](crate::TableReader::footer_rows).
    pub fn footer_rows(mut self, count: u64) -> Self {
        self.csv.footer_rows = Some(count);
        self
    }

    /// Reads Vortex files with the plugins of `session`, which may be those of another crate.
    pub fn session(self, session: &Session) -> Self {
        Self { session: Some(session.clone()), ..self }
    }
}

#[easy_ext::ext(OpenOptionsInternals)]
#[doc(hidden)]
pub impl OpenOptions {
    /// As [`ScanOptions::progress`], while a file is opened.
    fn observed(self, observer: impl Fn(f64) -> Result<()> + Send + Sync + 'static) -> OpenOptions {
        Self { progress: Progress::new(observer), ..self }
    }

    /// For the tables of a query, of which only some may be text.
    fn for_several_formats(self) -> OpenOptions {
        Self { is_for_several_formats: true, ..self }
    }

    /// Opens the file as one of several, whose JSON objects have these keys.
    fn with_json_keys(self, keys: Vec<String>) -> OpenOptions {
        Self { json_keys: keys.into(), ..self }
    }
}

/// Which columns to read, and as what.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScanOptions {
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) dtypes: Vec<(String, DType)>,
    pub(crate) conventions: Arc<Conventions>,
    pub(crate) progress: Progress,
    pub(crate) table_habits: Option<Arc<Habits>>,
    /// Whether other files wait for what this one shows.
    pub(crate) is_survey: bool,
    /// Whether types may be settled from a sample. The scan then fails at any row that shows more.
    pub(crate) is_trial: bool,
    /// Whether text that may be numbers or dates becomes them, whatever is done with it.
    pub(crate) types_at_once: bool,
}

impl ScanOptions {
    /// Every column, in its own type.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads only these columns, in the file's order. What the others hold is then no matter.
    pub fn columns<S: Into<String>>(self, names: impl IntoIterator<Item = S>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the decimal mark of every number that is read from text. By default each column's own cells
    /// decide, and one that they leave in doubt, such as `1,234` alone, is an error.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        Arc::make_mut(&mut self.conventions).decimal_mark = Some(mark);
        self
    }

    /// Says how dates are written, in the text that is used or declared as dates: `day-first`,
    /// `month-first`, `year-first`, or a format such as `%d/%m/%Y`. By default each column's own cells
    /// decide, and one that they leave in doubt is an error.
    pub fn date_format(mut self, format: &str) -> Result<Self> {
        Arc::make_mut(&mut self.conventions).date_style = Some(format.parse()?);
        Ok(self)
    }

    /// Takes a cell with this text, in any letter case, for a null in a column of numbers or dates.
    pub fn null(mut self, marker: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.conventions).nulls.push(marker.into().trim_ascii().to_owned());
        self
    }

    /// Whether a column that is used as numbers may have several currencies or units. By default that
    /// is an error.
    pub fn ignore_units(mut self, ignores_units: bool) -> Self {
        Arc::make_mut(&mut self.conventions).ignores_units = ignores_units;
        self
    }

    /// Which of `DR` and `CR` makes an amount negative. By default it is `DR`, with a note.
    pub fn negative(mut self, side: LedgerSide) -> Self {
        Arc::make_mut(&mut self.conventions).negative = Some(side);
        self
    }

    /// Reads a column as `dtype`. A value that would lose digits is an error, but a float takes the
    /// nearest that it has.
    pub fn dtype(mut self, column: impl Into<String>, dtype: DType) -> Self {
        self.dtypes.push((column.into(), dtype));
        self
    }

    /// Calls `observer` about once for each batch, and while a CSV file's types are inferred, with
    /// the share of the work that is done, from 0 to 1. An error from it ends the scan.
    pub fn progress(self, observer: impl Fn(f64) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { progress: Progress::new(observer), ..self }
    }

    pub(crate) fn evidence_for(&self, column: &Wanted) -> Evidence {
        let currency = self.table_habits.as_ref().map(|habits| habits.currency_of(&column.key));
        Evidence::new(column, &self.conventions, currency.unwrap_or_default())
    }
}

#[easy_ext::ext(ScanOptionsInternals)]
#[doc(hidden)]
pub impl ScanOptions {
    /// Reads the file as one of several, whose surveys add up to `habits`.
    fn within_table(self, habits: Habits) -> ScanOptions {
        Self { table_habits: Some(habits.into()), ..self }
    }
}
