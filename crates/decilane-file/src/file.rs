//! An open file.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use decilane_array::internal::find_column;
use decilane_dtype::{DType, Error, Result, bail};
use decilane_serde::internal::{ArrayNodeInternals, WireType};
use decilane_serde::{ArrayNode, Session};

use crate::layout::Layout;
use crate::segments::Source;
use crate::trailer::Trailer;
use crate::{ColumnStorage, VortexScan};

/// A Vortex file whose trailer has been read. A clone shares the handle.
///
/// A file that holds one array and not a table has the one column `value`.
///
/// ```
/// use decilane_array::{Array, Batch, PrimitiveArray};
/// use decilane_file::{VortexFile, VortexOptions, VortexWriter, default_session};
///
/// let batch = Batch::from_columns([("n", PrimitiveArray::from(vec![7i64, 8]).into_array())])?;
/// let session = default_session();
/// let mut writer = VortexWriter::try_new(Vec::new(), batch.schema(), &session, VortexOptions::new())?;
/// writer.write(&batch)?;
/// let file = VortexFile::from_bytes(writer.finish()?.into_target(), &session)?;
/// for batch in file.scan(["n"])? {
///     assert_eq!(batch?.column("n")?.scalar_at(1)?.to_string(), "8");
/// }
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
///
/// # Errors
///
/// `InvalidData` if the file is damaged or past a limit, `Unsupported` for a selected column whose type
/// or encoding is unknown, and `Io` if it cannot be read.
#[derive(Clone, Debug)]
pub struct VortexFile(Arc<Opened>);

#[derive(Debug)]
struct Opened {
    source: Source,
    trailer: Trailer,
    session: Session,
}

impl VortexFile {
    /// Opens the file at a path.
    pub fn open(path: impl AsRef<Path>, session: &Session) -> Result<Self> {
        let cannot_open =
            |cause| Error::io(format_args!("cannot open {}", path.as_ref().display()), cause);
        Self::from_file(File::open(&path).map_err(cannot_open)?, session)
    }

    /// Opens a file that is in memory. Its arrays share those bytes.
    pub fn from_bytes(bytes: impl Into<Bytes>, session: &Session) -> Result<Self> {
        Self::new(Source::of_bytes(bytes.into()), session)
    }

    fn new(source: Source, session: &Session) -> Result<Self> {
        Ok(Self(Arc::new(Opened {
            trailer: Trailer::read(&source)?,
            source,
            session: session.clone(),
        })))
    }

    /// The number of rows.
    pub fn row_count(&self) -> u64 {
        self.layout().row_count
    }

    /// The names of the columns, those of unsupported types included.
    pub fn column_names(&self) -> Vec<&str> {
        self.stored_type().columns().into_iter().map(|(name, _)| name).collect()
    }

    /// The type of the column at a position. One that cannot be read is an error.
    pub fn column_type(&self, position: usize) -> Result<DType> {
        self.stored_type().field(&self.path_of(position)?)?.to_dtype()
    }

    /// The name of that type, also if it cannot be read.
    pub fn column_type_name(&self, position: usize) -> Result<String> {
        Ok(self.stored_type().field(&self.path_of(position)?)?.to_string())
    }

    /// How the column at a position is stored. This reads all of it.
    pub fn column_storage(&self, position: usize) -> Result<ColumnStorage> {
        ColumnStorage::of(self, &self.path_of(position)?)
    }

    /// Starts to read some columns, in the order given. The others are never touched.
    pub fn scan<S: AsRef<str>>(&self, columns: impl IntoIterator<Item = S>) -> Result<VortexScan> {
        let names = self.column_names();
        let positions = columns.into_iter().map(|name| find_column(&names, name.as_ref()));
        self.scan_positions(&positions.collect::<Result<Vec<_>>>()?)
    }

    /// As [`scan`](Self::scan), for the columns at some positions.
    pub fn scan_positions(&self, positions: &[usize]) -> Result<VortexScan> {
        VortexScan::try_new(self.clone(), positions)
    }

    /// How many bytes have been read through this handle and its clones.
    pub fn bytes_read(&self) -> u64 {
        self.0.source.bytes_read()
    }

    pub(crate) fn path_of(&self, position: usize) -> Result<Vec<usize>> {
        match self.stored_type() {
            WireType::Struct(fields, _) if position < fields.len() => Ok(vec![position]),
            WireType::Struct(..) => {
                bail!(InvalidArgument, "there is no column at position {position}")
            }
            _ if position == 0 => Ok(Vec::new()),
            _ => bail!(InvalidArgument, "there is no column at position {position}"),
        }
    }

    pub(crate) fn stored_type(&self) -> &WireType {
        &self.0.trailer.stored
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.0.trailer.layout
    }

    pub(crate) fn session(&self) -> &Session {
        &self.0.session
    }

    /// The size of all the segments under a layout.
    pub(crate) fn size_of(&self, layout: &Layout) -> u64 {
        let segments = layout.walk().flat_map(|layout| &layout.segments);
        segments.map(|&index| u64::from(self.0.trailer.segments[index as usize].len)).sum()
    }

    /// The index is one from the layout.
    pub(crate) fn read_node(&self, segment: u32) -> Result<ArrayNode> {
        let Opened { source, trailer, .. } = &*self.0;
        ArrayNode::from_blob(&source.read(trailer.segments[segment as usize])?, &trailer.array_ids)
    }
}

#[easy_ext::ext(VortexFileInternals)]
#[doc(hidden)]
pub impl VortexFile {
    fn from_file(file: File, session: &Session) -> Result<VortexFile> {
        Self::new(Source::of_file(file)?, session)
    }
}
