//! Addition and sums. Values come from big integers; types and errors must also be the CPU's.

use decilane_array::{Array, ConstantArray, PrimitiveArray, Validity, binary_numeric, sum};
use decilane_cuda::Gpu;
use decilane_dtype::{DecimalType, ErrorKind, NumericOp, NumericOptions};
use num_bigint::BigInt;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

use super::columns::{
    self, Column, LENGTHS, big, greatest, limit, plain, values_of, values_within,
};

const PRECISIONS: [u8; 9] = [1, 2, 4, 9, 18, 37, 38, 75, 76];

/// Returns the failing row.
fn check_binary(
    gpu: &Gpu,
    [lhs, rhs]: [&Column; 2],
    op: NumericOp,
    options: NumericOptions,
    precision: u8,
) -> Option<usize> {
    let exact = Vec::from_iter(lhs.values.iter().zip(&rhs.values).map(|(a, b)| {
        let (a, b) = (a.as_ref()?, b.as_ref()?);
        Some(if op == NumericOp::Add { a + b } else { a - b })
    }));
    let greatest = greatest(precision);
    let is_too_large = |value: &BigInt| value.magnitude() > greatest.magnitude();
    let failing = exact.iter().position(|value| value.as_ref().is_some_and(is_too_large));

    let on_cpu = binary_numeric(&lhs.array, &rhs.array, op, options);
    let (lhs, rhs) = (gpu.upload(&lhs.array).unwrap(), gpu.upload(&rhs.array).unwrap());
    let on_gpu = lhs.binary_numeric(&rhs, op, options);
    if let Some(row) = failing {
        let error = on_gpu.unwrap_err();
        assert_eq!((error.kind(), error.row()), (ErrorKind::Overflow, Some(row as u64)));
        assert_eq!(error.to_string(), on_cpu.unwrap_err().to_string());
    } else {
        let result = on_gpu.unwrap().to_host().unwrap();
        assert!(values_of(&result) == exact, "{lhs:?} {op} {rhs:?}");
        assert_eq!(
            (result.decimal_dtype().precision(), result.dtype()),
            (precision, on_cpu.unwrap().dtype())
        );
        assert_eq!(result.storage(), result.decimal_dtype().smallest_decimal_value_type());
    }
    failing
}

pub(crate) fn add_and_sub_in_every_storage(gpu: &Gpu) {
    let rng = &mut SmallRng::seed_from_u64(7);
    for precision in PRECISIONS {
        for storages in DecimalType::ALL.map(|lhs| DecimalType::ALL.map(|rhs| [lhs, rhs])).concat()
        {
            let len = *LENGTHS[1..].choose(rng).unwrap();
            let mut column = |precision, storage, divisor: u8| {
                let values = values_within(rng, &(limit(precision, storage) / divisor), len);
                plain(&values, precision, storage, columns::validity(rng, len))
            };
            let whole = storages.map(|storage| column(precision, storage, 1));
            let halves = storages.map(|storage| column(precision, storage, 2));
            let short = column(1, storages[1], 1);
            let (widening, wider) = (NumericOptions::new(), (precision + 1).min(76));
            for op in [NumericOp::Add, NumericOp::Sub] {
                check_binary(gpu, whole.each_ref(), op, widening, wider);
                check_binary(gpu, whole.each_ref(), op, widening.fixed_point(), precision);
                check_binary(gpu, [&short, &halves[0]], op, widening.mixed_types(), wider);
                assert_eq!(
                    check_binary(gpu, halves.each_ref(), op, widening.fixed_point(), precision),
                    None
                );
            }
        }
    }
    let empty = plain(&[], 38, DecimalType::I128, Validity::AllValid);
    check_binary(gpu, [&empty, &empty], NumericOp::Add, NumericOptions::new(), 39);
}

