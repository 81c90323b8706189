//! The output of `flatc --rust file.fbs`.

#[allow(unsafe_code, unsafe_op_in_unsafe_fn, unused, unreachable_pub, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod file_generated;

pub(crate) use file_generated::*;
