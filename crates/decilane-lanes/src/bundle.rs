//! Several vectors that go through each operation together.
//!
//! A row's chain of dependent steps in a division is so long that the processor cannot overlap it
//! with the next vector's. Side by side, they run about twice as fast.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Shl, Shr, Sub};

use fearless_simd::prelude::*;

use crate::lane::Word;
use crate::vector::{Limbs, Rows, has_avx512, lanes, twisted};

const WAYS: usize = 4;

/// The rows in a bundle.
#[inline(always)]
pub(crate) const fn bundle_len<S: Simd>() -> usize {
    WAYS * lanes::<S>()
}

#[derive(Clone, Copy)]
pub(crate) struct Ints<S: Simd>(pub(crate) [S::i64s; WAYS]);

#[derive(Clone, Copy)]
pub(crate) struct Floats<S: Simd>([S::f64s; WAYS]);

/// An array of an expression for each way, with no closure that might not be inlined.
macro_rules! each_way {
    (|$way:ident| $body:expr) => {
        [
            each_way!($way = 0, $body),
            each_way!($way = 1, $body),
            each_way!($way = 2, $body),
            each_way!($way = 3, $body),
        ]
    };
    ($way:ident = $value:literal, $body:expr) => {{
        let $way: usize = $value;
        $body
    }};
}

macro_rules! operators {
    ($bundle:ident, $element:ty: $($name:ident::$method:ident),+) => {$(
        impl<S: Simd> $name for $bundle<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each_way!(|way| self.0[way].$method(other.0[way])))
            }
        }

        impl<S: Simd> $name<$element> for $bundle<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: $element) -> Self {
                Self(each_way!(|way| self.0[way].$method(other)))
            }
        }
    )+};
}
operators!(Ints, i64: Add::add, Sub::sub, Mul::mul, BitAnd::bitand, BitOr::bitor, BitXor::bitxor);
operators!(Floats, f64: Add::add, Sub::sub, Mul::mul);

impl<S: Simd> Shl<u32> for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        Self(each_way!(|way| self.0[way] << bits))
    }
}

impl<S: Simd> Shr<u32> for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        Self(each_way!(|way| self.0[way] >> bits))
    }
}

/// By a count in each lane, which is quicker than one that is known only at run time.
impl<S: Simd> Shl for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: Self) -> Self {
        Self(each_way!(|way| self.0[way] << bits.0[way]))
    }
}

impl<S: Simd> Shr for Ints<S> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: Self) -> Self {
        Self(each_way!(|way| self.0[way] >> bits.0[way]))
    }
}

impl<S: Simd> Neg for Floats<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(each_way!(|way| -self.0[way]))
    }
}

impl<S: Simd> Ints<S> {
    #[inline(always)]
    pub(crate) fn splat(simd: S, value: i64) -> Self {
        Self([S::i64s::splat(simd, value); WAYS])
    }

    /// The limbs of the bundle of rows that starts at `row`.
    #[inline(always)]
    pub(crate) fn load(simd: S, values: impl Rows, row: usize) -> [Self; 4] {
        let values = values.window(row, bundle_len::<S>());
        let limbs: [Limbs<S>; WAYS] = each_way!(|way| values.load(simd, way * lanes::<S>()));
        each_way!(|limb| Self(each_way!(|way| limbs[way][limb])))
    }

    #[inline(always)]
    pub(crate) fn store(self, words: &mut [i64]) {
        let words = &mut words[..bundle_len::<S>()];
        for way in 0..WAYS {
            self.0[way].store_slice(&mut words[way * lanes::<S>()..][..lanes::<S>()]);
        }
    }

    /// The limbs of values that fit one.
    #[inline(always)]
    pub(crate) fn extended(self) -> [Self; 4] {
        let sign = Self(each_way!(|way| self.0[way].simd_lt(0).to_vector()));
        [self, sign, sign, sign]
    }

    /// As [`twisted`], if results are stored in lanes for which that saves work.
    #[inline(always)]
    pub(crate) fn twisted_for<O: Word>(self) -> Self {
        if O::LIMBS == 2 { Self(each_way!(|way| twisted::<S>(self.0[way]))) } else { self }
    }

    /// Shifts zeros in.
    #[inline(always)]
    pub(crate) fn shift_down(self, bits: u32) -> Self {
        Self(each_way!(|way| (self.0[way].cast_unsigned() >> bits).cast_signed()))
    }

    /// The floats with these bits.
    #[inline(always)]
    pub(crate) fn as_floats(self) -> Floats<S> {
        Floats(each_way!(|way| self.0[way].bitcast()))
    }

    /// The nearest floats.
    #[inline(always)]
    pub(crate) fn to_floats(self) -> Floats<S> {
        Floats(each_way!(|way| self.0[way].to_float()))
    }
}

impl<S: Simd> Floats<S> {
    #[inline(always)]
    pub(crate) fn splat(simd: S, value: f64) -> Self {
        Self([S::f64s::splat(simd, value); WAYS])
    }

    #[inline(always)]
    pub(crate) fn bits(self) -> Ints<S> {
        Ints(each_way!(|way| self.0[way].bitcast()))
    }

    /// Rounds toward zero. The result is arbitrary if it does not fit.
    #[inline(always)]
    pub(crate) fn to_ints(self) -> Ints<S> {
        Ints(each_way!(|way| self.0[way].to_int()))
    }

    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        Self(each_way!(|way| self.0[way].abs()))
    }

    /// `self * factor + addend`, rounded once on a level that has FMA.
    #[inline(always)]
    pub(crate) fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(each_way!(|way| self.0[way].mul_add(factor.0[way], addend.0[way])))
    }

    /// As [`mul_add`](Self::mul_add), with one addend for all.
    #[inline(always)]
    pub(crate) fn mul_plus(self, factor: Self, addend: f64) -> Self {
        Self(each_way!(|way| self.0[way].mul_add(factor.0[way], addend)))
    }

    #[inline(always)]
    pub(crate) fn trunc(self) -> Self {
        Self(each_way!(|way| self.0[way].trunc()))
    }

    /// `one / self`, for a `one` within 2^-50 of it, with a relative error below `1.2 * 2^-53`. It
    /// is not finite for a zero.
    #[inline(always)]
    pub(crate) fn inverse(self, one: f64) -> Self {
        if !has_avx512::<S>() {
            return Self(each_way!(|way| S::f64s::splat(self.0[way].token(), one) / self.0[way]));
        }
        // `vrcp14pd` gives 14 bits, and each of Newton's steps doubles them, at four times the
        // speed of a division.
        let mut inverse = Self(each_way!(|way| self.0[way].approximate_recip()));
        for one in [1.0, one] {
            inverse = (-self).mul_plus(inverse, one).mul_add(inverse, inverse);
        }
        inverse
    }

    #[inline(always)]
    pub(crate) fn are_finite(self) -> bool {
        ((self.0[0] + self.0[1]) + (self.0[2] + self.0[3])).is_finite().all_true()
    }
}
