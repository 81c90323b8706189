//! A column as Python sees it.

use arrow_array::ArrayIterator;
use decilane_dtype::error;
use pyo3::IntoPyObjectExt;
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::slice::PySliceIndices;
use pyo3::types::{PyCapsule, PyList, PySlice};
use pyo3_arrow::ffi::{to_schema_pycapsule, to_stream_pycapsule};

use super::Column;
use crate::JOB_ROWS;
use crate::compute::{Rule, arithmetic, compare_operands, round};
use crate::errors::Outcome;
use crate::exchange::{as_requested, requested};
use crate::labels::Labels;
use crate::operands::{Object, Operand};
use crate::table::{Table, bytes_of};
use crate::values::to_object;

/// Calls a function of `decilane._methods`, which has those that are simpler in Python.
pub(crate) fn in_python<'py>(
    py: Python<'py>,
    name: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Object<'py>> {
    py.import("decilane._methods")?.call_method1(name, arguments)
}

impl Column {
    fn sliced(&self, slice: &Bound<'_, PySlice>) -> Outcome<Self> {
        let PySliceIndices { start, step, slicelength, .. } =
            slice.indices(self.__len__() as isize)?;
        let chunks = if step == 1 {
            self.pieces(start as usize..start as usize + slicelength)
        } else {
            let rows = (0..slicelength as isize).map(|index| (start + index * step) as usize);
            self.taken(&Vec::from_iter(rows))?
        };
        let labels = self.labels.to_object(slice.py());
        let labels =
            labels.map(|all| all.call_method1(slice.py(), "sliced", (slice,))).transpose()?;
        Ok(Self::try_new(self.name(), &self.field, chunks)?._labelled(labels))
    }

    fn value_at<'py>(&self, index: &Object<'py>) -> Outcome<Object<'py>> {
        let len = self.__len__();
        let given: isize = index.extract()?;
        let row = if given < 0 { len.checked_add_signed(given) } else { Some(given as usize) };
        let outside =
            || PyIndexError::new_err(format!("a column of {len} rows has no row {given}"));
        let row = row.filter(|&row| row < len).ok_or_else(outside)?;
        to_object(index.py(), &self.scalars(row..row + 1)?[0])
    }
}

#[pymethods]
impl Column {
    /// By these, pandas and NumPy leave an operator to the column.
    #[classattr]
    fn __pandas_priority__() -> u32 {
        5000
    }

    #[classattr]
    fn __array_ufunc__() -> Option<bool> {
        None
    }

