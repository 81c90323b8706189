//! Taking in 128-bit values from outside, whose precision nobody has checked.

use std::ops::Range;

use decilane_dtype::{DecimalDType, Result, Rounding, i256};
use fearless_simd::prelude::*;

use crate::add::add_limbs;
use crate::bundle::{Ints, bundle_len};
use crate::lane::{LaneType, Lanes};
use crate::lane_vec::Appender;
use crate::multiply::{MAX_WORD_BITS, product_bits, words};
use crate::quotient::word;
use crate::row_mask::valid_rows;
use crate::simd::{with_fma, with_simd};
use crate::vector::{Limbs, PADDING, Rows, sign_of, twisted_limbs};
use crate::{
    BLOCK_LEN, Block, LaneVec, Output, RowMask, check_precision, prefetch, ranges_of,
    with_default_floats,
};

/// Checks blocks against a precision as they are read.
///
/// Most such values fit 64 bits, so one pass checks them and leaves them in those lanes, in cache,
/// for the kernel that follows.
#[derive(Debug)]
pub struct Admission {
    dtype: DecimalDType,
    /// Whether the last block needed wider lanes, as the next then likely does.
    was_wide: bool,
}

impl Admission {
    /// Prepares for values of a type.
    pub fn new(dtype: DecimalDType) -> Self {
        Self { dtype, was_wide: false }
    }

    /// The best length for blocks of `values`, which are part of a column of `column_len` rows.
    ///
    /// Admitting each operand and computing are separate passes. In short blocks the processor's
    /// prefetcher fetches for one during the others. That outweighs the cost per block only for
    /// narrow values in columns beyond the cache.
    pub fn block_len(values: &[i128], column_len: usize) -> usize {
        const UNCACHED_ROWS: usize = 3 << 18;
        let seem_narrow = || values.iter().take(PADDING).all(|&value| i64::try_from(value).is_ok());
        match column_len >= UNCACHED_ROWS && prefetch::is_left_to_processor() && seem_narrow() {
            true => BLOCK_LEN / 4,
            false => BLOCK_LEN,
        }
    }

    /// The block with its bound, if every valid row fits the type.
    pub fn run<'a>(
        &mut self,
        values: &'a [i128],
        valid: Option<&RowMask>,
        scratch: &'a mut LaneVec,
    ) -> Result<Block<'a>> {
        if !self.was_wide && values.len().is_multiple_of(PADDING) {
            scratch.reset(LaneType::I64);
            let (dtype, target) = (self.dtype, scratch.appender(values.len()));
            if let Some(bits) = with_simd!(|simd| narrow(simd, values, dtype, target)) {
                return Ok(Block::new(scratch.lanes()).bounded(bits));
            }
        }
        let block = Block::new(Lanes::I128(values)).measured(valid);
        self.was_wide = block.bits() >= 64;
        check_precision(block, self.dtype, valid).map(|bits| block.bounded(bits))
    }

    /// Adds or subtracts two columns in the very pass that checks them, since a second pass takes as
    /// long as the addition. Gives the results in 128 bits with their bound, or `None` unless every
    /// row, null or not, fits both the type and 64 bits.
    #[allow(clippy::redundant_closure, reason = "only a closure is sure to be inlined")]
    pub fn add(&self, [a, b]: [&[i128]; 2], subtract: bool) -> Option<(LaneVec, u32)> {
        let dtype = self.dtype;
        in_pieces([a, b], 4 * BLOCK_LEN, |operands, _, out| {
            let target = out.appender(operands[0].len());
            let bits = match subtract {
                true => with_simd!(|simd| zip(
                    simd,
                    operands,
                    dtype,
                    target,
                    #[inline(always)]
                    |simd, a, b| add_limbs::<_, true>(simd, a, b)
                )),
                false => with_simd!(|simd| zip(
                    simd,
                    operands,
                    dtype,
                    target,
                    #[inline(always)]
                    |simd, a, b| add_limbs::<_, false>(simd, a, b)
                )),
            }?;
            Some(bits + 1)
        })
    }

    /// As [`add`](Self::add), for `a * b`. It is also `None` without FMA, where vectors are too
    /// narrow to gain, and for operands over 62 bits.
    pub fn multiply(&self, operands: [&[i128]; 2]) -> Option<(LaneVec, u32)> {
        in_pieces(operands, 4 * BLOCK_LEN, |operands, _, out| {
            let target = out.appender(operands[0].len());
            with_fma!(|simd| multiply(simd, operands, self.dtype, target))?
        })
    }

    /// As [`add`](Self::add), for `a * factor / b`. It is also `None` without FMA, for operands over
    /// 50 bits (61 with AVX-512), and if a valid row has a zero divisor or a quotient over 49 bits.
    pub fn divide(
        &self,
        [a, b]: [&[i128]; 2],
        (factor, rounding): (i64, Rounding),
        valid: &dyn Fn(Range<usize>) -> Option<RowMask>,
    ) -> Option<(LaneVec, u32)> {
        in_pieces([a, b], BLOCK_LEN, |operands, rows, out| {
            let rows = valid_rows(valid(rows.clone()).as_ref(), rows.len());
            with_default_floats(|| {
                with_fma!(|simd| divide(simd, operands, (factor, rounding), self.dtype, &rows, out))
            })?
        })
    }
}

