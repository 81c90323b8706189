//! Taking in decimals from outside, whose precision nobody has checked.
//!
//! Most values need fewer limbs than they are stored in. One pass checks a block, measures it, and
//! leaves just the limbs that it needs in cache, for whichever kernel follows.

use decilane_dtype::{DecimalDType, Result, i256};
use fearless_simd::prelude::*;

use crate::bundle::{Ints, bundle_len};
use crate::lane::{LaneType, Lanes, Word};
use crate::lane_vec::fill_vectors;
use crate::prefetch::read_well_ahead;
use crate::simd::with_simd;
use crate::vector::{Limbs, PADDING, Rows, sign_of, twisted_limbs};
use crate::{Block, LaneVec, RowMask, check_precision};

/// The rows from which the first block's size is guessed.
const SAMPLE_LEN: usize = 16;

/// Checks blocks against a precision as they are read.
#[derive(Debug, Default)]
pub struct Loader {
    /// The bound of the last block, which the next is expected to be near.
    last_bits: Option<u32>,
    padded: LaneVec,
    narrowed: LaneVec,
}

impl Loader {
    /// The block with its bound, if every row in `valid` fits `dtype`.
    #[inline(always)]
    pub fn load<'a>(
        &'a mut self,
        stored: Lanes<'a>,
        dtype: DecimalDType,
        valid: Option<&RowMask>,
    ) -> Result<Block<'a>> {
        let pass = self.pass(stored, dtype);
        self.conclude(pass, stored, dtype, valid)
    }

    /// Loads two blocks of as many rows. Where both are narrow values in 128 bits, as most of Arrow's
    /// are, that is one pass: memory gives two streams faster side by side than one after the other.
    #[inline(always)]
    pub fn load_two<'a>(
        [first, second]: [&'a mut Self; 2],
        stored: [Lanes<'a>; 2],
        dtypes: [DecimalDType; 2],
        valid: Option<&RowMask>,
    ) -> Result<[Block<'a>; 2]> {
        let [of_first, of_second] = match (stored, first.guess(stored[0]), second.guess(stored[1]))
        {
            ([Lanes::I128(a), Lanes::I128(b)], ..64, ..64) => {
                narrowing_two([&mut *first, &mut *second], [a, b], dtypes)
                    .map(|seen| Pass { seen, is_narrowed: true })
            }
            _ => [first.pass(stored[0], dtypes[0]), second.pass(stored[1], dtypes[1])],
        };
        Ok([
            first.conclude(of_first, stored[0], dtypes[0], valid)?,
            second.conclude(of_second, stored[1], dtypes[1], valid)?,
        ])
    }

    #[inline(always)]
    fn guess(&mut self, stored: Lanes<'_>) -> u32 {
        *self.last_bits.get_or_insert_with(|| sampled_bits(stored))
    }

    fn pass(&mut self, stored: Lanes<'_>, dtype: DecimalDType) -> Pass {
        let guess = self.guess(stored);
        let (padded, narrowed) = (&mut self.padded, &mut self.narrowed);
        let (seen, is_narrowed) = match (stored, guess) {
            (Lanes::I64(values), _) => (in_place(values, dtype, padded), false),
            (Lanes::I128(values), ..64) => {
                (narrowing::<_, i64>(values, dtype, padded, narrowed), true)
            }
            (Lanes::I128(values), _) => (in_place(values, dtype, padded), false),
            (Lanes::I256(values), ..64) => {
                (narrowing::<_, i64>(values, dtype, padded, narrowed), true)
            }
            (Lanes::I256(values), ..128) => {
                (narrowing::<_, i128>(values, dtype, padded, narrowed), true)
            }
            (Lanes::I256(values), _) => (in_place(values, dtype, padded), false),
            _ => (Seen::Unknown, false),
        };
        Pass { seen, is_narrowed }
    }

    #[inline(always)]
    fn conclude<'a>(
        &'a mut self,
        Pass { seen, is_narrowed }: Pass,
        stored: Lanes<'a>,
        dtype: DecimalDType,
        valid: Option<&RowMask>,
    ) -> Result<Block<'a>> {
        // The pass took null rows too, so only a look at the valid ones can find fault.
        let bits = match seen {
            Seen::Fits(bits) => bits,
            Seen::MayNotFit(bits) => {
                check_precision(Block::new(stored).bounded(bits), dtype, valid)?
            }
            Seen::Unknown => check_precision(Block::new(stored).measured(valid), dtype, valid)?,
        };
        self.last_bits = Some(bits);
        let is_narrowed = is_narrowed && !matches!(seen, Seen::Unknown);
        Ok(Block::new(if is_narrowed { self.narrowed.lanes() } else { stored })
            .tightly_bounded(bits))
    }
}

