//! Exact decimals of up to 76 digits: types, scalars, rounding and the rules for result types.
//!
//! Every operation returns the exact value, rounded at most once, or an [`Error`].
//!
//! ```
//! use decilane_dtype::{DecimalScalar, NumericOp, NumericOptions, Rounding};
//!
//! let amount: DecimalScalar = "19.99".parse()?;
//! let rate: DecimalScalar = "0.0825".parse()?;
//! let cents = NumericOptions::new().scale(2).rounding(Rounding::HalfEven);
//! let tax = amount.checked_binary_numeric(&rate, NumericOp::Mul, cents)?;
//! assert_eq!(tax.to_string(), "1.65");
//! # Ok::<(), decilane_dtype::Error>(())
//! ```

#![forbid(unsafe_code)]

mod coercion;
mod compare_op;
mod decimal_dtype;
mod decimal_scalar;
mod decimal_text;
mod dtype;
mod error;
mod float;
mod hex;
mod int256;
mod natural;
mod note;
mod options;
mod plan;
mod ptype;
mod rounding;
mod scalar;
mod storage;
mod temporal;
mod type_rules;
mod uint256;
mod written_date;
mod written_time;

#[doc(hidden)]
pub mod internal;

use self::internal::*;

pub use coercion::{coerce_args, least_supertype};
pub use compare_op::CompareOp;
pub use decimal_dtype::{DecimalDType, MAX_BY_PRECISION, MAX_PRECISION};
pub use decimal_scalar::DecimalScalar;
pub use dtype::{DType, Nullability};
pub use error::{Error, ErrorKind, Result};
pub use int256::i256;
pub use note::{Note, NoteKind};
pub use options::{NumericOp, NumericOptions, ResultStorage};
pub use plan::DecimalPlan;
pub use ptype::{NativePType, PType};
pub use rounding::Rounding;
pub use scalar::{Scalar, ScalarValue};
pub use storage::{DecimalType, NativeDecimal};
pub use temporal::TimeUnit;
pub use type_rules::TypeRules;
pub use uint256::u256;
