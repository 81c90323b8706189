//! An operator that is bound to its types once.

use std::ops::Range;

use decilane_dtype::internal::{NumericOptionsInternals, OnFailure};
use decilane_dtype::{
    DType, DecimalPlan, NativeDecimal, NumericOp, NumericOptions, PType, Result, bail,
};
use decilane_lanes::Block;
use decilane_lanes::internal::{BinaryKernel, LiveRows, Output};

use super::{exact_type, primitive};
use crate::driver::{self, Driver};
use crate::elementwise::{ResultForm, Staging, check_bound_type, decimal_output, deliver};
use crate::{Array, ArrayRef, DecimalArray, Validity};

/// [`binary_numeric`](crate::binary_numeric), bound to an operator, two types and its options.
///
/// Binding settles the result's type, and refuses types that do not go together. The kernel then
/// runs on any number of batches, and reuses its scratch space.
///
/// ```
/// use decilane_array::dtype::{NumericOp, NumericOptions};
/// use decilane_array::{Array, BoundNumeric, DecimalArray};
///
/// let column = |rows: [&str; 2]| DecimalArray::parse(rows.map(Some), "decimal(9,2)".parse()?);
/// let (total, count) = (column(["10", "5"])?.into_array(), column(["3", "0"])?.into_array());
/// let options = NumericOptions::new().result_type("decimal(12,4)".parse()?).null_on_failure();
/// let mut kernel = BoundNumeric::try_new(NumericOp::Div, total.dtype(), count.dtype(), options)?;
///
/// let mut unscaled = [0i128; 2];
/// let validity = kernel.run_into(&total, &count, &mut unscaled)?;
/// assert_eq!((unscaled[0], validity.is_valid(1)), (3_3333, false));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Debug)]
pub struct BoundNumeric {
    operands: [DType; 2],
    result: ResultForm,
    kernel: Kernel,
    driver: Driver<2>,
    staging: Staging,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
enum Kernel {
    Decimal(BinaryKernel),
    Primitive(NumericOp, PType),
}

impl BoundNumeric {
    /// Binds `lhs op rhs`.
    #[inline]
    pub fn try_new(
        op: NumericOp,
        lhs: &DType,
        rhs: &DType,
        options: NumericOptions,
    ) -> Result<Self> {
        let on_failure = options.on_failure();
        let nullability =
            lhs.nullability() | rhs.nullability() | (on_failure == OnFailure::Null).into();
        let (kernel, dtype) = match (lhs, rhs) {
            (&DType::Primitive(left, _), &DType::Primitive(right, _))
                if !options.needs_decimals() =>
            {
                if left != right {
                    bail!(
                        InvalidType,
                        "`{op}` needs operands of one type, not {left} and {right}; cast or coerce them"
                    );
                }
                (Kernel::Primitive(op, left), DType::Primitive(left, nullability))
            }
            _ => {
                let plan = DecimalPlan::try_new(op, exact_type(lhs)?, exact_type(rhs)?, options)?;
                (
                    Kernel::Decimal(BinaryKernel::new(plan)),
                    DType::Decimal(plan.result(), nullability),
                )
            }
        };
        Ok(Self {
            operands: [lhs.clone(), rhs.clone()],
            result: ResultForm { dtype, storage: options.result_storage(), on_failure },
            kernel,
            driver: Driver::new(on_failure),
            staging: Staging::default(),
        })
    }

    /// The type of the results. A batch may differ from its bound type in nullability, which its
    /// result then follows.
    pub fn result_type(&self) -> &DType {
        &self.result.dtype
    }

    /// Computes one batch into a new buffer.
    pub fn run(&mut self, lhs: &ArrayRef, rhs: &ArrayRef) -> Result<ArrayRef> {
        self.check_types(lhs, rhs)?;
        let Self { result, kernel, driver, .. } = self;
        result.elementwise([lhs, rhs], |operands @ [lhs, rhs], validity| match kernel {
            Kernel::Primitive(op, ptype) => {
                primitive::binary(lhs, rhs, *op, *ptype, validity, result.on_failure)
            }
            Kernel::Decimal(kernel) => {
                let dtype = exact_type(&result.dtype)?;
                let mut output = decimal_output(dtype, result.storage, lhs.len())?;

                let work = Computing { kernel, output: &mut output, after_block: |_, _| () };
                let operands = operands.map(ArrayRef::encoding);
                let validity = driver.run_kernel(operands, lhs.len(), validity, work)?;
                Ok(DecimalArray::from_checked(output, dtype, validity).into_array())
            }
        })
    }

    /// Computes the unscaled decimals of one batch into `target`, and returns which rows are valid.
    ///
    /// `target` has one slot for each row, of a width that holds the result's type. What a null row
    /// gets is arbitrary, and so is all of `target` after an error.
    pub fn run_into<T: NativeDecimal>(
        &mut self,
        lhs: &ArrayRef,
        rhs: &ArrayRef,
        target: &mut [T],
    ) -> Result<Validity> {
        self.check_types(lhs, rhs)?;
        let validity = self.result.validity_of(&[lhs, rhs])?;
        let output = self.staging.output_for(target, &self.result.dtype, lhs.len())?;
        let Kernel::Decimal(kernel) = &mut self.kernel else {
            unreachable!("the result is a decimal");
        };

        let work = Computing {
            kernel,
            output,
            after_block: |output, rows| deliver(output, &mut target[rows]),
        };
        self.driver.run_kernel([lhs.encoding(), rhs.encoding()], lhs.len(), validity, work)
    }

    fn check_types(&self, lhs: &ArrayRef, rhs: &ArrayRef) -> Result<()> {
        check_bound_type(&self.operands[0], lhs)?;
        check_bound_type(&self.operands[1], rhs)
    }
}

struct Computing<'a, F: FnMut(&mut Output, Range<usize>)> {
    kernel: &'a mut BinaryKernel,
    output: &'a mut Output,
    after_block: F,
}

impl<F: FnMut(&mut Output, Range<usize>)> driver::Kernel<2> for Computing<'_, F> {
    #[inline(always)]
    fn run(
        &mut self,
        rows: Range<usize>,
        blocks: [Block<'_>; 2],
        live: &mut LiveRows,
    ) -> Result<()> {
        self.kernel.run(blocks, live, self.output)?;
        (self.after_block)(self.output, rows);
        Ok(())
    }

    #[inline(always)]
    fn run_unchecked(&mut self, rows: Range<usize>, blocks: [Block<'_>; 2]) -> Result<bool> {
        let is_done = self.kernel.run_unchecked(blocks, self.output)?;
        if is_done {
            (self.after_block)(self.output, rows);
        }
        Ok(is_done)
    }
}
