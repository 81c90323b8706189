//! The canonical form of decimals.

use std::ops::Range;

use bytes::Bytes;
use decilane_dtype::internal::OnFailure;
use decilane_dtype::{DType, DecimalDType, DecimalType, NativeDecimal, Result, i256};
use decilane_lanes::internal::Output;
use decilane_lanes::{Block, LaneType, block_ranges, check_precision};

use crate::blocks::PlainReader;
use crate::buffer::LaneBuffer;
use crate::driver::for_each_range;
use crate::{
    Array, ArrayRef, Bitmap, BlockReader, Buffer, Canonical, CastOptions, Indices, Utf8Array,
    Validity, cast,
};

/// Decimals as a buffer of unscaled integers, in any of the six widths.
///
/// Every valid row fits the precision. The pass that checks this also notes how large the values
/// really are, which is what lets kernels work in narrow lanes.
///
/// ```
/// use decilane_array::{Array, DecimalArray, Validity};
///
/// let cents = "decimal(4,2)".parse()?;
/// let prices = DecimalArray::try_new(vec![1999i64, 500], cents, Validity::NonNullable)?;
/// assert_eq!(prices.into_array().scalar_at(0)?.to_string(), "19.99");
/// assert_eq!(DecimalArray::parse(["1", "100"].map(Some), cents).unwrap_err().row(), Some(1));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
///
/// # Errors
///
/// Making one fails with `Overflow` for the first valid row that has too many digits, and with `Parse`
/// for text that is no number.
#[derive(Clone, Debug)]
pub struct DecimalArray {
    dtype: DType,
    decimal: DecimalDType,
    values: LaneBuffer,
    validity: Validity,
    /// No valid row has more significant bits.
    bits: u32,
}

impl DecimalArray {
    /// Wraps unscaled values without a copy. A valid row beyond the precision is an overflow.
    pub fn try_new<T: NativeDecimal>(
        unscaled: impl Into<Buffer<T>>,
        dtype: DecimalDType,
        validity: Validity,
    ) -> Result<Self> {
        Self::from_bytes(unscaled.into().bytes().clone(), T::DECIMAL_TYPE, dtype, validity)
    }

    /// As [`try_new`](Self::try_new), from little-endian bytes, which are copied only if they are
    /// misaligned.
    pub fn from_bytes(
        bytes: Bytes,
        storage: DecimalType,
        dtype: DecimalDType,
        validity: Validity,
    ) -> Result<Self> {
        Self::from_bounded(LaneBuffer::new(storage.into(), bytes)?, u32::MAX, dtype, validity)
    }

    /// For an encoding that decodes: wraps values whose valid rows are known to fit the precision,
    /// and to have at most `bits` [significant bits](i256::significant_bits). Neither is checked,
    /// and a false claim gives wrong results.
    pub fn from_proven_bytes(
        bytes: Bytes,
        storage: DecimalType,
        dtype: DecimalDType,
        validity: Validity,
        bits: u32,
    ) -> Result<Self> {
        let values = LaneBuffer::new(storage.into(), bytes)?;
        validity.check_len(values.len())?;
        let bits = bits.min(values.lane_type().max_bits());
        Ok(Self::trusted(values, bits, dtype, validity))
    }

