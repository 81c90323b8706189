//! Reading Arrow IPC.

use std::fs::File;
use std::io::BufReader;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, SchemaRef};
use decilane_arrow::{from_arrow_schema, from_record_batch};
use decilane_dtype::Result;

use super::ipc_frames::{Framing, check_frames};
use super::read_stream::pieces;
use super::{column_names, guarded, is_text, unreadable_type};
use crate::Scan;
use crate::progress::{Extent, Progress};
use crate::row_filter::RowFilter;
use crate::shared_file::{Counted, SharedFile};
use crate::source::{Source, TextForm, Wanted, positions_of};

type Batches = Box<dyn RecordBatchReader + Send>;

struct IpcSource {
    /// The file's name and format.
    title: String,
    schema: SchemaRef,
    file: SharedFile,
    framing: Framing,
}

fn reader(
    file: Counted,
    framing: Framing,
    columns: Option<Vec<usize>>,
) -> Result<Batches, ArrowError> {
    let file = BufReader::new(file);
    Ok(match framing {
        Framing::File => Box::new(FileReader::try_new(file, columns)?),
        Framing::Stream => Box::new(StreamReader::try_new(file, columns)?),
    })
}

pub(crate) fn open_ipc(file: File, name: String) -> Result<Box<dyn Source>> {
    let title = format!("{name} as Arrow IPC");
    let framing = guarded(&title, || check_frames(&file))?;
    let file = guarded(&title, || SharedFile::start_of(file))?;
    let start = Counted { file: file.clone(), position: Arc::default() };
    let schema = guarded(&title, || reader(start, framing, None))?.schema();
    Ok(Box::new(IpcSource { title, schema, file, framing }))
}

impl Source for IpcSource {
    fn column_names(&self) -> Vec<String> {
        column_names(&self.schema)
    }

    fn text_form(&self, position: usize) -> Option<TextForm> {
        is_text(self.schema.field(position).data_type()).then_some(TextForm::Stored)
    }

    fn unreadable_type(&self, position: usize) -> Option<String> {
        unreadable_type(&self.schema, position)
    }

    fn scan(&mut self, columns: &[Wanted], _: RowFilter, progress: Progress) -> Result<Scan> {
        let (title, positions) = (self.title.clone(), positions_of(columns));
        let schema = from_arrow_schema(&guarded(&title, || self.schema.project(&positions))?)?;
        let position = Arc::<AtomicU64>::default();
        let extent = Extent::Position(position.clone(), self.file.size());
        let start = Counted { file: self.file.clone(), position };
        // arrow-rs searches the list of columns for each one of the file.
        let projection = Some(positions).filter(|some| some.len() < self.schema.fields().len());
        let mut reader = guarded(&title, || reader(start, self.framing, projection))?;
        let file = self.file.clone();
        let stored = std::iter::from_fn(move || {
            let next = guarded(&title, || reader.next().transpose());
            next.map_err(|error| file.shrinking(&title).unwrap_or(error)).transpose()
        });
        let batches = pieces(stored).map(|piece| from_record_batch(&piece?));
        Ok(Scan::new(schema, batches, (progress, extent)))
    }
}
