//! Writing a table in any format.

use std::io::Write;
use std::path::Path;

use decilane_array::{Batch, Schema};
use decilane_dtype::{MAX_PRECISION, Note, Result, bail};
use decilane_file::VortexOptions;

use crate::csv::{CsvSink, Style};
use crate::format::{Format, delimiter_byte};
use crate::narrowing::{cast_exactly, narrowed_schema, note_on_parquet};
use crate::staged_file::{StagedFile, cannot_write};
use crate::text::Compressed;
use crate::{DecimalMark, arrow_files, vortex};

const STREAM_NAME: &str = "the output";

/// Where a format's bytes go.
pub(crate) type Output = Box<dyn Write + Send>;

/// What a format gives a [`TableWriter`].
pub(crate) trait Sink: Send {
    fn write(&mut self, batch: &Batch) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<WriteReport>;
}

/// What a user may want to know of a finished table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteReport {
    /// The columns of wide decimals that the Vortex edition left uncompressed.
    pub uncompressed_wide_columns: Vec<String>,
    /// What there is to say about how it was stored.
    pub notes: Vec<Note>,
}

/// How a table is written.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WriteOptions {
    verbatim: bool,
    vortex: VortexOptions,
    pub(crate) format: Option<Format>,
    delimiter: Option<u8>,
    decimal_mark: Option<DecimalMark>,
    has_byte_order_mark: bool,
    max_precision: Option<u8>,
}

impl WriteOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether CSV text is written as it is. By default, text that a spreadsheet would run as a
    /// formula gets a `'` in front.
    pub fn verbatim(self, verbatim: bool) -> Self {
        Self { verbatim, ..self }
    }

    /// How a Vortex file is written. Other formats ignore it.
    pub fn vortex(self, vortex: VortexOptions) -> Self {
        Self { vortex, ..self }
    }

    /// Sets the format by an extension, such as `parquet` or `csv.gz`, whatever the file's name.
    pub fn format(self, name: &str) -> Result<Self> {
        Ok(Self { format: Some(Format::named(name)?), ..self })
    }

    /// What stands between the cells of CSV. By default that is a tab in a `.tsv` file, a semicolon
    /// beside decimal commas, and else a comma.
    pub fn delimiter(self, delimiter: char) -> Result<Self> {
        Ok(Self { delimiter: Some(delimiter_byte(delimiter)?), ..self })
    }

    /// The decimal mark of the numbers in CSV, which is a point by default.
    pub fn decimal_mark(self, mark: DecimalMark) -> Self {
        Self { decimal_mark: Some(mark), ..self }
    }

    /// Whether CSV starts with a byte-order mark, by which a spreadsheet knows that it is UTF-8.
    pub fn byte_order_mark(self, has_byte_order_mark: bool) -> Self {
        Self { has_byte_order_mark, ..self }
    }

    /// Gives every decimal and `uint256` a decimal type of at most so many digits, such as the 38 of
    /// DuckDB and Polars. It keeps its places as far as it can, and a negative scale becomes 0. No
    /// value changes: one that does not fit is an error, whose row counts in the output.
    ///
    /// ```
    /// use decilane_array::{Array, Batch, DecimalArray};
    /// use decilane_io::{TableWriter, WriteOptions};
    ///
    /// let totals = DecimalArray::parse(["1.50", "1e40"].map(Some), "decimal(48,2)".parse()?)?;
    /// let batch = Batch::from_columns([("total", totals.into_array())])?;
    /// let options = WriteOptions::new().max_precision(38)?.format("parquet")?;
    /// let mut writer = TableWriter::to_stream(std::io::sink(), batch.schema(), &options)?;
    /// assert_eq!(writer.write(&batch).unwrap_err().row(), Some(1));
    /// # Ok::<(), decilane_dtype::Error>(())
    /// ```
    pub fn max_precision(self, digits: u8) -> Result<Self> {
        if !(1..=MAX_PRECISION).contains(&digits) {
            bail!(InvalidArgument, "a precision lies between 1 and {MAX_PRECISION}");
        }
        Ok(Self { max_precision: Some(digits), ..self })
    }

    fn stored_schema(&self, schema: &Schema) -> Schema {
        self.max_precision.map_or_else(|| schema.clone(), |digits| narrowed_schema(schema, digits))
    }

    fn csv_style(&self, usual_delimiter: u8) -> Style {
        let has_decimal_commas = self.decimal_mark == Some(DecimalMark::Comma);
        let usual =
            if has_decimal_commas && usual_delimiter == b',' { b';' } else { usual_delimiter };
        Style {
            delimiter: self.delimiter.unwrap_or(usual),
            verbatim: self.verbatim,
            has_decimal_commas,
            has_byte_order_mark: self.has_byte_order_mark,
        }
    }

    fn sink(
        &self,
        format: Format,
        output: Output,
        name: String,
        schema: &Schema,
    ) -> Result<Box<dyn Sink>> {
        match format {
            Format::Csv { delimiter, compression } => {
                let output =
                    compression.compressed(output).map_err(|cause| cannot_write(&name, cause))?;
                Ok(Box::new(CsvSink::new(output, name, schema, self.csv_style(delimiter))))
            }
            Format::JsonLines { .. } => bail!(
                InvalidArgument,
                "cannot write {name}: JSON lines are only read; write CSV, Parquet, Arrow or Vortex"
            ),
            Format::Vortex => vortex::create(output, schema, self.vortex.clone()),
            Format::Parquet => arrow_files::create_parquet(output, name, schema),
            Format::ArrowFile | Format::ArrowStream => {
                arrow_files::create_ipc(output, name, schema, format == Format::ArrowStream)
            }
        }
    }
}

