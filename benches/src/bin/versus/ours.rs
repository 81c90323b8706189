//! Decilane's side.

use decilane::{
    Array, ArrayRef, CastOptions, CompareOp, ConstantArray, DType, DecimalArray, DecimalType,
    NumericOptions, ResultStorage, Rounding, binary_numeric, cast, compare, sum,
};

use crate::race::Contender;
use crate::task::{Op, TEXT, Task};

/// How the operands come.
#[derive(Clone, Copy)]
pub struct Operands {
    pub storage: DecimalType,
    /// Whether they are bare buffers, whose precision is checked within the time.
    pub are_unchecked: bool,
}

/// `None` if the operands do not fit their storage.
pub fn contender(task: &Task, operands: Operands, storage: ResultStorage) -> Option<Contender> {
    let options = NumericOptions::new().storage(storage);
    let options = match task.op {
        Op::MulScale | Op::DivScale => options.scale(task.shape.scale).rounding(Rounding::HalfEven),
        Op::MulFixed | Op::DivFixed => options.fixed_point(),
        _ => return with_options(task, operands, options, storage),
    };
    // arrow-rs can only round half up.
    let half_up = with_options(task, operands, options.rounding(Rounding::HalfUp), storage)?;
    Some(with_options(task, operands, options, storage)?.checked_as(half_up))
}

fn with_options(
    task: &Task,
    operands: Operands,
    numeric: NumericOptions,
    storage: ResultStorage,
) -> Option<Contender> {
    let stored = |array: &ArrayRef| match array.downcast::<DecimalArray>() {
        Some(decimals) => decimals.with_storage(operands.storage).ok().map(Array::into_array),
        None => Some(array.clone()),
    };
    let (op, lhs, rhs) = (task.op, stored(&task.lhs)?, stored(&task.rhs)?);
    let rounded = DType::Decimal(task.rounded, lhs.dtype().nullability());
    let (text, options) =
        (TEXT.with_nullability(lhs.dtype().nullability()), CastOptions::new().storage(storage));
    let run = move || {
        let checked = operands.are_unchecked.then(|| (checked_anew(&lhs), checked_anew(&rhs)));
        let (lhs, rhs) = checked.as_ref().map_or((&lhs, &rhs), |(lhs, rhs)| (lhs, rhs));
        let result = match (op, op.numeric()) {
            (_, Some(op)) => binary_numeric(lhs, rhs, op, numeric),
            (Op::Rescale, _) => cast(lhs, &rounded, options),
            (Op::Compare, _) => compare(lhs, rhs, CompareOp::Lt),
            (Op::Sum, _) => sum(lhs).map(|total| ConstantArray::new(total, 1).into_array()),
            (Op::Parse, _) => cast(rhs, lhs.dtype(), options),
            _ => cast(lhs, &text, options),
        };
        Some(result.expect("the data has no failing row"))
    };
    Contender::new("decilane", run, |result| {
        decilane::arrow::to_arrow(&result).expect("an Arrow type")
    })
}

/// Wraps the same buffer again, as a caller who holds only that must.
fn checked_anew(array: &ArrayRef) -> ArrayRef {
    let Some(decimals) = array.downcast::<DecimalArray>() else {
        return array.clone();
    };
    let (bytes, validity) = (decimals.bytes().clone(), decimals.validity().expect("a validity"));
    DecimalArray::from_bytes(bytes, decimals.storage(), decimals.decimal_dtype(), validity)
        .expect("the values fit")
        .into_array()
}
