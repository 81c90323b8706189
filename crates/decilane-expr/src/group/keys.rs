//! From the keys of a row to the number of its group, and back.
//!
//! Each column numbers its own values, with 0 for a null. With several columns, the pair of the
//! number so far and the next column's is numbered in turn.

use std::ops::Range;

use decilane_array::internal::{
    PrimitiveArrayInternals, Sortable, array_of_sortables, check_room_for_groups, integer_array,
    reserve,
};
use decilane_array::{Array, ArrayRef, Blocks, CastOptions, PrimitiveArray, Validity, cast};
use decilane_dtype::{DType, PType, Result, ResultStorage, bail, i256};
use decilane_lanes::internal::vectorized;
use decilane_lanes::{BLOCK_LEN, LaneVec, RowMask, block_ranges};

use super::BYTES_PER_VALUE;
use super::numbering::{Ids, Strings, Words};

/// Numbers are 32 bits, and a block adds at most one for each row.
const MAX_GROUPS: usize = i32::MAX as usize;

enum Column {
    Words(Words),
    Strings(Strings),
}

/// One key column of a batch, with its nulls.
enum Prepared {
    /// The rows' numbers, found once for each value that the encoding stores.
    Numbered(ArrayRef),
    Words(ArrayRef),
    Strings(Sortable),
}

pub(super) struct KeyColumns(Vec<(Prepared, Validity)>);

pub(super) struct KeyReader<'a> {
    source: &'a Prepared,
    validity: &'a Validity,
    blocks: Option<Blocks<'a>>,
    scratch: LaneVec,
}

impl KeyColumns {
    pub(super) fn readers(&self) -> Result<Vec<KeyReader<'_>>> {
        self.0.iter().map(|(source, validity)| KeyReader::try_new(source, validity)).collect()
    }
}

impl<'a> KeyReader<'a> {
    fn try_new(source: &'a Prepared, validity: &'a Validity) -> Result<Self> {
        let blocks = match source {
            Prepared::Numbered(array) | Prepared::Words(array) => Some(array.blocks()?),
            Prepared::Strings(_) => None,
        };
        Ok(Self { source, validity, blocks, scratch: LaneVec::default() })
    }
}

impl Column {
    fn new(dtype: &DType) -> Self {
        let is_wide = dtype.as_decimal().is_some_and(|decimal| decimal.precision() > 18);
        if dtype.is_integer_backed() && !is_wide {
            Self::Words(Words::default())
        } else {
            Self::Strings(Strings::default())
        }
    }

    fn len(&self) -> usize {
        1 + match self {
            Self::Words(words) => words.values.len(),
            Self::Strings(strings) => strings.len(),
        }
    }

    fn by_row(&self, array: &ArrayRef) -> Result<Prepared> {
        Ok(match self {
            Self::Words(_) => Prepared::Words(array.clone()),
            Self::Strings(_) => Prepared::Strings(Sortable::of(array)?),
        })
    }

    fn number_all(&mut self, values: &ArrayRef) -> Result<ArrayRef> {
        let (source, validity) = (self.by_row(values)?, values.validity()?);
        let (mut reader, mut ids) = (KeyReader::try_new(&source, &validity)?, [0; BLOCK_LEN]);
        let mut numbers = Vec::with_capacity(values.len());
        for rows in block_ranges(values.len()) {
            self.number(&mut reader, rows.clone(), &RowMask::first(rows.len()), &mut ids)?;
            numbers.extend(ids[..rows.len()].iter().map(|&id| u64::from(id)));
        }
        // Narrow numbers are quicker to spread over the rows.
        let ptype = if self.len() <= 256 { PType::U8 } else { PType::U32 };
        PrimitiveArray::from_words(numbers, ptype, Validity::NonNullable).map(Array::into_array)
    }

