//! Reading the files of a table side by side.
//!
//! Each is examined by itself. What all have shown then settles how each is read, and in which types.
//! No file stays open in between, since a process may have only so many.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use decilane_array::internal::{BatchInternals, BatchOrigin};
use decilane_array::{Batch, Schema};
use decilane_dtype::{Note, NoteKind, Result, bail};
use decilane_threads::in_order;

use super::{Member, Members};
use crate::inference::{Habits, Objections};
use crate::part::{Examined, Part, Request, Settled, folded_names};
use crate::progress::{Extent, Progress};
use crate::row_filter::RowFilter;
use crate::{BATCH_BYTES, OpenOptions, Scan, common_schema};

/// How much of a file is read before its turn. A larger one keeps all threads at work by itself.
const HEAD_BYTES: usize = 2 << 20;

/// A file between its passes.
struct Resting {
    member: Member,
    /// `None` if it must be opened again.
    part: Option<Mutex<Part>>,
    names: Vec<String>,
    /// The wanted columns, as the format gives them.
    stored: Schema,
    size: usize,
}

struct Surveyed {
    file: Resting,
    examined: Examined,
}

fn survey(
    member: &Member,
    request: &Request,
    options: &OpenOptions,
    mut progress: Progress,
) -> Result<Surveyed> {
    let mut part = member.open(options)?;
    let examined = part.examine(request, &mut progress)?;
    let stored = part.source.scan(&examined.columns, RowFilter::default(), Progress::default())?;
    progress.report(&Extent::Rows(1), 1)?;
    let regular = member.path.metadata().ok().filter(|metadata| metadata.is_file());
    // A pipe has been copied, and gives its bytes only once.
    let is_kept = regular.is_none() || part.source.close(&member.path);
    let file = Resting {
        member: member.clone(),
        names: part.source.column_names(),
        part: is_kept.then(|| part.into()),
        stored: stored.schema().clone(),
        size: regular
            .map_or(usize::MAX, |metadata| metadata.len().try_into().unwrap_or(usize::MAX)),
    };
    Ok(Surveyed { file, examined })
}

fn survey_all(
    members: &[Member],
    request: &Request,
    options: &Arc<OpenOptions>,
    progress: &Progress,
) -> Result<(Vec<Surveyed>, Habits)> {
    let request = Arc::new(request.clone());
    let jobs =
        members.iter().cloned().zip(progress.split(members.len())).map(|(member, progress)| {
            let (request, options) = (request.clone(), options.clone());
            (0, move || {
                survey(&member, &request, &options, progress).map_err(|error| member.blame(error))
            })
        });
    let surveyed = in_order(jobs).collect::<Result<Vec<_>>>()?;
    let mut habits = Habits::default();
    surveyed.iter().for_each(|each| habits.add(&each.examined.habits()));
    Ok((surveyed, habits))
}

/// Files whose types are settled, and whose rows can be read any number of times.
pub(crate) struct SettledFiles {
    files: Vec<Arc<SettledFile>>,
    options: Arc<OpenOptions>,
    pub(crate) schema: Schema,
    pub(crate) objections: Objections,
    pub(crate) notes: Vec<Note>,
}

impl Members {
    pub(crate) fn scan(self, request: Request) -> Result<Scan> {
        let mut progress = request.options.progress.clone();
        let files = self.settle(request.clone(), &mut progress)?;
        let mut scan = files.scan(request, files.schema.clone(), |_| true, &progress);
        scan.objections = files.objections;
        scan.notes = files.notes;
        Ok(scan)
    }

    /// It takes its share of `progress`.
    pub(crate) fn settle(
        self,
        mut request: Request,
        progress: &mut Progress,
    ) -> Result<SettledFiles> {
        let options = Arc::new(self.options);
        let surveying = progress.take_half();
        let (mut surveyed, mut habits) = survey_all(&self.each, &request, &options, &surveying)?;
        if habits.wait_for_commas() && request.options.conventions.decimal_mark.is_none() {
            request.options.is_survey = true;
            (surveyed, habits) = survey_all(&self.each, &request, &options, &surveying.at_end())?;
        }
        request.options.table_habits = Some(habits.into());
        let files =
            surveyed.into_iter().map(|each| settle(each, &request, &options, &surveying.at_end()));
        let files = files.collect::<Result<Vec<_>>>()?;
        let schema = schema_of(&files, &request)?;
        let (objections, notes) = (objections_of(&files, &schema), notes_of(&files));
        let files = files.into_iter().map(Arc::new).collect();
        Ok(SettledFiles { files, options, schema, objections, notes })
    }
}

impl SettledFiles {
    pub(crate) fn stored_bytes(&self) -> u64 {
        self.files.iter().fold(0, |sum, file| sum.saturating_add(file.resting.size as u64))
    }

