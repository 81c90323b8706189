//! Reading a `uint256` as two's complement.

use decilane_array::ArrayRef;
use decilane_array::internal::integer_array;
use decilane_dtype::internal::DecimalOverflowInternals;
use decilane_dtype::{
    DType, DecimalDType, MAX_PRECISION, Nullability, Result, ResultStorage, error, i256, u256,
};
use decilane_lanes::{Block, RowMask};

/// A number of so many bits, of which the first is the sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Signed {
    bits: u32,
    /// `2^bits`, which is zero for a whole word.
    modulus: i256,
    pub(crate) dtype: DecimalDType,
}

impl Signed {
    pub(crate) fn try_new(bits: u32) -> Result<Self> {
        let power_of_two = |exponent: u32| {
            let word = |index: usize| u64::from(exponent as usize / 64 == index) << (exponent % 64);
            u256::from_words(std::array::from_fn(word))
        };
        let digits = power_of_two(bits - 1).to_string().len() as u8;
        let dtype = DecimalDType::try_new(digits.min(MAX_PRECISION), 0)?;
        Ok(Self { bits, modulus: power_of_two(bits).to_bits(), dtype })
    }

    pub(crate) fn run(&self, words: Block<'_>, valid: Option<&RowMask>) -> Result<ArrayRef> {
        let values = (0..words.len()).map(|row| {
            let is_valid = valid.is_none_or(|valid| valid.contains(row));
            is_valid.then(|| self.of(words.get(row))).transpose()
        });
        let dtype = DType::Decimal(self.dtype, Nullability::Nullable);
        integer_array(&dtype, ResultStorage::ByValue, values)
    }

    /// A negative number may have its sign repeated up to the whole word, or zeros in front.
    fn of(&self, word: i256) -> Result<i256> {
        let value = match word.significant_bits() {
            needed if needed < self.bits => word,
            needed if needed == self.bits && !word.is_negative() => word.wrapping_sub(self.modulus),
            _ => {
                let (word, bits) = (u256::from_bits(word), self.bits);
                return Err(error!(Overflow, "{word} is no signed number of {bits} bits"));
            }
        };
        if self.dtype.fits_in_precision(value) {
            Ok(value)
        } else {
            Err(self.dtype.overflow(value))
        }
    }
}
