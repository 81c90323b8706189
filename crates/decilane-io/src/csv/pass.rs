//! One pass over a table's rows, on all threads.
//!
//! The file is cut every so many bytes, and a stretch has the rows up to the first that ends at the
//! next cut or later. Where it starts is known only once the stretch before it has been read, since
//! a line break may be in quotes. So a job guesses that it starts after the first line break. If
//! that proves wrong, or the job meets an error, the stretch is read again from its true start,
//! where its line and its row are known. No result depends on a guess.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use decilane_dtype::{Error, Result};
use decilane_threads::JobQueue;

use super::cells::{Cells, Covered};
use super::records::{Records, place_of};
use super::rows::{End, check_width, may_be_totals};
use crate::progress::Extent;
use crate::shared_file::SharedFile;

/// A job looks this share of a stretch further for the end of its last row.
const OVERLAP_SHARE: u64 = 16;

/// Where a table's rows are, and their form.
#[derive(Clone)]
pub(super) struct Table {
    pub(super) file: SharedFile,
    pub(super) name: Arc<str>,
    pub(super) delimiter: u8,
    /// With 0, records of any length count, and none of their cells is kept.
    pub(super) width: usize,
    pub(super) first: Position,
    pub(super) end: End,
    pub(super) stretch_bytes: u64,
}

/// The start of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Position {
    pub(super) byte: u64,
    pub(super) line: u64,
    pub(super) row: u64,
}

/// What some work has made of a stretch.
pub(super) struct Stretch<T> {
    pub(super) first: Position,
    pub(super) outcome: T,
}

pub(super) type Work<T> = Arc<dyn Fn(&mut Cells) -> T + Send + Sync>;

struct Done<T> {
    start: u64,
    covered: Covered,
    rows: u64,
    /// The lines above its last row, if that looks like totals.
    totals: Option<u64>,
    outcome: T,
}

struct Shared {
    table: Table,
    spare_cells: Mutex<Vec<Cells>>,
}

pub(super) struct Pass<T> {
    shared: Arc<Shared>,
    jobs: JobQueue<(u64, Option<Done<T>>)>,
    next_cut: u64,
    next: Position,
    /// The line of the latest row, if it looks like the totals of those above.
    totals_line: Option<u64>,
    bytes_read: Arc<AtomicU64>,
}

impl<T: Send + 'static> Pass<T> {
    pub(super) fn new(table: Table) -> Self {
        Self {
            jobs: JobQueue::default(),
            next_cut: table.first.byte,
            next: table.first,
            totals_line: None,
            bytes_read: Arc::default(),
            shared: Arc::new(Shared { table, spare_cells: Mutex::default() }),
        }
    }

    pub(super) fn extent(&self) -> Extent {
        Extent::Position(self.bytes_read.clone(), self.shared.table.file.size())
    }

    /// The rows that have been read.
    pub(super) fn rows(&self) -> u64 {
        self.next.row
    }

    /// The next stretch with rows. `work` may be given stretches that are further on, and others that
    /// are thrown away. The row in an error counts from the end of the last stretch.
    pub(super) fn next(&mut self, work: &Work<T>) -> Result<Option<Stretch<T>>> {
        while !self.is_at_end() {
            self.start_jobs(work);
            let (cut, guessed) = self.jobs.pop().expect("a stretch is left");
            if self.next.byte >= cut {
                continue;
            }
            let (first, most_rows) = (self.next, self.rows_left());
            let done =
                match guessed.filter(|done| done.start == first.byte && done.rows <= most_rows) {
                    Some(done) => done,
                    None => self.shared.read_surely(first, cut, most_rows, work)?,
                };
            self.advance(&done)?;
            if done.rows > 0 {
                return Ok(Some(Stretch { first, outcome: done.outcome }));
            }
        }
        Ok(None)
    }

    fn rows_left(&self) -> u64 {
        match self.shared.table.end {
            End::After(rows) => rows - self.next.row,
            End::OfFile | End::OfFileWithoutTotals => u64::MAX,
        }
    }

    fn is_at_end(&self) -> bool {
        self.next.byte >= self.shared.table.file.size() || self.rows_left() == 0
    }

    fn start_jobs(&mut self, work: &Work<T>) {
        let Table { file, stretch_bytes, .. } = &self.shared.table;
        while !self.jobs.is_full() && self.next_cut < file.size() {
            let (from, cut) = (self.next_cut, file.size().min(self.next_cut + stretch_bytes));
            let (shared, work) = (self.shared.clone(), work.clone());
            self.jobs.push(3 * *stretch_bytes as usize, move || {
                (cut, shared.read_by_guess(from, cut, &work))
            });
            self.next_cut = cut;
        }
    }

    fn advance(&mut self, done: &Done<T>) -> Result<()> {
        let (table, first) = (&self.shared.table, self.next);
        self.next = Position {
            byte: first.byte + done.covered.bytes,
            line: first.line + done.covered.lines,
            row: first.row + done.rows,
        };
        self.bytes_read.store(self.next.byte, Ordering::Relaxed);
        if done.rows > 0 {
            let is_in_doubt = table.end == End::OfFileWithoutTotals && self.next.row > 1;
            self.totals_line = done.totals.filter(|_| is_in_doubt).map(|above| first.line + above);
        }
        match self.totals_line.filter(|_| self.is_at_end()) {
            Some(line) => {
                Err(may_be_totals(&place_of(line, &table.name)).at_row(done.rows as usize))
            }
            None => Ok(()),
        }
    }
}

