//! Reading a table in any format.

use std::io::Read;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use decilane_dtype::Result;
use decilane_expr::Query;
use decilane_serde::Session;

use crate::asked::Asked;
use crate::files::{Files, Member, Members, names_several};
use crate::format::Format;
use crate::inference::Habits;
use crate::part::{Columns, Part, Request};
use crate::source::spooled;
use crate::{OpenOptions, Scan, ScanOptions, arrow_files};

/// An open table.
///
/// ```
/// use decilane_dtype::ErrorKind;
/// use decilane_io::{ScanOptions, TableReader};
///
/// let scan = |text: &str| TableReader::from_csv(text.as_bytes())?.scan(&ScanOptions::new());
/// assert_eq!(scan("price\n$3.50\n")?.schema().fields()[0].dtype().to_string(), "decimal(3,2)");
/// // This may be a fraction or a thousand.
/// assert_eq!(scan("id;price\n7;1,234\n").err().map(|error| error.kind()), Some(ErrorKind::Parse));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
///
/// # Errors
///
/// `Io` if a file cannot be read, `InvalidData` if it is damaged, and `InvalidArgument` for an unknown
/// format or column. A cell that is not what its column must be, or that has two readings, is a `Parse`
/// error with its column and row.
pub struct TableReader(pub(crate) Opened);

pub(crate) struct Opened {
    pub(crate) table: Table,
    pub(crate) options: OpenOptions,
}

pub(crate) enum Table {
    One(Part),
    Many(Files),
}

impl TableReader {
    /// Opens a file, in the format that its extension names. A pipe is first copied to a temporary
    /// file. A folder, or a pattern such as `2026/**/*.csv`, is opened as by [`open_all`](Self::open_all).
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &OpenOptions::new())
    }

    /// As [`open`](Self::open). A Vortex file is read with the plugins of `session`, which may be
    /// those of another crate.
    pub fn open_with_session(path: impl AsRef<Path>, session: &Session) -> Result<Self> {
        Self::open_with(path, &OpenOptions::new().session(session))
    }

    /// As [`open`](Self::open), with options.
    pub fn open_with(path: impl AsRef<Path>, options: &OpenOptions) -> Result<Self> {
        match names_several(path.as_ref()) {
            true => Self::open_all([path], options),
            false => Ok(Self::of(Part::open(path.as_ref(), options)?, options)),
        }
    }

    /// Opens files, folders and patterns as one table, which gives what their rows would give in one
    /// file. Folders such as `year=2026` within them become its last columns. The files are read side
    /// by side, in a fixed order, and an error names its [file](decilane_dtype::Error::file).
    ///
    /// ```
    /// use decilane_expr::Query;
    /// use decilane_io::{OpenOptions, ScanOptions, TableReader};
    ///
    /// let ledger = tempfile::tempdir()?;
    /// for (year, text) in [(2025, "amount\n1.10\n"), (2026, "amount\n2.205\n")] {
    ///     let folder = ledger.path().join(format!("year={year}"));
    ///     std::fs::create_dir(&folder)?;
    ///     std::fs::write(folder.join("part.csv"), text)?;
    /// }
    /// let query = Query::parse(["sum(amount) as total", "max(year) as latest"])?;
    /// let scan = TableReader::open_all([&ledger], &OpenOptions::new())?.scan_for(&query, &ScanOptions::new())?;
    /// for totals in scan.plan(&query)?.run(scan) {
    ///     assert_eq!(totals?.column("total")?.scalar_at(0)?.to_string(), "3.305");
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn open_all(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &OpenOptions,
    ) -> Result<Self> {
        Ok(Self(Opened {
            table: Table::Many(Files::list(paths, options)?),
            options: options.clone(),
        }))
    }

    /// Reads CSV from a stream. Types are inferred from every row, so the stream is first copied
    /// to a temporary file.
    pub fn from_csv(stream: impl Read) -> Result<Self> {
        Self::from_stream(stream, &OpenOptions::new())
    }

    /// As [`from_csv`](Self::from_csv), in any format that the options name.
    pub fn from_stream(stream: impl Read, options: &OpenOptions) -> Result<Self> {
        let name = "the input";
        let format = options.format.unwrap_or(Format::CSV);
        Ok(Self::of(
            Part::of_file(spooled(stream, name)?, name.to_owned(), format, options)?,
            options,
        ))
    }

    fn of(part: Part, options: &OpenOptions) -> Self {
        Self(Opened { table: Table::One(part), options: options.clone() })
    }

    /// Takes a CSV file's header from this line, counted from 1, and skips those above it. By
    /// default, the lines that are plainly titles are skipped.
    pub fn header_line(self, line: u64) -> Result<Self> {
        let options = self.0.options.clone().header_line(line)?;
        self.with_options(options)
    }

    /// Skips this many rows at the end of a CSV file, not counting blank ones. By default none is
    /// skipped, but a last row that looks like totals is an error; with 0 it is data.
    pub fn footer_rows(self, count: u64) -> Result<Self> {
        let options = self.0.options.clone().footer_rows(count);
        self.with_options(options)
    }

    fn with_options(mut self, options: OpenOptions) -> Result<Self> {
        if let Table::One(part) = &mut self.0.table {
            part.source.set_csv_options(options.csv)?;
        }
        Ok(Self(Opened { options, ..self.0 }))
    }

    /// The names of the columns. Several files have those of the first, or none if that cannot be read.
    pub fn column_names(&self) -> Vec<String> {
        match &self.0.table {
            Table::One(part) => part.column_names(),
            Table::Many(files) => {
                files.first(&self.0.options).map(|part| part.column_names()).unwrap_or_default()
            }
        }
    }

    /// Starts to read the rows.
    pub fn scan(self, options: &ScanOptions) -> Result<Scan> {
        self.scan_columns(Columns::OfOptions, options)
    }

    /// Starts to read what a query needs: the columns that it names, in place of those in
    /// `options`, without the stretches of rows that a file's recorded ranges rule out. Run the
    /// query on them with [`Scan::plan`].
    ///
    /// In any format, text that the query ranks, or uses as numbers or dates, is read as such. It stays
    /// as it is for every other use, and the scan has the values in a further column, which only a plan
    /// looks at.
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
        self.scan_columns(Columns::OfQuery(Asked::by(query)), options)
    }

    pub(crate) fn scan_columns(self, columns: Columns, options: &ScanOptions) -> Result<Scan> {
        let request = Request { columns, options: options.clone() };
        match self.0.table {
            Table::One(mut part) => part.scan_alone(&request),
            Table::Many(files) => files.members(&request, &self.0.options)?.scan(request),
        }
    }
}

