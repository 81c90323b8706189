//! The rows of a block, by group.

use decilane_dtype::CompareOp;
use decilane_lanes::internal::{FewGroups, Interval, prefetch_item};
use decilane_lanes::{BLOCK_LEN, Block, LaneVec, Lanes, RowMask};

/// Up to this many groups, each takes its rows through the vector kernels, under a mask.
const FEW_GROUPS: usize = 8;

/// A larger store of the groups is out of the inner caches, so a row's item is asked for so many
/// rows before it is needed.
const CACHED_BYTES: usize = 32 << 10;
const ROWS_AHEAD: usize = 24;

/// The group of each row of a block.
pub type GroupIds = [u32; BLOCK_LEN];

/// One block's rows with their groups.
#[derive(Clone, Copy)]
pub struct GroupedRows<'a> {
    /// Those of the rows in `keep` are below `group_count`.
    pub ids: &'a GroupIds,
    /// The rows that count.
    pub keep: &'a RowMask,
    /// The rows in the block.
    pub len: usize,
    /// The groups that there are so far.
    pub group_count: usize,
}

/// The rows of a block that count, in the form that suits the number of groups.
pub(super) enum Members<'a> {
    /// If there are several and they are summed, also as the group of each row.
    Masks(&'a [Mask], Option<&'a FewGroups>),
    /// The group of each row in the mask.
    Ids(&'a GroupIds, &'a RowMask),
}

#[derive(Debug)]
pub(super) struct Mask {
    pub(super) group: usize,
    pub(super) rows: RowMask,
    pub(super) count: usize,
    /// Whether those are all the rows of the block.
    is_whole: bool,
}

impl Mask {
    /// Its rows that are in `valid`, or `None` if those are the whole block.
    #[inline]
    pub(super) fn among(&self, valid: Option<&RowMask>) -> Option<RowMask> {
        match valid {
            Some(valid) => Some(self.rows & *valid),
            None => (!self.is_whole).then_some(self.rows),
        }
    }
}

/// Space in which rows are sorted into masks.
#[derive(Debug, Default)]
pub(super) struct Sorter {
    masks: Vec<Mask>,
    few: FewGroups,
    bytes: LaneVec,
    scratch: [LaneVec; 2],
}

impl Sorter {
    pub(super) fn members<'a>(
        &'a mut self,
        rows: GroupedRows<'a>,
        are_summed: bool,
    ) -> Members<'a> {
        let GroupedRows { ids, keep, len, group_count } = rows;
        if group_count > FEW_GROUPS {
            return Members::Ids(ids, keep);
        }
        let words = Block::new(Lanes::U32(&ids[..len]));
        let bytes =
            (group_count > 1).then(|| Block::new(Lanes::U8(words.to_slice(&mut self.bytes))));
        self.masks.clear();
        for group in 0..group_count {
            let is_group = Interval::new(CompareOp::Eq, (group as u64).into());
            let rows = bytes.map_or(*keep, |ids| *keep & is_group.test(ids, &mut self.scratch));
            let count = rows.count();
            if count > 0 {
                self.masks.push(Mask { group, rows, count, is_whole: count == len });
            }
        }
        if self.masks.len() < 2 || !are_summed {
            return Members::Masks(&self.masks, None);
        }
        self.few.set(ids, keep);
        Members::Masks(&self.masks, Some(&self.few))
    }
}

impl Members<'_> {
    /// As [`for_each`](Self::for_each), also with the group's item in a store.
    #[inline(always)]
    pub(super) fn for_each_in<T>(
        &self,
        store: &mut [T],
        valid: Option<&RowMask>,
        mut visit: impl FnMut(usize, usize, &mut T),
    ) {
        match self {
            Self::Ids(ids, _) if size_of_val(store) > CACHED_BYTES => self.for_each(
                valid,
                #[inline(always)]
                |row, group| {
                    prefetch_item(store.as_ptr(), ids[(row + ROWS_AHEAD) % BLOCK_LEN] as usize);
                    visit(row, group, &mut store[group]);
                },
            ),
            _ => self.for_each(
                valid,
                #[inline(always)]
                |row, group| visit(row, group, &mut store[group]),
            ),
        }
    }

    /// Visits each row that is also in `valid`, with its group.
    #[inline(always)]
    pub(super) fn for_each(&self, valid: Option<&RowMask>, mut visit: impl FnMut(usize, usize)) {
        let within = |rows: RowMask| valid.map_or(rows, |valid| rows & *valid);
        match self {
            Self::Masks(masks, _) => {
                for &Mask { group, rows, .. } in *masks {
                    within(rows).for_each(|row| visit(row, group));
                }
            }
            Self::Ids(ids, rows) => within(**rows).for_each(|row| visit(row, ids[row] as usize)),
        }
    }
}