impl Shared {
    fn with_cells<R>(&self, work: impl FnOnce(&mut Cells) -> R) -> R {
        let spare = || self.spare_cells.lock().unwrap_or_else(PoisonError::into_inner);
        let mut cells = spare().pop().unwrap_or_default();
        let outcome = work(&mut cells);
        spare().push(cells);
        outcome
    }

    fn read_by_guess<T>(&self, from: u64, cut: u64, work: &Work<T>) -> Option<Done<T>> {
        let table = &self.table;
        let limit = table.file.size().min(cut + table.stretch_bytes / OVERLAP_SHARE);
        let is_first = from == table.first.byte;
        let buffered_from = from - u64::from(!is_first);
        self.with_cells(|cells| {
            let buffer = cells.buffer((limit - buffered_from) as usize, limit == table.file.size());
            table.file.at(buffered_from).read_exact(buffer).ok()?;
            let skipped = if is_first { 0 } else { first_line_len(buffer)? };
            let start = buffered_from + skipped as u64;
            let least_len = cut.checked_sub(start).filter(|&len| len > 0)?;
            let covered = match cells.split_regular(
                skipped,
                least_len as usize,
                table.delimiter,
                table.width,
            ) {
                Some(covered) => covered,
                None => {
                    let input = table.file.at(start).take(limit - start);
                    let records = Records::new(input, &table.name, table.delimiter);
                    let covered = self.copy(records, least_len, u64::MAX, cells).ok()?;
                    (start + covered.bytes < limit || limit == table.file.size())
                        .then_some(covered)?
                }
            };
            Some(conclude(start, covered, cells, work))
        })
    }

    fn read_surely<T>(
        &self,
        first: Position,
        cut: u64,
        most_rows: u64,
        work: &Work<T>,
    ) -> Result<Done<T>> {
        let table = &self.table;
        let limit = table.file.size().min(cut + table.stretch_bytes / OVERLAP_SHARE);
        let least_len = cut - first.byte;
        self.with_cells(|cells| {
            let buffer = cells.buffer((limit - first.byte) as usize, limit == table.file.size());
            let cannot_read = |cause| Error::io(format_args!("cannot read {}", table.name), cause);
            table.file.at(first.byte).read_exact(buffer).map_err(cannot_read)?;
            let regular = cells.split_regular(0, least_len as usize, table.delimiter, table.width);
            let covered = match regular.filter(|_| cells.len() as u64 <= most_rows) {
                Some(covered) => covered,
                None => {
                    let mut records =
                        Records::new(table.file.at(first.byte), &table.name, table.delimiter);
                    records.line = first.line;
                    self.copy(records, least_len, most_rows, cells)?
                }
            };
            Ok(conclude(first.byte, covered, cells, work))
        })
    }

    fn copy(
        &self,
        mut records: Records,
        least_len: u64,
        most_rows: u64,
        cells: &mut Cells,
    ) -> Result<Covered> {
        let (first_line, width) = (records.line, self.table.width);
        cells.start_copying(width);
        while records.bytes_read < least_len && (cells.len() as u64) < most_rows {
            let at_row = |error: Error| error.at_row(cells.len());
            if !records.advance().map_err(at_row)? {
                break;
            } else if width > 0 {
                check_width(&records, width).map_err(at_row)?;
            }
            cells.copy_row(&records, records.first_line - first_line);
        }
        cells.finish_copying();
        Ok(Covered { bytes: records.bytes_read, lines: records.line - first_line })
    }
}

fn conclude<T>(start: u64, covered: Covered, cells: &mut Cells, work: &Work<T>) -> Done<T> {
    let totals = cells.ends_with_totals().then(|| cells.lines_above(cells.len() - 1));
    Done { start, covered, rows: cells.len() as u64, totals, outcome: work(cells) }
}

fn first_line_len(text: &[u8]) -> Option<usize> {
    let end = memchr::memchr2(b'\n', b'\r', text)?;
    Some(end + 1 + usize::from(text[end..].starts_with(b"\r\n")))
}
