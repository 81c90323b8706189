//! What a page index says of the rows in a row group.

use std::collections::HashMap;
use std::ops::Range;

use decilane_array::internal::{Pruner, ValueRange};
use decilane_arrow::from_arrow;
use parquet::file::metadata::page_index::PageIndexBuilder;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::reader::ChunkReader;

use super::early_filter::joined;
use super::guarded;
use super::parquet_writers::Trust;
use super::read_parquet::ParquetFile;
use super::row_groups::{converter_for, trust_in_column};

struct PageRange {
    first_row: usize,
    values: ValueRange,
}

/// The rows of a group in which the pruner's condition may hold. `tested` has the position of each of its columns.
pub(super) fn wanted_rows(
    file: &ParquetFile,
    group: usize,
    pruner: &Pruner,
    tested: &HashMap<&str, usize>,
) -> Vec<Range<usize>> {
    let indexed = tested.iter().filter_map(|(&name, &position)| {
        Some((name, guarded(&file.title, || pages_of(file, group, position).ok_or("")).ok()?))
    });
    let indexed = HashMap::<_, _>::from_iter(indexed);
    let mut cuts = Vec::from_iter(indexed.values().flatten().map(|page| page.first_row));
    cuts.extend([0, file.metadata.row_group(group).num_rows() as usize]);
    cuts.sort_unstable();
    cuts.dedup();
    let may_hold = |rows: &Range<usize>| {
        let range_in = |pages: &Vec<PageRange>| {
            pages[pages.partition_point(|page| page.first_row <= rows.start) - 1].values.clone()
        };
        indexed.is_empty()
            || pruner.may_hold(&mut |name| indexed.get(name).map(range_in).unwrap_or_default())
    };
    joined(cuts.windows(2).map(|pair| pair[0]..pair[1]).filter(may_hold))
}

/// `None` unless the column has several pages, and an index that is sound and can be believed.
fn pages_of(file: &ParquetFile, group: usize, position: usize) -> Option<Vec<PageRange>> {
    let leaf =
        file.columns.leaves[position].filter(|&leaf| trust_in_column(file, leaf) == Trust::All)?;
    let stored = file.metadata.row_group(group).column(leaf);
    let read = |bytes: Range<u64>| {
        file.file.get_bytes(bytes.start, usize::try_from(bytes.end - bytes.start).ok()?).ok()
    };
    let (locations, bounds) = (stored.offset_index_range()?, stored.column_index_range()?);
    let locations = decode_offset_index(&read(locations)?).ok()?;

    let rows = file.metadata.row_group(group).num_rows();
    let cuts = Vec::from_iter(
        locations.page_locations().iter().map(|page| page.first_row_index).chain([rows]),
    );
    let page_count = cuts.len() - 1;
    if page_count < 2 || cuts[0] != 0 || !cuts.is_sorted_by(|a, b| a < b) {
        return None;
    }
    let bounds = decode_column_index(&read(bounds)?, stored.column_type()).ok()?;
    if bounds.num_pages() != page_count as u64 {
        return None;
    }
    let null_counts =
        Vec::from_iter((0..page_count).map(|page| u64::try_from(bounds.null_count(page)?).ok()));

    let mut index = PageIndexBuilder::new(1, leaf + 1);
    index.try_put_column_index(bounds, 0, leaf).ok()?;
    index.try_put_offset_index(locations, 0, leaf).ok()?;
    let (index, converter) = (index.build(), converter_for(file, position)?);
    let least = converter.data_page_mins(&index, [&0]).ok()?;
    let greatest = converter.data_page_maxes(&index, [&0]).ok()?;
    let range_of = |page: usize| {
        let [least, greatest] =
            [&least, &greatest].map(|all| from_arrow(&all.slice(page, 1)).ok()?.scalar_at(0).ok());
        let values = ValueRange::default().bounds(least, greatest);
        let len = (cuts[page + 1] - cuts[page]) as u64;
        let values =
            null_counts[page].into_iter().fold(values, |values, nulls| values.nulls(nulls, len));
        PageRange { first_row: cuts[page] as usize, values }
    };
    Some((0..page_count).map(range_of).collect())
}
