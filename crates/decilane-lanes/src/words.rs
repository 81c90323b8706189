//! Wide values held as one block for each 64-bit word, most significant first.

use decilane_dtype::i256;
use fearless_simd::prelude::*;

use crate::block::Operand;
use crate::lane::{Lane, Lanes, Word};
use crate::lane_vec::fill_vectors;
use crate::row_mask::valid_rows;
use crate::simd::{vectorized, with_simd};
use crate::vector::{Limbs, MAX_LANES, Rows, Splat, lanes};
use crate::{Block, LaneVec, RowMask};

/// Appends each word of a block to its own buffer of 64-bit lanes, with zeros outside `valid`.
/// Panics unless there are two buffers or four.
pub fn split_words(
    block: Block<'_>,
    valid: Option<&RowMask>,
    scratch: &mut LaneVec,
    targets: &mut [LaneVec],
) {
    match targets {
        [a, b] => split::<i128, 2>(block.to_slice(scratch), valid, [b, a]),
        [a, b, c, d] => split::<i256, 4>(block.to_slice(scratch), valid, [d, c, b, a]),
        _ => panic!("a wide value has two words or four"),
    }
}

/// The targets are least significant first.
fn split<W: Word, const N: usize>(
    values: &[W],
    valid: Option<&RowMask>,
    mut targets: [&mut LaneVec; N],
) {
    let whole = values.len() / MAX_LANES * MAX_LANES;
    let appenders = targets.each_mut().map(|target| target.appender::<i64>(whole));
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
    for (limb, target) in targets.into_iter().enumerate().filter(|_| whole < values.len()) {
        let is_valid = |row| valid.is_none_or(|valid| valid.contains(row));
        let word = |row: usize| if is_valid(row) { values[row].limbs()[limb] } else { 0 };
        target.appender(values.len() - whole).fill((whole..values.len()).map(word));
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
        *slice = word.to_slice(scratch);
    }
    let [a, b, c, d] = slices;
    match (words.len(), target.lane_type().byte_width()) {
        (1, _) => target.extend_wrapping(Lanes::I64(a)),
        (2, 16) => assemble::<i128, 2>([a, b], target),
        (2, 32) => assemble::<i256, 2>([a, b], target),
        (3, 32) => assemble::<i256, 3>([a, b, c], target),
        (4, 32) => assemble::<i256, 4>([a, b, c, d], target),
        (count, width) => panic!("{count} words do not make a value of {width} bytes"),
    }
}

/// The words are least significant first.
fn assemble<W: Word, const N: usize>(words: [&[i64]; N], target: &mut LaneVec) {
    let len = words[0].len();
    let whole = len / MAX_LANES * MAX_LANES;
    let (appender, vectors) = (target.appender::<W>(whole), words.map(|word| &word[..whole]));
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
    target.appender(len - whole).fill((whole..len).map(|row| {
        let sign = words[N - 1][row].sign();
        W::from_limbs(std::array::from_fn(|limb| words.get(limb).map_or(sign, |w| w[row] as u64)))
    }));
}

/// Whether every valid row of `upper` only repeats the top bit of `lower`.
pub fn is_sign_extension(
    [upper, lower]: [Block<'_>; 2],
    valid: Option<&RowMask>,
    [upper_scratch, lower_scratch]: [&mut LaneVec; 2],
) -> bool {
    let word = |block: Block<'_>, row| block.get(row).wrap::<i64>();
    // Wide values nearly always show at once.
    let mut sample = valid_rows(valid, upper.len()).rows().take(MAX_LANES);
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
    match (a.to_operand::<i64>(a_scratch), b.to_operand::<i64>(b_scratch)) {
        (Operand::Slice(a), Operand::Slice(b)) => with_simd!(|simd| order(simd, len, flip, a, b)),
        (Operand::Slice(a), Operand::Splat(b)) => {
            with_simd!(|simd| order(simd, len, flip, a, Splat(b)))
        }
        (Operand::Splat(a), Operand::Slice(b)) => {
            let (greater, equal) = with_simd!(|simd| order(simd, len, flip, b, Splat(a)));
            (RowMask::first(len).without(greater | equal), equal)
        }
        (Operand::Splat(a), Operand::Splat(b)) => {
            let rows = |holds: bool| RowMask::first(if holds { len } else { 0 });
            (rows(a ^ flip < b ^ flip), rows(a == b))
        }
    }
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
    for index in 0..len / 64 {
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
    for row in len / 64 * 64..len {
        let (a, b) = (a.get(row).wrap::<i64>(), b.get(row).wrap::<i64>());
        less.words_mut()[row / 64] |= u64::from(a ^ flip < b ^ flip) << (row % 64);
        equal.words_mut()[row / 64] |= u64::from(a == b) << (row % 64);
    }
    (less, equal)
}
