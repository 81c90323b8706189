//! What each command does.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use decilane::files::{ScanOptions, TableReader, TableWriter};
use decilane::vortex::VortexOptions;
use decilane::{Batch, Error, ErrorKind, Note, Query, Result, Schema};
use encoding_rs_io::DecodeReaderBytes;

use crate::arguments::{Command, Input, QUOTE_HINT, Style};
use crate::progress::Bar;
use crate::{inspect, table};

/// The name that stands for standard input or output.
const STANDARD: &str = "-";

/// More than any expression may have, so that a longer file is refused without being read.
const MAX_ARGUMENT_BYTES: u64 = 32 << 20;

pub(crate) fn run(command: Command) -> Result<()> {
    // This thread is one of the pool's, so that `--threads` counts it.
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(command.input().threads.map_or(0, usize::from));
    (pool.use_current_thread().build_global()).map_err(|cause| {
        Error::io("cannot start threads; try fewer with --threads", io::Error::other(cause))
    })?;
    let bar = Bar::new();
    let options = scan_options(command.input())?.progress(bar.observer());
    let is_quiet = command.input().quiet;
    let notes = match command {
        Command::Eval { input, expressions, filters, group_by, output, quotient_scale, style } => {
            let hinted = quote_hint(&input.file, &expressions[0]);
            let expressions = expressions.into_iter().map(spelt_out).collect::<Result<Vec<_>>>()?;
            let query = Query::parse(expressions)
                .map_err(&hinted)?
                .group_by(group_by.into_iter().flat_map(|names| names.0));
            let query = filters
                .into_iter()
                .try_fold(query, |query, filter| query.filter(&spelt_out(filter)?))?;
            let query = quotient_scale.into_iter().fold(query, Query::quotient_scale);
            let scan = open(&input)?.scan_for(&query, &options).map_err(&hinted)?;
            let (plan, of_reading) = (scan.plan(&query)?, scan.notes());
            let of_writing = write(plan.schema(), plan.run(scan), output.as_deref(), &style, &bar)?;
            [of_reading, plan.notes(), of_writing].concat()
        }
        Command::Convert { input, output, style } => {
            let scan = open(&input)?.scan(&options)?;
            [scan.notes(), write(&scan.schema().clone(), scan, Some(&output), &style, &bar)?]
                .concat()
        }
        Command::Inspect { input } => {
            let summary = open(&input)?.summarize(&options)?;
            bar.clear();
            inspect::print(&summary, &mut io::stdout().lock())?;
            summary.notes
        }
    };
    bar.clear();
    if !is_quiet {
        for note in notes {
            // The output is whole, so a note that cannot be shown is no failure.
            let _ = writeln!(io::stderr(), "note: {note}");
        }
    }
    Ok(())
}

/// What an error needs if the first expression is another file like the input.
fn quote_hint(file: &Path, expression: &str) -> impl Fn(Error) -> Error + use<> {
    let other = Path::new(expression);
    let is_sibling =
        other.exists() && other.extension() == file.extension() && other.is_dir() == file.is_dir();
    move |error| match error.kind() {
        ErrorKind::Parse | ErrorKind::InvalidArgument if is_sibling && error.row().is_none() => {
            let problem = "the first expression is the name of a file";
            Error::new(ErrorKind::InvalidArgument, problem).with_hint(QUOTE_HINT)
        }
        _ => error,
    }
}

/// An expression, or the text of the file that `@FILE` names.
fn spelt_out(argument: String) -> Result<String> {
    let Some(path) = argument.strip_prefix('@') else {
        return Ok(argument);
    };
    let mut text = String::new();
    // The decoder follows a byte-order mark, which editors on Windows write.
    let read = File::open(path).and_then(|file| {
        DecodeReaderBytes::new(file.take(MAX_ARGUMENT_BYTES)).read_to_string(&mut text)
    });
    read.map_err(|cause| Error::io(format_args!("cannot read an expression from {path}"), cause))?;
    Ok(text)
}

fn scan_options(input: &Input) -> Result<ScanOptions> {
    let mut options = input.flags.settings.scan.clone();
    for (column, dtype) in &input.types {
        options =
            options.dtype(column, dtype.parse().map_err(|error: Error| error.in_column(column))?);
    }
    Ok(options)
}

fn open(input: &Input) -> Result<TableReader> {
    let options = &input.flags.settings.open;
    match input.file == Path::new(STANDARD) {
        true => TableReader::from_stream(io::stdin().lock(), options),
        false => TableReader::open_with(&input.file, options),
    }
}

fn write(
    schema: &Schema,
    batches: impl Iterator<Item = Result<Batch>>,
    output: Option<&Path>,
    style: &Style,
    bar: &Bar,
) -> Result<Vec<Note>> {
    let file = output.filter(|path| *path != Path::new(STANDARD));
    // Rows on standard output may reach the same terminal, through a pipe too.
    let batches = batches.inspect(|_| {
        if file.is_none() {
            bar.clear();
        }
    });
    let edition = style.edition.clone().unwrap_or_default();
    let vortex = VortexOptions::new().edition(edition).compact(style.compact);
    let options = style.flags.settings.write.clone().vortex(vortex);
    let mut writer = match file {
        Some(path) => TableWriter::create(path, schema, &options)?,
        None if output.is_none() && io::stdout().is_terminal() => {
            return table::print(schema, batches, &mut io::stdout().lock()).map(|()| Vec::new());
        }
        None => TableWriter::to_stream(io::stdout(), schema, &options)?,
    };
    for batch in batches {
        writer.write(&batch?)?;
    }
    Ok(writer.finish()?.notes)
}
