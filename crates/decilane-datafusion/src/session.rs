//! Putting our rules and functions into a session.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::prelude::SessionContext;

use crate::errors::external;
use crate::lower::ExactArithmetic;
use crate::options::Engine;
use crate::planner::{Planner, TypeNames};
use crate::table::FuseIntoScan;
use crate::{SqlOptions, functions};

/// Makes a session exact, under Decilane's own rules.
///
/// It holds for every plan that is made from then on. A worker that runs serialised plans needs the
/// same call, and without it fails for a function that it does not know.
///
/// ```
/// use datafusion::arrow::util::display::array_value_to_string;
/// use datafusion::prelude::SessionContext;
///
/// let context = SessionContext::new();
/// decilane_datafusion::install(&context);
/// # tokio::runtime::Runtime::new()?.block_on(async {
/// let batches = context.sql("select round(1 / 3 * 3, 2)").await?.collect().await?;
/// assert_eq!(array_value_to_string(batches[0].column(0), 0)?, "1.00");
/// # Ok::<(), datafusion::error::DataFusionError>(()) })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// A query whose result overflows, or that divides by zero, then fails with a
/// `DataFusionError::External` that holds a [`decilane_dtype::Error`].
pub fn install(context: &SessionContext) {
    put_into(context, SqlOptions::new());
}

/// As [`install`], with options. They take the place of any that the session had.
///
/// ```
/// use datafusion::prelude::SessionContext;
/// use decilane_datafusion::{SqlOptions, TypeRules, install_with};
///
/// let as_spark = SqlOptions::new().type_rules(TypeRules::spark()).null_on_failure();
/// install_with(&SessionContext::new(), as_spark)?;
/// # Ok::<(), datafusion::error::DataFusionError>(())
/// ```
///
/// # Errors
///
/// If the scale of quotients is not between 0 and 76, or if nulls are asked for under Decilane's rules.
pub fn install_with(context: &SessionContext, options: SqlOptions) -> Result<()> {
    options.check().map_err(external)?;
    put_into(context, options);
    Ok(())
}

fn put_into(context: &SessionContext, options: SqlOptions) {
    let shared = context.state_ref();
    let mut state = shared.write();
    let is_limited =
        matches!(state.runtime_env().memory_pool.memory_limit(), MemoryLimit::Finite(_));
    let mut builder = SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().to_owned());

    if options.engine() != Engine::DataFusion {
        let config = builder.config().get_or_insert_default();
        config.options_mut().sql_parser.parse_float_as_decimal = true;
    }
    // The first planner that takes an expression has it, and the first rule sees it before any cast.
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(Planner(options)));
    let analyzer = &mut builder.analyzer().get_or_insert_default().rules;
    analyzer.retain(|rule| rule.name() != ExactArithmetic::NAME);
    analyzer.insert(0, Arc::new(ExactArithmetic(options)));
    let optimizer = &mut builder.optimizer().get_or_insert_default().rules;
    optimizer.retain(|rule| rule.name() != FuseIntoScan::NAME);
    optimizer.push(Arc::new(FuseIntoScan { may_hold_groups: !is_limited }));
    let others = builder.type_planner().take();
    *builder.type_planner() = Some(Arc::new(TypeNames { others }));

    builder.scalar_functions().get_or_insert_default().extend(functions::scalars(options));
    builder.aggregate_functions().get_or_insert_default().extend(functions::aggregates(options));
    builder.window_functions().get_or_insert_default().extend(functions::windows());
    *state = builder.build();
}
