//! Decoding the usual pages of a column chunk: plain ones, and those of codes into a dictionary.
//!
//! The parquet crate finds, checks and decompresses the pages. Its Arrow reader would then expand
//! dictionaries and widen decimals one by one. Nothing here reports an error: whatever it cannot take
//! is left to that reader, which either can or says why not.

use bytes::Bytes;
use decilane_array::internal::DictArrayInternals;
use decilane_array::{Array, ArrayRef, BitmapBuilder, DictArray, PrimitiveArray, Validity};
use decilane_dtype::{CompareOp, DType, Nullability, PType, i256};
use decilane_lanes::internal::{Interval, PackedRuns};
use decilane_lanes::{BLOCK_LEN, Block, LaneType, LaneVec, Lanes, block_ranges};
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};

use super::parquet_values::{Plain, Values};

/// The codes that are decoded at once.
const CODES_LEN: usize = 4 * BLOCK_LEN;

pub(super) struct PageDecoder {
    pages: Box<dyn PageReader>,
    plain: Plain,
    /// Nullable if the pages have definition levels.
    dtype: DType,
    /// It has no rows, and lends its values to every piece.
    dictionary: Option<DictArray>,
    page: Option<OpenPage>,
}

/// What is left of a page.
struct OpenPage {
    rows: usize,
    levels: Option<(PackedRuns, Bytes)>,
    codes: Option<PackedRuns>,
    values: Bytes,
}

/// The codes' type for a dictionary of so many values.
fn code_type(dictionary: &DictArray) -> PType {
    match dictionary.values().len() {
        ..=0x100 => PType::U8,
        0x101..=0x1_0000 => PType::U16,
        _ => PType::U32,
    }
}

impl PageDecoder {
    pub(super) fn new(pages: Box<dyn PageReader>, plain: Plain, dtype: DType) -> Self {
        Self { pages, plain, dtype, dictionary: None, page: None }
    }

    /// Passes over some rows. A page that has no others is not even read.
    pub(super) fn skip(&mut self, mut len: usize) -> Option<()> {
        while len > 0 {
            if let Some(page) = self.page.take_if(|page| page.rows <= len) {
                len -= page.rows;
            } else if self.page.is_some() {
                len -= self.read(len)?.len();
            } else if let Some(rows) =
                self.pages.peek_next_page().ok()??.num_levels.filter(|&rows| rows <= len)
            {
                self.pages.skip_next_page().ok()?;
                len -= rows;
            } else {
                self.open_next()?;
            }
        }
        Some(())
    }

    /// At least one of the next `most` rows. They end early where the pages' encoding changes.
    pub(super) fn read(&mut self, most: usize) -> Option<ArrayRef> {
        let has_codes = self.with_rows()?.codes.is_some();
        let mut values = match &self.dictionary {
            Some(dictionary) if has_codes => Values::Lanes(
                LaneVec::try_with_capacity(LaneType::of_ptype(code_type(dictionary))?, most)
                    .ok()?,
            ),
            _ => self.plain.start(most)?,
        };
        let (plain, mut nulls, mut len) = (self.plain, Nulls::default(), 0);
        while len < most {
            let page = self.with_rows()?;
            if page.codes.is_some() != has_codes {
                break;
            }
            let rows = page.rows.min(most - len);
            let count = nulls.read(page.levels.as_mut(), len, rows)?;
            match (&mut page.codes, &mut values) {
                (Some(codes), Values::Lanes(lanes)) => {
                    read_codes(codes, &page.values, count, lanes)?
                }
                _ => plain.decode(&mut page.values, count, &mut values)?,
            }
            page.rows -= rows;
            len += rows;
        }

        let validity =
            nulls.0.map_or(self.dtype.nullability().into(), |valid| Validity::from(valid.finish()));
        let Some(dictionary) = self.dictionary.as_ref().filter(|_| has_codes) else {
            return values.finish(&self.dtype, len, validity);
        };
        let codes = values.finish(
            &DType::Primitive(code_type(dictionary), Nullability::Nullable),
            len,
            validity,
        )?;
        dictionary.with_other_codes(codes).ok().map(Array::into_array)
    }

