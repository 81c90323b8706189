//! DataFusion's errors as ours.

use std::error::Error as _;
use std::io;

use datafusion::arrow::error::ArrowError;
use datafusion::common::{Column, SchemaError};
use datafusion::error::DataFusionError;
use decilane_array::internal::find_column;
use decilane_dtype::internal::ErrorInternals;
use decilane_dtype::{Error, ErrorKind, error};

use super::names::Names;
use crate::errors::with_its_cause_alone;

/// What DataFusion puts before the name of a table.
const DEFAULT_SCHEMA: &str = "datafusion.public.";

/// How it names an expression that it computes once for several outputs.
const SHARED_EXPRESSION: &str = "__common_expr";

const MAX_MESSAGE_CHARS: usize = 600;

pub(super) fn explained(failure: &DataFusionError, names: &Names) -> Error {
    let root = failure.find_root();
    let kind = match root {
        DataFusionError::External(cause) => match cause.downcast_ref::<Error>() {
            Some(ours) => return copy_of(ours),
            None => ErrorKind::InvalidData,
        },
        DataFusionError::SchemaError(cause, _) => match &**cause {
            SchemaError::FieldNotFound { field, valid_fields } => {
                return no_column(field, valid_fields, names);
            }
            SchemaError::AmbiguousReference { field } => {
                let name = names.spelling_of(&field.name);
                return error!(
                    InvalidArgument,
                    "more than one column is called `{name}`; put its table before it, as in `t.{name}`, or rename one with `as`"
                );
            }
            _ => ErrorKind::InvalidArgument,
        },
        DataFusionError::ResourcesExhausted(cause) => return out_of_memory(cause),
        DataFusionError::IoError(cause) => return cannot_spill(cause),
        DataFusionError::ArrowError(cause, _) => return of_arrow(cause),
        DataFusionError::Plan(cause) if cause.starts_with("table '") => {
            let name = cause.split('\'').nth(1).unwrap_or_default();
            let name = name.trim_start_matches(DEFAULT_SCHEMA).trim_start_matches("datafusion.");
            return error!(
                InvalidArgument,
                "there is no table `{name}`; a file is its path in single quotes, as in `from 'ledger.csv'`"
            );
        }
        DataFusionError::Plan(cause) if cause.contains("coerc") => ErrorKind::InvalidType,
        DataFusionError::SQL(..) => ErrorKind::Parse,
        DataFusionError::NotImplemented(cause) if cause.contains("ScalarSubquery") => {
            return error!(
                Unsupported,
                "a subquery may refer to the outer row only by `=`, and must then aggregate; write a \
                 running total as `sum(x) over (order by …)`, and the latest row as an `asof join`"
            );
        }
        DataFusionError::NotImplemented(_) => ErrorKind::Unsupported,
        _ => ErrorKind::InvalidArgument,
    };
    Error::new(kind, one_line(&root.message()))
}

/// DataFusion shares an error among the threads that wait for it.
fn copy_of(ours: &Error) -> Error {
    let system = ours.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    if let Some(cause) = system
        && let Some(action) = ours.message().strip_suffix(&format!(": {cause}"))
    {
        let copy = cause.raw_os_error().map(io::Error::from_raw_os_error);
        return Error::io(
            action,
            copy.unwrap_or_else(|| io::Error::new(cause.kind(), cause.to_string())),
        );
    }
    let copy = with_its_cause_alone(ours);
    let copy = ours.file().into_iter().fold(copy, |copy, file| copy.in_file(file));
    let copy = ours
        .column()
        .filter(|name| !name.starts_with(SHARED_EXPRESSION))
        .into_iter()
        .fold(copy, Error::in_column);
    ours.row().into_iter().fold(copy, |copy, row| copy.at_row(row as usize))
}

fn no_column(missing: &Column, in_reach: &[Column], names: &Names) -> Error {
    let name = names.spelling_of(&missing.name);
    let mut known = names.columns.clone();
    known.extend(in_reach.iter().map(|column| names.spelling_of(&column.name).to_owned()));
    let mut seen = std::collections::HashSet::new();
    known.retain(|each| seen.insert(each.clone()));
    find_column(&known, name).err().unwrap_or_else(|| match &missing.relation {
        Some(table) => {
            error!(
                InvalidArgument,
                "there is no column `{name}` in `{}`",
                names.spelling_of(table.table())
            )
        }
        None => error!(
            InvalidArgument,
            "the column `{name}` is not among those that this part of the query reads"
        ),
    })
}

fn out_of_memory(cause: &str) -> Error {
    // As in "Failed to allocate 1 MB for HashJoinInput[0] with …".
    let operator = cause.split(" for ").nth(1).and_then(|rest| rest.split(['[', ' ']).next());
    let what = match operator.unwrap_or_default() {
        name if name.contains("Join") => "a join, which holds one side in memory,".to_owned(),
        name => format!("what DataFusion's {name} cannot spill to disk"),
    };
    error!(
        OutOfMemory,
        "{what} needs more than the limit; raise `--memory-limit` (`memory_limit` in a program), or \
         give it fewer rows, columns or threads"
    )
}

fn cannot_spill(cause: &io::Error) -> Error {
    let folder = std::env::temp_dir();
    let action = format_args!("cannot spill to a temporary file in {}", folder.display());
    Error::io(action, io::Error::new(cause.kind(), cause.to_string()))
}

fn of_arrow(cause: &ArrowError) -> Error {
    match cause {
        ArrowError::DivideByZero => error!(DivisionByZero, "a divisor is zero"),
        ArrowError::ArithmeticOverflow(cause) => Error::new(ErrorKind::Overflow, one_line(cause)),
        ArrowError::CastError(cause) | ArrowError::ParseError(cause) => {
            Error::new(ErrorKind::Parse, one_line(cause))
        }
        ArrowError::IoError(_, cause) => cannot_spill(cause),
        ArrowError::ExternalError(cause) if cause.is::<Error>() => {
            copy_of(cause.downcast_ref().expect("it is one"))
        }
        other => Error::new(ErrorKind::InvalidArgument, one_line(&other.to_string())),
    }
}

fn one_line(message: &str) -> String {
    let message =
        message.replace("FixedSizeBinary(32)", "uint256").replace("While expanding wildcard, ", "");
    let words = Vec::from_iter(message.split_whitespace());
    format!("{:.MAX_MESSAGE_CHARS$}", words.join(" "))
}
