//! Telling a file's format from its name.

use std::path::Path;

use decilane_dtype::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    Csv { delimiter: u8 },
    Parquet,
    ArrowFile,
    ArrowStream,
    Vortex,
}

impl Format {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        Ok(match extension.as_str() {
            "csv" | "txt" => Self::Csv { delimiter: b',' },
            "tsv" => Self::Csv { delimiter: b'\t' },
            "parquet" | "pq" => Self::Parquet,
            "arrow" | "arrow_file" | "feather" | "ipc" => Self::ArrowFile,
            "arrows" | "stream" => Self::ArrowStream,
            "vortex" => Self::Vortex,
            _ => bail!(
                InvalidArgument,
                "cannot tell the format of {}; its name must end in .csv, .tsv, .parquet, .arrow or .vortex, \
                 and the command takes `-` for CSV on a standard stream",
                path.display()
            ),
        })
    }
}
