//! One value of any type.

use std::fmt;
use std::sync::Arc;

use crate::{
    DType, DecimalScalar, DecimalText, NativePType, Nullability, PType, Result, Rounding, bail,
    error, hex, i256, temporal, u256,
};

/// The value inside a [`Scalar`].
#[derive(Clone, Debug, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum ScalarValue {
    /// A bool.
    Bool(bool),
    /// An integer, a decimal's unscaled value, a date's days or a timestamp's ticks.
    Integer(i256),
    /// A float. An `f32` is widened, which loses nothing.
    Float(f64),
    /// Text.
    Utf8(Arc<str>),
    /// A `uint256`.
    UInt256(u256),
    /// Bytes.
    Binary(Arc<[u8]>),
}

impl From<i256> for ScalarValue {
    fn from(value: i256) -> Self {
        Self::Integer(value)
    }
}

/// One value, or a null, with its type. The value always fits the type.
#[derive(Clone, Debug, PartialEq)]
pub struct Scalar {
    dtype: DType,
    value: Option<ScalarValue>,
}

impl Scalar {
    /// Creates a scalar, checking that the value belongs to the type.
    pub fn try_new(dtype: DType, value: Option<ScalarValue>) -> Result<Self> {
        match (&dtype, &value) {
            (_, None) if dtype.is_nullable() => {}
            (_, None) => bail!(InvalidType, "a null does not fit a non-nullable {dtype}"),
            (DType::Bool(_), Some(ScalarValue::Bool(_)))
            | (DType::Utf8(_), Some(ScalarValue::Utf8(_)))
            | (DType::UInt256(_), Some(ScalarValue::UInt256(_)))
            | (DType::Binary(_), Some(ScalarValue::Binary(_))) => {}
            (DType::Primitive(PType::F64, _), Some(ScalarValue::Float(_))) => {}
            (DType::Primitive(PType::F32, _), Some(ScalarValue::Float(float)))
                if float.is_nan() || f64::from(*float as f32) == *float => {}
            (DType::Decimal(decimal, _), Some(ScalarValue::Integer(unscaled))) => {
                DecimalScalar::try_new(*unscaled, *decimal)?;
            }
            (_, Some(ScalarValue::Integer(integer)))
                if dtype.storage_ptype().is_some() && !dtype.is_float() =>
            {
                let range = dtype.storage_ptype().and_then(PType::integer_range);
                if !range
                    .zip(integer.to_i128())
                    .is_some_and(|(range, integer)| range.contains(&integer))
                {
                    bail!(Overflow, "{integer} does not fit {dtype}; use a type that holds it");
                }
            }
            (_, Some(value)) => bail!(InvalidType, "{value:?} is not a value of {dtype}"),
        }
        Ok(Self { dtype, value })
    }

    /// The null of a type, which is made nullable.
    pub fn null(dtype: &DType) -> Self {
        Self { dtype: dtype.as_nullable(), value: None }
    }

    /// Reads text as a value of a type. Decimals and integers round half away from zero; dates
    /// and timestamps are ISO 8601. Bytes are in hex, such as `0x00ab`, and so may a `uint256` be.
    pub fn parse(text: &str, dtype: &DType) -> Result<Self> {
        let not_a = || error!(Parse, "{text:?} is not a value of {dtype}");
        let value = match dtype {
            DType::Null => return Err(not_a()),
            DType::Utf8(_) => ScalarValue::Utf8(text.into()),
            DType::UInt256(_) => ScalarValue::UInt256(match hex::digits_of(text.as_bytes()) {
                Some(digits) => hex::to_u256(digits)?,
                None => DecimalText::parse(text)?.to_u256(Some(Rounding::HalfUp))?,
            }),
            DType::Binary(_) => {
                let mut bytes = Vec::new();
                hex::decode_into(text.as_bytes(), &mut bytes)?;
                ScalarValue::Binary(bytes.into())
            }
            DType::Bool(_) => {
                ScalarValue::Bool(text.trim().to_ascii_lowercase().parse().map_err(|_| not_a())?)
            }
            DType::Date(_) => ScalarValue::Integer(temporal::parse_date(text)?.into()),
            DType::Timestamp(unit, ..) => {
                ScalarValue::Integer(temporal::parse_timestamp(text, *unit)?.into())
            }
            DType::Primitive(PType::F32, _) => {
                text.trim().parse::<f32>().map_err(|_| not_a())?.into()
            }
            DType::Primitive(PType::F64, _) => {
                text.trim().parse::<f64>().map_err(|_| not_a())?.into()
            }
            DType::Primitive(..) | DType::Decimal(..) => {
                let decimal = dtype.as_exact_number().ok_or_else(not_a)?;
                ScalarValue::Integer(
                    DecimalText::parse(text)?.to_unscaled(decimal, Rounding::HalfUp)?,
                )
            }
        };
        if matches!(value, ScalarValue::Float(float) if float.is_infinite())
            && DecimalText::parse(text).is_ok()
        {
            bail!(Overflow, "{text} does not fit {dtype}");
        }
        Self::try_new(dtype.clone(), Some(value))
    }

    /// The type.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The value, or `None` for a null.
    pub fn value(&self) -> Option<&ScalarValue> {
        self.value.as_ref()
    }

    /// Whether this is a null.
    pub fn is_null(&self) -> bool {
        self.value.is_none()
    }

