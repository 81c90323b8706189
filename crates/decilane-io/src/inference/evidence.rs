//! Inferring a column's type from every one of its cells.

use std::sync::Arc;

use decilane_dtype::internal::{hex_digits, parse_iso_date};
use decilane_dtype::{DType, Nullability, Result};
use decilane_expr::internal::{Twin, Use};
use decilane_lanes::internal::{SpanColumn, count_plain_numbers};

use super::dates::{DateEvidence, reads_iso_otherwise};
use super::habits::ColumnHabits;
use super::numbers::NumberEvidence;
use super::units::Leniency;
use super::{Conventions, DecimalMark, Notation, Place, Verdict};
use crate::source::Wanted;

/// The first values, by which a column with bad cells counts as meant for numbers or dates, or not.
pub(super) const SAMPLE_LEN: u32 = 1000;

/// What the cells of a column have shown so far.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Evidence {
    conventions: Arc<Conventions>,
    is_declared: bool,
    rules_out_bools: bool,
    rules_out_iso_dates: bool,
    numbers: Option<NumberEvidence>,
    /// Those in any spelling, if the column is used so.
    dates: Option<DateEvidence>,
}

impl Evidence {
    /// `currency` is that of the files before this one, or empty.
    pub(crate) fn new(column: &Wanted, conventions: &Arc<Conventions>, currency: &str) -> Self {
        let leniency = column.declared.as_ref().map_or(column.uses.leniency(), |_| Leniency::Full);
        let mark = column.fixed_mark().or(conventions.decimal_mark);
        let is_inferred = column.declared.is_none() && !column.is_stored();
        let dates = column.may_be_dates().then(DateEvidence::default);
        Self {
            conventions: conventions.clone(),
            is_declared: column.declared.is_some(),
            rules_out_bools: !is_inferred,
            rules_out_iso_dates: !is_inferred || reads_iso_otherwise(conventions),
            numbers: (column.may_be_numbers(conventions))
                .then(|| NumberEvidence::new(mark, leniency, currency)),
            dates,
        }
    }

    /// For a column that is looked at only to see whether it has decimal commas.
    pub(crate) fn of_marks(conventions: &Arc<Conventions>) -> Self {
        Self {
            conventions: conventions.clone(),
            is_declared: false,
            rules_out_bools: true,
            rules_out_iso_dates: true,
            numbers: Some(NumberEvidence::new(None, Leniency::None, "")),
            dates: None,
        }
    }

    /// Takes in a cell without the spaces around it.
    #[inline]
    pub(crate) fn observe(&mut self, cell: &[u8], place: Place<'_>) {
        if cell.is_empty() {
            return;
        }
        if let Some(dates) = &mut self.dates {
            dates.observe(cell, &self.conventions, place);
        }
        if self.conventions.is_own_null(cell) {
            return;
        }
        self.rules_out_bools = self.rules_out_bools || !is_bool(cell);
        self.rules_out_iso_dates = self.rules_out_iso_dates || parse_iso_date(cell).is_none();
        // The cast reads hex, and says what is wrong with it.
        if let Some(numbers) = &mut self.numbers
            && !(self.is_declared && hex_digits(cell).is_some())
        {
            numbers.observe(cell, &self.conventions, place);
        }
    }

    /// Takes in some cells, and returns the rows from which it has learnt anything.
    ///
    /// Knowledge only grows, so a cell that is no news here is none to evidence that knows more. A
    /// thread can therefore sift a later part of a file with a copy, and the original, shown just the
    /// news of every part in order, ends up as if it had seen every cell.
    pub(crate) fn sift(&mut self, SpanColumn { text, spans }: SpanColumn<'_>) -> Vec<usize> {
        let mut news = Vec::new();
        let mut row = 0;
        let mut known = self.knowledge();
        loop {
            row += self.count_known(SpanColumn { text, spans: &spans[row..] });
            let Some(span) = spans.get(row) else {
                return news;
            };
            self.observe(span.of(text), Place { row, line: None });
            let before = std::mem::replace(&mut known, self.knowledge());
            if known != before {
                news.push(row);
            }
            row += 1;
        }
    }

    /// Whether some cells would teach it anything.
    pub(crate) fn has_news_in(&self, cells: SpanColumn<'_>) -> bool {
        !self.clone().sift(cells).is_empty()
    }

    /// A copy to which more digits are no news, as far as they leave the column's type as it is.
    pub(crate) fn widened(&self) -> Self {
        let mut copy = self.clone();
        copy.numbers.iter_mut().for_each(|numbers| numbers.widen(self.is_declared));
        copy
    }

    fn knowledge(&self) -> u64 {
        self.numbers.as_ref().map_or(0, NumberEvidence::knowledge)
            + self.dates.as_ref().map_or(0, DateEvidence::knowledge)
            + u64::from(self.rules_out_bools)
            + u64::from(self.rules_out_iso_dates)
    }

