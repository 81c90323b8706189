//! Vortex's IPC stream: a type, then any number of arrays of it.

use std::io::{Read, Write};
use std::sync::Arc;

use bytes::Bytes;
use decilane_array::{Array, ArrayRef, Batch, ChunkedArray, Field, Schema};
use decilane_dtype::{DType, Error, Result, bail, error};
use flatbuffers::FlatBufferBuilder;

use crate::generated::{self as wire, Header, verified};
use crate::internal::{
    ArrayNodeInternals, SessionInternals, SessionReaderInternals, StructNodeInternals,
};
use crate::{ArrayNode, Edition, Session, WireType};

/// The most rows in a message that is written. With more, a very regular array would unfold into
/// more than a reader allows for its size.
const MESSAGE_ROWS: usize = 1 << 19;

/// The most in one that is read. A few bytes can claim any number.
const MAX_MESSAGE_ROWS: u32 = 1 << 24;

impl Session {
    /// One array on its own, with its type: an IPC stream of that array.
    pub fn to_bytes(&self, array: &ArrayRef, edition: &Edition) -> Result<Vec<u8>> {
        let mut writer = StreamWriter::for_arrays(Vec::new(), array.dtype(), self, edition)?;
        writer.write_array(array)?;
        writer.finish()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(&self, bytes: &[u8]) -> Result<ArrayRef> {
        let reader = StreamReader::try_new(bytes, self)?;
        let dtype = reader.stored.to_dtype()?;
        let chunks = reader.map(|batch| Ok(batch?.columns()[0].clone()));
        match <[_; 1]>::try_from(chunks.collect::<Result<Vec<_>>>()?) {
            Ok([only]) => Ok(only),
            Err(chunks) if chunks.is_empty() => {
                bail!(InvalidData, "the bytes are cut short after the type")
            }
            Err(chunks) => ChunkedArray::try_new(dtype, chunks).map(Array::into_array),
        }
    }
}

/// Writes arrays or batches to a stream, in the encodings that they have.
///
/// ```
/// use decilane_array::{Array, Batch, PrimitiveArray};
/// use decilane_serde::{Edition, Session, StreamReader, StreamWriter};
///
/// let batch = Batch::from_columns([("n", PrimitiveArray::from(vec![7, 8]).into_array())])?;
/// let session = Session::new();
/// let mut writer = StreamWriter::for_batches(Vec::new(), batch.schema(), &session, &Edition::default())?;
/// writer.write(&batch)?;
/// let bytes = writer.finish()?;
///
/// let first = StreamReader::try_new(&bytes[..], &session)?.next().expect("there are rows")?;
/// assert_eq!(first.column("n")?.scalar_at(1)?.to_string(), "8");
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Debug)]
pub struct StreamWriter<W> {
    target: W,
    session: Session,
    edition: Edition,
    schema: Schema,
    is_struct: bool,
    /// After an error a message may be half written.
    has_failed: bool,
}

impl<W: Write> StreamWriter<W> {
    /// Starts a stream of batches.
    pub fn for_batches(
        target: W,
        schema: &Schema,
        session: &Session,
        edition: &Edition,
    ) -> Result<Self> {
        Self::start(target, &schema.into(), session, edition)
    }

    /// Starts a stream of arrays.
    pub fn for_arrays(
        target: W,
        dtype: &DType,
        session: &Session,
        edition: &Edition,
    ) -> Result<Self> {
        Self::start(target, &WireType::Array(dtype.clone()), session, edition)
    }

    fn start(target: W, stored: &WireType, session: &Session, edition: &Edition) -> Result<Self> {
        let is_struct = matches!(stored, WireType::Struct(..));
        let mut writer = Self {
            target,
            session: session.clone(),
            edition: edition.clone(),
            schema: schema_of(stored)?,
            is_struct,
            has_failed: false,
        };
        writer.write_message(None, &stored.to_bytes()?)?;
        Ok(writer)
    }

    /// Appends an array to a stream that has one column.
    pub fn write_array(&mut self, array: &ArrayRef) -> Result<()> {
        self.write_columns(vec![array.clone()], array.len())
    }

