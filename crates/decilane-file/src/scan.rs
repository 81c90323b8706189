//! The batches of some columns.

use std::collections::HashMap;
use std::ops::Range;

use decilane_array::internal::{Pruner, ValueRange, find_column};
use decilane_array::{ArrayRef, Batch, Condition, Field, Schema};
use decilane_dtype::{ErrorKind, Result};
use decilane_threads::side_by_side;

use crate::VortexFile;
use crate::column::{Held, Place, Reader};
use crate::layout::FLAT;
use crate::zone_map::ZoneReader;

/// The most rows in a batch.
const BATCH_ROWS: u64 = 1 << 16;

/// The rows of a [`VortexFile`], in order and in the encodings in which they are stored.
///
/// A batch ends where a chunk of any column does. Each knows its [first row](Batch::first_row), and
/// the rows in an error count from the start of the file.
pub struct VortexScan {
    reader: Reader,
    schema: Schema,
    /// The path of each column, and what it holds decoded.
    columns: Vec<(Vec<usize>, Held)>,
    pruner: Pruner,
    /// For each name in the condition.
    zones: HashMap<String, ZoneReader>,
    rows_left: Range<u64>,
}

impl VortexScan {
    pub(crate) fn try_new(file: VortexFile, positions: &[usize]) -> Result<Self> {
        let (names, mut fields, mut columns) = (file.column_names(), Vec::new(), Vec::new());
        for &position in positions {
            file.path_of(position)?;
            let dtype = file.column_type(position);
            fields.push(Field::new(
                names[position],
                dtype.map_err(|error| error.in_column(names[position]))?,
            ));
            columns.push((file.path_of(position)?, Held::default()));
        }
        if positions.is_empty() {
            check_row_count(&file)?;
        }
        let (schema, rows_left) = (Schema::from_iter(fields), 0..file.row_count());
        let pruner = Pruner::default();
        let zones = Default::default();
        Ok(Self { reader: Reader::new(file), schema, columns, pruner, zones, rows_left })
    }

    /// The columns being read.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Skips the zones whose ranges show that `condition` holds in none of their rows. The other
    /// zones come whole, so a filter is still needed.
    #[must_use]
    pub fn prune(self, condition: Condition) -> Self {
        self.pruned_by(Pruner::new(&condition))
    }

    /// Whether the condition may hold at a row, and where that could next change.
    fn judge(&mut self, row: u64) -> (bool, u64) {
        let mut end = self.rows_left.end;
        let may_hold = self.pruner.may_hold(&mut |name| {
            let Some(zones) = self.zones.get_mut(name) else {
                return ValueRange::default();
            };
            let (range, zone_end) = zones.range_at(&self.reader, row);
            end = end.min(zone_end);
            range
        });
        (may_hold, end)
    }

    /// The next rows that are not pruned, up to a batch of them.
    fn next_rows(&mut self) -> Range<u64> {
        let mut rows = self.rows_left.start..self.rows_left.start;
        while rows.end < self.rows_left.end && rows.end - rows.start < BATCH_ROWS {
            match self.judge(rows.end) {
                (true, end) => rows.end = end.min(rows.start.saturating_add(BATCH_ROWS)),
                (false, end) if rows.is_empty() => rows = end..end,
                (false, _) => break,
            }
        }
        rows
    }

    fn read(&mut self, rows: Range<u64>) -> Result<Batch> {
        let (reader, file) = (&self.reader, &self.reader.file);
        let columns = self.columns.iter_mut().zip(self.schema.fields());
        let pieces = side_by_side(columns, |((path, held), field)| {
            let place = Place { layout: file.layout(), stored: file.stored_type(), path };
            reader.read(place, rows.clone(), held).map_err(|error| error.in_column(field.name()))
        });
        let pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
        let len =
            pieces.iter().map(ArrayRef::len).fold((rows.end - rows.start) as usize, usize::min);
        let columns = pieces.iter().map(|piece| piece.slice(0..len)).collect::<Result<_>>()?;
        Ok(Batch::try_new(self.schema.clone(), columns, len)?.starting_at(rows.start))
    }
}

/// With no column to read, nothing else would notice a damaged count.
fn check_row_count(file: &VortexFile) -> Result<()> {
    file.layout().check_row_counts()?;
    // A lone flat layout has the count nowhere else but in its array.
    if *file.layout().id == *FLAT && file.column_type(0).is_ok() {
        match VortexScan::try_new(file.clone(), &[0])?.next() {
            Some(Err(error)) if error.kind() != ErrorKind::Unsupported => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

#[easy_ext::ext(VortexScanInternals)]
#[doc(hidden)]
pub impl VortexScan {
    /// As [`prune`](VortexScan::prune), for a condition that serves many files.
    fn pruned_by(mut self, pruner: Pruner) -> VortexScan {
        let (file, names) = (&self.reader.file, self.reader.file.column_names());
        let zones = pruner.columns().into_iter().filter_map(|name| {
            let path = file.path_of(find_column(&names, name).ok()?).ok()?;
            Some((name.to_owned(), ZoneReader::new(path)))
        });
        self.zones = zones.collect();
        Self { pruner, ..self }
    }
}

impl Iterator for VortexScan {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        let rows = self.next_rows();
        let batch = (!rows.is_empty()).then(|| self.read(rows.clone()));
        self.rows_left.start = match &batch {
            Some(Ok(batch)) => rows.start + batch.len() as u64,
            _ => self.rows_left.end,
        };
        batch
    }
}

impl std::fmt::Debug for VortexScan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("VortexScan").field("schema", &self.schema).finish_non_exhaustive()
    }
}