/// Fills a column of `i128`, unless `write` gives no bound for one of its pieces.
fn in_pieces(
    [a, b]: [&[i128]; 2],
    piece_len: usize,
    write: impl Fn([&[i128]; 2], Range<usize>, &mut Output) -> Option<u32>,
) -> Option<(LaneVec, u32)> {
    if a.len() != b.len() || !a.len().is_multiple_of(PADDING) {
        return None;
    }
    let mut out = Output::fixed(LaneType::I128, a.len()).ok()?;
    for rows in ranges_of(piece_len, a.len()) {
        let bits = write([&a[rows.clone()], &b[rows.clone()]], rows, &mut out)?;
        out.commit(bits, None).ok()?;
    }
    Some(out.finish())
}

/// What a pass has seen of the values' magnitudes.
struct Peak<S: Simd> {
    /// The greatest low word, with the negative ones complemented.
    low: S::i64s,
    /// Not zero if a value is more than its low word.
    excess: S::i64s,
}

impl<S: Simd> Peak<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { low: S::i64s::splat(simd, 0), excess: S::i64s::splat(simd, 0) }
    }

    #[inline(always)]
    fn see(&mut self, limbs: Limbs<S>) -> Limbs<S> {
        let sign = sign_of::<S>(limbs[0]);
        (self.low, self.excess) = (self.low.max(limbs[0] ^ sign), self.excess | limbs[1] ^ sign);
        limbs
    }

    /// Gives the low words of the bundle at `row`.
    #[inline(always)]
    fn see_bundle(&mut self, simd: S, values: &[i128], row: usize) -> Ints<S> {
        prefetch::read_ahead(values.window(row, bundle_len::<S>()));
        let [low, high, ..] = Ints::load(simd, values, row);
        for (low, high) in low.0.into_iter().zip(high.0) {
            self.see(twisted_limbs::<S>([low, high, high, high]));
        }
        low
    }

    /// The values' bound, if that is under 64 bits and shows that they fit a type.
    #[inline(always)]
    fn bits_within(&self, dtype: DecimalDType) -> Option<u32> {
        let peak = i256::from(self.low.as_slice().iter().copied().max()?);
        let are_words = self.excess.as_slice().iter().all(|&word| word == 0);
        (are_words && peak < dtype.max_unscaled()).then(|| peak.significant_bits())
    }
}

#[inline(always)]
fn narrow<S: Simd>(
    simd: S,
    values: &[i128],
    dtype: DecimalDType,
    target: Appender<'_, i64>,
) -> Option<u32> {
    let mut peak = Peak::new(simd);
    target.vectors(
        simd,
        #[inline(always)]
        |row| peak.see(values.stream(simd, row)),
    );
    peak.bits_within(dtype)
}

#[inline(always)]
fn zip<S: Simd>(
    simd: S,
    [a, b]: [&[i128]; 2],
    dtype: DecimalDType,
    target: Appender<'_, i128>,
    operator: impl Fn(S, Limbs<S>, Limbs<S>) -> Limbs<S>,
) -> Option<u32> {
    let mut peak = Peak::new(simd);
    target.vectors(
        simd,
        #[inline(always)]
        |row| {
            let a = peak.see(twisted_limbs::<S>(a.stream(simd, row)));
            let b = peak.see(twisted_limbs::<S>(b.stream(simd, row)));
            twisted_limbs::<S>(operator(simd, a, b))
        },
    );
    peak.bits_within(dtype)
}

