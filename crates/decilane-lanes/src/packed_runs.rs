//! Parquet's small integers, and its decimals as big-endian bytes.

use decilane_dtype::i256;
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u32x4};

use crate::lane::{LaneType, Word};
use crate::simd::{limb_by_limb, stay_scalar, vectorized, with_simd};
use crate::{Block, LaneVec};

/// Wider values may lie in five bytes, which one lane cannot hold.
const MAX_VECTOR_WIDTH: usize = 25;

/// A reader of Parquet's "RLE/bit-packing hybrid": runs of one value, and runs of packed ones.
#[derive(Clone, Debug)]
pub struct PackedRuns {
    /// In bits, and at most 32.
    width: usize,
    /// The byte at which the next run's header is.
    next_run: usize,
    /// The values that are left of this run.
    left: usize,
    run: Run,
}

#[derive(Clone, Copy, Debug)]
enum Run {
    Repeated(u32),
    /// The bit at which the next value starts.
    Packed(usize),
}

impl PackedRuns {
    /// Starts on values of `width` bits.
    pub fn new(width: u8) -> Option<Self> {
        (width <= 32).then_some(Self {
            width: width.into(),
            next_run: 0,
            left: 0,
            run: Run::Repeated(0),
        })
    }

    /// Passes over the next `len` values if one run shows that they all are `value`.
    pub fn skip_repeated(&mut self, bytes: &[u8], value: u32, len: usize) -> Option<bool> {
        if self.left == 0 && len > 0 {
            self.start_run(bytes)?;
        }
        let are_repeated =
            self.left >= len && matches!(self.run, Run::Repeated(own) if own == value);
        self.left -= if are_repeated { len } else { 0 };
        Some(are_repeated)
    }

    /// Decodes the next values, always from the same `bytes`. It gives `None` if those end too soon.
    pub fn read(&mut self, bytes: &[u8], values: &mut [u32]) -> Option<()> {
        with_simd!(|simd| self.read_at(simd, bytes, values))
    }

    #[inline(always)]
    fn read_at<S: Simd>(&mut self, simd: S, bytes: &[u8], mut values: &mut [u32]) -> Option<()> {
        let unpacker = Unpacker::new(simd, self.width);
        while !values.is_empty() {
            if self.left == 0 {
                self.start_run(bytes)?;
            }
            let own = values.split_off_mut(..self.left.min(values.len()))?;
            self.left -= own.len();
            match &mut self.run {
                Run::Repeated(value) => own.fill(*value),
                Run::Packed(bit) => *bit = unpacker.unpack(bytes, *bit, own)?,
            }
        }
        Some(())
    }

    #[inline(always)]
    fn start_run(&mut self, bytes: &[u8]) -> Option<()> {
        let mut header = 0u64;
        for shift in [0, 7, 14, 21, 28] {
            let byte = *bytes.get(self.next_run)?;
            self.next_run += 1;
            header |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        let count = usize::try_from(header >> 1).ok()?;
        if header & 1 == 1 {
            self.run = Run::Packed(self.next_run.checked_mul(8)?);
            self.left = count.checked_mul(8)?;
            self.next_run = self.next_run.checked_add(count.checked_mul(self.width)?)?;
        } else {
            let value = bytes.get(self.next_run..)?.get(..self.width.div_ceil(8))?;
            let word = value.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
            self.run = Run::Repeated((u64::from(word) >> self.width == 0).then_some(word)?);
            self.left = count;
            self.next_run += value.len();
        }
        Some(())
    }
}

/// Eight values fill `width` bytes. Each half of them is shuffled into four lanes and shifted.
struct Unpacker<S: Simd> {
    simd: S,
    width: usize,
    shuffles: [u8x16<S>; 2],
    shifts: [u32x4<S>; 2],
    mask: u32,
}

impl<S: Simd> Unpacker<S> {
    #[inline(always)]
    fn new(simd: S, width: usize) -> Self {
        let mut places = [[0; 16]; 2];
        let mut shifts = [[0; 4]; 2];
        for value in 0..8 {
            let (half, lane) = (value / 4, value % 4);
            let bit = value * width - half * (width / 2 * 8);
            shifts[half][lane] = bit as u32 % 8;
            for byte in 0..4 {
                places[half][4 * lane + byte] = (bit / 8 + byte) as u8;
            }
        }
        Self {
            simd,
            width,
            shuffles: [
                u8x16::load_array_ref(simd, &places[0]),
                u8x16::load_array_ref(simd, &places[1]),
            ],
            shifts: [
                u32x4::load_array_ref(simd, &shifts[0]),
                u32x4::load_array_ref(simd, &shifts[1]),
            ],
            mask: ((1u64 << width) - 1) as u32,
        }
    }

