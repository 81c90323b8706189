//! The command line.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, CommandFactory, Parser};
use decilane::DType;
use decilane::vortex::Edition;

use crate::key_list::KeyList;
use crate::settings::{Flags, Reading, Writing};
use crate::sql_clauses::{SqlClauses, advice_to_use_sql};

pub(crate) const QUOTE_HINT: &str = "if the shell has expanded a pattern, put it in quotes, as in \
    'ledger/*.csv', and its files are read as one table";

const OVERVIEW: &str = "\
Examples:
  decilane eval ledger.csv \"sum(round(amount * rate, 2, 'half_even')) as tax\"
  decilane eval 'bank/*.csv' \"date_trunc('month', paid) as month\" 'sum(amount)' --group-by month
  decilane convert ledger.csv ledger.parquet --type 'amount=decimal(18,2)'
  decilane convert ledger.parquet tokens.vortex --edition preview2026.11.0
  decilane inspect tokens.vortex

Expressions:
  + - * / %   = != < <= > >=   and or not   is [not] null   between   in   case when
  round(x, scale, 'mode')   round_to(x, step, 'mode')   floor   ceil   trunc
  multiply(a, b, scale, 'mode')   divide(a, b, scale, 'mode')   power(x, n)   sqrt   abs   sign
  coalesce   nullif   least   greatest   cast(x as decimal(p,s))   try_cast
  date_trunc('month', d)   year   month   day   sum   avg   min   max   count
  \"a column\"   'text'   date '2026-01-31'

A formula is exact until it is rounded, once. A later expression may use an earlier NAME.
Rounding modes: half_even, half_up (the default), half_down, up, down, ceiling, floor.
Put `--` before an expression that starts with `-`. `@FILE` stands for the expression in that file.";

const EVAL_EXAMPLE: &str = "\
Example (`decilane --help` lists the functions):
  decilane eval ledger.csv \"sum(round(amount * rate, 2, 'half_even')) as tax\"";

const SQL_EXAMPLE: &str = "\
Example:
  decilane sql \"select account, sum(amount) as total from 'ledger.csv' group by 1 order by 2 desc\"";

/// Exact decimal arithmetic, up to 76 digits, on CSV, JSON, Parquet, Arrow and Vortex files.
#[derive(Parser)]
#[command(name = "decilane", version, after_help = OVERVIEW)]
pub(crate) enum Command {
    /// Compute expressions over a file
    #[command(after_help = EVAL_EXAMPLE)]
    Eval {
        #[command(flatten)]
        input: Input,
        /// An output column, named by `as NAME`; `*` is every input column
        #[arg(required = true, value_name = "EXPR")]
        expressions: Vec<String>,
        /// Keep only the rows in which this is true
        #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
        filters: Vec<String>,
        /// Give a row for each value of these columns, NAMEs or EXPRs
        #[arg(long, value_name = "KEY,...", value_parser = KeyList::parse)]
        group_by: Vec<KeyList>,
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
        /// Round a bare quotient half to even, to at least N places
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i8).range(0..=76))]
        quotient_scale: Option<i8>,
        #[command(flatten)]
        clauses: SqlClauses,
        #[command(flatten)]
        style: Style,
    },
    /// Run an SQL query, with joins, windows and ordering
    #[command(after_help = SQL_EXAMPLE)]
    Sql {
        /// A query, whose tables are paths in single quotes
        #[arg(required_unless_present = "file")]
        query: Option<String>,
        /// Read the query from this file
        #[arg(short, long, conflicts_with = "query")]
        file: Option<PathBuf>,
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
        /// Let sorts and groups spill to disk past this size, such as 1G
        #[arg(long, value_name = "SIZE", value_parser = crate::sql::memory_limit)]
        memory_limit: Option<usize>,
        /// Give a bare quotient at least N places [default: 18]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i8).range(0..=76))]
        quotient_scale: Option<i8>,
        #[command(flatten)]
        reading: ReadingOptions,
        #[command(flatten)]
        style: Style,
    },
    /// Copy a table to another format
    #[command(
        after_help = "Example:\n  decilane convert ledger.csv ledger.parquet --type 'amount=decimal(18,2)'"
    )]
    Convert {
        #[command(flatten)]
        input: Input,
        /// The file to write, or `-` for CSV on standard output
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        style: Style,
    },
    /// Show each column's type, nulls and range, and how a Vortex file stores it
    #[command(after_help = "Example:\n  decilane inspect tokens.vortex")]
    Inspect {
        #[command(flatten)]
        input: Input,
    },
}

