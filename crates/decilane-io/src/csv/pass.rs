//! One pass over a table's rows, on all threads.
//!
//! The file is cut every so many bytes, and a stretch has the rows up to the first that ends at the
//! next cut or later. Where it starts is known only once the stretch before it has been read, since
//! a line break may be in quotes. So a job guesses that it starts after the first line break. If
//! that proves wrong, or the job meets an error, the stretch is read again from its true start,
//! where its line and its row are known. No result depends on a guess.

use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};

use decilane_dtype::{Error, Result};
use decilane_threads::JobQueue;

use super::cells::{Cells, Covered};
use super::records::{Records, place_of};
use super::rows::{End, check_width};
use super::totals::{Row, has_total_label, is_total_of_above, may_be_totals};
use crate::inference::Conventions;
use crate::progress::Extent;
use crate::text::{Text, Window, cannot_read};

/// A job looks this share of a stretch further for the end of its last row.
const OVERLAP_SHARE: u64 = 16;

/// Where a table's rows are, and their form.
#[derive(Clone)]
pub(super) struct Table {
    pub(super) text: Text,
    pub(super) delimiter: u8,
    /// With 0, records of any length count, and none of their cells is kept.
    pub(super) width: usize,
    /// Whether a row may lack its last cells.
    pub(super) has_short_rows: bool,
    pub(super) first: Position,
    pub(super) end: End,
    /// Whether a last row that looks like totals is an error.
    pub(super) refuses_totals: bool,
    /// For the markers of nulls above such a row.
    pub(super) conventions: Arc<Conventions>,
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
    /// If the table may end with totals.
    edges: Option<Edges>,
    outcome: T,
}

/// Where a stretch ends.
#[derive(Clone, Copy)]
struct Bounds {
    cut: u64,
    /// How far a job looks for the end of its last row.
    limit: u64,
    /// Whether nothing follows that.
    ends_text: bool,
}

/// The first and the last row of a stretch.
struct Edges {
    first: Row,
    last: Row,
    lines_above_last: u64,
}

struct Shared {
    table: Table,
    window: Window,
    spare_cells: Mutex<Vec<Cells>>,
}

pub(super) struct Pass<T> {
    shared: Arc<Shared>,
    jobs: JobQueue<(Bounds, Option<Done<T>>)>,
    next_cut: u64,
    next: Position,
    /// No stretch starts at this byte or later.
    last_start: u64,
    /// Those of all rows so far, with the lines counted from the start of the file.
    edges: Option<Edges>,
    /// Whether it has failed for that reason.
    pub(super) has_met_totals: bool,
}

