//! Exact products, in the narrowest lanes that hold them.

use decilane_dtype::i256;
use fearless_simd::prelude::*;

use crate::add::{Conversions, add_limbs, zip_blocks};
use crate::block::common_lanes;
use crate::lane::{Lane, LaneType, Word};
use crate::lane_vec::Appender;
use crate::simd::{stay_scalar, with_simd};
use crate::vector::{Limbs, Rows, Splat, has_avx512_at, mul_halves, sign_of};
use crate::{Block, Output, limbs};

/// One more than the sum, for `-2^a * -2^b`.
pub(crate) fn product_bits(a: u32, b: u32) -> u32 {
    a + b + 1
}

/// The bound of a value of `bits` bits after it is multiplied by `10^exponent`.
pub(crate) fn shifted_bits(bits: u32, exponent: u32) -> u32 {
    match i256::pow10(exponent) {
        _ if exponent == 0 => bits,
        Some(power) => bits + power.significant_bits(),
        None => bits + 4 * exponent,
    }
}

/// Multiplies blocks whose product has at most `bits` bits, which must be below 256.
pub(crate) fn multiply(
    operands: [Block<'_>; 2],
    bits: u32,
    scratch: &mut Conversions,
    out: &mut Output,
) {
    let widest = operands[0].bits().max(operands[1].bits());
    let stored = common_lanes(operands);
    let [wide, narrow] =
        if operands[0].bits() < widest { [operands[1], operands[0]] } else { operands };
    let is_lopsided =
        widest > MAX_WORD_BITS && bits <= MAX_LOPSIDED_BITS && wide.as_lanes().is_some();
    if is_lopsided && narrow.bits() <= MAX_WORD_BITS {
        return double_words_by_words(wide, narrow, scratch, out);
    }
    #[cfg(target_arch = "x86_64")]
    if let crate::simd::Token::Avx512(simd) = crate::simd::token() {
        use crate::multiply_wide::{double_words, zip_vectors};
        macro_rules! run {
            ($I:ty, $O:ty, $product:ident) => {
                return zip_vectors::<$I, $O>(
                    simd,
                    operands,
                    scratch,
                    out,
                    #[inline(always)]
                    |simd, a, b| $product(simd, a, b),
                )
            };
        }
        match (widest, out.room_for(bits), stored) {
            (_, ..64, _) | (128.., ..) => {}
            (..=MAX_WORD_BITS, ..128, Some(LaneType::I128)) => run!(i128, i128, words),
            (..=MAX_WORD_BITS, ..128, _) => run!(i64, i128, words),
            (..=MAX_WORD_BITS, _, Some(LaneType::I128)) => run!(i128, i256, words),
            (..=MAX_WORD_BITS, ..) => run!(i64, i256, words),
            (_, ..128, _) => {}
            (.., Some(LaneType::I256)) => run!(i256, i256, double_words),
            _ => run!(i128, i256, double_words),
        }
    }
    match (widest, bits) {
        // Vector units multiply 32 by 32 bits in one instruction, and AVX2 needs three for 64.
        (..32, _) => zip_blocks(operands, scratch, out, |a: i64, b| {
            i64::from(a as i32) * i64::from(b as i32)
        }),
        (_, ..64) => zip_blocks(operands, scratch, out, <i64 as Word>::mul),
        // These loops are bound by the multiplier, so they read wide storage at no extra cost.
        (..64, _) if stored == Some(LaneType::I128) => {
            zip_blocks(operands, scratch, out, mul_64_by_64::<i128>)
        }
        (..64, _) => zip_blocks(operands, scratch, out, mul_64_by_64::<i64>),
        (_, ..128) => zip_blocks(operands, scratch, out, <i128 as Word>::mul),
        (..128, _) if stored == Some(LaneType::I256) => {
            zip_blocks(operands, scratch, out, mul_128_by_128::<i256>)
        }
        (..128, _) => zip_blocks(operands, scratch, out, mul_128_by_128::<i128>),
        _ => zip_blocks(operands, scratch, out, <i256 as Word>::mul),
    }
}

/// The most significant bits of a product of [`double_words_by_words`].
const MAX_LOPSIDED_BITS: u32 = 125;

/// Multiplies without first widening the narrow operand.
fn double_words_by_words(
    wide: Block<'_>,
    narrow: Block<'_>,
    [wide_scratch, narrow_scratch]: &mut Conversions,
    out: &mut Output,
) {
    fn each(wide: &[i128], narrow: impl Rows, target: Appender<'_, i128>) {
        with_simd!(|simd| {
            let (wide, narrow) = (wide.window(0, target.room()), narrow.window(0, target.room()));
            if has_avx512_at(simd) {
                return target.vectors(
                    simd,
                    #[inline(always)]
                    |row| lopsided(simd, wide.load(simd, row), narrow.load(simd, row)),
                );
            }
            target.write(
                0..wide.len(),
                #[inline(always)]
                |row| {
                    stay_scalar();
                    wide[row].wrapping_mul(narrow.get(row).wrap::<i64>().into())
                },
            )
        })
    }
    let target = out.appender(wide.len());
    let wide = wide.to_vectors::<i128>(wide_scratch);
    match Splat::<i64>::of(narrow) {
        Some(constant) => each(wide, constant, target),
        None => each(wide, narrow.to_vectors::<i64>(narrow_scratch), target),
    }
}

/// Cuts `a` at bit 62. Its lower part is an operand of [`words`], and the product of its upper part
/// fits one limb, since the whole product has at most 125 bits.
#[inline(always)]
fn lopsided<S: Simd>(simd: S, [low, high, ..]: Limbs<S>, b: Limbs<S>) -> Limbs<S> {
    let lower = words(simd, [low & ((1 << MAX_WORD_BITS) - 1); 4], b);
    let upper = (high << 2 | (low.cast_unsigned() >> MAX_WORD_BITS).cast_signed()) * b[0];
    add_limbs::<S, false>(simd, lower, [upper << MAX_WORD_BITS, upper >> 2, upper, upper])
}

/// The most significant bits of an operand of [`words`].
pub(crate) const MAX_WORD_BITS: u32 = 62;

/// Multiplies the low limbs in halves of 31 bits, whose products can be added without a carry.
#[inline(always)]
pub(crate) fn words<S: Simd>(simd: S, [a, ..]: Limbs<S>, [b, ..]: Limbs<S>) -> Limbs<S> {
    const LOW: i64 = (1 << 31) - 1;
    let ((a_high, a_low), (b_high, b_low)) = ((a >> 31, a & LOW), (b >> 31, b & LOW));
    let middle = mul_halves(simd, a_high, b_low) + mul_halves(simd, a_low, b_high);
    let (low, high) = (mul_halves(simd, a_low, b_low), mul_halves(simd, a_high, b_high));
    let upper = (high + ((middle + (low >> 31)) >> 31)) >> 2;
    let sign = sign_of::<S>(upper);
    [low + (middle << 31) + (high << 62), upper, sign, sign]
}

#[inline(always)]
fn mul_64_by_64<W: Word>(a: W, b: W) -> i128 {
    stay_scalar();
    i128::from(a.wrap::<i64>()) * i128::from(b.wrap::<i64>())
}

/// Read as unsigned, a negative operand is 2^128 too large, which adds the other operand to the
/// product's high half.
#[inline(always)]
fn mul_128_by_128<W: Word>(a: W, b: W) -> i256 {
    stay_scalar();
    let (a, b): (i128, i128) = (a.wrap(), b.wrap());
    let mut product = [0; 4];
    limbs::mul_add(&mut product, &a.limbs()[..2], &b.limbs()[..2]);
    let (low, high) = i256::from_words(product).to_parts();
    i256::from_parts(low, high.wrapping_sub(a & b >> 127).wrapping_sub(b & a >> 127))
}

/// Multiplies a block by `10^exponent` into `out`, and returns its [`shifted_bits`], which must be
/// below 256.
pub(crate) fn shift_up(
    block: Block<'_>,
    exponent: u32,
    scratch: &mut Conversions,
    out: &mut Output,
) -> u32 {
    let bits = shifted_bits(block.bits(), exponent);
    let power = i256::pow10(exponent).expect("a power within the bound");
    multiply([block, Block::constant(power, block.len())], bits, scratch, out);
    bits
}

/// As [`shift_up`], but a constant or a shift of zero costs no pass.
#[inline]
pub(crate) fn shifted_up<'a>(
    block: Block<'a>,
    exponent: u32,
    scratch: &mut Conversions,
    space: &'a mut Output,
) -> Block<'a> {
    if exponent == 0 {
        return block;
    }
    if let Some((value, power)) = block.as_constant().zip(i256::pow10(exponent)) {
        return Block::constant(value.wrapping_mul(power), block.len());
    }
    let bits = shift_up(block, exponent, scratch, space);
    space.written(bits)
}
