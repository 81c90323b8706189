//! One file of a table: which of its columns are wanted, and how they are read.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use decilane_array::internal::find_column;
use decilane_array::{Batch, Schema};
use decilane_dtype::{Error, Note, Result, bail};
use decilane_expr::Query;
use decilane_file::default_session;

use crate::asked::{Asked, ColumnsOfFile, FileFilter};
use crate::conversion::{Conversion, Reading};
use crate::csv::CsvSource;
use crate::format::Format;
use crate::inference::{Findings, Habits, Objection, Uses};
use crate::json::JsonSource;
use crate::progress::Progress;
use crate::row_filter::RowFilter;
use crate::source::{Source, TextForm, Wanted, spooled};
use crate::text::Text;
use crate::{OpenOptions, Scan, ScanOptions, arrow_files, vortex};

/// What is asked of a table.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) columns: Columns,
    pub(crate) options: ScanOptions,
}

#[derive(Clone)]
pub(crate) enum Columns {
    OfOptions,
    OfQuery(Arc<Asked>),
    Readable,
}

impl Request {
    pub(crate) fn query(&self) -> Option<&Query> {
        self.asked().map(|asked| &asked.query)
    }

    fn asked(&self) -> Option<&Asked> {
        match &self.columns {
            Columns::OfQuery(asked) => Some(asked),
            _ => None,
        }
    }
}

pub(crate) struct Part {
    /// The size of its file, if it has one.
    pub(crate) stored_bytes: u64,
    pub(crate) source: Box<dyn Source>,
    /// The table's columns that come from elsewhere. They hide its own of the same name.
    foreign: Vec<String>,
    /// One row, with the values of those that are wanted.
    constants: Option<Batch>,
}

/// The wanted columns, once their text has been looked at.
pub(crate) struct Examined {
    pub(crate) columns: Vec<Wanted>,
    findings: Findings,
}

/// How they are read.
pub(crate) struct Settled {
    columns: Vec<Wanted>,
    readings: Vec<Reading>,
    pub(crate) notes: Vec<Note>,
}

/// The names of the columns, in lower case, as [`Settled::only`] takes them.
pub(crate) fn folded_names(schema: &Schema) -> HashSet<String> {
    schema.fields().iter().map(|field| field.name().to_lowercase()).collect()
}

pub(crate) fn open_file(path: &Path) -> Result<File> {
    let cannot_open = |cause| Error::io(format_args!("cannot open {}", path.display()), cause);
    let file = File::open(path).map_err(cannot_open)?;
    match file.metadata().map_err(cannot_open)?.is_dir() {
        true => Err(cannot_open(std::io::ErrorKind::IsADirectory.into())),
        false => Ok(file),
    }
}

impl Part {
    pub(crate) fn new(source: Box<dyn Source>) -> Self {
        Self { stored_bytes: 0, source, foreign: Vec::new(), constants: None }
    }

    pub(crate) fn open(path: &Path, options: &OpenOptions) -> Result<Self> {
        let file = open_file(path)?;
        let format = options.format.map_or_else(|| Format::of(path, "format"), Ok)?;
        let name = path.display().to_string();
        let is_regular = file.metadata().is_ok_and(|metadata| metadata.is_file());
        Self::of_file(if is_regular { file } else { spooled(file, &name)? }, name, format, options)
    }

    pub(crate) fn of_file(
        file: File,
        name: String,
        format: Format,
        options: &OpenOptions,
    ) -> Result<Self> {
        let text = |file, compression| Text::open(file, &name, compression, options.encoding);
        let is_strict = !options.is_for_several_formats;
        if is_strict && !matches!(format, Format::Csv { .. }) {
            options.csv.check_unused()?;
        }
        let stored_bytes = file.metadata().map_or(0, |metadata| metadata.len());
        let source: Box<dyn Source> = match format {
            Format::Csv { delimiter, compression } => {
                Box::new(CsvSource::open(text(file, compression)?, delimiter, options.csv)?)
            }
            Format::JsonLines { compression } => Box::new(JsonSource::open(
                text(file, compression)?,
                &options.json_keys,
                &options.progress,
            )?),
            _ if is_strict && options.encoding.is_some() => {
                bail!(InvalidArgument, "only CSV and JSON have an encoding, and {name} is neither")
            }
            Format::Parquet => arrow_files::open_parquet(file, name)?,
            Format::ArrowFile | Format::ArrowStream => arrow_files::open_ipc(file, name)?,
            Format::Vortex => {
                vortex::open(file, &name, &options.session.clone().unwrap_or_else(default_session))?
            }
        };
        Ok(Self { stored_bytes, ..Self::new(source) })
    }

    pub(crate) fn beside(self, foreign: Vec<String>, constants: Option<Batch>) -> Self {
        Self { foreign, constants, ..self }
    }

    /// The positions in the source of the columns that nothing hides.
    pub(crate) fn own_columns(&self) -> Vec<(usize, String)> {
        let hidden = HashSet::<_>::from_iter(self.foreign.iter().map(|name| name.to_lowercase()));
        let all = self.source.column_names().into_iter().enumerate();
        all.filter(|(_, name)| hidden.is_empty() || !hidden.contains(&name.to_lowercase()))
            .collect()
    }

    pub(crate) fn column_names(&self) -> Vec<String> {
        self.own_columns().into_iter().map(|(_, name)| name).chain(self.foreign.clone()).collect()
    }

