//! The data that the benchmarks share.

use decilane::{
    Array, ArrayRef, ConstantArray, DecimalArray, DecimalDType, DecimalScalar, DecimalType,
    Validity, i256,
};
use rand::prelude::*;

/// A kind of column.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub precision: u8,
    pub scale: i8,
    /// The most digits of an unscaled value.
    pub digits: u32,
    pub null_share: f64,
    pub storage: DecimalType,
}

/// A data set. Products need room, so `mul` and `div` may have a shape of their own.
#[derive(Clone, Copy, Debug)]
pub struct DataSet {
    pub name: &'static str,
    pub general: Shape,
    pub factors: Shape,
    /// The scale to which `rescale` rounds.
    pub rounded_scale: i8,
}

const fn shape(
    precision: u8,
    scale: i8,
    digits: u32,
    null_share: f64,
    storage: DecimalType,
) -> Shape {
    Shape { precision, scale, digits, null_share, storage }
}

const fn alike(name: &'static str, shape: Shape, rounded_scale: i8) -> DataSet {
    DataSet { name, general: shape, factors: shape, rounded_scale }
}

pub const SETS: [DataSet; 5] = [
    alike("a", shape(15, 2, 9, 0.0, DecimalType::I64), 0),
    alike("b", shape(18, 2, 18, 0.0, DecimalType::I64), 0),
    alike("c", shape(38, 10, 15, 0.0, DecimalType::I128), 2),
    DataSet {
        factors: shape(30, 10, 30, 0.1, DecimalType::I128),
        ..alike("d", shape(37, 10, 37, 0.1, DecimalType::I128), 2)
    },
    DataSet {
        factors: shape(76, 18, 36, 0.0, DecimalType::I256),
        ..alike("e", shape(76, 18, 70, 0.0, DecimalType::I256), 2)
    },
];

impl Shape {
    pub fn dtype(self) -> DecimalDType {
        DecimalDType::try_new(self.precision, self.scale).expect("a possible type")
    }

    /// Uniform values that are not zero, of random sign.
    pub fn uniform(self, rows: usize, seed: u64) -> ArrayRef {
        self.generate(rows, seed, |_| self.digits)
    }

    /// As [`uniform`](Self::uniform), but each value has a random number of digits.
    pub fn mixed(self, rows: usize, seed: u64) -> ArrayRef {
        self.generate(rows, seed, |rng| rng.random_range(1..=self.digits))
    }

    fn generate(self, rows: usize, seed: u64, digits: impl Fn(&mut SmallRng) -> u32) -> ArrayRef {
        let mut rng = SmallRng::seed_from_u64(seed);
        let values = Vec::from_iter((0..rows).map(|_| {
            let limit = i256::pow10(digits(&mut rng)).expect("at most 76 digits");
            let random = i256::from_parts(rng.random(), rng.random_range(0..i128::MAX));
            let magnitude =
                random.checked_rem(limit).expect("the limit is positive").max(i256::ONE);
            if rng.random() { magnitude } else { magnitude.wrapping_neg() }
        }));
        let validity = match self.null_share {
            0.0 => Validity::NonNullable,
            share => (0..rows).map(|_| !rng.random_bool(share)).collect(),
        };
        let array = DecimalArray::try_new(values, self.dtype(), validity)
            .and_then(|array| array.with_storage(self.storage));
        array.expect("the values fit").into_array()
    }
}

/// The divisor of `div_const`.
pub fn divisor(rows: usize) -> ArrayRef {
    ConstantArray::new("7.31".parse::<DecimalScalar>().expect("a number"), rows).into_array()
}

/// Tells the system allocator to keep freed memory, so that no contender is timed on page faults.
pub fn reuse_large_buffers() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these calls only set tunables, before any other thread exists.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
    }
}
