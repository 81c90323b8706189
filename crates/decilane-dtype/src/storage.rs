//! The integer widths in which decimals are stored.

use std::fmt;

use crate::i256;

/// The integer that stores a decimal's unscaled value. It is independent of the precision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DecimalType {
    /// One byte.
    I8,
    /// Two bytes.
    I16,
    /// Four bytes.
    I32,
    /// Eight bytes.
    I64,
    /// Sixteen bytes.
    I128,
    /// Thirty-two bytes.
    I256,
}

impl DecimalType {
    /// Every width, narrowest first.
    pub const ALL: [Self; 6] = [Self::I8, Self::I16, Self::I32, Self::I64, Self::I128, Self::I256];

    /// The size of one value in bytes.
    #[inline]
    pub const fn byte_width(self) -> usize {
        1 << self as usize
    }

    /// The narrowest width that holds every value of up to `bits`
    /// [significant bits](i256::significant_bits).
    #[inline]
    pub const fn for_bits(bits: u32) -> Self {
        match bits {
            0..8 => Self::I8,
            8..16 => Self::I16,
            16..32 => Self::I32,
            32..64 => Self::I64,
            64..128 => Self::I128,
            _ => Self::I256,
        }
    }
}

impl fmt::Display for DecimalType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i{}", self.byte_width() * 8)
    }
}

mod sealed {
    pub trait Sealed {}
}

/// The Rust integer behind each [`DecimalType`].
pub trait NativeDecimal:
    sealed::Sealed + bytemuck::Pod + Default + Ord + Into<i256> + fmt::Debug + Send + Sync
{
    /// The width of this integer.
    const DECIMAL_TYPE: DecimalType;
}

macro_rules! native_decimals {
    ($($native:ty => $variant:ident),+) => {$(
        impl sealed::Sealed for $native {}
        impl NativeDecimal for $native {
            const DECIMAL_TYPE: DecimalType = DecimalType::$variant;
        }
    )+};
}
native_decimals!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, i128 => I128, i256 => I256);
