//! Telling a last row of totals from data.

use std::sync::Arc;

use decilane_dtype::internal::WrittenDate;
use decilane_dtype::{DecimalScalar, Error, NumericOp, NumericOptions, Result, error};

use super::cells::Cells;
use super::pass::{Pass, Table, Work};
use crate::inference::{Conventions, DecimalMark, has_value, value_in};

const TOTAL_LABELS: [&str; 9] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtsumme", "totale", "totaal"];

/// Cells without the spaces around them.
pub(super) type Row = Vec<Vec<u8>>;

pub(super) fn has_total_label(row: &[Vec<u8>]) -> bool {
    let mut cells = row.iter();
    cells.find(|cell| !cell.is_empty()).is_some_and(|first| {
        let first = first.strip_suffix(b":").unwrap_or(first).trim_ascii_end();
        TOTAL_LABELS.iter().any(|label| first.eq_ignore_ascii_case(label.as_bytes()))
    }) && cells.flatten().any(u8::is_ascii_digit)
}

pub(super) fn may_be_totals(place: &str) -> Error {
    error!(
        Parse,
        "{place} looks like the totals of the rows above, which a sum would count twice; skip it \
         with `--footer-rows 1`, or keep it with `--footer-rows 0` (`footer_rows` in a program)"
    )
}

/// What the first row has in a column, and the last lacks.
#[derive(Clone, Copy, PartialEq)]
enum Lack {
    Date,
    Label,
    /// Such as that of the row. A null among amounts is common, so it counts for less.
    Number,
}

impl Lack {
    fn between(first: &[u8], last: &[u8], conventions: &Conventions) -> Option<Self> {
        let lack = match first {
            _ if WrittenDate::is_start_of(first) => Self::Date,
            _ if has_value(first) => Self::Number,
            _ => Self::Label,
        };
        (lack.is_filled_by(first, conventions) && !lack.is_filled_by(last, conventions))
            .then_some(lack)
    }

    fn is_filled_by(self, cell: &[u8], conventions: &Conventions) -> bool {
        match self {
            Self::Date => WrittenDate::is_start_of(cell),
            Self::Label => !conventions.is_null(cell),
            Self::Number => has_value(cell),
        }
    }
}

/// The numbers above one of the last row, as they read with one decimal mark.
#[derive(Clone, Copy)]
struct Sum {
    total: DecimalScalar,
    /// Those that are not zero.
    addends: u64,
}

impl Sum {
    fn of(value: DecimalScalar) -> Self {
        Self { total: value, addends: (value.unscaled() != Some(0.into())).into() }
    }

    fn zero() -> Self {
        Self::of("0".parse().expect("a number"))
    }

    fn plus(self, other: Self) -> Option<Self> {
        let options = NumericOptions::new().mixed_types();
        let total =
            self.total.checked_binary_numeric(&other.total, NumericOp::Add, options).ok()?;
        Some(Self { total, addends: self.addends + other.addends })
    }

    /// What speaks against chance.
    fn weight(self) -> u64 {
        self.addends + u64::from(self.addends > 0 && self.total.dtype().scale() > 0)
    }
}

/// What is still possible after some rows.
#[derive(Clone)]
struct Tally {
    /// By the position of the column, as below.
    lacks: Vec<(usize, Lack)>,
    /// A sum for each decimal mark, unless a cell is no number with it.
    sums: Vec<(usize, [Option<Sum>; 2])>,
}

impl Tally {
    fn of_stretch(mut self, cells: &mut Cells, conventions: &Conventions) -> Self {
        self.lacks.retain(|&(position, lack)| {
            let column = cells.column(position, false);
            column.spans.iter().all(|span| lack.is_filled_by(span.of(column.text), conventions))
        });
        for (position, sums) in self.sums.iter_mut().filter(|_| !self.lacks.is_empty()) {
            let column = cells.column(*position, false);
            let values = column.spans.iter().map(|span| span.of(column.text));
            let values = values.filter(|cell| !conventions.is_null(cell));
            *sums = DecimalMark::BOTH.map(|mark| {
                let add = |sum: Sum, cell| sum.plus(Sum::of(value_in(cell, mark)?));
                values.clone().try_fold(Sum::zero(), add)
            });
        }
        self
    }

    fn add(&mut self, later: Self) {
        self.lacks
            .retain(|lack| later.lacks.binary_search_by_key(&lack.0, |other| other.0).is_ok());
        for ((_, sums), (_, more)) in self.sums.iter_mut().zip(later.sums) {
            *sums = [0, 1].map(|mark| sums[mark]?.plus(more[mark]?));
        }
    }

    /// Totals may stand beside a mean or a balance, so one match is enough if it is unlikely by chance.
    fn is_met_by(&self, last: &[Vec<u8>]) -> bool {
        let columns = self.sums.iter().filter(|(_, sums)| sums.iter().any(Option::is_some));
        let weights = Vec::from_iter(columns.map(|(position, sums)| {
            let matching = sums.iter().zip(DecimalMark::BOTH).filter_map(|(sum, mark)| {
                let order = value_in(&last[*position], mark)?.compare(&sum.as_ref()?.total)?;
                sum.filter(|_| order.is_eq()).map(Sum::weight)
            });
            matching.max()
        }));
        let lacks_text = self.lacks.iter().any(|&(_, lack)| lack != Lack::Number);
        let has_date = last.iter().any(|cell| WrittenDate::is_start_of(cell));
        let least_weight = if lacks_text && !has_date && !weights.contains(&None) { 2 } else { 3 };
        weights.into_iter().flatten().any(|weight| weight >= least_weight)
    }
}

/// Whether the last row adds up those `above`, and lacks a date or a label that they all have. That
/// takes a pass, which ends at the first row that lacks it too.
pub(super) fn is_total_of_above(last: &[Vec<u8>], first: &[Vec<u8>], above: Table) -> Result<bool> {
    let conventions = above.conventions.clone();
    let lack_at = |position: usize| {
        Some((position, Lack::between(&first[position], &last[position], &conventions)?))
    };
    let lacks = Vec::from_iter((0..last.len()).filter_map(lack_at));
    let is_amount = |&position: &usize| {
        has_value(&last[position]) && lacks.binary_search_by_key(&position, |lack| lack.0).is_err()
    };
    let sums =
        Vec::from_iter((0..last.len()).filter(is_amount).map(|at| (at, [Some(Sum::zero()); 2])));
    if lacks.is_empty() || sums.is_empty() {
        return Ok(false);
    }
    let mut tally = Tally { lacks, sums };
    let start = tally.clone();
    let work: Work<Tally> = Arc::new(move |cells| start.clone().of_stretch(cells, &conventions));
    let mut pass = Pass::new(above)?;
    while let Some(stretch) = pass.next(&work)? {
        tally.add(stretch.outcome);
        if tally.lacks.is_empty() {
            return Ok(false);
        }
    }
    Ok(tally.is_met_by(last))
}
