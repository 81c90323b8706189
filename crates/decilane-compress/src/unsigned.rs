//! The schemes for `uint256`.

use decilane_array::internal::UInt256Parts;
use decilane_array::{Array, ArrayRef, UInt256Array};
use decilane_dtype::Result;

use crate::compressor::{Cascade, smallest};
use crate::dictionary;
use crate::integers::fill_nulls;

pub(crate) fn compress(array: &UInt256Array, cascade: Cascade<'_>) -> Result<ArrayRef> {
    let (plain, validity) = (array.clone().into_array(), array.validity()?);
    let parts = UInt256Parts::split(&plain)?
        .map_parts(|part| cascade.compress(&fill_nulls(&part.execute()?, &validity)?.into()))?;
    let by_value = dictionary::try_repeats(&plain, |row| array.value(row), cascade)?;
    Ok(smallest(parts.into_array(), by_value))
}
