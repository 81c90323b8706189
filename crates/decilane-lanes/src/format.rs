//! Decimals to text.
//!
//! A batch of rows is first spelt out at a fixed width with leading zeros, in loops that
//! vectorise. Each row is then copied out in pieces of a fixed size, which overwrite one another.

use decilane_dtype::{DecimalDType, i256};

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use crate::lane::Word;
use crate::limbs::div_by_constant;
use crate::row_mask::valid_rows;
use crate::simd::{stay_scalar, with_simd};
use crate::{Block, LaneVec, RowMask};

/// Rows per batch: one word of a mask.
const BATCH: usize = 64;

/// A row is spelt in chunks of this many digits.
const CHUNK: usize = 16;
const MAX_CHUNKS: usize = 5;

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
    let target = Target { scale, valid, text, offsets };
    match (block.bits(), digits.div_ceil(CHUNK)) {
        (_, 1) => format_in::<i64, 1>(block.to_slice(scratch), target),
        (..64, 2) => format_in::<i64, 2>(block.to_slice(scratch), target),
        (..128, 2) => format_in::<i128, 2>(block.to_slice(scratch), target),
        (..128, 3) => format_in::<i128, 3>(block.to_slice(scratch), target),
        (_, ..=3) => format_in::<i256, 3>(block.to_slice(scratch), target),
        _ => format_in::<i256, MAX_CHUNKS>(block.to_slice(scratch), target),
    }
}

struct Target<'a> {
    scale: usize,
    valid: RowMask,
    text: &'a mut Vec<u8>,
    offsets: &'a mut Vec<i64>,
}

fn format_in<W: Word, const CHUNKS: usize>(values: &[W], target: Target<'_>) {
    with_simd!(|simd| {
        let Target { scale, valid, text, offsets } = target;
        let (width, point) = (CHUNK * CHUNKS, CHUNK * CHUNKS - scale.min(CHUNK * CHUNKS - 1));
        let mut eights = [[[0; 2]; CHUNKS]; BATCH];
        // A spare row lets the last one be read at full width from any start.
        let mut digits = [[[0; CHUNK]; CHUNKS]; BATCH + 1];
        let mut lines = [[[0; CHUNK + 2]; CHUNKS]; BATCH + 2];
        let mut ends = [0; BATCH];
        for (batch, &valid) in values.chunks(BATCH).zip(valid.words()) {
            split(batch, &mut eights);
            let (digits, lines) = (
                digits.as_flattened_mut().as_flattened_mut(),
                lines.as_flattened_mut().as_flattened_mut(),
            );
            spell(simd, eights.as_flattened().as_flattened(), digits);

            let (mut end, before) = (0, text.len());
            for (row, (value, row_end)) in batch.iter().zip(&mut ends).enumerate() {
                let row_digits = &digits[row * width..][..2 * width];
                let line = &mut lines[end..][..2 * width + 2];
                let first = leading_zeros::<_, CHUNKS>(simd, row_digits).min(point - 1);
                let sign_len = (value.sign() & 1) as usize;
                let integer_end = sign_len + point - first;
                line[0] = b'-';
                line[sign_len..][..width].copy_from_slice(&row_digits[first..][..width]);
                line[integer_end] = b'.';
                line[integer_end + 1..][..width].copy_from_slice(&row_digits[point..][..width]);
                end += (integer_end + scale + usize::from(scale > 0)) * (valid >> row & 1) as usize;
                *row_end = (before + end) as i64;
            }
            text.extend_from_slice(&lines[..end]);
            offsets.extend_from_slice(&ends[..batch.len()]);
        }
    })
}

/// Writes each magnitude in base 10^8, most significant first. The rows take each step in turn,
/// since the steps of one row must wait for each other.
#[inline(always)]
fn split<W: Word, const CHUNKS: usize>(values: &[W], eights: &mut [[[u32; 2]; CHUNKS]; BATCH]) {
    const BASE: u64 = 10u64.pow(CHUNK as u32);
    let halves = |chunk: u64| [(chunk / 100_000_000) as u32, (chunk % 100_000_000) as u32];
    if W::LIMBS == 1 {
        for (value, eights) in values.iter().zip(eights) {
            stay_scalar();
            let magnitude = value.magnitude()[0];
            eights[0] = halves(if CHUNKS == 1 { magnitude } else { magnitude / BASE });
            eights[CHUNKS - 1] = halves(if CHUNKS == 1 { magnitude } else { magnitude % BASE });
        }
        return;
    }
    let mut magnitudes = [[0; 4]; BATCH];
    for (magnitude, value) in magnitudes.iter_mut().zip(values) {
        *magnitude = value.magnitude();
    }
    macro_rules! rounds {
        ($($chunk:literal)+) => {$(
            // The digits that are left need this many limbs.
            let live = (CHUNK * ($chunk + 1)).div_ceil(19).min(W::LIMBS);
            for (limbs, eights) in magnitudes[..values.len()].iter_mut().zip(&mut *eights).filter(|_| $chunk < CHUNKS) {
                stay_scalar();
                let chunk = if $chunk == 0 { limbs[0] } else { div_by_constant::<BASE>(&mut limbs[..live]) };
                eights[$chunk % CHUNKS] = halves(chunk);
            }
        )+};
    }
    rounds!(4 3 2 1 0);
}

/// Writes eight ASCII digits for each number, by splitting lanes in two, three times.
#[inline(always)]
fn spell<S: Simd>(simd: S, eights: &[u32], digits: &mut [u8]) {
    let mut fours = [0; 2 * BATCH * MAX_CHUNKS];
    let fours = &mut fours[..eights.len()];
    for (fours, &eight) in fours.iter_mut().zip(eights) {
        *fours = u64::from(eight / 10_000) | u64::from(eight % 10_000) << 32;
    }
    let fours: &[u32] = bytemuck::cast_slice(fours);
    for (fours, digits) in
        fours.chunks_exact(S::u32s::LEN).zip(digits.chunks_exact_mut(S::u8s::LEN))
    {
        // These multipliers divide exactly below 10,000 and below 100.
        let fours = S::u32s::from_slice(simd, fours);
        let hundreds = (fours * 5243) >> 19;
        let twos: S::u16s = ((fours << 16) - hundreds * ((100 << 16) - 1)).bitcast();
        let tens = (twos * 103) >> 10;
        ((twos << 8) - tens * ((10 << 8) - 1) + 0x3030).bitcast::<S::u8s>().store_slice(digits);
    }
}

/// At least the number of digits, if all are zeros.
#[inline(always)]
fn leading_zeros<S: Simd, const CHUNKS: usize>(simd: S, digits: &[u8]) -> usize {
    let mut zeros = 0u128;
    for (index, chunk) in digits.as_chunks().0[..CHUNKS].iter().enumerate() {
        zeros |= u128::from(u8x16::load_array_ref(simd, chunk).simd_eq(b'0').to_bitmask())
            << (CHUNK * index);
    }
    zeros.trailing_ones() as usize
}
