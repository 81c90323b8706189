//! Long division on vectors of [float digits](super::digits), for operands of any size.
//!
//! A value is a sum of floats, of which digit `i` is a multiple of its unit `B^i`, with `B = 2^48`.
//! Each digit of all the rows of a tile lies in a plane of its own, so a vector holds the same digit
//! of several rows.
//!
//! ```text
//! remainder = the digits of a * factor
//! for each place of the quotient, from the top down to 1:
//!     digit      = (the remainder's top digits) * inverse(d), rounded to a multiple of B^place
//!     remainder -= digit * d                  exactly
//! m = the boundary below the last estimate; the exact remainder there settles the result
//! ```
//!
//! This is the schoolbook method with one difference. A digit that is too large is never corrected:
//! the remainder turns negative, and so does the next digit. Nothing is normalised either, so rows
//! of any mix of sizes take the same path. The last line is that of [`Rule`].
//!
//! # Why it is exact
//!
//! The identity `a * factor = quotient so far * d + remainder` holds whatever the digits are, as
//! long as every subtraction is exact. So two things must be shown.
//!
//! 1. *The digits stay small.* A value's digits are added up from the top, where they cancel
//!    exactly, so such a sum is rounded twice at most. An estimate has two sums, an inverse and a
//!    product, and is off by under `7 * 2^-53` of itself. The number of places is chosen so that the
//!    first digit is below `2B` units, so it is off by under one half before it is rounded, and by
//!    under 1 after. The quotient that is left is then below one unit, which is `B` units of the next
//!    place. By the same argument every later digit is below `B`, and the last estimate is off by
//!    under one half, as [`Rule`] needs.
//! 2. *No sum is rounded.* A fused multiply-add splits the product of two digits exactly into two
//!    digits. A digit of the remainder collects at most four such products of the factor and five of
//!    the divisor, under `15B` units in all. A float holds `32B` units, which leaves one bit for the
//!    half units of the last step.

use decilane_dtype::i256;
use fearless_simd::Simd;

use super::digits::{
    self, DIGIT_BITS, MAX_DIGITS, Plane, Source, TILE, Upcoming, bundle_rows, get, match_count,
    pivot, product, set,
};
use super::float::{PIVOT, Peak, unpivot};
use super::rule::Rule;
use super::{Attempt, Fraction};
use crate::arithmetic::MAX_BITS;
use crate::bundle::{Floats, bundle_len};
use crate::lane::{Word, match_word};
use crate::lane_vec::Appender;
use crate::{LaneVec, Output, RowMask};

/// The most significant bits of the smaller factor.
pub(super) const MAX_FACTOR_BITS: u32 = 4 * DIGIT_BITS;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Tile {
    /// At first the product.
    remainder: [Plane; 2 * MAX_DIGITS],
    quotient: [Plane; MAX_DIGITS],
    divisor: [Plane; MAX_DIGITS],
    a: [Plane; MAX_DIGITS],
    factor: [Plane; MAX_DIGITS],
    inverse: Plane,
}

/// Space for a [`Tile`].
#[derive(Debug, Default)]
pub(super) struct Planes {
    memory: LaneVec,
    /// The constants among the two factors and the divisor, whose digits are there already.
    constants: Option<[Option<i256>; 3]>,
}

/// Writes lanes that hold quotients of `expected` bits, if those in `rows` fit them.
pub(super) fn divide<S: Simd>(
    simd: S,
    fraction: Fraction<'_>,
    expected: u32,
    rule: Rule,
    rows: &RowMask,
    ([a, factor, divisor], planes): (&mut [LaneVec; 3], &mut Planes),
    out: &mut Output,
) -> Attempt {
    let (mut a, mut factor) = (Source::new(fraction.a, a), Source::new(fraction.factor, factor));
    if factor.digits > a.digits {
        (a, factor) = (factor, a);
    }
    let bound = fraction.quotient_bits() + 1;
    let (divisor, tile) = (
        Source::new(fraction.divisor, divisor),
        planes.memory.overwrite::<i64>(size_of::<Tile>() / 8),
    );
    let (tile, constants): (&mut Tile, _) = (
        &mut bytemuck::cast_slice_mut(tile)[0],
        [a, factor, divisor].map(|source| source.constant()),
    );
    if planes.constants.replace(constants) != Some(constants) {
        for (source, planes) in
            [(a, &mut tile.a), (factor, &mut tile.factor), (divisor, &mut tile.divisor)]
        {
            if source.constant().is_some() {
                source.split(simd, 0, planes);
            }
        }
        // For the inverse of a constant divisor.
        match_count!(divisor.digits, |D| estimate::<S, D>(simd, (TILE, 0, true), (rows, 0), tile));
    }
    let mut division = Division {
        simd,
        rule,
        a,
        factor: fraction.has_factor().then_some(factor),
        divisor,
        bound: (fraction.divisor.as_constant().is_some() && bound <= MAX_BITS).then_some(bound),
        tile,
    };
    let len = fraction.a.len();
    match_word!(out.room_for(expected), |O| division.run::<O>(len, rows, out.appender(len)))
}

