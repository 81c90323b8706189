//! Any `uint256` column, plain or compressed, against the oracle of the conformance suite.

#![no_main]

use decilane::vortex::{Compressor, Edition};
use decilane::{Array, UInt256Array, i256, u256};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

/// Values gather where they leave the decimals, seem negative, and end.
fn value(input: &mut Unstructured<'_>) -> Result<Option<u256>> {
    let middle = match input.int_in_range(0..=5)? {
        0 => return Ok(None),
        1 => i256::ZERO,
        2 => i256::pow10(76).unwrap(),
        3 => i256::MIN,
        4 => i256::from(input.arbitrary::<u64>()?),
        _ => i256::from_words(input.arbitrary()?),
    };
    Ok(Some(u256::from_bits(middle.wrapping_add(input.arbitrary::<i8>()?.into()))))
}

fn check(input: &mut Unstructured<'_>) -> Result<()> {
    let (is_compressed, len) = (input.arbitrary()?, input.int_in_range(0..=70)?);
    let plain = (0..len).map(|_| value(input)).collect::<Result<UInt256Array>>()?.into_array();
    let array = match is_compressed {
        true => Compressor::new(Edition::default()).compress(&plain).unwrap(),
        false => plain.clone(),
    };
    assert_eq!(array.to_scalars().unwrap(), plain.to_scalars().unwrap());
    decilane_conformance::check_array(&array);
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(&mut Unstructured::new(bytes)).ok();
});
