//! Reading a table in any format.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use decilane_array::{Condition, Field, find_column};
use decilane_dtype::{DType, Error, Result, bail};
use decilane_expr::Query;
use decilane_file::ColumnStorage;

use crate::csv::{CsvSource, DecimalMark};
use crate::format::Format;
use crate::progress::Progress;
use crate::{Scan, arrow_files, vortex};

/// What a format gives a [`TableReader`].
pub(crate) trait Source: Send {
    fn column_names(&self) -> Vec<String>;

    /// Reads the columns at these positions, which ascend. A type, if given, is the one wanted;
    /// the reader casts any column that comes in another.
    fn scan(
        self: Box<Self>,
        columns: &[(usize, Option<DType>)],
        options: &ScanOptions,
    ) -> Result<Scan>;

    fn set_header_line(&mut self, _line: u64) -> Result<()> {
        bail!(InvalidArgument, "only a CSV file has a header line")
    }

    fn set_footer_rows(&mut self, _count: u64) -> Result<()> {
        bail!(InvalidArgument, "only a CSV file has footer rows")
    }

    /// Allows the next scan to skip rows in which this does not hold.
    fn prune(&mut self, _condition: Condition) {}

    /// The name of a column's type, if its values cannot be read.
    fn unreadable_type(&self, _position: usize) -> Option<String> {
        None
    }

    fn storage(&self, _position: usize) -> Result<Option<ColumnStorage>> {
        Ok(None)
    }
}

/// Which columns to read, and as what.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScanOptions {
    columns: Option<Vec<String>>,
    dtypes: Vec<(String, DType)>,
    pub(crate) decimal_mark: Option<DecimalMark>,
    pub(crate) progress: Progress,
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

    /// Sets the decimal mark of every number in a CSV file. By default each column's own cells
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
}

/// An open table.
pub struct TableReader(pub(crate) Box<dyn Source>);

impl TableReader {
    /// Opens a file, in the format that its extension names.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let cannot_open = |cause| Error::io(format_args!("cannot open {name}"), cause);
        let file = File::open(path).map_err(cannot_open)?;
        let metadata = file.metadata().map_err(cannot_open)?;
        if metadata.is_dir() {
            return Err(cannot_open(std::io::ErrorKind::IsADirectory.into()));
        }
        Ok(Self(match Format::of(path)? {
            Format::Csv { delimiter } if metadata.is_file() => {
                Box::new(CsvSource::open(file, name, delimiter)?)
            }
            Format::Csv { delimiter } => Box::new(CsvSource::spool(file, name, delimiter)?),
            Format::Parquet => arrow_files::open_parquet(file, name)?,
            Format::ArrowFile | Format::ArrowStream => arrow_files::open_ipc(file, name)?,
            Format::Vortex => vortex::open(path)?,
        }))
    }

    /// Reads CSV from a stream. Types are inferred from every row, so the stream is first copied
    /// to a temporary file.
    pub fn from_csv(stream: impl Read) -> Result<Self> {
        Ok(Self(Box::new(CsvSource::spool(stream, "the input".to_owned(), b',')?)))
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
        self.scan_positions(positions, Condition::default(), options)
    }

    /// Starts to read what a query needs: the columns that it names, in place of those in
    /// `options`, without the stretches of rows that a file's recorded ranges rule out. Run the
    /// query on them with [`Scan::plan`].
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
        let positions = query.positions_in(&self.column_names())?;
        self.scan_positions(positions, query.condition(), options)
    }

    pub(crate) fn scan_positions(
        mut self,
        mut positions: Vec<usize>,
        condition: Condition,
        options: &ScanOptions,
    ) -> Result<Scan> {
        let names = self.column_names();
        positions.sort_unstable();
        positions.dedup();
        let mut declared = vec![None; names.len()];
        for (name, dtype) in &options.dtypes {
            declared[find_column(&names, name)?] = Some(dtype.clone());
        }
        // A file's ranges are in its own types, whose order a declared type need not keep.
        let is_retyped = |name| find_column(&names, name).is_ok_and(|at| declared[at].is_some());
        if !condition.columns().into_iter().any(is_retyped) {
            self.0.prune(condition);
        }
        let columns = Vec::from_iter(
            positions.into_iter().map(|position| (position, declared[position].take())),
        );

        let mut scan = self.0.scan(&columns, options)?;
        let fields = scan.schema.fields().iter().zip(columns);
        scan.schema = fields
            .map(|(field, (_, dtype))| {
                dtype.map_or(field.clone(), |dtype| Field::new(field.name(), dtype))
            })
            .collect();
        Ok(scan)
    }
}
