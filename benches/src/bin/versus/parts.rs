//! Both sides of the operations on byte parts, which arrow-rs does not have.

use decilane::{Array as _, CompareOp, DecimalByteParts};
use vortex_array::arrays::DecimalArray;
use vortex_array::builtins::ArrayBuiltins;
use vortex_array::scalar_fn::fns::operators::Operator;
use vortex_array::{Canonical, IntoArray};
use vortex_decimal_byte_parts::DecimalByteParts as VortexParts;

use crate::race::Contender;
use crate::task::{Op, Task};
use crate::vortex_peer::{constant_to_vortex, context, to_arrow, to_vortex};

/// Ours first. Both keep the set's own storage, since that decides the number of parts.
pub fn contenders(task: &Task) -> Vec<Contender> {
    [ours(task), vortex(task)].map(|contender| contender.expect("the values fit")).into()
}

fn ours(task: &Task) -> Option<Contender> {
    let (op, constant) = (task.op, task.rhs.clone());
    let whole = task.lhs.execute::<decilane::DecimalArray>().ok()?;
    let parts = DecimalByteParts::encode(&whole).ok()?.into_array();
    let run = move || match op {
        Op::Split => DecimalByteParts::encode(&whole).ok().map(Into::into),
        Op::Assemble => parts.execute::<decilane::DecimalArray>().ok().map(Into::into),
        _ => decilane::compare(&parts, &constant, CompareOp::Lt).ok(),
    };
    Contender::new("decilane", run, |result| {
        decilane::arrow::to_arrow(&result).expect("an Arrow type")
    })
}

fn vortex(task: &Task) -> Option<Contender> {
    let (op, storage, mut ctx) = (task.op, task.shape.storage, context());
    let (whole, constant) = (to_vortex(&task.lhs, storage)?, constant_to_vortex(task, storage)?);
    let parts = VortexParts::encode(&whole, &mut ctx).ok()?.into_array();
    let run = move || match op {
        Op::Split => VortexParts::encode(&whole, &mut ctx).ok().map(IntoArray::into_array),
        Op::Assemble => {
            parts.clone().execute::<DecimalArray>(&mut ctx).ok().map(IntoArray::into_array)
        }
        _ => {
            let holds = parts.binary(constant.clone(), Operator::Lt).ok()?;
            holds.execute::<Canonical>(&mut ctx).ok().map(IntoArray::into_array)
        }
    };
    Contender::new("vortex", run, to_arrow)
}