impl<T: Send + 'static> Pass<T> {
    pub(super) fn new(table: Table) -> Result<Self> {
        let window = table.text.window()?;
        window.skip_to(table.first.byte);
        Ok(Self {
            jobs: JobQueue::default(),
            next_cut: table.first.byte,
            next: table.first,
            last_start: u64::MAX,
            edges: None,
            has_met_totals: false,
            shared: Arc::new(Shared { table, window, spare_cells: Mutex::default() }),
        })
    }

    /// Stops after about so many bytes of rows.
    pub(super) fn limited_to(self, bytes: u64) -> Self {
        Self { last_start: self.next.byte + bytes, ..self }
    }

    pub(super) fn extent(&self) -> Extent {
        self.shared.window.extent()
    }

    /// The rows that have been read.
    pub(super) fn rows(&self) -> u64 {
        self.next.row
    }

    /// The next stretch with rows. `work` may be given stretches that are further on, and others that
    /// are thrown away. The row in an error counts from the start of the table.
    pub(super) fn next(&mut self, work: &Work<T>) -> Result<Option<Stretch<T>>> {
        while !self.is_at_end() && self.next.byte < self.last_start {
            self.start_jobs(work);
            let (bounds, guessed) = self.jobs.pop().expect("a stretch is left");
            if self.next.byte >= bounds.cut {
                continue;
            }
            let (first, most_rows) = (self.next, self.rows_left());
            let done =
                match guessed.filter(|done| done.start == first.byte && done.rows <= most_rows) {
                    Some(done) => done,
                    None => (self.shared.read_surely(first, bounds, most_rows, work))
                        .map_err(|error| error.offset_row(first.row))?,
                };
            let Done { covered, rows, edges, outcome, .. } = done;
            self.advance(covered, rows, edges)?;
            if rows > 0 {
                return Ok(Some(Stretch { first, outcome }));
            }
        }
        Ok(None)
    }

    fn rows_left(&self) -> u64 {
        match self.shared.table.end {
            End::After(rows) => rows - self.next.row,
            End::OfFile => u64::MAX,
        }
    }

    fn is_at_end(&self) -> bool {
        self.rows_left() == 0 || self.shared.window.ends_at(self.next.byte)
    }

    fn start_jobs(&mut self, work: &Work<T>) {
        let Shared { table: Table { stretch_bytes, .. }, window, .. } = &*self.shared;
        while !self.jobs.is_full()
            && self.next_cut < self.last_start
            && !window.ends_at(self.next_cut)
        {
            let (from, cut) = (self.next_cut, window.reach(self.next_cut + stretch_bytes));
            // So no job waits for text to be decompressed.
            let limit = window.reach(cut + stretch_bytes / OVERLAP_SHARE);
            let bounds = Bounds { cut, limit, ends_text: window.ends_at(limit) };
            let (shared, work) = (self.shared.clone(), work.clone());
            self.jobs.push(3 * *stretch_bytes as usize, move || {
                (bounds, shared.read_by_guess(from, bounds, &work))
            });
            self.next_cut = cut;
        }
    }

    fn advance(&mut self, covered: Covered, rows: u64, edges: Option<Edges>) -> Result<()> {
        let first = self.next;
        self.next = Position {
            byte: first.byte + covered.bytes,
            line: first.line + covered.lines,
            row: first.row + rows,
        };
        // A job starts one byte early, to see whether a line ends there.
        self.shared.window.release(self.next.byte.saturating_sub(1));
        if let Some(own) = edges {
            self.edges = Some(Edges {
                first: self.edges.take().map_or(own.first, |earlier| earlier.first),
                last: own.last,
                lines_above_last: first.line - 1 + own.lines_above_last,
            });
        }
        let Some(edges) = self.edges.as_ref().filter(|_| self.next.row > 1 && self.is_at_end())
        else {
            return Ok(());
        };
        let table = &self.shared.table;
        let above =
            Table { end: End::After(self.next.row - 1), refuses_totals: false, ..table.clone() };
        if has_total_label(&edges.last) || is_total_of_above(&edges.last, &edges.first, above)? {
            self.has_met_totals = true;
            let place = place_of(edges.lines_above_last + 1, &table.text.name);
            return Err(may_be_totals(&place).at_row(0).offset_row(self.next.row - 1));
        }
        Ok(())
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

    fn read_by_guess<T>(&self, from: u64, bounds: Bounds, work: &Work<T>) -> Option<Done<T>> {
        let (table, Bounds { cut, limit, ends_text }) = (&self.table, bounds);
        let is_first = from == table.first.byte;
        let buffered_from = from - u64::from(!is_first);
        self.with_cells(|cells| {
            let buffer = cells.buffer((limit - buffered_from) as usize, ends_text);
            self.window.at(buffered_from).read_exact(buffer).ok()?;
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
                    let input = self.window.at(start).take(limit - start);
                    let records = Records::new(input, &table.text.name, table.delimiter);
                    let covered = self.copy(records, least_len, u64::MAX, cells).ok()?;
                    (start + covered.bytes < limit || ends_text).then_some(covered)?
                }
            };
            Some(self.conclude(start, covered, cells, work))
        })
    }

    fn read_surely<T>(
        &self,
        first: Position,
        Bounds { cut, limit, ends_text }: Bounds,
        most_rows: u64,
        work: &Work<T>,
    ) -> Result<Done<T>> {
        let table = &self.table;
        let least_len = cut - first.byte;
        self.with_cells(|cells| {
            let buffer = cells.buffer((limit - first.byte) as usize, ends_text);
            let read = self.window.at(first.byte).read_exact(buffer);
            read.map_err(|cause| cannot_read(&table.text.name, cause))?;
            let regular = cells.split_regular(0, least_len as usize, table.delimiter, table.width);
            let covered = match regular.filter(|_| cells.len() as u64 <= most_rows) {
                Some(covered) => covered,
                None => {
                    let mut records = Records::new(
                        self.window.leading_from(first.byte),
                        &table.text.name,
                        table.delimiter,
                    );
                    records.line = first.line;
                    self.copy(records, least_len, most_rows, cells)?
                }
            };
            Ok(self.conclude(first.byte, covered, cells, work))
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
                check_width(&records, width, self.table.has_short_rows).map_err(at_row)?;
            }
            cells.copy_row(&records, records.first_line - first_line);
        }
        cells.finish_copying();
        Ok(Covered { bytes: records.bytes_read, lines: records.line - first_line })
    }

    fn conclude<T>(
        &self,
        start: u64,
        covered: Covered,
        cells: &mut Cells,
        work: &Work<T>,
    ) -> Done<T> {
        let last = cells.len().checked_sub(1).filter(|_| self.table.refuses_totals);
        let edges = last.map(|last| Edges {
            first: cells.row(0, self.table.width),
            last: cells.row(last, self.table.width),
            lines_above_last: cells.lines_above_last(covered),
        });
        Done { start, covered, rows: cells.len() as u64, edges, outcome: work(cells) }
    }
}

fn first_line_len(text: &[u8]) -> Option<usize> {
    let end = memchr::memchr2(b'\n', b'\r', text)?;
    Some(end + 1 + usize::from(text[end..].starts_with(b"\r\n")))
}