    /// Returns the bit after the values.
    #[inline(always)]
    fn unpack(&self, bytes: &[u8], mut bit: usize, mut values: &mut [u32]) -> Option<usize> {
        while !values.is_empty() {
            if bit.is_multiple_of(8) && self.width <= MAX_VECTOR_WIDTH {
                let done = self.unpack_eights(bytes.get(bit / 8..)?, values);
                values = &mut values[done..];
                bit += done * self.width;
            }
            if let Some(value) = values.split_off_first_mut() {
                let own = bytes.get(bit / 8..(bit + self.width).div_ceil(8))?;
                let word = own.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                *value = (word >> (bit % 8)) as u32 & self.mask;
                bit += self.width;
            }
        }
        Some(bit)
    }

    /// Returns how many values it has unpacked.
    #[inline(always)]
    fn unpack_eights(&self, mut bytes: &[u8], values: &mut [u32]) -> usize {
        let (mut done, second_half) = (0, (self.width / 2).min(16));
        for eight in values.as_chunks_mut::<8>().0 {
            let Some(window) = bytes.first_chunk::<32>() else {
                break;
            };
            for (half, start) in [0, second_half].into_iter().enumerate() {
                let spread = u8x16::from_slice(self.simd, &window[start..][..16])
                    .swizzle_dyn(self.shuffles[half]);
                let four = spread.bitcast::<u32x4<S>>() >> self.shifts[half] & self.mask;
                four.store_slice(&mut eight[4 * half..][..4]);
            }
            bytes = &bytes[self.width..];
            done += 8;
        }
        done
    }
}

/// The lanes that signed integers of up to 32 bytes need.
pub fn lanes_for_bytes(width: usize) -> LaneType {
    match width {
        ..=8 => LaneType::I64,
        9..=16 => LaneType::I128,
        _ => LaneType::I256,
    }
}

/// Appends signed big-endian integers of 1 to 32 bytes each, to a buffer of [their lanes](lanes_for_bytes).
pub fn extend_big_endian(bytes: &[u8], width: usize, target: &mut LaneVec) {
    /// Each value is read with the bytes that follow it, which a shift then drops.
    #[inline(always)]
    fn each<W: Word, const N: usize>(
        bytes: &[u8],
        width: usize,
        target: &mut LaneVec,
        convert: impl Fn([u8; N]) -> W + Copy,
    ) {
        let len = bytes.len() / width;
        let whole = (bytes.len() + width).saturating_sub(N) / width;
        let appender = target.appender(whole);
        limb_by_limb(
            #[inline(always)]
            move || {
                appender.write(
                    bytes.windows(N).step_by(width),
                    #[inline(always)]
                    |window| {
                        stay_scalar();
                        convert(window.try_into().expect("a whole window"))
                    },
                )
            },
        );
        target.appender(len - whole).write(bytes.chunks(width).skip(whole), |value| {
            let mut window = [0; N];
            window[..width].copy_from_slice(value);
            convert(window)
        });
    }
    match width {
        ..=8 => {
            each(bytes, width, target, move |window| i64::from_be_bytes(window) >> (64 - 8 * width))
        }
        16 => {
            let (values, appender) = (bytes.as_chunks().0, target.appender(bytes.len() / width));
            vectorized(
                #[inline(always)]
                move || appender.map(values, i128::from_be_bytes),
            )
        }
        9..16 => each(bytes, width, target, move |window| {
            i128::from_be_bytes(window) >> (128 - 8 * width)
        }),
        _ => target.appender(bytes.len() / width).write(bytes.chunks_exact(width), |value| {
            let (high, low) =
                (value.first_chunk().expect("16 bytes"), value.last_chunk().expect("16 bytes"));
            i256::from_parts(
                u128::from_be_bytes(*low),
                i128::from_be_bytes(*high) >> (256 - 8 * width),
            )
        }),
    }
}

/// A block of signed big-endian integers of 17 to 32 bytes each. Few values need that many, so it has
/// lanes of 128 bits if those hold them all.
pub fn wide_big_endian<'a>(bytes: &[u8], width: usize, scratch: &'a mut LaneVec) -> Block<'a> {
    let mut beyond = 0;
    scratch.reset(LaneType::I128);
    scratch.appender(bytes.len() / width).write(bytes.chunks_exact(width), |value| {
        let high = i128::from_be_bytes(*value.first_chunk().expect("16 bytes"));
        let low = i128::from_be_bytes(*value.last_chunk().expect("16 bytes"));
        beyond |= high ^ (low >> 127);
        low
    });
    // Of a narrower value, the first 16 bytes end with some of the last 16.
    if beyond >> (256 - 8 * width) != 0 {
        scratch.reset(LaneType::I256);
        extend_big_endian(bytes, width, scratch);
    }
    Block::new(scratch.lanes())
}

