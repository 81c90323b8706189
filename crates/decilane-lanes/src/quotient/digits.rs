//! Wide integers as sums of floats, on which fused multiply-add is exact.
//!
//! Digit `i` is a multiple of `2^(48 i)`, its unit, and may be negative. A float has room for 2^53
//! units, or 32 times a digit's share, so many products can be added up with no carry.

use decilane_dtype::i256;
use fearless_simd::Simd;

use super::float::{PIVOT, power_of_two};
use crate::bundle::{Floats, Ints, bundle_len};
use crate::lane::{Lanes, Word};
use crate::lane_vec::Appender;
use crate::vector::{Rows, Splat};
use crate::{Block, LaneVec};

pub(super) const DIGIT_BITS: u32 = 48;

/// The digits of the widest lanes.
pub(super) const MAX_DIGITS: usize = 6;

/// Rows per round of passes. All their digits fit the L1 cache.
pub(super) const TILE: usize = 128;

/// One digit of each row of a tile, as the bits of floats.
pub(super) type Plane = [i64; TILE];

/// The digits of a value of `bits` significant bits.
pub(super) fn count(bits: u32) -> u32 {
    bits.div_ceil(DIGIT_BITS).max(1)
}

/// Adding this rounds to the unit of a digit.
#[inline(always)]
pub(super) fn pivot(digit: usize) -> f64 {
    PIVOT * power_of_two(DIGIT_BITS * digit as u32)
}

#[inline(always)]
pub(super) fn get<S: Simd>(simd: S, plane: &Plane, row: usize) -> Floats<S> {
    Ints::load(simd, &plane[..], row)[0].as_floats()
}

#[inline(always)]
pub(super) fn set<S: Simd>(plane: &mut Plane, row: usize, values: Floats<S>) {
    values.bits().store(&mut plane[row..]);
}

/// The first row of each bundle among `len` rows of a tile.
#[inline(always)]
pub(super) fn bundle_rows<S: Simd>(len: usize) -> impl Iterator<Item = usize> {
    (0..len.min(TILE).div_ceil(bundle_len::<S>())).map(|bundle| bundle * bundle_len::<S>())
}

/// Evaluates an expression with `$N` as a constant for a count of 1 to [`MAX_DIGITS`].
macro_rules! match_count {
    ($count:expr, |$N:ident| $body:expr) => {
        match_count!(@arms $count, $N, $body, 1 2 3 4 5 6)
    };
    (@arms $count:expr, $N:ident, $body:expr, $($value:literal)+) => {
        match $count {
            $($value => {
                const $N: usize = $value;
                $body
            })+
            _ => unreachable!("no lanes have so many digits"),
        }
    };
}
pub(super) use match_count;

/// The product of two digits, as a multiple of the unit of `pivot` and an exact rest.
#[inline(always)]
pub(super) fn product<S: Simd>(a: Floats<S>, b: Floats<S>, pivot: f64) -> (Floats<S>, Floats<S>) {
    let high = a.mul_plus(b, pivot) - pivot;
    (high, a.mul_add(b, -high))
}

/// A block, to be cut into digits a tile at a time.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// Whole vectors, or else one value for all rows.
    values: Result<Lanes<'a>, i256>,
    pub(super) digits: usize,
}

impl<'a> Source<'a> {
    pub(super) fn new(block: Block<'a>, scratch: &'a mut LaneVec) -> Self {
        let values = match block.as_lanes() {
            None => Err(block.get(0)),
            Some(Lanes::I256(_)) => Ok(Lanes::I256(block.to_vectors(scratch))),
            Some(Lanes::I128(_)) => Ok(Lanes::I128(block.to_vectors(scratch))),
            Some(_) if block.bits() < 64 => Ok(Lanes::I64(block.to_vectors(scratch))),
            Some(_) => Ok(Lanes::I128(block.to_vectors(scratch))),
        };
        Self { values, digits: count(block.bits()) as usize }
    }

    pub(super) fn constant(&self) -> Option<i256> {
        self.values.err()
    }

    /// The rows after the tile that starts at `start`, which may be those of the next block.
    pub(super) fn upcoming(&self, start: usize) -> Upcoming {
        let (first, width) = self.values.map_or((std::ptr::null(), 0), |lanes| {
            (lanes.as_bytes().as_ptr(), lanes.lane_type().byte_width())
        });
        Upcoming { first: first.wrapping_add((start + TILE) * width), width }
    }

