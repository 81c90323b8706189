//! Single values and types, between Python and Rust.

use arrow_array::ArrayReader;
use arrow_array::cast::AsArray;
use arrow_schema::ArrowError;
use decilane::arrow::{from_arrow_schema, to_arrow_schema, view_arrow};
use decilane::{DType, Field, Nullability, Result, Scalar, ScalarValue, Schema, TimeUnit};
use decilane_dtype::error;
use decilane_dtype::internal::ScalarInternals;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyInt, PyString, PyType};
use pyo3_arrow::PyField;
use pyo3_arrow::input::AnyArray;

use crate::errors::Outcome;

fn decimal_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    DECIMAL.import(py, "decimal", "Decimal")
}

/// Whether it is an int of Python's or of NumPy's, and no bool.
pub(crate) fn is_integer(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    static INTEGRAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    Ok(!value.is_instance_of::<PyBool>()
        && (value.is_instance_of::<PyInt>()
            || value.is_instance(INTEGRAL.import(value.py(), "numbers", "Integral")?)?))
}

/// Whether it is a constant of the usual classes, and so needs no look for a column's methods.
pub(crate) fn is_plain_constant(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(value.is_none()
        || value.is_instance_of::<PyInt>()
        || value.is_instance_of::<PyString>()
        || value.get_type().is(decimal_class(value.py())?))
}

/// A number has the type of its own digits. Our own error is apart, so that it can be given a row.
pub(crate) fn try_scalar(value: &Bound<'_, PyAny>) -> PyResult<Result<Scalar>> {
    let (py, plain) = (value.py(), Nullability::NonNullable);
    let is_a = |module, class| value.is_instance(&py.import(module)?.getattr(class)?);
    Ok(Ok(if value.is_none() {
        Scalar::null(&DType::Null)
    } else if value.is_instance_of::<PyBool>() {
        value.is_truthy()?.into()
    } else if value.is_instance_of::<PyString>() {
        value.extract::<&str>()?.into()
    } else if value.is_instance(decimal_class(py)?)? {
        return Ok(Scalar::of_digits(value.str()?.to_str()?));
    } else if value.is_instance_of::<PyBytes>() {
        Scalar::of_bytes(value.extract().map_err(PyErr::from)?)
    } else if is_integer(value)? {
        // `str` refuses a very long `int`, with a message about Python's own limit.
        return match value.extract::<i64>() {
            Ok(word) => Ok(Scalar::of_digits(&word.to_string())),
            Err(_) => try_scalar(&decimal_class(py)?.call1((value.call_method0("__index__")?,))?),
        };
    } else if is_single_float(value) {
        (value.extract::<f64>()? as f32).into()
    } else if is_a("numbers", "Real")? && !is_a("numbers", "Rational")? {
        value.extract::<f64>()?.into()
    } else if is_a("datetime", "date")? {
        let dtype = match is_a("datetime", "datetime")? {
            true => {
                let zone = (!value.call_method0("utcoffset")?.is_none()).then(|| "UTC".into());
                DType::Timestamp(TimeUnit::Microsecond, zone, plain)
            }
            false => DType::Date(plain),
        };
        return Ok(Scalar::parse(&value.call_method0("isoformat")?.to_string(), &dtype));
    } else if value.hasattr("as_py")? {
        return try_scalar(&value.call_method0("as_py")?);
    } else {
        let class = value.get_type().fully_qualified_name()?;
        return Ok(Err(error!(InvalidType, "{class} is neither a column nor a Decimal or an int")));
    }))
}

/// NumPy's and pyarrow's 32-bit floats, whose shortest text is not that of a Python float.
fn is_single_float(value: &Bound<'_, PyAny>) -> bool {
    let is =
        |attribute, name| value.getattr(attribute).is_ok_and(|dtype| dtype.to_string() == name);
    (is("dtype", "float32") || is("type", "float"))
        && !value.hasattr("__len__").unwrap_or(true)
        && value.extract::<f64>().is_ok()
}

