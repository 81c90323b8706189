//! Arrays of exact decimals, and the kernels that compute on them.
//!
//! Every function takes an [`ArrayRef`] in any encoding, and gives the exact answer or an error
//! that names the first failing row.
//!
//! ```
//! use decilane_array::{Array, DecimalArray, binary_numeric, sum};
//! use decilane_dtype::{NumericOp, NumericOptions, Rounding};
//!
//! let amounts = DecimalArray::parse([Some("19.99"), None, Some("5.00")], "decimal(9,2)".parse()?)?;
//! let rates = DecimalArray::parse([Some("0.0825"); 3], "decimal(5,4)".parse()?)?;
//! let cents = NumericOptions::new().scale(2).rounding(Rounding::HalfEven);
//! let tax = binary_numeric(&amounts.into_array(), &rates.into_array(), NumericOp::Mul, cents)?;
//! assert_eq!(sum(&tax)?.to_string(), "2.06");
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![forbid(unsafe_code)]

mod aggregate;
mod array;
mod array_ref;
mod arrays;
mod batch;
mod bitmap;
mod blocks;
mod buffer;
mod canonical;
mod cast;
mod checked_reader;
mod compare;
mod condition;
mod driver;
mod elementwise;
pub mod encoding;
mod indices;
mod numeric;
mod pruning;
mod unfolded;
mod validity;

#[doc(hidden)]
pub mod internal;

use self::internal::*;

pub use aggregate::{
    Accumulator, Aggregate, AggregateOptions, Emit, GroupsAccumulator, avg, count, max, min, sum,
};
pub use array::{Array, MapValues};
pub use array_ref::ArrayRef;
pub use arrays::{
    BinaryArray, BoolArray, ChunkedArray, ConstantArray, DecimalArray, DictArray,
    ForeignDecimalArray, MaskedArray, PrimitiveArray, TemporalArray, UInt256Array, Utf8Array,
};
pub use batch::{Batch, Field, Schema};
pub use bitmap::{Bitmap, BitmapBuilder};
pub use blocks::{BlockReader, Blocks};
pub use buffer::Buffer;
pub use canonical::{Canonical, Executable};
pub use cast::{BoundCast, CastOptions, cast, coerce};
pub use compare::{BoundCompare, between, compare};
pub use condition::Condition;
pub use decilane_dtype as dtype;
pub use indices::Indices;
pub use numeric::{BoundNumeric, abs, add, binary_numeric, div, mul, negate, rem, round, sub};
pub use validity::Validity;
