//! Reducing an array to one value.

use std::cmp::Ordering;
use std::fmt;

use decilane_dtype::{CompareOp, DType, Nullability, PType, Result, Scalar, ScalarValue, bail};
use decilane_lanes::internal::ExactSumInternals;
use decilane_lanes::{Block, ExactSum, LaneVec, RowMask, block_ranges, extremes};

use crate::numeric::exact_type;
use crate::{
    Array, ArrayRef, BoolArray, Canonical, ChunkedArray, ConstantArray, PrimitiveArray, compare,
};

/// A function of a whole column. Each skips nulls; with no value left, `Count` is 0 and the others
/// are null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aggregate {
    /// The exact total of decimals or integers, in their
    /// [`sum_type`](decilane_dtype::DecimalDType::sum_type). It fails only if that does not fit.
    Sum,
    /// The mean of decimals or integers, truncated, in their
    /// [`avg_type`](decilane_dtype::DecimalDType::avg_type).
    Avg,
    /// The least value. A NaN counts as greater than every other float.
    Min,
    /// The greatest value.
    Max,
    /// The number of values, as an `i64`.
    Count,
}

impl Aggregate {
    /// The type of the result for a column of `input`.
    pub fn result_type(self, input: &DType) -> Result<DType> {
        Ok(match self {
            Self::Sum => DType::Decimal(exact_type(input)?.sum_type(), Nullability::Nullable),
            Self::Avg => DType::Decimal(exact_type(input)?.avg_type(), Nullability::Nullable),
            Self::Min | Self::Max => input.as_nullable(),
            Self::Count => DType::Primitive(PType::I64, Nullability::NonNullable),
        })
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["sum", "avg", "min", "max", "count"][*self as usize])
    }
}

/// An [`Aggregate`] over a column that arrives in pieces.
///
/// ```
/// use decilane_array::{Accumulator, Aggregate, Array, DecimalArray};
///
/// let mut total = Accumulator::try_new(Aggregate::Sum, &"decimal(76,0)".parse()?)?;
/// // On the way, the total has more than 76 digits.
/// for rows in [["9e75", "9e75"], ["-9e75", "-8e75"]] {
///     total.update(&DecimalArray::parse(rows.map(Some), "decimal(76,0)".parse()?)?.into_array())?;
/// }
/// assert_eq!(total.finish()?.to_string(), format!("1{}", "0".repeat(75)));
/// # Ok::<(), decilane_dtype::Error>(())
/// ```
#[derive(Debug)]
pub struct Accumulator {
    aggregate: Aggregate,
    input: DType,
    count: u64,
    total: ExactSum,
    extreme: Option<ScalarValue>,
    scratch: LaneVec,
}

impl Accumulator {
    /// Starts an aggregate over a column of `input`.
    pub fn try_new(aggregate: Aggregate, input: &DType) -> Result<Self> {
        aggregate.result_type(input)?;
        let (total, scratch) = Default::default();
        Ok(Self { aggregate, input: input.as_nullable(), count: 0, total, extreme: None, scratch })
    }

    /// Takes in an array.
    pub fn update(&mut self, array: &ArrayRef) -> Result<()> {
        self.check_input(array.dtype())?;
        if let Some(chunked) = array.downcast::<ChunkedArray>() {
            return chunked.each_chunk(|chunk, _| self.update(chunk)).map(drop);
        }
        let validity = array.validity()?;
        let count = validity.valid_count(array.len()) as u64;
        self.count += count;
        if count == 0 || self.aggregate == Aggregate::Count {
            return Ok(());
        }
        if let Some(scalar) = array.as_constant() {
            self.total.add_repeated(scalar.as_integer().unwrap_or_default(), count);
            self.offer(scalar.value().cloned());
        } else if self.use_own_kernel(array.encoding())? {
        } else if self.input.is_integer_backed() {
            let mut blocks = array.blocks()?;
            for rows in block_ranges(array.len()) {
                self.fold(blocks.read(rows.clone())?, validity.block(rows).as_ref());
            }
        } else {
            let canonical = array.execute::<Canonical>()?;
            let rows = (0..array.len()).filter(|&row| validity.is_valid(row));
            let order = |a: usize, b: usize| match &canonical {
                Canonical::Utf8(texts) => texts.row_bytes(a).cmp(texts.row_bytes(b)),
                Canonical::Bool(bools) => bools.bits().get(a).cmp(&bools.bits().get(b)),
                Canonical::Primitive(floats) => {
                    total_order(&floats.float(a).into(), &floats.float(b).into())
                }
                _ => Ordering::Equal,
            };
            let better =
                |best, row| if order(row, best) == self.wanted_order() { row } else { best };
            let best = rows.reduce(better).expect("there is a valid row");
            self.offer(canonical.scalar_at(best)?.value().cloned());
        }
        Ok(())
    }

    /// Returns whether the encoding has a kernel for this aggregate.
    fn use_own_kernel(&mut self, array: &dyn Array) -> Result<bool> {
        let used = match self.aggregate {
            Aggregate::Sum | Aggregate::Avg => {
                array.sum_rows()?.map(|total| self.total.merge(&total))
            }
            _ => (array.extreme_row(self.wanted_order())?)
                .map(|extreme| self.offer(Some(ScalarValue::Integer(extreme)))),
        };
        Ok(used.is_some())
    }

