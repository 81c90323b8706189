//! What arrow-rs takes on trust in the frames of Arrow IPC: sizes, byte order and counts of rows.

use std::fs::File;

use arrow_ipc::{MessageHeader, root_as_footer, root_as_message};
use arrow_schema::ArrowError;
use positioned_io::ReadAt;

const FILE_MAGIC: &[u8; 6] = b"ARROW1";
/// Stands before the length of a message, except in the oldest streams.
const CONTINUATION: i32 = -1;

type Result<T> = std::result::Result<T, ArrowError>;

/// Both go by either extension, so the first bytes decide.
#[derive(Clone, Copy)]
pub(super) enum Framing {
    File,
    Stream,
}

fn fault(message: &str) -> ArrowError {
    ArrowError::IpcError(message.to_owned())
}

fn outside() -> ArrowError {
    fault("it is cut short, or damaged: a part of it lies beyond its end")
}

struct Message {
    kind: MessageHeader,
    end: i64,
}

struct Frames<'a> {
    file: &'a File,
    len: i64,
}

/// Reads the head of every message, and none of the bodies.
pub(super) fn check_frames(file: &File) -> Result<Framing> {
    let frames = Frames { file, len: file.metadata()?.len() as i64 };
    if frames.read(0, FILE_MAGIC.len() as i64).is_ok_and(|start| start == FILE_MAGIC) {
        frames.check_file().map(|()| Framing::File)
    } else {
        frames.check_stream().map(|()| Framing::Stream)
    }
}

impl Frames<'_> {
    fn end_of(&self, start: i64, len: i64) -> Result<i64> {
        let end =
            start.checked_add(len).filter(|&end| 0 <= start && start <= end && end <= self.len);
        end.ok_or_else(outside)
    }

    fn read(&self, start: i64, len: i64) -> Result<Vec<u8>> {
        self.end_of(start, len)?;
        let mut bytes = vec![0; len as usize];
        self.file.read_exact_at(start as u64, &mut bytes)?;
        Ok(bytes)
    }

    fn word(&self, start: i64) -> Result<i32> {
        self.end_of(start, 4)?;
        let mut bytes = [0; 4];
        self.file.read_exact_at(start as u64, &mut bytes)?;
        Ok(i32::from_le_bytes(bytes))
    }

    fn check_file(&self) -> Result<()> {
        let magic_len = FILE_MAGIC.len() as i64;
        if self.read(self.len - magic_len, magic_len)? != FILE_MAGIC {
            return Err(fault("it is cut short, or its end is damaged"));
        }
        let footer_end = self.len - magic_len - 4;
        let footer_len = i64::from(self.word(footer_end)?);
        let footer = self.read(footer_end - footer_len, footer_len)?;
        let footer = root_as_footer(&footer).map_err(|_| fault("its footer is damaged"))?;
        let lists = [
            (footer.dictionaries(), MessageHeader::DictionaryBatch),
            (footer.recordBatches(), MessageHeader::RecordBatch),
        ];
        for (blocks, expected) in lists {
            for block in blocks.iter().flatten() {
                let body_start = self.end_of(block.offset(), block.metaDataLength().into())?;
                self.end_of(body_start, block.bodyLength())?;
                if self
                    .check_message(block.offset())?
                    .is_none_or(|message| message.kind != expected)
                {
                    return Err(fault("a message is damaged"));
                }
            }
        }
        Ok(())
    }

    fn check_stream(&self) -> Result<()> {
        let mut start = 0;
        while start < self.len
            && let Some(message) = self.check_message(start)?
        {
            start = message.end;
        }
        Ok(())
    }

    /// `None` for the mark of the stream's end.
    fn check_message(&self, start: i64) -> Result<Option<Message>> {
        let (head_start, head_len) = match self.word(start)? {
            CONTINUATION => (start + 8, self.word(start + 4)?),
            len => (start + 4, len),
        };
        if head_len == 0 {
            return Ok(None);
        }
        let head = self.read(head_start, head_len.into())?;
        let message = root_as_message(&head).map_err(|_| fault("a message is damaged"))?;
        if let Some(schema) = message.header_as_schema()
            && !schema.endianness().equals_to_target_endianness()
        {
            return Err(fault("it is big-endian, and only little-endian data is supported"));
        }
        // A count of the rows reads no column, so nothing else would notice.
        if let Some(batch) = message.header_as_record_batch() {
            let first_column = batch.nodes().and_then(|nodes| nodes.iter().next());
            if batch.length() < 0
                || first_column.is_some_and(|node| node.length() != batch.length())
            {
                return Err(fault("a batch's count of rows is damaged"));
            }
        }
        // arrow-rs takes such a message for the end, and would drop the rows after it.
        if message.header_type() == MessageHeader::NONE {
            return Err(fault("a message is damaged"));
        }
        let end = self.end_of(head_start + i64::from(head_len), message.bodyLength())?;
        Ok(Some(Message { kind: message.header_type(), end }))
    }
}
