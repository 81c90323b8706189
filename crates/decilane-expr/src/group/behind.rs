//! Finding the values of ascending rows among ascending values that already have numbers.

use std::cmp::Ordering;

use decilane_lanes::RowMask;

use super::numbering::Ids;

/// Sets the ids of the rows at the start that are below the last of `count` values, to their numbers plus `first`.
/// `compare` takes a row and a number. Returns the later rows, or `None` if a row is out of order or its value is new.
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

/// The number between `below` and `above` whose value is equal. It is most often the next, which is tried first.
#[inline(always)]
fn find_after(
    mut below: usize,
    mut above: usize,
    compare: impl Fn(usize) -> Ordering,
) -> Option<usize> {
    let mut guess = below + 1;
    while below < guess && guess < above {
        match compare(guess) {
            Ordering::Equal => return Some(guess),
            Ordering::Greater => below = guess,
            Ordering::Less => above = guess,
        }
        guess = below.midpoint(above);
    }
    None
}