    /// The same value in a nullable type.
    #[must_use]
    pub fn into_nullable(self) -> Self {
        Self { dtype: self.dtype.as_nullable(), ..self }
    }

    /// The value of a decimal or an integer, or their null.
    pub fn as_decimal(&self) -> Option<DecimalScalar> {
        Some(DecimalScalar::trusted(self.as_integer(), self.dtype.as_exact_number()?))
    }

    /// The [integer underneath](ScalarValue::Integer), if there is one.
    pub fn as_integer(&self) -> Option<i256> {
        match self.value {
            Some(ScalarValue::Integer(integer)) => Some(integer),
            _ => None,
        }
    }

    /// The value of a bool that is not null.
    pub fn as_bool(&self) -> Option<bool> {
        match self.value {
            Some(ScalarValue::Bool(value)) => Some(value),
            _ => None,
        }
    }

    /// The value of a float that is not null.
    pub fn as_f64(&self) -> Option<f64> {
        match self.value {
            Some(ScalarValue::Float(float)) => Some(float),
            _ => None,
        }
    }

    /// The value of text that is not null.
    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Some(ScalarValue::Utf8(text)) => Some(text),
            _ => None,
        }
    }

    /// The value of a `uint256` that is not null.
    pub fn as_u256(&self) -> Option<u256> {
        match self.value {
            Some(ScalarValue::UInt256(value)) => Some(value),
            _ => None,
        }
    }

    /// The bytes of a binary value, or of text, that is not null.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match &self.value {
            Some(ScalarValue::Binary(bytes)) => Some(bytes),
            _ => self.as_str().map(str::as_bytes),
        }
    }
}

#[easy_ext::ext(ScalarInternals)]
#[doc(hidden)]
pub impl Scalar {
    /// What a block holds for a value of an integer-backed type.
    fn in_block(&self) -> Option<i256> {
        self.as_integer().or(self.as_u256().map(u256::to_bits))
    }

    fn of_bytes(bytes: &[u8]) -> Scalar {
        let value = Some(ScalarValue::Binary(bytes.into()));
        Self { dtype: DType::Binary(Nullability::NonNullable), value }
    }

    /// A number in the type of its own digits: a decimal or, if it is too long for one, a `uint256`.
    fn of_digits(text: &str) -> Result<Scalar> {
        let as_decimal = text.parse::<DecimalScalar>().map(Self::from);
        as_decimal.or_else(|error| match DecimalText::parse(text)? {
            number if number.fraction_digits() == 0 => {
                number.to_u256(None).map(Self::from).map_err(|_| error)
            }
            _ => Err(error),
        })
    }
}

impl From<u256> for Scalar {
    fn from(value: u256) -> Self {
        let value = Some(ScalarValue::UInt256(value));
        Self { dtype: DType::UInt256(Nullability::NonNullable), value }
    }
}

/// The type is nullable only if the value is null.
impl From<DecimalScalar> for Scalar {
    fn from(decimal: DecimalScalar) -> Self {
        let value = decimal.unscaled().map(ScalarValue::Integer);
        Self { dtype: DType::Decimal(decimal.dtype(), value.is_none().into()), value }
    }
}

impl<T: NativePType> From<T> for Scalar {
    fn from(value: T) -> Self {
        Self {
            dtype: DType::Primitive(T::PTYPE, Nullability::NonNullable),
            value: Some(value.into()),
        }
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self { dtype: DType::Bool(Nullability::NonNullable), value: Some(ScalarValue::Bool(value)) }
    }
}

impl From<&str> for Scalar {
    fn from(text: &str) -> Self {
        Self {
            dtype: DType::Utf8(Nullability::NonNullable),
            value: Some(ScalarValue::Utf8(text.into())),
        }
    }
}

/// The text that [`Scalar::parse`] reads back, or `null`. A timestamp with a zone is shown in UTC.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let low_word = |integer: &i256| integer.to_words()[0] as i64;
        match (&self.value, &self.dtype) {
            (None, _) => f.pad("null"),
            (Some(ScalarValue::Bool(value)), _) => value.fmt(f),
            (Some(ScalarValue::Utf8(text)), _) => text.fmt(f),
            (Some(ScalarValue::UInt256(value)), _) => value.fmt(f),
            (Some(ScalarValue::Binary(bytes)), _) => f.pad(&const_hex::encode_prefixed(bytes)),
            // `{:?}` is the shortest text that reads back, with an exponent where that helps.
            (Some(ScalarValue::Float(float)), DType::Primitive(PType::F32, _)) => {
                write!(f, "{:?}", *float as f32)
            }
            (Some(ScalarValue::Float(float)), _) => write!(f, "{float:?}"),
            (Some(ScalarValue::Integer(unscaled)), DType::Decimal(decimal, _)) => {
                decimal.display(*unscaled).fmt(f)
            }
            (Some(ScalarValue::Integer(days)), DType::Date(_)) => {
                temporal::format_date(low_word(days), f)
            }
            (Some(ScalarValue::Integer(ticks)), DType::Timestamp(unit, zone, _)) => {
                temporal::format_timestamp(low_word(ticks), *unit, zone.is_some(), f)
            }
            (Some(ScalarValue::Integer(integer)), _) => integer.fmt(f),
        }
    }
}
