//! Arrow in and Arrow out: `decilane::arrow::kernels` beside arrow-rs's, on the same arrays.

use std::sync::Arc;

use arrow_arith::{aggregate, numeric};
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type, DecimalType};
use arrow_array::{ArrayRef, Decimal256Array, PrimitiveArray, Scalar};
use arrow_buffer::i256;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use decilane::arrow::{kernels, to_arrow};
use decilane::{ConstantArray, DecimalDType, NumericOp, NumericOptions, Rounding, SimdLevel};
use rand::prelude::*;

use crate::race::{Contender, Race};

const BATCH_ROWS: usize = 8192;

/// Together they are larger than the L2 cache.
const BATCHES: usize = 16;
const ROUNDS: usize = 25;

/// A type, and the range of the digits that its values have.
#[derive(Clone, Copy)]
struct Column {
    precision: u8,
    scale: i8,
    digits: [u32; 2],
}

struct Table {
    first: Column,
    second: Column,
    null_share: f64,
}

const fn column(precision: u8, scale: i8, digits: [u32; 2]) -> Column {
    Column { precision, scale, digits }
}

const TABLES: [Table; 4] = [
    Table { first: column(15, 2, [1, 9]), second: column(12, 6, [3, 8]), null_share: 0.0 },
    Table { first: column(38, 10, [9, 17]), second: column(38, 10, [9, 17]), null_share: 0.05 },
    Table { first: column(38, 18, [14, 24]), second: column(18, 8, [6, 13]), null_share: 0.0 },
    Table { first: column(76, 18, [14, 30]), second: column(40, 18, [14, 23]), null_share: 0.02 },
];

#[derive(Clone, Copy)]
enum Op {
    /// Of two columns of the first type.
    Add,
    Mul,
    Div,
    /// To the scale of the first, half away from zero.
    MulToScale,
    /// To half the places, half away from zero.
    Round,
    LessThanConstant,
    Sum,
}

const OPS: [(Op, &str); 7] = [
    (Op::Add, "add"),
    (Op::Mul, "mul"),
    (Op::Div, "div"),
    (Op::MulToScale, "mul to a scale"),
    (Op::Round, "round"),
    (Op::LessThanConstant, "`<` a constant"),
    (Op::Sum, "sum"),
];

/// The operands of one call.
struct Operands {
    lhs: ArrayRef,
    rhs: ArrayRef,
    constant: Scalar<ArrayRef>,
}

impl Column {
    /// A fifth of the values are negative, and each number of digits is as likely.
    fn random<T: DecimalType>(self, len: usize, null_share: f64, rng: &mut SmallRng) -> ArrayRef {
        let values = Decimal256Array::from_iter((0..len).map(|_| {
            let least = 10i128.pow(rng.random_range(self.digits[0]..=self.digits[1]) - 1);
            let sign = if rng.random_bool(0.2) { -1 } else { 1 };
            let value = i256::from_i128(sign * rng.random_range(least..10 * least));
            (!rng.random_bool(null_share)).then_some(value)
        }));
        let wide = values.with_data_type(DataType::Decimal256(self.precision, self.scale));
        arrow_cast::cast(&wide, &T::TYPE_CONSTRUCTOR(self.precision, self.scale)).expect("they fit")
    }
}

fn ours<T: DecimalType>(
    op: Op,
    first: Column,
    Operands { lhs, rhs, constant }: &Operands,
) -> Option<Outcome> {
    let array = match op {
        Op::Add => kernels::add(lhs, rhs).ok()?,
        Op::Mul => kernels::mul(lhs, rhs).ok()?,
        Op::Div => kernels::div(lhs, rhs).ok()?,
        Op::MulToScale => {
            let dtype = DecimalDType::try_new(T::MAX_PRECISION, first.scale).ok()?;
            kernels::binary(lhs, rhs, NumericOp::Mul, NumericOptions::new().result_type(dtype))
                .ok()?
        }
        Op::Round => kernels::round(lhs, first.scale / 2, Rounding::HalfUp).ok()?,
        Op::LessThanConstant => Arc::new(kernels::lt(lhs, constant).ok()?),
        Op::Sum => return kernels::sum(lhs).ok().map(Outcome::Scalar),
    };
    Some(Outcome::Array(array))
}

