//! Byte parts and compression alone, through the public API.

use decilane::vortex::{Compressor, Edition};
use decilane::{Array, ArrayRef, CompareOp, ConstantArray, DecimalArray, DecimalByteParts};
use decilane_benches::{SETS, reuse_large_buffers};
use divan::Bencher;
use divan::counter::ItemsCount;

const ROWS: [usize; 3] = [1024, 8192, 65_536];

/// The positions of the sets that are stored as `i128` and as `i256`.
const WIDE_SETS: [usize; 2] = [3, 4];

fn main() {
    reuse_large_buffers();
    divan::main();
}

fn whole(set: usize, rows: usize) -> DecimalArray {
    SETS[set].general.uniform(rows, 1).execute().expect("decimals")
}

fn parts(set: usize, rows: usize) -> ArrayRef {
    DecimalByteParts::encode(&whole(set, rows)).expect("parts").into_array()
}

#[divan::bench(consts = WIDE_SETS, args = ROWS)]
fn split<const SET: usize>(bencher: Bencher, rows: usize) {
    let array = whole(SET, rows);
    bencher.counter(ItemsCount::new(rows)).bench(|| DecimalByteParts::encode(&array));
}

#[divan::bench(consts = WIDE_SETS, args = ROWS)]
fn assemble<const SET: usize>(bencher: Bencher, rows: usize) {
    let array = parts(SET, rows);
    bencher.counter(ItemsCount::new(rows)).bench(|| array.execute::<DecimalArray>());
}

#[divan::bench(args = ROWS)]
fn compare_i256_parts_with_constant(bencher: Bencher, rows: usize) {
    let array = parts(4, rows);
    let constant = ConstantArray::new(array.scalar_at(0).expect("a row"), rows).into_array();
    bencher
        .counter(ItemsCount::new(rows))
        .bench(|| decilane::compare(&array, &constant, CompareOp::Lt));
}

#[divan::bench(args = ROWS)]
fn add_i256_parts(bencher: Bencher, rows: usize) {
    let array = parts(4, rows);
    bencher.counter(ItemsCount::new(rows)).bench(|| decilane::add(&array, &array));
}

fn compress(bencher: Bencher, array: ArrayRef, edition: Edition) {
    let compressor = Compressor::new(edition);
    bencher
        .counter(ItemsCount::new(array.len()))
        .bench(|| compressor.compress(&array).expect("it compresses"));
}

#[divan::bench(sample_count = 10)]
fn compress_money_uniform(bencher: Bencher) {
    compress(bencher, SETS[0].general.uniform(1 << 20, 1), Edition::default());
}

#[divan::bench(sample_count = 10)]
fn compress_money_mixed_with_nulls(bencher: Bencher) {
    let shape = decilane_benches::Shape { null_share: 0.1, ..SETS[0].general };
    compress(bencher, shape.mixed(1 << 20, 1), Edition::default());
}

#[divan::bench(sample_count = 10)]
fn compress_money_price_list(bencher: Bencher) {
    let picks = Vec::from_iter(
        (0..1u64 << 20).map(|row| (row * row).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54),
    );
    let prices =
        SETS[0].general.uniform(1024, 1).take(&decilane::PrimitiveArray::from(picks).into());
    compress(bencher, prices.expect("in bounds"), Edition::default());
}

#[divan::bench(sample_count = 10)]
fn compress_i256_mixed(bencher: Bencher) {
    compress(
        bencher,
        SETS[4].general.mixed(1 << 20, 1),
        "preview2026.11.0".parse().expect("an edition"),
    );
}
