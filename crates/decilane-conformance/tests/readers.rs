//! Encodings from outside whose block readers break their contract.

use std::ops::Range;

use decilane_array::*;
use decilane_dtype::{CompareOp, DType, ErrorKind, Result, Scalar};
use decilane_expr::Query;
use decilane_lanes::{Block, LaneVec, Lanes};
use rstest::rstest;

const LEN: usize = 3000;
const BAD_ROW: usize = 2500;

/// Ones, but for one row.
#[derive(Clone, Debug)]
struct Stranger {
    dtype: DType,
    values: Vec<i64>,
    validity: Validity,
    block_bits: u32,
    array_bits: u32,
}

fn stranger(dtype: &str, odd_value: i64) -> Stranger {
    Stranger {
        dtype: dtype.parse().unwrap(),
        values: (0..LEN).map(|row| if row == BAD_ROW { odd_value } else { 1 }).collect(),
        validity: Validity::AllValid,
        block_bits: u32::MAX,
        array_bits: u32::MAX,
    }
}

impl BlockReader for &Stranger {
    fn read<'a>(&'a mut self, rows: Range<usize>, _: &'a mut LaneVec) -> Result<Block<'a>> {
        let values = &self.values[rows.start..rows.end.min(self.values.len())];
        Ok(Block::new(Lanes::I64(values)).bounded(self.block_bits))
    }
}

impl Array for Stranger {
    fn encoding_id(&self) -> &str {
        "test.stranger"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        LEN
    }

    fn to_canonical(&self) -> Result<Canonical> {
        let dtype = self.dtype.as_exact_number().unwrap();
        DecimalArray::try_new(self.values.clone(), dtype, self.validity.clone())
            .map(Canonical::Decimal)
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn magnitude_bits(&self) -> u32 {
        self.array_bits
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(self)))
    }
}

type Kernel = fn(&ArrayRef) -> Result<()>;

fn in_a_query(array: &ArrayRef) -> Result<()> {
    let batch = Batch::from_columns([("x", array.clone())])?;
    Query::parse(["sum(x + x)"])?.plan(batch.schema())?.evaluate(&batch).map(drop)
}

fn beside_a_constant(array: &ArrayRef) -> Result<()> {
    let one = ConstantArray::new(Scalar::parse("1", array.dtype())?, array.len());
    compare(array, &one.into_array(), CompareOp::Lt).map(drop)
}

fn every_other_row(array: &ArrayRef) -> Result<()> {
    array.filter(&(0..array.len()).map(|row| row % 2 == 0).collect()).map(drop)
}

#[rstest]
fn a_value_beyond_the_precision_names_its_row_in_the_whole_array(
    #[values(
        (|x| add(x, x).map(drop)) as Kernel,
        (|x| sum(x).map(drop)) as Kernel,
        (|x| x.execute::<Canonical>().map(drop)) as Kernel,
        in_a_query,
        beside_a_constant,
        every_other_row
    )]
    kernel: Kernel,
    #[values(100, -100, i64::MAX)] value: i64,
    #[values(0, 2)] chunks_before: usize,
) {
    let mut array = stranger("decimal(2,0)", value).into_array();
    if chunks_before > 0 {
        let mut chunks = vec![stranger("decimal(2,0)", 99).into_array(); chunks_before];
        chunks.push(array);
        array = ChunkedArray::try_new(chunks[0].dtype().clone(), chunks).unwrap().into_array();
    }
    let error = kernel(&array).unwrap_err();
    let row = (chunks_before * LEN + BAD_ROW) as u64;
    assert_eq!((error.kind(), error.row()), (ErrorKind::Overflow, Some(row)), "{error}");
}

#[rstest]
#[case("i8", 128)]
#[case("u64", -1)]
fn an_integer_beyond_its_type_is_an_overflow(#[case] dtype: &str, #[case] value: i64) {
    let error = sum(&stranger(dtype, value).into_array()).unwrap_err();
    assert_eq!((error.kind(), error.row()), (ErrorKind::Overflow, Some(BAD_ROW as u64)));
}

#[test]
fn anything_may_lie_under_a_null() {
    let validity = (0..LEN).map(|row| row != BAD_ROW).collect();
    let array = Stranger { validity, block_bits: 1, ..stranger("decimal(2,0)", i64::MIN) };
    assert_eq!(sum(&array.into_array()).unwrap().to_string(), "2999");
}

#[test]
fn a_short_block_is_an_error() {
    let mut array = stranger("decimal(2,0)", 1);
    array.values.pop();
    assert_eq!(sum(&array.into_array()).unwrap_err().kind(), ErrorKind::InvalidData);
}

#[rstest]
#[case(3, u32::MAX)]
#[case(u32::MAX, 3)]
#[cfg(debug_assertions)]
fn a_debug_build_catches_a_false_bound(#[case] block_bits: u32, #[case] array_bits: u32) {
    let array = Stranger { block_bits, array_bits, ..stranger("decimal(9,0)", 8) };
    let error = sum(&array.into_array()).unwrap_err();
    assert_eq!((error.kind(), error.row()), (ErrorKind::InvalidData, Some(BAD_ROW as u64)));
}
