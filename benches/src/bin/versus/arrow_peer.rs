//! arrow-rs's side, in each of its decimals that has the precision.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type, Decimal256Type, DecimalType};
use arrow_array::{ArrayRef, Datum, PrimitiveArray, Scalar};
use arrow_cast::CastOptions;
use arrow_schema::DataType;
use decilane::arrow::to_arrow;

use crate::race::Contender;
use crate::task::{Op, Task};

pub fn contenders(task: &Task) -> Vec<Contender> {
    [
        contender::<Decimal64Type>(task),
        contender::<Decimal128Type>(task),
        contender::<Decimal256Type>(task),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn contender<T: DecimalType>(task: &Task) -> Option<Contender> {
    if task.shape.precision > T::MAX_PRECISION {
        return None;
    }
    let data_type =
        |dtype: decilane::DecimalDType| T::TYPE_CONSTRUCTOR(dtype.precision(), dtype.scale());
    let convert = |array: &decilane::ArrayRef| {
        let arrow = to_arrow(array).expect("an Arrow type");
        array.dtype().as_decimal().map_or(arrow.clone(), |dtype| {
            arrow_cast::cast(&arrow, &data_type(dtype)).expect("the precision fits")
        })
    };
    let lhs = convert(&task.lhs);
    let rhs: Box<dyn Datum> = match task.rhs.as_constant() {
        Some(_) => Box::new(Scalar::new(convert(&task.rhs.slice(0..1).ok()?))),
        None => Box::new(convert(&task.rhs)),
    };
    let (op, rounded, checked) =
        (task.op, data_type(task.rounded), CastOptions { safe: false, ..CastOptions::default() });
    let own_scale = T::TYPE_CONSTRUCTOR(T::MAX_PRECISION, task.shape.scale);
    let run = move || -> Option<ArrayRef> {
        let rescaled =
            |exact: ArrayRef| arrow_cast::cast_with_options(&exact, &own_scale, &checked);
        match op {
            Op::Add => arrow_arith::numeric::add(&lhs, &*rhs),
            Op::Mul => arrow_arith::numeric::mul(&lhs, &*rhs),
            Op::Div | Op::DivMixed | Op::DivConst => arrow_arith::numeric::div(&lhs, &*rhs),
            Op::MulScale | Op::MulFixed => {
                arrow_arith::numeric::mul(&lhs, &*rhs).and_then(rescaled)
            }
            Op::DivScale | Op::DivFixed => {
                arrow_arith::numeric::div(&lhs, &*rhs).and_then(rescaled)
            }
            Op::Rescale => arrow_cast::cast_with_options(&lhs, &rounded, &checked),
            Op::Compare => arrow_ord::cmp::lt(&lhs, &*rhs).map(|bools| Arc::new(bools) as ArrayRef),
            Op::Sum => arrow_arith::aggregate::sum_checked(lhs.as_primitive::<T>()).map(|total| {
                let widest = T::TYPE_CONSTRUCTOR(T::MAX_PRECISION, decimal_scale(lhs.data_type()));
                Arc::new(PrimitiveArray::<T>::from_iter([total]).with_data_type(widest)) as ArrayRef
            }),
            Op::Parse => arrow_cast::cast_with_options(rhs.get().0, lhs.data_type(), &checked),
            Op::Format => arrow_cast::cast(&lhs, &DataType::Utf8),
            Op::Q1 | Op::Q6 | Op::Split | Op::Assemble | Op::CompareParts => return None,
        }
        .ok()
    };
    Contender::new("arrow", run, |result| result)
}

fn decimal_scale(data_type: &DataType) -> i8 {
    match data_type {
        DataType::Decimal64(_, scale)
        | DataType::Decimal128(_, scale)
        | DataType::Decimal256(_, scale) => *scale,
        other => panic!("{other} is not a decimal"),
    }
}
