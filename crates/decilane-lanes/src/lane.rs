//! The integer types that a block can hold.

use std::ops::Range;

use decilane_dtype::{DecimalType, PType, i256};

mod sealed {
    pub trait Sealed {}
}

/// An integer that a block can hold.
pub trait Lane:
    sealed::Sealed + bytemuck::Pod + Ord + Into<i256> + std::fmt::Debug + Send + Sync
{
    /// The name of this integer.
    const TYPE: LaneType;

    /// The low bits of `value`.
    fn wrapping_from(value: i256) -> Self;

    /// Erases the type of a slice.
    fn lanes(values: &[Self]) -> Lanes<'_>;

    /// Converts as `as` does: extends by the source's sign, or drops high bits.
    #[inline(always)]
    fn wrap<T: Lane>(self) -> T {
        T::wrapping_from(self.into())
    }
}

macro_rules! lane_types {
    ($($variant:ident: $native:ty = $from_i256:expr;)+) => {
        /// The name of a [`Lane`] type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)] // Each is named after its Rust type.
        pub enum LaneType {
            $($variant),+
        }

        /// A slice of any [`Lane`] type.
        #[derive(Clone, Copy, Debug)]
        #[allow(missing_docs)] // Each is named after its Rust type.
        pub enum Lanes<'a> {
            $($variant(&'a [$native])),+
        }

        impl LaneType {
            /// The size of one value in bytes.
            #[inline]
            pub const fn byte_width(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$native>()),+
                }
            }
        }

        impl<'a> Lanes<'a> {
            /// Views bytes as values. `None` unless they are aligned for the type and a whole
            /// number of values long.
            #[inline]
            pub fn from_bytes(lane_type: LaneType, bytes: &'a [u8]) -> Option<Self> {
                match lane_type {
                    $(LaneType::$variant if bytes.is_empty() => Some(Self::$variant(&[])),)+
                    $(LaneType::$variant => bytemuck::try_cast_slice(bytes).ok().map(Self::$variant)),+
                }
            }

            /// The type of the values.
            #[inline]
            pub fn lane_type(self) -> LaneType {
                match self {
                    $(Self::$variant(_) => LaneType::$variant),+
                }
            }
        }

        $(
            impl sealed::Sealed for $native {}

            impl Lane for $native {
                const TYPE: LaneType = LaneType::$variant;

                #[inline(always)]
                fn wrapping_from(value: i256) -> Self {
                    $from_i256(value) as Self
                }

                #[inline(always)]
                fn lanes(values: &[Self]) -> Lanes<'_> {
                    Lanes::$variant(values)
                }
            }
        )+
    };
}

#[inline(always)]
fn low_half(value: i256) -> u128 {
    value.to_parts().0
}

lane_types! {
    I8: i8 = low_half;
    I16: i16 = low_half;
    I32: i32 = low_half;
    I64: i64 = low_half;
    I128: i128 = low_half;
    I256: i256 = std::convert::identity;
    U8: u8 = low_half;
    U16: u16 = low_half;
    U32: u32 = low_half;
    U64: u64 = low_half;
}

/// Evaluates an expression with the typed slice inside a [`Lanes`].
#[macro_export]
macro_rules! match_lanes {
    ($lanes:expr, |$values:ident| $body:expr) => {
        match $lanes {
            $crate::Lanes::I8($values) => $body,
            $crate::Lanes::I16($values) => $body,
            $crate::Lanes::I32($values) => $body,
            $crate::Lanes::I64($values) => $body,
            $crate::Lanes::I128($values) => $body,
            $crate::Lanes::I256($values) => $body,
            $crate::Lanes::U8($values) => $body,
            $crate::Lanes::U16($values) => $body,
            $crate::Lanes::U32($values) => $body,
            $crate::Lanes::U64($values) => $body,
        }
    };
}

/// Evaluates an expression with `$W` as the narrowest [`Word`] that holds `$bits` significant bits.
macro_rules! match_word {
    ($bits:expr, |$W:ident| $body:expr) => {
        match $bits {
            0..64 => {
                type $W = i64;
                $body
            }
            64..128 => {
                type $W = i128;
                $body
            }
            _ => {
                type $W = decilane_dtype::i256;
                $body
            }
        }
    };
}
pub(crate) use match_word;

/// Ranks the [`Word`] that holds `bits` significant bits: 0 to 2, or 3 if none does.
pub(crate) fn word_rank(bits: u32) -> u32 {
    u32::from(bits >= 64) + u32::from(bits >= 128) + u32::from(bits >= 256)
}

