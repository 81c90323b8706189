//! Finding the types of columns from their text.

mod evidence;
mod findings;
mod habits;
mod notation;
mod objections;
mod reading;
mod stored;

pub(crate) use evidence::{Evidence, Verdict};
pub(crate) use findings::Findings;
pub use habits::Habits;
pub use notation::DecimalMark;
pub(crate) use notation::to_plain_column;
pub(crate) use objections::plan_on_text;
pub(crate) use reading::{Place, is_number};
pub(crate) use stored::examine_batches;
