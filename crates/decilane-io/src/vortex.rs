//! Vortex files as a source and a sink.

use std::fs::File;
use std::io::BufWriter;

use decilane_array::{Batch, Schema};
use decilane_dtype::{DType, Error, ErrorKind, Result};
use decilane_file::internal::{VortexFileInternals, VortexScanInternals};
use decilane_file::{ColumnStorage, VortexFile, VortexOptions, VortexWriter, default_session};
use decilane_serde::Session;

use crate::progress::{Extent, Progress};
use crate::row_filter::RowFilter;
use crate::source::{Source, TextForm, Wanted, positions_of};
use crate::writer::{Output, Sink};
use crate::{Scan, WriteReport};

struct VortexSource {
    file: VortexFile,
}

pub(crate) fn open(file: File, name: &str, session: &Session) -> Result<Box<dyn Source>> {
    let file = VortexFile::from_file(file, session).map_err(|cause| match cause.kind() {
        ErrorKind::Io => cause,
        kind => Error::new(kind, format!("cannot read {name}: {}", cause.message())),
    })?;
    Ok(Box::new(VortexSource { file }))
}

impl Source for VortexSource {
    fn column_names(&self) -> Vec<String> {
        self.file.column_names().into_iter().map(str::to_owned).collect()
    }

    fn text_form(&self, position: usize) -> Option<TextForm> {
        matches!(self.file.column_type(position), Ok(DType::Utf8(_))).then_some(TextForm::Stored)
    }

    fn scan(&mut self, columns: &[Wanted], filter: RowFilter, progress: Progress) -> Result<Scan> {
        let batches = self.file.scan_positions(&positions_of(columns))?.pruned_by(filter.pruner);
        let progress = (progress, Extent::Rows(self.file.row_count()));
        let mut scan = Scan::new(batches.schema().clone(), batches, progress);
        scan.knows_rows = true;
        Ok(scan)
    }

    fn unreadable_type(&self, position: usize) -> Option<String> {
        let name = self.file.column_type_name(position).ok()?;
        let is_encoded_unknowably = || {
            self.file
                .column_storage(position)
                .is_ok_and(|storage| storage.unknown_encoding().is_some())
        };
        (self.file.column_type(position).is_err() || is_encoded_unknowably()).then_some(name)
    }

    fn storage(&self, position: usize) -> Result<Option<ColumnStorage>> {
        self.file.column_storage(position).map(Some)
    }
}

pub(crate) fn create(
    file: Output,
    schema: &Schema,
    options: VortexOptions,
) -> Result<Box<dyn Sink>> {
    Ok(Box::new(VortexWriter::try_new(BufWriter::new(file), schema, &default_session(), options)?))
}

impl Sink for VortexWriter<BufWriter<Output>> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        VortexWriter::write(self, batch)
    }

    fn finish(self: Box<Self>) -> Result<WriteReport> {
        let written = VortexWriter::finish(*self)?;
        Ok(WriteReport {
            uncompressed_wide_columns: written.uncompressed_wide_columns().to_vec(),
            notes: written.notes(),
        })
    }
}