#[cfg(test)]
mod tests {
    use num_bigint::BigInt;
    use rand::prelude::*;

    use super::*;
    use crate::SimdLevel;

    #[test]
    fn runs_of_every_width_are_read_in_pieces_of_any_length() {
        let rng = &mut SmallRng::seed_from_u64(1);
        for width in 0..=32usize {
            let (mut bytes, mut expected) = (Vec::new(), Vec::new());
            for _ in 0..12 {
                let count = rng.random_range(1..60);
                let mut any_value = || (rng.random::<u64>() & ((1 << width) - 1)) as u32;
                let (repeated, packed) =
                    (any_value(), Vec::from_iter((0..8 * count).map(|_| any_value())));
                bytes.push(2 * count as u8);
                bytes.extend(&repeated.to_le_bytes()[..width.div_ceil(8)]);
                bytes.push(2 * count as u8 + 1);
                let bit = |index: usize| (packed[index / width] >> (index % width) & 1) as u8;
                bytes.extend(
                    (0..count * width)
                        .map(|byte| (0..8).map(|at| bit(8 * byte + at) << at).sum::<u8>()),
                );
                expected.extend(std::iter::repeat_n(repeated, count).chain(packed));
            }
            for level in SimdLevel::available() {
                let (mut runs, mut found) =
                    (PackedRuns::new(width as u8).unwrap(), vec![0; expected.len()]);
                let step = rng.random_range(1..700);
                level.scope(|| {
                    found.chunks_mut(step).for_each(|piece| runs.read(&bytes, piece).unwrap())
                });
                assert_eq!(found, expected, "{width} bits at {level}");
                assert_eq!(runs.read(&bytes, &mut [0]), None);
            }
        }
    }

    #[test]
    fn big_endian_values_of_every_width() {
        let rng = &mut SmallRng::seed_from_u64(2);
        for (width, len) in (1..=32).flat_map(|width| [(width, 1), (width, 70)]) {
            let bytes = Vec::from_iter((0..width * len).map(|_| rng.random::<u8>()));
            let mut values = LaneVec::new(lanes_for_bytes(width));
            extend_big_endian(&bytes, width, &mut values);
            let found = (0..values.len())
                .map(|row| BigInt::from_signed_bytes_le(&values.lanes().get(row).to_le_bytes()));
            assert!(found.eq(bytes.chunks(width).map(BigInt::from_signed_bytes_be)), "{width}");
        }
    }

    #[test]
    fn wide_values_get_narrow_lanes_only_if_all_fit() {
        let limit = BigInt::from(1) << 127u32;
        let edges: [(BigInt, bool); 4] =
            [(&limit - 1, true), (-&limit, true), (limit.clone(), false), (-&limit - 1, false)];
        for (width, (edge, fits)) in
            (17..=32usize).flat_map(|width| edges.clone().map(|own| (width, own)))
        {
            let far: BigInt = BigInt::from(1) << (8 * width - 2);
            for (values, fits) in [([5.into(), edge], fits), ([far, (-1).into()], false)] {
                let bytes = Vec::from_iter(values.iter().flat_map(|value: &BigInt| {
                    (0..width).rev().map(move |at| (value >> (8 * at)).to_signed_bytes_le()[0])
                }));
                let scratch = &mut LaneVec::default();
                let block = wide_big_endian(&bytes, width, scratch);
                let found =
                    [0, 1].map(|row| BigInt::from_signed_bytes_le(&block.get(row).to_le_bytes()));
                assert_eq!((found, block.bits() < 128), (values, fits), "{width}");
            }
        }
    }
}
