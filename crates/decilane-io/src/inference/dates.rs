//! Whether a column's cells are dates in one spelling, and which of their numbers comes first.

use decilane_dtype::internal::{
    DateOrder, DateSpelling, DateStyle, WrittenDate, WrittenTime, parse_iso_date,
};
use decilane_dtype::{DType, Error, Result, error};
use decilane_expr::internal::{Twin, Use, Zone};

use super::date_habits::{ALL_ORDERS, DateHabits, GIVEN, HAS_OFFSET, ISO, TimeForm, code_of};
use super::evidence::SAMPLE_LEN;
use super::fault::{Fault, NULL_HINT, Place};
use super::{Conventions, Notation, Objection, Uses, Verdict};

const FORMAT_FLAG: &str = "`--date-format` (`date_format` in a program)";
const ISO_DATE_LEN: usize = "2026-01-31".len();

/// Whether the user's format takes `2026-01-02` for the first of February.
pub(super) fn reads_iso_otherwise(conventions: &Conventions) -> bool {
    let sample = b"2026-01-02";
    let moment = conventions.date_style.as_ref().and_then(|style| style.read(sample));
    moment.is_some_and(|moment| Some(moment.days) != parse_iso_date(sample))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct DateEvidence {
    pub(super) habits: DateHabits,
    /// It counts if the dates of an earlier file are spelt otherwise.
    first_date: Option<Fault>,
    first_bad_cell: Option<Fault>,
    first_doubt: Option<Fault>,
    /// For each [`DateOrder`].
    first_against: [Option<Fault>; 3],
}

impl DateEvidence {
    /// Takes in a cell that is not empty.
    pub(super) fn observe(&mut self, cell: &[u8], conventions: &Conventions, place: Place<'_>) {
        if self.is_settled() {
            return;
        } else if conventions.is_null_date(cell) {
            self.habits.has_markers = true;
            return;
        }
        let date = match &conventions.date_style {
            Some(style) => style.written(cell),
            None => WrittenDate::parse(cell),
        };
        if self.habits.sampled < SAMPLE_LEN {
            self.habits.sampled += 1;
            // Text that starts with its year sorts by it, even if the rest is unknown.
            let starts_with_year = matches!(cell, [b'1' | b'2', _, _, _, b'-', ..]);
            let is_unknown_spelling =
                date.is_none() && !starts_with_year && WrittenDate::is_start_of(cell);
            self.habits.dates += u32::from(date.is_some() || is_unknown_spelling);
            self.habits.unknown_by_year += u32::from(date.is_none() && starts_with_year);
            self.habits.is_unsorted |= is_unknown_spelling;
        }
        match date {
            Some(date) => self.observe_date(cell, &date, conventions.date_style.is_some(), place),
            None => self.refuse(|| place.of(not_a_date(cell, conventions.date_style.as_ref()))),
        }
    }

    fn refuse(&mut self, fault: impl FnOnce() -> Option<Fault>) {
        self.habits.has_bad_cells = true;
        self.first_bad_cell = self.first_bad_cell.take().or_else(fault);
    }

    /// Once the user has given the style, every spelling has one reading.
    fn observe_date(&mut self, cell: &[u8], date: &WrittenDate, is_given: bool, place: Place<'_>) {
        let has_offset = date.time.is_some_and(|time| time.offset.is_some());
        let spelling = if is_given { GIVEN } else { code_of(date.spelling) }
            | if has_offset { HAS_OFFSET } else { 0 };
        if self.habits.spelling.is_none() {
            self.habits.spelling = Some(spelling);
            self.first_date = place.of(spelt_otherwise(cell));
        } else if self.habits.spelling != Some(spelling) {
            self.habits.is_unsorted = true;
            return self.refuse(|| place.of(spelt_otherwise(cell)));
        }

        for order in DateOrder::ALL {
            let index = order as usize;
            if date.days[index].is_none() && self.first_against[index].is_none() {
                self.first_against[index] = place.of(against(cell, order));
                self.habits.ruled_out |= 1 << index;
                if self.habits.ruled_out == ALL_ORDERS {
                    self.refuse(|| place.of(against(cell, order)));
                }
            }
        }
        if !self.habits.has_doubts && has_two_readings(date) {
            self.habits.has_doubts = true;
            self.first_doubt = place.of(doubt(cell, date.spelling));
        }

        let starts_as_iso = cell.get(..ISO_DATE_LEN).and_then(parse_iso_date)
            == date.days.into_iter().flatten().next();
        self.habits.is_unsorted |= !starts_as_iso;
        if let Some(WrittenTime { nanos, offset, is_iso }) = date.time {
            self.habits.has_nanoseconds |= nanos % 1000 != 0;
            self.habits.is_unsorted |= !is_iso;
            let separator =
                cell.get(ISO_DATE_LEN).filter(|_| starts_as_iso).map_or(0, |&byte| byte.into());
            let len = offset.map_or(0, |_| cell.len() as u32);
            self.habits.observe_time_form(TimeForm { separator, offset, len });
        }
    }

    /// A count that grows whenever it learns something.
    pub(super) fn knowledge(&self) -> u64 {
        let habits = &self.habits;
        let flags = [
            habits.spelling.is_some(),
            habits.has_doubts,
            habits.has_bad_cells,
            habits.has_markers,
            habits.has_nanoseconds,
            habits.is_unsorted,
            habits.time_form.is_some(),
        ];
        flags.into_iter().map(u64::from).sum::<u64>() + u64::from(habits.sampled + habits.ruled_out)
    }

    /// Whether it is text, whatever further cells hold.
    pub(super) fn is_settled(&self) -> bool {
        self.habits.has_bad_cells && self.habits.sampled == SAMPLE_LEN
    }

    /// Whether a cell is a date without a time, and no news.
    #[inline]
    pub(super) fn knows(&self, cell: &[u8], conventions: &Conventions) -> bool {
        let habits = &self.habits;
        let is_usual = |date: WrittenDate| {
            let against =
                (0..).zip(date.days).map(|(order, day)| u32::from(day.is_none()) << order);
            habits.spelling == Some(code_of(date.spelling))
                && date.time.is_none()
                && against.sum::<u32>() & !habits.ruled_out == 0
                && (habits.has_doubts || !has_two_readings(&date))
        };
        habits.sampled == SAMPLE_LEN
            && habits.is_unsorted
            && conventions.date_style.is_none()
            && !conventions.is_own_null(cell)
            && WrittenDate::parse(cell).is_some_and(is_usual)
    }

    /// Whether a cell such as `2026-01-31` would be no news.
    pub(super) fn knows_iso_dates(&self, conventions: &Conventions) -> bool {
        self.habits.sampled == SAMPLE_LEN
            && self.habits.spelling == Some(ISO)
            && conventions.date_style.is_none()
    }

    pub(super) fn differ_from(&self, table: &DateHabits) -> bool {
        self.habits.spelling.is_some() && self.habits.spelling != table.spelling
    }

    /// A cell that is no date of the table's kind, or else one whose day is in doubt.
    fn fault(mut self, table: &DateHabits) -> Option<Fault> {
        let misspelt = self.first_date.take().filter(|_| self.differ_from(table));
        let misordered = self.first_against[table.order() as usize].take();
        let is_open = table.orders().count() > 1;
        (self.first_bad_cell.or(misspelt).or(misordered)).or(self.first_doubt.filter(|_| is_open))
    }

    /// For a column that is declared as dates or timestamps.
    pub(super) fn conclude_as(
        self,
        dtype: &DType,
        column_is_stored: bool,
        table: &DateHabits,
        conventions: &Conventions,
    ) -> Result<Verdict> {
        if let DType::Timestamp(_, zone, _) = dtype {
            Zone::named(zone.as_deref())?;
        }
        let own = &self.habits;
        let is_cast = matches!(dtype, DType::Date(_)) && own.are_plain() && !own.has_bad_cells;
        let notation = match (is_cast, column_is_stored) {
            (true, false) => Notation::AsCast,
            (true, true) => Notation::Untidy,
            (false, _) => table.notation(conventions),
        };
        // Where every spelling has one reading, they may be mixed. Each cell is checked as it is read.
        let may_mix = conventions.date_style.is_some() || (own.is_iso() && table.is_iso());
        match self.fault(table).filter(|_| !may_mix) {
            Some(fault) => Err(fault.to_error()),
            None => Ok(Verdict { notation, ..Verdict::of_type(dtype.clone()) }),
        }
    }

    /// For text that is meant as dates.
    pub(super) fn conclude(
        self,
        uses: Uses,
        table: &DateHabits,
        conventions: &Conventions,
    ) -> Verdict {
        let sorts_rightly = !table.is_unsorted && !table.has_markers;
        if let Some(fault) = self.fault(table) {
            // A query that names the odd cells may have left them out.
            let is_handled =
                !table.is_unsorted && table.dates > 0 && uses.include(&[Use::MatchedWithString]);
            let ordering = [Use::Ranked, Use::Compared, Use::OrderedByDate, Use::OrderedByString];
            let objection = Objection::new(fault, true)
                .misleading(!is_handled, &ordering)
                .misleading(!table.is_iso(), &[Use::CastToDate, Use::MatchedWithDate]);
            return Verdict::text(Some(objection));
        }
        let is_in_utc = table.time_form.is_some_and(|form| form.offset.unwrap_or(0) == 0);
        let needs_twin = !sorts_rightly
            || uses.include(&[Use::Dated, Use::Subtracted, Use::Compared, Use::Matched])
            || (is_in_utc
                && uses.include(&[Use::OrderedByDate, Use::OrderedByString, Use::MatchedWithDate]));
        if !needs_twin {
            return Verdict::text(None);
        }
        let twin = match sorts_rightly {
            true => Twin::SortedDates,
            false => Twin::Dates(table.style_of_strings(conventions)),
        };
        let notation = table.notation(conventions);
        Verdict { notation, twin: Some(twin), ..Verdict::of_type(table.dtype()) }
    }
}

fn has_two_readings(date: &WrittenDate) -> bool {
    let mut days = date.days.iter().flatten();
    let first = days.next();
    days.any(|other| Some(other) != first)
}

fn shown(cell: &[u8]) -> String {
    format!("{:.100}", String::from_utf8_lossy(cell))
}

#[cold]
pub(super) fn not_a_date(cell: &[u8], given: Option<&DateStyle>) -> Error {
    let error = match given {
        Some(style) => error!(Parse, "{:?} is not a date in the format {style}", shown(cell)),
        None if WrittenDate::parse(cell).is_some() => return spelt_otherwise(cell),
        None => error!(Parse, "{:?} is not a date such as 2026-01-31 or 31/01/2026", shown(cell)),
    };
    match cell.iter().any(u8::is_ascii_digit) {
        true => {
            error.with_hint(format_args!("give its spelling with {FORMAT_FLAG} or, {NULL_HINT}"))
        }
        false => error.with_hint(NULL_HINT),
    }
}

#[cold]
fn spelt_otherwise(cell: &[u8]) -> Error {
    error!(
        Parse,
        "{} is spelt otherwise than the dates above it; if they differ in an offset, declare the \
         column as a timestamp, and else give their order with {FORMAT_FLAG}, such as day-first",
        shown(cell)
    )
}

#[cold]
fn against(cell: &[u8], order: DateOrder) -> Error {
    let first = order.first_part();
    error!(Parse, "{} is no date with the {first} first, as those above it are", shown(cell))
}

#[cold]
fn doubt(cell: &[u8], spelling: DateSpelling) -> Error {
    let (separator, year, or_year) = match spelling {
        DateSpelling::ShortYear(separator) => (separator, "%y", ", or the year"),
        DateSpelling::YearLast(separator) => (separator, "%Y", ""),
        _ => unreachable!("any other spelling has one order"),
    };
    let [day_first, month_first] = [["%d", "%m", year], ["%m", "%d", year]]
        .map(|parts| parts.join(&char::from(separator).to_string()));
    error!(
        Parse,
        "{} may have the day or the month first{or_year}, and no row settles it; say which with \
         {FORMAT_FLAG}, such as '{day_first}' or '{month_first}'",
        shown(cell)
    )
}
