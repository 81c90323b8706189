//! The analyzer's rule, which lowers every expression of a plan from its leaves upward.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{LogicalPlan, MaterializedCtePlan, Projection, Union, Values};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::Expr;
use decilane_expr::internal::Use;

use super::{Lowering, Totals};
use crate::SqlOptions;
use crate::types::is_exact;

#[derive(Debug)]
pub(crate) struct ExactArithmetic(pub(crate) SqlOptions);

impl AnalyzerRule for ExactArithmetic {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        self.lower_plan(plan)
    }
}

/// Whether a node hands on the columns of its input as they are, measures too.
fn hands_on(plan: &LogicalPlan) -> bool {
    use LogicalPlan::*;
    matches!(plan, Filter(_) | Sort(_) | Limit(_) | Window(_))
}

fn computes_totals(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_))
}

/// Whether measures that are added to this node, or to one below it, would be among its columns.
fn shows_measures(plan: &LogicalPlan) -> bool {
    let mut chain =
        std::iter::successors(Some(plan), |node| hands_on(node).then(|| node.inputs()[0]));
    chain.any(computes_totals)
}

fn columns_of(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

impl ExactArithmetic {
    pub(crate) const NAME: &str = "decilane_exact_arithmetic";

    /// The result has the columns that the plan had.
    fn lower_plan(&self, mut plan: LogicalPlan) -> Result<LogicalPlan> {
        if shows_measures(&plan) {
            plan = LogicalPlan::Projection(Projection::try_new(
                columns_of(plan.schema()),
                plan.into(),
            )?);
        }
        self.lower_node(plan, &mut Totals::default())
    }

    #[recursive::recursive]
    fn lower_node(&self, plan: LogicalPlan, totals: &mut Totals) -> Result<LogicalPlan> {
        let reads_totals = hands_on(&plan) || matches!(plan, LogicalPlan::Projection(_));
        // Other nodes have been planned with the types of these inputs, and are not planned again.
        let keeps_input_types = matches!(
            plan,
            LogicalPlan::RecursiveQuery(_)
                | LogicalPlan::Dml(_)
                | LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(_))
        );
        let mut lower_input = |input: LogicalPlan| {
            if reads_totals && shows_measures(&input) {
                return self.lower_node(input, totals);
            }
            let planned = input.schema().clone();
            let lowered = self.lower_plan(input)?;
            match keeps_input_types {
                true => self.with_types(
                    lowered,
                    planned.fields().iter().map(|field| Some(field.data_type().clone())),
                ),
                false => Ok(lowered),
            }
        };
        let plan = plan.map_children(|input| lower_input(input).map(Transformed::yes))?.data;
        let plan = plan.map_subqueries(|query| self.lower_plan(query).map(Transformed::yes))?.data;
        match plan {
            LogicalPlan::Union(union) => self.lower_union(union),
            LogicalPlan::Values(values) => self.lower_values(values),
            // Their expressions refer to other columns than those of an input.
            LogicalPlan::TableScan(_) | LogicalPlan::Dml(_) => Ok(plan),
            other => self.lower_expressions(other, totals),
        }
    }

    fn lower_expressions(&self, plan: LogicalPlan, totals: &mut Totals) -> Result<LogicalPlan> {
        let (schema, names) = (merge_schema(&plan.inputs()), NamePreserver::new(&plan));
        let mut lowering = Lowering::new(self.0, &schema, totals);
        if let LogicalPlan::Sort(sort) = &plan {
            sort.expr
                .iter()
                .try_for_each(|key| lowering.check_use(&key.expr, Some(Use::Ranked)))?;
        }
        let mut calls = Vec::new();
        let mut lower = |expr: Expr| {
            let saved = names.save(&expr);
            if !is_call(&expr) {
                return Ok(saved.restore(lowering.lower(expr)?));
            }
            let (relation, name) = expr.qualified_name();
            let lowered = lowering.aggregate(expr.unalias())?;
            let call = lowered.call.clone();
            calls.push((Column::new(relation, name), lowered));
            Ok(saved.restore(call))
        };
        let mut plan = with_expressions(plan, &mut lower)?;
        match &mut plan {
            LogicalPlan::Join(join) => {
                join.on
                    .iter_mut()
                    .try_for_each(|(left, right)| lowering.meet(left, right, false))?;
            }
            LogicalPlan::AsOfJoin(join) => {
                join.on
                    .iter_mut()
                    .try_for_each(|(left, right)| lowering.meet(left, right, false))?;
                let condition = &mut *join.match_condition;
                lowering.meet(&mut condition.left, &mut condition.right, true)?;
            }
            _ => {}
        }

        let mut missing = totals.take_missing();
        if missing.iter().any(|measures| !measures.is_empty()) {
            plan = plan
                .map_children(|input| with_measures(input, &mut missing).map(Transformed::yes))?
                .data;
        }
        if computes_totals(&plan) {
            totals.add_level(calls);
        }
        plan.recompute_schema()
    }

    fn lower_values(&self, Values { schema, values }: Values) -> Result<LogicalPlan> {
        let (nothing, mut totals) = (DFSchema::empty(), Totals::default());
        let mut lowering = Lowering::new(self.0, &nothing, &mut totals);
        let mut lower_row = |row: Vec<Expr>| {
            let cells = row.into_iter().zip(schema.fields()).map(|(cell, field)| {
                let cell = lowering.lower(cell)?;
                lowering.converted(cell, field.data_type())
            });
            cells.collect::<Result<Vec<_>>>()
        };
        let values = values.into_iter().map(&mut lower_row).collect::<Result<_>>()?;
        Ok(LogicalPlan::Values(Values { schema, values }))
    }

    fn lower_union(&self, Union { inputs, schema }: Union) -> Result<LogicalPlan> {
        let mut totals = Totals::default();
        let lowering = Lowering::new(self.0, &schema, &mut totals);
        let mut common = Vec::new();
        for (position, column) in columns_of(&schema).into_iter().enumerate() {
            let types =
                inputs.iter().map(|input| input.schema().field(position).data_type().clone());
            let types = Vec::from_iter(types);
            let only = Some(&types[0])
                .filter(|first| is_exact(first) && types.iter().all(|each| each == *first));
            common
                .push(lowering.choice_type(&vec![column; types.len()], &types)?.or(only.cloned()));
        }
        let converted = inputs.into_iter().map(|input| {
            self.with_types(Arc::unwrap_or_clone(input), common.iter().cloned()).map(Arc::new)
        });
        let inputs = converted.collect::<Result<_>>()?;
        let fields = schema.iter().zip(common).map(|((relation, field), data_type)| {
            let data_type = data_type.unwrap_or_else(|| field.data_type().clone());
            (relation.cloned(), Arc::new(field.as_ref().clone().with_data_type(data_type)))
        });
        let schema = DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone())?;
        Ok(LogicalPlan::Union(Union { inputs, schema: schema.into() }))
    }

    /// Casts each column for which there is a type.
    fn with_types(
        &self,
        plan: LogicalPlan,
        types: impl Iterator<Item = Option<DataType>>,
    ) -> Result<LogicalPlan> {
        let (schema, mut totals) = (plan.schema().clone(), Totals::default());
        let lowering = Lowering::new(self.0, &schema, &mut totals);
        let columns = columns_of(&schema);
        let mut outputs = Vec::new();
        for (column, data_type) in columns.iter().cloned().zip(types) {
            let saved = NamePreserver::new_for_projection().save(&column);
            outputs.push(match data_type {
                Some(data_type) => saved.restore(lowering.converted(column, &data_type)?),
                None => column,
            });
        }
        match outputs == columns {
            true => Ok(plan),
            false => Projection::try_new(outputs, plan.into()).map(LogicalPlan::Projection),
        }
    }
}

