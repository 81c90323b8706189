//! The entry point.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use decilane_array::ArrayRef;
use decilane_dtype::{PType, Result};

use crate::driver::{Device, DeviceBuffer};
use crate::{DecoderRegistry, DeviceDecimalArray, DeviceIntegers, decoders, reassembly};

/// A stream on one GPU, and the decoders that run there. A clone shares the stream.
///
/// # Errors
///
/// `Device` if there is no driver or no such GPU, or if a call to the driver fails. Arithmetic fails as
/// on the CPU. The crate's page has an example.
#[derive(Clone)]
pub struct Gpu {
    /// What a constant reads in every row, before its value is added.
    pub(crate) zero: Arc<DeviceBuffer>,
    pub(crate) decoders: DecoderRegistry,
}

impl Gpu {
    /// Makes a stream in the primary context of a device, which the CUDA runtime uses too. Devices
    /// count from 0. It is an error if the driver or the device is missing or too old.
    ///
    /// Every call leaves the thread's current context as it found it.
    pub fn open(ordinal: usize) -> Result<Self> {
        let zero = Arc::new(Device::open(ordinal)?).zeroed(8)?;
        Ok(Self { zero: Arc::new(zero), decoders: DecoderRegistry::built_in() })
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        self.zero.device()
    }

    /// The device's name, such as `NVIDIA H100`.
    pub fn name(&self) -> &str {
        self.device().name()
    }

    /// The `CUstream` on which all work is queued.
    pub fn stream(&self) -> *mut c_void {
        self.device().raw_stream()
    }

    /// Waits for all queued work.
    pub fn synchronize(&self) -> Result<()> {
        self.device().synchronize()
    }

    /// Waits for all queued work, and returns to the driver the memory of the arrays that have been
    /// dropped. Otherwise it is kept for new ones, until the `Gpu` and all its arrays are gone.
    pub fn release_memory(&self) -> Result<()> {
        self.device().release_memory()
    }

    /// The decoders, to register one of your own. They run with the device's context current.
    pub fn decoders(&mut self) -> &mut DecoderRegistry {
        &mut self.decoders
    }

    /// Brings decimals in any encoding to the device. Byte parts cross the bus compressed, and are
    /// decoded and reassembled there, in the storage that they would have on the CPU.
    pub fn upload(&self, decimals: &ArrayRef) -> Result<DeviceDecimalArray> {
        let _entered = self.device().enter()?;
        reassembly::upload(decimals, self)
    }

    /// Brings integers to the device, without their validity. They are decoded there if their
    /// encoding has a decoder, and otherwise on the host.
    pub fn upload_integers(&self, integers: &ArrayRef) -> Result<DeviceIntegers> {
        let _entered = self.device().enter()?;
        decoders::decode(integers, self)?.into_plain()
    }

    /// Room for a decoder's output.
    pub fn zeroed_integers(&self, ptype: PType, len: usize) -> Result<DeviceIntegers> {
        DeviceIntegers::zeroed(self.device(), ptype, len)
    }
}

#[easy_ext::ext(GpuInternals)]
#[doc(hidden)]
pub impl Gpu {
    /// The bytes that have been copied to the device so far.
    fn bytes_uploaded(&self) -> u64 {
        self.device().bytes_uploaded()
    }

    /// Runs `work`, and measures with events how long this crate's kernels ran on the stream
    /// meanwhile. Copies and allocations are left out. Calls must not nest or overlap.
    fn time_kernels<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        self.device().time_kernels(work)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gpu").field(&self.name()).finish()
    }
}
