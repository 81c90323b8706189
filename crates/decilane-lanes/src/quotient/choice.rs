//! Which method divides a block.

use super::by_estimates::{self, Estimates};
use super::{by_inverse, estimate_then_inverse, hardware, long_division};
use crate::arithmetic::MAX_BITS;

/// From the fastest to the slowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    ByInverse,
    EstimateThenInverse,
    ByEstimates(Estimates),
    LongDivision,
    Hardware,
    /// No lanes are wide enough, so the plan computes each row on big integers.
    ByPlan,
}

/// What the current level's vectors can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vectors {
    WithoutFma,
    WithFma,
    Avx512,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Divisor {
    Column,
    Constant,
    Zero,
}

/// The significant bits that the parts of `a * factor / divisor` have at most.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub(super) larger_factor: u32,
    pub(super) smaller_factor: u32,
    pub(super) product: u32,
    pub(super) divisor: u32,
    /// This one is a guess. A method that rests on it notices if it was too low.
    pub(super) quotient: u32,
}

/// The fastest method that is exact for operands of these sizes.
pub(super) fn choose(sizes: Sizes, divisor: Divisor, vectors: Vectors) -> Method {
    if vectors == Vectors::WithoutFma || divisor == Divisor::Zero {
        let fits = sizes.product < MAX_BITS && sizes.divisor <= hardware::MAX_DIVISOR_BITS;
        return if fits { Method::Hardware } else { Method::ByPlan };
    }
    if sizes.product.max(sizes.divisor) <= by_inverse::MAX_BITS {
        return Method::ByInverse;
    }
    if divisor == Divisor::Constant
        && sizes.larger_factor <= estimate_then_inverse::MAX_FACTOR_BITS
        && sizes.product <= estimate_then_inverse::MAX_PRODUCT_BITS
        && sizes.divisor <= estimate_then_inverse::MAX_DIVISOR_BITS
    {
        return Method::EstimateThenInverse;
    }
    if let Some(estimates) = estimates_for(sizes, vectors) {
        return Method::ByEstimates(estimates);
    }
    if sizes.smaller_factor <= long_division::MAX_FACTOR_BITS {
        Method::LongDivision
    } else {
        Method::ByPlan
    }
}

fn estimates_for(sizes: Sizes, vectors: Vectors) -> Option<Estimates> {
    let is_enough = |estimates: &Estimates| sizes.quotient <= estimates.max_quotient_bits();
    let estimates = Estimates::ALL.into_iter().find(is_enough)?;
    let widest = sizes.larger_factor.max(sizes.divisor);
    let is_exact = match (vectors, estimates) {
        (Vectors::Avx512, Estimates::One) => widest <= by_estimates::MAX_BITS,
        (Vectors::Avx512, Estimates::Two | Estimates::TwoInDoubleWords) => {
            widest <= by_estimates::MAX_BITS && sizes.product <= by_estimates::MAX_PRODUCT_BITS
        }
        (Vectors::WithFma, Estimates::One) => widest <= by_inverse::MAX_BITS,
        (Vectors::WithFma, Estimates::Two | Estimates::TwoInDoubleWords)
        | (Vectors::WithoutFma, _) => false,
    };
    is_exact.then_some(estimates)
}
