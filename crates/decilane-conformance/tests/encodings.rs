//! The suite on the built-in encodings.

use decilane_array::*;
use decilane_conformance::{check_array, check_encoding, check_uint256_encoding};
use decilane_dtype::{DType, DecimalScalar, Result, i256};
use rstest::rstest;

#[test]
fn decimal() {
    check_encoding(|array| Ok(array.clone().into_array()));
}

#[test]
fn foreign() {
    check_encoding(|array| {
        let (bytes, dtype) = (array.bytes().clone(), array.decimal_dtype());
        ForeignDecimalArray::from_bytes(bytes, array.storage(), dtype, array.validity()?)
            .map(Array::into_array)
    });
}

/// The chunks differ in storage and encoding, and none ends where a block does.
#[test]
fn chunked() {
    check_encoding(|array| {
        let (array, len) = (array.clone().into_array(), array.len());
        let narrowed = array.slice(0..len / 3)?.execute::<DecimalArray>()?.narrowed_decimal()?;
        let chunks = [
            narrowed.into_array(),
            array.slice(0..0)?,
            dictionary(&array.slice(len / 3..len / 2)?)?,
            array.slice(len / 2..len)?,
        ];
        Ok(ChunkedArray::try_new(array.dtype().clone(), chunks)?.into_array())
    });
}

#[test]
fn dict() {
    check_encoding(|array| dictionary(&array.clone().into_array()));
}

#[test]
fn uint256() {
    check_uint256_encoding(|array| Ok(array.clone().into_array()));
}

#[test]
fn uint256_in_chunks_of_parts_and_of_a_dictionary() {
    check_uint256_encoding(|array| {
        let (array, len) = (array.clone().into_array(), array.len());
        let parts = internal::UInt256Parts::split(&array.slice(0..len / 2)?)?.into_array();
        let chunks = [parts, dictionary(&array.slice(len / 2..len)?)?];
        Ok(ChunkedArray::try_new(array.dtype().clone(), chunks)?.into_array())
    });
}

/// Every other null is a null code that is out of bounds; the rest are null values.
fn dictionary(array: &ArrayRef) -> Result<ArrayRef> {
    let (len, validity) = (array.len(), array.validity()?);
    let has_code = |row: usize| validity.is_valid(row) || row.is_multiple_of(2);
    let codes = Vec::from_iter(
        (0..len).map(|row| if has_code(row) { (len - 1 - row) as u16 } else { u16::MAX }),
    );
    let code_validity = Validity::from_iter((0..len).map(has_code))
        .with_nullability(array.dtype().nullability(), len)?;
    let reversed =
        array.take(&PrimitiveArray::from(Vec::from_iter((0..len as u32).rev())).into_array())?;
    Ok(DictArray::try_new(PrimitiveArray::try_new(codes, code_validity)?.into_array(), reversed)?
        .into_array())
}

#[rstest]
#[case("-7.31")]
#[case("0")]
#[case("99999999999999999999999999999999999999.5")]
fn constant(#[case] value: DecimalScalar) {
    let array = ConstantArray::new(value, 70).into_array();
    check_array(&array);
    check_array(&array.mask(&(0..70).map(|row| row % 3 > 0).collect()).unwrap());
}

#[test]
fn integers() {
    check_array(&PrimitiveArray::from(vec![0, 1, u64::MAX, 1 << 63, 77]).into_array());
    check_array(
        &PrimitiveArray::from_iter([Some(i64::MIN), None, Some(i64::MAX), Some(-3)]).into_array(),
    );
    check_array(&PrimitiveArray::from(vec![0u8, 255, 128]).into_array());
}

/// An encoding whose slices start one row late.
#[derive(Debug)]
struct OffByOne(DecimalArray);

impl Array for OffByOne {
    fn encoding_id(&self) -> &str {
        "test.off_by_one"
    }

    fn dtype(&self) -> &DType {
        self.0.dtype()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        self.0.to_canonical()
    }

    fn slice_rows(&self, rows: std::ops::Range<usize>) -> Result<ArrayRef> {
        let late = usize::from(rows.end < self.len());
        self.0.slice_rows(rows.start + late..rows.end + late)
    }
}

#[test]
#[should_panic(expected = "a slice of test.off_by_one")]
fn a_faulty_encoding_is_caught() {
    let values = Vec::from_iter((0..9).map(i256::from));
    check_array(
        &OffByOne(
            DecimalArray::try_new(values, "decimal(5,1)".parse().unwrap(), Validity::NonNullable)
                .unwrap(),
        )
        .into_array(),
    );
}

/// A dictionary of narrow values is looked up in a register, if it fits one.
#[rstest]
fn small_dictionaries(#[values(16, 17, 32, 33, 64, 65)] len: i16, #[values(1, 257)] step: i16) {
    let values = Vec::from_iter((0..len).map(|code| (code - 30) * step));
    let codes = Vec::from_iter((0..131).map(|row| row * 7 % len));
    let stored =
        DecimalArray::try_new(values, "decimal(5,2)".parse().unwrap(), Validity::NonNullable);
    let stored = stored.unwrap().narrowed_decimal().unwrap().into_array();
    // Its canonical form is made by `take`, which shares no code with its blocks.
    check_array(
        &DictArray::try_new(PrimitiveArray::from(codes).into_array(), stored).unwrap().into_array(),
    );
}
