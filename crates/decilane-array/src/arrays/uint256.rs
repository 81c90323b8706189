//! The canonical form of `uint256`.
//!
//! A value is held as the signed integer with its bits, in the narrowest lanes that hold them all.
//! So 2^256 - 1, which marks an unlimited approval, is -1 and widens no column.

use std::ops::Range;

use decilane_dtype::internal::DecimalDTypeInternals;
use decilane_dtype::{DType, DecimalDType, DecimalType, Result, i256, u256};
use decilane_lanes::internal::{Interval, Output};
use decilane_lanes::{Block, LaneType, LaneVec, Lanes, RowMask, block_ranges};

use crate::blocks::PlainReader;
use crate::buffer::LaneBuffer;
use crate::{
    Array, ArrayRef, Bitmap, BlockReader, Canonical, ConstantArray, DecimalArray, Indices, Validity,
};

/// Whole numbers from 0 to 2^256 - 1.
///
/// ```
/// use decilane_array::dtype::u256;
/// use decilane_array::{Array, UInt256Array, max, sum};
///
/// let approvals = UInt256Array::from_iter([Some(u256::from(5)), None, Some(u256::MAX)]).into_array();
/// assert_eq!(max(&approvals)?.as_u256(), Some(u256::MAX));
/// assert_eq!(sum(&approvals.slice(0..2)?)?.to_string(), "5");
/// assert!(sum(&approvals).is_err());
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct UInt256Array {
    dtype: DType,
    values: LaneBuffer,
    /// A bound on the valid rows, as they are held.
    bits: u32,
    /// Whether every valid row is known to be below 10^76.
    fits_decimal: bool,
    validity: Validity,
}

/// The rows of a block of `uint256` that are 10^76 or more. Those that are null are arbitrary.
pub(crate) fn beyond_decimals(block: Block<'_>, scratch: &mut [LaneVec; 2]) -> RowMask {
    let max = DecimalDType::widest_whole().max_unscaled();
    match block.bits() < max.significant_bits() {
        true => with_top_bit(block, scratch),
        false => RowMask::first(block.len())
            .without(Interval::between(i256::ZERO, max).test(block, scratch)),
    }
}

/// The rows of a block of `uint256` that are 2^255 or more, and so seem negative.
#[inline]
pub fn with_top_bit(block: Block<'_>, scratch: &mut [LaneVec; 2]) -> RowMask {
    Interval::between(i256::MIN, i256::from(-1)).test(block, scratch)
}

impl UInt256Array {
    /// Copies values, one for each row, null or not.
    pub fn try_new(values: &[u256], validity: Validity) -> Result<Self> {
        validity.check_len(values.len())?;
        let (mut output, mut block) = (Output::narrowest(values.len()), Vec::new());
        for rows in block_ranges(values.len()) {
            block.clear();
            block.extend(values[rows.clone()].iter().map(|value| value.to_bits()));
            output.push(Block::new(Lanes::I256(&block)), validity.block(rows).as_ref())?;
        }
        let (values, bits) = output.finish();
        Self::from_lanes(values.into(), bits, validity)
    }

    /// Takes the bits of values in any signed lanes, and a bound on them.
    pub(crate) fn from_lanes(
        values: LaneBuffer,
        mut bits: u32,
        validity: Validity,
    ) -> Result<Self> {
        validity.check_len(values.len())?;
        let blocks = || {
            block_ranges(values.len())
                .map(|rows| (Block::new(values.lanes().slice(rows.clone())), validity.block(rows)))
        };
        if bits >= LaneType::I256.max_bits() {
            let each = blocks().map(|(block, valid)| block.measured(valid.as_ref()).bits());
            bits = each.max().unwrap_or(0);
        }
        let values = values.converted(DecimalType::for_bits(bits).into())?;
        let mut scratch = Default::default();
        let fits_decimal = block_ranges(values.len()).all(|rows| {
            let block = Block::new(values.lanes().slice(rows.clone())).bounded(bits);
            let beyond = beyond_decimals(block, &mut scratch);
            validity.block(rows).map_or(beyond, |valid| valid & beyond).is_empty()
        });
        Ok(Self {
            dtype: DType::UInt256(validity.nullability()),
            values,
            bits,
            fits_decimal,
            validity,
        })
    }

