//! The rounding modes as data, so that one loop serves them all.
//!
//! Between any two integers `m` and `m + 1`, a mode has one *boundary* `m + offset`. A quotient
//! below it becomes `m`, and one above it `m + 1`. The mode also says where a tie goes.
//!
//! ```text
//!             m              m + 1/2              m + 1
//!     --------+-----------------+-------------------+-------->
//!         up, ceiling    the three halves      down, floor
//! ```
//!
//! The picture is for positive quotients. `Up`, `Down`, `HalfUp` and `HalfDown` mirror it for
//! negative ones, whose offset is then `1 - offset`, and whose ties go the other way.
//!
//! # From an estimate to the exact result
//!
//! Let `q = n / d`, and let an estimate be off from `q` by less than one half.
//!
//! ```text
//! m         = the integer nearest to (estimate - offset)
//! remainder = n - (m + offset) * d            computed exactly
//! result    = m + 1 if remainder / d > 0, or if it is 0 and ties go up; otherwise m
//! ```
//!
//! The boundary `m + offset` is within one half of the estimate, and so less than 1 from `q`. The
//! next boundaries are exactly 1 further on, so `q` lies strictly between them, and the result is
//! `m` or `m + 1`. Since `remainder / d` is `q` less the boundary, its sign tells which. Only that
//! sign is needed, so the remainder may be rounded to a float once it has been found.

use decilane_dtype::Rounding;
use decilane_dtype::internal::{Boundary, RoundingInternals, Steps, Tie};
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
        let Steps { boundary, tie, is_mirrored } = rounding.steps();
        let offset = match boundary {
            Boundary::AtLower => 0.0,
            Boundary::Halfway => 0.5,
            Boundary::AtUpper => 1.0,
        };
        let shape = match tie {
            Tie::Even => TO_EVEN,
            Tie::Upper if boundary == Boundary::AtUpper && is_mirrored => TRUNCATES,
            Tie::Upper | Tie::Lower => ANY,
        };
        let mirror = if is_mirrored { i64::MIN } else { 0 };
        Self { offset, ties_up: tie == Tie::Upper, mirror, shape }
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
        // The nudge decides a remainder of zero, and is too small to change the sign of any other.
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
