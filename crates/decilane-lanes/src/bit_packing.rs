//! Safe calls to the FastLanes kernels, for a bit width that is known only at run time.

use fastlanes::BitPacking;

use crate::{BLOCK_LEN, Lane};

macro_rules! by_size {
    ($lane:ty, $kernel:ident($width:expr, $input:expr, $output:expr)) => {{
        use bytemuck::{cast_slice, cast_slice_mut};
        match size_of::<$lane>() {
            1 => u8::$kernel($width, cast_slice($input), cast_slice_mut($output)),
            2 => u16::$kernel($width, cast_slice($input), cast_slice_mut($output)),
            4 => u32::$kernel($width, cast_slice($input), cast_slice_mut($output)),
            _ => u64::$kernel($width, cast_slice($input), cast_slice_mut($output)),
        }
    }};
}

fn check_sizes<T>(width: usize, values: &[T], packed: &[T]) {
    assert!(size_of::<T>() <= 8 && width <= 8 * size_of::<T>());
    assert!(values.len() == BLOCK_LEN && size_of_val(packed) == width * BLOCK_LEN / 8);
}

/// Packs the low `width` bits of a whole block. Panics unless `packed` has just room for them.
pub fn pack_block<T: Lane>(width: usize, values: &[T], packed: &mut [T]) {
    check_sizes(width, values, packed);
    // SAFETY: the kernels require only the lengths that have just been checked.
    unsafe { by_size!(T, unchecked_pack(width, values, packed)) }
}

/// Undoes [`pack_block`], extending each value with zeros.
pub fn unpack_block<T: Lane>(width: usize, packed: &[T], values: &mut [T]) {
    check_sizes(width, values, packed);
    // SAFETY: the kernels require only the lengths that have just been checked.
    unsafe { by_size!(T, unchecked_unpack(width, packed, values)) }
}