#[inline(always)]
#[allow(clippy::redundant_closure, reason = "only a closure is sure to be inlined")]
fn multiply<S: Simd>(
    simd: S,
    operands: [&[i128]; 2],
    dtype: DecimalDType,
    target: Appender<'_, i128>,
) -> Option<u32> {
    let bits = simd.vectorize(
        #[inline(always)]
        move || {
            zip(
                simd,
                operands,
                dtype,
                target,
                #[inline(always)]
                |simd, a, b| words(simd, a, b),
            )
        },
    )?;
    (bits <= MAX_WORD_BITS).then(|| product_bits(bits, bits))
}

#[inline(always)]
fn divide<S: Simd>(
    simd: S,
    [a, b]: [&[i128]; 2],
    (factor, rounding): (i64, Rounding),
    dtype: DecimalDType,
    rows: &RowMask,
    out: &mut Output,
) -> Option<u32> {
    simd.vectorize(
        #[inline(always)]
        move || {
            let mut peak = Peak::new(simd);
            let bits = word::divide_unbounded(
                simd,
                (a.len(), rows),
                #[inline(always)]
                |row| {
                    [
                        peak.see_bundle(simd, a, row),
                        Ints::splat(simd, factor),
                        peak.see_bundle(simd, b, row),
                    ]
                },
                rounding,
                out,
            )?;
            let widest = peak.bits_within(dtype)?.max(i256::from(factor).significant_bits());
            (widest <= word::max_bits::<S>()).then_some(bits)
        },
    )
}

#[cfg(test)]
mod tests {
    use num_bigint::BigInt;
    use rand::prelude::*;

    use super::*;
    use crate::SimdLevel;

    #[test]
    fn a_value_is_admitted_just_if_it_fits_or_is_null() {
        let edges = [0, 9, 10, 10i128.pow(18), 1 << 63, 1 << 64, 10i128.pow(38), i128::MAX - 1];
        let values = edges
            .into_iter()
            .flat_map(|edge| [edge - 1, edge, edge + 1])
            .flat_map(|value| [value, -value]);
        for (index, value) in values.enumerate() {
            for (precision, len) in [(1, 64), (18, 64), (19, 64), (38, 64), (18, 63)] {
                let (mut block, mut scratch) = (vec![-1; len], LaneVec::default());
                block[index] = value;
                let others = RowMask::from_fn(len, |row| row != index);
                let admission = || Admission::new(DecimalDType::try_new(precision, 0).unwrap());
                for level in SimdLevel::available() {
                    level.scope(|| {
                        assert!(admission().run(&block, Some(&others), &mut scratch).is_ok());
                        let outcome = admission().run(&block, None, &mut scratch);
                        let outcome = outcome.map(|block| (block.get(index), block.bits()));
                        let bits = 128 - (value ^ value >> 127).leading_zeros();
                        let fits = value.unsigned_abs() < 10u128.pow(precision.into());
                        let expected =
                            if fits { Ok((value.into(), bits)) } else { Err(Some(index as u64)) };
                        assert_eq!(outcome.map_err(|error| error.row()), expected);

                        let lows = vec![-9; len];
                        for (operands, subtract, exact) in [
                            ([&block[..], &lows], false, value.wrapping_sub(9)),
                            ([&lows, &block], true, (-9i128).wrapping_sub(value)),
                        ] {
                            match admission().add(operands, subtract) {
                                Some((results, bound)) => {
                                    assert!(fits && i256::from(exact).significant_bits() <= bound);
                                    assert_eq!(results.lanes().get(index), exact.into());
                                }
                                None => assert!(
                                    len == 63
                                        || bits >= 64
                                        || value.unsigned_abs() + 1 >= 10u128.pow(precision.into())
                                ),
                            }
                        }
                    });
                }
            }
        }
    }

    /// The most bits of an operand of one pass, for a product and for a quotient.
    fn limits(level: SimdLevel) -> Option<[u32; 2]> {
        match level {
            SimdLevel::Avx512 => Some([62, 61]),
            SimdLevel::Scalar if !cfg!(target_arch = "aarch64") => None,
            _ => Some([62, 50]),
        }
    }

