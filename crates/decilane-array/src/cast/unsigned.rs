//! Casts to and from `uint256`, and of hex text and bytes to other numbers by way of it.

use decilane_dtype::internal::{
    DecimalDTypeInternals, DecimalText, OnFailure, hex_digits, hex_to_u256,
};
use decilane_dtype::{
    DType, DecimalDType, Error, Nullability, Result, ResultStorage, error, i256, u256,
};
use decilane_lanes::internal::{
    LiveRows, Output, format_decimals, parse_decimals, wide_big_endian,
};
use decilane_lanes::{BLOCK_LEN, Block, LaneVec, Lanes, RowMask};

use super::{CastOptions, cast, in_two_steps, text, through};
use crate::arrays::{beyond_decimals, view_as_decimals, with_top_bit};
use crate::driver::{Driver, for_each_block, for_each_range};
use crate::internal::CanonicalInternals;
use crate::{Array, ArrayRef, BinaryArray, Canonical, UInt256Array, Utf8Array, Validity};

const UINT256: DType = DType::UInt256(Nullability::Nullable);
const BYTES: usize = size_of::<u256>();

fn whole_decimal() -> DType {
    DType::Decimal(DecimalDType::widest_whole(), Nullability::Nullable)
}

fn finish(dtype: &DType, output: Output, validity: Validity) -> Result<ArrayRef> {
    Canonical::from_output(dtype, output, validity).map(Canonical::into_array)
}

/// Sets the rows of a block that `read` gives, and rejects those for which it fails.
#[inline(always)]
fn read_rows(
    rows: RowMask,
    live: &mut LiveRows,
    block: &mut [i256],
    read: impl Fn(usize) -> Result<u256>,
) -> Result<()> {
    for row in rows.rows() {
        block[row] = live.settle(row, read(row))?.unwrap_or_default().to_bits();
    }
    Ok(())
}

/// Blocks of digits go through the parser of decimals, and only what that leaves goes row by row.
pub(super) fn parse(
    array: &ArrayRef,
    _dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let texts = array.execute::<Utf8Array>()?;
    let mut output = Output::narrowest(texts.len());
    let (mut decimals, mut block) = (Output::default(), vec![i256::ZERO; BLOCK_LEN]);
    let mut scratch = <[LaneVec; 2]>::default();
    let validity = for_each_range(texts.len(), validity, options.on_failure, |rows, live| {
        let hex_of = |row: usize| hex_digits(texts.row_bytes(rows.start + row));
        let mut left = live.rows();
        if left.rows().next().and_then(hex_of).is_none() {
            let mut parsed = LiveRows::new(live.mask().copied(), rows.len(), OnFailure::Null);
            let cells = (&texts.text()[..], &texts.offsets()[rows.start..=rows.end]);
            let dtype = DecimalDType::widest_whole();
            parse_decimals(
                cells,
                dtype,
                options.rounding,
                &mut parsed,
                &mut scratch[0],
                &mut decimals,
            )?;
            left =
                left.without(parsed.rows().without(with_top_bit(decimals.block(), &mut scratch)));
            if left.is_empty() {
                return output.push(decimals.block(), live.mask());
            }
            block[..rows.len()].copy_from_slice(decimals.block().to_slice(&mut scratch[0]));
        }
        read_rows(left, live, &mut block, |row| match hex_of(row) {
            Some(digits) => hex_to_u256(digits),
            None => DecimalText::parse(texts.value(rows.start + row).unwrap_or_default())?
                .to_u256(options.rounding),
        })?;
        output.push(Block::new(Lanes::I256(&block[..rows.len()])), live.mask())
    })?;
    finish(&UINT256, output, validity)
}

/// Text of which some may be hex, as decimals or integers.
pub(super) fn parse_as_decimals(
    texts: &Utf8Array,
    dtype: &DType,
    options: CastOptions,
) -> Result<ArrayRef> {
    let array = texts.clone().into_array();
    let rows = texts.clone().into_rows();
    if (0..rows.len()).filter_map(|row| rows.value(row)).all(|text| hex_digits(text).is_some()) {
        return through(&array, [&UINT256, dtype], options);
    }
    let as_decimals = |digits: &ArrayRef| {
        text::parse_digits(&digits.execute()?, dtype, options, digits.validity()?)
    };
    in_two_steps(&array, |array| in_digits(&array.execute()?, options.on_failure), as_decimals)
}

/// The same text, with each number in hex written in digits.
fn in_digits(texts: &Utf8Array, on_failure: OnFailure) -> Result<ArrayRef> {
    let mut cells = Vec::with_capacity(texts.len());
    let validity = for_each_range(texts.len(), texts.validity()?, on_failure, |rows, live| {
        for (row, text) in rows.map(|row| texts.value(row).unwrap_or_default()).enumerate() {
            cells.push(match hex_digits(text.as_bytes()) {
                Some(digits) => {
                    live.settle(row, hex_to_u256(digits))?.unwrap_or_default().to_string()
                }
                None => text.to_owned(),
            });
        }
        Ok(())
    })?;
    Utf8Array::from_strs(cells, validity).map(Array::into_array)
}

