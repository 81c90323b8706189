//! What `decilane.polars` computes on one batch, straight into a type that Polars has.

use decilane::arrow::{to_arrow, view_arrow};
use decilane::{Batch, CastOptions, DType, Plan, Result, cast};
use decilane_expr::internal::QueryInternals;
use decilane_io::internal::{USUAL_PRECISION, narrowed_type, of_narrowing};
use pyo3::prelude::*;

use crate::column::Column;
use crate::compute::ARROW_STORAGE;
use crate::errors::Outcome;
use crate::queries::{Noted, Request, messages};
use crate::table::Table;
use crate::values::field_of;
use crate::worker;

/// The columns that the first expression reads, and its own name if it has one.
#[pyfunction]
pub(crate) fn names_in(request: Request) -> Outcome<(Vec<String>, Option<String>)> {
    let query = request.query()?;
    let columns = query.named_columns().into_iter().map(str::to_owned).collect();
    Ok((columns, query.first_alias().map(str::to_owned)))
}

/// The first expression in each row, in the named type or else in the nearest that Polars has.
///
/// Text is not read as numbers or dates, since each batch would guess at their notation for itself.
#[pyfunction]
pub(crate) fn formula(
    py: Python<'_>,
    table: Table,
    request: Request,
    type_name: Option<&str>,
) -> Outcome<Noted<Column>> {
    let schema = table.own_schema()?;
    let plan = request.query()?.plan(&schema)?;
    let dtype = match type_name {
        Some(name) => name.parse()?,
        None => narrowed_type(plan.schema().fields()[0].dtype(), USUAL_PRECISION),
    };
    let field = field_of(&dtype)?;
    let first_rows = table
        .batches
        .iter()
        .scan(0, |end, batch| Some(std::mem::replace(end, *end + batch.num_rows() as u64)));
    let (first_rows, shared) = (Vec::from_iter(first_rows), plan.clone());
    let chunks = worker::map(py, request.threads, table.batches.len(), move |index| {
        let rows = &table.batches[index];
        let columns = rows.columns().iter().map(|column| view_arrow(column));
        let batch =
            Batch::try_new(schema.clone(), columns.collect::<Result<_>>()?, rows.num_rows())?;
        compute(&shared, &batch, &dtype).map_err(|error| error.offset_row(first_rows[index]))
    })?;
    Ok((Column::try_new("", &field, chunks)?, messages(&plan.notes())))
}

fn compute(plan: &Plan, batch: &Batch, dtype: &DType) -> Result<arrow_array::ArrayRef> {
    let options = CastOptions::new().exact().storage(ARROW_STORAGE);
    let typed = cast(&plan.evaluate(batch)?.columns()[0], &dtype.as_nullable(), options);
    to_arrow(&typed.map_err(of_narrowing)?)
}
