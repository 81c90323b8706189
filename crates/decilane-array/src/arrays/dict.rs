//! Codes into a table of values.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use decilane_dtype::{CompareOp, DType, Error, PType, Result, i256};
use decilane_lanes::internal::{Interval, look_up};
use decilane_lanes::{Block, LaneType, LaneVec, Lanes};

use crate::blocks::{PlainReader, decoded};
use crate::buffer::LaneBuffer;
use crate::driver::for_each_block;
use crate::indices::{check_bounds, check_integers};
use crate::{
    Array, ArrayRef, Bitmap, BlockReader, Blocks, BoolArray, Canonical, Indices, MapValues,
    PrimitiveArray, Validity, text_lengths,
};

/// Row `i` is `values[codes[i]]`, and is null if the code or the value is.
#[derive(Clone, Debug)]
pub struct DictArray {
    dtype: DType,
    codes: ArrayRef,
    values: ArrayRef,
    decoded: Arc<Decoded>,
}

/// Shared by slices, so that a large dictionary is decoded once and not for each.
#[derive(Debug, Default)]
struct Decoded {
    values: OnceLock<Canonical>,
    text_lengths: OnceLock<Option<ArrayRef>>,
    /// The latest results of [`map_once`](DictArrayInternals::map_once), with no rows.
    mapped: Mutex<VecDeque<(u64, DictArray)>>,
}

const MAPS_KEPT: usize = 8;

/// A dictionary with more values for each row is not worth mapping for those rows.
const VALUES_PER_ROW: usize = 2;

impl DictArray {
    /// Pairs integer codes with values, checking that each valid code is in bounds.
    pub fn try_new(codes: ArrayRef, values: ArrayRef) -> Result<Self> {
        check_codes(&codes, values.len())?;
        Ok(Self::trusted(codes, values, Arc::default()))
    }

    fn trusted(codes: ArrayRef, values: ArrayRef, decoded: Arc<Decoded>) -> Self {
        let dtype = values
            .dtype()
            .with_nullability(codes.dtype().nullability() | values.dtype().nullability());
        Self { dtype, codes, values, decoded }
    }

    /// The codes.
    pub fn codes(&self) -> &ArrayRef {
        &self.codes
    }

    /// The values. Some may be unused.
    pub fn values(&self) -> &ArrayRef {
        &self.values
    }

    fn with_codes(&self, codes: ArrayRef) -> ArrayRef {
        Self::trusted(codes, self.values.clone(), self.decoded.clone()).into_array()
    }

    fn decoded_values(&self) -> Result<Canonical> {
        if let Some(values) = self.decoded.values.get() {
            return Ok(values.clone());
        }
        // A value's place in the dictionary is no row of this array.
        let values = self.values.execute().map_err(Error::without_row)?;
        Ok(self.decoded.values.get_or_init(|| values).clone())
    }

    /// Spreads one bit for each value over the rows.
    fn spread(&self, by_value: &Bitmap) -> Result<Bitmap> {
        let mut table = vec![0; by_value.len()];
        by_value.ones().for_each(|value| table[value] = 1);
        let is_set = Interval::new(CompareOp::Eq, i256::ONE);
        let (mut codes, mut bytes, mut scratch) =
            (self.codes.blocks()?, LaneVec::default(), <[LaneVec; 2]>::default());
        Bitmap::from_blocks(self.len(), |rows| {
            bytes.reset(LaneType::U8);
            look_up(Lanes::U8(&table), codes.read(rows)?, &mut scratch[0], &mut bytes);
            Ok(is_set.test(Block::new(bytes.lanes()), &mut scratch))
        })
    }
}

#[easy_ext::ext(DictArrayInternals)]
#[doc(hidden)]
pub impl DictArray {
    /// Other codes into the same values, which are then decoded only once for both arrays.
    fn with_other_codes(&self, codes: ArrayRef) -> Result<DictArray> {
        check_codes(&codes, self.values.len())?;
        Ok(Self::trusted(codes, self.values.clone(), self.decoded.clone()))
    }

