//! Aligned memory that kernels write without clearing it first.

use std::mem::MaybeUninit;

use decilane_dtype::{Result, error, i256};
use fearless_simd::prelude::*;

use crate::bundle::{Ints, bundle_len};
use crate::huge_pages::advise_huge_pages;
use crate::lane::{Lane, LaneType, Lanes, Word};
use crate::match_lanes;
use crate::prefetch::WriteAhead;
use crate::simd::{vectorized, with_simd};
use crate::vector::{Limbs, PADDING, Rows, interleaved, lanes};

/// A cache line, so that no vector store straddles two.
const ALIGN: usize = 64;

/// A growable buffer of any one [`Lane`] type. As scratch space it is reused for any other.
pub struct LaneVec {
    /// Its length is its capacity. The values start at `start`, a multiple of `ALIGN` in memory.
    memory: Vec<MaybeUninit<u8>>,
    start: usize,
    /// The bytes from `start` that have ever been written. They include all `len` values.
    initialized: usize,
    lane_type: LaneType,
    len: usize,
}

impl Default for LaneVec {
    fn default() -> Self {
        Self::new(LaneType::I8)
    }
}

impl LaneVec {
    /// An empty buffer, which allocates when it is first written.
    pub const fn new(lane_type: LaneType) -> Self {
        Self { memory: Vec::new(), start: 0, initialized: 0, lane_type, len: 0 }
    }

    /// An empty buffer with room for `capacity` values, or an error if memory does not allow it.
    pub fn try_with_capacity(lane_type: LaneType, capacity: usize) -> Result<Self> {
        let mut memory = Vec::new();
        memory
            .try_reserve_exact(
                (capacity.saturating_add(PADDING))
                    .saturating_mul(lane_type.byte_width())
                    .saturating_add(ALIGN),
            )
            .map_err(|_| error!(OutOfMemory, "{capacity} values do not fit in memory"))?;
        Ok(Self::in_memory(memory, lane_type))
    }

    fn in_memory(mut memory: Vec<MaybeUninit<u8>>, lane_type: LaneType) -> Self {
        // SAFETY: `MaybeUninit` needs no initialisation.
        unsafe { memory.set_len(memory.capacity()) };
        advise_huge_pages(&mut memory);
        let start = memory.as_ptr().addr().wrapping_neg() % ALIGN;
        Self { memory, start, initialized: 0, lane_type, len: 0 }
    }

    /// The type of the values.
    #[inline]
    pub fn lane_type(&self) -> LaneType {
        self.lane_type
    }

