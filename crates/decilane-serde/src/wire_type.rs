//! Types as they are stored.

use std::fmt;

use decilane_array::Schema;
use decilane_array::internal::UInt256Parts;
use decilane_dtype::{DType, DecimalDType, Nullability, PType, Result, TimeUnit, bail, error};
use flatbuffers::{FlatBufferBuilder, WIPOffset};

use crate::generated::{self as wire, Kind, verified};

/// By their codes. The gap is `f16`.
const PTYPES: [Option<PType>; 11] = {
    use PType::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    [
        Some(U8),
        Some(U16),
        Some(U32),
        Some(U64),
        Some(I8),
        Some(I16),
        Some(I32),
        Some(I64),
        None,
        Some(F32),
        Some(F64),
    ]
};

/// By their codes.
const UNITS: [TimeUnit; 4] =
    [TimeUnit::Nanosecond, TimeUnit::Microsecond, TimeUnit::Millisecond, TimeUnit::Second];
const MILLISECONDS: u8 = 2;
const DAYS: u8 = 4;

/// The name of the only column of something whose type is not a struct.
const SOLE_COLUMN: &str = "value";

/// Vortex refuses a file with an extension type that it does not know, so `uint256` is a struct of
/// its four parts, under these names.
const UINT256_PARTS: [&str; 4] = ["uint256_3", "uint256_2", "uint256_1", "uint256_0"];

/// The struct as which `uint256` is stored.
pub fn uint256_struct(nullability: Nullability) -> WireType {
    let part = |name: &str| (name.to_owned(), WireType::Array(UInt256Parts::PART));
    WireType::Struct(UINT256_PARTS.map(part).into(), nullability)
}

/// The number by which metadata names a machine type.
pub fn ptype_code(ptype: PType) -> u32 {
    PTYPES.iter().position(|&other| other == Some(ptype)).expect("every type is listed") as u32
}

/// The machine type of a [`ptype_code`].
pub fn ptype_from_code(code: u32) -> Result<PType> {
    let ptype = PTYPES.get(code as usize).copied().flatten();
    ptype.ok_or_else(|| error!(InvalidData, "{code} is not the code of a known machine type"))
}

/// The type of something stored. The format has more types than arrays do.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum WireType {
    /// The type of an array.
    Array(DType),
    /// Dates stored as milliseconds. They are read as [`DType::Date`].
    MillisecondDate(Nullability),
    /// Named fields.
    Struct(Vec<(String, WireType)>, Nullability),
    /// Any other type, by its name.
    Unsupported(String),
}

impl From<&Schema> for WireType {
    fn from(schema: &Schema) -> Self {
        let fields = schema.fields().iter();
        let fields =
            fields.map(|field| (field.name().to_owned(), Self::Array(field.dtype().clone())));
        Self::Struct(fields.collect(), Nullability::NonNullable)
    }
}

impl WireType {
    /// The type of the arrays that are read, or an error if there is none.
    pub fn to_dtype(&self) -> Result<DType> {
        match self {
            Self::Array(dtype) => Ok(dtype.clone()),
            Self::MillisecondDate(nullability) => Ok(DType::Date(*nullability)),
            other => bail!(InvalidType, "the type {other} is not supported; select other columns"),
        }
    }

    /// The names of a table's columns, each with its path for [`field`](Self::field). A type that
    /// is not a struct has the one column `value`.
    pub fn columns(&self) -> Vec<(&str, Vec<usize>)> {
        match self {
            Self::Struct(fields, _) => {
                fields.iter().enumerate().map(|(index, (name, _))| (&**name, vec![index])).collect()
            }
            _ => vec![(SOLE_COLUMN, Vec::new())],
        }
    }

