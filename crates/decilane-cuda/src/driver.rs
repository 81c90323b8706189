//! A stream on a device: its buffers, copies and launches.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result};
use decilane_dtype::{Result, error};

use crate::context::{Context, Entered, failed};
use crate::launch::{KERNELS, Launch, THREADS};
use crate::memory::Memory;
use crate::timing::Event;

const PTX: &str = concat!(include_str!("../kernels/kernels.ptx"), "\0");
/// Kernels read whole aligned units, so every buffer is padded to them.
const UNIT: usize = 16;

/// One stream on one device, with the kernels loaded. Its handles are null only while it is opened.
pub(crate) struct Device {
    stream: sys::CUstream,
    module: sys::CUmodule,
    kernels: HashMap<&'static str, sys::CUfunction>,
    memory: Memory,
    bytes_uploaded: AtomicU64,
    /// The events around each launch, while kernels are being timed.
    launches: Mutex<Option<Vec<[Event; 2]>>>,
    context: Context,
}

// SAFETY: the driver's handles may be used from any thread, and from several at once.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Device {
    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        let mut device = Self {
            stream: null_mut(),
            module: null_mut(),
            kernels: HashMap::new(),
            memory: Memory::Plain,
            bytes_uploaded: AtomicU64::new(0),
            launches: Mutex::new(None),
            context: Context::open(ordinal)?,
        };
        let _entered = device.enter()?;
        device.load_kernels().map_err(failed("load the kernels"))?;
        let failed_to_open = failed("open the GPU");
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking);
        device.stream = stream.map_err(&failed_to_open)?;
        if device.context.has_memory_pools {
            device.memory = Memory::pool_on(device.context.ordinal).map_err(&failed_to_open)?;
        }
        Ok(device)
    }

    fn load_kernels(&mut self) -> Result<(), DriverError> {
        // SAFETY: the text ends in a zero.
        self.module = unsafe { result::module::load_data(PTX.as_ptr().cast()) }?;
        for &name in KERNELS.iter() {
            let symbol = CString::new(name).expect("a kernel's name has no zero");
            // SAFETY: the module has just been loaded.
            self.kernels
                .insert(name, unsafe { result::module::get_function(self.module, symbol) }?);
        }
        Ok(())
    }

    pub(crate) fn enter(&self) -> Result<Entered> {
        self.context.enter()
    }

    pub(crate) fn name(&self) -> &str {
        &self.context.name
    }

    pub(crate) fn raw_stream(&self) -> *mut c_void {
        self.stream.cast()
    }

    pub(crate) fn bytes_uploaded(&self) -> u64 {
        self.bytes_uploaded.load(Ordering::Relaxed)
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the stream lives as long as `self`.
        unsafe { result::stream::synchronize(self.stream) }
            .map_err(failed("finish the work on the GPU"))
    }

    pub(crate) fn release_memory(&self) -> Result<()> {
        let _entered = self.enter()?;
        // The pool knows memory to be free only once the stream is seen to have passed the free.
        self.synchronize()?;
        self.memory.trim().map_err(failed("release GPU memory"))
    }

    /// Memory with arbitrary contents.
    pub(crate) fn allocate(self: &Arc<Self>, len: usize) -> Result<DeviceBuffer> {
        let _entered = self.enter()?;
        // SAFETY: the stream lives as long as `self`.
        let address = unsafe { self.memory.allocate(padded(len), self.stream) };
        let address = address.map_err(|cause| match cause.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => error!(
                Device,
                "{} is out of memory for {len} more bytes; work on fewer rows at a time",
                self.name()
            ),
            _ => failed("allocate GPU memory")(cause),
        })?;
        Ok(DeviceBuffer { address, len, device: self.clone() })
    }

    pub(crate) fn zeroed(self: &Arc<Self>, len: usize) -> Result<DeviceBuffer> {
        let _entered = self.enter()?;
        let buffer = self.allocate(len)?;
        // SAFETY: the buffer has that many bytes.
        unsafe { result::memset_d8_async(buffer.address, 0, padded(len), self.stream) }
            .map_err(failed("clear GPU memory"))?;
        Ok(buffer)
    }

    pub(crate) fn upload(self: &Arc<Self>, bytes: &[u8]) -> Result<DeviceBuffer> {
        let _entered = self.enter()?;
        let buffer = self.allocate(bytes.len())?;
        if !bytes.is_empty() {
            // SAFETY: the buffer has room, and the source is borrowed until the copy has ended.
            unsafe { result::memcpy_htod_async(buffer.address, bytes, self.stream) }
                .map_err(failed("copy to the GPU"))?;
            self.synchronize()?;
            self.bytes_uploaded.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        }
        Ok(buffer)
    }

    /// Queues a kernel.
    ///
    /// # Safety
    ///
    /// Each address must be of a live buffer of this device, large enough for the counts and sizes
    /// beside it. A buffer may be dropped afterwards: the stream frees it after the kernel.
    pub(crate) unsafe fn launch(&self, mut arguments: impl Launch) -> Result<()> {
        let blocks = u32::try_from(arguments.blocks()).expect("the number of rows is limited");
        if blocks == 0 {
            return Ok(());
        }
        let _entered = self.enter()?;
        let failed_to_launch = failed("run a kernel");
        let mut launches = self.launches();
        // SAFETY: the stream lives as long as `self`.
        let now = || unsafe { Event::record(self.stream) };
        let start = launches.is_some().then(now).transpose().map_err(&failed_to_launch)?;
        let kernel = self.kernels[arguments.kernel()];
        let (grid, block) = ((blocks, 1, 1), (THREADS as u32, 1, 1));
        let parameters = &mut [(&raw mut arguments).cast()];
        // SAFETY: the kernel takes this one struct, and the caller vouches for its addresses.
        unsafe { result::launch_kernel(kernel, grid, block, 0, self.stream, parameters) }
            .map_err(&failed_to_launch)?;
        if let (Some(launches), Some(start)) = (launches.as_mut(), start) {
            launches.push([start, now().map_err(&failed_to_launch)?]);
        }
        Ok(())
    }

    fn launches(&self) -> MutexGuard<'_, Option<Vec<[Event; 2]>>> {
        self.launches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn time_kernels<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Duration)> {
        let _entered = self.enter()?;
        *self.launches() = Some(Vec::new());
        let outcome = work();
        let launches = self.launches().take().unwrap_or_default();
        let times = launches.iter().map(|[start, end]| start.millis_until(end));
        let millis: f32 = times.sum::<Result<_, _>>().map_err(failed("time the kernels"))?;
        Ok((outcome?, Duration::from_secs_f32(millis / 1e3)))
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        let _entered = self.enter();
        // SAFETY: every buffer holds the device, so none is left, and the kernels have ended before
        // they are unloaded.
        unsafe {
            if !self.stream.is_null() {
                let _ = result::stream::synchronize(self.stream);
                let _ = result::stream::destroy(self.stream);
            }
            if !self.module.is_null() {
                let _ = result::module::unload(self.module);
            }
        }
        self.memory = Memory::Plain;
    }
}

fn padded(len: usize) -> usize {
    len.max(1).next_multiple_of(UNIT)
}

/// Bytes on the device.
pub(crate) struct DeviceBuffer {
    address: u64,
    len: usize,
    device: Arc<Device>,
}

impl DeviceBuffer {
    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// Fills `target` with the bytes from `start` on, once earlier work has finished.
    pub(crate) fn download(&self, start: usize, target: &mut [u8]) -> Result<()> {
        assert!(start + target.len() <= padded(self.len), "the bytes lie within the buffer");
        let _entered = self.device.enter()?;
        if !target.is_empty() {
            let source = self.address + start as u64;
            // SAFETY: the buffer has those bytes, and the target is borrowed until they have come.
            unsafe { result::memcpy_dtoh_async(target, source, self.device.stream) }
                .map_err(failed("copy from the GPU"))?;
        }
        self.device.synchronize()
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        let _entered = self.device.enter();
        // SAFETY: the buffer was allocated on this stream, which orders all its uses before this.
        let _ = unsafe { self.device.memory.free(self.address, self.device.stream) };
    }
}