    /// Reads the columns of `schema`, which are some of its own, from the files that are wanted.
    pub(crate) fn scan(
        &self,
        request: Request,
        schema: Schema,
        is_wanted: impl Fn(&Member) -> bool,
        progress: &Progress,
    ) -> Scan {
        let wanted = self.files.iter().filter(|file| is_wanted(&file.resting.member));
        let files = Vec::from_iter(wanted.cloned());
        let reading = Arc::new(Reading {
            request,
            options: self.options.clone(),
            names: folded_names(&schema),
            schema: schema.clone(),
        });
        let shares = progress.split(files.len());
        let jobs = files.into_iter().zip(shares).map(move |(file, progress)| {
            let reading = reading.clone();
            let bytes = file.resting.size.saturating_mul(4).min(2 * BATCH_BYTES);
            (bytes, move || reading.start(&file, progress))
        });
        let mut scan =
            Scan::new(schema, in_order(jobs).flatten(), (Progress::default(), Extent::Unknown));
        scan.knows_rows = true;
        scan
    }
}

struct SettledFile {
    resting: Resting,
    settled: Settled,
}

fn settle(
    mut surveyed: Surveyed,
    request: &Request,
    options: &OpenOptions,
    progress: &Progress,
) -> Result<SettledFile> {
    let member = surveyed.file.member.clone();
    let table = request.options.table_habits.as_deref().expect("all files have been surveyed");
    if surveyed.examined.habits().differ_in_currency(table) {
        let again = survey(&member, request, options, progress.clone());
        surveyed = again.map_err(|error| member.blame(error))?;
    }
    let settled =
        surveyed.examined.settle(&request.options).map_err(|error| member.blame(error))?;
    Ok(SettledFile { resting: surveyed.file, settled })
}

/// All files are read in the same types, since the scale of a quotient or a mean depends on them.
fn schema_of(files: &[SettledFile], request: &Request) -> Result<Schema> {
    let own = files.iter().map(|SettledFile { resting, settled }| {
        let conversion =
            settled.conversion(&resting.stored, resting.member.constants.as_ref(), request)?;
        Ok(conversion.schema().clone())
    });
    let own = own.collect::<Result<Vec<_>>>()?;
    if own.iter().all(|schema| *schema == own[0]) {
        return Ok(own[0].clone());
    }
    // A later file may make a column text, which then takes in types that do not go together.
    let widest = own
        .iter()
        .fold(own[0].clone(), |common, next| common_schema(&common, next).unwrap_or(common));
    files.iter().zip(&own).try_fold(widest, |common, (file, next)| {
        common_schema(&common, next).map_err(|error| file.resting.member.blame(error))
    })
}

fn objections_of(files: &[SettledFile], schema: &Schema) -> Objections {
    let mut objections = Objections::default();
    for SettledFile { resting, settled } in files {
        for (name, objection) in settled.objections() {
            let name = schema.index_of(name).map_or(name, |at| schema.fields()[at].name());
            objections
                .add(name, objection.clone().in_file(&resting.member.path.display().to_string()));
        }
    }
    objections
}

fn notes_of(files: &[SettledFile]) -> Vec<Note> {
    let mut notes = Vec::<Note>::new();
    for note in files.iter().flat_map(|file| &file.settled.notes) {
        // One file's header or footer stands for all.
        let is_on_file = matches!(note.kind(), NoteKind::HeaderLikeData | NoteKind::TotalsLikeData);
        let repeats =
            |earlier: &Note| earlier == note || (is_on_file && earlier.kind() == note.kind());
        if !notes.iter().any(repeats) {
            notes.push(note.clone());
        }
    }
    notes
}

/// What the files have in common while their rows are read.
struct Reading {
    request: Request,
    options: Arc<OpenOptions>,
    schema: Schema,
    /// Those of its columns, in lower case.
    names: HashSet<String>,
}

impl Reading {
    /// The batches of a file, of which the first have been read.
    fn start(
        &self,
        file: &SettledFile,
        progress: Progress,
    ) -> impl Iterator<Item = Result<Batch>> + use<> {
        let member = file.resting.member.clone();
        let (mut head, mut rest) = match self.scan(file, progress) {
            Ok(scan) => (Vec::new(), Some(scan)),
            Err(error) => (vec![Err(error)], None),
        };
        let mut bytes = 0;
        while let Some(scan) = rest.as_mut().filter(|_| bytes < HEAD_BYTES) {
            match scan.next() {
                Some(batch) => {
                    bytes += batch.as_ref().map_or(0, |batch| batch.unfolded_bytes() + batch.len());
                    head.push(batch);
                }
                None => rest = None,
            }
        }
        let name = Arc::<str>::from(member.path.display().to_string());
        head.into_iter().chain(rest.into_iter().flatten()).map(move |batch| {
            batch
                .map(|batch| batch.with_file(Some(name.clone())))
                .map_err(|error| member.blame(error))
        })
    }

    fn scan(
        &self,
        SettledFile { resting, settled }: &SettledFile,
        progress: Progress,
    ) -> Result<Scan> {
        let scan = |part: &mut Part| {
            if part.source.column_names() != resting.names {
                bail!(InvalidData, "the file has changed while it was read");
            }
            part.scan(&settled.only(&self.names), &self.request, progress)?.conform(&self.schema)
        };
        match &resting.part {
            Some(part) => scan(&mut part.lock().unwrap_or_else(PoisonError::into_inner)),
            None => scan(&mut resting.member.open(&self.options)?),
        }
    }
}
