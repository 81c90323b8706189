//! Text to decimals, eight digits at a time.
//!
//! The loop takes `-?digits[.digits]` that needs no rounding. Every other row, and so every error,
//! goes to [`DecimalText`].

use decilane_dtype::{DecimalDType, DecimalText, Result, Rounding, bail, i256};

use crate::lane::{Lane, Word, match_word};
use crate::row_mask::valid_rows;
use crate::simd::limb_by_limb;
use crate::{Block, LaneVec, Output, RowMask};

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Parses a block of text, in which row `i` is `text[offsets[i]..offsets[i + 1]]`. With no
/// `rounding`, a value that needs one is an error. Panics if a valid row's offsets are wrong.
pub fn parse_decimals(
    (text, offsets): (&[u8], &[i64]),
    dtype: DecimalDType,
    rounding: Option<Rounding>,
    valid: Option<&RowMask>,
    scratch: &mut LaneVec,
    out: &mut Output,
) -> Result<()> {
    let len = offsets.len() - 1;
    let limit = dtype.max_unscaled().significant_bits();
    match_word!(limit, |W| {
        let values = scratch.overwrite::<W>(len);
        let declined = parse_plain(text, offsets, dtype, values);
        for row in (declined & valid_rows(valid, len)).rows() {
            let cell =
                String::from_utf8_lossy(&text[offsets[row] as usize..offsets[row + 1] as usize]);
            values[row] =
                parse_any(&cell, dtype, rounding).map_err(|error| error.at_row(row))?.wrap();
        }
    });
    out.push(Block::new(scratch.lanes()).measured(valid), valid)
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

/// Returns the rows that it declined.
fn parse_plain<W: Word>(
    text: &[u8],
    offsets: &[i64],
    dtype: DecimalDType,
    values: &mut [W],
) -> RowMask {
    let Ok(scale) = usize::try_from(dtype.scale()) else {
        return RowMask::first(values.len());
    };
    let max = W::wrapping_from(dtype.max_unscaled());
    limb_by_limb(
        #[inline(always)]
        move || {
            let mut declined = RowMask::NONE;
            for (row, (value, ends)) in values.iter_mut().zip(offsets.windows(2)).enumerate() {
                match parse_row(text, ends[0] as usize, ends[1] as usize, scale, max) {
                    Some(parsed) => *value = parsed,
                    None => declined.words_mut()[row / 64] |= 1 << (row % 64),
                }
            }
            declined
        },
    )
}

#[inline(always)]
fn parse_row<W: Word>(text: &[u8], start: usize, end: usize, scale: usize, max: W) -> Option<W> {
    let is_negative = *text.get(start)? == b'-';
    let start = start + usize::from(is_negative);
    let cell = text.get(start..end)?;
    // Most columns write every fraction digit, so look for the point there first.
    let point = match cell.len().checked_sub(scale + 1) {
        Some(point) if cell[point] == b'.' => point,
        _ if scale == 0 => cell.len(),
        _ => cell.iter().rposition(|&byte| byte == b'.').unwrap_or(cell.len()),
    };
    let fraction_len = cell.len().saturating_sub(point + 1);
    let padding = scale.checked_sub(fraction_len)?;
    if point == 0 || point + scale > 19 * W::LIMBS - usize::from(W::LIMBS == 1) {
        return None;
    }
    let integer = append_digits(W::ZERO, text, start + point, point)?;
    let mut value = append_digits(integer, text, end, fraction_len)?;
    if padding > 0 {
        value = value.mul(i256::pow10(padding as u32)?.wrap());
    }
    (value <= max).then(|| value.with_sign(u64::from(is_negative).wrapping_neg()))
}

/// Continues `value` with the `count` digits that end at `end`.
#[inline(always)]
fn append_digits<W: Word>(mut value: W, text: &[u8], end: usize, mut count: usize) -> Option<W> {
    const POWERS: [u64; 17] = {
        let mut powers = [1; 17];
        let mut exponent = 1;
        while exponent < powers.len() {
            powers[exponent] = powers[exponent - 1] * 10;
            exponent += 1;
        }
        powers
    };
    while count > 0 {
        let step = (count - 1) % 16 + 1;
        count -= step;
        let mut group = eight_digits(text, end - count, step.min(8))?;
        if step > 8 {
            group += eight_digits(text, end - count - 8, step - 8)? * POWERS[8];
        }
        value = value.mul(POWERS[step].wrap()).add(group.wrap());
    }
    Some(value)
}

/// The value of the 1 to 8 digits that end at `end`. It reads a whole word, so it declines a
/// number at the very start of the text.
#[inline(always)]
fn eight_digits(text: &[u8], end: usize, count: usize) -> Option<u64> {
    let word = u64::from_le_bytes(*text.get(..end)?.last_chunk()?);
    let digits = (word ^ ZEROS) & u64::MAX << (64 - 8 * count);
    // Adding 0x76 sets the top bit of a byte from 10 on.
    if (digits | digits.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    // Each multiplication joins neighbouring groups: to 2 digits, to 4, to 8.
    let twos = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = twos.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}
