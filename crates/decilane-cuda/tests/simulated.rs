//! The whole crate, and the kernels' source, on a driver that runs them on the host.

#![cfg(target_os = "linux")]

mod checks;

use std::process::Command;
use std::sync::LazyLock;

use decilane_array::{Array, ArrayRef, ConstantArray, PrimitiveArray, Validity};
use decilane_byte_parts::DecimalByteParts;
use decilane_cuda::Gpu;
use decilane_dtype::{DType, DecimalDType, ErrorKind, NumericOp, NumericOptions, PType, Scalar};
use decilane_encodings::internal::{BitPackedArrayInternals, Patches};
use decilane_encodings::{BitPackedArray, ZigZagArray};
use libloading::Library;

// The devices of `simulator/driver.c`.
const USUAL: usize = 0;
const TOO_OLD: usize = 1;
const WITHOUT_POOLS: usize = 2;
const VAST: usize = 3;

/// Once it is loaded, the loader answers cudarc's request for `libcuda.so` with it.
static DRIVER: LazyLock<Library> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/simulator/build");
    assert!(Command::new("sh").arg(script).arg(directory.path()).status().unwrap().success());
    // SAFETY: the library runs no code when it is loaded.
    unsafe { Library::new(directory.path().join("libcuda.so")) }.unwrap()
});

fn open(ordinal: usize) -> Gpu {
    LazyLock::force(&DRIVER);
    let gpu = Gpu::open(ordinal).unwrap();
    assert!(gpu.name().starts_with("host simulator"));
    gpu
}

fn simulate_machine(driver_version: i32, has_devices: bool) {
    // SAFETY: that is the function's signature.
    let simulate = unsafe { DRIVER.get::<extern "C" fn(i32, i32)>("simulate_machine") };
    simulate.unwrap()(driver_version, has_devices.into());
}

fn simulate_memory_for(allocations: i32) {
    // SAFETY: that is the function's signature.
    let simulate = unsafe { DRIVER.get::<extern "C" fn(i32)>("simulate_memory_for") };
    simulate.unwrap()(allocations);
}

fn live_buffers(gpu: &Gpu) -> i64 {
    // SAFETY: a simulated stream is this counter, and no other thread is using it.
    unsafe { *gpu.stream().cast() }
}

macro_rules! tests {
    ($($check:ident),+) => {$(
        #[test]
        fn $check() {
            let gpu = open(USUAL);
            let before = live_buffers(&gpu);
            checks::$check(&gpu);
            assert_eq!(live_buffers(&gpu), before);
        }
    )+};
}

checks::with_every_check!(tests);

fn wide_parts() -> ArrayRef {
    let msp = PrimitiveArray::from_iter([Some(-1i32), None, Some(7)]);
    let lower = PrimitiveArray::from(vec![1u64, 2, u64::MAX]);
    let (msp, lower) =
        (ZigZagArray::encode(&msp).unwrap(), BitPackedArray::encode(&lower, 2).unwrap());
    let dtype = DecimalDType::try_new(38, 0).unwrap();
    DecimalByteParts::try_new_with_lower_parts(msp.into(), vec![lower.into()], dtype)
        .unwrap()
        .into()
}

/// Twice the sum of `wide_parts`: 2 * (-2^64 + 1 + 8 * 2^64 - 1).
const DOUBLED_SUM: u128 = 14 << 64;

fn doubled_sum(gpu: &Gpu) -> decilane_dtype::Result<String> {
    let array = gpu.upload(&wide_parts())?;
    Ok(array.add(&array)?.to_arrow_layout()?.sum()?.to_string())
}

#[test]
fn what_is_missing_or_too_old_is_named() {
    for (version, has_devices, ordinal, cause) in [
        (11_080, true, USUAL, "the driver is for CUDA 11.8"),
        (12_000, false, USUAL, "there is no CUDA device 0; the driver sees 0"),
        (13_000, true, usize::MAX, "the driver sees 4"),
        (13_010, true, TOO_OLD, "compute capability 7.0"),
    ] {
        simulate_machine(version, has_devices);
        let error = Gpu::open(ordinal).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device);
        assert!(error.message().contains(cause), "{error}");
    }
}

#[test]
fn a_device_without_memory_pools_works() {
    assert_eq!(doubled_sum(&open(WITHOUT_POOLS)).unwrap(), DOUBLED_SUM.to_string());
}

