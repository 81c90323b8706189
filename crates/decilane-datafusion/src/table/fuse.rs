//! The optimizer's rule, which hands formulas and aggregates directly over one of our tables to our
//! own engine. There each block is decoded, filtered, computed and added up while it is in cache.

use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, Projection};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::prelude::{Expr, ident};

use super::FileTable;
use super::reading::{Reading, Selection};
use super::translate::{Translated, Translator};
use crate::functions::Kernel;

#[derive(Debug)]
pub(crate) struct FuseIntoScan {
    /// Our groups never spill, so under a limit on memory they are left to DataFusion.
    pub(crate) may_hold_groups: bool,
}

impl FuseIntoScan {
    pub(crate) const NAME: &str = "decilane_fuse_into_scan";

    fn reading_for(&self, plan: &LogicalPlan) -> Option<Reading> {
        let mut names = plan.schema().fields().iter().map(|field| field.name());
        let (table, selection) = match plan {
            LogicalPlan::Aggregate(node) if self.may_hold_groups || node.group_expr.is_empty() => {
                let below = Pipeline::of(&node.input)?;
                let column = |column: &Column| below.column(node.input.schema(), column);
                let translator = Translator { column: &column };
                let mut selection = Selection { is_aggregate: true, ..below.selection() };
                for key in &node.group_expr {
                    selection.add_key(&translator.translate(key)?.text, names.next()?);
                }
                for aggregate in &node.aggr_expr {
                    selection.add_output(&translator.aggregate(aggregate)?, names.next()?);
                }
                (below.table.clone(), selection)
            }
            LogicalPlan::Projection(node) if node.expr.iter().any(has_kernel) => {
                let whole = Pipeline::of(plan)?;
                let mut selection = whole.selection();
                for (output, name) in whole.columns.iter().zip(names) {
                    selection.add_output(&output.text, name);
                }
                (whole.table, selection)
            }
            _ => return None,
        };
        let fields = plan.schema().fields().iter().enumerate();
        let fields =
            fields.map(|(position, field)| field.as_ref().clone().with_name(name_at(position)));
        Reading::try_new(table, selection, Schema::new(Vec::from_iter(fields)).into()).ok()
    }
}

fn name_at(position: usize) -> String {
    format!("#{position}")
}

fn has_kernel(expr: &Expr) -> bool {
    let is_kernel =
        |part: &Expr| matches!(part, Expr::ScalarFunction(call) if Kernel::of(call).is_some());
    expr.exists(|part| Ok(is_kernel(part))).unwrap_or(false)
}

impl OptimizerRule for FuseIntoScan {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let Some(reading) = self.reading_for(&plan) else {
            return Ok(Transformed::no(plan));
        };
        let scan =
            LogicalPlanBuilder::scan("decilane", provider_as_source(Arc::new(reading)), None)?;
        let columns = plan.schema().columns().into_iter().enumerate();
        let outputs = columns
            .map(|(at, column)| ident(name_at(at)).alias_qualified(column.relation, column.name));
        let projection = Projection::try_new(outputs.collect(), scan.build()?.into())?;
        Ok(Transformed::yes(LogicalPlan::Projection(projection)))
    }
}

/// Filters and projections over one of our tables, in our language.
struct Pipeline {
    table: FileTable,
    filters: Vec<String>,
    /// One for each column of the topmost node.
    columns: Vec<Translated>,
}

impl Pipeline {
    #[recursive::recursive]
    fn of(plan: &LogicalPlan) -> Option<Self> {
        match plan {
            LogicalPlan::TableScan(scan) if scan.fetch.is_none() && scan.skip.is_none() => {
                let provider: Arc<dyn std::any::Any + Send + Sync> =
                    source_as_provider(&scan.source).ok()?;
                let table = provider.downcast_ref::<FileTable>()?.clone();
                let filters = scan.filters.iter().map(|filter| table.condition(filter));
                let all = Vec::from_iter(0..table.schema.fields().len());
                let positions = scan.projection.as_ref().unwrap_or(&all);
                let columns = positions.iter().map(|&position| table.column_at(position)).collect();
                Some(Self { filters: filters.collect::<Option<_>>()?, columns, table })
            }
            LogicalPlan::SubqueryAlias(node) => Self::of(&node.input),
            LogicalPlan::Projection(node) => {
                let below = Self::of(&node.input)?;
                let column = |column: &Column| below.column(node.input.schema(), column);
                let outputs =
                    node.expr.iter().map(|expr| Translator { column: &column }.output(expr));
                let columns = outputs.collect::<Option<_>>()?;
                Some(Self { columns, ..below })
            }
            LogicalPlan::Filter(node) => {
                let mut below = Self::of(&node.input)?;
                let column = |column: &Column| below.column(node.input.schema(), column);
                let condition = Translator { column: &column }.translate(&node.predicate)?;
                below.filters.push(condition.text);
                Some(below)
            }
            _ => None,
        }
    }

    /// `schema` is that of the topmost node.
    fn column(&self, schema: &DFSchema, column: &Column) -> Option<Translated> {
        Some(self.columns[schema.maybe_index_of_column(column)?].clone())
    }

    fn selection(&self) -> Selection {
        Selection { filters: self.filters.clone(), ..Selection::default() }
    }
}
