//! What the contenders are asked to compute.

use std::fmt;

use clap::ValueEnum;
use decilane::{
    Array, ArrayRef, CastOptions, ConstantArray, DType, DecimalDType, DecimalType, Nullability,
    NumericOp, cast,
};
use decilane_benches::{DataSet, Shape, divisor};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Op {
    Add,
    Mul,
    Div,
    /// Each value has a random number of digits.
    DivMixed,
    DivConst,
    /// `multiply` to the operands' scale, half-even.
    MulScale,
    /// `divide` to the operands' scale, half-even.
    DivScale,
    /// The fixed-point rule, on as many digits as cannot overflow.
    MulFixed,
    DivFixed,
    /// Round half away from zero.
    Rescale,
    /// `<` against a constant within the range.
    Compare,
    Sum,
    Parse,
    Format,
    /// `sum(price * (1 - discount) * (1 + tax))`.
    Q1,
    /// `sum(price * discount)` over the 2% of rows that pass three ranges.
    Q6,
    Split,
    Assemble,
    /// As `compare`, on byte parts.
    CompareParts,
}

impl Op {
    pub fn selected(ops: &[Self]) -> &[Self] {
        if ops.is_empty() { Self::value_variants() } else { ops }
    }

    pub fn is_on_parts(self) -> bool {
        matches!(self, Self::Split | Self::Assemble | Self::CompareParts)
    }

    /// With no lower part there is nothing to split or to assemble.
    pub fn applies_to(self, set: &DataSet) -> bool {
        match self {
            Self::Q1 | Self::Q6 => set.name == "a",
            _ => !self.is_on_parts() || set.general.storage > DecimalType::I64,
        }
    }

    pub fn numeric(self) -> Option<NumericOp> {
        match self {
            Self::Add => Some(NumericOp::Add),
            Self::Mul | Self::MulScale | Self::MulFixed => Some(NumericOp::Mul),
            Self::Div | Self::DivMixed | Self::DivConst | Self::DivScale | Self::DivFixed => {
                Some(NumericOp::Div)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("every operation has a name").get_name())
    }
}

pub struct Task {
    pub op: Op,
    pub shape: Shape,
    pub lhs: ArrayRef,
    /// The other operand or, for `parse`, the text of `lhs`.
    pub rhs: ArrayRef,
    /// The type to which `rescale` rounds.
    pub rounded: DecimalDType,
}

pub const TEXT: DType = DType::Utf8(Nullability::Nullable);

impl Task {
    /// The storages to try for the operands, where a library leaves that open.
    pub fn storages(&self) -> impl Iterator<Item = DecimalType> {
        DecimalType::ALL
            .into_iter()
            .filter(|storage| (DecimalType::I64..=self.shape.storage).contains(storage))
    }

    pub fn new(op: Op, set: &DataSet, rows: usize) -> Self {
        let mut shape = if op.numeric().is_some_and(|op| op != NumericOp::Add) {
            set.factors
        } else {
            set.general
        };
        let (precision, scale) = (u32::from(shape.precision), shape.scale as u32);
        shape.digits = match op {
            Op::MulFixed => shape.digits.min((precision + scale) / 2),
            Op::DivFixed => shape.digits.min(precision - scale),
            _ => shape.digits,
        };
        let lhs = if op == Op::DivMixed { shape.mixed(rows, 1) } else { shape.uniform(rows, 1) };
        let rhs = match op {
            Op::DivMixed => shape.mixed(rows, 2),
            Op::DivConst => divisor(rows),
            _ if op.numeric().is_some() => shape.uniform(rows, 2),
            Op::Parse => cast(&lhs, &TEXT, CastOptions::new()).expect("text"),
            _ => ConstantArray::new(
                Shape { null_share: 0.0, ..shape }.uniform(1, 2).scalar_at(0).expect("a row"),
                rows,
            )
            .into_array(),
        };
        let precision = shape.precision - shape.scale.abs_diff(set.rounded_scale) + 1;
        Self {
            op,
            shape,
            lhs,
            rhs,
            rounded: DecimalDType::try_new(precision, set.rounded_scale).expect("a possible type"),
        }
    }
}
