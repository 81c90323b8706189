//! Our accumulators of sums and means, behind DataFusion's traits.

use datafusion::arrow::array::{self as arrow, BooleanArray};
use datafusion::arrow::datatypes::{
    DECIMAL64_MAX_PRECISION, DECIMAL128_MAX_PRECISION, DataType, Field,
};
use datafusion::common::ScalarValue;
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::{self as host, EmitTo};
use decilane_array::{
    Accumulator, Aggregate, AggregateOptions, ArrayRef, Bitmap, CastOptions, Emit,
    GroupsAccumulator, cast,
};
use decilane_arrow::internal::data_type_of;
use decilane_dtype::{DType, DecimalDType, DecimalType, Result, ResultStorage, TypeRules};

use super::Manner;
use crate::SqlOptions;
use crate::arrays::{export, export_scalar, import, import_filter, storage_for};
use crate::errors::unplaced;
use crate::options::Engine;
use crate::types::{digits_of, dtype_of};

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
        GroupsAccumulator::with_options(
            self.aggregate(),
            &dtype_of(&self.input)?,
            self.aggregate_options(),
        )
    }

    fn columns(&self) -> Result<Columns> {
        let fields = self.groups()?.state_fields();
        let mut state = Vec::new();
        for field in fields {
            // The one decimal is a total without its lowest 64 bits, which has no more digits than a row.
            let data_type = match (
                field.dtype().as_decimal(),
                digits_of(&self.input).map(DecimalDType::precision),
            ) {
                (Some(_), Some(..=DECIMAL64_MAX_PRECISION)) => {
                    DataType::Decimal64(DECIMAL64_MAX_PRECISION, 0)
                }
                (Some(_), Some(..=DECIMAL128_MAX_PRECISION)) => {
                    DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0)
                }
                _ => data_type_of(field.dtype())?,
            };
            state.push(StateColumn {
                field: Field::new(field.name(), data_type, true),
                dtype: field.dtype().clone(),
            });
        }
        Ok(Columns {
            result: self.result.clone(),
            options: Manner::of(self.options).cast_options(),
            state,
        })
    }

    pub(super) fn state_fields(&self) -> Result<Vec<Field>> {
        Ok(self.columns()?.state.into_iter().map(|column| column.field).collect())
    }

    pub(super) fn accumulator(&self) -> Result<Box<dyn host::Accumulator>> {
        let input = dtype_of(&self.input)?;
        let own = Accumulator::with_options(self.aggregate(), &input, self.aggregate_options())?;
        Ok(Box::new(OneGroup { own, columns: self.columns()? }))
    }

    pub(super) fn groups_accumulator(&self) -> Result<Box<dyn host::GroupsAccumulator>> {
        Ok(Box::new(ManyGroups { own: self.groups()?, columns: self.columns()? }))
    }
}

/// The types in which DataFusion gets results and states.
#[derive(Debug)]
struct Columns {
    result: DataType,
    options: CastOptions,
    state: Vec<StateColumn>,
}

#[derive(Debug)]
struct StateColumn {
    field: Field,
    /// What the accumulator has it as.
    dtype: DType,
}

impl Columns {
    fn import_state(&self, state: &[arrow::ArrayRef]) -> Result<Vec<ArrayRef>> {
        let imported = state.iter().zip(&self.state).map(|(array, column)| match import(array)? {
            own if own.dtype().eq_ignore_nullability(&column.dtype) => Ok(own),
            narrower => {
                cast(&narrower, &column.dtype, CastOptions::new().storage(ResultStorage::ByValue))
            }
        });
        imported.collect()
    }

    fn export_state(&self, state: Result<Vec<ArrayRef>>) -> Outcome<Vec<arrow::ArrayRef>> {
        let exported = |(array, column): (&ArrayRef, &StateColumn)| {
            export(array, column.field.data_type(), CastOptions::new())
        };
        state
            .and_then(|state| state.iter().zip(&self.state).map(exported).collect())
            .map_err(unplaced)
    }
}

#[derive(Debug)]
struct OneGroup {
    own: Accumulator,
    columns: Columns,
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
        self.columns
            .import_state(states)
            .and_then(|states| self.own.merge_state(&states))
            .map_err(unplaced)
    }

    fn state(&mut self) -> Outcome<Vec<ScalarValue>> {
        let columns = self.columns.export_state(self.own.state())?;
        columns.iter().map(|column| ScalarValue::try_from_array(column, 0)).collect()
    }

    fn evaluate(&mut self) -> Outcome<ScalarValue> {
        let Columns { result, options, .. } = &self.columns;
        self.own.finish().and_then(|total| export_scalar(total, result, *options)).map_err(unplaced)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.own.size_in_bytes()
    }
}

struct ManyGroups {
    own: GroupsAccumulator,
    columns: Columns,
}

fn groups_of(emit_to: EmitTo) -> Emit {
    match emit_to {
        EmitTo::All => Emit::All,
        EmitTo::First(count) => Emit::First(count),
    }
}

pub(super) fn rows_of(filter: Option<&BooleanArray>) -> Result<Option<Bitmap>> {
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
        let mut update = || {
            self.own.update(&import(&values[0])?, groups, rows_of(filter)?.as_ref(), group_count)
        };
        update().map_err(unplaced)
    }

    fn merge_batch(
        &mut self,
        states: &[arrow::ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Outcome<()> {
        self.columns
            .import_state(states)
            .and_then(|states| self.own.merge(&states, groups, group_count))
            .map_err(unplaced)
    }

    fn convert_to_state(
        &self,
        values: &[arrow::ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Outcome<Vec<arrow::ArrayRef>> {
        let state = || self.own.state_of_rows(&import(&values[0])?, rows_of(filter)?.as_ref());
        self.columns.export_state(state())
    }

    fn state(&mut self, emit_to: EmitTo) -> Outcome<Vec<arrow::ArrayRef>> {
        self.columns.export_state(self.own.emit_state(groups_of(emit_to)))
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Outcome<arrow::ArrayRef> {
        let Columns { result, options, .. } = &self.columns;
        let totals = self.own.emit(groups_of(emit_to));
        totals.and_then(|totals| export(&totals, result, *options)).map_err(unplaced)
    }

    fn size(&self) -> usize {
        self.own.size_in_bytes()
    }
}
