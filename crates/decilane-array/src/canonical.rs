//! The plain form of each type, to which every encoding decodes.

use decilane_dtype::internal::{DTypeInternals, OnFailure, ScalarInternals};
use decilane_dtype::{
    DType, DecimalType, Nullability, PType, Result, Scalar, ScalarValue, bail, error,
};
use decilane_lanes::internal::Output;
use decilane_lanes::{Block, LaneType, RowMask};

use crate::arrays::{BinaryArrayInternals, lane_type_of};
use crate::driver::Driver;
use crate::{
    Array, ArrayRef, BinaryArray, BitmapBuilder, BoolArray, ConstantArray, DecimalArray,
    PrimitiveArray, TemporalArray, UInt256Array, Utf8Array, Validity,
};

/// An array in the plain form of its type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Canonical {
    /// Rows of [`DType::Null`].
    Null(ConstantArray),
    /// Bools.
    Bool(BoolArray),
    /// Machine integers or floats.
    Primitive(PrimitiveArray),
    /// Decimals.
    Decimal(DecimalArray),
    /// Text.
    Utf8(Utf8Array),
    /// Dates or timestamps, over a [`PrimitiveArray`].
    Temporal(TemporalArray),
    /// Unsigned 256-bit integers.
    UInt256(UInt256Array),
    /// Bytes.
    Binary(BinaryArray),
}

mod sealed {
    pub trait Sealed {}
}

/// A form to which [`ArrayRef::execute`] decodes.
pub trait Executable: sealed::Sealed + Sized {
    /// Takes this form out of a canonical array, or fails if that has another type.
    fn from_canonical(canonical: Canonical) -> Result<Self>;
}

impl sealed::Sealed for Canonical {}

impl Executable for Canonical {
    fn from_canonical(canonical: Canonical) -> Result<Self> {
        Ok(canonical)
    }
}

macro_rules! canonical_forms {
    ($($variant:ident($array:ident)),+) => {
        impl Canonical {
            /// The array inside.
            pub fn as_array(&self) -> &dyn Array {
                match self {
                    Self::Null(array) => array,
                    $(Self::$variant(array) => array),+
                }
            }

            /// Erases the form.
            pub fn into_array(self) -> ArrayRef {
                match self {
                    Self::Null(array) => array.into_array(),
                    $(Self::$variant(array) => array.into_array()),+
                }
            }
        }

        $(
            impl sealed::Sealed for $array {}

            impl Executable for $array {
                fn from_canonical(canonical: Canonical) -> Result<Self> {
                    match canonical {
                        Canonical::$variant(array) => Ok(array),
                        other => bail!(InvalidType, "{} does not decode to a {}", other.as_array().dtype(), stringify!($array)),
                    }
                }
            }
        )+
    };
}
canonical_forms!(
    Bool(BoolArray),
    Primitive(PrimitiveArray),
    Decimal(DecimalArray),
    Utf8(Utf8Array),
    Temporal(TemporalArray),
    UInt256(UInt256Array),
    Binary(BinaryArray)
);

impl Canonical {
    /// Decodes an array through its [`block_reader`](Array::block_reader), which it must have, as it
    /// must its own [`validity`](Array::validity): their defaults call
    /// [`to_canonical`](Array::to_canonical), which this implements. Decimals are stored as
    /// `storage`, and a valid row that does not fit that is an overflow. Other types ignore it.
    pub fn from_blocks(array: &dyn Array, storage: DecimalType) -> Result<Self> {
        let lane_type = array.dtype().storage_ptype().map_or(storage.into(), lane_type_of);
        let is_decimal = array.dtype().as_decimal().is_some();
        let mut output = match array.dtype() {
            DType::UInt256(_) => Output::narrowest(array.len()),
            _ => Output::fixed(lane_type, array.len())?,
        };

        let validity = Driver::new(OnFailure::Error).run(
            [array],
            array.len(),
            array.validity()?,
            |_, [mut block], live| {
                if is_decimal && block.bits() > lane_type.max_bits() {
                    let is_too_wide =
                        |row| block.get(row).significant_bits() > lane_type.max_bits();
                    let describe =
                        |_| error!(Overflow, "a value does not fit storage of {storage}");
                    if block.measured(live.mask()).bits() > lane_type.max_bits() {
                        live.reject(RowMask::from_fn(block.len(), is_too_wide), describe)?;
                    }
                    block = block.bounded(lane_type.max_bits());
                }
                output.push(block, None)
            },
        )?;
        Self::from_output(array.dtype(), output, validity)
    }

