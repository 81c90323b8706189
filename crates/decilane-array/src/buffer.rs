//! Shared, immutable values.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::Pod;
use bytes::Bytes;
use decilane_dtype::{Result, bail};
use decilane_lanes::internal::gather;
use decilane_lanes::{LaneType, LaneVec, Lanes};

/// Values that are cloned and sliced without a copy.
#[derive(Clone)]
pub struct Buffer<T> {
    /// Aligned for `T` unless empty, and a whole number of values long.
    bytes: Bytes,
    values: PhantomData<T>,
}

impl<T: Pod + Send> Buffer<T> {
    /// Views little-endian bytes as values. They are copied only if they are misaligned.
    pub fn from_bytes(bytes: Bytes) -> Result<Self> {
        Ok(Self { bytes: aligned(bytes, size_of::<T>(), align_of::<T>())?, values: PhantomData })
    }

    /// The bytes of the values.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The values in `range`. Panics if it is out of bounds.
    #[must_use]
    pub fn slice(&self, range: Range<usize>) -> Self {
        let bytes = self.bytes.slice(range.start * size_of::<T>()..range.end * size_of::<T>());
        Self { bytes, values: PhantomData }
    }
}

fn aligned(bytes: Bytes, size: usize, align: usize) -> Result<Bytes> {
    if !bytes.len().is_multiple_of(size) {
        bail!(InvalidData, "{} bytes are not a whole number of {size}-byte values", bytes.len());
    }
    if bytes.as_ptr().addr().is_multiple_of(align) {
        return Ok(bytes);
    }
    let mut copy = LaneVec::try_with_capacity(LaneType::U8, bytes.len())?;
    copy.extend_wrapping(Lanes::U8(&bytes));
    Ok(Bytes::from_owner(copy))
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        if self.bytes.is_empty() { &[] } else { bytemuck::cast_slice(&self.bytes) }
    }
}

impl<T: Pod + Send> From<Vec<T>> for Buffer<T> {
    fn from(values: Vec<T>) -> Self {
        struct Owner<T>(Vec<T>);
        impl<T: Pod> AsRef<[u8]> for Owner<T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(&self.0)
            }
        }
        Self { bytes: Bytes::from_owner(Owner(values)), values: PhantomData }
    }
}

impl<T: Pod + Send> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<T: Pod + std::fmt::Debug> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}

/// A buffer whose type is known only at run time. Floats are held as integers of their size.
#[derive(Clone)]
pub(crate) struct LaneBuffer {
    lane_type: LaneType,
    bytes: Bytes,
}

impl LaneBuffer {
    pub(crate) fn new(lane_type: LaneType, bytes: Bytes) -> Result<Self> {
        let size = lane_type.byte_width();
        Ok(Self { lane_type, bytes: aligned(bytes, size, size.min(align_of::<i128>()))? })
    }

    #[inline]
    pub(crate) fn lanes(&self) -> Lanes<'_> {
        Lanes::from_bytes(self.lane_type, &self.bytes).expect("checked at construction")
    }

    pub(crate) fn lane_type(&self) -> LaneType {
        self.lane_type
    }

    pub(crate) fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() >> self.lane_type.byte_width().ilog2()
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        let size = self.lane_type.byte_width();
        Self {
            lane_type: self.lane_type,
            bytes: self.bytes.slice(rows.start * size..rows.end * size),
        }
    }

    pub(crate) fn take(&self, rows: &[u64]) -> Result<Self> {
        let mut taken = LaneVec::try_with_capacity(self.lane_type, rows.len())?;
        gather(self.lanes(), rows, &mut taken);
        Ok(taken.into())
    }

    /// The values converted as `as` does. They are shared if the size stays.
    pub(crate) fn converted(&self, lane_type: LaneType) -> Result<Self> {
        if lane_type.byte_width() == self.lane_type.byte_width() {
            return Ok(Self { lane_type, bytes: self.bytes.clone() });
        }
        Self::concat(lane_type, &[self])
    }

    /// Joins buffers, converting their values as `as` does.
    pub(crate) fn concat(lane_type: LaneType, parts: &[&Self]) -> Result<Self> {
        let mut joined =
            LaneVec::try_with_capacity(lane_type, parts.iter().map(|part| part.len()).sum())?;
        parts.iter().for_each(|part| joined.extend_wrapping(part.lanes()));
        Ok(joined.into())
    }
}

impl From<LaneVec> for LaneBuffer {
    fn from(values: LaneVec) -> Self {
        Self { lane_type: values.lane_type(), bytes: Bytes::from_owner(values) }
    }
}

impl std::fmt::Debug for LaneBuffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.lanes().fmt(f)
    }
}
