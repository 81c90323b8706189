//! Text to decimals.
//!
//! The loops take `-?digits[.digits]` that needs no rounding. They find each row's point, line the
//! rows up on it at a fixed width, and then turn all their digits into numbers at once. Every
//! other row, and so every error, goes to [`DecimalText`].

use decilane_dtype::internal::DecimalText;
use decilane_dtype::{DecimalDType, MAX_PRECISION, Result, Rounding, bail, i256};
use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use crate::lane::{Lane, Word, match_word};
use crate::limbs::mul_add;
use crate::simd::{stay_scalar, with_simd};
use crate::{BLOCK_LEN, Block, LaneVec, LiveRows, Output, RowMask};

/// Digits are lined up in chunks of this many.
const CHUNK: usize = 16;
const MAX_WIDTH: usize = (MAX_PRECISION as usize).next_multiple_of(CHUNK);

/// Where a row's digits are.
#[derive(Clone, Copy, Default)]
struct Shape {
    /// The position in the text of the point, or of the end if there is none.
    point: usize,
    /// Zero if the row is declined.
    whole_digits: u8,
    fraction_digits: u8,
    is_negative: bool,
}

/// Parses a block of text, in which row `i` is `text[offsets[i]..offsets[i + 1]]`. With no
/// `rounding`, a value that needs one is an error. Panics if a valid row's offsets are wrong.
pub fn parse_decimals(
    (text, offsets): (&[u8], &[i64]),
    dtype: DecimalDType,
    rounding: Option<Rounding>,
    live: &mut LiveRows,
    scratch: &mut LaneVec,
    out: &mut Output,
) -> Result<()> {
    let len = offsets.len() - 1;
    let mut shapes = [Shape::default(); BLOCK_LEN];
    let (scale, shapes) = (usize::try_from(dtype.scale()).ok(), &mut shapes[..len]);
    let digits = scale.map_or(1, |scale| scale + find_points(text, offsets, scale, shapes).max(1));
    let mut bits = i256::pow10(digits as u32).map_or(255, i256::significant_bits);
    let mut others = Vec::new();
    loop {
        let declined = match_word!(bits, |W| {
            let values = scratch.overwrite::<W>(len);
            let declined = parse_plain((text, shapes), digits, dtype, values);
            others.iter().for_each(|&(row, value): &(usize, i256)| values[row] = value.wrap());
            declined & live.rows()
        });
        if !others.is_empty() {
            break;
        }
        for row in declined.rows() {
            let cell =
                String::from_utf8_lossy(&text[offsets[row] as usize..offsets[row + 1] as usize]);
            let value = live.settle(row, parse_any(&cell, dtype, rounding))?;
            others.extend(value.map(|value| (row, value)));
        }
        if others.is_empty() {
            break;
        }
        bits = others.iter().map(|(_, value)| value.significant_bits()).fold(bits, u32::max);
    }
    out.push(Block::new(scratch.lanes()).measured(live.mask()), live.mask())
}

fn parse_any(text: &str, dtype: DecimalDType, rounding: Option<Rounding>) -> Result<i256> {
    let number = DecimalText::parse(text)?;
    let value = number.to_unscaled(dtype, rounding.unwrap_or(Rounding::Down))?;
    if rounding.is_none() && !number.is_exact_at(dtype.scale()) {
        bail!(
            Overflow,
            "{number} would lose digits in {dtype}; keep them with a larger scale, then use `round`"
        );
    }
    Ok(value)
}

/// Returns the most digits before a point.
fn find_points(text: &[u8], offsets: &[i64], scale: usize, shapes: &mut [Shape]) -> usize {
    let shape_of = |start: usize, end: usize| {
        let is_negative = *text.get(start)? == b'-';
        let start = start + usize::from(is_negative);
        let cell = text.get(start..end)?;
        // Most columns write every fraction digit, so look for the point there first.
        let whole_digits = match cell.len().checked_sub(scale + 1) {
            Some(point) if cell[point] == b'.' => point,
            _ if scale == 0 => cell.len(),
            _ => cell.iter().rposition(|&byte| byte == b'.').unwrap_or(cell.len()),
        };
        let fraction_digits = cell.len().saturating_sub(whole_digits + 1);
        (fraction_digits <= scale && whole_digits + scale <= MAX_PRECISION.into()).then_some(
            Shape {
                point: start + whole_digits,
                whole_digits: whole_digits as u8,
                fraction_digits: fraction_digits as u8,
                is_negative,
            },
        )
    };
    let mut most = 0;
    for (shape, ends) in shapes.iter_mut().zip(offsets.windows(2)) {
        *shape = shape_of(ends[0] as usize, ends[1] as usize).unwrap_or_default();
        most = most.max(shape.whole_digits);
    }
    most.into()
}

