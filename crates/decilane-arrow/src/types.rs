//! The correspondence of types.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, TimeUnit as ArrowUnit};
use decilane_array::{Field, Schema};
use decilane_dtype::{
    DType, DecimalDType, DecimalType, Nullability, PType, Result, TimeUnit, bail, error,
};

static PRIMITIVES: [(PType, DataType); 10] = [
    (PType::I8, DataType::Int8),
    (PType::I16, DataType::Int16),
    (PType::I32, DataType::Int32),
    (PType::I64, DataType::Int64),
    (PType::U8, DataType::UInt8),
    (PType::U16, DataType::UInt16),
    (PType::U32, DataType::UInt32),
    (PType::U64, DataType::UInt64),
    (PType::F32, DataType::Float32),
    (PType::F64, DataType::Float64),
];

/// The name of the extension type for `uint256`, whose storage is 32 bytes, most significant first.
pub const UINT256_EXTENSION: &str = "decilane.uint256";

const UINT256_STORAGE: DataType = DataType::FixedSizeBinary(32);

/// Converts an Arrow schema. A column of a type that Decilane lacks is an error that names it.
pub fn from_arrow_schema(schema: &arrow_schema::Schema) -> Result<Schema> {
    let convert = |field: &arrow_schema::FieldRef| {
        // A dictionary can hold nulls among its values, whatever its field says.
        let is_nullable =
            field.is_nullable() || matches!(field.data_type(), DataType::Dictionary(..));
        let dtype = dtype_of(field.data_type(), is_nullable.into())
            .map_err(|error| error.in_column(field.name()))?;
        let dtype = match (dtype, field.extension_type_name()) {
            (DType::Binary(nullability), Some(UINT256_EXTENSION)) => DType::UInt256(nullability),
            (stored, _) => stored,
        };
        Ok(Field::new(field.name(), dtype))
    };
    schema.fields().iter().map(convert).collect()
}

/// Converts a schema to Arrow's, with `Decimal128` up to 38 digits and `Decimal256` above. A
/// `uint256` is the extension type [`UINT256_EXTENSION`].
pub fn to_arrow_schema(schema: &Schema) -> Result<arrow_schema::Schema> {
    let convert = |field: &Field| {
        let dtype = field.dtype();
        let plain =
            arrow_schema::Field::new(field.name(), data_type_of(dtype)?, dtype.is_nullable());
        Ok(match dtype {
            DType::UInt256(_) => plain.with_metadata([
                (EXTENSION_TYPE_NAME_KEY, UINT256_EXTENSION),
                (EXTENSION_TYPE_METADATA_KEY, ""),
            ]),
            _ => plain,
        })
    };
    Ok(arrow_schema::Schema::new(schema.fields().iter().map(convert).collect::<Result<Vec<_>>>()?))
}

/// The type that holds the values of an Arrow type.
pub fn dtype_of(data_type: &DataType, nullability: Nullability) -> Result<DType> {
    Ok(match data_type {
        DataType::Null => DType::Null,
        DataType::Boolean => DType::Bool(nullability),
        DataType::Float16 => DType::Primitive(PType::F32, nullability),
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => {
            DType::Decimal(DecimalDType::try_new(*precision, *scale)?, nullability)
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => DType::Utf8(nullability),
        DataType::Binary
        | DataType::LargeBinary
        | DataType::BinaryView
        | DataType::FixedSizeBinary(_) => DType::Binary(nullability),
        DataType::Date32 | DataType::Date64 => DType::Date(nullability),
        DataType::Timestamp(unit, zone) => {
            let unit = match unit {
                ArrowUnit::Second => TimeUnit::Second,
                ArrowUnit::Millisecond => TimeUnit::Millisecond,
                ArrowUnit::Microsecond => TimeUnit::Microsecond,
                ArrowUnit::Nanosecond => TimeUnit::Nanosecond,
            };
            DType::Timestamp(unit, zone.clone(), nullability)
        }
        DataType::Dictionary(_, values) => dtype_of(values, nullability)?,
        other => match PRIMITIVES.iter().find(|(_, primitive)| primitive == other) {
            Some((ptype, _)) => DType::Primitive(*ptype, nullability),
            None => {
                bail!(InvalidType, "Arrow's {other} is not supported; select the other columns")
            }
        },
    })
}

/// The Arrow type that [`to_arrow_schema`] gives.
pub fn data_type_of(dtype: &DType) -> Result<DataType> {
    Ok(match dtype {
        DType::Null => DataType::Null,
        DType::Bool(_) => DataType::Boolean,
        DType::Decimal(decimal, _) => {
            decimal_type(*decimal, DecimalType::I128.max(decimal.smallest_decimal_value_type()))
        }
        DType::Utf8(_) => DataType::Utf8,
        DType::Binary(_) => DataType::Binary,
        DType::UInt256(_) => UINT256_STORAGE,
        DType::Date(_) => DataType::Date32,
        DType::Timestamp(unit, zone, _) => {
            let unit = match unit {
                TimeUnit::Second => ArrowUnit::Second,
                TimeUnit::Millisecond => ArrowUnit::Millisecond,
                TimeUnit::Microsecond => ArrowUnit::Microsecond,
                TimeUnit::Nanosecond => ArrowUnit::Nanosecond,
            };
            DataType::Timestamp(unit, zone.clone())
        }
        other => {
            let known = PRIMITIVES.iter().find(|(ptype, _)| Some(*ptype) == other.storage_ptype());
            known.ok_or_else(|| error!(InvalidType, "{other} has no Arrow type"))?.1.clone()
        }
    })
}

/// The Arrow decimal of this width, or of four bytes if it is less.
pub(crate) fn decimal_type(decimal: DecimalDType, storage: DecimalType) -> DataType {
    let (precision, scale) = (decimal.precision(), decimal.scale());
    match storage {
        DecimalType::I256 => DataType::Decimal256(precision, scale),
        DecimalType::I128 => DataType::Decimal128(precision, scale),
        DecimalType::I64 => DataType::Decimal64(precision, scale),
        _ => DataType::Decimal32(precision, scale),
    }
}

/// The width of an Arrow decimal.
pub fn storage_of(data_type: &DataType) -> DecimalType {
    match data_type {
        DataType::Decimal32(..) => DecimalType::I32,
        DataType::Decimal64(..) => DecimalType::I64,
        DataType::Decimal128(..) => DecimalType::I128,
        _ => DecimalType::I256,
    }
}
