//! What a table holds, found by reading all of it.

use decilane_array::internal::BatchOrigin;
use decilane_array::{Accumulator, Aggregate, count};
use decilane_dtype::{Note, Result, Scalar};
use decilane_file::ColumnStorage;

use crate::part::{Columns, Part};
use crate::reader::Table;
use crate::{ScanOptions, TableReader};

/// The size of a table and the content of its columns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableSummary {
    /// The number of rows.
    pub row_count: u64,
    /// Every column, in order.
    pub columns: Vec<ColumnSummary>,
    /// Where the reading rests on a guess.
    pub notes: Vec<Note>,
}

/// The content of one column.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// The name.
    pub name: String,
    /// The name of the type, also if that is not supported.
    pub type_name: String,
    /// `None` if the values cannot be read.
    pub null_count: Option<u64>,
    /// The least and the greatest value, if there is one and it can be read.
    pub range: Option<(Scalar, Scalar)>,
    /// For a single Vortex file, how the column is stored.
    pub storage: Option<ColumnStorage>,
}

impl TableReader {
    /// Reads every column that can be read, in the types that `options` declares. The figures come
    /// from the values, never from a file's own statistics.
    pub fn summarize(self, options: &ScanOptions) -> Result<TableSummary> {
        let mut columns = match &self.0.table {
            Table::One(part) => outline(part, true)?,
            Table::Many(files) => outline(&files.first(&self.0.options)?, false)?,
        };
        let readable =
            Vec::from_iter((0..columns.len()).filter(|&at| columns[at].type_name.is_empty()));
        let scan = self.scan_columns(Columns::Readable, options)?;
        let notes = scan.notes();
        let mut tallies = Vec::new();
        for (&position, field) in readable.iter().zip(scan.schema().fields()) {
            columns[position].type_name = field.dtype().to_string();
            let start = |aggregate| Accumulator::try_new(aggregate, field.dtype());
            tallies.push((start(Aggregate::Min)?, start(Aggregate::Max)?, 0));
        }
        let mut row_count = 0;
        for batch in scan {
            let batch = batch?;
            let start = batch.first_row().unwrap_or(row_count);
            for (index, (least, greatest, nulls)) in tallies.iter_mut().enumerate() {
                let column = &batch.columns()[index];
                let valid = least.update(column).and(greatest.update(column)).and(count(column));
                let name = &columns[readable[index]].name;
                *nulls += (column.len()
                    - valid
                        .map_err(|error| batch.blame(error.in_column(name).offset_row(start)))?)
                    as u64;
            }
            row_count += batch.len() as u64;
        }
        for (position, (least, greatest, nulls)) in readable.into_iter().zip(tallies) {
            columns[position].null_count = Some(nulls);
            columns[position].range =
                Some((least.finish()?, greatest.finish()?)).filter(|(least, _)| !least.is_null());
        }
        Ok(TableSummary { row_count, columns, notes })
    }
}

/// What is known of each column before it is read. Only one that cannot be read has a type.
fn outline(part: &Part, shows_storage: bool) -> Result<Vec<ColumnSummary>> {
    let own = part.own_columns();
    let summary = |(at, name): (usize, String)| {
        let position = own.get(at).map(|&(position, _)| position);
        let type_name = position.and_then(|position| part.source.unreadable_type(position));
        let storage = match position.filter(|_| shows_storage) {
            Some(position) => {
                part.source.storage(position).map_err(|error| error.in_column(&name))?
            }
            None => None,
        };
        Ok(ColumnSummary {
            name,
            type_name: type_name.unwrap_or_default(),
            null_count: None,
            range: None,
            storage,
        })
    };
    part.column_names().into_iter().enumerate().map(summary).collect()
}
