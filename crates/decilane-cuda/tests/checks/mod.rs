//! Checks against big integers, shared by the simulator, the GPU tests and `gpu_check`.

mod arithmetic;
mod columns;
mod reassembly;

pub(crate) use arithmetic::*;
pub(crate) use reassembly::*;

/// Calls a macro with the name of every check.
macro_rules! with_every_check {
    ($macro:ident) => {
        $macro!(
            every_layout_of_parts,
            every_packed_width,
            encoded_parts_and_their_slices,
            chunks_of_any_kind,
            what_the_compressor_writes,
            only_compressed_bytes_cross_the_bus,
            a_single_part_keeps_its_buffer,
            a_decoder_of_ones_own,
            arrow_layout,
            add_and_sub_in_every_storage,
            the_first_valid_overflow_is_named,
            sums_in_every_storage,
            only_the_final_total_must_fit,
            refusals_name_their_cause
        );
    };
}
pub(crate) use with_every_check;
