//! Any parts, assembled and split again, against big integers.

#![no_main]

use decilane::{
    Array, ArrayRef, DecimalArray, DecimalByteParts, DecimalDType, PType, PrimitiveArray, Validity,
};
use decilane_array::internal::PrimitiveArrayInternals;
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use num_bigint::BigInt;

fn part(
    input: &mut Unstructured<'_>,
    len: usize,
    ptype: PType,
    validity: Validity,
) -> Result<ArrayRef> {
    let mut word = || Ok((input.arbitrary::<i64>()? >> input.int_in_range(0..=63)?) as u64);
    let words = (0..len).map(|_| word()).collect::<Result<_>>()?;
    Ok(PrimitiveArray::from_words(words, ptype, validity).unwrap().into_array())
}

fn values(array: &ArrayRef) -> Vec<Option<BigInt>> {
    let big = |value: decilane::i256| BigInt::from_signed_bytes_le(&value.to_le_bytes());
    array.to_scalars().unwrap().iter().map(|scalar| scalar.as_integer().map(big)).collect()
}

fn joined(parts: &[ArrayRef]) -> Vec<Option<BigInt>> {
    let append = |upper: Vec<Option<BigInt>>, part| {
        upper
            .into_iter()
            .zip(values(part))
            .map(|(upper, word)| Some((upper? << 64) + word?))
            .collect()
    };
    parts[1..].iter().fold(values(&parts[0]), append)
}

fn check(input: &mut Unstructured<'_>) -> Result<()> {
    const SIZES: [PType; 4] = [PType::U64, PType::U32, PType::U16, PType::U8];
    let (len, precision, nulls) =
        (input.int_in_range(0..=70)?, input.int_in_range(1..=76)?, input.arbitrary::<u128>()?);
    let (ptype, validity) =
        (input.choose(&SIZES)?.to_signed(), (0..len).map(|row| nulls >> row & 1 == 0).collect());
    let lower_types = (0..input.int_in_range(0..=3)?)
        .map(|_| input.choose(&SIZES).copied())
        .collect::<Result<Vec<_>>>()?;
    let mut parts = vec![part(input, len, ptype, validity)?];
    for ptype in lower_types {
        parts.push(part(input, len, ptype, Validity::NonNullable)?);
    }

    let (expected, limit) = (joined(&parts), BigInt::from(10).pow(precision.into()));
    let too_large = expected.iter().position(|value| {
        value.as_ref().is_some_and(|value| value.magnitude() >= limit.magnitude())
    });
    let dtype = DecimalDType::try_new(precision, 0).unwrap();
    match DecimalByteParts::try_new_with_lower_parts(parts.remove(0), parts, dtype) {
        Err(error) => assert_eq!(error.row().unwrap(), too_large.unwrap() as u64),
        Ok(array) => {
            assert_eq!(too_large, None);
            let whole = array.clone().into_array().execute::<DecimalArray>().unwrap();
            assert_eq!(joined(&DecimalByteParts::encode(&whole).unwrap().children()), expected);
            assert_eq!(values(&whole.into_array()), expected);
            decilane_fuzz::exercise(&array.into_array()).unwrap();
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(&mut Unstructured::new(bytes)).ok();
});