#[test]
fn the_callers_context_is_left_as_it_was() {
    use cudarc::driver::{CudaContext, result};

    let current = || result::ctx::get_current().unwrap();
    drop(open(USUAL));
    assert_eq!(current(), None);

    let own = CudaContext::new(VAST).unwrap();
    let mut gpu = open(USUAL);
    let callers = own.cu_ctx().addr();
    gpu.decoders().register("vortex.zigzag", move |array, gpu| {
        assert!(current().is_some_and(|context| context.addr() != callers));
        gpu.upload_integers(&array.execute::<PrimitiveArray>()?.into_array())
    });
    assert_eq!(doubled_sum(&gpu).unwrap(), DOUBLED_SUM.to_string());
    assert_eq!(current(), Some(own.cu_ctx()));
    simulate_memory_for(2);
    assert!(doubled_sum(&gpu).is_err());
    drop(gpu);
    assert_eq!(current(), Some(own.cu_ctx()));
}

#[test]
fn freed_memory_is_kept_until_it_is_released() {
    let gpu = open(USUAL);
    // SAFETY: that is the function's signature.
    let trims = unsafe { DRIVER.get::<extern "C" fn() -> i32>("simulated_trims") }.unwrap();
    doubled_sum(&gpu).unwrap();
    assert_eq!(trims(), 0);
    gpu.release_memory().unwrap();
    assert_eq!(trims(), 1);
}

#[test]
fn any_allocation_may_fail_and_nothing_leaks() {
    let gpu = open(USUAL);
    let before = live_buffers(&gpu);
    let needed = (0..).find(|&allocations| {
        simulate_memory_for(allocations);
        let outcome = doubled_sum(&gpu);
        assert_eq!(live_buffers(&gpu), before);
        match &outcome {
            Ok(total) => assert_eq!(*total, DOUBLED_SUM.to_string()),
            Err(error) => assert!(error.message().contains("out of memory"), "{error}"),
        }
        outcome.is_ok()
    });
    assert!(needed > Some(8));
}

#[test]
fn an_array_may_be_used_and_dropped_on_other_threads() {
    let gpu = open(USUAL);
    let before = live_buffers(&gpu);
    let array = gpu.upload(&wide_parts()).unwrap();
    let doubled = std::thread::spawn(move || array.add(&array).unwrap()).join().unwrap();
    assert_eq!(doubled.sum().unwrap().to_string(), DOUBLED_SUM.to_string());
    std::thread::spawn(move || drop(doubled)).join().unwrap();
    assert_eq!(live_buffers(&gpu), before);
}

#[test]
fn arrays_of_two_streams_do_not_mix() {
    let (one, mut other) = (open(USUAL), open(USUAL));
    let (lhs, rhs) = (one.upload(&wide_parts()).unwrap(), other.upload(&wide_parts()).unwrap());
    assert!(lhs.add(&rhs).unwrap_err().message().contains("from one `Gpu`"));
    other.decoders().register("vortex.zigzag", move |array, _| one.upload_integers(array));
    assert!(other.upload(&wide_parts()).unwrap_err().message().contains("another `Gpu`"));
}

#[test]
fn rows_past_32_bits_are_indexed_correctly() {
    let (len, row, word) = ((1 << 32) + 300, (1u64 << 32) + 5, (1i64 << 62) - 1);
    let zeros =
        BitPackedArray::from_packed(vec![].into(), PType::I64, 0, 0..len, Validity::NonNullable);
    let patches = Patches::try_new(
        PrimitiveArray::from(vec![row]).into(),
        PrimitiveArray::from(vec![word]).into(),
        0,
    );
    let msp = zeros.unwrap().with_patches(patches.unwrap()).unwrap().into_array();
    let lower = vec![ConstantArray::new(0u8, len).into_array()];
    let parts =
        DecimalByteParts::try_new_with_lower_parts(msp, lower, "decimal(38,0)".parse().unwrap());

    let array = open(VAST).upload(&parts.unwrap().into_array()).unwrap();
    let value = (word as u128) << 64;
    assert_eq!((array.len(), array.sum().unwrap().to_string()), (len, value.to_string()));
    let doubled = array.add(&array).unwrap();
    assert_eq!(doubled.sum().unwrap().to_string(), (2 * value).to_string());
    // SAFETY: the simulated device's memory is the host's, and the array has this row.
    let stored = unsafe { *(doubled.device_ptr() as *const [u128; 2]).add(row as usize) };
    assert_eq!(stored, [2 * value, 0]);
    let error = array.binary_numeric(&array, NumericOp::Add, NumericOptions::new().fixed_point());
    assert_eq!(error.unwrap_err().row(), Some(row));
}

#[test]
fn more_rows_than_a_grid_holds_are_refused() {
    let one = Scalar::parse("1", &"decimal(9,0)".parse::<DType>().unwrap()).unwrap();
    let error = open(VAST).upload(&ConstantArray::new(one, usize::MAX).into_array()).unwrap_err();
    assert!(error.message().contains("at most 137438953472 rows"), "{error}");
}