fn arrow<T: DecimalType>(
    op: Op,
    first: Column,
    Operands { lhs, rhs, constant }: &Operands,
) -> Option<Outcome> {
    let checked = CastOptions { safe: false, ..CastOptions::default() };
    let widest = T::TYPE_CONSTRUCTOR(T::MAX_PRECISION, first.scale);
    let array = match op {
        Op::Add => numeric::add(lhs, rhs),
        Op::Mul => numeric::mul(lhs, rhs),
        Op::Div => numeric::div(lhs, rhs),
        Op::MulToScale => cast_with_options(&numeric::mul(lhs, rhs).ok()?, &widest, &checked),
        Op::Round => {
            let scale = first.scale / 2;
            let precision = first.precision - first.scale.abs_diff(scale) + 1;
            cast_with_options(lhs, &T::TYPE_CONSTRUCTOR(precision, scale), &checked)
        }
        Op::LessThanConstant => {
            arrow_ord::cmp::lt(lhs, constant).map(|bools| Arc::new(bools) as ArrayRef)
        }
        Op::Sum => aggregate::sum_checked(lhs.as_primitive::<T>()).map(|total| {
            Arc::new(PrimitiveArray::<T>::from_iter([total]).with_data_type(widest)) as ArrayRef
        }),
    };
    array.ok().map(Outcome::Array)
}

enum Outcome {
    Array(ArrayRef),
    Scalar(decilane::Scalar),
}

impl Outcome {
    fn into_arrow(self) -> ArrayRef {
        match self {
            Self::Array(array) => array,
            Self::Scalar(scalar) => {
                to_arrow(&ConstantArray::new(scalar, 1).into()).expect("an Arrow type")
            }
        }
    }
}

fn race<T: DecimalType>(op: Op, title: &str, table: &Table) -> Race {
    let rng = &mut SmallRng::seed_from_u64(1);
    let Table { first, null_share, .. } = *table;
    let second = if matches!(op, Op::Add) { first } else { table.second };
    let constant = Scalar::new(first.random::<T>(1, 0.0, rng));
    let batches = Arc::<[Operands]>::from_iter((0..BATCHES).map(|_| Operands {
        lhs: first.random::<T>(BATCH_ROWS, null_share, rng),
        rhs: second.random::<T>(BATCH_ROWS, 0.0, rng),
        constant: constant.clone(),
    }));
    let sides = [("decilane", ours::<T> as fn(_, _, &_) -> _), ("arrow", arrow::<T>)].map(
        |(name, kernel)| {
            let batches = batches.clone();
            // Each result is freed before the next is made, as in a pipeline.
            let run = move || {
                batches.iter().try_fold(None, |last, operands| {
                    drop(last);
                    kernel(op, first, operands).map(Some)
                })?
            };
            Contender::new(name, run, Outcome::into_arrow).expect("no row fails")
        },
    );
    Race::new(sides.into(), BATCHES * BATCH_ROWS, title)
}

/// Prints a table of speed-ups.
pub fn run() {
    let races_of = |table: &Table| {
        let race = if table.first.precision <= 38 {
            race::<Decimal128Type>
        } else {
            race::<Decimal256Type>
        };
        OPS.map(|(op, title)| race(op, title, table))
    };
    let mut races = TABLES.each_ref().map(races_of);
    for _ in 0..ROUNDS {
        races.as_flattened_mut().iter_mut().for_each(Race::round);
    }

    println!(
        "Level {}. Each cell: speed-up over arrow-rs (our ns per row).\n",
        SimdLevel::current()
    );
    println!("| First operand; second | {} |", OPS.map(|(_, title)| title).join(" | "));
    println!("|---|{}", "--:|".repeat(OPS.len()));
    let speed_up = |race: &Race| race.timings[1].ns_per_row / race.timings[0].ns_per_row;
    for (Table { first, second, .. }, races) in TABLES.iter().zip(&races) {
        let [first, second] =
            [first, second].map(|column| format!("({},{})", column.precision, column.scale));
        let cells = races
            .each_ref()
            .map(|race| format!("{:.2} ({:.2})", speed_up(race), race.timings[0].ns_per_row));
        println!("| {first}; {second} | {} |", cells.join(" | "));
    }
    let logarithms = races.as_flattened().iter().map(|race| speed_up(race).ln());
    println!(
        "\nGeometric mean: {:.2}",
        (logarithms.sum::<f64>() / races.as_flattened().len() as f64).exp()
    );
}
