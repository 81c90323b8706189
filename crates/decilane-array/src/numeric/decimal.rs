//! Decimal arithmetic: feeding the block kernels from any encoding.

use decilane_dtype::internal::RescalePlan;
use decilane_dtype::{DecimalDType, DecimalPlan, Result, ResultStorage};
use decilane_lanes::internal::{BinaryKernel, Output, RescaleKernel, SignKernel, ranges_of};
use decilane_lanes::{Block, RowMask, block_ranges};

use super::exact_type;
use crate::{Array, ArrayRef, DecimalArray, Validity};

pub(crate) fn decimal_output(
    dtype: DecimalDType,
    storage: ResultStorage,
    len: usize,
) -> Result<Output> {
    match storage {
        ResultStorage::ByValue => Ok(Output::narrowest(len)),
        ResultStorage::AtLeast(least) => {
            Output::fixed(dtype.smallest_decimal_value_type().max(least).into(), len)
        }
        _ => Output::fixed(dtype.smallest_decimal_value_type().into(), len),
    }
}

pub(super) fn binary(
    lhs: &ArrayRef,
    rhs: &ArrayRef,
    plan: DecimalPlan,
    storage: ResultStorage,
    validity: Validity,
) -> Result<ArrayRef> {
    let (mut left, mut right) = (lhs.blocks()?, rhs.blocks()?);
    let (mut kernel, mut output) =
        (BinaryKernel::new(plan), decimal_output(plan.result(), storage, lhs.len())?);
    for rows in ranges_of(left.block_len().min(right.block_len()), lhs.len()) {
        let (a, b) = (left.read(rows.clone())?, right.read(rows.clone())?);
        let valid = validity.block(rows.clone());
        kernel
            .run(a, b, valid.as_ref(), &mut output)
            .map_err(|error| error.offset_row(rows.start as u64))?;
    }
    Ok(DecimalArray::from_checked(output, plan.result(), validity).into_array())
}

pub(crate) fn rescale(
    array: &ArrayRef,
    plan: RescalePlan,
    storage: ResultStorage,
    validity: Validity,
) -> Result<DecimalArray> {
    let mut kernel = RescaleKernel::new(plan);
    unary(array, plan.result(), storage, validity, &mut |block, valid, output| {
        kernel.run(block, valid, output)
    })
}

pub(super) fn change_sign(
    array: &ArrayRef,
    mut kernel: SignKernel,
    validity: Validity,
) -> Result<ArrayRef> {
    let dtype = exact_type(array.dtype())?;
    unary(array, dtype, ResultStorage::ByType, validity, &mut |block, valid, output| {
        kernel.run(block, valid, output)
    })
    .map(Array::into_array)
}

type UnaryKernel<'a> = dyn FnMut(Block<'_>, Option<&RowMask>, &mut Output) -> Result<()> + 'a;

fn unary(
    array: &ArrayRef,
    result: DecimalDType,
    storage: ResultStorage,
    validity: Validity,
    kernel: &mut UnaryKernel<'_>,
) -> Result<DecimalArray> {
    let (mut blocks, mut output) = (array.blocks()?, decimal_output(result, storage, array.len())?);
    for rows in block_ranges(array.len()) {
        let valid = validity.block(rows.clone());
        kernel(blocks.read(rows.clone())?, valid.as_ref(), &mut output)
            .map_err(|error| error.offset_row(rows.start as u64))?;
    }
    Ok(DecimalArray::from_checked(output, result, validity))
}
