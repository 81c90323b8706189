//! Checks every kernel on a GPU, then prints its bandwidth beside a device-to-device copy's.
//!
//! `gpu_check [ROWS]` takes 2^27 rows unless told otherwise, for which it needs about 16 GiB of
//! device memory and 32 GiB on the host. It needs nothing installed but the driver.

#[path = "../tests/checks/mod.rs"]
mod checks;

use std::error::Error;
use std::time::{Duration, Instant};

use cudarc::driver::CudaContext;
use decilane_array::internal::PrimitiveArrayInternals;
use decilane_array::{Array, ArrayRef, DecimalArray, PrimitiveArray, Validity, add, sum};
use decilane_byte_parts::DecimalByteParts;
use decilane_cuda::internal::GpuInternals;
use decilane_cuda::{DeviceDecimalArray, Gpu};
use decilane_dtype::{DecimalDType, PType};
use decilane_encodings::{BitPackedArray, ZigZagArray};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RUNS: usize = 5;
const COPIES: u32 = 8;

struct Bench {
    gpu: Gpu,
    rows: usize,
    rng: SmallRng,
    /// Bytes read and written each second.
    copy_rate: f64,
}

/// cudarc's events may need a newer driver than the crate does, so the clock times a run of copies.
fn copy_rate(bytes: usize) -> Result<f64> {
    let stream = CudaContext::new(0)?.default_stream();
    let (source, mut target) = (stream.alloc_zeros::<u8>(bytes)?, stream.alloc_zeros::<u8>(bytes)?);
    let mut best = Duration::MAX;
    for _ in 0..RUNS {
        stream.synchronize()?;
        let start = Instant::now();
        for _ in 0..COPIES {
            stream.memcpy_dtod(&source, &mut target)?;
        }
        stream.synchronize()?;
        best = best.min(start.elapsed() / COPIES);
    }
    Ok(2.0 * bytes as f64 / best.as_secs_f64())
}

fn check_same(name: &str, on_gpu: &DeviceDecimalArray, on_cpu: &ArrayRef) -> Result<()> {
    let (ours, theirs) = (on_gpu.to_host()?, on_cpu.execute::<DecimalArray>()?);
    if ours.dtype() != theirs.dtype() || ours.bytes() != theirs.bytes() {
        return Err(format!("{name}: the GPU and the CPU disagree").into());
    }
    Ok(())
}

impl Bench {
    fn integers(&mut self, ptype: PType, bits: u32) -> Result<PrimitiveArray> {
        let least = if ptype.is_signed_int() { 1 << (bits - 1) } else { 0 };
        let word = |_| (self.rng.random::<u64>() >> (64 - bits)).wrapping_sub(least);
        Ok(PrimitiveArray::from_words(
            (0..self.rows).map(word).collect(),
            ptype,
            Validity::NonNullable,
        )?)
    }

    fn parts(&mut self, precision: u8, msp: (PType, u32), lower_parts: usize) -> Result<ArrayRef> {
        let lower = (0..lower_parts).map(|_| Ok(self.integers(PType::U64, 64)?.into_array()));
        let (lower, msp) =
            (lower.collect::<Result<_>>()?, self.integers(msp.0, msp.1)?.into_array());
        let dtype = DecimalDType::try_new(precision, 2)?;
        Ok(DecimalByteParts::try_new_with_lower_parts(msp, lower, dtype)?.into_array())
    }

    /// Prints the best run of work that reads and writes `bytes` for each row. Its wall time has
    /// the allocations and the copies too.
    fn time<T>(
        &self,
        name: &str,
        bytes: f64,
        work: impl Fn() -> decilane_dtype::Result<T>,
    ) -> Result<T> {
        let (mut best, mut best_wall) = (Duration::MAX, Duration::MAX);
        for _ in 0..RUNS {
            best = best.min(self.gpu.time_kernels(&work)?.1);
            self.gpu.synchronize()?;
            let start = Instant::now();
            let _result = work()?;
            self.gpu.synchronize()?;
            best_wall = best_wall.min(start.elapsed());
        }
        let (seconds, bytes) = (best.as_secs_f64(), bytes * self.rows as f64);
        let (rate, share) = (bytes / seconds, 100.0 * bytes / seconds / self.copy_rate);
        let (millis, wall_millis) = (seconds * 1e3, best_wall.as_secs_f64() * 1e3);
        println!("| {name} | {millis:.3} | {wall_millis:.3} | {:.0} | {share:.0}% |", rate / 1e9);
        Ok(work()?)
    }