    /// Appends a batch, whose columns must have the stream's types.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.write_columns(batch.columns().to_vec(), batch.len())
    }

    fn write_columns(&mut self, columns: Vec<ArrayRef>, len: usize) -> Result<()> {
        let batch = Batch::try_new(self.schema.clone(), columns, len)?;
        for start in (0..len.max(1)).step_by(MESSAGE_ROWS) {
            let rows = start..len.min(start.saturating_add(MESSAGE_ROWS));
            let serialize = |column: &ArrayRef| {
                let array = column.slice(rows.clone())?;
                let node = self.session.serialize(&array, &self.edition)?;
                self.session.check_readable(&node, &array).map(|()| node)
            };
            let mut nodes = batch.columns().iter().map(serialize).collect::<Result<Vec<_>>>()?;
            let root =
                if self.is_struct { ArrayNode::of_fields(None, nodes) } else { nodes.remove(0) };
            let mut ids = Vec::new();
            let blob = root.to_blob(&mut ids)?;
            self.write_message(Some((rows.len() as u32, &ids)), &blob)?;
        }
        Ok(())
    }

    /// `array` is the row count and the ids, unless the body is a type.
    fn write_message(&mut self, array: Option<(u32, &[Arc<str>])>, body: &[u8]) -> Result<()> {
        self.check_usable()?;
        let to = &mut FlatBufferBuilder::new();
        let (header_type, header) = match array {
            Some((row_count, ids)) => {
                let ids = Vec::from_iter(ids.iter().map(|id| to.create_string(id)));
                let arguments =
                    wire::ArrayHeaderArgs { row_count, encodings: Some(to.create_vector(&ids)) };
                (Header::ArrayHeader, wire::ArrayHeader::create(to, &arguments).as_union_value())
            }
            None => (
                Header::TypeHeader,
                wire::TypeHeader::create(to, &Default::default()).as_union_value(),
            ),
        };
        let (header, body_size) = (Some(header), body.len() as u64);
        let message = wire::Message::create(
            to,
            &wire::MessageArgs { version: 0, header_type, header, body_size },
        );
        to.finish_minimal(message);
        let header = to.finished_data();
        [&(header.len() as u32).to_le_bytes(), header, body]
            .into_iter()
            .try_for_each(|bytes| self.target.write_all(bytes))
            .map_err(cannot_write)
            .inspect_err(|_| self.has_failed = true)
    }

    fn check_usable(&self) -> Result<()> {
        if self.has_failed {
            bail!(InvalidArgument, "the stream cannot go on after a failed write");
        }
        Ok(())
    }

    /// Flushes the stream, and gives it back.
    pub fn finish(mut self) -> Result<W> {
        self.check_usable()?;
        self.target.flush().map_err(cannot_write)?;
        Ok(self.target)
    }
}

fn cannot_write(cause: std::io::Error) -> Error {
    Error::io("cannot write the stream", cause)
}

fn schema_of(stored: &WireType) -> Result<Schema> {
    let field = |(name, path): (&str, Vec<usize>)| {
        let dtype = stored.field(&path)?.to_dtype().map_err(|error| error.in_column(name))?;
        Ok(Field::new(name, dtype))
    };
    stored.columns().into_iter().map(field).collect()
}

/// The batches of a stream. A stream of arrays has the one column `value`.
#[derive(Debug)]
pub struct StreamReader<R> {
    /// `None` after an error.
    source: Option<R>,
    session: Session,
    stored: WireType,
    schema: Schema,
    rows_read: u64,
}

struct Message {
    /// The row count and the ids, unless the body is a type.
    array: Option<(usize, Vec<Arc<str>>)>,
    body: Bytes,
}

impl<R: Read> StreamReader<R> {
    /// Reads the type at the start of a stream.
    pub fn try_new(mut source: R, session: &Session) -> Result<Self> {
        let Some(Message { array: None, body }) = read_message(&mut source)? else {
            bail!(InvalidData, "the stream does not start with a type");
        };
        let stored = WireType::from_bytes(&body)?;
        Ok(Self {
            source: Some(source),
            session: session.clone(),
            schema: schema_of(&stored)?,
            stored,
            rows_read: 0,
        })
    }

    /// The columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    fn to_batch(&self, message: Message) -> Result<Batch> {
        let Some((len, ids)) = message.array else {
            bail!(InvalidData, "the stream has a second type");
        };
        let root = ArrayNode::from_blob(&message.body, &ids)?;
        let columns = self.stored.columns().into_iter().map(|(name, path)| {
            let column = self.session.deserialize_field(&root, &self.stored, &path, len);
            column.map_err(|error| error.in_column(name).offset_row(self.rows_read))
        });
        Batch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?, len)
    }
}

impl<R: Read> Iterator for StreamReader<R> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let message = read_message(self.source.as_mut()?).transpose()?;
        let batch = message.and_then(|message| self.to_batch(message));
        match &batch {
            Ok(batch) => self.rows_read += batch.len() as u64,
            Err(_) => self.source = None,
        }
        Some(batch)
    }
}

/// `None` at the end of the stream.
fn read_message(source: &mut impl Read) -> Result<Option<Message>> {
    // A length is only a claim, so memory grows with the bytes that really come.
    let mut read_up_to = |len: u64| {
        let mut bytes = Vec::new();
        let read = source.take(len).read_to_end(&mut bytes);
        read.map(|_| bytes).map_err(|cause| Error::io("cannot read the stream", cause))
    };
    let whole = |bytes: Vec<u8>, len: u64| match bytes.len() as u64 == len {
        true => Ok(bytes),
        false => Err(error!(InvalidData, "the stream is cut short")),
    };
    let prefix = read_up_to(4)?;
    if prefix.is_empty() {
        return Ok(None);
    }
    let header_len = u32::from_le_bytes(whole(prefix, 4)?.try_into().expect("four bytes")).into();
    let header = whole(read_up_to(header_len)?, header_len)?;
    let message = verified::<wire::Message<'_>>(&header, "a message")?;
    if message.version() != 0
        || ![Header::ArrayHeader, Header::TypeHeader].contains(&message.header_type())
    {
        bail!(InvalidData, "the stream has a message of an unknown version or kind");
    }
    let array = message.header_as_array_header().map(|header| {
        let ids = header.encodings().unwrap_or_default().iter().map(Arc::from).collect();
        (header.row_count() as usize, ids)
    });
    if array.as_ref().is_some_and(|(rows, _)| *rows > MAX_MESSAGE_ROWS as usize) {
        bail!(InvalidData, "a message of the stream is over the limit of {MAX_MESSAGE_ROWS} rows");
    }
    let body = whole(read_up_to(message.body_size())?, message.body_size())?.into();
    Ok(Some(Message { array, body }))
}