/// Gives each node that computes totals its measures, which are listed from the lowest node.
#[recursive::recursive]
fn with_measures(mut plan: LogicalPlan, missing: &mut Vec<Vec<Expr>>) -> Result<LogicalPlan> {
    match &mut plan {
        LogicalPlan::Aggregate(node) => node.aggr_expr.extend(missing.pop().unwrap_or_default()),
        LogicalPlan::Window(node) => node.window_expr.extend(missing.pop().unwrap_or_default()),
        _ => {}
    }
    if !missing.is_empty() {
        plan = plan.map_children(|input| with_measures(input, missing).map(Transformed::yes))?.data;
    }
    plan.recompute_schema()
}

fn is_call(expr: &Expr) -> bool {
    match expr {
        Expr::Alias(alias) => {
            matches!(*alias.expr, Expr::AggregateFunction(_) | Expr::WindowFunction(_))
        }
        other => matches!(other, Expr::AggregateFunction(_) | Expr::WindowFunction(_)),
    }
}

/// Leaves the schema as it is, since the input may still lack the measures that are read.
fn with_expressions(
    mut plan: LogicalPlan,
    change: &mut impl FnMut(Expr) -> Result<Expr>,
) -> Result<LogicalPlan> {
    if let LogicalPlan::Projection(node) = &mut plan {
        node.expr =
            std::mem::take(&mut node.expr).into_iter().map(change).collect::<Result<_>>()?;
        return Ok(plan);
    }
    let changed = plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(|key| change(key).map(Transformed::yes)),
        other => change(other).map(Transformed::yes),
    });
    Ok(changed?.data)
}
