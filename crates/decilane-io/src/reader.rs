//! Reading a table in any format.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use decilane_array::internal::find_column;
use decilane_dtype::{DType, Error, Result, bail};
use decilane_expr::Query;
use decilane_expr::internal::{QueryInternals, Use};
use decilane_file::default_session;
use decilane_serde::Session;

use crate::conversion::{Conversion, Reading};
use crate::csv::CsvSource;
use crate::format::Format;
use crate::inference::{DecimalMark, Evidence, Findings, Habits};
use crate::progress::Progress;
use crate::source::{RowFilter, Source, Wanted, is_numeric, positions_among, spooled};
use crate::{Scan, arrow_files, vortex};

/// Which columns to read, and as what.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScanOptions {
    columns: Option<Vec<String>>,
    dtypes: Vec<(String, DType)>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    progress: Progress,
    table_habits: Option<Habits>,
    /// Whether other files wait for what this one shows.
    pub(crate) is_survey: bool,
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
    pub fn decimal_mark(self, mark: DecimalMark) -> Self {
        Self { decimal_mark: Some(mark), ..self }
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
        Evidence::new(self.decimal_mark, currency.unwrap_or_default())
    }
}

#[easy_ext::ext(ScanOptionsInternals)]
#[doc(hidden)]
pub impl ScanOptions {
    /// Reads the file as one of several, whose [surveys](TableReader::survey) add up to `habits`.
    fn within_table(self, habits: Habits) -> ScanOptions {
        Self { table_habits: Some(habits), ..self }
    }
}

/// An open table.
pub struct TableReader(pub(crate) Box<dyn Source>);

impl TableReader {
    /// Opens a file, in the format that its extension names. A pipe is first copied to a temporary
    /// file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with_session(path, &default_session())
    }

    /// As [`open`](Self::open). A Vortex file is read with the plugins of `session`, which may be
    /// those of another crate.
    pub fn open_with_session(path: impl AsRef<Path>, session: &Session) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let cannot_open = |cause| Error::io(format_args!("cannot open {name}"), cause);
        let file = File::open(path).map_err(cannot_open)?;
        let metadata = file.metadata().map_err(cannot_open)?;
        if metadata.is_dir() {
            return Err(cannot_open(std::io::ErrorKind::IsADirectory.into()));
        }
        let format = Format::of(path)?;
        let file = if metadata.is_file() { file } else { spooled(file, &name)? };
        Ok(Self(match format {
            Format::Csv { delimiter } => Box::new(CsvSource::open(file, &name, delimiter)?),
            Format::Parquet => arrow_files::open_parquet(file, name)?,
            Format::ArrowFile | Format::ArrowStream => arrow_files::open_ipc(file, name)?,
            Format::Vortex => vortex::open(file, &name, session)?,
        }))
    }

    /// Reads CSV from a stream. Types are inferred from every row, so the stream is first copied
    /// to a temporary file.
    pub fn from_csv(stream: impl Read) -> Result<Self> {
        let name = "the input";
        Ok(Self(Box::new(CsvSource::open(spooled(stream, name)?, name, b',')?)))
    }

    /// Takes a CSV file's header from this line, counted from 1, and skips those above it. By
    /// default, the lines that are plainly titles are skipped.
    pub fn header_line(mut self, line: u64) -> Result<Self> {
        if line == 0 {
            bail!(InvalidArgument, "lines are counted from 1");
        }
        self.0.set_header_line(line).map(|()| self)
    }

    /// Skips this many rows at the end of a CSV file, not counting blank ones. By default none is
    /// skipped, but a last row that looks like totals is an error; with 0 it is data.
    pub fn footer_rows(mut self, count: u64) -> Result<Self> {
        self.0.set_footer_rows(count).map(|()| self)
    }

    /// The names of the columns.
    pub fn column_names(&self) -> Vec<String> {
        self.0.column_names()
    }

    /// Starts to read the rows.
    pub fn scan(self, options: &ScanOptions) -> Result<Scan> {
        let names = self.column_names();
        let positions = match &options.columns {
            Some(wanted) => {
                wanted.iter().map(|name| find_column(&names, name)).collect::<Result<_>>()?
            }
            None => Vec::from_iter(0..names.len()),
        };
        self.scan_positions(positions, options)
    }

    /// Starts to read what a query needs: the columns that it names, in place of those in
    /// `options`, without the stretches of rows that a file's recorded ranges rule out. Run the
    /// query on them with [`Scan::plan`].
    ///
    /// In any format, text that the query ranks or uses as numbers is read as numbers if it would
    /// be in a CSV file. Stored text stays as it is for every other use, and the scan has the numbers in
    /// a further column, which only a plan looks at.
    ///
    /// ```
    /// use decilane_expr::Query;
    /// use decilane_io::{ScanOptions, TableReader};
    ///
    /// let query = Query::parse(["sum(price) as total"])?;
    /// let csv = TableReader::from_csv("item;price\ntea;3,50 €\nrye;1.204,00 €\n".as_bytes())?;
    /// let scan = csv.scan_for(&query, &ScanOptions::new())?;
    /// for totals in scan.plan(&query)?.run(scan) {
    ///     assert_eq!(totals?.column("total")?.scalar_at(0)?.to_string(), "1207.50");
    /// }
    /// # Ok::<(), decilane_dtype::Error>(())
    /// ```
    pub fn scan_for(self, query: &Query, options: &ScanOptions) -> Result<Scan> {
        let columns = self.wanted_by(query, options)?;
        self.examine(columns, options)?.scan(RowFilter::of(query), options)
    }

    pub(crate) fn scan_positions(
        self,
        positions: Vec<usize>,
        options: &ScanOptions,
    ) -> Result<Scan> {
        let columns = self.wanted(positions, options)?;
        self.examine(columns, options)?.scan(RowFilter::default(), options)
    }

    fn wanted(&self, positions: Vec<usize>, options: &ScanOptions) -> Result<Vec<Wanted>> {
        let mut columns = wanted(&self.column_names(), positions, options)?;
        for column in columns.iter_mut().filter(|_| options.decimal_mark.is_some()) {
            column.may_be_numbers = column.declared.as_ref().is_some_and(is_numeric)
                && self.0.stores_text(column.position);
        }
        Ok(columns)
    }

    fn wanted_by(&self, query: &Query, options: &ScanOptions) -> Result<Vec<Wanted>> {
        let names = self.column_names();
        let mut columns = self.wanted(query.positions_in(&names)?, options)?;
        // Without a mark to follow, a cast reads the plain form by itself.
        let casts_need_numbers = options.decimal_mark == Some(DecimalMark::Comma);
        let uses = query.column_uses(names.iter().map(String::as_str))?;
        let uses = uses.iter().filter(|&&(_, used)| {
            used.needs_numbers() || (used == Use::CastToNumber && casts_need_numbers)
        });
        let numbers = positions_among(&names, uses.map(|(column, _)| &column[..]).collect());
        for column in &mut columns {
            column.may_be_numbers |= column.declared.is_none()
                && numbers.contains(&column.position)
                && self.0.stores_text(column.position);
        }
        Ok(columns)
    }

    fn examine(mut self, columns: Vec<Wanted>, options: &ScanOptions) -> Result<Examined> {
        let mut progress = options.progress.clone();
        let findings = self.0.examine(&columns, options, &mut progress)?;
        Ok(Examined { source: self.0, columns, findings, progress })
    }
}