struct Pass {
    seen: Seen,
    /// Whether it has left the values in the loader's own lanes.
    is_narrowed: bool,
}

pub(crate) fn sampled_bits(stored: Lanes<'_>) -> u32 {
    fn of<W: Word>(values: &[W]) -> u32 {
        let fold = |all: [u64; 4], value: &W| {
            std::array::from_fn(|limb| all[limb] | value.limbs()[limb] ^ value.sign())
        };
        i256::from_words(values.iter().take(SAMPLE_LEN).fold([0; 4], fold)).significant_bits()
    }
    match stored {
        Lanes::I128(values) => of(values),
        Lanes::I256(values) => of(values),
        _ => 0,
    }
}

/// What a pass has shown of all the rows of a block, null or not.
enum Seen {
    /// They fit the type, and have this bound.
    Fits(u32),
    /// They have this bound, and some may be beyond the type.
    MayNotFit(u32),
    /// One has more limbs than were kept.
    Unknown,
}

/// The values, filled up to whole vectors.
#[inline(always)]
fn in_vectors<'a, W: Word>(values: &'a [W], padded: &'a mut LaneVec) -> &'a [W] {
    if values.len().is_multiple_of(PADDING) {
        return values;
    }
    let all = padded.overwrite::<W>(values.len().next_multiple_of(PADDING));
    let (own, padding) = all.split_at_mut(values.len());
    own.copy_from_slice(values);
    padding.fill(W::zeroed());
    all
}

fn in_place<W: Word>(values: &[W], dtype: DecimalDType, padded: &mut LaneVec) -> Seen {
    let values = in_vectors(values, padded);
    with_simd!(|simd| {
        let mut watch = Watch::new::<W>(simd, dtype);
        for bundle in values.chunks_exact(bundle_len_at(simd)) {
            watch.see_bundle::<W, W>(simd, bundle);
        }
        watch.seen::<W>()
    })
}

fn narrowing<W: Word, Kept: Word>(
    values: &[W],
    dtype: DecimalDType,
    padded: &mut LaneVec,
    narrowed: &mut LaneVec,
) -> Seen {
    narrowed.reset(Kept::TYPE);
    let target = narrowed.appender::<Kept>(values.len());
    let values = in_vectors(values, padded);
    with_simd!(|simd| {
        let mut watch = Watch::new::<Kept>(simd, dtype);
        let values = values.window(0, target.room());
        target.bundles(
            #[inline(always)]
            |row| watch.see_bundle::<W, Kept>(simd, values.window(row, bundle_len_at(simd))),
        );
        watch.seen::<Kept>()
    })
}

