//! How a file writes its numbers and dates, which settles what the other files of its table leave open.

use std::collections::BTreeMap;

use decilane_dtype::{Result, error};
use prost::Message;

use super::date_habits::DateHabits;
use super::evidence::SAMPLE_LEN;
use super::{DecimalMark, Spellings};

/// What one or more files have shown.
#[derive(Clone, PartialEq, Message)]
pub struct Habits {
    /// By [`Wanted::key`](crate::source::Wanted::key).
    #[prost(btree_map = "string, message", tag = "1")]
    pub(super) columns: BTreeMap<String, ColumnHabits>,
    /// Whether any column has them, read or not.
    #[prost(bool, tag = "2")]
    pub(super) has_decimal_commas: bool,
    /// Whether they stand between the cells, as they do where decimal commas are usual.
    #[prost(bool, tag = "3")]
    pub(super) has_semicolons: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ColumnHabits {
    /// Whether a file's cells are numbers only with a point.
    #[prost(bool, tag = "1")]
    pub(super) needs_point: bool,
    #[prost(bool, tag = "2")]
    pub(super) needs_comma: bool,
    /// Whether those commas also prove that `1.234` is a whole number.
    #[prost(bool, tag = "3")]
    pub(super) comma_is_sure: bool,
    #[prost(bool, tag = "4")]
    pub(super) is_decorated: bool,
    #[prost(bool, tag = "5")]
    pub(super) is_text: bool,
    /// Whether a cell's value depends on the mark.
    #[prost(bool, tag = "6")]
    pub(super) has_doubts: bool,
    /// The first one, or empty.
    #[prost(string, tag = "7")]
    pub(super) currency: String,
    #[prost(uint32, tag = "8")]
    pub(super) sampled: u32,
    /// How many of the sampled cells are numbers.
    #[prost(uint32, tag = "9")]
    pub(super) numbers: u32,
    /// Whether a number that is not zero has neither a percent sign nor a side.
    #[prost(bool, tag = "10")]
    pub(super) has_bare: bool,
    #[prost(bool, tag = "11")]
    pub(super) has_cells_at_odds_with_bare: bool,
    /// Whether a number has `DR` or `CR`.
    #[prost(bool, tag = "12")]
    pub(super) has_sides: bool,
    #[prost(message, optional, tag = "13")]
    pub(super) dates: Option<DateHabits>,
    /// For a key with fractions.
    #[prost(message, optional, tag = "14")]
    pub(super) spellings: Option<Spellings>,
    /// Whether a number is written as no name or code is.
    #[prost(bool, tag = "15")]
    pub(super) rules_out_codes: bool,
}

impl ColumnHabits {
    /// The mark on which the files agree.
    pub(super) fn mark(&self) -> Option<DecimalMark> {
        match (self.needs_point, self.needs_comma) {
            (true, false) => Some(DecimalMark::Point),
            (false, true) => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    pub(super) fn is_mostly_numbers(&self) -> bool {
        self.numbers > 0 && 2 * self.numbers >= self.sampled
    }

    fn merge(&mut self, later: &Self) {
        self.needs_point |= later.needs_point;
        self.needs_comma |= later.needs_comma;
        self.comma_is_sure |= later.comma_is_sure;
        self.is_decorated |= later.is_decorated;
        self.is_text |= later.is_text;
        self.has_doubts |= later.has_doubts;
        if self.currency.is_empty() {
            self.currency.clone_from(&later.currency);
        }
        if self.sampled < SAMPLE_LEN {
            self.sampled += later.sampled;
            self.numbers += later.numbers;
        }
        self.rules_out_codes |= later.rules_out_codes;
        self.has_bare |= later.has_bare;
        self.has_cells_at_odds_with_bare |= later.has_cells_at_odds_with_bare;
        self.has_sides |= later.has_sides;
        if let Some(dates) = &later.dates {
            self.dates.get_or_insert_default().merge(dates);
        }
        if let Some(spellings) = &later.spellings {
            self.spellings.get_or_insert_default().merge(spellings);
        }
    }

    /// All that bears on a cell in doubt.
    fn clues(&self) -> [bool; 5] {
        [self.needs_point, self.needs_comma, self.comma_is_sure, self.is_decorated, self.is_text]
    }
}

impl Habits {
    /// Takes in those of the next file.
    pub fn add(&mut self, later: &Self) {
        self.has_decimal_commas |= later.has_decimal_commas;
        self.has_semicolons |= later.has_semicolons;
        for (key, column) in &later.columns {
            self.columns.entry(key.clone()).or_default().merge(column);
        }
    }

    /// Whether a file with these habits may read otherwise as a part of `table` than alone.
    pub fn yield_to(&self, table: &Self) -> bool {
        let learns_of_commas = self.has_decimal_commas != table.has_decimal_commas;
        let learns_more = self.columns.iter().any(|(key, own)| {
            let all = table.columns.get(key).unwrap_or(own);
            let has_no_number = own.is_text || own.sampled == 0;
            let dates = own.dates.as_ref().zip(all.dates.as_ref());
            (own.has_doubts && (learns_of_commas || own.clues() != all.clues()))
                || (has_no_number && own.is_mostly_numbers() != all.is_mostly_numbers())
                || (own.is_text && own.rules_out_codes != all.rules_out_codes)
                || (own.has_cells_at_odds_with_bare && own.has_bare != all.has_bare)
                || dates.is_some_and(|(own, all)| !own.agree_with(all))
                || (dates.is_some() && own.is_text != all.is_text)
        });
        learns_more || self.differ_in_currency(table)
    }

    /// Whether decimal commas in a column that nobody has looked at could change a reading.
    pub(crate) fn wait_for_commas(&self) -> bool {
        !self.has_decimal_commas
            && self.columns.values().any(|column| column.has_doubts && column.mark().is_none())
    }

    /// Whether the file must be read again, to find the cell that says so.
    pub(crate) fn differ_in_currency(&self, table: &Self) -> bool {
        let mut own = self.columns.iter().filter(|(_, column)| !column.currency.is_empty());
        own.any(|(key, column)| column.currency != table.currency_of(key))
    }

    pub(crate) fn currency_of(&self, key: &str) -> &str {
        self.columns.get(key).map_or("", |column| &column.currency)
    }

    /// The form in which they go to another process of the same version.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    /// Reads that form.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(|cause| error!(InvalidData, "{cause}"))
    }
}