impl LaneType {
    /// The lanes of an integer type.
    pub fn of_ptype(ptype: PType) -> Option<Self> {
        Some(match ptype {
            PType::I8 => Self::I8,
            PType::I16 => Self::I16,
            PType::I32 => Self::I32,
            PType::I64 => Self::I64,
            PType::U8 => Self::U8,
            PType::U16 => Self::U16,
            PType::U32 => Self::U32,
            PType::U64 => Self::U64,
            _ => return None,
        })
    }

    /// Whether the type holds negative values.
    #[inline]
    pub const fn is_signed(self) -> bool {
        !matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The most [significant bits](i256::significant_bits) that a value can have.
    #[inline]
    pub const fn max_bits(self) -> u32 {
        self.byte_width() as u32 * 8 - self.is_signed() as u32
    }
}

impl From<DecimalType> for LaneType {
    #[inline]
    fn from(storage: DecimalType) -> Self {
        [Self::I8, Self::I16, Self::I32, Self::I64, Self::I128, Self::I256][storage as usize]
    }
}

impl<'a> Lanes<'a> {
    /// The number of values.
    #[inline]
    pub fn len(self) -> usize {
        match_lanes!(self, |values| values.len())
    }

    /// Whether there is no value.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The value at `index`. Panics if it is out of bounds.
    #[inline]
    pub fn get(self, index: usize) -> i256 {
        match_lanes!(self, |values| values[index].wrap())
    }

    /// The values in `range`. Panics if it is out of bounds.
    #[inline]
    #[must_use]
    pub fn slice(self, range: Range<usize>) -> Self {
        match_lanes!(self, |values| Lane::lanes(&values[range]))
    }

    /// The bytes of the values.
    #[inline]
    pub fn as_bytes(self) -> &'a [u8] {
        match_lanes!(self, |values| bytemuck::cast_slice(values))
    }

    /// The values as `T`, without a copy, if they have its size.
    #[inline]
    pub fn reinterpret<T: Lane>(self) -> Option<&'a [T]> {
        (self.lane_type().byte_width() == size_of::<T>())
            .then(|| bytemuck::cast_slice(self.as_bytes()))
    }
}

/// The lanes in which arithmetic is done. Every operation wraps.
pub(crate) trait Word: Lane {
    const LIMBS: usize = size_of::<Self>() / 8;

    fn add(self, rhs: Self) -> Self;
    fn sub(self, rhs: Self) -> Self;
    fn mul(self, rhs: Self) -> Self;

    /// Two's-complement limbs, least significant first. The compiler drops those never read.
    #[inline(always)]
    fn limbs(self) -> [u64; 4] {
        self.into().to_words()
    }

    #[inline(always)]
    fn from_limbs(limbs: [u64; 4]) -> Self {
        Self::wrapping_from(i256::from_words(limbs))
    }

    /// All ones if the value is negative, and otherwise zero.
    #[inline(always)]
    fn sign(self) -> u64 {
        (self.limbs()[Self::LIMBS - 1] as i64 >> 63) as u64
    }

    /// Negates if `sign` is all ones. Signs are often random, so this must not branch.
    #[inline(always)]
    fn with_sign(self, sign: u64) -> Self {
        let [a, b, c, d] = self.limbs();
        Self::from_limbs([a ^ sign, b ^ sign, c ^ sign, d ^ sign]).sub(Self::from_limbs([sign; 4]))
    }

    /// The limbs of the absolute value.
    #[inline(always)]
    fn magnitude(self) -> [u64; 4] {
        let mut limbs = self.with_sign(self.sign()).limbs();
        limbs[Self::LIMBS..].fill(0);
        limbs
    }
}

macro_rules! words {
    ($($word:ty),+) => {$(
        impl Word for $word {

            #[inline(always)]
            fn add(self, rhs: Self) -> Self {
                self.wrapping_add(rhs)
            }

            #[inline(always)]
            fn sub(self, rhs: Self) -> Self {
                self.wrapping_sub(rhs)
            }

            #[inline(always)]
            fn mul(self, rhs: Self) -> Self {
                self.wrapping_mul(rhs)
            }
        }
    )+};
}
words!(i64, i128);

// Written over limbs, where the compiler keeps one chain of carries.
impl Word for i256 {
    #[inline(always)]
    fn add(self, rhs: Self) -> Self {
        Self::from_words(crate::limbs::add(self.to_words(), rhs.to_words()))
    }

    #[inline(always)]
    fn sub(self, rhs: Self) -> Self {
        Self::from_words(crate::limbs::sub(self.to_words(), rhs.to_words()))
    }

    #[inline(always)]
    fn mul(self, rhs: Self) -> Self {
        let mut product = [0; 4];
        crate::limbs::mul_add(&mut product, &self.to_words(), &rhs.to_words());
        Self::from_words(product)
    }
}
