//! Inferring a column's type and decimal mark from every one of its cells.

use std::cmp::Reverse;

use decilane_dtype::internal::parse_iso_date;
use decilane_dtype::{DType, Nullability, Result};
use decilane_lanes::internal::{DigitLimits, SpanColumn, count_plain_numbers};

use super::habits::ColumnHabits;
use super::notation::DecimalMark;
use super::reading::{Fault, Place, Reading};

const DATE: DType = DType::Date(Nullability::Nullable);
/// The first values, by which a column with bad cells counts as meant for numbers or not.
pub(super) const SAMPLE_LEN: u32 = 1000;

/// What the cells of a column have shown so far.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Evidence {
    /// The cells that are not empty, up to the size of the sample.
    sampled: u32,
    rules_out_bools: bool,
    rules_out_dates: bool,
    /// One for each mark that the column may have, the point first.
    candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, PartialEq)]
struct Candidate {
    reading: Reading,
    /// How many of the sample it takes for numbers.
    numbers: u32,
}

/// How a column of text is read.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub(crate) dtype: DType,
    /// The mark, if the cells need more than a cast.
    pub(crate) notation: Option<DecimalMark>,
    /// If it was inferred to be text, why it is not numbers.
    pub(crate) why_text: Option<Fault>,
    /// Whether it is text although at least half of its cells are numbers.
    pub(crate) has_bad_cells: bool,
    /// Whether it is text whose numbers have decimal commas.
    pub(crate) misleads_casts: bool,
}

impl Verdict {
    pub(crate) fn of_type(dtype: DType) -> Self {
        Self { dtype, notation: None, why_text: None, has_bad_cells: false, misleads_casts: false }
    }

    /// The same way to read the cells, with nothing held against them.
    pub(crate) fn without_objections(&self) -> Self {
        Self { notation: self.notation, ..Self::of_type(self.dtype.clone()) }
    }
}

impl Candidate {
    fn takes_all(&self) -> bool {
        self.reading.first_not_a_number.is_none()
    }
}

impl Evidence {
    /// `currency` is that of the files before this one, or empty.
    pub(crate) fn new(mark: Option<DecimalMark>, currency: &str) -> Self {
        let marks =
            DecimalMark::BOTH.into_iter().filter(|&each| mark.is_none_or(|mark| mark == each));
        let candidate =
            |mark| Candidate { reading: Reading::new(mark, currency.into()), numbers: 0 };
        Self {
            sampled: 0,
            rules_out_bools: false,
            rules_out_dates: false,
            candidates: marks.map(candidate).collect(),
        }
    }

    /// For text that is either numbers or stays text.
    pub(crate) fn of_numbers_only(self) -> Self {
        Self { rules_out_bools: true, rules_out_dates: true, ..self }
    }

