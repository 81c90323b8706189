//! A table whose types are settled before it is known what will be asked of it.

use std::sync::{Mutex, PoisonError};

use decilane_array::internal::find_column;
use decilane_array::{Field, Schema};
use decilane_dtype::{Error, Note, Result};
use decilane_expr::Query;
use decilane_expr::internal::{QueryInternals, Use};

use crate::asked::Asked;
use crate::files::{Member, SettledFiles};
use crate::inference::Objections;
use crate::part::{Columns, Part, Request, Settled, folded_names};
use crate::progress::Progress;
use crate::reader::{Opened, Table};
use crate::{Scan, ScanOptions, TableReader};

/// A table that any number of queries can read, also at once. Text in CSV and JSON that is plainly
/// numbers or dates has that type.
pub struct TypedTable {
    storage: Storage,
    options: ScanOptions,
    /// What is left for reading the rows.
    progress: Progress,
    schema: Schema,
    objections: Objections,
    notes: Vec<Note>,
    stored_bytes: u64,
}

enum Storage {
    One { part: Mutex<Part>, settled: Settled },
    Many(SettledFiles),
}

impl TypedTable {
    /// Settles the columns that the options name, or else all that can be read.
    pub fn try_new(reader: TableReader, options: &ScanOptions) -> Result<Self> {
        let options = ScanOptions { types_at_once: true, ..options.clone() };
        let columns =
            if options.columns.is_some() { Columns::OfOptions } else { Columns::Readable };
        let request = Request { columns, options: options.clone() };
        let mut progress = options.progress.clone();
        let Opened { table, options: opening } = reader.0;
        match table {
            Table::One(mut part) => {
                let settled = part.examine(&request, &mut progress)?.settle(&options)?;
                let unread = part.scan(&settled, &request, Progress::default())?;
                Ok(Self {
                    schema: unread.schema().clone(),
                    objections: unread.objections,
                    notes: unread.notes,
                    stored_bytes: part.stored_bytes,
                    storage: Storage::One { part: part.into(), settled },
                    options,
                    progress,
                })
            }
            Table::Many(files) => {
                let files = files.members(&request, &opening)?.settle(request, &mut progress)?;
                Ok(Self {
                    schema: files.schema.clone(),
                    objections: files.objections.clone(),
                    notes: files.notes.clone(),
                    stored_bytes: files.stored_bytes(),
                    storage: Storage::Many(files),
                    options,
                    progress,
                })
            }
        }
    }

    /// Its columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Where the reading rests on a guess.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// The size of its files.
    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    /// The error about the cell that made a column text, unless it was plainly meant as that.
    pub fn cause_of_text(&self, column: &str) -> Option<Error> {
        self.objections.cause_of_text(column)
    }

    /// Whether a use of such a column would run on its text, and give a wrong result.
    pub fn misleads(&self, column: &str, used: Use) -> bool {
        self.objections.misleads(column, used)
    }

    /// Reads the columns that a query names, without the files and rows that its filter rules out
    /// unread.
    pub fn scan_for(&self, query: &Query) -> Result<Scan> {
        let fields = self.schema.fields();
        let positions = query.positions_in(&Vec::from_iter(fields.iter().map(Field::name)))?;
        let schema = Schema::from_iter(positions.into_iter().map(|at| fields[at].clone()));
        let columns = Columns::OfQuery(Asked::by(query));
        let request = Request { columns, options: self.options.clone() };
        match &self.storage {
            Storage::One { part, settled } => {
                let mut part = part.lock().unwrap_or_else(PoisonError::into_inner);
                let settled = settled.only(&folded_names(&schema));
                part.scan(&settled, &request, self.progress.clone())?.conform(&schema)
            }
            Storage::Many(files) => {
                let is_wanted = |member: &Member| folders_pass(member, query).unwrap_or(true);
                Ok(files.scan(request, schema, is_wanted, &self.progress))
            }
        }
    }
}

/// `None` if the filter says nothing of them, or is left to fail in its row.
fn folders_pass(member: &Member, query: &Query) -> Option<bool> {
    let row = member.constants.as_ref()?;
    let test = query.filter_on(&|name| find_column(&member.keys, name).is_ok())?;
    let outcome = test.plan(row.schema()).ok()?.evaluate(row).ok()?;
    Some(outcome.columns()[0].scalar_at(0).ok()?.as_bool() == Some(true))
}
