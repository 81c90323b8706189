//! What a Parquet footer says of its row groups.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use decilane_array::internal::{Pruner, ValueRange, find_column};
use decilane_arrow::from_arrow;
use decilane_dtype::{Result, error};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, Type};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::page_index::wanted_rows;
use super::parquet_writers::{Trust, trust_in};
use super::read_parquet::ParquetFile;
use super::{column_names, guarded};

pub(super) struct RowGroup {
    pub(super) index: usize,
    /// Counted from the start of the file.
    pub(super) first_row: u64,
    /// The rows that are yet to be read, counted from there.
    pub(super) wanted: VecDeque<Range<usize>>,
    /// About the size of the wanted columns, decoded.
    pub(super) bytes: usize,
}

/// The row groups in which the pruner's condition may hold.
pub(super) fn row_groups(
    file: &ParquetFile,
    pruner: &Pruner,
    positions: &[usize],
) -> Result<Vec<RowGroup>> {
    let (title, names) = (&file.title, column_names(&file.columns.schema));
    let tested = pruner.columns().into_iter();
    let tested: HashMap<_, _> =
        tested.filter_map(|name| Some((name, find_column(&names, name).ok()?))).collect();
    let leaves =
        Vec::from_iter(positions.iter().filter_map(|&position| file.columns.leaves[position]));

    let (mut groups, mut start) = (Vec::new(), 0u64);
    for (index, group) in file.metadata.row_groups().iter().enumerate() {
        let end = row_count(group).and_then(|len| start.checked_add(len)).ok_or_else(|| {
            error!(InvalidData, "cannot read {title}: a row group's count of rows is damaged")
        })?;
        let first_row = std::mem::replace(&mut start, end);
        let mut ranges = HashMap::new();
        let may_hold = pruner.may_hold(&mut |name| {
            let range = || {
                let &position = tested.get(name)?;
                guarded(title, || range_in(file, group, position).ok_or("")).ok()
            };
            ranges.entry(name.to_owned()).or_insert_with(|| range().unwrap_or_default()).clone()
        });
        if may_hold {
            // The encoded size says little of numbers and of text in a dictionary.
            let size = |&leaf: &usize| {
                group.column(leaf).uncompressed_size().max(group.num_rows().saturating_mul(8))
            };
            let bytes = leaves.iter().map(size).fold(0, i64::saturating_add) as usize;
            groups.push(RowGroup {
                index,
                first_row,
                wanted: wanted_rows(file, index, pruner, &tested).into(),
                bytes,
            });
        }
    }
    Ok(groups)
}

/// `None` unless a column bears the count out. One that repeats may have more values than rows.
fn row_count(group: &RowGroupMetaData) -> Option<u64> {
    let rows = group.num_rows();
    let repeats = |column: &ColumnChunkMetaData| column.column_descr().max_rep_level() > 0;
    let all_repeat = group.columns().iter().all(repeats);
    let agrees = |column: &ColumnChunkMetaData| {
        column.num_values() == rows || (all_repeat && column.num_values() > rows)
    };
    let is_borne_out =
        group.columns().iter().any(agrees) || (group.columns().is_empty() && rows == 0);
    u64::try_from(rows).ok().filter(|_| is_borne_out)
}

pub(super) fn trust_in_column(file: &ParquetFile, leaf: usize) -> Trust {
    let footer = file.metadata.file_metadata();
    let physical_type = footer.schema_descr().column(leaf).physical_type();
    // Without an order by type, writers compared bytes as signed, which is wrong for decimals too.
    let is_ordered = matches!(footer.column_order(leaf), ColumnOrder::TYPE_DEFINED_ORDER(_))
        && physical_type != Type::INT96;
    match trust_in(footer.created_by().unwrap_or_default(), physical_type) {
        Trust::All if !is_ordered => Trust::NullCounts,
        trust => trust,
    }
}

pub(super) fn converter_for(
    file: &ParquetFile,
    position: usize,
) -> Option<StatisticsConverter<'_>> {
    let (field, stored) =
        (file.columns.schema.field(position), file.metadata.file_metadata().schema_descr());
    StatisticsConverter::from_column_index(file.columns.leaves[position]?, field, stored).ok()
}

fn range_in(file: &ParquetFile, group: &RowGroupMetaData, position: usize) -> Option<ValueRange> {
    let leaf = file.columns.leaves[position]?;
    let (statistics, trust) = (group.column(leaf).statistics()?, trust_in_column(file, leaf));
    let mut range = ValueRange::default();
    if let Some(nulls) = statistics.null_count_opt().filter(|_| trust != Trust::Nothing) {
        range = range.nulls(nulls, group.num_rows() as u64);
    }
    if trust != Trust::All || statistics.is_min_max_deprecated() {
        return Some(range);
    }
    let converter = converter_for(file, position)?;
    let [least, greatest] = [converter.row_group_mins([group]), converter.row_group_maxes([group])]
        .map(|bound| from_arrow(&bound.ok()?).ok()?.scalar_at(0).ok());
    Some(range.bounds(least, greatest))
}
