//! Each encoding under the conformance suite: alone, as the parts of decimals, and after a round
//! trip through its wire form.

use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::*;
use decilane_byte_parts::{DecimalByteParts, split_decimal};
use decilane_conformance::{check_array, check_encoding};
use decilane_dtype::{DType, ErrorKind, Nullability, PType, Result, Scalar, i256};
use decilane_encodings::internal::Patches;
use decilane_encodings::internal::{
    DeltaArrayInternals, RunEndArrayInternals, SparseArrayInternals,
};
use decilane_encodings::*;
use decilane_serde::{Edition, Session};
use rand::prelude::*;
use rstest::rstest;

type Encode = fn(&PrimitiveArray) -> Result<ArrayRef>;

fn first_value(array: &PrimitiveArray) -> Result<Option<i256>> {
    let array = array.clone().into_array();
    Ok(array.slice(0..array.len().min(1))?.to_scalars()?.first().and_then(Scalar::as_integer))
}

fn bit_packed(array: &PrimitiveArray) -> Result<ArrayRef> {
    BitPackedArray::encode(
        array,
        [7, 0, 19, 64][array.len() % 4].min(8 * array.ptype().byte_width()),
    )
    .map(Into::into)
}

/// The reference is arbitrary, so offsets wrap.
fn frame_of_reference(array: &PrimitiveArray) -> Result<ArrayRef> {
    let plain = ForArray::encode(array, first_value(array)?.unwrap_or_default())?;
    ForArray::try_new(bit_packed(&plain.child().execute()?)?, plain.reference()).map(Into::into)
}

fn zigzag(array: &PrimitiveArray) -> Result<ArrayRef> {
    if array.ptype().is_unsigned_int() {
        return Ok(array.clone().into());
    }
    ZigZagArray::try_new(bit_packed(&ZigZagArray::encode(array)?.child().execute()?)?)
        .map(Into::into)
}

fn run_end(array: &PrimitiveArray) -> Result<ArrayRef> {
    let plain = RunEndArray::encode(array)?;
    RunEndArray::try_new(bit_packed(&plain.ends().execute()?)?, zigzag(&plain.values().execute()?)?)
        .map(Into::into)
}

fn sparse(array: &PrimitiveArray) -> Result<ArrayRef> {
    let fill = first_value(array)?.or((!array.dtype().is_nullable()).then_some(i256::ZERO));
    SparseArray::encode(array, fill).map(Into::into)
}

fn delta(array: &PrimitiveArray) -> Result<ArrayRef> {
    let plain = DeltaArray::encode(array)?;
    let deltas = frame_of_reference(&plain.deltas().execute()?)?;
    DeltaArray::try_new(plain.bases().clone(), deltas, 0..array.len(), array.validity()?)
        .map(Into::into)
}

fn pco(array: &PrimitiveArray) -> Result<ArrayRef> {
    if array.ptype().byte_width() == 1 {
        return Ok(array.clone().into());
    }
    PcoArray::encode(array).map(Into::into)
}

fn stored_and_read(array: &ArrayRef) -> ArrayRef {
    let (mut session, edition) = (Session::new(), Edition::all().last().unwrap());
    initialize(&mut session);
    session.from_bytes(&session.to_bytes(array, &edition).unwrap()).unwrap()
}

/// The array, and slices of it, hold the rows of `plain` before and after they are stored.
#[track_caller]
fn assert_holds(encoded: &ArrayRef, plain: &ArrayRef) {
    let len = plain.len();
    for rows in [0..len, 0..0, len / 3..len / 3, len / 3..len, 1..len / 2, len - 1..len] {
        let (slice, expected) = (encoded.slice(rows.clone()).unwrap(), plain.slice(rows).unwrap());
        for array in [stored_and_read(&slice), slice] {
            assert_eq!(array.to_scalars().unwrap(), expected.to_scalars().unwrap());
        }
    }
}

#[rstest]
fn as_the_parts_of_decimals(
    #[values(bit_packed, frame_of_reference, zigzag, run_end, sparse, delta, pco)] encode: Encode,
) {
    check_encoding(|array| {
        let parts = split_decimal(array)?;
        let lower = parts.lower_parts.iter().map(|part| encode(&part.execute()?));
        let (msp, lower) = (encode(&parts.msp.execute()?)?, lower.collect::<Result<_>>()?);
        DecimalByteParts::try_new_with_lower_parts(msp, lower, array.decimal_dtype())
            .map(Into::into)
    });
}

