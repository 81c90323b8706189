//! Exact decimal arrays of up to 76 digits. Every operation gives the exact answer, or an error
//! that names the row.
//!
//! ```
//! use decilane::{Array, Batch, DecimalArray, Query};
//!
//! let amount = DecimalArray::parse(["1250.00", "19.99"].map(Some), "decimal(12,2)".parse()?)?;
//! let rate = DecimalArray::parse(["0.0825", "0.2000"].map(Some), "decimal(5,4)".parse()?)?;
//! let ledger = Batch::from_columns([("amount", amount.into_array()), ("rate", rate.into_array())])?;
//!
//! let query = Query::parse(["sum(round(amount * rate, 2, 'half_even')) as tax"])?;
//! let totals = query.plan(ledger.schema())?.evaluate(&ledger)?;
//! assert_eq!(totals.column("tax")?.scalar_at(0)?.to_string(), "107.12");
//! # Ok::<(), decilane::Error>(())
//! ```
//!
//! This crate gathers what most programs need from the `decilane-…` crates, each of which is also
//! usable alone. A new encoding is written against `decilane_array::encoding` and `decilane-serde`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `arrow` | the module `arrow`: kernels on arrow-rs arrays, and zero-copy exchange with them |
//! | `cuda` | the module `cuda`: reassembly, addition and sums on NVIDIA GPUs |
//! | `vortex` | the module `vortex`: compression, serialization and Vortex files |
//! | `files` | that, and the module `files`: CSV, Parquet, Arrow IPC and Vortex by their paths |

#![forbid(unsafe_code)]

pub use decilane_array::{
    Accumulator, Aggregate, AggregateOptions, Array, ArrayRef, Batch, BinaryArray, Bitmap,
    BoolArray, BoundCast, BoundCompare, BoundNumeric, Buffer, Canonical, CastOptions, ChunkedArray,
    Condition, ConstantArray, DecimalArray, DictArray, Emit, Field, ForeignDecimalArray,
    GroupsAccumulator, PrimitiveArray, Schema, TemporalArray, UInt256Array, Utf8Array, Validity,
    abs, add, avg, between, binary_numeric, cast, coerce, compare, count, div, max, min, mul,
    negate, rem, round, sub, sum,
};
#[cfg(feature = "arrow")]
pub use decilane_arrow as arrow;
pub use decilane_byte_parts::{DecimalByteParts, DecimalParts, split_decimal};
#[cfg(feature = "cuda")]
pub use decilane_cuda as cuda;
pub use decilane_dtype::{
    CompareOp, DType, DecimalDType, DecimalScalar, DecimalType, Error, ErrorKind, Note, NoteKind,
    Nullability, NumericOp, NumericOptions, PType, Result, ResultStorage, Rounding, Scalar,
    ScalarValue, TimeUnit, TypeRules, i256, u256,
};
pub use decilane_expr::{Plan, Query};
#[cfg(feature = "files")]
pub use decilane_io as files;
pub use decilane_lanes::SimdLevel;

/// Compression, serialization and Vortex files.
#[cfg(feature = "vortex")]
pub mod vortex {
    pub use decilane_compress::{Compressor, Scheme};
    pub use decilane_file::{
        ColumnStorage, VortexFile, VortexOptions, VortexScan, VortexWriter, Written,
        default_session,
    };
    pub use decilane_serde::{Edition, Session, StreamReader, StreamWriter};
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "vortex"))]
#[doc = include_str!("../../../docs/vortex.md")]
struct VortexManual;

#[cfg(all(doctest, feature = "cuda"))]
#[doc = include_str!("../../../docs/gpu.md")]
struct GpuManual;

#[cfg(all(doctest, feature = "arrow"))]
#[doc = include_str!("../../../docs/embedding.md")]
struct EmbeddingManual;
