//! What each command does.

use std::io::{self, IsTerminal};
use std::path::Path;

use decilane::files::{Scan, ScanOptions, TableReader, TableWriter, WriteOptions};
use decilane::{Batch, Error, Query, Result, Schema};

use crate::arguments::{Command, Input, Style};
use crate::table;

/// The name that stands for standard input or output.
const STANDARD: &str = "-";

pub(crate) fn run(command: Command) -> Result<()> {
    match command {
        Command::Eval { input, expressions, filters, output, style } => {
            let query = filters
                .iter()
                .try_fold(Query::parse(expressions)?, |query, filter| query.filter(filter))?;
            let scan = scan(&input, query.columns())?;
            match query.plan(scan.schema()) {
                Ok(plan) => write(plan.schema(), plan.run(scan), output.as_deref(), &style),
                Err(error) => Err(scan.explain(error)),
            }
        }
        Command::Convert { input, output, style } => {
            let scan = scan(&input, None)?;
            write(&scan.schema().clone(), scan, Some(&output), &style)
        }
    }
}

fn scan(input: &Input, columns: Option<Vec<&str>>) -> Result<Scan> {
    let mut options =
        columns.map_or(ScanOptions::new(), |columns| ScanOptions::new().columns(columns));
    for (column, dtype) in &input.types {
        options =
            options.dtype(column, dtype.parse().map_err(|error: Error| error.in_column(column))?);
    }
    let table = if input.file == Path::new(STANDARD) {
        TableReader::from_csv(io::stdin().lock())
    } else {
        TableReader::open(&input.file)
    };
    table?.scan(&options)
}

fn write(
    schema: &Schema,
    batches: impl Iterator<Item = Result<Batch>>,
    output: Option<&Path>,
    style: &Style,
) -> Result<()> {
    let options = WriteOptions::new().verbatim(style.verbatim);
    let mut writer = match output {
        None if io::stdout().is_terminal() => {
            return table::print(schema, batches, &mut io::stdout().lock());
        }
        Some(path) if path != Path::new(STANDARD) => TableWriter::create(path, schema, &options)?,
        _ => TableWriter::to_csv(io::stdout(), schema, &options),
    };
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.finish()
}
