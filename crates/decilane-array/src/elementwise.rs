//! What all kernels on single rows share: lengths, types, nulls, constants and where results go.

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{
    DType, DecimalDType, DecimalType, NativeDecimal, Result, ResultStorage, Scalar, bail,
};
use decilane_lanes::BLOCK_LEN;
use decilane_lanes::internal::{Output, with_default_floats};

use crate::array_ref::check_same_len;
use crate::{Array, ArrayRef, Canonical, ConstantArray, DecimalArray, Validity};

/// What a kernel gives.
#[derive(Clone, Debug)]
pub(crate) struct ResultForm {
    pub(crate) dtype: DType,
    pub(crate) storage: ResultStorage,
    pub(crate) on_failure: OnFailure,
}

impl ResultForm {
    /// With the default storage, for a kernel whose failures are errors.
    pub(crate) fn of(dtype: &DType) -> Self {
        Self { dtype: dtype.clone(), storage: ResultStorage::ByType, on_failure: OnFailure::Error }
    }

    /// The rows in which every operand is valid. The operands must be equally long.
    pub(crate) fn validity_of(&self, operands: &[&ArrayRef]) -> Result<Validity> {
        let mut validity = match self.on_failure {
            OnFailure::Error => Validity::NonNullable,
            OnFailure::Null => Validity::AllValid,
        };
        for operand in operands {
            check_same_len(operands[0].len(), operand.len())?;
            validity = validity.and(&operand.validity()?);
        }
        Ok(validity)
    }

    /// Runs a kernel whose rows are independent, and null where an operand is. The kernel sees at
    /// least one valid row, and constants alone only as one row.
    pub(crate) fn elementwise<const N: usize>(
        &self,
        operands: [&ArrayRef; N],
        kernel: impl FnOnce([&ArrayRef; N], Validity) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let (len, validity) = (operands[0].len(), self.validity_of(&operands)?);
        if len == 0 {
            return self.empty(validity);
        }
        if validity.is_all_null() {
            return Ok(self.constant(Scalar::null(&self.dtype), len));
        }
        if operands.iter().all(|operand| operand.as_constant().is_some()) {
            let rows =
                operands.iter().map(|operand| operand.slice(0..1)).collect::<Result<Vec<_>>>()?;
            let folded = with_default_floats(|| {
                kernel(std::array::from_fn(|index| &rows[index]), validity)
            })?;
            return Ok(self.constant(folded.scalar_at(0)?, len));
        }
        with_default_floats(|| kernel(operands, validity))
    }

    fn empty(&self, validity: Validity) -> Result<ArrayRef> {
        match (self.dtype.as_decimal(), self.storage) {
            (Some(decimal), ResultStorage::AtLeast(_)) => {
                let validity = validity.nullability().into();
                Ok(DecimalArray::from_checked(
                    decimal_output(decimal, self.storage, 0)?,
                    decimal,
                    validity,
                )
                .into_array())
            }
            _ => Canonical::empty(&self.dtype, validity.nullability()),
        }
    }

    pub(crate) fn constant(&self, scalar: Scalar, len: usize) -> ArrayRef {
        let constant = ConstantArray::new(scalar, len);
        match self.storage {
            ResultStorage::AtLeast(least) => constant.decoding_to_at_least(least).into_array(),
            _ => constant.into_array(),
        }
    }
}

pub(crate) fn decimal_output(
    dtype: DecimalDType,
    storage: ResultStorage,
    len: usize,
) -> Result<Output> {
    let by_type = dtype.smallest_decimal_value_type();
    match storage {
        ResultStorage::ByValue => Ok(Output::narrowest(len)),
        ResultStorage::AtLeast(least) => Output::fixed(by_type.max(least).into(), len),
        _ => Output::fixed(by_type.into(), len),
    }
}

/// Refuses an array that a bound kernel was not made for.
pub(crate) fn check_bound_type(bound: &DType, operand: &ArrayRef) -> Result<()> {
    if !operand.dtype().eq_ignore_nullability(bound) {
        bail!(InvalidType, "the kernel is bound to {bound}, not {}", operand.dtype());
    }
    Ok(())
}

/// One block of results on its way to a caller's buffer, kept from run to run.
#[derive(Debug, Default)]
pub(crate) struct Staging(Option<(DecimalType, Output)>);

impl Staging {
    /// The output for results of `dtype`, if `target` has room for `len` of them.
    pub(crate) fn output_for<T: NativeDecimal>(
        &mut self,
        target: &[T],
        dtype: &DType,
        len: usize,
    ) -> Result<&mut Output> {
        let Some(decimal) = dtype.as_decimal() else {
            bail!(InvalidType, "only decimals go into a caller's buffer, not {dtype}");
        };
        if T::DECIMAL_TYPE < decimal.smallest_decimal_value_type() {
            bail!(InvalidType, "a buffer of {} cannot hold {decimal}", T::DECIMAL_TYPE);
        }
        check_same_len(len, target.len())?;
        let mut output = match self.0.take() {
            Some((storage, output)) if storage == T::DECIMAL_TYPE => output,
            _ => Output::fixed(T::DECIMAL_TYPE.into(), BLOCK_LEN)?,
        };
        // An error may have left a block behind.
        output.drain(|_| ());
        Ok(&mut self.0.insert((T::DECIMAL_TYPE, output)).1)
    }
}

/// Moves the block that `output` holds to its rows of a caller's buffer.
pub(crate) fn deliver<T: NativeDecimal>(output: &mut Output, rows: &mut [T]) {
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(rows);
    // While the driver looks for an earlier error, a failed block may lie before this one.
    output.drain(|staged| bytes.copy_from_slice(&staged[staged.len() - bytes.len()..]));
}
