//! Every method is reached by the blocks that it is meant for, and divides them exactly.

use num_bigint::BigInt;
use rand::prelude::*;

use super::by_estimates::Estimates::{One, Two, TwoInDoubleWords};
use super::choice::Method::*;
use super::*;
use crate::{Lanes, SimdLevel};

fn big(value: i256) -> BigInt {
    BigInt::from_signed_bytes_le(&value.to_le_bytes())
}

/// A value of either sign with exactly that many significant bits.
fn value(rng: &mut SmallRng, bits: u32) -> i256 {
    let random = BigInt::from_bytes_le(num_bigint::Sign::Plus, &rng.random::<[u8; 32]>());
    let mut bytes =
        ((BigInt::from(1) << (bits - 1)) | (random >> (257 - bits))).to_signed_bytes_le();
    bytes.resize(32, 0);
    let magnitude = i256::from_le_bytes(bytes.try_into().unwrap());
    if rng.random() { magnitude } else { magnitude.wrapping_neg() }
}

/// Divides random operands of these bits, checks the quotients, and returns the method.
fn method_for([a_bits, factor_bits, divisor_bits]: [u32; 3], divisor: Divisor) -> Method {
    const LEN: usize = 100;
    let rng = &mut SmallRng::seed_from_u64(a_bits.into());
    let [a, divisors] = [a_bits, divisor_bits].map(|bits| [(); LEN].map(|()| value(rng, bits)));
    let fraction = Fraction {
        a: Block::new(Lanes::I256(&a)).bounded(a_bits),
        factor: Block::constant(value(rng, factor_bits), LEN),
        divisor: match divisor {
            Divisor::Column => Block::new(Lanes::I256(&divisors)).bounded(divisor_bits),
            _ => Block::constant(divisors[0], LEN),
        },
    };
    let (mut divider, mut out) = (Divider::default(), Output::default());
    match divider.quotient(fraction, Rounding::Down, None, &mut out) {
        Step::Wrote(bits) => {
            for (row, &dividend) in a.iter().enumerate() {
                let exact =
                    big(dividend) * big(fraction.factor.get(row)) / big(fraction.divisor.get(row));
                assert_eq!(big(out.written(bits).get(row)), exact);
            }
        }
        Step::TooWide => assert_eq!(divider.last_method, Some(ByPlan)),
        Step::Failed => panic!("no divisor is zero"),
    }
    divider.last_method.unwrap()
}

#[test]
fn each_method_is_reached() {
    use Divisor::{Column, Constant};
    // The bits of `a`, the factor and the divisor; then the method without FMA, with it, and with AVX-512.
    let cases = [
        ([30, 20, 50], Column, [Hardware, ByInverse, ByInverse]),
        ([63, 37, 48], Constant, [Hardware, EstimateThenInverse, EstimateThenInverse]),
        ([50, 30, 40], Column, [Hardware, ByEstimates(One), ByEstimates(One)]),
        ([61, 30, 61], Column, [Hardware, LongDivision, ByEstimates(One)]),
        ([61, 30, 35], Column, [Hardware, LongDivision, ByEstimates(Two)]),
        ([61, 50, 20], Column, [Hardware, LongDivision, ByEstimates(TwoInDoubleWords)]),
        ([61, 51, 20], Column, [Hardware, LongDivision, LongDivision]),
        ([63, 38, 48], Constant, [Hardware, LongDivision, LongDivision]),
        ([200, 192, 200], Column, [ByPlan, LongDivision, LongDivision]),
        ([200, 193, 200], Column, [ByPlan, ByPlan, ByPlan]),
    ];
    for level in SimdLevel::available() {
        let kind = match level {
            SimdLevel::Avx512 => 2,
            SimdLevel::Scalar if !cfg!(target_arch = "aarch64") => 0,
            _ => 1,
        };
        for (bits, divisor, methods) in cases {
            assert_eq!(
                level.scope(|| method_for(bits, divisor)),
                methods[kind],
                "{bits:?} at {level}"
            );
        }
    }
}
