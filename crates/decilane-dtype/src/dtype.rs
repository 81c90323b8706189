//! Logical types.

use std::fmt;
use std::ops::BitOr;
use std::str::FromStr;
use std::sync::Arc;

use crate::{DecimalDType, Error, PType, Result, TimeUnit, bail};

/// Whether a type admits nulls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nullability {
    /// Every row has a value.
    NonNullable,
    /// A row may be null.
    Nullable,
}

impl From<bool> for Nullability {
    fn from(nullable: bool) -> Self {
        if nullable { Self::Nullable } else { Self::NonNullable }
    }
}

/// Nullable if either side is.
impl BitOr for Nullability {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        (self == Self::Nullable || other == Self::Nullable).into()
    }
}

/// The logical type of an array or scalar. It says nothing of the encoding or storage width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// Only nulls: the type of `null`, and of a column without a single value.
    Null,
    /// True or false.
    Bool(Nullability),
    /// A machine integer or float.
    Primitive(PType, Nullability),
    /// An exact decimal.
    Decimal(DecimalDType, Nullability),
    /// Text.
    Utf8(Nullability),
    /// Days since 1970-01-01, stored as `i32`.
    Date(Nullability),
    /// Units since 1970-01-01T00:00, stored as `i64`. With a time zone, that moment is in UTC.
    Timestamp(TimeUnit, Option<Arc<str>>, Nullability),
    /// A whole number from 0 to 2^256 - 1, such as a token amount.
    UInt256(Nullability),
    /// Any number of bytes, such as an address. As text they are `0x` and hex digits.
    Binary(Nullability),
}

impl DType {
    /// Whether the type admits nulls.
    pub fn nullability(&self) -> Nullability {
        match self {
            Self::Null => Nullability::Nullable,
            Self::Bool(nullability)
            | Self::Primitive(_, nullability)
            | Self::Decimal(_, nullability)
            | Self::Utf8(nullability)
            | Self::UInt256(nullability)
            | Self::Binary(nullability)
            | Self::Date(nullability)
            | Self::Timestamp(_, _, nullability) => *nullability,
        }
    }

    /// Whether the type admits nulls.
    pub fn is_nullable(&self) -> bool {
        self.nullability() == Nullability::Nullable
    }

    /// The same type with another nullability.
    #[must_use]
    pub fn with_nullability(&self, nullability: Nullability) -> Self {
        match self {
            Self::Null => Self::Null,
            Self::Bool(_) => Self::Bool(nullability),
            Self::Primitive(ptype, _) => Self::Primitive(*ptype, nullability),
            Self::Decimal(decimal, _) => Self::Decimal(*decimal, nullability),
            Self::Utf8(_) => Self::Utf8(nullability),
            Self::UInt256(_) => Self::UInt256(nullability),
            Self::Binary(_) => Self::Binary(nullability),
            Self::Date(_) => Self::Date(nullability),
            Self::Timestamp(unit, zone, _) => Self::Timestamp(*unit, zone.clone(), nullability),
        }
    }

    /// The same type, admitting nulls.
    #[must_use]
    pub fn as_nullable(&self) -> Self {
        self.with_nullability(Nullability::Nullable)
    }

    /// Whether the types are equal, nullability aside.
    pub fn eq_ignore_nullability(&self, other: &Self) -> bool {
        self.with_nullability(other.nullability()) == *other
    }

    /// The precision and scale of a decimal type.
    pub fn as_decimal(&self) -> Option<DecimalDType> {
        match self {
            Self::Decimal(decimal, _) => Some(*decimal),
            _ => None,
        }
    }

    /// The decimal type as which a decimal or an integer takes part in exact arithmetic.
    pub fn as_exact_number(&self) -> Option<DecimalDType> {
        match self {
            Self::Primitive(ptype, _) => ptype.to_decimal(),
            other => other.as_decimal(),
        }
    }

    /// The machine type that stores a primitive, a date or a timestamp.
    pub fn storage_ptype(&self) -> Option<PType> {
        match self {
            Self::Primitive(ptype, _) => Some(*ptype),
            Self::Date(_) => Some(PType::I32),
            Self::Timestamp(..) => Some(PType::I64),
            _ => None,
        }
    }

    /// Whether this is `f32` or `f64`.
    pub fn is_float(&self) -> bool {
        matches!(self, Self::Primitive(ptype, _) if ptype.is_float())
    }

    /// Whether this is a date or a timestamp.
    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Date(_) | Self::Timestamp(..))
    }

    /// Whether the values are integers underneath: decimals, integers, dates and timestamps. A
    /// `uint256` is too, as the [signed integer with its bits](crate::u256::to_bits).
    pub fn is_integer_backed(&self) -> bool {
        !self.is_float() && !self.has_byte_rows() && !matches!(self, Self::Null | Self::Bool(_))
    }
}

