//! What is wrong with a cell, and where it is.

use decilane_dtype::internal::ErrorInternals;
use decilane_dtype::{Error, ErrorKind};

pub(super) const NULL_HINT: &str =
    "if it stands for a missing value, name it with `--null` (`null` in a program)";

/// Where a cell is, for a message.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) row: usize,
    /// Names its line, in a file that has lines.
    pub(crate) line: Option<&'a dyn Fn() -> String>,
}

impl Place<'_> {
    pub(super) fn of(&self, error: Error) -> Option<Fault> {
        let error = match self.line {
            Some(line) => error.with_hint(format_args!("see {}", line())),
            None => error,
        };
        Some(Fault {
            kind: error.kind(),
            message: error.message().to_owned(),
            file: None,
            column: None,
            row: self.row,
        })
    }
}

/// What is wrong with a cell. It becomes an error if the column turns out to be needed as numbers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    kind: ErrorKind,
    pub(super) message: String,
    pub(super) file: Option<String>,
    pub(super) column: Option<String>,
    pub(super) row: usize,
}

impl Fault {
    pub(super) fn to_error(&self) -> Error {
        self.placed(Error::new(self.kind, &self.message))
    }

    pub(super) fn placed(&self, error: Error) -> Error {
        let error =
            self.file.iter().fold(error.at_row(self.row), |error, file| error.in_file(file));
        self.column.iter().fold(error, |error, column| error.in_column(column))
    }
}
