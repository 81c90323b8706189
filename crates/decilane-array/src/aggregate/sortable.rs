//! Values that fit no word, as strings of bytes that sort as the values do.

use std::ops::Range;

use decilane_dtype::{DType, PType, Result, bail, i256, u256};

use super::stores::check_room_for_groups;
use crate::internal::BinaryArrayInternals;
use crate::{
    Array, ArrayRef, BinaryArray, BoolArray, Canonical, ConstantArray, DecimalArray,
    PrimitiveArray, UInt256Array, Validity,
};

/// A decoded array.
pub enum Sortable {
    /// Text or bytes.
    Text(BinaryArray),
    /// Strings of one length.
    Fixed(Vec<u8>, usize),
}

/// Negative floats sort in reverse by their bits. Every NaN becomes the one above all numbers.
fn float_key(float: f64) -> [u8; 8] {
    let bits = if float.is_nan() { f64::NAN.abs() } else { float }.to_bits();
    (if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }).to_be_bytes()
}

fn float_of(key: &[u8]) -> f64 {
    let bits = key.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    f64::from_bits(if bits >> 63 == 1 { bits ^ 1 << 63 } else { !bits })
}

fn decimal_key(value: i256) -> [u8; 32] {
    let mut bytes = value.wrapping_add(i256::MIN).to_le_bytes();
    bytes.reverse();
    bytes
}

fn decimal_of(key: &[u8]) -> i256 {
    i256::from_le_bytes(std::array::from_fn(|byte| key[31 - byte])).wrapping_add(i256::MIN)
}

pub(super) fn u256_of(key: &[u8]) -> u256 {
    u256::from_be_bytes(std::array::from_fn(|byte| key[byte]))
}

impl Sortable {
    /// Decodes an array of any type but integers.
    pub fn of(array: &ArrayRef) -> Result<Self> {
        fn fixed<const N: usize>(keys: impl Iterator<Item = [u8; N]>) -> Sortable {
            Sortable::Fixed(Vec::from_iter(keys).into_flattened(), N)
        }
        let rows: Range<usize> = 0..array.len();
        Ok(match array.execute()? {
            Canonical::Utf8(texts) => Self::Text(texts.into_rows()),
            Canonical::Binary(rows) => Self::Text(rows),
            Canonical::UInt256(numbers) => Self::Fixed(numbers.to_be_bytes(), size_of::<u256>()),
            Canonical::Null(_) => Self::Fixed(Vec::new(), 0),
            Canonical::Bool(bools) => fixed(bools.bits().iter().map(|bit| [bit.into()])),
            Canonical::Decimal(decimals) => {
                fixed(rows.map(|row| decimal_key(decimals.unscaled(row).unwrap_or_default())))
            }
            Canonical::Primitive(floats) if floats.ptype() == PType::F32 => {
                fixed(floats.buffer::<f32>()?.iter().map(|&float| float_key(float.into())))
            }
            Canonical::Primitive(floats) => fixed(floats.buffer()?.iter().copied().map(float_key)),
            _ => bail!(InvalidType, "{} has no order", array.dtype()),
        })
    }

    /// The string of a row.
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        match self {
            Self::Text(texts) => texts.row_bytes(row),
            Self::Fixed(bytes, len) => &bytes[row * len..][..*len],
        }
    }
}

/// A nullable array of the values whose strings these are.
pub fn array_of_sortables(dtype: &DType, strings: &[Option<&[u8]>]) -> Result<ArrayRef> {
    fn decoded<T: Default>(strings: &[Option<&[u8]>], decode: impl Fn(&[u8]) -> T) -> Vec<T> {
        strings.iter().map(|string| string.map(&decode).unwrap_or_default()).collect()
    }
    let text_bytes: usize = strings.iter().flatten().map(|string| string.len()).sum();
    check_room_for_groups(1, text_bytes + size_of::<i64>() * strings.len())?;
    let validity: Validity = strings.iter().map(Option::is_some).collect();
    Ok(match dtype {
        DType::Utf8(_) | DType::Binary(_) => {
            let bytes = |row: usize| Ok(strings[row].unwrap_or_default());
            BinaryArray::from_row_bytes(strings.len(), validity, bytes)?
                .typed_as(dtype)?
                .into_array()
        }
        DType::UInt256(_) => {
            UInt256Array::try_new(&decoded(strings, u256_of), validity)?.into_array()
        }
        DType::Bool(_) => {
            let bits = strings.iter().map(|&string| string == Some(&[1]));
            BoolArray::try_new(bits.collect(), validity)?.into_array()
        }
        DType::Decimal(decimal, _) => {
            DecimalArray::try_new(decoded(strings, decimal_of), *decimal, validity)?.into_array()
        }
        DType::Primitive(PType::F32, _) => {
            PrimitiveArray::try_new(decoded(strings, |key| float_of(key) as f32), validity)?
                .into_array()
        }
        DType::Primitive(..) => {
            PrimitiveArray::try_new(decoded(strings, float_of), validity)?.into_array()
        }
        _ => ConstantArray::null(dtype, strings.len()).into_array(),
    })
}
