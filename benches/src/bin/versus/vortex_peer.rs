//! Vortex's side, in each storage from the narrowest that holds the values to the set's own.
//! It has no rounding cast and no text.

use std::sync::{Arc, LazyLock};

use decilane::{Array as _, CastOptions, DecimalType};
use vortex_array::arrays::{BoolArray, ConstantArray, DecimalArray};
use vortex_array::builtins::ArrayBuiltins;
use vortex_array::dtype::{DecimalDType, NativeDecimalType, i256};
use vortex_array::expr::stats::Stat;
use vortex_array::scalar_fn::fns::operators::Operator;
use vortex_array::validity::Validity;
use vortex_array::{ArrayRef, Canonical, ExecutionCtx, IntoArray, VortexSessionExecute};
use vortex_buffer::Buffer;
use vortex_session::VortexSession;

use crate::race::Contender;
use crate::task::{Op, Task};

static SESSION: LazyLock<VortexSession> = LazyLock::new(|| {
    let session = vortex_array::array_session();
    vortex_decimal_byte_parts::initialize(&session);
    session
});

pub fn context() -> ExecutionCtx {
    SESSION.create_execution_ctx()
}

pub fn contenders(task: &Task) -> Vec<Contender> {
    task.storages().filter_map(|storage| contender(task, storage)).collect()
}

fn contender(task: &Task, storage: DecimalType) -> Option<Contender> {
    let operator = match task.op {
        Op::Add => Operator::Add,
        Op::Mul => Operator::Mul,
        Op::Div | Op::DivMixed | Op::DivConst => Operator::Div,
        Op::Compare => Operator::Lt,
        Op::Sum => return sum(to_vortex(&task.lhs, storage)?.into_array()),
        _ => return None,
    };
    let lhs = to_vortex(&task.lhs, storage)?.into_array();
    let rhs = match task.rhs.as_constant() {
        Some(_) => constant_to_vortex(task, storage)?,
        None => to_vortex(&task.rhs, storage)?.into_array(),
    };
    let mut ctx = context();
    let run = move || lhs.binary(rhs.clone(), operator).ok()?.execute::<Canonical>(&mut ctx).ok();
    Contender::new("vortex", run, |result| to_arrow(result.into_array()))
}

/// The task's constant in the type of its array, since the operators take operands of one type.
pub fn constant_to_vortex(task: &Task, storage: DecimalType) -> Option<ArrayRef> {
    let one =
        decilane::cast(&task.rhs.slice(0..1).ok()?, task.lhs.dtype(), CastOptions::new()).ok()?;
    let scalar = to_vortex(&one, storage)?.into_array().execute_scalar(0, &mut context()).ok()?;
    Some(ConstantArray::new(scalar, task.lhs.len()).into_array())
}

fn sum(array: ArrayRef) -> Option<Contender> {
    let mut ctx = context();
    let run = move || {
        // It would otherwise answer from the last call.
        array.statistics().clear(Stat::Sum);
        vortex_array::aggregate_fn::fns::sum::sum(&array, &mut ctx)
            .ok()
            .filter(|total| !total.is_null())
    };
    Contender::new("vortex", run, |total| to_arrow(ConstantArray::new(total, 1).into_array()))
}

/// `None` if the values do not fit the storage.
pub fn to_vortex(array: &decilane::ArrayRef, storage: DecimalType) -> Option<DecimalArray> {
    fn wrap<T: NativeDecimalType>(
        values: impl Iterator<Item = T>,
        array: &decilane::DecimalArray,
    ) -> Option<DecimalArray> {
        let validity = match array.validity().ok()? {
            decilane::Validity::NonNullable => Validity::NonNullable,
            validity => Validity::from_iter(validity.to_bitmap(array.len()).iter()),
        };
        let dtype =
            DecimalDType::new(array.decimal_dtype().precision(), array.decimal_dtype().scale());
        Some(DecimalArray::new(Buffer::from_iter(values), dtype, validity))
    }
    let array = array.execute::<decilane::DecimalArray>().ok()?;
    match storage {
        DecimalType::I8 => wrap(array.widened_buffer::<i8>().ok()?.iter().copied(), &array),
        DecimalType::I16 => wrap(array.widened_buffer::<i16>().ok()?.iter().copied(), &array),
        DecimalType::I32 => wrap(array.widened_buffer::<i32>().ok()?.iter().copied(), &array),
        DecimalType::I64 => wrap(array.widened_buffer::<i64>().ok()?.iter().copied(), &array),
        DecimalType::I128 => wrap(array.widened_buffer::<i128>().ok()?.iter().copied(), &array),
        _ => wrap(
            array
                .widened_buffer::<decilane::i256>()
                .ok()?
                .iter()
                .map(|value| i256::from_le_bytes(value.to_le_bytes())),
            &array,
        ),
    }
}

/// Decimals or bools.
pub fn to_arrow(array: ArrayRef) -> arrow_array::ArrayRef {
    let ctx = &mut context();
    let valid = array
        .validity()
        .and_then(|validity| validity.execute_mask(array.len(), ctx))
        .expect("a validity");
    let Some(&dtype) = array.dtype().as_decimal_opt() else {
        let bits = array.execute::<BoolArray>(ctx).expect("bools").into_bit_buffer();
        return Arc::new(arrow_array::BooleanArray::from_iter(
            bits.iter().enumerate().map(|(row, bit)| valid.value(row).then_some(bit)),
        ));
    };
    let decimals = array.execute::<DecimalArray>(ctx).expect("decimals");
    let (bytes, width) = (decimals.buffer_handle().as_host(), decimals.values_type().byte_width());
    let values = bytes.chunks(width).enumerate().map(|(row, value)| {
        let mut wide = [if value[width - 1] < 0x80 { 0 } else { u8::MAX }; 32];
        wide[..width].copy_from_slice(value);
        valid.value(row).then(|| arrow_buffer::i256::from_le_bytes(wide))
    });
    Arc::new(
        arrow_array::Decimal256Array::from_iter(values)
            .with_precision_and_scale(76, dtype.scale())
            .expect("a possible type"),
    )
}
