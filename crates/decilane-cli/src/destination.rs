//! Where a command's rows go.

use std::io::{self, IsTerminal};
use std::path::Path;

use decilane::files::TableWriter;
use decilane::vortex::VortexOptions;
use decilane::{Batch, Note, Result, Schema};

use crate::arguments::Style;
use crate::progress::Bar;
use crate::table;

/// The name that stands for standard input or output.
pub(crate) const STANDARD: &str = "-";

#[derive(Clone, Copy)]
pub(crate) struct Destination<'a> {
    pub(crate) output: Option<&'a Path>,
    pub(crate) style: &'a Style,
    pub(crate) bar: &'a Bar,
}

impl<'a> Destination<'a> {
    /// `None` for standard output.
    pub(crate) fn file(self) -> Option<&'a Path> {
        self.output.filter(|path| *path != Path::new(STANDARD))
    }

    pub(crate) fn write(
        self,
        schema: &Schema,
        batches: impl Iterator<Item = Result<Batch>>,
    ) -> Result<Vec<Note>> {
        let Self { output, style, bar } = self;
        // Rows on standard output may reach the same terminal, through a pipe too.
        let batches = batches.inspect(|_| {
            if self.file().is_none() {
                bar.clear();
            }
        });
        let edition = style.edition.clone().unwrap_or_default();
        let vortex = VortexOptions::new().edition(edition).compact(style.compact);
        let options = style.flags.settings.write.clone().vortex(vortex);
        let mut writer = match self.file() {
            Some(path) => TableWriter::create(path, schema, &options)?,
            None if output.is_none() && io::stdout().is_terminal() => {
                return table::print(schema, batches, &mut io::stdout().lock())
                    .map(|()| Vec::new());
            }
            None => TableWriter::to_stream(io::stdout(), schema, &options)?,
        };
        for batch in batches {
            writer.write(&batch?)?;
        }
        Ok(writer.finish()?.notes)
    }
}
