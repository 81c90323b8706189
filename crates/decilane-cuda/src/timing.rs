//! Timing work on a stream. All of it needs the stream's context to be current.

use cudarc::driver::{DriverError, result, sys};

/// A moment in a stream's work.
pub(crate) struct Event(sys::CUevent);

// SAFETY: an event may be used from any thread.
unsafe impl Send for Event {}

impl Event {
    /// The moment at which all that is queued so far has ended.
    ///
    /// # Safety
    ///
    /// The stream must be live.
    pub(crate) unsafe fn record(stream: sys::CUstream) -> Result<Self, DriverError> {
        let event = Self(result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?);
        // SAFETY: the event is new, and the caller vouches for the stream.
        unsafe { result::event::record(event.0, stream) }.map(|()| event)
    }

    /// Waits for a later event.
    pub(crate) fn millis_until(&self, end: &Self) -> Result<f32, DriverError> {
        type Elapsed = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> sys::CUresult;
        // Under its features for CUDA 13, cudarc has only `_v2`, which drivers before 12.8 lack.
        // SAFETY: the driver is loaded, and that is the function's signature.
        let elapsed = unsafe { sys::culib().get::<Elapsed>(b"cuEventElapsedTime") };
        let elapsed = elapsed.map_err(|_| DriverError(sys::CUresult::CUDA_ERROR_NOT_FOUND))?;
        let mut millis = 0.0;
        // SAFETY: both events are live and recorded, and the pointer is to a live float.
        unsafe {
            result::event::synchronize(end.0)?;
            elapsed(&mut millis, self.0, end.0).result()?;
        }
        Ok(millis)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle.
        let _ = unsafe { result::event::destroy(self.0) };
    }
}
