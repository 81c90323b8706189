//! The limit on memory, and the files to which sorts and groups go past it.
//!
//! The files have no names, so that none is left behind however the process ends.

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::error::Result;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::memory_pool::{
    FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use datafusion::prelude::SessionConfig;
use futures::{Stream, stream};
use positioned_io::ReadAt;

/// DataFusion's operators get this share of the limit. The rest is for merges, for the batches on their
/// way, and for what a table takes while it grows.
const OPERATORS_PERCENT: usize = 60;

/// Under a small limit, batches are shorter: a thread has this much of it for each of their rows.
const BYTES_PER_BATCH_ROW: usize = 8 << 10;
const LEAST_BATCH_ROWS: usize = 256;

/// What a merge is taken to hold for each file that it reads.
const BYTES_PER_MERGED_FILE: usize = 16 << 20;

/// A merge reads many files at once, each in pieces of this size.
const PIECE_BYTES: usize = 128 << 10;

pub(super) fn runtime(limit: Option<usize>, config: &mut SessionConfig) -> Result<Arc<RuntimeEnv>> {
    let Some(limit) = limit else {
        return RuntimeEnvBuilder::new().build_arc();
    };
    let pool_bytes = limit / 100 * OPERATORS_PERCENT;
    let of_thread = limit / config.target_partitions();
    // Each operator must have room for a few batches.
    let batch_rows = (of_thread / BYTES_PER_BATCH_ROW).clamp(LEAST_BATCH_ROWS, config.batch_size());
    *config = config.clone().with_batch_size(batch_rows);
    let execution = &mut config.options_mut().execution;
    execution.sort_spill_reservation_bytes = 0;
    let files_at_once = of_thread / BYTES_PER_MERGED_FILE;
    let disk = DiskManagerBuilder::default()
        .with_mode(DiskManagerMode::Custom(Arc::new(Nameless)))
        .with_max_temp_directory_size(u64::MAX)
        .with_max_spill_merge_fan_in(files_at_once.clamp(4, 64));
    RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(LettingMergesPass(FairSpillPool::new(pool_bytes))))
        .with_disk_manager_builder(disk)
        .build_arc()
}

/// A sort that is full must merge what it holds in order to spill it, and DataFusion refuses it the
/// memory for that. A merge needs no more than its sort gives up, or a few batches for each input, so
/// it is not counted.
#[derive(Debug)]
struct LettingMergesPass(FairSpillPool);

fn is_counted(reservation: &MemoryReservation) -> bool {
    let name = reservation.consumer().name();
    !name.starts_with("ExternalSorterMerge") && !name.starts_with("SortPreservingMerge")
}

impl fmt::Display for LettingMergesPass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl MemoryPool for LettingMergesPass {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.0.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.0.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        if is_counted(reservation) {
            self.0.grow(reservation, bytes);
        }
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        if is_counted(reservation) {
            self.0.shrink(reservation, bytes);
        }
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        if is_counted(reservation) { self.0.try_grow(reservation, bytes) } else { Ok(()) }
    }

    fn reserved(&self) -> usize {
        self.0.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.0.memory_limit()
    }
}

struct Nameless;

impl TempFileFactory for Nameless {
    fn create_temp_file(&self, _purpose: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(Spill(tempfile::tempfile()?.into())))
    }
}

struct Spill(Arc<File>);

impl SpillFile for Spill {
    fn size(&self) -> Option<u64> {
        Some(self.0.metadata().ok()?.len())
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let (file, mut position) = (self.0.clone(), 0);
        let next = move || {
            let mut piece = vec![0; PIECE_BYTES];
            let len = match file.read_at(position, &mut piece) {
                Ok(0) => return None,
                Ok(len) => len,
                Err(cause) => return Some(Err(cause.into())),
            };
            position += len as u64;
            piece.truncate(len);
            Some(Ok(piece.into()))
        };
        Ok(Box::pin(stream::iter(std::iter::from_fn(next))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(Writer(BufWriter::new(self.0.clone()))))
    }
}

struct Writer(BufWriter<Arc<File>>);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl SpillWriter for Writer {
    fn finish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}