/// Runs of mostly small values, with the type's extremes among them and under the nulls.
fn sample(ptype: PType, len: usize, is_nullable: bool) -> PrimitiveArray {
    let mut rng = SmallRng::seed_from_u64(len as u64);
    let (range, mut words) = (ptype.integer_range().unwrap(), Vec::new());
    while words.len() < len {
        let value = [*range.start(), *range.end(), rng.random(), 3, 3, 3, rng.random_range(0..100)];
        words.extend(vec![*value.choose(&mut rng).unwrap() as u64; rng.random_range(1..9)]);
    }
    words.truncate(len);
    let validity = if is_nullable {
        (0..len).map(|_| rng.random_bool(0.8)).collect()
    } else {
        Validity::NonNullable
    };
    PrimitiveArray::from_words(words, ptype, validity).unwrap()
}

#[rstest]
fn on_every_integer_type(
    #[values(bit_packed, frame_of_reference, zigzag, run_end, sparse, delta, pco)] encode: Encode,
) {
    use PType::{I8, I16, I32, I64, U8, U16, U32, U64};
    for (index, ptype) in [I8, I16, I32, I64, U8, U16, U32, U64].into_iter().enumerate() {
        for len in [3071, 3072, 3073, 3074] {
            let plain = sample(ptype, len, (index + len).is_multiple_of(2));
            let encoded = encode(&plain).unwrap();
            assert_holds(&encoded, &plain.into());
            if len % 4 == index % 4 {
                check_array(&encoded.slice(1000..1100).unwrap());
            }
        }
    }
}

#[test]
fn pco_reads_across_pages_and_chunks() {
    let plain = sample(PType::I32, 400_000, true).into_array();
    let encoded = pco(&plain.execute().unwrap()).unwrap();
    let same = compare(&stored_and_read(&encoded), &plain, decilane_dtype::CompareOp::Eq).unwrap();
    assert_eq!(
        same.execute::<BoolArray>().unwrap().true_rows().count_ones(),
        count(&plain).unwrap()
    );
}

#[rstest]
#[case(PType::I64, -5, 3)]
#[case(PType::U16, 65_535, -60)]
#[case(PType::I8, 7, 0)]
#[case(PType::U64, u64::MAX as i128, -(1 << 53))]
fn sequence(#[case] ptype: PType, #[case] base: i128, #[case] step: i128) {
    let dtype = DType::Primitive(ptype, Nullability::NonNullable);
    let array = SequenceArray::try_new(dtype, base.into(), step.into(), 1030).unwrap().into_array();
    let words = (0..1030).map(|row| (base + row * step) as u64).collect();
    assert_holds(
        &array,
        &PrimitiveArray::from_words(words, ptype, Validity::NonNullable).unwrap().into(),
    );
    check_array(&array);
    if ptype.is_signed_int() {
        check_array(
            &DecimalByteParts::try_new(array, "decimal(9,2)".parse().unwrap()).unwrap().into(),
        );
    }
}

#[test]
fn structure_bounds_the_magnitude() {
    let offsets = PrimitiveArray::from(Vec::from_iter((0..2048i64).map(|row| row % 32)));
    let packed = BitPackedArray::encode(&offsets, 5).unwrap().into_array();
    let unsigned = BitPackedArray::encode(&PrimitiveArray::from(vec![31u64; 2048]), 5).unwrap();
    let arrays = [
        (packed.clone(), 5),
        (ForArray::try_new(packed, 1000.into()).unwrap().into(), 11),
        (ZigZagArray::try_new(unsigned.into()).unwrap().into(), 4),
    ];
    for (array, bits) in arrays {
        assert_eq!(
            [array.magnitude_bits(), array.blocks().unwrap().read(0..1024).unwrap().bits()],
            [bits; 2]
        );
    }

    let mut words = vec![1i64; 2048];
    words[1500] = 1 << 40;
    let patched = BitPackedArray::encode(&words.into(), 1).unwrap().into_array();
    let mut blocks = patched.blocks().unwrap();
    assert_eq!([0..1024, 1024..2048].map(|rows| blocks.read(rows).unwrap().bits()), [1, 41]);
}

