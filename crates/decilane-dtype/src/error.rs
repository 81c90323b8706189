//! The one error type of every Decilane crate.

use std::fmt;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An exact value does not fit its type.
    #[error("overflow")]
    Overflow,
    /// A divisor is zero in a row that is not null.
    #[error("division by zero")]
    DivisionByZero,
    /// A type cannot exist, or an operation does not apply to it.
    #[error("invalid type")]
    InvalidType,
    /// Text is not a well-formed value or expression.
    #[error("parse error")]
    Parse,
    /// Arguments do not go together: unequal lengths, an index out of bounds, an unknown name.
    #[error("invalid argument")]
    InvalidArgument,
    /// Stored data is damaged, or breaks the rules of its format.
    #[error("invalid data")]
    InvalidData,
    /// Stored data may be sound, but uses an encoding or a feature that cannot be read.
    #[error("unsupported")]
    Unsupported,
    /// The operating system refused a read or a write.
    #[error("I/O error")]
    Io,
    /// A GPU or its driver is missing, too old, out of memory, or has failed.
    #[error("GPU error")]
    Device,
    /// What the job must hold at once, such as its groups, does not fit in memory.
    #[error("out of memory")]
    OutOfMemory,
}

/// What went wrong and, where it is known, in which file, column and row.
#[derive(thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Debug, thiserror::Error)]
struct Details {
    kind: ErrorKind,
    message: String,
    file: Option<String>,
    column: Option<String>,
    row: Option<u64>,
    excerpt: Option<String>,
    source: Option<std::io::Error>,
}

impl Error {
    /// Creates an error. The message says what happened and, if it can, what to do about it.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            file: None,
            column: None,
            row: None,
            excerpt: None,
            source: None,
        }))
    }

    /// Wraps an I/O error. `action` is what failed, such as `cannot open ledger.csv`.
    #[cold]
    pub fn io(action: impl fmt::Display, source: std::io::Error) -> Self {
        let mut error = Self::new(ErrorKind::Io, format!("{action}: {source}"));
        error.0.source = Some(source);
        error
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message, without the cause, column and row.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// In a table of several files, the one in which the error arose. The row counts from its start.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The column in which the error arose.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// The first failing row, counted from zero.
    pub fn row(&self) -> Option<u64> {
        self.0.row
    }

    /// For an error in an expression, two lines: its text, and a mark under the faulty part. They
    /// hold no other control character, and `Display` leaves them out.
    pub fn excerpt(&self) -> Option<&str> {
        self.0.excerpt.as_deref()
    }

    /// Names the column, unless one is already named.
    #[must_use]
    pub fn in_column(mut self, column: &str) -> Self {
        self.0.column.get_or_insert_with(|| column.to_owned());
        self
    }

    /// Names the row.
    #[must_use]
    pub fn at_row(mut self, row: usize) -> Self {
        self.0.row = Some(row as u64);
        self
    }

    /// Moves the row on by `rows`, for an error from a part that starts there.
    #[must_use]
    pub fn offset_row(mut self, rows: u64) -> Self {
        self.0.row = self.0.row.map(|row| row.saturating_add(rows));
        self
    }

    /// Forgets the row, for an error about a value that belongs to no single row.
    #[must_use]
    pub fn without_row(mut self) -> Self {
        self.0.row = None;
        self
    }

    /// Appends advice to the message.
    #[must_use]
    pub fn with_hint(mut self, hint: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {hint}", self.0.message);
        self
    }
}

#[easy_ext::ext(ErrorInternals)]
#[doc(hidden)]
pub impl Error {
    /// For a caller who knows that the advice so far cannot be followed.
    fn with_other_hint(mut self, hint: &str) -> Error {
        let problem = self.message().find("; ").unwrap_or(self.message().len());
        self.0.message.truncate(problem);
        self.with_hint(hint)
    }

    /// Names the file, unless one is already named.
    fn in_file(mut self, file: &str) -> Error {
        self.0.file.get_or_insert_with(|| file.to_owned());
        self
    }

    fn with_excerpt(mut self, excerpt: String) -> Error {
        self.0.excerpt = Some(excerpt);
        self
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}: ")?;
        }
        write!(f, "{}", self.kind)?;
        match (&self.column, self.row) {
            (Some(column), Some(row)) => write!(f, " in column `{column}`, row {row}")?,
            (Some(column), None) => write!(f, " in column `{column}`")?,
            (None, Some(row)) => write!(f, " in row {row}")?,
            (None, None) => {}
        }
        write!(f, ": {}", self.message)
    }
}

// `main` and `unwrap` print this form, so it reads like the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Builds an [`Error`] from the name of an [`ErrorKind`] and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns the [`error!`] with these arguments.
#[macro_export]
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error!($($arguments)+))
    };
}
