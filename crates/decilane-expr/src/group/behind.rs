//! Finding the values of ascending rows among ascending values that already have numbers.

use std::cmp::Ordering;

use decilane_lanes::RowMask;

use super::numbering::Ids;

/// Sets the ids of the rows at the start that are below the last of `count` values, to their numbers plus `first`.
/// `compare` takes a row and a number. Returns the later rows unchecked, or `None` if one of those at the start is
/// out of order or has a new value.
#[inline(always)]
pub(super) fn number_behind(
    count: usize,
    compare: impl Fn(usize, usize) -> Ordering,
    rows: &RowMask,
    first: u32,
    ids: &mut Ids,
) -> Option<RowMask> {
    let Some(last) = count.checked_sub(1) else {
        return Some(*rows);
    };
    let mut number = 0;
    for row in rows.rows() {
        if compare(row, number).is_ne() {
            if compare(row, last).is_ge() {
                return Some(rows.without(RowMask::first(row)));
            }
            number = find_after(number, last, |number| compare(row, number))?;
        }
        ids[row] = number as u32 + first;
    }
    Some(RowMask::NONE)
}

/// The number between `below` and `above` whose value is equal. It is most often near, so the steps start short.
#[inline(always)]
fn find_after(
    mut below: usize,
    mut above: usize,
    compare: impl Fn(usize) -> Ordering,
) -> Option<usize> {
    let mut step = 1usize;
    while below + 1 < above {
        let guess = below + step.min((above - below) / 2);
        match compare(guess) {
            Ordering::Equal => return Some(guess),
            Ordering::Greater => below = guess,
            Ordering::Less => above = guess,
        }
        step = step.saturating_mul(2);
    }
    None
}
