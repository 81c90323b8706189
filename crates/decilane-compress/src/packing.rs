//! Choosing a bit width and a reference.

use decilane_lanes::BLOCK_LEN;

use crate::compressor::NODE_BYTES;
use crate::integers::bit_width;

/// A bit width, and the bytes that packing at it would take with its patches.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    pub(crate) width: u32,
    pub(crate) bytes: usize,
}

impl Packing {
    /// Packing `len` rows, of which a share does not fit and has up to `patch_bits`.
    fn at(width: u32, len: usize, patched_share: f64, patch_bits: u32) -> Self {
        let patch_bits = f64::from(bit_width(len as u64).max(16) + patch_bits.next_multiple_of(8));
        let patches = match (patched_share * len as f64 * patch_bits / 8.0) as usize {
            _ if patched_share == 0.0 => 0,
            bytes => bytes + 2 * NODE_BYTES,
        };
        Self { width, bytes: len.next_multiple_of(BLOCK_LEN) * width as usize / 8 + patches }
    }

    /// The best width for `len` rows that are distributed as `words` are.
    pub(crate) fn best(words: impl Iterator<Item = u64>, len: usize) -> Self {
        // Neighbours often have one width, and would wait for each other on a single counter.
        let mut counts = [[0u32; 4]; 65];
        words.enumerate().for_each(|(row, word)| counts[bit_width(word) as usize][row % 4] += 1);
        let counts = counts.map(|lanes| lanes.iter().sum::<u32>());
        let total = f64::from(counts.iter().sum::<u32>().max(1));
        let widest = counts.iter().rposition(|&count| count > 0).unwrap_or(0) as u32;
        let options = (0..=widest).rev().scan(0, |wider, width| {
            let option = Self::at(width, len, f64::from(*wider) / total, widest);
            *wider += counts[width as usize];
            Some(option)
        });
        options.min_by_key(|option| option.bytes).expect("there is a width")
    }

    /// The best reference for a sorted sample, if offsets may wrap around in `type_bits`. Small
    /// values of both signs lie at the two ends of an unsigned type, and so are close on that circle.
    pub(crate) fn best_on_circle(sorted: &[u64], type_bits: u32, len: usize) -> (u64, Self) {
        let (count, mask) = (sorted.len(), u64::MAX >> (u64::BITS - type_bits));
        let mut best = (0, Self::at(type_bits, len, 0.0, 0));
        // Leaving out twice as many values at each try finds the best share closely enough.
        for left_out in [0, 1, 2, 4, 8, 16, 32, 64, 128].map(|share| share * count / 1024) {
            let arc = |first: usize| {
                let last = sorted[(first + count - left_out - 1) % count];
                // The arc back to an equal value is the whole circle, unless all between are equal.
                let wraps_to_itself = first > left_out && last == sorted[first];
                (
                    if wraps_to_itself { mask } else { last.wrapping_sub(sorted[first]) & mask },
                    first,
                )
            };
            let Some((span, first)) = (0..count).map(arc).min() else { break };
            let option = Self::at(bit_width(span), len, left_out as f64 / count as f64, type_bits);
            if option.bytes < best.1.bytes {
                // Rows outside the sample may lie just beyond either end.
                let slack = (u64::MAX.checked_shr(span.leading_zeros()).unwrap_or(0) - span) / 2;
                best = (sorted[first].wrapping_sub(slack) & mask, option);
            }
        }
        best
    }
}