    #[test]
    fn one_pass_takes_just_the_operands_that_it_computes_exactly() {
        let admission = Admission::new(DecimalDType::try_new(38, 0).unwrap());
        let edges = [0, 7, 1 << 31, 1 << 42, 1 << 43, 1 << 50, 1 << 61, 1 << 62, 1 << 63, 1 << 64];
        let values = edges.into_iter().flat_map(|edge: i128| [edge - 1, edge, -edge, -edge - 1]);
        let values = Vec::from_iter(values);
        let pairs = values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y)));
        for (row, (x, y)) in pairs.enumerate() {
            let (mut a, mut b) = (vec![1; 2048], vec![1; 2048]);
            (a[row], b[row]) = (x, y);
            let within =
                |bits: u32| [x, y].iter().all(|value| (-1 << bits..1 << bits).contains(value));
            let at_row = |(results, bound): (LaneVec, u32)| {
                assert!(results.lanes().get(row).significant_bits() <= bound);
                results.lanes().get(row)
            };
            let divide =
                |valid: &dyn Fn(_) -> _| admission.divide([&a, &b], (100, Rounding::Down), valid);
            for level in SimdLevel::available() {
                let [multiplies, divides] =
                    limits(level).map_or([false; 2], |bits| bits.map(within));
                level.scope(|| {
                    let product = multiplies.then(|| (x * y).into());
                    assert_eq!(admission.multiply([&a, &b]).map(at_row), product, "{x} * {y}");

                    let quotient = (x * 100).checked_div(y);
                    let quotient = quotient.filter(|exact| divides && exact.abs() < 1 << 49);
                    assert_eq!(
                        divide(&|_| None).map(at_row),
                        quotient.map(Into::into),
                        "{x} / {y}"
                    );

                    let masked = divide(&|rows| {
                        Some(RowMask::from_fn(rows.len(), |at| rows.start + at != row))
                    });
                    let neighbour = masked.map(|(results, _)| results.lanes().get(row ^ 1));
                    assert_eq!(neighbour, divides.then(|| 100.into()), "{x} / {y}");
                });
            }
        }
    }

    /// Operands of up to 50 bits, with `a * 10^shift` on an integer or a tie times `b`, or one unit off.
    fn beside_a_boundary(rng: &mut SmallRng, shift: u32) -> (i128, i128) {
        let factor = 10i128.pow(shift);
        loop {
            let [a, b] =
                [(); 2].map(|()| rng.random_range(1..1i128 << 50) >> rng.random_range(0..30));
            let (a, b) = match BigInt::from(factor).modinv(&b.into()) {
                Some(inverse) => {
                    let remainder = [0, 1, b - 1, b / 2, b / 2 + 1][rng.random_range(0..5)];
                    (a - a % b + remainder * i128::try_from(inverse).unwrap() % b, b)
                }
                None => {
                    let unit = b >> (shift + 1) | 1;
                    (((a / unit) | 1) * unit, unit << (shift + 1))
                }
            };
            if a.max(b) < 1 << 50 && a * factor / b < (1 << 49) - (1 << 30) {
                return (if rng.random() { a } else { -a }, if rng.random() { b } else { -b });
            }
        }
    }

    #[test]
    fn one_pass_settles_the_least_remainders() {
        let admission = Admission::new(DecimalDType::try_new(38, 0).unwrap());
        let rng = &mut SmallRng::seed_from_u64(50);
        for (shift, &rounding) in
            (0..=15).flat_map(|shift| Rounding::ALL.iter().map(move |mode| (shift, mode)))
        {
            let (a, b): (Vec<_>, Vec<_>) =
                (0..BLOCK_LEN).map(|_| beside_a_boundary(rng, shift)).unzip();
            let factor = 10i64.pow(shift);
            let expected = Vec::from_iter(a.iter().zip(&b).map(|(&a, &b)| {
                let dividend = a * i128::from(factor);
                let (whole, rest, sign) = (dividend / b, dividend % b, a.signum() * b.signum());
                let dropped = (2 * rest.abs()).cmp(&b.abs());
                let steps = rest != 0 && rounding.rounds_away(sign < 0, whole % 2 != 0, dropped);
                i256::from(whole + sign * i128::from(steps))
            }));
            for level in SimdLevel::available().filter(|&level| limits(level).is_some()) {
                let divide = || admission.divide([&a, &b], (factor, rounding), &|_| None);
                let (results, _) = level.scope(divide).unwrap();
                for (row, &expected) in expected.iter().enumerate() {
                    assert_eq!(
                        results.lanes().get(row),
                        expected,
                        "{}e{shift} / {}, {rounding}",
                        a[row],
                        b[row]
                    );
                }
            }
        }
    }
}
