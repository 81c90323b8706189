//! Loops over many short pieces of one text.
//!
//! They read and write whole vectors, past the end of a piece, so that no branch depends on its
//! length. A text must therefore have [`TEXT_PADDING`] bytes after its last piece.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use crate::simd::{vectorized, with_simd};

/// The bytes that must follow the last piece of a text.
pub const TEXT_PADDING: usize = 64;

/// A piece of a text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    /// Its first byte.
    pub start: u32,
    /// Its bytes.
    pub len: u32,
}

impl Span {
    /// Its bytes in the text.
    #[inline(always)]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..][..self.len as usize]
    }

    /// Whether any of its bytes is [marked](mark_bytes).
    #[inline]
    pub fn has_marks(self, marks: &[u64]) -> bool {
        let (start, len) = (self.start as usize, self.len as usize);
        let in_window = |done: usize| {
            let word = (start + done) / 64;
            let both = u128::from(marks[word]) | u128::from(marks[word + 1]) << 64;
            let window = (both >> (start % 64)) as u64;
            window.unbounded_shl(64 - (len - done).min(64) as u32) != 0
        };
        in_window(0) || (len > 64 && (64..len).step_by(64).any(in_window))
    }

    /// Writes it at `at`, and up to [`TEXT_PADDING`] arbitrary bytes after it. Returns its end.
    #[inline(always)]
    fn copy(self, text: &[u8], target: &mut [u8], at: usize) -> usize {
        let (start, len) = (self.start as usize, self.len as usize);
        if len <= TEXT_PADDING {
            target[at..at + TEXT_PADDING].copy_from_slice(&text[start..start + TEXT_PADDING]);
        } else {
            target[at..at + len].copy_from_slice(self.of(text));
        }
        at + len
    }
}

/// Appends the pieces to `joined`, and where each ends to `offsets`.
pub fn join_spans(text: &[u8], spans: &[Span], joined: &mut Vec<u8>, offsets: &mut Vec<i64>) {
    vectorized(
        #[inline(always)]
        move || {
            let (mut end, earlier) = (joined.len(), offsets.len());
            let len: usize = spans.iter().map(|span| span.len as usize).sum();
            joined.resize(end + len + TEXT_PADDING, 0);
            offsets.resize(earlier + spans.len(), 0);
            let target = &mut joined[..];
            for (span, offset) in spans.iter().zip(&mut offsets[earlier..]) {
                end = span.copy(text, target, end);
                *offset = end as i64;
            }
            joined.truncate(end);
        },
    )
}

/// The cells of one column.
#[derive(Clone, Copy)]
pub struct SpanColumn<'a> {
    /// The text that they lie in.
    pub text: &'a [u8],
    /// One for each row.
    pub spans: &'a [Span],
}

/// Writes a line for each row, with a delimiter between its cells, over the start of `lines`, which
/// grows if it has to. Returns their length. There is at least one column.
pub fn join_lines(columns: &[SpanColumn<'_>], delimiter: u8, lines: &mut Vec<u8>) -> usize {
    vectorized(
        #[inline(always)]
        move || {
            let spans = columns.iter().flat_map(|column| column.spans);
            let len: usize = spans.map(|span| span.len as usize + 1).sum();
            lines.resize(lines.len().max(len + TEXT_PADDING), 0);
            let (lines, mut end) = (&mut lines[..], 0);
            for row in 0..columns[0].spans.len() {
                for column in columns {
                    end = column.spans[row].copy(column.text, lines, end) + 1;
                    lines[end - 1] = delimiter;
                }
                lines[end - 1] = b'\n';
            }
            len
        },
    )
}

/// The most digits of a plain number: `-?digits[mark digits]`, without leading zeros.
#[derive(Clone, Copy, Debug)]
pub struct DigitLimits {
    /// Of a number with no mark.
    pub whole: u32,
    /// Before the mark.
    pub integer: u32,
    /// After the mark.
    pub fraction: u32,
    /// The decimal mark.
    pub mark: u8,
}

/// How many of the first pieces are empty, or plain numbers of under 64 bytes within the limits.
pub fn count_plain_numbers(text: &[u8], spans: &[Span], limits: DigitLimits) -> usize {
    with_simd!(|simd| {
        for (row, &span) in spans.iter().enumerate() {
            if !is_plain_number(simd, text, span, limits) && span.len > 0 {
                return row;
            }
        }
        spans.len()
    })
}

#[inline(always)]
fn is_plain_number<S: Simd>(simd: S, text: &[u8], span: Span, limits: DigitLimits) -> bool {
    let cell: &[u8; 64] = text[span.start as usize..].first_chunk().expect("the text is padded");
    let sign_len = u32::from(cell[0] == b'-');
    let digits = (u8x64::load_array_ref(simd, cell) - b'0').simd_le(9).to_bitmask();
    let others = !(digits | u64::from(sign_len)) | u64::MAX << (span.len % 64);
    let mark_at = others.trailing_zeros();
    let next_other = (others & others.wrapping_sub(1)).trailing_zeros();

    let starts_with_zero = cell[sign_len as usize] == b'0';
    let written = mark_at.wrapping_sub(sign_len);
    let is_integer_sound = (written > 0) & (!starts_with_zero | (written == 1));
    let integer_digits = written.wrapping_sub(starts_with_zero.into());
    let is_whole = (mark_at == span.len) & (integer_digits <= limits.whole);
    let has_fraction = (cell[mark_at as usize % 64] == limits.mark)
        & (next_other == span.len)
        & (integer_digits <= limits.integer)
        & (span.len.wrapping_sub(mark_at + 2) < limits.fraction);
    (span.len < 64) & is_integer_sound & (is_whole | has_fraction)
}

/// One bit for each byte of a padded text, set if it is one of `wanted`, and a spare word.
pub fn mark_bytes<const N: usize>(text: &[u8], wanted: [u8; N]) -> Vec<u64> {
    let mut marks = vec![0; text.len() / 64 + 1];
    let slots = &mut marks[..];
    with_simd!(|simd| {
        for (slot, bytes) in slots.iter_mut().zip(text.as_chunks::<64>().0) {
            let bytes = u8x64::load_array_ref(simd, bytes);
            for byte in wanted {
                *slot |= bytes.simd_eq(byte).to_bitmask();
            }
        }
    });
    marks
}

/// As `==`, without a call. Pieces that overlap cover any length.
#[inline(always)]
pub fn are_equal(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn at_both_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        len if len != b.len() => false,
        ..=1 => a.first() == b.first(),
        2..=3 => at_both_ends::<2>(a, b),
        4..=7 => at_both_ends::<4>(a, b),
        8..=16 => at_both_ends::<8>(a, b),
        17..=32 => at_both_ends::<16>(a, b),
        33..=64 => at_both_ends::<32>(a, b),
        _ => a == b,
    }
}