fn places(values: &[u16]) -> ArrayRef {
    PrimitiveArray::from(values.to_vec()).into()
}

#[rstest]
#[case(Utf8Array::from_iter([Some("a"), None, Some("ü")]).into())]
#[case(BoolArray::from_iter([Some(true), None, Some(false)]).into())]
#[case(PrimitiveArray::from_iter([Some(0.5), None, Some(-0.0)]).into())]
#[case(DecimalArray::parse([Some("1e60"), None, Some("-1")], "decimal(70,2)".parse().unwrap()).unwrap().into())]
fn runs_and_patches_hold_any_type(#[case] values: ArrayRef) {
    let runs = RunEndArray::try_new(places(&[2, 3, 6]), values.clone()).unwrap();
    assert_holds(&runs.into(), &values.take(&places(&[0, 0, 1, 2, 2, 2])).unwrap());
    let patches = Patches::try_new(places(&[11, 13, 14]), values.clone(), 10).unwrap();
    let sparse = SparseArray::try_new(values.scalar_at(2).unwrap(), patches, 6).unwrap();
    assert_holds(&sparse.into(), &values.take(&places(&[2, 0, 2, 1, 2, 2])).unwrap());
}

#[rstest]
fn a_fill_may_be_wider_than_every_patch(#[values("300", "-1e18", "1e60")] fill: &str) {
    let rows = [Some(fill), Some("1"), Some("-2")];
    let values = DecimalArray::parse(rows, "decimal(70,0)".parse().unwrap()).unwrap().into_array();
    let small = values.slice(1..3).unwrap().execute::<DecimalArray>().unwrap();
    let small = small.narrowed_decimal().unwrap().into_array();
    let patches = Patches::try_new(places(&[1, 3]), small, 0).unwrap();
    let sparse = SparseArray::try_new(values.scalar_at(0).unwrap(), patches, 5).unwrap().into();
    assert_holds(&sparse, &values.take(&places(&[0, 1, 0, 2, 0])).unwrap());
    check_array(&sparse);
}

#[test]
fn text() {
    let rows = Vec::from_iter(
        (0..900).map(|row| format!("konto-{}-Überweisung", row * row).repeat(row % 3)),
    );
    let plain = Utf8Array::from_strs(rows, (0..900).map(|row| row % 7 != 0).collect()).unwrap();
    for encoded in
        [FsstArray::encode(&plain).unwrap().into_array(), ZstdArray::encode(&plain).unwrap().into()]
    {
        assert!(encoded.nbytes() < plain.buffer_bytes() / 2);
        assert_holds(&encoded, &plain.clone().into());
    }
}

#[test]
fn the_slices_of_zstd_text_share_one_decompression() {
    let plain = Utf8Array::from_strs(["rye"; 3000], Validity::NonNullable).unwrap();
    let encoded = ZstdArray::encode(&plain).unwrap().into_array();
    let [first, second] = [0..1024, 1024..2048]
        .map(|rows| encoded.slice(rows).unwrap().execute::<Utf8Array>().unwrap());
    assert_eq!(first.text().as_ptr(), second.text().as_ptr());
}

#[test]
fn inconsistent_children_are_refused() {
    let (two, small) = (places(&[1, 2]), DType::Primitive(PType::U8, Nullability::NonNullable));
    let patches = || Patches::try_new(two.clone(), two.clone(), 0).unwrap();
    let kinds = [
        RunEndArray::try_new(places(&[2, 2]), two.clone()).err(),
        Patches::try_new(places(&[2, 1]), two.clone(), 0).err(),
        SparseArray::try_new(0u16.into(), patches(), 2).err(),
        SparseArray::try_new(0u8.into(), patches(), 3).err(),
        SequenceArray::try_new(small, 250.into(), 3.into(), 3).err(),
        ForArray::try_new(two.clone(), (-1).into()).err(),
        BitPackedArray::encode(&two.execute().unwrap(), 17).err(),
    ];
    use ErrorKind::{InvalidArgument, InvalidData, InvalidType, Overflow};
    let expected =
        [InvalidData, InvalidData, InvalidData, InvalidType, Overflow, Overflow, InvalidArgument];
    assert_eq!(kinds.map(|error| error.map(|error| error.kind())), expected.map(Some));
}
