//! Decilane's side.

use decilane::{
    Array, CastOptions, CompareOp, ConstantArray, DType, NumericOptions, ResultStorage,
    binary_numeric, cast, compare, sum,
};

use crate::race::Contender;
use crate::task::{Op, TEXT, Task};

pub fn contender(task: &Task, storage: ResultStorage) -> Contender {
    let (op, lhs, rhs) = (task.op, task.lhs.clone(), task.rhs.clone());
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
    .expect("a result")
}