    /// Takes in a cell without the spaces around it.
    #[inline]
    pub(crate) fn observe(&mut self, cell: &[u8], place: Place<'_>) {
        if cell.is_empty() {
            return;
        }
        let is_sampled = self.sampled < SAMPLE_LEN;
        self.sampled += u32::from(is_sampled);
        self.rules_out_bools = self.rules_out_bools || !is_bool(cell);
        self.rules_out_dates = self.rules_out_dates || parse_iso_date(cell).is_none();
        for candidate in &mut self.candidates {
            if is_sampled {
                candidate.numbers += u32::from(candidate.reading.observe(cell, place));
            } else if candidate.takes_all() {
                candidate.reading.observe(cell, place);
            }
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
        loop {
            row += self.count_known(SpanColumn { text, spans: &spans[row..] });
            let Some(span) = spans.get(row) else {
                return news;
            };
            let before = self.knowledge();
            self.observe(span.of(text), Place { row, line: None });
            if self.knowledge() != before {
                news.push(row);
            }
            row += 1;
        }
    }

    fn knowledge(&self) -> u64 {
        let of_readings: u64 =
            self.candidates.iter().map(|candidate| candidate.reading.knowledge()).sum();
        of_readings
            + u64::from(self.sampled)
            + u64::from(self.rules_out_bools)
            + u64::from(self.rules_out_dates)
    }

    /// How many of the first cells are plainly no news.
    fn count_known(&self, SpanColumn { text, spans }: SpanColumn<'_>) -> usize {
        let cells = spans.iter().map(|span| span.of(text));
        let is_not_plain = self.rules_out_bools && self.rules_out_dates;
        if self.sampled < SAMPLE_LEN {
            cells.take_while(|cell| cell.is_empty()).count()
        } else if !self.rules_out_numbers() {
            self.known_limits()
                .filter(|_| is_not_plain)
                .map_or(0, |limits| count_plain_numbers(text, spans, limits))
        } else if !self.rules_out_bools {
            cells.take_while(|cell| cell.is_empty() || is_bool(cell)).count()
        } else if !self.rules_out_dates {
            cells.take_while(|cell| cell.is_empty() || parse_iso_date(cell).is_some()).count()
        } else {
            spans.len()
        }
    }

    /// The numbers that are no news to any reading that is left.
    fn known_limits(&self) -> Option<DigitLimits> {
        let each = self.candidates.iter().filter(|candidate| candidate.takes_all());
        let in_both = |a: Option<DigitLimits>, b: Option<DigitLimits>| {
            Some(DigitLimits { whole: a?.whole.min(b?.whole), fraction: 0, ..a? })
        };
        each.map(|candidate| candidate.reading.known_limits()).reduce(in_both)?
    }

    /// Whether it is text, whatever further cells hold.
    pub(crate) fn is_settled(&self) -> bool {
        self.rules_out_numbers() && self.rules_out_bools && self.rules_out_dates
    }

    /// Whether further cells could still show that it [has decimal commas](Self::has_decimal_commas).
    pub(crate) fn may_have_decimal_commas(&self) -> bool {
        self.candidates
            .iter()
            .any(|candidate| candidate.reading.mark == DecimalMark::Comma && candidate.takes_all())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sampled == 0
    }

    /// Whether no further cell can make a difference to its being numbers.
    pub(crate) fn rules_out_numbers(&self) -> bool {
        self.sampled == SAMPLE_LEN && !self.candidates.iter().any(Candidate::takes_all)
    }

    /// The one mark with which all cells are numbers, if they are not with the other.
    fn needed_mark(&self) -> Option<DecimalMark> {
        match &self.candidates[..] {
            [point, comma] if point.takes_all() != comma.takes_all() => {
                Some(self.likeliest().reading.mark)
            }
            _ => None,
        }
    }

    /// Whether the cells are numbers only with decimal commas.
    pub(crate) fn has_decimal_commas(&self) -> bool {
        self.needed_mark() == Some(DecimalMark::Comma) && self.likeliest().reading.has_marks
    }

    /// Whether only numbers such as a bare `1.234` speak for the point.
    pub(crate) fn depends_on_other_columns(&self) -> bool {
        self.candidates.iter().all(Candidate::takes_all)
            && matches!(&self.candidates[..], [_, comma] if comma.reading.first_doubt.is_some())
    }

    pub(super) fn habits(&self, comma_is_delimiter: bool) -> ColumnHabits {
        let likeliest = self.likeliest();
        let needs_comma = self.needed_mark() == Some(DecimalMark::Comma);
        let is_in_doubt = |each: &Candidate| each.takes_all() && each.reading.first_doubt.is_some();
        ColumnHabits {
            needs_point: self.needed_mark() == Some(DecimalMark::Point),
            needs_comma,
            // Between commas, a quoted "2,5" among numbers such as `1.234` is as likely a slip.
            comma_is_sure: needs_comma && (!comma_is_delimiter || likeliest.reading.proves_groups),
            is_decorated: likeliest.reading.is_decorated,
            is_text: !likeliest.takes_all() || likeliest.reading.are_codes(),
            has_doubts: self.candidates.iter().any(is_in_doubt),
            currency: likeliest.reading.currency.clone(),
            sampled: self.sampled,
            numbers: likeliest.numbers,
        }
    }

    /// `habits` are those of the column in all files of the table, and `has_decimal_commas` is
    /// true if any column has them. A declared type must be one of numbers.
    pub(super) fn conclude(
        mut self,
        declared: Option<&DType>,
        habits: &ColumnHabits,
        has_decimal_commas: bool,
    ) -> Result<Verdict> {
        if declared.is_none()
            && let Some(dtype) = self.plain_type()
        {
            return Ok(Verdict::of_type(dtype));
        }
        let doubt = self.doubt(habits, has_decimal_commas);
        let sampled = self.sampled;
        let Candidate { mut reading, numbers } = self.into_chosen(habits);
        let bad_cell = reading.first_not_a_number.take();
        let is_meant_as_numbers = 2 * numbers >= sampled || habits.is_mostly_numbers();
        let has_bad_cells = bad_cell.is_some() && is_meant_as_numbers;
        let why_text = match (declared, bad_cell) {
            (None, bad_cell) => bad_cell.or(reading.why_codes()),
            // Floats have words such as `NaN`, which the cast knows.
            (Some(dtype), Some(_)) if dtype.is_float() => {
                return Ok(Verdict::of_type(dtype.clone()));
            }
            (Some(_), Some(bad_cell)) => return Err(bad_cell.to_error()),
            (Some(_), None) => None,
        };
        let text = Verdict::of_type(DType::Utf8(Nullability::Nullable));
        if why_text.is_some() {
            let misleads_casts = reading.mark == DecimalMark::Comma && numbers > 0;
            return Ok(Verdict { why_text, has_bad_cells, misleads_casts, ..text });
        }
        match doubt {
            Some(_) if habits.is_text && declared.is_none() => return Ok(text),
            Some(doubt) => return Err(doubt.to_error()),
            None => {}
        }
        let notation = reading.is_decorated.then_some(reading.mark);
        let dtype = declared.cloned().map_or_else(|| reading.dtype(), Ok)?;
        Ok(Verdict { notation, ..Verdict::of_type(dtype) })
    }

    fn plain_type(&self) -> Option<DType> {
        if self.is_empty() {
            Some(DType::Null)
        } else if !self.rules_out_bools {
            Some(DType::Bool(Nullability::Nullable))
        } else {
            (!self.rules_out_dates).then_some(DATE)
        }
    }

    /// A cell whose value depends on the mark, if the table does not settle that.
    fn doubt(&mut self, habits: &ColumnHabits, has_decimal_commas: bool) -> Option<Fault> {
        let [point, comma] = &mut self.candidates[..] else {
            return None;
        };
        if !comma.takes_all() {
            return None;
        }
        let like_1_comma_234 = point.reading.first_doubt.take();
        let like_1_point_234 = comma.reading.first_doubt.take();
        if !point.takes_all() || habits.mark() == Some(DecimalMark::Comma) {
            return like_1_point_234.filter(|_| !habits.comma_is_sure);
        }
        if habits.mark() == Some(DecimalMark::Point) {
            return None;
        }
        // A bare `1.234` is what programs write, unless the table shows another habit.
        let shows_other_habit = habits.is_decorated || habits.needs_comma || has_decimal_commas;
        like_1_comma_234.or(like_1_point_234.filter(|_| shows_other_habit))
    }

    /// The position of the reading that takes all cells, or else most.
    fn likeliest_position(&self) -> usize {
        let best = self.candidates.iter().enumerate().min_by_key(|(_, candidate)| {
            let first_bad_row =
                candidate.reading.first_not_a_number.as_ref().map(|fault| fault.row);
            Reverse((first_bad_row.is_none(), candidate.numbers, first_bad_row))
        });
        best.expect("there is a reading for some mark").0
    }

    fn likeliest(&self) -> &Candidate {
        &self.candidates[self.likeliest_position()]
    }

    fn into_chosen(mut self, habits: &ColumnHabits) -> Candidate {
        let is_habitual =
            |each: &Candidate| each.takes_all() && habits.mark() == Some(each.reading.mark);
        let habitual = self.candidates.iter().position(is_habitual);
        self.candidates.swap_remove(habitual.unwrap_or(self.likeliest_position()))
    }
}

fn is_bool(cell: &[u8]) -> bool {
    cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false")
}
