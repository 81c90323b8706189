//! A query uses an encoding's own kernels for sums and comparisons.

use std::cmp::Ordering;

use decilane_array::{
    Array, ArrayRef, Batch, Bitmap, BlockReader, Canonical, DecimalArray, PrimitiveArray, Validity,
};
use decilane_byte_parts::DecimalByteParts;
use decilane_dtype::{CompareOp, DType, Result, i256};
use decilane_expr::Query;
use decilane_lanes::ExactSum;
use rstest::rstest;

/// Byte parts that cannot be put together.
#[derive(Debug)]
struct NeverDecoded(ArrayRef);

impl Array for NeverDecoded {
    fn encoding_id(&self) -> &str {
        "test.never_decoded"
    }

    fn dtype(&self) -> &DType {
        self.0.dtype()
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        panic!("the rows were decoded")
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        panic!("the blocks were decoded")
    }

    fn validity(&self) -> Result<Validity> {
        self.0.validity()
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.0.clone()]
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Ok(Self(self.0.mask(keep)?).into_array())
    }

    fn compare_rows(&self, rhs: &ArrayRef, op: CompareOp) -> Result<Option<Bitmap>> {
        self.0.encoding().compare_rows(rhs, op)
    }

    fn sum_rows(&self) -> Result<Option<ExactSum>> {
        self.0.encoding().sum_rows()
    }

    fn extreme_row(&self, order: Ordering) -> Result<Option<i256>> {
        self.0.encoding().extreme_row(order)
    }
}

const UNIT: i128 = 10i128.pow(25);

/// `x` is `n` units, and null in every seventh row.
#[rstest]
#[case("true", |_| true)]
#[case("n % 3 = 0", |n| n % 3 == 0)]
#[case("x > 12.5e25", |n| n > 12 && n % 7 != 0)]
#[case("x between -5e25 and 9e25", |n| (-5..=9).contains(&n) && n % 7 != 0)]
#[case("x != 3e25 and n < 900", |n| n != 3 && n < 900 && n % 7 != 0)]
#[case("x < mirrored", |n| n < 0 && n % 7 != 0)]
fn wide_parts_are_not_put_together(
    #[case] filter: &str,
    #[case] passes: fn(i128) -> bool,
) -> Result<()> {
    let numbers = -1000..2000i128;
    let column = |sign: i128| {
        let values = Vec::from_iter(numbers.clone().map(|n| sign * n * UNIT));
        DecimalArray::try_new(
            values,
            "decimal(38,0)".parse()?,
            numbers.clone().map(|n| n % 7 != 0).collect(),
        )
    };
    let batch = Batch::from_columns([
        ("n", PrimitiveArray::from(Vec::from_iter(numbers.clone().map(|n| n as i64))).into_array()),
        ("x", NeverDecoded(DecimalByteParts::encode(&column(1)?)?.into_array()).into_array()),
        ("mirrored", column(-1)?.into_array()),
    ])?;
    let query = Query::parse(["sum(x)", "max(x)", "count(x)", "count(*)"])?.filter(filter)?;
    let result = query.plan(batch.schema())?.evaluate(&batch)?;

    let rows = numbers.filter(|&n| passes(n));
    let values = rows.clone().filter(|n| n % 7 != 0).map(|n| n * UNIT);
    let expected = [
        values.clone().sum(),
        values.clone().max().unwrap(),
        values.count() as i128,
        rows.count() as i128,
    ];
    for (column, expected) in result.columns().iter().zip(expected) {
        assert_eq!(column.scalar_at(0)?.as_integer(), Some(expected.into()));
    }
    Ok(())
}
