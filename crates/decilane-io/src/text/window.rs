//! Text that several threads read at nearby places, in one pass from its start to its end.
//!
//! A plain file is read where it lies. Of any other, only the part between the slowest reader and the
//! fastest is held, so its memory does not depend on how far it expands.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::TextReader;
use crate::progress::Extent;
use crate::shared_file::SharedFile;

const CHUNK_BYTES: u64 = 128 << 10;

/// Places count from the start of the text.
#[derive(Clone)]
pub(crate) struct Window {
    content: Content,
    /// For the share of the file that has been read.
    position: Arc<AtomicU64>,
    size: u64,
}

#[derive(Clone)]
enum Content {
    File { file: SharedFile, start: u64 },
    Stream(Arc<Stream>),
}

struct Stream {
    /// It has a lock of its own, so that threads go on reading while one decompresses.
    text: Mutex<Box<dyn Read + Send>>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// Each but the last of the text is full.
    chunks: VecDeque<Arc<Vec<u8>>>,
    dropped_chunks: u64,
    len: u64,
    /// Whether nothing follows, and why if that is a fault.
    end: Option<io::Result<()>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Stream {
    fn fill_to(&self, position: u64) -> MutexGuard<'_, Held> {
        let has_enough = |held: &Held| held.len >= position || held.end.is_some();
        loop {
            let held = lock(&self.held);
            if has_enough(&held) {
                return held;
            }
            drop(held);
            let mut text = lock(&self.text);
            if has_enough(&lock(&self.held)) {
                continue;
            }
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            let outcome = text.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk);
            let mut held = lock(&self.held);
            if outcome.is_err() || (chunk.len() as u64) < CHUNK_BYTES {
                held.end = Some(outcome.map(drop));
            }
            held.len += chunk.len() as u64;
            held.chunks.push_back(chunk.into());
        }
    }

    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let held = self.fill_to(position + 1);
        if position >= held.len {
            return match &held.end {
                Some(Err(cause)) => Err(io::Error::new(cause.kind(), cause.to_string())),
                _ => Ok(0),
            };
        }
        let index = (position / CHUNK_BYTES).checked_sub(held.dropped_chunks);
        let passed = || io::Error::other("the pass has gone beyond that place");
        let chunk = held.chunks[index.ok_or_else(passed)? as usize].clone();
        drop(held);
        (&chunk[(position % CHUNK_BYTES) as usize..]).read(buffer)
    }

    fn release(&self, position: u64) {
        let mut held = lock(&self.held);
        while held.dropped_chunks < position / CHUNK_BYTES && held.chunks.pop_front().is_some() {
            held.dropped_chunks += 1;
        }
    }
}

impl Window {
    pub(super) fn on_file(file: SharedFile, start: u64) -> Self {
        Self {
            size: file.size() - start,
            content: Content::File { file, start },
            position: Arc::default(),
        }
    }

    pub(super) fn on_stream(TextReader { text, extent }: TextReader) -> Self {
        let Extent::Position(position, size) = extent else {
            unreachable!("a reader of text counts the bytes of its file")
        };
        let stream = Stream { text: text.into(), held: Mutex::default() };
        Self { content: Content::Stream(stream.into()), position, size }
    }

    pub(crate) fn extent(&self) -> Extent {
        Extent::Position(self.position.clone(), self.size)
    }

    /// That place, or the end of the text if it is nearer. Damaged text has no end, but an error for
    /// whoever reads so far.
    pub(crate) fn reach(&self, position: u64) -> u64 {
        match &self.content {
            Content::File { .. } => position.min(self.size),
            Content::Stream(stream) => match &*stream.fill_to(position) {
                Held { end: Some(Ok(())), len, .. } => position.min(*len),
                _ => position,
            },
        }
    }

    pub(crate) fn ends_at(&self, position: u64) -> bool {
        self.reach(position + 1) <= position
    }

    /// Says that nothing before this place will be needed again.
    pub(crate) fn release(&self, position: u64) {
        match &self.content {
            Content::File { .. } => self.position.store(position, Ordering::Relaxed),
            Content::Stream(stream) => stream.release(position),
        }
    }

    /// Passes over the start of the text, without holding it.
    pub(crate) fn skip_to(&self, position: u64) {
        if let Content::Stream(stream) = &self.content {
            for place in (0..position).step_by(CHUNK_BYTES as usize) {
                drop(stream.fill_to(place));
                stream.release(place);
            }
        }
    }

    pub(crate) fn at(&self, position: u64) -> WindowReader {
        WindowReader { window: self.clone(), position, releases: false }
    }

    /// For the one reader that leads the pass. It releases what it has read before its last call.
    pub(crate) fn leading_from(&self, position: u64) -> WindowReader {
        WindowReader { releases: true, ..self.at(position) }
    }
}

pub(crate) struct WindowReader {
    window: Window,
    position: u64,
    releases: bool,
}

impl Read for WindowReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.releases {
            self.window.release(self.position);
        }
        let count = match &self.window.content {
            Content::File { file, start } => file.at(start + self.position).read(buffer)?,
            Content::Stream(stream) => stream.read_at(self.position, buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}
