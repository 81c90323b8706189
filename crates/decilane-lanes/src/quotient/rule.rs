//! The rounding modes as data, so that one loop serves them all.
//!
//! Every mode steps from an integer `m` to `m + 1` at a boundary `m + offset`. An estimate that is
//! off by less than one half is enough to find the nearest boundary, and the sign of the exact
//! remainder at that boundary then settles the result.

use decilane_dtype::Rounding;
use fearless_simd::Simd;

use crate::bundle::{Floats, Ints};

/// Less than any remainder over any divisor.
const TINY: f64 = 1e-100;

/// The modes for which a loop may be compiled apart: the default of `/`, and that of a ledger.
pub(super) const TRUNCATES: u8 = 0;
pub(super) const TO_EVEN: u8 = 1;
pub(super) const ANY: u8 = 2;

/// Evaluates an expression with `$O` as the lanes of a result, and `$SHAPE` as a rule's mode.
macro_rules! match_shape {
    ($rule:expr, $is_wide:expr, |$O:ident, $SHAPE:ident| $body:expr) => {
        if $is_wide {
            type $O = i128;
            match_shape!(@modes $rule, $SHAPE, $body, TRUNCATES TO_EVEN)
        } else {
            type $O = i64;
            match_shape!(@modes $rule, $SHAPE, $body, TRUNCATES TO_EVEN)
        }
    };
    (@modes $rule:expr, $SHAPE:ident, $body:expr, $($mode:ident)+) => {
        match $rule.shape {
            $(super::rule::$mode => {
                const $SHAPE: u8 = super::rule::$mode;
                $body
            })+
            _ => {
                const $SHAPE: u8 = super::rule::ANY;
                $body
            }
        }
    };
}
pub(super) use match_shape;

#[derive(Clone, Copy)]
pub(super) struct Rule {
    /// For a positive quotient: 0, 1/2 or 1.
    pub(super) offset: f64,
    /// Whether a positive quotient on the boundary goes up.
    pub(super) ties_up: bool,
    /// The sign bit if a negative quotient is rounded as the mirror image of a positive one.
    pub(super) mirror: i64,
    pub(super) shape: u8,
}

impl Rule {
    pub(super) fn of(rounding: Rounding) -> Self {
        use Rounding::{Ceiling, Down, Floor, HalfEven, HalfUp, Up};
        Self {
            offset: match rounding {
                Up | Ceiling => 0.0,
                Down | Floor => 1.0,
                _ => 0.5,
            },
            ties_up: matches!(rounding, Down | Floor | HalfUp),
            mirror: if matches!(rounding, Ceiling | Floor | HalfEven) { 0 } else { i64::MIN },
            shape: match rounding {
                Down => TRUNCATES,
                HalfEven => TO_EVEN,
                _ => ANY,
            },
        }
    }

    /// The offset for quotients with the signs of `signed`.
    #[inline(always)]
    pub(super) fn offset<S: Simd>(self, signed: Ints<S>) -> Floats<S> {
        (signed & self.mirror ^ (self.offset - 0.5).to_bits() as i64).as_floats() + 0.5
    }

    /// The result, given the integer below the boundary, and the remainder there with the
    /// divisor's inverse.
    #[inline(always)]
    pub(super) fn settle<S: Simd>(
        self,
        signed: Ints<S>,
        below: Ints<S>,
        [remainder, inverse]: [Floats<S>; 2],
    ) -> Ints<S> {
        let nudge = if self.ties_up { TINY } else { -TINY }.to_bits() as i64;
        let flips = if self.shape == TO_EVEN { below << 63 } else { signed & self.mirror };
        let excess = remainder.mul_add(inverse, (flips ^ nudge).as_floats());
        below + 1 - excess.bits().shift_down(63)
    }

    /// As [`settle`](Self::settle) for rounding toward zero, given the nearest integer.
    #[inline(always)]
    pub(super) fn truncate<S: Simd>(
        signed: Ints<S>,
        nearest: Ints<S>,
        [remainder, inverse]: [Floats<S>; 2],
    ) -> Ints<S> {
        let excess =
            remainder.mul_add(inverse, (signed & i64::MIN | TINY.to_bits() as i64).as_floats());
        nearest + signed.shift_down(63) - excess.bits().shift_down(63)
    }
}
