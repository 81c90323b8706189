//! Finding the types of columns from their text.

mod conventions;
mod date_habits;
mod dates;
mod digits;
mod evidence;
mod fault;
mod findings;
mod habits;
mod notation;
mod notes;
mod numbers;
mod objections;
mod reading;
mod spellings;
mod stored;
mod timestamps;
mod units;
mod uses;
mod verdict;

pub(crate) use conventions::Conventions;
pub(crate) use digits::Digits;
pub(crate) use evidence::Evidence;
pub(crate) use fault::Place;
pub(crate) use findings::{Finding, Findings};
pub use habits::Habits;
pub use notation::DecimalMark;
pub(crate) use notation::{has_value, is_number, value_in};
pub(crate) use objections::Objections;
pub use objections::with_remedy;
pub(crate) use spellings::Spellings;
pub(crate) use stored::examine_batches;
pub use units::LedgerSide;
pub(crate) use uses::Uses;
pub(crate) use verdict::{Notation, Objection, Verdict};
