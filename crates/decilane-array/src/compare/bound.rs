//! A comparison that is bound to its types once.

use decilane_dtype::internal::{DTypeInternals, OnFailure};
use decilane_dtype::{
    CompareOp, DType, DecimalDType, DecimalScalar, Nullability, Result, TimeUnit, error,
    least_supertype,
};
use decilane_lanes::LaneVec;
use decilane_lanes::internal::{CompareKernel, Interval};

use super::{BOOL, compare, keys, unsigned};
use crate::array_ref::check_same_len;
use crate::blocks::PrecisionChecks;
use crate::driver::Driver;
use crate::elementwise::{ResultForm, check_bound_type};
use crate::{
    Array, ArrayRef, Bitmap, BitmapBuilder, BoolArray, CastOptions, ConstantArray, Validity, cast,
};

/// A comparison by exact value, bound to two types that may differ.
///
/// Any two decimal or integer types go together, even if no third holds both, and so do any two
/// dates or timestamps, and bytes with text in hex. A row is null if either operand's is. The order of other types is that of
/// [`compare`].
///
/// ```
/// use decilane_array::dtype::CompareOp;
/// use decilane_array::{Array, BoundCompare, DecimalArray};
///
/// let huge = DecimalArray::parse(["1e75", "0"].map(Some), "decimal(76,0)".parse()?)?.into_array();
/// let tiny = DecimalArray::parse(["1e-76"; 2].map(Some), "decimal(76,76)".parse()?)?.into_array();
/// let mut is_greater = BoundCompare::try_new(CompareOp::Gt, huge.dtype(), tiny.dtype())?;
/// let mut bits = [0u8];
/// is_greater.run_into(&huge, &tiny, &mut bits)?;
/// assert_eq!(bits[0] & 0b11, 0b01);
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Debug)]
pub struct BoundCompare {
    op: CompareOp,
    operands: [DType; 2],
    /// The type to which each operand is cast first, if any.
    casts: [Option<DType>; 2],
    /// The operands as decimals, if their scales differ.
    unaligned: Option<[DecimalDType; 2]>,
    kernel: CompareKernel,
    scratch: [LaneVec; 2],
    driver: Driver<2>,
}

/// The decimal as which a value compares: a number, or the seconds of a timestamp.
pub fn compared_as(dtype: &DType) -> Option<DecimalDType> {
    match dtype {
        DType::Timestamp(unit, ..) => {
            DecimalDType::try_new(19, unit.per_second().ilog10() as i8).ok()
        }
        other => other.as_exact_number(),
    }
}

fn casts_for(lhs: &DType, rhs: &DType) -> Result<[Option<DType>; 2]> {
    let seconds = || Some(DType::Timestamp(TimeUnit::Second, None, Nullability::Nullable));
    Ok(match (lhs, rhs) {
        _ if lhs.eq_ignore_nullability(rhs) => [None, None],
        _ if lhs.is_exact_number() && rhs.is_exact_number() => [None, None],
        (DType::Binary(_), DType::Utf8(_)) => [None, Some(lhs.as_nullable())],
        (DType::Utf8(_), DType::Binary(_)) => [Some(rhs.as_nullable()), None],
        (DType::Null, _) | (_, DType::Null) | (DType::Timestamp(..), DType::Timestamp(..)) => {
            [None, None]
        }
        (DType::Date(_), DType::Timestamp(..)) => [seconds(), None],
        (DType::Timestamp(..), DType::Date(_)) => [None, seconds()],
        _ => {
            let apart =
                || error!(InvalidType, "{lhs} and {rhs} do not go together; cast one of them");
            let common = least_supertype(lhs, rhs).ok_or_else(apart)?.as_nullable();
            [Some(common.clone()), Some(common)]
        }
    })
}

impl BoundCompare {
    /// Binds `lhs op rhs`.
    #[inline]
    pub fn try_new(op: CompareOp, lhs: &DType, rhs: &DType) -> Result<Self> {
        let casts = casts_for(lhs, rhs)?;
        let left = compared_as(casts[0].as_ref().unwrap_or(lhs));
        let right = compared_as(casts[1].as_ref().unwrap_or(rhs));
        let unaligned = left.zip(right).filter(|(left, right)| left.scale() != right.scale());
        Ok(Self {
            op,
            operands: [lhs.clone(), rhs.clone()],
            casts,
            unaligned: unaligned.map(Into::into),
            kernel: match unaligned {
                Some((left, right)) => CompareKernel::for_types(op, left, right),
                None => CompareKernel::new(op),
            },
            scratch: Default::default(),
            driver: Driver::new(OnFailure::Error),
        })
    }