    /// Some of the same values.
    pub(crate) fn with(&self, values: LaneBuffer, validity: Validity) -> Self {
        Self { dtype: DType::UInt256(validity.nullability()), values, validity, ..*self }
    }

    pub(crate) fn concat(parts: &[Self], validity: Validity) -> Result<Self> {
        let bits = parts.iter().map(|part| part.bits).max().unwrap_or(0);
        let buffers = Vec::from_iter(parts.iter().map(Self::values));
        Ok(Self {
            dtype: DType::UInt256(validity.nullability()),
            values: LaneBuffer::concat(DecimalType::for_bits(bits).into(), &buffers)?,
            bits,
            fits_decimal: parts.iter().all(|part| part.fits_decimal),
            validity,
        })
    }

    /// The value of a row, or `None` if it is null. Panics if it is out of bounds.
    #[inline]
    pub fn value(&self, row: usize) -> Option<u256> {
        Some(u256::from_bits(self.values.lanes().get(row))).filter(|_| self.validity.is_valid(row))
    }

    /// The 32 bytes of each row, most significant first. Those of a null are zeros.
    pub fn to_be_bytes(&self) -> Vec<u8> {
        let rows = (0..self.len()).map(|row| self.value(row).unwrap_or_default().to_be_bytes());
        Vec::from_iter(rows).into_flattened()
    }

    pub(crate) fn values(&self) -> &LaneBuffer {
        &self.values
    }
}

#[easy_ext::ext(UInt256ArrayInternals)]
#[doc(hidden)]
pub impl UInt256Array {
    /// Takes the bits of the values in signed lanes.
    fn from_bits(values: LaneVec, validity: Validity) -> Result<UInt256Array> {
        Self::from_lanes(values.into(), u32::MAX, validity)
    }
}

/// The rows of a `uint256` array as `decimal(76,0)`, if it is known without a look that they fit.
pub(crate) fn view_as_decimals(array: &ArrayRef) -> Option<ArrayRef> {
    let dtype = DecimalDType::widest_whole();
    if let Some(constant) = array.as_constant() {
        let bits = constant.as_u256().map(u256::to_bits).filter(|bits| !bits.is_negative())?;
        let decimal = decilane_dtype::DecimalScalar::try_new(bits, dtype).ok()?;
        return Some(ConstantArray::new(decimal, array.len()).into_array());
    }
    let own = array.downcast::<UInt256Array>().filter(|own| own.fits_decimal)?;
    Some(
        DecimalArray::trusted(own.values.clone(), own.bits, dtype, own.validity.clone())
            .into_array(),
    )
}

/// A nullable array.
impl FromIterator<Option<u256>> for UInt256Array {
    fn from_iter<I: IntoIterator<Item = Option<u256>>>(rows: I) -> Self {
        let mut values = Vec::new();
        let are_valid = rows.into_iter().map(|row| {
            values.push(row.unwrap_or_default());
            row.is_some()
        });
        let validity = are_valid.collect();
        Self::try_new(&values, validity).expect("the values are in memory already")
    }
}

impl Array for UInt256Array {
    fn encoding_id(&self) -> &str {
        "decilane.uint256"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        Ok(Canonical::UInt256(self.clone()))
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn buffer_bytes(&self) -> usize {
        self.values.bytes().len() + self.validity.nbytes()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(PlainReader(&self.values, self.bits))))
    }

    fn magnitude_bits(&self) -> u32 {
        self.bits
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Ok(self.with(self.values.slice(rows.clone()), self.validity.slice(rows)).into_array())
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        Ok(self.with(self.values.take(indices.rows())?, self.validity.take(indices)).into_array())
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Ok(self.with(self.values.clone(), self.validity.and(&keep.clone().into())).into_array())
    }
}
