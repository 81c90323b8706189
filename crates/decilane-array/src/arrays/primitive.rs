//! The canonical form of machine integers and floats.

use std::ops::Range;

use bytes::Bytes;
use decilane_dtype::{DType, NativePType, PType, Result, ScalarValue, bail};
use decilane_lanes::LaneType;

use crate::blocks::PlainReader;
use crate::buffer::LaneBuffer;
use crate::{Array, ArrayRef, Bitmap, BlockReader, Buffer, Canonical, Indices, Validity};

/// A buffer of machine integers or floats.
#[derive(Clone, Debug)]
pub struct PrimitiveArray {
    dtype: DType,
    ptype: PType,
    values: LaneBuffer,
    validity: Validity,
}

/// Floats are moved about as their bits.
pub(crate) fn lane_type_of(ptype: PType) -> LaneType {
    LaneType::of_ptype(ptype).unwrap_or(if ptype == PType::F32 {
        LaneType::U32
    } else {
        LaneType::U64
    })
}

impl PrimitiveArray {
    /// Wraps values without a copy.
    pub fn try_new<T: NativePType>(
        values: impl Into<Buffer<T>>,
        validity: Validity,
    ) -> Result<Self> {
        Self::from_bytes(values.into().bytes().clone(), T::PTYPE, validity)
    }

    /// Wraps little-endian bytes, which are copied only if they are misaligned.
    pub fn from_bytes(bytes: Bytes, ptype: PType, validity: Validity) -> Result<Self> {
        Self::from_lanes(ptype, LaneBuffer::new(lane_type_of(ptype), bytes)?, validity)
    }

    pub(crate) fn from_lanes(ptype: PType, values: LaneBuffer, validity: Validity) -> Result<Self> {
        validity.check_len(values.len())?;
        Ok(Self { dtype: DType::Primitive(ptype, validity.nullability()), ptype, values, validity })
    }

    pub(crate) fn concat(parts: &[Self], ptype: PType, validity: Validity) -> Result<Self> {
        let values = LaneBuffer::concat(
            lane_type_of(ptype),
            &Vec::from_iter(parts.iter().map(Self::values)),
        )?;
        Self::from_lanes(ptype, values, validity)
    }

    /// The type of the values.
    pub fn ptype(&self) -> PType {
        self.ptype
    }

    /// The values as bytes, null rows included.
    pub fn bytes(&self) -> &Bytes {
        self.values.bytes()
    }

    /// The values, null rows included. Fails unless they are of type `T`.
    pub fn buffer<T: NativePType>(&self) -> Result<Buffer<T>> {
        if T::PTYPE != self.ptype {
            bail!(InvalidType, "the values are {}, not {}", self.ptype, T::PTYPE);
        }
        Buffer::from_bytes(self.bytes().clone())
    }

    pub(crate) fn values(&self) -> &LaneBuffer {
        &self.values
    }

    /// The value of a float's row, null or not.
    pub(crate) fn float(&self, row: usize) -> f64 {
        let bits = self.values.lanes().get(row).to_words()[0];
        if self.ptype == PType::F32 {
            f32::from_bits(bits as u32).into()
        } else {
            f64::from_bits(bits)
        }
    }

    pub(crate) fn scalar_value(&self, row: usize) -> Option<ScalarValue> {
        self.validity.is_valid(row).then(|| match self.ptype.is_float() {
            true => ScalarValue::Float(self.float(row)),
            false => ScalarValue::Integer(self.values.lanes().get(row)),
        })
    }

    fn with(&self, values: LaneBuffer, validity: Validity) -> Result<ArrayRef> {
        Self::from_lanes(self.ptype, values, validity).map(Self::into_array)
    }
}

#[easy_ext::ext(PrimitiveArrayInternals)]
#[doc(hidden)]
pub impl PrimitiveArray {
    /// Keeps as many low bits of each word as `ptype` has.
    fn from_words(words: Vec<u64>, ptype: PType, validity: Validity) -> Result<PrimitiveArray> {
        let words = LaneBuffer::new(LaneType::U64, Buffer::from(words).bytes().clone())?;
        Self::from_lanes(ptype, words.converted(lane_type_of(ptype))?, validity)
    }

    /// Each value extended to 64 bits, by its sign if it has one, null rows included.
    fn to_words(&self) -> Result<Buffer<u64>> {
        Buffer::from_bytes(self.values.converted(LaneType::U64)?.bytes().clone())
    }
}

/// A non-nullable array.
impl<T: NativePType> From<Vec<T>> for PrimitiveArray {
    fn from(values: Vec<T>) -> Self {
        Self::try_new(values, Validity::NonNullable).expect("there is no bitmap to disagree")
    }
}

/// A nullable array.
impl<T: NativePType> FromIterator<Option<T>> for PrimitiveArray {
    fn from_iter<I: IntoIterator<Item = Option<T>>>(rows: I) -> Self {
        let (values, valid): (Vec<T>, Vec<bool>) =
            rows.into_iter().map(|row| (row.unwrap_or_default(), row.is_some())).unzip();
        Self::try_new(values, Validity::from_iter(valid)).expect("one bit for each value")
    }
}

impl Array for PrimitiveArray {
    fn encoding_id(&self) -> &str {
        "vortex.primitive"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.values.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        Ok(Canonical::Primitive(self.clone()))
    }

    fn validity(&self) -> Result<Validity> {
        Ok(self.validity.clone())
    }

    fn buffer_bytes(&self) -> usize {
        self.bytes().len() + self.validity.nbytes()
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        Ok(Some(Box::new(PlainReader(&self.values, u32::MAX))))
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        self.with(self.values.slice(rows.clone()), self.validity.slice(rows))
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        self.with(self.values.take(indices.rows())?, self.validity.take(indices))
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        self.with(self.values.clone(), self.validity.and(&keep.clone().into()))
    }
}
