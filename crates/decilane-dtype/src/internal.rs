//! What only Decilane's other crates use. It is no part of the API, and may change in any version.

pub use crate::decimal_dtype::DecimalDTypeInternals;
pub use crate::decimal_text::DecimalText;
pub use crate::dtype::DTypeInternals;
pub use crate::error::ErrorInternals;
pub use crate::float::DecimalFloatInternals;
pub use crate::hex::{
    decode_into as decode_hex, digits_of as hex_digits, encode_into as encode_hex,
    to_u256 as hex_to_u256,
};
pub use crate::note::NoteInternals;
pub use crate::options::{NumericOptionsInternals, OnFailure};
pub use crate::plan::DecimalOverflowInternals;
pub use crate::plan::DecimalPlanInternals;
pub use crate::plan::RescalePlan;
pub use crate::rounding::{Boundary, RoundingInternals, Steps, Tie};
pub use crate::scalar::ScalarInternals;
pub use crate::temporal::{format_iso_date, parse_iso_date, parse_iso_moment, whole_ticks};
pub use crate::written_date::{DateOrder, DateSpelling, DateStyle, Moment, WrittenDate};
pub use crate::written_time::WrittenTime;