    /// Gives integers the date or timestamp type that they store, if `dtype` is one.
    fn retyped(self, dtype: &DType) -> Result<Self> {
        if !dtype.is_temporal() {
            return Ok(self);
        }
        TemporalArray::try_new(dtype, self.into_array()).map(Self::Temporal)
    }

    pub(crate) fn from_scalars(dtype: &DType, scalars: &[Scalar]) -> Result<Self> {
        if let Some(row) =
            scalars.iter().position(|scalar| !scalar.dtype().eq_ignore_nullability(dtype))
        {
            return Err(error!(InvalidType, "{} is not {dtype}", scalars[row].dtype()).at_row(row));
        }
        let validity: Validity = scalars.iter().map(|scalar| !scalar.is_null()).collect();
        let validity = validity.with_nullability(dtype.nullability(), scalars.len())?;
        let floats = || scalars.iter().map(|scalar| scalar.as_f64().unwrap_or(0.0));
        match dtype {
            DType::Null => Ok(Self::Null(ConstantArray::null(dtype, scalars.len()))),
            DType::Bool(_) => {
                let bits = scalars.iter().map(|scalar| scalar.as_bool() == Some(true)).collect();
                BoolArray::try_new(bits, validity).map(Self::Bool)
            }
            DType::Utf8(_) => Utf8Array::from_strs(
                scalars.iter().map(|scalar| scalar.as_str().unwrap_or("")),
                validity,
            )
            .map(Self::Utf8),
            DType::Binary(_) => {
                let bytes = |row: usize| Ok(scalars[row].as_bytes().unwrap_or_default());
                BinaryArray::from_row_bytes(scalars.len(), validity, bytes).map(Self::Binary)
            }
            DType::Primitive(PType::F32, _) => PrimitiveArray::try_new(
                Vec::from_iter(floats().map(|float| float as f32)),
                validity,
            )
            .map(Self::Primitive),
            DType::Primitive(PType::F64, _) => {
                PrimitiveArray::try_new(Vec::from_iter(floats()), validity).map(Self::Primitive)
            }
            _ => {
                let mut output = Output::fixed(default_lane_type(dtype), scalars.len())?;
                for scalar in scalars {
                    output.push(Block::constant(scalar.in_block().unwrap_or_default(), 1), None)?;
                }
                Self::from_output(dtype, output, validity)
            }
        }
    }

    /// Joins arrays of `dtype`.
    pub(crate) fn concat(dtype: &DType, parts: &[ArrayRef]) -> Result<Self> {
        fn decode<T: Executable>(parts: &[ArrayRef]) -> Result<Vec<T>> {
            parts.iter().map(ArrayRef::execute).collect()
        }
        let validities = parts
            .iter()
            .map(|part| Ok((part.validity()?, part.len())))
            .collect::<Result<Vec<_>>>()?;
        let validity = Validity::concat(&validities, dtype.nullability());
        match dtype {
            DType::Null => {
                Ok(Self::Null(ConstantArray::null(dtype, parts.iter().map(ArrayRef::len).sum())))
            }
            DType::Bool(_) => {
                let mut bits = BitmapBuilder::default();
                decode::<BoolArray>(parts)?.iter().for_each(|part| bits.extend(part.bits()));
                BoolArray::try_new(bits.finish(), validity).map(Self::Bool)
            }
            DType::Utf8(_) => Ok(Self::Utf8(Utf8Array::concat(&decode(parts)?, validity))),
            DType::Binary(_) => {
                Ok(Self::Binary(BinaryArray::concat(decode(parts)?.iter(), validity)))
            }
            DType::UInt256(_) => UInt256Array::concat(&decode(parts)?, validity).map(Self::UInt256),
            DType::Decimal(decimal, _) => {
                DecimalArray::concat(&decode(parts)?, *decimal, validity).map(Self::Decimal)
            }
            DType::Primitive(ptype, _) => {
                PrimitiveArray::concat(&decode(parts)?, *ptype, validity).map(Self::Primitive)
            }
            _ => {
                let storage: Vec<_> = decode::<TemporalArray>(parts)?
                    .iter()
                    .map(|part| part.storage().clone())
                    .collect();
                Self::concat(&TemporalArray::storage_dtype(dtype)?, &storage)?.retyped(dtype)
            }
        }
    }

