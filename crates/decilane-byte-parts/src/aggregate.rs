//! Sum, minimum and maximum, one part at a time.

use std::cmp::Ordering;

use decilane_array::Array;
use decilane_dtype::{Result, i256};
use decilane_lanes::internal::{BlockInternals, order_words};
use decilane_lanes::{Block, ExactSum, LaneVec, block_ranges, extremes};

use crate::DecimalByteParts;
use crate::assemble::{append_word, word_readers};

pub(crate) fn sum(array: &DecimalByteParts) -> Result<ExactSum> {
    let (validity, mut total, mut scratch) =
        (array.validity()?, ExactSum::default(), LaneVec::default());
    for (index, mut reader) in word_readers(array)?.into_iter().enumerate() {
        total.shift_word();
        for rows in block_ranges(array.len()) {
            let block = reader.read(rows.clone())?;
            let block = if index == 0 { block.to_signed_words() } else { block };
            total.add_block(block, validity.block(rows).as_ref(), &mut scratch);
        }
    }
    Ok(total)
}

/// A block's lower part is read only while the parts above it could still win.
pub(crate) fn extreme(array: &DecimalByteParts, order: Ordering) -> Result<Option<i256>> {
    let (validity, mut readers) = (array.validity()?, word_readers(array)?);
    let (count, mut scratch) = (readers.len(), <[LaneVec; 2]>::default());
    // The words of the best value so far, most significant first.
    let mut best: Option<[i256; 4]> = None;
    'blocks: for rows in block_ranges(array.len()) {
        let (mut candidates, mut words) = (validity.block(rows.clone()), [i256::ZERO; 4]);
        for (index, reader) in readers.iter_mut().enumerate() {
            let block = reader.read(rows.clone())?;
            let block = if index == 0 { block.to_signed_words() } else { block };
            let Some((least, greatest)) = extremes(block, candidates.as_ref(), &mut scratch[0])
            else {
                continue 'blocks;
            };
            words[index] = if order == Ordering::Less { least } else { greatest };
            if best.is_some_and(|best| best[..=index].cmp(&words[..=index]) == order) {
                continue 'blocks;
            }
            if least != greatest && index + 1 < count {
                let winner = Block::constant(words[index], rows.len());
                let (_, tied) = order_words([block, winner], true, &mut scratch);
                candidates = Some(candidates.map_or(tied, |candidates| candidates & tied));
            }
        }
        best = Some(words);
    }
    Ok(best.map(|words| words[1..count].iter().copied().fold(words[0], append_word)))
}
