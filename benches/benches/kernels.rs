//! Our kernels alone, through the public API. `versus` runs them beside their peers.

use decilane::{ArrayRef, CastOptions, CompareOp, DType, Nullability, Result, Rounding};
use decilane_benches::{SETS, divisor, reuse_large_buffers};
use divan::Bencher;
use divan::counter::ItemsCount;

const ROWS: [usize; 2] = [1024, 65_536];
const TEXT: DType = DType::Utf8(Nullability::Nullable);

fn main() {
    reuse_large_buffers();
    divan::main();
}

fn run<T>(bencher: Bencher, rows: usize, kernel: impl Fn() -> Result<T> + Sync) {
    bencher.counter(ItemsCount::new(rows)).bench(|| kernel().expect("the data has no failing row"));
}

fn pair(shape: decilane_benches::Shape, rows: usize) -> (ArrayRef, ArrayRef) {
    (shape.uniform(rows, 1), shape.uniform(rows, 2))
}

#[divan::bench(args = ROWS)]
fn add_decimal_i64_nonnull(bencher: Bencher, rows: usize) {
    let (a, b) = pair(SETS[0].general, rows);
    run(bencher, rows, || decilane::add(&a, &b));
}

#[divan::bench(args = ROWS)]
fn add_decimal_i128_nullable(bencher: Bencher, rows: usize) {
    let (a, b) = pair(SETS[3].general, rows);
    run(bencher, rows, || decilane::add(&a, &b));
}

#[divan::bench(args = ROWS)]
fn mul_decimal_i64_nonnull(bencher: Bencher, rows: usize) {
    let (a, b) = pair(SETS[0].factors, rows);
    run(bencher, rows, || decilane::mul(&a, &b));
}

#[divan::bench(args = ROWS)]
fn div_decimal_i256_nonnull(bencher: Bencher, rows: usize) {
    let (a, b) = pair(SETS[4].factors, rows);
    run(bencher, rows, || decilane::div(&a, &b));
}

#[divan::bench(args = ROWS)]
fn div_decimal_i128_constant(bencher: Bencher, rows: usize) {
    let (a, b) = (SETS[3].factors.uniform(rows, 1), divisor(rows));
    run(bencher, rows, || decilane::div(&a, &b));
}

#[divan::bench(args = ROWS)]
fn round_decimal_i64_half_even(bencher: Bencher, rows: usize) {
    let a = SETS[1].general.uniform(rows, 1);
    run(bencher, rows, || decilane::round(&a, 0, Rounding::HalfEven));
}

#[divan::bench(args = ROWS)]
fn compare_decimal_i128_nullable(bencher: Bencher, rows: usize) {
    let (a, b) = pair(SETS[3].general, rows);
    run(bencher, rows, || decilane::compare(&a, &b, CompareOp::Lt));
}

#[divan::bench(args = ROWS)]
fn sum_decimal_i256_nonnull(bencher: Bencher, rows: usize) {
    let a = SETS[4].general.uniform(rows, 1);
    run(bencher, rows, || decilane::sum(&a));
}

#[divan::bench(args = ROWS)]
fn format_decimal_i64(bencher: Bencher, rows: usize) {
    let a = SETS[0].general.uniform(rows, 1);
    run(bencher, rows, || decilane::cast(&a, &TEXT, CastOptions::new()));
}

#[divan::bench(args = ROWS)]
fn parse_decimal_i64(bencher: Bencher, rows: usize) {
    let a = SETS[0].general.uniform(rows, 1);
    let texts = decilane::cast(&a, &TEXT, CastOptions::new()).expect("text");
    run(bencher, rows, || decilane::cast(&texts, a.dtype(), CastOptions::new()));
}
