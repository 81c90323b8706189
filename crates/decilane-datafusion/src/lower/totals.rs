//! Aggregates and windows, and the sums and means that are part of a formula.
//!
//! `round(avg(x), 2)` is rounded once, so it cannot be computed from a column of means. The formula
//! reads exact sums and counts in their place. Those *measures* are added to the node that computes the
//! mean, and DataFusion drops the mean if nothing else reads it.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::{AggregateUDF, WindowFunctionDefinition, when};
use datafusion::prelude::Expr;
use decilane_dtype::NumericOp;
use decilane_expr::internal::{SumParts, Use};

use super::comparisons::divides;
use super::{Lowering, Term};
use crate::errors::unplaced;
use crate::formula::{Formula, Home, Operand, Total};
use crate::functions::{Aggregate, allocate};
use crate::types::{NO_NUMBER, arrow_decimal, digits_of, plain};

/// The totals below a node of a plan, as far as their columns reach it.
#[derive(Default)]
pub(crate) struct Totals {
    open: HashMap<Column, OpenTotal>,
    /// One for each aggregate or window node, from the lowest.
    levels: Vec<Level>,
}

#[derive(Default)]
struct Level {
    /// All that the node computes.
    calls: Vec<NamedCall>,
    /// Those of them that it has yet to be given.
    missing: Vec<Expr>,
}

struct NamedCall {
    call: Expr,
    column: Column,
}

#[derive(Clone)]
pub(super) struct OpenTotal {
    total: Total,
    /// That of its column, unless its rows have no type.
    bare_type: Option<DataType>,
}

impl OpenTotal {
    pub(super) fn into_term(self) -> Term {
        let mut formula = Formula::from(self.total);
        formula.bare_type = self.bare_type;
        Term::Open(formula)
    }
}

pub(super) struct LoweredCall {
    pub(super) call: Expr,
    pub(super) total: Option<OpenTotal>,
}

impl Totals {
    pub(super) fn term_of(&self, column: Column) -> Term {
        match self.open.get(&column) {
            Some(total) => total.clone().into_term(),
            None => Term::Closed(Expr::Column(column)),
        }
    }

    /// Takes in the calls of the next node above, each with its column.
    pub(super) fn add_level(&mut self, calls: Vec<(Column, LoweredCall)>) {
        let mut level = Level::default();
        for (column, LoweredCall { call, total }) in calls {
            if let Some(mut open) = total {
                open.total.home =
                    Some(Home { level: self.levels.len(), column: column.name.clone() });
                self.open.insert(column.clone(), open);
            }
            level.calls.push(NamedCall { call, column });
        }
        self.levels.push(level);
    }

    /// The measures that each level lacks, from the lowest.
    pub(super) fn take_missing(&mut self) -> Vec<Vec<Expr>> {
        self.levels.iter_mut().map(|level| std::mem::take(&mut level.missing)).collect()
    }

    fn column_for(&mut self, home: &Home, call: Expr) -> Column {
        let level = &mut self.levels[home.level];
        if let Some(known) = level.calls.iter().find(|known| known.call == call) {
            return known.column.clone();
        }
        let column = Column::new_unqualified(format!("{} #{}", home.column, level.calls.len()));
        level.missing.push(call.clone().alias(&column.name));
        level.calls.push(NamedCall { call, column: column.clone() });
        column
    }
}

/// What an aggregate and a window over one have in common.
struct CallParts<'e> {
    function: &'e mut Arc<AggregateUDF>,
    args: &'e mut Vec<Expr>,
    filter: Option<&'e Expr>,
    is_distinct: bool,
}