/// Returns the rows that it declined. `W` holds any value of `digits` digits.
fn parse_plain<W: Word>(
    rows: (&[u8], &[Shape]),
    digits: usize,
    dtype: DecimalDType,
    values: &mut [W],
) -> RowMask {
    macro_rules! run {
        ($chunks:literal) => {
            with_simd!(|simd| parse_rows::<_, W, $chunks>(simd, rows, dtype, values))
        };
    }
    match (digits.div_ceil(CHUNK), W::LIMBS) {
        _ if dtype.scale() < 0 => RowMask::first(values.len()),
        (1, 1) => run!(1),
        (..=2, 1 | 2) => run!(2),
        (_, 2) | (..=3, _) => run!(3),
        _ => run!(5),
    }
}

#[inline(always)]
fn parse_rows<S: Simd, W: Word, const CHUNKS: usize>(
    simd: S,
    (text, shapes): (&[u8], &[Shape]),
    dtype: DecimalDType,
    values: &mut [W],
) -> RowMask {
    let (mut declined, scale) = (RowMask::NONE, dtype.scale() as usize);
    let max = dtype.max_unscaled();
    let limit = (max.significant_bits() <= W::TYPE.max_bits()).then(|| W::wrapping_from(max));
    let mut lines = [[[0; CHUNK]; CHUNKS]; 64];
    let mut halves = [[[0u64; 2]; CHUNKS]; 64];
    let batches = shapes.chunks(64).zip(values.chunks_mut(64));
    for ((shapes, values), declined) in batches.zip(declined.words_mut()) {
        for (row, (shape, line)) in shapes.iter().zip(&mut lines).enumerate() {
            if !line_up(simd, text, *shape, scale, line) {
                *declined |= 1 << row;
            }
        }
        let eights = lines.as_flattened().as_flattened().as_chunks().0;
        for (half, eight) in halves.as_flattened_mut().as_flattened_mut().iter_mut().zip(eights) {
            *half = eight_digits(u64::from_le_bytes(*eight));
        }
        for (row, ((value, shape), halves)) in
            values.iter_mut().zip(shapes).zip(&halves).enumerate()
        {
            stay_scalar();
            let mut limbs = [0; 4];
            for (index, [upper, lower]) in halves.iter().enumerate() {
                let mut total = [upper * 100_000_000 + lower, 0, 0, 0];
                mul_add(
                    &mut total[..W::LIMBS],
                    &[10u64.pow(CHUNK as u32)],
                    &limbs[..index.clamp(1, W::LIMBS)],
                );
                limbs = total;
            }
            let magnitude = W::from_limbs(limbs);
            if limit.is_some_and(|limit| magnitude > limit) {
                *declined |= 1 << row;
            }
            *value = magnitude.with_sign(u64::from(shape.is_negative).wrapping_neg());
        }
    }
    declined
}

/// Writes the values of a row's digits, with zeros around them, and returns whether all are digits.
#[inline(always)]
fn line_up<S: Simd, const CHUNKS: usize>(
    simd: S,
    text: &[u8],
    shape: Shape,
    scale: usize,
    line: &mut [[u8; CHUNK]; CHUNKS],
) -> bool {
    /// A window on this has ones from any place on.
    static STEP: [u8; 2 * MAX_WIDTH] = {
        let (mut step, mut place) = ([0; 2 * MAX_WIDTH], MAX_WIDTH);
        while place < step.len() {
            (step[place], place) = (u8::MAX, place + 1);
        }
        step
    };
    let (width, point) = (CHUNKS * CHUNK, CHUNKS * CHUNK - scale);
    let from = |place: usize| &STEP[MAX_WIDTH - place.min(width)..][..width];
    let (digits, fraction, beyond) = (
        from(point.wrapping_sub(shape.whole_digits.into())),
        from(point),
        from(point + usize::from(shape.fraction_digits)),
    );
    let mut padded;
    let window =
        match shape.point.checked_sub(point).and_then(|start| text.get(start..)?.get(..=width)) {
            Some(window) => window,
            // At an end of the text.
            None => {
                padded = [0; MAX_WIDTH + 1];
                for (place, byte) in padded.iter_mut().enumerate() {
                    *byte =
                        text.get((shape.point + place).wrapping_sub(point)).copied().unwrap_or(0);
                }
                &padded[..=width]
            }
        };
    let mut greatest = u8x16::splat(simd, 0);
    for (index, chunk) in line.iter_mut().enumerate() {
        macro_rules! chunk_of {
            ($bytes:expr) => {
                u8x16::from_slice(simd, &$bytes[index * CHUNK..][..CHUNK])
            };
        }
        let joined =
            chunk_of!(window) & !chunk_of!(fraction) | chunk_of!(window[1..]) & chunk_of!(fraction);
        let values = (joined - b'0') & chunk_of!(digits) & !chunk_of!(beyond);
        greatest = greatest.max(values);
        values.store_array(chunk);
    }
    greatest.simd_le(9).all_true() & (shape.whole_digits > 0)
}

/// Each multiplication joins neighbouring groups: to 2 digits, to 4, to 8.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let four = |digits: u32| {
        let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff;
        u64::from(twos.wrapping_mul(100 << 16 | 1) >> 16)
    };
    four(digits as u32) * 10_000 + four((digits >> 32) as u32)
}
