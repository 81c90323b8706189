//! Conversions between types.

mod binary;
mod bound;
mod dates;
mod exact;
mod float;
mod text;
mod unsigned;

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{DType, Result, ResultStorage, Rounding, coerce_args};

pub use self::bound::BoundCast;
use crate::ArrayRef;

/// How a [`cast`] rounds and stores its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct CastOptions {
    /// `None` refuses to round.
    rounding: Option<Rounding>,
    storage: ResultStorage,
    on_failure: OnFailure,
}

impl Default for CastOptions {
    fn default() -> Self {
        Self {
            rounding: Some(Rounding::HalfUp),
            storage: ResultStorage::ByType,
            on_failure: OnFailure::Error,
        }
    }
}

impl CastOptions {
    /// Rounds half away from zero, and stores by type.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the rounding into a decimal or an integer. Replaces [`exact`](Self::exact).
    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding: Some(rounding), ..self }
    }

    /// Makes it an overflow if a decimal or an integer would lose a digit that is not zero.
    pub fn exact(self) -> Self {
        Self { rounding: None, ..self }
    }

    /// Gives a null, and no error, for a row that cannot be converted: one that overflows, would lose
    /// a digit in an exact cast, or is text that spells no value. The result is then always nullable.
    pub fn null_on_failure(self) -> Self {
        Self { on_failure: OnFailure::Null, ..self }
    }

    /// Sets the width at which a decimal result is stored.
    pub fn storage(self, storage: ResultStorage) -> Self {
        Self { storage, ..self }
    }
}

/// Converts an array to another type, rounding at most once.
///
/// Decimals, integers and floats convert among themselves, and every type to and from text. A
/// float is taken as its shortest round-trip text. Dates and timestamps convert to timestamps, if
/// nothing is lost, and a timestamp without a zone to its day. A value that does not fit, or a null
/// in a non-nullable type, is an error that names its row.
///
/// For a type without places, text such as `0x0de0` is a number in hex. Up to 32 bytes are a whole
/// number too, most significant first, and a `uint256` is 32 of them. As text, bytes are in hex.
///
/// ```
/// use decilane_array::{Array, CastOptions, Utf8Array, cast};
///
/// let text = Utf8Array::from_iter(["7", "1.005"].map(Some)).into_array();
/// let cents = "decimal(9,2)".parse()?;
/// assert_eq!(cast(&text, &cents, CastOptions::new())?.scalar_at(1)?.to_string(), "1.01");
/// assert_eq!(cast(&text, &cents, CastOptions::new().exact()).unwrap_err().row(), Some(1));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
pub fn cast(array: &ArrayRef, dtype: &DType, options: CastOptions) -> Result<ArrayRef> {
    BoundCast::try_new(array.dtype(), dtype, options)?.run(array)
}

/// Two conversions in turn. The error is that of the first row that fails in either.
fn in_two_steps(
    array: &ArrayRef,
    first: impl Fn(&ArrayRef) -> Result<ArrayRef>,
    second: impl Fn(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    match first(array) {
        Ok(halfway) => second(&halfway),
        Err(error) => {
            let above = array.slice(0..error.row().unwrap_or(0) as usize)?;
            second(&first(&above)?).and(Err(error))
        }
    }
}

/// A cast by way of another type.
fn through(array: &ArrayRef, [via, to]: [&DType; 2], options: CastOptions) -> Result<ArrayRef> {
    let by_value = options.storage(ResultStorage::ByValue);
    in_two_steps(
        array,
        |array| cast(array, &via.as_nullable(), by_value),
        |halfway| cast(halfway, &to.as_nullable(), options),
    )
}

/// Casts two arrays to [the type that holds both](decilane_dtype::coerce_args), so that they can be
/// added, subtracted or compared.
pub fn coerce(lhs: &ArrayRef, rhs: &ArrayRef) -> Result<(ArrayRef, ArrayRef)> {
    let (left, right) = coerce_args(lhs.dtype(), rhs.dtype())?;
    Ok((cast(lhs, &left, CastOptions::new())?, cast(rhs, &right, CastOptions::new())?))
}
