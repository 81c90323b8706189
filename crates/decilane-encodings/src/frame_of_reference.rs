//! Offsets from one value.

use std::ops::Range;

use decilane_array::{
    Array, ArrayRef, Bitmap, BlockReader, Blocks, Canonical, Indices, PrimitiveArray, Validity,
};
use decilane_dtype::{DType, PType, Result, bail, i256};
use decilane_lanes::internal::vectorized;
use decilane_lanes::{Block, Lane, LaneVec};

use crate::integers::{decode, fits, integer_type, lanes_of, match_size};

/// Frame of reference: each row is the child's plus one reference, wrapping in the type's width.
#[derive(Clone, Debug)]
pub struct ForArray {
    child: ArrayRef,
    ptype: PType,
    reference: i256,
}

impl ForArray {
    /// Subtracts `reference`, usually the least value, from every row.
    pub fn encode(array: &PrimitiveArray, reference: i256) -> Result<Self> {
        let negated = Self {
            ptype: integer_type(array.dtype())?,
            child: array.clone().into_array(),
            reference: reference.wrapping_neg(),
        };
        Self::try_new(negated.to_canonical()?.into_array(), reference)
    }

    /// Pairs integers with a reference of their type.
    pub fn try_new(child: ArrayRef, reference: i256) -> Result<Self> {
        let ptype = integer_type(child.dtype())?;
        if !fits(reference, ptype) {
            bail!(Overflow, "the reference {reference} does not fit {ptype}");
        }
        Ok(Self { child, ptype, reference })
    }

    /// The offsets.
    pub fn child(&self) -> &ArrayRef {
        &self.child
    }

    /// The value that is added to each.
    pub fn reference(&self) -> i256 {
        self.reference
    }

    fn over(&self, child: ArrayRef) -> ArrayRef {
        Self { child, ..*self }.into_array()
    }

    /// The bound that follows from the child's. If a sum could wrap, there is none.
    fn bits_from(&self, child_bits: u32) -> u32 {
        let span = 1i128 << child_bits.min(64);
        let least = if self.ptype.is_signed_int() { -span } else { 0 };
        let ends = [least, span - 1].map(|offset| self.reference.wrapping_add(offset.into()));
        let bits = |end: i256| if fits(end, self.ptype) { end.significant_bits() } else { 64 };
        bits(ends[0]).max(bits(ends[1]))
    }
}

struct Reader<'a> {
    array: &'a ForArray,
    offsets: Blocks<'a>,
    converted: LaneVec,
}

impl BlockReader for Reader<'_> {
    fn read<'a>(&'a mut self, rows: Range<usize>, scratch: &'a mut LaneVec) -> Result<Block<'a>> {
        let (array, offsets) = (self.array, self.offsets.read(rows)?);
        let sum = offsets.as_constant().map(|offset| offset.wrapping_add(array.reference));
        if let Some(sum) = sum.filter(|&sum| fits(sum, array.ptype)) {
            return Ok(Block::constant(sum, offsets.len()));
        }
        scratch.reset(lanes_of(array.ptype));
        match_size!(array.ptype, |U| {
            let (values, reference) = (scratch.grow::<U>(offsets.len()), array.reference.wrap());
            let pairs = values.iter_mut().zip(offsets.to_slice::<U>(&mut self.converted));
            vectorized(
                #[inline(always)]
                move || {
                    for (value, offset) in pairs {
                        *value = offset.wrapping_add(reference);
                    }
                },
            );
        });
        Ok(Block::new(scratch.lanes()).bounded(array.bits_from(offsets.bits())))
    }
}

impl Array for ForArray {
    fn encoding_id(&self) -> &str {
        "fastlanes.for"
    }

    fn dtype(&self) -> &DType {
        self.child.dtype()
    }

    fn len(&self) -> usize {
        self.child.len()
    }

    fn to_canonical(&self) -> Result<Canonical> {
        decode(self)
    }

    fn validity(&self) -> Result<Validity> {
        self.child.validity()
    }

    fn children(&self) -> Vec<ArrayRef> {
        vec![self.child.clone()]
    }

    fn block_reader(&self) -> Result<Option<Box<dyn BlockReader + '_>>> {
        let (offsets, converted) = (self.child.blocks()?, LaneVec::default());
        Ok(Some(Box::new(Reader { array: self, offsets, converted })))
    }

    fn magnitude_bits(&self) -> u32 {
        self.bits_from(self.child.magnitude_bits())
    }

    fn slice_rows(&self, rows: Range<usize>) -> Result<ArrayRef> {
        Ok(self.over(self.child.slice(rows)?))
    }

    fn take_rows(&self, indices: &Indices) -> Result<ArrayRef> {
        Ok(self.over(self.child.encoding().take_rows(indices)?))
    }

    fn mask_rows(&self, keep: &Bitmap) -> Result<ArrayRef> {
        Ok(self.over(self.child.mask(keep)?))
    }
}
