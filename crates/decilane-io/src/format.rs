//! Telling a file's format from its name.

use std::path::Path;

use decilane_dtype::{Result, bail};

use crate::text::Compression;

const NAMES: &str = "csv, tsv, jsonl, parquet, arrow, arrows or vortex, and for the first three perhaps .gz or .zst";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Csv { delimiter: u8, compression: Compression },
    JsonLines { compression: Compression },
    Parquet,
    ArrowFile,
    ArrowStream,
    Vortex,
}

impl Format {
    pub(crate) const CSV: Self = Self::Csv { delimiter: b',', compression: Compression::None };

    /// Reads a name such as `csv.gz`.
    pub(crate) fn named(name: &str) -> Result<Self> {
        match Self::of_ending(&format!(".{name}")) {
            Some(format) => Ok(format),
            None => bail!(InvalidArgument, "there is no format {name:?}; a format is {NAMES}"),
        }
    }

    /// `flag` is the option that gives it otherwise.
    pub(crate) fn of(path: &Path, flag: &str) -> Result<Self> {
        match Self::of_ending(&path.file_name().unwrap_or_default().to_string_lossy()) {
            Some(format) => Ok(format),
            None => bail!(
                InvalidArgument,
                "cannot tell the format of {}; its name must end in .csv, .tsv, .parquet, .arrow, \
                 .vortex or another known extension, or else `--{flag}` (`{}` in a program) must say it",
                path.display(),
                flag.replace('-', "_")
            ),
        }
    }

    fn of_ending(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (rest, compression) = match name.rsplit_once('.')? {
            (rest, "gz" | "gzip") => (rest, Compression::Gzip),
            (rest, "zst" | "zstd") => (rest, Compression::Zstd),
            _ => (&name[..], Compression::None),
        };
        Some(match rest.rsplit_once('.')?.1 {
            "csv" | "txt" => Self::Csv { delimiter: b',', compression },
            "tsv" => Self::Csv { delimiter: b'\t', compression },
            "jsonl" | "ndjson" | "json" => Self::JsonLines { compression },
            _ if compression != Compression::None => return None,
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "arrow_file" | "feather" | "ipc" => Self::ArrowFile,
            "arrows" | "stream" => Self::ArrowStream,
            "vortex" => Self::Vortex,
            _ => return None,
        })
    }
}

/// The byte of a delimiter. It cannot be one that numbers or dates are written with.
pub(crate) fn delimiter_byte(delimiter: char) -> Result<u8> {
    if !delimiter.is_ascii()
        || delimiter.is_ascii_alphanumeric()
        || "\"\n\r\0.+-".contains(delimiter)
    {
        bail!(
            InvalidArgument,
            "{delimiter:?} cannot be a delimiter; that is one ASCII sign such as `;`, or `tab`"
        );
    }
    Ok(delimiter as u8)
}
