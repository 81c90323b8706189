//! Finding the cells of regular CSV, 64 bytes at a time.
//!
//! CSV is *regular* if every quote opens a cell, closes one or is doubled inside one, and every
//! carriage return comes before a line feed. A byte is then inside quotes just if an odd number of
//! quotes comes before it, which takes no branch to find out:
//!
//! ```text
//! text         7,"a,""b""",x⏎
//! quotes       ..1..11.111...
//! inside       ..111.11.1....      the running exclusive-or of the quotes
//! separators   .1.........1.1      delimiters and line feeds that are not inside
//! ```

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use crate::simd::with_simd;

/// What [`find_separators`] has found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Separated {
    /// The cells of all records.
    pub cells: usize,
    /// The records.
    pub records: usize,
    /// The line feeds, which may be in quotes too.
    pub lines: usize,
    /// Whether any cell has a doubled quote.
    pub has_escapes: bool,
}

/// Finds the records at the start of `text`, up to the first that ends at `least_len` or later.
/// Only whole stretches of 64 bytes are looked at, so the text must be padded.
///
/// The delimiter or line feed after cell `i` is then at `ends[i + 1]`, and `ends[0]` is -1. It gives
/// `None` if those records are not regular, or do not end.
pub fn find_separators(
    text: &[u8],
    least_len: usize,
    delimiter: u8,
    ends: &mut Vec<u32>,
) -> Option<Separated> {
    with_simd!(|simd| separate(simd, text, least_len, delimiter, ends))
}

/// One bit for each of 64 bytes.
#[derive(Clone, Copy)]
struct Marks {
    separators: u64,
    closing_quotes: u64,
    carriage_returns: u64,
    inside: u64,
}

#[inline(always)]
fn separate<S: Simd>(
    simd: S,
    text: &[u8],
    least_len: usize,
    delimiter: u8,
    ends: &mut Vec<u32>,
) -> Option<Separated> {
    let mut found = Separated::default();
    let mut escapes = 0;
    let mut before =
        Marks { separators: u64::MAX, closing_quotes: 0, carriage_returns: 0, inside: 0 };
    let mut stretches = text.as_chunks::<64>().0.iter().enumerate().peekable();

    // Up to the first quote or carriage return, every delimiter separates.
    while let Some(&(index, bytes)) =
        stretches.peek().filter(|(index, _)| 64 * (index + 1) < least_len)
    {
        let bytes = u8x64::load_array_ref(simd, bytes);
        if (bytes.simd_eq(b'"') | bytes.simd_eq(b'\r')).any_true() {
            break;
        }
        let line_feeds = bytes.simd_eq(b'\n').to_bitmask();
        before.separators = bytes.simd_eq(delimiter).to_bitmask() | line_feeds;
        found.cells += write_positions(
            simd,
            before.separators,
            64 * index as u32,
            slots_after(found.cells, ends),
        );
        found.records += line_feeds.count_ones() as usize;
        stretches.next();
    }
    found.lines = found.records;

    let follows = |marks: u64, earlier: u64| marks << 1 | earlier >> 63;
    for (index, bytes) in stretches {
        let start = 64 * index;
        let bytes = u8x64::load_array_ref(simd, bytes);
        let quotes = bytes.simd_eq(b'"').to_bitmask();
        let line_feeds = bytes.simd_eq(b'\n').to_bitmask();
        let carriage_returns = bytes.simd_eq(b'\r').to_bitmask();
        let cell_ends = bytes.simd_eq(delimiter).to_bitmask() | line_feeds;

        let inside = running_xor(simd, quotes) ^ ((before.inside as i64) >> 63) as u64;
        let marks = Marks {
            separators: cell_ends & !inside,
            closing_quotes: quotes & !inside,
            carriage_returns,
            inside,
        };
        let after_closing = follows(marks.closing_quotes, before.closing_quotes);
        let irregular =
            quotes & inside & !(after_closing | follows(marks.separators, before.separators))
                | after_closing & !(cell_ends | carriage_returns | quotes)
                | follows(carriage_returns, before.carriage_returns) & !line_feeds;

        let record_ends = line_feeds & !inside;
        let last_ends = match least_len.saturating_sub(start + 1) {
            64.. => 0,
            too_early => record_ends & u64::MAX << too_early,
        };
        // The bits up to the lowest of those, or all.
        let wanted = last_ends ^ last_ends.wrapping_sub(1);
        if irregular & wanted != 0 {
            return None;
        }
        let slots = slots_after(found.cells, ends);
        found.cells += write_positions(simd, marks.separators & wanted, start as u32, slots);
        found.records += (record_ends & wanted).count_ones() as usize;
        found.lines += (line_feeds & wanted).count_ones() as usize;
        escapes |= after_closing & quotes;
        if last_ends != 0 {
            ends[0] = u32::MAX;
            return Some(Separated { has_escapes: escapes != 0, ..found });
        }
        before = marks;
    }
    None
}

