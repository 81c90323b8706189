//! Wide values held as one block for each 64-bit word, most significant first.

use decilane_dtype::i256;
use fearless_simd::prelude::*;

use crate::lane::{Lane, Lanes, Word};
use crate::lane_vec::fill_vectors;
use crate::row_mask::valid_rows;
use crate::simd::{vectorized, with_simd};
use crate::vector::{Limbs, PADDING, Rows, Splat, lanes};
use crate::{Block, LaneVec, RowMask};

/// Appends each word of a block to its own buffer of 64-bit lanes, with zeros outside `valid`.
/// Panics unless there are two buffers or four.
pub fn split_words(
    block: Block<'_>,
    valid: Option<&RowMask>,
    scratch: &mut LaneVec,
    targets: &mut [LaneVec],
) {
    let len = block.len();
    match targets {
        [a, b] => split::<i128, 2>(block.to_vectors(scratch), len, valid, [b, a]),
        [a, b, c, d] => split::<i256, 4>(block.to_vectors(scratch), len, valid, [d, c, b, a]),
        _ => panic!("a wide value has two words or four"),
    }
}

/// The targets are least significant first.
fn split<W: Word, const N: usize>(
    values: &[W],
    len: usize,
    valid: Option<&RowMask>,
    targets: [&mut LaneVec; N],
) {
    let appenders = targets.map(|target| target.appender::<i64>(len));
    match valid {
        None => with_simd!(|simd| fill_vectors(
            simd,
            appenders,
            #[inline(always)]
            |row| one_each(simd, values.load(simd, row), u64::MAX)
        )),
        Some(valid) => with_simd!(|simd| fill_vectors(
            simd,
            appenders,
            #[inline(always)]
            |row| one_each(simd, values.load(simd, row), valid.words()[row / 64] >> (row % 64))
        )),
    }
}

/// Makes each limb a value of its own, or zero where its bit of `keep` is clear.
#[inline(always)]
fn one_each<S: Simd, const N: usize>(simd: S, limbs: Limbs<S>, keep: u64) -> [Limbs<S>; N] {
    let keep = S::mask64s::from_bitmask(simd, keep).to_vector();
    let mut words = [limbs; N];
    for limb in 0..N {
        words[limb][0] = limbs[limb] & keep;
    }
    words
}

