//! Errors that point at the cell which made a column text, when a query needs it to be numbers.

use decilane_array::{Field, Schema};
use decilane_dtype::{Error, ErrorKind, Result};
use decilane_expr::internal::{QueryInternals, Use};
use decilane_expr::{Plan, Query};

use super::Verdict;

type VerdictOn<'a> = dyn Fn(&str) -> Option<&'a Verdict> + 'a;

/// Plans a query on columns of which some were read from text.
pub(crate) fn plan_on_text<'a>(
    query: &Query,
    schema: &Schema,
    verdict_on: &VerdictOn<'a>,
) -> Result<Plan> {
    let plan = query.plan(schema).map_err(|error| with_its_cell(error, verdict_on))?;
    let objection = |(column, used): (String, Use)| {
        let verdict = verdict_on(&column)?;
        let advice = match used {
            // A cast would take the point in `1.234` for a decimal mark.
            Use::CastToNumber if verdict.misleads_casts => {
                "`cast` reads no decimal commas, so mend that cell"
            }
            // As text, 9 is greater than 10.
            Use::Ranked | Use::Matched if verdict.has_bad_cells => {
                "to compare the cells as text, declare the column as utf8, or cast it to that"
            }
            _ => return None,
        };
        Some(verdict.why_text.as_ref()?.to_error().with_hint(advice))
    };
    let uses = query.column_uses(schema.fields().iter().map(Field::name))?;
    uses.into_iter().find_map(objection).map_or(Ok(plan), Err)
}

fn with_its_cell<'a>(error: Error, verdict_on: &VerdictOn<'a>) -> Error {
    let verdict =
        error.column().filter(|_| error.kind() == ErrorKind::InvalidType).and_then(verdict_on);
    match verdict {
        // With no number above that cell, the column may never have been meant as numbers.
        Some(Verdict { why_text: Some(cause), has_bad_cells: false, .. }) if cause.row == 0 => {
            error.with_hint(format_args!("the column is text because {}", cause.message)).at_row(0)
        }
        Some(Verdict { why_text: Some(cause), .. }) => cause.to_error(),
        _ => error,
    }
}
