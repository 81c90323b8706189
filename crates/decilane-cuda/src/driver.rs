//! All calls to the CUDA driver: opening a device, memory, copies and launches.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cudarc::driver::sys::{self, CUevent_flags, CUresult};
use cudarc::driver::{
    CudaContext, CudaEvent, CudaFunction, CudaSlice, CudaStream, DevicePtr, DriverError, result,
};
use decilane_dtype::{Error, Result, bail, error};

use crate::launch::{KERNELS, Launch, THREADS};

const PTX: &str = include_str!("../kernels/kernels.ptx");

/// The PTX is of ISA 9.0, for `compute_75`.
const OLDEST_DRIVER: i32 = 13_000;
const OLDEST_DEVICE: (i32, i32) = (7, 5);

/// Kernels read whole aligned units, so every buffer is padded to them.
const UNIT: usize = 16;

/// One stream on one device, with the kernels loaded.
pub(crate) struct Device {
    stream: Arc<CudaStream>,
    name: String,
    kernels: HashMap<&'static str, CudaFunction>,
    bytes_uploaded: AtomicU64,
    /// The events around each launch, while kernels are being timed.
    launches: Mutex<Option<Vec<[CudaEvent; 2]>>>,
}

fn failed(action: &str) -> impl Fn(DriverError) -> Error {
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
        bail!(Device, "no CUDA driver was found; install NVIDIA's driver 580 or later");
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer, and the call needs no initialisation.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(failed("start CUDA"))?;
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        bail!(
            Device,
            "the driver is for CUDA {major}.{minor}; install NVIDIA's driver 580 or later"
        );
    }
    Ok(())
}

impl Device {
    pub(crate) fn open(ordinal: usize) -> Result<Self> {
        check_driver()?;
        let count = match CudaContext::device_count() {
            Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
            count => count.map_err(failed("start CUDA"))? as usize,
        };
        if ordinal >= count {
            bail!(Device, "there is no CUDA device {ordinal}; the driver sees {count}");
        }
        let failed_to_open = failed("open the GPU");
        let context = CudaContext::new(ordinal).map_err(&failed_to_open)?;
        let name = context.name().map_err(&failed_to_open)?;
        let (major, minor) = context.compute_capability().map_err(&failed_to_open)?;
        if (major, minor) < OLDEST_DEVICE {
            bail!(Device, "{name} has compute capability {major}.{minor}; 7.5 or later is needed");
        }
        // SAFETY: each buffer is used on the one stream that allocated it, which orders its uses.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(PTX.into()).map_err(failed("load the kernels"))?;
        let kernels = KERNELS.iter().map(|&name| Ok((name, module.load_function(name)?)));
        Ok(Self {
            kernels: kernels.collect::<Result<_, _>>().map_err(failed("load the kernels"))?,
            stream: context.new_stream().map_err(&failed_to_open)?,
            name,
            bytes_uploaded: AtomicU64::new(0),
            launches: Mutex::new(None),
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn raw_stream(&self) -> *mut c_void {
        self.stream.cu_stream().cast()
    }

    pub(crate) fn bytes_uploaded(&self) -> u64 {
        self.bytes_uploaded.load(Ordering::Relaxed)
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        self.stream.synchronize().map_err(failed("finish the work on the GPU"))
    }

    /// Memory with arbitrary contents.
    pub(crate) fn allocate(self: &Arc<Self>, len: usize) -> Result<DeviceBuffer> {
        // SAFETY: any contents are valid bytes.
        let memory = unsafe { self.stream.alloc::<u8>(len.max(1).next_multiple_of(UNIT)) };
        let memory = memory.map_err(|cause| match cause.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => error!(
                Device,
                "{} is out of memory for {len} more bytes; work on fewer rows at a time", self.name
            ),
            _ => failed("allocate GPU memory")(cause),
        })?;
        let address = memory.device_ptr(&self.stream).0;
        Ok(DeviceBuffer { memory, address, len, device: self.clone() })
    }

    pub(crate) fn zeroed(self: &Arc<Self>, len: usize) -> Result<DeviceBuffer> {
        let mut buffer = self.allocate(len)?;
        self.stream.memset_zeros(&mut buffer.memory).map_err(failed("clear GPU memory"))?;
        Ok(buffer)
    }

    pub(crate) fn upload(self: &Arc<Self>, bytes: &[u8]) -> Result<DeviceBuffer> {
        let mut buffer = self.allocate(bytes.len())?;
        if !bytes.is_empty() {
            self.stream
                .memcpy_htod(bytes, &mut buffer.memory)
                .map_err(failed("copy to the GPU"))?;
            // The driver may read the source until the stream has passed the copy.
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
        let failed_to_launch = failed("run a kernel");
        self.stream.context().bind_to_thread().map_err(&failed_to_launch)?;
        let mut launches = self.launches();
        let now = || self.stream.record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let start = launches.is_some().then(now).transpose().map_err(&failed_to_launch)?;
        let kernel = self.kernels[arguments.kernel()].cu_function();
        let (grid, block) = ((blocks, 1, 1), (THREADS as u32, 1, 1));
        let parameters = &mut [(&raw mut arguments).cast()];
        // SAFETY: the kernel takes this one struct, and the caller vouches for its addresses.
        unsafe {
            result::launch_kernel(kernel, grid, block, 0, self.stream.cu_stream(), parameters)
        }
        .map_err(&failed_to_launch)?;
        if let (Some(launches), Some(start)) = (launches.as_mut(), start) {
            launches.push([start, now().map_err(&failed_to_launch)?]);
        }
        Ok(())
    }

    fn launches(&self) -> MutexGuard<'_, Option<Vec<[CudaEvent; 2]>>> {
        self.launches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn time_kernels<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Duration)> {
        *self.launches() = Some(Vec::new());
        let outcome = work();
        let launches = self.launches().take().unwrap_or_default();
        let times = launches.iter().map(|[start, end]| start.elapsed_ms(end));
        let millis: f32 = times.sum::<Result<_, _>>().map_err(failed("time the kernels"))?;
        Ok((outcome?, Duration::from_secs_f32(millis / 1e3)))
    }
}

/// Bytes on the device.
pub(crate) struct DeviceBuffer {
    memory: CudaSlice<u8>,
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
        if !target.is_empty() {
            let source = self.memory.slice(start..start + target.len());
            self.device.stream.memcpy_dtoh(&source, target).map_err(failed("copy from the GPU"))?;
        }
        self.device.synchronize()
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        // cudarc frees in whatever context is current, and this thread may never have had one.
        let context = self.device.stream.context();
        context.record_err(context.bind_to_thread());
    }
}
