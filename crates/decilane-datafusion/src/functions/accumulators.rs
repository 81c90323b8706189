//! Our accumulators of sums and means, behind DataFusion's traits.

use datafusion::arrow::array::{self as arrow, AsArray, BooleanArray};
use datafusion::arrow::datatypes::{
    DECIMAL64_MAX_PRECISION, DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Decimal256Type,
    Field,
};
use datafusion::common::ScalarValue;
use datafusion::error::Result as Outcome;
use datafusion::logical_expr::{self as host, EmitTo};
use decilane_array::internal::{AccumulatorInternals, GroupsAccumulatorInternals};
use decilane_array::{
    Accumulator, Aggregate, AggregateOptions, ArrayRef, Bitmap, CastOptions, Emit,
    GroupsAccumulator, cast,
};
use decilane_arrow::internal::data_type_of;
use decilane_dtype::{DType, DecimalDType, DecimalType, Result, ResultStorage, TypeRules, i256};

use super::Manner;
use crate::SqlOptions;
use crate::arrays::{export, export_scalar, import, import_filter, storage_for};
use crate::errors::unplaced;
use crate::options::Engine;
use crate::types::{arrow_decimal, digits_of, dtype_of};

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
        let options = Manner::of(self.options).cast_options();
        Ok(Columns { result: self.result.clone(), options, state: self.state()? })
    }

    fn state(&self) -> Result<State> {
        let groups = self.groups()?;
        if let Some(dtype) = groups.subtotal_type() {
            return Ok(State::Subtotals(dtype));
        }
        let fields = groups.state_fields();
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
        Ok(State::Parts(state))
    }

    pub(super) fn state_fields(&self) -> Result<Vec<Field>> {
        Ok(match self.state()? {
            State::Subtotals(dtype) => vec![Field::new("subtotal", arrow_decimal(dtype), true)],
            State::Parts(columns) => columns.into_iter().map(|column| column.field).collect(),
        })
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
    state: State,
}

#[derive(Debug)]
enum State {
    /// One column, which is all that a sum of up to 57 digits needs.
    Subtotals(DecimalDType),
    Parts(Vec<StateColumn>),
}

#[derive(Debug)]
struct StateColumn {
    field: Field,
    /// What the accumulator has it as.
    dtype: DType,
}

fn import_parts(parts: &[arrow::ArrayRef], columns: &[StateColumn]) -> Result<Vec<ArrayRef>> {
    let imported = parts.iter().zip(columns).map(|(array, column)| match import(array)? {
        own if own.dtype().eq_ignore_nullability(&column.dtype) => Ok(own),
        narrower => {
            cast(&narrower, &column.dtype, CastOptions::new().storage(ResultStorage::ByValue))
        }
    });
    imported.collect()
}

fn export_parts(parts: &[ArrayRef], columns: &[StateColumn]) -> Result<Vec<arrow::ArrayRef>> {
    let exported = |(array, column): (&ArrayRef, &StateColumn)| {
        export(array, column.field.data_type(), CastOptions::new())
    };
    parts.iter().zip(columns).map(exported).collect()
}

fn export_subtotals(subtotals: &ArrayRef, dtype: DecimalDType) -> Result<Vec<arrow::ArrayRef>> {
    Ok(vec![export(subtotals, &arrow_decimal(dtype), CastOptions::new())?])
}

impl State {
    fn merge_into(
        &self,
        own: &mut GroupsAccumulator,
        state: &[arrow::ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        match self {
            Self::Subtotals(_) => own.merge_subtotals(&import(&state[0])?, groups, group_count),
            Self::Parts(columns) => own.merge(&import_parts(state, columns)?, groups, group_count),
        }
    }

    fn emit_from(&self, own: &mut GroupsAccumulator, which: Emit) -> Result<Vec<arrow::ArrayRef>> {
        match self {
            Self::Subtotals(dtype) => export_subtotals(&own.emit_subtotals(which, *dtype)?, *dtype),
            Self::Parts(columns) => export_parts(&own.emit_state(which)?, columns),
        }
    }

    /// That of each row, as a group of its own.
    fn of_rows(
        &self,
        own: &GroupsAccumulator,
        values: &ArrayRef,
        filter: Option<Bitmap>,
    ) -> Result<Vec<arrow::ArrayRef>> {
        match (self, filter) {
            (Self::Subtotals(dtype), None) => export_subtotals(values, *dtype),
            (Self::Subtotals(dtype), Some(kept)) => export_subtotals(&values.mask(&kept)?, *dtype),
            (Self::Parts(columns), filter) => {
                export_parts(&own.state_of_rows(values, filter.as_ref())?, columns)
            }
        }
    }
}

#[derive(Debug)]
struct OneGroup {
    own: Accumulator,
    columns: Columns,
}

/// The value of a column of one decimal, as a window passes in every row.
fn only_decimal(column: &arrow::ArrayRef) -> Option<Option<i256>> {
    let value = match (column.len(), column.data_type()) {
        (1, DataType::Decimal128(..)) => column.as_primitive::<Decimal128Type>().value(0).into(),
        (1, DataType::Decimal256(..)) => {
            i256::from_le_bytes(column.as_primitive::<Decimal256Type>().value(0).to_le_bytes())
        }
        _ => return None,
    };
    Some(column.is_valid(0).then_some(value))
}

impl host::Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[arrow::ArrayRef]) -> Outcome<()> {
        match only_decimal(&values[0]) {
            Some(value) => self.own.slide(value, false),
            None => import(&values[0]).and_then(|values| self.own.update(&values)),
        }
        .map_err(unplaced)
    }

    fn retract_batch(&mut self, values: &[arrow::ArrayRef]) -> Outcome<()> {
        match only_decimal(&values[0]) {
            Some(value) => self.own.slide(value, true),
            None => import(&values[0]).and_then(|values| self.own.retract(&values)),
        }
        .map_err(unplaced)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[arrow::ArrayRef]) -> Outcome<()> {
        let groups = vec![0; states[0].len()];
        self.columns.state.merge_into(self.own.as_groups(), states, &groups, 1).map_err(unplaced)
    }

    fn state(&mut self) -> Outcome<Vec<ScalarValue>> {
        let columns = self.columns.state.emit_from(self.own.as_groups(), Emit::All);
        let columns = columns.map_err(unplaced)?;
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
        self.columns.state.merge_into(&mut self.own, states, groups, group_count).map_err(unplaced)
    }

    fn convert_to_state(
        &self,
        values: &[arrow::ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Outcome<Vec<arrow::ArrayRef>> {
        let state =
            || self.columns.state.of_rows(&self.own, &import(&values[0])?, rows_of(filter)?);
        state().map_err(unplaced)
    }

    fn state(&mut self, emit_to: EmitTo) -> Outcome<Vec<arrow::ArrayRef>> {
        self.columns.state.emit_from(&mut self.own, groups_of(emit_to)).map_err(unplaced)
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