struct Division<'a, S> {
    simd: S,
    rule: Rule,
    a: Source<'a>,
    factor: Option<Source<'a>>,
    divisor: Source<'a>,
    /// The quotients' bound, if it is known well enough not to be estimated.
    bound: Option<u32>,
    tile: &'a mut Tile,
}

impl<S: Simd> Division<'_, S> {
    fn run<O: Word>(&mut self, len: usize, rows: &RowMask, mut target: Appender<'_, O>) -> Attempt {
        let (simd, mut most_bits) = (self.simd, 0);
        for start in (0..len).step_by(TILE) {
            let len = (len - start).min(TILE);
            let (bits, steps) = self.divide_tile(start, len, rows);
            if bits > O::TYPE.max_bits() {
                return Attempt::Needs(bits);
            }
            most_bits = most_bits.max(bits);
            match_count!(steps, |N| digits::join::<S, O, N>(
                simd,
                &self.tile.quotient,
                target.next(len)
            ));
        }
        Attempt::Wrote(most_bits)
    }

    /// Returns the bound of the quotients, and their digits unless they fit no lanes.
    fn divide_tile(&mut self, start: usize, len: usize, rows: &RowMask) -> (u32, usize) {
        let (simd, divisor_digits) = (self.simd, self.divisor.digits);
        let product_digits = self.multiply(start, len);
        let varies = self.divisor.constant().is_none();
        if varies {
            self.divisor.split(simd, start, &mut self.tile.divisor);
        }
        let bits = self.bound.unwrap_or_else(|| {
            let shape = (len, product_digits, varies);
            match_count!(divisor_digits, |D| estimate::<S, D>(
                simd,
                shape,
                (rows, start),
                self.tile
            ))
        });
        if bits > 255 {
            return (bits, 0);
        }
        // A bound that was not estimated has a bit to spare, for a power of two.
        let magnitude_bits = bits - u32::from(self.bound.is_some());
        let steps = digits::count(magnitude_bits.saturating_sub(1)) as usize;
        resize(simd, len, &mut self.tile.remainder, product_digits, steps + divisor_digits);
        let tops = [self.a.digits - 1, self.factor.map_or(0, |factor| factor.digits - 1)];
        let other =
            self.factor.filter(|_| self.divisor.constant().is_some()).unwrap_or(self.divisor);
        let upcoming = [self.a.upcoming(start), other.upcoming(start)];
        match_count!(divisor_digits, |D| {
            for place in (1..steps).rev() {
                step::<S, D>(simd, len, place, self.tile);
            }
            last_step::<S, D>(simd, len, self.rule, (tops, upcoming), self.tile);
        });
        (bits, steps)
    }

    /// Returns the digits of the product.
    fn multiply(&mut self, start: usize, len: usize) -> usize {
        let (simd, Tile { remainder, a, factor: factor_planes, .. }) = (self.simd, &mut *self.tile);
        let Some(factor) = self.factor else {
            self.a.split(simd, start, remainder);
            if self.rule.mirror != 0 {
                a[self.a.digits - 1] = remainder[self.a.digits - 1];
            }

            return self.a.digits;
        };
        for (source, planes) in [(self.a, &mut *a), (factor, &mut *factor_planes)] {
            if source.constant().is_none() {
                source.split(simd, start, planes);
            }
        }
        match_count!(self.a.digits, |N| {
            digits::multiply::<S, N, true>(simd, len, (a, &factor_planes[0]), 0, remainder);
            for place in 1..factor.digits {
                let factors = (&a[..], &factor_planes[place]);
                digits::multiply::<S, N, false>(simd, len, factors, place, &mut remainder[place..]);
            }
        });
        self.a.digits + factor.digits
    }
}

/// The sum of some digits, from the top.
#[inline(always)]
fn total<S: Simd>(simd: S, digits: &[Plane], row: usize) -> Floats<S> {
    let mut sum = Floats::splat(simd, -0.0);
    for digit in digits.iter().rev() {
        sum = sum + get(simd, digit, row);
    }
    sum
}

