//! The files in a folder, or that match a pattern.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use decilane_dtype::{Error, Result, bail, error};
use glob::{MatchOptions, Pattern};
use walkdir::{DirEntry, WalkDir};

use crate::OpenOptions;
use crate::format::Format;

const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// What file managers and object stores leave in a folder.
const LITTER: [&str; 4] = ["Thumbs.db", "desktop.ini", "__MACOSX", "_$folder$"];

/// A file, and where its table's own folders start in its path.
pub(super) struct Listed {
    pub(super) path: PathBuf,
    /// How many of the last parts of the path lie below the folder, or from the first wildcard on.
    pub(super) depth: usize,
}

fn has_wildcard(part: &Path) -> bool {
    part.to_str().is_some_and(|part| part.contains(['*', '?', '[']))
}

/// Whether a path is a folder or a pattern. A file's own name may have brackets.
pub(crate) fn names_several(path: &Path) -> bool {
    path.metadata().map_or_else(|_| has_wildcard(path), |metadata| metadata.is_dir())
}

/// In the order of their names.
pub(super) fn list(path: &Path, options: &OpenOptions) -> Result<Vec<Listed>> {
    if !names_several(path) {
        return Ok(vec![Listed { path: path.to_owned(), depth: 0 }]);
    }
    let is_literal = |start: &&Path| !has_wildcard(start) || start.is_dir();
    let base = path.ancestors().find(is_literal).unwrap_or(Path::new(""));
    let search = Search::new(path.strip_prefix(base).expect("it is an ancestor"))?;
    let root = if base.as_os_str().is_empty() { Path::new(".") } else { base };
    let below = |entry: &DirEntry| entry.path().strip_prefix(root).expect("it is below").to_owned();
    let walk = WalkDir::new(root).min_depth(1).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| search.may_enter(&below(entry))) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() || !search.takes(&below(&entry)) => {}
            Ok(entry) => {
                files.push(Listed { path: base.join(below(&entry)), depth: entry.depth() })
            }
            Err(cause) => {
                // A broken link matters only if it was asked for.
                let place = cause.path().unwrap_or(root).to_owned();
                let own = place.strip_prefix(root).unwrap_or(&place);
                if own.as_os_str().is_empty() || search.may_enter(own) {
                    let cause = if cause.io_error().is_some() {
                        cause.into_io_error().expect("it has one")
                    } else {
                        cause.into()
                    };
                    return Err(Error::io(format_args!("cannot open {}", place.display()), cause));
                }
            }
        }
    }
    refuse_table_logs(root, &files)?;
    files.retain(|file| !is_empty_marker(&file.path, options));
    if files.is_empty() {
        let cause = io::Error::new(io::ErrorKind::NotFound, "no file matches it");
        return Err(Error::io(format_args!("cannot open {}", path.display()), cause));
    }
    for file in files.iter().filter(|_| options.format.is_none()) {
        Format::of(&file.path, "format").map_err(|error| {
            error
                .with_hint("to leave the file out, give a quoted pattern such as 'folder/**/*.csv'")
        })?;
    }
    Ok(files)
}

/// What is looked for below a folder.
struct Search {
    /// `None` takes every file.
    whole: Option<Pattern>,
    /// One for each depth, up to any `**`.
    leading: Vec<Pattern>,
}

impl Search {
    fn new(pattern: &Path) -> Result<Self> {
        let compile = |part: &Path| {
            Pattern::new(&part.to_string_lossy()).map_err(|cause| {
                error!(InvalidArgument, "{} is no pattern: {}", pattern.display(), cause.msg)
            })
        };
        let leading = pattern.iter().take_while(|&part| part != "**");
        let tidy = PathBuf::from_iter(pattern.components());
        Ok(Self {
            whole: (!tidy.as_os_str().is_empty()).then(|| compile(&tidy)).transpose()?,
            leading: leading.map(|part| compile(part.as_ref())).collect::<Result<_>>()?,
        })
    }

    fn may_enter(&self, below: &Path) -> bool {
        let name = below.file_name().unwrap_or_default().to_string_lossy();
        match self.leading.get(below.iter().count() - 1) {
            Some(pattern) => {
                let is_asked_for = pattern.as_str().starts_with(['.', '_']);
                pattern.matches_with(&name, MATCHING) && (is_asked_for || !is_hidden(&name))
            }
            None => !is_hidden(&name),
        }
    }

    /// A folder that matches gives all its files.
    fn takes(&self, below: &Path) -> bool {
        self.whole.as_ref().is_none_or(|whole| {
            below.ancestors().any(|start| whole.matches_with(&start.to_string_lossy(), MATCHING))
        })
    }
}

/// Hadoop's writers start a marker with `_`, and spreadsheets a lock with `~$`.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || (name.starts_with('_') && !name.contains('='))
        || LITTER.iter().any(|litter| name.ends_with(litter))
}

/// An empty Parquet file is damaged, but Spark writes empty CSV files for parts without rows.
fn is_empty_marker(path: &Path, options: &OpenOptions) -> bool {
    let format = Format::of(path, "format").ok().map(|own| options.format.unwrap_or(own));
    matches!(format, None | Some(Format::Csv { .. } | Format::JsonLines { .. }))
        && path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() == 0)
}

/// The files of such a table include those that its log has replaced or deleted.
fn refuse_table_logs(root: &Path, files: &[Listed]) -> Result<()> {
    let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
    let is_inside_table = |folder: &Path| {
        folder
            .file_name()
            .is_some_and(|name| name == "data" || name.to_string_lossy().contains('='))
    };
    let above =
        root.ancestors().take_while(|folder| is_inside_table(folder)).filter_map(Path::parent);
    let between = files.iter().flat_map(|file| file.path.ancestors().take(file.depth).skip(1));
    let mut seen = HashSet::new();
    for folder in
        [&*root].into_iter().chain(above).chain(between).filter(|&folder| seen.insert(folder))
    {
        if let Some(kind) = kind_of_log(folder) {
            bail!(
                Unsupported,
                "{} is {kind} table, whose files may include rows that its log has deleted; export it \
                 with a tool that reads the log",
                folder.display()
            );
        }
    }
    Ok(())
}

fn kind_of_log(folder: &Path) -> Option<&'static str> {
    let is_iceberg_log = |name: &str| {
        name.contains(".metadata.json") || name == "version-hint.text" || name.ends_with(".avro")
    };
    let mut metadata = folder.join("metadata").read_dir().into_iter().flatten().flatten();
    if folder.join("_delta_log").exists() {
        Some("a Delta")
    } else if folder.join(".hoodie").exists() {
        Some("a Hudi")
    } else {
        metadata
            .any(|entry| is_iceberg_log(&entry.file_name().to_string_lossy()))
            .then_some("an Iceberg")
    }
}
