//! Wide decimals on NVIDIA GPUs: decoding, reassembly, checked addition and exact sums.
//!
//! The kernels are embedded as PTX and the driver is loaded at run time, so a build needs no CUDA
//! toolkit. Running needs a driver for CUDA 12.0 or later, and compute capability 7.5 or later.
//!
//! ```no_run
//! use decilane_array::{Array, DecimalArray};
//! use decilane_byte_parts::DecimalByteParts;
//! use decilane_cuda::Gpu;
//!
//! let wei = DecimalArray::parse(["1e40", "-0.5"].map(Some), "decimal(76,18)".parse()?)?;
//! let gpu = Gpu::open(0)?;
//! let wei = gpu.upload(&DecimalByteParts::encode(&wei)?.into_array())?;
//! let doubled = wei.add(&wei)?;
//! println!("{} at {:#x}", doubled.sum()?, doubled.device_ptr());
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

mod arithmetic;
mod context;
mod decimal;
mod decoders;
mod driver;
mod gpu;
mod integers;
mod launch;
mod memory;
mod reassembly;
mod timing;

#[doc(hidden)]
pub mod internal;

pub use decimal::DeviceDecimalArray;
pub use decoders::DecoderRegistry;
pub use gpu::Gpu;
pub use integers::DeviceIntegers;
