//! Why a column is text although it was meant as numbers or dates.
//!
//! Our rules see only a column's field, so the cause travels in its metadata.

use datafusion::arrow::datatypes::Field;
use datafusion::error::Result;
use decilane_dtype::internal::ErrorInternals;
use decilane_dtype::{Error, ErrorKind, error};
use decilane_expr::internal::Use;
use decilane_io::internal::{TypedTable, with_remedy};

use crate::errors::external;
use crate::types::is_text;

const MESSAGE: &str = "decilane.text.cause";
const KIND: &str = "decilane.text.kind";
const FILE: &str = "decilane.text.file";
const COLUMN: &str = "decilane.text.column";
const ROW: &str = "decilane.text.row";
/// The uses that would run on the text, and give a wrong result.
const MISLED: &str = "decilane.text.misled";

const USES: [Use; 9] = [
    Use::Ranked,
    Use::Compared,
    Use::Matched,
    Use::CastToNumber,
    Use::TriedAsNumber,
    Use::CastToDate,
    Use::OrderedByDate,
    Use::OrderedByString,
    Use::MatchedWithDate,
];
const KINDS: [ErrorKind; 2] = [ErrorKind::InvalidType, ErrorKind::Overflow];

pub(super) fn attached(field: Field, table: &TypedTable) -> Field {
    let Some(cause) = table.cause_of_text(field.name()) else {
        return field;
    };
    let misled = USES.iter().filter(|&&used| table.misleads(field.name(), used));
    let entries = [
        (MESSAGE, Some(cause.message().to_owned())),
        (KIND, Some(cause.kind().to_string())),
        (FILE, cause.file().map(str::to_owned)),
        (COLUMN, Some(field.name().clone())),
        (ROW, cause.row().map(|row| row.to_string())),
        (MISLED, Some(format!("{:?}", Vec::from_iter(misled)))),
    ];
    let entries = entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    field.with_metadata(std::collections::HashMap::from_iter(entries))
}

fn cause_of(field: &Field) -> Option<Error> {
    let entry = |key| field.metadata().get(key);
    let kind = KINDS.into_iter().find(|kind| entry(KIND) == Some(&kind.to_string()));
    let error =
        Error::new(kind.unwrap_or(ErrorKind::Parse), entry(MESSAGE)?).in_column(entry(COLUMN)?);
    let error = entry(ROW).and_then(|row| row.parse().ok()).into_iter().fold(error, Error::at_row);
    Some(entry(FILE).into_iter().fold(error, |error, file| error.in_file(file)))
}

/// Fails if a use of a column would be wrong. `None` is one that needs numbers or dates.
pub(crate) fn check(field: &Field, used: Option<Use>) -> Result<()> {
    let Some(cause) = cause_of(field).filter(|_| is_text(field.data_type())) else {
        return Ok(());
    };
    let Some(used) = used else {
        return Err(external(cause));
    };
    let misled = field.metadata().get(MISLED).map_or("", String::as_str);
    if !misled.split(|sign: char| !sign.is_alphabetic()).any(|name| name == format!("{used:?}")) {
        return Ok(());
    }
    Err(external(with_remedy(cause, used)))
}

/// Fails for text where a number is needed. The error names the field if that is a column.
pub(crate) fn refuse_text(field: &Field, is_column: bool) -> Result<()> {
    if !is_text(field.data_type()) {
        return Ok(());
    }
    check(field, None)?;
    let error = error!(InvalidType, "text is not an exact number; use cast(... as decimal(p,s))");
    Err(external(if is_column { error.in_column(field.name()) } else { error }))
}
