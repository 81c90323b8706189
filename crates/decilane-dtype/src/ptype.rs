//! Machine integers and floats.

use std::fmt;

use crate::{DecimalDType, ScalarValue};

/// The type of a machine integer or float.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)] // Each is named after its Rust type.
pub enum PType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl PType {
    /// The size of one value in bytes.
    pub const fn byte_width(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is an unsigned integer.
    pub const fn is_unsigned_int(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// The signed integer of the same size.
    #[must_use]
    pub const fn to_signed(self) -> Self {
        [Self::I8, Self::I16, Self::I32, Self::I64][self.byte_width().ilog2() as usize]
    }

    /// The unsigned integer of the same size.
    #[must_use]
    pub const fn to_unsigned(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][self.byte_width().ilog2() as usize]
    }

    /// The narrowest unsigned integer that holds a value.
    pub const fn unsigned_for(value: u64) -> Self {
        match value {
            0..=0xff => Self::U8,
            0x100..=0xffff => Self::U16,
            0x1_0000..=0xffff_ffff => Self::U32,
            _ => Self::U64,
        }
    }

    /// The least and the greatest value of an integer type.
    pub fn integer_range(self) -> Option<std::ops::RangeInclusive<i128>> {
        let count = 1i128 << (self.byte_width() * 8);
        let least = if self.is_signed_int() { -count / 2 } else { 0 };
        (!self.is_float()).then(|| least..=least + count - 1)
    }

    /// The smallest decimal type that holds every value of an integer type.
    pub fn to_decimal(self) -> Option<DecimalDType> {
        let digits = self.integer_range()?.end().ilog10() + 1;
        DecimalDType::try_new(digits as u8, 0).ok()
    }
}

impl fmt::Display for PType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_ascii_lowercase())
    }
}

mod sealed {
    pub trait Sealed {}
}

/// The Rust type behind each [`PType`].
pub trait NativePType:
    sealed::Sealed
    + bytemuck::Pod
    + Default
    + PartialOrd
    + Into<ScalarValue>
    + fmt::Debug
    + fmt::Display
    + Send
    + Sync
{
    /// The type of this number.
    const PTYPE: PType;
}

macro_rules! native_ptypes {
    ($value:ident: $($native:ty => $variant:ident),+) => {$(
        impl sealed::Sealed for $native {}
        impl NativePType for $native {
            const PTYPE: PType = PType::$variant;
        }
        impl From<$native> for ScalarValue {
            fn from(value: $native) -> Self {
                Self::$value(value.into())
            }
        }
    )+};
}
native_ptypes!(Integer: u8 => U8, u16 => U16, u32 => U32, u64 => U64);
native_ptypes!(Integer: i8 => I8, i16 => I16, i32 => I32, i64 => I64);
native_ptypes!(Float: f32 => F32, f64 => F64);
