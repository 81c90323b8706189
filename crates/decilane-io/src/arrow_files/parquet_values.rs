//! The values of Parquet's plain pages, as arrays.

use arrow_schema::DataType;
use bytes::Bytes;
use decilane_array::internal::{BinaryArrayInternals, UInt256ArrayInternals};
use decilane_array::{
    Array, ArrayRef, BinaryArray, Buffer, Canonical, DecimalArray, PrimitiveArray, TemporalArray,
    UInt256Array, Validity,
};
use decilane_dtype::internal::DTypeInternals;
use decilane_dtype::{DType, DecimalType};
use decilane_lanes::internal::{
    Output, TEXT_PADDING, extend_big_endian, gather, lanes_for_bytes, wide_big_endian,
};
use decilane_lanes::{BLOCK_LEN, LaneType, LaneVec};
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

/// How a plain page lays out its values.
#[derive(Clone, Copy)]
pub(super) enum Plain {
    LittleEndian(LaneType),
    /// Decimals, or `uint256`, of so many bytes.
    BigEndian(usize),
    /// Each has its length in front.
    Text,
    /// So many bytes each.
    Bytes(usize),
}

impl Plain {
    /// `None` unless the stored bytes are the column's values as they are.
    pub(super) fn of(
        column: &ColumnDescriptor,
        data_type: &DataType,
        dtype: &DType,
    ) -> Option<Self> {
        let lanes = match column.physical_type() {
            Type::INT32 | Type::FLOAT => LaneType::I32,
            Type::INT64 | Type::DOUBLE => LaneType::I64,
            Type::BYTE_ARRAY => return dtype.has_byte_rows().then_some(Self::Text),
            Type::FIXED_LEN_BYTE_ARRAY => {
                return match (dtype, usize::try_from(column.type_length()).ok()?) {
                    (DType::Decimal(..), width @ 1..=32) | (DType::UInt256(_), width @ 32) => {
                        Some(Self::BigEndian(width))
                    }
                    (DType::Binary(_), width) => Some(Self::Bytes(width)),
                    _ => None,
                };
            }
            Type::BOOLEAN | Type::INT96 => return None,
        };
        let stored_width = dtype.storage_ptype().map(|ptype| ptype.byte_width());
        let keeps_width =
            [data_type.primitive_width(), stored_width] == [Some(lanes.byte_width()); 2];
        let keeps_kind =
            dtype.is_float() == matches!(column.physical_type(), Type::FLOAT | Type::DOUBLE);
        (keeps_kind && (keeps_width || data_type.is_decimal())).then_some(Self::LittleEndian(lanes))
    }

    /// Room for `len` values.
    pub(super) fn start(self, len: usize) -> Option<Values> {
        let lanes = match self {
            Self::LittleEndian(lanes) => lanes,
            Self::BigEndian(17..) => return Some(Values::Narrowed(Output::narrowest(len))),
            Self::BigEndian(width) => lanes_for_bytes(width),
            Self::Text | Self::Bytes(_) => {
                let mut offsets = Vec::with_capacity(len + 1);
                offsets.push(0);
                return Some(Values::Text { offsets, text: Vec::new() });
            }
        };
        LaneVec::try_with_capacity(lanes, len).ok().map(Values::Lanes)
    }

    /// Moves `count` values from the start of a page's bytes.
    pub(super) fn decode(self, page: &mut Bytes, count: usize, values: &mut Values) -> Option<()> {
        let used = match (self, values) {
            (Self::LittleEndian(LaneType::I32), Values::Lanes(lanes)) => {
                copy::<i32>(page, count, lanes)?
            }
            (Self::LittleEndian(_), Values::Lanes(lanes)) => copy::<i64>(page, count, lanes)?,
            (Self::BigEndian(width), Values::Lanes(lanes)) => {
                extend_big_endian(page.get(..count * width)?, width, lanes);
                count * width
            }
            (Self::BigEndian(width), Values::Narrowed(output)) => {
                let mut scratch = LaneVec::default();
                for bytes in page.get(..count * width)?.chunks(BLOCK_LEN * width) {
                    output.push(wide_big_endian(bytes, width, &mut scratch), None).ok()?;
                }
                count * width
            }
            (Self::Text, Values::Text { offsets, text }) => copy_text(page, count, offsets, text)?,
            (Self::Bytes(width), Values::Text { offsets, text }) => {
                let start = text.len();
                text.extend_from_slice(page.get(..count.checked_mul(width)?)?);
                offsets.extend((1..=count).map(|rows| (start + rows * width) as i64));
                count * width
            }
            _ => return None,
        };
        *page = page.split_off(used);
        Some(())
    }
}