    /// The same values with other nulls, which must not uncover a row that was null.
    pub(crate) fn with_validity(self, validity: Validity) -> Result<Self> {
        Ok(match self {
            Self::Null(array) => Self::Null(array),
            Self::Bool(array) => Self::Bool(BoolArray::try_new(array.bits().clone(), validity)?),
            Self::Primitive(array) => Self::Primitive(PrimitiveArray::from_lanes(
                array.ptype(),
                array.values().clone(),
                validity,
            )?),
            Self::Decimal(array) => Self::Decimal(array.with(array.values().clone(), validity)),
            Self::Utf8(array) => Self::Utf8(array.with_validity(validity)),
            Self::Binary(array) => Self::Binary(array.with_validity(validity)),
            Self::UInt256(array) => Self::UInt256(array.with(array.values().clone(), validity)),
            Self::Temporal(array) => array
                .storage()
                .execute::<Self>()?
                .with_validity(validity)?
                .retyped(array.dtype())?,
        })
    }

    /// The value of a row, which must be in bounds.
    pub(crate) fn scalar_at(&self, row: usize) -> Result<Scalar> {
        let value = match self {
            Self::Null(_) => None,
            Self::Bool(array) => array.value(row).map(ScalarValue::Bool),
            Self::Primitive(array) => array.scalar_value(row),
            Self::Decimal(array) => array.unscaled(row).map(ScalarValue::Integer),
            Self::Utf8(array) => array.value(row).map(|text| ScalarValue::Utf8(text.into())),
            Self::Binary(array) => array.value(row).map(|bytes| ScalarValue::Binary(bytes.into())),
            Self::UInt256(array) => array.value(row).map(ScalarValue::UInt256),
            Self::Temporal(array) => array.storage().execute::<PrimitiveArray>()?.scalar_value(row),
        };
        Scalar::try_new(self.as_array().dtype().clone(), value)
    }

    pub(crate) fn empty(dtype: &DType, nullability: Nullability) -> Result<ArrayRef> {
        ArrayRef::from_scalars(&dtype.with_nullability(nullability), &[])
    }
}

#[easy_ext::ext(CanonicalInternals)]
#[doc(hidden)]
pub impl Canonical {
    /// Makes an integer-backed array of what kernels wrote. The nullability is the validity's.
    fn from_output(dtype: &DType, output: Output, validity: Validity) -> Result<Canonical> {
        let (values, bits) = output.finish();
        if let Some(decimal) = dtype.as_decimal() {
            return DecimalArray::from_bounded(values.into(), bits, decimal, validity)
                .map(Self::Decimal);
        } else if dtype.is_uint256() {
            return UInt256Array::from_lanes(values.into(), bits, validity).map(Self::UInt256);
        }
        let ptype =
            dtype.storage_ptype().filter(|&ptype| lane_type_of(ptype) == values.lane_type());
        let ptype = ptype.ok_or_else(|| {
            error!(InvalidType, "{dtype} is not stored as {:?}", values.lane_type())
        })?;
        Self::Primitive(PrimitiveArray::from_lanes(ptype, values.into(), validity)?).retyped(dtype)
    }
}

/// The lanes that hold every value of an integer-backed type.
pub(crate) fn default_lane_type(dtype: &DType) -> LaneType {
    match dtype.as_decimal() {
        Some(decimal) => decimal.smallest_decimal_value_type().into(),
        None => dtype.storage_ptype().map_or(LaneType::I256, lane_type_of),
    }
}