    /// Writes the digits of the tile that starts at `start`.
    pub(super) fn split<S: Simd>(&self, simd: S, start: usize, planes: &mut [Plane]) {
        fn tile<W: Word>(values: &[W], start: usize) -> (&[W], usize) {
            (&values[start..], (values.len() - start).min(TILE))
        }
        match_count!(self.digits, |N| match self.values {
            Ok(Lanes::I64(values)) if N <= 2 => split::<S, N>(simd, tile(values, start), planes),
            Ok(Lanes::I128(values)) if N <= 3 => split::<S, N>(simd, tile(values, start), planes),
            Ok(Lanes::I256(values)) => split::<S, N>(simd, tile(values, start), planes),
            Ok(_) => unreachable!("the lanes hold the bound"),
            Err(value) => split::<S, N>(simd, (Splat(value), TILE), planes),
        });
    }
}

#[derive(Clone, Copy)]
pub(super) struct Upcoming {
    first: *const u8,
    width: usize,
}

impl Upcoming {
    #[inline(always)]
    pub(super) fn prefetch(self, row: usize, count: usize) {
        crate::prefetch::prefetch(self.first.wrapping_add(row * self.width), count * self.width);
    }
}

/// The top digit has the sign, and the others are not negative.
fn split<S: Simd, const N: usize>(
    simd: S,
    (values, len): (impl Rows, usize),
    planes: &mut [Plane],
) {
    let planes: &mut [Plane; N] = planes.first_chunk_mut().expect("a plane for each digit");
    simd.vectorize(
        #[inline(always)]
        move || {
            for row in bundle_rows::<S>(len) {
                let limbs = Ints::load(simd, values, row);
                for (digit, plane) in planes.iter_mut().enumerate() {
                    let (limb, shift) = (digit * 3 / 4, DIGIT_BITS * digit as u32 % 64);
                    let bits = match (shift, limbs.get(limb + 1)) {
                        (0, _) => limbs[limb],
                        (_, None) => limbs[limb] >> shift,
                        (_, Some(&next)) => limbs[limb].shift_down(shift) | next << (64 - shift),
                    };
                    let pivot_bits = pivot(digit).to_bits() as i64;
                    let pivoted = if digit == N - 1 {
                        bits + pivot_bits
                    } else {
                        bits & ((1 << DIGIT_BITS) - 1) | pivot_bits
                    };
                    set::<S>(plane, row, pivoted.as_floats() - pivot(digit));
                }
            }
        },
    );
}

/// Adds `a` times one digit of a factor to the `N + 1` digits of `total`, which start at digit
/// `place`. The last of them is overwritten, and at place 0 all are.
pub(super) fn multiply<S: Simd, const N: usize, const IS_FIRST: bool>(
    simd: S,
    len: usize,
    (a, factor): (&[Plane], &Plane),
    place: usize,
    total: &mut [Plane],
) {
    let (a, total) = (&a[..N], &mut total[..=N]);
    let pivots: [f64; N] = std::array::from_fn(|digit| pivot(place + digit + 1));
    simd.vectorize(
        #[inline(always)]
        move || {
            let (a, total) = (&a[..N], &mut total[..=N]);
            for row in bundle_rows::<S>(len) {
                let (factor, mut carried) = (get(simd, factor, row), Floats::splat(simd, -0.0));
                for digit in 0..N {
                    let (high, low) =
                        product::<S>(get(simd, &a[digit], row), factor, pivots[digit]);
                    let earlier =
                        if IS_FIRST { carried } else { carried + get(simd, &total[digit], row) };
                    set::<S>(&mut total[digit], row, earlier + low);
                    carried = high;
                }
                set::<S>(&mut total[N], row, carried);
            }
        },
    );
}

/// Appends the values whose digits are in `planes`, each as an integer count of its unit.
pub(super) fn join<S: Simd, O: Word, const N: usize>(
    simd: S,
    planes: &[Plane],
    target: Appender<'_, O>,
) {
    let planes: &[Plane; N] = planes.first_chunk().expect("a plane for each digit");
    simd.vectorize(
        #[inline(always)]
        move || {
            target.bundles(
                #[inline(always)]
                |row| {
                    let mut digits = [Ints::splat(simd, 0); MAX_DIGITS];
                    for digit in 0..N {
                        digits[digit] = get(simd, &planes[digit], row).bits();
                    }
                    let mut carried = digits;
                    for digit in 1..MAX_DIGITS {
                        carried[digit] = carried[digit] + (carried[digit - 1] >> DIGIT_BITS);
                    }
                    [
                        digits[0] + (digits[1] << 48),
                        (carried[1] >> 16) + (digits[2] << 32),
                        (carried[2] >> 32) + (digits[3] << 16),
                        carried[4] + (digits[5] << 48),
                    ]
                },
            );
        },
    );
}
