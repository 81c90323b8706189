//! From what a file's text has shown to the way in which each column is read.

use decilane_dtype::{DType, Result};

use super::evidence::{Evidence, Verdict};
use super::habits::Habits;
use super::notation::DecimalMark;
use crate::scan::all_or_earliest;
use crate::source::Wanted;

/// What a pass over one file has found.
#[derive(Default)]
pub(crate) struct Findings {
    /// One for each wanted column. It is `None` if the column was not examined.
    pub(crate) evidence: Vec<Option<Evidence>>,
    /// In CSV every column is text, and its cells are trimmed as they are read.
    pub(crate) is_csv: bool,
    pub(crate) comma_is_delimiter: bool,
    pub(crate) has_decimal_commas: bool,
}

impl Findings {
    pub(crate) fn habits(&self, columns: &[Wanted]) -> Habits {
        let examined = columns.iter().zip(&self.evidence).filter_map(|(column, evidence)| {
            Some((column.key.clone(), evidence.as_ref()?.habits(self.comma_is_delimiter)))
        });
        Habits { columns: examined.collect(), has_decimal_commas: self.has_decimal_commas }
    }

    /// A verdict on each column that is read from text. `table` are the habits of all files, if
    /// there are several.
    pub(crate) fn conclude(
        self,
        columns: &[Wanted],
        table: Option<&Habits>,
    ) -> Result<Vec<Option<Verdict>>> {
        let own = self.habits(columns);
        let table = table.unwrap_or(&own);
        let has_decimal_commas = own.has_decimal_commas || table.has_decimal_commas;
        let judge = |column: &Wanted, evidence: Option<Evidence>| {
            let Some(evidence) = evidence else {
                return Ok(column.declared.clone().filter(|_| self.is_csv).map(Verdict::of_type));
            };
            let habits = table.columns.get(&column.key).unwrap_or(&own.columns[&column.key]);
            if !self.is_csv && evidence.is_empty() && !habits.is_mostly_numbers() {
                return Ok(None);
            }
            let mut verdict =
                evidence.conclude(column.declared.as_ref(), habits, has_decimal_commas)?;
            if let Some(fault) = &mut verdict.why_text {
                fault.column = Some(column.name.clone());
            }
            if !self.is_csv && !matches!(verdict.dtype, DType::Utf8(_)) {
                // Stored text may have spaces around it, or be blank.
                verdict.notation.get_or_insert(DecimalMark::Point);
            }
            Ok(Some(verdict))
        };
        all_or_earliest(columns.iter().zip(self.evidence).map(|(column, evidence)| {
            judge(column, evidence)
                .map_err(|error: decilane_dtype::Error| error.in_column(&column.name))
        }))
    }
}
