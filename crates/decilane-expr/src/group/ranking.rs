//! Bringing the keys of several sets into one order.
//!
//! Each set is sorted by itself. The sorted lists are then cut at the same keys, and the
//! ranges between the cuts are merged side by side. The output has to be sorted anyway, so this finds
//! equal keys at almost no further cost.

use std::ops::Range;

use decilane_array::internal::{check_room_for_groups, reserve};
use decilane_dtype::Result;
use decilane_threads::side_by_side;

/// One key in so many is a sample.
const KEYS_PER_SAMPLE: usize = 1 << 8;

/// The keys behind so many samples are merged in one job.
const SAMPLES_PER_RANGE: usize = 1 << 7;

/// A key in one set.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub(super) set: u32,
    pub(super) number: u32,
    /// Its place among the distinct keys of all sets.
    pub(super) rank: u32,
}

#[derive(Default)]
pub(super) struct Ranking {
    /// In order. Equal keys lie in the same range.
    ranges: Vec<Vec<Member>>,
    /// The distinct keys.
    pub(super) len: usize,
}

impl Ranking {
    /// `keys_of` gives the distinct keys of a set, with their numbers.
    pub(super) fn of<K, I>(sets: usize, keys_of: impl Fn(usize) -> I + Sync) -> Result<Self>
    where
        K: Ord + Copy + Send + Sync,
        I: Iterator<Item = (K, u32)>,
    {
        let most_keys = (0..sets).map(|set| keys_of(set).size_hint().1.unwrap_or(0)).sum();
        check_room_for_groups(most_keys, size_of::<(K, u32)>())?;
        let sorted = side_by_side(0..sets, |set| sorted(keys_of(set), sets));
        let sorted = sorted.into_iter().collect::<Result<Vec<_>>>()?;
        check_room_for_groups(sorted.iter().map(Vec::len).sum(), size_of::<Member>())?;

        let samples = sorted.iter().flat_map(|keys| keys.iter().step_by(KEYS_PER_SAMPLE));
        let mut cuts = Vec::from_iter(samples.map(|&(key, _)| key));
        cuts.sort_unstable();
        let cuts = Vec::from_iter(cuts.into_iter().step_by(SAMPLES_PER_RANGE).skip(1));
        let place = |keys: &[(K, u32)], range: usize| match range
            .checked_sub(1)
            .map(|before| cuts.get(before))
        {
            None => 0,
            Some(Some(cut)) => keys.partition_point(|(key, _)| key < cut),
            Some(None) => keys.len(),
        };
        let mut ranges = side_by_side(0..=cuts.len(), |range| {
            merged(&Vec::from_iter(
                sorted.iter().map(|keys| &keys[place(keys, range)..place(keys, range + 1)]),
            ))
        });

        ranges.retain(|members| !members.is_empty());
        let mut len = 0;
        let firsts = Vec::from_iter(ranges.iter().map(|members| {
            let after = len + members[members.len() - 1].rank + 1;
            std::mem::replace(&mut len, after)
        }));
        side_by_side(ranges.iter_mut().zip(firsts), |(members, first)| {
            members.iter_mut().for_each(|member| member.rank += first);
        });
        Ok(Self { ranges, len: len as usize })
    }

    /// Adds a key after all others, which has the number 0 in some sets.
    pub(super) fn push_last(&mut self, sets: impl Iterator<Item = usize>) {
        let members = Vec::from_iter(sets.map(|set| Member {
            set: set as u32,
            number: 0,
            rank: self.len as u32,
        }));
        if !members.is_empty() {
            self.ranges.push(members);
            self.len += 1;
        }
    }

    /// The members that have some ranks, in order.
    pub(super) fn members(&self, ranks: Range<usize>) -> impl Iterator<Item = &Member> {
        let is_before = move |member: &Member| (member.rank as usize) < ranks.start;
        let first = self.ranges.partition_point(|members| members.last().is_some_and(is_before));
        let from_start = self.ranges[first..]
            .iter()
            .flat_map(move |members| &members[members.partition_point(is_before)..]);
        from_start.take_while(move |member| (member.rank as usize) < ranks.end)
    }

    /// For each set, the rank of each number, given how many numbers the sets have.
    pub(super) fn by_number(&self, lens: impl Iterator<Item = usize>) -> Vec<Vec<u32>> {
        let mut ranks = Vec::from_iter(lens.map(|len| vec![0; len]));
        self.ranges
            .iter()
            .flatten()
            .for_each(|member| ranks[member.set as usize][member.number as usize] = member.rank);
        ranks
    }
}

fn sorted<K: Ord + Copy + Send>(
    keys: impl Iterator<Item = (K, u32)>,
    sets: usize,
) -> Result<Vec<(K, u32)>> {
    let mut sorted = Vec::new();
    reserve(&mut sorted, keys.size_hint().1.unwrap_or(0))?;
    sorted.extend(keys);
    if sets == 1 {
        decilane_threads::sort(&mut sorted);
    } else {
        sorted.sort_unstable_by_key(|&(key, _)| key);
    }
    Ok(sorted)
}

/// The members of a sorted list from each set, with ranks from 0.
fn merged<K: Ord + Copy>(lists: &[&[(K, u32)]]) -> Vec<Member> {
    let mut keyed = Vec::with_capacity(lists.iter().map(|keys| keys.len()).sum());
    for (set, keys) in (0..).zip(lists) {
        keyed.extend(keys.iter().map(|&(key, number)| (key, set, number)));
    }
    // This sort finds the runs that are in order, and only merges them.
    keyed.sort_by_key(|&(key, ..)| key);
    let mut latest = keyed.first().map(|&(key, ..)| key);
    let mut rank = 0;
    let ranked = keyed.iter().map(|&(key, set, number)| {
        rank += u32::from(latest.replace(key) != Some(key));
        Member { set, number, rank }
    });
    ranked.collect()
}
