//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser};

const EXAMPLES: &str = "\
Examples:
  decilane eval ledger.csv \"sum(round(amount * rate, 2, 'half_even')) as tax\"
  decilane eval ledger.parquet account 'amount * 1.25 as gross' --where 'amount > 0' -o gross.csv
  decilane convert ledger.csv ledger.parquet --type 'amount=decimal(18,2)'";

const LANGUAGE: &str = "\
Expressions:
  + - * / %   = != < <= > >=   and or not   is [not] null   between   in   case when
  round(x, scale, 'mode')   multiply(a, b, scale, 'mode')   divide(a, b, scale, 'mode')
  abs   coalesce   cast(x as decimal(p,s))   sum   avg   min   max   count
  \"a column\"   'text'   date '2026-01-31'

Rounding modes: half_even, half_up (the default), half_down, up, down, ceiling, floor.
Put `--` before an expression that starts with `-`.";

/// Exact decimal arithmetic, up to 76 digits, on CSV, Parquet and Arrow files.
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
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
        #[command(flatten)]
        style: Style,
    },
    /// Copy a table to another format
    Convert {
        #[command(flatten)]
        input: Input,
        /// The file to write, or `-` for CSV on standard output
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        style: Style,
    },
}

#[derive(Args)]
pub(crate) struct Input {
    /// A .csv, .tsv, .parquet or .arrow file, or `-` for CSV on standard input
    pub(crate) file: PathBuf,
    /// Read a column as this type, such as 'price=decimal(18,2)'
    #[arg(long = "type", value_name = "COL=TYPE", value_parser = split_declaration)]
    pub(crate) types: Vec<(String, String)>,
}

#[derive(Args)]
pub(crate) struct Style {
    /// Write CSV text as it is, even where a spreadsheet would run it as a formula
    #[arg(long)]
    pub(crate) verbatim: bool,
}

fn split_declaration(text: &str) -> Result<(String, String), &'static str> {
    let (column, dtype) =
        text.rsplit_once('=').ok_or("expected COL=TYPE, such as 'price=decimal(18,2)'")?;
    Ok((column.trim().trim_matches('"').to_owned(), dtype.to_owned()))
}