    /// Reads numbers, or nulls, into a nullable array. One that would lose digits is an error.
    pub fn parse<'a>(
        texts: impl IntoIterator<Item = Option<&'a str>>,
        dtype: DecimalDType,
    ) -> Result<Self> {
        let texts = Utf8Array::from_iter(texts).into_array();
        cast(
            &texts,
            &DType::Decimal(dtype, texts.dtype().nullability()),
            CastOptions::new().exact(),
        )?
        .execute()
    }

    /// Checks the precision, unless `bits` proves it.
    pub(crate) fn from_bounded(
        values: LaneBuffer,
        mut bits: u32,
        dtype: DecimalDType,
        validity: Validity,
    ) -> Result<Self> {
        validity.check_len(values.len())?;
        if !values.lane_type().is_signed() {
            decilane_dtype::bail!(InvalidType, "decimals are stored as signed integers");
        }
        if bits >= dtype.max_unscaled().significant_bits() {
            bits = 0;
            for_each_range(values.len(), validity.clone(), OnFailure::Error, |rows, live| {
                let block = Block::new(values.lanes().slice(rows)).measured(live.mask());
                bits = bits.max(check_precision(block, dtype, live.mask())?);
                Ok(())
            })?;
        }
        Ok(Self::trusted(values, bits, dtype, validity))
    }

    /// Wraps the result of a kernel that has checked the precision.
    pub(crate) fn from_checked(output: Output, dtype: DecimalDType, validity: Validity) -> Self {
        let (values, bits) = output.finish();
        Self::trusted(values.into(), bits, dtype, validity)
    }

    pub(crate) fn trusted(
        values: LaneBuffer,
        bits: u32,
        decimal: DecimalDType,
        validity: Validity,
    ) -> Self {
        let bits = bits.min(decimal.max_unscaled().significant_bits());
        Self {
            dtype: DType::Decimal(decimal, validity.nullability()),
            decimal,
            values,
            validity,
            bits,
        }
    }

    /// Some of the same values.
    pub(crate) fn with(&self, values: LaneBuffer, validity: Validity) -> Self {
        Self::trusted(values, self.bits, self.decimal, validity)
    }

    pub(crate) fn concat(parts: &[Self], dtype: DecimalDType, validity: Validity) -> Result<Self> {
        let storage =
            parts.iter().map(Self::storage).max().unwrap_or(dtype.smallest_decimal_value_type());
        let values =
            LaneBuffer::concat(storage.into(), &Vec::from_iter(parts.iter().map(Self::values)))?;
        Ok(Self::trusted(values, parts.iter().map(Self::bits).max().unwrap_or(0), dtype, validity))
    }

    /// The precision and scale.
    pub fn decimal_dtype(&self) -> DecimalDType {
        self.decimal
    }

    /// The width of the stored integers.
    pub fn storage(&self) -> DecimalType {
        DecimalType::for_bits(self.values.lane_type().max_bits())
    }

    /// The stored integers as bytes, null rows included.
    pub fn bytes(&self) -> &Bytes {
        self.values.bytes()
    }

    /// The stored integers, if they are of type `T`.
    pub fn buffer<T: NativeDecimal>(&self) -> Option<Buffer<T>> {
        Buffer::from_bytes(self.bytes().clone()).ok().filter(|_| T::DECIMAL_TYPE == self.storage())
    }

    /// The integers as `T`: shared if they are stored so, and otherwise converted. It is an
    /// overflow if a valid one does not fit.
    pub fn widened_buffer<T: NativeDecimal>(&self) -> Result<Buffer<T>> {
        Buffer::from_bytes(self.with_storage(T::DECIMAL_TYPE)?.bytes().clone())
    }

    /// The same array in another width. It is an overflow if a valid row does not fit.
    pub fn with_storage(&self, storage: DecimalType) -> Result<Self> {
        if storage == self.storage() {
            return Ok(self.clone());
        }
        let room = LaneType::from(storage).max_bits();
        if self.bits > room && self.measured_bits() > room {
            let fits = |&row: &usize| {
                self.unscaled(row).is_none_or(|value| value.significant_bits() <= room)
            };
            let row = (0..self.len()).take_while(fits).count();
            let value = self.decimal.display(self.values.lanes().get(row));
            return Err(decilane_dtype::error!(
                Overflow,
                "{value} does not fit storage of {storage}"
            )
            .at_row(row));
        }
        let values = LaneBuffer::concat(storage.into(), &[&self.values])?;
        Ok(Self::trusted(values, self.bits.min(room), self.decimal, self.validity.clone()))
    }

    /// The same array in the narrowest width that holds its valid rows.
    pub fn narrowed_decimal(&self) -> Result<Self> {
        let bits = self.measured_bits();
        Self { bits, ..self.clone() }.with_storage(DecimalType::for_bits(bits))
    }

    fn measured_bits(&self) -> u32 {
        let measure = |rows: Range<usize>| {
            Block::new(self.values.lanes().slice(rows.clone()))
                .measured(self.validity.block(rows).as_ref())
                .bits()
        };
        block_ranges(self.len()).map(measure).max().unwrap_or(0)
    }

    /// The unscaled value of a row, or `None` if it is null. Panics if it is out of bounds.
    pub fn unscaled(&self, row: usize) -> Option<i256> {
        Some(self.values.lanes().get(row)).filter(|_| self.validity.is_valid(row))
    }

    pub(crate) fn values(&self) -> &LaneBuffer {
        &self.values
    }

    pub(crate) fn bits(&self) -> u32 {
        self.bits
    }
}

impl Array for DecimalArray {
    fn encoding_id(&self) -> &str {
        "vortex.decimal"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        Ok(Canonical::Decimal(self.clone()))
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn buffer_bytes(&self) -> usize {
        self.bytes().len() + self.validity.nbytes()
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
