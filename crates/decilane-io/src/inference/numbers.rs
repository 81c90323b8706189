//! Whether a column's cells are numbers, and with which decimal mark.

use std::cmp::Reverse;

use decilane_dtype::{DType, Result};
use decilane_expr::internal::{Twin, Use};
use decilane_lanes::internal::DigitLimits;

use super::evidence::SAMPLE_LEN;
use super::fault::{Fault, Place};
use super::habits::ColumnHabits;
use super::reading::Reading;
use super::units::Leniency;
use super::{Conventions, DecimalMark, Notation, Objection, Verdict};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct NumberEvidence {
    leniency: Leniency,
    /// The cells that have a value, up to the size of the sample.
    sampled: u32,
    /// Whether a cell is one such as `N/A`, which only leniency takes for a null.
    has_markers: bool,
    /// One for each mark that the column may have, the point first.
    candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, PartialEq)]
struct Candidate {
    reading: Reading,
    /// How many of the sample it takes for numbers.
    numbers: u32,
}

impl Candidate {
    fn takes_all(&self) -> bool {
        self.reading.first_not_a_number.is_none()
    }
}

impl NumberEvidence {
    /// `currency` is that of the files before this one, or empty.
    pub(super) fn new(mark: Option<DecimalMark>, leniency: Leniency, currency: &str) -> Self {
        let marks =
            DecimalMark::BOTH.into_iter().filter(|&each| mark.is_none_or(|mark| mark == each));
        let candidate =
            |mark| Candidate { reading: Reading::new(mark, leniency, currency.into()), numbers: 0 };
        Self {
            leniency,
            sampled: 0,
            has_markers: false,
            candidates: marks.map(candidate).collect(),
        }
    }

    #[inline]
    pub(super) fn observe(&mut self, cell: &[u8], conventions: &Conventions, place: Place<'_>) {
        if self.leniency != Leniency::None && conventions.is_null(cell) {
            self.has_markers |= !self.rules_out_numbers();
            return;
        }
        let is_sampled = self.sampled < SAMPLE_LEN;
        self.sampled += u32::from(is_sampled);
        for candidate in &mut self.candidates {
            if is_sampled {
                candidate.numbers += u32::from(candidate.reading.observe(cell, conventions, place));
            } else if candidate.takes_all() {
                candidate.reading.observe(cell, conventions, place);
            }
        }
    }

    pub(super) fn knowledge(&self) -> u64 {
        let of_readings: u64 = self.candidates.iter().map(|each| each.reading.knowledge()).sum();
        of_readings + u64::from(self.sampled) + u64::from(self.has_markers)
    }

    pub(super) fn widen(&mut self, is_declared: bool) {
        self.candidates.iter_mut().for_each(|each| each.reading.digits.widen(is_declared));
    }

    pub(super) fn is_sampling(&self) -> bool {
        self.sampled < SAMPLE_LEN
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sampled == 0
    }

    pub(super) fn needs_leniency(&self) -> bool {
        self.has_markers || self.likeliest().reading.needs_leniency
    }

    pub(super) fn mark_of_fractions(&self) -> Option<DecimalMark> {
        let likeliest = self.likeliest();
        (likeliest.takes_all() && likeliest.reading.has_marks && !self.needs_leniency())
            .then_some(likeliest.reading.mark)
    }

    /// The numbers that are no news to any reading that is left.
    pub(super) fn known_limits(&self) -> Option<DigitLimits> {
        let each = self.candidates.iter().filter(|candidate| candidate.takes_all());
        let in_both = |a: Option<DigitLimits>, b: Option<DigitLimits>| {
            Some(DigitLimits { whole: a?.whole.min(b?.whole), fraction: 0, ..a? })
        };
        each.map(|candidate| candidate.reading.known_limits()).reduce(in_both)?
    }

    /// Whether further cells could still show that it [has decimal commas](Self::has_decimal_commas).
    pub(super) fn may_have_decimal_commas(&self) -> bool {
        self.candidates
            .iter()
            .any(|candidate| candidate.reading.mark == DecimalMark::Comma && candidate.takes_all())
    }

    /// Whether no further cell can make a difference to its being numbers.
    pub(super) fn rules_out_numbers(&self) -> bool {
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
    pub(super) fn has_decimal_commas(&self) -> bool {
        self.needed_mark() == Some(DecimalMark::Comma) && self.likeliest().reading.has_marks
    }

    /// Whether only numbers such as a bare `1.234` speak for the point.
    pub(super) fn depends_on_other_columns(&self) -> bool {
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
            rules_out_codes: likeliest.reading.rules_out_codes,
            has_bare: likeliest.reading.has_bare,
            has_cells_at_odds_with_bare: likeliest.reading.first_at_odds_with_bare.is_some(),
            has_sides: likeliest.reading.has_sides,
            ..ColumnHabits::default()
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
        let doubt = self.doubt(habits, has_decimal_commas);
        let (leniency, sampled, has_markers) = (self.leniency, self.sampled, self.has_markers);
        let Candidate { mut reading, numbers } = self.into_chosen(habits);
        reading.rules_out_codes |= reading.needs_leniency && habits.rules_out_codes;
        let at_odds = reading.first_at_odds_with_bare.take().filter(|_| habits.has_bare);
        let bad_cell = reading.first_not_a_number.take().or(at_odds);
        let are_names = reading.needs_leniency && !reading.rules_out_codes;
        let is_meant_as_numbers = 2 * numbers >= sampled || habits.is_mostly_numbers();
        let has_bad_cells = bad_cell.is_some() && is_meant_as_numbers && !are_names;
        let tidying = if has_markers { Notation::Untidy } else { Notation::AsCast };
        let why_text = match (declared, bad_cell) {
            (None, bad_cell) => bad_cell.or(reading.why_codes()),
            // Floats have words such as `NaN`, which the cast knows.
            (Some(dtype), Some(_)) if dtype.is_float() => {
                return Ok(Verdict {
                    notation: Notation::Untidy,
                    ..Verdict::of_type(dtype.clone())
                });
            }
            (Some(_), Some(bad_cell)) => return Err(bad_cell.to_error()),
            (Some(_), None) => None,
        };
        if let Some(fault) = why_text {
            let has_commas = reading.mark == DecimalMark::Comma && numbers > 0;
            let objection = Objection::new(fault, has_bad_cells)
                // As text, 9 is greater than 10.
                .misleading(has_bad_cells, &[Use::Ranked, Use::Compared, Use::Matched])
                // A cast would take the point in `1.234` for a decimal mark.
                .misleading(has_commas, &[Use::CastToNumber, Use::TriedAsNumber])
                .misleading(has_bad_cells && reading.is_decorated, &[Use::TriedAsNumber]);
            return Ok(Verdict::text(Some(objection)));
        }
        let is_only_markers = sampled == 0 && leniency != Leniency::Full;
        match doubt {
            Some(_) if habits.is_text && declared.is_none() => return Ok(Verdict::text(None)),
            Some(doubt) => return Err(doubt.to_error()),
            None if is_only_markers && !habits.is_mostly_numbers() => {
                return Ok(Verdict::text(None));
            }
            None => {}
        }
        let dtype = match declared {
            Some(dtype) => dtype.clone(),
            None if sampled == 0 => DType::Null,
            None => reading.dtype()?,
        };
        let keeps_text = declared.is_none() && (has_markers || reading.needs_leniency);
        Ok(Verdict {
            notation: if reading.is_decorated { Notation::Numbers(reading.mark) } else { tidying },
            twin: keeps_text.then_some(Twin::Numbers),
            ..Verdict::of_type(dtype)
        })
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