    /// Sets the ids of the rows in `keep`.
    fn number(
        &mut self,
        reader: &mut KeyReader<'_>,
        rows: Range<usize>,
        keep: &RowMask,
        ids: &mut Ids,
    ) -> Result<()> {
        let valid = reader.validity.block(rows.clone()).map_or(*keep, |valid| valid & *keep);
        let block = reader.blocks.as_mut().map(|blocks| blocks.read(rows.clone())).transpose()?;
        match (reader.source, block, &mut *self) {
            (Prepared::Numbered(_), Some(block), _) => {
                ids[..rows.len()].copy_from_slice(block.to_slice(&mut reader.scratch));
            }
            (_, Some(block), Self::Words(words)) => {
                words.number(block.to_slice(&mut reader.scratch), &valid, 1, ids)?;
            }
            (Prepared::Strings(values), _, Self::Strings(strings)) => {
                strings.number(|row| values.get(rows.start + row), &valid, 1, ids)?;
            }
            _ => unreachable!("the column prepared its own source"),
        }
        keep.without(valid).for_each(|row| ids[row] = 0);
        check_count(self.len())
    }

    /// The numbers in the order of their values, with the null last.
    fn sorted(&self, dtype: &DType) -> Result<Vec<u32>> {
        let order = match self {
            Self::Words(words) => {
                let flip = if dtype.storage_ptype() == Some(PType::U64) { i64::MIN } else { 0 };
                sorted_by_key(words.values.iter().map(|word| word ^ flip))
            }
            Self::Strings(strings) => {
                // Most strings differ in their first bytes, which then need no second look.
                sorted_by_key((0..strings.len()).map(|number| {
                    let (string, mut head) = (strings.get(number), [0; 8]);
                    head.iter_mut().zip(string).for_each(|(slot, &byte)| *slot = byte);
                    (u64::from_be_bytes(head), string)
                }))
            }
        };
        Ok(order?.into_iter().map(|number| number + 1).chain([0]).collect())
    }

    fn to_array(&self, dtype: &DType, numbers: &[u32]) -> Result<ArrayRef> {
        let indices = numbers.iter().map(|&number| (number as usize).checked_sub(1));
        let array = match self {
            Self::Words(words) => integer_array(
                dtype,
                ResultStorage::ByValue,
                indices.map(|index| Ok(index.map(|at| i256::from(words.values[at])))),
            )?,
            Self::Strings(strings) => array_of_sortables(
                dtype,
                &Vec::from_iter(indices.map(|index| index.map(|at| strings.get(at)))),
            )?,
        };
        cast(&array, dtype, CastOptions::new())
    }
}

fn check_count(count: usize) -> Result<()> {
    if count > MAX_GROUPS {
        bail!(InvalidArgument, "a query may have at most {MAX_GROUPS} groups");
    }
    Ok(())
}

/// The positions of some keys, in the keys' order.
fn sorted_by_key<K: Ord + Send>(keys: impl Iterator<Item = K>) -> Result<Vec<u32>> {
    let len = keys.size_hint().0;
    // The positions are copied, and ranked, while the keys are still held.
    check_room_for_groups(len, size_of::<(K, u32)>() + 3 * size_of::<u32>())?;
    let mut pairs = Vec::new();
    reserve(&mut pairs, len)?;
    pairs.extend(keys.zip(0..));
    decilane_threads::sort(&mut pairs);
    Ok(pairs.into_iter().map(|(_, position)| position).collect())
}

fn ranks(order: &[u32]) -> Vec<u32> {
    let mut ranks = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&number, rank)| ranks[number as usize] = rank);
    ranks
}

/// The bits of each number in a pair of small ones, whose word is then small too.
const SMALL_BITS: u32 = 8;

#[inline(always)]
fn pair(first: u32, second: u32) -> i64 {
    if (first | second) >> SMALL_BITS == 0 {
        i64::from(first << SMALL_BITS | second)
    } else {
        !(i64::from(first) << 32 | i64::from(second))
    }
}

fn unpair(word: i64) -> (u32, u32) {
    if word >= 0 {
        (word as u32 >> SMALL_BITS, word as u32 % (1 << SMALL_BITS))
    } else {
        ((!word >> 32) as u32, !word as u32)
    }
}

pub(super) struct Keys {
    columns: Vec<(DType, Column)>,
    /// One for each column after the first.
    pairs: Vec<Words>,
    /// The numbers of the next column, and the pairs.
    scratch: Option<Box<(Ids, [i64; BLOCK_LEN])>>,
}