impl<'e> CallParts<'e> {
    fn of(call: &'e mut Expr) -> Option<Self> {
        match call {
            Expr::AggregateFunction(call) => Some(Self {
                function: &mut call.func,
                args: &mut call.params.args,
                filter: call.params.filter.as_deref(),
                is_distinct: call.params.distinct,
            }),
            Expr::WindowFunction(call) => {
                let (fun, params) = (&mut call.fun, &mut call.params);
                let WindowFunctionDefinition::AggregateUDF(function) = fun else {
                    return None;
                };
                let filter = params.filter.as_deref();
                Some(Self {
                    function,
                    args: &mut params.args,
                    filter,
                    is_distinct: params.distinct,
                })
            }
            _ => None,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn aggregate(&mut self, mut call: Expr) -> Result<LoweredCall> {
        if let Expr::WindowFunction(window) = &mut call {
            let mut keys = window.params.order_by.iter();
            keys.try_for_each(|key| self.check_use(&key.expr, Some(Use::Ranked)))?;
            if let WindowFunctionDefinition::WindowUDF(function) = &mut window.fun {
                allocate::settle_scale(function, &mut window.params.args)?;
            }
        }
        let mut argument = None;
        if let Some(CallParts { function, args, filter, .. }) = CallParts::of(&mut call)
            && let [only] = &mut args[..]
        {
            if matches!(function.name(), "min" | "max") {
                self.check_use(only, Some(Use::Ranked))?;
            }
            let skips_nulls = Aggregate::of(function).is_some()
                || matches!(function.name(), "min" | "max" | "count");
            // DataFusion may evaluate the argument before the filter.
            if let Some(filter) = filter.filter(|_| skips_nulls && divides(only)) {
                *only = when(filter.clone(), std::mem::take(only)).end()?;
            }
            argument = Aggregate::of(function).and_then(|aggregate| Some((aggregate, args.pop()?)));
        }
        let mut call = self.with_closed_operands(call)?;
        self.mend_stock_call(&mut call)?;
        match argument {
            Some((aggregate, argument)) => self.total_of(aggregate, argument, call),
            None => Ok(LoweredCall { call, total: None }),
        }
    }

    /// `call` is lowered, and lacks its argument.
    fn total_of(
        &mut self,
        aggregate: Aggregate,
        argument: Expr,
        mut call: Expr,
    ) -> Result<LoweredCall> {
        let options = self.options;
        let parts = CallParts::of(&mut call).expect("it has had an argument");
        let mut term = self.term(argument)?;
        // A column without a value has no type either.
        if let Term::Closed(expr) = &mut term
            && self.type_of(expr)?.is_null()
        {
            *expr = self.converted(std::mem::take(expr), &NO_NUMBER)?;
        }
        if let Term::Open(formula) = &term
            && (parts.is_distinct || aggregate == Aggregate::Median || formula.has_totals())
        {
            term = Term::Closed(self.close(term)?);
        }
        let is_open = matches!(term, Term::Open(_));
        let mut has_type = true;
        let closed = match term.clone() {
            Term::Closed(expr) => Operand { data_type: self.type_of(&expr)?, expr },
            Term::Open(mut formula) => {
                has_type = self.bare_type(&formula).is_ok();
                formula.bare_type = Some(self.type_or_stand_in(&formula)?);
                formula.is_inexact |= !has_type;
                self.end(formula)?
            }
        };
        self.refuse_text(std::slice::from_ref(&term))?;
        *parts.args = vec![closed.expr];
        if !aggregate.takes(&closed.data_type, options) {
            *parts.function = aggregate.stock();
            return Ok(LoweredCall { call, total: None });
        }
        *parts.function = aggregate.ours(options);

        // Distinct values are summed whole, which the widest cannot be.
        let is_summed_whole = digits_of(&closed.data_type)
            .is_some_and(|digits| digits.precision() <= SumParts::DIGITS);
        let stays_open = match aggregate {
            Aggregate::Sum => is_open,
            Aggregate::Avg => options.are_ours() && (is_summed_whole || !parts.is_distinct),
            Aggregate::Median => false,
        };
        if !stays_open {
            return Ok(LoweredCall { call, total: None });
        }
        let column_type = aggregate.result_type(plain(&closed.data_type), options)?;
        let is_mean = aggregate == Aggregate::Avg;
        let total = Total { is_mean, rows: self.open(term)?, call: call.clone(), home: None };
        Ok(LoweredCall {
            call,
            total: Some(OpenTotal { total, bare_type: has_type.then_some(column_type) }),
        })
    }

    /// The formula with measures in place of its totals.
    pub(super) fn with_measures(&mut self, mut formula: Formula) -> Result<Formula> {
        if !formula.has_totals() {
            return Ok(formula);
        }
        let layouts = formula.parts_of_totals().map_err(unplaced)?;
        formula.is_inexact |= layouts.iter().any(Option::is_some);
        let mut layouts = layouts.into_iter();
        formula.replace_totals(|total| self.measured(&total, layouts.next().flatten()))
    }

    fn measured(&mut self, total: &Total, parts: Option<SumParts>) -> Result<Formula> {
        let rows = match parts {
            None => vec![self.end(total.rows.clone())?],
            Some(parts) => Vec::from_iter((0..parts.count).map(|index| {
                let [before, after] = parts.around_row(index);
                total
                    .rows
                    .clone()
                    .between(&before, &after)
                    .into_call(arrow_decimal(SumParts::part_type()))
            })),
        };
        let count = |lowering: &mut Self| {
            lowering.measure(total, count_udaf(), &rows[0].expr, DataType::Int64)
        };
        let mut sums = Vec::new();
        for Operand { expr, data_type } in &rows {
            let sum_type = Aggregate::Sum.result_type(plain(data_type), self.options)?;
            sums.push(self.measure(total, Aggregate::Sum.ours(self.options), expr, sum_type)?);
        }
        let sum = match parts {
            None => Formula::concat(sums),
            Some(parts) => {
                sums.extend(parts.is_rounded.then(|| count(self)).transpose()?);
                let [before, after] = parts.around_sums();
                Formula::list(sums).between(&before, &after)
            }
        };
        match total.is_mean {
            // With no rows the sum is null, so the count is never a zero divisor.
            true => Ok(Formula::infix(sum, NumericOp::Div, count(self)?).between("(", ")")),
            false => Ok(sum),
        }
    }

    /// Another aggregate over the rows of a total.
    fn measure(
        &mut self,
        total: &Total,
        function: Arc<AggregateUDF>,
        argument: &Expr,
        data_type: DataType,
    ) -> Result<Formula> {
        let mut call = total.call.clone();
        let parts = CallParts::of(&mut call).expect("a total is an aggregate");
        (*parts.function, *parts.args) = (function, vec![argument.clone()]);
        let Some(home) = &total.home else {
            return Ok(Operand { expr: call, data_type }.into());
        };
        let column = self.totals.column_for(home, call);
        if !self.schema.has_column(&column) {
            let field = Field::new(&column.name, data_type.clone(), true);
            let added = DFSchema::try_from(Schema::new(vec![field]))?;
            self.schema.to_mut().merge(&added);
        }
        Ok(Operand { expr: Expr::Column(column), data_type }.into())
    }
}