fn copy<T: decilane_lanes::Lane>(page: &[u8], count: usize, lanes: &mut LaneVec) -> Option<usize> {
    let bytes = page.get(..count * size_of::<T>())?;
    bytemuck::cast_slice_mut(lanes.grow::<T>(count)).copy_from_slice(bytes);
    Some(bytes.len())
}

/// Short text is copied in pieces of one size, which overwrite one another.
fn copy_text(
    page: &[u8],
    count: usize,
    offsets: &mut Vec<i64>,
    text: &mut Vec<u8>,
) -> Option<usize> {
    text.reserve(page.len().min(count * TEXT_PADDING) + TEXT_PADDING);
    let mut rest = page;
    for _ in 0..count {
        let (len, after_len) = rest.split_first_chunk()?;
        let (own, after) = after_len.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        let end = text.len() + own.len();
        match after_len.first_chunk::<TEXT_PADDING>().filter(|_| own.len() <= TEXT_PADDING) {
            Some(piece) => text.extend_from_slice(piece),
            None => text.extend_from_slice(own),
        }
        text.truncate(end);
        offsets.push(end as i64);
        rest = after;
    }
    Some(page.len() - rest.len())
}

/// The values of the rows that are not null.
pub(super) enum Values {
    Lanes(LaneVec),
    /// Of the widest types, whose values seldom need all their bytes.
    Narrowed(Output),
    Text {
        offsets: Vec<i64>,
        text: Vec<u8>,
    },
}

impl Values {
    /// An array of `len` rows. It is `None` if a value does not suit the type.
    pub(super) fn finish(self, dtype: &DType, len: usize, validity: Validity) -> Option<ArrayRef> {
        let lanes = match self {
            Self::Lanes(lanes) => spread(lanes, len, &validity)?,
            Self::Narrowed(output) => spread(output.finish().0, len, &validity)?,
            Self::Text { mut offsets, text } => {
                if offsets.len() <= len {
                    let ends = values_up_to(len, &validity).map(|count| offsets[count as usize]);
                    offsets = std::iter::once(0).chain(ends).collect();
                }
                let rows = BinaryArray::try_new(Buffer::from(offsets), text.into(), validity);
                return rows.ok()?.typed_as(dtype).ok().map(Canonical::into_array);
            }
        };
        if dtype.is_uint256() {
            return UInt256Array::from_bits(lanes, validity).ok().map(Array::into_array);
        }
        let storage = DecimalType::for_bits(lanes.lane_type().max_bits());
        let bytes = Bytes::from_owner(lanes);
        if let Some(decimal) = dtype.as_decimal() {
            return DecimalArray::from_bytes(bytes, storage, decimal, validity)
                .ok()
                .map(Array::into_array);
        }
        let dtype = dtype.with_nullability(validity.nullability());
        let numbers =
            PrimitiveArray::from_bytes(bytes, dtype.storage_ptype()?, validity).ok()?.into_array();
        if dtype.is_temporal() {
            TemporalArray::try_new(&dtype, numbers).ok().map(Array::into_array)
        } else {
            Some(numbers)
        }
    }
}

/// For each row, the values in it and above it.
fn values_up_to(len: usize, validity: &Validity) -> impl Iterator<Item = u64> {
    let mut count = 0;
    (0..len).map(move |row| {
        count += u64::from(validity.is_valid(row));
        count
    })
}

/// Moves each value to its row. A null row gets that of another.
fn spread(values: LaneVec, len: usize, validity: &Validity) -> Option<LaneVec> {
    if values.len() == len {
        return Some(values);
    }
    let sources = Vec::from_iter(values_up_to(len, validity).map(|count| count.saturating_sub(1)));
    let mut rows = LaneVec::try_with_capacity(values.lane_type(), len).ok()?;
    gather(values.lanes(), &sources, &mut rows);
    Some(rows)
}
