//! The type in which several values meet, to be compared or chosen from.

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::binary::type_union_coercion;
use datafusion::prelude::Expr;
use decilane_array::CastOptions;
use decilane_dtype::internal::{ScalarInternals, hex_digits};
use decilane_dtype::{DType, Nullability, Scalar};

use super::casts::as_constant;
use super::{Lowering, Term};
use crate::arrays::export_scalar;
use crate::errors::unplaced;
use crate::functions::Kernel;
use crate::options::Engine;
use crate::types::{
    UINT256, are_exact, holds, is_exact, is_float, is_integer, is_text, is_uint256, is_wide,
    joint_decimal, plain, scale_of,
};

impl Lowering<'_> {
    /// Reads each string beside numbers or bytes as one of those, with all of its digits.
    pub(super) fn with_strings_read(&self, mut terms: Vec<Term>) -> Result<Vec<Term>> {
        let kinds = self.kinds_of(&terms)?;
        let has_numbers = kinds.iter().any(is_exact);
        let has_bytes = kinds.iter().any(|kind| plain(kind).is_binary());
        let read = |string: &str| match hex_digits(string.as_bytes()) {
            Some(_) if kinds.iter().any(is_uint256) => {
                Scalar::parse(string, &DType::UInt256(Nullability::Nullable)).ok()
            }
            Some(_) if has_bytes => {
                Scalar::parse(string, &DType::Binary(Nullability::Nullable)).ok()
            }
            _ => has_numbers.then(|| Scalar::of_digits(string.trim()).ok())?,
        };
        for term in &mut terms {
            if let Term::Closed(Expr::Literal(value, _)) = term
                && let Some(scalar) = value.try_as_str().flatten().and_then(read)
            {
                let data_type = decilane_arrow::internal::data_type_of(scalar.dtype());
                *value = data_type
                    .and_then(|data_type| export_scalar(scalar, &data_type, CastOptions::new()))
                    .map_err(unplaced)?;
            }
        }
        Ok(terms)
    }

    /// Makes decimals floats if they stand beside one. DataFusion would make the float a decimal.
    pub(super) fn with_floats(&self, exprs: Vec<Expr>) -> Result<Vec<Expr>> {
        let types = self.types_of(&exprs)?;
        let Some(float) = self.float_for(&exprs, &types) else {
            return Ok(exprs);
        };
        let converted =
            exprs.into_iter().zip(&types).map(|(expr, data_type)| match is_wide(data_type) {
                true => self.converted(expr, &float),
                false => Ok(expr),
            });
        converted.collect()
    }

    fn float_for(&self, exprs: &[Expr], types: &[DataType]) -> Option<DataType> {
        // Under DataFusion's rules a literal is a float, and only as a decimal equals what was meant.
        let keeps_stock =
            self.options.engine() == Engine::DataFusion && !types.iter().any(is_uint256);
        let is_narrow = |(expr, data_type): (&Expr, &DataType)| {
            *plain(data_type) == DataType::Float32
                || (matches!(expr, Expr::Literal(..)) && !is_float(data_type))
        };
        let float = match exprs.iter().zip(types).all(is_narrow) {
            true => DataType::Float32,
            false => DataType::Float64,
        };
        (!keeps_stock && types.iter().any(is_float) && types.iter().any(is_wide)).then_some(float)
    }

    /// The first of some types that loses nothing of any value.
    fn first_to_hold(
        exprs: &[Expr],
        types: &[DataType],
        candidates: impl IntoIterator<Item = DataType>,
    ) -> Option<DataType> {
        let is_held = |candidate: &DataType, (expr, data_type): (&Expr, &DataType)| {
            holds(candidate, data_type)
                || as_constant(expr, candidate, CastOptions::new().exact()).is_some()
        };
        let holds_all =
            |candidate: &DataType| exprs.iter().zip(types).all(|each| is_held(candidate, each));
        candidates.into_iter().filter(is_exact).find(holds_all)
    }

    /// Brings values to one type in which they compare exactly. Gives them back as they are if they are
    /// numbers that no type holds.
    pub(super) fn comparable(&self, exprs: Vec<Expr>) -> Result<Result<Vec<Expr>, Vec<Expr>>> {
        let types = self.types_of(&exprs)?;
        if self.are_bytes_and_hex(&types) {
            return self.all_converted(exprs, &DataType::Binary).map(Ok);
        }
        if !need_a_decision(&types) {
            return self.with_floats(exprs).map(Ok);
        }
        // A column that keeps its type can be tested against the ranges that a file records.
        let column = exprs.iter().position(|expr| !matches!(expr, Expr::Literal(..)));
        let of_column = column.map(|position| plain(&types[position]).clone());
        let candidates = of_column.into_iter().chain(usual_types(&types));
        match Self::first_to_hold(&exprs, &types, candidates) {
            Some(data_type) => self.all_converted(exprs, &data_type).map(Ok),
            None => Ok(Err(exprs)),
        }
    }

    /// As [`comparable`](Self::comparable). Numbers that no type holds become bytes that sort as they do.
    pub(super) fn as_keys(&self, exprs: Vec<Expr>) -> Result<Vec<Expr>> {
        self.comparable(exprs)?.or_else(|exprs| {
            let scale = self.types_of(&exprs)?.iter().map(scale_of).max().unwrap_or(0);
            let key = |expr| Kernel::Key.call(&scale.to_string(), &DataType::Binary, [expr]);
            Ok(exprs.into_iter().map(key).collect())
        })
    }

    /// The type of a choice among values, unless that is left to DataFusion. If no type holds them all,
    /// a value that does not fit is an error.
    pub(super) fn choice_type(
        &self,
        exprs: &[Expr],
        types: &[DataType],
    ) -> Result<Option<DataType>> {
        if self.are_bytes_and_hex(types) {
            return Ok(Some(DataType::Binary));
        }
        if !need_a_decision(types) {
            return Ok(self.float_for(exprs, types).filter(|_| {
                types.iter().all(|each| is_exact(each) || is_float(each) || each.is_null())
            }));
        }
        match Self::first_to_hold(exprs, types, usual_types(types)) {
            Some(data_type) => Ok(Some(data_type)),
            None => joint_decimal(types).map(Some).map_err(unplaced),
        }
    }

    fn are_bytes_and_hex(&self, types: &[DataType]) -> bool {
        let text = types.iter().find(|each| is_text(each));
        text.is_some_and(|text| types.iter().any(|other| self.is_through_hex(text, other)))
    }

    pub(super) fn of_one_type(&self, exprs: Vec<Expr>) -> Result<Vec<Expr>> {
        match self.choice_type(&exprs, &self.types_of(&exprs)?)? {
            Some(data_type) => self.all_converted(exprs, &data_type),
            None => Ok(exprs),
        }
    }
}

/// DataFusion is right about integers alone, and has nothing to decide for one type.
fn need_a_decision(types: &[DataType]) -> bool {
    are_exact(types)
        && !types.iter().all(|each| is_integer(each) || each.is_null())
        && types.iter().any(|each| *each != types[0])
}

/// DataFusion's own choice comes first, so that a plan keeps its types wherever they are right.
fn usual_types(types: &[DataType]) -> impl Iterator<Item = DataType> {
    let mut each = types.iter().map(plain);
    let stock = each.try_fold(DataType::Null, |common, next| type_union_coercion(&common, next));
    let unsigned = types.iter().any(is_uint256).then_some(UINT256);
    [stock, unsigned, joint_decimal(types).ok()].into_iter().flatten()
}
