//! From what a file's text has shown to the way in which each column is read.

use decilane_dtype::{Error, Note, Result};

use super::notes::notes_on;
use super::{Conventions, Evidence, Habits, Spellings, Verdict};
use crate::scan::all_or_earliest;
use crate::source::Wanted;

/// What a pass over one file has found.
#[derive(Default)]
pub(crate) struct Findings {
    /// One for each wanted column.
    pub(crate) columns: Vec<Finding>,
    /// Only CSV has one.
    pub(crate) delimiter: Option<u8>,
    pub(crate) has_decimal_commas: bool,
    /// On the file as a whole.
    pub(crate) notes: Vec<Note>,
}

#[derive(Default)]
pub(crate) struct Finding {
    /// `None` if the column was not examined.
    pub(crate) evidence: Option<Evidence>,
    /// For such a column that comes as text, how it is read.
    pub(crate) verdict: Option<Verdict>,
    pub(crate) spellings: Option<Spellings>,
}

pub(crate) struct Conclusion {
    /// One for each wanted column, if that is read from text.
    pub(crate) verdicts: Vec<Option<Verdict>>,
    pub(crate) notes: Vec<Note>,
}

impl Findings {
    pub(crate) fn habits(&self, columns: &[Wanted]) -> Habits {
        let examined = columns.iter().zip(&self.columns).filter_map(|(column, finding)| {
            let mut habits = finding.evidence.as_ref()?.habits(self.delimiter == Some(b','));
            habits.spellings.clone_from(&finding.spellings);
            Some((column.key.clone(), habits))
        });
        Habits {
            columns: examined.collect(),
            has_decimal_commas: self.has_decimal_commas,
            has_semicolons: self.delimiter == Some(b';'),
        }
    }

    /// `table` are the habits of all files, if there are several.
    pub(crate) fn conclude(
        self,
        columns: &[Wanted],
        table: Option<&Habits>,
        conventions: &Conventions,
    ) -> Result<Conclusion> {
        let own = self.habits(columns);
        let table = table.unwrap_or(&own);
        let has_decimal_commas = own.has_decimal_commas || table.has_decimal_commas;
        let mut notes = self.notes;
        let mut judge = |column: &Wanted, finding: Finding| {
            let Some(evidence) = finding.evidence else {
                return Ok(finding.verdict.map(|verdict| verdict.suited_to(column)));
            };
            let habits = table.columns.get(&column.key).unwrap_or(&own.columns[&column.key]);
            let mut verdict = evidence.conclude(column, habits, has_decimal_commas)?;
            if let Some(objection) = &mut verdict.objection {
                objection.fault.column = Some(column.name.clone());
            }
            notes.extend(notes_on(column, &verdict, habits, table, conventions));
            Ok(Some(verdict.suited_to(column)))
        };
        let verdicts =
            all_or_earliest(columns.iter().zip(self.columns).map(|(column, finding)| {
                judge(column, finding).map_err(|error: Error| error.in_column(&column.name))
            }))?;
        Ok(Conclusion { verdicts, notes })
    }
}
