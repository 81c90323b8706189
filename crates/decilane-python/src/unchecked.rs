//! Arrow's 128-bit decimals, checked against their precision in the pass that computes on them.

use std::ops::Range;

use arrow_array::Decimal128Array;
use bytes::Bytes;
use decilane::arrow::from_arrow;
use decilane_array::{Array, ArrayRef, BlockReader, BoolArray, Canonical, DecimalArray, Validity};
use decilane_dtype::internal::DecimalPlanInternals;
use decilane_dtype::{
    DType, DecimalDType, DecimalPlan, DecimalType, Nullability, NumericOp, NumericOptions, Result,
};
use decilane_lanes::internal::Admission;
use decilane_lanes::{Block, LaneVec};

/// The row in an error counts from its own start, so it must not become a chunk of another array.
#[derive(Debug)]
pub(crate) struct Unchecked {
    array: Decimal128Array,
    decimal: DecimalDType,
    dtype: DType,
    validity: Validity,
    block_len: usize,
}

impl Unchecked {
    pub(crate) fn try_new(array: Decimal128Array, column_len: usize) -> Result<Self> {
        let decimal = DecimalDType::try_new(array.precision(), array.scale())?;
        let validity =
            match arrow_array::Array::nulls(&array).filter(|nulls| nulls.null_count() > 0) {
                Some(nulls) => {
                    let bools =
                        from_arrow(&arrow_array::BooleanArray::new(nulls.inner().clone(), None))?;
                    bools.execute::<BoolArray>()?.bits().clone().into()
                }
                None => Validity::AllValid,
            };
        let dtype = DType::Decimal(decimal, Nullability::Nullable);
        let block_len = Admission::block_len(array.values(), column_len);
        Ok(Self { array, decimal, dtype, validity, block_len })
    }
}

/// The result of an operator, where it takes no more than one pass.
pub(crate) fn in_one_pass(
    a: &ArrayRef,
    b: &ArrayRef,
    op: NumericOp,
    options: NumericOptions,
) -> Option<ArrayRef> {
    let (a, b) = (a.downcast::<Unchecked>()?, b.downcast::<Unchecked>()?);
    let plan = DecimalPlan::try_new(op, a.decimal, b.decimal, options).ok()?;
    if plan.result().smallest_decimal_value_type() > DecimalType::I128 {
        return None;
    }
    let narrower = std::cmp::min_by_key(a.decimal, b.decimal, |dtype| dtype.precision());
    let (admission, validity) = (Admission::new(narrower), a.validity.and(&b.validity));
    let operands = [a, b].map(|operand| &operand.array.values()[..]);
    let (results, bits) = match (op, plan.operand_shifts(), plan.result_shift()) {
        (NumericOp::Add | NumericOp::Sub, (0, 0), 0) => {
            admission.add(operands, op == NumericOp::Sub)
        }
        (NumericOp::Mul, (0, 0), 0) => admission.multiply(operands),
        (NumericOp::Div, (shift, 0), 0) => {
            let rule = (10i64.checked_pow(shift)?, plan.rounding());
            admission.divide(operands, rule, &|rows| validity.block(rows))
        }
        _ => None,
    }?;
    if bits >= plan.result().max_unscaled().significant_bits() && plan.can_overflow() {
        return None;
    }
    let bytes = Bytes::from_owner(results);
    DecimalArray::from_proven_bytes(bytes, DecimalType::I128, plan.result(), validity, bits)
        .ok()
        .map(Array::into_array)
}

impl Array for Unchecked {
    fn encoding_id(&self) -> &str {
        "decilane.unchecked"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.array.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        from_arrow(&self.array)?.execute()
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(Reader(self, Admission::new(self.decimal)))))
    }
}

struct Reader<'a>(&'a Unchecked, Admission);

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let Self(Unchecked { array, validity, .. }, admission) = self;
        let block = admission.run(
            &array.values()[rows.clone()],
            validity.block(rows.clone()).as_ref(),
            scratch,
        );
        block.map_err(|error| {
            error
                .offset_row(rows.start as u64)
                .with_hint("the data breaks the precision that it declares")
        })
    }

    fn block_len(&self) -> usize {
        self.0.block_len
    }

    fn is_checked(&self) -> bool {
        true
    }
}
