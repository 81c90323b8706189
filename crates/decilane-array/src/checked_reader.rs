//! Holding a [`BlockReader`] to its contract, on which every kernel's choice of lanes rests.

use std::ops::Range;

use decilane_dtype::{DType, Error, PType, Result, bail, error, i256};
use decilane_lanes::{Block, LaneType, LaneVec, RowMask, check_precision, extremes};

use crate::{Array, BlockReader, Validity};

pub(crate) struct CheckedReader<'a> {
    reader: Box<dyn BlockReader + 'a>,
    contract: Contract<'a>,
}

struct Contract<'a> {
    encoding_id: &'a str,
    dtype: &'a DType,
    /// Whether the reader has checked its values against the type.
    is_checked: bool,
    /// A bound of this many bits proves that values fit, if the type allows their sign.
    fitting_bits: u32,
    is_unsigned: bool,
    /// The array's own bound, in debug builds.
    claimed_bits: Option<u32>,
    /// Finding the nulls may decode the array, so that waits until a block seems to be at fault.
    find_validity: Box<dyn Fn() -> Result<Validity> + 'a>,
    validity: Option<Validity>,
}

impl<'a> CheckedReader<'a> {
    pub(crate) fn new<A: Array + ?Sized>(array: &'a A, reader: Box<dyn BlockReader + 'a>) -> Self {
        let contract = Contract {
            encoding_id: array.encoding_id(),
            dtype: array.dtype(),
            is_checked: reader.is_checked(),
            fitting_bits: fitting_bits(array.dtype()),
            is_unsigned: array.dtype().storage_ptype().is_some_and(PType::is_unsigned_int),
            claimed_bits: cfg!(debug_assertions).then(|| array.magnitude_bits()),
            find_validity: Box::new(|| array.validity()),
            validity: None,
        };
        Self { reader, contract }
    }

    #[inline]
    pub(crate) fn read<'s>(
        &'s mut self,
        rows: Range<usize>,
        scratch: &'s mut LaneVec,
    ) -> Result<Block<'s>> {
        let read = self.reader.read(rows.clone(), scratch);
        if let Ok(block) = &read
            && (cfg!(debug_assertions) || !self.contract.is_plainly_kept(block, rows.len()))
        {
            self.contract.enforce(*block, rows)?;
        }
        read
    }
}

fn fitting_bits(dtype: &DType) -> u32 {
    match (dtype.as_decimal(), dtype.storage_ptype()) {
        (Some(decimal), _) => decimal.max_unscaled().significant_bits() - 1,
        (_, Some(ptype)) => 8 * ptype.byte_width() as u32 - u32::from(ptype.is_signed_int()),
        // Any bits are a `uint256`.
        _ => LaneType::I256.max_bits(),
    }
}

impl Contract<'_> {
    #[inline]
    fn is_plainly_kept(&self, block: &Block<'_>, len: usize) -> bool {
        let has_fitting_sign = || {
            !self.is_unsigned
                || block.as_lanes().is_some_and(|lanes| !lanes.lane_type().is_signed())
        };
        block.len() == len
            && (self.is_checked || (block.bits() <= self.fitting_bits && has_fitting_sign()))
    }

    #[inline(never)]
    fn enforce(&mut self, block: Block<'_>, rows: Range<usize>) -> Result<()> {
        if block.len() != rows.len() {
            let id = self.encoding_id;
            bail!(InvalidData, "`{id}` gave {} rows for a block of {}", block.len(), rows.len());
        }
        if self.validity.is_none() {
            if self.check(block, None).is_ok() {
                return Ok(());
            }
            self.validity = Some((self.find_validity)()?);
        }
        let valid = self.validity.as_ref().and_then(|validity| validity.block(rows.clone()));
        self.check(block, valid.as_ref()).map_err(|error| error.offset_row(rows.start as u64))
    }

    #[inline]
    fn check(&self, block: Block<'_>, valid: Option<&RowMask>) -> Result<()> {
        if let Some(claimed_bits) = self.claimed_bits {
            self.check_bound(block, valid, claimed_bits.min(block.bits()))?;
        }
        let fits = match self.dtype.as_decimal() {
            _ if self.is_plainly_kept(&block, block.len()) => Ok(()),
            Some(decimal) => check_precision(block, decimal, valid).map(drop),
            None => self.check_range(block, valid),
        };
        fits.map_err(|error| {
            error.with_hint(format_args!("the encoding `{}` breaks its type", self.encoding_id))
        })
    }

    fn check_bound(&self, block: Block<'_>, valid: Option<&RowMask>, bits: u32) -> Result<()> {
        let unbounded = block.as_lanes().map_or(block, Block::new);
        if unbounded.measured(valid).bits() <= bits {
            return Ok(());
        }
        let describe = |value| {
            error!(InvalidData, "`{}` claims a bound of {bits} bits for {value}", self.encoding_id)
        };
        first_fault(block, valid, |value| value.significant_bits() <= bits, describe)
    }

    #[inline]
    fn check_range(&self, block: Block<'_>, valid: Option<&RowMask>) -> Result<()> {
        let ptype = self.dtype.storage_ptype();
        let has_own_lanes =
            block.as_lanes().map(|lanes| lanes.lane_type()) == ptype.and_then(LaneType::of_ptype);
        let Some(range) = ptype.filter(|_| !has_own_lanes).and_then(|ptype| ptype.integer_range())
        else {
            return Ok(());
        };
        let fits = |value: i256| value.to_i128().is_some_and(|value| range.contains(&value));
        let ends = extremes(block, valid, &mut LaneVec::default());
        if ends.is_none_or(|(least, greatest)| fits(least) && fits(greatest)) {
            return Ok(());
        }
        first_fault(block, valid, fits, |value| {
            error!(Overflow, "{value} does not fit {}", self.dtype)
        })
    }
}

#[cold]
fn first_fault(
    block: Block<'_>,
    valid: Option<&RowMask>,
    is_sound: impl Fn(i256) -> bool,
    describe: impl Fn(i256) -> Error,
) -> Result<()> {
    let mut rows = (0..block.len()).filter(|&row| valid.is_none_or(|valid| valid.contains(row)));
    match rows.find(|&row| !is_sound(block.get(row))) {
        Some(row) => Err(describe(block.get(row)).at_row(row)),
        None => Ok(()),
    }
}
