//! A table that lies in several files.

mod folders;
mod listing;
mod reading;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use decilane_array::Batch;
use decilane_array::internal::find_column;
use decilane_dtype::internal::ErrorInternals;
use decilane_dtype::{Error, Result, bail};
use decilane_expr::internal::QueryInternals;
use decilane_threads::in_order;
use folders::Folders;
use listing::Listed;
pub(crate) use listing::names_several;
pub(crate) use reading::SettledFiles;

use crate::asked::Asked;
use crate::format::Format;
use crate::part::{Columns, Part, Request};
use crate::progress::Progress;
use crate::{OpenOptions, ScanOptions};

pub(crate) struct Files {
    /// There is at least one.
    listed: Vec<Listed>,
    folders: Folders,
}

/// A file that is to be read.
#[derive(Clone)]
pub struct Member {
    /// Where it is.
    pub path: PathBuf,
    /// The columns that its folders give it.
    pub keys: Vec<String>,
    /// One row, with those of them that are wanted.
    pub constants: Option<Batch>,
}

/// The files of a table that a filter has not ruled out.
pub struct Members {
    /// There is at least one.
    pub each: Vec<Member>,
    options: OpenOptions,
}

impl Members {
    /// The keys of all that are JSON.
    pub fn json_keys(&self) -> &[String] {
        &self.options.json_keys
    }
}

impl Member {
    pub(crate) fn open(&self, options: &OpenOptions) -> Result<Part> {
        Ok(Part::open(&self.path, options)?.beside(self.keys.clone(), self.constants.clone()))
    }

    fn blame(&self, error: Error) -> Error {
        let error = error.in_file(&self.path.display().to_string());
        match error.message().contains("--footer-rows") {
            true => error.with_hint(
                "that holds for every file, so read those with a footer apart from the others",
            ),
            false => error,
        }
    }
}

impl Files {
    pub(crate) fn list(
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        options: &OpenOptions,
    ) -> Result<Self> {
        let mut listed = Vec::new();
        for path in paths {
            listed.extend(listing::list(path.as_ref(), options)?);
        }
        if listed.is_empty() {
            bail!(InvalidArgument, "a query needs at least one file");
        }
        Ok(Self { folders: Folders::of(&listed)?, listed })
    }

    fn member(&self, index: usize) -> Member {
        Member {
            path: self.listed[index].path.clone(),
            keys: self.folders.keys.clone(),
            constants: None,
        }
    }

    /// The file that gives the table its columns.
    pub(crate) fn first(&self, options: &OpenOptions) -> Result<Part> {
        let all = Vec::from_iter((0..self.listed.len()).map(|index| self.member(index)));
        all[0].open(&with_json_keys(options, &all)?).map_err(|error| all[0].blame(error))
    }

    pub(crate) fn members(&self, request: &Request, options: &OpenOptions) -> Result<Members> {
        let kept = self.unpruned(request);
        let mut each = Vec::from_iter(kept.iter().map(|&index| self.member(index)));
        let options = with_json_keys(options, &each)?;
        if !self.folders.keys.is_empty() {
            let first = each[0].open(&options).map_err(|error| each[0].blame(error))?;
            let rows = self.folder_rows(request, &first)?;
            for (member, index) in each.iter_mut().zip(kept) {
                member.constants = Some(rows[index].clone());
            }
        }
        Ok(Members { each, options })
    }

    /// The options for the table of folders, which has only some of the columns.
    fn for_folders(&self, options: &ScanOptions) -> ScanOptions {
        let mut options = ScanOptions { progress: Progress::default(), ..options.clone() };
        options.dtypes.retain(|(name, _)| find_column(&self.folders.keys, name).is_ok());
        options
    }

    /// The positions of the files whose folders pass the filter. One is left, for the columns.
    fn unpruned(&self, request: &Request) -> Vec<usize> {
        let is_key = |name: &str| find_column(&self.folders.keys, name).is_ok();
        let test = |query| {
            let columns = Columns::OfQuery(Asked::by(&query));
            let request = Request { columns, options: self.for_folders(&request.options) };
            let scan = Part::new(Box::new(self.folders.clone())).scan_alone(&request)?;
            let plan = scan.plan(request.query().expect("it has one"))?;
            let mut passes = Vec::new();
            for batch in plan.run(scan) {
                let values = batch?.columns()[0].to_scalars()?;
                passes.extend(values.iter().map(|value| value.as_bool() == Some(true)));
            }
            Ok::<_, Error>(passes)
        };
        // A filter that fails here is left to fail in its row.
        let passes = request.query().and_then(|query| test(query.filter_on(&is_key)?).ok());
        let all = 0..self.listed.len();
        let kept =
            Vec::from_iter(all.filter(|&index| passes.as_ref().is_none_or(|passes| passes[index])));
        if kept.is_empty() { vec![0] } else { kept }
    }

    /// The wanted columns of the folders, in a row for each file.
    fn folder_rows(&self, request: &Request, first: &Part) -> Result<Vec<Batch>> {
        let of_file = first.own_columns().into_iter().map(|(_, name)| name).collect();
        let mut folders = Part::new(Box::new(self.folders.clone())).beside(of_file, None);
        let request = Request { options: self.for_folders(&request.options), ..request.clone() };
        let mut read = || {
            let scan = folders.scan_alone(&request)?;
            if let Some(query) = request.query() {
                let names = folders.column_names();
                scan.objections
                    .check_uses(query, &Vec::from_iter(names.iter().map(String::as_str)))?;
            }
            let mut rows = Vec::new();
            for batch in scan {
                let batch = batch?;
                for row in 0..batch.len() {
                    rows.push(batch.slice(row..row + 1)?);
                }
            }
            Ok(rows)
        };
        read().map_err(|error: Error| match error.row() {
            Some(row) => self.member(row as usize).blame(error.without_row()),
            None => error,
        })
    }
}

/// A key that one file of JSON lacks is null there, so all must be known before any is read.
fn with_json_keys(options: &OpenOptions, members: &[Member]) -> Result<OpenOptions> {
    let is_json = |member: &&Member| {
        let format = options.format.or_else(|| Format::of(&member.path, "format").ok());
        matches!(format, Some(Format::JsonLines { .. })) && member.path.is_file()
    };
    let jobs = members.iter().filter(is_json).map(|member| {
        let (member, options) = (member.clone(), options.clone());
        (0, move || {
            member
                .open(&options)
                .map(|part| part.source.column_names())
                .map_err(|error| member.blame(error))
        })
    });
    let (mut keys, mut seen) = (Vec::new(), HashSet::new());
    for own in in_order(jobs) {
        keys.extend(own?.into_iter().filter(|key| seen.insert(key.clone())));
    }
    Ok(OpenOptions { json_keys: keys.into(), ..options.clone() })
}
