//! Integers on the device.

use std::fmt;
use std::sync::Arc;

use decilane_dtype::{PType, Result, bail};

use crate::Gpu;
use crate::driver::{Device, DeviceBuffer};
use crate::launch::{Column, Convert, check_rows};

/// Integers in device memory, with no validity: one decoded part of a decimal array. A clone shares
/// the memory.
#[derive(Clone)]
pub struct DeviceIntegers {
    buffer: Arc<DeviceBuffer>,
    ptype: PType,
    len: usize,
    // A constant and a frame of reference are left to the kernel that reads them, which saves a pass.
    // Callers outside this crate are given only the plain form.
    is_constant: bool,
    reference: u64,
}

impl DeviceIntegers {
    pub(crate) fn plain(buffer: DeviceBuffer, ptype: PType) -> Self {
        let len = buffer.len() / ptype.byte_width();
        Self { buffer: Arc::new(buffer), ptype, len, is_constant: false, reference: 0 }
    }

    pub(crate) fn constant(gpu: &Gpu, word: u64, ptype: PType, len: usize) -> Self {
        Self { buffer: gpu.zero.clone(), ptype, len, is_constant: true, reference: word }
    }

    /// With arbitrary contents.
    pub(crate) fn allocate(device: &Arc<Device>, ptype: PType, len: usize) -> Result<Self> {
        Ok(Self::plain(device.allocate(len * ptype.byte_width())?, ptype))
    }

    pub(crate) fn zeroed(device: &Arc<Device>, ptype: PType, len: usize) -> Result<Self> {
        check_rows(len)?;
        if ptype.is_float() {
            bail!(InvalidType, "{ptype} is not an integer type");
        }
        Ok(Self::plain(device.zeroed(len * ptype.byte_width())?, ptype))
    }

    /// The type of the integers.
    pub fn ptype(&self) -> PType {
        self.ptype
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no row.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The `CUdeviceptr` of the first row, for work on [`Gpu::stream`] while this value lives.
    pub fn device_ptr(&self) -> u64 {
        self.buffer.address()
    }

    pub(crate) fn buffer(&self) -> &Arc<DeviceBuffer> {
        &self.buffer
    }

    pub(crate) fn is_plain(&self) -> bool {
        !self.is_constant && self.reference == 0
    }

    /// Valid for as long as the buffer lives.
    pub(crate) fn column(&self) -> Column {
        let stride = if self.is_constant { 0 } else { self.ptype.byte_width() };
        Column::new(self.buffer.address(), stride, self.ptype, self.reference)
    }

    /// Adds to every row, wrapping in the type's width.
    pub(crate) fn plus(self, reference: u64) -> Self {
        Self { reference: self.reference.wrapping_add(reference), ..self }
    }

    pub(crate) fn into_plain(self) -> Result<Self> {
        if self.is_plain() {
            return Ok(self);
        }
        let plain = Self::allocate(self.buffer.device(), self.ptype, self.len)?;
        plain.fill(0, &self, false)?;
        Ok(plain)
    }

    /// Writes `source`, out of zigzag if asked, to the rows from `start` on of a new array.
    pub(crate) fn fill(&self, start: usize, source: &Self, is_zigzag: bool) -> Result<()> {
        assert!(self.is_plain() && start + source.len <= self.len);
        let size = self.ptype.byte_width();
        let convert = Convert {
            input: source.column(),
            output: self.device_ptr() + (start * size) as u64,
            size: size as u64,
            rows: source.len as u64,
            is_zigzag: is_zigzag.into(),
        };
        // SAFETY: both arrays have these rows, and `decode` has checked the source's device.
        unsafe { self.buffer.device().launch(convert) }
    }
}

impl fmt::Debug for DeviceIntegers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceIntegers({} x {})", self.len, self.ptype)
    }
}
