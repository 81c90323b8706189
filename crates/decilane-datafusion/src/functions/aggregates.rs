//! `sum`, `avg` and `median`.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::error::Result;
use datafusion::functions_aggregate::{average, median, sum};
use datafusion::logical_expr::expr::{AggregateFunctionParams, WindowFunctionParams};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature,
    Volatility,
};
use decilane_dtype::internal::DecimalDTypeInternals;
use decilane_dtype::{DecimalDType, TypeRules};

use super::accumulators::Summing;
use super::collected::{self, Collector, collector};
use crate::SqlOptions;
use crate::errors::unplaced;
use crate::options::Engine;
use crate::table::objections;
use crate::types::{
    NO_NUMBER, UINT256, arrow_decimal, digits_of, is_exact, is_integer, is_text, is_uint256,
    is_wide, plain,
};

const PREFIX: &str = "decilane_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Aggregate {
    Sum,
    Avg,
    Median,
}

impl Aggregate {
    pub(super) const ALL: [Self; 3] = [Self::Sum, Self::Avg, Self::Median];

    fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Avg => "avg",
            Self::Median => "median",
        }
    }

    /// What a function of DataFusion's or of ours is.
    pub(crate) fn of(function: &AggregateUDF) -> Option<Self> {
        let name = match function.name().strip_prefix(PREFIX) {
            Some(ours) => ours.split('_').next()?,
            None => function.name(),
        };
        Self::ALL.into_iter().find(|aggregate| aggregate.name() == name)
    }

    pub(crate) fn stock(self) -> Arc<AggregateUDF> {
        match self {
            Self::Sum => sum::sum_udaf(),
            Self::Avg => average::avg_udaf(),
            Self::Median => median::median_udaf(),
        }
    }

    /// Its name tells the rules, so that a worker with others fails.
    pub(crate) fn ours(self, options: SqlOptions) -> Arc<AggregateUDF> {
        let rules = match options.engine() {
            Engine::Decilane => "",
            Engine::DataFusion => "_as_datafusion",
            Engine::Spark => "_as_spark",
        };
        let on_failure = if options.nulls_failures { "_or_null" } else { "" };
        let name = format!("{PREFIX}{}{rules}{on_failure}", self.name());
        Arc::new(Exact { aggregate: self, options, name }.into())
    }

    /// Whether ours computes it. The other engines have a float for the mean of integers.
    pub(crate) fn takes(self, input: &DataType, options: SqlOptions) -> bool {
        match (self, options.engine()) {
            (Self::Avg, Engine::DataFusion | Engine::Spark) => is_wide(input),
            (Self::Median, Engine::DataFusion) => is_uint256(input),
            _ => is_exact(input),
        }
    }

    /// For an input that it [takes](Self::takes).
    pub(crate) fn result_type(self, input: &DataType, options: SqlOptions) -> Result<DataType> {
        let digits = digits_of(input).unwrap_or_else(DecimalDType::widest_whole);
        let before = digits.digits_before_point();
        let engine = if is_uint256(input) { Engine::Decilane } else { options.engine() };
        let result = match (self, engine) {
            (Self::Sum, _) if is_uint256(input) => return Ok(UINT256),
            (Self::Median, _) => DecimalDType::for_digits(before, i32::from(digits.scale()) + 1),
            (Self::Sum, Engine::Decilane) => TypeRules::default().sum_type(digits),
            (Self::Avg, Engine::Decilane) => {
                let scale = digits.avg_type().scale().max(options.quotient_scale);
                DecimalDType::for_digits(before + 1, scale.into())
            }
            (Self::Sum, Engine::Spark) if !is_integer(input) => options.type_rules.sum_type(digits),
            (Self::Avg, Engine::Spark) => options.type_rules.avg_type(digits),
            _ => return self.stock().return_type(&self.stock_inputs(std::slice::from_ref(input))?),
        };
        result.map(arrow_decimal).map_err(unplaced)
    }

    fn stock_inputs(self, inputs: &[DataType]) -> Result<Vec<DataType>> {
        let fields = inputs.iter().map(|input| Arc::new(Field::new("", input.clone(), true)));
        let coerced = fields_with_udf(&Vec::from_iter(fields), &*self.stock())?;
        Ok(coerced.iter().map(|field| field.data_type().clone()).collect())
    }
}

