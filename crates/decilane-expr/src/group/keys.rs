//! From the keys of a row to the number of its group, and back.
//!
//! Each column numbers its own values, with 0 for a null. With several columns, the pair of the
//! number so far and the next column's is numbered in turn.

use std::ops::Range;

use decilane_array::internal::{
    CanonicalInternals, DictArrayInternals, PrimitiveArrayInternals, Sortable, array_of_sortables,
};
use decilane_array::{
    Array, ArrayRef, Blocks, Canonical, CastOptions, DictArray, PrimitiveArray, Validity, cast,
};
use decilane_dtype::{DType, PType, Result, bail};
use decilane_lanes::internal::Output;
use decilane_lanes::{BLOCK_LEN, Block, LaneType, LaneVec, Lanes, RowMask, block_ranges};

use super::dealing::PARTITION_BITS;
use super::heads::{Headed, common_start};
use super::numbering::{Ids, Strings, Words};
use super::pairs::{PairedRows, Pairs, unpair};
use super::ranking::Ranking;

/// Numbers are 32 bits, and a block adds at most one for each row.
const MAX_GROUPS: usize = i32::MAX as usize;

/// A dictionary with more values for each row of a batch is not numbered ahead of its rows.
const VALUES_PER_ROW: usize = 2;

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

/// Whether keys of a type are numbered as words, and not as strings.
pub(super) fn fits_word(dtype: &DType) -> bool {
    let is_wide = matches!(dtype, DType::UInt256(_))
        || dtype.as_decimal().is_some_and(|decimal| decimal.precision() > 18);
    dtype.is_integer_backed() && !is_wide
}

impl Column {
    fn new(dtype: &DType) -> Self {
        if fits_word(dtype) {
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
            (Prepared::Strings(values), _, Self::Strings(strings)) => match values {
                Sortable::Text(texts) => {
                    let (text, offsets) =
                        (&texts.bytes()[..], &texts.offsets()[rows.start..=rows.end]);
                    strings.number(
                        |row| &text[offsets[row] as usize..offsets[row + 1] as usize],
                        &valid,
                        1,
                        ids,
                    )?
                }
                fixed => strings.number(|row| fixed.get(rows.start + row), &valid, 1, ids)?,
            },
            _ => unreachable!("the column prepared its own source"),
        }
        keep.without(valid).for_each(|row| ids[row] = 0);
        check_count(self.len())
    }
}

/// A value or a group, by its number in one set of keys.
#[derive(Clone, Copy, Default)]
pub(super) struct Numbered {
    pub(super) set: u32,
    pub(super) number: u32,
}

