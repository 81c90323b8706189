//! Errors that point at the cell which made a column text, when a query needs numbers or dates.

use std::collections::HashMap;

use decilane_array::internal::find_column;
use decilane_array::{Field, Schema};
use decilane_dtype::internal::ErrorInternals;
use decilane_dtype::{Error, ErrorKind, Result};
use decilane_expr::internal::{QueryInternals, Use};
use decilane_expr::{Plan, Query};

use super::{Objection, Uses};

/// By the name of the column.
#[derive(Clone, Default)]
pub(crate) struct Objections(HashMap<String, Objection>);

impl Objections {
    /// An earlier one stays, unless only this one shows that the column was not meant as text.
    pub(crate) fn add(&mut self, column: &str, objection: Objection) {
        let earlier = self.0.get(column);
        if earlier.is_none_or(|earlier| objection.has_bad_cells && !earlier.has_bad_cells) {
            self.0.insert(column.to_owned(), objection);
        }
    }

    /// Plans a query on columns of which some were read from text.
    pub(crate) fn plan(&self, query: &Query, schema: &Schema) -> Result<Plan> {
        let names = Vec::from_iter(schema.fields().iter().map(Field::name));
        let plan = query.plan(schema).map_err(|error| self.with_its_cell(error))?;
        self.check_uses(query, &names).map(|()| plan)
    }

    /// Fails if the query would run on text, and give a wrong result.
    pub(crate) fn check_uses(&self, query: &Query, names: &[&str]) -> Result<()> {
        let error_of = |(column, used): (String, Use)| {
            let objection = self.0.get(names[find_column(names, &column).ok()?])?;
            let error = objection.misled.include(&[used]).then(|| objection.fault.to_error())?;
            Some(with_remedy(error, used))
        };
        query.column_uses(names)?.into_iter().find_map(error_of).map_or(Ok(()), Err)
    }

    /// The error about the cell that made a column text, unless it was plainly meant as that.
    pub(crate) fn cause_of_text(&self, column: &str) -> Option<Error> {
        let Objection { fault, has_bad_cells, misled } = self.0.get(column)?;
        let cause = fault.to_error();
        let are_codes = cause.kind() == ErrorKind::InvalidType;
        (*has_bad_cells || are_codes || fault.row > 0 || *misled != Uses::default())
            .then_some(cause)
    }

    /// Whether a use of a column would run on its text, and give a wrong result.
    pub(crate) fn misleads(&self, column: &str, used: Use) -> bool {
        self.0.get(column).is_some_and(|objection| objection.misled.include(&[used]))
    }

    fn with_its_cell(&self, error: Error) -> Error {
        let column = error.column().filter(|_| error.kind() == ErrorKind::InvalidType);
        match column.and_then(|column| self.0.get(column)) {
            // With no number above that cell, the column may never have been meant as numbers.
            Some(Objection { fault, has_bad_cells: false, .. }) if fault.row == 0 => {
                // The advice after that is a cast, which the same cell would make fail.
                let problem = error.message().split(';').next().unwrap_or_default();
                let message = format!("{problem}; the column is text because {}", fault.message);
                let plain = fault.placed(Error::new(error.kind(), message));
                error
                    .excerpt()
                    .into_iter()
                    .fold(plain, |plain, text| plain.with_excerpt(text.into()))
            }
            Some(objection) => objection.fault.to_error(),
            None => error,
        }
    }
}

/// Adds what to do if a use of a column is misled by the cell that `cause` is about.
pub fn with_remedy(cause: Error, used: Use) -> Error {
    match used {
        Use::CastToNumber => cause.with_hint("`cast` reads no decimal commas, so mend that cell"),
        Use::TriedAsNumber | Use::CastToDate => cause,
        _ => cause.with_hint(
            "to compare the cells as text, declare the column as utf8, or cast it to that",
        ),
    }
}