/// A table being written. A file appears under its name only in [`finish`](Self::finish); until
/// then, and if the writer is dropped, an earlier file of that name stays whole.
///
/// ```
/// use decilane_array::{Array, Batch, DecimalArray};
/// use decilane_io::{TableWriter, WriteOptions};
///
/// let prices = DecimalArray::parse([Some("3.50")], "decimal(9,2)".parse()?)?;
/// let batch = Batch::from_columns([("price", prices.into_array())])?;
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("prices.csv");
/// let mut writer = TableWriter::create(&path, batch.schema(), &WriteOptions::new())?;
/// writer.write(&batch)?;
/// writer.finish()?;
/// assert_eq!(std::fs::read_to_string(path)?, "price\n3.50\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// `Io` if the file cannot be written, `InvalidArgument` if its name tells no format, and `Overflow`
/// if a value does not fit [`WriteOptions::max_precision`].
pub struct TableWriter {
    schema: Schema,
    /// The types that are written, which may be narrower.
    stored: Schema,
    sink: Box<dyn Sink>,
    file: Option<StagedFile>,
    rows_written: u64,
    note: Option<Note>,
}

impl TableWriter {
    /// Starts a file, in the format of the options or else that of its extension.
    pub fn create(path: impl AsRef<Path>, schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let path = path.as_ref();
        let format = options.format.map_or_else(|| Format::of(path, "output-format"), Ok)?;
        let (staged, file) = StagedFile::create(path)?;
        let writer =
            Self::start(format, Box::new(file), path.display().to_string(), schema, options)?;
        Ok(Self { file: Some(staged), ..writer })
    }

    /// Starts on a stream, in the format of the options or else as CSV.
    pub fn to_stream(
        stream: impl Write + Send + 'static,
        schema: &Schema,
        options: &WriteOptions,
    ) -> Result<Self> {
        let format = options.format.unwrap_or(Format::CSV);
        Self::start(format, Box::new(stream), STREAM_NAME.to_owned(), schema, options)
    }

    fn start(
        format: Format,
        output: Output,
        name: String,
        schema: &Schema,
        options: &WriteOptions,
    ) -> Result<Self> {
        let stored = options.stored_schema(schema);
        let sink = options.sink(format, output, name, &stored)?;
        let note = note_on_parquet(&stored).filter(|_| format == Format::Parquet);
        Ok(Self { schema: schema.clone(), stored, sink, file: None, rows_written: 0, note })
    }

    /// Starts CSV on a stream. Nothing is written before the first batch.
    pub fn to_csv(
        stream: impl Write + Send + 'static,
        schema: &Schema,
        options: &WriteOptions,
    ) -> Self {
        let (stored, style) = (options.stored_schema(schema), options.csv_style(b','));
        let sink = Box::new(CsvSink::new(
            Compressed::Plain(stream),
            STREAM_NAME.to_owned(),
            &stored,
            style,
        ));
        Self { schema: schema.clone(), stored, sink, file: None, rows_written: 0, note: None }
    }

    /// Appends rows, whose columns must have the table's types.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        let batch = Batch::try_new(self.schema.clone(), batch.columns().to_vec(), batch.len())?;
        let stored = cast_exactly(&batch, &self.stored)
            .map_err(|error| error.offset_row(self.rows_written))?;
        self.rows_written += batch.len() as u64;
        self.sink.write(&stored)
    }

    /// Completes the table.
    pub fn finish(self) -> Result<WriteReport> {
        let mut report = self.sink.finish()?;
        report.notes.extend(self.note);
        self.file.map_or(Ok(()), StagedFile::publish).map(|()| report)
    }
}