/// The same column in every set.
enum Columns<'a> {
    Words(Vec<&'a [i64]>),
    Strings(Vec<&'a Strings>),
}

impl<'a> Columns<'a> {
    fn of(sets: &[&'a Keys], index: usize) -> Self {
        let (mut words, mut strings) = (Vec::new(), Vec::new());
        for keys in sets {
            match &keys.columns[index].values {
                Column::Words(own) => words.push(&own.values[..]),
                Column::Strings(own) => strings.push(own),
            }
        }
        if strings.is_empty() { Self::Words(words) } else { Self::Strings(strings) }
    }

    /// Ranks the numbers that count, with the null last.
    fn rank(
        &self,
        dtype: &DType,
        counts: &(impl Fn(usize, u32) -> bool + Sync),
    ) -> Result<Ranking> {
        let (mut ranking, sets) = match self {
            Self::Words(sets) => {
                let flip = if dtype.storage_ptype() == Some(PType::U64) { i64::MIN } else { 0 };
                let keys_of = |set: usize| {
                    sets[set]
                        .iter()
                        .map(move |word| word ^ flip)
                        .zip(1..)
                        .filter(move |&(_, number)| counts(set, number))
                };
                (Ranking::of(sets.len(), keys_of)?, sets.len())
            }
            Self::Strings(sets) => {
                let skipped = common_start(sets);
                let keys_of = |set: usize| {
                    let numbers =
                        (1..=sets[set].len() as u32).filter(move |&number| counts(set, number));
                    numbers.map(move |number| {
                        (Headed::of(&sets[set].get(number as usize - 1)[skipped..]), number)
                    })
                };
                (Ranking::of(sets.len(), keys_of)?, sets.len())
            }
        };
        ranking.push_last((0..sets).filter(|&set| counts(set, 0)));
        Ok(ranking)
    }

    fn to_array(&self, dtype: &DType, values: &[Numbered]) -> Result<ArrayRef> {
        let place =
            |value: &Numbered| Some((value.set as usize, (value.number as usize).checked_sub(1)?));
        let array = match self {
            Self::Words(sets) => {
                let words = Vec::from_iter(
                    values.iter().map(|value| place(value).map_or(0, |(set, at)| sets[set][at])),
                );
                let are_valid = || values.iter().map(|value| value.number > 0);
                let validity = if are_valid().all(|is_valid| is_valid) {
                    Validity::AllValid
                } else {
                    are_valid().collect()
                };
                array_of_words(dtype, words, validity)?
            }
            Self::Strings(sets) => {
                let strings =
                    values.iter().map(|value| place(value).map(|(set, at)| sets[set].get(at)));
                array_of_sortables(dtype, &Vec::from_iter(strings))?
            }
        };
        cast(&array, dtype, CastOptions::new())
    }
}

fn array_of_words(dtype: &DType, words: Vec<i64>, validity: Validity) -> Result<ArrayRef> {
    let mut output = match dtype.storage_ptype().and_then(LaneType::of_ptype) {
        Some(lane_type) => Output::fixed(lane_type, words.len())?,
        None => Output::narrowest(words.len()),
    };
    words
        .chunks(BLOCK_LEN)
        .try_for_each(|block| output.push(Block::new(Lanes::I64(block)), None))?;
    Canonical::from_output(dtype, output, validity).map(Canonical::into_array)
}

/// Ranks the groups that have rows, of sets with the same columns.
pub(super) fn rank_groups(
    sets: &[&Keys],
    has_rows: impl Fn(usize, u32) -> bool + Sync,
) -> Result<Ranking> {
    let columns = &sets[0].columns;
    let Some(last) = columns.len().checked_sub(1) else {
        let mut only = Ranking::default();
        only.push_last(0..sets.len());
        return Ok(only);
    };
    if last == 0 {
        return Columns::of(sets, 0).rank(&columns[0].dtype, &has_rows);
    }
    let ranks_in_column = |index: usize| -> Result<Vec<Vec<u32>>> {
        let ranking = Columns::of(sets, index).rank(&columns[index].dtype, &|_, _| true)?;
        Ok(ranking.by_number(sets.iter().map(|keys| keys.columns[index].values.len())))
    };
    let mut so_far = ranks_in_column(0)?;
    let mut ranking = Ranking::default();
    for index in 1..=last {
        let (earlier, next, has_rows) = (&so_far, &ranks_in_column(index)?, &has_rows);
        let pairs_of = |set: usize| sets[set].pairs[index - 1].words();
        ranking = Ranking::of(sets.len(), |set| {
            let pairs = pairs_of(set)
                .iter()
                .zip(0..)
                .filter(move |&(_, number)| index < last || has_rows(set, number));
            pairs.map(move |(&word, number)| {
                let (first, second) = unpair(word);
                (
                    u64::from(earlier[set][first as usize]) << 32
                        | u64::from(next[set][second as usize]),
                    number,
                )
            })
        })?;
        if index < last {
            so_far = ranking.by_number((0..sets.len()).map(|set| pairs_of(set).len()));
        }
    }
    check_count(ranking.len).map(|()| ranking)
}

fn check_count(count: usize) -> Result<()> {
    if count > MAX_GROUPS {
        bail!(InvalidArgument, "a query may have at most {MAX_GROUPS} groups");
    }
    Ok(())
}

struct KeyColumn {
    dtype: DType,
    values: Column,
    /// The latest dictionary's values, and their numbers. The next batch often has the same.
    dictionary: Option<(ArrayRef, DictArray)>,
    /// Whether it decides the partition, and so must not number a value that no row has.
    is_lead: bool,
}

impl KeyColumn {
    fn prepare(&mut self, array: &ArrayRef) -> Result<Prepared> {
        if self.is_lead {
            return self.values.by_row(array);
        }
        if let Some(dict) = array.downcast::<DictArray>() {
            let is_known = |(values, _): &(ArrayRef, _)| {
                std::ptr::addr_eq(values.encoding(), dict.values().encoding())
            };
            if !self.dictionary.as_ref().is_some_and(is_known)
                && dict.values().len() <= VALUES_PER_ROW * dict.len()
            {
                let numbers = self
                    .values
                    .number_all(dict.values())
                    .and_then(|numbers| DictArray::try_new(dict.codes().clone(), numbers));
                self.dictionary = numbers.ok().map(|numbers| (dict.values().clone(), numbers));
            }
            if let Some((_, numbers)) = self.dictionary.as_ref().filter(|known| is_known(known)) {
                return Ok(Prepared::Numbered(
                    numbers.with_other_codes(dict.codes().clone())?.into_array(),
                ));
            }
        }
        match array.encoding().map_distinct(&mut |values| self.values.number_all(values).ok()) {
            Some(numbers) => Ok(Prepared::Numbered(numbers)),
            None => self.values.by_row(array),
        }
    }
}

pub(super) struct Keys {
    columns: Vec<KeyColumn>,
    /// One for each column after the first.
    pairs: Vec<Pairs>,
    /// The numbers of the next column.
    scratch: Option<Box<Ids>>,
}

impl Keys {
    pub(super) fn new<'a>(dtypes: impl Iterator<Item = &'a DType>) -> Self {
        let column = |dtype: &DType| KeyColumn {
            dtype: dtype.clone(),
            values: Column::new(dtype),
            dictionary: None,
            is_lead: false,
        };
        let columns = Vec::from_iter(dtypes.map(column));
        let pairs = columns.iter().skip(1).map(|_| Pairs::default()).collect();
        Self { columns, pairs, scratch: None }
    }

    /// How many groups have a number.
    pub(super) fn len(&self) -> usize {
        match (self.pairs.last(), self.columns.first()) {
            (Some(pairs), _) => pairs.words().len(),
            (None, only) => only.map_or(1, |column| column.values.len()),
        }
    }

    /// Promises, before any row, that the values of the column `lead` are all of one partition.
    pub(super) fn keep_to_partition(&mut self, lead: usize) {
        if let Column::Words(words) = &mut self.columns[lead].values {
            *words = Words::differing_above(PARTITION_BITS);
        }
        self.columns[lead].is_lead = true;
    }

    /// Frees the tables. The keys can then be read, but no more can be numbered.
    pub(super) fn close(&mut self) {
        for column in &mut self.columns {
            column.dictionary = None;
            match &mut column.values {
                Column::Words(words) => words.close(),
                Column::Strings(strings) => strings.close(),
            }
        }
        self.pairs.iter_mut().for_each(Pairs::close);
    }

    /// The column that has had the most values.
    pub(super) fn most_varied(&self) -> usize {
        (0..self.columns.len()).max_by_key(|&index| self.columns[index].values.len()).unwrap_or(0)
    }

    /// The bytes of the keys that are no words.
    pub(super) fn string_bytes(&self) -> usize {
        let of_column = |column: &KeyColumn| match &column.values {
            Column::Words(_) => 0,
            Column::Strings(strings) => strings.total_bytes(),
        };
        self.columns.iter().map(of_column).sum()
    }

    pub(super) fn prepare<'a>(
        &mut self,
        arrays: impl IntoIterator<Item = &'a ArrayRef>,
    ) -> Result<KeyColumns> {
        let prepared = self
            .columns
            .iter_mut()
            .zip(arrays)
            .map(|(column, array)| Ok((column.prepare(array)?, array.validity()?)));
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
        let mut count_so_far = 0;
        for (index, (KeyColumn { values: column, .. }, reader)) in
            self.columns.iter_mut().zip(readers).enumerate()
        {
            let Some(pairs) = index.checked_sub(1).map(|before| &mut self.pairs[before]) else {
                column.number(reader, rows.clone(), keep, ids)?;
                count_so_far = column.len();
                continue;
            };
            let next_ids = &mut **self.scratch.get_or_insert_with(|| Box::new([0; _]));
            column.number(reader, rows.clone(), keep, next_ids)?;
            let paired = PairedRows {
                first: ids,
                second: next_ids,
                first_count: count_so_far,
                second_count: column.len(),
            };
            pairs.number(paired, keep)?;
            count_so_far = pairs.words().len();
            check_count(count_so_far)?;
        }
        Ok(())
    }

    /// The keys of some groups.
    pub(super) fn to_arrays(sets: &[&Self], mut groups: Vec<Numbered>) -> Result<Vec<ArrayRef>> {
        let mut arrays = Vec::new();
        for (index, column) in sets[0].columns.iter().enumerate().rev() {
            let mut values = groups.clone();
            for (group, value) in groups.iter_mut().zip(&mut values).filter(|_| index > 0) {
                (group.number, value.number) = unpair(
                    sets[group.set as usize].pairs[index - 1].words()[group.number as usize],
                );
            }
            arrays.push(Columns::of(sets, index).to_array(&column.dtype, &values)?);
        }
        arrays.reverse();
        Ok(arrays)
    }
}