#[inline(always)]
fn slots_after(cells: usize, ends: &mut Vec<u32>) -> &mut [u32; 64] {
    if ends.len() <= cells + 64 {
        enlarge(ends);
    }
    ends[cells + 1..].first_chunk_mut().expect("there is room")
}

#[cold]
fn enlarge(ends: &mut Vec<u32>) {
    ends.resize(2 * ends.len() + 1024, 0);
}

#[inline(always)]
fn running_xor<S: Simd>(simd: S, mut bits: u64) -> u64 {
    if let Some(found) = avx512::running_xor(simd, bits) {
        return found;
    }
    for step in 0..6 {
        bits ^= bits << (1 << step);
    }
    bits
}

/// Writes eight positions at a time, needed or not, so that the branch seldom depends on the text.
#[inline(always)]
fn write_positions<S: Simd>(simd: S, mut bits: u64, start: u32, slots: &mut [u32; 64]) -> usize {
    let count = bits.count_ones() as usize;
    if let Some(positions) = avx512::positions(simd, bits) {
        for index in 0..4 {
            let sixteen = &positions.as_chunks::<16>().0[index];
            slots.as_chunks_mut().0[index] = sixteen.map(|position| start + u32::from(position));
            if count <= 16 * (index + 1) {
                break;
            }
        }
        return count;
    }
    for eight in slots.as_chunks_mut::<8>().0 {
        for slot in eight {
            crate::simd::stay_scalar();
            *slot = start + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
    count
}

/// What takes one instruction with AVX-512. At any other level, these give `None`.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::{
        _mm_clmulepi64_si128, _mm_cvtsi64_si128, _mm_cvtsi128_si64, _mm512_maskz_compress_epi8,
    };

    use fearless_simd::Avx512;

    use super::*;

    #[inline(always)]
    pub(super) fn running_xor<S: Simd>(simd: S, bits: u64) -> Option<u64> {
        fearless_simd::kernel!(
            #[inline(always)]
            fn times_all_ones(simd: Avx512, bits: i64) -> i64 {
                let product =
                    _mm_clmulepi64_si128::<0>(_mm_cvtsi64_si128(bits), _mm_cvtsi64_si128(-1));
                _mm_cvtsi128_si64(product)
            }
        );
        Some(times_all_ones(simd.level().as_avx512()?, bits as i64) as u64)
    }

    /// Those of the bits that are set, and then zeros.
    #[inline(always)]
    pub(super) fn positions<S: Simd>(simd: S, bits: u64) -> Option<[u8; 64]> {
        fearless_simd::kernel!(
            #[inline(always)]
            fn compress(simd: Avx512, bits: u64) -> u8x64<Avx512> {
                let all = u8x64::from_fn(simd, |position| position as u8);
                _mm512_maskz_compress_epi8(bits, all.into()).simd_into(simd)
            }
        );
        Some(*compress(simd.level().as_avx512()?, bits))
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod avx512 {
    pub(super) fn running_xor<S>(_simd: S, _bits: u64) -> Option<u64> {
        None
    }

    pub(super) fn positions<S>(_simd: S, _bits: u64) -> Option<[u8; 64]> {
        None
    }
}
