//! What a Parquet footer says of its row groups.

use std::collections::HashMap;
use std::ops::Range;

use decilane_array::{Condition, ValueRange, find_column};
use decilane_arrow::from_arrow;
use decilane_dtype::{Result, error};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, Encoding, Type};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::{column_names, guarded};

pub(super) struct RowGroup {
    pub(super) index: usize,
    /// Counted from the start of the file.
    pub(super) rows: Range<u64>,
    /// About the size of the wanted columns, decoded.
    pub(super) bytes: usize,
}

/// The row groups in which `condition` may hold.
pub(super) fn row_groups(
    title: &str,
    metadata: &ArrowReaderMetadata,
    condition: &Condition,
    positions: &[usize],
) -> Result<Vec<RowGroup>> {
    let names = column_names(metadata.schema());
    let leaves = condition.columns().into_iter().filter_map(|name| {
        let position = find_column(&names, name).ok()?;
        Some((name, (position, leaf_of(metadata, position)?)))
    });
    let leaves: HashMap<_, _> = leaves.collect();
    let wanted =
        Vec::from_iter(positions.iter().filter_map(|&position| leaf_of(metadata, position)));
    let (mut groups, mut start) = (Vec::new(), 0u64);
    for (index, group) in metadata.metadata().row_groups().iter().enumerate() {
        let end = u64::try_from(group.num_rows()).ok().and_then(|len| start.checked_add(len));
        let rows = start..end.ok_or_else(|| {
            error!(InvalidData, "cannot read {title}: a row group has no possible length")
        })?;
        start = rows.end;
        let mut ranges = HashMap::new();
        let may_hold = condition.may_hold(&mut |name| {
            let range = || {
                let &(position, leaf) = leaves.get(name)?;
                guarded(title, || range_in(metadata, group, position, leaf).ok_or("")).ok()
            };
            ranges.entry(name.to_owned()).or_insert_with(|| range().unwrap_or_default()).clone()
        });
        if may_hold {
            // The encoded size says little of numbers and of text in a dictionary.
            let size = |&leaf: &usize| {
                group.column(leaf).uncompressed_size().max(group.num_rows().saturating_mul(8))
            };
            let bytes = wanted.iter().map(size).fold(0, i64::saturating_add) as usize;
            groups.push(RowGroup { index, rows, bytes });
        }
    }
    Ok(groups)
}

/// The stored column of a field that is not nested.
pub(super) fn leaf_of(metadata: &ArrowReaderMetadata, position: usize) -> Option<usize> {
    let stored = metadata.parquet_schema();
    let leaf = (position..stored.num_columns())
        .find(|&leaf| stored.get_column_root_idx(leaf) == position)?;
    (!metadata.schema().field(position).data_type().is_nested()).then_some(leaf)
}

pub(super) fn is_all_dictionary(metadata: &ParquetMetaData, leaf: usize) -> bool {
    metadata.row_groups().iter().all(|group| {
        group.column(leaf).page_encoding_stats_mask().is_some_and(|pages| {
            pages.is_only(Encoding::RLE_DICTIONARY) || pages.is_only(Encoding::PLAIN_DICTIONARY)
        })
    })
}

fn range_in(
    metadata: &ArrowReaderMetadata,
    group: &RowGroupMetaData,
    position: usize,
    leaf: usize,
) -> Option<ValueRange> {
    let statistics = group.column(leaf).statistics()?;
    let mut range = ValueRange::default();
    if let Some(nulls) = statistics.null_count_opt() {
        range = range.nulls(nulls, group.num_rows() as u64);
    }
    // Without an order by type, writers compared bytes as signed, which is wrong for decimals too.
    let order = metadata.metadata().file_metadata().column_order(leaf);
    // parquet-cpp did so under that order too, until pyarrow 4 gave it another name.
    let writer = metadata.metadata().file_metadata().created_by().unwrap_or_default();
    let is_bytes =
        matches!(statistics.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
    if statistics.is_min_max_deprecated()
        || (is_bytes && writer.starts_with("parquet-cpp version"))
        || !matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_))
        || statistics.physical_type() == Type::INT96
    {
        return Some(range);
    }
    let field = metadata.schema().field(position);
    let converter =
        StatisticsConverter::from_column_index(leaf, field, metadata.parquet_schema()).ok()?;
    let [least, greatest] = [converter.row_group_mins([group]), converter.row_group_maxes([group])]
        .map(|bound| from_arrow(&bound.ok()?).ok()?.scalar_at(0).ok());
    Some(range.bounds(least, greatest))
}
