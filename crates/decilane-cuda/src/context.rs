//! Finding the driver and a device, and working in the device's context.
//!
//! The crate calls the driver through cudarc's raw layer, and only functions that CUDA 12.0 has.
//! The safe layer leaves its context current, and picks its functions by a version feature.

use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{DriverError, result};
use decilane_dtype::{Error, Result, bail, error};

/// The PTX is of ISA 8.0, for `compute_75`.
const OLDEST_DRIVER: i32 = 12_000;
const OLDEST_DEVICE: (i32, i32) = (7, 5);
const INSTALL: &str = "install NVIDIA's driver 525 or later";

pub(crate) fn failed(action: &str) -> impl Fn(DriverError) -> Error {
    move |cause| {
        let text =
            cause.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
        error!(Device, "cannot {action}: {text} ({:?})", cause.0)
    }
}

/// cudarc panics at the first call if there is no library, or at one that the library lacks.
fn check_driver() -> Result<()> {
    // SAFETY: this only loads the system's driver library.
    if !unsafe { sys::is_culib_present() } {
        bail!(Device, "no CUDA driver was found; {INSTALL}");
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer, and the call needs no initialisation.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(failed("start CUDA"))?;
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        bail!(Device, "the driver is for CUDA {major}.{minor}; {INSTALL}");
    }
    Ok(())
}

/// The primary context of a device, which the CUDA runtime uses too.
pub(crate) struct Context {
    raw: sys::CUcontext,
    device: sys::CUdevice,
    pub(crate) ordinal: i32,
    pub(crate) name: String,
    pub(crate) has_memory_pools: bool,
}

// SAFETY: a context may be current on any number of threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        check_driver()?;
        let count = match result::init().and_then(|()| result::device::get_count()) {
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
            count => count.map_err(failed("start CUDA"))? as usize,
        };
        if ordinal >= count {
            bail!(Device, "there is no CUDA device {ordinal}; the driver sees {count}");
        }
        let (ordinal, failed_to_open) = (ordinal as i32, failed("open the GPU"));
        let device = result::device::get(ordinal).map_err(&failed_to_open)?;
        let name = result::device::get_name(device).map_err(&failed_to_open)?;
        let attribute = |attribute| {
            // SAFETY: the driver has just given this device.
            unsafe { result::device::get_attribute(device, attribute) }.map_err(&failed_to_open)
        };
        let major = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if (major, minor) < OLDEST_DEVICE {
            bail!(Device, "{name} has compute capability {major}.{minor}; 7.5 or later is needed");
        }
        let pools = attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?;
        // SAFETY: as above. It is released on drop.
        let raw = unsafe { result::primary_ctx::retain(device) }.map_err(&failed_to_open)?;
        Ok(Self { raw, device, ordinal, name, has_memory_pools: pools != 0 })
    }

    /// Makes this the thread's current context, until the result is dropped.
    pub(crate) fn enter(&self) -> Result<Entered> {
        let failed_to_enter = failed("use the GPU");
        let callers = result::ctx::get_current().map_err(&failed_to_enter)?;
        // SAFETY: the context is retained while `self` lives.
        unsafe { result::ctx::set_current(self.raw) }.map_err(&failed_to_enter)?;
        Ok(Entered { callers: callers.unwrap_or(null_mut()) })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes the one `retain`.
        let _ = unsafe { result::primary_ctx::release(self.device) };
    }
}

/// Gives the thread its own context back, or none if it had none.
#[must_use]
pub(crate) struct Entered {
    callers: sys::CUcontext,
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: it was current on this thread, which the raw pointer keeps this value on.
        let _ = unsafe { result::ctx::set_current(self.callers) };
    }
}
