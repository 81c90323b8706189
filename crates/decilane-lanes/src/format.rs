//! Decimals to text.
//!
//! A batch of rows is first spelt out at a fixed width with leading zeros, in loops that
//! vectorise. Each row is then copied out in pieces of a fixed size, which overwrite one another.

use decilane_dtype::{DecimalDType, i256};

use crate::lane::Word;
use crate::limbs::div_by_limb;
use crate::row_mask::valid_rows;
use crate::simd::vectorized;
use crate::{Block, LaneVec, RowMask};

/// Rows per batch: one word of a mask.
const BATCH: usize = 64;
/// The digits of the widest row, in groups of eight.
const MAX_GROUPS: usize = 10;
const GROUP: u64 = 100_000_000;

/// Appends each valid row of a block to `text`, as [`DecimalDType::display`] shows it, and the end
/// of every row to `offsets`.
pub fn format_decimals(
    block: Block<'_>,
    dtype: DecimalDType,
    valid: Option<&RowMask>,
    scratch: &mut LaneVec,
    (text, offsets): (&mut Vec<u8>, &mut Vec<i64>),
) {
    let valid = valid_rows(valid, block.len());
    let Ok(scale) = usize::try_from(dtype.scale()) else {
        for row in 0..block.len() {
            if valid.contains(row) {
                text.extend(dtype.display(block.get(row)).to_string().bytes());
            }
            offsets.push(text.len() as i64);
        }
        return;
    };
    // 78 / 256 is just above log10(2).
    let digits = (block.bits() as usize * 78 / 256 + 1).max(scale + 1);
    match (block.bits(), digits) {
        (_, ..=16) => format_in::<i64, 2>(block.to_slice(scratch), scale, &valid, text, offsets),
        (..64, ..=24) => format_in::<i64, 3>(block.to_slice(scratch), scale, &valid, text, offsets),
        (..128, ..=40) => {
            format_in::<i128, 5>(block.to_slice(scratch), scale, &valid, text, offsets)
        }
        _ => format_in::<i256, MAX_GROUPS>(block.to_slice(scratch), scale, &valid, text, offsets),
    }
}

fn format_in<W: Word, const GROUPS: usize>(
    values: &[W],
    scale: usize,
    valid: &RowMask,
    text: &mut Vec<u8>,
    offsets: &mut Vec<i64>,
) {
    let width = 8 * GROUPS;
    let mut groups = [0u32; BATCH * MAX_GROUPS];
    // A spare row lets the last one be read at full width from any start.
    let mut digits = [0u8; (BATCH + 1) * MAX_GROUPS * 8];
    let mut lines = [0u8; (BATCH + 2) * (MAX_GROUPS * 8 + 2)];
    let mut ends = [0; BATCH];
    vectorized(
        #[inline(always)]
        || {
            for (batch, &valid) in values.chunks(BATCH).zip(valid.words()) {
                for (value, groups) in batch.iter().zip(groups.as_chunks_mut::<GROUPS>().0) {
                    *groups = split(*value);
                }
                spell(&groups[..batch.len() * GROUPS], &mut digits);

                let mut end = 0;
                for (row, value) in batch.iter().enumerate() {
                    let row_digits = &digits[row * width..][..2 * width];
                    let line = &mut lines[end..][..2 * width + 2];
                    let point = width - scale;
                    let first = leading_zeros::<GROUPS>(row_digits).min(point - 1);
                    let sign_len = (value.sign() & 1) as usize;
                    let integer_end = sign_len + point - first;
                    line[0] = b'-';
                    line[sign_len..][..width].copy_from_slice(&row_digits[first..][..width]);
                    line[integer_end] = b'.';
                    line[integer_end + 1..][..width].copy_from_slice(&row_digits[point..][..width]);
                    end += (integer_end + scale + usize::from(scale > 0))
                        * (valid >> row & 1) as usize;
                    ends[row] = (text.len() + end) as i64;
                }
                text.extend_from_slice(&lines[..end]);
                offsets.extend_from_slice(&ends[..batch.len()]);
            }
        },
    );
}

/// A magnitude in base 10^8, most significant first.
#[inline(always)]
fn split<W: Word, const GROUPS: usize>(value: W) -> [u32; GROUPS] {
    let mut limbs = value.magnitude();
    let mut groups = [0; GROUPS];
    for (round, pair) in groups.rchunks_mut(2).enumerate() {
        // The digits that are left need this many limbs.
        let live = (8 * GROUPS - 16 * round).div_ceil(19).min(W::LIMBS);
        let sixteen = if live == 1 {
            let low = limbs[0] % (GROUP * GROUP);
            limbs[0] /= GROUP * GROUP;
            low
        } else {
            div_by_limb(&mut limbs[..live], GROUP * GROUP)
        };
        pair[0] = (sixteen / GROUP) as u32;
        pair[pair.len() - 1] = (sixteen % GROUP) as u32;
    }
    groups
}

/// Writes eight ASCII digits for each group.
#[inline(always)]
fn spell(groups: &[u32], digits: &mut [u8]) {
    let mut fours = [[0u16; 2]; BATCH * MAX_GROUPS];
    for (fours, &group) in fours.iter_mut().zip(groups) {
        *fours = [(group / 10_000) as u16, (group % 10_000) as u16];
    }
    let two_digits = |value: u16| u32::from((value / 10) | (value % 10) << 8 | 0x3030);
    for (ascii, &four) in
        digits.as_chunks_mut().0.iter_mut().zip(fours[..groups.len()].as_flattened())
    {
        *ascii = (two_digits(four / 100) | two_digits(four % 100) << 16).to_le_bytes();
    }
}

#[inline(always)]
fn leading_zeros<const GROUPS: usize>(digits: &[u8]) -> usize {
    let mut zeros = 0;
    for eight in digits.as_chunks().0[..GROUPS].iter().rev() {
        let here = (u64::from_le_bytes(*eight) ^ u64::from_le_bytes([b'0'; 8])).trailing_zeros()
            as usize
            / 8;
        zeros = here + std::hint::select_unpredictable(here == 8, zeros, 0);
    }
    zeros
}