fn narrowing_two(
    loaders: [&mut Loader; 2],
    [a, b]: [&[i128]; 2],
    dtypes: [DecimalDType; 2],
) -> [Seen; 2] {
    let [(a_padded, a_target), (b_padded, b_target)] = loaders.map(|loader| {
        loader.narrowed.reset(LaneType::I64);
        (&mut loader.padded, loader.narrowed.appender::<i64>(a.len()))
    });
    let (a, b) = (in_vectors(a, a_padded), in_vectors(b, b_padded));
    with_simd!(|simd| {
        let (mut a_watch, mut b_watch) =
            (Watch::new::<i64>(simd, dtypes[0]), Watch::new::<i64>(simd, dtypes[1]));
        let (a, b) = (a.window(0, a_target.room()), b.window(0, a_target.room()));
        fill_vectors(
            simd,
            [a_target, b_target],
            #[inline(always)]
            |row| {
                let limbs = [a.stream(simd, row), b.stream(simd, row)];
                a_watch.see::<i128, i64>(limbs[0]);
                b_watch.see::<i128, i64>(limbs[1]);
                limbs
            },
        );
        [a_watch.seen::<i64>(), b_watch.seen::<i64>()]
    })
}

#[inline(always)]
fn bundle_len_at<S: Simd>(_simd: S) -> usize {
    bundle_len::<S>()
}

/// The magnitudes of some values. A negative one is complemented, which makes it one too small.
pub(crate) struct Watch<S: Simd> {
    /// Each kept limb of them all, or-ed together.
    folded: Limbs<S>,
    /// Not zero if a limb that is dropped holds more than the sign.
    dropped: S::i64s,
    /// A value whose top kept limb is at most this fits the type, whatever its lower limbs hold.
    safe_top: S::i64s,
    /// Negative if a top limb is above that. Unlike a maximum, it is cheap without AVX-512.
    headroom: S::i64s,
}

impl<S: Simd> Watch<S> {
    #[inline(always)]
    pub(crate) fn new<Kept: Word>(simd: S, dtype: DecimalDType) -> Self {
        let max = dtype.max_unscaled();
        let safe_top = match max.significant_bits() > Kept::TYPE.max_bits() {
            true => i64::MAX,
            false => max.to_words()[Kept::LIMBS - 1] as i64 - 1,
        };
        let zeros = S::i64s::splat(simd, 0);
        Self {
            folded: [zeros; 4],
            dropped: zeros,
            safe_top: S::i64s::splat(simd, safe_top),
            headroom: zeros,
        }
    }

    #[inline(always)]
    fn see_bundle<W: Word, Kept: Word>(&mut self, simd: S, values: &[W]) -> [Ints<S>; 4] {
        read_well_ahead(values);
        let limbs = Ints::load(simd, values, 0);
        for way in 0..limbs[0].0.len() {
            self.see::<W, Kept>([
                limbs[0].0[way],
                limbs[1].0[way],
                limbs[2].0[way],
                limbs[3].0[way],
            ]);
        }
        limbs
    }

    #[inline(always)]
    pub(crate) fn see<W: Word, Kept: Word>(&mut self, limbs: Limbs<S>) {
        // The order of the rows is no matter here.
        let limbs = if W::LIMBS == 2 { twisted_limbs::<S>(limbs) } else { limbs };
        let top = limbs[Kept::LIMBS - 1];
        let sign = sign_of::<S>(top);
        for (folded, &limb) in self.folded.iter_mut().zip(&limbs[..Kept::LIMBS]) {
            *folded |= limb ^ sign;
        }
        for &limb in &limbs[Kept::LIMBS..W::LIMBS] {
            self.dropped |= limb ^ sign;
        }
        self.headroom |= self.safe_top - (top ^ sign);
    }

    #[inline(always)]
    fn seen<Kept: Word>(&self) -> Seen {
        if Self::any_bits(self.dropped) != 0 {
            return Seen::Unknown;
        }
        let mut words = [0; 4];
        for (word, &folded) in words.iter_mut().zip(&self.folded[..Kept::LIMBS]) {
            *word = Self::any_bits(folded) as u64;
        }
        let bits = i256::from_words(words).significant_bits();
        if Self::any_bits(self.headroom) < 0 { Seen::MayNotFit(bits) } else { Seen::Fits(bits) }
    }

