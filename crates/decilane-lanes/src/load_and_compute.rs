//! Sums and products of decimals from outside, in the pass that checks them.
//!
//! These kernels wait for memory, and a pass that only loads leaves it idle while the next one
//! stores. So they compute on trust, and their result counts if the check then bears it out.

use decilane_dtype::{DecimalDType, NumericOp, i256};
use fearless_simd::prelude::*;

use crate::add::{add_limbs, sum_bits};
use crate::lane::{LaneType, Lanes, Word};
use crate::lane_vec::Appender;
use crate::load::{Watch, sampled_bits};
use crate::multiply::{MAX_WORD_BITS, product_bits, words};
use crate::simd::with_simd;
use crate::vector::{Limbs, Rows, extended, twisted_limbs};
use crate::{Block, LaneVec, Output};

/// A block as it is stored, and the type that it is said to fit.
#[derive(Clone, Copy)]
pub(crate) struct Unchecked<'a> {
    pub(crate) block: Block<'a>,
    pub(crate) dtype: DecimalDType,
}

/// Writes `a op b` and returns its bound, if one pass shows that all rows, null or not, fit their
/// types. Otherwise what it has written is to be discarded.
pub(crate) fn load_and_compute(
    op: NumericOp,
    operands: [Unchecked<'_>; 2],
    scratch: &mut [LaneVec; 2],
    out: &mut Output,
) -> Option<u32> {
    let [Some(a @ Lanes::I128(_)), Some(b @ Lanes::I128(_))] =
        operands.map(|operand| operand.block.as_lanes())
    else {
        return None;
    };
    let are_words = sampled_bits(a).max(sampled_bits(b)) <= MAX_WORD_BITS;
    if out.is_column_of(LaneType::I128) {
        compute::<i128>(op, are_words, operands, scratch, out.appender(a.len()))
    } else if out.is_column_of(LaneType::I256) {
        compute::<i256>(op, are_words, operands, scratch, out.appender(a.len()))
    } else {
        None
    }
}

fn compute<O: Word>(
    op: NumericOp,
    are_words: bool,
    operands: [Unchecked<'_>; 2],
    scratch: &mut [LaneVec; 2],
    target: Appender<'_, O>,
) -> Option<u32> {
    let flip = -i64::from(op == NumericOp::Sub);
    match (op, are_words) {
        (NumericOp::Add | NumericOp::Sub, true) => {
            let [a, b] = zip::<i64, O>(WordSum { flip }, operands, scratch, target)?;
            Some(sum_bits(a, b)).filter(|&bits| bits < i64::BITS)
        }
        (NumericOp::Add | NumericOp::Sub, false) if O::LIMBS == 2 => {
            let [a, b] = zip::<i128, O>(WideSum { flip }, operands, scratch, target)?;
            Some(sum_bits(a, b)).filter(|&bits| bits < i128::BITS)
        }
        (NumericOp::Mul, true) => {
            let [a, b] = zip::<i64, O>(WordProduct, operands, scratch, target)?;
            (a.max(b) <= MAX_WORD_BITS).then(|| product_bits(a, b))
        }
        _ => None,
    }
}

/// Returns the operands' bounds, if they fit their types and the lanes of `Kept`.
fn zip<Kept: Word, O: Word>(
    operation: impl Operation,
    [a, b]: [Unchecked<'_>; 2],
    [a_scratch, b_scratch]: &mut [LaneVec; 2],
    target: Appender<'_, O>,
) -> Option<[u32; 2]> {
    let (a_rows, b_rows) =
        (a.block.to_vectors::<i128>(a_scratch), b.block.to_vectors::<i128>(b_scratch));
    with_simd!(|simd| {
        let (a_rows, b_rows) = (a_rows.window(0, target.room()), b_rows.window(0, target.room()));
        let mut a_watch = Watch::new::<Kept>(simd, a.dtype);
        let mut b_watch = Watch::new::<Kept>(simd, b.dtype);
        target.vectors(
            simd,
            #[inline(always)]
            |row| {
                let (a, b) = (a_rows.stream(simd, row), b_rows.stream(simd, row));
                a_watch.see::<i128, Kept>(a);
                b_watch.see::<i128, Kept>(b);
                operation.of_stored::<_, O>(simd, a, b)
            },
        );
        Some([a_watch.proven_bits::<Kept>(a.dtype)?, b_watch.proven_bits::<Kept>(b.dtype)?])
    })
}

trait Operation: Copy + Send {
    fn of<S: Simd>(self, simd: S, a: Limbs<S>, b: Limbs<S>) -> Limbs<S>;

    /// Between loading and storing 128 bits, the order of the rows is no matter.
    #[inline(always)]
    fn of_stored<S: Simd, O: Word>(self, simd: S, a: Limbs<S>, b: Limbs<S>) -> Limbs<S> {
        match O::LIMBS {
            2 => twisted_limbs::<S>(self.of(simd, twisted_limbs::<S>(a), twisted_limbs::<S>(b))),
            _ => self.of(simd, a, b),
        }
    }
}

/// With all ones to flip it is a difference, since `a - b` is `!(!a + b)`.
#[derive(Clone, Copy)]
struct WordSum {
    flip: i64,
}

impl Operation for WordSum {
    #[inline(always)]
    fn of<S: Simd>(self, _simd: S, a: Limbs<S>, b: Limbs<S>) -> Limbs<S> {
        extended::<S>(((a[0] ^ self.flip) + b[0]) ^ self.flip)
    }
}

/// As [`WordSum`], in two limbs.
#[derive(Clone, Copy)]
struct WideSum {
    flip: i64,
}

impl Operation for WideSum {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, a: Limbs<S>, b: Limbs<S>) -> Limbs<S> {
        let flipped = [a[0] ^ self.flip, a[1] ^ self.flip, a[2], a[3]];
        let sum = add_limbs::<S, false>(simd, flipped, b);
        [sum[0] ^ self.flip, sum[1] ^ self.flip, sum[2], sum[3]]
    }
}

#[derive(Clone, Copy)]
struct WordProduct;

impl Operation for WordProduct {
    #[inline(always)]
    fn of<S: Simd>(self, simd: S, a: Limbs<S>, b: Limbs<S>) -> Limbs<S> {
        words(simd, a, b)
    }
}