impl Command {
    pub(crate) fn reading(&self) -> &ReadingOptions {
        match self {
            Self::Eval { input, .. } | Self::Convert { input, .. } | Self::Inspect { input } => {
                &input.reading
            }
            Self::Sql { reading, .. } => reading,
        }
    }

    /// Reads the command line, and exits if it is wrong.
    pub(crate) fn from_arguments() -> Self {
        let command = Self::try_parse().unwrap_or_else(|error| with_quote_hint(error).exit());
        if let Some(message) = advice_to_use_sql(&command) {
            clap::Error::raw(ErrorKind::UnknownArgument, message).exit();
        }
        let (output, style) = match &command {
            Self::Eval { output, style, .. } | Self::Sql { output, style, .. } => {
                (output.as_deref(), style)
            }
            Self::Convert { output, style, .. } => (Some(output.as_path()), style),
            Self::Inspect { .. } => return command,
        };
        if (style.compact || style.edition.is_some()) && !style.flags.settings.writes_vortex(output)
        {
            let message = "--edition and --compact need an output file that ends in .vortex";
            Self::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        command
    }
}

/// An argument too many that names a file is most likely from a pattern.
fn with_quote_hint(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(surplus)) = error.get(ContextKind::InvalidArg)
        && error.kind() == ErrorKind::UnknownArgument
        && (Path::new(surplus).exists()
            || Path::new(surplus).extension().is_some() && !surplus.starts_with('-'))
    {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![QUOTE_HINT.into()]));
    }
    error
}

#[derive(Args)]
pub(crate) struct Input {
    /// A .csv, .jsonl, .parquet, .arrow or .vortex file, a folder, a quoted pattern or `-`
    pub(crate) file: PathBuf,
    #[command(flatten)]
    pub(crate) reading: ReadingOptions,
}

#[derive(Args)]
pub(crate) struct ReadingOptions {
    /// Read a column as this type, such as 'price=decimal(18,2)'
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = split_declaration)]
    pub(crate) types: Vec<(String, String)>,
    #[command(flatten)]
    pub(crate) flags: Flags<Reading>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) threads: Option<u16>,
    /// Print no notes
    #[arg(short, long)]
    pub(crate) quiet: bool,
}

impl ReadingOptions {
    pub(crate) fn declared_types(&self) -> decilane::Result<Vec<(String, DType)>> {
        let parsed = self.types.iter().map(|(column, name)| {
            let dtype = name.parse().map_err(|error: decilane::Error| error.in_column(column))?;
            Ok((column.clone(), dtype))
        });
        parsed.collect()
    }
}

#[derive(Args)]
pub(crate) struct Style {
    #[command(flatten)]
    pub(crate) flags: Flags<Writing>,
    /// The Vortex edition; preview2026.11.0 packs wide decimals too
    #[arg(long, value_name = "NAME", value_parser = parse_name::<Edition>)]
    pub(crate) edition: Option<Edition>,
    /// Write a smaller Vortex file, which is slower to read
    #[arg(long)]
    pub(crate) compact: bool,
}

fn parse_name<T: FromStr<Err = decilane::Error>>(name: &str) -> Result<T, String> {
    name.parse().map_err(|error: decilane::Error| error.message().to_owned())
}

fn split_declaration(text: &str) -> Result<(String, String), &'static str> {
    let (column, dtype) =
        text.rsplit_once('=').ok_or("expected COL=TYPE, such as 'price=decimal(18,2)'")?;
    Ok((column.trim().trim_matches('"').to_owned(), dtype.to_owned()))
}