    /// The type at the end of a path of field positions. It is nullable if a struct on the way is.
    pub fn field(&self, path: &[usize]) -> Result<Self> {
        let Some((&index, rest)) = path.split_first() else {
            return Ok(self.clone());
        };
        match self {
            Self::Struct(fields, nullability) if index < fields.len() => {
                Ok(match fields[index].1.field(rest)? {
                    Self::Array(dtype) => {
                        Self::Array(dtype.with_nullability(dtype.nullability() | *nullability))
                    }
                    Self::MillisecondDate(own) => Self::MillisecondDate(own | *nullability),
                    other => other,
                })
            }
            _ => bail!(InvalidArgument, "{self} has no field {index}"),
        }
    }

    /// Reads a type's FlatBuffer.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(verified::<wire::Type<'_>>(bytes, "the type")?)
    }

    fn read(stored: wire::Type<'_>) -> Result<Self> {
        let dtype = if let Some(bool) = stored.kind_as_bool() {
            DType::Bool(bool.nullable().into())
        } else if let Some(text) = stored.kind_as_utf_8() {
            DType::Utf8(text.nullable().into())
        } else if let Some(bytes) = stored.kind_as_binary() {
            DType::Binary(bytes.nullable().into())
        } else if let Some(number) = stored.kind_as_primitive() {
            match PTYPES.get(usize::from(number.ptype())) {
                Some(None) => return Ok(Self::Unsupported("f16".into())),
                _ => DType::Primitive(
                    ptype_from_code(number.ptype().into())?,
                    number.nullable().into(),
                ),
            }
        } else if let Some(decimal) = stored.kind_as_decimal() {
            let dtype = DecimalDType::try_new(decimal.precision(), decimal.scale())?;
            DType::Decimal(dtype, decimal.nullable().into())
        } else if let Some(record) = stored.kind_as_struct() {
            return Self::read_struct(record);
        } else if let Some(extension) = stored.kind_as_extension() {
            return Self::read_extension(extension);
        } else if stored.kind_type() == Kind::Null {
            DType::Null
        } else {
            let name = stored.kind_type().variant_name().filter(|&name| name != "NONE");
            return Ok(Self::Unsupported(name.unwrap_or("unknown").to_ascii_lowercase()));
        };
        Ok(Self::Array(dtype))
    }

    fn read_struct(record: wire::Struct<'_>) -> Result<Self> {
        let (names, types) =
            (record.names().unwrap_or_default(), record.fields().unwrap_or_default());
        if names.len() != types.len() {
            bail!(InvalidData, "a struct has {} names for {} fields", names.len(), types.len());
        }
        let fields =
            names.iter().zip(types).map(|(name, field)| Ok((name.into(), Self::read(field)?)));
        let nullability = record.nullable().into();
        let read = Self::Struct(fields.collect::<Result<_>>()?, nullability);
        let is_uint256 = read == uint256_struct(nullability);
        Ok(if is_uint256 { Self::Array(DType::UInt256(nullability)) } else { read })
    }

    fn read_extension(extension: wire::Extension<'_>) -> Result<Self> {
        let id = extension.id().unwrap_or("extension");
        let Some(Self::Array(DType::Primitive(ptype, nullability))) =
            extension.storage().map(Self::read).transpose()?
        else {
            return Ok(Self::Unsupported(id.into()));
        };
        Ok(match (id, ptype, extension.metadata().unwrap_or_default().bytes()) {
            ("vortex.date", PType::I32, [DAYS]) => Self::Array(DType::Date(nullability)),
            ("vortex.date", PType::I64, [MILLISECONDS]) => Self::MillisecondDate(nullability),
            ("vortex.timestamp", PType::I64, &[unit @ ..DAYS, low, high, ref rest @ ..]) => {
                let zone = rest.get(..usize::from(u16::from_le_bytes([low, high])));
                let Some(Ok(zone)) = zone.map(str::from_utf8) else {
                    bail!(InvalidData, "the name of a time zone is damaged");
                };
                let zone = (!zone.is_empty()).then(|| zone.into());
                Self::Array(DType::Timestamp(UNITS[usize::from(unit)], zone, nullability))
            }
            _ => Self::Unsupported(id.into()),
        })
    }

    /// Writes the FlatBuffer of an array's type, or of a struct of those.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut builder = FlatBufferBuilder::new();
        let root = self.write(&mut builder)?;
        builder.finish_minimal(root);
        Ok(builder.finished_data().to_vec())
    }

    fn write<'a>(&self, to: &mut FlatBufferBuilder<'a>) -> Result<WIPOffset<wire::Type<'a>>> {
        let Self::Struct(fields, nullability) = self else {
            return write_dtype(&self.to_dtype()?, to);
        };
        let names = Vec::from_iter(fields.iter().map(|(name, _)| to.create_string(name)));
        let types = fields.iter().map(|(_, field)| field.write(to)).collect::<Result<Vec<_>>>()?;
        let arguments = wire::StructArgs {
            names: Some(to.create_vector(&names)),
            fields: Some(to.create_vector(&types)),
            nullable: *nullability == Nullability::Nullable,
        };
        let kind = Some(wire::Struct::create(to, &arguments).as_union_value());
        Ok(wire::Type::create(to, &wire::TypeArgs { kind_type: Kind::Struct, kind }))
    }
}

