//! A run of values with a bound on their magnitude.

use std::ops::Range;

use decilane_dtype::i256;
use fearless_simd::prelude::*;

use crate::lane::{Lane, LaneType, Lanes, Word};
use crate::simd::{vectorized, with_simd};
use crate::vector::{PADDING, Rows, lanes, sign_of};
use crate::{LaneVec, RowMask};

/// The most rows in a block. A few blocks of 64-bit lanes fit the L1 cache together.
pub const BLOCK_LEN: usize = 1024;

/// The rows looked at to judge whether measuring a whole block could pay.
const SAMPLE_LEN: usize = 16;

/// Cuts `0..len` into blocks.
#[inline]
pub fn block_ranges(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(BLOCK_LEN).map(move |start| start..len.min(start.saturating_add(BLOCK_LEN)))
}

/// Up to [`BLOCK_LEN`] integers, and a bound on those in valid rows.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    values: Values<'a>,
    len: usize,
    bits: u32,
    /// Whether the bound comes from these very rows, so that measuring would hardly lower it.
    is_tight: bool,
}

#[derive(Clone, Copy, Debug)]
enum Values<'a> {
    Lanes(Lanes<'a>),
    Constant(i256),
}

/// A block in the lanes that a loop wants.
#[derive(Clone, Copy)]
pub(crate) enum Operand<'a, T> {
    Slice(&'a [T]),
    Splat(T),
}

impl<'a> Block<'a> {
    /// A block about which nothing is known but its lanes. Panics if it is too long.
    #[inline(always)]
    pub fn new(lanes: Lanes<'a>) -> Self {
        assert!(lanes.len() <= BLOCK_LEN);
        Self {
            values: Values::Lanes(lanes),
            len: lanes.len(),
            bits: lanes.lane_type().max_bits(),
            is_tight: false,
        }
    }

    /// One value in each of `len` rows. Panics if that is too long.
    #[inline]
    pub fn constant(value: i256, len: usize) -> Self {
        assert!(len <= BLOCK_LEN);
        Self {
            values: Values::Constant(value),
            len,
            bits: value.significant_bits(),
            is_tight: true,
        }
    }

    /// Records that no valid row has more than `bits` [significant bits](i256::significant_bits).
    /// The data or an encoding's structure must prove it: a false bound gives wrong results.
    #[inline]
    #[must_use]
    pub fn bounded(self, bits: u32) -> Self {
        match self.values {
            Values::Lanes(_) => Self { bits: self.bits.min(bits), ..self },
            Values::Constant(_) => self,
        }
    }

    /// As [`bounded`](Self::bounded), for a bound that a pass over these rows has just found.
    #[inline]
    pub(crate) fn tightly_bounded(self, bits: u32) -> Self {
        Self { is_tight: true, ..self.bounded(bits) }
    }

    /// The bound: every valid row lies in `-2^bits..2^bits`.
    #[inline]
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no row.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The lanes, unless the block is a constant.
    #[inline]
    pub fn as_lanes(&self) -> Option<Lanes<'a>> {
        match self.values {
            Values::Lanes(lanes) => Some(lanes),
            Values::Constant(_) => None,
        }
    }

    /// The value of a constant block.
    #[inline]
    pub fn as_constant(&self) -> Option<i256> {
        match self.values {
            Values::Lanes(_) => None,
            Values::Constant(value) => Some(value),
        }
    }

    /// The value in a row.
    #[inline]
    pub fn get(&self, row: usize) -> i256 {
        match self.values {
            Values::Lanes(lanes) => lanes.get(row),
            Values::Constant(value) => value,
        }
    }

    /// Appends the values to a buffer, converting each as `as` does.
    pub fn append_to(&self, target: &mut LaneVec) {
        match self.values {
            Values::Lanes(lanes) => target.extend_wrapping(lanes),
            Values::Constant(value) => target.extend_repeated(value, self.len),
        }
    }

    /// The values converted to `T` as `as` does. They are borrowed if they have its size already.
    #[inline]
    pub fn to_slice<'s, T: Lane>(&self, scratch: &'s mut LaneVec) -> &'s [T]
    where
        'a: 's,
    {
        if let Some(values) = self.as_lanes().and_then(Lanes::reinterpret) {
            return values;
        }
        scratch.reset(T::TYPE);
        self.append_to(scratch);
        scratch.lanes().reinterpret().expect("the scratch holds this type")
    }

    /// As [`to_slice`](Self::to_slice), filled up with ones to whole vectors.
    #[inline]
    pub(crate) fn to_vectors<'s, T: Lane>(self, scratch: &'s mut LaneVec) -> &'s [T]
    where
        'a: 's,
    {
        self.to_multiple(PADDING, scratch)
    }

    /// As [`to_slice`](Self::to_slice), filled up with ones to a multiple of `step` rows.
    #[inline]
    pub(crate) fn to_multiple<'s, T: Lane>(self, step: usize, scratch: &'s mut LaneVec) -> &'s [T]
    where
        'a: 's,
    {
        if self.len.is_multiple_of(step) {
            return self.to_slice(scratch);
        }
        scratch.reset(T::TYPE);
        self.append_to(scratch);
        scratch.extend_repeated(i256::ONE, step - self.len % step);
        scratch.lanes().reinterpret().expect("the scratch holds this type")
    }

    #[inline]
    pub(crate) fn to_operand<'s, T: Lane>(self, scratch: &'s mut LaneVec) -> Operand<'s, T>
    where
        'a: 's,
    {
        match self.values {
            Values::Lanes(_) => Operand::Slice(self.to_slice(scratch)),
            Values::Constant(value) => Operand::Splat(value.wrap()),
        }
    }

    /// The same block with the least bound that its rows in `valid`, or else all, allow. That takes
    /// a pass over them, which an encoding whose structure proves no bound can afford.
    #[must_use]
    pub fn measured(self, valid: Option<&RowMask>) -> Self {
        let Values::Lanes(lanes) = self.values else {
            return self;
        };
        let folded = match lanes {
            Lanes::I128(values) => fold_words(values, valid),
            Lanes::I256(values) => fold_words(values, valid),
            Lanes::I8(values) => fold_narrow(values, valid, |value| value ^ value >> 7),
            Lanes::I16(values) => fold_narrow(values, valid, |value| value ^ value >> 15),
            Lanes::I32(values) => fold_narrow(values, valid, |value| value ^ value >> 31),
            Lanes::I64(values) => fold_narrow(values, valid, |value| value ^ value >> 63),
            Lanes::U8(values) => fold_narrow(values, valid, |value| value),
            Lanes::U16(values) => fold_narrow(values, valid, |value| value),
            Lanes::U32(values) => fold_narrow(values, valid, |value| value),
            Lanes::U64(values) => fold_narrow(values, valid, |value| value),
        };
        self.bounded(folded.significant_bits())
    }
}

