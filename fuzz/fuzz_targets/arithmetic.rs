//! Operators and formulas on any two columns in any encodings, against the oracle of the conformance suite.

#![no_main]

use decilane::vortex::{Compressor, Edition};
use decilane::{
    Array, ArrayRef, Batch, ChunkedArray, CompareOp, ConstantArray, DecimalArray, DecimalByteParts,
    DecimalDType, DecimalType, DictArray, NumericOp, NumericOptions, PrimitiveArray, Query, Scalar,
    binary_numeric, i256, split_decimal,
};
use decilane_encodings::{
    BitPackedArray, DeltaArray, ForArray, RunEndArray, SparseArray, ZigZagArray,
};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

/// Values gather around powers of two and of ten, where kernels change their method.
fn value(input: &mut Unstructured<'_>, dtype: DecimalDType, most_bits: usize) -> Result<i256> {
    let bit = most_bits - input.int_in_range(0..=most_bits)?;
    let mut power_of_two = [0; 4];
    power_of_two[bit / 64] = 1 << (bit % 64);
    let (power_of_two, power_of_ten) =
        (i256::from_words(power_of_two), i256::pow10(bit as u32 * 3 / 10).unwrap());
    let small = i256::from(input.arbitrary::<i8>()?);
    let value = match input.int_in_range(0..=4)? {
        0 => power_of_two.wrapping_add(small),
        1 => power_of_two.wrapping_neg().wrapping_add(small),
        2 => power_of_ten.wrapping_mul(small),
        3 if most_bits == 252 => dtype.max_unscaled().wrapping_add(small),
        3 => power_of_ten
            .wrapping_mul(small)
            .wrapping_add(power_of_ten.checked_div(2.into()).unwrap()),
        _ => i256::from_words(input.arbitrary()?).checked_rem(power_of_two).unwrap(),
    };
    Ok(value.checked_rem(dtype.max_unscaled().wrapping_add(i256::ONE)).unwrap())
}

fn encoded_part(input: &mut Unstructured<'_>, part: &ArrayRef) -> Result<ArrayRef> {
    let plain = part.execute::<PrimitiveArray>().unwrap();
    let first = part.scalar_at(0).unwrap().as_integer();
    let encoded = match input.int_in_range(0..=6)? {
        0 => BitPackedArray::encode(&plain, input.int_in_range(0..=64)?).map(Into::into),
        1 => ForArray::encode(&plain, first.unwrap_or_default()).map(Into::into),
        2 => ZigZagArray::encode(&plain).map(Into::into),
        3 => RunEndArray::encode(&plain).map(Into::into),
        4 => SparseArray::encode(&plain, first).map(Into::into),
        5 => DeltaArray::encode(&plain).map(Into::into),
        _ => Ok(part.clone()),
    };
    Ok(encoded.unwrap_or_else(|_| part.clone()))
}

