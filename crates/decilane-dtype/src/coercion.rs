//! Finding the type to which operands of different types can be cast without loss.

use crate::{DType, DecimalDType, PType, Result, error};

/// The smallest type that holds every value of both, if there is one.
///
/// Exact numbers and floats have none: that cast loses digits, so it has to be asked for.
pub fn least_supertype(lhs: &DType, rhs: &DType) -> Option<DType> {
    let nullability = lhs.nullability() | rhs.nullability();
    if let (DType::Null, other) | (other, DType::Null) = (lhs, rhs) {
        return Some(other.as_nullable());
    }
    if lhs.eq_ignore_nullability(rhs) {
        return Some(lhs.with_nullability(nullability));
    }
    if let (DType::Primitive(lhs, _), DType::Primitive(rhs, _)) = (lhs, rhs)
        && let Some(ptype) = common_ptype(*lhs, *rhs)
    {
        return Some(DType::Primitive(ptype, nullability));
    }
    if let (DType::UInt256(_), DType::Primitive(ptype, _))
    | (DType::Primitive(ptype, _), DType::UInt256(_)) = (lhs, rhs)
    {
        return ptype.is_unsigned_int().then_some(DType::UInt256(nullability));
    }
    let (lhs, rhs) = (lhs.as_exact_number()?, rhs.as_exact_number()?);
    let scale = i32::from(lhs.scale().max(rhs.scale()));
    let precision = lhs.integer_digits().max(rhs.integer_digits()) + scale;
    let decimal = DecimalDType::checked(precision.into(), scale.into()).ok()?;
    Some(DType::Decimal(decimal, nullability))
}

fn common_ptype(lhs: PType, rhs: PType) -> Option<PType> {
    use PType::{I8, I16, I32, I64, U8, U16, U32, U64};
    if lhs.is_float() && rhs.is_float() {
        return Some(PType::F64);
    }
    let (lhs, rhs) = (lhs.integer_range()?, rhs.integer_range()?);
    let ends = [lhs.start(), lhs.end(), rhs.start(), rhs.end()];
    [U8, I8, U16, I16, U32, I32, U64, I64].into_iter().find(|ptype| {
        ptype.integer_range().is_some_and(|range| ends.iter().all(|end| range.contains(*end)))
    })
}

/// The types to which two operands are cast so that `+`, `-` and comparisons take them: their
/// [`least_supertype`], each with its own nullability.
pub fn coerce_args(lhs: &DType, rhs: &DType) -> Result<(DType, DType)> {
    let common = least_supertype(lhs, rhs).ok_or_else(|| {
        error!(InvalidType, "no type holds every value of both {lhs} and {rhs}; cast one of them")
    })?;
    Ok((common.with_nullability(lhs.nullability()), common.with_nullability(rhs.nullability())))
}
