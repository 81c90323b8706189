//! A file that takes its name only once it is whole.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use decilane_dtype::{Error, Result};
use tempfile::NamedTempFile;

/// A temporary file beside its destination. It is deleted if it is dropped.
pub(crate) struct StagedFile {
    temporary: NamedTempFile,
    destination: PathBuf,
}

impl StagedFile {
    /// Also returns the handle to write through.
    pub(crate) fn create(path: &Path) -> Result<(Self, File)> {
        // Through a link, it is the target that is replaced.
        let destination = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let create = || {
            let folder = destination
                .parent()
                .filter(|folder| !folder.as_os_str().is_empty())
                .unwrap_or(Path::new("."));
            // The error from creating the file would name its temporary path.
            folder.metadata()?;
            let temporary = tempfile::Builder::new()
                .prefix(".decilane-")
                .make_in(folder, |path| File::create_new(path))?;
            if let Ok(earlier) = destination.metadata() {
                if !earlier.is_file() {
                    return Err(io::Error::other("it is not a regular file"));
                }
                temporary.as_file().set_permissions(earlier.permissions())?;
            }
            Ok((temporary.as_file().try_clone()?, temporary))
        };
        let (file, temporary) = create().map_err(|cause| cannot_write(path.display(), cause))?;
        Ok((Self { temporary, destination }, file))
    }

    pub(crate) fn publish(self) -> Result<()> {
        let Self { temporary, destination } = self;
        let synced = temporary.as_file().sync_all();
        synced
            .and_then(|()| Ok(temporary.persist(&destination).map(drop)?))
            .map_err(|cause| cannot_write(destination.display(), cause))
    }
}

pub(crate) fn cannot_write(name: impl std::fmt::Display, cause: io::Error) -> Error {
    Error::io(format_args!("cannot write {name}"), cause)
}
