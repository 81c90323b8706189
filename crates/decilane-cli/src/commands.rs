//! What each command does.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use decilane::files::{Scan, ScanOptions, TableReader};
use decilane::{Error, ErrorKind, Note, Query, Result};
use decilane_expr::internal::QueryInternals;
use decilane_io::internal::TableReaderInternals;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::arguments::{Command, Input, QUOTE_HINT, ReadingOptions};
use crate::destination::{Destination, STANDARD};
use crate::progress::Bar;
use crate::{inspect, sql};

/// More than any expression may have, so that a longer file is refused without being read.
const MAX_ARGUMENT_BYTES: u64 = 32 << 20;

pub(crate) fn run(command: Command) -> Result<()> {
    // This thread is one of the pool's, so that `--threads` counts it.
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(command.reading().threads.map_or(0, usize::from));
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let pool = pool.start_handler(crate::allocator::skip_small_pages);
    (pool.use_current_thread().build_global()).map_err(|cause| {
        Error::io("cannot start threads; try fewer with --threads", io::Error::other(cause))
    })?;
    let bar = Bar::new();
    let options = scan_options(command.reading())?.progress(bar.observer());
    let is_quiet = command.reading().quiet;
    let notes = match command {
        Command::Eval {
            input,
            expressions,
            filters,
            group_by,
            output,
            quotient_scale,
            style,
            ..
        } => {
            let hinted = quote_hint(&input.file, &expressions[0]);
            let expressions = expressions.into_iter().map(spelt_out).collect::<Result<Vec<_>>>()?;
            let query = Query::parse(expressions).map_err(&hinted)?;
            let keys = group_by.into_iter().flat_map(|list| list.0);
            let query =
                keys.fold(query, |query, key| query.group_by_columns_or(key.as_columns, key.text));
            let query = filters
                .into_iter()
                .try_fold(query, |query, filter| query.filter(&spelt_out(filter)?))?;
            let query = quotient_scale.into_iter().fold(query, Query::quotient_scale);
            let destination = Destination { output: output.as_deref(), style: &style, bar: &bar };
            evaluate(open(&input)?, &query, &options, destination).map_err(&hinted)?
        }
        Command::Sql { query, file, output, memory_limit, quotient_scale, reading, style } => {
            let query = match file {
                Some(path) if path == Path::new(STANDARD) => decoded(io::stdin().lock())
                    .map_err(|cause| Error::io("cannot read a query from the input", cause))?,
                Some(path) => text_of(&path, "a query")?,
                None => query.unwrap_or_default(),
            };
            let destination = Destination { output: output.as_deref(), style: &style, bar: &bar };
            sql::run(sql::Call { query, memory_limit, quotient_scale, reading }, destination)?
        }
        Command::Convert { input, output, style } => {
            let destination = Destination { output: Some(&output), style: &style, bar: &bar };
            let copy = |scan: Scan| {
                Ok([scan.notes(), destination.write(&scan.schema().clone(), scan)?].concat())
            };
            match destination.file() {
                Some(_) => open(&input)?.with_scan(None, &options, copy)?,
                None => copy(open(&input)?.scan(&options)?)?,
            }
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

/// Rows on standard output cannot be taken back, so they never come from a job that may start again.
fn evaluate(
    reader: TableReader,
    query: &Query,
    options: &ScanOptions,
    destination: Destination<'_>,
) -> Result<Vec<Note>> {
    if destination.file().is_none() && query.is_aggregate() {
        let (notes, schema, totals) = reader.with_scan(Some(query), options, |scan| {
            let (plan, of_reading) = (scan.plan(query)?, scan.notes());
            let totals = plan.run(scan).collect::<Result<Vec<_>>>()?;
            Ok(([of_reading, plan.notes()].concat(), plan.schema().clone(), totals))
        })?;
        return Ok([notes, destination.write(&schema, totals.into_iter().map(Ok))?].concat());
    }
    let job = |scan: Scan| {
        let (plan, of_reading) = (scan.plan(query)?, scan.notes());
        let of_writing = destination.write(plan.schema(), plan.run(scan))?;
        Ok([of_reading, plan.notes(), of_writing].concat())
    };
    match destination.file() {
        Some(_) => reader.with_scan(Some(query), options, job),
        None => job(reader.scan_for(query, options)?),
    }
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
    match argument.strip_prefix('@') {
        Some(path) => text_of(Path::new(path), "an expression"),
        None => Ok(argument),
    }
}

fn text_of(path: &Path, what: &str) -> Result<String> {
    let cannot_read =
        |cause| Error::io(format_args!("cannot read {what} from {}", path.display()), cause);
    File::open(path).and_then(decoded).map_err(cannot_read)
}

/// The decoder follows a byte-order mark, which editors on Windows write.
fn decoded(bytes: impl Read) -> io::Result<String> {
    io::read_to_string(
        DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes.take(MAX_ARGUMENT_BYTES)),
    )
}

fn scan_options(reading: &ReadingOptions) -> Result<ScanOptions> {
    let declared = reading.declared_types()?.into_iter();
    let options = reading.flags.settings.scan.clone();
    Ok(declared.fold(options, |options, (column, dtype)| options.dtype(column, dtype)))
}

fn open(input: &Input) -> Result<TableReader> {
    let options = &input.reading.flags.settings.open;
    match input.file == Path::new(STANDARD) {
        true => TableReader::from_stream(io::stdin().lock(), options),
        false => TableReader::open_with(&input.file, options),
    }
}
