//! The command line.

use std::path::PathBuf;
use std::str::FromStr;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser};
use decilane::files::DecimalMark;
use decilane::vortex::Edition;

const EXAMPLES: &str = "\
Examples:
  decilane eval ledger.csv \"sum(round(amount * rate, 2, 'half_even')) as tax\"
  decilane eval ledger.parquet account 'amount * 1.25 as gross' --where 'amount > 0' -o gross.csv
  decilane eval ledger.parquet 'sum(amount) as total' 'count(*)' --group-by account
  decilane convert ledger.csv ledger.parquet --type 'amount=decimal(18,2)'
  decilane convert tokens.parquet tokens.vortex --edition preview2026.11.0
  decilane inspect tokens.vortex";

const CONVERT_EXAMPLES: &str = "\
Examples:
  decilane convert ledger.csv ledger.parquet --type 'amount=decimal(18,2)'
  decilane convert umsatz.csv umsatz.parquet --decimal-mark comma
  decilane convert tokens.parquet tokens.vortex --edition preview2026.11.0 --compact";

const LANGUAGE: &str = "\
Examples:
  decilane eval ledger.csv \"sum(round(amount * rate, 2, 'half_even')) as tax\"
  decilane eval ledger.parquet account 'amount * 1.25 as gross' --where 'amount > 0' -o gross.csv
  decilane eval ledger.parquet 'sum(amount) as total' 'count(*)' --group-by account

Expressions:
  + - * / %   = != < <= > >=   and or not   is [not] null   between   in   case when
  round(x, scale, 'mode')   round_to(x, step, 'mode')   floor   ceil   trunc
  multiply(a, b, scale, 'mode')   divide(a, b, scale, 'mode')   power(x, n)   sqrt   abs   sign
  coalesce   nullif   least   greatest   cast(x as decimal(p,s))   try_cast
  sum   avg   min   max   count
  \"a column\"   'text'   date '2026-01-31'

A formula is exact until it is rounded, once. A later expression may use an earlier NAME.
Rounding modes: half_even, half_up (the default), half_down, up, down, ceiling, floor.
Put `--` before an expression that starts with `-`. `@FILE` stands for the expression in that file.";

/// Exact decimal arithmetic, up to 76 digits, on CSV, Parquet, Arrow and Vortex files.
#[derive(Parser)]
#[command(name = "decilane", version, after_help = EXAMPLES)]
pub(crate) enum Command {
    /// Compute expressions over a file
    #[command(after_help = LANGUAGE)]
    Eval {
        #[command(flatten)]
        input: Input,
        /// An output column, named by `as NAME`; `*` is every input column
        #[arg(required = true, value_name = "EXPR")]
        expressions: Vec<String>,
        /// Keep only the rows in which this is true
        #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
        filters: Vec<String>,
        /// Give one row for each combination of values in these columns, sorted by them
        #[arg(long, value_name = "COL,...", value_parser = split_names)]
        group_by: Vec<Names>,
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
        /// Give a quotient that nothing rounds at least N places, rounded half to even
        /// [default: 4 more than its dividend, cut off]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i8).range(0..=76))]
        quotient_scale: Option<i8>,
        #[command(flatten)]
        style: Style,
    },
    /// Copy a table to another format
    #[command(after_help = CONVERT_EXAMPLES)]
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
    pub(crate) fn input(&self) -> &Input {
        let (Self::Eval { input, .. } | Self::Convert { input, .. } | Self::Inspect { input }) =
            self;
        input
    }

    /// Reads the command line, and exits if it is wrong.
    pub(crate) fn from_arguments() -> Self {
        let command = Self::parse();
        let (output, style) = match &command {
            Self::Eval { output, style, .. } => (output.as_ref(), style),
            Self::Convert { output, style, .. } => (Some(output), style),
            Self::Inspect { .. } => return command,
        };
        let extension = output.and_then(|path| path.extension()).unwrap_or_default();
        if (style.compact || style.edition.is_some()) && !extension.eq_ignore_ascii_case("vortex") {
            let message = "--edition and --compact need an output file that ends in .vortex";
            Self::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        command
    }
}

#[derive(Args)]
pub(crate) struct Input {
    /// A .csv, .tsv, .parquet, .arrow or .vortex file, or `-` for CSV on standard input
    pub(crate) file: PathBuf,
    /// Read a column as this type, such as 'price=decimal(18,2)'
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = split_declaration)]
    pub(crate) types: Vec<(String, String)>,
    /// `point` or `comma`, in every number that is read from text [default: as each column shows]
    #[arg(long, value_name = "MARK", value_parser = parse_name::<DecimalMark>)]
    pub(crate) decimal_mark: Option<DecimalMark>,
    /// The line of a CSV file that has the column names [default: the first that is no title]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) header_line: Option<u64>,
    /// Skip this many rows at the end of a CSV file, such as its totals; 0 keeps a row of totals
    #[arg(long, value_name = "N")]
    pub(crate) footer_rows: Option<u64>,
    /// How many threads to use; no result depends on it [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(crate) threads: Option<u16>,
    /// Print no notes
    #[arg(short, long)]
    pub(crate) quiet: bool,
}

#[derive(Args)]
pub(crate) struct Style {
    /// Write CSV text as it is, even where a spreadsheet would run it as a formula
    #[arg(long)]
    pub(crate) verbatim: bool,
    /// The Vortex edition to write; preview2026.11.0 also compresses decimals beyond 64 bits
    /// [default: core2026.08.3]
    #[arg(long, value_name = "NAME", value_parser = parse_name::<Edition>)]
    pub(crate) edition: Option<Edition>,
    /// Write a smaller Vortex file, which is slower to read
    #[arg(long)]
    pub(crate) compact: bool,
}

fn parse_name<T: FromStr<Err = decilane::Error>>(name: &str) -> Result<T, String> {
    name.parse().map_err(|error: decilane::Error| error.message().to_owned())
}

#[derive(Clone)]
pub(crate) struct Names(pub(crate) Vec<String>);

/// A name that holds a comma is in double quotes.
fn split_names(text: &str) -> Result<Names, &'static str> {
    let mut is_quoted = false;
    let names = text.split(|character| {
        is_quoted ^= character == '"';
        character == ',' && !is_quoted
    });
    let unquoted = names.map(str::trim).map(|name| {
        match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
            Some(inner) => Ok(inner.replace("\"\"", "\"")),
            None if name.is_empty() => Err("expected column names with commas between them"),
            None => Ok(name.to_owned()),
        }
    });
    unquoted.collect::<Result<_, _>>().map(Names)
}

fn split_declaration(text: &str) -> Result<(String, String), &'static str> {
    let (column, dtype) =
        text.rsplit_once('=').ok_or("expected COL=TYPE, such as 'price=decimal(18,2)'")?;
    Ok((column.trim().trim_matches('"').to_owned(), dtype.to_owned()))
}
