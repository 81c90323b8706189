//! Writing a table in any format.

use std::io::Write;
use std::path::Path;

use decilane_array::{Batch, Schema};
use decilane_dtype::{Note, Result};
use decilane_file::VortexOptions;

use crate::csv::CsvSink;
use crate::format::Format;
use crate::staged_file::StagedFile;
use crate::{arrow_files, vortex};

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
}

/// A table being written. A file appears under its name only in [`finish`](Self::finish); until
/// then, and if the writer is dropped, an earlier file of that name stays whole.
pub struct TableWriter {
    schema: Schema,
    sink: Box<dyn Sink>,
    file: Option<StagedFile>,
}

impl TableWriter {
    /// Starts a file, in the format that its extension names.
    pub fn create(path: impl AsRef<Path>, schema: &Schema, options: &WriteOptions) -> Result<Self> {
        let format = Format::of(path.as_ref())?;
        let (staged, file) = StagedFile::create(path.as_ref())?;
        let name = path.as_ref().display().to_string();
        let sink = match format {
            Format::Csv { delimiter } => {
                Box::new(CsvSink::new(file, name, schema, delimiter, options.verbatim))
            }
            Format::Vortex => vortex::create(file, schema, options.vortex.clone())?,
            Format::Parquet => arrow_files::create_parquet(file, name, schema)?,
            Format::ArrowFile | Format::ArrowStream => {
                arrow_files::create_ipc(file, name, schema, format == Format::ArrowStream)?
            }
        };
        Ok(Self { schema: schema.clone(), sink, file: Some(staged) })
    }

    /// Starts CSV on a stream. Nothing is written before the first batch.
    pub fn to_csv(
        stream: impl Write + Send + 'static,
        schema: &Schema,
        options: &WriteOptions,
    ) -> Self {
        let sink = CsvSink::new(stream, "the output".to_owned(), schema, b',', options.verbatim);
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