#[easy_ext::ext(TableReaderInternals)]
#[doc(hidden)]
pub impl TableReader {
    /// Reads Arrow batches. While text may turn out to be numbers, they are held in memory.
    fn from_arrow(
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> TableReader {
        Self(arrow_files::open_stream(schema, Box::new(batches)))
    }

    /// How the file writes its numbers, and what [`scan_for`](Self::scan_for) gives without the
    /// other files of its table.
    fn survey(self, query: &Query, options: &ScanOptions) -> Result<(Habits, Result<Scan>)> {
        let columns = self.wanted_by(query, options)?;
        let examined =
            self.examine(columns, &ScanOptions { is_survey: true, ..options.clone() })?;
        let habits = examined.findings.habits(&examined.columns);
        Ok((habits, examined.scan(RowFilter::of(query), options)))
    }
}

fn wanted(
    names: &[String],
    mut positions: Vec<usize>,
    options: &ScanOptions,
) -> Result<Vec<Wanted>> {
    positions.sort_unstable();
    positions.dedup();
    let mut declared = vec![None; names.len()];
    for (name, dtype) in &options.dtypes {
        declared[find_column(names, name)?] = Some(dtype.clone());
    }
    let mut spellings = HashMap::<String, usize>::new();
    let columns = positions.into_iter().map(|position| {
        let name = names[position].clone();
        // Names that differ only in letter case, or not at all, are told apart by their order.
        let earlier = spellings.entry(name.to_lowercase()).and_modify(|count| *count += 1);
        let key = format!("{} {}", earlier.or_default(), name.to_lowercase());
        Wanted { position, name, key, declared: declared[position].take(), may_be_numbers: false }
    });
    Ok(columns.collect())
}

/// A table whose text has been looked at.
struct Examined {
    source: Box<dyn Source>,
    columns: Vec<Wanted>,
    findings: Findings,
    /// What is left of the work.
    progress: Progress,
}

impl Examined {
    fn scan(mut self, filter: RowFilter, options: &ScanOptions) -> Result<Scan> {
        let verdicts = self.findings.conclude(&self.columns, options.table_habits.as_ref())?;
        let readings = self.columns.iter().zip(verdicts).map(|(column, verdict)| Reading {
            declared: column.declared.clone(),
            verdict,
            keeps_text: column.may_be_numbers && column.declared.is_none(),
        });
        let readings = Vec::from_iter(readings);
        // A file's ranges are in its own types, whose order another type need not keep.
        let tested = filter.positions_in(&self.source.column_names());
        let tests_new_type = (self.columns.iter().zip(&readings)).any(|(column, reading)| {
            reading.new_type().is_some() && tested.contains(&column.position)
        });
        let filter = if tests_new_type { RowFilter::default() } else { filter };

        let mut scan = self.source.scan(&self.columns, filter, self.progress)?;
        scan.conversion = Conversion::new(scan.schema().clone(), readings).into();
        Ok(scan)
    }
}