impl Keys {
    pub(super) fn new<'a>(dtypes: impl Iterator<Item = &'a DType>) -> Self {
        let columns = Vec::from_iter(dtypes.map(|dtype| (dtype.clone(), Column::new(dtype))));
        let pairs = columns.iter().skip(1).map(|_| Words::default()).collect();
        Self { columns, pairs, scratch: None }
    }

    pub(super) fn has_no_column(&self) -> bool {
        self.columns.is_empty()
    }

    /// How many groups have a number.
    pub(super) fn len(&self) -> usize {
        match (self.pairs.last(), self.columns.first()) {
            (Some(pairs), _) => pairs.values.len(),
            (None, only) => only.map_or(1, |(_, column)| column.len()),
        }
    }

    /// The bytes of the keys that are no words.
    pub(super) fn string_bytes(&self) -> usize {
        let of_column = |(_, column): &(DType, Column)| match column {
            Column::Words(_) => 0,
            Column::Strings(strings) => strings.total_bytes(),
        };
        self.columns.iter().map(of_column).sum()
    }

    pub(super) fn prepare<'a>(
        &mut self,
        arrays: impl IntoIterator<Item = &'a ArrayRef>,
    ) -> Result<KeyColumns> {
        let prepared = self.columns.iter_mut().zip(arrays).map(|((_, column), array)| {
            let numbered =
                array.encoding().map_distinct(&mut |values| column.number_all(values).ok());
            let source =
                numbered.map_or_else(|| column.by_row(array), |all| Ok(Prepared::Numbered(all)));
            Ok((source?, array.validity()?))
        });
        prepared.collect::<Result<_>>().map(KeyColumns)
    }

    /// Sets the group of each row in `keep`.
    pub(super) fn number(
        &mut self,
        readers: &mut [KeyReader<'_>],
        rows: Range<usize>,
        keep: &RowMask,
        ids: &mut Ids,
    ) -> Result<()> {
        for (index, ((_, column), reader)) in self.columns.iter_mut().zip(readers).enumerate() {
            let Some(pairs) = index.checked_sub(1).map(|before| &mut self.pairs[before]) else {
                column.number(reader, rows.clone(), keep, ids)?;
                continue;
            };
            let (next_ids, words) =
                &mut **self.scratch.get_or_insert_with(|| Box::new(([0; _], [0; _])));
            column.number(reader, rows.clone(), keep, next_ids)?;
            vectorized(
                #[inline(always)]
                || {
                    for (word, (&first, &second)) in
                        words.iter_mut().zip(ids.iter().zip(&*next_ids))
                    {
                        *word = pair(first, second);
                    }
                },
            );
            pairs.number(words, keep, 0, ids)?;
            check_count(pairs.values.len())?;
        }
        Ok(())
    }

    /// All groups, in the order of their keys.
    pub(super) fn sorted(&self) -> Result<Vec<u32>> {
        let mut orders = self.columns.iter().map(|(dtype, column)| column.sorted(dtype));
        let first = orders.next().unwrap_or(Ok(vec![0]))?;
        self.pairs.iter().zip(orders).try_fold(first, |so_far, (pairs, next)| {
            let (so_far, next) = (ranks(&so_far), ranks(&next?));
            let pairs = pairs.values.iter().map(|&word| unpair(word));
            sorted_by_key(
                pairs.map(|(a, b)| {
                    u64::from(so_far[a as usize]) << 32 | u64::from(next[b as usize])
                }),
            )
        })
    }

    /// The keys of some groups.
    pub(super) fn to_arrays(&self, groups: &[u32]) -> Result<Vec<ArrayRef>> {
        check_room_for_groups(groups.len(), BYTES_PER_VALUE * self.columns.len())?;
        let (mut so_far, mut by_column) = (groups.to_vec(), Vec::new());
        for pairs in self.pairs.iter().rev() {
            let (earlier, own) = so_far.iter().map(|&id| unpair(pairs.values[id as usize])).unzip();
            so_far = earlier;
            by_column.push(own);
        }
        by_column.push(so_far);
        let columns = self.columns.iter().zip(by_column.iter().rev());
        columns.map(|((dtype, column), numbers)| column.to_array(dtype, numbers)).collect()
    }
}