    /// As [`Array::map_distinct`], once for all arrays with these values. `key` stands for `map`.
    fn map_once(&self, key: u64, map: &mut MapValues<'_>) -> Option<ArrayRef> {
        let kept = || self.decoded.mapped.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, mapped)) = kept().iter().find(|(own, _)| *own == key) {
            return Some(mapped.with_codes(self.codes.clone()));
        }
        if self.values.len() > VALUES_PER_ROW * self.len() {
            return None;
        }
        let values = map(&self.decoded_values().ok()?.into_array())?;
        let no_codes = PrimitiveArray::from(Vec::<u8>::new()).into_array();
        let mapped = Self::trusted(no_codes, values, Arc::default());
        let mut kept = kept();
        kept.truncate(MAPS_KEPT - 1);
        kept.push_front((key, mapped.clone()));
        Some(mapped.with_codes(self.codes.clone()))
    }
}

fn check_codes(codes: &ArrayRef, value_count: usize) -> Result<()> {
    check_integers(codes.dtype())?;
    let is_unsigned = codes.dtype().storage_ptype().is_some_and(PType::is_unsigned_int);
    if is_unsigned && 1u128 << codes.magnitude_bits() <= value_count as u128 {
        return Ok(());
    }
    let mut scratch = LaneVec::default();
    for_each_block(codes, |block, valid| check_bounds(block, valid, value_count, &mut scratch))
}

struct DictReader<'a> {
    codes: Blocks<'a>,
    wide_codes: LaneVec,
    values: PlainReader<LaneBuffer>,
}

impl BlockReader for DictReader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let PlainReader(values, bits) = &self.values;
        scratch.reset(values.lane_type());
        look_up(values.lanes(), self.codes.read(rows)?, &mut self.wide_codes, scratch);
        Ok(Block::new(scratch.lanes()).bounded(*bits))
    }

    fn is_checked(&self) -> bool {
        true
    }
}

impl Array for DictArray {
    fn encoding_id(&self) -> &str {
        "vortex.dict"
    }

    fn dtype(&self) -> &DType {
        &self.dtype
    }

    fn len(&self) -> usize {
        self.codes.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        match self.decoded_values()? {
            Canonical::Bool(bools) => {
                BoolArray::try_new(self.spread(bools.bits())?, self.validity()?)
                    .map(Canonical::Bool)
            }
            values => values.into_array().take(&self.codes)?.execute(),
        }
    }

    fn validity(&self) -> Result<Validity> {
        let of_rows = match self.values.validity()? {
            Validity::Bitmap(by_value) => self.spread(&by_value)?.into(),
            uniform => uniform,
        };
        Ok(of_rows.and(&self.codes.validity()?))
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.codes.clone(), self.values.clone()]
    }

    fn repeated_text_lengths(&self) -> Option<ArrayRef> {
        let measure = || text_lengths(&self.decoded_values().ok()?.into_array());
        let lengths = self.decoded.text_lengths.get_or_init(measure).clone()?;
        Some(Self::trusted(self.codes.clone(), lengths, Arc::default()).into_array())
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let values = decoded(self.decoded_values()?)?;
        Ok(Some(Box::new(DictReader {
            codes: self.codes.blocks()?,
            wide_codes: LaneVec::default(),
            values,
        })))
    }

    fn magnitude_bits(&self) -> u32 {
        self.values.magnitude_bits()
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Ok(self.with_codes(self.codes.slice(rows)?))
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        Ok(self.with_codes(self.codes.take_checked(indices)?))
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Ok(self.with_codes(self.codes.mask(keep)?))
    }

    fn map_distinct(&self, map: &mut MapValues<'_>) -> Option<ArrayRef> {
        if self.values.len() > self.len() {
            return None;
        }
        let values = map(&self.decoded_values().ok()?.into_array())?;
        Some(Self::trusted(self.codes.clone(), values, Arc::default()).into_array())
    }
}
