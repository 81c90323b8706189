//! Where device memory comes from. All of it needs the device's context to be current.

use std::ptr::null_mut;

use cudarc::driver::{DriverError, result, sys};

type Result<T> = std::result::Result<T, DriverError>;

const LOCATION_TYPE_DEVICE: i32 = 1;

pub(crate) enum Memory {
    /// A pool that keeps what is freed. The device's default pool gives it up at every
    /// synchronisation, and its setting belongs to the whole process.
    Pool(sys::CUmemoryPool),
    /// For a device that has no pools.
    Plain,
}

impl Memory {
    pub(crate) fn pool_on(ordinal: i32) -> Result<Self> {
        // SAFETY: zero is the default of every property, and a location is two integers. Its
        // fields have other names under each of cudarc's version features.
        let properties = unsafe {
            sys::CUmemPoolProps {
                allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                location: std::mem::transmute::<[i32; 2], sys::CUmemLocation>([
                    LOCATION_TYPE_DEVICE,
                    ordinal,
                ]),
                ..std::mem::zeroed()
            }
        };
        let mut pool = null_mut();
        // SAFETY: both pointers are to live values.
        unsafe { sys::cuMemPoolCreate(&mut pool, &properties) }.result()?;
        let memory = Self::Pool(pool);
        let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let mut kept_bytes = u64::MAX;
        // SAFETY: the pool is live, and this attribute is a 64-bit integer.
        unsafe { sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut kept_bytes).cast()) }
            .result()?;
        Ok(memory)
    }

    /// # Safety
    ///
    /// The stream must be live.
    pub(crate) unsafe fn allocate(&self, len: usize, stream: sys::CUstream) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pointer is to a live integer, and the pool lives as long as `self`.
        let outcome = unsafe {
            match *self {
                Self::Pool(pool) => sys::cuMemAllocFromPoolAsync(&mut address, len, pool, stream),
                Self::Plain => sys::cuMemAlloc_v2(&mut address, len),
            }
        };
        outcome.result().map(|()| address)
    }

    /// Frees memory after all that is queued on a stream.
    ///
    /// # Safety
    ///
    /// The address must be from [`allocate`](Self::allocate) on that stream, and not be used again.
    pub(crate) unsafe fn free(&self, address: u64, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the caller vouches for both.
        unsafe {
            match self {
                Self::Pool(_) => result::free_async(address, stream),
                Self::Plain => result::stream::synchronize(stream).and(result::free_sync(address)),
            }
        }
    }

    /// Gives up all that the pool keeps and that no buffer uses.
    pub(crate) fn trim(&self) -> Result<()> {
        match *self {
            // SAFETY: the pool is live.
            Self::Pool(pool) => unsafe { sys::cuMemPoolTrimTo(pool, 0) }.result(),
            Self::Plain => Ok(()),
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Self::Pool(pool) = *self {
            // SAFETY: nothing else has the handle, and the driver waits for frees that are queued.
            let _ = unsafe { sys::cuMemPoolDestroy(pool) };
        }
    }
}
