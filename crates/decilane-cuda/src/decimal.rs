//! Decimals on the device.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use decilane_array::{Bitmap, DecimalArray, Validity};
use decilane_dtype::{DecimalDType, DecimalType, Nullability, Result};
use decilane_lanes::{LaneType, LaneVec};

use crate::driver::{Device, DeviceBuffer};
use crate::reassembly::{Piece, join};

/// Decimals in device memory: little-endian two's complement integers, and a validity bitmap as
/// Arrow has it. It is immutable, and a clone shares the memory.
///
/// The kernels that fill it may still be running. Other CUDA code must queue its work on
/// [`stream`](Self::stream), or wait for that stream, and must be ordered before the array's drop
/// in the same way.
#[derive(Clone)]
pub struct DeviceDecimalArray {
    pub(crate) dtype: DecimalDType,
    pub(crate) nullability: Nullability,
    pub(crate) storage: DecimalType,
    pub(crate) values: Arc<DeviceBuffer>,
    pub(crate) validity: Option<Arc<DeviceBuffer>>,
}

impl DeviceDecimalArray {
    /// The precision and scale.
    pub fn decimal_dtype(&self) -> DecimalDType {
        self.dtype
    }

    /// The width of the stored integers. `I128` and `I256` are the layouts of Arrow's Decimal128
    /// and Decimal256.
    pub fn storage(&self) -> DecimalType {
        self.storage
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len() / self.storage.byte_width()
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The `CUdeviceptr` of the first value. What lies under a null is arbitrary.
    pub fn device_ptr(&self) -> u64 {
        self.values.address()
    }

    /// The `CUdeviceptr` of a bitmap whose bit `row % 8` of byte `row / 8` is set for a valid row.
    /// Without one, all rows are valid.
    pub fn validity_ptr(&self) -> Option<u64> {
        self.validity.as_deref().map(DeviceBuffer::address)
    }

    /// The `CUstream` that fills and frees the array.
    pub fn stream(&self) -> *mut c_void {
        self.device().raw_stream()
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        self.values.device()
    }

    /// The same array as Arrow's Decimal128, or Decimal256 beyond 38 digits. It is not copied if it
    /// is stored so already.
    pub fn to_arrow_layout(&self) -> Result<Self> {
        let storage = self.dtype.smallest_decimal_value_type().max(DecimalType::I128);
        let piece = Piece::assembled(self.values.clone(), self.storage);
        Ok(Self { values: join(self.device(), &[piece], storage)?, storage, ..self.clone() })
    }

    /// Copies the array back.
    pub fn to_host(&self) -> Result<DecimalArray> {
        let validity = match &self.validity {
            Some(bitmap) => Validity::from(Bitmap::try_new(download(bitmap)?, 0, self.len())?),
            None => self.nullability.into(),
        };
        DecimalArray::from_bytes(download(&self.values)?, self.storage, self.dtype, validity)
    }
}

fn download(buffer: &DeviceBuffer) -> Result<Bytes> {
    let mut bytes = LaneVec::try_with_capacity(LaneType::U8, buffer.len())?;
    buffer.download(0, bytes.grow(buffer.len()))?;
    Ok(Bytes::from_owner(bytes))
}

impl fmt::Debug for DeviceDecimalArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceDecimalArray({} x {} as {})", self.len(), self.dtype, self.storage)
    }
}
