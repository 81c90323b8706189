//! Checked arithmetic on machine integers and floats.
//!
//! Integer division truncates. A float fails where IEEE 754 would turn finite operands into an
//! infinity or a NaN; those that are there already pass through.

use std::ops::Range;

use decilane_dtype::internal::OnFailure;
use decilane_dtype::{Error, NativePType, NumericOp, PType, Result, bail, error};
use decilane_lanes::{BLOCK_LEN, RowMask};

use crate::driver::for_each_range;
use crate::{Array, ArrayRef, Buffer, PrimitiveArray, Validity};

/// Each operation gives a value, and whether it failed.
trait Checked: NativePType {
    fn binary(self, op: NumericOp, rhs: Self) -> (Self, bool);
    fn negate(self) -> (Self, bool);
    fn is_negative(self) -> bool;
}

macro_rules! checked_integers {
    ($($integer:ty),+) => {$(
        impl Checked for $integer {
            #[inline(always)]
            fn binary(self, op: NumericOp, rhs: Self) -> (Self, bool) {
                match op {
                    NumericOp::Add => self.overflowing_add(rhs),
                    NumericOp::Sub => self.overflowing_sub(rhs),
                    NumericOp::Mul => self.overflowing_mul(rhs),
                    NumericOp::Div | NumericOp::Rem if rhs == 0 => (0, true),
                    NumericOp::Div => self.overflowing_div(rhs),
                    NumericOp::Rem => (self.wrapping_rem(rhs), false),
                }
            }

            fn negate(self) -> (Self, bool) {
                self.overflowing_neg()
            }

            fn is_negative(self) -> bool {
                self < Self::default()
            }
        }
    )+};
}
checked_integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! checked_floats {
    ($($float:ty),+) => {$(
        impl Checked for $float {
            #[inline(always)]
            fn binary(self, op: NumericOp, rhs: Self) -> (Self, bool) {
                let value = match op {
                    NumericOp::Add => self + rhs,
                    NumericOp::Sub => self - rhs,
                    NumericOp::Mul => self * rhs,
                    NumericOp::Div => self / rhs,
                    NumericOp::Rem => self % rhs,
                };
                (value, !value.is_finite() & self.is_finite() & rhs.is_finite())
            }

            fn negate(self) -> (Self, bool) {
                (-self, false)
            }

            fn is_negative(self) -> bool {
                self.is_sign_negative()
            }
        }
    )+};
}
checked_floats!(f32, f64);

macro_rules! for_ptype {
    ($ptype:expr, $function:ident $arguments:tt) => {
        match $ptype {
            PType::I8 => $function::<i8> $arguments,
            PType::I16 => $function::<i16> $arguments,
            PType::I32 => $function::<i32> $arguments,
            PType::I64 => $function::<i64> $arguments,
            PType::U8 => $function::<u8> $arguments,
            PType::U16 => $function::<u16> $arguments,
            PType::U32 => $function::<u32> $arguments,
            PType::U64 => $function::<u64> $arguments,
            PType::F32 => $function::<f32> $arguments,
            PType::F64 => $function::<f64> $arguments,
            other => bail!(InvalidType, "{other} has no arithmetic"),
        }
    };
}

pub(super) fn binary(
    lhs: &ArrayRef,
    rhs: &ArrayRef,
    op: NumericOp,
    ptype: PType,
    validity: Validity,
    on_failure: OnFailure,
) -> Result<ArrayRef> {
    for_ptype!(ptype, binary_in(lhs, rhs, op, validity, on_failure))
}

pub(super) fn change_sign(
    array: &ArrayRef,
    only_negatives: bool,
    ptype: PType,
    validity: Validity,
) -> Result<ArrayRef> {
    for_ptype!(ptype, change_sign_in(array, only_negatives, validity))
}

fn binary_in<T: Checked>(
    lhs: &ArrayRef,
    rhs: &ArrayRef,
    op: NumericOp,
    validity: Validity,
    on_failure: OnFailure,
) -> Result<ArrayRef> {
    let describe = |a: T, b: T| match op {
        NumericOp::Div | NumericOp::Rem if b == T::default() => {
            error!(
                DivisionByZero,
                "{a:?} {op} {b:?} has no value; leave out the rows whose divisor is zero"
            )
        }
        _ => error!(Overflow, "{a:?} {op} {b:?} does not fit {}; cast to a wider type", T::PTYPE),
    };
    each_row([lhs, rhs], validity, on_failure, |a, b| T::binary(a, op, b), describe)
}

fn change_sign_in<T: Checked>(
    array: &ArrayRef,
    only_negatives: bool,
    validity: Validity,
) -> Result<ArrayRef> {
    let change = |value: T, _| {
        if only_negatives && !value.is_negative() { (value, false) } else { value.negate() }
    };
    each_row([array, array], validity, OnFailure::Error, change, |value, _| {
        error!(Overflow, "the negation of {value} does not fit {}; cast to a wider type", T::PTYPE)
    })
}

/// A constant is one block, read again and again.
struct Operand<T> {
    values: Buffer<T>,
    is_constant: bool,
}

impl<T: Checked> Operand<T> {
    fn try_new(array: &ArrayRef) -> Result<Self> {
        let is_constant = array.as_constant().is_some();
        let len = if is_constant { array.len().min(BLOCK_LEN) } else { array.len() };
        Ok(Self {
            values: array.slice(0..len)?.execute::<PrimitiveArray>()?.buffer()?,
            is_constant,
        })
    }

    fn block(&self, rows: Range<usize>) -> &[T] {
        &self.values[if self.is_constant { 0..rows.len() } else { rows }]
    }
}

fn each_row<T: Checked>(
    [lhs, rhs]: [&ArrayRef; 2],
    validity: Validity,
    on_failure: OnFailure,
    compute: impl Fn(T, T) -> (T, bool),
    describe: impl Fn(T, T) -> Error,
) -> Result<ArrayRef> {
    let (left, right) = (Operand::<T>::try_new(lhs)?, Operand::<T>::try_new(rhs)?);
    let mut results = Vec::with_capacity(lhs.len());
    let validity = for_each_range(lhs.len(), validity, on_failure, |rows, live| {
        let (a, b) = (left.block(rows.clone()), right.block(rows.clone()));
        let mut any_failed = false;
        results.extend(a.iter().zip(b).map(|(&a, &b)| {
            let (value, failed) = compute(a, b);
            any_failed |= failed;
            value
        }));
        if any_failed {
            let failing = RowMask::from_fn(a.len(), |row| compute(a[row], b[row]).1);
            live.reject(failing, |row| describe(a[row], b[row]))?;
        }
        Ok(())
    })?;
    PrimitiveArray::try_new(results, validity).map(Array::into_array)
}