    /// The bound of the values, if they are known to fit `dtype` without a second look.
    #[inline(always)]
    pub(crate) fn proven_bits<Kept: Word>(&self, dtype: DecimalDType) -> Option<u32> {
        match self.seen::<Kept>() {
            Seen::Fits(bits) => Some(bits),
            Seen::MayNotFit(bits) if bits < dtype.max_unscaled().significant_bits() => Some(bits),
            _ => None,
        }
    }

    #[inline(always)]
    fn any_bits(vector: S::i64s) -> i64 {
        vector.as_slice().iter().fold(0, |all, &lane| all | lane)
    }
}

#[cfg(test)]
mod tests {
    use num_bigint::BigInt;

    use super::*;
    use crate::SimdLevel;

    #[test]
    fn a_value_is_loaded_just_if_it_fits_or_is_null() {
        let powers_of_two = [63, 64, 127, 128, 192, 254].map(|bits| BigInt::from(1) << bits);
        let powers_of_ten = [1, 18, 19, 38, 39, 57, 76].map(|digits| BigInt::from(10).pow(digits));
        let near = |edge: &BigInt| [edge - 1, edge.clone(), 1 - edge, -edge, -edge - 1];
        for (row, value) in powers_of_two.iter().chain(&powers_of_ten).flat_map(near).enumerate() {
            let mut bytes = value.to_signed_bytes_le();
            let width = bytes.len();
            bytes.resize(32, if value < BigInt::ZERO { u8::MAX } else { 0 });
            let narrow = i256::from_le_bytes(bytes.try_into().unwrap());
            let lane_types = [LaneType::I32, LaneType::I64, LaneType::I128, LaneType::I256];
            for lane_type in lane_types.into_iter().filter(|lanes| lanes.byte_width() >= width) {
                for (precision, len) in
                    [(1, 96), (18, 96), (19, 96), (38, 70), (39, 96), (57, 96), (76, 67)]
                {
                    let mut rows = vec![i256::from(-1); len];
                    rows[row] = narrow;
                    let mut stored = LaneVec::new(lane_type);
                    stored.extend_wrapping(Lanes::I256(&rows));
                    let fits =
                        *value.magnitude() < num_bigint::BigUint::from(10u8).pow(precision.into());
                    let dtype = DecimalDType::try_new(precision, 0).unwrap();
                    let check = || check_every_guess(stored.lanes(), dtype, row, fits);
                    SimdLevel::available().for_each(|level| level.scope(check));
                }
            }
        }
    }

    fn check_every_guess(stored: Lanes<'_>, dtype: DecimalDType, row: usize, fits: bool) {
        let others = RowMask::from_fn(stored.len(), |other| other != row);
        for last_bits in [None, Some(1), Some(100), Some(200)] {
            let loader = || Loader { last_bits, ..Loader::default() };
            assert_eq!(
                loader().load(stored, dtype, Some(&others)).unwrap().get(row ^ 1),
                (-1).into()
            );
            let zeros = vec![0; stored.len()];
            for side in 0..2 {
                let mut both = [Lanes::I128(&zeros); 2];
                both[side] = stored;
                let (mut first, mut second) = (loader(), loader());
                let found = Loader::load_two([&mut first, &mut second], both, [dtype; 2], None);
                let found =
                    found.ok().map(|blocks| [side, 1 - side].map(|side| blocks[side].get(row)));
                assert_eq!(found, fits.then_some([stored.get(row), i256::ZERO]));
            }
            let mut loader = loader();
            let found = loader.load(stored, dtype, None).map_err(|error| error.row());
            let found = found
                .map(|block| (block.get(row), block.bits() >= block.get(row).significant_bits()));
            assert_eq!(
                found,
                if fits { Ok((stored.get(row), true)) } else { Err(Some(row as u64)) }
            );
        }
    }
}
