//! The array, its invariants and selection.

use std::cmp::Ordering;
use std::ops::Range;

use decilane_array::{
    Array, ArrayRef, Bitmap, BlockReader, Canonical, DecimalArray, Indices, MapValues, Validity,
};
use decilane_dtype::{CompareOp, DType, DecimalDType, PType, Result, bail, i256};
use decilane_lanes::ExactSum;

use crate::assemble::{self, PartsReader};
use crate::{DecimalParts, aggregate, compare, decimal_byte_parts_v2_id, split_decimal};

const MAX_LOWER_PARTS: usize = 3;

/// Decimals as a signed most significant part and up to three unsigned lower parts.
///
/// Each part is an integer array in any encoding. A lower part stands for 64 bits, even if its
/// type is narrower.
#[derive(Clone, Debug)]
pub struct DecimalByteParts {
    dtype: DType,
    decimal: DecimalDType,
    /// Most significant first.
    parts: Vec<ArrayRef>,
    /// No valid row has more significant bits.
    bits: u32,
}

impl DecimalByteParts {
    /// Splits decimals, as [`split_decimal`] does.
    pub fn encode(array: &DecimalArray) -> Result<Self> {
        let DecimalParts { msp, mut lower_parts } = split_decimal(array)?;
        lower_parts.insert(0, msp);
        Ok(Self::trusted(lower_parts, array.decimal_dtype(), array.magnitude_bits()))
    }

    /// Reads signed integers as unscaled decimals.
    pub fn try_new(msp: ArrayRef, dtype: DecimalDType) -> Result<Self> {
        Self::try_new_with_lower_parts(msp, Vec::new(), dtype)
    }

    /// Joins parts, most significant first. A valid row beyond the precision is an overflow; the
    /// parts are read to check that, unless their structure rules it out.
    pub fn try_new_with_lower_parts(
        msp: ArrayRef,
        mut lower_parts: Vec<ArrayRef>,
        dtype: DecimalDType,
    ) -> Result<Self> {
        check_shape(&msp, &lower_parts)?;
        let bits = msp.magnitude_bits() + 64 * lower_parts.len() as u32;
        lower_parts.insert(0, msp);
        let mut array = Self::trusted(lower_parts, dtype, bits);
        if bits >= dtype.max_unscaled().significant_bits() {
            array.bits = assemble::checked_bits(&array)?;
        }
        Ok(array)
    }

    fn trusted(parts: Vec<ArrayRef>, decimal: DecimalDType, bits: u32) -> Self {
        Self {
            dtype: DType::Decimal(decimal, parts[0].dtype().nullability()),
            decimal,
            parts,
            bits,
        }
    }

    /// The precision and scale.
    pub fn decimal_dtype(&self) -> DecimalDType {
        self.decimal
    }

    /// The most significant part, which carries the sign and the nulls.
    pub fn msp(&self) -> &ArrayRef {
        &self.parts[0]
    }

    /// The other parts, most significant first.
    pub fn lower_parts(&self) -> &[ArrayRef] {
        &self.parts[1..]
    }

    /// The parts below those that the bound proves to be only sign bits. The first is to be read
    /// as signed, even if it is a lower part.
    pub(crate) fn significant_parts(&self) -> &[ArrayRef] {
        &self.parts[self.parts.len().saturating_sub(self.bits as usize / 64 + 1)..]
    }

    /// Some of the same values.
    fn with_parts(
        &self,
        msp: ArrayRef,
        lower_part: impl Fn(&ArrayRef) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let parts = [Ok(msp)].into_iter().chain(self.lower_parts().iter().map(lower_part));
        Ok(Self::trusted(parts.collect::<Result<_>>()?, self.decimal, self.bits).into_array())
    }
}

pub(crate) fn check_types(msp: PType, lower_parts: &[PType]) -> Result<()> {
    if !msp.is_signed_int() {
        bail!(InvalidType, "the most significant part must be a signed integer, not {msp}");
    }
    if lower_parts.len() > MAX_LOWER_PARTS {
        bail!(
            InvalidArgument,
            "a decimal has at most three lower parts, not {}",
            lower_parts.len()
        );
    }
    match lower_parts.iter().find(|ptype| !ptype.is_unsigned_int()) {
        Some(ptype) => bail!(InvalidType, "a lower part must be an unsigned integer, not {ptype}"),
        None => Ok(()),
    }
}

fn check_shape(msp: &ArrayRef, lower_parts: &[ArrayRef]) -> Result<()> {
    let ptype_of = |part: &ArrayRef| match *part.dtype() {
        DType::Primitive(ptype, _) => Ok(ptype),
        _ => bail!(InvalidType, "a part must be made of integers, not {}", part.dtype()),
    };
    check_types(ptype_of(msp)?, &lower_parts.iter().map(ptype_of).collect::<Result<Vec<_>>>()?)?;
    for part in lower_parts {
        if part.dtype().is_nullable() {
            bail!(InvalidType, "a lower part must not be nullable; nulls go in the first part");
        }
        if part.len() != msp.len() {
            bail!(
                InvalidArgument,
                "unequal lengths: parts of {} and {} rows",
                msp.len(),
                part.len()
            );
        }
    }
    Ok(())
}

impl Array for DecimalByteParts {
    fn encoding_id(&self) -> &str {
        decimal_byte_parts_v2_id()
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.msp().len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        assemble::to_decimal(self).map(Canonical::Decimal)
    }

    fn validity(&self) -> Result<Validity> {
        self.msp().validity()
    }

    fn children(&self) -> Vec<ArrayRef> {
        self.parts.clone()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(PartsReader::try_new(self)?)))
    }

    fn magnitude_bits(&self) -> u32 {
        self.bits
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        self.with_parts(self.msp().slice(rows.clone())?, |part| part.slice(rows.clone()))
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        let without_nulls = indices.without_nulls();
        self.with_parts(self.msp().encoding().take_rows(indices)?, |part| {
            part.encoding().take_rows(&without_nulls)
        })
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        self.with_parts(self.msp().mask(keep)?, |part| Ok(part.clone()))
    }

    fn compare_rows(&self, rhs: &ArrayRef, op: CompareOp) -> Result<Option<Bitmap>> {
        compare::compare(self, rhs, op)
    }

    fn map_distinct(&self, map: &mut MapValues<'_>) -> Option<ArrayRef> {
        let [only] = &self.parts[..] else {
            return None;
        };
        only.encoding().map_distinct(&mut |values| {
            map(&Self::try_new(values.clone(), self.decimal).ok()?.into_array())
        })
    }

    fn sum_rows(&self) -> Result<Option<ExactSum>> {
        aggregate::sum(self).map(Some)
    }

    fn extreme_row(&self, order: Ordering) -> Result<Option<i256>> {
        aggregate::extreme(self, order)
    }

    fn rows_are_equal(&self) -> Result<Option<bool>> {
        for part in self.significant_parts() {
            if !part.is_constant()? {
                return Ok(Some(false));
            }
        }
        Ok(Some(true))
    }
}
