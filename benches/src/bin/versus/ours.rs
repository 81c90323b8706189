//! Decilane's side.

use decilane::{
    Array, ArrayRef, CastOptions, CompareOp, ConstantArray, DType, DecimalArray, DecimalType,
    NumericOptions, ResultStorage, binary_numeric, cast, compare, sum,
};

use crate::race::Contender;
use crate::task::{Op, TEXT, Task};

/// `None` if the operands do not fit `operand_storage`.
pub fn contender(
    task: &Task,
    operand_storage: DecimalType,
    storage: ResultStorage,
) -> Option<Contender> {
    let stored = |array: &ArrayRef| match array.downcast::<DecimalArray>() {
        Some(decimals) => decimals.with_storage(operand_storage).ok().map(Array::into_array),
        None => Some(array.clone()),
    };
    let (op, lhs, rhs) = (task.op, stored(&task.lhs)?, stored(&task.rhs)?);
    let rounded = DType::Decimal(task.rounded, lhs.dtype().nullability());
    let (text, options) =
        (TEXT.with_nullability(lhs.dtype().nullability()), CastOptions::new().storage(storage));
    let run = move || {
        let result = match (op, op.numeric()) {
            (_, Some(op)) => binary_numeric(&lhs, &rhs, op, NumericOptions::new().storage(storage)),
            (Op::Rescale, _) => cast(&lhs, &rounded, options),
            (Op::Compare, _) => compare(&lhs, &rhs, CompareOp::Lt),
            (Op::Sum, _) => sum(&lhs).map(|total| ConstantArray::new(total, 1).into_array()),
            (Op::Parse, _) => cast(&rhs, lhs.dtype(), options),
            _ => cast(&lhs, &text, options),
        };
        Some(result.expect("the data has no failing row"))
    };
    Contender::new("decilane", run, |result| {
        decilane::arrow::to_arrow(&result).expect("an Arrow type")
    })
}
