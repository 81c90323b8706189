//! Round trips of the built-in encodings, and what a reader refuses.

use decilane_array::*;
use decilane_dtype::{DType, DecimalScalar, ErrorKind, Nullability, PType, Scalar, TimeUnit};
use decilane_serde::internal::ArrayNodeInternals;
use decilane_serde::*;
use rstest::rstest;

fn prices() -> ArrayRef {
    DecimalArray::parse([Some("1e50"), None, Some("-0.05")], "decimal(60,2)".parse().unwrap())
        .unwrap()
        .into()
}

fn codes() -> ArrayRef {
    PrimitiveArray::from_iter([Some(2u8), None, Some(1), Some(0)]).into()
}

fn times() -> ArrayRef {
    let dtype = DType::Timestamp(
        TimeUnit::Millisecond,
        Some("Europe/Zürich".into()),
        Nullability::NonNullable,
    );
    TemporalArray::try_new(&dtype, PrimitiveArray::from(vec![-1i64, 0, 1]).into()).unwrap().into()
}

#[rstest]
#[case(prices())]
#[case(codes())]
#[case(times())]
#[case(PrimitiveArray::from(vec![0.5f32, -0.0, f32::INFINITY]).into())]
#[case(BoolArray::from_iter([Some(true), None, Some(false)]).into())]
#[case(Utf8Array::from_iter([Some("=1+1"), None, Some("ü"), Some("")]).into())]
#[case(ConstantArray::new("-7.31".parse::<DecimalScalar>().unwrap(), 5).into())]
#[case(ConstantArray::new(u64::MAX, 5).into_array().mask(&(0..5).map(|row| row != 2).collect()).unwrap())]
#[case(ConstantArray::null(&DType::Null, 3).into())]
#[case(DictArray::try_new(codes(), prices()).unwrap().into())]
#[case(ChunkedArray::try_new(prices().dtype().clone(), [prices(), prices()]).unwrap().into())]
fn an_array_comes_back_in_its_encoding(#[case] whole: ArrayRef) {
    let session = Session::new();
    for array in [whole.slice(1..whole.len()).unwrap(), whole.slice(0..0).unwrap(), whole] {
        let bytes = session.to_bytes(&array, &Edition::default()).unwrap();
        let back = session.from_bytes(&bytes).unwrap();
        assert_eq!(
            (back.dtype(), back.encoding().encoding_id()),
            (array.dtype(), array.encoding().encoding_id())
        );
        assert_eq!(back.to_scalars().unwrap(), array.to_scalars().unwrap());

        let sound_cuts = (0..bytes.len()).filter(|&len| session.from_bytes(&bytes[..len]).is_ok());
        assert_eq!(sound_cuts.count(), 0);
    }
}

#[test]
fn a_stream_holds_batches() {
    let (session, edition) = (Session::new(), Edition::default());
    let batch = Batch::from_columns([("price", prices()), ("at", times())]).unwrap();
    let mut writer =
        StreamWriter::for_batches(Vec::new(), batch.schema(), &session, &edition).unwrap();
    (0..2).for_each(|_| writer.write(&batch).unwrap());
    assert!(writer.write_array(&prices()).is_err());
    let bytes = writer.finish().unwrap();
    let back =
        Vec::from_iter(StreamReader::try_new(&bytes[..], &session).unwrap().map(Result::unwrap));
    assert_eq!((back.len(), back[1].schema()), (2, batch.schema()));
    assert_eq!(back[1].columns()[0].to_scalars().unwrap(), prices().to_scalars().unwrap());
}

#[test]
fn a_decimal_scalar_of_any_width_is_extended_by_its_sign() {
    let dtype: DType = "decimal(76,1)".parse().unwrap();
    assert_eq!(scalar_from_bytes(&[0x42, 1, 0xfb], &dtype).unwrap().to_string(), "-0.5");
    assert_eq!(scalar_to_bytes(&Scalar::null(&dtype)), [8, 0]);
    assert!(scalar_from_bytes(&[0x42, 3, 1, 2, 3], &dtype).is_err());
}

#[test]
fn widened_integers_are_read() {
    let child =
        Session::new().serialize(&PrimitiveArray::from(vec![-1i8, 5]).into(), &Edition::default());
    let node = ArrayNode::new("vortex.widen", vec![8, 4], vec![child.unwrap()]);
    let array = Session::new().deserialize(
        &node,
        &DType::Primitive(PType::I64, Nullability::NonNullable),
        2,
    );
    assert_eq!(array.unwrap().to_scalars().unwrap(), [(-1i64).into(), 5i64.into()]);
}

#[test]
fn a_claimed_size_is_refused_before_anything_is_allocated() {
    let session = Session::new();
    let constant = |value: u32| {
        session.serialize(&ConstantArray::new(value, 1).into(), &Edition::default()).unwrap()
    };
    // Four billion values, and codes of `u32`.
    let metadata = vec![8, 0xff, 0xff, 0xff, 0xff, 0x0f, 0x10, 2];
    let mut ids = Vec::new();
    let blob = ArrayNode::new("vortex.dict", metadata, vec![constant(0), constant(7)])
        .to_blob(&mut ids)
        .unwrap();
    let node = ArrayNode::from_blob(&blob.into(), &ids).unwrap();
    let error = session
        .deserialize(&node, &DType::Primitive(PType::U32, Nullability::NonNullable), 1)
        .unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidData && error.message().contains("limit"), "{error}");
}

#[test]
fn nesting_beyond_the_limit_is_not_written() {
    let nested = |depth| {
        (0..depth).fold(prices(), |inner, _| {
            ChunkedArray::try_new(inner.dtype().clone(), [inner]).unwrap().into()
        })
    };
    let session = Session::new();
    assert!(
        session.from_bytes(&session.to_bytes(&nested(60), &Edition::default()).unwrap()).is_ok()
    );
    assert!(
        session
            .to_bytes(&nested(64), &Edition::default())
            .unwrap_err()
            .message()
            .contains("nested too deeply")
    );
}

#[test]
fn editions_grow() {
    assert_eq!(Edition::default().name(), "core2026.08.3");
    let oldest = |ids: &[&str]| Edition::oldest_covering(ids).map(|edition| edition.to_string());
    assert_eq!(oldest(&["vortex.decimal_byte_parts", "vortex.pco"]).unwrap(), "core2025.06.0");
    assert_eq!(oldest(&["vortex.decimal_byte_parts.v2"]).unwrap(), "preview2026.11.0");
    assert_eq!(oldest(&["fastlanes.for.v2"]), None);
    assert!("core".parse::<Edition>().unwrap_err().message().contains("core2025.05.0"));
}