    fn with_rows(&mut self) -> Option<&mut OpenPage> {
        while self.page.as_ref().is_none_or(|page| page.rows == 0) {
            self.open_next()?;
        }
        self.page.as_mut()
    }

    fn open_next(&mut self) -> Option<()> {
        let page = self.pages.get_next_page().ok()??;
        let (rows, mut bytes) = (page.num_values() as usize, page.buffer().clone());
        let levels_len = match page {
            Page::DictionaryPage {
                encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY, ..
            } => {
                return self.open_dictionary(bytes, rows);
            }
            Page::DataPage { .. } if !self.dtype.is_nullable() => 0,
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                u32::from_le_bytes(take(&mut bytes, 4)?[..].try_into().ok()?)
            }
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                take(&mut bytes, rep_levels_byte_len as usize)?;
                def_levels_byte_len
            }
            _ => return None,
        };
        let levels = (PackedRuns::new(1)?, take(&mut bytes, levels_len as usize)?);
        let codes = match page.encoding() {
            Encoding::PLAIN => None,
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let lane_bits = 8 * code_type(self.dictionary.as_ref()?).byte_width();
                let width =
                    Some(take(&mut bytes, 1)?[0]).filter(|&width| usize::from(width) <= lane_bits);
                Some(PackedRuns::new(width?)?)
            }
            _ => return None,
        };
        self.page = Some(OpenPage {
            rows,
            levels: self.dtype.is_nullable().then_some(levels),
            codes,
            values: bytes,
        });
        Some(())
    }

    fn open_dictionary(&mut self, mut bytes: Bytes, len: usize) -> Option<()> {
        if self.dictionary.is_some() || len > bytes.len() {
            return None;
        }
        let mut values = self.plain.start(len)?;
        self.plain.decode(&mut bytes, len, &mut values)?;
        let mut values = values.finish(&self.dtype, len, Validity::NonNullable)?;
        if let Some(decimals) = values.downcast::<decilane_array::DecimalArray>() {
            values = decimals.narrowed_decimal().ok()?.into_array();
        }
        self.dictionary = Some(
            DictArray::try_new(PrimitiveArray::from(Vec::<u8>::new()).into_array(), values).ok()?,
        );
        Some(())
    }
}

fn take(bytes: &mut Bytes, len: usize) -> Option<Bytes> {
    (len <= bytes.len()).then(|| bytes.split_to(len))
}

fn read_codes(
    runs: &mut PackedRuns,
    bytes: &[u8],
    count: usize,
    target: &mut LaneVec,
) -> Option<()> {
    let mut codes = [0; CODES_LEN];
    for start in (0..count).step_by(CODES_LEN) {
        let codes = &mut codes[..CODES_LEN.min(count - start)];
        runs.read(bytes, codes)?;
        target.extend_wrapping(Lanes::U32(codes));
    }
    Some(())
}

/// The valid rows of a piece. There is no bitmap while every row is.
#[derive(Default)]
struct Nulls(Option<BitmapBuilder>);

impl Nulls {
    /// Takes in the levels of `len` rows that follow so many others, and returns how many are valid.
    fn read(
        &mut self,
        levels: Option<&mut (PackedRuns, Bytes)>,
        rows_above: usize,
        len: usize,
    ) -> Option<usize> {
        let Some((runs, bytes)) = levels else {
            return Some(len);
        };
        if runs.skip_repeated(bytes, 1, len)? {
            self.0.iter_mut().for_each(|valid| valid.push_repeated(true, len));
            return Some(len);
        }
        let valid = self.0.get_or_insert_with(|| {
            let mut valid = BitmapBuilder::default();
            valid.push_repeated(true, rows_above);
            valid
        });
        let (mut levels, mut scratch, mut count) = ([0; BLOCK_LEN], Default::default(), 0);
        for rows in block_ranges(len) {
            let levels = &mut levels[..rows.len()];
            runs.read(bytes, levels)?;
            let mask = Interval::new(CompareOp::Eq, i256::ONE)
                .test(Block::new(Lanes::U32(levels)), &mut scratch);
            valid.push_block(&mask, rows.len());
            count += mask.count();
        }
        Some(count)
    }
}