fn write_dtype<'a>(
    dtype: &DType,
    to: &mut FlatBufferBuilder<'a>,
) -> Result<WIPOffset<wire::Type<'a>>> {
    let nullable = dtype.is_nullable();
    let mut extension = |id, ptype, metadata: &[u8]| {
        let arguments = wire::ExtensionArgs {
            storage: Some(write_dtype(&DType::Primitive(ptype, dtype.nullability()), to)?),
            id: Some(to.create_string(id)),
            metadata: Some(to.create_vector(metadata)),
        };
        Result::<_>::Ok((Kind::Extension, wire::Extension::create(to, &arguments).as_union_value()))
    };
    let (kind_type, kind) = match dtype {
        DType::Date(_) => extension("vortex.date", PType::I32, &[DAYS])?,
        DType::Timestamp(unit, zone, _) => {
            let unit = UNITS.iter().position(|other| other == unit).expect("every unit is listed");
            let zone = zone.as_deref().unwrap_or_default().as_bytes();
            let Ok(zone_len) = u16::try_from(zone.len()) else {
                bail!(InvalidType, "the name of a time zone has at most 65,535 bytes");
            };
            let metadata = [&[unit as u8], &zone_len.to_le_bytes()[..], zone].concat();
            extension("vortex.timestamp", PType::I64, &metadata)?
        }
        DType::UInt256(nullability) => return uint256_struct(*nullability).write(to),
        DType::Binary(_) => (
            Kind::Binary,
            wire::Binary::create(to, &wire::BinaryArgs { nullable }).as_union_value(),
        ),
        DType::Null => (Kind::Null, wire::Null::create(to, &wire::NullArgs {}).as_union_value()),
        DType::Bool(_) => {
            (Kind::Bool, wire::Bool::create(to, &wire::BoolArgs { nullable }).as_union_value())
        }
        DType::Utf8(_) => {
            (Kind::Utf8, wire::Utf8::create(to, &wire::Utf8Args { nullable }).as_union_value())
        }
        DType::Primitive(ptype, _) => {
            let arguments = wire::PrimitiveArgs { ptype: ptype_code(*ptype) as u8, nullable };
            (Kind::Primitive, wire::Primitive::create(to, &arguments).as_union_value())
        }
        DType::Decimal(decimal, _) => {
            let (precision, scale) = (decimal.precision(), decimal.scale());
            let arguments = wire::DecimalArgs { precision, scale, nullable };
            (Kind::Decimal, wire::Decimal::create(to, &arguments).as_union_value())
        }
        other => bail!(InvalidType, "{other} cannot be stored"),
    };
    Ok(wire::Type::create(to, &wire::TypeArgs { kind_type, kind: Some(kind) }))
}

impl fmt::Display for WireType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Array(dtype) => dtype.fmt(f),
            Self::MillisecondDate(nullability) => DType::Date(*nullability).fmt(f),
            Self::Struct(..) => f.write_str("struct"),
            Self::Unsupported(name) => f.write_str(name),
        }
    }
}