    fn wanted_order(&self) -> Ordering {
        if self.aggregate == Aggregate::Min { Ordering::Less } else { Ordering::Greater }
    }

    /// Takes in all that another accumulator of the same aggregate and type has seen.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.check_input(&other.input)?;
        if self.aggregate != other.aggregate {
            bail!(InvalidArgument, "{} cannot merge with {}", self.aggregate, other.aggregate);
        }
        self.count += other.count;
        self.total.merge(&other.total);
        self.offer(other.extreme.clone());
        Ok(())
    }

    /// The result so far.
    pub fn finish(&self) -> Result<Scalar> {
        let dtype = self.aggregate.result_type(&self.input)?;
        let value = match self.aggregate {
            Aggregate::Count => Some(self.count.into()),
            _ if self.count == 0 => None,
            Aggregate::Sum => Some(ScalarValue::Integer(self.total.total(exact_type(&dtype)?)?)),
            Aggregate::Avg => {
                self.total.mean(self.count, exact_type(&self.input)?).map(ScalarValue::Integer)
            }
            Aggregate::Min | Aggregate::Max => self.extreme.clone(),
        };
        Scalar::try_new(dtype, value)
    }

    fn check_input(&self, dtype: &DType) -> Result<()> {
        if !dtype.eq_ignore_nullability(&self.input) {
            bail!(InvalidType, "the {} of {} cannot take in {dtype}", self.aggregate, self.input);
        }
        Ok(())
    }

    fn fold(&mut self, block: Block<'_>, valid: Option<&RowMask>) {
        match self.aggregate {
            Aggregate::Sum | Aggregate::Avg => {
                self.total.add_block(block, valid, &mut self.scratch)
            }
            Aggregate::Min | Aggregate::Max => {
                let pick = |(least, greatest)| {
                    if self.aggregate == Aggregate::Min { least } else { greatest }
                };
                let extreme = extremes(block, valid, &mut self.scratch).map(pick);
                self.offer(extreme.map(ScalarValue::Integer));
            }
            Aggregate::Count => {}
        }
    }

    fn offer(&mut self, candidate: Option<ScalarValue>) {
        let wanted = self.wanted_order();
        let Some(candidate) = candidate else {
            return;
        };
        if self.extreme.as_ref().is_none_or(|extreme| total_order(&candidate, extreme) == wanted) {
            self.extreme = Some(candidate);
        }
    }
}

/// An order that does not depend on which value comes first: -0 is below 0, and NaN above all.
fn total_order(a: &ScalarValue, b: &ScalarValue) -> Ordering {
    match (a, b) {
        (ScalarValue::Float(a), ScalarValue::Float(b)) => {
            a.is_nan().cmp(&b.is_nan()).then(a.total_cmp(b))
        }
        _ => a.partial_cmp(b).unwrap_or(Ordering::Equal),
    }
}

fn reduce(aggregate: Aggregate, array: &ArrayRef) -> Result<Scalar> {
    let mut accumulator = Accumulator::try_new(aggregate, array.dtype())?;
    accumulator.update(array)?;
    accumulator.finish()
}

/// [`Aggregate::Sum`] of an array.
pub fn sum(array: &ArrayRef) -> Result<Scalar> {
    reduce(Aggregate::Sum, array)
}

/// [`Aggregate::Avg`] of an array.
pub fn avg(array: &ArrayRef) -> Result<Scalar> {
    reduce(Aggregate::Avg, array)
}

/// [`Aggregate::Min`] of an array.
pub fn min(array: &ArrayRef) -> Result<Scalar> {
    reduce(Aggregate::Min, array)
}

/// [`Aggregate::Max`] of an array.
pub fn max(array: &ArrayRef) -> Result<Scalar> {
    reduce(Aggregate::Max, array)
}

/// The number of rows that are not null.
pub fn count(array: &ArrayRef) -> Result<usize> {
    Ok(array.validity()?.valid_count(array.len()))
}

pub(crate) fn is_constant(array: &ArrayRef) -> Result<bool> {
    let valid = count(array)?;
    if valid == 0 || array.as_constant().is_some() {
        return Ok(true);
    }
    if valid < array.len() {
        return Ok(false);
    }
    if let Some(answer) = array.encoding().rows_are_equal()? {
        return Ok(answer);
    }
    if array.dtype().is_float() {
        let floats = array.execute::<PrimitiveArray>()?;
        let (bytes, size) = (floats.bytes(), floats.ptype().byte_width());
        return Ok(bytes[size..] == bytes[..bytes.len() - size]);
    }
    // Most arrays differ at once, so the stretches compared start short and grow.
    let (first, mut start) = (array.scalar_at(0)?, 1);
    while start < array.len() {
        let stretch = array.slice(start..array.len().min(start.saturating_mul(64)))?;
        let differs = compare(
            &stretch,
            &ConstantArray::new(first.clone(), stretch.len()).into_array(),
            CompareOp::NotEq,
        )?;
        if differs.execute::<BoolArray>()?.bits().count_ones() > 0 {
            return Ok(false);
        }
        start += stretch.len();
    }
    Ok(true)
}
