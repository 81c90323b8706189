//! Strings in a form that is quick to sort. Most then differ without a look at their bytes, which
//! lie scattered in memory.

use std::cmp::Ordering;

use decilane_threads::side_by_side;

use super::numbering::Strings;

const HEAD_BYTES: usize = 15;

/// Sorts as its string does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Headed<'a> {
    /// The first bytes, padded with zeros, and then how many of them there are.
    head: [u64; 2],
    rest: &'a [u8],
}

impl<'a> Headed<'a> {
    #[inline]
    pub(super) fn of(string: &'a [u8]) -> Self {
        let (start, rest) = string.split_at(string.len().min(HEAD_BYTES));
        let mut bytes = [0; HEAD_BYTES + 1];
        bytes[..start.len()].copy_from_slice(start);
        bytes[HEAD_BYTES] = start.len() as u8;
        let head = u128::from_be_bytes(bytes);
        Self { head: [(head >> u64::BITS) as u64, head as u64], rest }
    }
}

impl Ord for Headed<'_> {
    /// Comparing the heads as one number takes no branch that is hard to predict.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let number = |[high, low]: [u64; 2]| u128::from(high) << u64::BITS | u128::from(low);
        if self.head == other.head {
            return self.rest.cmp(other.rest);
        }
        number(self.head).cmp(&number(other.head))
    }
}

impl PartialOrd for Headed<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// How many bytes all strings have in common at their start, as `0x` or `INV-2026-`.
pub(super) fn common_start(sets: &[&Strings]) -> usize {
    let Some(model) = sets.iter().find(|set| set.len() > 0).map(|set| set.get(0)) else {
        return 0;
    };
    let in_one_set = |set: &&Strings| {
        let mut len = model.len();
        for string in (0..set.len()).map(|number| set.get(number)) {
            len = model[..len].iter().zip(string).take_while(|(a, b)| a == b).count();
        }
        len
    };
    side_by_side(sets, in_one_set).into_iter().min().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_sort_as_their_bytes_do() {
        let mut strings = Vec::new();
        for len in 0..HEAD_BYTES + 4 {
            strings.push(vec![0; len]);
            for (at, byte) in (0..len).flat_map(|at| [(at, 1), (at, 255)]) {
                strings.push(Vec::from_iter((0..len).map(|own| if own == at { byte } else { 0 })));
            }
        }
        for a in &strings {
            for b in &strings {
                assert_eq!(Headed::of(a).cmp(&Headed::of(b)), a.cmp(b), "{a:?} {b:?}");
            }
        }
    }
}
