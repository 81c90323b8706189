//! A file that takes its name only once it is whole.

use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use decilane_dtype::{Error, Result};
use tempfile::TempPath;

use crate::writeback::Writeback;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A temporary file beside its destination. It is deleted if it is dropped.
pub(crate) struct StagedFile {
    file: File,
    /// `None` while the file has no name, so that even a killed process leaves nothing behind.
    name: Option<TempPath>,
    destination: PathBuf,
    /// Without its thread, the end merely takes longer.
    writeback: Option<Writeback>,
}

impl StagedFile {
    /// Also returns the handle to write through.
    pub(crate) fn create(path: &Path) -> Result<(Self, File)> {
        let destination = link_target(path).map_err(|cause| cannot_write(path.display(), cause))?;
        let create = || {
            // The error from creating the file would name its temporary path.
            folder_of(&destination).metadata()?;
            let (file, name) = match unnamed::create(folder_of(&destination)) {
                Some(file) => (file, None),
                None => beside(&destination, |path| File::create_new(path))
                    .map(|(file, name)| (file, Some(name)))?,
            };
            if let Ok(earlier) = destination.metadata() {
                if !earlier.is_file() {
                    return Err(io::Error::other("it is not a regular file"));
                }
                check_writable(&destination, &earlier)?;
                #[cfg(unix)]
                keep_owner(&file, &earlier);
                file.set_permissions(earlier.permissions())?;
            }
            Ok((file.try_clone()?, file, name))
        };
        let (handle, file, name) = create().map_err(|cause| cannot_write(path.display(), cause))?;
        let writeback = Writeback::start(&file).ok();
        Ok((Self { file, name, destination, writeback }, handle))
    }

    pub(crate) fn publish(self) -> Result<()> {
        let Self { file, name, destination, writeback } = self;
        let publish = || {
            writeback.map_or(Ok(()), Writeback::finish)?;
            file.sync_all()?;
            let name = match name {
                Some(name) => name,
                None => beside(&destination, |path| unnamed::link(&file, path))?.1,
            };
            name.persist(&destination)?;
            sync_folder(folder_of(&destination))
        };
        publish().map_err(|cause| cannot_write(destination.display(), cause))
    }
}

/// Through a link, it is the target that is written, even if that does not exist yet. The path is
/// absolute, since the working folder may change before the file is whole.
fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MAX_LINKS {
        match path.read_link() {
            Ok(target) => path = folder_of(&path).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("its links go round in a circle"))
}

/// A rename asks only the folder for permission.
fn check_writable(path: &Path, earlier: &Metadata) -> io::Result<()> {
    if earlier.permissions().readonly() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
    }
    File::options().write(true).open(path).map(drop)
}

/// Only root may give a file away, and others only to a group of their own.
#[cfg(unix)]
fn keep_owner(file: &File, earlier: &Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};

    let _ = fchown(file, None, Some(earlier.gid()));
    let _ = fchown(file, Some(earlier.uid()), None);
}

/// Makes the new name outlast a power cut, where the system can open a folder and sync it.
fn sync_folder(folder: &Path) -> io::Result<()> {
    let Ok(folder) = File::open(folder) else {
        return Ok(());
    };
    folder.sync_all().or_else(|cause| match cause.kind() {
        io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => Ok(()),
        _ => Err(cause),
    })
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn beside<T>(
    destination: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    Ok(tempfile::Builder::new()
        .prefix(".decilane-")
        .make_in(folder_of(destination), make)?
        .into_parts())
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::*;

    /// `None` if the file system has no such files, or the process no `/proc` to name them through.
    pub(super) fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        handle_path(&file).exists().then_some(file)
    }

    pub(super) fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle_path(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::*;

    pub(super) fn create(_folder: &Path) -> Option<File> {
        None
    }

    pub(super) fn link(_file: &File, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub(crate) fn cannot_write(name: impl std::fmt::Display, cause: io::Error) -> Error {
    Error::io(format_args!("cannot write {name}"), cause)
}