    /// The number of values.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no value.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The values.
    #[inline]
    pub fn lanes(&self) -> Lanes<'_> {
        Lanes::from_bytes(self.lane_type, self.as_ref()).expect("the values are aligned")
    }

    /// Empties the buffer, keeps its memory, and sets the type of the values to come.
    #[inline]
    pub fn reset(&mut self, lane_type: LaneType) {
        (self.lane_type, self.len) = (lane_type, 0);
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Replaces the contents by `len` arbitrary values, for the caller to overwrite.
    pub fn overwrite<T: Lane>(&mut self, len: usize) -> &mut [T] {
        self.reset(T::TYPE);
        self.grow(len)
    }

    /// Appends `len` arbitrary values, for the caller to overwrite. Panics if `T` is not of the
    /// values' size.
    pub fn grow<T: Lane>(&mut self, len: usize) -> &mut [T] {
        assert_eq!(size_of::<T>(), self.lane_type.byte_width());
        self.reserve(len);
        let (from, to) = (self.len * size_of::<T>(), (self.len + len) * size_of::<T>());
        let memory = &mut self.memory[self.start..][..to];
        memory[self.initialized.min(to)..].fill(MaybeUninit::new(0));
        self.initialized = self.initialized.max(to);
        self.len += len;
        // SAFETY: the bytes up to `to` were written before, or have just been cleared.
        bytemuck::cast_slice_mut(unsafe { memory[from..].assume_init_mut() })
    }

    /// Appends values, converting each as `as` does.
    pub fn extend_wrapping(&mut self, source: Lanes<'_>) {
        fn convert<T: Lane>(source: Lanes<'_>, target: Appender<'_, T>) {
            match_lanes!(source, |values| vectorized(
                #[inline(always)]
                move || target.map(values, Lane::wrap)
            ))
        }
        fn resize<A: Word, T: Word>(values: &[A], mut target: Appender<'_, T>) {
            let (whole, rest) = values.split_at(values.len() / PADDING * PADDING);
            let vectors = target.next(whole.len());
            with_simd!(|simd| vectors.vectors(
                simd,
                #[inline(always)]
                |row| whole.load(simd, row)
            ));
            target.next(rest.len()).map(rest, Lane::wrap);
        }
        let len = source.len();
        match (source, self.lane_type.byte_width()) {
            // The compiler's own loops for these move each limb through a scalar register.
            (Lanes::I64(values), 16) => return resize::<_, i128>(values, self.appender(len)),
            (Lanes::I64(values), 32) => return resize::<_, i256>(values, self.appender(len)),
            (Lanes::I128(values), 8) => return resize::<_, i64>(values, self.appender(len)),
            (Lanes::I128(values), 32) => return resize::<_, i256>(values, self.appender(len)),
            (Lanes::I256(values), 8) => return resize::<_, i64>(values, self.appender(len)),
            _ => {}
        }
        match self.lane_type.byte_width() {
            1 => convert::<i8>(source, self.appender(len)),
            2 => convert::<i16>(source, self.appender(len)),
            4 => convert::<i32>(source, self.appender(len)),
            8 => convert::<i64>(source, self.appender(len)),
            16 => convert::<i128>(source, self.appender(len)),
            _ => convert::<i256>(source, self.appender(len)),
        }
    }

    /// Appends `len` copies of the low bits of `value`.
    pub(crate) fn extend_repeated(&mut self, value: i256, len: usize) {
        fn repeat<T: Lane>(value: i256, target: Appender<'_, T>) {
            let value = value.wrap();
            vectorized(
                #[inline(always)]
                move || target.fill(std::iter::repeat(value)),
            );
        }
        match self.lane_type.byte_width() {
            1 => repeat::<i8>(value, self.appender(len)),
            2 => repeat::<i16>(value, self.appender(len)),
            4 => repeat::<i32>(value, self.appender(len)),
            8 => repeat::<i64>(value, self.appender(len)),
            16 => repeat::<i128>(value, self.appender(len)),
            _ => repeat::<i256>(value, self.appender(len)),
        }
    }

    /// Room for up to `len` more values.
    #[inline]
    pub(crate) fn appender<T: Lane>(&mut self, len: usize) -> Appender<'_, T> {
        assert_eq!(size_of::<T>(), self.lane_type.byte_width());
        let room = len.next_multiple_of(PADDING);
        self.reserve(room);
        let spare =
            &mut self.memory[self.start + self.len * size_of::<T>()..][..room * size_of::<T>()];
        // SAFETY: `spare` is as long as `room` values, and starts a whole number of values after an
        // address that is aligned for every lane type.
        let slots = unsafe { std::slice::from_raw_parts_mut(spare.as_mut_ptr().cast(), room) };
        let (first, initialized) = (self.len, &mut self.initialized);
        Appender { slots, count: len, first, len: &mut self.len, initialized }
    }

    /// Afterwards the memory exists, even for no values, so its start is aligned.
    #[inline]
    fn reserve(&mut self, additional: usize) {
        let needed =
            self.len.saturating_add(additional).saturating_mul(self.lane_type.byte_width());
        if needed > self.memory.len() - self.start || self.memory.is_empty() {
            self.reallocate(needed);
        }
    }

    #[cold]
    fn reallocate(&mut self, needed: usize) {
        let capacity = needed.max(self.as_ref().len() * 2).saturating_add(ALIGN);
        let mut grown = Self::in_memory(Vec::with_capacity(capacity), self.lane_type);
        let bytes = self.as_ref();
        grown.memory[grown.start..][..bytes.len()].write_copy_of_slice(bytes);
        (grown.initialized, grown.len) = (bytes.len(), self.len);
        *self = grown;
    }
}

impl AsRef<[u8]> for LaneVec {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        let bytes = &self.memory[self.start..][..self.len * self.lane_type.byte_width()];
        // SAFETY: `len` only grows over values that have been written, and lanes have no padding.
        unsafe { bytes.assume_init_ref() }
    }
}

impl std::fmt::Debug for LaneVec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.lanes().fmt(f)
    }
}

/// The unwritten end of a [`LaneVec`]. Its methods are the loops of the kernels.
pub(crate) struct Appender<'a, T> {
    /// One for each of `count` values, and more to fill the last vector.
    slots: &'a mut [MaybeUninit<T>],
    count: usize,
    /// The position of the first slot in the buffer.
    first: usize,
    len: &'a mut usize,
    initialized: &'a mut usize,
}

impl<T: Lane> Appender<'_, T> {
    /// The number of values, rounded up to whole vectors.
    #[inline(always)]
    pub(crate) fn room(&self) -> usize {
        self.slots.len()
    }

    /// The next `len` slots, for a loop that works in pieces. All but the last are whole vectors.
    #[inline(always)]
    pub(crate) fn next(&mut self, len: usize) -> Appender<'_, T> {
        let written = *self.len - self.first;
        Appender {
            slots: &mut self.slots[written..][..len.next_multiple_of(PADDING)],
            count: len,
            first: *self.len,
            len: self.len,
            initialized: self.initialized,
        }
    }

    #[inline(always)]
    pub(crate) fn fill(self, values: impl Iterator<Item = T>) {
        self.write(values, |value| value);
    }

    #[inline(always)]
    pub(crate) fn map<A: Copy>(self, a: &[A], mut row: impl FnMut(A) -> T) {
        self.write(
            a.iter(),
            #[inline(always)]
            |&a| row(a),
        );
    }

    #[inline(always)]
    pub(crate) fn zip<A: Copy, B: Copy>(self, a: &[A], b: &[B], mut row: impl FnMut(A, B) -> T) {
        self.write(
            a.iter().zip(b),
            #[inline(always)]
            |(&a, &b)| row(a, b),
        );
    }

    // `row` is called here and not through `Iterator::map`, whose `next` might not be inlined and
    // would then lose the level's features.
    #[inline(always)]
    pub(crate) fn write<I: Iterator>(self, items: I, mut row: impl FnMut(I::Item) -> T) {
        let mut written = 0;
        for (slot, item) in self.slots[..self.count].iter_mut().zip(items) {
            slot.write(row(item));
            written += 1;
        }
        *self.len = self.first + written;
        *self.initialized = (*self.initialized).max(*self.len * size_of::<T>());
    }
}