    /// The name of the type, such as `decimal(18,2)`.
    #[getter]
    fn r#type(&self) -> String {
        self.dtype.to_string()
    }

    /// The values as Python objects: `decimal.Decimal` for a decimal, and `None` for a null.
    pub(crate) fn to_pylist<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyList>> {
        let (list, len) = (PyList::empty(py), self.__len__());
        for start in (0..len).step_by(JOB_ROWS) {
            for scalar in self.scalars(start..len.min(start + JOB_ROWS))? {
                list.append(to_object(py, &scalar)?)?;
            }
            py.check_signals()?;
        }
        Ok(list)
    }

    /// A Polars series. Polars has at most 38 digits and no negative scale, so a wider decimal or a
    /// `uint256` is narrowed exactly, and a value that does not fit is a `DecimalOverflowError`.
    fn to_polars<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "to_polars", (this,))
    }

    /// A pandas series, with the index of the one that it was computed from. Decimals are `Decimal`s.
    fn to_pandas<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "to_pandas", (this,))
    }

    /// A pyarrow chunked array, without a copy.
    fn to_arrow<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "to_arrow", (this,))
    }

    #[getter]
    fn _name(&self) -> &str {
        self.name()
    }

    fn _named(&self, name: &str) -> Self {
        Self { field: self.field.as_ref().clone().with_name(name).into(), ..self.clone() }
    }

    #[getter]
    fn _labels(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        self.labels.to_object(py)
    }

    fn _labelled(&self, labels: Option<Py<PyAny>>) -> Self {
        self.clone().with_labels(Labels::of(labels))
    }

    fn __getitem__<'py>(&self, key: &Object<'py>) -> Outcome<Object<'py>> {
        match key.cast::<PySlice>() {
            Ok(slice) => Ok(self.sliced(slice)?.into_bound_py_any(key.py())?),
            Err(_) => self.value_at(key),
        }
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "values_of", (this,))
    }

    fn __add__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("+", this, other, Rule::default(), None, None)
    }

    fn __radd__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("+", other, this, Rule::default(), None, None)
    }

    fn __sub__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("-", this, other, Rule::default(), None, None)
    }

    fn __rsub__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("-", other, this, Rule::default(), None, None)
    }

    fn __mul__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("*", this, other, Rule::default(), None, None)
    }

    fn __rmul__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("*", other, this, Rule::default(), None, None)
    }

    fn __truediv__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("/", this, other, Rule::default(), None, None)
    }

    fn __rtruediv__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("/", other, this, Rule::default(), None, None)
    }

    fn __mod__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("%", this, other, Rule::default(), None, None)
    }

    fn __rmod__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> Outcome<Object<'py>> {
        arithmetic("%", other, this, Rule::default(), None, None)
    }

    fn __neg__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "by_formula", ("-a", this))
    }

    fn __abs__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "by_formula", ("abs(a)", this))
    }

    fn __invert__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        in_python(this.py(), "by_formula", ("not a", this))
    }

    fn __and__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> PyResult<Object<'py>> {
        in_python(this.py(), "by_formula", ("a and b", this, other))
    }

    fn __or__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> PyResult<Object<'py>> {
        in_python(this.py(), "by_formula", ("a or b", this, other))
    }

    fn __rand__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> PyResult<Object<'py>> {
        Self::__and__(this, other)
    }

    fn __ror__<'py>(this: &Bound<'py, Self>, other: &Object<'py>) -> PyResult<Object<'py>> {
        Self::__or__(this, other)
    }

    /// Ties go to the even digit, as for Python's own numbers.
    #[pyo3(signature = (ndigits=None))]
    fn __round__<'py>(this: &Bound<'py, Self>, ndigits: Option<i64>) -> Outcome<Object<'py>> {
        round(this, ndigits.unwrap_or(0), "half_even", None)
    }

    /// `None`, and an object that is no operand, is unequal to the column as a whole.
    fn __richcmp__<'py>(
        this: &Bound<'py, Self>,
        other: &Object<'py>,
        op: CompareOp,
    ) -> Outcome<Object<'py>> {
        let Some(other) = Operand::try_import(other)?.ok().filter(|_| !other.is_none()) else {
            return Ok(this.py().NotImplemented().into_bound(this.py()));
        };
        let operator = match op {
            CompareOp::Lt => "<",
            CompareOp::Le => "<=",
            CompareOp::Eq => "=",
            CompareOp::Ne => "!=",
            CompareOp::Gt => ">",
            CompareOp::Ge => ">=",
        };
        compare_operands(this.py(), operator, [Operand::Column(this.get().clone()), other], None)
    }

    fn __hash__(this: &Bound<'_, Self>) -> usize {
        this.as_ptr().addr()
    }

    pub(crate) fn __len__(&self) -> usize {
        self.chunks.last().map_or(0, |(end, _)| *end)
    }

    /// With the values, by which Dask decides what to spill and to move.
    fn __sizeof__(&self) -> usize {
        size_of::<Self>() + self.chunks.iter().map(|(_, chunk)| bytes_of(chunk)).sum::<usize>()
    }

    /// Otherwise `if equal(a, b)` would hold for any column with rows.
    fn __bool__(&self) -> Outcome<bool> {
        Err(error!(
            InvalidType,
            "a column is neither true nor false; use `len`, or `all` on its `to_pylist()`"
        )
        .into())
    }

    fn __repr__(&self) -> Outcome<String> {
        Ok(format!("<decilane.Column of {} rows: {}>", self.__len__(), self.preview()?))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        Ok(to_schema_pycapsule(py, &*self.field)?)
    }

    /// A cast between exact numbers rounds no value and turns none into a null. A decimal that is
    /// requested as a float gives the nearest one. Other casts are left to the consumer.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyCapsule>>,
    ) -> Outcome<Bound<'py, PyCapsule>> {
        let (field, column) = match requested_schema {
            Some(capsule) => as_requested(py, self, &requested(&capsule)?)?,
            None => (self.field.clone(), self.clone()),
        };
        let chunks = Vec::from_iter(column.chunks().cloned().map(Ok));
        let reader = Box::new(ArrayIterator::new(chunks, field));
        Ok(to_stream_pycapsule(py, reader, None).map_err(PyErr::from)?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Outcome<(Bound<'py, PyAny>, (Table, String))> {
        let table = self.to_table(self.name())?;
        Ok((py.import("operator")?.getattr("getitem")?, (table, self.name().to_owned())))
    }
}