#[easy_ext::ext(BlockInternals)]
#[doc(hidden)]
pub impl<'a> Block<'a> {
    /// The block with each `u64` read as the `i64` of the same bits.
    #[inline]
    fn to_signed_words(self) -> Block<'a> {
        match self.values {
            Values::Lanes(Lanes::U64(words)) => {
                Self::new(Lanes::I64(bytemuck::cast_slice(words))).bounded(self.bits)
            }
            Values::Lanes(_) => self,
            Values::Constant(value) => Self::constant(value.wrap::<i64>().into(), self.len),
        }
    }
}

/// The lanes of the blocks that are not constants, if they agree.
#[inline]
pub(crate) fn common_lanes(blocks: [Block<'_>; 2]) -> Option<LaneType> {
    match blocks.map(|block| block.as_lanes().map(Lanes::lane_type)) {
        [Some(a), Some(b)] => (a == b).then_some(a),
        [a, b] => a.or(b),
    }
}

/// Measures the blocks if lower bounds could lead to a cheaper `route`. A few wide values at the
/// start show that they cannot, so data that is wide throughout does not pay for a second pass.
#[inline]
pub(crate) fn tighten<'a, const N: usize, R: PartialEq>(
    blocks: [Block<'a>; N],
    valid: Option<&RowMask>,
    route: impl Fn([u32; N]) -> R,
) -> [Block<'a>; N] {
    if blocks.iter().all(|block| block.is_tight) {
        return blocks;
    }
    let current = route(std::array::from_fn(|index| blocks[index].bits));
    let mut least =
        std::array::from_fn(|index| if blocks[index].is_tight { blocks[index].bits } else { 0 });
    let len = blocks[0].len.min(SAMPLE_LEN);
    for row in (0..len).filter(|&row| valid.is_none_or(|valid| valid.contains(row))) {
        if current == route(least) {
            return blocks;
        }
        for (least, block) in least.iter_mut().zip(&blocks) {
            *least = block.get(row).significant_bits().max(*least);
        }
    }
    if current == route(least) {
        return blocks;
    }
    blocks.map(|block| if block.is_tight { block } else { block.measured(valid) })
}

/// Ors together the valid values, with the negative ones complemented by `fold_sign`.
fn fold_narrow<T>(values: &[T], valid: Option<&RowMask>, fold_sign: impl Fn(T) -> T) -> i256
where
    T: Lane + std::ops::BitOr<Output = T> + std::ops::BitAnd<Output = T>,
{
    let folded = vectorized(
        #[inline(always)]
        move || {
            let mut folded = T::zeroed();
            if let Some(valid) = valid {
                for (&value, &keep) in values.iter().zip(&valid.expand()) {
                    folded = folded | fold_sign(value) & keep.wrap();
                }
            } else {
                for &value in values {
                    folded = folded | fold_sign(value);
                }
            }
            folded
        },
    );
    folded.into()
}

/// As [`fold_narrow`], on vectors of limbs.
fn fold_words<W: Word>(values: &[W], valid: Option<&RowMask>) -> i256 {
    let (whole, rest) = values.split_at(values.len() / 64 * 64);
    let mut folded = with_simd!(|simd| match valid {
        None => fold_vectors(simd, whole, std::iter::repeat(u64::MAX)),
        Some(valid) => fold_vectors(simd, whole, valid.words().iter().copied()),
    });
    for (row, value) in (whole.len()..).zip(rest) {
        let keep = if valid.is_none_or(|valid| valid.contains(row)) { u64::MAX } else { 0 };
        folded =
            std::array::from_fn(|limb| folded[limb] | (value.limbs()[limb] ^ value.sign()) & keep);
    }
    i256::from_words(folded)
}

#[inline(always)]
fn fold_vectors<S: Simd, W: Word>(
    simd: S,
    values: &[W],
    valid: impl Iterator<Item = u64>,
) -> [u64; 4] {
    let mut folded = [S::i64s::splat(simd, 0); 4];
    for (values, valid) in values.chunks_exact(64).zip(valid) {
        for row in (0..64).step_by(lanes::<S>()) {
            let (limbs, keep) =
                (values.load(simd, row), S::mask64s::from_bitmask(simd, valid >> row));
            let sign = sign_of::<S>(limbs[W::LIMBS - 1]);
            for limb in 0..W::LIMBS {
                folded[limb] = keep.select(folded[limb] | limbs[limb] ^ sign, folded[limb]);
            }
        }
    }
    let mut words = [0; 4];
    for limb in 0..W::LIMBS {
        words[limb] = folded[limb].as_slice().iter().fold(0, |all, &lane| all | lane as u64);
    }
    words
}
