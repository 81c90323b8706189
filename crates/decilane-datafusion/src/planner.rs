//! What SQL's planner must know of our rules: the types that they give.
//!
//! It checks each expression by DataFusion's rules before any rule of ours runs. So where ours give
//! another type, or DataFusion's none, the expression is wrapped in a *step* that states its type.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::logical_expr::expr::{AggregateFunction, ScalarFunction};
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawScalarExpr, RawWindowExpr,
    TypePlanner,
};
use datafusion::logical_expr::{
    ExprSchemable, Operator, WindowFunctionDefinition, binary_expr, cast,
};
use datafusion::prelude::Expr;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator};
use decilane_arrow::internal::data_type_of;
use decilane_dtype::{DType, MAX_PRECISION};

use crate::SqlOptions;
use crate::functions::{self, Aggregate, allocate};
use crate::lower::{Lowering, Totals};

#[derive(Debug)]
pub(crate) struct Planner(pub(crate) SqlOptions);

impl Planner {
    /// `None` if the expression can stay as it is.
    fn as_step(&self, expr: &Expr, schema: &DFSchema) -> Result<Option<Expr>> {
        // These get their types later, and then the analyzer takes them up.
        let is_unsettled = |part: &Expr| {
            Ok(match part {
                Expr::Placeholder(placeholder) => placeholder.field.is_none(),
                Expr::Column(column) => !schema.has_column(column),
                _ => false,
            })
        };
        if expr.exists(is_unsettled)? {
            // Until then a stand-in lets a rounding mode pass, which DataFusion's `round` has not.
            let is_refused =
                matches!(expr, Expr::ScalarFunction(_)) && expr.get_type(schema).is_err();
            let stand_in = DataType::Decimal256(MAX_PRECISION, self.0.quotient_scale);
            return Ok(is_refused.then(|| functions::step(self.0, expr.clone(), &stand_in)));
        }
        let mut totals = Totals::default();
        let ours = Lowering::new(self.0, schema, &mut totals).planned_type(expr.clone())?;
        let is_as_stock = expr.get_type(schema).is_ok_and(|stock| stock == ours);
        Ok((!is_as_stock).then(|| functions::step(self.0, expr.clone(), &ours)))
    }
}

impl ExprPlanner for Planner {
    fn plan_binary_op(
        &self,
        raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let op = match raw.op {
            BinaryOperator::Plus => Operator::Plus,
            BinaryOperator::Minus => Operator::Minus,
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            BinaryOperator::Modulo => Operator::Modulo,
            BinaryOperator::Eq => Operator::Eq,
            BinaryOperator::NotEq => Operator::NotEq,
            BinaryOperator::Lt => Operator::Lt,
            BinaryOperator::LtEq => Operator::LtEq,
            BinaryOperator::Gt => Operator::Gt,
            BinaryOperator::GtEq => Operator::GtEq,
            BinaryOperator::Spaceship => Operator::IsNotDistinctFrom,
            BinaryOperator::BitwiseAnd => Operator::BitwiseAnd,
            BinaryOperator::BitwiseOr => Operator::BitwiseOr,
            BinaryOperator::BitwiseXor | BinaryOperator::PGBitwiseXor => Operator::BitwiseXor,
            BinaryOperator::PGBitwiseShiftLeft => Operator::BitwiseShiftLeft,
            BinaryOperator::PGBitwiseShiftRight => Operator::BitwiseShiftRight,
            _ => return Ok(PlannerResult::Original(raw)),
        };
        let expr = binary_expr(raw.left.clone(), op, raw.right.clone());
        if matches!(expr.get_type(schema), Ok(DataType::Boolean)) {
            return Ok(PlannerResult::Original(raw));
        }
        Ok(self
            .as_step(&expr, schema)?
            .map_or(PlannerResult::Original(raw), PlannerResult::Planned))
    }

    fn plan_scalar(
        &self,
        raw: RawScalarExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawScalarExpr>> {
        if !functions::is_ours(raw.func.name()) {
            let mut totals = Totals::default();
            let lowering = Lowering::new(self.0, schema, &mut totals);
            let args = lowering.with_integers_if_needed(&raw.func, raw.args);
            return Ok(PlannerResult::Original(RawScalarExpr { args, ..raw }));
        }
        let call =
            Expr::ScalarFunction(ScalarFunction::new_udf(raw.func.clone(), raw.args.clone()));
        Ok(self
            .as_step(&call, schema)?
            .map_or(PlannerResult::Original(raw), PlannerResult::Planned))
    }

    /// No schema says whether a position such as `n + 1` has become a decimal.
    fn plan_substring(&self, mut args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        let positions = args.iter_mut().skip(1).filter(|_| self.0.are_ours());
        for position in positions.filter(|position| !matches!(position, Expr::Literal(..))) {
            *position = cast(std::mem::take(position), DataType::Int64);
        }
        Ok(PlannerResult::Original(args))
    }

    fn plan_aggregate(&self, raw: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        let Some(aggregate) = Aggregate::of(&raw.func) else {
            return Ok(PlannerResult::Original(raw));
        };
        let RawAggregateExpr { args, distinct, filter, order_by, null_treatment, .. } = raw;
        let function = aggregate.ours(self.0);
        let call =
            AggregateFunction::new_udf(function, args, distinct, filter, order_by, null_treatment);
        Ok(PlannerResult::Planned(Expr::AggregateFunction(call)))
    }

    fn plan_window(&self, mut raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        match &mut raw.func_def {
            WindowFunctionDefinition::AggregateUDF(function) => match Aggregate::of(function) {
                Some(aggregate) => *function = aggregate.ours(self.0),
                None => return Ok(PlannerResult::Original(raw)),
            },
            WindowFunctionDefinition::WindowUDF(function) => {
                if !allocate::settle_scale(function, &mut raw.args)? {
                    return Ok(PlannerResult::Original(raw));
                }
            }
        }
        let mut call = datafusion::logical_expr::expr::WindowFunction::new(raw.func_def, raw.args);
        call.params.partition_by = raw.partition_by;
        call.params.order_by = raw.order_by;
        call.params.window_frame = raw.window_frame;
        call.params.filter = raw.filter;
        call.params.null_treatment = raw.null_treatment;
        call.params.distinct = raw.distinct;
        Ok(PlannerResult::Planned(call.into()))
    }
}

/// `uint256`, and the other names that `eval` has for types.
#[derive(Debug)]
pub(crate) struct TypeNames {
    /// The planner that the session had, which goes first.
    pub(crate) others: Option<Arc<dyn TypePlanner>>,
}

impl TypePlanner for TypeNames {
    fn plan_type_field(&self, name: &ast::DataType) -> Result<Option<FieldRef>> {
        if let Some(others) = &self.others
            && let Some(field) = others.plan_type_field(name)?
        {
            return Ok(Some(field));
        }
        let is_unknown = matches!(
            name,
            ast::DataType::UInt256
                | ast::DataType::Custom(..)
                | ast::DataType::Binary(None)
                | ast::DataType::Varbinary(None)
        );
        let dtype = is_unknown.then(|| name.to_string().parse::<DType>().ok()).flatten();
        let data_type = dtype.and_then(|dtype| data_type_of(&dtype).ok());
        Ok(data_type.map(|data_type| Field::new("", data_type, true).into()))
    }
}