    fn wanted(&self, request: &Request) -> Result<Vec<Wanted>> {
        let (own, names) = (self.own_columns(), self.column_names());
        let mut positions = match (&request.columns, &request.options.columns) {
            (Columns::OfQuery(asked), _) => asked.positions_in(&names)?,
            (Columns::OfOptions, Some(wanted)) => {
                wanted.iter().map(|name| find_column(&names, name)).collect::<Result<_>>()?
            }
            (Columns::OfOptions, None) => Vec::from_iter(0..own.len()),
            (Columns::Readable, _) => (0..own.len())
                .filter(|&at| self.source.unreadable_type(own[at].0).is_none())
                .collect(),
        };
        positions.retain(|&position| position < own.len());
        positions.sort_unstable();
        positions.dedup();

        let mut declared = vec![None; names.len()];
        for (name, dtype) in &request.options.dtypes {
            declared[find_column(&names, name)?] = Some(dtype.clone());
        }
        let mut uses = vec![Uses::default(); names.len()];
        if let Some(asked) = request.asked() {
            for (name, used) in asked.column_uses(&names)? {
                uses[find_column(&names, &name)?].add(used);
            }
        }
        let mut spellings = HashMap::<String, usize>::new();
        let columns = positions.into_iter().map(|at| {
            let (position, name) = own[at].clone();
            // Names that differ only in letter case, or not at all, are told apart by their order.
            let earlier = spellings.entry(name.to_lowercase()).and_modify(|count| *count += 1);
            let key = format!("{} {}", earlier.or_default(), name.to_lowercase());
            let form = self.source.text_form(position);
            let is_typed_at_once = request.options.types_at_once && form != Some(TextForm::Stored);
            let uses = if is_typed_at_once { Uses::of_values() } else { uses[at] };
            let declared = declared[at].take();
            Wanted { position, name, key, declared, form, uses, is_typed_at_once }
        });
        Ok(columns.collect())
    }

    pub(crate) fn gains_by_trial(&self, request: &Request) -> bool {
        let conventions = &request.options.conventions;
        self.wanted(request).is_ok_and(|columns| self.source.gains_by_trial(&columns, conventions))
    }

    /// It takes its share of `progress`.
    pub(crate) fn examine(
        &mut self,
        request: &Request,
        progress: &mut Progress,
    ) -> Result<Examined> {
        let columns = self.wanted(request).map_err(|error| {
            let is_missing = error.message().starts_with("there is no column");
            if is_missing { self.source.explain_missing_column(error) } else { error }
        })?;
        let findings = self.source.examine(&columns, &request.options, progress)?;
        Ok(Examined { columns, findings })
    }

    pub(crate) fn scan_alone(&mut self, request: &Request) -> Result<Scan> {
        let mut progress = request.options.progress.clone();
        let settled = self.examine(request, &mut progress)?.settle(&request.options)?;
        self.scan(&settled, request, progress)
    }

    pub(crate) fn scan(
        &mut self,
        settled: &Settled,
        request: &Request,
        progress: Progress,
    ) -> Result<Scan> {
        let filter =
            request.asked().map(|asked| self.filter_for(asked, settled)).unwrap_or_default();
        let mut scan = self.source.scan(&settled.columns, filter, progress)?;
        scan.conversion =
            settled.conversion(scan.schema(), self.constants.as_ref(), request)?.into();
        scan.notes.clone_from(&settled.notes);
        for (name, objection) in settled.objections() {
            scan.objections.add(name, objection.clone());
        }
        Ok(scan)
    }

    fn filter_for(&self, asked: &Asked, settled: &Settled) -> RowFilter {
        let columns =
            ColumnsOfFile { stored: self.source.column_names(), foreign: self.foreign.clone() };
        let FileFilter { rows, tested } = asked.filter_for(columns);
        // A file's ranges are in its own types, whose order another type need not keep.
        let tests_new_type =
            (settled.columns.iter().zip(&settled.readings)).any(|(column, reading)| {
                reading.new_type().is_some() && tested.contains(&column.position)
            });
        if tests_new_type { RowFilter::default() } else { rows }
    }
}

impl Examined {
    pub(crate) fn habits(&self) -> Habits {
        self.findings.habits(&self.columns)
    }

    pub(crate) fn settle(self, options: &ScanOptions) -> Result<Settled> {
        let table = options.table_habits.as_deref();
        let conclusion = self.findings.conclude(&self.columns, table, &options.conventions)?;
        let readings = self.columns.iter().zip(conclusion.verdicts);
        let readings = readings
            .map(|(column, verdict)| Reading { declared: column.declared.clone(), verdict });
        Ok(Settled { readings: readings.collect(), columns: self.columns, notes: conclusion.notes })
    }
}

impl Settled {
    /// For only the columns whose names, in lower case, are among these.
    pub(crate) fn only(&self, names: &HashSet<String>) -> Self {
        let all = self.columns.iter().zip(&self.readings);
        let kept = all.filter(|(column, _)| names.contains(&column.name.to_lowercase()));
        let (columns, readings) = kept.map(|(column, how)| (column.clone(), how.clone())).unzip();
        Self { columns, readings, notes: Vec::new() }
    }

    /// `stored` are the wanted columns, as the format gives them.
    pub(crate) fn conversion(
        &self,
        stored: &Schema,
        constants: Option<&Batch>,
        request: &Request,
    ) -> Result<Conversion> {
        let conversion =
            Conversion::new(stored.clone(), &self.readings, request.options.conventions.clone());
        constants.into_iter().try_fold(conversion, Conversion::with_constants)
    }

    /// Each with the name of its column.
    pub(crate) fn objections(&self) -> impl Iterator<Item = (&str, &Objection)> {
        self.columns.iter().zip(&self.readings).filter_map(|(column, reading)| {
            Some((&column.name[..], reading.verdict.as_ref()?.objection.as_ref()?))
        })
    }
}
