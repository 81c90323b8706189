//! Single values as they are stored. The type comes from the context.

use decilane_dtype::{DType, PType, Result, Scalar, ScalarValue, bail, error, i256, u256};
use prost::Message;

#[derive(Message)]
struct Stored {
    #[prost(oneof = "Value", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9")]
    value: Option<Value>,
}

#[derive(prost::Oneof)]
enum Value {
    #[prost(int32, tag = "1")]
    Null(i32),
    #[prost(bool, tag = "2")]
    Bool(bool),
    #[prost(sint64, tag = "3")]
    Signed(i64),
    #[prost(uint64, tag = "4")]
    Unsigned(u64),
    #[prost(float, tag = "5")]
    F32(f32),
    #[prost(double, tag = "6")]
    F64(f64),
    #[prost(string, tag = "7")]
    Utf8(String),
    #[prost(bytes, tag = "8")]
    Bytes(Vec<u8>),
    #[prost(message, tag = "9")]
    Struct(Fields),
}

#[derive(Message)]
struct Fields {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Stored>,
}

impl Fields {
    fn to_u256(&self) -> Option<u256> {
        let words = self.values.iter().rev().map(|part| match part.value {
            Some(Value::Unsigned(word)) => Some(word),
            _ => None,
        });
        words.collect::<Option<Vec<_>>>()?.try_into().ok().map(u256::from_words)
    }
}

/// The stored form of a value.
pub fn scalar_to_bytes(scalar: &Scalar) -> Vec<u8> {
    let ptype = scalar.dtype().storage_ptype();
    let value = if let Some(integer) = scalar.as_integer() {
        match scalar.dtype().as_decimal() {
            Some(decimal) => {
                let width = decimal.smallest_decimal_value_type().byte_width();
                Value::Bytes(integer.to_le_bytes()[..width].to_vec())
            }
            None if ptype.is_some_and(PType::is_unsigned_int) => {
                Value::Unsigned(integer.to_words()[0])
            }
            None => Value::Signed(integer.to_words()[0] as i64),
        }
    } else if let Some(float) = scalar.as_f64() {
        if ptype == Some(PType::F32) { Value::F32(float as f32) } else { Value::F64(float) }
    } else if let Some(text) = scalar.as_str() {
        Value::Utf8(text.into())
    } else if let Some(bytes) = scalar.as_bytes() {
        Value::Bytes(bytes.into())
    } else if let Some(number) = scalar.as_u256() {
        let part = |&word: &u64| Stored { value: Some(Value::Unsigned(word)) };
        Value::Struct(Fields { values: number.to_words().iter().rev().map(part).collect() })
    } else {
        scalar.as_bool().map_or(Value::Null(0), Value::Bool)
    };
    Stored { value: Some(value) }.encode_to_vec()
}

/// Reads a value, which must fit `dtype`.
pub fn scalar_from_bytes(bytes: &[u8], dtype: &DType) -> Result<Scalar> {
    let stored = Stored::decode(bytes).ok().and_then(|stored| stored.value);
    let damaged = || error!(InvalidData, "a stored {dtype} is damaged");
    let value = match stored.ok_or_else(damaged)? {
        Value::Null(_) => return Scalar::try_new(dtype.clone(), None),
        Value::Bool(bool) => ScalarValue::Bool(bool),
        Value::Signed(integer) => integer.into(),
        Value::Unsigned(integer) => integer.into(),
        Value::F32(float) => float.into(),
        Value::F64(float) => float.into(),
        Value::Utf8(text) => ScalarValue::Utf8(text.into()),
        Value::Struct(parts) => ScalarValue::UInt256(parts.to_u256().ok_or_else(damaged)?),
        Value::Bytes(bytes) if matches!(dtype, DType::Binary(_)) => {
            ScalarValue::Binary(bytes.into())
        }
        Value::Bytes(low) => {
            if !matches!(low.len(), 1 | 2 | 4 | 8 | 16 | 32) {
                bail!(InvalidData, "{} bytes are not a value of {dtype}", low.len());
            }
            let mut wide = [(low[low.len() - 1] as i8 >> 7) as u8; 32];
            wide[..low.len()].copy_from_slice(&low);
            i256::from_le_bytes(wide).into()
        }
    };
    Scalar::try_new(dtype.clone(), Some(value))
}
