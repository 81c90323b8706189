//! Columns and constants, and running a kernel on their stretches of rows.

use std::ops::Range;

use arrow_array::{ArrayRef, Datum};
use arrow_schema::Field;
use decilane::arrow::to_arrow;
use decilane::{Array, ConstantArray, DType, DecimalScalar, Result, Scalar};
use decilane_dtype::error;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::column::Column;
use crate::errors::Outcome;
use crate::labels::Labels;
use crate::ranking::for_ranking;
use crate::values::{
    dtype_of, field_of, is_plain_constant, plain_field, to_object, try_scalar, viewed_as,
};
use crate::{JOB_ROWS, worker};

/// A chunk of fewer rows is joined to the next, which costs less than a job of its own.
const LEAST_JOB_ROWS: usize = 2048;

pub(crate) type Object<'py> = Bound<'py, PyAny>;

#[derive(Clone)]
pub(crate) enum Operand {
    Column(Column),
    Constant(Scalar),
}

/// Some rows of an operand, as a kernel takes them.
pub(crate) struct Stretch {
    pub(crate) array: ArrayRef,
    dtype: DType,
    is_constant: bool,
}

impl Stretch {
    /// As an array of Decilane's, which has one row if this is a constant.
    pub(crate) fn viewed(&self) -> Result<decilane::ArrayRef> {
        viewed_as(&self.array, &self.dtype)
    }

    /// As [`viewed`](Self::viewed), with a constant as long as `other`.
    pub(crate) fn beside(&self, other: &Self) -> Result<decilane::ArrayRef> {
        match self.is_constant {
            true => Ok(ConstantArray::new(self.viewed()?.scalar_at(0)?, other.array.len()).into()),
            false => self.viewed(),
        }
    }
}

impl Datum for Stretch {
    fn get(&self) -> (&dyn arrow_array::Array, bool) {
        (&self.array, self.is_constant)
    }
}

impl Operand {
    pub(crate) fn import(object: &Object<'_>) -> Outcome<Self> {
        Ok(Self::try_import(object)??)
    }

    /// Our own error says why the object is neither a column nor a constant.
    pub(crate) fn try_import(object: &Object<'_>) -> PyResult<Result<Self>> {
        static COLUMN_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let column = match object.cast::<Column>() {
            Ok(own) => Some(own.get().clone()),
            Err(_) if is_plain_constant(object)? => None,
            Err(_) => {
                let column_of = COLUMN_OF.import(object.py(), "decilane._columns", "column_of")?;
                column_of.call1((object,))?.extract()?
            }
        };
        match column {
            Some(column) => Ok(Ok(Self::Column(column))),
            None => Ok(try_scalar(object)?.map(Self::Constant)),
        }
    }

    pub(crate) fn import_exact(object: &Object<'_>) -> Outcome<Self> {
        Ok(Self::import(object)?.exact()?)
    }

    pub(crate) fn exact(self) -> Result<Self> {
        if self.dtype().is_float() {
            let advice = "convert it with `decilane.cast(x, \"decimal(p,s)\")`, or write a constant as a Decimal";
            return Err(error!(InvalidType, "a float is not exact; {advice}"));
        }
        Ok(self)
    }

    /// `None` unless it is a constant decimal.
    pub(crate) fn as_decimal(&self) -> Option<DecimalScalar> {
        if let Self::Constant(scalar) = self { scalar.as_decimal() } else { None }
    }

    /// A `uint256` becomes `decimal(76,0)`, on which the arithmetic kernels run.
    pub(crate) fn import_for_arithmetic(
        object: &Object<'_>,
        threads: Option<i64>,
    ) -> Outcome<Self> {
        let operand = Self::import_exact(object)?;
        if !matches!(operand.dtype(), DType::UInt256(_)) {
            return Ok(operand);
        }
        let dtype = "decimal(76,0)".parse()?;
        computed(object.py(), vec![operand], threads, None, move |rows| {
            let decimals = decilane::cast(&rows[0].viewed()?, &dtype, Default::default());
            to_arrow(
                &decimals
                    .map_err(|error| error.with_hint("a formula in `eval` takes any uint256"))?,
            )
        })
    }