/// SQL's planner gives it any input, since it has no schema. For one that it does not take, it has
/// DataFusion's type, and the analyzer puts DataFusion's function back.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Exact {
    aggregate: Aggregate,
    options: SqlOptions,
    name: String,
}

impl Exact {
    /// `None` if the values themselves must be kept.
    fn summing(&self, inputs: &[FieldRef], result: &Field, is_distinct: bool) -> Option<Summing> {
        let input = inputs[0].data_type();
        let needs_values = match self.aggregate {
            Aggregate::Sum => false,
            // Under our rules a mean is computed from measures, unless its values are distinct and wide.
            Aggregate::Avg => self.options.are_ours() || is_uint256(input),
            Aggregate::Median => true,
        };
        (!needs_values && !is_distinct).then(|| Summing {
            is_mean: self.aggregate == Aggregate::Avg,
            input: input.clone(),
            result: result.data_type().clone(),
            options: self.options,
        })
    }

    fn summing_for(&self, args: &AccumulatorArgs<'_>) -> Option<Summing> {
        self.summing(args.expr_fields, &args.return_field, args.is_distinct)
    }
}

impl AggregateUDFImpl for Exact {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema_name(&self, params: &AggregateFunctionParams) -> Result<String> {
        self.aggregate.stock().schema_name(params)
    }

    fn window_function_schema_name(&self, params: &WindowFunctionParams) -> Result<String> {
        self.aggregate.stock().window_function_schema_name(params)
    }

    fn signature(&self) -> &Signature {
        static OWN_COERCION: LazyLock<Signature> =
            LazyLock::new(|| Signature::user_defined(Volatility::Immutable));
        &OWN_COERCION
    }

    fn coerce_types(&self, inputs: &[DataType]) -> Result<Vec<DataType>> {
        match inputs {
            [DataType::Null] => Ok(vec![NO_NUMBER]),
            // Text is refused with its field, which knows the cell that made it text.
            [only] if self.aggregate.takes(only, self.options) || is_text(only) => {
                Ok(vec![plain(only).clone()])
            }
            _ => self.aggregate.stock_inputs(inputs),
        }
    }

    fn return_type(&self, inputs: &[DataType]) -> Result<DataType> {
        match inputs {
            [only] if self.aggregate.takes(only, self.options) => {
                self.aggregate.result_type(only, self.options)
            }
            _ => self.aggregate.stock().return_type(inputs),
        }
    }

    fn return_field(&self, inputs: &[FieldRef]) -> Result<FieldRef> {
        inputs.iter().try_for_each(|input| objections::refuse_text(input, true))?;
        let types = Vec::from_iter(inputs.iter().map(|input| input.data_type().clone()));
        Ok(Field::new(&self.name, self.return_type(&types)?, true).into())
    }

    fn state_fields(&self, args: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        let fields = match self.summing(args.input_fields, &args.return_field, args.is_distinct) {
            Some(summing) => summing.state_fields().map_err(unplaced)?,
            None => vec![collected::state_field()],
        };
        let named = fields.into_iter().map(|field| {
            let name = format_state_name(args.name, field.name());
            Arc::new(field.with_name(name))
        });
        Ok(named.collect())
    }

    fn accumulator(&self, args: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        let accumulator = match self.summing_for(&args) {
            Some(summing) => summing.accumulator(),
            None => collector(self.aggregate, &args, self.options).map(Collector::for_one_group),
        };
        accumulator.map_err(unplaced)
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs<'_>,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let accumulator = match self.summing_for(&args) {
            Some(summing) => summing.groups_accumulator(),
            None => collector(self.aggregate, &args, self.options).map(Collector::for_many_groups),
        };
        accumulator.map_err(unplaced)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }
}
