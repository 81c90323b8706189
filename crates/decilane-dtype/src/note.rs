//! What a user should know of a call that has succeeded.

use std::fmt;

/// The subject of a [`Note`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NoteKind {
    /// A quotient that nothing rounds has lost digits that are not zero.
    TruncatedQuotient,
    /// A Vortex edition has left wide decimals uncompressed.
    UncompressedColumns,
    /// Text was read in the likelier of two ways, such as `-2.000` with a decimal point.
    GuessedNotation,
    /// The first line of a file was taken for its header, and looks like data.
    HeaderLikeData,
    /// The last row above a footer was read as data, and looks like totals.
    TotalsLikeData,
    /// Keys that are written differently, such as `4.1` and `4.10`, are the same number.
    MergedKeys,
    /// A time without a zone was compared with one that has a zone, and was taken to be in UTC.
    AssumedUtc,
    /// A Parquet file has decimals of more than 38 digits, which other tools read wrongly or not at all.
    WideParquet,
}

/// A remark on a result that may not be what was meant, and what to write instead. It is one line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    kind: NoteKind,
    message: String,
}

impl Note {
    /// The subject.
    pub fn kind(&self) -> NoteKind {
        self.kind
    }
}

#[easy_ext::ext(NoteInternals)]
#[doc(hidden)]
pub impl Note {
    fn on(kind: NoteKind, message: &str) -> Note {
        // It quotes names and expressions, which may hold line breaks.
        Note { kind, message: message.replace(char::is_control, " ") }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
