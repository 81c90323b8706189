//! Arrays go to Arrow and back unchanged, and decimals do so without a copy.

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::*;
use arrow_schema::DataType;
use decilane_array::{Array as _, DecimalArray, Validity};
use decilane_arrow::{from_arrow, from_record_batch, to_arrow, to_record_batch};
use decilane_dtype::ErrorKind;
use rstest::rstest;

fn shown(array: &decilane_array::ArrayRef) -> Vec<String> {
    array.to_scalars().unwrap().iter().map(ToString::to_string).collect()
}

#[rstest]
fn decimals_share_their_buffers(
    #[values(
        DataType::Decimal32(9, 2),
        DataType::Decimal64(9, 2),
        DataType::Decimal128(9, 2),
        DataType::Decimal256(9, 2)
    )]
    data_type: DataType,
    #[values((0, 40), (3, 30), (9, 1))] window: (usize, usize),
) {
    let texts =
        StringArray::from_iter((0..40).map(|row| (row % 7 != 5).then(|| format!("-{row}.25"))));
    let arrow = arrow_cast::cast(&texts, &data_type).unwrap().slice(window.0, window.1);
    let ours = from_arrow(&arrow).unwrap();
    let expected = texts.slice(window.0, window.1);
    assert!(shown(&ours).iter().eq(expected.iter().map(|text| text.unwrap_or("null"))));

    let address = arrow.to_data().buffers()[0].as_ptr();
    assert_eq!(ours.execute::<DecimalArray>().unwrap().bytes().as_ptr(), address);
    let back = to_arrow(&ours).unwrap();
    assert_eq!(&back, &arrow);
    assert_eq!(back.to_data().buffers()[0].as_ptr(), address);
    assert_eq!(to_arrow(&ours.slice(1..1).unwrap()).unwrap().len(), 0);
}

#[test]
fn narrow_storage_is_widened_for_arrow() {
    let ours =
        DecimalArray::try_new(vec![-5i8], "decimal(40,-3)".parse().unwrap(), Validity::NonNullable)
            .unwrap();
    let expected = Decimal256Array::from(vec![arrow_buffer::i256::from_i128(-5)])
        .with_precision_and_scale(40, -3)
        .unwrap();
    assert_eq!(*to_arrow(&ours.into_array()).unwrap(), expected);
}

#[test]
fn a_value_beyond_its_precision_is_refused_unless_it_is_null() {
    let values = |nulls: Vec<bool>| {
        Decimal128Array::new(vec![1, 1000, 1000].into(), Some(nulls.into()))
            .with_precision_and_scale(3, 2)
            .unwrap()
    };
    assert!(from_arrow(&values(vec![true, false, false])).is_ok());
    let batch = RecordBatch::try_from_iter([(
        "price",
        Arc::new(values(vec![true, false, true])) as ArrayRef,
    )])
    .unwrap();
    let error = from_record_batch(&batch).unwrap_err();
    assert_eq!(
        (error.kind(), error.column(), error.row()),
        (ErrorKind::Overflow, Some("price"), Some(2))
    );

    let coded =
        DictionaryArray::new(Int8Array::from(vec![0, 0, 0, 1]), Arc::new(values(vec![true; 3])));
    assert_eq!(from_arrow(&coded).unwrap_err().row(), Some(3));
    assert_eq!(shown(&from_arrow(&coded.slice(0, 1)).unwrap()), ["0.01"]);
}

#[test]
fn key_columns_round_trip() {
    let columns: [(&str, ArrayRef); 7] = [
        ("bool", Arc::new(BooleanArray::from(vec![Some(false), Some(true), None]))),
        ("int", Arc::new(UInt64Array::from(vec![0, u64::MAX, 1]))),
        ("float", Arc::new(Float32Array::from(vec![Some(0.0), None, Some(1.5)]))),
        ("text", Arc::new(StringArray::from(vec![Some("skip"), Some("né"), None]))),
        ("date", Arc::new(Date32Array::from(vec![0, -1, 20_000]))),
        (
            "time",
            Arc::new(TimestampNanosecondArray::from(vec![0, 1, -1]).with_timezone("Europe/Oslo")),
        ),
        ("none", Arc::new(NullArray::new(3))),
    ];
    let nullable = columns.map(|(name, column)| (name, column, name != "int"));
    let batch = RecordBatch::try_from_iter_with_nullable(nullable).unwrap().slice(1, 2);
    assert_eq!(to_record_batch(&from_record_batch(&batch).unwrap()).unwrap(), batch);
}

#[test]
fn other_layouts_of_text_are_read() {
    let rows = [Some("a"), None, Some("a string of over twelve bytes")];
    let layouts: [ArrayRef; 3] = [
        Arc::new(StringViewArray::from_iter(rows)),
        Arc::new(LargeStringArray::from_iter(rows)),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(rows)),
    ];
    for layout in layouts {
        assert_eq!(*to_arrow(&from_arrow(&layout).unwrap()).unwrap(), StringArray::from_iter(rows));
    }
    assert_eq!(
        from_arrow(&arrow_array::Time32SecondArray::from(vec![1])).unwrap_err().kind(),
        ErrorKind::InvalidType
    );
}

#[test]
fn every_layout_of_bytes() {
    let rows: [Option<&[u8]>; 3] = [Some(b"\xff\0"), None, Some(b"ab")];
    let plain = BinaryArray::from_iter(rows);
    for layout in [DataType::LargeBinary, DataType::BinaryView, DataType::FixedSizeBinary(2)] {
        let stored = arrow_cast::cast(&plain, &layout).unwrap();
        assert_eq!(*to_arrow(&from_arrow(&stored).unwrap()).unwrap(), plain);
    }
}

#[test]
fn a_date_in_milliseconds_is_its_day_or_an_error() {
    let date = |ticks| from_arrow(&arrow_array::Date64Array::from(vec![ticks]));
    assert_eq!(date(-1).unwrap().scalar_at(0).unwrap().to_string(), "1969-12-31");
    assert_eq!(date(86_400_000 << 32).unwrap_err().row(), Some(0));
}

#[test]
fn a_batch_converts_only_what_it_uses_of_a_large_dictionary() {
    let values = arrow_array::StringArray::from_iter_values((0..100_000).map(|n| n.to_string()));
    let keys = arrow_array::Int32Array::from(vec![Some(99_999), None, Some(7), Some(99_999)]);
    let array = arrow_array::DictionaryArray::new(keys, std::sync::Arc::new(values));
    let imported = from_arrow(&array).unwrap();
    let shown = Vec::from_iter(imported.to_scalars().unwrap().iter().map(ToString::to_string));
    assert_eq!(shown, ["99999", "null", "7", "99999"]);
    assert!(imported.nbytes() < 200, "{}", imported.nbytes());
}
