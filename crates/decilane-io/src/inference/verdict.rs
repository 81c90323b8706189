//! How a column of text is read, and what there is to say against it.

use decilane_array::{Array, ArrayRef, CastOptions, ConstantArray, cast, count};
use decilane_dtype::internal::{DTypeInternals, DateStyle};
use decilane_dtype::{DType, Nullability, Result, ResultStorage};
use decilane_expr::internal::{Twin, Use};

use super::fault::Fault;
use super::notation::to_plain_column;
use super::timestamps::read_dates;
use super::{Conventions, DecimalMark, Uses};
use crate::source::Wanted;

#[derive(Clone)]
pub(crate) struct Verdict {
    pub(crate) dtype: DType,
    pub(crate) notation: Notation,
    /// If it is set, the text stays as it is, and `dtype` is that of a twin beside it.
    pub(crate) twin: Option<Twin>,
    /// If it was inferred to be text, why it is not numbers or dates.
    pub(crate) objection: Option<Objection>,
}

impl Verdict {
    pub(crate) fn of_type(dtype: DType) -> Self {
        Self { dtype, notation: Notation::AsCast, twin: None, objection: None }
    }

    pub(super) fn text(objection: Option<Objection>) -> Self {
        Self { objection, ..Self::of_type(DType::Utf8(Nullability::Nullable)) }
    }

    /// A column that is typed at once has its values in place of its text.
    pub(super) fn suited_to(self, column: &Wanted) -> Self {
        Self { twin: self.twin.filter(|_| !column.is_typed_at_once), ..self }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.dtype, DType::Utf8(_))
    }
}

/// What a column's cells need before a cast, or in its place.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Notation {
    AsCast,
    /// Some are markers of nulls, or have spaces around them.
    Untidy,
    Numbers(DecimalMark),
    Dates(DateStyle),
}

impl Notation {
    pub(crate) fn read(
        &self,
        column: &ArrayRef,
        dtype: &DType,
        conventions: &Conventions,
    ) -> Result<ArrayRef> {
        let options = CastOptions::new().exact().storage(ResultStorage::ByValue);
        // No usual marker is a number, so a column that casts as it is has none.
        if *self == Self::Untidy
            && conventions.nulls.is_empty()
            && dtype.is_exact_number()
            && let Ok(numbers) = cast(column, dtype, options)
        {
            return Ok(numbers);
        }
        let plain = match self {
            Self::AsCast => column.clone(),
            Self::Untidy => to_plain_column(&column.execute()?, None, conventions)?,
            Self::Numbers(mark) => to_plain_column(&column.execute()?, Some(*mark), conventions)?,
            Self::Dates(style) => return read_dates(&column.execute()?, style, dtype, conventions),
        };
        if *dtype == DType::Null && count(&plain)? == 0 {
            return Ok(ConstantArray::null(&DType::Null, column.len()).into_array());
        }
        cast(&plain, dtype, options)
    }
}

/// The cell for which a column is text.
#[derive(Clone)]
pub(crate) struct Objection {
    pub(super) fault: Fault,
    /// Whether the column was plainly meant as something else.
    pub(crate) has_bad_cells: bool,
    /// The uses that would run on the text, and give a wrong result.
    pub(super) misled: Uses,
}

impl Objection {
    pub(super) fn new(fault: Fault, has_bad_cells: bool) -> Self {
        Self { fault, has_bad_cells, misled: Uses::default() }
    }

    pub(super) fn misleading(mut self, applies: bool, uses: &[Use]) -> Self {
        uses.iter().filter(|_| applies).for_each(|&used| self.misled.add(used));
        self
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.fault.file = Some(file.to_owned());
        self
    }
}
