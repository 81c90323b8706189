//! A host program may change its thread's floating-point mode. No result depends on that.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

use decilane_array::{Array, Batch, CastOptions, DecimalArray, PrimitiveArray, cast, round};
use decilane_conformance::check_array;
use decilane_dtype::{Rounding, i256};
use decilane_expr::Query;
use rstest::rstest;

unsafe extern "C" {
    safe fn fesetround(mode: i32) -> i32;
    safe fn fegetround() -> i32;
}

/// The three directed modes of `fenv.h` are these multiples of one bit.
fn set_mode(multiple: i32) -> i32 {
    let mode = multiple << if cfg!(target_arch = "x86_64") { 10 } else { 22 };
    assert_eq!(fesetround(mode), 0);
    mode
}

#[rstest]
fn decimals_are_exact_and_the_mode_is_kept(#[values(1, 2, 3)] multiple: i32) {
    let mode = set_mode(multiple);
    let amounts = DecimalArray::parse(["1.75", "-1.75"].map(Some), "decimal(9,2)".parse().unwrap());
    let rounded = round(&amounts.unwrap().into_array(), 0, Rounding::HalfUp).unwrap();
    let shown = Vec::from_iter(rounded.to_scalars().unwrap().iter().map(ToString::to_string));
    assert_eq!(shown, ["2", "-2"]);

    // Each of these widths is divided by another method.
    for bits in [30, 55, 100] {
        let noise = |row: i128| row.wrapping_mul(0x2545_f491_4f6c_dd1d_9e37_79b9_7f4a_7c15);
        let values = Vec::from_iter((1..70).map(|row| i256::from(noise(row) >> (127 - bits))));
        let dtype = "decimal(38,6)".parse().unwrap();
        let array = DecimalArray::try_new(values, dtype, decilane_array::Validity::NonNullable);
        check_array(&array.unwrap().into_array());
    }
    assert_eq!(fegetround(), mode);
}

#[rstest]
fn floats_are_the_nearest(#[values(1, 2, 3)] multiple: i32) {
    set_mode(multiple);
    let tenths = DecimalArray::parse(["0.1", "0.3"].map(Some), "decimal(2,1)".parse().unwrap());
    let floats = cast(&tenths.unwrap().into_array(), &"f64".parse().unwrap(), CastOptions::new());
    let floats = floats.unwrap();
    assert_eq!(*floats.execute::<PrimitiveArray>().unwrap().buffer::<f64>().unwrap(), [0.1, 0.3]);

    let batch = Batch::from_columns([("x", floats)]).unwrap();
    let query = Query::parse(["x + 0.2 as y"]).unwrap().filter("x = 0.1 or x = 0.3").unwrap();
    let sums = query.plan(batch.schema()).unwrap().evaluate(&batch).unwrap();
    let sums = sums.columns()[0].execute::<PrimitiveArray>().unwrap();
    assert_eq!(*sums.buffer::<f64>().unwrap(), [0.30000000000000004, 0.5]);
}
