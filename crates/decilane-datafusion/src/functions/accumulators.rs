//! Our accumulators of sums and means, behind DataFusion's traits.

use datafusion::arrow::array::{self as arrow, BooleanArray};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::ScalarValue;
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::{self as host, EmitTo};
use decilane_array::{
    Accumulator, Aggregate, AggregateOptions, ArrayRef, Bitmap, CastOptions, Emit, GroupsAccumulator,
};
use decilane_arrow::internal::data_type_of;
use decilane_dtype::{DecimalType, Result, TypeRules};

use super::Manner;
use crate::SqlOptions;
use crate::arrays::{export, export_scalar, import, import_filter, storage_for};
use crate::errors::unplaced;
use crate::options::Engine;
use crate::types::dtype_of;

/// A sum, or a mean under another engine's rules.
pub(super) struct Summing {
    pub(super) is_mean: bool,
    pub(super) input: DataType,
    pub(super) result: DataType,
    pub(super) options: SqlOptions,
}

impl Summing {
    fn aggregate(&self) -> Aggregate {
        if self.is_mean { Aggregate::Avg } else { Aggregate::Sum }
    }

    /// The result may have more digits than its column, to which it is then cast.
    fn aggregate_options(&self) -> AggregateOptions {
        let rules = match self.options.engine() {
            Engine::Spark if self.is_mean => self.options.type_rules,
            Engine::DataFusion if self.is_mean => TypeRules::arrow(DecimalType::I256),
            _ => TypeRules::default(),
        };
        let options = AggregateOptions::new().type_rules(rules).storage(storage_for(&self.result));
        if self.options.nulls_failures { options.null_on_failure() } else { options }
    }

    fn groups(&self) -> Result<GroupsAccumulator> {
        GroupsAccumulator::with_options(self.aggregate(), &dtype_of(&self.input)?, self.aggregate_options())
    }

    fn output(&self) -> Output {
        Output { data_type: self.result.clone(), options: Manner::of(self.options).cast_options() }
    }

    pub(super) fn state_fields(&self) -> Result<Vec<Field>> {
        let fields = self.groups()?.state_fields().into_iter();
        fields.map(|field| Ok(Field::new(field.name(), data_type_of(field.dtype())?, true))).collect()
    }

    pub(super) fn accumulator(&self) -> Result<Box<dyn host::Accumulator>> {
        let input = dtype_of(&self.input)?;
        let own = Accumulator::with_options(self.aggregate(), &input, self.aggregate_options())?;
        Ok(Box::new(OneGroup { own, output: self.output() }))
    }

    pub(super) fn groups_accumulator(&self) -> Result<Box<dyn host::GroupsAccumulator>> {
        Ok(Box::new(ManyGroups { own: self.groups()?, output: self.output() }))
    }
}

#[derive(Debug)]
struct Output {
    data_type: DataType,
    options: CastOptions,
}

fn import_all(columns: &[arrow::ArrayRef]) -> Result<Vec<ArrayRef>> {
    columns.iter().map(|column| import(column)).collect()
}

fn export_state(state: Result<Vec<ArrayRef>>) -> Outcome<Vec<arrow::ArrayRef>> {
    let exported = |column: &ArrayRef| export(column, &data_type_of(column.dtype())?, CastOptions::new());
    state.and_then(|columns| columns.iter().map(exported).collect()).map_err(unplaced)
}

#[derive(Debug)]
struct OneGroup {
    own: Accumulator,
    output: Output,
}

impl host::Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[arrow::ArrayRef]) -> Outcome<()> {
        import(&values[0]).and_then(|values| self.own.update(&values)).map_err(unplaced)
    }

    fn retract_batch(&mut self, values: &[arrow::ArrayRef]) -> Outcome<()> {
        import(&values[0]).and_then(|values| self.own.retract(&values)).map_err(unplaced)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[arrow::ArrayRef]) -> Outcome<()> {
        import_all(states).and_then(|states| self.own.merge_state(&states)).map_err(unplaced)
    }

    fn state(&mut self) -> Outcome<Vec<ScalarValue>> {
        let columns = export_state(self.own.state())?;
        columns.iter().map(|column| ScalarValue::try_from_array(column, 0)).collect()
    }

    fn evaluate(&mut self) -> Outcome<ScalarValue> {
        let Output { data_type, options } = &self.output;
        self.own.finish().and_then(|total| export_scalar(total, data_type, *options)).map_err(unplaced)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.own.size_in_bytes()
    }
}

struct ManyGroups {
    own: GroupsAccumulator,
    output: Output,
}

fn groups_of(emit_to: EmitTo) -> Emit {
    match emit_to {
        EmitTo::All => Emit::All,
        EmitTo::First(count) => Emit::First(count),
    }
}

fn rows_of(filter: Option<&BooleanArray>) -> Result<Option<Bitmap>> {
    filter.map(|filter| import_filter(filter)).transpose()
}

impl host::GroupsAccumulator for ManyGroups {
    fn update_batch(
        &mut self,
        values: &[arrow::ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Outcome<()> {
        let mut update =
            || self.own.update(&import(&values[0])?, groups, rows_of(filter)?.as_ref(), group_count);
        update().map_err(unplaced)
    }

    fn merge_batch(&mut self, states: &[arrow::ArrayRef], groups: &[usize], group_count: usize) -> Outcome<()> {
        import_all(states).and_then(|states| self.own.merge(&states, groups, group_count)).map_err(unplaced)
    }

    fn convert_to_state(
        &self,
        values: &[arrow::ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Outcome<Vec<arrow::ArrayRef>> {
        let state = || self.own.state_of_rows(&import(&values[0])?, rows_of(filter)?.as_ref());
        export_state(state())
    }

    fn state(&mut self, emit_to: EmitTo) -> Outcome<Vec<arrow::ArrayRef>> {
        export_state(self.own.emit_state(groups_of(emit_to)))
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Outcome<arrow::ArrayRef> {
        let Output { data_type, options } = &self.output;
        let totals = self.own.emit(groups_of(emit_to));
        totals.and_then(|totals| export(&totals, data_type, *options)).map_err(unplaced)
    }

    fn size(&self) -> usize {
        self.own.size_in_bytes()
    }
}