pub(crate) fn to_object<'py>(py: Python<'py>, scalar: &Scalar) -> Outcome<Bound<'py, PyAny>> {
    let from_iso = |class| {
        py.import("datetime")?.getattr(class)?.call_method1("fromisoformat", (scalar.to_string(),))
    };
    Ok(match (scalar.value(), scalar.dtype()) {
        (None, _) => py.None().into_bound(py),
        (Some(ScalarValue::Bool(value)), _) => value.into_bound_py_any(py)?,
        (Some(ScalarValue::Float(value)), _) => value.into_bound_py_any(py)?,
        (Some(ScalarValue::Integer(value)), DType::Primitive(..)) => {
            value.to_i128().into_bound_py_any(py)?
        }
        (Some(ScalarValue::UInt256(value)), _) => {
            py.get_type::<PyInt>().call1((value.to_string(),))?
        }
        (Some(ScalarValue::Binary(bytes)), _) => PyBytes::new(py, bytes).into_any(),
        (_, DType::Decimal(..)) => decimal_class(py)?.call1((scalar.to_string(),))?,
        (_, DType::Date(_)) => from_iso("date")?,
        (_, DType::Timestamp(_, zone, nullability)) => {
            // A `datetime` would drop nanoseconds.
            let microseconds = DType::Timestamp(TimeUnit::Microsecond, zone.clone(), *nullability);
            Scalar::parse(&scalar.to_string(), &microseconds)?;
            from_iso("datetime")?
        }
        _ => scalar.to_string().into_bound_py_any(py)?,
    })
}

/// A type by its name, or as Arrow has it.
#[derive(FromPyObject)]
pub(crate) enum TypeName {
    #[pyo3(annotation = "str")]
    Own(String),
    #[pyo3(annotation = "pyarrow.DataType")]
    Arrow(PyField),
}

impl TypeName {
    pub(crate) fn dtype(&self) -> Result<DType> {
        match self {
            Self::Own(name) => name.parse(),
            Self::Arrow(field)
                if *field.as_ref().data_type() == arrow_schema::DataType::Float16 =>
            {
                Err(error!(InvalidType, "nothing converts to a 16-bit float; use `f32`"))
            }
            Self::Arrow(field) => dtype_of(field.as_ref()),
        }
    }
}

/// The nullable type of an Arrow column.
pub(crate) fn dtype_of(field: &arrow_schema::Field) -> Result<DType> {
    let schema = from_arrow_schema(&arrow_schema::Schema::new([field.clone()].to_vec()))
        .map_err(|_| error!(InvalidType, "Arrow's {} is not supported", field.data_type()))?;
    Ok(schema.fields()[0].dtype().as_nullable())
}

/// The field in which a type is exported.
pub(crate) fn field_of(dtype: &DType) -> Result<arrow_schema::Field> {
    let schema = to_arrow_schema(&Schema::from_iter([Field::new("", dtype.as_nullable())]))?;
    Ok(schema.field(0).clone())
}

/// The field of an array that needs no extension type.
pub(crate) fn plain_field(array: &dyn arrow_array::Array) -> arrow_schema::Field {
    arrow_schema::Field::new("", array.data_type().clone(), true)
}

/// An Arrow array as one of `dtype`, which alone tells a `uint256` from its bytes.
pub(crate) fn viewed_as(
    array: &dyn arrow_array::Array,
    dtype: &DType,
) -> Result<decilane::ArrayRef> {
    match dtype {
        DType::UInt256(_) => {
            decilane::cast(&view_arrow(array)?, &dtype.as_nullable(), Default::default())
        }
        _ => view_arrow(array),
    }
}

/// The chunks of an Arrow object. Those of a table are structs.
pub(crate) fn arrow_reader(
    object: &Bound<'_, PyAny>,
) -> PyResult<Option<Box<dyn ArrayReader + Send>>> {
    let is_arrow = object.hasattr("__arrow_c_stream__")? || object.hasattr("__arrow_c_array__")?;
    if !is_arrow {
        return Ok(None);
    }
    object.extract::<AnyArray>()?.into_reader().map(Some)
}

/// The columns of a chunk of a table.
pub(crate) fn columns_of(
    rows: &dyn arrow_array::Array,
) -> Result<&[arrow_array::ArrayRef], ArrowError> {
    match rows.null_count() {
        0 => Ok(rows.as_struct().columns()),
        _ => Err(ArrowError::InvalidArgumentError(
            "a struct with null rows is no table; flatten it first".into(),
        )),
    }
}