    fn upload(&self, name: &str, bytes: f64, array: &ArrayRef) -> Result<()> {
        check_same(name, &self.time(name, bytes, || self.gpu.upload(array))?, array)
    }

    fn reassembly(&mut self) -> Result<()> {
        for (name, bytes, precision, msp, lower_parts) in [
            ("assemble i64 + u64", 32.0, 38, (PType::I64, 60), 1),
            ("assemble i8 + u64", 25.0, 38, (PType::I8, 8), 1),
            ("assemble i64 + 2 u64", 56.0, 76, (PType::I64, 64), 2),
            ("assemble i64 + 3 u64", 64.0, 76, (PType::I64, 58), 3),
        ] {
            let parts = self.parts(precision, msp, lower_parts)?;
            self.upload(name, bytes, &parts)?;
        }
        let dtype = DecimalDType::try_new(18, 2)?;
        let mut amounts = self.integers(PType::U64, 20)?.to_words()?.to_vec();
        amounts.iter_mut().step_by(1000).for_each(|amount| *amount <<= 30);
        let amounts = PrimitiveArray::from_words(amounts, PType::I64, Validity::NonNullable)?;
        let packed =
            DecimalByteParts::try_new(BitPackedArray::encode(&amounts, 20)?.into(), dtype)?;
        self.upload("unpack 20 bits, and patch", 10.5, &packed.into_array())?;
        let zigzag = ZigZagArray::encode(&self.integers(PType::I64, 50)?)?;
        self.upload("zigzag", 16.0, &DecimalByteParts::try_new(zigzag.into(), dtype)?.into_array())
    }

    fn arithmetic(&mut self) -> Result<()> {
        for (precision, msp_bits, lower_parts) in
            [(18, 58, 0), (37, 58, 1), (38, 60, 1), (76, 30, 3)]
        {
            let mut operand = || -> Result<ArrayRef> {
                Ok(self
                    .parts(precision, (PType::I64, msp_bits), lower_parts)?
                    .execute::<DecimalArray>()?
                    .into())
            };
            let (lhs, rhs) = (operand()?, operand()?);
            let (left, right) = (self.gpu.upload(&lhs)?, self.gpu.upload(&rhs)?);
            let (from, to) = (left.storage(), left.add(&right)?.storage());
            let (name, bytes) =
                (format!("add {from} to {to}"), 2 * from.byte_width() + to.byte_width());
            check_same(
                &name,
                &self.time(&name, bytes as f64, || left.add(&right))?,
                &add(&lhs, &rhs)?,
            )?;
            let name = format!("sum decimal({precision}) as {from}");
            if self.time(&name, from.byte_width() as f64, || left.sum())? != sum(&lhs)? {
                return Err(format!("{name}: the GPU and the CPU disagree").into());
            }
        }
        Ok(())
    }
}

fn run() -> Result<()> {
    let rows = std::env::args().nth(1).map_or(Ok(1 << 27), |rows| rows.parse());
    let rows = rows.ok().filter(|&rows| rows > 0).ok_or("usage: gpu_check [ROWS]")?;
    let gpu = Gpu::open(0)?;
    println!("{}, {rows} rows\n", gpu.name());

    macro_rules! run_checks {
        ($($check:ident),+) => {$(
            checks::$check(&gpu);
            println!("ok: {}", stringify!($check).replace('_', " "));
        )+};
    }
    checks::with_every_check!(run_checks);

    gpu.release_memory()?;
    let copy_rate = copy_rate(32 * rows)?;
    println!("\n| Work | Kernels, ms | Wall, ms | GB/s | Of a copy |\n|---|--:|--:|--:|--:|");
    println!(
        "| copy, 32 bytes a row | | {:.3} | {:.0} | 100% |",
        64e3 * rows as f64 / copy_rate,
        copy_rate / 1e9
    );
    let mut bench = Bench { gpu, rows, rng: SmallRng::seed_from_u64(0), copy_rate };
    bench.reassembly()?;
    bench.arithmetic()
}

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}