#[easy_ext::ext(TableReaderInternals)]
#[doc(hidden)]
pub impl TableReader {
    /// Reads Arrow batches. While text may turn out to be numbers or dates, they are held in memory.
    fn from_arrow(
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    ) -> TableReader {
        Self::of(
            Part::new(arrow_files::open_stream(schema, Box::new(batches))),
            &OpenOptions::new(),
        )
    }

    /// Gives `job` the scan for a query, or else that of the options. The types of a large CSV file
    /// are first settled from a sample, and stored text is cast to its declared type unseen. If anything
    /// then fails, the job starts again after a pass over the whole file. So it must read every row, and leave nothing behind when it fails.
    fn with_scan<T>(
        mut self,
        query: Option<&Query>,
        options: &ScanOptions,
        mut job: impl FnMut(Scan) -> Result<T>,
    ) -> Result<T> {
        let columns = query.map_or(Columns::OfOptions, |query| Columns::OfQuery(Asked::by(query)));
        let trial = ScanOptions { is_trial: true, ..options.clone() };
        let trial = Request { columns: columns.clone(), options: trial };
        if let Table::One(part) = &mut self.0.table
            && part.gains_by_trial(&trial)
            && let Ok(outcome) = part.scan_alone(&trial).and_then(&mut job)
        {
            return Ok(outcome);
        }
        job(self.scan_columns(columns, options)?)
    }

    /// The files that a query must read, for a caller that reads each by itself.
    fn members_for(
        paths: &[std::path::PathBuf],
        query: &Query,
        opening: &OpenOptions,
        scanning: &ScanOptions,
    ) -> Result<Members> {
        let request =
            Request { columns: Columns::OfQuery(Asked::by(query)), options: scanning.clone() };
        Files::list(paths, opening)?.members(&request, opening)
    }

    fn open_member(member: &Member, options: &OpenOptions) -> Result<TableReader> {
        Ok(Self::of(member.open(options)?, options))
    }

    /// How one file writes its values, and what [`scan_for`](Self::scan_for) gives without the
    /// other files of its table.
    fn survey(self, query: &Query, options: &ScanOptions) -> Result<(Habits, Result<Scan>)> {
        let Table::One(mut part) = self.0.table else {
            unreachable!("a member is one file");
        };
        let options = ScanOptions { is_survey: true, ..options.clone() };
        let mut progress = options.progress.clone();
        let request = Request { columns: Columns::OfQuery(Asked::by(query)), options };
        let examined = part.examine(&request, &mut progress)?;
        let habits = examined.habits();
        let settled = examined.settle(&request.options);
        Ok((habits, settled.and_then(|settled| part.scan(&settled, &request, progress))))
    }
}