    /// How many of the first cells are plainly no news.
    fn count_known(&self, SpanColumn { text, spans }: SpanColumn<'_>) -> usize {
        let cells = spans.iter().map(|span| span.of(text));
        let open_numbers = self.numbers.as_ref().filter(|numbers| !numbers.rules_out_numbers());
        let open_dates = self.dates.as_ref().filter(|dates| !dates.is_settled());
        let is_plain = !(self.rules_out_bools && self.rules_out_iso_dates);
        let count_iso_dates = || {
            cells
                .clone()
                .take_while(|cell| cell.is_empty() || parse_iso_date(cell).is_some())
                .count()
        };
        match (open_numbers, open_dates) {
            (Some(numbers), None) if !numbers.is_sampling() && !is_plain => {
                numbers.known_limits().map_or(0, |limits| count_plain_numbers(text, spans, limits))
            }
            (None, Some(dates)) if dates.knows_iso_dates(&self.conventions) => count_iso_dates(),
            (None, Some(dates)) if self.rules_out_bools && self.rules_out_iso_dates => cells
                .take_while(|cell| cell.is_empty() || dates.knows(cell, &self.conventions))
                .count(),
            (None, None) if !self.rules_out_bools => {
                cells.take_while(|cell| cell.is_empty() || is_bool(cell)).count()
            }
            (None, None) if !self.rules_out_iso_dates => count_iso_dates(),
            (None, None) => spans.len(),
            _ => cells.take_while(|cell| cell.is_empty()).count(),
        }
    }

    /// Whether it is text, whatever further cells hold.
    pub(crate) fn is_settled(&self) -> bool {
        self.rules_out_bools
            && self.rules_out_iso_dates
            && self.numbers.as_ref().is_none_or(NumberEvidence::rules_out_numbers)
            && self.dates.as_ref().is_none_or(DateEvidence::is_settled)
    }

    /// Whether further cells could still show that it [has decimal commas](Self::has_decimal_commas).
    pub(crate) fn may_have_decimal_commas(&self) -> bool {
        self.numbers.as_ref().is_some_and(NumberEvidence::may_have_decimal_commas)
    }

    /// Whether the cells are numbers only with decimal commas.
    pub(crate) fn has_decimal_commas(&self) -> bool {
        self.numbers.as_ref().is_some_and(NumberEvidence::has_decimal_commas)
    }

    /// Whether only numbers such as a bare `1.234` speak for the point.
    pub(crate) fn depends_on_other_columns(&self) -> bool {
        self.numbers.as_ref().is_some_and(NumberEvidence::depends_on_other_columns)
    }

    /// The mark, if the cells are numbers and some have one.
    pub(crate) fn mark_of_fractions(&self) -> Option<DecimalMark> {
        self.numbers.as_ref()?.mark_of_fractions()
    }

    pub(super) fn habits(&self, comma_is_delimiter: bool) -> ColumnHabits {
        let of_numbers = self.numbers.as_ref().map(|numbers| numbers.habits(comma_is_delimiter));
        let dates = self.dates.as_ref().map(|dates| dates.habits.clone());
        ColumnHabits { dates, ..of_numbers.unwrap_or_default() }
    }

    /// `habits` are those of the column in all files of the table, and `has_decimal_commas` is
    /// true if any column has them.
    pub(super) fn conclude(
        mut self,
        column: &Wanted,
        habits: &ColumnHabits,
        has_decimal_commas: bool,
    ) -> Result<Verdict> {
        let conventions = self.conventions.clone();
        let dates = self.dates.take().zip(habits.dates.as_ref());
        if let Some(dtype) = column.declared.as_ref().filter(|dtype| dtype.is_temporal()) {
            let (dates, table) = dates.expect("a column of that type is examined for them");
            return dates.conclude_as(dtype, column.is_stored(), table, &conventions);
        }
        let mut verdict = self.conclude_without_dates(column, habits, has_decimal_commas)?;
        let dates = dates.filter(|(dates, table)| match verdict.dtype {
            DType::Utf8(_) => table.are_meant(column.uses),
            DType::Null => verdict.twin.is_some() && table.are_meant(column.uses),
            DType::Date(_) => dates.differ_from(table),
            // Another file makes it text.
            _ if habits.is_text && !table.are_plain() && table.are_meant(column.uses) => true,
            // Such as 20260131.
            _ => table.follow_given_format() && !column.uses.include(&[Use::Computed]),
        });
        if let Some((dates, table)) = dates {
            return Ok(dates.conclude(column.uses, table, &conventions));
        }
        if verdict.is_text() {
            return Ok(verdict);
        }
        // Stored text may have spaces around it, or be blank.
        if verdict.notation == Notation::AsCast
            && (column.is_stored() || !conventions.nulls.is_empty())
        {
            verdict.notation = Notation::Untidy;
        }
        if column.is_stored() && column.declared.is_none() {
            verdict.twin = Some(Twin::Numbers);
        }
        Ok(verdict)
    }

    fn conclude_without_dates(
        self,
        column: &Wanted,
        habits: &ColumnHabits,
        has_decimal_commas: bool,
    ) -> Result<Verdict> {
        let declared = column.declared.as_ref();
        let Some(numbers) = self.numbers else {
            return Ok(Verdict::text(None));
        };
        let plain_type = match (self.rules_out_bools, self.rules_out_iso_dates) {
            (false, _) if numbers.is_empty() => DType::Null,
            (false, _) => DType::Bool(Nullability::Nullable),
            (_, false) => DType::Date(Nullability::Nullable),
            _ if numbers.is_empty() && column.is_stored() && !habits.is_mostly_numbers() => {
                return Ok(declared.cloned().map_or(Verdict::text(None), Verdict::of_type));
            }
            _ => {
                // A cast reads plain numbers by itself, and a query may have kept other cells from it.
                let is_only_cast =
                    declared.is_none() && !column.uses.need_numbers() && numbers.needs_leniency();
                return match numbers.conclude(declared, habits, has_decimal_commas) {
                    Err(_) if is_only_cast => Ok(Verdict::text(None)),
                    verdict => verdict,
                };
            }
        };
        Ok(Verdict::of_type(plain_type))
    }
}

fn is_bool(cell: &[u8]) -> bool {
    cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false")
}
