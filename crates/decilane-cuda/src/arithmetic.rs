//! Checked addition and exact sums on the device.

use std::sync::Arc;

use bytemuck::{bytes_of, bytes_of_mut, cast_slice_mut};
use decilane_dtype::internal::DecimalOverflowInternals;
use decilane_dtype::internal::DecimalPlanInternals;
use decilane_dtype::{
    DType, DecimalPlan, DecimalType, Error, Nullability, NumericOp, NumericOptions, Result,
    Rounding, Scalar, bail, error, i256,
};
use decilane_lanes::ExactSum;
use decilane_lanes::internal::ExactSumInternals;

use crate::DeviceDecimalArray;
use crate::driver::DeviceBuffer;
use crate::launch::{Add, Intersect, SUM_WORDS, Sum, THREADS, items};

const NO_FAILURE: u64 = u64::MAX;

impl DeviceDecimalArray {
    /// `self + rhs`, by [`binary_numeric`](Self::binary_numeric) with the default options.
    pub fn add(&self, rhs: &Self) -> Result<Self> {
        self.binary_numeric(rhs, NumericOp::Add, NumericOptions::new())
    }

    /// `self - rhs`, by [`binary_numeric`](Self::binary_numeric) with the default options.
    pub fn sub(&self, rhs: &Self) -> Result<Self> {
        self.binary_numeric(rhs, NumericOp::Sub, NumericOptions::new())
    }

    /// Adds or subtracts as [`decilane_array::binary_numeric`] does: with the same result type,
    /// nulls that never fail, and the same error for the first failing row.
    ///
    /// Other operators are refused, as is a plan that changes a scale. The result is always stored
    /// by its type.
    pub fn binary_numeric(
        &self,
        rhs: &Self,
        op: NumericOp,
        options: NumericOptions,
    ) -> Result<Self> {
        let plan = DecimalPlan::try_new(op, self.dtype, rhs.dtype, options)?;
        self.check_operands(rhs, plan)?;
        let (device, dtype) = (self.device(), plan.result());
        let storage = dtype.smallest_decimal_value_type();
        let result = Self {
            dtype,
            nullability: self.nullability | rhs.nullability,
            storage,
            values: Arc::new(device.allocate(self.len() * storage.byte_width())?),
            validity: match (&self.validity, &rhs.validity) {
                (Some(lhs), Some(rhs)) => Some(Arc::new(intersect(lhs, rhs)?)),
                (lhs, rhs) => lhs.clone().or(rhs.clone()),
            },
        };
        let first_failure = device.upload(bytes_of(&NO_FAILURE))?;
        let add = Add {
            lhs: self.device_ptr(),
            lhs_size: self.storage.byte_width() as u64,
            rhs: rhs.device_ptr(),
            rhs_size: rhs.storage.byte_width() as u64,
            output: result.device_ptr(),
            output_size: storage.byte_width() as u64,
            items: items(self.len(), storage.byte_width()),
            is_sub: (op == NumericOp::Sub).into(),
            greatest: dtype.max_unscaled().to_words(),
            validity: result.validity_ptr().unwrap_or(0),
            first_failure: first_failure.address(),
        };
        // SAFETY: the three arrays are on this device and equally long.
        unsafe { device.launch(add) }?;

        let mut row = NO_FAILURE;
        first_failure.download(0, bytes_of_mut(&mut row))?;
        if row == NO_FAILURE { Ok(result) } else { Err(self.failure(rhs, plan, row as usize)?) }
    }

    fn check_operands(&self, rhs: &Self, plan: DecimalPlan) -> Result<()> {
        if !matches!(plan.op(), NumericOp::Add | NumericOp::Sub) {
            bail!(InvalidArgument, "the GPU has `+` and `-`, but not `{}`", plan.op());
        }
        if plan.operand_shifts() != (0, 0) || plan.result_shift() != 0 {
            bail!(
                InvalidType,
                "the GPU does not change a scale; cast the operands before the upload"
            );
        }
        if self.len() != rhs.len() {
            bail!(InvalidArgument, "unequal lengths: {} and {} rows", self.len(), rhs.len());
        }
        if !Arc::ptr_eq(self.device(), rhs.device()) {
            bail!(InvalidArgument, "the operands must come from one `Gpu`, or from its clones");
        }
        Ok(())
    }

    /// Lets the plan word the error, as on the CPU.
    fn failure(&self, rhs: &Self, plan: DecimalPlan, row: usize) -> Result<Error> {
        let error = plan.apply(self.unscaled(row)?, rhs.unscaled(row)?).err();
        Ok(error
            .unwrap_or_else(|| error!(Device, "the GPU refused a result that fits"))
            .at_row(row))
    }

    fn unscaled(&self, row: usize) -> Result<i256> {
        let (mut bytes, size) = ([0; 32], self.storage.byte_width());
        self.values.download(row * size, &mut bytes[..size])?;
        let sign = (bytes[size - 1] as i8 >> 7) as u8;
        bytes[size..].fill(sign);
        Ok(i256::from_le_bytes(bytes))
    }

    /// The exact total of the valid rows, as [`decilane_array::sum`] gives it.
    pub fn sum(&self) -> Result<Scalar> {
        let mut totals = [[0i64; THREADS]; SUM_WORDS];
        let on_device = self.device().zeroed(size_of_val(&totals))?;
        let sum = Sum {
            values: self.device_ptr(),
            size: self.storage.byte_width() as u64,
            items: items(self.len(), self.storage.byte_width()),
            validity: self.validity_ptr().unwrap_or(0),
            totals: on_device.address(),
        };
        // SAFETY: the values and the bitmap have these rows, and each thread of a block has totals.
        unsafe { self.device().launch(sum) }?;
        on_device.download(0, cast_slice_mut(totals.as_flattened_mut()))?;

        let [pieces @ .., counts] = &totals;
        let dtype = self.dtype.sum_type();
        let total = (counts.iter().any(|&count| count > 0))
            .then(|| {
                let total = join_pieces(pieces, self.storage).scaled_quotient(0, 1, Rounding::Down);
                total
                    .filter(|&total| dtype.fits_in_precision(total))
                    .ok_or_else(|| dtype.overflow("the sum"))
            })
            .transpose()?;
        Scalar::try_new(DType::Decimal(dtype, Nullability::Nullable), total.map(Into::into))
    }
}

/// For 256 bits, the odd threads have summed the upper halves.
fn join_pieces(pieces: &[[i64; THREADS]; 4], storage: DecimalType) -> ExactSum {
    let halves = storage.byte_width().div_ceil(16);
    let mut total = ExactSum::default();
    for word in (0..2 * halves).rev() {
        let piece = |index: usize| -> i128 {
            pieces[index].iter().skip(word / 2).step_by(halves).map(|&part| i128::from(part)).sum()
        };
        total.shift_word();
        total.add(i256::from_i128(piece(word % 2 * 2) + (piece(word % 2 * 2 + 1) << 32)));
    }
    total
}

fn intersect(lhs: &DeviceBuffer, rhs: &DeviceBuffer) -> Result<DeviceBuffer> {
    let both = lhs.device().allocate(lhs.len())?;
    let (output, units) = (both.address(), lhs.len().div_ceil(16) as u64);
    // SAFETY: the bitmaps are equally long, and all buffers are padded to whole units.
    unsafe {
        lhs.device().launch(Intersect { lhs: lhs.address(), rhs: rhs.address(), output, units })
    }?;
    Ok(both)
}