    /// Compares one batch, and gives an array of bools.
    pub fn run(&mut self, lhs: &ArrayRef, rhs: &ArrayRef) -> Result<ArrayRef> {
        check_bound_type(&self.operands[0], lhs)?;
        check_bound_type(&self.operands[1], rhs)?;
        ResultForm::of(&BOOL).elementwise([lhs, rhs], |[lhs, rhs], validity| {
            let bits = match &self.casts {
                [None, None] => self.bits(lhs, rhs, &validity)?,
                [left, right] => {
                    let (lhs, rhs) = (cast_if(lhs, left)?, cast_if(rhs, right)?);
                    self.bits(&lhs, &rhs, &validity)?
                }
            };
            BoolArray::try_new(bits, validity).map(Array::into_array)
        })
    }

    /// Compares one batch into `target`, and returns which rows are valid.
    ///
    /// `target` has one byte for every eight rows, least significant bit first, as in Arrow. The bits
    /// of null rows, and those after the last row, are arbitrary.
    pub fn run_into(
        &mut self,
        lhs: &ArrayRef,
        rhs: &ArrayRef,
        target: &mut [u8],
    ) -> Result<Validity> {
        check_same_len(lhs.len().div_ceil(8), target.len())?;
        let bools = self.run(lhs, rhs)?.execute::<BoolArray>()?;
        let mut aligned = BitmapBuilder::with_capacity(bools.len());
        aligned.extend(bools.bits());
        target.copy_from_slice(aligned.finish().as_raw().0);
        bools.validity()
    }

    pub(super) fn bits(
        &mut self,
        lhs: &ArrayRef,
        rhs: &ArrayRef,
        validity: &Validity,
    ) -> Result<Bitmap> {
        if lhs.dtype().is_uint256() || rhs.dtype().is_uint256() {
            return unsigned::compare([lhs, rhs], self.op, validity);
        }
        if lhs.dtype().eq_ignore_nullability(rhs.dtype())
            && let Some(bits) = by_own_kernel(lhs, rhs, self.op)?
        {
            return Ok(bits);
        }
        if !lhs.dtype().is_integer_backed() {
            return keys::compare(lhs, rhs, self.op);
        }
        let interval = self.as_interval(lhs, rhs);
        let mut bits = BitmapBuilder::with_capacity(lhs.len());

        self.driver.run(
            [lhs.encoding(), rhs.encoding()],
            lhs.len(),
            validity.clone(),
            |rows, blocks, live| {
                let holds = match interval {
                    Some((side, interval)) => interval.test(blocks[side], &mut self.scratch),
                    None => self.kernel.run(blocks[0], blocks[1], live.mask())?,
                };
                bits.push_block(&holds, rows.len());
                Ok(())
            },
        )?;
        Ok(bits.finish())
    }

    /// Beside a constant of another scale, the position of the column and the range that passes.
    /// That spares bringing the column to the constant's scale.
    fn as_interval(&self, lhs: &ArrayRef, rhs: &ArrayRef) -> Option<(usize, Interval)> {
        let dtypes = self.unaligned?;
        let (side, op, constant) = match rhs.as_constant() {
            Some(constant) => (0, self.op, constant),
            None => (1, self.op.swapped(), lhs.as_constant()?),
        };
        let constant = DecimalScalar::try_new(constant.as_integer()?, dtypes[1 - side]).ok()?;
        Some((side, Interval::of_decimals(dtypes[side], op, &constant)?))
    }
}

#[easy_ext::ext(BoundCompareInternals)]
#[doc(hidden)]
pub impl BoundCompare {
    /// Compares foreign values of one scale as they are stored, whatever their precision.
    fn skip_precision_checks(&mut self) {
        if self.unaligned.is_none() {
            self.driver.checks = PrecisionChecks::Skipped;
        }
    }
}

fn cast_if(array: &ArrayRef, dtype: &Option<DType>) -> Result<ArrayRef> {
    dtype.as_ref().map_or(Ok(array.clone()), |dtype| cast(array, dtype, CastOptions::new()))
}

/// The answer of either operand's encoding, if it has a better way than decoding.
fn by_own_kernel(lhs: &ArrayRef, rhs: &ArrayRef, op: CompareOp) -> Result<Option<Bitmap>> {
    for (array, other, op) in [(lhs, rhs, op), (rhs, lhs, op.swapped())] {
        let by_value = other.as_constant().and_then(|constant| {
            array.encoding().map_distinct(&mut |values| {
                compare(values, &ConstantArray::new(constant.clone(), values.len()).into(), op).ok()
            })
        });
        if let Some(bools) = by_value {
            return Ok(Some(bools.execute::<BoolArray>()?.bits().clone()));
        }
        if let Some(bits) = array.encoding().compare_rows(other, op)? {
            return Ok(Some(bits));
        }
    }
    Ok(None)
}