fn column(input: &mut Unstructured<'_>, dtype: DecimalDType, len: usize) -> Result<ArrayRef> {
    let (nulls, storage) = (input.arbitrary::<u8>()?, *input.choose(&DecimalType::ALL)?);
    // A column's widest value chooses the method for all of it.
    let most_bits = input.int_in_range(0..=252)?;
    let distinct = (0..input.int_in_range(1..=len)?)
        .map(|_| value(input, dtype, most_bits))
        .collect::<Result<Vec<_>>>()?;
    let is_valid = |row: usize| nulls >> (row % 11).min(7) & 1 == 0 || row % 11 > 7;
    let values =
        (0..len).map(|row| if is_valid(row) { distinct[row % distinct.len()] } else { i256::MIN });
    let wide =
        DecimalArray::try_new(Vec::from_iter(values), dtype, (0..len).map(is_valid).collect())
            .unwrap();
    let plain = wide.with_storage(storage).unwrap_or(wide);
    let array = plain.clone().into_array();
    let encoded = match input.int_in_range(0..=6)? {
        0 => return Ok(ConstantArray::new(array.scalar_at(0).unwrap(), len).into_array()),
        1 => DecimalByteParts::encode(&plain).map(Into::into),
        2 => {
            let parts = split_decimal(&plain).unwrap();
            let lower = parts
                .lower_parts
                .iter()
                .map(|part| encoded_part(input, part))
                .collect::<Result<_>>()?;
            DecimalByteParts::try_new_with_lower_parts(
                encoded_part(input, &parts.msp)?,
                lower,
                dtype,
            )
            .map(Into::into)
        }
        3 => Compressor::new(Edition::all().last().unwrap())
            .compact(input.arbitrary()?)
            .compress(&array),
        4 => DictArray::try_new(
            PrimitiveArray::from(Vec::from_iter(0..len as u8)).into(),
            array.clone(),
        )
        .map(Into::into),
        5 => {
            let cut = input.int_in_range(0..=len)?;
            let parts = DecimalByteParts::encode(&plain).unwrap().into_array();
            let chunks = [parts.slice(0..cut).unwrap(), array.slice(cut..len).unwrap()];
            ChunkedArray::try_new(array.dtype().clone(), chunks).map(Into::into)
        }
        _ => Ok(array.clone()),
    };
    let encoded = encoded.unwrap();
    assert_eq!(encoded.to_scalars().unwrap(), array.to_scalars().unwrap());
    Ok(encoded)
}

fn dtype(input: &mut Unstructured<'_>) -> Result<DecimalDType> {
    let precision = 76 - input.int_in_range(0..=75)?;
    Ok(DecimalDType::try_new(precision, input.arbitrary::<i8>()?.min(precision as i8)).unwrap())
}

/// A fused formula and a range give what the array kernels give, one after another.
fn check_query(input: &mut Unstructured<'_>, a: &ArrayRef, b: &ArrayRef) -> Result<()> {
    // A formula with a quotient is exact throughout, as the kernels one after another are not.
    let stepwise_ops = [NumericOp::Add, NumericOp::Sub, NumericOp::Mul, NumericOp::Rem];
    let (inner, outer) = (*input.choose(&stepwise_ops)?, *input.choose(&stepwise_ops)?);
    let (op, bound) = (*input.choose(&CompareOp::ALL)?, b.scalar_at(0).unwrap());
    let batch = Batch::from_columns([("a", a.clone()), ("b", b.clone())]).unwrap();
    let evaluate = |text: String| {
        let result = Query::parse([text])?.plan(batch.schema())?.evaluate(&batch)?;
        result.columns()[0].to_scalars()
    };
    let texts = |rows: Vec<Scalar>| Vec::from_iter(rows.iter().map(Scalar::to_string));
    let options = NumericOptions::new().mixed_types();
    let stepwise = binary_numeric(a, b, inner, options)
        .and_then(|right| binary_numeric(b, &right, outer, options)?.to_scalars());
    assert_eq!(
        evaluate(format!("b {outer} (a {inner} b)")).map(texts).ok(),
        stepwise.map(texts).ok()
    );

    // A literal has at most 76 digits, zeros included.
    if let Ok(found) = evaluate(format!("a {op} ({bound})")) {
        for (value, found) in a.to_scalars().unwrap().iter().zip(found) {
            let order = value.as_decimal().unwrap().compare(&bound.as_decimal().unwrap());
            assert_eq!(found.as_bool(), order.map(|order| op.holds(order)));
        }
    }
    Ok(())
}

fn check(input: &mut Unstructured<'_>) -> Result<()> {
    let (seed, len, lhs_type) =
        (input.arbitrary::<u16>()?, input.int_in_range(1..=70)?, dtype(input)?);
    let rhs_type = if input.arbitrary()? { dtype(input)? } else { lhs_type };
    let (lhs, rhs) = (column(input, lhs_type, len)?, column(input, rhs_type, len)?);
    decilane_conformance::check_pair(&lhs, &rhs, seed.into());
    decilane_conformance::check_formula(&[lhs.clone(), rhs.clone()], seed.into());
    check_query(input, &lhs, &rhs)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(&mut Unstructured::new(bytes)).ok();
});
