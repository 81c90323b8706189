//! Importing a dictionary array, at a cost that follows its rows.

use arrow_array::{AnyDictionaryArray, UInt64Array};
use decilane_array::{Array, ArrayRef, DictArray, PrimitiveArray};
use decilane_dtype::Result;
use foldhash::HashMap;

use crate::{from_arrow, invalid};

/// All batches of a stream share its dictionary. Beyond this size for each row of a batch, only
/// the values that the batch uses are converted.
const BYTES_PER_ROW: usize = 64;

pub(crate) fn import_dictionary(array: &dyn AnyDictionaryArray) -> Result<ArrayRef> {
    let (codes, values) = (from_arrow(array.keys())?, array.values());
    if values.is_empty() || values.get_buffer_memory_size() <= BYTES_PER_ROW * array.len() {
        return DictArray::try_new(codes, from_arrow(values)?).map(Array::into_array);
    }
    let mut used = Vec::new();
    let mut new_code_of = HashMap::default();
    let new_codes = array.normalized_keys().into_iter().map(|key| {
        *new_code_of.entry(key).or_insert_with(|| {
            used.push(key as u64);
            used.len() as u64 - 1
        })
    });
    let new_codes = PrimitiveArray::try_new(Vec::from_iter(new_codes), codes.validity()?)?;
    let values =
        arrow_select::take::take(values, &UInt64Array::from(used), None).map_err(invalid)?;
    DictArray::try_new(new_codes.into_array(), from_arrow(&values)?).map(Array::into_array)
}