    pub(crate) fn into_object(self, py: Python<'_>) -> Outcome<Object<'_>> {
        match self {
            Self::Column(column) => Ok(column.into_bound_py_any(py)?),
            Self::Constant(value) => to_object(py, &value),
        }
    }

    pub(crate) fn for_ranking(self, py: Python<'_>, threads: Option<i64>) -> Outcome<Self> {
        match self {
            Self::Column(column) => {
                let labels = column.labels.clone();
                Ok(Self::Column(for_ranking(py, column, threads)?.with_labels(labels)))
            }
            constant => Ok(constant),
        }
    }

    /// Gives an operand of nothing but nulls, which has no type, this one.
    pub(crate) fn typing_nulls_as(self, dtype: &DType) -> Result<Self> {
        Ok(match self {
            _ if *self.dtype() != DType::Null => self,
            Self::Constant(_) => Self::Constant(Scalar::null(dtype)),
            Self::Column(column) => {
                let nulls = to_arrow(&ConstantArray::null(dtype, column.__len__()).into_array())?;
                let typed = Column::try_new(column.name(), &field_of(dtype)?, [nulls])?;
                Self::Column(typed.with_labels(column.labels))
            }
        })
    }

    pub(crate) fn dtype(&self) -> &DType {
        match self {
            Self::Column(column) => column.dtype(),
            Self::Constant(scalar) => scalar.dtype(),
        }
    }

    fn as_column(&self) -> Option<&Column> {
        if let Self::Column(column) = self { Some(column) } else { None }
    }

    fn stretch(&self, rows: Range<usize>) -> Result<Stretch> {
        let array = match self {
            Self::Column(column) => column.rows(rows)?,
            Self::Constant(scalar) => {
                to_arrow(&ConstantArray::new(scalar.clone(), 1).into_array())?
            }
        };
        Ok(Stretch { array, dtype: self.dtype().clone(), is_constant: self.as_column().is_none() })
    }
}

/// The rows of each job, of which there is at least one. They end where chunks do, if that gives them
/// at least so many.
pub(crate) fn job_rows(columns: &[&Column], least: usize) -> Result<Vec<Range<usize>>> {
    let len = columns.first().map_or(0, |column| column.__len__());
    if let Some(other) = columns.iter().map(|column| column.__len__()).find(|&other| other != len) {
        return Err(error!(InvalidArgument, "unequal lengths: {len} and {other} rows"));
    }
    let mut jobs = Vec::new();
    let mut start = 0;
    while start < len || jobs.is_empty() {
        let chunk_ends = columns.iter().map(|column| column.chunk_end(start + least - 1));
        let end = chunk_ends.fold(len.min(start + JOB_ROWS), usize::min);
        jobs.push(start..end);
        start = end;
    }
    Ok(jobs)
}

/// Does some work on each stretch of the operands' rows, and at least once.
pub(crate) fn each_stretch<T: Send + 'static>(
    py: Python<'_>,
    operands: Vec<Operand>,
    threads: Option<i64>,
    work: impl Fn(&[Stretch]) -> Result<T> + Send + Sync + 'static,
) -> Outcome<Vec<T>> {
    let columns = Vec::from_iter(operands.iter().filter_map(Operand::as_column));
    let has_rows = !columns.is_empty();
    let jobs = job_rows(&columns, LEAST_JOB_ROWS)?;
    worker::map(py, threads, jobs.len(), move |index| {
        let rows = &jobs[index];
        let stretches = operands.iter().map(|operand| operand.stretch(rows.clone()));
        let result = stretches.collect::<Result<Vec<_>>>().and_then(|stretches| work(&stretches));
        result.map_err(|error| {
            if has_rows { error.offset_row(rows.start as u64) } else { error.without_row() }
        })
    })
}

/// A column that is named after the first among the operands or, from constants alone, a value.
pub(crate) fn elementwise<'py>(
    py: Python<'py>,
    operands: Vec<Operand>,
    threads: Option<i64>,
    kernel: impl Fn(&[Stretch]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Outcome<Object<'py>> {
    computed(py, operands, threads, None, kernel)?.into_object(py)
}

/// As [`elementwise`]. Only a result of an extension type needs its `field`.
pub(crate) fn computed(
    py: Python<'_>,
    operands: Vec<Operand>,
    threads: Option<i64>,
    field: Option<Field>,
    kernel: impl Fn(&[Stretch]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Outcome<Operand> {
    let name = operands.iter().find_map(Operand::as_column).map(|column| column.name().to_owned());
    let mut columns = operands.iter().filter_map(Operand::as_column);
    let labels = columns.try_fold(Labels::default(), |all, next| all.beside(&next.labels, py))?;
    let chunks = each_stretch(py, operands, threads, kernel)?;
    let field = field.unwrap_or_else(|| plain_field(&chunks[0]));
    Ok(match name {
        Some(name) => Operand::Column(Column::try_new(&name, &field, chunks)?.with_labels(labels)),
        None => Operand::Constant(viewed_as(&chunks[0], &dtype_of(&field)?)?.scalar_at(0)?),
    })
}
