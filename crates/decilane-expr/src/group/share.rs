//! Rows that have passed the filter, with all that their groups need of them computed.

use std::ops::Range;

use decilane_array::internal::{DictArrayInternals, MeasureKind};
use decilane_array::{Array, ArrayRef, Canonical, DictArray};
use decilane_dtype::{DType, Nullability, Result};
use decilane_lanes::RowMask;

use super::Grouping;
use crate::collect::Collector;
use crate::program::NodeId;
use crate::selective::Selection;
use crate::value::Value;

pub(super) struct Share {
    pub(super) keys: Vec<ArrayRef>,
    /// What each measure takes in. A count of values that are never null needs nothing.
    pub(super) inputs: Vec<Option<ArrayRef>>,
    pub(super) len: usize,
}

impl Share {
    pub(super) fn of(grouping: &Grouping, selection: &Selection<'_>) -> Result<Self> {
        let &Selection { stage, columns, len } = selection;
        let inputs = stage.nodes().zip(&grouping.measures).map(|(node, (kind, dtype))| {
            MeasureInput::try_new(node, *kind == MeasureKind::Count, dtype, len)
        });
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        let passing = stage.run_blocks(columns, len, |values, len, keep| {
            inputs.iter_mut().flatten().try_for_each(|input| input.push(values, len, keep))
        })?;

        let keys =
            stage.carried_columns().map(|index| quick_to_take(&columns[index].filter(&passing)?));
        let inputs =
            inputs.into_iter().map(|input| input.map(|input| input.collector.finish()).transpose());
        Ok(Self {
            keys: keys.collect::<Result<_>>()?,
            inputs: inputs.collect::<Result<_>>()?,
            len: passing.count_ones(),
        })
    }

    pub(super) fn slice(&self, rows: Range<usize>) -> Result<Self> {
        self.with_each(rows.len(), |column| column.slice(rows.clone()))
    }

    /// Takes `len` rows from each column.
    pub(super) fn with_each(
        &self,
        len: usize,
        take: impl Fn(&ArrayRef) -> Result<ArrayRef>,
    ) -> Result<Self> {
        let inputs = self.inputs.iter().map(|input| input.as_ref().map(&take).transpose());
        Ok(Self {
            keys: self.keys.iter().map(&take).collect::<Result<_>>()?,
            inputs: inputs.collect::<Result<_>>()?,
            len,
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.keys.iter().chain(self.inputs.iter().flatten()).map(ArrayRef::nbytes).sum()
    }
}

pub(super) fn decoded(array: &ArrayRef) -> Result<ArrayRef> {
    array.execute().map(Canonical::into_array)
}

/// A dictionary stays one, so that its values are hashed once and copied once.
fn quick_to_take(key: &ArrayRef) -> Result<ArrayRef> {
    match key.downcast::<DictArray>().filter(|dict| dict.values().len() <= dict.len()) {
        Some(dict) => dict.with_other_codes(decoded(dict.codes())?).map(Array::into_array),
        None => decoded(key),
    }
}

/// Gathers what one measure takes in.
struct MeasureInput {
    node: NodeId,
    /// Then only its nulls are kept, in a column of bools.
    is_count: bool,
    collector: Collector,
}

impl MeasureInput {
    fn try_new(node: NodeId, is_count: bool, dtype: &DType, len: usize) -> Result<Option<Self>> {
        if is_count && !dtype.is_nullable() {
            return Ok(None);
        }
        let dtype = if is_count { &DType::Bool(Nullability::Nullable) } else { dtype };
        Ok(Some(Self { node, is_count, collector: Collector::try_new(dtype, len)? }))
    }

    fn push(&mut self, values: &[Value<'_>], len: usize, keep: Option<&RowMask>) -> Result<()> {
        let value = values[self.node];
        let value =
            if self.is_count { Value { valid: value.valid, ..Value::NOTHING } } else { value };
        self.collector.push(&value, len, keep)
    }
}