#[easy_ext::ext(DTypeInternals)]
#[doc(hidden)]
pub impl DType {
    fn is_uint256(&self) -> bool {
        matches!(self, Self::UInt256(_))
    }

    /// Whether it holds only whole numbers, of any width.
    fn is_whole(&self) -> bool {
        self.is_uint256() || self.as_exact_number().is_some_and(|number| number.scale() <= 0)
    }

    /// Whether it is text or binary.
    fn has_byte_rows(&self) -> bool {
        matches!(self, Self::Utf8(_) | Self::Binary(_))
    }

    /// Whether it is a decimal, an integer or a `uint256`.
    fn is_exact_number(&self) -> bool {
        self.is_uint256() || self.as_exact_number().is_some()
    }

    fn is_number(&self) -> bool {
        self.is_float() || self.is_exact_number()
    }
}

/// The name of the type. The alternate form, `{:#}`, adds `?` if it is nullable.
impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => return f.write_str("null"),
            Self::Bool(_) => f.write_str("bool"),
            Self::Primitive(ptype, _) => write!(f, "{ptype}"),
            Self::Decimal(decimal, _) => write!(f, "{decimal}"),
            Self::Utf8(_) => f.write_str("utf8"),
            Self::UInt256(_) => f.write_str("uint256"),
            Self::Binary(_) => f.write_str("binary"),
            Self::Date(_) => f.write_str("date"),
            Self::Timestamp(unit, None, _) => write!(f, "timestamp({unit})"),
            Self::Timestamp(unit, Some(zone), _) => write!(f, "timestamp({unit},{zone})"),
        }?;
        if f.alternate() && self.is_nullable() { f.write_str("?") } else { Ok(()) }
    }
}

/// Reads a type's name, or a usual SQL name for it, as a nullable type.
impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let nullable = Nullability::Nullable;
        let primitive = |ptype| Self::Primitive(ptype, nullable);
        let name = text.trim().to_ascii_lowercase();
        Ok(match name.as_str() {
            "bool" | "boolean" => Self::Bool(nullable),
            "u8" => primitive(PType::U8),
            "u16" => primitive(PType::U16),
            "u32" => primitive(PType::U32),
            "u64" => primitive(PType::U64),
            "i8" => primitive(PType::I8),
            "i16" => primitive(PType::I16),
            "i32" | "int" | "integer" => primitive(PType::I32),
            "i64" | "bigint" => primitive(PType::I64),
            "f32" => primitive(PType::F32),
            "f64" | "double" => primitive(PType::F64),
            "utf8" | "text" | "string" | "varchar" => Self::Utf8(nullable),
            "uint256" | "u256" => Self::UInt256(nullable),
            "binary" | "varbinary" | "bytes" | "blob" => Self::Binary(nullable),
            "date" => Self::Date(nullable),
            "timestamp" => Self::Timestamp(TimeUnit::Microsecond, None, nullable),
            "timestamptz" => Self::Timestamp(TimeUnit::Microsecond, Some("UTC".into()), nullable),
            _ if name.starts_with("timestamp(") && name.ends_with(')') => {
                timestamp_of(&text.trim()["timestamp(".len()..name.len() - 1])?
            }
            _ if name.starts_with("decimal") || name.starts_with("numeric") => {
                Self::Decimal(name.parse()?, nullable)
            }
            _ => bail!(
                InvalidType,
                "`{text}` is not a type; the types are decimal(p,s), i8 to i64, u8 to u64, uint256, f32, f64, utf8, binary, bool, date and timestamp"
            ),
        })
    }
}

/// Takes a unit, a zone, or both with a comma between them.
fn timestamp_of(arguments: &str) -> Result<DType> {
    let unit_of = |name: &str| match name.trim().to_ascii_lowercase().as_str() {
        "s" | "0" => Some(TimeUnit::Second),
        "ms" | "3" => Some(TimeUnit::Millisecond),
        "us" | "6" => Some(TimeUnit::Microsecond),
        "ns" | "9" => Some(TimeUnit::Nanosecond),
        _ => None,
    };
    let (unit, zone) = match (arguments.split_once(','), unit_of(arguments)) {
        (Some((unit, zone)), _) => (unit_of(unit), Some(zone)),
        (None, Some(unit)) => (Some(unit), None),
        (None, None) => (Some(TimeUnit::Microsecond), Some(arguments)),
    };
    let zone = zone.map(|zone| zone.trim().trim_matches(['\'', '"']));
    let is_zone =
        |zone: &str| zone.len() > 2 && !zone.starts_with(|first: char| first.is_numeric());
    match unit.filter(|_| zone.is_none_or(is_zone)) {
        Some(unit) => Ok(DType::Timestamp(unit, zone.map(Into::into), Nullability::Nullable)),
        None => bail!(
            InvalidType,
            "`timestamp({arguments})` is not a type; it takes s, ms, us or ns and perhaps a zone, as in timestamp(us,Europe/Berlin)"
        ),
    }
}
