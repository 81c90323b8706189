//! Random columns, with their values as big integers.

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, ArrayRef, DecimalArray, PrimitiveArray, Validity};
use decilane_byte_parts::DecimalByteParts;
use decilane_dtype::{DecimalDType, DecimalType, PType, i256};
use num_bigint::BigInt;
use rand::Rng;
use rand::rngs::SmallRng;

/// Around a warp, a step, a block and a bitmap's unit.
pub(crate) const LENGTHS: [usize; 9] = [0, 1, 31, 129, 257, 511, 1024, 1025, 2500];
pub(crate) const SIGNED: [PType; 4] = [PType::I8, PType::I16, PType::I32, PType::I64];
pub(crate) const UNSIGNED: [PType; 4] = [PType::U8, PType::U16, PType::U32, PType::U64];

pub(crate) struct Column {
    pub array: ArrayRef,
    pub values: Vec<Option<BigInt>>,
}

pub(crate) fn decimal(precision: u8) -> DecimalDType {
    DecimalDType::try_new(precision, 1).unwrap()
}

pub(crate) fn greatest(precision: u8) -> BigInt {
    BigInt::from(10).pow(precision.into()) - 1
}

pub(crate) fn big(value: i256) -> BigInt {
    BigInt::from_signed_bytes_le(&value.to_le_bytes())
}

pub(crate) fn values_of(array: &DecimalArray) -> Vec<Option<BigInt>> {
    (0..array.len()).map(|row| array.unscaled(row).map(big)).collect()
}

pub(crate) fn validity(rng: &mut SmallRng, len: usize) -> Validity {
    match rng.random_range(0..8) {
        0 | 1 => Validity::NonNullable,
        2 => Validity::AllValid,
        3 => Validity::AllNull,
        _ => (0..len).map(|_| rng.random_bool(0.8)).collect(),
    }
}

/// Integers of any number of bits up to `most_bits`, the extremes often among them.
pub(crate) fn integers(rng: &mut SmallRng, ptype: PType, most_bits: u32, len: usize) -> Vec<i128> {
    let most_bits = most_bits.min(8 * ptype.byte_width() as u32 - u32::from(ptype.is_signed_int()));
    let mut integer = || {
        let bits = if rng.random() { most_bits } else { rng.random_range(0..=most_bits) };
        let ones = (1i128 << bits) - 1;
        let magnitude = if rng.random_bool(0.1) { ones } else { rng.random::<i128>() & ones };
        if ptype.is_signed_int() && rng.random() { !magnitude } else { magnitude }
    };
    (0..len).map(|_| integer()).collect()
}

pub(crate) fn primitive(values: &[i128], ptype: PType, validity: Validity) -> PrimitiveArray {
    PrimitiveArray::from_words(values.iter().map(|&value| value as u64).collect(), ptype, validity)
        .unwrap()
}

/// Random parts of these types, most significant first, each passed through `encode`.
pub(crate) fn parts(
    rng: &mut SmallRng,
    ptypes: &[PType],
    validity: Validity,
    len: usize,
    mut encode: impl FnMut(&mut SmallRng, PrimitiveArray) -> ArrayRef,
) -> Column {
    let (mut values, mut parts) = (vec![BigInt::ZERO; len], Vec::new());
    for &ptype in ptypes {
        // 76 digits leave 60 bits above three words.
        let most_bits = if parts.is_empty() && ptypes.len() == 4 { 60 } else { 64 };
        let words = integers(rng, ptype, most_bits, len);
        values.iter_mut().zip(&words).for_each(|(value, word)| *value = (&*value << 64) + word);
        let validity = if parts.is_empty() { validity.clone() } else { Validity::NonNullable };
        parts.push(encode(rng, primitive(&words, ptype, validity)));
    }
    let array = DecimalByteParts::try_new_with_lower_parts(parts.remove(0), parts, decimal(76));
    let values = values.into_iter().enumerate();
    let values = values.map(|(row, value)| validity.is_valid(row).then_some(value)).collect();
    Column { array: array.unwrap().into_array(), values }
}

/// A plain array, with the extremes of the storage under its nulls.
pub(crate) fn plain(
    values: &[BigInt],
    precision: u8,
    storage: DecimalType,
    validity: Validity,
) -> Column {
    let (size, mut bytes) = (storage.byte_width(), Vec::new());
    let junk = BigInt::from(1) << (8 * size - 1);
    for (row, value) in values.iter().enumerate() {
        let stored: BigInt = if validity.is_valid(row) { value.clone() } else { &junk - row % 2 };
        bytes.extend(&(stored + (BigInt::from(3) << 256u32)).to_signed_bytes_le()[..size]);
    }
    let values = values.iter().enumerate();
    let values = values.map(|(row, value)| validity.is_valid(row).then(|| value.clone())).collect();
    let array = DecimalArray::from_bytes(bytes.into(), storage, decimal(precision), validity);
    Column { array: array.unwrap().into_array(), values }
}

/// Values within `limit`, many of them at it or where a word carries.
pub(crate) fn values_within(rng: &mut SmallRng, limit: &BigInt, len: usize) -> Vec<BigInt> {
    let mut value = || {
        let magnitude: BigInt = match rng.random_range(0..4) {
            0 => limit.clone(),
            1 => (BigInt::from(1) << (32 * rng.random_range(0..8u32))) - rng.random_range(0..2),
            _ => BigInt::from_bytes_le(num_bigint::Sign::Plus, &rng.random::<[u8; 32]>()),
        } % (limit + 1);
        if rng.random() { -magnitude } else { magnitude }
    };
    (0..len).map(|_| value()).collect()
}

/// The greatest value that both a precision and a storage hold.
pub(crate) fn limit(precision: u8, storage: DecimalType) -> BigInt {
    greatest(precision).min((BigInt::from(1) << (8 * storage.byte_width() - 1)) - 1)
}
