//! The output of `flatc --rust wire.fbs`.

#[allow(unsafe_code, unsafe_op_in_unsafe_fn, unused, unreachable_pub, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod wire_generated;

use decilane_dtype::{Result, error};
use flatbuffers::{Follow, Verifiable, VerifierOptions};
pub(crate) use wire_generated::*;

/// The most levels of a type or an array.
const MAX_DEPTH: usize = 64;

/// Verifies a FlatBuffer. Tables may be shared, so a small one could unfold into a huge tree: the
/// limits grow only with its size.
pub(crate) fn verified<'a, T: Follow<'a> + Verifiable + 'a>(
    bytes: &'a [u8],
    what: &str,
) -> Result<T::Inner> {
    let limits = VerifierOptions {
        max_depth: MAX_DEPTH,
        max_tables: bytes.len() / 4,
        max_apparent_size: bytes.len().saturating_mul(16),
        ignore_missing_null_terminator: false,
    };
    flatbuffers::root_with_opts::<T>(&limits, bytes).map_err(|cause| {
        let cause = cause.to_string();
        error!(InvalidData, "{what} is damaged: {}", cause.lines().next().unwrap_or_default())
    })
}
