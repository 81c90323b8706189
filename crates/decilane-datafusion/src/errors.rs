//! Our errors inside DataFusion's.

use datafusion::error::DataFusionError;
use decilane_dtype::Error;
use decilane_dtype::internal::ErrorInternals;

pub(crate) fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// For an error from a batch, whose rows and columns are none that the user knows.
pub(crate) fn unplaced(error: Error) -> DataFusionError {
    external(with_its_cause_alone(&error))
}

pub(crate) fn with_its_cause_alone(error: &Error) -> Error {
    let plain = Error::new(error.kind(), error.message());
    error.excerpt().into_iter().fold(plain, |plain, text| plain.with_excerpt(text.to_owned()))
}
