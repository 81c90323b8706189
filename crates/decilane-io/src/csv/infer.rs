//! Inferring a column's type and decimal mark from every one of its cells.

use std::cmp::Reverse;

use decilane_dtype::{DType, Error, Nullability, Result, Scalar};

use super::notation::DecimalMark;
use super::reading::{Place, Reading};

const DATE: DType = DType::Date(Nullability::Nullable);

/// The first values, by which a column with bad cells counts as meant for numbers or not.
const SAMPLE_LEN: usize = 1000;

/// What the cells of a column have shown so far.
pub(super) struct Evidence {
    values: usize,
    rules_out_bools: bool,
    rules_out_dates: bool,
    /// One for each mark that the column may have, with the numbers that it finds in the sample.
    readings: Vec<(Reading, usize)>,
}

/// What the rest of a file says about a column's mark.
#[derive(Clone, Copy)]
pub(super) struct Habits {
    pub(super) delimiter: u8,
    pub(super) has_decimal_commas: bool,
}

/// How a column is read.
pub(crate) struct Verdict {
    pub(crate) dtype: DType,
    /// The mark, if the cells need more than a cast.
    pub(crate) notation: Option<DecimalMark>,
    /// If it was inferred to be text, why it is not numbers.
    pub(crate) why_text: Option<Error>,
    /// Whether it is text although at least half of its cells are numbers.
    pub(crate) has_bad_cells: bool,
    /// Whether it is text whose numbers have decimal commas.
    pub(crate) misleads_casts: bool,
}

impl Verdict {
    pub(crate) fn of_type(dtype: DType) -> Self {
        Self { dtype, notation: None, why_text: None, has_bad_cells: false, misleads_casts: false }
    }
}

impl Evidence {
    pub(super) fn new(mark: Option<DecimalMark>) -> Self {
        let marks =
            DecimalMark::BOTH.into_iter().filter(|&each| mark.is_none_or(|mark| mark == each));
        let readings = marks.map(|mark| (Reading::new(mark), 0)).collect();
        Self { values: 0, rules_out_bools: false, rules_out_dates: false, readings }
    }

    /// Takes in a cell without the spaces around it.
    #[inline]
    pub(super) fn observe(&mut self, cell: &[u8], place: Place<'_>) {
        if cell.is_empty() {
            return;
        }
        self.values += 1;
        self.rules_out_bools = self.rules_out_bools
            || !(cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false"));
        self.rules_out_dates = self.rules_out_dates || !is_date(cell);
        for (reading, numbers) in &mut self.readings {
            if self.values <= SAMPLE_LEN {
                *numbers += usize::from(reading.observe(cell, place));
            } else if reading.first_not_a_number.is_none() {
                reading.observe(cell, place);
            }
        }
    }

    /// Whether the cells are numbers only with decimal commas.
    pub(super) fn has_decimal_commas(&self) -> bool {
        matches!(&self.readings[..], [(point, _), (comma, _)]
            if point.first_not_a_number.is_some() && comma.first_not_a_number.is_none() && comma.has_marks)
    }

    /// Whether only numbers such as a bare `1.234` speak for the point.
    pub(super) fn depends_on_other_columns(&self) -> bool {
        self.readings.iter().all(|(reading, _)| reading.first_not_a_number.is_none())
            && matches!(&self.readings[..], [_, (comma, _)] if comma.first_doubt.is_some())
    }

    /// A declared type must be one of numbers.
    pub(super) fn conclude(mut self, declared: Option<&DType>, habits: Habits) -> Result<Verdict> {
        let sampled = self.values.min(SAMPLE_LEN);
        let is_plain_type = declared.is_none()
            && (self.values == 0 || !self.rules_out_bools || !self.rules_out_dates);
        if is_plain_type {
            return Ok(Verdict::of_type(match () {
                () if self.values == 0 => DType::Null,
                () if !self.rules_out_bools => DType::Bool(Nullability::Nullable),
                () => DATE,
            }));
        }
        let doubt = self.doubt(habits);
        let (mut reading, numbers) = self.likeliest();
        let bad_cell = reading.first_not_a_number.take();
        let has_bad_cells = bad_cell.is_some() && 2 * numbers >= sampled;
        let why_text = match (declared, bad_cell) {
            (None, bad_cell) => bad_cell.or(reading.why_codes()),
            // Floats have words such as `NaN`, which the cast knows.
            (Some(dtype), Some(_)) if dtype.is_float() => {
                return Ok(Verdict::of_type(dtype.clone()));
            }
            (Some(_), Some(bad_cell)) => return Err(bad_cell),
            (Some(_), None) => None,
        };
        if why_text.is_some() {
            return Ok(Verdict {
                why_text,
                has_bad_cells,
                misleads_casts: reading.mark == DecimalMark::Comma && numbers > 0,
                ..Verdict::of_type(DType::Utf8(Nullability::Nullable))
            });
        }
        if let Some(doubt) = doubt {
            return Err(doubt);
        }
        let notation = reading.is_decorated.then_some(reading.mark);
        let dtype = declared.cloned().map_or_else(|| reading.dtype(), Ok)?;
        Ok(Verdict { notation, ..Verdict::of_type(dtype) })
    }

    /// A cell whose value depends on the mark, if the column does not settle that.
    fn doubt(&mut self, habits: Habits) -> Option<Error> {
        let [(point, _), (comma, _)] = &mut self.readings[..] else {
            return None;
        };
        match (&point.first_not_a_number, &comma.first_not_a_number) {
            // A bare `1.234` is what programs write, unless the file shows another habit.
            (None, None) => (point.first_doubt.take()).or(comma
                .first_doubt
                .take()
                .filter(|_| point.is_decorated || habits.has_decimal_commas)),
            // Between commas, a quoted "2,5" among such numbers is as likely a slip.
            (Some(_), None) if habits.delimiter == b',' && !comma.proves_groups => {
                comma.first_doubt.take()
            }
            _ => None,
        }
    }

    /// The reading that takes all cells, or else most, with its numbers in the sample.
    fn likeliest(self) -> (Reading, usize) {
        let best = self.readings.into_iter().min_by_key(|(reading, numbers)| {
            let first_bad_row = reading.first_not_a_number.as_ref().and_then(Error::row);
            Reverse((first_bad_row.is_none(), *numbers, first_bad_row))
        });
        best.expect("there is a reading for some mark")
    }
}

fn is_date(cell: &[u8]) -> bool {
    matches!(cell, [_, _, _, _, b'-', _, _, b'-', _, _])
        && str::from_utf8(cell).is_ok_and(|text| Scalar::parse(text, &DATE).is_ok())
}