/// Appends the values that `words` make up to a buffer of `i128` or `i256`, which must be wide
/// enough for that many. The first word carries the sign.
pub fn assemble_words(words: &[Block<'_>], scratch: &mut [LaneVec; 4], target: &mut LaneVec) {
    let mut slices: [&[i64]; 4] = [&[]; 4];
    for ((slice, word), scratch) in slices.iter_mut().zip(words.iter().rev()).zip(scratch) {
        *slice = word.to_vectors(scratch);
    }
    let ([a, b, c, d], len) = (slices, words[0].len());
    match (words.len(), target.lane_type().byte_width()) {
        (1, _) => target.extend_wrapping(Lanes::I64(&a[..len])),
        (2, 16) => assemble::<i128, 2>([a, b], len, target),
        (2, 32) => assemble::<i256, 2>([a, b], len, target),
        (3, 32) => assemble::<i256, 3>([a, b, c], len, target),
        (4, 32) => assemble::<i256, 4>([a, b, c, d], len, target),
        (count, width) => panic!("{count} words do not make a value of {width} bytes"),
    }
}

/// The words are least significant first.
fn assemble<W: Word, const N: usize>(words: [&[i64]; N], len: usize, target: &mut LaneVec) {
    let padded = len.next_multiple_of(PADDING);
    let (appender, vectors) = (target.appender::<W>(len), words.map(|word| &word[..padded]));
    with_simd!(|simd| fill_vectors(
        simd,
        [appender],
        #[inline(always)]
        |row| {
            let mut limbs = [vectors[N - 1].load(simd, row)[1]; 4];
            for limb in 0..N {
                limbs[limb] = vectors[limb].load(simd, row)[0];
            }
            [limbs]
        }
    ));
}

/// Whether every valid row of `upper` only repeats the top bit of `lower`, which is unsigned.
pub fn is_sign_extension(
    [upper, lower]: [Block<'_>; 2],
    valid: Option<&RowMask>,
    [upper_scratch, lower_scratch]: [&mut LaneVec; 2],
) -> bool {
    let word = |block: Block<'_>, row| block.get(row).wrap::<i64>();
    // Wide values nearly always show at once.
    let mut sample = valid_rows(valid, upper.len()).rows().take(8);
    if sample.any(|row| word(upper, row) != word(lower, row) >> 63) {
        return false;
    }
    if upper.as_constant() == Some(i256::ZERO) && lower.bits() < 64 {
        return true;
    }
    let pairs =
        upper.to_slice::<i64>(upper_scratch).iter().zip(lower.to_slice::<i64>(lower_scratch));
    vectorized(
        #[inline(always)]
        move || {
            let mut differences = 0;
            if let Some(valid) = valid {
                for ((&upper, &lower), &keep) in pairs.zip(&valid.expand()) {
                    differences |= (upper ^ lower >> 63) & i64::from(keep);
                }
            } else {
                for (&upper, &lower) in pairs {
                    differences |= upper ^ lower >> 63;
                }
            }
            differences == 0
        },
    )
}

/// Word `index` of each value, counted from the least significant, as an `i64`.
pub fn word_of<'a>(block: Block<'a>, index: usize, scratch: &'a mut LaneVec) -> Block<'a> {
    let Some(lanes) = block.as_lanes() else {
        return Block::constant((block.get(0).to_words()[index] as i64).into(), block.len());
    };
    scratch.reset(i64::TYPE);
    let target = scratch.appender(block.len());
    match lanes {
        Lanes::I64(_) if index == 0 => return block,
        _ => crate::match_lanes!(lanes, |values| target
            .map(values, |value| value.wrap::<i256>().to_words()[index] as i64)),
    }
    Block::new(scratch.lanes())
}

/// The rows in which the word of `a` is less than that of `b`, and those in which they are equal.
pub fn order_words(
    [a, b]: [Block<'_>; 2],
    is_signed: bool,
    [a_scratch, b_scratch]: &mut [LaneVec; 2],
) -> (RowMask, RowMask) {
    // Flipping the top bits turns the unsigned order into the signed one.
    let (len, flip) = (a.len(), if is_signed { 0 } else { i64::MIN });
    let (less, equal) = match (Splat::<i64>::of(a), Splat::<i64>::of(b)) {
        (_, Some(b)) => {
            let a = a.to_multiple::<i64>(64, a_scratch);
            with_simd!(|simd| order(simd, len, flip, a, b))
        }
        (Some(a), None) => {
            let b = b.to_multiple::<i64>(64, b_scratch);
            let (greater, equal) = with_simd!(|simd| order(simd, len, flip, b, a));
            (RowMask::first(len).without(greater | equal), equal)
        }
        (None, None) => {
            let (a, b) = (a.to_multiple::<i64>(64, a_scratch), b.to_multiple::<i64>(64, b_scratch));
            with_simd!(|simd| order(simd, len, flip, a, b))
        }
    };
    (less & RowMask::first(len), equal & RowMask::first(len))
}

#[inline(always)]
fn order<S: Simd>(
    simd: S,
    len: usize,
    flip: i64,
    a: impl Rows,
    b: impl Rows,
) -> (RowMask, RowMask) {
    let (mut less, mut equal) = (RowMask::NONE, RowMask::NONE);
    for index in 0..len.div_ceil(64) {
        let (a, b) = (a.window(64 * index, 64), b.window(64 * index, 64));
        let (mut less_bits, mut is_tied) = (0, S::mask64s::splat(simd, false));
        for row in (0..64).step_by(lanes::<S>()) {
            let (a, b) = (a.load(simd, row)[0], b.load(simd, row)[0]);
            less_bits |= (a ^ flip).simd_lt(b ^ flip).to_bitmask() << row;
            is_tied |= a.simd_eq(b);
        }
        less.words_mut()[index] = less_bits;
        if is_tied.any_true() {
            for row in (0..64).step_by(lanes::<S>()) {
                equal.words_mut()[index] |=
                    a.load(simd, row)[0].simd_eq(b.load(simd, row)[0]).to_bitmask() << row;
            }
        }
    }
    (less, equal)
}
