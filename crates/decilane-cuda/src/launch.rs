//! The arguments and grid of each kernel, as `kernels/kernels.cu` expects them.

use bytemuck::{Pod, Zeroable};
use decilane_dtype::{PType, Result, bail};

pub(crate) const THREADS: usize = 256;
const STEPS: usize = 4;
pub(crate) const SUM_WORDS: usize = 5;

/// Enough to fill the largest device, and few enough that their atomic additions cost nothing.
const SUM_BLOCKS: u64 = 1024;

/// Up to here, a grid has fewer than 2^31 blocks, and no partial sum outgrows 63 bits.
const MAX_ROWS: u64 = 1 << 37;

pub(crate) const KERNELS: [&str; 10] = [
    "add_128",
    "add_128_to_256",
    "add_256",
    "add_any",
    "assemble",
    "convert",
    "intersect",
    "patch",
    "sum",
    "unpack",
];

pub(crate) fn check_rows(len: usize) -> Result<()> {
    if len as u64 > MAX_ROWS {
        bail!(InvalidArgument, "an array on the GPU has at most {MAX_ROWS} rows, not {len}");
    }
    Ok(())
}

/// The work items in rows of `size` bytes: one for each row, or two for 256 bits.
pub(crate) fn items(rows: usize, size: usize) -> u64 {
    rows as u64 * size.div_ceil(16) as u64
}

/// The one argument of a kernel.
pub(crate) trait Launch: Pod {
    fn kernel(&self) -> &'static str;

    /// The number of blocks, each of [`THREADS`] threads.
    fn blocks(&self) -> u64;
}

fn blocks_for(items: u64) -> u64 {
    items.div_ceil((THREADS * STEPS) as u64)
}

/// One 64-bit word for each row: the integer at `address + row * stride`, plus `reference`, wrapped
/// and extended by two shifts.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Column {
    address: u64,
    stride: u64,
    reference: u64,
    shift_left: u32,
    shift_right: u32,
    is_signed: u64,
}

impl Column {
    pub(crate) fn new(address: u64, stride: usize, ptype: PType, reference: u64) -> Self {
        let unused = 64 - 8 * ptype.byte_width() as u32;
        Self {
            address,
            stride: stride as u64,
            reference,
            shift_left: unused,
            shift_right: unused,
            is_signed: ptype.is_signed_int().into(),
        }
    }

    /// The word above this one in a signed number.
    pub(crate) fn sign(self) -> Self {
        Self { shift_right: 63, is_signed: 1, ..self }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Assemble {
    /// Least significant first.
    pub words: [Column; 4],
    pub output: u64,
    pub units: u64,
    pub is_256: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Convert {
    pub input: Column,
    pub output: u64,
    pub size: u64,
    pub rows: u64,
    pub is_zigzag: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Unpack {
    pub packed: u64,
    pub width: u64,
    pub offset: u64,
    pub output: u64,
    pub size: u64,
    pub rows: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Patch {
    pub indices: Column,
    pub values: Column,
    pub count: u64,
    pub offset: u64,
    pub output: u64,
    pub size: u64,
    pub rows: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Intersect {
    pub lhs: u64,
    pub rhs: u64,
    pub output: u64,
    pub units: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Add {
    pub lhs: u64,
    pub lhs_size: u64,
    pub rhs: u64,
    pub rhs_size: u64,
    pub output: u64,
    pub output_size: u64,
    pub items: u64,
    pub is_sub: u64,
    /// The greatest result that fits.
    pub greatest: [u64; 4],
    pub validity: u64,
    pub first_failure: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sum {
    pub values: u64,
    pub size: u64,
    pub items: u64,
    pub validity: u64,
    pub totals: u64,
}

macro_rules! one_pass {
    ($($arguments:ty: $kernel:literal over $items:ident),+) => {$(
        impl Launch for $arguments {
            fn kernel(&self) -> &'static str {
                $kernel
            }

            fn blocks(&self) -> u64 {
                blocks_for(self.$items)
            }
        }
    )+};
}

one_pass!(
    Assemble: "assemble" over units,
    Convert: "convert" over rows,
    Unpack: "unpack" over rows,
    Patch: "patch" over count,
    Intersect: "intersect" over units
);

impl Launch for Add {
    fn kernel(&self) -> &'static str {
        match (self.lhs_size, self.rhs_size, self.output_size) {
            (16, 16, 16) => "add_128",
            (16, 16, 32) => "add_128_to_256",
            (32, 32, 32) => "add_256",
            _ => "add_any",
        }
    }

    fn blocks(&self) -> u64 {
        blocks_for(self.items)
    }
}

impl Launch for Sum {
    fn kernel(&self) -> &'static str {
        "sum"
    }

    fn blocks(&self) -> u64 {
        blocks_for(self.items).min(SUM_BLOCKS)
    }
}
