//! How the files of a table write the dates of one column.

use decilane_dtype::internal::{DateOrder, DateSpelling, DateStyle};
use decilane_dtype::{DType, Nullability, TimeUnit};
use decilane_expr::internal::Use;
use prost::Message;

use super::evidence::SAMPLE_LEN;
use super::{Conventions, Notation, Uses};

pub(super) const ALL_ORDERS: u32 = 0b111;

/// What one or more files have shown of a column's dates.
#[derive(Clone, PartialEq, Message)]
pub(super) struct DateHabits {
    /// The cells that have a value, up to the size of the sample.
    #[prost(uint32, tag = "1")]
    pub(super) sampled: u32,
    /// How many of them are dates, or start as one.
    #[prost(uint32, tag = "2")]
    pub(super) dates: u32,
    /// That of the first date, by [`code_of`].
    #[prost(uint32, optional, tag = "3")]
    pub(super) spelling: Option<u32>,
    /// A bit for each [`DateOrder`] in which some cell is no date.
    #[prost(uint32, tag = "4")]
    pub(super) ruled_out: u32,
    /// Whether a cell is another day in another order.
    #[prost(bool, tag = "5")]
    pub(super) has_doubts: bool,
    #[prost(bool, tag = "6")]
    pub(super) has_bad_cells: bool,
    #[prost(bool, tag = "7")]
    pub(super) has_markers: bool,
    #[prost(bool, tag = "8")]
    pub(super) has_nanoseconds: bool,
    /// Whether the text may sort otherwise than its dates do.
    #[prost(bool, tag = "9")]
    pub(super) is_unsorted: bool,
    /// That of the first cell with a time.
    #[prost(message, optional, tag = "10")]
    pub(super) time_form: Option<TimeForm>,
    /// How many of the sample are no dates, but start with a year as `2026-01` does.
    #[prost(uint32, tag = "11")]
    pub(super) unknown_by_year: u32,
}

/// Times in ISO 8601 sort as text if they agree in this.
#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct TimeForm {
    #[prost(uint32, tag = "1")]
    pub(super) separator: u32,
    #[prost(sint32, optional, tag = "2")]
    pub(super) offset: Option<i32>,
    /// That of the whole cell if it has an offset, which would else be compared with a fraction.
    #[prost(uint32, tag = "3")]
    pub(super) len: u32,
}

pub(super) const ISO: u32 = code_of(DateSpelling::YearFirst(b'-'));
pub(super) const GIVEN: u32 = code_of(DateSpelling::Given);
pub(super) const HAS_OFFSET: u32 = 1 << 16;

pub(super) const fn code_of(spelling: DateSpelling) -> u32 {
    match spelling {
        DateSpelling::YearFirst(separator) => separator as u32,
        DateSpelling::YearLast(separator) => 1 << 8 | separator as u32,
        DateSpelling::ShortYear(separator) => 2 << 8 | separator as u32,
        DateSpelling::MonthName => 3 << 8,
        DateSpelling::Given => 4 << 8,
    }
}

impl DateHabits {
    pub(super) fn merge(&mut self, later: &Self) {
        if self.sampled < SAMPLE_LEN {
            self.sampled += later.sampled;
            self.dates += later.dates;
            self.unknown_by_year += later.unknown_by_year;
        }
        self.spelling = self.spelling.or(later.spelling);
        // A file that agrees with no order of those before it is the one at fault.
        if self.ruled_out | later.ruled_out != ALL_ORDERS {
            self.ruled_out |= later.ruled_out;
        }
        self.has_doubts |= later.has_doubts;
        self.has_bad_cells |= later.has_bad_cells;
        self.has_markers |= later.has_markers;
        self.has_nanoseconds |= later.has_nanoseconds;
        self.is_unsorted |= later.is_unsorted;
        later.time_form.into_iter().for_each(|form| self.observe_time_form(form));
    }

    pub(super) fn observe_time_form(&mut self, form: TimeForm) {
        self.is_unsorted |= *self.time_form.get_or_insert(form) != form;
    }

    /// Whether they say the same of any file, however much of each was sampled.
    pub(super) fn agree_with(&self, other: &Self) -> bool {
        let gist = |habits: &Self| {
            let facts = Self { sampled: 0, dates: 0, unknown_by_year: 0, ..habits.clone() };
            (habits.dates > 0).then(|| (habits.are_mostly_dates(), facts))
        };
        gist(self) == gist(other)
    }

    fn are_mostly_dates(&self) -> bool {
        self.dates > 0 && 2 * self.dates >= self.sampled
    }

    pub(super) fn are_meant(&self, uses: Uses) -> bool {
        let sort_by_year = 2 * self.unknown_by_year > self.sampled;
        // A query that names some cells may leave the dates alone among the rest.
        let has_some_dates = self.dates > 0 && self.is_unsorted;
        self.are_mostly_dates()
            || uses.include(&[Use::Dated])
            || (uses.include(&[Use::OrderedByDate]) && !sort_by_year)
            || (uses.include(&[Use::MatchedWithString]) && uses.order_values() && has_some_dates)
    }

    pub(super) fn follow_given_format(&self) -> bool {
        self.spelling == Some(GIVEN) && !self.has_bad_cells
    }

    /// Whether CSV gives them the type of dates by itself.
    pub(super) fn are_plain(&self) -> bool {
        self.spelling == Some(ISO)
            && self.time_form.is_none()
            && !self.is_unsorted
            && !self.has_markers
    }

    pub(super) fn is_iso(&self) -> bool {
        self.spelling.is_none_or(|code| code & !HAS_OFFSET == ISO)
    }

    pub(super) fn orders(&self) -> impl Iterator<Item = DateOrder> {
        DateOrder::ALL.into_iter().filter(|&order| self.ruled_out >> order as u32 & 1 == 0)
    }

    pub(super) fn order(&self) -> DateOrder {
        self.orders().next().unwrap_or(DateOrder::Day)
    }

    pub(super) fn are_in_doubt(&self) -> bool {
        self.are_mostly_dates()
            && !self.has_bad_cells
            && self.has_doubts
            && self.orders().count() > 1
    }

    /// That in which a string beside the dates is read.
    pub(super) fn style_of_strings(&self, conventions: &Conventions) -> DateStyle {
        let is_open = self.orders().count() > 1;
        let own = if is_open { DateStyle::Evident } else { DateStyle::Order(self.order()) };
        conventions.date_style.clone().unwrap_or(own)
    }

    pub(super) fn dtype(&self) -> DType {
        let unit = if self.has_nanoseconds { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        match self.time_form {
            None => DType::Date(Nullability::Nullable),
            Some(form) => {
                DType::Timestamp(unit, form.offset.map(|_| "UTC".into()), Nullability::Nullable)
            }
        }
    }

    pub(super) fn notation(&self, conventions: &Conventions) -> Notation {
        // ISO 8601 says nothing of the order in a cell that is spelt otherwise.
        let own = if self.is_iso() { DateStyle::Evident } else { DateStyle::Order(self.order()) };
        Notation::Dates(conventions.date_style.clone().unwrap_or(own))
    }
}