/// The bound of the quotients in `rows`, of which the tile's first is `start`. With `inverts`, it
/// first finds the divisors' inverses, whose wait for the divider the other work then fills.
fn estimate<S: Simd, const D: usize>(
    simd: S,
    (len, product_digits, inverts): (usize, usize, bool),
    (rows, start): (&RowMask, usize),
    tile: &mut Tile,
) -> u32 {
    simd.vectorize(
        #[inline(always)]
        move || {
            let mut peak = Peak::new(simd);
            for row in bundle_rows::<S>(len) {
                if inverts {
                    set::<S>(
                        &mut tile.inverse,
                        row,
                        total(simd, &tile.divisor[..D], row).inverse(1.0),
                    );
                }
                let product = total(simd, &tile.remainder[..product_digits], row);
                peak.see(simd, product * get(simd, &tile.inverse, row), rows, start + row);
            }
            peak.bits()
        },
    )
}

/// Gives a value `wanted` digits. Those beyond them cancel, and so add up exactly.
fn resize<S: Simd>(simd: S, len: usize, digits: &mut [Plane], count: usize, wanted: usize) {
    simd.vectorize(
        #[inline(always)]
        move || {
            digits[count.min(wanted)..wanted].fill([0; TILE]);
            for top in (wanted..count).rev() {
                let [lower, upper] = &mut digits[top - 1..=top] else { unreachable!() };
                for row in bundle_rows::<S>(len) {
                    set::<S>(lower, row, get(simd, upper, row) + get(simd, lower, row));
                }
            }
        },
    );
}

/// Takes `digit` times the divisor off the `D + 1` digits of `remainder`, which leaves `D`.
#[inline(always)]
fn subtract<S: Simd, const D: usize>(
    simd: S,
    row: usize,
    (remainder, divisor): (&[Plane], &[Plane; MAX_DIGITS]),
    (digit, pivots): (Floats<S>, [f64; D]),
) -> [Floats<S>; D] {
    let mut left = [digit; D];
    // The top digits nearly cancel, so their difference is exact without being split.
    let top = (-digit).mul_add(get(simd, &divisor[D - 1], row), get(simd, &remainder[D], row));
    left[D - 1] = get(simd, &remainder[D - 1], row) + top;
    for index in (0..D - 1).rev() {
        let (high, low) = product::<S>(digit, get(simd, &divisor[index], row), pivots[index]);
        left[index + 1] = left[index + 1] - high;
        left[index] = get(simd, &remainder[index], row) - low;
    }
    left
}

fn step<S: Simd, const D: usize>(simd: S, len: usize, place: usize, tile: &mut Tile) {
    let (own, pivots) = (pivot(place), std::array::from_fn(|index| pivot(place + index + 1)));
    simd.vectorize(
        #[inline(always)]
        move || {
            let (live, quotient) =
                (&mut tile.remainder[place - 1..][..D + 2], &mut tile.quotient[place]);
            for row in bundle_rows::<S>(len) {
                let pivoted = total(simd, live, row).mul_plus(get(simd, &tile.inverse, row), own);
                set::<S>(quotient, row, (pivoted.bits() - own.to_bits() as i64).as_floats());
                let left = subtract::<S, D>(
                    simd,
                    row,
                    (&live[1..], &tile.divisor),
                    (pivoted - own, pivots),
                );
                for index in 0..D {
                    set::<S>(&mut live[index + 1], row, left[index]);
                }
            }
        },
    );
}

/// `tops` are the positions of the top digits of the two factors, which have their signs.
fn last_step<S: Simd, const D: usize>(
    simd: S,
    len: usize,
    rule: Rule,
    (tops, upcoming): ([usize; 2], [Upcoming; 2]),
    tile: &mut Tile,
) {
    let pivots = std::array::from_fn(|index| pivot(index + 1));
    simd.vectorize(
        #[inline(always)]
        move || {
            let (live, a, factor) =
                (&tile.remainder[..=D], &tile.a[tops[0]], &tile.factor[tops[1]]);
            for row in bundle_rows::<S>(len) {
                // This pass reads only the tile, so the next one's rows can arrive meanwhile.
                upcoming.iter().for_each(|rows| rows.prefetch(row, bundle_len::<S>()));
                let inverse = get(simd, &tile.inverse, row);
                let signed =
                    get(simd, a, row).bits() ^ get(simd, factor, row).bits() ^ inverse.bits();
                let offset = rule.offset(signed);
                let pivoted = total(simd, live, row).mul_add(inverse, -offset) + PIVOT;
                let boundary = pivoted - PIVOT + offset;
                let left = subtract::<S, D>(simd, row, (live, &tile.divisor), (boundary, pivots));
                let mut remainder = left[D - 1];
                for index in (0..D - 1).rev() {
                    remainder = remainder + left[index];
                }
                let digit = rule.settle(signed, unpivot(pivoted), [remainder, inverse]);
                set::<S>(&mut tile.quotient[0], row, digit.as_floats());
            }
        },
    );
}