impl<T: Word> Appender<'_, T> {
    /// Writes the vector of rows that `rows` gives for each position.
    #[inline(always)]
    pub(crate) fn vectors<S: Simd>(self, _simd: S, mut rows: impl FnMut(usize) -> Limbs<S>) {
        let ahead = WriteAhead::new();
        for vector in 0..self.slots.len() / lanes::<S>() {
            let row = vector * lanes::<S>();
            let slots = &mut self.slots[row..][..lanes::<S>()];
            ahead.of(slots);
            store::<S, T>(rows(row), slots);
        }
        self.finish();
    }

    /// Writes the vector that `words` gives for each position among the values' words.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(crate) fn words<S: Simd>(self, _simd: S, mut words: impl FnMut(usize) -> S::i64s) {
        for (index, slots) in as_words(self.slots).chunks_exact_mut(lanes::<S>()).enumerate() {
            slots.write_copy_of_slice(words(index * lanes::<S>()).as_slice());
        }
        self.finish();
    }

    /// As [`vectors`](Self::vectors), a bundle at a time.
    #[inline(always)]
    pub(crate) fn bundles<S: Simd>(self, mut rows: impl FnMut(usize) -> [Ints<S>; 4]) {
        let ahead = WriteAhead::new();
        for (index, slots) in self.slots.chunks_exact_mut(bundle_len::<S>()).enumerate() {
            ahead.of(slots);
            let [a, b, c, d] = rows(index * bundle_len::<S>());
            for way in 0..a.0.len() {
                let slots = &mut slots[way * lanes::<S>()..][..lanes::<S>()];
                store::<S, T>([a.0[way], b.0[way], c.0[way], d.0[way]], slots);
            }
        }
        self.finish();
    }

    #[inline(always)]
    fn finish(self) {
        *self.len = self.first + self.count;
        *self.initialized = (*self.initialized).max(*self.len * size_of::<T>());
    }
}

/// As [`Appender::vectors`], for `N` buffers side by side that take equally many values.
#[inline(always)]
pub(crate) fn fill_vectors<S: Simd, T: Word, const N: usize>(
    _simd: S,
    targets: [Appender<'_, T>; N],
    mut rows: impl FnMut(usize) -> [Limbs<S>; N],
) {
    let len = targets[0].slots.len();
    assert!(targets.iter().all(|target| target.slots.len() == len));
    let ahead = WriteAhead::new();
    for vector in 0..len / lanes::<S>() {
        let row = vector * lanes::<S>();
        let vectors = rows(row);
        for index in 0..N {
            let slots = &mut targets[index].slots[row..][..lanes::<S>()];
            ahead.of(slots);
            store::<S, T>(vectors[index], slots);
        }
    }
    for target in targets {
        target.finish();
    }
}

#[inline(always)]
fn as_words<T: Word>(slots: &mut [MaybeUninit<T>]) -> &mut [MaybeUninit<i64>] {
    // SAFETY: a `Word` is `LIMBS` words with no padding, and is at least as aligned as one.
    unsafe { std::slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), slots.len() * T::LIMBS) }
}

/// Fills every slot. Panics unless there is one for each lane.
#[inline(always)]
fn store<S: Simd, T: Word>(limbs: Limbs<S>, slots: &mut [MaybeUninit<T>]) {
    assert_eq!(slots.len(), lanes::<S>());
    let words = as_words(slots);
    let vectors = interleaved::<S, T>(limbs);
    for limb in 0..T::LIMBS {
        words[limb * lanes::<S>()..][..lanes::<S>()].write_copy_of_slice(vectors[limb].as_slice());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_keeps_values_and_alignment() {
        let mut buffer = LaneVec::new(LaneType::I128);
        assert!(buffer.grow::<i128>(0).is_empty());
        let expected: Vec<i128> = (-500..500).collect();
        for chunk in expected.chunks(7) {
            let narrow: Vec<i16> = chunk.iter().map(|&value| value as i16).collect();
            buffer.extend_wrapping(Lanes::I16(&narrow));
            assert_eq!(buffer.as_ref().as_ptr().addr() % ALIGN, 0);
        }
        assert_eq!(buffer.lanes().reinterpret::<i128>().unwrap(), expected);
    }

    #[test]
    fn impossible_capacity_is_an_error() {
        assert!(LaneVec::try_with_capacity(LaneType::I256, usize::MAX / 2).is_err());
    }
}