pub(crate) fn the_first_valid_overflow_is_named(gpu: &Gpu) {
    for (precision, storage) in
        [(18, DecimalType::I64), (38, DecimalType::I128), (76, DecimalType::I256)]
    {
        for (op, sign) in [(NumericOp::Add, 1), (NumericOp::Sub, -1)] {
            let extremes = vec![greatest(precision) * sign; 5000];
            let lhs = plain(&extremes, precision, storage, (0..5000).map(|row| row != 3).collect());
            let failing_with_ones_at = |rows: &[usize]| {
                let ones = Vec::from_iter(
                    (0..5000).map(|row| BigInt::from(u8::from(rows.contains(&row)))),
                );
                let rhs =
                    plain(&ones, precision, storage, (0..5000).map(|row| row != 1500).collect());
                check_binary(gpu, [&lhs, &rhs], op, NumericOptions::new().fixed_point(), precision)
            };
            assert_eq!(failing_with_ones_at(&[3, 1500]), None);
            assert_eq!(failing_with_ones_at(&[3, 1500, 2047, 2048, 4999]), Some(2047));
            assert_eq!(failing_with_ones_at(&[4999]), Some(4999));
        }
    }
}

/// Returns whether the total fits.
fn check_sum(gpu: &Gpu, column: &Column) -> bool {
    let exact = column.values.iter().flatten().cloned().reduce(|total, value| total + value);
    let precision = (column.array.dtype().as_decimal().unwrap().precision() + 10).min(76);
    let fits =
        exact.as_ref().is_none_or(|total| total.magnitude() <= greatest(precision).magnitude());
    let (on_gpu, on_cpu) = (gpu.upload(&column.array).unwrap().sum(), sum(&column.array));
    if fits {
        assert_eq!(on_gpu.as_ref().unwrap().as_integer().map(big), exact);
        assert_eq!(on_gpu.unwrap(), on_cpu.unwrap());
    } else {
        assert_eq!(on_gpu.unwrap_err().to_string(), on_cpu.unwrap_err().to_string());
    }
    fits
}

pub(crate) fn sums_in_every_storage(gpu: &Gpu) {
    let rng = &mut SmallRng::seed_from_u64(8);
    for (precision, storage) in
        [18, 38, 70, 76].map(|p| DecimalType::ALL.map(|storage| (p, storage))).concat()
    {
        for len in LENGTHS {
            let values = values_within(rng, &limit(precision, storage), len);
            check_sum(gpu, &plain(&values, precision, storage, columns::validity(rng, len)));
        }
    }
    // More rows than the grid has threads, and every piece as large as it gets.
    let (one, len) =
        (plain(&[-1i32].map(BigInt::from), 70, DecimalType::I8, Validity::AllValid), 1_200_001);
    let scalar = one.array.scalar_at(0).unwrap();
    let total = gpu
        .upload(&ConstantArray::new(scalar, len).into())
        .unwrap()
        .to_arrow_layout()
        .unwrap()
        .sum();
    assert_eq!(total.unwrap().as_integer().map(big), Some(-BigInt::from(len)));
}

pub(crate) fn only_the_final_total_must_fit(gpu: &Gpu) {
    for (ups, downs, fits) in
        [(3000, 2999, true), (2999, 3000, true), (3000, 2998, false), (0, 6000, false)]
    {
        let values = [vec![greatest(76); ups], vec![-greatest(76); downs]].concat();
        assert_eq!(
            check_sum(gpu, &plain(&values, 76, DecimalType::I256, Validity::NonNullable)),
            fits
        );
    }
}

pub(crate) fn refusals_name_their_cause(gpu: &Gpu) {
    let upload = |precision, len| {
        let column =
            plain(&vec![BigInt::from(1); len], precision, DecimalType::I8, Validity::AllValid);
        gpu.upload(&column.array).unwrap()
    };
    let (array, options) = (upload(9, 2), NumericOptions::new());
    let vast =
        ConstantArray::new(array.to_host().unwrap().into_array().scalar_at(0).unwrap(), 1 << 37);
    for (outcome, cause) in [
        (array.add(&upload(9, 3)), "unequal lengths: 2 and 3 rows"),
        (array.sub(&upload(10, 2)), "needs operands of one type"),
        (array.binary_numeric(&array, NumericOp::Mul, options), "but not `*`"),
        (array.binary_numeric(&array, NumericOp::Add, options.scale(0)), "does not change a scale"),
        (gpu.upload(&PrimitiveArray::from(vec![1.5f64]).into_array()), "decimals, not f64"),
        (gpu.upload(&vast.into_array()), "out of memory"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
    assert_eq!(array.add(&array).unwrap().sum().unwrap().to_string(), "0.4");
}
