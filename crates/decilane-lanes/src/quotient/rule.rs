//! The rounding modes as data, so that one loop serves them all.
//!
//! Every mode steps from an integer `m` to `m + 1` at a boundary `m + halves / 2`. An estimate that
//! is off by less than one half is enough to find the nearest boundary, and the sign of the exact
//! remainder at that boundary then settles the result.

use decilane_dtype::Rounding;
use fearless_simd::prelude::*;

#[derive(Clone, Copy)]
pub(super) struct Rule {
    /// Where the boundary is for a positive quotient: 0, 1 or 2.
    pub(super) halves: i64,
    /// Whether a positive quotient on the boundary goes up.
    pub(super) ties_up: bool,
    /// Whether a negative quotient is rounded as the mirror image of a positive one.
    pub(super) mirrors: bool,
    pub(super) to_even: bool,
}

impl Rule {
    pub(super) fn of(rounding: Rounding) -> Self {
        use Rounding::{Ceiling, Down, Floor, HalfEven, HalfUp, Up};
        Self {
            halves: match rounding {
                Up | Ceiling => 0,
                Down | Floor => 2,
                _ => 1,
            },
            ties_up: matches!(rounding, Down | Floor | HalfUp),
            mirrors: !matches!(rounding, Ceiling | Floor | HalfEven),
            to_even: rounding == HalfEven,
        }
    }

    /// The lanes that are mirrored, given anything with the quotient's sign.
    #[inline(always)]
    pub(super) fn mirrored<S: Simd>(self, signed: S::i64s) -> S::mask64s {
        signed.simd_lt(if self.mirrors { 0 } else { i64::MIN })
    }

    #[inline(always)]
    pub(super) fn halves<S: Simd>(self, simd: S, mirrored: S::mask64s) -> S::i64s {
        mirrored.select(S::i64s::splat(simd, 2 - self.halves), S::i64s::splat(simd, self.halves))
    }

    /// How far the boundary lies above its integer.
    #[inline(always)]
    pub(super) fn offset<S: Simd>(self, simd: S, mirrored: S::mask64s) -> S::f64s {
        let offset = self.halves as f64 / 2.0;
        mirrored.select(S::f64s::splat(simd, 1.0 - offset), S::f64s::splat(simd, offset))
    }

    /// The result, given the integer below the boundary and anything with the signs of the
    /// remainder there and of the divisor.
    #[inline(always)]
    pub(super) fn settle<S: Simd>(
        self,
        simd: S,
        mirrored: S::mask64s,
        below: S::i64s,
        [remainder, divisor]: [S::i64s; 2],
    ) -> S::i64s {
        let excess = divisor.simd_lt(0).select(S::i64s::splat(simd, 0) - remainder, remainder);
        let tie = -i64::from(self.ties_up);
        let limit = mirrored.select(S::i64s::splat(simd, !tie), S::i64s::splat(simd, tie));
        excess.simd_gt(limit - (below & i64::from(self.to_even))).select(below + 1, below)
    }
}
