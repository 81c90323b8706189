//! Cutting JSON lines into chunks, and a line into the text of its keys and values.

use std::borrow::Cow;
use std::fmt;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use decilane_dtype::{Error, Result, bail, error};
use serde_core::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::text::{ENCODING_HINT, cannot_read};

const CHUNK_BYTES: usize = 512 << 10;
const MAX_LINE_BYTES: u64 = 64 << 20;

/// Whole lines.
pub(super) struct Chunk {
    name: Arc<str>,
    text: Vec<u8>,
    first_line: u64,
}

/// The chunks of some text, each of at most `most_lines`. They end with the first error.
pub(super) fn chunks(
    text: Box<dyn Read + Send>,
    name: Arc<str>,
    most_lines: usize,
) -> impl Iterator<Item = Result<Chunk>> {
    let mut input = Some(BufReader::with_capacity(1 << 16, text));
    let mut next_line = 1;
    std::iter::from_fn(move || {
        let mut lines = input.take()?;
        let mut chunk = Chunk { name: name.clone(), text: Vec::new(), first_line: next_line };
        while chunk.text.len() < CHUNK_BYTES && next_line - chunk.first_line < most_lines as u64 {
            match lines.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut chunk.text) {
                Ok(0) => return Some(Ok(chunk)),
                Ok(len) if (len as u64) < MAX_LINE_BYTES => next_line += 1,
                Ok(_) => {
                    let problem =
                        "is over the limit of 64 MiB; each object needs a line of its own";
                    return Some(Err(error!(InvalidData, "line {next_line} of {name} {problem}")));
                }
                Err(cause) => return Some(Err(cannot_read(&name, cause))),
            }
        }
        input = Some(lines);
        Some(Ok(chunk))
    })
}

/// A key and its value.
pub(super) struct Entry<'a> {
    pub(super) key: Cow<'a, str>,
    /// As it is written.
    pub(super) value: &'a str,
}

impl Chunk {
    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Hands on the entries of each line that is not blank. An error gains the line.
    pub(super) fn for_each_object(
        &self,
        mut work: impl FnMut(&[Entry<'_>]) -> Result<()>,
    ) -> Result<()> {
        let mut entries = Vec::new();
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', &self.text).chain([self.text.len()]);
        for (line, end) in (self.first_line..).zip(ends) {
            let text = self.text[start.min(end)..end].trim_ascii();
            start = end + 1;
            if !text.is_empty() {
                let done = parse(text, &mut entries).and_then(|()| work(&entries));
                done.map_err(|error| {
                    Error::new(
                        error.kind(),
                        format!("line {line} of {} {}", self.name, error.message()),
                    )
                })?;
            }
        }
        Ok(())
    }
}

fn parse<'a>(line: &'a [u8], entries: &mut Vec<Entry<'a>>) -> Result<()> {
    let Ok(line) = str::from_utf8(line) else {
        bail!(InvalidData, "is not UTF-8 text; {ENCODING_HINT}");
    };
    entries.clear();
    let mut parser = serde_json::Deserializer::from_str(line);
    parser.deserialize_map(Entries(entries)).and_then(|()| parser.end()).map_err(|cause| {
        let cause = cause.to_string().replace("line 1 column", "byte");
        error!(Parse, "is not one whole JSON object, as each line must be: {cause:.200}")
    })
}

struct Entries<'v, 'a>(&'v mut Vec<Entry<'a>>);

impl<'a> Visitor<'a> for Entries<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((key, value)) = object.next_entry::<&RawValue, &RawValue>()? {
            let key = unquoted(key.get()).map_err(serde_core::de::Error::custom)?;
            self.0.push(Entry { key, value: value.get() });
        }
        Ok(())
    }
}

/// The text of a JSON string.
pub(super) fn unquoted(string: &str) -> serde_json::Result<Cow<'_, str>> {
    match string.contains('\\') {
        true => serde_json::from_str::<String>(string).map(Cow::Owned),
        false => Ok(Cow::Borrowed(&string[1..string.len() - 1])),
    }
}
