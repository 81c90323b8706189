//! Writing a table in any format.

use std::io::Write;
use std::path::Path;

use decilane_array::{Batch, Schema};
use decilane_dtype::{Note, Result, bail};
use decilane_file::VortexOptions;

use crate::csv::{CsvSink, Style};
use crate::format::{Format, delimiter_byte};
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
pub struct TableWriter {
    schema: Schema,
    sink: Box<dyn Sink>,
    file: Option<StagedFile>,
}

impl TableWriter {
    /// Starts a file, in the format of the options or else that of its extension.
    pub fn create(path: impl AsRef<Path>, schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let path = path.as_ref();
        let format = options.format.map_or_else(|| Format::of(path, "output-format"), Ok)?;
        let (staged, file) = StagedFile::create(path)?;
        let sink = options.sink(format, Box::new(file), path.display().to_string(), schema)?;
        Ok(Self { schema: schema.clone(), sink, file: Some(staged) })
    }

    /// Starts on a stream, in the format of the options or else as CSV.
    pub fn to_stream(
        stream: impl Write + Send + 'static,
        schema: &Schema,
        options: &WriteOptions,
    ) -> Result<Self> {
        let format = options.format.unwrap_or(Format::CSV);
        let sink = options.sink(format, Box::new(stream), STREAM_NAME.to_owned(), schema)?;
        Ok(Self { schema: schema.clone(), sink, file: None })
    }

    /// Starts CSV on a stream. Nothing is written before the first batch.
    pub fn to_csv(
        stream: impl Write + Send + 'static,
        schema: &Schema,
        options: &WriteOptions,
    ) -> Self {
        let sink = CsvSink::new(
            Compressed::Plain(stream),
            STREAM_NAME.to_owned(),
            schema,
            options.csv_style(b','),
        );
        Self { schema: schema.clone(), sink: Box::new(sink), file: None }
    }

    /// Appends rows, whose columns must have the table's types.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.sink.write(&Batch::try_new(
            self.schema.clone(),
            batch.columns().to_vec(),
            batch.len(),
        )?)
    }

    /// Completes the table.
    pub fn finish(self) -> Result<WriteReport> {
        let report = self.sink.finish()?;
        self.file.map_or(Ok(()), StagedFile::publish).map(|()| report)
    }
}
