//! Where the reading of a column rests on a guess. Every file of a table gives the same notes.

use decilane_dtype::internal::{DTypeInternals, NoteInternals};
use decilane_dtype::{Note, NoteKind};
use decilane_expr::internal::Use;

use super::date_habits::DateHabits;
use super::habits::{ColumnHabits, Habits};
use super::{Conventions, Verdict};
use crate::source::Wanted;

pub(super) fn notes_on(
    column: &Wanted,
    verdict: &Verdict,
    habits: &ColumnHabits,
    table: &Habits,
    conventions: &Conventions,
) -> Vec<Note> {
    let name = &column.name;
    let is_numbers = verdict.dtype.is_number() && !habits.is_text;
    let guess = |message: String| Note::on(NoteKind::GuessedNotation, &message);
    let mut notes = Vec::new();
    let has_guessed_mark =
        habits.has_doubts && habits.mark().is_none() && conventions.decimal_mark.is_none();
    if is_numbers && has_guessed_mark && table.has_semicolons {
        notes.push(guess(format!(
            "`{name}` has numbers such as 2.000, whose point was read as a decimal mark, although in \
             a file of semicolons it often stands between thousands; say which with \
             `--decimal-mark comma` or `--decimal-mark point` (`decimal_mark` in a program)"
        )));
    }
    if verdict.dtype.is_number() && habits.has_sides && conventions.negative.is_none() {
        notes.push(guess(format!(
            "in `{name}`, DR was read as negative and CR as positive, as on a bank statement; say \
             which is negative with `--negative dr` or `--negative cr` (`negative` in a program)"
        )));
    }
    let has_names = habits.is_mostly_numbers() && !habits.rules_out_codes;
    let is_ranked = column.uses.include(&[Use::Ranked, Use::Compared]) && !column.is_typed_at_once;
    if is_ranked && verdict.is_text() && has_names && !habits.currency.is_empty() {
        notes.push(guess(format!(
            "the cells of `{name}` were taken for names and ordered as text, so {code} 9 comes after {code} 10; if \
             they are amounts, declare its type with `--type` (`types` in a program)",
            code = habits.currency
        )));
    }
    if column.uses.include(&[Use::Key])
        && habits.dates.as_ref().is_some_and(DateHabits::are_in_doubt)
    {
        notes.push(guess(format!(
            "the groups are sorted by the text of `{name}`, since no row says whether its day or its \
             month comes first; give `--date-format` (`date_format` in a program)"
        )));
    }
    if let Some([first, second]) = habits.spellings.as_ref().map(|each| &each.merging[..])
        && is_numbers
    {
        let message = format!(
            "the keys {first} and {second} in `{name}` are one number, and so one group; if they \
             are codes, pass `--type '{name}=utf8'` (`types` in a program)"
        );
        notes.push(Note::on(NoteKind::MergedKeys, &message));
    }
    notes
}