pub(super) fn format(
    array: &ArrayRef,
    _dtype: &DType,
    _options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let (mut text, mut offsets) = (Vec::new(), vec![0]);
    let (dtype, mut scratch) = (DecimalDType::widest_whole(), <[LaneVec; 2]>::default());
    for_each_block(array, |block, valid| {
        let wide = beyond_decimals(block, &mut scratch);
        let wide = valid.map_or(wide, |valid| wide & *valid);
        if wide.is_empty() {
            format_decimals(block, dtype, valid, &mut scratch[0], (&mut text, &mut offsets));
            return Ok(());
        }
        let narrow = valid.copied().unwrap_or(RowMask::first(block.len())).without(wide);
        let (mut digits, mut ends) = (Vec::new(), vec![0]);
        format_decimals(block, dtype, Some(&narrow), &mut scratch[0], (&mut digits, &mut ends));
        for (row, ends) in ends.windows(2).enumerate() {
            match wide.contains(row) {
                true => text.extend(u256::from_bits(block.get(row)).to_string().bytes()),
                false => text.extend_from_slice(&digits[ends[0] as usize..ends[1] as usize]),
            }
            offsets.push(text.len() as i64);
        }
        Ok(())
    })?;
    Ok(Utf8Array::trusted(offsets.into(), text.into(), validity).into_array())
}

pub(super) fn from_bytes(
    array: &ArrayRef,
    _dtype: &DType,
    options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let cells = array.execute::<BinaryArray>()?;
    let (mut output, mut block) = (Output::narrowest(cells.len()), vec![i256::ZERO; BLOCK_LEN]);
    let mut words = LaneVec::default();
    let validity = for_each_range(cells.len(), validity, options.on_failure, |rows, live| {
        let offsets = &cells.offsets()[rows.start..=rows.end];
        let lens = offsets.iter().zip(&offsets[1..]).map(|(start, end)| end - start);
        if lens.fold(true, |all, len| all & (len == BYTES as i64)) {
            let bytes = &cells.bytes()[offsets[0] as usize..][..BYTES * rows.len()];
            return output.push(wide_big_endian(bytes, BYTES, &mut words), live.mask());
        }
        read_rows(live.rows(), live, &mut block, |row| {
            number_of(cells.row_bytes(rows.start + row))
        })?;
        output.push(Block::new(Lanes::I256(&block[..rows.len()])), live.mask())
    })?;
    finish(&UINT256, output, validity)
}

#[inline]
fn number_of(bytes: &[u8]) -> Result<u256> {
    if let Ok(whole) = bytes.try_into() {
        return Ok(u256::from_be_bytes(whole));
    }
    let too_long =
        || error!(Overflow, "{} bytes are no uint256, which has at most {BYTES}", bytes.len());
    let mut padded = [0; BYTES];
    padded[BYTES.checked_sub(bytes.len()).ok_or_else(too_long)?..].copy_from_slice(bytes);
    Ok(u256::from_be_bytes(padded))
}

pub(super) fn to_bytes(
    array: &ArrayRef,
    _dtype: &DType,
    _options: CastOptions,
    validity: Validity,
) -> Result<ArrayRef> {
    let bytes = array.execute::<UInt256Array>()?.to_be_bytes();
    let offsets = (0..=array.len()).map(|row| (row * BYTES) as i64).collect();
    Ok(BinaryArray::trusted(offsets, bytes.into(), validity).into_array())
}

pub(super) fn bytes_to_number(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    _validity: Validity,
) -> Result<ArrayRef> {
    through(array, [&UINT256, dtype], options)
}

/// Text holds every value exactly, and its parser rounds once.
pub(super) fn through_text(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    _validity: Validity,
) -> Result<ArrayRef> {
    through(array, [&DType::Utf8(Nullability::Nullable), dtype], options)
}

/// From decimals or integers whose whole part fits `decimal(76,0)`.
pub(super) fn from_decimals(
    array: &ArrayRef,
    _dtype: &DType,
    options: CastOptions,
    _validity: Validity,
) -> Result<ArrayRef> {
    let rounded =
        |array: &ArrayRef| cast(array, &whole_decimal(), options.storage(ResultStorage::ByValue));
    in_two_steps(array, rounded, |whole| {
        retyped(whole, &UINT256, options.on_failure, with_top_bit, |value| {
            error!(Overflow, "{value} is negative, and so no uint256")
        })
    })
}

/// To decimals or integers of a scale that is not negative.
pub(super) fn to_decimals(
    array: &ArrayRef,
    dtype: &DType,
    options: CastOptions,
    _validity: Validity,
) -> Result<ArrayRef> {
    let as_decimals = |array: &ArrayRef| match view_as_decimals(array) {
        Some(decimals) => Ok(decimals),
        None => retyped(array, &whole_decimal(), options.on_failure, beyond_decimals, |bits| {
            error!(Overflow, "{} does not fit {dtype}", u256::from_bits(bits))
        }),
    };
    in_two_steps(array, as_decimals, |whole| cast(whole, &dtype.as_nullable(), options))
}

/// The same bits in another type, but for the rows that `misfits` finds.
fn retyped(
    array: &ArrayRef,
    dtype: &DType,
    on_failure: OnFailure,
    misfits: fn(Block<'_>, &mut [LaneVec; 2]) -> RowMask,
    describe: impl Fn(i256) -> Error,
) -> Result<ArrayRef> {
    let (mut output, mut scratch) = (Output::narrowest(array.len()), Default::default());
    let mut driver = Driver::new(on_failure);
    let validity =
        driver.run([array.encoding()], array.len(), array.validity()?, |_, [block], live| {
            live.reject(misfits(block, &mut scratch), |row| describe(block.get(row)))?;
            output.push(block, live.mask())
        })?;
    finish(dtype, output, validity)
}
