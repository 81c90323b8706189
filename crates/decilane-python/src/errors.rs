//! Errors as Python exceptions.

use std::error::Error as _;
use std::io;

use decilane::{Error, ErrorKind};
use pyo3::exceptions::{PyKeyboardInterrupt, PyOSError};
use pyo3::prelude::*;

/// The result of a call from Python, in which `?` takes both kinds of error.
pub(crate) type Outcome<T> = Result<T, Exception>;

pub(crate) struct Exception(PyErr);

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        Self(Python::attach(|py| to_exception(py, &error).unwrap_or_else(|failure| failure)))
    }
}

fn to_exception(py: Python<'_>, error: &Error) -> PyResult<PyErr> {
    let class = match error.kind() {
        ErrorKind::Overflow => "DecimalOverflowError",
        ErrorKind::DivisionByZero => "DivisionByZeroError",
        ErrorKind::InvalidType => "InvalidTypeError",
        ErrorKind::Parse => "ParseError",
        ErrorKind::OutOfMemory => "OutOfMemoryError",
        // An exception in the Python code behind a stream crosses Arrow's C interface as text.
        ErrorKind::InvalidData
            if error.message().contains("Python exception: ")
                && error.message().contains("KeyboardInterrupt") =>
        {
            return Ok(PyKeyboardInterrupt::new_err(()));
        }
        ErrorKind::InvalidData | ErrorKind::Unsupported => "InvalidDataError",
        ErrorKind::Io => {
            let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            if let Some(raised) = cause.and_then(|cause| cause.get_ref()?.downcast_ref::<PyErr>()) {
                return Ok(raised.clone_ref(py));
            }
            let message = error.message().to_owned();
            // Given a number, `OSError` becomes its subclass, such as `FileNotFoundError`.
            return Ok(match cause.and_then(io::Error::raw_os_error) {
                Some(number) if cfg!(unix) => PyOSError::new_err((number, message)),
                _ => io::Error::new(cause.map_or(io::ErrorKind::Other, io::Error::kind), message)
                    .into(),
            });
        }
        _ => "InvalidArgumentError",
    };
    let exception = py.import("decilane._errors")?.call_method1(class, (error.to_string(),))?;
    if let Some(excerpt) = error.excerpt() {
        exception.call_method1("add_note", (excerpt,))?;
    }
    exception.setattr("path", error.file())?;
    exception.setattr("row", error.row())?;
    exception.setattr("column", error.column())?;
    Ok(PyErr::from_value(exception))
}

pub(crate) fn invalid(cause: arrow_schema::ArrowError) -> Error {
    decilane_dtype::error!(InvalidData, "{cause}")
}

/// For a caller who wrote no expression, and named no column.
pub(crate) fn without_column(error: Error) -> Error {
    let plain = Error::new(error.kind(), error.message());
    error.row().into_iter().fold(plain, |plain, row| plain.at_row(row as usize))
}
